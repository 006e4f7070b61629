//! Raises a state's evidence: each step solves the linearised regression, updates the prior's
//! weights and the noise, and moves the components by a damped Gauss–Newton step.

use itertools::Itertools;

use super::{
    linearization::Linearization,
    prior::Finding,
    regression::{Design, Posterior, System},
    sample::Sample,
    state::{Basis, PRODUCTS, State},
    tune,
};
use crate::{Error, Monitor, Result, linalg::combine};

/// The least noise variance of a standardised response.
pub(super) const LEAST_NOISE: f64 = 1e-10;

/// Steps on the leading rows of a sample.
#[derive(Clone, Copy)]
pub(super) struct Ascent<'a> {
    pub(super) sample: &'a Sample,
    pub(super) basis: &'a Basis,
    pub(super) rows: usize,
    pub(super) monitor: &'a Monitor,
}

/// The most coefficients that a regression on this many rows may have.
pub(super) fn column_limit(rows: usize) -> usize {
    ((tune("CAP", 5.0) as usize) * rows).clamp(400, 2400).min((3e11 / rows as f64).sqrt() as usize)
}

impl<'a> Ascent<'a> {
    /// Takes at most `steps` steps, and returns the best state reached.
    pub(super) fn converge(&self, mut state: State, steps: usize) -> Result<State> {
        let (mut best, mut stalls, mut taken) = (None::<State>, 0, 0);
        while taken < steps && stalls < 2 {
            self.step(&mut state, true)?;
            let gain = best.as_ref().map_or(f64::INFINITY, |best| state.score - best.score);
            stalls = if gain < tune("TOL", 0.3) { stalls + 1 } else { 0 };
            if gain > 0.0 {
                best = Some(state.clone());
            }
            taken += 1;
        }
        let state = best.unwrap_or(state);
        self.monitor.log(format_args!(
            "{} rows, {} components, {} products, {taken} steps: score {:.1}, surprise {:.2e}, noise {:.2e}, freedom {:.1}",
            self.rows,
            state.parts(),
            state.live_products().len(),
            state.score,
            state.surprise,
            state.noise,
            state.blocks.iter().map(|block| block.freedom()).sum::<f64>(),
        ))?;
        Ok(state)
    }

    /// Returns the step's regression and its posterior, and the mean square by which the state departs from them.
    pub(super) fn step(&self, state: &mut State, moves_curves: bool) -> Result<(Linearization<'a>, Posterior, f64)> {
        let linear = Linearization::new(self.sample, self.basis, state, self.rows, column_limit(self.rows), moves_curves);
        let (system, first) = linear.system(self.rows, self.monitor)?;
        // Where forming the system is the larger cost, one system serves several updates.
        for _ in 1..(self.rows / (2 * linear.columns.len())).min(8) {
            self.update_weights(state, &linear, &system)?;
        }
        let posterior = self.update_weights(state, &linear, &system)?;
        let design = match &system {
            System::Dual(design) => design,
            System::Primal(_) => first.as_ref().expect("comes with a primal system"),
        };
        let mismatch = self.move_coefficients(state, &linear, design, &posterior);
        state.score -= self.rows as f64 / 2.0 * (mismatch / posterior.surprise).ln_1p();
        state.surprise += mismatch;
        Ok((linear, posterior, mismatch))
    }

    fn update_weights(&self, state: &mut State, linear: &Linearization, system: &System) -> Result<Posterior> {
        self.monitor.check()?;
        let variances = linear.columns.iter().map(|&(block, k)| state.blocks[block].prior.variance(k)).collect_vec();
        // A few runs can be interpolated by chance, so they never prove that there is no noise.
        let least = LEAST_NOISE.max(0.5f64.powi(self.rows.min(64) as i32));
        let mut noises = (0..14).map(|attempt| state.noise.max(least) * 10f64.powi(attempt));
        let posterior = noises.find_map(|noise| system.solve(&variances, noise)).ok_or(Error::Numerical("regression"))?;
        state.score = posterior.evidence;
        for (position, columns) in &linear.columns.iter().enumerate().chunk_by(|(_, column)| column.0) {
            let block = &mut state.blocks[position];
            let finding = |(k, &(_, coefficient)): (usize, &(usize, usize))| {
                block.determined[coefficient] = posterior.determined[k].max(f64::MIN_POSITIVE);
                Finding { coefficient, square: posterior.mean[k].powi(2) / variances[k], determined: posterior.determined[k] }
            };
            let mut findings = columns.map(finding).collect_vec();
            if position >= PRODUCTS {
                state.score -= block.prior.update(&mut findings);
            }
        }
        state.noise = posterior.next_noise.max(1e-3 * posterior.surprise).min(posterior.surprise * 10.0).max(least);
        state.surprise = posterior.surprise;
        Ok(posterior)
    }

    /// Goes as far towards the posterior mean as the linearisation holds.
    fn move_coefficients(&self, state: &mut State, linear: &Linearization, design: &Design, posterior: &Posterior) -> f64 {
        let in_component = linear.columns.iter().map(|column| state.blocks[column.0].role.part().is_some()).collect_vec();
        let moves = (0..in_component.len()).map(|k| if in_component[k] { posterior.mean[k] - linear.origin[k] } else { 0.0 });
        let moves = moves.collect_vec();
        let place = |state: &mut State, length: f64| {
            for (k, &(block, coefficient)) in linear.columns.iter().enumerate() {
                state.blocks[block].values[coefficient] = posterior.mean[k] - (1.0 - length) * moves[k];
            }
        };
        if state.parts() == 0 {
            place(state, 1.0);
            return 0.0;
        }
        let (form, count) = (&linear.layout.form, design.response.len());
        let (at, expected) = (self.sample.points(0..count, &linear.wanted), combine(design.features.view(), &moves));
        let mut before = vec![0.0; count];
        form.add_components(&linear.parameters, &at, &mut before);
        let size = expected.iter().map(|change| change * change).sum::<f64>() / count as f64;
        let mut length = 1.0;
        loop {
            place(state, length);
            let mut change = before.iter().map(|value| -value).collect_vec();
            form.add_components(&linear.layout.parameters_of(self.basis, state), &at, &mut change);
            let error = |length: f64| change.iter().zip(&expected).map(|(a, b)| (a - length * b).powi(2)).sum::<f64>() / count as f64;
            if error(length) <= (tune("DAMP", 0.5) * length * length * size).max(tune("DAMP2", 0.1) * posterior.surprise) || length < 0.02 {
                return error(1.0);
            }
            length /= 2.0;
        }
    }
}
