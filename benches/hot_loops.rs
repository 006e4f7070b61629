//! Criterion benchmarks of the hot loops, each through the call that spends its time there, and of the Rust interface.

use criterion::{Criterion, criterion_group, criterion_main};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rkhsmetamod::{
    FitOptions, GramMatrices, GramOptions, GramSpectra, Group, Input, Kernel, Law, Limits, Monitor, SavedModel,
    SpectraOptions, fit, fit_many,
    ndarray::{Array1, Array2, Axis, s},
    penalized::{GridOptions, cross_validate, fit_grid, group_lasso_q, mu_max},
};

const SIZES: [usize; 2] = [200, 2000];

fn runs(rows: usize, inputs: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let x = Array2::from_shape_simple_fn((rows, inputs), || rng.random::<f64>());
    let y = x.map_axis(Axis(1), |x| (6.0 * x[0]).sin() * x[1] + (x[2] - 0.3).abs() + 0.3 * rng.random::<f64>());
    (x, y)
}

fn penalized(criterion: &mut Criterion) {
    let (x, y) = runs(600, 10);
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

fn penalized_drivers(criterion: &mut Criterion) {
    for rows in SIZES {
        let (x, y) = runs(rows, 6);
        let grams = GramMatrices::new(x.view(), GramOptions::default()).unwrap();
        let (mut group, options) = (criterion.benchmark_group(format!("n = {rows}")), GridOptions::default());
        group.sample_size(10);
        group.bench_function("grid", |bencher| {
            bencher.iter(|| fit_grid(&grams, y.view(), &[8.0, 64.0], &[0.0, 0.01], &options).unwrap())
        });
        group.bench_function("support search", |bencher| {
            bencher.iter(|| group_lasso_q(&grams, y.view(), 4, &Default::default()).unwrap())
        });
        group.bench_function("cross-validation", |bencher| {
            bencher.iter(|| cross_validate(&grams, y.view(), &[8.0, 64.0], &[0.01], 5, 0, &options).unwrap())
        });
    }
}

fn self_tuning(criterion: &mut Criterion) {
    for rows in SIZES {
        let ((mut x, y), points) = (runs(rows, 6), runs(1_000_000, 6).0);
        let (mut group, plain) = (criterion.benchmark_group(format!("n = {rows}")), FitOptions::default());
        let mut time = |name: &str, call: &dyn Fn()| {
            group.sample_size(10).bench_function(name, |bencher| bencher.iter(call));
        };
        let model = fit(x.view(), y.view(), &plain).unwrap();
        time("fit", &|| drop(fit(x.view(), y.view(), &plain).unwrap()));
        time("indices", &|| drop(model.sobol(0.9).unwrap()));
        time("effect", &|| drop(model.effect(&[0, 1], points.slice(s![..2500, ..2])).unwrap()));
        time("predict one row", &|| drop(model.predict(points.slice(s![..1, ..])).unwrap()));
        time("predict a million rows", &|| drop(model.predict(points.view()).unwrap()));
        time("standard deviations", &|| drop(model.predict_std(points.slice(s![..10_000, ..])).unwrap()));
        time("draws", &|| drop(model.draws(points.slice(s![..1000, ..]), 100).unwrap()));
        time("distribution", &|| drop(model.distribution(0.9).unwrap()));
        let laws: Vec<_> =
            model.inputs().iter().map(|own| Input::new(&own.name, Law::Uniform { low: 0.0, high: 1.0 })).collect();
        time("other laws", &|| drop(model.with_inputs(&laws).unwrap()));
        let declared = model.with_inputs(&laws).unwrap();
        let limits = Limits::above(declared.distribution(0.9).unwrap().quantile(1.0 - 1e-5).unwrap().value);
        time("rare event", &|| drop(declared.exceedance(limits, 0.9).unwrap()));
        time("a hundred next runs", &|| drop(declared.suggest(100, None).unwrap()));
        let saved = SavedModel::Meta(model);
        time("save and load", &|| drop(SavedModel::from_bytes(&saved.to_bytes()).unwrap()));
        let series = Array2::from_shape_fn((rows, 20), |(row, step)| y[row] + 0.05 * step as f64 * x[[row, 3]]);
        time("twenty outputs", &|| drop(fit_many(x.view(), series.view(), &plain).unwrap()));
        x.column_mut(1).mapv_inplace(|value| (4.0 * value).floor());
        let levels = Law::Categorical { levels: ["a", "b", "c", "d"].map(String::from).into(), probabilities: None };
        let input = |column| Input::new(format!("x{column}"), if column == 1 { levels.clone() } else { Law::Observed });
        let mixed = FitOptions {
            inputs: Some((0..6).map(input).collect()),
            groups: Some(vec![Group::new("g", [0, 2])]),
            ..plain
        };
        time("categories and groups", &|| drop(fit(x.view(), y.view(), &mixed).unwrap()));
    }
}

criterion_group!(benches, penalized, penalized_drivers, self_tuning);
criterion_main!(benches);
