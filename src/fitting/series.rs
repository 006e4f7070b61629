//! Outputs that are alike, as in a time series. One goes through the [`pipeline`], and the others start from their
//! neighbour's fit, or go through it too if that does badly.

use std::ops::Range;

use itertools::Itertools;

use super::{
    expansion::Search,
    pipeline::{self, OutputFit},
    settings::SERIES,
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
    let fit = |start: &mut WarmStart, output: usize| {
        let mut model = start.fit(&study.response(output), monitor)?;
        if outputs.len() > SERIES.short_length {
            model.member.limit_draws(SERIES.draws);
        }
        Ok(model)
    };
    let middle = outputs.start + outputs.len() / 2;
    let mut start = WarmStart::default();
    let model = fit(&mut start, middle)?;
    let follow = |mut start: WarmStart, outputs: Vec<usize>| {
        outputs.into_iter().map(|output| fit(&mut start, output)).collect::<Result<Vec<_>>>()
    };
    let copy = start.clone();
    let (earlier, later) = rayon::join(
        || follow(copy, (outputs.start..middle).rev().collect()),
        || follow(start, (middle + 1..outputs.end).collect()),
    );
    Ok(earlier?.into_iter().rev().chain([model]).chain(later?).collect())
}

#[derive(Clone, Default)]
struct WarmStart {
    /// The last output's.
    search: Option<Search>,
    /// The error that a fresh start is expected to reach.
    fresh_error: f64,
}

impl WarmStart {
    fn fit(&mut self, response: &Response, monitor: &Monitor) -> Result<MetaModel> {
        if let Some(search) = self.search.as_mut().filter(|search| search.has_rows(&response.rows)) {
            let fit = search.follow(response, monitor)?;
            let error = fit.diagnostics.error;
            if error <= (SERIES.tolerated_ratio * self.fresh_error).max(self.fresh_error + SERIES.tolerated_loss) {
                self.fresh_error += SERIES.drift * (error - self.fresh_error).max(0.0);
                monitor.advance(1.0)?;
                return pipeline::build_model(response, fit, monitor);
            }
        }
        let OutputFit { model, search } = pipeline::fit_output(response, monitor)?;
        if let Some(search) = search {
            self.fresh_error = search.error();
            self.search = Some(search);
        }
        Ok(model)
    }
}
