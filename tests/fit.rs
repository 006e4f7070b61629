//! `fit` and saved models through the Rust interface.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rkhsmetamod::{
    Error, Event, FitOptions, Input, Law, MetaModel, Monitor, fit,
    ndarray::{Array1, Array2, Axis, array, s},
    penalized::PenalizedFit,
};

const SAVED_BY_PYTHON: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/format1_single.rkm");

/// An exponential input times one of two levels.
fn runs() -> (Array2<f64>, Array1<f64>, FitOptions) {
    let (mut rng, quantile) = (Xoshiro256PlusPlus::seed_from_u64(0), |p: f64| -(1.0 - p).ln());
    let x = Array2::from_shape_fn((100, 2), |(row, column)| [quantile(rng.random()), (row % 2) as f64][column]);
    let levels = Law::Categorical { levels: vec!["low".into(), "high".into()], probabilities: None };
    let inputs = Some(vec![Input::new("load", Law::continuous(quantile)), Input::new("setting", levels)]);
    (x.clone(), x.map_axis(Axis(1), |x| x[0] * (1.0 + 2.0 * x[1])), FitOptions { inputs, ..Default::default() })
}

#[test]
fn indices_under_declared_laws() {
    let (x, y, options) = runs();
    let model = fit(x.view(), y.view(), &options).unwrap();
    let error = model.sobol(0.9).unwrap().first - array![4.0 / 6.0, 1.0 / 6.0];
    assert!(error.iter().all(|error| error.abs() < 0.005), "{error}");
    assert!((model.effect(&[0], array![[2.0]].view()).unwrap().values[0] - 2.0).abs() < 0.01);
    assert!(model.predict(array![[1.0, 2.0]].view()).unwrap_err().to_string().contains("setting"));
}

#[test]
fn a_monitor_follows_and_cancels() {
    let ((x, y, options), done) = (runs(), Arc::new(Mutex::new(0.0)));
    let sum = done.clone();
    let monitor = Monitor::new(move |event| {
        if let Event::Advanced(share) = event {
            *sum.lock().unwrap() += share;
        }
        ControlFlow::Continue(())
    });
    fit(x.view(), y.view(), &FitOptions { monitor, ..options.clone() }).unwrap();
    assert!((*done.lock().unwrap() - 1.0f64).abs() < 1e-9);
    let monitor = Monitor::new(|_| ControlFlow::Break(()));
    assert!(matches!(fit(x.view(), y.view(), &FitOptions { monitor, ..options }), Err(Error::Cancelled)));
}

#[test]
fn a_model_saved_from_python_predicts_the_same() {
    let cells = include_str!("data/format1_single.csv").lines().flat_map(|line| line.split(','));
    let table = Array2::from_shape_vec((4, 6), cells.map(|cell| cell.parse::<f64>().unwrap()).collect()).unwrap();
    let predicted = MetaModel::load(SAVED_BY_PYTHON).unwrap().predict(table.slice(s![.., ..5])).unwrap();
    assert!((predicted / table.column(5)).iter().all(|ratio| (ratio - 1.0).abs() < 1e-12));
    assert!(PenalizedFit::load(SAVED_BY_PYTHON).unwrap_err().to_string().contains("holds a MetaModel"));
}
