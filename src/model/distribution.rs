//! The distribution of a model's output under the inputs' laws.

use super::{MetaModel, output::Output};
use crate::{
    Estimate, Monitor, Result,
    analysis::{
        band::normal_margin,
        check_level,
        estimate::{Histogram, Histograms},
        sampling::{Population, Side, Tail},
    },
    data::coverage::MAX_VARIANCE_RATIO,
    error::{require, show},
};

/// A quantile with less probability beyond it gets points of its own.
const RARE: f64 = 0.005;
/// The laws' own tables end a little further out.
const LEAST_TAIL: f64 = 1e-8;

/// The noise-free output under the inputs' laws. The intervals show what the runs leave open.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Distribution {
    /// Its mean.
    pub mean: Estimate,
    /// Its standard deviation.
    pub std: Estimate,
    /// The probability of the intervals.
    pub level: f64,
    model: MetaModel,
    histograms: Histograms,
}

impl MetaModel {
    /// The mean, the standard deviation and the quantiles of the output, with intervals of the given probability.
    pub fn distribution(&self, level: f64) -> Result<Distribution> {
        self.distribution_monitored(level, &Monitor::default())
    }

    /// [`distribution`](Self::distribution), with progress and cancellation.
    pub fn distribution_monitored(&self, level: f64, monitor: &Monitor) -> Result<Distribution> {
        check_level(level)?;
        let histograms = self.histograms(&[], monitor)?;
        let mut mean = histograms.estimate(level, Histogram::mean);
        let mut std = histograms.estimate(level, Histogram::std);

        let unknown = self.unknown_share(level);
        let surprise = self.surprise(std.value);
        mean.lower -= unknown * surprise;
        mean.upper += unknown * surprise;
        std.lower = std.lower.max(0.0) * (1.0 - unknown).sqrt();
        std.upper = std.upper.hypot(unknown.sqrt() * surprise);
        Ok(Distribution { mean: self.bounded(mean, false), std, level, model: self.clone(), histograms })
    }

    fn histograms(&self, tails: &[Tail], monitor: &Monitor) -> Result<Histograms> {
        let output = Output::new(self);
        Ok(Histograms::new(&Population::new(&output, &output.sampler(monitor)?, tails, monitor)?))
    }

    /// How far the output may typically be off where nothing is known of it, given its standard deviation elsewhere.
    fn surprise(&self, std: f64) -> f64 {
        MAX_VARIANCE_RATIO.sqrt() * std.max(self.standardization.scale.abs())
    }

    /// A bound that is a guess does not hold for the interval of what `is_rare`, nor where runs are lacking.
    fn bounded(&self, Estimate { value, lower, upper }: Estimate, is_rare: bool) -> Estimate {
        let bounds = if is_rare || !self.survey.blind_spots.is_empty() { self.firm_bounds() } else { self.bounds };
        let value = self.bounds.clamp(value);
        Estimate { value, lower: bounds.clamp(lower).min(value), upper: bounds.clamp(upper).max(value) }
    }
}

impl Distribution {
    /// The output that is not exceeded with this probability.
    pub fn quantile(&self, probability: f64) -> Result<Estimate> {
        self.quantile_monitored(probability, &Monitor::default())
    }

    /// [`quantile`](Self::quantile), with progress and cancellation.
    pub fn quantile_monitored(&self, probability: f64, monitor: &Monitor) -> Result<Estimate> {
        require!(
            (LEAST_TAIL..=1.0 - LEAST_TAIL).contains(&probability),
            "the probability",
            "is {}, but must be between {LEAST_TAIL:e} and 1 - {LEAST_TAIL:e}, such as 0.95",
            show(probability)
        );
        let Self { model, level, .. } = self;
        let (side, beyond) = if probability > 0.5 { (Side::High, 1.0 - probability) } else { (Side::Low, probability) };
        let tail = Tail { side, limit: None, probability: beyond };
        let own = (beyond < RARE).then(|| model.histograms(&[tail], monitor)).transpose()?;
        let at =
            |beyond: f64| own.as_ref().unwrap_or(&self.histograms).estimate(*level, |own| own.quantile(side, beyond));
        let mut estimate = at(beyond);

        // The unknown share may all lie on either side of the quantile, but only so far off.
        let unknown = model.unknown_share(*level);
        if unknown > 0.0 {
            let reach = normal_margin(*level) * model.surprise(self.std.value);
            let shifted =
                |shift: f64| Some(beyond - side.sign() * shift).filter(|own| 0.0 < *own && *own < 1.0).map(at);
            estimate.lower =
                shifted(-unknown).map_or(f64::MIN, |own| own.lower).max(estimate.lower - reach).min(estimate.lower);
            estimate.upper =
                shifted(unknown).map_or(f64::MAX, |own| own.upper).min(estimate.upper + reach).max(estimate.upper);
        }
        Ok(model.bounded(estimate, beyond * (model.rows() as f64) < 1.0))
    }

    /// The output's name.
    pub fn name(&self) -> &str {
        self.model.name()
    }
}
