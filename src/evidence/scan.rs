//! Score tests for what a fit's residuals still hold: jumps and kinks, and terms that it lacks.

use itertools::Itertools;
use ndarray::{Array2, aview1, s};
use rayon::prelude::*;

use super::{likelihood::Evaluation, sample::Sample};
use crate::{
    Term,
    input::axis::Break,
    linalg::{dot, product, times},
};

/// A break needs this many runs on each side.
const MARGIN: usize = 3;
const LEAST_VALUES: usize = 5;
/// The scan of each order uses as many rows as this many products allow.
const WORK: f64 = 1e10;
const MAX_VALUES: usize = 1 << 24;
/// Main effects and pairs are tried up to the degree that makes this many polynomials in all, and triples at degree 1.
const POLYNOMIALS: usize = 120;
/// The squared z-scores that breaks need. One that passes must still raise the evidence.
const JUMP_SCORE: f64 = 8.0;
const KINK_SCORE: f64 = 7.0;

/// The break in an input's main effect that the kernel model would gain most from, if it is clear.
pub(super) fn best_break(positions: &[f64], fit: &Evaluation) -> Option<Break> {
    let order = (0..fit.dual.len()).sorted_by(|&a, &b| positions[b].total_cmp(&positions[a])).collect_vec();
    // Between a few values, a curve of any shape is as good as a break.
    order.iter().map(|&row| positions[row]).dedup().nth(LEAST_VALUES - 1)?;
    // Over the rows above the cut: sums of α and αs, and of K⁻¹ weighted by 1, by s + s′ and by s s′.
    let (mut sums, mut forms) = ([0.0; 2], [0.0; 3]);
    let (mut above, mut weighted) = (vec![0.0; order.len()], vec![0.0; order.len()]);
    let mut found = Vec::new();
    for (count, (&row, &next)) in order.iter().tuple_windows().enumerate() {
        let (s, inverse) = (positions[row], fit.inverse.row(row).to_slice().expect("row-major"));
        let (plain, moment, own) = (dot(inverse, &above), dot(inverse, &weighted), inverse[row]);
        forms[0] += 2.0 * plain + own;
        forms[1] += 2.0 * (moment + s * plain + s * own);
        forms[2] += s * (2.0 * moment + s * own);
        sums = [sums[0] + fit.dual[row], sums[1] + fit.dual[row] * s];
        (above[row], weighted[row]) = (1.0, s);
        if positions[next] < s && (MARGIN..=order.len().saturating_sub(MARGIN)).contains(&(count + 1)) {
            let at = s.midpoint(positions[next]);
            found.push((Break::Jump { from: positions[next], to: s }, sums[0].powi(2) / forms[0]));
            // A kink near an end would only chase the last few runs.
            if (order.len() / 16..order.len() * 15 / 16).contains(&count) {
                found.push((
                    Break::Kink { at },
                    (sums[1] - at * sums[0]).powi(2) / (forms[2] - at * forms[1] + at * at * forms[0]),
                ));
            }
        }
    }
    // Each gap between runs is a fresh chance for a false jump, while the scores of kinks vary smoothly.
    let chances = (order.len() as f64).ln();
    let needed = |feature| if matches!(feature, Break::Jump { .. }) { 2.0 * chances + JUMP_SCORE } else { KINK_SCORE };
    let scores = found.into_iter().map(|(feature, score)| (feature, score / fit.scale));
    let clear = scores.filter(|&(feature, score)| score.is_finite() && score > needed(feature));
    clear.max_by(|a, b| a.1.total_cmp(&b.1)).map(|found| found.0)
}

/// Polynomials of degree 1 and up in an input, with mean 0 and mean square 1 over the rows, or else zero.
fn polynomials(positions: &[f64], degrees: usize) -> Vec<Vec<f64>> {
    let (rows, mut basis) = (positions.len() as f64, vec![vec![1.0; positions.len()]]);
    for degree in 0..degrees {
        let mut next = basis[degree].iter().zip(positions).map(|(value, s)| value * s).collect_vec();
        for lower in &basis {
            let share = dot(lower, &next) / rows;
            next.iter_mut().zip(lower).for_each(|(value, lower)| *value -= share * lower);
        }
        let size = (dot(&next, &next) / rows).sqrt();
        basis.push(next.into_iter().map(|value| if size > 1e-7 { value / size } else { 0.0 }).collect());
    }
    basis.split_off(1)
}

/// The terms of up to three inputs that the residuals of the leading rows clearly hold, the
/// clearest first, each with the share of the residuals' variance that it would explain.
pub(super) fn lacking_terms(sample: &Sample, residuals: &[f64], max_order: usize) -> Vec<(Term, f64)> {
    let inputs = &sample.varying;
    let highest = (POLYNOMIALS / inputs.len()).min(2_000_000 / residuals.len()).clamp(3, 8);
    let held = residuals.len().min(MAX_VALUES / (highest * inputs.len()));
    let functions: Vec<_> =
        inputs.par_iter().map(|&input| polynomials(&sample.positions(input)[..held], highest)).collect();
    let mut found = Vec::new();
    for (order, degrees) in (1..=max_order.min(inputs.len())).zip([highest, highest, 1]) {
        let count = inputs.len() * degrees;
        let tests = (count as f64).powi(order as i32) / [1.0, 2.0, 6.0][order - 1];
        let rows = held.min((WORK / tests) as usize);
        let table = Array2::from_shape_fn((count, rows), |(k, row)| functions[k / degrees][k % degrees][row]);
        let residuals = &residuals[..rows];
        let (energy, threshold) = (dot(residuals, residuals), 2.0 * tests.ln() + 6.0);
        let mut record = |members: &[usize], sum: f64| {
            if sum * sum > threshold * energy && members.is_sorted_by(|a, b| a / degrees < b / degrees) {
                found.push((
                    members.iter().map(|k| inputs[k / degrees]).collect_vec(),
                    sum * sum / energy / rows as f64,
                ));
            }
        };
        let pairs = |from: usize, weights: &[f64]| {
            let later = table.slice(s![from.., ..]);
            product((&later * &aview1(weights)).view(), later.t())
        };
        match order {
            1 => times(table.view(), residuals).into_iter().enumerate().for_each(|(a, sum)| record(&[a], sum)),
            2 => pairs(0, residuals).indexed_iter().for_each(|((a, b), &sum)| record(&[a, b], sum)),
            _ => (0..count - 2).for_each(|a| {
                let sums = pairs(a + 1, &(&table.row(a) * &aview1(residuals)).to_vec());
                sums.indexed_iter().for_each(|((b, c), &sum)| record(&[a, a + 1 + b, a + 1 + c], sum));
            }),
        }
    }
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    found.into_iter().unique_by(|(term, _)| term.clone()).take(40).collect()
}
