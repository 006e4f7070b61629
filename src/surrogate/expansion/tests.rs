use ndarray::{Array1, Array2, ArrayView1};

use super::{Curve, Expansion, Surrogate};
use crate::{
    surrogate::examples::{expansion, rows},
    testing::{assert_close, slope},
};

/// The formula in the module's opening comment, one row at a time.
fn by_the_formula(Expansion { axes, form, parameters, .. }: &Expansion, x: ArrayView1<f64>) -> f64 {
    let at = |input: usize, raw: &[f64]| axes[input].value(raw, &axes[input].stencil(axes[input].position(x[input])));
    let curve = |curve: &Curve| at(curve.input, &parameters[curve.start..]);
    let mut sum = parameters[0] + form.mains.iter().map(curve).sum::<f64>();
    for (product, coefficient) in form.products.iter().zip(&parameters[1..]) {
        let shapes = product.iter().map(|shape| at(shape.input, &form.shapes[shape.input].row(shape.number).to_vec()));
        sum += coefficient * shapes.product::<f64>();
    }
    for component in &form.components {
        let phase: f64 = component.phases.iter().map(curve).sum();
        let wave = |k: usize| {
            let angle = k.div_ceil(2) as f64 * phase;
            if k == 0 || k % 2 == 1 { angle.cos() } else { angle.sin() }
        };
        let profile: f64 = parameters[component.profile.clone()].iter().enumerate().map(|(k, c)| c * wave(k)).sum();
        sum += profile * component.factors.iter().map(curve).product::<f64>();
    }
    sum
}

#[test]
fn values_follow_the_formula() {
    let (expansion, x) = (expansion(0, 0.1), rows(20));
    let expected: Vec<_> = x.rows().into_iter().map(|row| by_the_formula(&expansion, row)).collect();
    assert_close(&expansion.values(x.view()), &expected, 1e-12);
}

#[test]
fn the_gradient_matches_finite_differences() {
    let (expansion, mut x) = (expansion(1, 0.1), rows(40));
    // The gradient leaves out the jump, whose ramp lies here.
    x.column_mut(0).mapv_inplace(|value| if (0.7..0.8).contains(&value) { value + 0.1 } else { value });
    let difference = |(row, input): (usize, usize)| {
        let moved = |step: f64| {
            let mut point = x.row(row).to_owned();
            point[input] += step;
            by_the_formula(&expansion, point.view())
        };
        if expansion.axes[input].is_categorical() { 0.0 } else { slope(moved) }
    };
    assert_close(&expansion.gradient(x.view()), &Array2::from_shape_fn(x.dim(), difference), 1e-6);
}

#[test]
fn draws_are_derivatives_along_the_deviations() {
    let (expansion, x) = (expansion(2, 0.1), rows(10));
    let difference = |(draw, row): (usize, usize)| {
        slope(|step| {
            let parameters =
                Array1::from(expansion.parameters.clone()) + expansion.deviations.row(draw).mapv(f64::from) * step;
            by_the_formula(&Expansion { parameters: parameters.to_vec(), ..expansion.clone() }, x.row(row))
        })
    };
    assert_close(&expansion.draws(x.view()), &Array2::from_shape_fn((8, 10), difference), 1e-5);
}

#[test]
fn a_mixture_is_the_weighted_sum() {
    let (a, b, x) = (expansion(3, 0.1), expansion(4, 0.1), rows(10));
    let values = Array1::from(a.values(x.view())) * 0.3 + Array1::from(b.values(x.view())) * 0.7;
    let draws = a.draws(x.view()) * 0.3 + b.draws(x.view()) * 0.7;
    let mixture = Expansion::mix(&[(a, 0.3), (b, 0.7)]);
    assert_close(&mixture.values(x.view()), &values, 1e-12);
    assert_close(&mixture.draws(x.view()), &draws, 1e-6);
}

#[test]
fn renumbering_permutes_the_columns() {
    let (mut expansion, x) = (expansion(5, 0.1), rows(10));
    let values = expansion.values(x.view());
    expansion.renumber(&[2, 0, 3, 1]);
    assert_close(&expansion.values(x.select(ndarray::Axis(1), &[1, 3, 0, 2]).view()), &values, 1e-12);
}
