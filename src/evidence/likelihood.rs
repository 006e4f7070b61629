//! The marginal likelihood of the all-orders kernel, with its scale profiled out, and its maximiser.

use std::cell::RefCell;

use argmin::{
    core::{CostFunction, Executor, Gradient},
    solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS},
};
use itertools::Itertools;
use ndarray::{Array2, Axis, aview1};
use rayon::prelude::*;

use super::{
    orders::{Factor, ORDERS, OrderKernel},
    sample::Sample,
    spectral::{LENGTH, SMOOTHNESS, Spectral, TREND, WEIGHT},
};
use crate::{
    Error, Monitor, Result,
    linalg::{Cholesky, dot, gram, times},
    model::expansion::Points,
};

/// The least noise variance, relative to the kernel's diagonal.
const NUGGET: f64 = 1e-10;
/// The search stops when this many evaluations have gained less than [`STALL_GAIN`] nats.
const STALL: usize = 6;
const STALL_GAIN: f64 = 0.3;

/// Positions among the shared parameters, which also hold a common ln ℓ and ln ν.
const NOISE: usize = 0;
const GROWTH: usize = 3;
/// From here on: how ln τ_3, ln τ_4, … depart from geometric growth.
const DEPARTURES: usize = 4;
const SHARED: usize = DEPARTURES + ORDERS - 2;

#[derive(Clone)]
pub(super) struct Hyperparameters {
    shared: Vec<f64>,
    /// The inputs in the kernel, each with its parameters. Those for ℓ and ν add to the common ones.
    pub(super) inputs: Vec<(usize, Vec<f64>)>,
}

impl Hyperparameters {
    pub(super) fn new(inputs: &[usize], length: f64) -> Self {
        let mut shared = vec![0.0; SHARED];
        (shared[NOISE], shared[LENGTH], shared[SMOOTHNESS]) = (-3.0, length.ln(), 1.0);
        let weight = (1.0 / inputs.len() as f64).ln();
        Self { shared, inputs: inputs.iter().map(|&input| (input, Self::of_new_input(weight))).collect() }
    }

    pub(super) fn of_new_input(log_weight: f64) -> Vec<f64> {
        vec![log_weight, 0.0, 0.0, -1.0]
    }

    /// The parameters of an input that returns to the kernel, at a length short enough to see what was missed.
    pub(super) fn of_revived_input(&self, log_weight: f64) -> Vec<f64> {
        let mut own = Self::of_new_input(log_weight);
        own[LENGTH] = (0.3f64.ln() - self.shared[LENGTH]).min(0.0);
        own
    }

    /// An input's parameters as [`Spectral`] takes them.
    pub(super) fn resolve(&self, own: &[f64]) -> Vec<f64> {
        let mut parameters = own.iter().map(|value| value.clamp(-40.0, 15.0)).collect_vec();
        parameters[LENGTH] = (own[LENGTH] + self.shared[LENGTH]).clamp(-6.0, 4.0);
        parameters[SMOOTHNESS] = (own[SMOOTHNESS] + self.shared[SMOOTHNESS]).clamp(-3.0, 7.0);
        parameters
    }

    pub(super) fn order_weights(&self, max_order: usize) -> [f64; ORDERS] {
        let departure = |k: usize| if k < 2 { 0.0 } else { self.shared[DEPARTURES + k - 2] };
        let weight = |k: usize| (k as f64 * self.shared[GROWTH] + departure(k)).clamp(-60.0, 60.0).exp();
        std::array::from_fn(|k| if k < max_order.min(self.inputs.len()) { weight(k) } else { 0.0 })
    }

    fn flatten(&self) -> Vec<f64> {
        self.shared.iter().chain(self.inputs.iter().flat_map(|input| &input.1)).copied().collect()
    }

    fn with(&self, flat: &[f64]) -> Self {
        let mut result = self.clone();
        let slots = result.shared.iter_mut().chain(result.inputs.iter_mut().flat_map(|input| &mut input.1));
        slots.zip(flat).for_each(|(slot, value)| *slot = *value);
        result
    }

    /// The mean and standard deviation of each flat parameter's normal prior. They favour a length near
    /// 0.6 ranges and ν near 5/2: a freer smoothness fitted the runs better and predicted worse.
    fn prior(&self) -> Vec<(f64, f64)> {
        let mut prior = vec![(-4.0, 8.0), (-0.5, 1.5), (0.95, 0.4), (0.0, 2.0)];
        prior.extend((1..=ORDERS - 2).map(|step| (0.0, 0.6 * step as f64)));
        for (_, own) in &self.inputs {
            prior.extend([(-2.0, 6.0), (0.0, 0.8), (0.0, 0.4), (-1.0, 1.2)]);
            prior.extend(own[TREND + 1..].iter().map(|_| (0.0, 5.0)));
        }
        prior
    }
}

/// The kernel model at given hyperparameters.
#[derive(Clone)]
pub(super) struct Evaluation {
    pub(super) hyperparameters: Hyperparameters,
    /// Minus the logarithm of the posterior density, up to a constant.
    pub(super) cost: f64,
    gradient: Vec<f64>,
    /// The factor that turns the kernel into a covariance of y, and the noise variance.
    pub(super) scale: f64,
    pub(super) noise: f64,
    /// K⁻¹ and K⁻¹y.
    pub(super) inverse: Array2<f64>,
    pub(super) dual: Vec<f64>,
}

impl Evaluation {
    pub(super) fn leave_one_out_error(&self) -> f64 {
        self.dual.iter().zip(self.inverse.diag()).map(|(a, k)| (a / k).powi(2)).sum::<f64>() / self.dual.len() as f64
    }
}

pub(super) struct Likelihood<'a> {
    sample: &'a Sample,
    points: Points,
    spectra: Vec<Spectral>,
    max_order: usize,
    monitor: &'a Monitor,
    start: Hyperparameters,
    budget: usize,
    search: RefCell<Progress>,
}

#[derive(Default)]
struct Progress {
    best: Option<Evaluation>,
    /// The least cost after each evaluation.
    history: Vec<f64>,
    /// The last point, cost and gradient: the optimiser asks for the two separately.
    last: (Vec<f64>, f64, Vec<f64>),
}

/// Maximises the likelihood of the first `rows` rows, with at most `budget` evaluations.
pub(super) fn maximize(
    sample: &Sample,
    rows: usize,
    max_order: usize,
    start: Hyperparameters,
    budget: usize,
    monitor: &Monitor,
) -> Result<Evaluation> {
    let wanted = (0..sample.axes.len()).map(|input| start.inputs.iter().any(|own| own.0 == input)).collect_vec();
    let spectra = start.inputs.par_iter().map(|own| Spectral::new(&sample.axes[own.0])).collect();
    let (points, flat, search) = (sample.points(0..rows, &wanted), start.flatten(), RefCell::default());
    let likelihood = Likelihood { sample, points, spectra, max_order, monitor, start, budget, search };
    // However the optimiser ends, the best point that it saw is the result. The monitor remembers a cancellation.
    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 20);
    let _ = Executor::new(&likelihood, solver).configure(|state| state.param(flat)).ctrlc(false).run();
    monitor.check()?;
    let search = likelihood.search.into_inner();
    monitor.log(format_args!("kernel: {} evaluations, cost {:?}", search.history.len(), search.history.last()))?;
    search.best.ok_or(Error::Numerical("marginal likelihood"))
}

impl Likelihood<'_> {
    fn evaluate(&self, flat: &[f64]) -> Option<Evaluation> {
        let (hyperparameters, rows) = (self.start.with(flat), self.points.count);
        let resolved = hyperparameters.inputs.iter().map(|own| hyperparameters.resolve(&own.1)).collect_vec();
        let (sample, points, spectra) = (self.sample, &self.points, &self.spectra);
        let factor = |(k, &(input, _)): (usize, &(usize, Vec<f64>))| Factor {
            axis: &sample.axes[input],
            stencils: &points.stencils[input],
            covariance: spectra[k].covariance(&resolved[k]),
        };
        let factors = hyperparameters.inputs.par_iter().enumerate().map(factor).collect();
        let kernel = OrderKernel { factors, weights: hyperparameters.order_weights(self.max_order), rows };
        let mut matrix = kernel.upper_triangle();
        // The intercept's variance and the noise's are both set relative to the mean diagonal.
        let (diagonal, noise) = (matrix.diag().mean()?, flat[NOISE].clamp(-40.0, 10.0).exp());
        matrix += diagonal;
        matrix.diag_mut().mapv_inplace(|entry| entry + (NUGGET + noise) * diagonal);
        let factor = Cholesky::new(matrix)?;
        let (inverse, y) = (gram(factor.inverse_root().view()), &sample.y[..rows]);
        let dual = times(inverse.view(), y);
        let scale = dot(y, &dual).max(1e-200) / rows as f64;
        let mut cost = (rows as f64 * scale.ln() + factor.log_determinant()) / 2.0;

        let mut in_kernel = inverse.clone();
        for (mut row, own) in in_kernel.axis_iter_mut(Axis(0)).zip(&dual) {
            row.zip_mut_with(&aview1(&dual), |entry, other| *entry = (*entry - own / scale * other) / 2.0);
        }
        let trace = in_kernel.diag().sum();
        let through_diagonal = (in_kernel.sum() + (NUGGET + noise) * trace) / rows as f64;
        in_kernel.diag_mut().mapv_inplace(|entry| entry + through_diagonal);
        let parts = kernel.gradient(&in_kernel);
        let own: Vec<_> = (0..spectra.len())
            .into_par_iter()
            .map(|k| spectra[k].gradient(&resolved[k], &parts.covariances[k]))
            .collect();
        let in_orders = (0..ORDERS).map(|k| parts.weights[k] * kernel.weights[k]).collect_vec();
        let common = |which: usize| own.iter().map(|gradient| gradient[which]).sum();
        let growth = in_orders.iter().enumerate().map(|(k, slope)| k as f64 * slope).sum();
        let shared = [trace * noise * diagonal, common(LENGTH), common(SMOOTHNESS), growth];
        let mut gradient = [&shared, &in_orders[2..], &own.concat()].concat();
        for ((slope, value), (mean, deviation)) in gradient.iter_mut().zip(flat).zip(hyperparameters.prior()) {
            cost += ((value - mean) / deviation).powi(2) / 2.0;
            *slope += (value - mean) / deviation.powi(2);
        }
        let noise = (NUGGET + noise) * diagonal * scale;
        let finite = cost.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        finite.then_some(Evaluation { hyperparameters, cost, gradient, scale, noise, inverse, dual })
    }

    /// The cost and gradient, scaled so that the optimiser's first step is modest. An error ends the search.
    fn visit(&self, flat: &[f64]) -> std::result::Result<(f64, Vec<f64>), argmin::core::Error> {
        let Progress { best, history, last } = &mut *self.search.borrow_mut();
        if last.0 != flat {
            self.monitor.check()?;
            let stalled = history.len() > STALL + 2
                && history[history.len() - 1 - STALL] - history[history.len() - 1] < STALL_GAIN;
            if history.len() >= self.budget || stalled {
                return Err(argmin::core::Error::msg("the search is over"));
            }
            let unit = 3.0 + self.points.count as f64 / 10.0;
            let worst = || (last.1 + 100.0, last.2.iter().map(|slope| -slope).collect());
            let evaluation = self.evaluate(flat);
            let scaled = |found: &Evaluation| (found.cost / unit, found.gradient.iter().map(|g| g / unit).collect());
            let (cost, gradient) = evaluation.as_ref().map_or_else(worst, scaled);
            *last = (flat.to_vec(), cost, gradient);
            *best = best.take().into_iter().chain(evaluation).min_by(|a, b| a.cost.total_cmp(&b.cost));
            history.push(best.as_ref().ok_or(Error::Numerical("marginal likelihood"))?.cost);
        }
        Ok((last.1, last.2.clone()))
    }
}

impl CostFunction for &Likelihood<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, flat: &Vec<f64>) -> std::result::Result<f64, argmin::core::Error> {
        Ok(self.visit(flat)?.0)
    }
}

impl Gradient for &Likelihood<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, flat: &Vec<f64>) -> std::result::Result<Vec<f64>, argmin::core::Error> {
        Ok(self.visit(flat)?.1)
    }
}

/// An input's whole prior variance, in the kernel's units.
pub(super) fn input_weight(own: &[f64]) -> f64 {
    own[WEIGHT].exp() * (1.0 + own[TREND..].iter().map(|share| share.exp()).sum::<f64>())
}
