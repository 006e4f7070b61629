//! Raises a state's evidence. Each step solves the linearised regression, updates the prior's weights and the noise,
//! and moves the components by a damped Gauss–Newton step.

use itertools::{Itertools, izip};
use ndarray::s;

use super::{
    linearization::Linearization,
    prior::Finding,
    regression::{DesignMatrix, Posterior, System},
    selection::Selection,
    settings::ASCENT,
    state::{Block, Role, State},
    workspace::Workspace,
};
use crate::{Error, Monitor, Result, basis::Locations, linalg::combine};

/// Steps on the leading rows of the sample.
#[derive(Clone, Copy)]
pub(super) struct Ascent<'a> {
    pub(super) space: &'a Workspace,
    pub(super) rows: usize,
    pub(super) monitor: &'a Monitor,
}

/// The regression that a step solved.
pub(super) struct Step<'a> {
    pub(super) linearization: Linearization<'a>,
    pub(super) posterior: Posterior,
}

impl<'a> Ascent<'a> {
    /// Takes at most `steps` steps, and returns the best state reached.
    pub(super) fn converge(&self, mut state: State, steps: usize) -> Result<State> {
        let mut best: Option<State> = None;
        let mut stalls = 0;
        let mut taken = 0;
        while taken < steps && stalls < ASCENT.patience {
            self.step(&mut state)?;
            let gain = best.as_ref().map_or(f64::INFINITY, |best| state.score - best.score);
            stalls = if gain < ASCENT.least_gain { stalls + 1 } else { 0 };
            if gain > 0.0 {
                best = Some(state.clone());
            }
            taken += 1;
        }
        let state = best.unwrap_or(state);
        self.monitor.log(format_args!(
            "{} rows, {} components, {} products, {taken} steps: score {:.1}, predictive variance {:.2e}, noise {:.2e}, \
             {:.1} degrees of freedom",
            self.rows,
            state.component_count(),
            state.live_positions().len(),
            state.score,
            state.predictive_variance,
            state.noise,
            state.blocks.iter().map(Block::degrees_of_freedom).sum::<f64>(),
        ))?;
        Ok(state)
    }

    pub(super) fn step(&self, state: &mut State) -> Result<Step<'a>> {
        let selection = Selection::new(self.space, state, self.rows, !state.is_frozen);
        self.step_on(state, selection)
    }

    /// A step that leaves the curves inside components as they are.
    pub(super) fn linear_step(&self, state: &mut State) -> Result<Step<'a>> {
        let selection = Selection::new(self.space, state, self.rows, false);
        self.step_on(state, selection)
    }

    fn step_on(&self, state: &mut State, selection: Selection) -> Result<Step<'a>> {
        state.restrict_to(&selection);
        let linearization = Linearization::new(self.space, state, selection.columns);
        let system = linearization.system(self.rows, self.monitor)?;
        let updates = (self.rows / (2 * linearization.columns.len())).min(ASCENT.max_updates);
        let mut posterior = self.update_prior(state, &linearization, &system)?;
        for _ in 1..updates {
            posterior = self.update_prior(state, &linearization, &system)?;
        }

        let misfit = self.move_coefficients(state, &linearization, system.held_rows(), &posterior);
        // What the linearisation misjudged counts as more noise.
        let excess = (misfit - posterior.misfit).max(0.0);
        let misfit_ratio = 1.0 + excess / posterior.misfit.max(self.rows as f64 / 2.0);
        state.score -= self.rows as f64 / 2.0 * misfit_ratio.ln();
        state.predictive_variance *= misfit_ratio;
        state.noise *= misfit_ratio.min(ASCENT.max_noise_growth);
        Ok(Step { linearization, posterior })
    }

    /// Solves the system under the state's prior and noise, and updates both from the posterior.
    fn update_prior(&self, state: &mut State, linearization: &Linearization, system: &System) -> Result<Posterior> {
        self.monitor.check()?;
        let Linearization { columns, origin, outer_columns, .. } = linearization;
        let variances =
            columns.iter().map(|column| state.blocks[column.block].prior.variance(column.index)).collect_vec();
        // A few runs can be interpolated by chance, so they never prove that there is no noise.
        let least_noise = ASCENT.least_noise.max(0.5f64.powi(self.rows.min(64) as i32));
        let mut noises = (0..ASCENT.noise_attempts).map(|attempt| state.noise.max(least_noise) * 10f64.powi(attempt));
        let posterior = noises.find_map(|noise| system.solve(&variances, noise, *outer_columns));
        let posterior = posterior.ok_or(Error::Numerical("regression"))?;

        state.score = posterior.evidence;
        for (position, own) in &(0..columns.len()).chunk_by(|&k| columns[k].block) {
            let block = &mut state.blocks[position];
            let mut findings = Vec::new();
            for k in own {
                let contraction = posterior.contractions[k];
                block.contractions[columns[k].index] = Some(contraction);
                let square = posterior.mean[k].powi(2).max(ASCENT.kept_square * origin[k].powi(2)) / variances[k];
                findings.push(Finding { coefficient: columns[k].index, square, contraction });
            }
            if block.role != Role::Intercept {
                state.score -= block.prior.update(findings);
            }
        }
        state.predictive_variance = posterior.predictive_variance;
        state.noise = (posterior.residual_variance)
            .max(ASCENT.least_noise_share * posterior.predictive_variance)
            .min(ASCENT.max_noise_multiple * posterior.predictive_variance)
            .max(least_noise);
        Ok(posterior)
    }

    /// Moves the coefficients to the posterior mean, or those of the components only as far as the misfit falls.
    /// Returns the misfit.
    fn move_coefficients(
        &self,
        state: &mut State,
        linearization: &Linearization,
        held: &DesignMatrix,
        posterior: &Posterior,
    ) -> f64 {
        state.set_values(&linearization.columns, &posterior.mean);
        if linearization.outer_columns == linearization.columns.len() {
            return posterior.misfit;
        }
        let at = linearization.locate(0..held.response.len());
        let line = GaussNewtonLine { ascent: self, linearization, held, at, posterior };
        let mut length = 1.0;
        let mut least = line.move_to(state, length);
        while length > ASCENT.least_step && least > posterior.misfit + ASCENT.misfit_tolerance {
            let misfit = line.move_to(state, length / 2.0);
            if misfit >= least {
                return line.move_to(state, length);
            }
            length /= 2.0;
            least = misfit;
        }
        least
    }
}

/// The components' coefficients, from where they were linearised to their posterior mean.
struct GaussNewtonLine<'a> {
    ascent: &'a Ascent<'a>,
    linearization: &'a Linearization<'a>,
    /// The leading rows, and their locations.
    held: &'a DesignMatrix,
    at: Locations<'a>,
    posterior: &'a Posterior,
}

impl GaussNewtonLine<'_> {
    /// Puts the components this share of the way along, and returns the misfit.
    fn move_to(&self, state: &mut State, length: f64) -> f64 {
        let Self { ascent, held, posterior, .. } = self;
        let Linearization { snapshot, columns, origin, outer_columns: outer, .. } = self.linearization;
        let along = |k: usize| origin[k] + length * (posterior.mean[k] - origin[k]);
        let values = (*outer..columns.len()).map(along).collect_vec();
        state.set_values(&columns[*outer..], &values);
        let components = snapshot.form.component_values(&snapshot.parameters_of(state, &ascent.space.basis), &self.at);
        let remainder = ascent.space.sample.y.iter().zip(components).map(|(y, value)| y - value).collect_vec();

        if self.at.count < ascent.rows {
            // With many rows, the first batch shows how far the components stray from the regression's fit.
            let fitted = combine(held.features.slice(s![*outer.., ..]), &posterior.mean[*outer..]);
            let strays = izip!(remainder, &held.response, fitted).map(|(rest, y, fitted)| (rest - y + fitted).powi(2));
            return posterior.misfit
                + strays.sum::<f64>() / posterior.noise * ascent.rows as f64 / self.at.count as f64;
        }
        let refit = posterior.refit(held.features.slice(s![..*outer, ..]), &remainder);
        state.set_values(columns, &refit.mean);
        let stds = posterior.prior_stds.slice(s![*outer..]);
        refit.misfit + values.iter().zip(stds).map(|(value, std)| (value / std).powi(2)).sum::<f64>()
    }
}
