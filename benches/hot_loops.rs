//! Criterion benchmarks of the hot loops, each reached through the call that spends its time there.

use criterion::{Criterion, criterion_group, criterion_main};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rkhsmetamod::{
    GramMatrices, GramOptions, GramSpectra, Kernel, Monitor, SpectraOptions,
    ndarray::{Array1, Array2, Axis},
    penalized::{GridOptions, fit_grid, mu_max},
};

fn runs(rows: usize, inputs: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let x = Array2::from_shape_simple_fn((rows, inputs), || rng.random::<f64>());
    let y = x.map_axis(Axis(1), |x| (6.0 * x[0]).sin() * x[1] + (x[2] - 0.3).abs() + 0.3 * rng.random::<f64>());
    (x, y)
}

fn penalized(criterion: &mut Criterion) {
    let (x, y) = runs(1000, 10);
    for kernel in Kernel::ALL {
        let grams = GramMatrices::new(x.view(), GramOptions { kernel, ..Default::default() }).unwrap();
        criterion.bench_function(&format!("kernel product/{}", kernel.name()), |bencher| {
            bencher.iter(|| mu_max(&grams, y.view(), &Monitor::default()).unwrap())
        });
    }
    let (x, y) = runs(100, 5);
    let grams = GramMatrices::new(x.view(), GramOptions::default()).unwrap();
    let decompose = || GramSpectra::new(&grams, &SpectraOptions::default()).unwrap();
    criterion.bench_function("eigensolver", |bencher| bencher.iter(decompose));
    let spectra = decompose();
    let solve = || fit_grid(&spectra, y.view(), &[128.0], &[0.01], &GridOptions::default()).unwrap();
    criterion.bench_function("block descent", |bencher| bencher.iter(solve));
    let (grid, (points, _)) = (solve(), runs(10_000, 5));
    let fit = &grid.fits()[0];
    criterion.bench_function("kernel-form prediction", |bencher| bencher.iter(|| fit.predict(points.view()).unwrap()));
    criterion.bench_function("kernel-form indices", |bencher| bencher.iter(|| fit.sobol().unwrap()));
}

criterion_group!(benches, penalized);
criterion_main!(benches);
