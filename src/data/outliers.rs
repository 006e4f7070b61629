//! The runs that hold most of an output's variance between them.

use itertools::Itertools;

use super::standardization::Standardization;

/// At most this many runs dominate, and at most one in [`RUNS_EACH`], or [`FEW`] of a short table.
const MAX_RUNS: usize = 20;
const RUNS_EACH: usize = 20;
const FEW: usize = 3;
/// Each lies at least this many standard deviations of the lesser runs from the median.
const DEVIATIONS: f64 = 6.0;

#[derive(Clone, Debug)]
pub(crate) struct DominantRun {
    pub(crate) row: usize,
    pub(crate) value: f64,
    /// Of the output's variance.
    pub(crate) share: f64,
}

/// The outliers among some of an output's `rows` runs, each given by its row and value, if they hold over half of the
/// variance. Each is judged against the lesser runs alone, so that one outlier does not mask another.
pub(crate) fn dominant_runs(
    runs: impl Iterator<Item = (usize, f64)>,
    rows: usize,
    standardization: Standardization,
) -> Vec<DominantRun> {
    let mut runs = runs.collect_vec();
    let most = (runs.len() / RUNS_EACH).clamp(FEW, MAX_RUNS).min(runs.len() / 8);
    if most == 0 || standardization.is_constant() {
        return Vec::new();
    }
    let Standardization { offset, scale } = standardization;
    let middle = runs.len() / 2;
    runs.select_nth_unstable_by(middle, |(_, a), (_, b)| a.total_cmp(b));
    let (_, median) = runs[middle];
    let distance = |value: f64| ((value - median) / scale).abs();
    let furthest_first = |&(row_a, a): &(usize, f64), &(row_b, b): &(usize, f64)| {
        distance(b).total_cmp(&distance(a)).then(row_a.cmp(&row_b))
    };
    runs.select_nth_unstable_by(most, furthest_first);
    runs[..most].sort_unstable_by(furthest_first);

    let mut lesser: f64 = runs[most..].iter().map(|&(_, value)| distance(value).powi(2)).sum();
    let mut count = most;
    while count > 0 {
        let (_, value) = runs[count - 1];
        let square = distance(value).powi(2);
        if square > DEVIATIONS.powi(2) * lesser / (runs.len() - count) as f64 {
            break;
        }
        lesser += square;
        count -= 1;
    }
    let describe = |&(row, value): &(usize, f64)| DominantRun {
        row,
        value,
        share: ((value - offset) / scale).powi(2) / rows as f64,
    };
    let outliers = runs[..count].iter().map(describe).collect_vec();
    if outliers.iter().map(|run| run.share).sum::<f64>() > 0.5 { outliers } else { Vec::new() }
}
