//! The hyperparameters of the kernel over all terms, with their priors.

use std::array::from_fn;

use super::orders::ORDERS;
use crate::fitting::expansion::{prior::Normal, settings::KERNEL_PRIOR, spectral::SpectralParameters};

/// The growth alone sets the weights of so many orders, and higher ones may depart from it.
pub(super) const GEOMETRIC_ORDERS: usize = 2;

/// Values, or derivatives in them.
#[derive(Clone, Debug)]
pub(in crate::fitting::expansion) struct Hyperparameters {
    /// Of the noise variance, relative to the kernel's mean diagonal.
    pub(super) log_noise: f64,
    /// Common to all inputs, whose own add to these.
    pub(super) log_length: f64,
    pub(super) log_smoothness: f64,
    /// ln τ_k is (k − 1) times the growth, plus a departure for each order from the third.
    pub(super) order_growth: f64,
    pub(super) order_departures: [f64; ORDERS - GEOMETRIC_ORDERS],
    /// The inputs that are in the kernel.
    pub(in crate::fitting::expansion) inputs: Vec<KernelInput>,
}

#[derive(Clone, Debug)]
pub(in crate::fitting::expansion) struct KernelInput {
    pub(in crate::fitting::expansion) input: usize,
    pub(in crate::fitting::expansion) own: SpectralParameters,
}

impl SpectralParameters {
    /// The own parameters of an input of which nothing is known but its weight.
    pub(in crate::fitting::expansion) fn starting(log_weight: f64) -> Self {
        let log_trend = KERNEL_PRIOR.trend.mean;
        Self { log_weight, log_length: 0.0, log_smoothness: 0.0, log_trend, log_breaks: Vec::new() }
    }
}

impl Hyperparameters {
    /// Equal inputs and orders, with 5% of noise and ν near 5/2.
    pub(super) fn starting(inputs: &[usize], length: f64) -> Self {
        let own = SpectralParameters::starting((1.0 / inputs.len() as f64).ln());
        Self {
            log_noise: -3.0,
            log_length: length.ln(),
            log_smoothness: 1.0,
            order_growth: 0.0,
            order_departures: Default::default(),
            inputs: inputs.iter().map(|&input| KernelInput { input, own: own.clone() }).collect(),
        }
    }

    /// An input's own parameters with the common ones added, kept where the arithmetic holds.
    pub(in crate::fitting::expansion) fn resolve(&self, own: &SpectralParameters) -> SpectralParameters {
        let bounded = |log_variance: &f64| log_variance.clamp(-40.0, 15.0);
        SpectralParameters {
            log_weight: bounded(&own.log_weight),
            log_length: (own.log_length + self.log_length).clamp(-6.0, 4.0),
            log_smoothness: (own.log_smoothness + self.log_smoothness).clamp(-3.0, 7.0),
            log_trend: bounded(&own.log_trend),
            log_breaks: own.log_breaks.iter().map(bounded).collect(),
        }
    }

    pub(super) fn relative_noise(&self) -> f64 {
        self.log_noise.clamp(-40.0, 10.0).exp()
    }

    /// τ_1, τ_2, …, which are zero beyond `max_order`.
    pub(in crate::fitting::expansion) fn order_weights(&self, max_order: usize) -> [f64; ORDERS] {
        let departure = |k: usize| k.checked_sub(GEOMETRIC_ORDERS).map_or(0.0, |k| self.order_departures[k]);
        let weight = |k: usize| (k as f64 * self.order_growth + departure(k)).clamp(-60.0, 60.0).exp();
        from_fn(|k| if k < max_order.min(self.inputs.len()) { weight(k) } else { 0.0 })
    }

    /// The largest of the inputs' prior variances.
    pub(super) fn strongest(&self) -> f64 {
        self.inputs.iter().map(|input| input.own.variance()).fold(0.0, f64::max)
    }

    /// Every number with its prior. This alone fixes their order in the optimiser's vector.
    fn entries(&mut self) -> Vec<(&mut f64, Normal)> {
        let prior = KERNEL_PRIOR;
        let mut entries = vec![
            (&mut self.log_noise, prior.noise),
            (&mut self.log_length, prior.length),
            (&mut self.log_smoothness, prior.smoothness),
            (&mut self.order_growth, prior.order_growth),
        ];
        for (departure, step) in self.order_departures.iter_mut().zip(1..) {
            entries.push((departure, Normal { mean: 0.0, sd: prior.order_departure * f64::from(step) }));
        }
        for KernelInput { own, .. } in &mut self.inputs {
            entries.push((&mut own.log_weight, prior.input_weight));
            entries.push((&mut own.log_length, prior.input_length));
            entries.push((&mut own.log_smoothness, prior.input_smoothness));
            entries.push((&mut own.log_trend, prior.trend));
            entries.extend(own.log_breaks.iter_mut().map(|share| (share, prior.breaks)));
        }
        entries
    }

    pub(super) fn to_vector(&self) -> Vec<f64> {
        self.clone().entries().into_iter().map(|(value, _)| *value).collect()
    }

    /// The prior of each number in [`Self::to_vector`].
    pub(super) fn priors(&self) -> Vec<Normal> {
        self.clone().entries().into_iter().map(|(_, prior)| prior).collect()
    }

    /// The same inputs and breaks, with the numbers of a vector.
    pub(super) fn with_vector(&self, vector: &[f64]) -> Self {
        let mut result = self.clone();
        for ((entry, _), value) in result.entries().into_iter().zip(vector) {
            *entry = *value;
        }
        result
    }
}
