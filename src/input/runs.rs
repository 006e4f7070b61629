//! A table of runs, checked and rid of its failed rows, and how its rows repeat.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, CowArray, Ix2, s};

use super::{Input, rows::label_distinct};
use crate::{
    Result,
    error::{MAX_MAGNITUDE, invalid, list, require},
};

/// A full factorial, or a table of categories alone, of up to these many cells is all there is to
/// predict, so its repeats are runs like any other.
const FACTORIAL_CELLS: usize = 64;
const LEVEL_CELLS: usize = 200;

/// What to do with rows that hold NaN or infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missing {
    /// Fail, naming the rows.
    #[default]
    Raise,
    /// Leave them out, and report them.
    Drop,
}

pub(crate) struct Runs<'a> {
    pub(crate) x: CowArray<'a, f64, Ix2>,
    pub(crate) y: Array2<f64>,
    /// Each row's place in the table as it was given.
    pub(crate) kept: Vec<usize>,
    pub(crate) dropped: Vec<usize>,
    /// Rows with the same inputs have the same number.
    cells: Vec<usize>,
    /// Rows that are left out together have the same number.
    pub(crate) held_out: Vec<usize>,
}

impl<'a> Runs<'a> {
    pub(crate) fn new(
        x: ArrayView2<'a, f64>,
        y: ArrayView2<f64>,
        inputs: &[Input],
        outputs: &[String],
        missing: Missing,
        units: Option<&[usize]>,
    ) -> Result<Self> {
        let complete = |&row: &usize| x.row(row).iter().chain(y.row(row)).all(|value| value.is_finite());
        let (kept, dropped): (Vec<_>, Vec<_>) = (0..x.nrows()).partition(complete);
        let names = || inputs.iter().map(|input| &input.name).chain(outputs);
        let faulty = || {
            let columns = names().zip(x.columns().into_iter().chain(y.columns()));
            columns
                .filter(|(_, column)| !column.iter().all(|value| value.is_finite()))
                .map(|(name, _)| format!("{name:?}"))
                .collect_vec()
        };
        require!(
            dropped.is_empty() || missing == Missing::Drop,
            "the table",
            "has missing, NaN or infinite values in row{} {} (counted from 0), in {}; mend them, or pass missing=\"drop\" \
             to leave those rows out",
            if dropped.len() > 1 { "s" } else { "" },
            list(&dropped, 10),
            list(&faulty(), 5)
        );
        let lacking = if dropped.is_empty() {
            String::new()
        } else {
            format!(" without missing values (see {})", list(&faulty(), 5))
        };
        require!(kept.len() >= 3, "X", "has {} rows{lacking}, but a fit needs at least 3 rows", kept.len());
        let (x, y) = (
            if dropped.is_empty() { CowArray::from(x) } else { x.select(Axis(0), &kept).into() },
            y.select(Axis(0), &kept),
        );
        inputs.iter().zip(x.columns()).try_for_each(|(input, column)| input.check_sample(&column.to_vec(), &kept))?;
        if let Some(((row, output), value)) = y.indexed_iter().find(|(_, value)| value.abs() > MAX_MAGNITUDE) {
            return Err(invalid!(
                outputs[output],
                "is {value:e} in row {}; rescale it to under {MAX_MAGNITUDE:e}",
                kept[row]
            ));
        }

        let (mut cells, count) = label_distinct(x.view());
        let levels = |column: ArrayView1<f64>| label_distinct(column.insert_axis(Axis(1))).1;
        let exhaustive = || {
            let varying =
                x.columns().into_iter().map(levels).zip(inputs).filter(|(levels, _)| *levels > 1).collect_vec();
            let unordered = varying.iter().all(|(levels, input)| *levels == 2 || input.law.levels().is_some());
            let factorial = varying.iter().map(|(levels, _)| *levels as f64).product::<f64>() == count as f64;
            // Many values of a lone number sample a curve, and are not all there is.
            (unordered && 2 * count <= kept.len())
                || (factorial && count <= FACTORIAL_CELLS && (count < 12 || varying.len() > 1))
        };
        if count <= LEVEL_CELLS && exhaustive() {
            cells = (0..kept.len()).collect();
        }
        let units = units.map_or_else(|| cells.clone(), |units| kept.iter().map(|&row| units[row]).collect());
        let distinct = units.iter().unique().take(3).count();
        require!(distinct == 3, "X", "has only {distinct} distinct rows or units, but a fit needs at least 3");
        Ok(Self { x, y, kept, dropped, cells, held_out: units })
    }

    /// A column, and how many scenarios the rows amount to, if they are scenarios that recur with that column changed.
    pub(crate) fn recurring_scenarios(&self) -> Option<(usize, usize)> {
        let (rows, columns) = (self.x.slice(s![..self.x.nrows().min(20_000), ..]), 0..self.x.ncols());
        let counts =
            rows.columns().into_iter().map(|column| label_distinct(column.insert_axis(Axis(1))).1).collect_vec();
        let (most, distinct) = (*counts.iter().max()?, label_distinct(rows).1);
        let without = |left: usize| {
            label_distinct(rows.select(Axis(1), &columns.clone().filter(|&other| other != left).collect_vec()).view()).1
        };
        // In a factorial design every column recurs, and no column tells the scenarios apart.
        let found = columns
            .clone()
            .filter(|&left| 2 * most <= distinct && (2..most).contains(&counts[left]))
            .map(|left| (left, without(left)));
        found
            .min_by_key(|found| found.1)
            .filter(|&(_, count)| 2 * count <= distinct && count <= 2 * most && self.x.ncols() > 2)
    }

    /// The rows that tell something about an output. Where all the runs at some inputs agree, they are
    /// copies, which would pass for proof that there is no noise, and one is enough.
    pub(crate) fn informative(&self, y: &[f64]) -> Vec<usize> {
        let (mut first, mut agree) = (vec![usize::MAX; y.len()], vec![true; y.len()]);
        for (row, &cell) in self.cells.iter().enumerate() {
            first[cell] = first[cell].min(row);
            agree[cell] &= y[row] == y[first[cell]];
        }
        (0..y.len()).filter(|&row| first[self.cells[row]] == row || !agree[self.cells[row]]).collect()
    }
}
