//! From a converged state to an expansion: unsupported parts dropped, and posterior draws.

use itertools::Itertools;
use ndarray::{Array1, Array2};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    ascent::{Ascent, Step},
    dictionary::CONSTANT,
    selection::Coefficient,
    settings::PRUNING,
    state::{Block, Snapshot, State},
    workspace::Workspace,
};
use crate::{
    Result,
    surrogate::expansion::{Expansion, term_of},
};

/// What a fit expects of a new run, by its own posterior. That is too hopeful, since the prior was learned from the same rows.
#[derive(Clone, Copy)]
pub(in crate::fitting) struct Forecast {
    /// The squared error, noise included.
    pub(in crate::fitting) error: f64,
    pub(in crate::fitting) noise: f64,
}

impl Forecast {
    pub(super) fn of(state: &State) -> Self {
        Self { error: state.predictive_variance, noise: state.noise.min(state.predictive_variance) }
    }

    pub(in crate::fitting) fn mean(forecasts: &[Self], weights: &[f64]) -> Self {
        let sum = weights.iter().sum::<f64>() + f64::MIN_POSITIVE;
        let mean = |part: fn(&Self) -> f64| {
            forecasts.iter().zip(weights).map(|(own, weight)| weight * part(own)).sum::<f64>() / sum
        };
        Self { error: mean(|own| own.error), noise: mean(|own| own.noise) }
    }

    /// The part of the error that more runs would remove.
    pub(in crate::fitting) fn model_error(&self) -> f64 {
        (self.error - self.noise).max(1e-6 * self.error + f64::MIN_POSITIVE)
    }
}

/// A coefficient that is held fixed to remove the scale ambiguity has no contraction. It counts as one.
fn curve_degrees(block: &Block) -> f64 {
    let coefficients = block.contractions.iter().zip(&block.values).skip(CONSTANT + 1);
    coefficients.map(|(contraction, &value)| contraction.unwrap_or(f64::from(value != 0.0))).sum()
}

/// The state without the terms and inputs that the data do not support.
fn pruned(mut state: State) -> State {
    let terms = state.pool.products.iter().map(term_of).collect_vec();
    let products = state.products_mut();
    let contractions = products.contractions.iter().map(|contraction| contraction.unwrap_or(0.0));
    let term_degrees = terms.iter().zip(contractions).into_grouping_map().sum();
    for position in terms.iter().positions(|term| term_degrees[&term] < PRUNING.least_term_degrees) {
        products.prior.silence(position);
    }

    let curves = state.blocks.iter().filter_map(|block| Some((block.role.input()?, curve_degrees(block))));
    let input_degrees = curves.into_grouping_map().sum();
    for block in &mut state.blocks {
        if block.role.input().is_some_and(|input| input_degrees[&input] < PRUNING.least_input_degrees) {
            // A factor keeps its constant, or its whole component would vanish.
            for index in (0..block.values.len()).filter(|&index| index != CONSTANT || !block.role.is_factor()) {
                block.prior.silence(index);
            }
            block.values[CONSTANT + 1..].fill(0.0);
        }
    }
    state
}

impl Ascent<'_> {
    /// In the sample's order of inputs, with so many draws.
    pub(super) fn finish(&self, converged: &State, draws: usize, seed: u64) -> Result<(Expansion, Forecast)> {
        let mut state = pruned(converged.clone());
        let step = self.step(&mut state)?;
        if state.score >= converged.score - PRUNING.max_loss {
            return Ok((
                self.expansion(&state, &step.linearization.snapshot, &step, draws, seed),
                Forecast::of(&state),
            ));
        }
        // The step itself may be what lost the fit, so it now serves only the draws.
        let step = self.step(&mut converged.clone())?;
        let snapshot = Snapshot::new(converged, &self.space.basis);
        Ok((self.expansion(converged, &snapshot, &step, draws, seed), Forecast::of(converged)))
    }

    /// A state in a snapshot's form, with draws from a step's posterior.
    fn expansion(&self, state: &State, snapshot: &Snapshot, step: &Step, count: usize, seed: u64) -> Expansion {
        let Step { linearization, posterior, .. } = step;
        let Workspace { sample, basis, .. } = self.space;
        let draws = posterior.deviations(count, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut deviations = Array2::zeros((count, snapshot.parameters.len()));
        let mut blocks = state.blocks.iter().map(|block| vec![0.0; block.values.len()]).collect_vec();
        for (draw, mut deviation) in draws.rows().into_iter().zip(deviations.rows_mut()) {
            for (&Coefficient { block, index }, &value) in linearization.columns.iter().zip(draw) {
                blocks[block][index] = value;
            }
            deviation.assign(&Array1::from(snapshot.parameters_from(&blocks, basis)).mapv(|value| value as f32));
        }
        Expansion {
            axes: sample.axes.clone(),
            form: snapshot.form.clone(),
            parameters: snapshot.parameters_of(state, basis),
            deviations,
            span: Vec::new(),
        }
    }
}
