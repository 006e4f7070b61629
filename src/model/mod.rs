//! The models that `fit` returns: a surrogate, with what is known of its table and of its accuracy.
//!
//! Their methods check arguments, call an analysis, and give the result in the output's own units.

mod accuracy;
mod distribution;
mod effect;
mod exceedance;
mod laws;
mod meta;
mod multi;
mod output;
mod prediction;
mod suggestion;
mod threshold;

pub(crate) use accuracy::{Accuracy, Verdict};
pub use distribution::Distribution;
#[cfg(feature = "python")]
pub(crate) use effect::check_effect_size;
pub use exceedance::Exceedance;
pub(crate) use meta::Layout;
pub use meta::MetaModel;
pub use multi::MultiOutputModel;
