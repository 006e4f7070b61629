//! Weighted points that stand for the laws, with the response at each.

use ndarray::{Array1, Array2, s};

use super::{MAX_POINTS, Mixture, Sampler, Tail};
use crate::{
    Monitor, Result,
    analysis::prediction::{functions, means},
    data::bounds::Bounds,
    surrogate::Surrogate,
};

const POINTS: usize = 1 << 14;
/// A tail gets all the points that there are if the draws differ by less than this share of the response's range.
const PRECISE: f64 = 0.003;
/// The draws, which only set intervals, are taken at so many leading points.
const DRAWN_POINTS: usize = 1 << 12;

#[derive(Clone, Debug)]
pub(crate) struct Population {
    /// Points × marginals.
    pub(crate) scores: Array2<f64>,
    /// The density of the laws over that from which the points were taken. Their mean is about 1.
    pub(crate) weights: Array1<f64>,
    pub(crate) values: Array1<f64>,
    /// Functions × leading points: the posterior mean, and then that plus each draw.
    pub(crate) functions: Array2<f64>,
}

impl Population {
    /// It resolves these tails, however rare they are.
    pub(crate) fn new(surrogate: &dyn Surrogate, sampler: &Sampler, tails: &[Tail], monitor: &Monitor) -> Result<Self> {
        let mixture = Mixture::towards(tails, surrogate, sampler, monitor)?;
        let monitor = monitor.part(0.5);
        let leading = sampler.rows_at(mixture.sample(sampler, DRAWN_POINTS, 0).view());
        let functions = functions(surrogate, leading.view(), &monitor)?;
        let spread = (&functions - &functions.row(0)).abs().mean().expect("there are points");
        let is_precise = spread < PRECISE * Bounds::of(functions.row(0)).width();

        let scores = mixture.sample(sampler, if is_precise && !tails.is_empty() { MAX_POINTS } else { POINTS }, 0);
        let weights = mixture.weights(scores.view());
        let others = means(surrogate, sampler.rows_at(scores.slice(s![DRAWN_POINTS.., ..])).view(), &monitor)?;
        let values = functions.row(0).into_iter().chain(&others).copied().collect();
        Ok(Self { scores, weights, values, functions })
    }
}
