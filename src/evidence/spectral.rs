//! One input's centred prior covariance, in its raw basis: a Matérn kernel with any smoothness ν and
//! length ℓ, written as a sum over frequencies, plus a linear trend and the axis's breaks.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis as Along};

use crate::{
    Result,
    input::axis::Axis,
    linalg::{eigh, gram, product, stack},
};

/// Frequencies grow by this factor until they are [`SPACING`] apart, which makes the period three ranges.
const GROWTH: f64 = 1.4;
const SPACING: f64 = 2.0 * PI / 3.0;

/// Logarithms of the Matérn part's variance, of ℓ and of ν, and of the trend's and each break's
/// variance relative to the Matérn part's.
pub(super) const WEIGHT: usize = 0;
pub(super) const LENGTH: usize = 1;
pub(super) const SMOOTHNESS: usize = 2;
pub(super) const TREND: usize = 3;

pub(super) struct Spectral {
    /// Centred functions × raw coefficients: the waves, then the trend and the breaks with unit variance.
    atoms: Array2<f64>,
    /// Each wave's frequency, the width of its band, and its variance under the law.
    waves: Vec<[f64; 3]>,
    /// The means of products of raw functions.
    moments: Array2<f64>,
}

/// Each row's quadratic form.
pub(super) fn quadratic_forms(rows: &Array2<f64>, matrix: &Array2<f64>) -> Array1<f64> {
    (product(rows.view(), matrix.view()) * rows).sum_axis(Along(1))
}

impl Spectral {
    pub(super) fn new(axis: &Axis) -> Self {
        let unit = |position: usize| (0..axis.size()).map(|other| f64::from(other == position)).collect_vec();
        let (mut atoms, mut bands) = (Vec::new(), Vec::new());
        if axis.is_categorical() {
            (atoms, bands) = (0..axis.intervals).map(|level| (unit(level), (0.0, 1.0))).unzip();
        } else {
            let step = |frequency: f64| (frequency * (GROWTH - 1.0)).min(SPACING);
            let frequencies = std::iter::successors(Some(0.15), |&frequency| Some(frequency + step(frequency)));
            for frequency in frequencies.take_while(|&frequency| frequency < 0.8 * PI * axis.intervals as f64) {
                for shift in [0.0, PI / 2.0] {
                    atoms.push(axis.interpolate(|s| (frequency * (s - 0.5) + shift).cos()));
                    bands.push((frequency, step(frequency / GROWTH.sqrt())));
                }
            }
        }
        atoms.push(axis.interpolate(|s| if axis.is_categorical() { 0.0 } else { s }));
        atoms.extend((axis.splines()..axis.size()).map(unit));
        let (means, moments) = axis.moments();
        atoms.iter_mut().for_each(|atom| axis.centre(atom, &means));
        let mut atoms = stack(&atoms, axis.size());
        let variances = quadratic_forms(&atoms, &moments);
        for (mut atom, variance) in atoms.rows_mut().into_iter().zip(&variances).skip(bands.len()) {
            // Scaling up a function that is constant under the law would only magnify round-off.
            atom *= if *variance > 1e-12 { variance.sqrt().recip() } else { 0.0 };
        }
        let waves = bands.iter().zip(variances).map(|(band, variance)| [band.0, band.1, variance.max(1e-30)]).collect();
        Self { atoms, waves, moments }
    }

    /// Each atom's prior variance, and for each wave the derivatives of its logarithm in ln ℓ and ln ν.
    fn variances(&self, parameters: &[f64]) -> (Vec<f64>, Vec<[f64; 2]>) {
        let (length, smoothness) = (parameters[LENGTH].exp(), parameters[SMOOTHNESS].exp());
        let (logarithms, mut slopes): (Vec<_>, Vec<_>) = (self.waves.iter())
            .map(|&[frequency, ..]| {
                let ratio = (frequency * length).powi(2) / (2.0 * smoothness);
                let fall = (smoothness + 0.5) * ratio / (1.0 + ratio);
                (-(smoothness + 0.5) * ratio.ln_1p(), [-2.0 * fall, fall - smoothness * ratio.ln_1p()])
            })
            .unzip();
        // The floor keeps subnormal numbers, which are slow, out of the products.
        let density = |(logarithm, wave): (&f64, &[f64; 3])| wave[1] * (logarithm - logarithms[0]).max(-100.0).exp();
        let densities = logarithms.iter().zip(&self.waves).map(density).collect_vec();
        let shares = densities.iter().zip(&self.waves).map(|(density, wave)| density * wave[2]).collect_vec();
        let total: f64 = shares.iter().sum();
        for which in 0..2 {
            let mean = shares.iter().zip(&slopes).map(|(share, slope)| share * slope[which]).sum::<f64>() / total;
            slopes.iter_mut().for_each(|slope| slope[which] -= mean);
        }
        let relative =
            densities.iter().map(|density| density / total).chain(parameters[TREND..].iter().map(|p| p.exp()));
        let weight = parameters[WEIGHT].exp();
        (relative.map(|variance| weight * variance).collect(), slopes)
    }

    pub(super) fn covariance(&self, parameters: &[f64]) -> Array2<f64> {
        let roots = Array1::from(self.variances(parameters).0).sqrt();
        gram((&self.atoms * &roots.insert_axis(Along(1))).t())
    }

    /// The gradient in the parameters, from that in the covariance.
    pub(super) fn gradient(&self, parameters: &[f64], in_covariance: &Array2<f64>) -> Vec<f64> {
        let (variances, slopes) = self.variances(parameters);
        let in_logarithms = (quadratic_forms(&self.atoms, in_covariance) * Array1::from(variances)).to_vec();
        let along = |which: usize| in_logarithms.iter().zip(&slopes).map(|(g, slope)| g * slope[which]).sum();
        [&[in_logarithms.iter().sum(), along(0), along(1)], &in_logarithms[slopes.len()..]].concat()
    }

    /// The covariance's eigenvalues under the law, descending, and its eigenfunctions × raw coefficients.
    pub(super) fn shapes(&self, parameters: &[f64]) -> Result<(Vec<f64>, Array2<f64>)> {
        let (values, vectors) = eigh(self.moments.view())?;
        let root = vectors * values.mapv(|value| value.max(0.0).sqrt()).insert_axis(Along(1));
        let extension = product(root.view(), self.covariance(parameters).view());
        let (values, vectors) = eigh(product(extension.view(), root.t()).view())?;
        let kept = (0..values.len()).rev().take_while(|&k| values[k] > 1e-11 * values[values.len() - 1]).collect_vec();
        let values = values.select(Along(0), &kept);
        let shapes = product(vectors.select(Along(0), &kept).view(), extension.view());
        Ok((values.to_vec(), shapes / values.insert_axis(Along(1))))
    }
}
