//! The probability that a model's output passes a limit, and what drives that.

use super::{MetaModel, output::Output, threshold::Thresholds};
use crate::{
    Estimate, Limits, Monitor, Result, SobolIndices,
    analysis::{
        band::normal_margin,
        check_level,
        estimate::Histograms,
        event::LEAST_PROBABILITY,
        indices::event_posterior,
        sampling::{Population, Sampler},
    },
    error::require,
};

/// The event that the noise-free output is past its limits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exceedance {
    /// Its probability under the inputs' laws. The interval shows what the runs leave open.
    pub probability: Estimate,
    /// What defines it.
    pub limits: Limits,
    /// The probability of the intervals.
    pub level: f64,
    pub(crate) model: MetaModel,
    pub(crate) thresholds: Thresholds,
    sampler: Sampler,
    population: Population,
}

impl MetaModel {
    /// The probability that the output is past these limits, with an interval of the given probability. It is as precise
    /// at 10⁻⁶ as at 10⁻², if the fit is.
    pub fn exceedance(&self, limits: Limits, level: f64) -> Result<Exceedance> {
        self.exceedance_monitored(limits, level, &Monitor::default())
    }

    /// [`exceedance`](Self::exceedance), with progress and cancellation.
    pub fn exceedance_monitored(&self, limits: Limits, level: f64, monitor: &Monitor) -> Result<Exceedance> {
        limits.check()?;
        check_level(level)?;
        let output = Output::new(self);
        let sampler = output.sampler(monitor)?;
        let thresholds = self.thresholds(limits);
        let tails = thresholds.limits.tails(&output, &sampler, monitor)?;
        let population = Population::new(&output, &sampler, &tails, monitor)?;
        let holds = |value: f64| thresholds.limits.holds(value);
        let Estimate { value, lower, upper } =
            Histograms::new(&population).estimate(level, |own| own.probability(holds));
        let open = self.unknown_share(level) + LEAST_PROBABILITY;
        let margin = |own: f64| own.hypot(normal_margin(level) * thresholds.error) + open;
        let lower = (value - margin(value - lower)).max(0.0);
        let upper = (value + margin(upper - value)).min(1.0);
        let probability = Estimate { value, lower, upper };
        Ok(Exceedance { probability, limits, level, model: self.clone(), thresholds, sampler, population })
    }
}

impl Exceedance {
    /// The Sobol indices of the event's indicator. A rare event needs several inputs at once, so its first-order indices
    /// are small: rank by the total ones. Only main effects are listed as terms.
    pub fn sobol(&self) -> Result<SobolIndices> {
        self.sobol_monitored(&Monitor::default())
    }

    /// [`sobol`](Self::sobol), with progress and cancellation.
    pub fn sobol_monitored(&self, monitor: &Monitor) -> Result<SobolIndices> {
        let Self { probability, level, model, thresholds, sampler, population, .. } = self;
        require!(
            probability.value > 0.0 && probability.value < 1.0,
            "the event",
            "{} holds in the fitted function, so it has no indices; choose a limit that the output sometimes passes",
            if probability.value == 0.0 { "never" } else { "always" }
        );
        let names = model.survey.variable_names();
        let holds = |value: f64| thresholds.limits.holds(value);
        let output = Output::new(model);
        let posterior =
            event_posterior(&output, (sampler, population), &holds, probability.value, names.len(), monitor)?;
        let mut indices = posterior.indices(names, *level, &model.detection_limits())?;
        // The unknown share counts against the event's own probability, and not against 1.
        let unknown = model.unknown_share(*level) + thresholds.error;
        let share = unknown / (unknown + probability.value.min(1.0 - probability.value));
        indices.leave_open(share, |variable| model.survey.may_matter(variable));
        Ok(indices)
    }
}
