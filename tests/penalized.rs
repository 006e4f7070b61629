//! The penalised estimator through the Rust interface. CI runs this file with each eigensolver.

use std::ops::ControlFlow;

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rkhsmetamod::{
    Error, GramMatrices, GramOptions, GramSpectra, Kernel, Monitor, SpectraOptions,
    ndarray::{Array1, Array2, Axis},
    penalized::{GridOptions, SolverOptions, fit_grid, group_lasso},
};

fn runs(rows: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let x = Array2::from_shape_simple_fn((rows, 3), || rng.random::<f64>());
    let y = x.map_axis(Axis(1), |x| (5.0 * x[0]).sin() + x[1] * x[2] + 0.1 * rng.random::<f64>());
    (x, y)
}

fn grams(x: &Array2<f64>, kernel: Kernel) -> GramMatrices {
    GramMatrices::new(x.view(), GramOptions { kernel, ..Default::default() }).unwrap()
}

#[test]
fn spectra_rebuild_rank_deficient_matrices() {
    // Every row is repeated, and the linear and quadratic kernels have ranks 1 and 2.
    let x = runs(60).0.select(Axis(0), &(0..180).map(|row| row % 60).collect::<Vec<_>>());
    for kernel in Kernel::ALL {
        let grams = grams(&x, kernel);
        let spectra = GramSpectra::new(&grams, &SpectraOptions { correction: false, ..Default::default() }).unwrap();
        for (term, spectrum) in grams.terms().iter().zip(spectra.spectra()) {
            let (values, vectors) = (spectrum.eigenvalues(), spectrum.eigenvectors());
            let error = (&vectors * &values).dot(&vectors.t()) - grams.matrix(term).unwrap();
            assert!(error.iter().all(|error| error.abs() < 1e-12 * values[179]), "{kernel:?} {term:?}");
            assert!(values[0] >= 0.0);
            assert!((vectors.t().dot(&vectors) - Array2::<f64>::eye(180)).iter().all(|error| error.abs() < 1e-10));
        }
    }
}

#[test]
fn lazy_matrices_and_spectra_reach_one_optimum() {
    let (x, y) = runs(90);
    for kernel in Kernel::ALL {
        let lazy = grams(&x, kernel);
        let spectra = GramSpectra::new(&lazy, &SpectraOptions { correction: false, ..Default::default() }).unwrap();
        let options = GridOptions::default();
        let one = fit_grid(&lazy, y.view(), &[8.0, 300.0], &[0.0, 0.02], &options).unwrap();
        let other = fit_grid(&spectra, y.view(), &[8.0, 300.0], &[0.0, 0.02], &options).unwrap();
        for (one, other) in one.fits().iter().zip(other.fits()) {
            assert!((one.criterion() / other.criterion() - 1.0).abs() < 2e-6, "{kernel:?}");
            assert!((one.predict(x.view()).unwrap() - one.fitted()).iter().all(|error| error.abs() < 1e-9));
        }
    }
}

#[test]
fn a_monitor_cancels() {
    let (x, y) = runs(90);
    let options = SolverOptions { monitor: Monitor::new(|_| ControlFlow::Break(())), ..Default::default() };
    assert!(matches!(group_lasso(&grams(&x, Kernel::Matern), y.view(), 0.01, &options), Err(Error::Cancelled)));
}

#[test]
fn errors_name_the_cause() {
    let (mut x, _) = runs(10);
    x[[4, 2]] = 1.5;
    let message = GramMatrices::new(x.view(), GramOptions::default()).unwrap_err().to_string();
    assert!(message.contains("1.5") && message.contains("row 4") && message.contains("x3"), "{message}");
}
