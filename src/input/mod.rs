//! The inputs of a model: their laws, the scales they are modelled on, and the rows that sample them.

pub(crate) mod axis;
pub(crate) mod conditions;
pub(crate) mod coverage;
mod dependence;
pub(crate) mod failures;
mod groups;
mod law;
pub(crate) mod rows;
pub(crate) mod runs;
pub(crate) mod standardization;
pub(crate) mod table;

pub use groups::Group;
pub(crate) use groups::{Partition, Unit, partition};
pub(crate) use law::Rule;
pub use law::{Input, Law};
