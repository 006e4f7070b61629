//! The inputs of a model: their laws, the scales they are modelled on, and the rows that sample them.

pub(crate) mod axis;
mod dependence;
mod groups;
mod law;
pub(crate) mod rows;
pub(crate) mod runs;
pub(crate) mod standardization;

pub use groups::Group;
pub(crate) use groups::{Unit, partition};
pub(crate) use law::Rule;
pub use law::{Input, Law};
