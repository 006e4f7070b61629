//! One term during a solve: a small subspace of its kernel space, and its place in it.
//!
//! The subspace is spanned by functions with coefficient vectors Θ and values B = K Θ, orthonormal
//! in the kernel space: Θᵀ K Θ = I. With BᵀB = V Λ Vᵀ, the term is θ = Θ V p.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};

use super::proximal::Penalty;
use crate::{
    Result,
    linalg::{add_rows, dot, eigh, norm, product, row_dots},
};

#[derive(Clone, Default)]
pub(super) struct TermBlock {
    pub(super) term: usize,
    pub(super) penalty: Penalty,
    /// p
    pub(super) coordinates: Vec<f64>,
    /// The dual norm of the residual over m_v when last measured: above 1, the term is not optimal.
    pub(super) score: f64,
    /// Θ, one vector after another.
    coefficients: Vec<f64>,
    /// B, likewise.
    values: Vec<f64>,
    /// BᵀB
    gram: Array2<f64>,
    /// Λ, ascending.
    eigenvalues: Vec<f64>,
    /// V, one eigenvector after another.
    axes: Vec<f64>,
}

impl TermBlock {
    pub(super) fn new(term: usize, penalty: Penalty) -> Self {
        Self { term, penalty, score: f64::INFINITY, ..Self::default() }
    }

    pub(super) fn rank(&self) -> usize {
        self.coordinates.len()
    }

    pub(super) fn is_active(&self) -> bool {
        self.coordinates.iter().any(|&p| p != 0.0)
    }

    pub(super) fn penalty_at(&self, coordinates: &[f64]) -> f64 {
        self.penalty.value(&self.eigenvalues, coordinates)
    }

    /// The values of the functions that the coordinates multiply, one a row.
    pub(super) fn functions(&self) -> Array2<f64> {
        let rows =
            |data| ArrayView2::from_shape((self.rank(), <[f64]>::len(data) / self.rank()), data).expect("whole rows");
        product(rows(&self.axes), rows(&self.values))
    }

    /// The gradient and the Hessian of an active term's penalty.
    pub(super) fn penalty_derivatives(&self) -> (Array1<f64>, Array2<f64>) {
        let mut gradient = Array1::zeros(self.rank());
        let mut hessian = Array2::zeros((self.rank(), self.rank()));
        for (weight, metric) in [
            (self.penalty.hilbert, Array1::ones(self.rank())),
            (self.penalty.empirical, self.eigenvalues.clone().into()),
        ] {
            let image = &metric * &aview1(&self.coordinates);
            let size = image.dot(&aview1(&self.coordinates)).sqrt();
            gradient.scaled_add(weight / size, &image);
            let outer = &image * &image.view().insert_axis(Axis(1));
            hessian.scaled_add(weight / size, &(Array2::from_diag(&metric) - outer / (size * size)));
        }
        (gradient, hessian)
    }

    /// V p
    fn weights(&self, coordinates: &[f64]) -> Vec<f64> {
        let mut weights = vec![0.0; self.rank()];
        add_rows(&self.axes, coordinates, 1.0, &mut weights);
        weights
    }

    /// Vᵀ Bᵀ r
    fn correlations(&self, residual: &[f64]) -> Vec<f64> {
        let mut plain = vec![0.0; self.rank()];
        let mut rotated = vec![0.0; self.rank()];
        row_dots(&self.values, residual, &mut plain);
        row_dots(&self.axes, &plain, &mut rotated);
        rotated
    }

    /// Adds `scale` · K θ to `sum`.
    pub(super) fn add_fit(&self, scale: f64, sum: &mut [f64]) {
        add_rows(&self.values, &self.weights(&self.coordinates), scale, sum);
    }

    /// Adds `scale` · θ to `sum`.
    pub(super) fn add_theta(&self, scale: f64, sum: &mut [f64]) {
        add_rows(&self.coefficients, &self.weights(&self.coordinates), scale, sum);
    }

    /// Minimises the criterion over this term, and keeps the residual in step.
    pub(super) fn update(&mut self, residual: &mut [f64]) {
        let mut next = self.correlations(residual);
        for ((h, value), p) in next.iter_mut().zip(&self.eigenvalues).zip(&self.coordinates) {
            *h += value * p;
        }
        self.penalty.minimise(&self.eigenvalues, &mut next);
        let mut change = std::mem::replace(&mut self.coordinates, next);
        for (old, new) in change.iter_mut().zip(&self.coordinates) {
            *old -= new;
        }
        if change.iter().any(|&step| step != 0.0) {
            add_rows(&self.values, &self.weights(&change), 1.0, residual);
        }
    }

    /// For w = 2r − s: the coordinates of s, and the correlations of w.
    fn dual_point(&self, residual: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut h = self.correlations(residual);
        let shift = self.penalty.dual_shift(&self.eigenvalues, &h);
        for ((h, value), shift) in h.iter_mut().zip(&self.eigenvalues).zip(&shift) {
            *h = 2.0 * *h - value * shift;
        }
        (shift, h)
    }

    /// The score if the subspace were the term's whole space.
    pub(super) fn score_within(&self, residual: &[f64]) -> f64 {
        let (_, correlations) = self.dual_point(residual);
        norm(&correlations) / self.penalty.hilbert
    }

    /// Splits w = 2r − s: writes the part that the subspace lacks to `outside`, and returns the
    /// squared kernel norm of the rest.
    ///
    /// Removing the known part before multiplying by K keeps round-off from compounding.
    pub(super) fn split_dual(&self, residual: &[f64], outside: &mut [f64]) -> f64 {
        let (shift, inside) = self.dual_point(residual);
        for (w, r) in outside.iter_mut().zip(residual) {
            *w = 2.0 * r;
        }
        if self.penalty.empirical > 0.0 {
            add_rows(&self.values, &self.weights(&shift), -1.0, outside);
        }
        let mut known = self.weights(&inside);
        add_rows(&self.coefficients, &known, -1.0, outside);
        row_dots(&self.values, outside, &mut known);
        add_rows(&self.coefficients, &known, -1.0, outside);
        dot(&inside, &inside)
    }

    /// Adds the function with coefficients `direction` and values `product`, which must be
    /// orthogonal to the subspace, and adds `weight` times it to the term. Returns false, and
    /// changes nothing, if it cannot be told from round-off.
    pub(super) fn extend(&mut self, direction: &[f64], product: &[f64], weight: f64) -> Result<bool> {
        let squared_norm = dot(direction, product);
        if squared_norm <= 1e-15 * (direction.len() as f64).sqrt() * dot(direction, direction) {
            return Ok(false);
        }
        let rank = self.rank();
        let size = squared_norm.sqrt();
        let start = self.values.len();
        let mut weights = self.weights(&self.coordinates);
        weights.push(weight * size);
        self.coefficients.extend(direction.iter().map(|value| value / size));
        self.values.extend(product.iter().map(|value| value / size));
        let mut edge = vec![0.0; rank + 1];
        row_dots(&self.values, &self.values[start..], &mut edge);
        let mut gram = Array2::from_shape_fn((rank + 1, rank + 1), |(i, j)| edge[i.min(j)]);
        gram.slice_mut(s![..rank, ..rank]).assign(&self.gram);
        let (eigenvalues, axes) = eigh(gram.view())?;
        self.eigenvalues = eigenvalues.iter().map(|value| value.max(f64::EPSILON * eigenvalues[rank])).collect();
        self.gram = gram;
        (self.axes, _) = axes.into_raw_vec_and_offset();
        self.coordinates.push(0.0);
        row_dots(&self.axes, &weights, &mut self.coordinates);
        Ok(true)
    }

    /// Shrinks the subspace to the current function alone.
    pub(super) fn collapse(&mut self, rows: usize) -> Result<()> {
        let mut theta = vec![0.0; rows];
        let mut fit = vec![0.0; rows];
        self.add_theta(1.0, &mut theta);
        self.add_fit(1.0, &mut fit);
        let mut collapsed = Self::new(self.term, self.penalty);
        if collapsed.extend(&theta, &fit, 1.0)? || !self.is_active() {
            *self = collapsed;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, slope};

    #[test]
    fn the_penaltys_derivatives_match_finite_differences() {
        let moved = |coordinate: usize, step: f64| {
            let mut coordinates = vec![0.4, -1.1, 0.7];
            coordinates[coordinate] += step;
            let penalty = Penalty { hilbert: 1.3, empirical: 0.6 };
            TermBlock { coordinates, eigenvalues: vec![0.2, 1.5, 4.0], ..TermBlock::new(0, penalty) }
        };
        let value = |block: TermBlock| block.penalty_at(&block.coordinates);
        let (gradient, hessian) = moved(0, 0.0).penalty_derivatives();
        assert_close(&gradient, &[0, 1, 2].map(|k| slope(|step| value(moved(k, step)))), 1e-8);
        let curvature = |(j, k): (usize, usize)| slope(|step| moved(j, step).penalty_derivatives().0[k]);
        assert_close(&hessian, &Array2::from_shape_fn((3, 3), curvature), 1e-8);
    }
}
