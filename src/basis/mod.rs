//! Functions of one input: the input's scale, its spline basis, and quadrature under its law.

mod axis;
mod locations;
mod quadrature;
mod splines;
#[cfg(test)]
mod tests;

pub(crate) use axis::{Axis, AxisChoice, Scale};
pub(crate) use locations::Locations;
pub(crate) use splines::{Break, Stencil};
