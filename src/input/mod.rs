//! The inputs of a model: their laws, and the rows that sample them.

pub(crate) mod rows;
