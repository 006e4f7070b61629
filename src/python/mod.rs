//! The extension module `rkhsmetamod._core`: conversions only.

mod fit;
mod indices;
mod job;
mod models;
mod penalized;
mod study;

use numpy::{PyArray1, PyArray2};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyArithmeticError, PyKeyboardInterrupt, PyValueError},
    prelude::*,
    types::PyDict,
};

use crate::{Error, SavedModel};
use indices::index_fields;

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
                Ok(<$inner as crate::format::pickle::Pickled>::unpickle(state)?.into())
            }

            fn __getnewargs__(&self) -> (Vec<u8>,) {
                (crate::format::pickle::Pickled::pickle(&*self.0),)
            }

            $($methods)*
        }
    };
}
use handle;

#[pyfunction]
fn load(py: Python<'_>, path: std::path::PathBuf) -> PyResult<Py<PyAny>> {
    match py.detach(|| crate::load(path))? {
        SavedModel::Meta(model) => models::Model::from(model).into_py_any(py),
        SavedModel::MultiOutput(models) => models::Models::from(models).into_py_any(py),
        SavedModel::Penalized(fit) => penalized::Fit::from(fit).into_py_any(py),
    }
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::fit::{batch_boundaries, check_size, fit, quantile_levels};
    #[pymodule_export]
    use super::indices::{index_tables, index_text};
    #[pymodule_export]
    use super::load;
    #[pymodule_export]
    use super::models::{Model, Models, check_effect_size};
    #[pymodule_export]
    use super::penalized::{
        Fit, Matrices, Spectra, cross_validate, fit_qmax, group_lasso, group_lasso_q, mu_max, prediction_error,
        solve_grid,
    };
    #[pymodule_export]
    use super::study::{Distribution, Exceedance, estimate_text, extend_design};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_THREADS: usize = super::job::MAX_THREADS;
    #[pymodule_export]
    const MIN_ROWS: usize = crate::data::runs::MIN_ROWS;

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        super::penalized::add_defaults(module)
    }
}
