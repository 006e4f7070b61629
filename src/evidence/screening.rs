//! The first stage: which inputs act, on which scale, how smoothly and with which breaks, by the
//! evidence of the all-orders kernel on a few hundred rows.

use itertools::Itertools;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{
    attempt,
    likelihood::{Evaluation, Hyperparameters, input_weight, maximize},
    sample::Sample,
    scan::{best_break, lacking_terms},
    spectral::{TREND, WEIGHT},
};
use crate::{Monitor, Result};

/// The stage's cost is cubic in the rows, and the next one refines its findings on all of them.
const ROWS: usize = 600;
/// The most evaluations of the likelihood from one start.
const EVALUATIONS: usize = 60;

struct Screening<'a> {
    sample: &'a mut Sample,
    rows: usize,
    max_order: usize,
    monitor: &'a Monitor,
}

/// Changes the scales and breaks of the sample's axes.
pub(super) fn screen(
    sample: &mut Sample,
    x: ArrayView2<f64>,
    max_order: usize,
    monitor: &Monitor,
) -> Result<Evaluation> {
    let rows = sample.len().min(ROWS.max(8 * sample.varying.len()).min(2 * ROWS));
    let mut screening = Screening { sample, rows, max_order, monitor };
    let mut fit = screening.fit_from_length(0.5)?;
    if fit.leave_one_out_error() > 0.3 {
        // A response that oscillates looks like noise at long lengths.
        fit = attempt(screening.fit_from_length(0.1))?.filter(|short| short.cost < fit.cost).unwrap_or(fit);
    }
    monitor.advance(0.6)?;
    fit = screening.choose_scales(fit, x)?;
    for _ in 0..4 {
        let (mut next, axes) = (fit.hyperparameters.clone(), screening.sample.axes.clone());
        if !(screening.add_breaks(&fit, &mut next) | screening.revive_inputs(&fit, &mut next)) {
            break;
        }
        let Some(next) = screening.improve(&fit, next, 30)? else {
            screening.sample.axes = axes;
            break;
        };
        fit = next;
    }
    monitor.advance(0.4)?;
    Ok(fit)
}

impl Screening<'_> {
    fn maximize(&self, start: Hyperparameters, budget: usize) -> Result<Evaluation> {
        maximize(self.sample, self.rows, self.max_order, start, budget, self.monitor)
    }

    /// The maximum from another start, if it is clearly better than `fit`.
    fn improve(&self, fit: &Evaluation, start: Hyperparameters, budget: usize) -> Result<Option<Evaluation>> {
        Ok(attempt(self.maximize(start, budget))?.filter(|other| other.cost < fit.cost - 2.0))
    }

    fn fit_from_length(&self, length: f64) -> Result<Evaluation> {
        let (start, budget) = (Hyperparameters::new(&self.sample.varying, length), EVALUATIONS);
        if start.inputs.len() <= 12 {
            return self.maximize(start, budget);
        }
        // Most of many inputs are idle, and the rest of the search need not pay for them.
        let fit = self.maximize(start, 30)?;
        let mut next = fit.hyperparameters.clone();
        let weights = next.inputs.iter().map(|own| input_weight(&own.1)).collect_vec();
        let strongest = weights.iter().copied().fold(0.0, f64::max);
        let floor = (fit.leave_one_out_error() / fit.scale / self.rows as f64).min(1e-3 * strongest);
        next.inputs.retain(|own| input_weight(&own.1) >= floor);
        self.maximize(next, budget)
    }

    /// Tries the most influential skewed inputs on their other scale.
    fn choose_scales(&mut self, mut fit: Evaluation, x: ArrayView2<f64>) -> Result<Evaluation> {
        let skewed = fit.hyperparameters.inputs.iter().filter(|own| self.sample.has_other_scale(own.0));
        let skewed = skewed.sorted_by(|a, b| input_weight(&b.1).total_cmp(&input_weight(&a.1)));
        for input in skewed.take(8).map(|own| own.0).collect_vec() {
            let mut start = fit.hyperparameters.clone();
            for (_, own) in start.inputs.iter_mut().filter(|own| own.0 == input) {
                *own = Hyperparameters::of_new_input(input_weight(own).ln());
            }
            self.sample.switch_scale(input, x);
            if let Some(other) = self.improve(&fit, start, 20)? {
                fit = other;
            } else {
                self.sample.switch_scale(input, x);
            }
        }
        Ok(fit)
    }

    fn add_breaks(&mut self, fit: &Evaluation, next: &mut Hyperparameters) -> bool {
        let sample = &*self.sample;
        let best = |own: &(usize, Vec<f64>)| {
            let numeric = !sample.axes[own.0].is_categorical();
            numeric.then(|| best_break(sample.positions(own.0), fit)).flatten()
        };
        let found: Vec<_> = next.inputs.par_iter().map(best).collect();
        for ((input, own), found) in next.inputs.iter_mut().zip(&found) {
            if let Some(feature) = found {
                self.sample.axes[*input].breaks.push(*feature);
                own[WEIGHT] -= 1.0;
                own[TREND..].iter_mut().for_each(|share| *share += 1.0);
                own.push(0.5);
            }
        }
        found.iter().any(Option::is_some)
    }

    /// Inputs that act only together give no gradient while all their weights are small.
    fn revive_inputs(&self, fit: &Evaluation, next: &mut Hyperparameters) -> bool {
        let strongest = next.inputs.iter().map(|own| input_weight(&own.1)).fold(0.0, f64::max);
        let (error, mut revived) = (fit.leave_one_out_error() / fit.scale, false);
        for (term, share) in lacking_terms(self.sample, &fit.dual, self.max_order) {
            let wanted = strongest * (share * error / strongest).min(1.0).powf(1.0 / term.len() as f64);
            for input in term {
                let position = next.inputs.iter().position(|own| own.0 == input);
                if position.is_none_or(|position| input_weight(&next.inputs[position].1) < 0.1 * wanted) {
                    let mut own = next.of_revived_input(wanted.ln());
                    own.resize(TREND + 1 + self.sample.axes[input].breaks.len(), 0.0);
                    next.inputs.retain(|own| own.0 != input);
                    next.inputs.push((input, own));
                    revived = true;
                }
            }
        }
        revived
    }
}
