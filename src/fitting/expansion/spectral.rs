//! One input's centred prior covariance, in its raw basis: a Matérn kernel with any smoothness ν and length ℓ, written
//! as a sum over frequencies, plus a linear trend and the axis's breaks.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis as Along};

use crate::{
    Result,
    basis::Axis,
    linalg::{eigh, gram, product, quadratic_forms, stack},
};

/// Frequencies grow by [`GROWTH`] until they are [`SPACING`] apart, which makes the period three ranges.
const LOWEST_FREQUENCY: f64 = 0.15;
const GROWTH: f64 = 1.4;
const SPACING: f64 = 2.0 * PI / 3.0;
/// They end at this share of the highest frequency that the knots could hold.
const BANDWIDTH: f64 = 0.8;
/// Shapes with a smaller share of the largest eigenvalue are round-off.
const LEAST_EIGENVALUE: f64 = 1e-11;

/// The hyperparameters of one input, or derivatives in them.
#[derive(Clone, Debug)]
pub(super) struct SpectralParameters {
    /// Of the Matérn part's variance.
    pub(super) log_weight: f64,
    pub(super) log_length: f64,
    pub(super) log_smoothness: f64,
    /// Of the trend's variance, and each break's, over the Matérn part's.
    pub(super) log_trend: f64,
    pub(super) log_breaks: Vec<f64>,
}

impl SpectralParameters {
    /// The variances of the trend and the breaks, over the Matérn part's.
    fn shares(&self) -> impl Iterator<Item = f64> {
        [&self.log_trend].into_iter().chain(&self.log_breaks).map(|logarithm| logarithm.exp())
    }

    /// The input's whole prior variance.
    pub(super) fn variance(&self) -> f64 {
        self.log_weight.exp() * (1.0 + self.shares().sum::<f64>())
    }
}

/// A sine or cosine that stands for a band of frequencies. For a category, it is a level's indicator.
struct Band {
    frequency: f64,
    width: f64,
    /// The function's, under the law.
    variance: f64,
}

/// The derivatives of a logarithm in ln ℓ and ln ν.
struct LogSlopes {
    length: f64,
    smoothness: f64,
}

/// The eigenfunctions of a covariance under the law.
pub(super) struct Eigenfunctions {
    /// Descending.
    pub(super) values: Vec<f64>,
    /// Functions × raw coefficients.
    pub(super) shapes: Array2<f64>,
}

pub(super) struct Spectral {
    /// Centred functions × raw coefficients: one for each band, then the trend and the breaks with variance 1.
    atoms: Array2<f64>,
    bands: Vec<Band>,
    /// The means of products of raw functions.
    moments: Array2<f64>,
}

impl Spectral {
    pub(super) fn new(axis: &Axis) -> Self {
        let mut atoms = Vec::new();
        let mut frequencies_and_widths = Vec::new();
        if axis.is_categorical() {
            atoms.extend((0..axis.intervals).map(|level| axis.raw_function(level)));
            frequencies_and_widths.resize(axis.intervals, (0.0, 1.0));
        } else {
            let step = |frequency: f64| (frequency * (GROWTH - 1.0)).min(SPACING);
            let frequencies = std::iter::successors(Some(LOWEST_FREQUENCY), |&last| Some(last + step(last)));
            for frequency in frequencies.take_while(|&frequency| frequency < BANDWIDTH * PI * axis.intervals as f64) {
                for shift in [0.0, PI / 2.0] {
                    atoms.push(axis.interpolate(|s| (frequency * (s - 0.5) + shift).cos()));
                    frequencies_and_widths.push((frequency, step(frequency / GROWTH.sqrt())));
                }
            }
        }
        atoms.push(axis.interpolate(|s| if axis.is_categorical() { 0.0 } else { s }));
        atoms.extend((axis.splines()..axis.size()).map(|function| axis.raw_function(function)));

        let moments = axis.moments();
        for atom in &mut atoms {
            axis.centre(atom, &moments);
        }
        let mut atoms = stack(&atoms, axis.size());
        let variances = quadratic_forms(&atoms, &moments.products);
        for (mut atom, variance) in atoms.rows_mut().into_iter().zip(&variances).skip(frequencies_and_widths.len()) {
            // Scaling up a function that is constant under the law would only magnify round-off.
            atom *= if *variance > 1e-12 { variance.sqrt().recip() } else { 0.0 };
        }
        let band = |((frequency, width), variance): (_, f64)| Band { frequency, width, variance: variance.max(1e-30) };
        let bands = frequencies_and_widths.into_iter().zip(variances).map(band).collect();
        Self { atoms, bands, moments: moments.products }
    }

    /// Each atom's prior variance, and the slopes of its logarithm for each band.
    ///
    /// The Matérn density is (1 + ω²ℓ² / 2ν)^−(ν + ½), scaled so that the bands have variance 1 together.
    fn variances(&self, parameters: &SpectralParameters) -> (Vec<f64>, Vec<LogSlopes>) {
        let length = parameters.log_length.exp();
        let smoothness = parameters.log_smoothness.exp();
        let log_density = |band: &Band| {
            let ratio = (band.frequency * length).powi(2) / (2.0 * smoothness);
            let fall = (smoothness + 0.5) * ratio / (1.0 + ratio);
            let slopes = LogSlopes { length: -2.0 * fall, smoothness: fall - smoothness * ratio.ln_1p() };
            (-(smoothness + 0.5) * ratio.ln_1p(), slopes)
        };
        let (logarithms, mut slopes): (Vec<f64>, Vec<_>) = self.bands.iter().map(log_density).unzip();
        // The floor keeps subnormal numbers, which are slow, out of the products.
        let mass = |(logarithm, band): (&f64, &Band)| band.width * (logarithm - logarithms[0]).max(-100.0).exp();
        let masses = logarithms.iter().zip(&self.bands).map(mass).collect_vec();

        let shares = masses.iter().zip(&self.bands).map(|(mass, band)| mass * band.variance).collect_vec();
        let total: f64 = shares.iter().sum();
        let sums = weighted_sums(&shares, &slopes);
        for slope in &mut slopes {
            slope.length -= sums.length / total;
            slope.smoothness -= sums.smoothness / total;
        }
        let relative = masses.iter().map(|mass| mass / total).chain(parameters.shares());
        let weight = parameters.log_weight.exp();
        (relative.map(|variance| weight * variance).collect(), slopes)
    }

    pub(super) fn covariance(&self, parameters: &SpectralParameters) -> Array2<f64> {
        let (variances, _) = self.variances(parameters);
        let roots = Array1::from(variances).sqrt();
        gram((&self.atoms * &roots.insert_axis(Along(1))).t())
    }

    /// The gradient in the parameters, from that in the covariance.
    pub(super) fn gradient(&self, parameters: &SpectralParameters, in_covariance: &Array2<f64>) -> SpectralParameters {
        let (variances, slopes) = self.variances(parameters);
        let in_logarithms = (quadratic_forms(&self.atoms, in_covariance) * Array1::from(variances)).to_vec();
        let (in_bands, in_shares) = in_logarithms.split_at(self.bands.len());
        let (&log_trend, in_breaks) = in_shares.split_first().expect("there is a trend");
        let sums = weighted_sums(in_bands, &slopes);
        SpectralParameters {
            log_weight: in_logarithms.iter().sum(),
            log_length: sums.length,
            log_smoothness: sums.smoothness,
            log_trend,
            log_breaks: in_breaks.to_vec(),
        }
    }

    pub(super) fn eigenfunctions(&self, parameters: &SpectralParameters) -> Result<Eigenfunctions> {
        // With moments RᵀR and covariance C, an eigenvector v of R C Rᵀ gives the eigenfunction C Rᵀv / λ.
        let (values, vectors) = eigh(self.moments.view())?;
        let root = vectors * values.mapv(|value| value.max(0.0).sqrt()).insert_axis(Along(1));
        let extension = product(root.view(), self.covariance(parameters).view());
        let (values, vectors) = eigh(product(extension.view(), root.t()).view())?;
        let least = LEAST_EIGENVALUE * values[values.len() - 1];
        let kept = (0..values.len()).rev().take_while(|&k| values[k] > least).collect_vec();
        let values = values.select(Along(0), &kept);
        let shapes = product(vectors.select(Along(0), &kept).view(), extension.view());
        Ok(Eigenfunctions { values: values.to_vec(), shapes: shapes / values.insert_axis(Along(1)) })
    }
}

fn weighted_sums(weights: &[f64], slopes: &[LogSlopes]) -> LogSlopes {
    LogSlopes {
        length: weights.iter().zip(slopes).map(|(weight, slope)| weight * slope.length).sum(),
        smoothness: weights.iter().zip(slopes).map(|(weight, slope)| weight * slope.smoothness).sum(),
    }
}
