//! The marginal likelihood of the kernel over all terms, with its scale profiled out, and its gradient.
//!
//! For the kernel's matrix K on n rows, α = K⁻¹y and s = yᵀα / n, the cost is (n ln s + ln det K) / 2 less the log
//! prior. Its derivative in K is (K⁻¹ − ααᵀ / s) / 2.

use itertools::Itertools;
use ndarray::{Array2, aview1};
use rayon::prelude::*;

use super::{
    hyperparameters::{GEOMETRIC_ORDERS, Hyperparameters, KernelInput},
    orders::{InputKernel, OrderKernel},
};
use crate::{
    Monitor, Result,
    basis::Locations,
    fitting::sample::Sample,
    fitting::{
        expansion::{
            prior::Normal,
            settings::SCREENING,
            spectral::{Spectral, SpectralParameters},
        },
        optimizer::{Evaluation, Optimizer},
    },
    linalg::{Cholesky, dot, gram, times},
};

/// The kernel model at given hyperparameters.
pub(in crate::fitting::expansion) struct KernelFit {
    pub(in crate::fitting::expansion) hyperparameters: Hyperparameters,
    /// s, which turns the kernel into a covariance of y.
    pub(in crate::fitting::expansion) scale: f64,
    /// The noise variance.
    pub(in crate::fitting::expansion) noise: f64,
    /// K⁻¹
    pub(super) inverse: Array2<f64>,
    /// α
    pub(super) dual: Vec<f64>,
}

impl KernelFit {
    pub(super) fn leave_one_out_error(&self) -> f64 {
        self.dual.iter().zip(self.inverse.diag()).map(|(a, k)| (a / k).powi(2)).sum::<f64>() / self.dual.len() as f64
    }

    /// The typical variance of a row given the others.
    pub(in crate::fitting::expansion) fn predictive_variance(&self) -> f64 {
        self.scale / self.inverse.diag().mean().expect("there are rows")
    }
}

/// The likelihood of a sample's leading rows, for hyperparameters with the same inputs and breaks as `start`.
pub(super) struct Likelihood<'a> {
    y: &'a [f64],
    at: Locations<'a>,
    /// One for each input in the kernel.
    spectra: Vec<Spectral>,
    max_order: usize,
    start: Hyperparameters,
}

impl<'a> Likelihood<'a> {
    pub(super) fn new(sample: &'a Sample, rows: usize, max_order: usize, start: Hyperparameters) -> Self {
        let inputs = start.inputs.iter().map(|own| own.input).collect_vec();
        let spectra = inputs.par_iter().map(|&input| Spectral::new(&sample.axes[input])).collect();
        Self { y: &sample.y[..rows], at: sample.locate(0..rows, &inputs), spectra, max_order, start }
    }

    /// With at most `budget` evaluations.
    pub(super) fn maximize(&self, budget: usize, monitor: &Monitor) -> Result<Evaluation<KernelFit>> {
        // The gradient grows with the rows.
        let optimizer = Optimizer { budget, cost_scale: 3.0 + self.y.len() as f64 / 10.0, monitor };
        optimizer.minimize(self.start.to_vector(), |vector| self.evaluate(vector))
    }

    pub(super) fn evaluate(&self, vector: &[f64]) -> Option<Evaluation<KernelFit>> {
        let rows = self.y.len() as f64;
        let hyperparameters = self.start.with_vector(vector);
        let resolved = hyperparameters.inputs.iter().map(|input| hyperparameters.resolve(&input.own)).collect_vec();
        let kernel = self.kernel(&hyperparameters, &resolved);

        // The intercept's variance and the noise's are both set relative to the mean diagonal.
        let mut matrix = kernel.upper_triangle();
        let diagonal = matrix.diag().mean()?;
        let relative_noise = SCREENING.nugget + hyperparameters.relative_noise();
        matrix += diagonal;
        matrix.diag_mut().mapv_inplace(|entry| entry + relative_noise * diagonal);

        let factor = Cholesky::new(matrix)?;
        let inverse = gram(factor.inverse_root().view());
        let dual = times(inverse.view(), self.y);
        let scale = dot(self.y, &dual).max(1e-200) / rows;
        let fit = KernelFit { hyperparameters, scale, noise: relative_noise * diagonal * scale, inverse, dual };

        let mut cost = (rows * scale.ln() + factor.log_determinant()) / 2.0;
        let mut gradient = self.gradient(&fit, &kernel, &resolved, diagonal).to_vector();
        for (slope, value, Normal { mean, sd }) in itertools::izip!(&mut gradient, vector, self.start.priors()) {
            cost += ((value - mean) / sd).powi(2) / 2.0;
            *slope += (value - mean) / sd.powi(2);
        }
        let is_finite = cost.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        is_finite.then_some(Evaluation { cost, gradient, details: fit })
    }

    fn kernel(&self, hyperparameters: &Hyperparameters, resolved: &[SpectralParameters]) -> OrderKernel<'_> {
        let of_input = |(k, &KernelInput { input, .. }): (usize, &KernelInput)| InputKernel {
            axis: &self.at.axes[input],
            stencils: &self.at.stencils[input],
            covariance: self.spectra[k].covariance(&resolved[k]),
        };
        OrderKernel {
            inputs: hyperparameters.inputs.par_iter().enumerate().map(of_input).collect(),
            weights: hyperparameters.order_weights(self.max_order),
            rows: self.y.len(),
        }
    }

    /// The gradient of the cost without its prior. `diagonal` is the mean of the `kernel`'s.
    fn gradient(
        &self,
        fit: &KernelFit,
        kernel: &OrderKernel,
        resolved: &[SpectralParameters],
        diagonal: f64,
    ) -> Hyperparameters {
        let mut in_kernel = fit.inverse.clone();
        for (mut row, own) in in_kernel.rows_mut().into_iter().zip(&fit.dual) {
            row.zip_mut_with(&aview1(&fit.dual), |entry, other| *entry = (*entry - own / fit.scale * other) / 2.0);
        }
        // Each diagonal entry also moves the intercept's variance and the noise's.
        let noise = fit.hyperparameters.relative_noise();
        let trace = in_kernel.diag().sum();
        let through_mean = (in_kernel.sum() + (SCREENING.nugget + noise) * trace) / self.y.len() as f64;
        in_kernel.diag_mut().mapv_inplace(|entry| entry + through_mean);

        let in_parts = kernel.gradient(&in_kernel);
        let of_input = |(k, &KernelInput { input, .. }): (usize, &KernelInput)| KernelInput {
            input,
            own: self.spectra[k].gradient(&resolved[k], &in_parts.covariances[k]),
        };
        let inputs: Vec<_> = fit.hyperparameters.inputs.par_iter().enumerate().map(of_input).collect();
        let in_log_orders =
            in_parts.weights.iter().zip(kernel.weights).map(|(slope, weight)| slope * weight).collect_vec();
        Hyperparameters {
            log_noise: trace * noise * diagonal,
            log_length: inputs.iter().map(|input| input.own.log_length).sum(),
            log_smoothness: inputs.iter().map(|input| input.own.log_smoothness).sum(),
            order_growth: in_log_orders.iter().enumerate().map(|(k, slope)| k as f64 * slope).sum(),
            order_departures: std::array::from_fn(|k| in_log_orders[GEOMETRIC_ORDERS + k]),
            inputs,
        }
    }
}
