//! The rounds of a solve: descend within small subspaces, certify, and grow the subspaces.
//!
//! The certificate needs K_v w_v for each term, and that is also the function which the term's
//! subspace lacks. Terms with no subspace need only a quadratic form, and only now and then.

use std::collections::HashSet;

use itertools::Itertools;
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::{
    Convergence, PenalizedFit,
    block::TermBlock,
    descent::Iterate,
    problem::Problem,
    proximal::Penalty,
    stopping::{LeastPenalty, Stopping, needs_luck},
};
use crate::{Monitor, Result, error::require, linalg::dot, penalized::gram::terms};

/// An inactive term that scores under this is looked at only when all the terms are.
const DORMANT_SCORE: f64 = 0.9;
/// A subspace starts again from its current function at this rank, which bounds the memory.
const MAX_RANK: usize = 96;
/// The same, between the fits of a path.
const CARRIED_RANK: usize = 12;
/// From this many rows on, a survey costs more than the extra rounds that a partial one causes.
const THRIFTY_ROWS: usize = 2500;
/// The values of mu_max / μ_g by which a far smaller penalty is approached. Tackled at once, it lets the first few terms
/// interpolate, and descent then crawls as it shares their fit among the rest.
const WAYPOINTS: [f64; 2] = [1e4, 1e6];
/// The most rounds spent at each, since they only provide a start.
const WAYPOINT_ROUNDS: usize = 100;

/// When a solve stops.
#[derive(Clone, Debug)]
pub struct SolverOptions {
    /// The relative duality gap to reach: 1e-6 by default.
    pub tol: f64,
    /// The most rounds for one fit: 1000 by default. See [`Convergence::converged`].
    pub max_iter: usize,
    /// Hears of each round, and can cancel.
    pub monitor: Monitor,
}

impl Default for SolverOptions {
    fn default() -> Self {
        Self { tol: 1e-6, max_iter: 1000, monitor: Monitor::default() }
    }
}

impl SolverOptions {
    pub(super) fn check(&self) -> Result<()> {
        require!(self.tol > 0.0 && self.tol.is_finite(), "tol", "must be finite and positive, but is {:?}", self.tol);
        require!(self.max_iter > 0, "max_iter", "must be at least 1, but is 0");
        Ok(())
    }
}

/// What a term's subspace lacks: its coefficients and its values.
struct Direction {
    block: usize,
    coefficients: Vec<f64>,
    values: Vec<f64>,
}

/// A term that has no subspace, and scores above 1.
struct Violator {
    term: usize,
    score: f64,
}

/// How the rounds for one penalty ended.
struct Ending {
    convergence: Convergence,
    stopping: Stopping,
}

/// Solves one penalty after another, each from where the last one ended.
#[derive(Clone)]
pub(super) struct Solver<'a> {
    problem: &'a Problem<'a>,
    least: LeastPenalty,
    iterate: Iterate,
    /// mu_max / μ_g for the penalty that the iterate comes from.
    frc: f64,
    penalties: Vec<Penalty>,
    /// The residual r of the last survey, and for every term a bound on ‖K_v^½ r‖.
    surveyed: Vec<f64>,
    roots: Vec<f64>,
}

impl<'a> Solver<'a> {
    pub(super) fn new(problem: &'a Problem<'a>, least: LeastPenalty) -> Self {
        let iterate = Iterate { blocks: Vec::new(), residual: problem.y.clone() };
        let roots = problem.forms.iter().map(|form| form.max(0.0).sqrt()).collect();
        Self { problem, least, iterate, frc: 1.0, penalties: Vec::new(), surveyed: problem.y.clone(), roots }
    }

    /// Moves to the coefficients of another fit on the same rows and terms.
    pub(super) fn start_from(&mut self, fit: &PenalizedFit) -> Result<()> {
        self.frc = self.problem.frc(fit.mu());
        let theta = &fit.active_theta() / self.problem.scale;
        let values = self.problem.grams.products(fit.support(), theta.view(), &self.problem.monitor)?;
        self.iterate.blocks = fit.support().iter().map(|&term| TermBlock::new(term, Penalty::default())).collect();
        for (row, block) in self.iterate.blocks.iter_mut().enumerate() {
            block.extend(&theta.row(row).to_vec(), &values.row(row).to_vec(), 1.0)?;
        }
        Ok(())
    }

    /// Minimises C over `allowed`, which is ascending, or over all the terms.
    pub(super) fn solve(&mut self, mu: f64, gamma: f64, allowed: Option<&[usize]>) -> Result<PenalizedFit> {
        let problem = self.problem;
        let allowed = allowed.map_or_else(|| (0..problem.forms.len()).collect(), <[usize]>::to_vec);
        let frc = problem.frc(mu);
        let SolverOptions { tol, max_iter, .. } = &problem.options.solver;
        let on_the_way = |waypoint: &f64| self.frc < *waypoint && 5.0 * waypoint < frc && !needs_luck(frc, *tol);
        let waypoints = WAYPOINTS.into_iter().filter(on_the_way).collect_vec();
        let start = (!waypoints.is_empty()).then(|| self.clone());
        for waypoint in waypoints {
            self.minimise(mu * frc / waypoint, gamma, &allowed, WAYPOINT_ROUNDS.min(*max_iter))?;
        }
        let mut ending = self.minimise(mu, gamma, &allowed, *max_iter)?;
        // The subspaces carry round-off from the waypoints, which the direct route may escape.
        if let Some(start) = start.filter(|_| !ending.convergence.converged && ending.stopping.is_idle()) {
            *self = start;
            ending = self.minimise(mu, gamma, &allowed, *max_iter)?;
        }
        let Ending { convergence, stopping } = ending;
        if stopping.blames_penalty(convergence.duality_gap) {
            return Err(self.least.refusal(problem));
        }
        Ok(PenalizedFit::new(problem, &self.iterate, mu, gamma, convergence))
    }

    /// Runs the rounds for one penalty.
    fn minimise(&mut self, mu: f64, gamma: f64, allowed: &[usize], max_iter: usize) -> Result<Ending> {
        let Problem { y, options, monitor, .. } = self.problem;
        let tol = &options.solver.tol;
        self.prepare(mu, gamma, allowed)?;
        let mut stopping = Stopping::new(self.frc, *tol, max_iter);
        let mut gap = 1.0_f64;
        let mut next_survey = 1.0;
        for round in 1.. {
            let theta_before = self.theta();
            let criterion_before = self.iterate.criterion();
            let descended = self.iterate.descend(y, (0.03 * gap).max(0.2 * tol), monitor)?;
            let (awake, dormant): (Vec<_>, _) =
                (0..self.iterate.blocks.len()).partition(|&index| is_awake(&self.iterate.blocks[index]));
            let mut directions = self.probe(&awake)?;
            gap = self.iterate.gap(y, self.scores());
            let criterion = self.iterate.criterion();
            stopping.record(criterion, gap, descended);
            let last = stopping.is_due();
            if gap <= next_survey || last {
                directions.extend(self.probe(&dormant)?);
                // Only the survey that may end the solve must leave no term out.
                let complete = gap <= *tol || last || self.iterate.blocks.is_empty() || y.len() < THRIFTY_ROWS;
                let violators = if complete { self.survey(allowed)? } else { self.survey(&self.likely(allowed))? };
                gap = self.iterate.gap(y, self.scores().chain(violators.iter().map(|violator| violator.score)));
                if complete && (gap <= *tol || last) {
                    self.log(mu, gamma, round, gap)?;
                    let convergence = Convergence {
                        iterations: round,
                        converged: gap <= *tol,
                        duality_gap: gap,
                        relative_criterion_change: ratio((criterion_before - criterion).abs(), criterion_before),
                        relative_parameter_change: relative_distance(&theta_before, &self.theta()),
                    };
                    return Ok(Ending { convergence, stopping });
                }
                next_survey = if violators.is_empty() { *tol } else { tol.max(0.2 * gap) };
                directions.extend(self.admit(&violators)?);
            }
            self.log(mu, gamma, round, gap)?;
            self.grow(directions)?;
        }
        unreachable!("the last round returns")
    }

    fn prepare(&mut self, mu: f64, gamma: f64, allowed: &[usize]) -> Result<()> {
        self.frc = self.problem.frc(mu);
        self.penalties = self.problem.penalties(mu, gamma);
        self.iterate.blocks.retain(|block| allowed.binary_search(&block.term).is_ok());
        for block in &mut self.iterate.blocks {
            block.penalty = self.penalties[block.term];
            block.score = f64::INFINITY;
            if block.rank() > CARRIED_RANK {
                block.collapse(self.problem.y.len())?;
            }
        }
        self.iterate.refresh(&self.problem.y);
        Ok(())
    }

    fn scores(&self) -> impl Iterator<Item = f64> {
        self.iterate.blocks.iter().map(|block| block.score)
    }

    /// Measures these blocks' scores exactly, and returns the directions that are worth adding.
    fn probe(&mut self, blocks: &[usize]) -> Result<Vec<Direction>> {
        let Iterate { blocks: all, residual } = &mut self.iterate;
        let mut outside = Array2::zeros((blocks.len(), residual.len()));
        let rows = outside.as_slice_mut().expect("row-major").par_chunks_mut(residual.len());
        let inside: Vec<f64> = rows
            .zip(blocks)
            .with_min_len(grain(residual.len()))
            .map(|(row, &index)| all[index].split_dual(residual, row))
            .collect();
        let options = &self.problem.options.solver;
        let products = self.problem.grams.products(
            &blocks.iter().map(|&index| all[index].term).collect_vec(),
            outside.view(),
            &self.problem.monitor,
        )?;
        let mut directions = Vec::new();
        for (row, &index) in blocks.iter().enumerate() {
            let block = &mut all[index];
            let coefficients = outside.row(row).to_vec();
            let values = products.row(row).to_vec();
            let lacking = dot(&coefficients, &values).max(0.0);
            block.score = (inside[row] + lacking).sqrt() / block.penalty.hilbert;
            if (block.is_active() || block.score > 1.0) && lacking > 0.1 * options.tol * block.penalty.hilbert.powi(2)
                || block.rank() == 0
            {
                directions.push(Direction { block: index, coefficients, values });
            }
        }
        Ok(directions)
    }

    /// Main effects, pairs, and the larger terms that extend an active one in at least two ways.
    fn likely(&self, allowed: &[usize]) -> Vec<usize> {
        let terms = self.problem.matrices().terms();
        let active: HashSet<_> =
            self.iterate.blocks.iter().filter(|block| block.is_active()).map(|block| &terms[block.term]).collect();
        let parents = |term: &[usize]| {
            (0..term.len()).filter(|&k| active.contains(&[&term[..k], &term[k + 1..]].concat())).count()
        };
        allowed.iter().copied().filter(|&term| terms[term].len() < 3 || parents(&terms[term]) >= 2).collect()
    }

    /// The violators among `allowed`, worst first.
    fn survey(&mut self, allowed: &[usize]) -> Result<Vec<Violator>> {
        let problem = self.problem;
        let residual = &self.iterate.residual;
        // By the triangle inequality, most terms cannot have come near 1 since they were last measured.
        let moved = residual.iter().zip(&self.surveyed).map(|(now, then)| (now - then).powi(2)).sum::<f64>().sqrt();
        for (root, norm) in self.roots.iter_mut().zip(problem.norm_bounds()) {
            *root += norm.sqrt() * moved;
        }
        self.surveyed.clone_from(residual);
        let held = self.iterate.blocks.iter().map(|block| block.term).sorted().collect_vec();
        let limit = |term: usize| self.penalties[term].hilbert / 2.0;
        let suspects = allowed
            .iter()
            .copied()
            .filter(|&term| self.roots[term] > limit(term) && held.binary_search(&term).is_err())
            .collect_vec();
        if self.iterate.blocks.iter().any(TermBlock::is_active) {
            let enough = suspects.iter().map(|&term| limit(term).powi(2)).collect_vec();
            let forms = problem.grams.quadratic_forms(&suspects, residual, &enough, &problem.monitor)?;
            for (&term, form) in suspects.iter().zip(forms) {
                self.roots[term] = form.max(0.0).sqrt();
            }
        } else {
            for &term in &suspects {
                self.roots[term] = problem.forms[term].max(0.0).sqrt();
            }
        }
        let scored = suspects.into_iter().map(|term| Violator { term, score: self.roots[term] / limit(term) });
        Ok(scored.filter(|suspect| suspect.score > 1.0).sorted_by(|a, b| b.score.total_cmp(&a.score)).collect())
    }

    /// Gives the worst violators a block: at most doubling the working set, since most early
    /// violations vanish once the large terms are fitted.
    fn admit(&mut self, violators: &[Violator]) -> Result<Vec<Direction>> {
        let first = self.iterate.blocks.len();
        let admitted = violators
            .iter()
            .take(first.max(12))
            .map(|&Violator { term, .. }| TermBlock::new(term, self.penalties[term]));
        self.iterate.blocks.extend(admitted);
        self.probe(&Vec::from_iter(first..self.iterate.blocks.len()))
    }

    fn grow(&mut self, directions: Vec<Direction>) -> Result<()> {
        let rows = self.problem.y.len();
        let mut by_block: Vec<Option<Direction>> = self.iterate.blocks.iter().map(|_| None).collect();
        for direction in directions {
            let block = direction.block;
            by_block[block] = Some(direction);
        }
        self.iterate.blocks.par_iter_mut().zip(by_block).with_min_len(grain(rows)).try_for_each(|(block, direction)| {
            match direction {
                Some(_) if block.rank() >= MAX_RANK => block.collapse(rows),
                Some(direction) => block.extend(&direction.coefficients, &direction.values, 0.0).map(drop),
                None => Ok(()),
            }
        })
    }

    /// θ, one row a block.
    fn theta(&self) -> Array2<f64> {
        let mut theta = Array2::zeros((self.iterate.blocks.len(), self.problem.y.len()));
        for (mut row, block) in
            theta.axis_iter_mut(Axis(0)).zip(&self.iterate.blocks).filter(|(_, block)| block.is_active())
        {
            block.add_theta(1.0, row.as_slice_mut().expect("row-major"));
        }
        theta
    }

    fn log(&self, mu: f64, gamma: f64, round: usize, gap: f64) -> Result<()> {
        let matrices = self.problem.matrices();
        let active = std::fmt::from_fn(|formatter| {
            let active = self.iterate.blocks.iter().filter(|block| block.is_active()).map(|block| block.term).sorted();
            write!(
                formatter,
                "{}",
                active.map(|term| terms::name(&matrices.terms()[term], matrices.input_names())).format(" ")
            )
        });
        let criterion = self.iterate.criterion() * self.problem.scale.powi(2);
        let monitor = &self.problem.monitor;
        monitor.log(format_args!("mu {mu:.4e} gamma {gamma:.4e} iteration {round}: criterion {criterion:.8e}, duality gap {gap:.1e}, active [{active}]"))
    }
}

fn is_awake(block: &TermBlock) -> bool {
    block.is_active() || block.score > DORMANT_SCORE
}

/// The fewest blocks that are worth a task of their own.
fn grain(rows: usize) -> usize {
    (2000 / rows).max(1)
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// Relative to the larger of the two, so that it stays finite when either is zero.
fn relative_distance(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    ratio((a - b).pow2().sum(), a.pow2().sum().max(b.pow2().sum())).sqrt()
}
