//! Sparse Hoeffding (functional ANOVA) meta-models in kernel spaces, with Sobol indices.
//!
//! - [`fit`] takes a table of simulator runs and tunes itself. Its [`MetaModel`] predicts, gives [`SobolIndices`] and
//!   each term's [`Effect`], and can be saved. [`FitOptions`] declares the inputs' [`Law`]s and [`Group`]s.
//! - The model also gives the output's [`Distribution`] and a limit's [`Exceedance`], answers for
//!   [other laws](MetaModel::with_inputs), and [suggests](MetaModel::suggest) the next runs.
//! - [`penalized`] is the RKHS ridge group sparse estimator, on [`GramMatrices`].
//! - A [`Monitor`] follows and cancels either. Work runs on rayon's current pool.

// CONTRIBUTING.md gives the order of these layers.
mod analysis;
mod basis;
mod data;
mod error;
mod fitting;
mod format;
mod linalg;
mod model;
mod monitor;
pub mod penalized;
#[cfg(feature = "python")]
mod python;
mod report;
mod surrogate;
#[cfg(test)]
mod testing;

pub use analysis::{design::extend_design, effect::Effect, estimate::Estimate, event::Limits, indices::SobolIndices};
pub use data::{Group, Input, Law, Term, runs::Missing};
pub use error::{Error, Result};
pub use fitting::{Effort, FitOptions, MAX_CELLS, MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS, fit, fit_many};
pub use format::{FORMAT_VERSION, SavedModel, load};
pub use model::{Distribution, Exceedance, MetaModel, MultiOutputModel};
pub use monitor::{Event, Monitor};
/// The version of ndarray whose types this crate takes and returns.
pub use ndarray;
pub use penalized::{
    gram::{
        GramMatrices, GramOptions, GramSpectra, Grams, MAX_MATRIX_BYTES, MAX_PENALIZED_ROWS, MAX_TERMS, SpectraOptions,
        Spectrum,
    },
    kernel::Kernel,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
