//! Bindings of the models that `fit` returns.

use itertools::Itertools;
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{
    Fields, Matrix, Vector, fields,
    fit::{NamedLaw, inputs},
    handle, index_fields,
    job::Job,
    study::{Distribution, Exceedance},
};
use crate::{Limits, MetaModel, MultiOutputModel, analysis::prediction::CACHED_ROWS, report::summary::format_q2};

/// A [`handle`] with the methods that models of one output and of several share.
macro_rules! model_handle {
    ($class:ident, $name:literal, $inner:ty, { $($methods:tt)* }) => {
        handle!($class, $name, $inner, {
            fn sobol<'py>(&self, py: Python<'py>, level: f64) -> Fields<'py> {
                index_fields(py, self.0.sobol(level)?)
            }

            fn save(&self, py: Python<'_>, path: std::path::PathBuf) -> PyResult<()> {
                Ok(py.detach(|| self.0.save(path))?)
            }

            fn predict_interval<'py>(&self, x: PyReadonlyArray2<'py, f64>, level: f64, job: Job) -> Fields<'py> {
                let py = x.py();
                let (model, rows) = (self.0.clone(), x.to_owned_array());
                let (lower, upper) = job.run(move |monitor| model.predict_interval_monitored(rows.view(), level, &monitor))?;
                fields!(py, lower: lower.into_pyarray(py), upper: upper.into_pyarray(py))
            }

            fn summary(&self, job: Job) -> PyResult<String> {
                let model = self.0.clone();
                job.run(move |_| Ok(model.summary()))
            }

            $($methods)*
        });
    };
}

model_handle!(Model, "Model", MetaModel, {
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
            _q2_text: format_q2(model.q2()),
            noise_share: model.noise_share(),
            variance: model.variance(),
            notes: model.notes(),
            _has_names: model.layout.has_names,
            _non_text: &model.layout.non_text,
            _empty_columns: model.empty_columns().iter().map(|(position, _)| position).collect_vec(),
        )
    }

    fn predict<'py>(&self, x: PyReadonlyArray2<'py, f64>, std: bool, job: Job) -> PyResult<Vector<'py>> {
        // One batch is quicker on the calling thread than on another that must be woken.
        if !std && x.as_array().nrows() <= CACHED_ROWS {
            return Ok(self.0.predict(x.as_array())?.into_pyarray(x.py()));
        }
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        let column = if std { MetaModel::predict_std_monitored } else { MetaModel::predict_monitored };
        Ok(job.run(move |monitor| column(&model, rows.view(), &monitor))?.into_pyarray(x.py()))
    }

    fn left_out(&self) -> Vec<(usize, f64, f64)> {
        self.0.left_out().to_vec()
    }

    fn left_out_weights(&self) -> Option<Vec<f64>> {
        self.0.left_out_weights().map(<[_]>::to_vec)
    }

    fn grid<'py>(&self, py: Python<'py>, input: usize, count: usize) -> PyResult<Matrix<'py>> {
        Ok(self.0.grid(input, count)?.into_pyarray(py))
    }

    fn gradient<'py>(&self, x: PyReadonlyArray2<'py, f64>, job: Job) -> PyResult<Matrix<'py>> {
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        Ok(job.run(move |monitor| model.gradient_monitored(rows.view(), &monitor))?.into_pyarray(x.py()))
    }

    fn draws<'py>(&self, x: PyReadonlyArray2<'py, f64>, count: usize, job: Job) -> PyResult<Matrix<'py>> {
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        Ok(job.run(move |monitor| model.draws_monitored(rows.view(), count, &monitor))?.into_pyarray(x.py()))
    }

    fn distribution(&self, level: f64, job: Job) -> PyResult<Distribution> {
        let model = self.0.clone();
        Ok(Distribution(job.run(move |monitor| model.distribution_monitored(level, &monitor))?.into()))
    }

    fn exceedance(&self, above: Option<f64>, below: Option<f64>, level: f64, job: Job) -> PyResult<Exceedance> {
        let model = self.0.clone();
        Ok(Exceedance(
            job.run(move |monitor| model.exceedance_monitored(Limits { above, below }, level, &monitor))?.into(),
        ))
    }

    fn with_inputs(&self, laws: Vec<NamedLaw>, job: Job) -> PyResult<Self> {
        let model = self.0.clone();
        Ok(job.run(move |monitor| model.with_inputs_monitored(&inputs(laws), &monitor))?.into())
    }

    fn suggest<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        above: Option<f64>,
        below: Option<f64>,
        job: Job,
    ) -> PyResult<Matrix<'py>> {
        let model = self.0.clone();
        let limits = above.or(below).map(|_| Limits { above, below });
        Ok(job.run(move |monitor| model.suggest_monitored(count, limits, &monitor))?.into_pyarray(py))
    }

    fn effect<'py>(&self, term: Vec<usize>, x: PyReadonlyArray2<'py, f64>, level: f64, job: Job) -> Fields<'py> {
        let py = x.py();
        let (model, rows) = (self.0.clone(), x.to_owned_array());
        let effect = job.run(move |monitor| model.effect_monitored(&term, rows.view(), &monitor))?;
        let (lower, upper) = effect.band(level)?;
        fields!(py,
            values: effect.values.into_pyarray(py),
            std: effect.std.into_pyarray(py),
            lower: lower.into_pyarray(py),
            upper: upper.into_pyarray(py),
        )
    }
});

model_handle!(Models, "Models", MultiOutputModel, {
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
});

#[pyfunction]
pub(super) fn check_effect_size(points: u128) -> PyResult<()> {
    Ok(crate::model::check_effect_size(points)?)
}
