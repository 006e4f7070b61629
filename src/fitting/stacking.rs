//! Weighs the members by their predictions of runs that they have not seen.
//!
//! The weights w are not negative, sum to 1, and minimise the squared error plus a multiple of Σ w² e, where e is a member's
//! own error. The runs that measure the result have no say in its weights either.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1};

use super::{expansion::LEADER, settings::STACKING};
use crate::{
    data::bounds::Bounds,
    linalg::{gram, mean_square, stack},
};

/// Over all pairs of members. The weights have settled long before.
const SWEEPS: usize = 40;
/// Added to sums of squares, so that a member without error divides nothing by zero.
const TINY: f64 = 1e-30;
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Expansion,
    Kernels,
}

impl Voice {
    fn family(self) -> Option<Family> {
        match self {
            Self::Expansion(_) => Some(Family::Expansion),
            Self::Kernel(_) => Some(Family::Kernels),
            Self::Mean => None,
        }
    }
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
fn best_weights(errors: &Array2<f64>) -> Array1<f64> {
    let mut products = gram(errors.as_standard_layout().view());
    // Where a few runs hold most of the errors, only those tell the members apart.
    let shares = products.diag().mapv(|square| 1.0 / (square + TINY)).dot(&errors.pow2());
    let effective_runs = (shares.sum().powi(2) + TINY) / (shares.dot(&shares) + TINY);
    let ridge = STACKING.ridge / effective_runs;
    products.diag_mut().mapv_inplace(|square| (1.0 + ridge) * square + TINY);
    let mut weights = products.diag().recip();
    weights /= weights.sum();
    // Each step moves weight between two members, as far as that helps.
    for (_, [from, to]) in (0..SWEEPS).cartesian_product((0..weights.len()).array_combinations()) {
        let slope = products.row(from).dot(&weights) - products.row(to).dot(&weights);
        let curvature = products[[from, from]] + products[[to, to]] - 2.0 * products[[from, to]];
        let moved = (slope / curvature).max(-weights[to]).min(weights[from]);
        weights[from] -= moved;
        weights[to] += moved;
    }
    weights.mapv_inplace(|weight| if weight < STACKING.least_weight { 0.0 } else { weight });
    &weights / weights.sum()
}

impl Stack {
    pub(super) fn error(&self) -> f64 {
        mean_square(&self.residuals)
    }

    /// Whether its error is sizeable, and one run holds most of it. No fold has then tested how a member fits that run,
    /// so a mean of many members is safer than one.
    pub(super) fn rests_on_one_run(&self) -> bool {
        let half = self.error() * self.residuals.len() as f64 / 2.0;
        self.error() > STACKING.margin && self.residuals.iter().any(|residual| residual * residual > half)
    }

    pub(super) fn weight(&self, counts: impl Fn(Voice) -> bool) -> f64 {
        self.weights.iter().filter(|(voice, _)| counts(*voice)).map(|(_, weight)| weight).sum()
    }

    pub(super) fn has_kernels(&self) -> bool {
        self.weight_of(Family::Kernels) > 0.0
    }

    pub(super) fn heavier_family(&self) -> Family {
        let are_kernels = self.weight_of(Family::Kernels) > self.weight_of(Family::Expansion);
        if are_kernels { Family::Kernels } else { Family::Expansion }
    }

    fn weight_of(&self, family: Family) -> f64 {
        self.weight(|voice| voice.family() == Some(family))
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
        let numbers: HashMap<_, _> = self.units.iter().unique().zip(0..).collect();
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

    /// The expansion's leader alone.
    pub(super) fn leader(&self) -> Option<Stack> {
        self.stack(|voice| voice == Voice::Expansion(LEADER))
    }

    /// The simplest stack that no fuller one beats. Kernels need a margin: an expansion is quicker, and has exact indices.
    pub(super) fn winner(&self) -> Stack {
        let has_expansion = self.candidates.iter().any(|candidate| matches!(candidate.voice, Voice::Expansion(_)));
        let stacks = [
            self.leader(),
            self.stack(|voice| has_expansion && !matches!(voice, Voice::Kernel(_))),
            self.stack(|_| true),
        ];
        let margin = STACKING.margin.max(STACKING.chance / self.y.len() as f64);
        let better = |simple: Stack, full: Stack| {
            let share = if full.has_kernels() { margin } else { 0.0 };
            let is_clear = simple.error() - full.error() > share * simple.error() + STACKING.least_gain;
            let is_safer = full.has_kernels() && simple.rests_on_one_run();
            if is_clear || is_safer { full } else { simple }
        };
        stacks.into_iter().flatten().reduce(better).expect("the mean is a candidate")
    }

    /// Whether it is the kernels or the expansion that cannot add much to the other, if either.
    pub(super) fn loser(&self) -> Option<Family> {
        let [expansion, kernels] =
            [Family::Expansion, Family::Kernels].map(|family| self.stack(|voice| voice.family() == Some(family)));
        let [expansion, kernels] = [expansion?, kernels?].map(|stack| Array1::from(stack.residuals));
        // The kernels' best weight in a mixture of the two, and its standard error.
        let differences = &expansion - &kernels;
        let square = differences.dot(&differences);
        let weight = expansion.dot(&differences) / square;
        let residuals = &expansion - weight * &differences;
        let standard_error = (&residuals * &differences).pow2().sum().sqrt() / square;
        // With less than this, they could not win their margin over the expansion alone.
        let useful_gain = STACKING.margin * expansion.dot(&expansion) + STACKING.least_gain * expansion.len() as f64;
        let useful_weight = (useful_gain / square).sqrt();
        if differences.len() < STACKING.least_rows {
            None
        } else if weight + standard_error < STACKING.losing_weight.max(useful_weight) {
            Some(Family::Kernels)
        } else {
            (weight - standard_error > 1.0 - STACKING.losing_weight).then_some(Family::Expansion)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, uniform};

    const ROWS: usize = 4000;

    /// Each voice predicts zeros, with unrelated errors of the given size.
    fn contest(voices: &[(Voice, f64)]) -> Contest {
        let candidate = |(seed, &(voice, size)): (usize, &(Voice, f64))| Candidate {
            voice,
            predictions: ((uniform(1, ROWS, seed as u64) - 0.5) * size).row(0).to_vec(),
        };
        Contest {
            candidates: voices.iter().enumerate().map(candidate).collect(),
            rows: (0..ROWS).collect(),
            y: vec![0.0; ROWS],
            units: (0..ROWS).collect(),
            plateaus: Bounds::NONE,
            range: ABSURD,
        }
    }

    #[test]
    fn unrelated_errors_are_weighed_by_their_precision() {
        let stack = contest(&[(Voice::Kernel(0), 1.0), (Voice::Kernel(1), 2.0), (Voice::Kernel(2), 1e9)]).winner();
        assert_close(stack.weights.iter().map(|(_, weight)| weight), &[0.8, 0.2], 0.02);
        assert_close(&[stack.error() * 12.0], &[0.8], 0.03);
    }

    #[test]
    fn a_family_loses_only_if_it_is_far_behind() {
        let with_kernel = |size: f64| contest(&[(Voice::Expansion(LEADER), 1.0), (Voice::Kernel(0), size)]);
        assert_eq!(with_kernel(10.0).loser(), Some(Family::Kernels));
        assert_eq!(with_kernel(1.2).loser(), None);
        assert_eq!(with_kernel(0.1).loser(), Some(Family::Expansion));
        assert!(!with_kernel(10.0).winner().has_kernels());
    }

    #[test]
    fn kernels_need_no_margin_where_one_run_holds_the_error() {
        let mut contest = contest(&[(Voice::Expansion(LEADER), 0.1), (Voice::Kernel(0), 0.2)]);
        contest.y[7] = 50.0;
        assert!(contest.winner().has_kernels());
    }

    #[test]
    fn a_run_has_no_say_in_the_weights_that_predict_it() {
        let mut contest = contest(&[(Voice::Kernel(0), 1.0), (Voice::Kernel(1), 2.0)]);
        let before = contest.winner().predictions;
        contest.y[7] = 500.0;
        let after = contest.winner().predictions;
        assert_close(&[after[7]], &[before[7]], 1e-10);
        assert!((after[8] - before[8]).abs() > 1e-3);
    }
}
