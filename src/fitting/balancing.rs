//! Weights with which runs that were chosen stand for the laws, by entropy balancing.
//!
//! The weights are proportional to exp(θᵀφ), where θ gives some *traits* φ the means that they have under the laws. The
//! traits are polynomials in the rank of each input, of the prediction and of its steepness, since errors follow those.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1, s};

use super::{
    optimizer::{Evaluation, Optimizer},
    settings::BALANCING,
};
use crate::{
    Monitor, Result,
    analysis::{
        band::normal_margin,
        prediction::{gradients, means},
        sampling::fresh_rows,
    },
    data::{standardization::snap, survey::Survey},
    linalg::dot,
    surrogate::Surrogate,
};

/// Traits × runs, each with mean 0 and variance 1 under the laws.
struct Traits(Array2<f64>);

impl Traits {
    /// Adds polynomials in the rank of a quantity, whose values are first the runs' and then those under the laws.
    fn add(&mut self, values: ArrayView1<f64>, degree: usize) {
        let runs = self.0.ncols();
        let sorted = values.iter().skip(runs).copied().sorted_by(f64::total_cmp).collect_vec();
        let quantiles =
            sorted.chunks(BALANCING.points / BALANCING.quantiles).map(|own| own[own.len() / 2]).collect_vec();
        let blur = BALANCING.blur * aview1(&sorted).std(0.0) + f64::MIN_POSITIVE;
        let angle = |value: f64| {
            let sides: f64 = quantiles.iter().map(|quantile| ((value - quantile) / blur).clamp(-1.0, 1.0)).sum();
            (sides / quantiles.len() as f64).acos()
        };
        let angles = values.mapv(angle);
        for order in 1..=degree {
            let chebyshev = (&angles * order as f64).cos();
            let (own, lawful) = chebyshev.view().split_at(Axis(0), runs);
            if lawful.std(0.0) > BALANCING.least_deviation {
                let standardized = (&own - lawful.mean().expect("there are points")) / lawful.std(0.0);
                self.0.push_row(standardized.view()).expect("one value a run");
            }
        }
    }

    /// Whether so many random runs might have means as far from zero.
    fn are_balanced(&self, units: usize) -> bool {
        let bound = normal_margin(1.0 - BALANCING.false_alarm / self.0.nrows().max(1) as f64) / (units as f64).sqrt();
        self.0.rows().into_iter().all(|own| own.mean().is_some_and(|mean| mean.abs() < bound))
    }

    /// The weights have a mean of 1.
    fn evaluate(&self, theta: &[f64]) -> Option<Evaluation<Array1<f64>>> {
        let runs = self.0.ncols() as f64;
        let weights = aview1(theta).dot(&self.0).exp();
        let mean = weights.sum() / runs;
        let weights = weights / mean;
        let cost = runs * mean.ln() + BALANCING.ridge * dot(theta, theta) / 2.0;
        let gradient = self.0.dot(&weights) + BALANCING.ridge * &aview1(theta);
        cost.is_finite().then(|| Evaluation { cost, gradient: gradient.to_vec(), details: weights })
    }
}

/// One for each row of `x`, which holds so many `units`. There are none if the runs may be a sample of the laws, or if
/// they leave a part of those unexplored, which no weight could make up for.
pub(super) fn weights(
    surrogate: &dyn Surrogate,
    survey: &Survey,
    x: ArrayView2<f64>,
    units: usize,
    monitor: &Monitor,
) -> Result<Vec<f64>> {
    let used = surrogate.used_inputs();
    if !survey.blind_spots.is_empty() || !used.iter().any(|&input| survey.inputs[input].law.is_declared()) {
        return Ok(Vec::new());
    }
    let monitor = &monitor.part(0.0);
    let lawful = fresh_rows(surrogate.axes(), &used, &survey.variables, BALANCING.points);
    let both = ndarray::concatenate![Axis(0), x, lawful];
    let mut traits = Traits(Array2::zeros((0, x.nrows())));
    for &input in used.iter().take(BALANCING.inputs) {
        traits.add(
            both.column(input).mapv(|value| snap(surrogate.axes()[input].position(value))).view(),
            BALANCING.input_degree,
        );
    }
    traits.add(means(surrogate, both.view(), monitor)?.view(), BALANCING.degree);
    if traits.are_balanced(units.min(BALANCING.points)) {
        return Ok(Vec::new());
    }
    let slopes = gradients(surrogate, both.view(), monitor)? * both.slice(s![x.nrows().., ..]).std_axis(Axis(0), 0.0);
    traits.add(slopes.pow2().sum_axis(Axis(1)).sqrt().view(), BALANCING.degree);

    let optimizer = Optimizer { budget: BALANCING.evaluations, cost_scale: x.nrows() as f64, monitor };
    let weights = optimizer.minimize(vec![0.0; traits.0.nrows()], |theta| traits.evaluate(theta))?.details;
    // No one run may decide the result.
    let capped = weights.mapv_into(|weight| weight.min((x.nrows() as f64).sqrt()));
    Ok((&capped / capped.mean().expect("there are runs")).to_vec())
}
