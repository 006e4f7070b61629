//! How regularly a column's values are laid out, whatever smooth law they follow.

use itertools::Itertools;
use ndarray::ArrayView1;

/// Fewer values than this are evenly spaced in any table.
const LEAST_VALUES: usize = 8;
/// Gaps are compared at up to this lag, and at about this many places.
const MAX_LAG: usize = 512;
const PLACES: usize = 500;
/// Gaps repeat if they change by less than this from one period to the next. In a random sample they change by 0.7.
const PERIODIC: f64 = 0.25;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// All gaps are the same, and each value occurs once.
    Ramp,
    /// The gaps repeat, as in a union of even grids.
    Lattice,
    /// The values recur, as levels and rounded numbers do.
    Tied,
    Scattered,
}

pub(super) struct Spacings {
    pub(super) layout: Layout,
    /// The number of distinct values.
    pub(super) values: usize,
    /// Near 1 for a random sample, and near 0 where every stretch holds just its share of the rows.
    pub(super) unevenness: f64,
}

/// In a random sample, the middle value's place in its window has the law Beta(lag, lag).
fn imbalance(window: &[f64], lag: usize) -> f64 {
    let place = (window[lag] - window[0]) / (window[2 * lag] - window[0]);
    (2.0 * place - 1.0).powi(2) * (2 * lag + 1) as f64
}

fn change_of_gap(window: &[f64], lag: usize) -> f64 {
    let ratio = (window[lag + 1] - window[lag]) / (window[1] - window[0]);
    ratio.ln().abs().min(1.0)
}

/// In a random sample, the counts of neighbouring values differ as Poisson's do.
fn dispersion(counts: &[usize]) -> f64 {
    let differences = counts.windows(2).map(|pair| pair[0].abs_diff(pair[1]).pow(2));
    differences.sum::<usize>() as f64 / (2 * counts.iter().sum::<usize>()) as f64
}

impl Spacings {
    pub(super) fn new(column: ArrayView1<f64>) -> Option<Self> {
        // Values that differ by round-off are one value.
        let is_same = |a: &f64, b: &f64| b - a <= 1e-11 * a.abs().max(b.abs());
        let sorted = column.iter().copied().sorted_unstable_by(f64::total_cmp);
        let (counts, values): (Vec<_>, Vec<_>) = sorted.dedup_by_with_count(is_same).unzip();
        if values.len() < LEAST_VALUES {
            return None;
        }
        let mean = |measure: fn(&[f64], usize) -> f64, lag: usize| {
            let windows = values.windows(2 * lag + 1).step_by((values.len() / PLACES) | 1);
            windows.clone().map(|window| measure(window, lag)).sum::<f64>() / windows.len() as f64
        };
        // Designs interleave several even grids, so their regularity may show at any lag.
        let least = |measure: fn(&[f64], usize) -> f64| {
            (1..=(values.len() / 6).min(MAX_LAG)).map(|lag| mean(measure, lag)).fold(f64::INFINITY, f64::min)
        };
        let aperiodicity = least(change_of_gap);
        let is_one_grid = mean(change_of_gap, 1) < aperiodicity.min(PERIODIC) + PERIODIC / 2.0;
        let layout = if 10 * values.len() < 9 * column.len() && is_one_grid {
            Layout::Tied
        } else if mean(change_of_gap, 1) < PERIODIC / 5.0 {
            Layout::Ramp
        } else if aperiodicity < PERIODIC {
            Layout::Lattice
        } else {
            Layout::Scattered
        };
        let unevenness = if layout == Layout::Tied { dispersion(&counts) } else { least(imbalance) };
        Some(Self { layout, values: values.len(), unevenness })
    }
}
