//! Independent normal priors on a kernel's hyperparameters, as one flat vector: the logarithms of the inputs' scales,
//! the weights, each step's offset, height and load, and the logarithm of the noise variance.
//!
//! The optimiser works on *scores*: departures from the means, in standard deviations.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{
    likelihood::Slopes,
    settings::{Kind, SCALES, SHAPE},
};
use crate::{
    basis::Features,
    linalg::{mean_square, norm, product},
    surrogate::kernel::{Embedded, Embedding, Step},
};

/// No scale is so large that distances lose their precision.
const MAX_LOG: f64 = 9.0;

#[derive(Clone)]
pub(super) struct Hyperparameters {
    pub(super) embedding: Embedding,
    /// Relative to the process's variance.
    pub(super) noise: f64,
}

#[derive(Clone, Default)]
pub(super) struct Prior {
    /// Each linear feature, and which of the scales it has.
    scaled: Vec<(usize, usize)>,
    scales: usize,
    /// Of the weights.
    shape: (usize, usize),
    steps: usize,
    means: Vec<f64>,
    sds: Vec<f64>,
    /// Where the search begins.
    pub(super) start: Vec<f64>,
}

impl Prior {
    fn push(&mut self, mean: f64, sd: f64, start: f64) {
        self.means.push(mean);
        self.sds.push(sd);
        self.start.push(start);
    }

    /// Begins with scales for some of the inputs, each given by its number and its mean logarithm.
    fn with_scales(features: &Features, inputs: impl Iterator<Item = (usize, f64)>, sd: f64) -> Self {
        let spans = features.spans().collect_vec();
        let mut prior = Self::default();
        for (input, mean) in inputs {
            let (own, span) = &spans[input];
            let linear = span.clone().filter(|feature| own.degree(feature - span.start) == 1);
            prior.scaled.extend(linear.map(|feature| (feature, prior.scales)));
            prior.scales += 1;
            prior.push(mean, sd, 0.0);
        }
        prior
    }

    /// Of the first stage.
    pub(super) fn of_scales(features: &Features) -> Self {
        let count = features.inputs.len();
        let mean = SCALES.mean - (count as f64 / SCALES.few_inputs).max(1.0).ln() / 2.0;
        let mut prior = Self::with_scales(features, (0..count).map(|input| (input, mean)), SCALES.sd);
        prior.shape = (features.len(), 1);
        for _ in 0..features.len() {
            prior.push(0.0, 0.0, 0.0);
        }
        prior.push(SCALES.noise_mean, SCALES.noise_sd, 0.0);
        prior
    }

    /// Of the second stage, from the first one's best scores.
    pub(super) fn of_shape(&self, scores: &[f64], features: &Features, kind: &Kind, rng: &mut impl Rng) -> Self {
        let found = self.values(scores);
        let strongest = (0..self.scales).k_largest_by(SCALES.max_inputs, |&a, &b| found[a].total_cmp(&found[b]));
        let kept = strongest.sorted().collect_vec();
        let shifted = kept.iter().map(|&input| (input, found[input] + SHAPE.scale_shift));
        let mut prior = Self::with_scales(features, shifted, SHAPE.scale_sd);

        let scales = kept.iter().map(|&input| found[input].min(MAX_LOG).exp()).collect_vec();
        let floor = SHAPE.floor * mean_square(&scales);
        let scales = scales.iter().map(|scale| (scale * scale + floor).sqrt()).collect_vec();
        let spans = features.spans().collect_vec();
        let mut relevances = vec![0.0; features.len()];
        for (&input, scale) in kept.iter().zip(&scales) {
            let (own, span) = &spans[input];
            for (k, relevance) in relevances[span.clone()].iter_mut().enumerate() {
                *relevance = scale * kind.curvature.powi(own.degree(k) as i32 - 1);
            }
        }
        // A sum of the features with weights of `relevances` times this has unit variance.
        let unit = 12f64.sqrt() / norm(&scales);
        let mut columns = vec![SHAPE.direction; kind.directions];
        columns.extend(vec![kind.steepness * unit; kind.steps]);

        let mut random = || SHAPE.start * rng.sample::<f64, _>(StandardNormal);
        for relevance in relevances {
            for column in &columns {
                prior.push(0.0, relevance * column, if relevance > 0.0 { random() } else { 0.0 });
            }
            prior.push(0.0, relevance * kind.modulation * unit, 0.0);
        }
        for _ in 0..kind.steps {
            prior.push(0.0, SHAPE.offset, random());
            prior.push(0.0, SHAPE.height * norm(&scales), 1.0);
            prior.push(0.0, kind.modulation, 0.0);
        }
        prior.push(found[found.len() - 1], SHAPE.noise_sd, 0.0);
        Self { shape: (features.len(), columns.len() + 1), steps: kind.steps, ..prior }
    }

    fn values(&self, scores: &[f64]) -> Vec<f64> {
        izip!(&self.means, &self.sds, scores).map(|(mean, sd, score)| mean + sd * score).collect()
    }

    pub(super) fn hyperparameters(&self, scores: &[f64]) -> Hyperparameters {
        let values = self.values(scores);
        let (log_scales, rest) = values.split_at(self.scales);
        let (weights, rest) = rest.split_at(self.shape.0 * self.shape.1);
        let (steps, log_noise) = rest.split_at(3 * self.steps);
        let embedding = Embedding {
            scaled: self
                .scaled
                .iter()
                .map(|&(feature, scale)| (feature, log_scales[scale].min(MAX_LOG).exp()))
                .collect(),
            weights: Array2::from_shape_vec(self.shape, weights.to_vec()).expect("that shape"),
            steps: steps.iter().tuples().map(|(&offset, &height, &load)| Step { offset, height, load }).collect(),
        };
        Hyperparameters { embedding, noise: log_noise[0].min(MAX_LOG).exp() }
    }

    /// The derivatives in the scores, from those in the points that `chosen` makes of rows × `features`.
    pub(super) fn gradient(
        &self,
        chosen: &Hyperparameters,
        features: ArrayView2<f64>,
        at: &Embedded,
        slopes: &Slopes,
    ) -> Array1<f64> {
        let Slopes { points: partials, noise } = slopes;
        let mut gradient = vec![0.0; self.scales];
        for (&(_, scale), in_z, z) in izip!(&self.scaled, partials.z.columns(), at.points.z.columns()) {
            gradient[scale] += in_z.dot(&z);
        }
        let in_sums = chosen.embedding.in_sums(at, partials);
        gradient.extend(product(features.t(), in_sums.view()));
        let in_offsets = in_sums.slice(s![.., chosen.embedding.directions()..]).sum_axis(Axis(0));
        let in_steps = partials.z.slice(s![.., partials.z.ncols() - self.steps..]);
        for (in_offset, in_z, t) in izip!(in_offsets, in_steps.columns(), at.steps.columns()) {
            gradient.extend([in_offset, in_z.dot(&t), in_sums.column(in_sums.ncols() - 1).dot(&t)]);
        }
        gradient.push(noise * chosen.noise);
        gradient.iter().zip(&self.sds).map(|(slope, sd)| slope * sd).collect()
    }
}
