//! A mixture of normal laws of the scores, from which tails are sampled more often than they occur.
//!
//! Its components have at least the unit variance, and one is the laws themselves, so no weight can be large.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::{Sampler, Tail, node_at, sobol};
use crate::{
    Monitor, Result,
    linalg::{product, running_sums},
    surrogate::Surrogate,
};

const MAX_MODES: usize = 12;
const EM_STEPS: usize = 10;
/// Particles share their ancestors, so about this many count as one.
const RELATED_PARTICLES: f64 = 4.0;
/// The share of the points that follow the laws, and that follow a widened law, which reaches tails that only some draws have.
const PLAIN_SHARE: f64 = 0.2;
const WIDE_SHARE: f64 = 0.15;
/// How far towards a mode a component lies, and its share. The nearer ones serve draws whose tail is larger.
const APPROACHES: [(f64, f64); 3] = [(1.0, 0.45), (0.8, 0.12), (0.55, 0.08)];

#[derive(Clone)]
pub(crate) struct Mixture {
    /// Components × marginals.
    centres: Array2<f64>,
    deviations: Array1<f64>,
    shares: Array1<f64>,
}

impl Mixture {
    fn of_unit_variance(centres: Array2<f64>, shares: Array1<f64>) -> Self {
        Self { deviations: Array1::ones(shares.len()), centres, shares }
    }

    /// Most of it lies in or near these tails. Without any, it is the laws.
    pub(crate) fn towards(
        tails: &[Tail],
        surrogate: &dyn Surrogate,
        sampler: &Sampler,
        monitor: &Monitor,
    ) -> Result<Self> {
        let marginals = sampler.marginals.len();
        let tails = if marginals == 0 { &[] } else { tails };
        let mut mixture = Self::of_unit_variance(Array2::zeros((1, marginals)), Array1::from(vec![PLAIN_SHARE]));
        for tail in tails {
            let modes = Self::fitted(tail.particles(surrogate, sampler, &monitor.part(0.0))?.view());
            // A minor mode gets more than its share, which the particles know only roughly.
            let roots = modes.shares.sqrt();
            for (approach, share) in APPROACHES {
                for (centre, root) in modes.centres.rows().into_iter().zip(&roots) {
                    mixture.push(&centre * approach, 1.0, share * root / roots.sum() / tails.len() as f64);
                }
            }
        }
        if !tails.is_empty() {
            // It lies about as many standard deviations from the laws however many marginals there are.
            mixture.push(Array1::zeros(marginals), 1.0 + (2.0 / marginals as f64).sqrt(), WIDE_SHARE);
        }
        mixture.shares /= mixture.shares.sum();
        Ok(mixture)
    }

    fn push(&mut self, centre: Array1<f64>, deviation: f64, share: f64) {
        self.centres.push_row(centre.view()).expect("a score for each marginal");
        self.deviations = self.deviations.iter().copied().chain([deviation]).collect();
        self.shares = self.shares.iter().copied().chain([share]).collect();
    }

    /// Modes are added where the particles are least well covered, for as long as that pays by Schwarz's criterion.
    fn fitted(particles: ArrayView2<f64>) -> Self {
        let mean = particles.mean_axis(Axis(0)).expect("there are particles");
        let mut best = Self::of_unit_variance(mean.insert_axis(Axis(0)), Array1::ones(1));
        let independent = particles.nrows() as f64 / RELATED_PARTICLES;
        let penalty = RELATED_PARTICLES * (particles.ncols() + 1) as f64 / 2.0 * independent.ln();
        while best.shares.len() < MAX_MODES {
            let covers = best.ratios(particles).ln();
            let least = covers.iter().position_min_by(|a, b| a.total_cmp(b)).expect("there are particles");
            let mut next = best.clone();
            next.push(particles.row(least).to_owned(), 1.0, 1.0 / best.shares.len() as f64);
            for _ in 0..EM_STEPS {
                next = next.improved(particles);
            }
            if next.ratios(particles).ln().sum() - covers.sum() <= penalty {
                break;
            }
            best = next;
        }
        best
    }

    /// One step of expectation and maximisation.
    fn improved(&self, particles: ArrayView2<f64>) -> Self {
        let parts = self.parts(particles);
        let memberships = &parts / &parts.sum_axis(Axis(0));
        let sizes = memberships.sum_axis(Axis(1)) + f64::EPSILON;
        let centres = product(memberships.view(), particles) / sizes.view().insert_axis(Axis(1));
        Self::of_unit_variance(centres, sizes / particles.nrows() as f64)
    }

    /// Components × points: each one's share times its density, over the density of the laws.
    fn parts(&self, scores: ArrayView2<f64>) -> Array2<f64> {
        let squares = scores.map_axis(Axis(1), |point| point.dot(&point));
        let mut parts = product(self.centres.view(), scores.t());
        for (mut parts, centre, deviation, share) in
            itertools::izip!(parts.rows_mut(), self.centres.rows(), &self.deviations, &self.shares)
        {
            let constant = share.ln() - scores.ncols() as f64 * deviation.ln();
            let own = centre.dot(&centre);
            parts.zip_mut_with(&squares, |part, square| {
                let distance = (square - 2.0 * *part + own) / (deviation * deviation);
                *part = (constant + (square - distance) / 2.0).clamp(-600.0, 600.0).exp();
            });
        }
        parts
    }

    /// Its density over that of the laws, at each point.
    fn ratios(&self, scores: ArrayView2<f64>) -> Array1<f64> {
        self.parts(scores).sum_axis(Axis(0))
    }

    /// Those with which its points stand for the laws.
    pub(crate) fn weights(&self, scores: ArrayView2<f64>) -> Array1<f64> {
        self.ratios(scores).recip()
    }

    /// Points × marginals. Any leading power of two of them is evenly spread.
    pub(crate) fn sample(&self, sampler: &Sampler, count: usize, seed: u32) -> Array2<f64> {
        let mut scores = sampler.scores(count, seed);
        let cumulative = running_sums(&self.shares).collect_vec();
        for (point, mut scores) in scores.rows_mut().into_iter().enumerate() {
            let component = node_at(&cumulative, sobol(point, scores.len(), seed));
            scores *= self.deviations[component];
            scores += &self.centres.row(component);
        }
        scores
    }
}
