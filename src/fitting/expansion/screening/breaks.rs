//! The score test for a jump or a kink in an input's main effect.
//!
//! Adding a feature g to the kernel model has the squared z-score (gᵀα)² / (s · gᵀK⁻¹g). For a cut at c, g is 1 above
//! it for a jump, and s − c above it for a kink, so running sums give the scores of all cuts.

use itertools::Itertools;

use super::KernelFit;
use crate::{basis::Break, fitting::expansion::settings::BREAK_TEST, linalg::dot};

/// Sums over the rows above a cut, for the features 1 and s there.
#[derive(Default)]
struct SumsAbove {
    /// The features' values in every row.
    step: Vec<f64>,
    ramp: Vec<f64>,
    /// Their products with α.
    step_dual: f64,
    ramp_dual: f64,
    /// Their quadratic forms in K⁻¹, and twice their bilinear one.
    step_form: f64,
    ramp_form: f64,
    cross_form: f64,
}

impl SumsAbove {
    fn add(&mut self, row: usize, s: f64, fit: &KernelFit) {
        let inverse = fit.inverse.row(row).to_slice().expect("row-major");
        let with_step = dot(inverse, &self.step);
        let with_ramp = dot(inverse, &self.ramp);
        let own = inverse[row];
        self.step_form += 2.0 * with_step + own;
        self.cross_form += 2.0 * (with_ramp + s * with_step + s * own);
        self.ramp_form += s * (2.0 * with_ramp + s * own);
        self.step_dual += fit.dual[row];
        self.ramp_dual += fit.dual[row] * s;
        self.step[row] = 1.0;
        self.ramp[row] = s;
    }

    fn jump_score(&self) -> f64 {
        self.step_dual.powi(2) / self.step_form
    }

    fn kink_score(&self, cut: f64) -> f64 {
        (self.ramp_dual - cut * self.step_dual).powi(2)
            / (self.ramp_form - cut * self.cross_form + cut * cut * self.step_form)
    }
}

/// The break that the kernel model would gain most from, if it is clear.
pub(super) fn best_break(positions: &[f64], fit: &KernelFit) -> Option<Break> {
    let rows = fit.dual.len();
    let descending = (0..rows).sorted_by(|&a, &b| positions[b].total_cmp(&positions[a])).collect_vec();
    if descending.iter().map(|&row| positions[row]).dedup().count() < BREAK_TEST.least_values {
        return None;
    }
    let least_jump_score = 2.0 * (rows as f64).ln() + BREAK_TEST.jump_score;
    let middle = rows / BREAK_TEST.end_parts..rows * (BREAK_TEST.end_parts - 1) / BREAK_TEST.end_parts;
    let mut clear = Vec::new();
    let mut consider = |feature: Break, score: f64, least_score: f64| {
        let score = score / fit.scale;
        if score.is_finite() && score > least_score {
            clear.push((feature, score));
        }
    };
    let mut sums = SumsAbove { step: vec![0.0; rows], ramp: vec![0.0; rows], ..Default::default() };
    for (rank, (&row, &next)) in descending.iter().tuple_windows().enumerate() {
        let (above, below) = (positions[row], positions[next]);
        sums.add(row, above, fit);
        if below == above || rank + 1 < BREAK_TEST.margin || rows - (rank + 1) < BREAK_TEST.margin {
            continue;
        }
        consider(Break::Jump { from: below, to: above }, sums.jump_score(), least_jump_score);
        if middle.contains(&rank) {
            let at = above.midpoint(below);
            consider(Break::Kink { at }, sums.kink_score(at), BREAK_TEST.kink_score);
        }
    }
    clear.into_iter().max_by(|(_, a), (_, b)| a.total_cmp(b)).map(|(feature, _)| feature)
}
