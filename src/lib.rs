//! Sparse Hoeffding (functional ANOVA) meta-models in kernel spaces, with exact Sobol indices.
//!
//! - [`fit`] takes a table of simulator runs and tunes itself. Its [`MetaModel`] predicts, gives [`SobolIndices`] and
//!   each term's [`Effect`], and can be saved. [`FitOptions`] declares the inputs' [`Law`]s and [`Group`]s.
//! - [`penalized`] is the RKHS ridge group sparse estimator, on [`GramMatrices`].
//! - A [`Monitor`] follows and cancels either. Work runs on rayon's current pool.

mod error;
mod evidence;
mod gram;
mod input;
mod kernel;
mod linalg;
mod model;
mod monitor;
pub mod penalized;
#[cfg(feature = "python")]
mod python;
mod replace;
mod saved;

pub use error::{Error, Result};
pub use evidence::{FitOptions, MAX_CELLS, MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS, fit, fit_many};
pub use gram::{
    GramMatrices, GramOptions, GramSpectra, Grams, MAX_MATRIX_BYTES, MAX_PENALIZED_ROWS, MAX_TERMS, SpectraOptions,
    Spectrum, Term,
};
pub use input::{Group, Input, Law, runs::Missing};
pub use kernel::Kernel;
pub use model::{Effect, MetaModel, MultiOutputModel, SobolIndices};
pub use monitor::{Event, Monitor};
/// The version of ndarray whose types this crate takes and returns.
pub use ndarray;
pub use saved::{FORMAT_VERSION, SavedModel, load};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
