use itertools::Itertools;

use super::{Axis, AxisChoice, Break};
use crate::{
    Law,
    testing::{assert_close, slope, uniform},
};

fn with_breaks(law: &Law, column: &[f64], y: &[f64]) -> Axis {
    let breaks = vec![Break::Jump { from: 0.31, to: 0.36 }, Break::Kink { at: 0.707 }];
    Axis { breaks, ..AxisChoice::new(law, column, y, 1).likely }
}

/// A falling linear axis, and a logarithmic one.
fn axes() -> [Axis; 2] {
    let skewed = (0..50).map(|k| (f64::from(k) / 10.0).exp()).collect_vec();
    [
        with_breaks(&Law::Uniform { low: 2.0, high: 90.0 }, &[3.0, 80.0], &[1.0, -1.0]),
        with_breaks(&Law::Observed, &skewed, &[]),
    ]
}

#[test]
fn splines_follow_a_smooth_function_and_go_on_along_its_tangent() {
    let [axis, _] = axes();
    let coefficients = axis.interpolate(|s| (3.0 * s).sin());
    let value = |s: f64| axis.value(&coefficients, &axis.stencil(s));
    let inside = [0.0, 0.013, 0.5, 0.77, 1.0];
    assert_close(&inside.map(value), &inside.map(|s| (3.0 * s).sin()), 1e-5);
    assert_close(&[value(-0.01)], &[-0.03], 1e-4);
    assert_close(&[value(-1e9)], &[-3.0 * axis.reach], 1e-4);
}

#[test]
fn derivatives_match_finite_differences_within_and_beyond_the_range() {
    for axis in axes() {
        let coefficients = uniform(1, axis.size(), 0).row(0).to_vec();
        let value = |x: f64| axis.value(&coefficients, &axis.stencil(axis.position(x)));
        for x in [-20.0, 0.7, 2.5, 5.2, 14.0, 33.0, 50.0, 60.0, 89.0, 120.0, 200.0] {
            // On the jump's ramp, the derivative leaves the jump out.
            let mut expected = slope(|step| value(x + step));
            if (0.31..0.36).contains(&axis.position(x)) {
                expected -= coefficients[axis.splines()] * slope(|step| axis.position(x + step)) / 0.05;
            }
            assert_close(&[axis.derivative(&coefficients, x)], &[expected], 1e-7);
        }
    }
}

#[test]
fn moments_match_the_midpoint_rule() {
    const POINTS: usize = 200_000;
    let [axis, _] = axes();
    let functions = uniform(2, axis.size(), 1);
    let values = |k: usize| {
        let at = axis.stencil((k as f64 + 0.5) / POINTS as f64);
        [0, 1].map(|function| axis.value(functions.row(function).as_slice().unwrap(), &at))
    };
    let mean = (0..POINTS).map(|k| values(k)[0]).sum::<f64>() / POINTS as f64;
    let product = (0..POINTS).map(|k| values(k)[0] * values(k)[1]).sum::<f64>() / POINTS as f64;
    let moments = axis.moments();
    let (a, b) = (functions.row(0), functions.row(1));
    assert_close(&[a.dot(&ndarray::aview1(&moments.means)), a.dot(&moments.products.dot(&b))], &[mean, product], 1e-8);
}

#[test]
fn quantiles_are_in_the_inputs_own_units() {
    let [_, logarithmic] = axes();
    assert_close(&[logarithmic.quantile(0.01), logarithmic.quantile(0.51)], &[1.0, 2.5f64.exp()], 1e-9);
}
