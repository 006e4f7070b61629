//! The first stage: which inputs act, on which scale, how smoothly and with which breaks, by the evidence of a kernel
//! over all terms on a few hundred rows.

mod breaks;
mod hyperparameters;
mod likelihood;
mod orders;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{
    pool::OrderLimit,
    scan::lacking_terms,
    settings::{PROGRESS, SCREENING},
    spectral::SpectralParameters,
};
use crate::{
    Monitor, Result,
    fitting::sample::Sample,
    fitting::{attempt, optimizer::Evaluation},
};
use breaks::best_break;
use hyperparameters::Hyperparameters;
pub(super) use hyperparameters::KernelInput;
use likelihood::{KernelFit, Likelihood};

pub(super) struct Screened {
    /// With the scales and breaks that were chosen.
    pub(super) sample: Sample,
    pub(super) kernel: KernelFit,
}

type Maximum = Evaluation<KernelFit>;

struct Screening<'a> {
    sample: Sample,
    rows: usize,
    max_order: usize,
    monitor: &'a Monitor,
}

/// `x` is the table that the sample was made from.
pub(super) fn screen(sample: Sample, x: ArrayView2<f64>, limit: &OrderLimit, monitor: &Monitor) -> Result<Screened> {
    let wanted_rows = (SCREENING.rows_per_input * sample.varying.len()).clamp(SCREENING.rows, SCREENING.max_rows);
    let rows = sample.len().min(wanted_rows);
    let mut screening = Screening { sample, rows, max_order: limit.max_inputs(), monitor };

    let mut best = screening.fit_from_length(SCREENING.long_length)?;
    if best.details.leave_one_out_error() > SCREENING.noise_like_error {
        let short = attempt(screening.fit_from_length(SCREENING.short_length))?;
        best = short.filter(|short| short.cost < best.cost).unwrap_or(best);
    }
    monitor.advance(PROGRESS.first_maximum)?;
    best = screening.choose_scales(best, x)?;
    for _ in 0..SCREENING.rounds {
        let Some(better) = screening.extend(&best)? else { break };
        best = better;
    }
    monitor.advance(1.0 - PROGRESS.first_maximum)?;
    Ok(Screened { sample: screening.sample, kernel: best.details })
}

impl Screening<'_> {
    fn maximize(&self, start: Hyperparameters, budget: usize) -> Result<Maximum> {
        Likelihood::new(&self.sample, self.rows, self.max_order, start).maximize(budget, self.monitor)
    }

    /// The maximum from another start, if it is clearly better than the `best` so far.
    fn improve(&self, best: &Maximum, start: Hyperparameters, budget: usize) -> Result<Option<Maximum>> {
        Ok(attempt(self.maximize(start, budget))?.filter(|other| other.cost < best.cost - SCREENING.least_gain))
    }

    fn fit_from_length(&self, length: f64) -> Result<Maximum> {
        let mut start = Hyperparameters::starting(&self.sample.varying, length);
        if start.inputs.len() > SCREENING.few_inputs {
            let rough = self.maximize(start, SCREENING.refit_evaluations)?.details;
            // An input is idle if it holds less than one row's share of the error.
            let undetectable = rough.leave_one_out_error() / rough.scale / self.rows as f64;
            start = rough.hyperparameters;
            let floor = undetectable.min(SCREENING.idle_share * start.strongest());
            start.inputs.retain(|input| input.own.variance() >= floor);
        }
        self.maximize(start, SCREENING.evaluations)
    }

    /// Tries the most influential skewed inputs on their other scale.
    fn choose_scales(&mut self, mut best: Maximum, x: ArrayView2<f64>) -> Result<Maximum> {
        let inputs = &best.details.hyperparameters.inputs;
        let skewed = inputs.iter().positions(|own| self.sample.has_other_scale(own.input));
        let skewed = skewed.sorted_by(|&a, &b| inputs[b].own.variance().total_cmp(&inputs[a].own.variance()));
        for position in skewed.take(SCREENING.rescaled_inputs) {
            let mut start = best.details.hyperparameters.clone();
            let KernelInput { input, ref mut own } = start.inputs[position];
            *own = SpectralParameters::starting(own.variance().ln());
            self.sample.switch_scale(input, x);
            match self.improve(&best, start, SCREENING.rescale_evaluations)? {
                Some(better) => best = better,
                None => self.sample.switch_scale(input, x),
            }
        }
        Ok(best)
    }

    /// The fit with the breaks and inputs that score tests call for, if there are any and they raise the evidence.
    fn extend(&mut self, best: &Maximum) -> Result<Option<Maximum>> {
        let mut start = best.details.hyperparameters.clone();
        let broken = self.add_breaks(&best.details, &mut start);
        let has_revived = self.revive_inputs(&best.details, &mut start);
        if broken.is_empty() && !has_revived {
            return Ok(None);
        }
        let better = self.improve(best, start, SCREENING.refit_evaluations)?;
        if better.is_none() {
            for input in broken {
                self.sample.axes[input].breaks.pop();
            }
        }
        Ok(better)
    }

    /// Returns the inputs that got a break.
    fn add_breaks(&mut self, fit: &KernelFit, start: &mut Hyperparameters) -> Vec<usize> {
        let sample = &self.sample;
        let find = |&KernelInput { input, .. }: &KernelInput| {
            if sample.axes[input].is_categorical() { None } else { best_break(sample.positions(input), fit) }
        };
        let found: Vec<_> = start.inputs.par_iter().map(find).collect();
        let mut broken = Vec::new();
        for (KernelInput { input, own }, found) in start.inputs.iter_mut().zip(found) {
            let Some(feature) = found else { continue };
            self.sample.axes[*input].breaks.push(feature);
            // The break takes variance from the Matérn part, and the trend and older breaks keep theirs.
            own.log_weight -= SCREENING.break_handover;
            for share in own.log_breaks.iter_mut().chain([&mut own.log_trend]) {
                *share += SCREENING.break_handover;
            }
            own.log_breaks.push(SCREENING.new_break_share);
            broken.push(*input);
        }
        broken
    }

    /// Inputs that act only together give no gradient while all their weights are small. Says whether any was revived.
    fn revive_inputs(&self, fit: &KernelFit, start: &mut Hyperparameters) -> bool {
        let strongest = start.strongest();
        let error = fit.leave_one_out_error() / fit.scale;
        let mut has_revived = false;
        for lacking in lacking_terms(&self.sample, &fit.dual, self.max_order) {
            // The term's inputs share its variance equally.
            let wanted = strongest * (lacking.share * error / strongest).min(1.0).powf(1.0 / lacking.term.len() as f64);
            for input in lacking.term {
                let present = start.inputs.iter().find(|other| other.input == input);
                if present.is_none_or(|present| present.own.variance() < SCREENING.revival_share * wanted) {
                    let own = SpectralParameters {
                        log_length: (SCREENING.revival_length.ln() - start.log_length).min(0.0),
                        log_breaks: vec![0.0; self.sample.axes[input].breaks.len()],
                        ..SpectralParameters::starting(wanted.ln())
                    };
                    start.inputs.retain(|other| other.input != input);
                    start.inputs.push(KernelInput { input, own });
                    has_revived = true;
                }
            }
        }
        has_revived
    }
}
