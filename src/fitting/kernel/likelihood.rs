//! The marginal likelihood of a Gaussian process on one cell's runs, and its derivatives in their coordinates.
//!
//! With the covariance s K and α = K⁻¹y, the cost is (yᵀα / s + ln |s K|) / 2. Its derivative in K is A / 2, where
//! A = K⁻¹ − ααᵀ / s. One factorisation and one inverse therefore serve any number of hyperparameters.

use itertools::izip;
use ndarray::{Array1, Array2, Axis, s};

use super::settings::ROWS;
use crate::{
    linalg::{Cholesky, dot, symmetric_product, upper_gram},
    surrogate::kernel::{Correlation, Partials, Points},
};

/// The covariance of some runs, factorised.
pub(super) struct Process {
    pub(super) factor: Cholesky,
    /// α
    pub(super) dual: Vec<f64>,
    /// yᵀα
    pub(super) misfit: f64,
    /// The noise variance of each run.
    noises: Array1<f64>,
}

/// The derivatives of the cost.
pub(super) struct Slopes {
    pub(super) points: Partials,
    pub(super) noise: f64,
}

impl Process {
    /// `None` if the noise is too small for the arithmetic. `slopes` are as in [`Correlation::apply`].
    pub(super) fn new(
        points: &Points,
        correlation: Correlation,
        noise: f64,
        y: &[f64],
        slopes: Option<&mut Array2<f64>>,
    ) -> Option<Self> {
        let mut covariance = Array2::zeros((points.len(), points.len()));
        upper_gram(points.z.view(), &mut covariance);
        correlation.apply(points, points, true, &mut covariance, slopes);
        covariance += 1.0;
        let noises = points.amplitudes.mapv(|amplitude| noise + ROWS.nugget * (1.0 + amplitude * amplitude));
        covariance.diag_mut().zip_mut_with(&noises, |variance, noise| *variance += noise);
        let factor = Cholesky::new(covariance)?;
        let dual = factor.solution(y.to_vec());
        let misfit = dot(&dual, y);
        misfit.is_finite().then_some(Self { factor, dual, misfit, noises })
    }

    /// At the variance s, given the `slopes` that [`Self::new`] set, and its `y`.
    pub(super) fn slopes(&self, points: &Points, y: &[f64], variance: f64, mut slopes: Array2<f64>) -> Slopes {
        let count = points.len();
        let inverse = self.factor.upper_inverse();
        let mut diagonal = Array1::zeros(count);
        for (row, &own) in self.dual.iter().enumerate() {
            let factor = own / variance;
            let inverse = inverse.slice(s![row, row..]).to_slice().expect("row-major");
            let slopes = slopes.slice_mut(s![row, row..]).into_slice().expect("row-major");
            for (slope, inverse, other) in izip!(&mut *slopes, inverse, &self.dual[row..]) {
                *slope *= inverse - factor * other;
            }
            slopes[0] = 0.0;
            diagonal[row] = inverse[0] - factor * own;
        }
        // With G = A ∘ slopes, the derivative in Z is G Z − diag(G 1) Z.
        let extended = ndarray::concatenate![Axis(1), points.z, Array2::ones((count, 1))];
        let products = symmetric_product(slopes.view(), extended.as_standard_layout().view());
        let z = &products.slice(s![.., ..-1]) - &points.z * &products.slice(s![.., -1..]);

        // That in ln a is the diagonal of A (K − 1 − noise), and A K = I − αyᵀ / s.
        let sums = self.factor.solution(vec![1.0; count]);
        let dual_sum: f64 = self.dual.iter().sum();
        let log_amplitude = izip!(&self.dual, y, sums, &diagonal, &self.noises)
            .map(|(dual, y, sum, diagonal, noise)| 1.0 - dual * (y - dual_sum) / variance - sum - diagonal * noise)
            .collect();
        Slopes { points: Partials { z, log_amplitude }, noise: diagonal.sum() / 2.0 }
    }
}
