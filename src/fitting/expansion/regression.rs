//! Bayesian linear regression with independent normal coefficients, on whichever side is smaller.
//!
//! Let Φ be the features, each scaled by its prior standard deviation, and σ² the noise. The *dual* side factorises the
//! rows' covariance K = ΦᵀΦ + σ²I, and the *primal* side the scaled coefficients' precision ΦΦᵀ / σ² + I.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::linalg::{Cholesky, combine, dot, gram, product, times};

pub(super) struct DesignMatrix {
    /// Features × rows.
    pub(super) features: Array2<f64>,
    pub(super) response: Vec<f64>,
}

/// Sums over rows of the products of the features and the response.
pub(super) struct NormalEquations {
    products: Array2<f64>,
    moments: Array1<f64>,
    square: f64,
    rows: usize,
}

impl NormalEquations {
    pub(super) fn new(DesignMatrix { features, response }: &DesignMatrix) -> Self {
        Self {
            products: gram(features.view()),
            moments: times(features.view(), response).into(),
            square: dot(response, response),
            rows: response.len(),
        }
    }

    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            products: self.products + other.products,
            moments: self.moments + other.moments,
            square: self.square + other.square,
            rows: self.rows + other.rows,
        }
    }
}

pub(super) enum System {
    Dual(DesignMatrix),
    Primal { equations: NormalEquations, first_batch: DesignMatrix },
}

pub(super) struct Posterior {
    pub(super) mean: Vec<f64>,
    /// For each coefficient, the share of its prior variance that the data remove.
    pub(super) contractions: Vec<f64>,
    /// The logarithm of the marginal likelihood, up to a constant.
    pub(super) evidence: f64,
    /// The noise variance that was assumed, and the one that the residuals suggest.
    pub(super) noise: f64,
    pub(super) residual_variance: f64,
    /// The typical variance of a row given all the others.
    pub(super) predictive_variance: f64,
    /// yᵀK⁻¹y, the least value of the penalised sum of squares.
    pub(super) misfit: f64,
    pub(super) prior_stds: Array1<f64>,
    side: Side,
    /// The factor of the system of the leading features alone, if there are others.
    leading_factor: Option<Cholesky>,
}

enum Side {
    /// The factor L of K, the scaled features times L⁻ᵀ, and K⁻¹y.
    Dual { factor: Cholesky, whitened: Array2<f64>, dual: Vec<f64> },
    /// A root R of the scaled coefficients' posterior covariance R Rᵀ.
    Primal { root: Array2<f64> },
}

/// What each side finds in its own way.
struct Solution {
    rows: usize,
    scaled_mean: Vec<f64>,
    contractions: Vec<f64>,
    misfit: f64,
    /// Of K.
    log_determinant: f64,
    residual_squares: f64,
    side: Side,
    leading_factor: Option<Cholesky>,
}

fn row_squares(rows: &Array2<f64>) -> impl Iterator<Item = f64> {
    rows.rows().into_iter().map(|row| row.dot(&row))
}

fn solve_dual(design: &DesignMatrix, stds: &Array1<f64>, noise: f64, leading: usize) -> Option<Solution> {
    let mut scaled = &design.features * &stds.view().insert_axis(Axis(1));
    let mut covariance = gram(scaled.slice(s![..leading, ..]).t());
    covariance.diag_mut().mapv_inplace(|entry| entry + noise);
    let mut leading_factor = None;
    if leading < stds.len() {
        leading_factor = Some(Cholesky::new(covariance.clone())?);
        covariance += &gram(scaled.slice(s![leading.., ..]).t());
    }
    let factor = Cholesky::new(covariance)?;
    let dual = factor.solution(design.response.clone());
    let scaled_mean = times(scaled.view(), &dual);
    factor.whiten(scaled.view_mut());
    Some(Solution {
        rows: design.response.len(),
        scaled_mean,
        contractions: row_squares(&scaled).collect(),
        misfit: dot(&design.response, &dual),
        log_determinant: factor.log_determinant(),
        residual_squares: dot(&dual, &dual) * noise * noise,
        side: Side::Dual { factor, whitened: scaled, dual },
        leading_factor,
    })
}

fn solve_primal(equations: &NormalEquations, stds: &Array1<f64>, noise: f64, leading: usize) -> Option<Solution> {
    let mut precision = &equations.products * &(&stds.view().insert_axis(Axis(1)) / noise) * stds;
    precision.diag_mut().mapv_inplace(|entry| entry + 1.0);
    let mut leading_factor = None;
    if leading < stds.len() {
        leading_factor = Some(Cholesky::new(precision.slice(s![..leading, ..leading]).to_owned())?);
    }
    let factor = Cholesky::new(precision)?;
    let moments = (&equations.moments * stds).to_vec();
    let scaled_mean = factor.solution(moments.iter().map(|moment| moment / noise).collect());
    let misfit = (equations.square - dot(&moments, &scaled_mean)).max(0.0) / noise;
    let root = factor.inverse_root();
    Some(Solution {
        rows: equations.rows,
        contractions: row_squares(&root).map(|variance| (1.0 - variance).max(0.0)).collect(),
        misfit,
        log_determinant: factor.log_determinant() + equations.rows as f64 * noise.ln(),
        residual_squares: noise * (misfit - dot(&scaled_mean, &scaled_mean)).max(0.0),
        scaled_mean,
        side: Side::Primal { root },
        leading_factor,
    })
}

impl System {
    /// The leading rows, which on the dual side are all.
    pub(super) fn held_rows(&self) -> &DesignMatrix {
        match self {
            Self::Dual(design) | Self::Primal { first_batch: design, .. } => design,
        }
    }

    /// `None` where the noise is too small for the arithmetic. [`Posterior::refit`] will use the `leading` features.
    pub(super) fn solve(&self, variances: &[f64], noise: f64, leading: usize) -> Option<Posterior> {
        let prior_stds = aview1(variances).sqrt();
        let solution = match self {
            Self::Dual(design) => solve_dual(design, &prior_stds, noise, leading)?,
            Self::Primal { equations, .. } => solve_primal(equations, &prior_stds, noise, leading)?,
        };
        let rows = solution.rows as f64;
        let residual_degrees = (rows - solution.contractions.iter().sum::<f64>()).max(1e-7);
        let evidence = -(solution.misfit + solution.log_determinant) / 2.0;
        evidence.is_finite().then(|| Posterior {
            mean: solution.scaled_mean.iter().zip(&prior_stds).map(|(mean, scale)| mean * scale).collect(),
            contractions: solution.contractions,
            evidence,
            noise,
            residual_variance: solution.residual_squares / residual_degrees,
            predictive_variance: noise * rows / residual_degrees,
            misfit: solution.misfit,
            prior_stds,
            side: solution.side,
            leading_factor: solution.leading_factor,
        })
    }
}

/// The leading features alone, fitted to another response.
pub(super) struct Refit {
    pub(super) mean: Vec<f64>,
    pub(super) misfit: f64,
}

impl Posterior {
    /// `leading` holds those features on all rows.
    pub(super) fn refit(&self, leading: ArrayView2<f64>, response: &[f64]) -> Refit {
        let factor = self.leading_factor.as_ref().expect("there are other features");
        let stds = self.prior_stds.slice(s![..leading.nrows()]);
        let moments = |vector: &[f64]| Array1::from(times(leading, vector)) * stds;
        if !self.is_primal() {
            let dual = factor.solution(response.to_vec());
            return Refit { mean: (moments(&dual) * stds).to_vec(), misfit: dot(response, &dual) };
        }
        let scaled = Array1::from(factor.solution((moments(response) / self.noise).to_vec()));
        let mean = (&scaled * &stds).to_vec();
        let residuals = &aview1(response) - Array1::from(combine(leading, &mean));
        Refit { mean, misfit: residuals.dot(&residuals) / self.noise + scaled.dot(&scaled) }
    }

    /// Draws of the coefficients less their mean, one a row.
    pub(super) fn deviations(&self, count: usize, rng: &mut impl Rng) -> Array2<f64> {
        let mut normals =
            |columns| Array2::from_shape_simple_fn((count, columns), || rng.sample::<f64, _>(StandardNormal));
        let prior = normals(self.mean.len());
        let scaled = match &self.side {
            Side::Primal { root } => product(prior.view(), root.t()),
            // Matheron's rule: a prior draw less the posterior mean given the data that it would produce.
            Side::Dual { factor, whitened, dual } => {
                let mut noise = normals(dual.len()) * self.noise.sqrt();
                factor.whiten(noise.view_mut());
                let data = product(prior.view(), whitened.view()) + noise;
                prior - product(data.view(), whitened.t())
            }
        };
        scaled * &self.prior_stds
    }

    pub(super) fn is_primal(&self) -> bool {
        matches!(self.side, Side::Primal { .. })
    }
}
