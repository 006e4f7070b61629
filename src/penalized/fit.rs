//! The result of one penalised solve.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};

use super::{descent::Iterate, kernel_form::KernelForm, problem::Problem};
use crate::{
    GramMatrices, Monitor, Result, SobolIndices,
    error::{check_response, require},
    linalg::norm,
};

/// How a solve ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Convergence {
    /// The rounds taken. Each descends within the terms' subspaces and then grows them.
    pub iterations: usize,
    /// Whether the gap reached the tolerance. If not, the rounds ran out or round-off prevailed.
    pub converged: bool,
    /// A bound on (C − optimum) / C.
    pub duality_gap: f64,
    /// The relative change of C in the last round.
    pub relative_criterion_change: f64,
    /// The relative change of θ in the last round, in the Euclidean norm.
    pub relative_parameter_change: f64,
}

/// A ridge group sparse meta-model. Only its active terms are stored. Vectors with one value a
/// term follow [`GramMatrices::terms`].
#[derive(Clone, Debug)]
pub struct PenalizedFit {
    pub(crate) form: KernelForm,
    /// K_v θ_v, one row for each term of the support.
    pub(crate) term_fits: Array2<f64>,
    /// One for each term of the support.
    pub(crate) norm_h: Array1<f64>,
    pub(crate) mu: f64,
    pub(crate) gamma: f64,
    pub(crate) mu_v: Array1<f64>,
    pub(crate) gamma_v: Array1<f64>,
    pub(crate) rss: f64,
    pub(crate) criterion: f64,
    pub(crate) convergence: Convergence,
}

impl PenalizedFit {
    pub(super) fn new(problem: &Problem, iterate: &Iterate, mu: f64, gamma: f64, convergence: Convergence) -> Self {
        let active =
            iterate.blocks.iter().filter(|block| block.is_active()).sorted_by_key(|block| block.term).collect_vec();
        let rows = problem.y.len();
        let scale = problem.scale;
        let mut theta = Array2::zeros((active.len(), rows));
        let mut term_fits = theta.clone();
        for (row, block) in active.iter().enumerate() {
            block.add_theta(scale, theta.row_mut(row).into_slice().expect("row-major"));
            block.add_fit(scale, term_fits.row_mut(row).into_slice().expect("row-major"));
        }
        let intercept = problem.mean - term_fits.sum() / rows as f64;
        let support = active.iter().map(|block| block.term).collect();
        Self {
            form: KernelForm { grams: problem.matrices().clone(), intercept, support, theta },
            term_fits,
            norm_h: active.iter().map(|block| scale * norm(&block.coordinates)).collect(),
            mu,
            gamma,
            mu_v: problem.mu_v(mu),
            gamma_v: problem.gamma_v(gamma),
            rss: (scale * norm(&iterate.residual)).powi(2),
            criterion: scale * scale * iterate.criterion(),
            convergence,
        }
    }

    /// Whether a loaded fit indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let KernelForm { grams, support, theta, .. } = &self.form;
        let terms = grams.terms().len();
        support.is_sorted_by(|a, b| a < b)
            && support.last().is_none_or(|&last| last < terms)
            && [theta, &self.term_fits].iter().all(|rows| rows.dim() == (support.len(), grams.rows()))
            && theta.iter().chain(&self.term_fits).chain(&self.norm_h).all(|value| value.is_finite())
            && self.norm_h.len() == support.len()
            && [&self.mu_v, &self.gamma_v].iter().all(|penalties| penalties.len() == terms)
    }

    /// The design, kernel and terms.
    pub fn grams(&self) -> &GramMatrices {
        &self.form.grams
    }

    /// μ
    pub fn mu(&self) -> f64 {
        self.mu
    }

    /// μ_g = √n μ
    pub fn mu_g(&self) -> f64 {
        self.mu * (self.grams().rows() as f64).sqrt()
    }

    /// γ
    pub fn gamma(&self) -> f64 {
        self.gamma
    }

    /// m_v = n μ w^μ_v for each term.
    pub fn mu_v(&self) -> ArrayView1<'_, f64> {
        self.mu_v.view()
    }

    /// g_v = √n γ w^γ_v for each term.
    pub fn gamma_v(&self) -> ArrayView1<'_, f64> {
        self.gamma_v.view()
    }

    /// f0
    pub fn intercept(&self) -> f64 {
        self.form.intercept
    }

    /// The active terms' positions in [`GramMatrices::terms`], ascending.
    pub fn support(&self) -> &[usize] {
        &self.form.support
    }

    /// θ_v, one row for each term of the support.
    pub fn active_theta(&self) -> ArrayView2<'_, f64> {
        self.form.theta.view()
    }

    /// θ_v, one row a term.
    pub fn theta(&self) -> Array2<f64> {
        self.scatter(self.active_theta())
    }

    /// K_v θ_v, one column a term.
    pub fn term_fits(&self) -> Array2<f64> {
        self.scatter(self.term_fits.view()).reversed_axes()
    }

    /// f0 + Σ K_v θ_v
    pub fn fitted(&self) -> Array1<f64> {
        self.term_fits.sum_axis(Axis(0)) + self.intercept()
    }

    /// ‖K_v θ_v‖ for each term.
    pub fn norm_n(&self) -> Array1<f64> {
        self.scatter(self.term_fits.pow2().sum_axis(Axis(1)).sqrt().view())
    }

    /// ‖K_v^½ θ_v‖ for each term.
    pub fn norm_h(&self) -> Array1<f64> {
        self.scatter(self.norm_h.view())
    }

    /// The residual sum of squares.
    pub fn rss(&self) -> f64 {
        self.rss
    }

    /// C
    pub fn criterion(&self) -> f64 {
        self.criterion
    }

    /// How the solve ended.
    pub fn convergence(&self) -> Convergence {
        self.convergence
    }

    /// The meta-model's values at new points of the unit cube, one a row.
    pub fn predict(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        self.predict_monitored(x, &Monitor::default())
    }

    /// [`predict`](Self::predict), with progress and cancellation.
    pub fn predict_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        self.form.predict(x, monitor)
    }

    pub(super) fn mean_squared_error(&self, x: ArrayView2<f64>, y: ArrayView1<f64>, monitor: &Monitor) -> Result<f64> {
        check_response("y_test", y, x.nrows())?;
        require!(!y.is_empty(), "X_test", "has no rows");
        Ok((self.predict_monitored(x, monitor)? - y).pow2().sum() / y.len() as f64)
    }

    /// For each term, the sample variance of its fitted values over the sum of those variances.
    pub fn empirical_indices(&self) -> Array1<f64> {
        let variances = self.term_fits.var_axis(Axis(1), 0.0);
        self.scatter((&variances / variances.sum().max(f64::MIN_POSITIVE)).view())
    }

    /// The meta-model's Sobol indices under the uniform law, integrated to within 1e-4.
    pub fn sobol(&self) -> Result<SobolIndices> {
        self.sobol_monitored(&Monitor::default())
    }

    /// [`sobol`](Self::sobol), with cancellation.
    pub fn sobol_monitored(&self, monitor: &Monitor) -> Result<SobolIndices> {
        let variance = self.term_fits.pow2().sum() / self.grams().rows() as f64;
        self.form.sobol(self.norm_h.pow2().sum() / variance.max(f64::MIN_POSITIVE), monitor)
    }

    /// Spreads the support's entries, along the first axis, over all the terms.
    fn scatter<D: ndarray::RemoveAxis>(&self, active: ndarray::ArrayView<f64, D>) -> ndarray::Array<f64, D> {
        let mut shape = active.raw_dim();
        shape[0] = self.grams().terms().len();
        let mut dense = ndarray::Array::zeros(shape);
        for (entry, &term) in active.outer_iter().zip(self.support()) {
            dense.index_axis_mut(Axis(0), term).assign(&entry);
        }
        dense
    }
}
