//! Sobol indices, to Python's dataclass and back from it for their tables.

use itertools::Itertools;
use numpy::{AllowTypeChange, IntoPyArray, PyArrayLike1, PyArrayLike2, PyArrayMethods};
use pyo3::{prelude::*, types::PyMapping};

use super::{Fields, fields};
use crate::{SobolIndices, error::require};

pub(super) fn index_fields(py: Python<'_>, indices: SobolIndices) -> Fields<'_> {
    fields!(py,
        names: indices.names,
        first: indices.first.into_pyarray(py),
        total: indices.total.into_pyarray(py),
        shapley: indices.shapley.into_pyarray(py),
        first_interval: indices.first_interval.map(|ends| ends.into_pyarray(py)),
        total_interval: indices.total_interval.map(|ends| ends.into_pyarray(py)),
        level: indices.level,
        terms: indices.terms,
    )
}

/// The dataclass, which its user may have changed.
#[derive(FromPyObject)]
pub(super) struct IndexFields<'py> {
    names: Vec<String>,
    first: PyArrayLike1<'py, f64, AllowTypeChange>,
    total: PyArrayLike1<'py, f64, AllowTypeChange>,
    shapley: PyArrayLike1<'py, f64, AllowTypeChange>,
    first_interval: Option<PyArrayLike2<'py, f64, AllowTypeChange>>,
    total_interval: Option<PyArrayLike2<'py, f64, AllowTypeChange>>,
    level: Option<f64>,
    terms: Bound<'py, PyMapping>,
}

impl IndexFields<'_> {
    /// Without the terms, which are many and serve only the table of interactions.
    fn indices(&self) -> crate::Result<SobolIndices> {
        let indices = SobolIndices {
            names: self.names.clone(),
            first: self.first.to_owned_array(),
            total: self.total.to_owned_array(),
            shapley: self.shapley.to_owned_array(),
            first_interval: self.first_interval.as_ref().map(|ends| ends.to_owned_array()),
            total_interval: self.total_interval.as_ref().map(|ends| ends.to_owned_array()),
            level: self.level,
            terms: Vec::new(),
        };
        let count = indices.names.len();
        let agree = [&indices.first, &indices.total, &indices.shapley].iter().all(|values| values.len() == count)
            && indices.first_interval.iter().chain(&indices.total_interval).all(|ends| ends.dim() == (count, 2));
        require!(agree, "the indices", "have {count} names, but arrays of other lengths");
        Ok(indices)
    }
}

#[pyfunction]
pub(super) fn index_text(indices: IndexFields) -> PyResult<String> {
    Ok(indices.indices()?.to_string())
}

type HeaderAndRows = (Vec<String>, Vec<Vec<String>>);

/// The inputs' table, and the interactions' if there is one.
#[pyfunction]
pub(super) fn index_tables(indices: IndexFields) -> PyResult<Vec<HeaderAndRows>> {
    // The terms bring their own names, which need not be the inputs' any more.
    let named: Vec<(Vec<String>, f64)> = indices.terms.items()?.extract()?;
    let labels = named.iter().flat_map(|(names, _)| names).unique().cloned().sorted().collect_vec();
    let position = |name: &String| labels.partition_point(|label| label < name);
    let terms = named.iter().map(|(names, index)| (names.iter().map(position).collect(), *index)).collect();
    let indices = SobolIndices { terms, ..indices.indices()? };
    let tables = [Some(indices.table(&indices.names, &indices.ranking())), indices.interaction_table(&labels)];
    Ok(tables.into_iter().flatten().map(|cells| (cells.header, cells.rows)).collect())
}
