//! The sparse expansion
//!
//! f(x) = f0 + Σ_a f_a(x_a) + Σ_p β_p Π_{(a,k) ∈ p} φ_ak(x_a) + Σ_c Π_a q_ca(x_a) · h_c(Σ_a u_ca(x_a))
//!
//! that is, main effects, products of fixed *shapes* φ, and a few *components* with *factors* q, *phases* u and a
//! trigonometric *profile* h. Every part is a sum of products of functions of one input, so it integrates exactly.

mod factorization;
mod form;
mod gradient;
mod mixture;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2, s};

use super::Surrogate;
use crate::{
    basis::{Axis, Locations},
    data::Variable,
    linalg::product,
};
pub(crate) use factorization::{Entry, Factorization, Waves};
pub(crate) use form::{Component, Curve, Form, Partials, Product, Shape, harmonics, term_of};

/// The step of the finite differences that linearise f in its parameters.
pub(crate) const STEP: f64 = 1e-4;

/// A form with the posterior of its parameters.
#[derive(Clone, Debug)]
pub(crate) struct Expansion {
    pub(crate) axes: Vec<Axis>,
    pub(crate) form: Form,
    /// The posterior mean.
    pub(crate) parameters: Vec<f64>,
    /// Posterior draws less the mean, one a row.
    pub(crate) deviations: Array2<f32>,
    /// Further products, which span most of the components. The indices follow the components' uncertainty on them.
    pub(crate) span: Vec<Product>,
}

impl Expansion {
    /// Zero, give or take a constant of this variance.
    pub(crate) fn constant(axes: Vec<Axis>, variance: f64) -> Self {
        let shapes = axes.iter().map(|axis| Array2::zeros((0, axis.size()))).collect();
        Self {
            axes,
            form: Form { shapes, products: Vec::new(), mains: Vec::new(), components: Vec::new() },
            parameters: vec![0.0],
            deviations: Array2::from_elem((1, 1), variance.sqrt() as f32),
            span: Vec::new(),
        }
    }

    /// Makes input a input `numbers[a]`.
    pub(crate) fn renumber(&mut self, numbers: &[usize]) {
        let order = (0..numbers.len()).sorted_by_key(|&input| numbers[input]).collect_vec();
        self.axes = order.iter().map(|&input| self.axes[input].clone()).collect();
        self.form.shapes = order.iter().map(|&input| self.form.shapes[input].clone()).collect();
        let inner = self.form.components.iter_mut().flat_map(|own| own.factors.iter_mut().chain(&mut own.phases));
        for curve in self.form.mains.iter_mut().chain(inner) {
            curve.input = numbers[curve.input];
        }
        for product in self.form.products.iter_mut().chain(&mut self.span) {
            for shape in product.iter_mut() {
                shape.input = numbers[shape.input];
            }
            product.sort_unstable();
        }
    }

    pub(super) fn forget_span(&mut self) {
        self.span.clear();
        self.form.trim_shapes(&[]);
    }

    /// Whether loaded axes can serve inputs with these numbers of levels.
    pub(super) fn has_levels(&self, levels: &[Option<usize>]) -> bool {
        self.axes.len() == levels.len() && self.axes.iter().zip(levels).all(|(axis, &levels)| axis.is_sound(levels))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.form.is_sound(&self.axes, self.parameters.len())
            && self.deviations.ncols() == self.parameters.len()
            && self.parameters.iter().all(|value| value.is_finite())
            && !self.deviations.fold(false, |has_nan, value| has_nan | value.is_nan())
    }

    fn locate(&self, x: ArrayView2<f64>) -> Locations<'_> {
        Locations::of_table(&self.axes, x, &self.form.used_inputs())
    }

    /// The parameters, moved by [`STEP`] times a deviation.
    fn nudged(&self, deviation: ArrayView1<f32>) -> Vec<f64> {
        let deviation = deviation.to_slice().expect("row-major");
        self.parameters.iter().zip(deviation).map(|(mean, &deviation)| mean + STEP * f64::from(deviation)).collect()
    }

    pub(crate) fn values_at(&self, at: &Locations) -> Vec<f64> {
        self.form.values(&self.parameters, at)
    }

    /// [`Surrogate::draws`], with f linearised in its parameters.
    pub(crate) fn draws_at(&self, at: &Locations) -> Array2<f64> {
        let form = &self.form;
        // f is linear in the products' coefficients, so one matrix product serves all draws.
        let coefficients = self.deviations.slice(s![.., form.product_parameters()]).mapv(f64::from);
        let mut draws = product(coefficients.view(), form.product_table(at).view());
        let mean = form.values_without_products(&self.parameters, at);
        for (deviation, draw) in self.deviations.rows().into_iter().zip(draws.rows_mut()) {
            let nudged = form.values_without_products(&self.nudged(deviation), at);
            for (sum, nudged, mean) in itertools::izip!(draw.into_slice().expect("row-major"), nudged, &mean) {
                *sum += (nudged - mean) * (1.0 / STEP);
            }
        }
        draws
    }
}

impl Surrogate for Expansion {
    fn axes(&self) -> &[Axis] {
        &self.axes
    }

    fn used_inputs(&self) -> Vec<usize> {
        self.form.used_inputs()
    }

    fn values(&self, x: ArrayView2<f64>) -> Vec<f64> {
        self.values_at(&self.locate(x))
    }

    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64> {
        gradient::gradient(&self.form, &self.parameters, x, &self.locate(x))
    }

    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64> {
        self.draws_at(&self.locate(x))
    }

    fn factorization(&self, variables: &[Variable]) -> Option<Factorization<'_>> {
        Some(Factorization::new(self, variables))
    }
}
