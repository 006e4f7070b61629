//! Sparse Hoeffding (functional ANOVA) meta-models in kernel spaces, with exact Sobol indices.

mod error;
mod gram;
mod input;
mod kernel;
mod linalg;
mod model;
mod monitor;
pub mod penalized;
#[cfg(feature = "python")]
mod python;

pub use error::{Error, Result};
pub use gram::{
    GramMatrices, GramOptions, GramSpectra, Grams, MAX_MATRIX_BYTES, MAX_PENALIZED_ROWS, MAX_TERMS, SpectraOptions,
    Spectrum, Term,
};
pub use kernel::Kernel;
pub use model::SobolIndices;
pub use monitor::{Event, Monitor};
/// The version of ndarray whose types this crate takes and returns.
pub use ndarray;
