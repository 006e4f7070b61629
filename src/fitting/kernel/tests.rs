use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1, s};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Design, KINDS, Tuning, cells::Cells, likelihood::Process, prior::Prior, settings::Kind};
use crate::{
    Monitor,
    fitting::{examples::sample, sample::pick},
    surrogate::kernel::{Correlation, Points, side},
    testing::{assert_close, slope, uniform},
};

const ROWS: usize = 40;

/// Of the second stage, with no hyperparameter at its mean, and enough noise for finite differences.
fn tuning(design: &Design, kind: &'static Kind) -> Tuning {
    let first = Prior::of_scales(&design.features);
    let mut scores = first.start.clone();
    *scores.last_mut().unwrap() = 0.5;
    let prior = first.of_shape(&scores, &design.features, kind, &mut Xoshiro256PlusPlus::seed_from_u64(0));
    let scores = (uniform(1, prior.start.len(), 1) - 0.5).row(0).to_vec();
    Tuning { scores, ..Tuning::starting(kind, prior) }
}

#[test]
fn correlations_match_their_formulas() {
    let z = uniform(30, 3, 0) * Array1::linspace(0.0, 9.0, 30).insert_axis(Axis(1));
    let points = Points::new(z.clone(), Array1::ones(30));
    let distances = Array2::from_shape_fn((30, 30), |(a, b)| (&z.row(a) - &z.row(b)).pow2().sum().sqrt());
    let matern = (&distances * 5f64.sqrt()).mapv(|t| (1.0 + t + t * t / 3.0) * (-t).exp());
    let cauchy = distances.mapv(|r| 1.0 / (1.0 + r * r / 2.0));
    for (correlation, expected) in [(Correlation::Smooth, matern), (Correlation::Analytic, cauchy)] {
        let mut found = z.dot(&z.t());
        correlation.apply(&points, &points, false, &mut found, None);
        assert_close(&found, &expected, 1e-12);
    }
}

#[test]
fn the_gradient_is_the_costs_slope() {
    let sample = sample(ROWS);
    let design = Design::new(&sample);
    for kind in &KINDS {
        let tuning = tuning(&design, kind);
        let blocks = [0..25, 25..ROWS].map(|rows| tuning.blocks(&design, &rows.collect_vec()).remove(0));
        let cost = |position: usize, step: f64| {
            let mut scores = tuning.scores.clone();
            scores[position] += step;
            tuning.evaluate(&scores, &blocks).unwrap().cost
        };
        let differences = (0..tuning.scores.len()).map(|position| slope(|step| cost(position, step))).collect_vec();
        assert_close(&tuning.evaluate(&tuning.scores, &blocks).unwrap().gradient, &differences, 1e-5);
    }
}

#[test]
fn left_out_predictions_are_those_of_a_fit_without_the_unit() {
    let sample = sample(ROWS);
    let design = Design::new(&sample);
    let units = (0..ROWS).map(|row| row % 15).collect_vec();
    let checked = [2, 14, 17];
    for kind in &KINDS {
        let tuning = tuning(&design, kind);
        let (warp, y) = design.warped(kind);
        let chosen = tuning.hyperparameters();
        let points = chosen.embedding.embed(design.table.view()).points;
        let refit = |row: usize| {
            let others = (0..ROWS).filter(|&other| units[other] != units[row]).collect_vec();
            let (own, centres) = (points.select(&[row]), points.select(&others));
            let process = Process::new(&centres, kind.correlation, chosen.noise, &pick(&y, &others), None).unwrap();
            let mut covariances = own.z.dot(&centres.z.t());
            kind.correlation.apply(&own, &centres, false, &mut covariances, None);
            warp.undo((&covariances.row(0) + 1.0).dot(&aview1(&process.dual)))
        };
        let found = tuning.left_out(&design, &checked, &units, &Monitor::default()).unwrap();
        assert_close(&found, &checked.map(refit), 1e-8);
    }
}

#[test]
fn cells_share_out_the_points_as_their_planes_do() {
    let z = uniform(200, 3, 0);
    let Cells { planes, cells } = Cells::new(z.view(), 50, 80);
    assert_eq!(cells.iter().flat_map(|cell| cell.own.clone()).sorted().collect_vec(), (0..200).collect_vec());
    for (leaf, cell) in cells.iter().enumerate() {
        for &point in &cell.own {
            let is_beyond = |node: usize| usize::from(side(planes.row(node), z.row(point)) > 0.0);
            assert_eq!(2 * is_beyond(0) + is_beyond(1 + is_beyond(0)), leaf);
        }
        assert_eq!(cell.patch(80).into_iter().unique().count(), 80);
    }
}

#[test]
fn a_kernels_gradient_is_its_slope() {
    let sample = sample(ROWS);
    let design = Design::new(&sample);
    let features = design.table.slice(s![..3, ..]).mapv(|feature| 0.9 * feature + 0.01);
    for kind in &KINDS {
        let mut kernel = tuning(&design, kind).member(&design, 1.0, &Monitor::default()).unwrap().kernel;
        kernel.place(design.table.view());
        let difference = |(row, feature): (usize, usize)| {
            slope(|step| {
                let mut moved = features.clone();
                moved[[row, feature]] += step;
                kernel.values(moved.view())[[row, 0]]
            })
        };
        assert_close(&kernel.gradient(features.view()), &Array2::from_shape_fn(features.dim(), difference), 1e-5);
    }
}
