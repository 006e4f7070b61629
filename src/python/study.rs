//! Bindings of the output's distribution, of a limit's exceedance, and of designs.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{
    Fields, Matrix, fields,
    fit::{NamedLaw, inputs},
    index_fields,
    job::Job,
};
use crate::Estimate;

/// The value and the interval's ends.
type Triple = (f64, f64, f64);

fn triple(Estimate { value, lower, upper }: Estimate) -> Triple {
    (value, lower, upper)
}

#[pyclass(frozen, module = "rkhsmetamod._core")]
pub(super) struct Distribution(pub(super) Arc<crate::Distribution>);

#[pymethods]
impl Distribution {
    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py, name: self.0.name(), mean: triple(self.0.mean), std: triple(self.0.std), level: self.0.level)
    }

    fn quantile(&self, probability: f64, job: Job) -> PyResult<Triple> {
        let distribution = self.0.clone();
        job.run(move |monitor| distribution.quantile_monitored(probability, &monitor)).map(triple)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

#[pyclass(frozen, module = "rkhsmetamod._core")]
pub(super) struct Exceedance(pub(super) Arc<crate::Exceedance>);

#[pymethods]
impl Exceedance {
    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let found = &self.0;
        fields!(py,
            event: found.event(),
            above: found.limits.above,
            below: found.limits.below,
            probability: triple(found.probability),
            level: found.level,
            notes: found.notes(),
        )
    }

    fn sobol<'py>(&self, py: Python<'py>, job: Job) -> Fields<'py> {
        let exceedance = self.0.clone();
        index_fields(py, job.run(move |monitor| exceedance.sobol_monitored(&monitor))?)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

#[pyfunction]
pub(super) fn estimate_text(value: f64, lower: f64, upper: f64) -> String {
    Estimate { value, lower, upper }.to_string()
}

#[pyfunction]
pub(super) fn extend_design<'py>(
    laws: Vec<NamedLaw>,
    existing: PyReadonlyArray2<'py, f64>,
    count: usize,
    seed: u64,
    job: Job,
) -> PyResult<Matrix<'py>> {
    let rows = existing.to_owned_array();
    Ok(job.run(move |_| crate::extend_design(&inputs(laws), rows.view(), count, seed))?.into_pyarray(existing.py()))
}
