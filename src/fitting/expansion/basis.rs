//! The functions of each input that a fit is made of: atoms for its curves, and shapes for its products.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;

use super::{
    dictionary::Dictionary,
    spectral::{Eigenfunctions, Spectral, SpectralParameters},
};
use crate::{Result, basis::Axis};

pub(super) struct InputBasis {
    dictionary: Dictionary,
    eigenfunctions: Eigenfunctions,
}

impl InputBasis {
    pub(super) fn new(axis: &Axis, parameters: &SpectralParameters) -> Result<Self> {
        Ok(Self { dictionary: Dictionary::new(axis), eigenfunctions: Spectral::new(axis).eigenfunctions(parameters)? })
    }
}

#[derive(Clone)]
pub(super) struct Basis {
    /// An idle input has none.
    inputs: Vec<Option<Arc<InputBasis>>>,
    /// Each input's number of raw functions.
    sizes: Vec<usize>,
}

impl Basis {
    /// With every input idle.
    pub(super) fn new(axes: &[Axis]) -> Self {
        Self { inputs: vec![None; axes.len()], sizes: axes.iter().map(Axis::size).collect() }
    }

    pub(super) fn insert(&mut self, input: usize, basis: InputBasis) {
        self.inputs[input] = Some(basis.into());
    }

    pub(super) fn has(&self, input: usize) -> bool {
        self.inputs[input].is_some()
    }

    /// The inputs that are not idle, ascending.
    pub(super) fn inputs(&self) -> Vec<usize> {
        self.inputs.iter().positions(Option::is_some).collect()
    }

    fn of(&self, input: usize) -> &InputBasis {
        self.inputs[input].as_ref().expect("curves and products are of inputs in the basis")
    }

    pub(super) fn dictionary(&self, input: usize) -> &Dictionary {
        &self.of(input).dictionary
    }

    /// Those of an input's shapes, descending.
    pub(super) fn eigenvalues(&self, input: usize) -> &[f64] {
        &self.of(input).eigenfunctions.values
    }

    /// For each input, all its shapes × raw coefficients.
    pub(super) fn shapes(&self) -> Vec<Array2<f64>> {
        let of_input = |(basis, &size): (&Option<Arc<InputBasis>>, &usize)| match basis {
            Some(basis) => basis.eigenfunctions.shapes.clone(),
            None => Array2::zeros((0, size)),
        };
        self.inputs.iter().zip(&self.sizes).map(of_input).collect()
    }
}
