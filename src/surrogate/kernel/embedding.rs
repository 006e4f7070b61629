//! A kernel's own coordinates z, and its amplitude a, as functions of the inputs' features φ:
//!
//! z = \[e ∘ φ, Wᵀφ, h ∘ t\] and ln a = wᵀφ + lᵀt, where t = tanh(Uᵀφ + b).
//!
//! These are scaled inputs, *directions* and *soft steps*. The kernel stretches where a step is steep.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use super::Points;
use crate::linalg::product;

/// The logarithm of the amplitude stays within this of zero.
const MAX_LOG_AMPLITUDE: f64 = 8.0;

#[derive(Clone, Debug)]
pub(crate) struct Embedding {
    /// The features that are coordinates themselves, each with its factor e.
    pub(crate) scaled: Vec<(usize, f64)>,
    /// Features × the columns of W, then of U, and then w.
    pub(crate) weights: Array2<f64>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// b
    pub(crate) offset: f64,
    /// h
    pub(crate) height: f64,
    /// l
    pub(crate) load: f64,
}

pub(crate) struct Embedded {
    pub(crate) points: Points,
    /// Points × steps: t.
    pub(crate) steps: Array2<f64>,
}

/// The derivatives of some function at each point.
pub(crate) struct Partials {
    /// Points × coordinates.
    pub(crate) z: Array2<f64>,
    pub(crate) log_amplitude: Array1<f64>,
}

impl Embedding {
    pub(crate) fn directions(&self) -> usize {
        self.weights.ncols() - self.steps.len() - 1
    }

    pub(crate) fn coordinates(&self) -> usize {
        self.scaled.len() + self.weights.ncols() - 1
    }

    /// Of rows × features.
    pub(crate) fn embed(&self, features: ArrayView2<f64>) -> Embedded {
        let sums = product(features, self.weights.view());
        let directions = self.directions();
        let mut z = Array2::zeros((features.nrows(), self.coordinates()));
        let mut steps = Array2::zeros((features.nrows(), self.steps.len()));
        let mut amplitudes = sums.column(sums.ncols() - 1).to_owned();
        for (features, sums, z, steps, amplitude) in
            izip!(features.rows(), sums.rows(), z.rows_mut(), steps.rows_mut(), &mut amplitudes)
        {
            let sums = sums.to_slice().expect("row-major");
            let (scaled, z) = z.into_slice().expect("row-major").split_at_mut(self.scaled.len());
            for (z, &(feature, factor)) in scaled.iter_mut().zip(&self.scaled) {
                *z = factor * features[feature];
            }
            z[..directions].copy_from_slice(&sums[..directions]);
            for (z, t, sum, step) in izip!(&mut z[directions..], steps, &sums[directions..], &self.steps) {
                // tanh, at a third of its cost.
                *t = 1.0 - 2.0 / (1.0 + (2.0 * (sum + step.offset)).exp());
                *z = step.height * *t;
                *amplitude += step.load * *t;
            }
            *amplitude = amplitude.clamp(-MAX_LOG_AMPLITUDE, MAX_LOG_AMPLITUDE).exp();
        }
        Embedded { points: Points::new(z, amplitudes), steps }
    }

    /// Points × the columns of `weights`: the derivatives in each column's weighted sum of the features.
    pub(crate) fn in_sums(&self, at: &Embedded, partials: &Partials) -> Array2<f64> {
        let is_free = |amplitude: f64| f64::from(amplitude.ln().abs() < MAX_LOG_AMPLITUDE - 1e-9);
        let in_amplitude = at.points.amplitudes.mapv(is_free) * &partials.log_amplitude;
        let mut in_sums = Array2::zeros((at.points.len(), self.weights.ncols()));
        in_sums.slice_mut(s![.., ..-1]).assign(&partials.z.slice(s![.., self.scaled.len()..]));
        in_sums.slice_mut(s![.., -1]).assign(&in_amplitude);
        let of_steps = in_sums.axis_iter_mut(Axis(1)).skip(self.directions());
        for (partials, steps, step) in izip!(of_steps, at.steps.columns(), &self.steps) {
            for (partial, t, in_amplitude) in izip!(partials, steps, &in_amplitude) {
                *partial = (*partial * step.height + in_amplitude * step.load) * (1.0 - t * t);
            }
        }
        in_sums
    }

    /// Points × features.
    pub(super) fn in_features(&self, at: &Embedded, partials: &Partials) -> Array2<f64> {
        let mut in_features = product(self.in_sums(at, partials).view(), self.weights.t());
        for (&(feature, factor), in_z) in self.scaled.iter().zip(partials.z.columns()) {
            in_features.column_mut(feature).scaled_add(factor, &in_z);
        }
        in_features
    }

    /// The sum of the squares with which each feature moves z, which is zero if it has no effect.
    pub(crate) fn strengths(&self) -> Array1<f64> {
        let mut strengths = self.weights.map_axis(Axis(1), |weights: ArrayView1<f64>| weights.dot(&weights));
        for &(feature, factor) in &self.scaled {
            strengths[feature] += factor * factor;
        }
        strengths
    }

    pub(crate) fn is_sound(&self, features: usize) -> bool {
        self.weights.nrows() == features
            && self.weights.ncols() > self.steps.len()
            && self.scaled.iter().all(|&(feature, _)| feature < features)
    }
}
