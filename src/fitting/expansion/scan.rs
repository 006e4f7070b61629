//! The score test for terms that a fit's residuals still hold: their correlation with products of polynomials.

use itertools::Itertools;
use ndarray::{Array2, aview1, s};
use rayon::prelude::*;

use super::settings::TERM_TEST;
use crate::fitting::sample::Sample;
use crate::{
    Term,
    linalg::{dot, product, times},
};

/// The most inputs in a term that is tested.
const MAX_ORDER: usize = 3;

pub(super) struct LackingTerm {
    pub(super) term: Term,
    /// The share of the residuals' variance that it would explain.
    pub(super) share: f64,
}

/// Polynomials of degree 1 and up in an input, with mean 0 and mean square 1 over the rows, or else zero.
fn polynomials(positions: &[f64], degrees: usize) -> Vec<Vec<f64>> {
    let rows = positions.len() as f64;
    let mut basis = vec![vec![1.0; positions.len()]];
    for degree in 0..degrees {
        let mut next = basis[degree].iter().zip(positions).map(|(value, s)| value * s).collect_vec();
        for lower in &basis {
            let share = dot(lower, &next) / rows;
            for (value, lower) in next.iter_mut().zip(lower) {
                *value -= share * lower;
            }
        }
        let size = (dot(&next, &next) / rows).sqrt();
        basis.push(next.into_iter().map(|value| if size > 1e-7 { value / size } else { 0.0 }).collect());
    }
    basis.split_off(1)
}

/// Calls `visit` with choices of `order` of the functions × rows, among them every ascending one, and with the sum
/// over the rows of their product with the residuals.
fn visit_sums(functions: &Array2<f64>, residuals: &[f64], order: usize, mut visit: impl FnMut(&[usize], f64)) {
    let pair_sums = |from: usize, weights: &[f64]| {
        let later = functions.slice(s![from.., ..]);
        product((&later * &aview1(weights)).view(), later.t())
    };
    match order {
        1 => {
            for (a, sum) in times(functions.view(), residuals).into_iter().enumerate() {
                visit(&[a], sum);
            }
        }
        2 => {
            for ((a, b), &sum) in pair_sums(0, residuals).indexed_iter() {
                visit(&[a, b], sum);
            }
        }
        _ => {
            for a in 0..functions.nrows() - 2 {
                let weights = (&functions.row(a) * &aview1(residuals)).to_vec();
                for ((b, c), &sum) in pair_sums(a + 1, &weights).indexed_iter() {
                    visit(&[a, a + 1 + b, a + 1 + c], sum);
                }
            }
        }
    }
}

/// The terms that the residuals of the leading rows clearly hold, the clearest first.
pub(super) fn lacking_terms(sample: &Sample, residuals: &[f64], max_order: usize) -> Vec<LackingTerm> {
    let inputs = &sample.varying;
    let affordable = (TERM_TEST.polynomials / inputs.len()).min(TERM_TEST.values_per_input / residuals.len());
    let highest = affordable.clamp(TERM_TEST.least_degree, TERM_TEST.max_degree);
    let held_rows = residuals.len().min(TERM_TEST.max_values / (highest * inputs.len()));
    let of_input = |&input: &usize| polynomials(&sample.positions(input)[..held_rows], highest);
    let polynomials: Vec<_> = inputs.par_iter().map(of_input).collect();

    let mut found = Vec::new();
    for order in 1..=max_order.min(inputs.len()).min(MAX_ORDER) {
        let degrees = if order < MAX_ORDER { highest } else { 1 };
        let count = inputs.len() * degrees;
        let tests = (count as f64).powi(order as i32) / (1..=order).product::<usize>() as f64;
        let rows = held_rows.min((TERM_TEST.work / tests) as usize);
        let functions = Array2::from_shape_fn((count, rows), |(k, row)| polynomials[k / degrees][k % degrees][row]);
        let residuals = &residuals[..rows];
        let energy = dot(residuals, residuals);
        let least_score = 2.0 * tests.ln() + TERM_TEST.score;
        visit_sums(&functions, residuals, order, |chosen, sum| {
            if sum * sum > least_score * energy && chosen.is_sorted_by(|a, b| a / degrees < b / degrees) {
                let term = chosen.iter().map(|k| inputs[k / degrees]).collect();
                found.push(LackingTerm { term, share: sum * sum / energy / rows as f64 });
            }
        });
    }
    found.sort_by(|a, b| b.share.total_cmp(&a.share));
    found.into_iter().unique_by(|lacking| lacking.term.clone()).take(TERM_TEST.max_terms).collect()
}
