//! Rows that follow the variables' laws.

use itertools::Itertools;
use ndarray::Array2;
use rand::{Rng, seq::SliceRandom};

use crate::{
    basis::Axis,
    data::{Rule, Variable},
};

/// A Latin hypercube, with one side for each variable.
pub(super) fn latin_hypercube(axes: &[Axis], variables: &[Variable], count: usize, rng: &mut impl Rng) -> Array2<f64> {
    let mut x = Array2::zeros((count, axes.len()));
    let mut probabilities = (0..count).map(|slice| (slice as f64 + 0.5) / count as f64).collect_vec();
    for Variable { group, joint } in variables {
        probabilities.shuffle(rng);
        let rows = x.rows_mut().into_iter().zip(&probabilities);
        let Some(joint) = joint else {
            let input = group.columns[0];
            for (mut row, &probability) in rows {
                row[input] = axes[input].quantile(probability);
            }
            continue;
        };
        let choices = Rule::new(joint.weights.iter().enumerate().map(|(row, &weight)| (row as f64, weight)));
        for (mut row, &probability) in rows {
            for (&input, &value) in group.columns.iter().zip(joint.rows.row(choices.quantile(probability) as usize)) {
                row[input] = value;
            }
        }
    }
    x
}
