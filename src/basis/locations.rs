//! Points of the inputs' space, made ready for evaluating functions of each input.

use ndarray::{Array2, ArrayView2};

use super::{Axis, Stencil};

pub(crate) struct Locations<'a> {
    pub(crate) axes: &'a [Axis],
    pub(crate) count: usize,
    /// For each input, a stencil for each point, or none at all if the input is left out.
    pub(crate) stencils: Vec<Vec<Stencil>>,
}

impl<'a> Locations<'a> {
    /// With every input left out.
    pub(crate) fn empty(axes: &'a [Axis], count: usize) -> Self {
        Self { axes, count, stencils: vec![Vec::new(); axes.len()] }
    }

    /// The rows of a table of all inputs, with only the given ones located.
    pub(crate) fn of_table(axes: &'a [Axis], x: ArrayView2<f64>, inputs: &[usize]) -> Self {
        let mut at = Self::empty(axes, x.nrows());
        for &input in inputs {
            at.stencils[input] = axes[input].locate(x.column(input));
        }
        at
    }

    /// The rows of a table whose columns are the given inputs.
    pub(crate) fn of_columns(axes: &'a [Axis], x: ArrayView2<f64>, inputs: &[usize]) -> Self {
        let mut at = Self::empty(axes, x.nrows());
        for (&input, column) in inputs.iter().zip(x.columns()) {
            at.stencils[input] = axes[input].locate(column);
        }
        at
    }

    /// The values of a function of one input, from its raw coefficients. There are none if the input is left out.
    #[inline]
    pub(crate) fn values(&self, input: usize, coefficients: &[f64]) -> impl Iterator<Item = f64> {
        let axis = &self.axes[input];
        self.stencils[input].iter().map(move |at| axis.value(coefficients, at))
    }

    /// Functions × points, from functions × raw coefficients.
    pub(crate) fn table(&self, input: usize, functions: ArrayView2<f64>) -> Array2<f64> {
        self.axes[input].table(functions, &self.stencils[input])
    }
}
