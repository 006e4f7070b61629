//! Fits outputs that are alike one after another, each starting from its neighbour's fit.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array1, ArrayView2, s};

use super::{conclusion::Conclusion, output::Job, search::Search};
use crate::{MetaModel, Monitor, Result, input::standardization::Standardization, linalg::dot};

/// An output starts from the fit of its neighbour if their correlation is at least this, in chains of at
/// most [`CHAIN`]. It keeps the result unless its error is much larger than that of the last fresh start.
const KINSHIP: f64 = 0.9;
const CHAIN: usize = 51;
const TOLERATED_LOSS: f64 = 2.0;
/// Posterior draws are most of a model's size, so the outputs of a series keep fewer once their indices are known.
const SERIES_DRAWS: usize = 24;

/// Splits the outputs into runs of neighbours that are fitted one after another. Rows that are not finite are ignored.
pub(crate) fn chains(y: ArrayView2<f64>) -> Vec<Range<usize>> {
    let standardized = |output: usize| {
        let values: Array1<f64> = y.column(output).iter().copied().filter(|value| value.is_finite()).collect();
        let standardization = (!values.is_empty()).then(|| Standardization::new(values.view()));
        values.iter().filter_map(|&value| Some(standardization?.apply(value))).collect_vec()
    };
    let mut chains: Vec<Range<usize>> = Vec::new();
    for output in 0..y.ncols() {
        match chains.last_mut() {
            Some(chain)
                if chain.len() < CHAIN
                    && agreement(&standardized(output - 1), &standardized(output)).abs() >= KINSHIP =>
            {
                chain.end += 1
            }
            _ => chains.push(output..output + 1),
        }
    }
    chains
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
    pub(super) fn fit_chain(&self, outputs: &[(usize, String)], monitor: &Monitor) -> Result<Vec<MetaModel>> {
        let fit = |(output, name): &(usize, String), predecessor: &mut Option<Predecessor>| {
            let observed = self.runs.y.column(*output);
            let standardization = Standardization::new(observed);
            let y = observed.iter().map(|&value| standardization.apply(value)).collect_vec();
            let varies = standardization.scale != 0.0;
            let conclusion = if varies { self.conclude(&y, predecessor, monitor)? } else { None };
            let found = conclusion.zip(predecessor.as_ref().map(|last| &last.search));
            let mut model = self.model(name, standardization, observed, found, monitor)?;
            if outputs.len() > 4 {
                let deviations = &mut model.expansion.deviations;
                *deviations = deviations.slice(s![..deviations.nrows().min(SERIES_DRAWS), ..]).to_owned();
            }
            Ok(model)
        };
        let (middle, mut first) = (outputs.len() / 2, None);
        let model = fit(&outputs[middle], &mut first)?;
        let follow = |outputs: Vec<&(usize, String)>| {
            let mut predecessor = first.as_ref().filter(|_| !outputs.is_empty()).cloned();
            outputs.into_iter().map(|output| fit(output, &mut predecessor)).collect::<Result<Vec<_>>>()
        };
        let (earlier, later) = rayon::join(
            || follow(outputs[..middle].iter().rev().collect()),
            || follow(outputs[middle + 1..].iter().collect()),
        );
        Ok(earlier?.into_iter().rev().chain([model]).chain(later?).collect())
    }

    fn conclude(
        &self,
        y: &[f64],
        predecessor: &mut Option<Predecessor>,
        monitor: &Monitor,
    ) -> Result<Option<Conclusion>> {
        let (rows, seed) = (self.runs.informative(y), self.options.seed);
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
        let Some(mut search) = self.search(y, &rows, monitor)? else { return Ok(None) };
        let conclusion = search.conclude(&self.runs.held_out, seed, monitor)?;
        *predecessor = Some(Predecessor { search, error: conclusion.error });
        Ok(Some(conclusion))
    }
}
