//! Raises a state's evidence: each step solves the linearised regression, updates the prior's
//! weights and the noise, and moves the components by a damped Gauss–Newton step.

use itertools::{Itertools, izip};
use ndarray::s;

use super::{
    linearization::Linearization,
    prior::Finding,
    regression::{Design, Posterior, System},
    sample::Sample,
    state::{Basis, PRODUCTS, State},
};
use crate::{Error, Monitor, Result, linalg::combine};

/// The least noise variance of a standardised response.
pub(super) const LEAST_NOISE: f64 = 1e-10;
/// An ascent ends after this many steps in a row that gain less than [`LEAST_GAIN`] nats.
const PATIENCE: usize = 4;
const LEAST_GAIN: f64 = 0.3;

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
    (4 * rows).clamp(400, 2400).min((3e11 / rows as f64).sqrt() as usize)
}

impl<'a> Ascent<'a> {
    /// Takes at most `steps` steps, and returns the best state reached.
    pub(super) fn converge(&self, mut state: State, steps: usize) -> Result<State> {
        let (mut best, mut stalls, mut taken) = (None::<State>, 0, 0);
        while taken < steps && stalls < PATIENCE {
            self.step(&mut state, true)?;
            let gain = best.as_ref().map_or(f64::INFINITY, |best| state.score - best.score);
            stalls = if gain < LEAST_GAIN { stalls + 1 } else { 0 };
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

    /// Returns the step's regression and its posterior, and the ratio of the state's misfit to the regression's.
    pub(super) fn step(&self, state: &mut State, moves_curves: bool) -> Result<(Linearization<'a>, Posterior, f64)> {
        let moves_curves = moves_curves && !state.is_frozen;
        let linear =
            Linearization::new(self.sample, self.basis, state, self.rows, column_limit(self.rows), moves_curves);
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
        let excess = (self.move_coefficients(state, &linear, design, &posterior) - posterior.misfit).max(0.0);
        let ratio = 1.0 + excess / posterior.misfit.max(self.rows as f64 / 2.0);
        state.score -= self.rows as f64 / 2.0 * ratio.ln();
        state.surprise *= ratio;
        state.noise *= ratio.min(2.0);
        Ok((linear, posterior, ratio))
    }

    fn update_weights(&self, state: &mut State, linear: &Linearization, system: &System) -> Result<Posterior> {
        self.monitor.check()?;
        let variances = linear.columns.iter().map(|&(block, k)| state.blocks[block].prior.variance(k)).collect_vec();
        // A few runs can be interpolated by chance, so they never prove that there is no noise.
        let least = LEAST_NOISE.max(0.5f64.powi(self.rows.min(64) as i32));
        let mut noises = (0..14).map(|attempt| state.noise.max(least) * 10f64.powi(attempt));
        let posterior = noises
            .find_map(|noise| system.solve(&variances, noise, linear.linear))
            .ok_or(Error::Numerical("regression"))?;
        state.score = posterior.evidence;
        for (position, columns) in &linear.columns.iter().enumerate().chunk_by(|(_, column)| column.0) {
            let block = &mut state.blocks[position];
            let finding = |(k, &(_, coefficient)): (usize, &(usize, usize))| {
                block.determined[coefficient] = posterior.determined[k].max(f64::MIN_POSITIVE);
                // A damped step leaves a coefficient short of its mean, and its variance must still cover it.
                let square = posterior.mean[k].powi(2).max(0.5 * linear.origin[k].powi(2));
                Finding { coefficient, square: square / variances[k], determined: posterior.determined[k] }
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

    /// Moves the components towards the posterior mean for as long as the misfit falls, refits the
    /// rest to what they leave, and returns the misfit.
    fn move_coefficients(
        &self,
        state: &mut State,
        linear: &Linearization,
        design: &Design,
        posterior: &Posterior,
    ) -> f64 {
        let place = |state: &mut State, from: usize, values: &[f64]| {
            linear.columns[from..]
                .iter()
                .zip(values)
                .for_each(|(&(block, k), &value)| state.blocks[block].values[k] = value);
        };
        place(state, 0, &posterior.mean);
        let (split, count) = (linear.linear, design.response.len());
        if split == linear.columns.len() {
            return posterior.misfit;
        }
        let at = self.sample.points(0..count, &linear.wanted);
        let attempt = |state: &mut State, length: f64| {
            let along = |k: usize| linear.origin[k] + length * (posterior.mean[k] - linear.origin[k]);
            let (values, mut sums) = ((split..linear.columns.len()).map(along).collect_vec(), vec![0.0; count]);
            place(state, split, &values);
            linear.layout.form.add_components(&linear.layout.parameters_of(self.basis, state), &at, &mut sums);
            let rest = self.sample.y.iter().zip(sums).map(|(y, sum)| y - sum).collect_vec();
            if count < self.rows {
                // With many rows, the first batch shows how far the components stray from the regression's fit.
                let fitted = combine(design.features.slice(s![split.., ..]), &posterior.mean[split..]);
                let stray: f64 =
                    izip!(rest, &design.response, fitted).map(|(rest, y, fitted)| (rest - y + fitted).powi(2)).sum();
                return posterior.misfit + stray / posterior.noise * self.rows as f64 / count as f64;
            }
            let (misfit, others) = posterior.refit(design.features.slice(s![..split, ..]), &rest);
            place(state, 0, &others);
            misfit
                + values
                    .iter()
                    .zip(posterior.roots.slice(s![split..]))
                    .map(|(value, root)| (value / root).powi(2))
                    .sum::<f64>()
        };
        let (mut length, mut least) = (1.0, attempt(state, 1.0));
        while length > 0.01 && least > posterior.misfit + 0.1 {
            let misfit = attempt(state, length / 2.0);
            if misfit >= least {
                return attempt(state, length);
            }
            (length, least) = (length / 2.0, misfit);
        }
        least
    }
}
