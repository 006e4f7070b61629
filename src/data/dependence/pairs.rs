//! Tests two columns for independence: by rank correlation, and on tables of binned ranks, which see any shape.

use itertools::Itertools;
use libm::lgamma;
use ndarray::{ArrayView1, Axis};

use super::Tie;
use crate::{
    data::rows::{class_sizes, label_distinct, midranks},
    linalg::dot,
};

/// Weaker dependence, in nats, barely moves an index. It is that of a correlation of 0.2.
const LEAST_INFORMATION: f64 = 0.02;
const BINS: [usize; 5] = [2, 3, 4, 6, 10];
/// The Dirichlet priors on a sparse table's rows, from nearly one class a row to nearly independent.
const CONCENTRATIONS: [f64; 4] = [0.1, 1.0, 10.0, 100.0];

/// A partition of the rows.
#[derive(Clone)]
pub(super) struct Classes {
    /// Each row's class.
    pub(super) labels: Vec<usize>,
    pub(super) count: usize,
}

impl Classes {
    /// Rows with equal keys share a class, and the classes are in the keys' order.
    pub(super) fn of<T: Ord + Copy>(keys: &[T]) -> Self {
        let distinct = keys.iter().sorted_unstable().dedup().collect_vec();
        let labels = keys.iter().map(|key| distinct.partition_point(|other| *other < key)).collect();
        Self { labels, count: distinct.len() }
    }

    /// Equal slices of ranks between 0 and 1.
    pub(super) fn binned(ranks: &[f64], bins: usize) -> Self {
        Self::of(&ranks.iter().map(|rank| (rank * bins as f64) as usize).collect_vec())
    }

    /// One class for each pair of classes, of which some may be empty.
    pub(super) fn crossed(&self, other: &Self) -> Self {
        let labels = self.labels.iter().zip(&other.labels).map(|(first, second)| first * other.count + second);
        Self { labels: labels.collect(), count: self.count * other.count }
    }

    pub(super) fn sizes(&self) -> Vec<f64> {
        class_sizes(&self.labels, self.count)
    }

    fn entropy(&self) -> f64 {
        let shares = self.sizes().into_iter().filter(|size| *size > 0.0).map(|size| size / self.labels.len() as f64);
        shares.map(|share| -share * share.ln()).sum()
    }

    /// The mutual information of two partitions, in nats.
    pub(super) fn information(&self, other: &Self) -> f64 {
        self.entropy() + other.entropy() - self.crossed(other).entropy()
    }
}

pub(super) struct Column {
    pub(super) categorical: bool,
    pub(super) values: Classes,
    /// Centred and of unit norm, where ties are few enough for the normal approximation.
    ranks: Option<Vec<f64>>,
    binnings: Vec<Classes>,
}

impl Column {
    pub(super) fn new(column: ArrayView1<f64>, categorical: bool) -> Self {
        let (labels, count) = label_distinct(column.insert_axis(Axis(1)));
        let values = Classes { labels, count };
        let ranks = midranks(column);
        let binning = |bins| if categorical || count <= bins { values.clone() } else { Classes::binned(&ranks, bins) };
        let binnings = BINS.map(binning).into();
        let norm = ranks.iter().map(|rank| (rank - 0.5).powi(2)).sum::<f64>().sqrt();
        let untied = !categorical && values.sizes().iter().all(|size| *size <= 0.34 * column.len() as f64);
        let ranks = untied.then(|| ranks.iter().map(|rank| (rank - 0.5) / norm).collect());
        Self { categorical, values, ranks, binnings }
    }

    /// Whether two numbers put the rows in one order, or its reverse, over too many values for that to be chance.
    pub(super) fn is_in_step_with(&self, other: &Self) -> bool {
        let correlation = self.ranks.as_ref().zip(other.ranks.as_ref()).map(|(a, b)| dot(a, b));
        self.values.count >= 10 && correlation.is_some_and(|correlation| correlation.abs() > 1.0 - 1e-12)
    }
}

fn normal_tail(z: f64) -> f64 {
    libm::erfc(z / std::f64::consts::SQRT_2) / 2.0
}

/// What ties two columns whose rows amount to `rows` separate ones. Independent columns fail with chance `level`.
pub(super) fn test(a: &Column, b: &Column, rows: f64, level: f64) -> Option<Tie> {
    if let Some(correlation) = a.ranks.as_ref().zip(b.ranks.as_ref()).map(|(a, b)| dot(a, b))
        && correlation.powi(2) / 2.0 > LEAST_INFORMATION
        && 2.0 * normal_tail(correlation.abs() * (rows - 1.0).sqrt()) < level / 2.0
    {
        return Some(Tie::Correlation(correlation));
    }
    let level = level / (2 * BINS.len()) as f64;
    let is_tied = |(first, second): (&Classes, &Classes)| {
        if rows >= (3 * first.count * second.count) as f64 {
            dense_table_is_tied(first, second, rows, level)
        } else {
            // Numbers have coarser bins to fall back on, and levels do not.
            (a.categorical || b.categorical) && sparse_table_is_tied(first, second, rows, level)
        }
    };
    let mut tables = a.binnings.iter().zip(&b.binnings).unique_by(|(first, second)| (first.count, second.count));
    tables.any(is_tied).then_some(Tie::Combinations)
}

/// The likelihood-ratio test, with Williams's correction and Wilson and Hilferty's approximation of the χ² tail.
fn dense_table_is_tied(a: &Classes, b: &Classes, rows: f64, level: f64) -> bool {
    let degrees_of_freedom = ((a.count - 1) * (b.count - 1)) as f64;
    let information = a.information(b);
    let statistic = 2.0 * rows * information / (1.0 + ((a.count + 1) * (b.count + 1)) as f64 / (6.0 * rows));
    let spread = 2.0 / (9.0 * degrees_of_freedom);
    let tail = normal_tail(((statistic / degrees_of_freedom).cbrt() - 1.0 + spread) / spread.sqrt());
    degrees_of_freedom > 0.0 && information - degrees_of_freedom / (2.0 * rows) > LEAST_INFORMATION && tail < level
}

/// The Bayes factor for each class of the finer partition having its own distribution over the coarser one.
/// By Markov's inequality it exceeds 1 / `level` with at most that chance, however empty the table is.
fn sparse_table_is_tied(a: &Classes, b: &Classes, rows: f64, level: f64) -> bool {
    let (fine, coarse) = if a.count >= b.count { (a, b) } else { (b, a) };
    let total = fine.labels.len() as f64;
    let shares = coarse.sizes().into_iter().map(|size| size / total).collect_vec();
    let cells = fine.crossed(coarse).sizes().into_iter().zip(shares.iter().cycle());
    let cells = cells.filter(|(size, _)| *size > 0.0).collect_vec();
    let log_factor = |concentration: f64| {
        let rising = |start: f64, size: f64| lgamma(start + size * rows / total) - lgamma(start);
        let within: f64 = cells.iter().map(|&(size, share)| rising(concentration * share, size)).sum();
        let margins: f64 = fine.sizes().into_iter().map(|size| rising(concentration, size)).sum();
        within - margins + rows * coarse.entropy()
    };
    let needed = (CONCENTRATIONS.len() as f64 / level).ln().max(LEAST_INFORMATION * rows);
    CONCENTRATIONS.into_iter().any(|concentration| log_factor(concentration) > needed)
}
