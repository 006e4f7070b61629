//! Bindings of the self-tuning estimator.

use itertools::Itertools;
use ndarray::{Array1, Array2};
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{Fields, Matrix, Vector, fields, handle, index_fields, job::Job};
use crate::{FitOptions, Group, Input, Law, MetaModel, Missing, MultiOutputModel};

/// Fewer rows than this are predicted on the calling thread, which is quicker than waking another.
const FEW_ROWS: usize = 256;

handle!(Model, "Model", MetaModel, {
    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let model = &self.0;
        fields!(py,
            name: model.name(),
            input_names: model.inputs().iter().map(|input| &input.name).collect_vec(),
            levels: model.inputs().iter().map(|input| input.law.levels()).collect_vec(),
            groups: model.groups().iter().map(|group| (&group.name, &group.columns, &group.reason)).collect_vec(),
            n_rows: model.rows(),
            dropped_rows: model.dropped_rows(),
            q2: model.q2(),
            noise_share: model.noise_share(),
            variance: model.variance(),
            notes: model.notes(),
            _empty_columns: model.empty_columns().iter().map(|(position, _)| position).collect_vec(),
        )
    }

    fn predict<'py>(&self, x: PyReadonlyArray2<'py, f64>, std: bool, job: Job) -> PyResult<Vector<'py>> {
        if !std && x.as_array().nrows() <= FEW_ROWS {
            return Ok(self.0.predict(x.as_array())?.into_pyarray(x.py()));
        }
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        let column = if std { MetaModel::predict_std_monitored } else { MetaModel::predict_monitored };
        Ok(job.run(move |monitor| column(&model, rows.view(), &monitor))?.into_pyarray(x.py()))
    }

    fn sobol<'py>(&self, py: Python<'py>, level: f64) -> Fields<'py> {
        index_fields(py, self.0.sobol(level)?)
    }

    fn save(&self, py: Python<'_>, path: std::path::PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn summary(&self) -> String {
        self.0.summary()
    }

    fn left_out(&self) -> Vec<(usize, f64, f64)> {
        self.0.left_out().to_vec()
    }

    fn grid<'py>(&self, py: Python<'py>, input: usize, count: usize) -> PyResult<Matrix<'py>> {
        Ok(self.0.grid(input, count)?.into_pyarray(py))
    }

    fn effect<'py>(
        &self,
        term: Vec<usize>,
        x: PyReadonlyArray2<'py, f64>,
        job: Job,
    ) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        let effect = job.run(move |_| model.effect(&term, rows.view()))?;
        Ok((effect.values.into_pyarray(x.py()), effect.std.into_pyarray(x.py())))
    }
});

handle!(Models, "Models", MultiOutputModel, {
    #[staticmethod]
    fn join(outputs: Vec<Py<Model>>) -> PyResult<Self> {
        Ok(MultiOutputModel::new(outputs.iter().map(|model| MetaModel::clone(&model.get().0)).collect())?.into())
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes()
    }

    fn outputs(&self) -> Vec<Model> {
        self.0.outputs().iter().cloned().map(Model::from).collect()
    }

    fn predict<'py>(&self, x: PyReadonlyArray2<'py, f64>, std: bool, job: Job) -> PyResult<Matrix<'py>> {
        let (models, rows) = (self.0.clone(), x.to_owned_array());
        let column = if std { MetaModel::predict_std_monitored } else { MetaModel::predict_monitored };
        Ok(job.run(move |monitor| models.tabulate(rows.view(), &monitor, column))?.into_pyarray(x.py()))
    }

    fn sobol<'py>(&self, py: Python<'py>, level: f64) -> Fields<'py> {
        index_fields(py, self.0.sobol(level)?)
    }

    fn save(&self, py: Python<'_>, path: std::path::PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn summary(&self) -> String {
        self.0.summary()
    }
});

/// A law as a dictionary, told apart by its keys.
#[derive(FromPyObject)]
enum Declared {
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

#[derive(FromPyObject)]
pub(super) struct Request {
    inputs: Vec<(String, Option<Declared>)>,
    outputs: Vec<String>,
    groups: Option<Vec<(String, Vec<usize>)>>,
    independent_groups: bool,
    max_order: Option<usize>,
    drop_missing: bool,
    failure_codes: Option<Vec<f64>>,
    units: Option<Vec<usize>>,
    seed: u64,
}

#[pyfunction]
pub(super) fn fit(
    x: PyReadonlyArray2<f64>,
    y: PyReadonlyArray2<f64>,
    request: Request,
    job: Job,
) -> PyResult<Vec<Model>> {
    let (x, y): (Array2<f64>, Array2<f64>) = (x.to_owned_array(), y.to_owned_array());
    let input = |(name, law): (String, Option<Declared>)| Input::new(name, law.map_or(Law::Observed, Law::from));
    let fitted = job.run(move |monitor| {
        let options = FitOptions {
            inputs: Some(request.inputs.into_iter().map(input).collect()),
            outputs: Some(request.outputs),
            groups: request.groups.map(|groups| {
                groups
                    .into_iter()
                    .map(|(name, columns)| Group {
                        independent: request.independent_groups,
                        ..Group::new(name, columns)
                    })
                    .collect()
            }),
            max_order: request.max_order,
            missing: if request.drop_missing { Missing::Drop } else { Missing::Raise },
            failure_codes: request.failure_codes,
            units: request.units,
            seed: request.seed,
            monitor,
        };
        crate::fit_many(x.view(), y.view(), &options)
    })?;
    Ok(fitted.outputs.into_iter().map(Model::from).collect())
}

#[pyfunction]
pub(super) fn check_size(rows: usize, inputs: usize, outputs: usize) -> PyResult<()> {
    Ok(crate::evidence::check_size(rows, inputs, outputs)?)
}

#[pyfunction]
pub(super) fn quantile_levels(py: Python<'_>) -> Vector<'_> {
    Array1::from(Law::quantile_levels()).into_pyarray(py)
}

#[pyfunction]
pub(super) fn chains(y: PyReadonlyArray2<f64>, failure_codes: Vec<f64>) -> Vec<(usize, usize)> {
    let y = y.as_array().mapv(|value| crate::input::failures::mask(value, &failure_codes));
    crate::evidence::chains(y.view()).into_iter().map(|chain| (chain.start, chain.end)).collect()
}
