//! Fitted decompositions: their values, their Sobol indices and their summaries.

mod component_variances;
mod effect;
pub(crate) mod expansion;
mod kernel_form;
pub(crate) mod meta;
mod mixture;
mod multi;
mod notes;
pub(crate) mod outliers;
pub(crate) mod posterior;
pub(crate) mod setting;
mod sobol;
mod summary;
mod units;
pub(crate) mod variances;

pub use effect::Effect;
pub(crate) use kernel_form::KernelForm;
pub use meta::MetaModel;
pub use multi::MultiOutputModel;
pub use sobol::SobolIndices;
