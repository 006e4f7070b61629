//! Fitted functions, behind one interface.
//!
//! A surrogate takes rows in the inputs' own units, already checked, and a member gives the standardised response. It
//! knows nothing of how it was fitted, nor of what is computed from it.

pub(crate) mod committee;
#[cfg(test)]
pub(crate) mod examples;
pub(crate) mod expansion;
pub(crate) mod kernel;

use ndarray::{Array1, Array2, ArrayView2};

use crate::{basis::Axis, data::Variable};
use committee::Committee;
use expansion::{Expansion, Factorization};

/// A function of the inputs, with its posterior. Each method is given one batch of rows, and need not be parallel.
pub(crate) trait Surrogate: Sync {
    /// Each input's scale and law. The analyses take the law of an input outside any group from here.
    fn axes(&self) -> &[Axis];

    /// The inputs that it depends on. Sampling favours the leading ones, and its result follows their order.
    fn used_inputs(&self) -> Vec<usize> {
        (0..self.axes().len()).collect()
    }

    /// The posterior mean at each row.
    fn values(&self, x: ArrayView2<f64>) -> Vec<f64>;

    /// Rows × inputs: the derivatives of the posterior mean. They are zero for a category, and leave jumps out.
    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64>;

    /// Draws × rows: functions from the posterior, less its mean. There is at least one, and draw k is the same
    /// function at every call.
    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64>;

    /// For a surrogate that finds both at once.
    fn values_and_draws(&self, x: ArrayView2<f64>) -> (Vec<f64>, Array2<f64>) {
        (self.values(x), self.draws(x))
    }

    /// An expansion is a sum of products over the variables, which analyses integrate exactly. They sample any other
    /// function.
    fn factorization(&self, _variables: &[Variable]) -> Option<Factorization<'_>> {
        None
    }
}

/// Every kind of surrogate that a model can hold.
#[derive(Clone, Debug)]
pub(crate) enum Member {
    Expansion(Box<Expansion>),
    Committee(Box<Committee>),
}

impl Member {
    pub(crate) fn surrogate(&self) -> &dyn Surrogate {
        match self {
            Self::Expansion(expansion) => expansion.as_ref(),
            Self::Committee(committee) => committee.as_ref(),
        }
    }

    pub(crate) fn draw_count(&self) -> usize {
        match self {
            Self::Expansion(expansion) => expansion.deviations.nrows(),
            Self::Committee(committee) => committee.spread.nrows(),
        }
    }

    /// The axes from which analyses take the laws.
    pub(crate) fn axes_mut(&mut self) -> &mut [Axis] {
        match self {
            Self::Expansion(expansion) => &mut expansion.axes,
            Self::Committee(committee) => &mut committee.axes,
        }
    }

    /// Drops what serves only the indices, once they are known.
    pub(crate) fn compact(&mut self) {
        match self {
            Self::Expansion(expansion) => expansion.forget_span(),
            Self::Committee(committee) => committee.expansion.iter_mut().for_each(|(_, own)| own.forget_span()),
        }
    }

    /// Whether a loaded member indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        match self {
            Self::Expansion(expansion) => expansion.is_sound(),
            // It was checked as it was read, before its kernels were placed.
            Self::Committee(_) => true,
        }
    }
}

/// The posterior standard deviation at each point, from draws × points less the mean.
pub(crate) fn standard_deviations(draws: &Array2<f64>) -> Vec<f64> {
    let mut squares = Array1::<f64>::zeros(draws.ncols());
    for draw in draws.rows() {
        squares.zip_mut_with(&draw, |sum, value| *sum += value * value);
    }
    squares.iter().map(|sum| (sum / draws.nrows().max(1) as f64).sqrt()).collect()
}
