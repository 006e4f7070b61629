//! Fits an [`Expansion`](crate::surrogate::expansion::Expansion): y = f(x) + noise, with a Gaussian prior on f's Hoeffding terms whose every setting is chosen
//! by the evidence (the marginal likelihood). [`fit_sample`] shows the stages, and [`settings`] holds their numbers.

mod ascent;
mod basis;
mod dictionary;
mod finishing;
mod linearization;
mod pool;
mod prior;
mod regression;
mod scan;
mod screening;
mod search;
mod selection;
mod settings;
mod spectral;
mod state;
#[cfg(test)]
mod tests;
mod workspace;

use super::{attempt, sample::Sample, study::Response};
use crate::{Monitor, Result};
pub(super) use finishing::Forecast;
use pool::OrderLimit;
pub(super) use search::{LEADER, ROLES, Search};
use settings::PROGRESS;

/// `None` if every input is constant.
pub(super) fn search(sample: &Sample, response: &Response, monitor: &Monitor) -> Result<Option<Search>> {
    if sample.varying.is_empty() {
        return Ok(None);
    }
    let search = fit_sample(sample.clone(), response, monitor)?;
    // On a long table, the first rows may have missed a rare region. A second search starts with that in view.
    if let Some(overlooked) = search.overlooked_rows() {
        let second = attempt(fit_sample(sample.clone().promoting(&overlooked), response, &monitor.part(0.0)))?;
        if second.as_ref().is_some_and(|second| second.score() > search.score()) {
            return Ok(second);
        }
    }
    Ok(Some(search))
}

fn fit_sample(sample: Sample, response: &Response, monitor: &Monitor) -> Result<Search> {
    let limit = OrderLimit::new(&sample.columns, &response.survey.variables, response.options.max_order);
    // 1. A kernel over all terms finds the inputs that act, with their scales, smoothness and breaks.
    let screened = screening::screen(sample, response.runs.x.view(), &limit, &monitor.part(PROGRESS.screening))?;
    // 2. Its largest products become a sparse expansion, in which each term's variance is free.
    let mut search = Search::new(screened, limit)?;
    search.fit_terms(&monitor.part(PROGRESS.terms))?;
    // 3. Components take over the interactions that they explain more cheaply.
    search.add_components(&monitor.part(PROGRESS.components))?;
    // 4. The rows that were held back come in.
    search.take_in_all_rows(&monitor.part(PROGRESS.all_rows))?;
    Ok(search)
}
