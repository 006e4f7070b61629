//! Bayesian linear regression with independent normal coefficients, on whichever side is smaller.
//!
//! Let Φ be the features, each scaled by its prior standard deviation, and σ² the noise. The *dual* side factorises the
//! rows' covariance K = ΦᵀΦ + σ²I, and the *primal* side the scaled coefficients' precision ΦΦᵀ / σ² + I.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview_mut1, aview1, s};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::linalg::{Cholesky, combine, dot, gram, product, times};

/// Added to I − H, for a hat matrix H that round-off may have put over I.
const HAT_JITTER: f64 = 1e-12;
/// The residual of a row that the others say nothing about, which is the response's standard deviation.
const UNPREDICTABLE: f64 = 1.0;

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

/// For some rows, their residuals and the matrix Z whose Z Zᵀ is their block of the hat matrix.
struct HatBlock {
    root: Array2<f64>,
    residuals: Vec<f64>,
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

    fn hat_block(&self, root: &Array2<f64>, design: &DesignMatrix) -> HatBlock {
        let scaled = &design.features * &(&self.prior_stds / self.noise.sqrt()).insert_axis(Axis(1));
        let fitted = combine(design.features.view(), &self.mean);
        let residuals = design.response.iter().zip(fitted).map(|(y, fitted)| y - fitted).collect();
        HatBlock { root: product(scaled.t(), root.view()), residuals }
    }

    /// Each row's residual when its whole unit is left out. `design` holds the `units`' rows, in order.
    ///
    /// That is B⁻¹ times the unit's part of K⁻¹y, where B is its block of K⁻¹. Scaled by the noise, these are the
    /// ordinary residuals and I − Z Zᵀ.
    pub(super) fn left_out(&self, design: &DesignMatrix, units: &[&[usize]]) -> Vec<f64> {
        let (roots, mut residuals) = match &self.side {
            Side::Dual { factor, dual, .. } => {
                let rows = units.concat();
                (factor.inverse_root().select(Axis(0), &rows), rows.iter().map(|&row| dual[row]).collect())
            }
            Side::Primal { root } => {
                let HatBlock { root, residuals } = self.hat_block(root, design);
                (root, residuals)
            }
        };
        let mut start = 0;
        for unit in units {
            let span = start..start + unit.len();
            let mut block = gram(roots.slice(s![span.clone(), ..]));
            if self.is_primal() {
                block = Array2::eye(unit.len()) * (1.0 + HAT_JITTER) - block;
            }
            match Cholesky::new(block) {
                Some(factor) => factor.solve(aview_mut1(&mut residuals[span]).insert_axis(Axis(0))),
                None => residuals[span].fill(UNPREDICTABLE),
            }
            start += unit.len();
        }
        residuals
    }

    /// [`left_out`](Self::left_out) on the primal side, for the `checked` rows of one unit that comes in batches.
    ///
    /// By Woodbury's identity (I − Z Zᵀ)⁻¹ r = r + Z (I − ZᵀZ)⁻¹ Zᵀr, whose matrix does not grow with the unit.
    pub(super) fn left_out_large(&self, unit: impl Iterator<Item = DesignMatrix>, checked: &DesignMatrix) -> Vec<f64> {
        let Side::Primal { root } = &self.side else { unreachable!("the caller has checked the side") };
        let mut matrix = Array2::eye(self.mean.len()) * (1.0 + HAT_JITTER);
        let mut moments = Array1::zeros(self.mean.len());
        for batch in unit {
            let block = self.hat_block(root, &batch);
            matrix -= &gram(block.root.t());
            moments += &aview1(&combine(block.root.view(), &block.residuals));
        }
        let block = self.hat_block(root, checked);
        let Some(factor) = Cholesky::new(matrix) else { return vec![UNPREDICTABLE; block.residuals.len()] };
        let moves = times(block.root.view(), &factor.solution(moments.to_vec()));
        block.residuals.iter().zip(moves).map(|(residual, moved)| residual + moved).collect()
    }
}
