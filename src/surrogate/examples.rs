//! Surrogates for the unit tests.

use std::f64::consts::PI;

use ndarray::{Array2, ArrayView2, Axis as Along, array};

use super::{
    Surrogate,
    expansion::{Component, Curve, Expansion, Form, Shape},
};
use crate::{
    Group, Law,
    basis::{Axis, AxisChoice, Break},
    data::{JointLaw, Variable},
    testing::uniform,
};

fn axis(law: Law, column: &[f64]) -> Axis {
    AxisChoice::new(&law, column, column, 1).likely
}

pub(crate) fn single(input: usize) -> Variable {
    Variable { group: Group::new(format!("x{input}"), [input]), joint: None }
}

/// The laws of [`expansion`]'s inputs: a uniform one, a category, and a group of two with these rows.
pub(crate) const LEVEL_WEIGHTS: [f64; 3] = [0.5, 0.2, 0.3];
pub(crate) const GROUP_ROWS: [[f64; 2]; 4] = [[0.1, 0.2], [0.4, 0.3], [0.6, 0.9], [0.95, 0.7]];
pub(crate) const GROUP_WEIGHTS: [f64; 4] = [0.1, 0.4, 0.3, 0.2];

pub(crate) fn variables() -> Vec<Variable> {
    let joint = Some(JointLaw { rows: GROUP_ROWS.to_vec().into(), weights: GROUP_WEIGHTS.to_vec() });
    vec![single(0), single(1), Variable { group: Group::new("pair", [2, 3]), joint }]
}

/// One with every kind of part and random coefficients, none of them centred. Its draws are `spread` times as large.
pub(crate) fn expansion(seed: u64, spread: f64) -> Expansion {
    let unit_interval = || axis(Law::Uniform { low: 0.0, high: 1.0 }, &[]);
    let levels = ["a", "b", "c"].map(String::from).to_vec();
    let category = axis(Law::Categorical { levels, probabilities: Some(LEVEL_WEIGHTS.to_vec()) }, &[]);
    let breaks = vec![Break::Kink { at: 0.4 }, Break::Jump { from: 0.7, to: 0.8 }];
    let axes = vec![Axis { breaks, ..unit_interval() }, category, unit_interval(), unit_interval()];
    let smooth = |input: usize, seed: u64| {
        let random = uniform(1, 3, seed);
        let mut coefficients = axes[input].interpolate(|s| random[[0, 0]] + (5.0 * random[[0, 1]] * s + 1.0).sin());
        coefficients[axes[input].splines()..].fill(random[[0, 2]]);
        coefficients
    };
    let shapes = |input: usize| crate::linalg::stack(&[smooth(input, 1), smooth(input, 2)], axes[input].size());
    let product = |shapes: &[(usize, usize)]| shapes.iter().map(|&(input, number)| Shape { input, number }).collect();
    let products = vec![product(&[(0, 0), (1, 1)]), product(&[(2, 1), (3, 0)]), product(&[(0, 1), (1, 0), (3, 1)])];

    let mut parameters = uniform(1, 1 + products.len(), seed).row(0).to_vec();
    let mut curves = |inputs: &[usize]| -> Vec<Curve> {
        let append = |&input: &usize| {
            let start = parameters.len();
            parameters.extend(smooth(input, seed + start as u64));
            Curve { input, start }
        };
        inputs.iter().map(append).collect()
    };
    let mains = curves(&[0, 1, 2]);
    let mut components = vec![
        Component { factors: curves(&[0, 1, 3]), phases: Vec::new(), profile: 0..1 },
        Component { factors: curves(&[2]), phases: curves(&[0, 1, 2]), profile: 0..5 },
    ];
    for component in &mut components {
        let start = parameters.len();
        parameters.extend(uniform(1, component.profile.len(), seed + start as u64));
        component.profile = start..parameters.len();
    }
    let deviations = uniform(8, parameters.len(), seed + 1).mapv(|value| (spread * (value - 0.5)) as f32);
    let form = Form { shapes: (0..axes.len()).map(shapes).collect(), products, mains, components };
    Expansion { axes, form, parameters, deviations, span: Vec::new() }
}

/// Random rows for [`expansion`].
pub(crate) fn rows(count: usize) -> Array2<f64> {
    let mut x = uniform(count, 4, 99);
    x.column_mut(1).mapv_inplace(|value| (3.0 * value).floor());
    x
}

/// Hides a surrogate's factorization.
pub(crate) struct Opaque<'a>(pub(crate) &'a dyn Surrogate);

impl Surrogate for Opaque<'_> {
    fn axes(&self) -> &[Axis] {
        self.0.axes()
    }

    fn values(&self, x: ArrayView2<f64>) -> Vec<f64> {
        self.0.values(x)
    }

    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64> {
        self.0.gradient(x)
    }

    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64> {
        self.0.draws(x)
    }
}

/// Ishigami's function, give or take a little of its second input.
pub(crate) struct Ishigami(Vec<Axis>);

impl Ishigami {
    pub(crate) fn new() -> Self {
        Self(vec![axis(Law::Uniform { low: -PI, high: PI }, &[]); 3])
    }
}

impl Surrogate for Ishigami {
    fn axes(&self) -> &[Axis] {
        &self.0
    }

    fn values(&self, x: ArrayView2<f64>) -> Vec<f64> {
        x.map_axis(Along(1), |x| x[0].sin() * (1.0 + 0.1 * x[2].powi(4)) + 7.0 * x[1].sin().powi(2)).to_vec()
    }

    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let of_row = |x: ndarray::ArrayView1<f64>| {
            [x[0].cos() * (1.0 + 0.1 * x[2].powi(4)), 7.0 * (2.0 * x[1]).sin(), 0.4 * x[0].sin() * x[2].powi(3)]
        };
        x.rows().into_iter().map(of_row).collect::<Vec<_>>().into()
    }

    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64> {
        array![[0.01], [-0.01]] * x.column(1)
    }
}
