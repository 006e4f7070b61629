//! The runs for one output, in an order and on scales that depend on their content alone.
//!
//! Rows are sorted and then shuffled, so every prefix is a random subsample. With the rounding of [`snap`], permuted or
//! rescaled tables give the very same numbers. The sample owns the axes for as long as a fit may change them.

use std::cmp::Ordering;

use itertools::Itertools;
use ndarray::{ArrayView1, ArrayView2};
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::{
    basis::{Axis, AxisChoice, Locations, Stencil},
    data::standardization::snap,
    fitting::study::Response,
};

#[derive(Clone)]
pub(super) struct Sample {
    /// The table's row and column for each of the sample's.
    pub(super) rows: Vec<usize>,
    pub(super) columns: Vec<usize>,
    pub(super) axes: Vec<Axis>,
    /// For each input, the scale that it is not on, if it has two.
    alternatives: Vec<Option<Axis>>,
    positions: Vec<Vec<f64>>,
    pub(super) y: Vec<f64>,
    /// The inputs that are not constant.
    pub(super) varying: Vec<usize>,
    /// While some rows are promoted, the order that undoes it.
    shuffled_order: Option<Vec<usize>>,
}

/// A column of the table on its likely axis.
struct ScaledColumn {
    column: usize,
    axes: AxisChoice,
    positions: Vec<f64>,
    /// Any statistic that tells columns apart would do.
    sort_key: f64,
}

fn positions_on(axis: &Axis, column: ArrayView1<f64>, rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| snap(axis.position(column[row]))).collect()
}

pub(super) fn pick<T: Copy>(values: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&row| values[row]).collect()
}

impl Sample {
    pub(super) fn new(response: &Response) -> Self {
        let x = response.runs.x.view();
        let y = pick(&response.y, &response.rows);
        let scale = |column: usize| {
            let law = &response.runs.inputs[column].law;
            let axes = AxisChoice::new(law, &x.column(column).to_vec(), &response.y, x.ncols());
            let positions = positions_on(&axes.likely, x.column(column), &response.rows);
            let sort_key = positions.iter().zip(&y).map(|(s, y)| s * (s + 1.0) * (y + 0.1)).sum();
            ScaledColumn { column, axes, positions, sort_key }
        };
        let mut scaled: Vec<_> = (0..x.ncols()).into_par_iter().map(scale).collect();
        scaled.sort_by(|a, b| b.sort_key.total_cmp(&a.sort_key));
        let varying = scaled.iter().positions(|own| !own.positions.iter().all_equal()).collect();
        let parts = scaled.into_iter().map(|own| (own.column, own.axes.likely, own.axes.alternative, own.positions));
        let (columns, axes, alternatives, positions) = parts.multiunzip();
        let rows = response.rows.clone();
        let mut sample = Self { rows, columns, axes, alternatives, positions, y, varying, shuffled_order: None };

        let mut order = (0..sample.len()).collect_vec();
        order.par_sort_by(|&a, &b| sample.compare_rows(a, b));
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(response.options.seed));
        sample.reorder(&order);
        sample
    }

    fn compare_rows(&self, a: usize, b: usize) -> Ordering {
        let mut orderings = [&self.y].into_iter().chain(&self.positions).map(|values| values[a].total_cmp(&values[b]));
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn reorder(&mut self, order: &[usize]) {
        self.rows = pick(&self.rows, order);
        self.y = pick(&self.y, order);
        self.positions.par_iter_mut().for_each(|values| *values = pick(values, order));
    }

    /// Some of its rows.
    pub(super) fn subset(&self, rows: &[usize]) -> Self {
        let mut subset = self.clone();
        subset.reorder(rows);
        subset.varying.retain(|&input| !subset.positions[input].iter().all_equal());
        subset
    }

    /// Appends more of the response's runs.
    pub(super) fn extend(&mut self, runs: &[usize], response: &Response) {
        self.rows.extend(runs);
        self.y.extend(pick(&response.y, runs));
        for (positions, axis, &column) in itertools::izip!(&mut self.positions, &self.axes, &self.columns) {
            positions.extend(positions_on(axis, response.runs.x.column(column), runs));
        }
    }

    pub(super) fn axes_in_table_order(&self) -> Vec<Axis> {
        self.columns
            .iter()
            .zip(&self.axes)
            .sorted_by_key(|(column, _)| **column)
            .map(|(_, axis)| axis.clone())
            .collect()
    }

    pub(super) fn len(&self) -> usize {
        self.y.len()
    }

    pub(super) fn positions(&self, input: usize) -> &[f64] {
        &self.positions[input]
    }

    /// Takes another response on the same rows, and returns the old one.
    pub(super) fn replace_response(&mut self, response: &Response) -> Vec<f64> {
        std::mem::replace(&mut self.y, pick(&response.y, &self.rows))
    }

    pub(super) fn has_other_scale(&self, input: usize) -> bool {
        self.alternatives[input].is_some()
    }

    /// Moves an input to its other scale. `x` is the table.
    pub(super) fn switch_scale(&mut self, input: usize, x: ArrayView2<f64>) {
        let axis = &mut self.axes[input];
        std::mem::swap(axis, self.alternatives[input].as_mut().expect("an input with two scales"));
        self.positions[input] = positions_on(axis, x.column(self.columns[input]), &self.rows);
    }

    /// The sample with the given rows at its front, where the first stages see them.
    pub(super) fn promoting(mut self, rows: &[usize]) -> Self {
        let order = rows.iter().copied().chain(0..self.len()).unique().collect_vec();
        self.reorder(&order);
        self.shuffled_order = Some((0..self.len()).sorted_by_key(|&row| order[row]).collect());
        self
    }

    /// Makes every prefix a random subsample again.
    pub(super) fn undo_promotion(&mut self) {
        if let Some(order) = self.shuffled_order.take() {
            self.reorder(&order);
        }
    }

    pub(super) fn stencils(&self, input: usize, rows: impl Iterator<Item = usize>) -> Vec<Stencil> {
        rows.map(|row| self.axes[input].stencil(self.positions[input][row])).collect()
    }

    /// Rows of the table that need not be the sample's, rounded as those are, with only the given inputs located.
    pub(super) fn locate_others(&self, x: ArrayView2<f64>, inputs: &[usize]) -> Locations<'_> {
        let mut at = Locations::empty(&self.axes, x.nrows());
        for &input in inputs {
            let axis = &self.axes[input];
            at.stencils[input] =
                x.column(self.columns[input]).iter().map(|&x| axis.stencil(snap(axis.position(x)))).collect();
        }
        at
    }

    /// Some rows, with only the given inputs located.
    pub(super) fn locate(&self, rows: impl ExactSizeIterator<Item = usize> + Clone, inputs: &[usize]) -> Locations<'_> {
        let mut at = Locations::empty(&self.axes, rows.len());
        for &input in inputs {
            at.stencils[input] = self.stencils(input, rows.clone());
        }
        at
    }
}
