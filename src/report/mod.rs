//! Models and indices in words and tables, written once for text, notebooks and Rust.

mod notes;
mod summary;
pub(crate) mod tables;
