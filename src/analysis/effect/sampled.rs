//! A term of any surrogate, by inclusion and exclusion: f_u = Σ_{v ⊆ u} (−1)^(|u| − |v|) E(f | x_v).
//!
//! Every mean is taken over the same background rows, so that most of their sampling errors cancel.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::Effect;
use crate::{
    Monitor, Result,
    analysis::{prediction::CACHED_ROWS, sampling::Sampler},
    data::{
        Variable,
        rows::{class_examples, label_distinct},
    },
    error::check_limit,
    linalg::stack,
    surrogate::{Surrogate, standard_deviations},
};

/// Far more than any term that runs could show.
const MAX_VARIABLES: usize = 8;
/// The background has the most rows in this range with which there are at most so many evaluations.
const LEAST_ROWS: usize = 64;
const MAX_ROWS: usize = 1024;
const EVALUATIONS: usize = 1 << 17;

/// The mean, and then each draw, over these rows.
fn average(surrogate: &dyn Surrogate, x: ArrayView2<f64>) -> Vec<f64> {
    let sum = |x: ArrayView2<f64>| {
        let (values, draws) = surrogate.values_and_draws(x);
        [values.iter().sum()].into_iter().chain(draws.sum_axis(Axis(1))).collect::<Array1<f64>>()
    };
    let sums = x.axis_chunks_iter(Axis(0), CACHED_ROWS).map(sum).reduce(|sum, part| sum + part);
    (sums.expect("there are rows") / x.nrows() as f64).to_vec()
}

/// `columns` has points × inputs for each of the term's variables.
pub(super) fn effect(
    surrogate: &dyn Surrogate,
    variables: &[Variable],
    term: &[usize],
    columns: &[ArrayView2<f64>],
    monitor: &Monitor,
) -> Result<Effect> {
    let count = columns[0].nrows();
    let sampler = Sampler::new(surrogate, variables);
    let is_used = |variable: &usize| sampler.marginals.iter().any(|marginal| marginal.variable == *variable);
    if count == 0 || !term.iter().all(is_used) {
        return Ok(Effect { values: Array1::zeros(count), std: Array1::zeros(count) });
    }
    // Each subset of the term takes an average of its own.
    check_limit("inputs in a sampled effect", term.len() as u128, MAX_VARIABLES, "ask for a smaller term")?;
    let [points] = sampler.points(1 << (EVALUATIONS / count).clamp(LEAST_ROWS, MAX_ROWS).ilog2(), 0);
    let background = sampler.rows(points.view());

    let overall = Array1::from(average(surrogate, background.view())) * (-1f64).powi(term.len() as i32);
    let mut sums = Array2::zeros((count, overall.len())) + overall;
    let monitor = monitor.part(1.0 / (2f64.powi(term.len() as i32) - 1.0));
    for given in (0..term.len()).powerset().skip(1) {
        let inputs = given.iter().flat_map(|&own| &variables[term[own]].group.columns).copied().collect_vec();
        let settings =
            ndarray::concatenate(Axis(1), &given.iter().map(|&own| columns[own]).collect_vec()).expect("equal lengths");
        let (labels, distinct) = label_distinct(settings.view());
        // If every variable is given, there is nothing to average over.
        let rows = if given.len() == sampler.marginals.len() { 1 } else { background.nrows() };
        let conditional = |point: usize| {
            let mut x = background.slice(s![..rows, ..]).to_owned();
            for (&input, &value) in inputs.iter().zip(settings.row(point)) {
                x.column_mut(input).fill(value);
            }
            monitor.advance(1.0 / distinct as f64).map(|()| average(surrogate, x.view()))
        };
        let means: Vec<_> =
            class_examples(&labels, distinct).into_par_iter().map(conditional).collect::<Result<_>>()?;
        let sign = (-1f64).powi((term.len() - given.len()) as i32);
        sums.scaled_add(sign, &stack(&means, means[0].len()).select(Axis(0), &labels));
    }
    let std = standard_deviations(&sums.slice(s![.., 1..]).t().to_owned());
    Ok(Effect { values: sums.column(0).to_owned(), std: std.into() })
}
