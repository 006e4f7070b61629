//! The runs for one output, in an order and on scales that depend on their content alone.
//!
//! Rows are sorted and then shuffled, so every prefix is a random subsample. With the rounding of
//! [`snap`], permuted or rescaled tables give the very same numbers.

use itertools::Itertools;
use ndarray::ArrayView2;
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::{
    Input,
    input::axis::{Axis, snap},
    model::expansion::Points,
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

impl Sample {
    /// `rows` are those of the table that are to be fitted.
    pub(super) fn new(x: ArrayView2<f64>, y: &[f64], rows: &[usize], inputs: &[Input], seed: u64) -> Self {
        let response = rows.iter().map(|&row| y[row]).collect_vec();
        let mut scaled: Vec<_> = (0..x.ncols())
            .into_par_iter()
            .map(|column| {
                let mut axes =
                    Axis::candidates(&inputs[column].law, &x.column(column).to_vec(), y, x.ncols()).into_iter();
                let axis = axes.next().expect("every input has a scale");
                let positions = rows.iter().map(|&row| snap(axis.position(x[[row, column]]))).collect_vec();
                // Any statistic that tells columns apart would do.
                let key: f64 = positions.iter().zip(&response).map(|(s, y)| s * (s + 1.0) * (y + 0.1)).sum();
                (key, column, axis, axes.next(), positions)
            })
            .collect();
        scaled.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (_, columns, axes, alternatives, mut positions): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            scaled.into_iter().multiunzip();
        let mut order = (0..rows.len()).collect_vec();
        order.par_sort_by(|&a, &b| {
            let mut keys = [&response].into_iter().chain(&positions).map(|values| values[a].total_cmp(&values[b]));
            keys.find(|ordering| ordering.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        positions.par_iter_mut().for_each(|values| *values = order.iter().map(|&row| values[row]).collect());
        let varying = (0..x.ncols()).filter(|&input| !positions[input].iter().all_equal()).collect();
        let rows = order.into_iter().map(|position| rows[position]).collect_vec();
        Self {
            y: rows.iter().map(|&row| y[row]).collect(),
            rows,
            columns,
            axes,
            alternatives,
            positions,
            varying,
            shuffled_order: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.y.len()
    }

    pub(super) fn positions(&self, input: usize) -> &[f64] {
        &self.positions[input]
    }

    pub(super) fn has_other_scale(&self, input: usize) -> bool {
        self.alternatives[input].is_some()
    }

    /// Moves an input to its other scale.
    pub(super) fn switch_scale(&mut self, input: usize, x: ArrayView2<f64>) {
        let axis = &mut self.axes[input];
        std::mem::swap(axis, self.alternatives[input].as_mut().expect("an input with two scales"));
        self.positions[input] =
            self.rows.iter().map(|&row| snap(axis.position(x[[row, self.columns[input]]]))).collect();
    }

    /// Moves the given rows of the sample to its front, where the first stages see them.
    pub(super) fn promote(&mut self, rows: &[usize]) {
        if !rows.is_empty() {
            let order = rows.iter().copied().chain(0..self.len()).unique().collect_vec();
            self.reorder(&order);
            self.shuffled_order = Some((0..self.len()).sorted_by_key(|&row| order[row]).collect());
        }
    }

    /// Makes every prefix a random subsample again, and says whether any rows were promoted.
    pub(super) fn undo_promotion(&mut self) -> bool {
        self.shuffled_order.take().inspect(|order| self.reorder(order)).is_some()
    }

    fn reorder(&mut self, order: &[usize]) {
        self.rows = order.iter().map(|&row| self.rows[row]).collect();
        for values in self.positions.iter_mut().chain([&mut self.y]) {
            *values = order.iter().map(|&row| values[row]).collect();
        }
    }

    /// Some rows, with stencils for the inputs that are `wanted`.
    pub(super) fn points(&self, rows: impl ExactSizeIterator<Item = usize> + Clone, wanted: &[bool]) -> Points {
        let column = |input: usize| match wanted[input] {
            true => rows.clone().map(|row| self.axes[input].stencil(self.positions[input][row])).collect(),
            false => Vec::new(),
        };
        Points { count: rows.len(), stencils: (0..self.axes.len()).map(column).collect() }
    }
}
