//! One output, from its search to its model, with a verdict on the fit and a calibrated account of its error.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::ArrayView1;

use super::{
    FitOptions, attempt, conclusion::Conclusion, held_out::CHECKED_ROWS, pool::OrderLimit, sample::Sample,
    screening::screen, search::Search,
};
use crate::{
    Input, MetaModel, Monitor, Result,
    input::{axis, runs::Runs, standardization::Standardization},
    model::{
        expansion::Expansion,
        meta::{Accuracy, Verdict},
        outliers::dominant_runs,
        posterior::IndexPosterior,
        setting::Setting,
        variances::term_variances,
    },
};

/// Factors on the spread and the resolution of the indices, set so that intervals cover at their level.
const WIDENING: f64 = 1.05;
const RESOLUTION: f64 = 1.6;
/// A gain of g nats a row means a mean error of exp(−2g) along the learning curve, and less at its end.
/// The floor that this puts on the error fades out for all but weak signals.
const GAIN_RATE: f64 = 3.0;
const WEAK_SIGNAL: f64 = 0.05;
/// So few rows can never prove a fit, so one that predicts this well is kept as a guess.
const HANDFUL: usize = 12;
const TENTATIVE_ERROR: f64 = 0.15;

/// What the outputs of one call share.
pub(super) struct Job<'a> {
    pub(super) runs: Runs<'a>,
    /// One for each output.
    pub(super) settings: Vec<Arc<Setting>>,
    pub(super) options: &'a FitOptions,
}

impl Job<'_> {
    /// The fit of an output from nothing, on the given rows. `None` if no input varies on its scale.
    pub(super) fn fit_afresh(
        &self,
        output: usize,
        y: &[f64],
        rows: &[usize],
        monitor: &Monitor,
    ) -> Result<Option<(Conclusion, Search)>> {
        let new_sample = || Sample::new(self.runs.x.view(), y, rows, &self.runs.inputs, self.options.seed);
        let sample = new_sample();
        if sample.varying.is_empty() {
            return Ok(None);
        }
        let (conclusion, search) = self.search(output, sample, monitor)?;
        let Some(overlooked) = search.overlooked_rows(conclusion.error) else { return Ok(Some((conclusion, search))) };
        let mut sample = new_sample();
        sample.promote(&overlooked);
        let second = attempt(self.search(output, sample, &monitor.part(0.0)))?;
        Ok(second.filter(|(second, _)| second.error < conclusion.error).or(Some((conclusion, search))))
    }

    fn search(&self, output: usize, mut sample: Sample, monitor: &Monitor) -> Result<(Conclusion, Search)> {
        let (x, units) = (self.runs.x.view(), &self.settings[output].units);
        let unit_of = |column| units.iter().position(|unit| unit.group.columns.contains(column)).expect("a partition");
        let limit = OrderLimit {
            unit_of: sample.columns.iter().map(unit_of).collect(),
            max_order: self.options.max_order.unwrap_or(usize::MAX),
        };
        let screened = screen(&mut sample, x, limit.max_inputs(), &monitor.part(0.3))?;
        let mut search = Search::new(sample, &screened, limit)?;
        search.run(&monitor.part(0.7))?;
        Ok((search.conclude(&self.runs.held_out, self.options.seed, monitor)?, search))
    }

    pub(super) fn model(
        &self,
        output: usize,
        standardization: Standardization,
        found: Option<(Conclusion, &Search)>,
        monitor: &Monitor,
    ) -> Result<MetaModel> {
        let (setting, name) = (self.settings[output].clone(), self.runs.outputs[output].clone());
        let observed = self.runs.y.column(output);
        let runs = || self.runs.kept.iter().copied().zip(observed.iter().copied()).filter(|run| !run.1.is_nan());
        let dominant_runs = dominant_runs(runs(), setting.rows, standardization);
        let verdict = found.as_ref().map(|(conclusion, search)| verdict(conclusion, &search.sample));
        let Some(((conclusion, search), verdict)) = found.zip(verdict).filter(|pair| pair.1 != Verdict::Unexplained)
        else {
            let axis = |(input, column): (&Input, ArrayView1<f64>)| {
                axis::Axis::candidates(&input.law, &column.to_vec(), &[], 1).remove(0)
            };
            let axes = setting.inputs.iter().zip(self.runs.x.columns()).map(axis).collect();
            let (expansion, indices) =
                (Expansion::constant(axes, 1.0 / setting.rows as f64), IndexPosterior::none(setting.units.len()));
            let accuracy = accuracy_of_mean(standardization, runs(), setting.rows);
            return Ok(MetaModel { setting, name, standardization, expansion, accuracy, indices, dominant_runs });
        };
        let Conclusion { mut expansion, noise, variance, gain, error, left_out, .. } = conclusion;
        let rows = search.sample.len() as f64;
        // With a weak signal, rows left out flatter the fit far more than its evidence does.
        let error = error.max(((-GAIN_RATE * gain / rows).exp() - WEAK_SIGNAL).min(1.0));
        let widening = WIDENING * ((error - noise) / variance).max(1.0).sqrt();
        let span = search.restore_order(&mut expansion.form);
        let terms = term_variances(&expansion, &span, &setting.units, monitor)?;
        let indices =
            IndexPosterior::new(terms, setting.units.len(), widening, RESOLUTION * ((error - noise) / rows).sqrt());
        expansion.form.trim_shapes(&[]);
        let entry = |&(row, residual): &(usize, f64)| {
            (self.runs.kept[row], observed[row], observed[row] - standardization.scale * residual)
        };
        let left_out = left_out.iter().map(entry).sorted_by_key(|entry| entry.0).collect();
        let accuracy = Accuracy { verdict, q2: 1.0 - error, noise_share: noise.min(error), widening, left_out };
        Ok(MetaModel { setting, name, standardization, expansion, accuracy, indices, dominant_runs })
    }
}

/// `runs` are the row and the value of each of `count` runs.
fn accuracy_of_mean(
    Standardization { offset, scale }: Standardization,
    runs: impl Iterator<Item = (usize, f64)>,
    count: usize,
) -> Accuracy {
    let others = count as f64 - 1.0;
    let left_out = runs.take(CHECKED_ROWS).map(|(row, y)| (row, y, offset - (y - offset) / others)).collect();
    let (verdict, q2, noise_share) = match scale {
        0.0 => (Verdict::Constant, 1.0, 0.0),
        _ => (Verdict::Unexplained, 1.0 - (1.0 + 1.0 / others).powi(2), 1.0),
    };
    Accuracy { verdict, q2, noise_share, widening: 1.0, left_out }
}

/// Among many inputs, some fit pure noise by chance. In simulations it rarely gained as much as is asked here.
fn verdict(conclusion: &Conclusion, sample: &Sample) -> Verdict {
    if conclusion.gain > 1.0 + 3.0 * (sample.varying.len() as f64).ln() && conclusion.error < 1.0 {
        Verdict::Fitted
    } else if sample.len() < HANDFUL && conclusion.error < TENTATIVE_ERROR {
        Verdict::Tentative
    } else {
        Verdict::Unexplained
    }
}
