//! Bayesian linear regression with independent normal coefficients, on whichever side is smaller.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::linalg::{Cholesky, combine, dot, gram, product, times};

/// Features × rows, and the response.
pub(super) struct Design {
    pub(super) features: Array2<f64>,
    pub(super) response: Vec<f64>,
}

/// The sums of products of the features and, last, the response.
pub(super) struct Normal {
    products: Array2<f64>,
    moments: Array1<f64>,
    square: f64,
    rows: usize,
}

impl Normal {
    pub(super) fn new(design: &Design) -> Self {
        let Design { features, response } = design;
        let moments = times(features.view(), response).into();
        Self { products: gram(features.view()), moments, square: dot(response, response), rows: response.len() }
    }

    pub(super) fn merge(self, other: Self) -> Self {
        let (products, moments) = (self.products + other.products, self.moments + other.moments);
        Self { products, moments, square: self.square + other.square, rows: self.rows + other.rows }
    }
}

pub(super) enum System {
    /// For more features than rows.
    Dual(Design),
    Primal(Normal),
}

pub(super) struct Posterior {
    pub(super) mean: Vec<f64>,
    /// For each coefficient, the share of its prior variance that the data remove.
    pub(super) determined: Vec<f64>,
    /// The logarithm of the marginal likelihood, up to a constant.
    pub(super) evidence: f64,
    /// The noise variance that the residuals suggest.
    pub(super) next_noise: f64,
    /// The typical variance of a row given all the others.
    pub(super) surprise: f64,
    /// yᵀK⁻¹y, the least value of the penalised sum of squares.
    pub(super) misfit: f64,
    pub(super) noise: f64,
    pub(super) roots: Array1<f64>,
    side: Side,
    /// The factor of the system of the leading features alone, if there are others.
    partial: Option<Cholesky>,
}

enum Side {
    /// The factor L of the rows' covariance K, the scaled features times L⁻ᵀ, and K⁻¹y.
    Dual { factor: Cholesky, whitened: Array2<f64>, dual: Vec<f64> },
    /// A root R of the scaled coefficients' posterior covariance R Rᵀ.
    Primal(Array2<f64>),
}

fn row_squares(rows: &Array2<f64>) -> impl Iterator<Item = f64> {
    rows.rows().into_iter().map(|row| row.dot(&row))
}

impl System {
    /// `None` where the noise is too small for the arithmetic. [`Posterior::refit`] will use the `leading` features.
    pub(super) fn solve(&self, variances: &[f64], noise: f64, leading: usize) -> Option<Posterior> {
        let roots = aview1(variances).sqrt();
        let column = roots.view().insert_axis(Axis(1));
        let (partial, misfit);
        let (rows, scaled_mean, determined, determinant, residual, side): (_, _, Vec<f64>, _, _, _) = match self {
            Self::Dual(Design { features, response }) => {
                let mut whitened = features * &column;
                let mut covariance = gram(whitened.slice(s![..leading, ..]).t());
                covariance.diag_mut().mapv_inplace(|entry| entry + noise);
                partial = if leading < roots.len() { Some(Cholesky::new(covariance.clone())?) } else { None };
                if leading < roots.len() {
                    covariance += &gram(whitened.slice(s![leading.., ..]).t());
                }
                let factor = Cholesky::new(covariance)?;
                let mut dual = response.clone();
                factor.solve(ndarray::aview_mut1(&mut dual).insert_axis(Axis(0)));
                let mean = times(whitened.view(), &dual);
                factor.whiten(whitened.view_mut());
                misfit = dot(response, &dual);
                let (determinant, residual) = (factor.log_determinant(), dot(&dual, &dual) * noise * noise);
                (
                    response.len(),
                    mean,
                    row_squares(&whitened).collect(),
                    determinant,
                    residual,
                    Side::Dual { factor, whitened, dual },
                )
            }
            Self::Primal(normal) => {
                let mut precision = &normal.products * &(&column / noise) * &roots;
                precision.diag_mut().mapv_inplace(|entry| entry + 1.0);
                let corner = precision.slice(s![..leading, ..leading]);
                partial = if leading < roots.len() { Some(Cholesky::new(corner.to_owned())?) } else { None };
                let factor = Cholesky::new(precision)?;
                let moments = (&normal.moments * &roots).to_vec();
                let mut mean: Vec<f64> = moments.iter().map(|moment| moment / noise).collect();
                factor.solve(ndarray::aview_mut1(&mut mean).insert_axis(Axis(0)));
                misfit = (normal.square - dot(&moments, &mean)).max(0.0) / noise;
                let (root, determinant) =
                    (factor.inverse_root(), factor.log_determinant() + normal.rows as f64 * noise.ln());
                let determined = row_squares(&root).map(|variance| (1.0 - variance).max(0.0)).collect();
                let residual = noise * (misfit - dot(&mean, &mean)).max(0.0);
                (normal.rows, mean, determined, determinant, residual, Side::Primal(root))
            }
        };
        let freedom = (rows as f64 - determined.iter().sum::<f64>()).max(1e-7);
        let mean = scaled_mean.iter().zip(&roots).map(|(mean, root)| mean * root).collect();
        let (next_noise, surprise) = (residual / freedom, noise * rows as f64 / freedom);
        let evidence = -(misfit + determinant) / 2.0;
        evidence.is_finite().then_some(Posterior {
            mean,
            determined,
            evidence,
            next_noise,
            misfit,
            surprise,
            noise,
            roots,
            side,
            partial,
        })
    }
}

impl Posterior {
    /// The misfit and the coefficients when the leading features alone, given on all rows, are fitted to another response.
    pub(super) fn refit(&self, leading: ArrayView2<f64>, response: &[f64]) -> (f64, Vec<f64>) {
        let (factor, roots) =
            (self.partial.as_ref().expect("there are other features"), self.roots.slice(s![..leading.nrows()]));
        let moments = |vector: &[f64]| Array1::from(times(leading, vector)) * roots;
        let solve = |mut vector: Array1<f64>| {
            factor.solve(vector.view_mut().insert_axis(Axis(0)));
            vector
        };
        let (misfit, scaled) = match self.side {
            Side::Dual { .. } => {
                let dual = solve(response.to_vec().into()).to_vec();
                (dot(response, &dual), moments(&dual))
            }
            Side::Primal(_) => {
                let scaled = solve(moments(response) / self.noise);
                let residuals = &aview1(response) - Array1::from(combine(leading, &(&scaled * &roots).to_vec()));
                (residuals.dot(&residuals) / self.noise + scaled.dot(&scaled), scaled)
            }
        };
        (misfit, (scaled * roots).to_vec())
    }

    /// Draws of the coefficients less their mean, one a row.
    pub(super) fn deviations(&self, count: usize, rng: &mut impl Rng) -> Array2<f64> {
        let mut normals =
            |columns| Array2::from_shape_simple_fn((count, columns), || rng.sample::<f64, _>(StandardNormal));
        let prior = normals(self.roots.len());
        let scaled = match &self.side {
            Side::Primal(root) => product(prior.view(), root.t()),
            // Matheron's rule: a prior draw less the posterior mean given the data that it would produce.
            Side::Dual { factor, whitened, dual } => {
                let mut noise = normals(dual.len()) * self.noise.sqrt();
                factor.whiten(noise.view_mut());
                let data = product(prior.view(), whitened.view()) + noise;
                prior - product(data.view(), whitened.t())
            }
        };
        scaled * &self.roots
    }

    pub(super) fn is_primal(&self) -> bool {
        matches!(self.side, Side::Primal(_))
    }

    /// For some rows, the matrix Z whose Z Zᵀ is their block of the hat matrix, and their residuals.
    fn hat_root(&self, root: &Array2<f64>, design: &Design) -> (Array2<f64>, Vec<f64>) {
        let scaled = &design.features * &(&self.roots / self.noise.sqrt()).insert_axis(Axis(1));
        let fitted = combine(design.features.view(), &self.mean);
        (product(scaled.t(), root.view()), design.response.iter().zip(fitted).map(|(y, f)| y - f).collect())
    }

    /// [`left_out`](Self::left_out) on the primal side, for the `checked` rows of one unit that comes in batches.
    ///
    /// By Woodbury's identity (I − Z Zᵀ)⁻¹ r = r + Z (I − ZᵀZ)⁻¹ Zᵀr, whose matrix does not grow with the unit.
    pub(super) fn left_out_large(&self, unit: impl Iterator<Item = Design>, checked: &Design) -> Vec<f64> {
        let Side::Primal(root) = &self.side else { unreachable!("the caller has checked the side") };
        let mut others = Array2::eye(self.roots.len()) * (1.0 + 1e-12);
        let mut shift = Array1::zeros(self.roots.len());
        for batch in unit {
            let (hat_root, residuals) = self.hat_root(root, &batch);
            others -= &gram(hat_root.t());
            shift += &aview1(&combine(hat_root.view(), &residuals));
        }
        let (hat_root, residuals) = self.hat_root(root, checked);
        // The other rows say nothing about these.
        let Some(factor) = Cholesky::new(others) else { return vec![1.0; residuals.len()] };
        factor.solve(shift.view_mut().insert_axis(Axis(0)));
        residuals
            .iter()
            .zip(times(hat_root.view(), &shift.to_vec()))
            .map(|(residual, moved)| residual + moved)
            .collect()
    }

    /// Each row's residual when its whole unit is left out. `design` holds the `units`' rows, in order.
    pub(super) fn left_out(&self, design: &Design, units: &[&[usize]]) -> Vec<f64> {
        // The unit's block of K⁻¹, and its part of K⁻¹y, are both scaled by the noise on the primal side.
        let (roots, scores) = match &self.side {
            Side::Dual { factor, dual, .. } => {
                let rows = units.concat();
                (factor.inverse_root().select(Axis(0), &rows), rows.iter().map(|&row| dual[row]).collect::<Vec<_>>())
            }
            Side::Primal(root) => self.hat_root(root, design),
        };
        let (mut residuals, mut start) = (scores, 0);
        for unit in units {
            let own: ArrayView2<f64> = roots.slice(s![start..start + unit.len(), ..]);
            let mut block = gram(own);
            if matches!(self.side, Side::Primal(_)) {
                block = Array2::eye(unit.len()) * (1.0 + 1e-12) - block;
            }
            let mut residuals = ndarray::aview_mut1(&mut residuals[start..start + unit.len()]).insert_axis(Axis(0));
            match Cholesky::new(block) {
                Some(factor) => factor.solve(residuals),
                // The other rows say nothing about these.
                None => residuals.fill(1.0),
            }
            start += unit.len();
        }
        residuals
    }
}
