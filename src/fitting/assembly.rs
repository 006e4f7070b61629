//! Gives the members that won weight all the runs, and joins them into one surrogate.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{
    attempt, consensus,
    expansion::{self, Forecast, ROLES, Search},
    kernel::Tuning,
    sample::pick,
    settings::{CONSENSUS, DRAWS, PROGRESS},
    stacking::{Stack, Voice},
    trials::{Arena, Entrant, Outcome},
};
use crate::{
    Error, Monitor, Result,
    analysis::{band::Band, sampling::fresh_rows},
    linalg::mean_square,
    surrogate::{
        Member,
        committee::{Committee, WarpedKernel},
        expansion::Expansion,
    },
};

/// Variances are those of the standardised response.
pub(super) struct Assembly {
    pub(super) member: Member,
    pub(super) noise: f64,
    /// The mean square error of the noise-free response.
    pub(super) model_error: f64,
    /// The factor on the member's draws with which they have about that error.
    pub(super) widening: f64,
    /// The expansion's search on all rows, if it has weight.
    pub(super) search: Option<Search>,
}

struct WeighedExpansion {
    expansion: Expansion,
    weight: f64,
    forecast: Forecast,
    search: Search,
}

struct WeighedKernel {
    tuning: Tuning,
    member: WarpedKernel,
}

fn role_weights(stack: &Stack) -> [f64; ROLES] {
    std::array::from_fn(|role| stack.weight(|voice| voice == Voice::Expansion(role)))
}

/// How much larger the expansion's own error turned out on the folds than it expected there.
fn excess_ratio(stack: &Stack, outcomes: &[Outcome], checked_share: f64) -> f64 {
    let of_fold = |outcome: &Outcome| Some(Forecast::mean(&outcome.forecasts?, &role_weights(stack)));
    let forecasts = outcomes.iter().filter_map(of_fold).collect_vec();
    let expected = Forecast::mean(&forecasts, &vec![1.0; forecasts.len()]);
    // Where few rows are checked, their noise alone may seem an excess.
    let squares = aview1(&stack.residuals).pow2();
    let standard_error = squares.std(0.0) * ((1.0 - checked_share) / squares.len() as f64).sqrt();
    1.0 + (stack.error() - 2.0 * standard_error - expected.error).max(0.0) / expected.model_error()
}

impl Arena<'_, '_> {
    /// `start` is the search of a similar response.
    pub(super) fn assemble(
        &self,
        stack: &Stack,
        outcomes: &[Outcome],
        band: &Band,
        start: Option<Search>,
        monitor: &Monitor,
    ) -> Result<Assembly> {
        let monitor = &monitor.part(PROGRESS.assembly / 2.0);
        let (expansion, kernels) = rayon::join(
            || self.final_expansion(stack, outcomes, start, monitor),
            || self.final_kernels(stack, outcomes, monitor),
        );
        let (expansion, kernels) = (expansion?, kernels?);
        if !kernels.is_empty() {
            return self.committee(stack, kernels, expansion, band, monitor);
        }
        let WeighedExpansion { expansion, forecast, search, .. } = expansion.ok_or(Error::Numerical("fit"))?;
        let checked_share = stack.rows.len() as f64 / self.sample.len() as f64;
        let ratio = excess_ratio(stack, outcomes, checked_share).min(stack.error() / forecast.model_error()).max(1.0);
        Ok(Assembly {
            member: Member::Expansion(Box::new(expansion)),
            noise: forecast.noise,
            model_error: ratio * forecast.model_error(),
            widening: ratio.sqrt(),
            search: Some(search),
        })
    }

    fn final_expansion(
        &self,
        stack: &Stack,
        outcomes: &[Outcome],
        start: Option<Search>,
        monitor: &Monitor,
    ) -> Result<Option<WeighedExpansion>> {
        let weights = role_weights(stack);
        let weight: f64 = weights.iter().sum();
        if weight == 0.0 {
            return monitor.advance(1.0).map(|()| None);
        }
        let shares = weights.map(|own| own / weight);
        let search = match start {
            Some(search) => search.following(self.response, monitor)?,
            None => self.final_search(outcomes, shares, stack.error(), monitor)?,
        };
        // In a committee it is bounded before it is weighed, and needs no draws of its own.
        let (weights, draws) = if stack.has_kernels() { (shares, 1) } else { (weights, self.plan.expansion_draws) };
        let (expansion, forecast) = search.mixture(weights, draws, self.response.options.seed, monitor)?;
        Ok(Some(WeighedExpansion { expansion, weight, forecast, search }))
    }

    /// A fresh one on all rows, or else a fold's that takes in the rest.
    fn final_search(
        &self,
        outcomes: &[Outcome],
        shares: [f64; ROLES],
        error: f64,
        monitor: &Monitor,
    ) -> Result<Search> {
        let Self { response, sample, folds, .. } = self;
        let tried = outcomes.iter().filter_map(|Outcome { trial, .. }| match &trial.entrant {
            Entrant::Expansion(search) => Some((search.as_deref()?, &folds.folds[trial.fold])),
            Entrant::Kernel { .. } => None,
        });
        let (searches, folds_tried): (Vec<_>, Vec<_>) = tried.unzip();
        let x =
            fresh_rows(&sample.axes_in_table_order(), &sample.columns, &response.survey.variables, CONSENSUS.points);
        let replacement =
            |whole: &Search, tested: &[&Search]| consensus::replacement(whole, tested, shares, error, x.view());
        let completed = |chosen: usize, monitor: &Monitor| {
            searches[chosen].clone().taking_in(&pick(&sample.rows, &folds_tried[chosen].held_out), response, monitor)
        };
        // On a long table, a fresh search would choose its terms on a subsample, as a fold's did.
        if !folds.are_complete() && !searches.is_empty() {
            let whole = completed(0, monitor)?;
            // Runs that surprise it can wreck it, and it had enough without them.
            let is_wrecked = replacement(&whole, &searches[..1]).is_some();
            return Ok(if is_wrecked { searches[0].clone() } else { whole });
        }
        let fresh = expansion::search(sample, response, monitor)?.expect("an input varies");
        match replacement(&fresh, &searches) {
            Some(typical) => {
                monitor.log(format_args!(
                    "the search on all rows strays from the folds', so one of those takes its place"
                ))?;
                completed(typical, &monitor.part(0.0))
            }
            None => Ok(fresh),
        }
    }

    /// A kind's copies from the folds share its weight.
    fn final_kernels(&self, stack: &Stack, outcomes: &[Outcome], monitor: &Monitor) -> Result<Vec<WeighedKernel>> {
        let copies = outcomes.iter().filter_map(|outcome| match &outcome.trial.entrant {
            Entrant::Kernel { kind, tuning } => Some((*kind, tuning.as_ref()?)),
            Entrant::Expansion(_) => None,
        });
        let mut weighed = Vec::new();
        for (kind, mut tunings) in copies.into_group_map().into_iter().sorted_by_key(|(kind, _)| *kind) {
            tunings.truncate(self.plan.copies);
            let weight = stack.weight(|voice| voice == Voice::Kernel(kind)) / tunings.len() as f64;
            weighed.extend(tunings.into_iter().filter(|_| weight > 0.0).map(|tuning| (weight, tuning)));
        }
        if weighed.is_empty() {
            monitor.advance(1.0)?;
        }
        let rows = (0..self.design.y.len()).collect_vec();
        let finish = |&(weight, tuning): &(f64, &Tuning)| {
            let adapted = attempt(tuning.improved(&self.design, &rows, self.plan.adapting_evaluations, monitor))?;
            let tuning = adapted.unwrap_or_else(|| tuning.clone());
            let member = tuning.member(&self.design, weight, monitor)?;
            monitor.advance(1.0 / weighed.len() as f64)?;
            Ok(WeighedKernel { tuning, member })
        };
        weighed.par_iter().with_max_len(1).map(finish).collect()
    }

    /// For the leading rows: the left-out residual where one was measured, and elsewhere one of the band's width.
    fn residuals(&self, stack: &Stack, band: &Band) -> Array1<f64> {
        let count = self.design.y.len().min(DRAWS.jittered_rows);
        let x = self.response.runs.x.select(Axis(0), &self.sample.rows[..count]);
        let widths = band.scales(x.view(), aview1(&self.sample.y[..count]));
        let mut residuals = &widths * (stack.error() / mean_square(&widths.to_vec())).sqrt();
        for (&row, &residual) in stack.rows.iter().zip(&stack.residuals).filter(|(row, _)| **row < count) {
            residuals[row] = residual;
        }
        // All rows together settle the fit more firmly than these do.
        residuals * (count as f64 / self.design.y.len() as f64).sqrt()
    }

    fn committee(
        &self,
        stack: &Stack,
        kernels: Vec<WeighedKernel>,
        expansion: Option<WeighedExpansion>,
        band: &Band,
        monitor: &Monitor,
    ) -> Result<Assembly> {
        let Self { design, sample, plan, .. } = self;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.response.options.seed);
        let residuals = self.residuals(stack, band);
        // A unit's residuals share their sign. No row's unit has a higher number than the row.
        let signs = Array2::from_shape_simple_fn((plan.committee_draws, residuals.len()), || {
            if rng.random() { 1.0 } else { -1.0 }
        });
        let responses = signs.select(Axis(1), &self.folds.units[..residuals.len()]) * &residuals;
        let plain_first = |own: &&WeighedKernel| (own.member.warp.origin.is_none(), own.member.weight.to_bits());
        let smoother = &kernels.iter().max_by_key(plain_first).expect("there are kernels").tuning;
        let jitter = smoother.smoother(design, responses.view(), stack.error(), monitor)?;

        let noises = kernels.iter().map(|own| own.member.weight * own.tuning.noise(design));
        let noise = noises.chain(expansion.iter().map(|own| own.weight * own.forecast.noise)).sum::<f64>();
        let (expansion, search) = expansion.map(|own| ((own.weight, own.expansion), own.search)).unzip();
        let mut committee = Committee {
            axes: sample.axes_in_table_order(),
            features: design.features.clone(),
            runs: design.positions.clone(),
            kernels: kernels.into_iter().map(|own| own.member).collect(),
            expansion,
            bounds: stack.bounds,
            spread: Array2::zeros((0, 0)),
            jitter,
        };
        let weights = committee.weights();
        let factors = Array2::from_shape_simple_fn((plan.committee_draws, weights.len()), || {
            rng.sample::<f64, _>(StandardNormal)
        });
        committee.spread = factors * weights.sqrt();
        committee.place_kernels();
        let noise = (noise / weights.sum()).min(stack.error());
        Ok(Assembly {
            member: Member::Committee(Box::new(committee)),
            noise,
            model_error: stack.error() - noise,
            widening: 1.0,
            search,
        })
    }
}
