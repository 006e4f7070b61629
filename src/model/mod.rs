//! The models that `fit` returns: a surrogate, with what is known of its table and of its accuracy.
//!
//! Their methods check arguments, call an analysis, and give the result in the output's own units.

mod accuracy;
mod effect;
mod meta;
mod multi;
mod prediction;

pub(crate) use accuracy::{Accuracy, Verdict};
#[cfg(feature = "python")]
pub(crate) use effect::check_effect_size;
pub use meta::MetaModel;
pub use multi::MultiOutputModel;
