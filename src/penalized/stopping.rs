//! When a solve stops short of its tolerance, and whether its penalty is then to blame.
//!
//! A penalty is measured by frc = mu_max / μ_g. The certificate compares ‖K_v^½ r‖ with it, so round-off in the
//! residual r counts frc times over. How large an frc can be solved depends on the data, so each is tried.

use super::{SolverOptions, problem::Problem};
use crate::{Error, error::invalid};

/// The rounds that a solve may spend without progress.
const PATIENCE: usize = 20;
/// Above this, a penalty is tiny. A singular K_v leaves a gap of about (ε frc²)², which here reaches the default `tol`.
const TINY_FRC: f64 = 2e6;
/// With any K_v, round-off leaves a gap of at least this times frc, except by luck.
const LEAST_GAP_PER_FRC: f64 = 0.01 * f64::EPSILON;
/// What a refusal suggests: far enough from tiny to be solved whatever the kernel and γ.
const SUGGESTED_FRC: f64 = 1e4;

fn is_tiny(frc: f64) -> bool {
    frc > TINY_FRC
}

/// Whether round-off normally keeps the gap above [`fair_gap`]. Such a penalty is solved only where a few rounds
/// exhaust the terms' spaces.
pub(super) fn needs_luck(frc: f64, tol: f64) -> bool {
    LEAST_GAP_PER_FRC * frc > fair_gap(tol)
}

/// The gap that a penalty must allow. If only a smaller one is out of reach, `tol` is to blame.
fn fair_gap(tol: f64) -> f64 {
    tol.max(SolverOptions::default().tol)
}

/// The course of one solve.
pub(super) struct Stopping {
    frc: f64,
    tol: f64,
    max_iter: usize,
    rounds: usize,
    least_criterion: f64,
    least_gap: f64,
    /// Rounds in a row in which neither C nor the gap fell.
    idle_rounds: usize,
    /// Rounds whose descent ran out of cycles, since the gap last halved. These are the dearest rounds.
    crawling_rounds: usize,
    /// The gap when it last halved.
    halved_gap: f64,
}

impl Stopping {
    pub(super) fn new(frc: f64, tol: f64, max_iter: usize) -> Self {
        Self {
            frc,
            tol,
            max_iter,
            rounds: 0,
            least_criterion: f64::INFINITY,
            least_gap: 1.0,
            idle_rounds: 0,
            crawling_rounds: 0,
            halved_gap: 1.0,
        }
    }

    /// Records a round, and whether its descent reached its target.
    pub(super) fn record(&mut self, criterion: f64, gap: f64, descended: bool) {
        self.rounds += 1;
        let fell = criterion < self.least_criterion * (1.0 - 1e-13) || gap < self.least_gap;
        self.idle_rounds = if fell { 0 } else { self.idle_rounds + 1 };
        self.least_criterion = self.least_criterion.min(criterion);
        self.least_gap = self.least_gap.min(gap);
        if gap < self.halved_gap / 2.0 {
            self.halved_gap = gap;
            self.crawling_rounds = 0;
        } else if !descended {
            self.crawling_rounds += 1;
        }
    }

    /// Whether the round just recorded must be the last.
    pub(super) fn is_due(&self) -> bool {
        self.rounds == self.max_iter || self.is_stuck()
    }

    /// Whether a solve that ends with this gap shows its penalty to be too small. One that a lowered `max_iter`
    /// cuts short shows nothing.
    pub(super) fn blames_penalty(&self, gap: f64) -> bool {
        let had_its_chance = self.is_stuck() || self.rounds >= SolverOptions::default().max_iter;
        gap > fair_gap(self.tol) && (needs_luck(self.frc, self.tol) || is_tiny(self.frc) && had_its_chance)
    }

    /// Whether round-off has halted all progress.
    pub(super) fn is_idle(&self) -> bool {
        self.idle_rounds == PATIENCE
    }

    fn is_stuck(&self) -> bool {
        self.is_idle()
            || is_tiny(self.frc) && self.crawling_rounds == PATIENCE
            || needs_luck(self.frc, self.tol) && self.rounds == PATIENCE
    }
}

/// The argument that sets a call's least penalty, with the value that does. A refusal quotes this one, so that it
/// does not depend on which of several parallel solves fails first.
#[derive(Clone, Copy)]
pub(super) enum LeastPenalty {
    Mu(f64),
    MuG(f64),
    Frc(f64),
    Ratio(f64),
}

impl LeastPenalty {
    pub(super) fn of_mu(mu: &[f64]) -> Self {
        Self::Mu(mu.iter().copied().fold(f64::INFINITY, f64::min))
    }

    pub(super) fn of_frc(frc: &[f64]) -> Self {
        Self::Frc(frc.iter().copied().fold(0.0, f64::max))
    }

    pub(super) fn refusal(self, problem: &Problem) -> Error {
        let mu_g = problem.mu_max() / SUGGESTED_FRC;
        let (argument, value, suggestion) = match self {
            Self::Mu(mu) => ("mu", mu, format!("{:.1e} or more", mu_g / problem.root_n())),
            Self::MuG(given) => ("mu_g", given, format!("{mu_g:.1e} or more")),
            Self::Frc(frc) => ("frc", frc, format!("{SUGGESTED_FRC:e} or less")),
            Self::Ratio(ratio) => ("ratio", ratio, format!("{SUGGESTED_FRC:e} or less")),
        };
        let weighted = if problem.options.mu_weights.is_some() { " with these mu_weights" } else { "" };
        invalid!(argument, "of {value:e}{weighted} gives a penalty too small to solve on these data; use {suggestion}")
    }
}
