//! From each term's variance, and how the draws move it, to the posterior of the indices.

use std::collections::BTreeMap;

use ndarray::Array1;

use super::{IndexPosterior, Inflation, Unlisted, VarianceDraws};
use crate::Term;

/// Terms with a smaller share of the variance are round-off.
const NEGLIGIBLE_SHARE: f64 = 1e-9;

/// The variance of the posterior mean's term, and how each deviation d changes it: by ±`cross` + `square`.
pub(super) struct TermVariance {
    pub(super) variance: f64,
    pub(super) cross: Array1<f64>,
    pub(super) square: Array1<f64>,
}

impl TermVariance {
    pub(super) fn zero(draws: usize) -> Self {
        Self { variance: 0.0, cross: Array1::zeros(draws), square: Array1::zeros(draws) }
    }
}

/// Each deviation gives two draws, one of each sign, which are widened about their mean.
pub(super) fn sum_over_terms(
    variances: BTreeMap<Term, TermVariance>,
    unlisted: Unlisted,
    variables: usize,
    Inflation { widening, resolution }: Inflation,
) -> IndexPosterior {
    let deviations = variances.values().next().map_or(0, |term| term.cross.len());
    let mut draws = VarianceDraws::zeros(2 * deviations, variables);
    let mut terms = Vec::new();
    for (term, TermVariance { variance, cross, square }) in variances {
        let mean_move = square.mean().unwrap_or(0.0);
        let mean = variance.max(0.0) + mean_move;
        let moves = square.iter().zip(&cross).flat_map(|(square, cross)| [square + cross, square - cross]);
        let values: Array1<f64> = moves.map(|moved| (mean + widening * (moved - mean_move)).max(0.0)).collect();
        draws.whole += &values;
        for &variable in &term {
            draws.total.column_mut(variable).scaled_add(1.0, &values);
        }
        if let &[variable] = &term[..] {
            draws.first.column_mut(variable).assign(&values);
        }
        terms.push((term, mean));
    }
    draws.whole += unlisted.variance();
    for (mut totals, &variance) in draws.total.columns_mut().into_iter().zip(&unlisted.total) {
        totals += variance;
    }
    let sum: f64 = terms.iter().map(|(_, variance)| variance).sum();
    terms.retain(|(_, variance)| *variance > NEGLIGIBLE_SHARE * sum);
    IndexPosterior { terms, unlisted, draws, resolution }
}
