//! From a converged state to a candidate for the final fit: unsupported parts dropped, posterior draws, and an
//! estimate of its error.

use std::collections::HashMap;

use itertools::Itertools;
use ndarray::{Array1, Array2};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    ascent::{Ascent, Step},
    dictionary::CONSTANT,
    held_out::{self, Unit, checked_units},
    selection::Coefficient,
    settings::{CANDIDATES, OPTIMISM},
    state::{Block, State},
    workspace::Workspace,
};
use crate::{
    Result,
    basis::Locations,
    fitting::{
        assessment::{Diagnostics, LeftOutRun},
        study::Response,
    },
    linalg::mean_square,
    surrogate::{
        expansion::{Expansion, term_of},
        standard_deviations,
    },
};

pub(super) struct Candidate {
    /// In the sample's order of inputs.
    pub(super) expansion: Expansion,
    pub(super) diagnostics: Diagnostics,
    /// The states that it is a blend of, with nothing dropped.
    pub(super) states: Vec<State>,
    /// Its values at the judge's probe.
    pub(super) probed: Vec<f64>,
}

/// Makes candidates that can be compared, since all are checked on the same rows and points.
pub(super) struct Judge<'a> {
    /// On all rows.
    ascent: Ascent<'a>,
    units: Vec<Unit>,
    /// Fresh points from the inputs' distribution.
    probe: Locations<'a>,
    /// Many more of them, where components may have thrown up spikes between the runs. Usually none.
    wide_probes: Vec<Locations<'a>>,
    seed: u64,
}

/// Random points, at which each variable takes its values from a row of its own.
fn probe<'a>(Workspace { sample, basis, limit, .. }: &'a Workspace, rng: &mut impl Rng) -> Locations<'a> {
    let mut at = Locations::empty(&sample.axes, CANDIDATES.probe_points);
    let mut rows_of = HashMap::new();
    for (input, variable) in limit.variable_of.iter().enumerate() {
        let pick_rows = || (0..at.count).map(|_| rng.random_range(0..sample.len())).collect_vec();
        let rows = rows_of.entry(variable).or_insert_with(pick_rows);
        if basis.has(input) {
            at.stencils[input] = sample.stencils(input, rows.iter().copied());
        }
    }
    at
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
    for position in terms.iter().positions(|term| term_degrees[&term] < CANDIDATES.least_term_degrees) {
        products.prior.silence(position);
    }

    let curves = state.blocks.iter().filter_map(|block| Some((block.role.input()?, curve_degrees(block))));
    let input_degrees = curves.into_grouping_map().sum();
    for block in &mut state.blocks {
        if block.role.input().is_some_and(|input| input_degrees[&input] < CANDIDATES.least_input_degrees) {
            // A factor keeps its constant, or its whole component would vanish.
            for index in (0..block.values.len()).filter(|&index| index != CONSTANT || !block.role.is_factor()) {
                block.prior.silence(index);
            }
            block.values[CONSTANT + 1..].fill(0.0);
        }
    }
    state
}

impl<'a> Judge<'a> {
    pub(super) fn new(ascent: Ascent<'a>, response: &Response, wide_probes: usize) -> Self {
        let seed = response.options.seed;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            ascent,
            units: checked_units(ascent.space.sample.rows.iter().map(|&run| response.runs.held_out[run])),
            probe: probe(ascent.space, &mut rng),
            wide_probes: (0..wide_probes).map(|_| probe(ascent.space, &mut rng)).collect(),
            seed,
        }
    }

    /// Candidates with different `number`s have independent draws.
    pub(super) fn candidate(&self, converged: State, number: usize) -> Result<Candidate> {
        let Ascent { space, rows, monitor } = self.ascent;
        let mut state = pruned(converged.clone());
        let mut step = self.ascent.step(&mut state)?;
        if state.score < converged.score - CANDIDATES.max_pruning_loss {
            state = converged.clone();
            step = self.ascent.step(&mut state)?;
        }
        let (checked, residuals): (Vec<_>, Vec<_>) =
            held_out::residuals(&self.units, &step, monitor)?.into_iter().unzip();
        let expansion = self.expansion(&state, &step, self.seed.wrapping_add(number as u64));
        let posterior_variance = mean_square(&standard_deviations(&expansion.draws_at(&self.probe)));

        let choices = (step.posterior.evidence - state.score) / rows as f64;
        let base = if state.component_count() > 0 { OPTIMISM.with_components } else { OPTIMISM.plain };
        let optimism = (OPTIMISM.per_choice * choices.min(OPTIMISM.max_choices) + base).exp();
        let excess =
            (mean_square(&residuals) * step.misfit_ratio - state.noise).max(OPTIMISM.least_share * posterior_variance);
        let error = state.noise + optimism * excess * (posterior_variance / excess).powf(OPTIMISM.variance_weight);

        let evidence_of_constant = -(rows as f64) * (1.0 + mean_square(&space.sample.y).ln()) / 2.0;
        let left_out = |(row, residual): (usize, f64)| LeftOutRun { run: space.sample.rows[row], residual };
        let diagnostics = Diagnostics {
            gain: state.score - evidence_of_constant,
            noise: state.noise,
            posterior_variance,
            error: error.max(self.overshoot(&expansion)),
            left_out: checked.into_iter().zip(residuals).map(left_out).collect(),
        };
        Ok(Candidate { probed: expansion.values_at(&self.probe), expansion, diagnostics, states: vec![converged] })
    }

    /// The mean square by which predictions lie over a whole range beyond the runs. On a long table, that is error.
    fn overshoot(&self, expansion: &Expansion) -> f64 {
        let Some((&low, &high)) = self.ascent.space.sample.y.iter().minmax().into_option() else { return 0.0 };
        let beyond = |value: f64| value - value.clamp(2.0 * low - high, 2.0 * high - low);
        let of_probe = |at: &Locations| mean_square(&expansion.values_at(at).into_iter().map(beyond).collect_vec());
        self.wide_probes.iter().map(|at| of_probe(at) / self.wide_probes.len() as f64).sum()
    }

    /// The state after a step, with draws from that step's posterior.
    fn expansion(&self, state: &State, Step { linearization, posterior, .. }: &Step, seed: u64) -> Expansion {
        let Workspace { sample, basis, .. } = self.ascent.space;
        let snapshot = &linearization.snapshot;
        let draws = posterior.deviations(CANDIDATES.draws, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut deviations = Array2::zeros((CANDIDATES.draws, snapshot.parameters.len()));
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
