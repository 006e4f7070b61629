//! Where the fitted function crosses a limit of the output.
//!
//! Mostly that is at the limit itself. But a smooth function only hovers about a value that many runs rest on, such as a
//! floor, a flag or a count, so a limit at or near such a value would cut through that noise. The *threshold* is then
//! where as many of the runs left out are predicted past it as were past the limit.

use itertools::{Itertools, izip};

use super::MetaModel;
use crate::{Limits, analysis::sampling::Side};

/// Runs rest on a value if at least so many have it, and at least this share.
const LEAST_RUNS: usize = 3;
const LEAST_SHARE: f64 = 0.05;

/// The limits as the fitted function is held to them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thresholds {
    pub(crate) limits: Limits,
    /// The standard error that they add to a probability.
    pub(crate) error: f64,
}

/// A run that was left out, with both outputs turned so that higher is past the limit.
struct Run {
    observed: f64,
    predicted: f64,
    probability: f64,
}

impl MetaModel {
    pub(super) fn thresholds(&self, Limits { above, below }: Limits) -> Thresholds {
        let (above, upper_error) = above.map(|limit| self.threshold(limit, Side::High)).unzip();
        let (below, lower_error) = below.map(|limit| self.threshold(limit, Side::Low)).unzip();
        Thresholds {
            limits: Limits { above, below },
            error: upper_error.unwrap_or(0.0).hypot(lower_error.unwrap_or(0.0)),
        }
    }

    /// With its error.
    fn threshold(&self, limit: f64, side: Side) -> (f64, f64) {
        let sign = side.sign();
        let weights = self.accuracy.weights.iter().copied().chain(std::iter::repeat(1.0));
        let run = |(&(_, observed, predicted), weight): (&(usize, f64, f64), f64)| Run {
            observed: sign * observed,
            predicted: sign * predicted,
            probability: weight / self.left_out().len() as f64,
        };
        let runs = izip!(self.left_out(), weights).map(run).sorted_by(|a, b| b.predicted.total_cmp(&a.predicted));
        matching_threshold(&runs.collect_vec(), sign * limit)
            .map_or((limit, 0.0), |(found, error)| (sign * found, error))
    }
}

/// With its error, for runs in descending order of their predictions. `None` if runs rest on no value next to the limit.
fn matching_threshold(runs: &[Run], limit: f64) -> Option<(f64, f64)> {
    let (past, within): (Vec<f64>, Vec<f64>) = runs.iter().map(|run| run.observed).partition(|&value| value > limit);
    let neighbours = [past.iter().copied().reduce(f64::min)?, within.iter().copied().reduce(f64::max)?];
    let is_rested_on = |value: f64| {
        let count = runs.iter().filter(|run| run.observed == value).count();
        count >= LEAST_RUNS && count as f64 >= LEAST_SHARE * runs.len() as f64
    };
    if !neighbours.into_iter().any(is_rested_on) {
        return None;
    }
    // Each run on the wrong side is a witness of the error.
    let wrong = runs.iter().enumerate().filter(|(rank, run)| (*rank < past.len()) != (run.observed > limit));
    let variance: f64 = wrong.map(|(_, run)| run.probability.powi(2)).sum();
    let [last, next] = [&runs[past.len() - 1], &runs[past.len()]];
    if (next.predicted..last.predicted).contains(&limit) && !neighbours.contains(&limit) {
        return Some((limit, variance.sqrt()));
    }
    // A threshold that is read off the runs may be off by one of them besides.
    Some((last.predicted.midpoint(next.predicted), variance.sqrt().hypot(last.probability)))
}
