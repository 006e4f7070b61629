//! Bindings of `fit`.

use ndarray::Array1;
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{Vector, job::Job, models::Model};
use crate::{Effort, FitOptions, Group, Input, Law, MetaModel, Missing, Monitor, fitting, model::Layout};

/// A law as a dictionary, told apart by its keys.
#[derive(FromPyObject)]
pub(super) enum Declared {
    Uniform {
        #[pyo3(item)]
        low: f64,
        #[pyo3(item)]
        high: f64,
    },
    Quantiles {
        #[pyo3(item)]
        quantiles: Vec<f64>,
    },
    Discrete {
        #[pyo3(item)]
        values: Vec<f64>,
        #[pyo3(item)]
        probabilities: Vec<f64>,
    },
    Categorical {
        #[pyo3(item)]
        levels: Vec<String>,
        #[pyo3(item)]
        probabilities: Option<Vec<f64>>,
    },
}

impl From<Declared> for Law {
    fn from(declared: Declared) -> Self {
        match declared {
            Declared::Uniform { low, high } => Self::Uniform { low, high },
            Declared::Quantiles { quantiles } => Self::Quantiles(quantiles),
            Declared::Discrete { values, probabilities } => Self::Discrete { values, probabilities },
            Declared::Categorical { levels, probabilities } => Self::Categorical { levels, probabilities },
        }
    }
}

/// `None` is the observed law.
pub(super) type NamedLaw = (String, Option<Declared>);

pub(super) fn inputs(laws: Vec<NamedLaw>) -> Vec<Input> {
    laws.into_iter().map(|(name, law)| Input::new(name, law.map_or(Law::Observed, Law::from))).collect()
}

#[derive(FromPyObject)]
pub(super) struct Request {
    inputs: Vec<NamedLaw>,
    has_names: bool,
    non_text: Vec<String>,
    outputs: Vec<String>,
    groups: Option<Vec<(String, Vec<usize>)>>,
    independent_groups: bool,
    max_order: Option<usize>,
    drop_missing: bool,
    failure_codes: Option<Vec<f64>>,
    units: Option<Vec<usize>>,
    is_quick: bool,
    seed: u64,
}

impl Request {
    fn into_options(self, monitor: Monitor) -> FitOptions {
        let group = |(name, columns): (String, Vec<usize>)| Group {
            independent: self.independent_groups,
            ..Group::new(name, columns)
        };
        FitOptions {
            inputs: Some(inputs(self.inputs)),
            outputs: Some(self.outputs),
            groups: self.groups.map(|groups| groups.into_iter().map(group).collect()),
            max_order: self.max_order,
            missing: if self.drop_missing { Missing::Drop } else { Missing::Raise },
            failure_codes: self.failure_codes,
            units: self.units,
            effort: if self.is_quick { Effort::Quick } else { Effort::Full },
            seed: self.seed,
            monitor,
        }
    }
}

#[pyfunction]
pub(super) fn fit(
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray2<f64>,
    request: Request,
    job: Job,
) -> PyResult<Vec<Model>> {
    let (x, y) = (x.to_owned_array(), y.to_owned_array());
    let layout = Layout { has_names: request.has_names, non_text: request.non_text.clone() };
    let fitted = job.run(move |monitor| crate::fit_many(x.view(), y.view(), &request.into_options(monitor)))?;
    Ok(fitted.outputs.into_iter().map(|model| Model::from(MetaModel { layout: layout.clone(), ..model })).collect())
}

#[pyfunction]
pub(super) fn batch_boundaries(
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray2<f64>,
    request: Request,
    job: Job,
) -> PyResult<Vec<usize>> {
    let (x, y) = (x.to_owned_array(), y.to_owned_array());
    job.run(move |monitor| fitting::batch_boundaries(x.view(), y.view(), &request.into_options(monitor)))
}

#[pyfunction]
pub(super) fn check_size(rows: usize, inputs: usize, outputs: usize) -> PyResult<()> {
    Ok(fitting::check_size(rows, inputs, outputs)?)
}

#[pyfunction]
pub(super) fn quantile_levels(py: Python<'_>) -> Vector<'_> {
    Array1::from(Law::quantile_levels()).into_pyarray(py)
}
