use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array1, Array2, Array3, Axis, array};

use super::{
    effect::effect,
    indices::{IndexPosterior, Inflation},
    prediction,
};
use crate::{
    Monitor, SobolIndices,
    data::Variable,
    surrogate::{
        Surrogate,
        examples::{GROUP_ROWS, GROUP_WEIGHTS, Ishigami, LEVEL_WEIGHTS, Opaque, expansion, rows, single, variables},
    },
    testing::assert_close,
};

const NODES: usize = 2000;
const AS_DRAWN: Inflation = Inflation { widening: 1.0, resolution: 0.0 };

/// The example expansion's laws as a tensor grid, with the midpoint rule for the uniform input.
struct Grid {
    x: Array2<f64>,
    weights: [Array1<f64>; 3],
}

impl Grid {
    fn new() -> Self {
        let row = |(node, level, pair): (usize, usize, [f64; 2])| {
            [(node as f64 + 0.5) / NODES as f64, level as f64, pair[0], pair[1]]
        };
        let x = itertools::iproduct!(0..NODES, 0..3, GROUP_ROWS).map(row).collect_vec().into();
        let uniform = Array1::from_elem(NODES, 1.0 / NODES as f64);
        Self { x, weights: [uniform, LEVEL_WEIGHTS.to_vec().into(), GROUP_WEIGHTS.to_vec().into()] }
    }

    fn mean_over(&self, values: &Array3<f64>, variable: usize) -> Array3<f64> {
        values.map_axis(Axis(variable), |lane| lane.dot(&self.weights[variable])).insert_axis(Axis(variable))
    }

    /// By its definition, from a function's values on the grid.
    fn term(&self, values: Vec<f64>, term: &[usize]) -> Array3<f64> {
        let mut values = Array3::from_shape_vec((NODES, 3, 4), values).unwrap();
        for variable in 0..3 {
            let mean = self.mean_over(&values, variable);
            values = if term.contains(&variable) { values - mean } else { mean };
        }
        values
    }

    fn variance(&self, values: Vec<f64>, term: &[usize]) -> f64 {
        let squares = self.term(values, term).pow2();
        term.iter().fold(squares, |squares, &variable| self.mean_over(&squares, variable)).sum()
    }
}

fn posterior(surrogate: &dyn Surrogate, variables: &[Variable]) -> IndexPosterior {
    IndexPosterior::new(surrogate, variables, AS_DRAWN, &Monitor::default()).unwrap()
}

fn indices(posterior: &IndexPosterior) -> SobolIndices {
    posterior.indices(vec![String::new(); 3], 0.9, &[0.0; 3]).unwrap()
}

#[test]
fn term_variances_match_tensor_quadrature() {
    let grid = Grid::new();
    for seed in 0..3 {
        let expansion = expansion(seed, 0.0);
        let (terms, variances): (Vec<_>, Vec<_>) = posterior(&expansion, &variables()).terms.into_iter().unzip();
        assert_eq!(terms.len(), 7);
        let expected = terms.iter().map(|term| grid.variance(expansion.values(grid.x.view()), term)).collect_vec();
        assert_close(&variances, &expected, 1e-5);
    }
}

#[test]
fn the_variances_of_draws_match_tensor_quadrature() {
    let (grid, mut expansion) = (Grid::new(), expansion(0, 0.5));
    // Draws of components are followed only on the products' span.
    expansion.form.components.clear();
    let found = posterior(&expansion, &variables()).draws;
    let mean = Array1::from(expansion.values(grid.x.view()));
    let draws = expansion.draws(grid.x.view());
    for (position, (draw, sign)) in draws.rows().into_iter().cartesian_product([1.0, -1.0]).enumerate() {
        let variance = |term: Vec<usize>| grid.variance((&mean + &draw * sign).to_vec(), &term);
        let first = [0, 1, 2].map(|variable| variance(vec![variable]));
        let total = [0, 1, 2].map(|own| (0..3).powerset().filter(|term| term.contains(&own)).map(variance).sum());
        assert_close(found.first.row(position), &first, 1e-5);
        assert_close(found.total.row(position), &total, 1e-5);
    }
}

#[test]
fn effects_match_tensor_quadrature() {
    let (grid, expansion) = (Grid::new(), expansion(1, 0.2));
    // The term of the first input and the group, at one node and one of the group's rows.
    let of = |values: Vec<f64>| grid.term(values, &[0, 2])[[300, 0, 2]];
    let draws = expansion.draws(grid.x.view()).map_axis(Axis(1), |draw| of(draw.to_vec()));
    let expected = [of(expansion.values(grid.x.view())), draws.pow2().mean().unwrap().sqrt()];

    let x = array![[GROUP_ROWS[2][0], GROUP_ROWS[2][1], 300.5 / NODES as f64]];
    let exact = effect(&expansion, &variables(), &[2, 0], x.view(), &Monitor::default()).unwrap();
    assert_close(&[exact.values[0], exact.std[0]], &expected, 1e-5);
    let sampled = effect(&Opaque(&expansion), &variables(), &[2, 0], x.view(), &Monitor::default()).unwrap();
    assert_close(&[sampled.values[0], sampled.std[0]], &expected, 0.03);
}

#[test]
fn sampled_indices_match_exact_ones() {
    let expansion = expansion(2, 0.01);
    let exact = posterior(&expansion, &variables());
    let sampled = posterior(&Opaque(&expansion), &variables());
    assert_close(&[sampled.variance() / exact.variance()], &[1.0], 0.03);
    let (exact, sampled) = (indices(&exact), indices(&sampled));
    assert_close(&sampled.first, &exact.first, 0.02);
    assert_close(&sampled.total, &exact.total, 0.02);
    assert_close(&sampled.shapley, &exact.shapley, 0.02);
}

#[test]
fn sampled_and_exact_draws_are_widened_alike() {
    let mut expansion = expansion(2, 0.3);
    expansion.form.components.clear();
    let inflation = Inflation { widening: 2.0, resolution: 0.0 };
    let of = |surrogate| IndexPosterior::new(surrogate, &variables(), inflation, &Monitor::default()).unwrap();
    let opaque = Opaque(&expansion);
    let (exact, sampled) = (of(&expansion), of(&opaque));
    assert_close(&[sampled.variance() / exact.variance()], &[1.0], 0.03);
    assert_close(&(sampled.draws.whole / &exact.draws.whole), &Array1::ones(16), 0.05);
}

#[test]
fn pooling_keeps_the_draws_that_all_outputs_have() {
    let mut short = expansion(1, 0.1);
    short.deviations = short.deviations.select(Axis(0), &[0, 1, 2]);
    let [long, short] = [expansion(0, 0.1), short].map(|own| posterior(&own, &variables()));
    let pooled = IndexPosterior::pooled([(&long, 0.25), (&short, 0.75)].into_iter(), 3);
    assert_close(
        &pooled.draws.whole,
        &(&long.draws.whole.slice(ndarray::s![..6]) * 0.25 + &short.draws.whole * 0.75),
        1e-12,
    );
}

#[test]
fn analyses_need_only_the_interface() {
    let (ishigami, variables) = (Ishigami::new(), [0, 1, 2].map(single));
    let parts = array![(1.0 + 0.1 * PI.powi(4) / 5.0).powi(2) / 2.0, 49.0 / 8.0, 0.08 * PI.powi(8) / 225.0];
    let [one, two, pair] = [0, 1, 2].map(|k| parts[k] / parts.sum());
    let found = indices(&posterior(&ishigami, &variables));
    assert_close(&found.first, &[one, two, 0.0], 0.02);
    assert_close(&found.total, &[one + pair, two, pair], 0.02);
    assert_close(&found.shapley, &[one + pair / 2.0, two, pair / 2.0], 0.02);

    let main = effect(&ishigami, &variables, &[1], array![[1.0]].view(), &Monitor::default()).unwrap();
    assert_close(&[main.values[0], main.std[0]], &[7.0 * 1f64.sin().powi(2) - 3.5, 0.01], 1e-3);
    let (lower, upper) = main.band(0.95).unwrap();
    assert_close(&(upper - lower), &[2.0 * 1.959_963_985 * main.std[0]], 1e-8);
}

#[test]
fn batches_keep_the_order_of_the_rows() {
    let (expansion, x, monitor) = (expansion(0, 0.1), rows(2 * prediction::CACHED_ROWS + 7), Monitor::default());
    assert_close(&prediction::means(&expansion, x.view(), &monitor).unwrap(), &expansion.values(x.view()), 0.0);
    assert_close(&prediction::gradients(&expansion, x.view(), &monitor).unwrap(), &expansion.gradient(x.view()), 0.0);
}
