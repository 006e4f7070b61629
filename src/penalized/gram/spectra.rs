//! Explicit eigendecompositions K_v = Q Λ Qᵀ, and their positive-definite correction.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::{GramMatrices, Grams, Operator, terms};
use crate::{
    Monitor, Result,
    error::require,
    linalg::{add_rows, eigh, row_dots},
};

/// How to decompose the Gram matrices.
#[derive(Clone, Debug)]
pub struct SpectraOptions {
    /// Where λ_min ≤ `tol` · λ_max, add `tol` · λ_max to every eigenvalue. On by default.
    pub correction: bool,
    /// 1e-8 by default.
    pub tol: f64,
    /// Hears which terms are corrected.
    pub monitor: Monitor,
}

impl Default for SpectraOptions {
    fn default() -> Self {
        Self { correction: true, tol: 1e-8, monitor: Monitor::default() }
    }
}

/// One term's eigendecomposition.
#[derive(Clone, Debug)]
pub struct Spectrum {
    pub(crate) values: Array1<f64>,
    /// One a row.
    pub(crate) vectors: Array2<f64>,
    pub(crate) corrected: bool,
}

impl Spectrum {
    fn new(matrix: ArrayView2<f64>, options: &SpectraOptions) -> Result<Self> {
        let (mut values, vectors) = eigh(matrix)?;
        // The matrix is positive semi-definite, so a negative eigenvalue is round-off.
        values.mapv_inplace(|value| value.max(0.0));
        let shift = options.tol * values[values.len() - 1];
        let corrected = options.correction && values[0] <= shift;
        if corrected {
            values += shift;
        }
        Ok(Self { values, vectors, corrected })
    }

    /// The eigenvalues, ascending and never negative.
    pub fn eigenvalues(&self) -> ArrayView1<'_, f64> {
        self.values.view()
    }

    /// The eigenvectors, one a column.
    pub fn eigenvectors(&self) -> ArrayView2<'_, f64> {
        self.vectors.t()
    }

    /// Whether the eigenvalues were shifted.
    pub fn corrected(&self) -> bool {
        self.corrected
    }

    fn product(&self, weights: &[f64]) -> Vec<f64> {
        let vectors = self.vectors.as_slice().expect("row-major");
        let mut coordinates = vec![0.0; weights.len()];
        let mut product = vec![0.0; weights.len()];
        row_dots(vectors, weights, &mut coordinates);
        for (coordinate, value) in coordinates.iter_mut().zip(&self.values) {
            *coordinate *= value;
        }
        add_rows(vectors, &coordinates, 1.0, &mut product);
        product
    }
}

/// The eigendecomposition of every term's Gram matrix. The solvers accept it, but are faster
/// without: it takes 8 n² bytes and an n × n decomposition for each term.
#[derive(Clone, Debug)]
pub struct GramSpectra {
    pub(crate) matrices: GramMatrices,
    pub(crate) spectra: Vec<Spectrum>,
}

impl GramSpectra {
    /// Decomposes every term's matrix.
    pub fn new(matrices: &GramMatrices, options: &SpectraOptions) -> Result<Self> {
        require!(options.tol > 0.0 && options.tol < 1.0, "tol", "is {}, but must be between 0 and 1", options.tol);
        matrices.check_memory(matrices.terms().len())?;
        let decompose = |term: &Vec<usize>| {
            options.monitor.check()?;
            let spectrum = Spectrum::new(matrices.points().matrix(matrices.points(), term).view(), options)?;
            options.monitor.advance(1.0 / matrices.terms().len() as f64)?;
            Ok(spectrum)
        };
        let spectra: Vec<_> = matrices.terms().par_iter().with_max_len(1).map(decompose).collect::<Result<_>>()?;
        for (term, _) in matrices.terms().iter().zip(&spectra).filter(|(_, spectrum)| spectrum.corrected) {
            options
                .monitor
                .log(format_args!("corrected the Gram matrix of {}", terms::name(term, matrices.input_names())))?;
        }
        Ok(Self { matrices: matrices.clone(), spectra })
    }

    /// One spectrum for each of [`GramMatrices::terms`].
    pub fn spectra(&self) -> &[Spectrum] {
        &self.spectra
    }
}

impl Grams for GramSpectra {
    fn matrices(&self) -> &GramMatrices {
        &self.matrices
    }
}

impl Operator for GramSpectra {
    fn products(&self, terms: &[usize], weights: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
        monitor.check()?;
        let rows = terms
            .par_iter()
            .enumerate()
            .flat_map_iter(|(row, &term)| self.spectra[term].product(&weights.row(row).to_vec()));
        Ok(Array2::from_shape_vec(weights.dim(), rows.collect()).expect("one row a term"))
    }

    fn norm_bounds(&self) -> Vec<f64> {
        self.spectra.iter().map(|spectrum| spectrum.eigenvalues().fold(0.0, |a: f64, &b| a.max(b))).collect()
    }

    fn quadratic_forms(&self, terms: &[usize], weights: &[f64], _: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        monitor.check()?;
        Ok(terms.par_iter().map(|&term| crate::linalg::dot(&self.spectra[term].product(weights), weights)).collect())
    }
}
