use itertools::Itertools;
use ndarray::{Array1, Array2, aview1};

use super::{
    breaks::best_break,
    hyperparameters::Hyperparameters,
    likelihood::Likelihood,
    orders::{InputKernel, OrderKernel},
};
use crate::{
    basis::Break,
    fitting::{examples::sample, sample::Sample},
    linalg::gram,
    testing::{assert_close, slope, uniform},
};

/// More than four strips, and not a whole number of them.
const ROWS: usize = 70;

fn start(sample: &Sample) -> Hyperparameters {
    let mut start = Hyperparameters::starting(&sample.varying, 0.5);
    for input in &mut start.inputs {
        input.own.log_breaks = vec![-1.0; sample.axes[input.input].breaks.len()];
    }
    start
}

#[test]
fn the_kernel_is_the_sum_over_all_terms() {
    let sample = sample(ROWS);
    let at = sample.locate(0..ROWS, &sample.varying);
    let of_input = |input: usize| {
        let axis = &sample.axes[input];
        let covariance = gram((uniform(axis.size(), 3, input as u64) - 0.5).view());
        InputKernel { axis, stencils: &at.stencils[input], covariance }
    };
    let kernel = OrderKernel {
        inputs: (0..4).map(of_input).collect(),
        weights: [0.5, 2.0, 0.3, 7.0, 1.0, 1.0, 1.0],
        rows: ROWS,
    };
    let dense = |(input, own): (usize, &InputKernel)| {
        let raw = at.table(input, Array2::eye(own.axis.size()).view());
        raw.t().dot(&own.covariance).dot(&raw)
    };
    let singles = kernel.inputs.iter().enumerate().map(dense).collect_vec();
    let mut expected = Array2::<f64>::zeros((ROWS, ROWS));
    for term in singles.iter().powerset().skip(1) {
        expected +=
            &term.iter().fold(Array2::from_elem((ROWS, ROWS), kernel.weights[term.len() - 1]), |all, own| all * *own);
    }
    let found = kernel.upper_triangle();
    for row in 0..ROWS {
        assert_close(found.row(row).iter().skip(row), expected.row(row).iter().skip(row), 1e-12);
    }
}

#[test]
fn the_likelihoods_gradient_matches_finite_differences() {
    let sample = sample(ROWS);
    for max_order in [2, 4] {
        let origin = Array1::from(start(&sample).to_vector());
        let point = &origin + &uniform(1, origin.len(), 5).row(0) - 0.5;
        let likelihood = Likelihood::new(&sample, ROWS, max_order, start(&sample));
        let difference = |k: usize| {
            slope(|step| {
                let mut moved = point.to_vec();
                moved[k] += step;
                likelihood.evaluate(&moved).unwrap().cost
            })
        };
        let gradient = likelihood.evaluate(&point.to_vec()).unwrap().gradient;
        assert_close(&gradient, &(0..point.len()).map(difference).collect_vec(), 1e-5);
    }
}

#[test]
fn the_best_break_has_the_best_score_of_all_cuts() {
    const ROWS: usize = 200;
    let sample = sample(ROWS);
    let start = start(&sample);
    let fit = Likelihood::new(&sample, ROWS, 4, start.clone()).evaluate(&start.to_vector()).unwrap().details;
    let input = sample.columns.iter().position(|&column| column == 2).unwrap();
    let positions = sample.positions(input);
    let score = |&(from, _): &(f64, f64)| {
        let step = aview1(positions).mapv(|position| f64::from(position > from));
        step.dot(&aview1(&fit.dual)).powi(2) / step.dot(&fit.inverse.dot(&step))
    };
    let gaps = positions.iter().copied().sorted_by(f64::total_cmp).tuple_windows();
    let expected = gaps.max_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
    assert!(matches!(best_break(positions, &fit), Some(Break::Jump { from, to }) if (from, to) == expected));
    assert!((expected.0..expected.1).contains(&sample.axes[input].position(0.6)));
}
