//! Outputs that are alike, as in a time series. Each goes through the pipeline from its neighbour's fit, and again
//! from nothing if that does badly.

use std::ops::Range;

use itertools::Itertools;

use super::{
    pipeline::{OutputFit, WarmStart, fit_output},
    settings::{LONG_SERIES, Plan, SERIES},
    study::{Response, Study, standardize},
};
use crate::{MetaModel, Monitor, Result, data::runs::Runs, linalg::cosine};

/// Splits the outputs into stretches of neighbours that are alike.
pub(super) fn batches(runs: &Runs) -> Vec<Range<usize>> {
    let responses = runs.y.columns().into_iter().map(|y| standardize(y).1);
    let mut batches = Vec::new();
    let mut start = 0;
    for ((_, previous), (output, next)) in responses.enumerate().tuple_windows() {
        let is_alike = cosine(&previous, &next).abs() >= SERIES.least_correlation;
        if !is_alike || output - start == SERIES.max_length {
            batches.push(start..output);
            start = output;
        }
    }
    batches.push(start..runs.outputs.len());
    batches
}

/// Starts in the middle, which is the output most like the others, and works outwards.
pub(super) fn fit_series(study: &Study, outputs: Range<usize>, monitor: &Monitor) -> Result<Vec<MetaModel>> {
    let is_long = outputs.len() > SERIES.short_length;
    let plan = if is_long { &LONG_SERIES } else { study.options.effort.plan() };
    let fit = |chain: &mut Chain, output: usize| chain.fit(&study.response(output), plan, monitor);
    let middle = outputs.start + outputs.len() / 2;
    let mut chain = Chain { is_long, ..Chain::default() };
    let model = fit(&mut chain, middle)?;
    let follow = |mut chain: Chain, outputs: Vec<usize>| {
        outputs.into_iter().map(|output| fit(&mut chain, output)).collect::<Result<Vec<_>>>()
    };
    let copy = chain.clone();
    let (earlier, later) = rayon::join(
        || follow(copy, (outputs.start..middle).rev().collect()),
        || follow(chain, (middle + 1..outputs.end).collect()),
    );
    Ok(earlier?.into_iter().rev().chain([model]).chain(later?).collect())
}

/// Outputs that are fitted one after another.
#[derive(Clone, Default)]
struct Chain {
    is_long: bool,
    /// The last output's, and the runs that it was fitted to.
    start: Option<WarmStart>,
    rows: Vec<usize>,
    /// The error that a fresh start is expected to reach.
    fresh_error: f64,
}

impl Chain {
    fn fit(&mut self, response: &Response, plan: &Plan, monitor: &Monitor) -> Result<MetaModel> {
        if let Some(start) = self.start.take_if(|_| self.rows == response.rows) {
            let start = if self.is_long { start.narrowed() } else { start };
            let OutputFit { model, next } = fit_output(response, plan, Some(start), &monitor.part(0.0))?;
            let tolerated = (SERIES.tolerated_ratio * self.fresh_error).max(self.fresh_error + SERIES.tolerated_loss);
            if let Some(next) = next.filter(|next| next.error <= tolerated) {
                self.fresh_error += SERIES.drift * (next.error - self.fresh_error).max(0.0);
                self.start = Some(next);
                monitor.advance(1.0)?;
                return Ok(model);
            }
        }
        let OutputFit { model, next } = fit_output(response, plan, None, monitor)?;
        if let Some(next) = next {
            *self = Self { fresh_error: next.error, start: Some(next), rows: response.rows.clone(), ..*self };
        }
        Ok(model)
    }
}
