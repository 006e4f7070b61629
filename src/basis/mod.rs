//! Functions of one input: the input's scale, its spline basis, a few smooth features, and quadrature under its law.

mod axis;
mod features;
mod locations;
mod quadrature;
mod scale;
mod splines;
#[cfg(test)]
mod tests;

pub(crate) use axis::{Axis, AxisChoice};
pub(crate) use features::{Features, InputFeatures, Polynomials};
pub(crate) use locations::Locations;
pub(crate) use scale::Scale;
pub(crate) use splines::{Break, Stencil};
