//! The verdict on a fitted member, and the calibrated account of its error.

use itertools::Itertools;

use super::{
    settings::{CALIBRATION, VALIDATION, VERDICT},
    study::Response,
};
use crate::{
    analysis::indices::Inflation,
    model::{Accuracy, Verdict},
    surrogate::Member,
};

/// What fitting any kind of member gives.
pub(super) struct MemberFit {
    pub(super) member: Member,
    pub(super) diagnostics: Diagnostics,
    /// How many inputs it could choose among.
    pub(super) varying_inputs: usize,
}

/// How good a fit seems, in units of the standardised response.
#[derive(Clone)]
pub(super) struct Diagnostics {
    /// The nats by which it beats a constant.
    pub(super) gain: f64,
    /// The noise variance.
    pub(super) noise: f64,
    /// The posterior variance, in the mean over the inputs' laws.
    pub(super) posterior_variance: f64,
    /// The expected squared error on a new run, noise included.
    pub(super) error: f64,
    pub(super) left_out: Vec<LeftOutRun>,
}

/// A run's residual when its unit is left out.
#[derive(Clone, Copy)]
pub(super) struct LeftOutRun {
    pub(super) run: usize,
    pub(super) residual: f64,
}

pub(super) struct Assessment {
    pub(super) accuracy: Accuracy,
    pub(super) inflation: Inflation,
}

/// `None` if the fit cannot be told from a fit to noise.
pub(super) fn assess(response: &Response, fit: &MemberFit) -> Option<Assessment> {
    let verdict = verdict(fit, response.rows.len())?;
    let Diagnostics { gain, noise, posterior_variance, error, .. } = fit.diagnostics;
    let rows = response.rows.len() as f64;
    // With a weak signal, rows left out flatter the fit far more than its evidence does.
    let least_error = (-CALIBRATION.gain_rate * gain / rows).exp() - CALIBRATION.weak_signal;
    let error = error.max(least_error.min(1.0));
    let model_error = error - noise;
    let widening = CALIBRATION.widening * (model_error / posterior_variance).max(1.0).sqrt();
    let resolution = CALIBRATION.resolution * (model_error / rows).sqrt();

    let predict = |&LeftOutRun { run, residual }: &LeftOutRun| {
        let (row, observed) = response.observation(run);
        (row, observed, observed - response.standardization.scale * residual)
    };
    let left_out = fit.diagnostics.left_out.iter().sorted_by_key(|entry| entry.run).map(predict).collect();
    Some(Assessment {
        accuracy: Accuracy { verdict, q2: 1.0 - error, noise_share: noise.min(error), widening, left_out },
        inflation: Inflation { widening, resolution },
    })
}

fn verdict(fit: &MemberFit, rows: usize) -> Option<Verdict> {
    let Diagnostics { gain, error, .. } = fit.diagnostics;
    let chance_gain = VERDICT.least_gain + VERDICT.gain_per_log_input * (fit.varying_inputs as f64).ln();
    if gain > chance_gain && error < 1.0 {
        return Some(Verdict::Fitted);
    }
    (rows < VERDICT.handful && error < VERDICT.tentative_error).then_some(Verdict::Tentative)
}

/// Each run is predicted by the mean of the others.
pub(super) fn accuracy_of_mean(response: &Response) -> Accuracy {
    let mean = response.standardization.offset;
    let others = response.survey.rows as f64 - 1.0;
    let checked = response.observations().take(VALIDATION.checked_rows);
    let left_out = checked.map(|(row, y)| (row, y, mean - (y - mean) / others)).collect();
    if response.standardization.is_constant() {
        return Accuracy { verdict: Verdict::Constant, q2: 1.0, noise_share: 0.0, widening: 1.0, left_out };
    }
    let q2 = 1.0 - (1.0 + 1.0 / others).powi(2);
    Accuracy { verdict: Verdict::Unexplained, q2, noise_share: 1.0, widening: 1.0, left_out }
}
