//! A decomposition f0 + Σ_v Σ_i θ_vi k_v(x_i, ·): its values, and its terms' exact variances.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::{
    GramMatrices, Monitor, Result, SobolIndices,
    linalg::{dot, row_dots},
    penalized::gram::tiles::Blocked,
    penalized::kernel::{BLOCK, Lanes, Modes, Points},
};

/// The most that the modes left out may hold, as a share of the variance.
const TRUNCATION: f64 = 2e-5;
/// Rows whose projections are held at a time.
const ROW_BATCH: usize = 512;

#[derive(Clone, Debug)]
pub(crate) struct KernelForm {
    pub(crate) grams: GramMatrices,
    pub(crate) intercept: f64,
    /// Positions in the list of terms, ascending.
    pub(crate) support: Vec<usize>,
    /// One row for each term of the support.
    pub(crate) theta: Array2<f64>,
}

impl KernelForm {
    pub(crate) fn predict(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        self.grams.check_points(x)?;
        let plan = self.grams.plan(&self.support);
        let weights = Blocked::new(self.theta.view());
        let mut predictions = vec![self.intercept; x.nrows()];
        predictions.par_chunks_mut(BLOCK).zip(x.axis_chunks_iter(Axis(0), BLOCK)).try_for_each(
            |(predictions, rows)| {
                let Lanes(sums) = plan.total(&Points::new(self.grams.kernel(), rows), self.grams.points(), &weights);
                for (prediction, sum) in predictions.iter_mut().zip(&sums) {
                    *prediction += sum;
                }
                monitor.advance(rows.nrows() as f64 / x.nrows() as f64)
            },
        )?;
        Ok(predictions.into())
    }

    /// Integrates each term as a sum of squared coefficients in a product basis. The shortcut
    /// θᵀ(⊙ ∫k0 k0)θ would cancel catastrophically where θ is large.
    ///
    /// `roughness` is Σ‖f_v‖²_H over the variance, which bounds what high modes can hold.
    pub(crate) fn sobol(&self, roughness: f64, monitor: &Monitor) -> Result<SobolIndices> {
        let modes = Modes::of(self.grams.kernel());
        let terms = self.support.iter().map(|&term| &self.grams.terms()[term]).collect_vec();
        // The floor stays well under the leading mode's variance, so that every term of the support keeps some modes.
        let floor = |order: usize| (TRUNCATION / roughness).min(1e-3 * modes.variances[0].powi(order as i32));
        let count = |order: usize| {
            modes
                .variances
                .partition_point(|variance| variance * modes.variances[0].powi(order as i32 - 1) >= floor(order))
        };
        let count = terms.iter().map(|term| count(term.len())).max().unwrap_or(0);
        let mut coefficients = vec![Vec::new(); terms.len()];
        for (x, theta) in
            self.grams.x().axis_chunks_iter(Axis(0), ROW_BATCH).zip(self.theta.axis_chunks_iter(Axis(1), ROW_BATCH))
        {
            let project = |input| {
                modes.project(x.column(input), if terms.iter().any(|term| term.contains(&input)) { count } else { 0 })
            };
            let projections: Vec<_> = (0..x.ncols()).into_par_iter().map(project).collect();
            coefficients.par_iter_mut().enumerate().try_for_each(|(index, sums)| {
                let factors =
                    terms[index].iter().map(|&input| projections[input].as_slice().expect("row-major")).collect_vec();
                let mut batch = Vec::with_capacity(sums.len());
                expand(
                    &theta.row(index).to_vec(),
                    &factors,
                    &modes.variances[..count],
                    floor(factors.len()),
                    &mut batch,
                );
                for (coefficient, sum) in batch.iter_mut().zip(&*sums) {
                    *coefficient += sum;
                }
                *sums = batch;
                monitor.check()
            })?;
        }
        let variances = terms.into_iter().cloned().zip(coefficients.iter().map(|sums| dot(sums, sums)));
        Ok(SobolIndices::from_variances(self.grams.input_names().to_vec(), variances))
    }
}

/// Appends Σ_i weights_i Π_a factors_a(k_a, i) for every k with Π variances(k_a) ≥ `floor`.
fn expand(weights: &[f64], factors: &[&[f64]], variances: &[f64], floor: f64, coefficients: &mut Vec<f64>) {
    let (factor, rest) = factors.split_first().expect("terms are not empty");
    let count = variances.partition_point(|variance| variance * variances[0].powi(rest.len() as i32) >= floor);
    let rows = &factor[..count * weights.len()];
    if rest.is_empty() {
        let start = coefficients.len();
        coefficients.resize(start + count, 0.0);
        return row_dots(rows, weights, &mut coefficients[start..]);
    }
    for (row, variance) in rows.chunks(weights.len()).zip(variances) {
        let weights = weights.iter().zip(row).map(|(weight, factor)| weight * factor).collect_vec();
        expand(&weights, rest, variances, floor / variance, coefficients);
    }
}
