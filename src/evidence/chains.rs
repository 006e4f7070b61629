//! Fits outputs that are alike one after another, each starting from its neighbour's fit.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array1, ArrayView1, ArrayView2, aview1, s};

use super::{conclusion::Conclusion, output::Job, search::Search};
use crate::{
    MetaModel, Monitor, Result,
    input::{standardization::Standardization, table::is_blank},
    linalg::dot,
};

/// An output starts from the fit of its neighbour if their correlation is at least this, in chains of at
/// most [`CHAIN`]. It keeps the result unless its error is much larger than that of the last fresh start.
const KINSHIP: f64 = 0.9;
const CHAIN: usize = 51;
const TOLERATED_LOSS: f64 = 2.0;
/// Posterior draws are most of a model's size, so the outputs of a series keep fewer once their indices are known.
const SERIES_DRAWS: usize = 24;

/// An output's scale, and its values on it, with zero where it failed.
fn standardize(y: ArrayView1<f64>) -> (Standardization, Vec<f64>) {
    let known: Array1<f64> = y.iter().copied().filter(|value| value.is_finite()).collect();
    let standardization = Standardization::new(if known.is_empty() { aview1(&[0.0]) } else { known.view() });
    (
        standardization,
        y.iter().map(|&value| if value.is_finite() { standardization.apply(value) } else { 0.0 }).collect(),
    )
}

/// Splits the outputs into runs of neighbours that are fitted one after another. An empty column joins a neighbour's.
pub(crate) fn chains(y: ArrayView2<f64>) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    let mut length = 0;
    let mut last: Option<Vec<f64>> = None;
    for output in (0..y.ncols()).filter(|&output| !is_blank(y.column(output))) {
        let values = standardize(y.column(output)).1;
        if !last.is_none_or(|last| length < CHAIN && agreement(&last, &values).abs() >= KINSHIP) {
            starts.push(output);
            length = 0;
        }
        length += 1;
        last = Some(values);
    }
    starts.into_iter().chain([y.ncols()]).tuple_windows().map(|(start, end)| start..end).collect()
}

/// The correlation of two centred responses.
fn agreement(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / (dot(a, a) * dot(b, b)).sqrt()
}

/// The last fit of a chain, and the error of the last one that started afresh.
#[derive(Clone)]
struct Predecessor {
    search: Search,
    error: f64,
}

impl Job<'_> {
    /// Starts in the middle, which is the output most like the others, and works outwards.
    pub(super) fn fit_chain(&self, outputs: Range<usize>, monitor: &Monitor) -> Result<Vec<MetaModel>> {
        let fit = |output: usize, predecessor: &mut Option<Predecessor>| {
            let (standardization, y) = standardize(self.runs.y.column(output));
            let varies = standardization.scale != 0.0;
            let conclusion = if varies { self.conclude(output, &y, predecessor, monitor)? } else { None };
            let found = conclusion.zip(predecessor.as_ref().map(|last| &last.search));
            let mut model = self.model(output, standardization, found, monitor)?;
            if outputs.len() > 4 {
                let deviations = &mut model.expansion.deviations;
                *deviations = deviations.slice(s![..deviations.nrows().min(SERIES_DRAWS), ..]).to_owned();
            }
            Ok(model)
        };
        let (middle, mut first) = (outputs.start + outputs.len() / 2, None);
        let model = fit(middle, &mut first)?;
        let follow = |outputs: Vec<usize>| {
            let mut predecessor = first.as_ref().filter(|_| !outputs.is_empty()).cloned();
            outputs.into_iter().map(|output| fit(output, &mut predecessor)).collect::<Result<Vec<_>>>()
        };
        let (earlier, later) = rayon::join(
            || follow((outputs.start..middle).rev().collect()),
            || follow((middle + 1..outputs.end).collect()),
        );
        Ok(earlier?.into_iter().rev().chain([model]).chain(later?).collect())
    }

    fn conclude(
        &self,
        output: usize,
        y: &[f64],
        predecessor: &mut Option<Predecessor>,
        monitor: &Monitor,
    ) -> Result<Option<Conclusion>> {
        let (rows, seed) = (self.runs.without_copies(y, &self.runs.succeeded(output)), self.options.seed);
        if let Some(Predecessor { search, error }) =
            predecessor.as_mut().filter(|last| last.search.sample.rows.iter().sorted().eq(&rows))
        {
            let response = search.sample.rows.iter().map(|&row| y[row]).collect_vec();
            let correlation = agreement(&response, &search.sample.y);
            search.follow(response, correlation, monitor)?;
            let conclusion = search.conclude(&self.runs.held_out, seed, monitor)?;
            if conclusion.error <= (TOLERATED_LOSS * *error).max(*error + 1e-4) {
                // A series that grows slowly harder to fit would gain nothing from a fresh start.
                *error += 0.1 * (conclusion.error - *error).max(0.0);
                monitor.advance(1.0)?;
                return Ok(Some(conclusion));
            }
        }
        let Some((conclusion, search)) = self.fit_afresh(output, y, &rows, monitor)? else { return Ok(None) };
        *predecessor = Some(Predecessor { search, error: conclusion.error });
        Ok(Some(conclusion))
    }
}
