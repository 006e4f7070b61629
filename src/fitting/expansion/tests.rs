use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1, s};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    basis::{Basis, InputBasis},
    linearization::Linearization,
    pool::{OrderLimit, largest_products},
    prior::{Finding, Prior, Weight},
    regression::{DesignMatrix, NormalEquations, Posterior, System},
    scan::lacking_terms,
    selection::Selection,
    spectral::{Spectral, SpectralParameters},
    state::{Block, Role, State},
    workspace::Workspace,
};
use crate::{
    Group, Law,
    basis::{AxisChoice, Locations},
    data::Variable,
    fitting::examples::sample,
    linalg::Cholesky,
    surrogate::{examples::single, expansion::Shape},
    testing::{assert_close, slope, uniform},
};

const FEATURES: usize = 9;
const LEADING: usize = 5;
const ROWS: usize = 14;
const NOISE: f64 = 0.3;

fn design(rows: &[usize]) -> DesignMatrix {
    let features = (uniform(FEATURES, ROWS, 0) - 0.5).select(Axis(1), rows).as_standard_layout().into_owned();
    DesignMatrix { features, response: uniform(1, ROWS, 1).row(0).select(Axis(0), rows).to_vec() }
}

fn all_rows() -> DesignMatrix {
    design(&(0..ROWS).collect_vec())
}

fn variances() -> Vec<f64> {
    (uniform(1, FEATURES, 2) * 3.0).row(0).to_vec()
}

/// The dual and the primal one, whose equations come in two parts.
fn posteriors() -> [Posterior; 2] {
    let [head, tail] = [0..6, 6..ROWS].map(|rows| NormalEquations::new(&design(&rows.collect_vec())));
    let primal = System::Primal { equations: head.merge(tail), first_batch: all_rows() };
    [System::Dual(all_rows()), primal].map(|system| system.solve(&variances(), NOISE, LEADING).unwrap())
}

fn inverse(matrix: Array2<f64>) -> Array2<f64> {
    let mut inverse = Array2::eye(matrix.nrows());
    Cholesky::new(matrix).unwrap().solve(inverse.view_mut());
    inverse
}

/// The textbook's posterior mean and covariance.
fn textbook(DesignMatrix { features, response }: &DesignMatrix, variances: &[f64]) -> (Array1<f64>, Array2<f64>) {
    let covariance = inverse(features.dot(&features.t()) / NOISE + Array2::from_diag(&aview1(variances).recip()));
    (covariance.dot(&features.dot(&aview1(response))) / NOISE, covariance)
}

#[test]
fn primal_and_dual_regressions_agree_with_the_textbook() {
    let (mean, covariance) = textbook(&all_rows(), &variances());
    let contractions = 1.0 - &covariance.diag() / &aview1(&variances());
    let summary = |own: &Posterior| [own.evidence, own.misfit, own.residual_variance, own.predictive_variance];
    let [dual, primal] = posteriors();
    assert_close(&summary(&dual), &summary(&primal), 1e-10);
    for posterior in [dual, primal] {
        assert_close(&posterior.mean, &mean, 1e-10);
        assert_close(&posterior.contractions, &contractions, 1e-10);
        let draws = posterior.deviations(40_000, &mut Xoshiro256PlusPlus::seed_from_u64(0));
        assert_close(&(draws.t().dot(&draws) / 40_000.0), &covariance, 0.02);
    }
}

#[test]
fn the_evidences_slope_in_a_log_variance_is_what_the_update_takes_it_for() {
    let [posterior, _] = posteriors();
    let evidence = |k: usize, step: f64| {
        let mut variances = variances();
        variances[k] *= step.exp();
        System::Dual(all_rows()).solve(&variances, NOISE, LEADING).unwrap().evidence
    };
    let claimed = |k: usize| (posterior.mean[k].powi(2) / variances()[k] - posterior.contractions[k]) / 2.0;
    let differences = (0..FEATURES).map(|k| slope(|step| evidence(k, step))).collect_vec();
    assert_close(&(0..FEATURES).map(claimed).collect_vec(), &differences, 1e-7);
}

#[test]
fn a_refit_is_the_regression_on_the_leading_features() {
    let features = all_rows().features.slice(s![..LEADING, ..]).to_owned();
    let other = DesignMatrix { features, response: uniform(1, ROWS, 7).row(0).to_vec() };
    let (mean, _) = textbook(&other, &variances()[..LEADING]);
    let residuals = &aview1(&other.response) - other.features.t().dot(&mean);
    let misfit = residuals.dot(&residuals) / NOISE + (mean.pow2() / aview1(&variances()[..LEADING])).sum();
    for posterior in posteriors() {
        let refit = posterior.refit(other.features.view(), &other.response);
        assert_close(&refit.mean, &mean, 1e-10);
        assert_close(&[refit.misfit], &[misfit], 1e-10);
    }
}

/// Coefficients that are seen with noise σ² have their most likely common variance at their mean square less σ².
#[test]
fn updates_of_a_free_weight_reach_the_most_likely_variance() {
    let mut prior = Prior::new(Weight::free(-3.0));
    for _ in 0..50 {
        prior.add_coefficient(vec![prior.level()]);
    }
    for _ in 0..60 {
        let variance = prior.variance(0);
        let contraction = variance / (variance + NOISE);
        let square = (2.0 * contraction).powi(2) / variance;
        prior.update((0..50).map(|coefficient| Finding { coefficient, square, contraction }).collect());
    }
    assert_close(&[prior.variance(0)], &[4.0 - NOISE], 0.01);
}

#[test]
fn the_enumeration_matches_brute_force() {
    let spectrum =
        |input: u64| uniform(1, 4, input).into_iter().map(|value| 2.0 * value).sorted_by(|a, b| b.total_cmp(a));
    let eigenvalues = (0..5).map(|input| spectrum(input).collect_vec()).collect_vec();
    let variables = [Variable { group: Group::new("pair", [0, 3]), joint: None }, single(1), single(2), single(4)];
    let orders = [0.0, 1.0, 0.2, 3.0];
    for max_order in [1, 2, 4] {
        let mut all = Vec::new();
        for term in (0..5).powerset().filter(|term| (2..=orders.len()).contains(&term.len())) {
            if term.iter().map(|&input| if input == 3 { 0 } else { input }).unique().count() > max_order {
                continue;
            }
            for product in
                term.iter().map(|&input| (0..4).map(move |number| Shape { input, number })).multi_cartesian_product()
            {
                let variance: f64 = product.iter().map(|shape| eigenvalues[shape.input][shape.number]).product();
                all.push((product, orders[term.len() - 1] * variance));
            }
        }
        let (products, variances): (Vec<_>, Vec<_>) =
            all.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).take(90).unzip();
        let limit = OrderLimit::new(&[0, 1, 2, 3, 4], &variables, Some(max_order));
        let found = largest_products(eigenvalues.iter().map(Vec::as_slice).enumerate().collect(), &orders, &limit, 90);
        assert_close(found.iter().map(|own| &own.variance), &variances, 1e-12);
        assert_eq!(found.into_iter().map(|own| own.product).collect_vec(), products);
    }
}

#[test]
fn the_spectral_covariance_is_the_centred_matern_kernel() {
    const POINTS: usize = 400;
    let axis = [AxisChoice::new(&Law::Uniform { low: 0.0, high: 1.0 }, &[0.5; 900], &[], 1).likely];
    let parameters = SpectralParameters {
        log_length: 0.2f64.ln(),
        log_smoothness: 1.5f64.ln(),
        log_trend: -40.0,
        ..SpectralParameters::starting(0.0)
    };
    let x = Array2::from_shape_fn((POINTS, 1), |(k, _)| (k as f64 + 0.5) / POINTS as f64);
    let mut expected = (&x - &x.t()).mapv(|gap| 3f64.sqrt() * gap.abs() / 0.2).mapv(|r| (1.0 + r) * (-r).exp());
    for along in [Axis(0), Axis(1)] {
        expected -= &expected.mean_axis(along).unwrap().insert_axis(along);
    }
    expected /= expected.diag().mean().unwrap();

    let (spectral, at) = (Spectral::new(&axis[0]), Locations::of_table(&axis, x.view(), &[0]));
    let raw = at.table(0, Array2::eye(axis[0].size()).view());
    let covariance = raw.t().dot(&spectral.covariance(&parameters)).dot(&raw);
    // The sum over frequencies is a coarse rule.
    assert_close(&covariance, &expected, 0.05);

    let eigenfunctions = spectral.eigenfunctions(&parameters).unwrap();
    let shapes = at.table(0, eigenfunctions.shapes.view());
    assert_close(&(&shapes.t() * &aview1(&eigenfunctions.values)).dot(&shapes), &covariance, 1e-7);
    let leading = shapes.slice(s![..8, ..]);
    assert_close(&(leading.dot(&leading.t()) / POINTS as f64), &Array2::eye(8), 1e-3);
}

/// With every role, and coefficients of which none is zero.
fn workspace_and_state() -> (Workspace, State) {
    let sample = sample(30);
    let default_spectrum = SpectralParameters::starting(0.0);
    let mut basis = Basis::new(&sample.axes);
    for (input, axis) in sample.axes.iter().enumerate() {
        let parameters = SpectralParameters { log_breaks: vec![0.0; axis.breaks.len()], ..default_spectrum };
        basis.insert(input, InputBasis::new(axis, &parameters).unwrap());
    }
    let limit = OrderLimit::new(&sample.columns, &[0, 1, 2, 3].map(single), None);
    let mut state = State::new(1e-3, 1e-3);
    let inputs = (0..4).map(|input| (input, basis.eigenvalues(input))).collect();
    state.add_products(largest_products(inputs, &[0.0, 1.0, 1.0], &limit, 12), &basis);
    state.blocks.push(Block::series(Role::Profile { component: 0 }, 1.0, 3));
    for input in 0..4 {
        for role in [Role::Main { input }, Role::Factor { component: 0, input }, Role::Phase { component: 0, input }] {
            state.blocks.push(Block::new(role, basis.dictionary(input).prior(1.0, 1.0)));
        }
    }
    for (seed, block) in state.blocks.iter_mut().enumerate() {
        let random = uniform(1, block.values.len(), seed as u64);
        block.values =
            random.iter().enumerate().map(|(k, value)| (0.5 + value) * 0.5f64.powi(k.min(20) as i32)).collect();
    }
    (Workspace { sample, basis, limit, default_spectrum }, state)
}

#[test]
fn features_are_the_derivatives_of_f_in_the_coefficients() {
    let (space, mut state) = workspace_and_state();
    let selection = Selection::new(&space, &state, 30, true);
    state.restrict_to(&selection);
    let linearization = Linearization::new(&space, &state, selection.columns);
    assert_eq!(linearization.columns.iter().map(|column| column.block).dedup().count(), state.blocks.len());
    let design = linearization.design(0..5);
    for (column, features) in linearization.columns.iter().zip(design.features.rows()) {
        let value = |row: usize, step: f64| {
            let mut moved = state.clone();
            moved.blocks[column.block].values[column.index] += step;
            -space.residuals(&moved, row..row + 1)[0]
        };
        assert_close(features, &(0..5).map(|row| slope(|step| value(row, step))).collect_vec(), 1e-6);
    }
}

#[test]
fn the_score_test_finds_a_pure_interaction_and_nothing_in_noise() {
    let sample = sample(400);
    let numbers = (0..4).filter(|&input| !sample.axes[input].is_categorical()).collect_vec();
    let noise = uniform(1, 400, 3).row(0).mapv(|value| value - 0.5);
    assert!(lacking_terms(&sample, &noise.to_vec(), 3).is_empty());
    let triple = |row: usize| numbers.iter().map(|&input| 2.0 * sample.positions(input)[row] - 1.0).product::<f64>();
    let residuals = (0..400).map(|row| triple(row) + noise[row]).collect_vec();
    let found = lacking_terms(&sample, &residuals, 3);
    assert_eq!(found.iter().map(|lacking| &lacking.term).collect_vec(), [&numbers]);
    let scores = |&input: &usize| {
        let positions = aview1(sample.positions(input));
        (&positions - positions.mean().unwrap()) / positions.std(0.0)
    };
    let mean_product =
        numbers.iter().map(scores).fold(Array1::from(residuals.clone()), |all, own| all * own).mean().unwrap();
    assert_close(&[found[0].share], &[mean_product.powi(2) / aview1(&residuals).pow2().mean().unwrap()], 1e-10);
}
