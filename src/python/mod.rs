//! The extension module `rkhsmetamod._core`: conversions only.

mod job;
mod meta;
mod penalized;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyArithmeticError, PyKeyboardInterrupt, PyValueError},
    prelude::*,
    types::PyDict,
};

use crate::{Error, SavedModel, SobolIndices};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid { .. } | Error::TooLarge { .. } | Error::Format(_) => {
                PyValueError::new_err(error.to_string())
            }
            Error::Numerical(_) => PyArithmeticError::new_err(error.to_string()),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            Error::Io(error) => error.into(),
        }
    }
}

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// The keyword arguments of a Python dataclass.
type Fields<'py> = PyResult<Bound<'py, PyDict>>;

macro_rules! fields {
    ($py:expr, $($name:ident: $value:expr),+ $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(stringify!($name), $value)?;)+
        Ok(fields)
    }};
}
use fields;

/// A Python class that shares one value of the crate, with the given methods and with pickling.
macro_rules! handle {
    ($class:ident, $name:literal, $inner:ty, { $($methods:tt)* }) => {
        #[pyclass(frozen, name = $name, module = "rkhsmetamod._core")]
        pub(super) struct $class(pub(super) std::sync::Arc<$inner>);

        impl From<$inner> for $class {
            fn from(inner: $inner) -> Self {
                Self(inner.into())
            }
        }

        #[pymethods]
        impl $class {
            #[new]
            fn unpickle(state: &[u8]) -> PyResult<Self> {
                Ok(Self(rmp_serde::from_slice(state).map_err(|error| crate::Error::Format(error.to_string()))?))
            }

            fn __getnewargs__(&self) -> (Vec<u8>,) {
                (rmp_serde::to_vec_named(&self.0).expect("plain data"),)
            }

            $($methods)*
        }
    };
}
use handle;

fn index_fields(py: Python<'_>, indices: SobolIndices) -> Fields<'_> {
    fields!(py,
        names: indices.names,
        first: indices.first.into_pyarray(py),
        total: indices.total.into_pyarray(py),
        shapley: indices.shapley.into_pyarray(py),
        first_interval: indices.first_interval.map(|ends| ends.into_pyarray(py)),
        total_interval: indices.total_interval.map(|ends| ends.into_pyarray(py)),
        terms: indices.terms,
    )
}

#[pyfunction]
fn load(py: Python<'_>, path: std::path::PathBuf) -> PyResult<Py<PyAny>> {
    match py.detach(|| crate::load(path))? {
        SavedModel::Meta(model) => meta::Model::from(model).into_py_any(py),
        SavedModel::MultiOutput(models) => meta::Models::from(models).into_py_any(py),
        SavedModel::Penalized(fit) => penalized::Fit::from(fit).into_py_any(py),
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::load;
    #[pymodule_export]
    use super::meta::{Model, Models, chains, check_size, fit, quantile_levels};
    #[pymodule_export]
    use super::penalized::{
        Fit, Matrices, Spectra, cross_validate, fit_qmax, group_lasso, group_lasso_q, mu_max, prediction_error,
        solve_grid,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_THREADS: usize = super::job::MAX_THREADS;
}
