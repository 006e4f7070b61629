//! Bindings of the Gram matrices and the penalised estimator.

use std::sync::Arc;

use ndarray::Array1;
use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;

use super::{Fields, Matrix, Vector, fields, handle, index_fields, job::Job};
use crate::{
    GramMatrices, GramOptions, GramSpectra, Grams, Monitor, SpectraOptions, Term,
    penalized::{self, FitGrid, GridOptions, PenalizedFit, SearchOptions, SolverOptions, SupportSearch},
};

/// Gives Python's signatures the defaults of the crate's options.
pub(super) fn add_defaults(module: &Bound<PyModule>) -> PyResult<()> {
    let solver = SolverOptions::default();
    let search = SearchOptions::default();
    let spectra = SpectraOptions::default();
    module.add("DEFAULT_KERNEL", GramOptions::default().kernel.name())?;
    module.add("DEFAULT_TOL", solver.tol)?;
    module.add("DEFAULT_MAX_ITER", solver.max_iter)?;
    module.add("DEFAULT_ALL_TERMS", GridOptions::default().all_terms)?;
    module.add("DEFAULT_RATIO", search.ratio)?;
    module.add("DEFAULT_MAX_STEPS", search.max_steps)?;
    module.add("DEFAULT_CORRECTION", spectra.correction)?;
    module.add("DEFAULT_SPECTRA_TOL", spectra.tol)
}

handle!(Matrices, "Matrices", GramMatrices, {
    #[staticmethod]
    fn build(
        x: PyReadonlyArray2<f64>,
        kernel: &str,
        max_order: Option<usize>,
        input_names: Option<Vec<String>>,
    ) -> PyResult<Self> {
        Ok(GramMatrices::new(x.as_array(), GramOptions { kernel: kernel.parse()?, max_order, input_names })?.into())
    }

    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        fields!(py,
            kernel: self.0.kernel().name(),
            max_order: self.0.max_order(),
            n_rows: self.0.rows(),
            input_names: self.0.input_names(),
            terms: self.0.terms(),
            names: self.0.names(),
        )
    }

    fn matrix<'py>(&self, py: Python<'py>, term: Term) -> PyResult<Matrix<'py>> {
        Ok(py.detach(|| self.0.matrix(&term))?.into_pyarray(py))
    }

    fn decompose(&self, correction: bool, tol: f64, job: Job) -> PyResult<Spectra> {
        let matrices = self.0.clone();
        Ok(job.run(move |monitor| GramSpectra::new(&matrices, &SpectraOptions { correction, tol, monitor }))?.into())
    }
});

handle!(Spectra, "Spectra", GramSpectra, {
    fn corrected(&self) -> Vec<bool> {
        self.0.spectra().iter().map(|spectrum| spectrum.corrected()).collect()
    }

    fn eigenvalues<'py>(&self, py: Python<'py>) -> Vec<Vector<'py>> {
        self.0.spectra().iter().map(|spectrum| spectrum.eigenvalues().to_pyarray(py)).collect()
    }

    fn eigenvectors<'py>(&self, py: Python<'py>) -> Vec<Matrix<'py>> {
        self.0.spectra().iter().map(|spectrum| spectrum.eigenvectors().to_pyarray(py)).collect()
    }
});

handle!(Fit, "Fit", PenalizedFit, {
    fn fields<'py>(&self, py: Python<'py>) -> Fields<'py> {
        let fit = &self.0;
        let convergence = fit.convergence();
        fields!(py,
            mu: fit.mu(),
            mu_g: fit.mu_g(),
            gamma: fit.gamma(),
            intercept: fit.intercept(),
            support: fit.support(),
            rss: fit.rss(),
            criterion: fit.criterion(),
            fitted: fit.fitted().into_pyarray(py),
            norm_n: fit.norm_n().into_pyarray(py),
            norm_h: fit.norm_h().into_pyarray(py),
            mu_v: fit.mu_v().to_pyarray(py),
            gamma_v: fit.gamma_v().to_pyarray(py),
            iterations: convergence.iterations,
            converged: convergence.converged,
            duality_gap: convergence.duality_gap,
            relative_criterion_change: convergence.relative_criterion_change,
            relative_parameter_change: convergence.relative_parameter_change,
        )
    }

    fn save(&self, py: Python<'_>, path: std::path::PathBuf) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn matrices(&self) -> Matrices {
        self.0.grams().clone().into()
    }

    fn theta<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.theta().into_pyarray(py)
    }

    fn term_fits<'py>(&self, py: Python<'py>) -> Matrix<'py> {
        self.0.term_fits().into_pyarray(py)
    }

    fn empirical_indices<'py>(&self, py: Python<'py>) -> Vector<'py> {
        self.0.empirical_indices().into_pyarray(py)
    }

    fn predict<'py>(&self, x: PyReadonlyArray2<'py, f64>, job: Job) -> PyResult<Vector<'py>> {
        let fit = self.0.clone();
        let rows = x.to_owned_array();
        Ok(job.run(move |monitor| fit.predict_monitored(rows.view(), &monitor))?.into_pyarray(x.py()))
    }

    fn sobol<'py>(&self, py: Python<'py>, job: Job) -> Fields<'py> {
        let fit = self.0.clone();
        index_fields(py, job.run(move |monitor| fit.sobol_monitored(&monitor))?)
    }
});

#[derive(FromPyObject)]
pub(super) enum AnyGrams {
    Matrices(Py<Matrices>),
    Spectra(Py<Spectra>),
}

/// What every solver is given, copied out of Python.
#[derive(FromPyObject)]
pub(super) struct SolverArguments {
    #[pyo3(from_py_with = shared_grams)]
    grams: Arc<dyn Grams + Send>,
    #[pyo3(from_py_with = owned_vector)]
    y: Array1<f64>,
    tol: f64,
    max_iter: usize,
}

fn shared_grams(grams: &Bound<PyAny>) -> PyResult<Arc<dyn Grams + Send>> {
    Ok(match grams.extract()? {
        AnyGrams::Matrices(matrices) => matrices.get().0.clone(),
        AnyGrams::Spectra(spectra) => spectra.get().0.clone(),
    })
}

fn owned_vector(values: &Bound<PyAny>) -> PyResult<Array1<f64>> {
    Ok(values.extract::<PyReadonlyArray1<f64>>()?.to_owned_array())
}

impl SolverArguments {
    fn solver(&self, monitor: Monitor) -> SolverOptions {
        SolverOptions { tol: self.tol, max_iter: self.max_iter, monitor }
    }
}

/// A grid of penalties. `mu` holds fractions of mu_max where `fractions` is set.
#[derive(FromPyObject)]
pub(super) struct Penalties {
    mu: Vec<f64>,
    fractions: bool,
    gamma: Vec<f64>,
    all_terms: bool,
    mu_weights: Option<Vec<f64>>,
    gamma_weights: Option<Vec<f64>>,
}

impl Penalties {
    fn options(&self, start: Option<Vec<PenalizedFit>>, solver: SolverOptions) -> GridOptions {
        GridOptions {
            all_terms: self.all_terms,
            mu_weights: self.mu_weights.clone(),
            gamma_weights: self.gamma_weights.clone(),
            start,
            solver,
        }
    }
}

fn wrap(grid: FitGrid) -> Vec<Fit> {
    grid.fits.into_iter().map(Fit::from).collect()
}

fn unwrap(fits: Vec<Py<Fit>>) -> Vec<PenalizedFit> {
    fits.iter().map(|fit| PenalizedFit::clone(&fit.get().0)).collect()
}

/// Reaches Python as a dictionary.
#[derive(IntoPyObject)]
pub(super) struct SearchFields {
    mu_g_tried: Vec<f64>,
    sizes: Vec<usize>,
    fit: Fit,
}

impl From<SupportSearch> for SearchFields {
    fn from(search: SupportSearch) -> Self {
        Self { mu_g_tried: search.mu_g_tried, sizes: search.sizes, fit: search.fit.into() }
    }
}

#[pyfunction]
pub(super) fn mu_max(arguments: SolverArguments, job: Job) -> PyResult<f64> {
    job.run(move |monitor| penalized::mu_max(&*arguments.grams, arguments.y.view(), &monitor))
}

#[pyfunction]
pub(super) fn group_lasso(arguments: SolverArguments, mu_g: f64, job: Job) -> PyResult<Fit> {
    job.run(move |monitor| {
        penalized::group_lasso(&*arguments.grams, arguments.y.view(), mu_g, &arguments.solver(monitor))
    })
    .map(Fit::from)
}

#[pyfunction]
pub(super) fn solve_grid(
    arguments: SolverArguments,
    penalties: Penalties,
    start: Option<Vec<Py<Fit>>>,
    job: Job,
) -> PyResult<Vec<Fit>> {
    let solve = if penalties.fractions { penalized::fit_grid } else { penalized::ridge_group_sparse };
    let start = start.map(unwrap);
    job.run(move |monitor| {
        let options = penalties.options(start, arguments.solver(monitor));
        solve(&*arguments.grams, arguments.y.view(), &penalties.mu, &penalties.gamma, &options).map(wrap)
    })
}

#[pyfunction]
pub(super) fn group_lasso_q(
    arguments: SolverArguments,
    q: usize,
    ratio: f64,
    max_steps: usize,
    job: Job,
) -> PyResult<SearchFields> {
    job.run(move |monitor| {
        let options = SearchOptions { ratio, max_steps, solver: arguments.solver(monitor) };
        penalized::group_lasso_q(&*arguments.grams, arguments.y.view(), q, &options).map(SearchFields::from)
    })
}

#[pyfunction]
pub(super) fn fit_qmax(
    arguments: SolverArguments,
    qmax: usize,
    gamma: Vec<f64>,
    ratio: f64,
    max_steps: usize,
    job: Job,
) -> PyResult<(SearchFields, Vec<Fit>)> {
    job.run(move |monitor| {
        let options = SearchOptions { ratio, max_steps, solver: arguments.solver(monitor) };
        let result = penalized::fit_qmax(&*arguments.grams, arguments.y.view(), qmax, &gamma, &options)?;
        Ok((result.search.into(), wrap(result.grid)))
    })
}

#[pyfunction]
pub(super) fn cross_validate<'py>(
    py: Python<'py>,
    arguments: SolverArguments,
    penalties: Penalties,
    folds: usize,
    seed: u64,
    job: Job,
) -> Fields<'py> {
    let result = job.run(move |monitor| {
        let options = penalties.options(None, arguments.solver(monitor));
        penalized::cross_validate(
            arguments.grams.matrices(),
            arguments.y.view(),
            &penalties.mu,
            &penalties.gamma,
            folds,
            seed,
            &options,
        )
    })?;
    fields!(py,
        best: result.grid.position_of_least(result.errors.view()),
        errors: result.errors.into_pyarray(py),
        standard_errors: result.standard_errors.into_pyarray(py),
        duality_gap: result.duality_gap,
        fits: wrap(result.grid),
    )
}

/// The errors, and the position of the best fit.
#[pyfunction]
pub(super) fn prediction_error<'py>(
    fits: Vec<Py<Fit>>,
    gammas: usize,
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<f64>,
    job: Job,
) -> PyResult<(Matrix<'py>, usize)> {
    let grid = FitGrid { fits: unwrap(fits), gammas };
    let rows = x.to_owned_array();
    let y = y.to_owned_array();
    let (errors, best) = job.run(move |monitor| {
        let errors = grid.prediction_error_monitored(rows.view(), y.view(), &monitor)?;
        let best = grid.position_of_least(errors.view());
        Ok((errors, best))
    })?;
    Ok((errors.into_pyarray(x.py()), best))
}
