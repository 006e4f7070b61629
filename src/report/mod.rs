//! Models and indices in words and tables. Text, notebooks and Rust share the notes and the tables of indices.

mod notes;
mod study;
pub(crate) mod summary;
pub(crate) mod tables;
