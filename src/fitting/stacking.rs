//! Weighs the members by their predictions of runs that they have not seen.
//!
//! The weights w are not negative, sum to 1, and minimise the squared error plus a ridge Σ w² e, where e is a member's
//! own error. The runs that measure the result have no say in its weights either.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, Axis, aview1};

use super::{expansion::LEADER, settings::STACKING};
use crate::{
    data::bounds::Bounds,
    linalg::{gram, mean_square, stack},
};

/// Coordinate descent has converged long before, since the ridge bounds the condition number.
const SWEEPS: usize = 300;
/// A larger prediction is as wrong as this one, which keeps the sums finite.
const ABSURD: Bounds = Bounds { low: -1e6, high: 1e6 };

/// What can get a weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Voice {
    /// In one of its roles.
    Expansion(usize),
    /// Of one kind.
    Kernel(usize),
    Mean,
}

pub(super) struct Candidate {
    pub(super) voice: Voice,
    pub(super) predictions: Vec<f64>,
}

pub(super) struct Contest {
    pub(super) candidates: Vec<Candidate>,
    /// The sample's checked rows, their responses and their units.
    pub(super) rows: Vec<usize>,
    pub(super) y: Vec<f64>,
    pub(super) units: Vec<usize>,
    pub(super) plateaus: Bounds,
    /// Of all the runs.
    pub(super) range: Bounds,
}

pub(super) struct Stack {
    /// Only those that are not zero.
    pub(super) weights: Vec<(Voice, f64)>,
    /// To which each member's values are held.
    pub(super) bounds: Bounds,
    /// Of the checked rows.
    pub(super) rows: Vec<usize>,
    pub(super) predictions: Vec<f64>,
    pub(super) residuals: Vec<f64>,
}

/// From members × rows.
fn best_weights(residuals: &Array2<f64>) -> Array1<f64> {
    let mut products = gram(residuals.as_standard_layout().view());
    products.diag_mut().mapv_inplace(|square| (1.0 + STACKING.ridge) * square + 1e-30);
    // The minimum of vᵀGv / 2 − Σ v over v ≥ 0 is a multiple of the weights.
    let mut weights = Array1::zeros(products.nrows());
    for (_, member) in (0..SWEEPS).cartesian_product(0..products.nrows()) {
        let slope = products.row(member).dot(&weights) - 1.0;
        weights[member] = f64::max(weights[member] - slope / products[[member, member]], 0.0);
    }
    let least = STACKING.least_weight * weights.sum();
    weights.mapv_inplace(|weight| if weight < least { 0.0 } else { weight });
    &weights / weights.sum()
}

impl Stack {
    pub(super) fn error(&self) -> f64 {
        mean_square(&self.residuals)
    }

    pub(super) fn weight(&self, counts: impl Fn(Voice) -> bool) -> f64 {
        self.weights.iter().filter(|(voice, _)| counts(*voice)).map(|(_, weight)| weight).sum()
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.weight(|voice| matches!(voice, Voice::Kernel(_))) > 0.0
    }
}

impl Contest {
    /// Of the voices that are admitted, if there are any.
    fn stack(&self, admits: impl Fn(Voice) -> bool) -> Option<Stack> {
        let admitted = self.candidates.iter().filter(|candidate| admits(candidate.voice)).collect_vec();
        admitted.first()?;
        // An expansion by itself extrapolates freely, as a formula should.
        let has_kernels = admitted.iter().any(|candidate| matches!(candidate.voice, Voice::Kernel(_)));
        let bounds = self.plateaus.within(if has_kernels { self.range.widened(STACKING.overshoot) } else { ABSURD });
        let predictions = admitted.iter().map(|candidate| candidate.predictions.clone()).collect_vec();
        let errors = stack(&predictions, self.y.len()).mapv_into(|value| bounds.clamp(value)) - aview1(&self.y);
        let weights = best_weights(&errors);

        let mut residuals = vec![0.0; self.y.len()];
        let numbers: std::collections::HashMap<_, _> = self.units.iter().unique().zip(0..).collect();
        for part in 0..STACKING.parts.min(numbers.len()) {
            let (own, others): (Vec<_>, Vec<_>) =
                (0..self.y.len()).partition(|&row| numbers[&self.units[row]] % STACKING.parts == part);
            let weights = best_weights(&errors.select(Axis(1), &others));
            for row in own {
                residuals[row] = -weights.dot(&errors.column(row));
            }
        }
        Some(Stack {
            weights: admitted
                .iter()
                .map(|candidate| candidate.voice)
                .zip(weights)
                .filter(|(_, weight)| *weight > 0.0)
                .collect(),
            bounds,
            rows: self.rows.clone(),
            predictions: self.y.iter().zip(&residuals).map(|(y, residual)| y - residual).collect(),
            residuals,
        })
    }

    /// The simplest stack that no fuller one beats by a margin: an expansion is quicker, and has exact indices.
    pub(super) fn winner(&self) -> Stack {
        let has_expansion = self.candidates.iter().any(|candidate| matches!(candidate.voice, Voice::Expansion(_)));
        let stacks = [
            self.stack(|voice| voice == Voice::Expansion(LEADER)),
            self.stack(|voice| has_expansion && !matches!(voice, Voice::Kernel(_))),
            self.stack(|_| true),
        ];
        let better = |simple: Stack, full: Stack| {
            if full.error() < (1.0 - STACKING.margin) * simple.error() { full } else { simple }
        };
        stacks.into_iter().flatten().reduce(better).expect("the mean is a candidate")
    }

    /// Whether some members get little weight, and are by themselves significantly worse than all together.
    pub(super) fn has_clearly_lost(&self, is_among: impl Fn(Voice) -> bool) -> bool {
        let is_theirs = |voice: Voice| voice != Voice::Mean && is_among(voice);
        let (Some(all), Some(theirs)) = (self.stack(|_| true), self.stack(is_theirs)) else { return false };
        let losses: Array1<f64> =
            izip!(&theirs.residuals, &all.residuals).map(|(own, best)| own.abs() - best.abs()).collect();
        let standard_error = losses.std(0.0) / (losses.len() as f64).sqrt();
        // Against the mean alone, no member has lost yet.
        let share = all.weight(is_theirs) / all.weight(|voice| voice != Voice::Mean);
        losses.len() >= STACKING.least_rows
            && share < STACKING.losing_share
            && losses.sum() / losses.len() as f64 > STACKING.losing_score * standard_error
    }
}
