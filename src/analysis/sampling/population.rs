//! Weighted points that stand for the laws, with the response at each.

use ndarray::{Array1, Array2, s};

use super::{Sampler, Tail, mixture::Mixture};
use crate::{
    Monitor, Result,
    analysis::prediction::{functions, means},
    surrogate::Surrogate,
};

const POINTS: usize = 1 << 14;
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

impl Sampler {
    /// Points × marginals, of which most lie in or near these tails if there are any, and their weights.
    pub(in crate::analysis) fn weighted_scores(
        &self,
        surrogate: &dyn Surrogate,
        tails: &[Tail],
        (count, seed): (usize, u32),
        monitor: &Monitor,
    ) -> Result<(Array2<f64>, Array1<f64>)> {
        let tails = tails.iter().filter(|_| !self.marginals.is_empty());
        let particles = tails.map(|tail| tail.particles(surrogate, self, &monitor.part(0.0)));
        let mixture = Mixture::towards(&particles.collect::<Result<Vec<_>>>()?, self.marginals.len());
        let scores = mixture.sample(self, count, seed);
        let weights = mixture.ratios(scores.view()).recip();
        Ok((scores, weights))
    }
}

impl Population {
    /// It resolves these tails, however rare they are.
    pub(crate) fn new(surrogate: &dyn Surrogate, sampler: &Sampler, tails: &[Tail], monitor: &Monitor) -> Result<Self> {
        let (scores, weights) = sampler.weighted_scores(surrogate, tails, (POINTS, 0), monitor)?;
        let x = sampler.rows_at(scores.view());
        let monitor = monitor.part(0.5);
        let functions = functions(surrogate, x.slice(s![..DRAWN_POINTS, ..]), &monitor)?;
        let others = means(surrogate, x.slice(s![DRAWN_POINTS.., ..]), &monitor)?;
        let values = functions.row(0).into_iter().chain(&others).copied().collect();
        Ok(Self { scores, weights, values, functions })
    }
}
