//! The derivatives of an expansion in its inputs, by the product and chain rules.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView2};

use super::{Curve, Form};
use crate::{basis::Locations, linalg::multiply};

/// Rows × inputs. `at` locates the rows of `x`.
pub(super) fn gradient(form: &Form, parameters: &[f64], x: ArrayView2<f64>, at: &Locations) -> Array2<f64> {
    let derivatives = |input: usize, coefficients: &[f64]| {
        x.column(input).iter().map(|&x| at.axes[input].derivative(coefficients, x)).collect_vec()
    };
    let mut gradient = Array2::zeros(x.dim());
    // `partials` are the derivatives of f in the value of a function of one input.
    let mut add = |input: usize, derivatives: &[f64], partials: &[f64]| {
        for (sum, derivative, partial) in izip!(gradient.column_mut(input), derivatives, partials) {
            *sum += derivative * partial;
        }
    };

    let mut add_curve = |curve: &Curve, partials: &[f64]| {
        add(curve.input, &derivatives(curve.input, &parameters[curve.start..]), partials);
    };
    for main in &form.mains {
        add_curve(main, &vec![1.0; at.count]);
    }
    for component in &form.components {
        let partials = component.partials(parameters, at);
        for (factor, partials) in component.factors.iter().zip(&partials.in_factors) {
            add_curve(factor, partials);
        }
        for phase in &component.phases {
            add_curve(phase, &partials.in_phase);
        }
    }

    let tables = form.shape_tables(at);
    let of_shapes = |(input, shapes): (usize, &Array2<f64>)| {
        shapes.rows().into_iter().map(|shape| derivatives(input, shape.to_slice().expect("row-major"))).collect_vec()
    };
    let shape_derivatives = form.shapes.iter().enumerate().map(of_shapes).collect_vec();
    let mut partials = vec![0.0; at.count];
    for (product, &coefficient) in form.products.iter().zip(&parameters[form.product_parameters()]) {
        for shape in product {
            partials.fill(coefficient);
            for &other in product.iter().filter(|other| other.input != shape.input) {
                multiply(&mut partials, tables.values(other).iter().copied());
            }
            add(shape.input, &shape_derivatives[shape.input][shape.number], &partials);
        }
    }
    gradient
}
