//! Any table and options give an error or finite results, from either estimator.
#![no_main]

use arbitrary::Arbitrary;
use rkhsmetamod::{
    FitOptions, GramMatrices, GramOptions, Group, Input, Kernel, Law, Missing, SavedModel, fit,
    ndarray::{Array1, Array2},
    penalized::{GridOptions, SolverOptions, cross_validate, fit_qmax},
};

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Value {
    Level(bool),
    Unit(u8),
    Fine(u16),
    Scaled(i8, i8),
    Missing,
    Any(f64),
}

impl Value {
    fn get(self) -> f64 {
        match self {
            Self::Level(flag) => flag.into(),
            Self::Unit(value) => f64::from(value) / 255.0,
            Self::Fine(value) => f64::from(value) / 65535.0,
            Self::Scaled(value, power) => f64::from(value) * 10f64.powi(power.into()),
            Self::Missing => f64::NAN,
            Self::Any(value) => value,
        }
    }
}

#[derive(Arbitrary, Debug)]
struct Case {
    columns: u8,
    laws: [(u8, Value, Value); 3],
    kernel: Option<u8>,
    group: Option<[u8; 2]>,
    order: Option<u8>,
    codes: Option<[Value; 1]>,
    rows: Vec<[Value; 4]>,
}

fn law((kind, a, b): (u8, Value, Value)) -> Law {
    match kind % 8 {
        0 => Law::Uniform { low: a.get(), high: b.get() },
        1 => Law::continuous(|p| a.get() + b.get() * (p / (1.0 - p)).ln()),
        2 => Law::Discrete { values: vec![0.0, 1.0], probabilities: vec![a.get(), 1.0 - a.get()] },
        3 => Law::Categorical { levels: vec!["a".into(), "b".into()], probabilities: None },
        _ => Law::Observed,
    }
}

libfuzzer_sys::fuzz_target!(|case: Case| {
    let (rows, columns) = (case.rows.len().min(28), 1 + usize::from(case.columns % 3));
    let x = Array2::from_shape_fn((rows, columns), |(row, column)| case.rows[row][column].get());
    let y = Array1::from_shape_fn(rows, |row| case.rows[row][3].get());
    let (max_order, finite) =
        (case.order.map(|order| usize::from(order % 4)), |values: Array1<f64>| values.iter().all(|v| v.is_finite()));
    if let Some(kernel) = case.kernel {
        let options = GramOptions { kernel: Kernel::ALL[usize::from(kernel % 5)], max_order, input_names: None };
        let Ok(grams) = GramMatrices::new(x.view(), options) else { return };
        let (frc, gamma) = ([case.laws[0].1.get()], [case.laws[0].2.get()]);
        let options =
            GridOptions { solver: SolverOptions { max_iter: 30, ..Default::default() }, ..Default::default() };
        if let Ok(result) = cross_validate(&grams, y.view(), &frc, &gamma, 2, 0, &options) {
            assert!(finite(result.best().predict(x.view()).unwrap()) && finite(result.best().sobol().unwrap().total));
        }
        let _ = fit_qmax(&grams, y.view(), kernel.into(), &gamma, &Default::default());
        return;
    }
    let options = FitOptions {
        inputs: Some((0..columns).map(|column| Input::new(column.to_string(), law(case.laws[column]))).collect()),
        groups: case.group.map(|group| vec![Group::new("g", group.map(|column| usize::from(column % 4)))]),
        missing: Missing::Drop,
        failure_codes: case.codes.map(|codes| codes.map(Value::get).into()),
        max_order,
        ..Default::default()
    };
    let model = match fit(x.view(), y.view(), &options) {
        Ok(model) => model,
        Err(error) => return assert!(!matches!(error, rkhsmetamod::Error::Numerical(_)), "{error}"),
    };
    let indices = model.sobol(0.9).unwrap();
    assert!(
        model.q2().is_finite()
            && finite(indices.total)
            && indices.total_interval.unwrap().iter().all(|end| end.is_finite())
    );
    assert!([model.predict(x.view()), model.predict_std(x.view())].into_iter().flatten().all(finite));
    model.summary();
    SavedModel::from_bytes(&SavedModel::Meta(model).to_bytes()).unwrap();
});
