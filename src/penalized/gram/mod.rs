//! The Gram matrices K_v of a design: the entrywise products of their inputs' centred kernels.

mod factors;
mod matrices;
mod routes;
mod spectra;
mod sweeps;
pub(crate) mod terms;
pub(crate) mod tiles;

use ndarray::{Array2, ArrayView2};

use crate::{Monitor, Result};
pub use matrices::{GramMatrices, GramOptions, MAX_MATRIX_BYTES, MAX_PENALIZED_ROWS};
pub use spectra::{GramSpectra, SpectraOptions, Spectrum};
pub use terms::MAX_TERMS;

/// What the penalised solver works on: [`GramMatrices`] or [`GramSpectra`].
pub trait Grams: Operator {
    /// The design, kernel and terms.
    fn matrices(&self) -> &GramMatrices;
}

pub(crate) use sealed::Operator;

mod sealed {
    use super::*;

    /// Terms are given by their positions in [`GramMatrices::terms`].
    pub trait Operator: Sync {
        /// K_v w_v for each term, where `weights` has one row a term.
        fn products(&self, terms: &[usize], weights: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>>;

        /// For every term, a bound on the largest eigenvalue of K_v.
        fn norm_bounds(&self) -> Vec<f64>;

        /// wᵀ K_v w for each term, or an upper bound on it that is at most the term's `enough`.
        fn quadratic_forms(
            &self,
            terms: &[usize],
            weights: &[f64],
            enough: &[f64],
            monitor: &Monitor,
        ) -> Result<Vec<f64>>;
    }
}
