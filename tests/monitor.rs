//! One `Break` cancels a call, whichever event it answers, and leaves the monitor fit for another.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::ThreadPoolBuilder;
use rkhsmetamod::{
    Error, FitOptions, GramMatrices, GramOptions, GramSpectra, Monitor, Result, SpectraOptions, fit, fit_many,
    ndarray::{Array1, Array2, Axis, stack},
    penalized::{self, GridOptions, SearchOptions, SolverOptions},
};

/// This many of a call's first events are answered with a `Break` in turn, and as many spread over the rest.
const TRIALS: usize = 12;

fn runs(rows: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let x = Array2::from_shape_simple_fn((rows, 2), || rng.random::<f64>());
    let y = x.map_axis(Axis(1), |x| (5.0 * x[0]).sin() + x[0] * x[1] + 0.1 * rng.random::<f64>());
    (x, y)
}

/// A monitor that breaks at one event alone, and its count of events.
fn breaking_at(event: usize) -> (Monitor, Arc<AtomicUsize>) {
    let heard = Arc::new(AtomicUsize::new(0));
    let count = heard.clone();
    let answer =
        move || if count.fetch_add(1, SeqCst) == event { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    (Monitor::new(move |_| answer()), heard)
}

fn assert_one_break_cancels<T>(call: impl Fn(&Monitor) -> Result<T> + Sync) {
    let call = |monitor: &Monitor| call(monitor).map(drop);
    let (patient, heard) = breaking_at(usize::MAX);
    call(&patient).unwrap();
    let events = heard.load(SeqCst);
    let spread = (0..events).rev().step_by(events.div_ceil(TRIALS));
    for event in (0..events.min(TRIALS)).chain(spread) {
        let outcome = call(&breaking_at(event).0);
        assert!(matches!(outcome, Err(Error::Cancelled)), "event {event} of {events} gave {outcome:?}");
    }

    // On one thread no event is under way beside the one that breaks, so it must be the last.
    let (monitor, heard) = breaking_at(events / 2);
    let one_thread = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    assert!(matches!(one_thread.install(|| call(&monitor)), Err(Error::Cancelled)));
    assert_eq!(heard.load(SeqCst), events / 2 + 1);
    call(&monitor).expect("the monitor serves another call");
}

#[test]
fn fits() {
    let (x, y) = runs(20);
    let options = |monitor: &Monitor| FitOptions { monitor: monitor.clone(), ..Default::default() };
    assert_one_break_cancels(|monitor| fit(x.view(), y.view(), &options(monitor)));
    let series = stack![Axis(1), y, &y + 0.01 * &x.column(0), &y + 0.02 * &x.column(0), x.column(1)];
    assert_one_break_cancels(|monitor| fit_many(x.view(), series.view(), &options(monitor)));
}

#[test]
fn predictions() {
    let (x, y) = runs(20);
    let points = runs(3000).0;
    let model = fit(x.view(), y.view(), &FitOptions::default()).unwrap();
    assert_one_break_cancels(|monitor| model.predict_monitored(points.view(), monitor));
    assert_one_break_cancels(|monitor| model.predict_std_monitored(points.view(), monitor));

    let grams = GramMatrices::new(x.view(), GramOptions::default()).unwrap();
    let lasso = penalized::group_lasso(&grams, y.view(), 0.01, &SolverOptions::default()).unwrap();
    assert_one_break_cancels(|monitor| lasso.predict_monitored(points.view(), monitor));
    assert_one_break_cancels(|monitor| lasso.sobol_monitored(monitor));
}

#[test]
fn spectra_and_penalised_solvers() {
    let (x, y) = runs(40);
    let (grams, y) = (&GramMatrices::new(x.view(), GramOptions::default()).unwrap(), y.view());
    let spectra = |monitor: &Monitor| SpectraOptions { monitor: monitor.clone(), ..Default::default() };
    let solver = |monitor: &Monitor| SolverOptions { monitor: monitor.clone(), ..Default::default() };
    let grid = |monitor: &Monitor| GridOptions::from(solver(monitor));
    let search = |monitor: &Monitor| SearchOptions { solver: solver(monitor), ..Default::default() };
    let (frc, gamma) = (&[4.0, 40.0], &[0.0, 0.01]);

    assert_one_break_cancels(|monitor| GramSpectra::new(grams, &spectra(monitor)));
    assert_one_break_cancels(|monitor| penalized::mu_max(grams, y, monitor));
    assert_one_break_cancels(|monitor| penalized::group_lasso(grams, y, 0.01, &solver(monitor)));
    assert_one_break_cancels(|monitor| penalized::ridge_group_sparse(grams, y, &[0.01], gamma, &grid(monitor)));
    assert_one_break_cancels(|monitor| penalized::fit_grid(grams, y, frc, gamma, &grid(monitor)));
    assert_one_break_cancels(|monitor| penalized::cross_validate(grams, y, frc, gamma, 3, 0, &grid(monitor)));
    assert_one_break_cancels(|monitor| penalized::group_lasso_q(grams, y, 2, &search(monitor)));
    assert_one_break_cancels(|monitor| penalized::fit_qmax(grams, y, 2, gamma, &search(monitor)));
}
