//! Where the runs were made. A model needs that to choose further runs, and to see what other laws leave unexplored.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};

use super::{Input, rows::thinned_rows};

/// A long table is thinned to so many values, but never to fewer than so many rows.
const MAX_VALUES: usize = 1 << 17;
const LEAST_ROWS: usize = 1024;

#[derive(Clone, Debug)]
pub(crate) struct Places {
    /// Rows × inputs, in an order that depends on their content alone.
    pub(crate) x: Array2<f64>,
    pub(crate) failed: Vec<bool>,
}

impl Places {
    pub(crate) fn new(x: ArrayView2<f64>, failed: &[bool]) -> Self {
        let rows = thinned_rows(x, LEAST_ROWS.max(MAX_VALUES / x.ncols()));
        Self { x: x.select(Axis(0), &rows), failed: rows.iter().map(|&row| failed[row]).collect() }
    }

    pub(crate) fn succeeded(&self) -> Vec<usize> {
        self.failed.iter().positions(|failed| !failed).collect()
    }

    /// Whether loaded places are rows of these inputs.
    pub(super) fn is_sound(&self, inputs: &[Input]) -> bool {
        !self.failed.is_empty()
            && self.x.dim() == (self.failed.len(), inputs.len())
            && self.x.indexed_iter().all(|((_, column), &value)| inputs[column].can_take(value))
    }
}
