//! Fits an [`Expansion`]: y = f(x) + noise, with a Gaussian prior on f's Hoeffding terms whose every setting is chosen
//! by the evidence (the marginal likelihood). [`fit_sample`] shows the stages, and [`settings`] holds their numbers.

mod ascent;
mod basis;
mod blend;
mod candidate;
mod dictionary;
#[cfg(test)]
mod examples;
mod held_out;
mod linearization;
mod pool;
mod prior;
mod regression;
mod sample;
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

use ndarray::ArrayView1;

use super::{assessment::MemberFit, attempt, study::Response};
use crate::{
    Input, Monitor, Result,
    basis::AxisChoice,
    surrogate::{Member, expansion::Expansion},
};
use pool::OrderLimit;
use sample::Sample;
pub(super) use search::Search;
use settings::PROGRESS;

/// The fit, and the search that found it. `None` if the response is constant, or every input is.
///
/// `start` is the search of a similar response on the same runs, which then only adapts.
pub(super) fn fit(
    response: &Response,
    start: Option<Search>,
    monitor: &Monitor,
) -> Result<Option<(MemberFit, Search)>> {
    if response.standardization.is_constant() {
        return Ok(None);
    }
    if let Some(mut search) = start {
        return Ok(Some((search.follow(response, monitor)?, search)));
    }
    let sample = Sample::new(response);
    if sample.varying.is_empty() {
        return Ok(None);
    }
    let (fit, search) = fit_sample(sample, response, monitor)?;
    // On a long table, the first rows may have missed a rare region. A second search starts with that in view.
    if let Some(overlooked) = search.overlooked_rows(fit.diagnostics.error) {
        let sample = Sample::new(response).promoting(&overlooked);
        let second = attempt(fit_sample(sample, response, &monitor.part(0.0)))?;
        if second.as_ref().is_some_and(|(second, _)| second.diagnostics.error < fit.diagnostics.error) {
            return Ok(second);
        }
    }
    Ok(Some((fit, search)))
}

fn fit_sample(sample: Sample, response: &Response, monitor: &Monitor) -> Result<(MemberFit, Search)> {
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
    // 5. The best mixture of the fits met on the way is kept.
    let fit = search.blend(response, monitor)?;
    Ok((fit, search))
}

/// The mean of the runs, with its standard error.
pub(super) fn constant(response: &Response) -> Member {
    // The axes only carry the laws here, so no response orients them.
    let axis =
        |(input, column): (&Input, ArrayView1<f64>)| AxisChoice::new(&input.law, &column.to_vec(), &[], 1).likely;
    let axes = response.runs.inputs.iter().zip(response.runs.x.columns()).map(axis).collect();
    Member::Expansion(Expansion::constant(axes, 1.0 / response.survey.rows as f64))
}
