//! Fitted decompositions: their values, their Sobol indices and their saved form.

mod kernel_form;
mod sobol;

pub(crate) use kernel_form::KernelForm;
pub use sobol::SobolIndices;
