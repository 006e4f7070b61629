//! Holds the expansion's search on all rows against the folds' searches.
//!
//! No run is left to test it, and it may thread them all and yet go wild between. The folds' searches were tested, so
//! their median at fresh points stands in for the truth.

use itertools::Itertools;
use ndarray::{Array1, ArrayView2, aview1};
use rayon::prelude::*;

use super::{
    expansion::{ROLES, Search},
    settings::{CONSENSUS, STACKING},
};
use crate::linalg::stack;

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let sorted = values.into_iter().sorted_by(f64::total_cmp).collect_vec();
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// If the `whole` search strays further from the others than their `error` and their own scatter can explain, which of
/// them is the most typical. Each search's roles have these `weights`, and `x` holds rows of the table.
pub(super) fn replacement(
    whole: &Search,
    others: &[&Search],
    weights: [f64; ROLES],
    error: f64,
    x: ArrayView2<f64>,
) -> Option<usize> {
    let predict = |search: &&Search| {
        let roles = weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0);
        let parts = roles.map(|(role, &weight)| Array1::from(search.predictions(role, x)) * weight);
        parts.fold(Array1::zeros(x.nrows()), |sum, part| sum + part).to_vec()
    };
    let predictions: Vec<_> = others.par_iter().chain([&whole]).map(predict).collect();
    typical_if_astray(&predictions, error)
}

/// The same, from each search's predictions. The whole one's come last.
fn typical_if_astray(predictions: &[Vec<f64>], error: f64) -> Option<usize> {
    let (whole, others) = predictions.split_last().filter(|(_, others)| !others.is_empty())?;
    let table = stack(others, whole.len());
    let consensus: Array1<f64> = table.columns().into_iter().map(|values| median(values.to_vec())).collect();
    let distance = |values: &Vec<f64>| (&consensus - &aview1(values)).pow2().mean().expect("there are points");
    let distances = others.iter().map(distance).collect_vec();
    let tolerated = CONSENSUS.tolerated_ratio * (error + median(distances.clone())) + STACKING.least_gain;
    distances.into_iter().position_min_by(f64::total_cmp).filter(|_| distance(whole) > tolerated)
}

#[cfg(test)]
mod tests {
    use super::typical_if_astray;

    #[test]
    fn only_a_search_that_strays_is_replaced() {
        let with = |whole: Vec<f64>| [vec![0.1, 1.2], vec![0.0, 1.0], vec![-9.0, 0.9], whole];
        assert_eq!(typical_if_astray(&with(vec![0.1, 0.9]), 0.0), None);
        assert_eq!(typical_if_astray(&with(vec![0.0, 3.0]), 0.0), Some(1));
        // It may have found what all the others missed.
        assert_eq!(typical_if_astray(&with(vec![0.0, 3.0]), 2.0), None);
    }
}
