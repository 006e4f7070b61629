//! A table of runs, checked, with its failed runs marked, and how its rows repeat.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, CowArray, Ix2, s};
use rayon::prelude::*;

use super::{
    Group, Input,
    conditions::{self, Condition, is_present},
    failures,
    rows::{count_distinct, count_distinct_rows, label_distinct},
    table::{Blanks, Table, is_blank},
};
use crate::{
    Result,
    error::{MAX_MAGNITUDE, invalid, list, require, show},
};

/// The fewest rows, and the fewest units, that a fit takes.
pub(crate) const MIN_ROWS: usize = 3;
/// A full factorial, or a table of categories alone, with up to these many cells covers every point at which one could
/// predict. Its repeated rows are therefore left out one by one, and not together.
const FACTORIAL_CELLS: usize = 64;
const LEVEL_CELLS: usize = 200;

/// What to do with rows that hold NaN or infinity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missing {
    /// Fail, naming the rows.
    #[default]
    Raise,
    /// Leave them out, and report them. A row in which only some outputs are missing still serves the others.
    Drop,
}

/// The rows whose inputs are all known. They give the observed laws and the groups, whichever outputs failed.
pub(crate) struct Runs<'a> {
    pub(crate) x: CowArray<'a, f64, Ix2>,
    /// NaN where an output failed.
    pub(crate) y: Array2<f64>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<String>,
    /// Each output's place among the columns of y as it was given.
    #[cfg_attr(not(feature = "python"), expect(dead_code, reason = "only Python sends batches of outputs elsewhere"))]
    pub(crate) output_columns: Vec<usize>,
    /// Those that were declared.
    pub(crate) groups: Option<Vec<Group>>,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) blanks: Blanks,
    /// Each row's place in the table as it was given.
    pub(crate) kept: Vec<usize>,
    /// The places of the rows that lack an input.
    pub(crate) incomplete: Vec<usize>,
    /// Rows with the same inputs have the same number.
    pub(crate) cells: Vec<usize>,
    /// Rows that are left out together have the same number.
    pub(crate) held_out: Vec<usize>,
}

/// The rows are so many `scenarios`, each of which recurs with only `input` changed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recurrence {
    pub(crate) input: usize,
    pub(crate) scenarios: usize,
}

fn name_rows(rows: &[usize]) -> String {
    format!("row{} {} (counted from 0)", if rows.len() > 1 { "s" } else { "" }, list(rows, 10))
}

/// The names of the columns that lack a value in one of these rows.
fn lacking_columns(x: ArrayView2<f64>, y: ArrayView2<f64>, names: &[&String], rows: &[usize]) -> String {
    let columns = names.iter().zip(x.columns().into_iter().chain(y.columns()));
    let lacking = columns.filter(|(_, column)| rows.iter().any(|&row| !column[row].is_finite()));
    list(&lacking.map(|(name, _)| format!("{name:?}")).collect_vec(), 5)
}

/// Rows with the same inputs get the same number, unless the table covers every possible combination of inputs.
fn number_cells(x: ArrayView2<f64>, inputs: &[Input]) -> Vec<usize> {
    let (cells, count) = label_distinct(x);
    if count > LEVEL_CELLS {
        return cells;
    }
    let varying =
        x.columns().into_iter().map(count_distinct).zip(inputs).filter(|(levels, _)| *levels > 1).collect_vec();
    let unordered = varying.iter().all(|(levels, input)| *levels == 2 || input.law.levels().is_some());
    let factorial = varying.iter().map(|(levels, _)| *levels as f64).product::<f64>() == count as f64;
    // Many values of a single numeric input are a sample of a curve, and not a full factorial.
    let exhaustive = (unordered && 2 * count <= x.nrows())
        || (factorial && count <= FACTORIAL_CELLS && (count < 12 || varying.len() > 1));
    if exhaustive { (0..x.nrows()).collect() } else { cells }
}

impl<'a> Runs<'a> {
    /// Without `failure_codes`, values that are plainly codes are refused.
    pub(crate) fn new(
        table: Table<'a>,
        missing: Missing,
        failure_codes: Option<&[f64]>,
        units: Option<&[usize]>,
    ) -> Result<Self> {
        let Table { x, mut y, inputs, outputs, output_columns, groups, mut blanks } = table;
        let rows = (0..x.nrows()).filter(|&row| !(is_blank(x.row(row)) && is_blank(y.row(row)))).collect_vec();
        blanks.rows = x.nrows() - rows.len();

        y.mapv_inplace(|value| failures::mask(value, failure_codes.unwrap_or_default()));
        // Declared groups make a column that is in none independent of all others, so it can have no switch or filler.
        let may_have_filler = |column: usize| {
            let shares_group = |group: &Group| group.columns.len() > 1 && group.columns.contains(&column);
            groups.as_ref().is_none_or(|groups| groups.iter().any(shares_group))
        };
        let conditions = conditions::find(x.view(), &inputs, may_have_filler);
        let x = conditions::fill(x, &conditions, Condition::read);

        let is_complete = |cells: ArrayView1<f64>| cells.iter().all(|value| value.is_finite());
        let faulty =
            rows.iter().copied().filter(|&row| !is_complete(x.row(row)) || !is_complete(y.row(row))).collect_vec();
        let names = inputs.iter().map(|input| &input.name).chain(&outputs).collect_vec();
        let lacking = lacking_columns(x.view(), y.view(), &names, &faulty);
        require!(
            faulty.is_empty() || missing == Missing::Drop,
            "the table",
            "has missing, NaN or infinite values{} in {}, in {lacking}; mend them, or pass missing=\"drop\" to leave \
             those rows out",
            if failure_codes.is_some_and(|codes| !codes.is_empty()) { ", or failure codes," } else { "" },
            name_rows(&faulty),
        );
        let (kept, incomplete): (Vec<_>, Vec<_>) = rows.into_iter().partition(|&row| is_complete(x.row(row)));
        let without =
            if faulty.is_empty() { String::new() } else { format!(" without missing values (see {lacking})") };
        require!(
            kept.len() >= MIN_ROWS,
            "X",
            "has {} rows{without}, but a fit needs at least {MIN_ROWS} rows",
            kept.len()
        );

        let x = if kept.len() == x.nrows() { x } else { x.select(Axis(0), &kept).into() };
        let y = y.select(Axis(0), &kept);
        let cells = number_cells(x.view(), &inputs);
        let held_out = units.map_or_else(|| cells.clone(), |units| kept.iter().map(|&row| units[row]).collect());
        let runs = Self {
            x,
            y,
            inputs,
            outputs,
            output_columns,
            groups,
            conditions,
            blanks,
            kept,
            incomplete,
            cells,
            held_out,
        };
        runs.check_inputs()?;
        if failure_codes.is_none() {
            runs.refuse_codes()?;
        }
        for output in 0..runs.outputs.len() {
            runs.check_output(output)?;
        }
        Ok(runs)
    }

    fn check_inputs(&self) -> Result<()> {
        for (column, input) in self.inputs.iter().enumerate() {
            let rows = self.x.rows().into_iter().zip(&self.kept);
            let present = rows.filter(|(row, _)| is_present(&self.conditions, column, *row));
            let (sample, places): (Vec<f64>, Vec<usize>) = present.map(|(row, &place)| (row[column], place)).unzip();
            require!(!sample.is_empty(), input.label(), "has values only in rows that lack another input");
            input.check_sample(&sample, &places)?;
        }
        Ok(())
    }

    fn refuse_codes(&self) -> Result<()> {
        let of_output = |output: usize| {
            let codes = failures::evident_codes(self.y.column(output), self.x.view(), &self.inputs);
            (!codes.is_empty()).then_some((output, codes))
        };
        let found: Vec<_> = (0..self.outputs.len()).into_par_iter().filter_map(of_output).collect();
        if found.is_empty() {
            return Ok(());
        }
        let describe = |(output, codes): &(usize, Vec<f64>)| {
            let rows = self.y.column(*output).into_iter().zip(&self.kept).filter(|(value, _)| codes.contains(value));
            let rows = rows.map(|(_, &place)| place).collect_vec();
            let codes = codes.iter().map(|&code| show(code)).collect_vec();
            format!("{:?} is {} in {}", self.outputs[*output], list(&codes, 10), name_rows(&rows))
        };
        let codes = found.iter().flat_map(|(_, codes)| codes).map(|&code| show(code)).unique().collect_vec();
        Err(invalid!(
            "the output",
            "{}, far from all its other values, like a code for a failed run; to leave those runs out, pass \
             failure_codes=[{}] and missing=\"drop\"; if the values are real, pass failure_codes=[]",
            found.iter().take(5).map(describe).join(", and "),
            list(&codes, 20)
        ))
    }

    fn check_output(&self, output: usize) -> Result<()> {
        let name = &self.outputs[output];
        let values = self.y.column(output);
        if let Some((value, row)) = values.iter().zip(&self.kept).find(|(value, _)| value.abs() > MAX_MAGNITUDE) {
            return Err(invalid!(name, "is {value:e} in row {row}; rescale it to under {MAX_MAGNITUDE:e}"));
        }
        let rows = self.succeeded(output);
        let count = rows.len();
        require!(
            count >= MIN_ROWS,
            name,
            "has {count} rows without missing values, but a fit needs at least {MIN_ROWS} rows"
        );
        let distinct = rows.iter().map(|&row| self.held_out[row]).unique().take(MIN_ROWS).count();
        require!(
            distinct == MIN_ROWS,
            "X",
            "has only {distinct} distinct rows or units for {name:?}, but a fit needs at least {MIN_ROWS}"
        );
        Ok(())
    }

    /// The rows in which an output has a value.
    pub(crate) fn succeeded(&self, output: usize) -> Vec<usize> {
        self.y.column(output).iter().positions(|value| !value.is_nan()).collect()
    }

    pub(crate) fn recurring_scenarios(&self) -> Option<Recurrence> {
        let rows = self.x.slice(s![..self.x.nrows().min(20_000), ..]);
        let counts = rows.columns().into_iter().map(count_distinct).collect_vec();
        let most = *counts.iter().max()?;
        let distinct = count_distinct_rows(rows);
        let recurrence = |input: usize| {
            let others = (0..rows.ncols()).filter(|&other| other != input).collect_vec();
            Recurrence { input, scenarios: count_distinct_rows(rows.select(Axis(1), &others).view()) }
        };
        // In a factorial design every column recurs, and no column tells the scenarios apart.
        let candidates = (0..rows.ncols()).filter(|&input| 2 * most <= distinct && (2..most).contains(&counts[input]));
        let fewest = candidates.map(recurrence).min_by_key(|found| found.scenarios)?;
        (2 * fewest.scenarios <= distinct && fewest.scenarios <= 2 * most && rows.ncols() > 2).then_some(fewest)
    }

    /// `rows`, less those that are copies. Copies would pass for proof that there is no noise.
    ///
    /// Replicates of a count or a flag often agree by chance, and dropping those would bias the fit. So runs at the
    /// same inputs are copies only where chance is no explanation: all replicates in the table agree, or the value that
    /// these agree on occurs nowhere else.
    pub(crate) fn without_copies(&self, y: &[f64], rows: &[usize]) -> Vec<usize> {
        let mut first = vec![usize::MAX; y.len()];
        let mut agree = vec![true; y.len()];
        let mut sizes = vec![0; y.len()];
        for &row in rows {
            let cell = self.cells[row];
            first[cell] = first[cell].min(row);
            agree[cell] &= y[row] == y[first[cell]];
            sizes[cell] += 1;
        }
        if agree.contains(&false) {
            let key = |row: usize| (y[row] + 0.0).to_bits();
            let occurrences = rows.iter().map(|&row| key(row)).counts();
            for &row in rows {
                agree[self.cells[row]] &= occurrences[&key(row)] == sizes[self.cells[row]];
            }
        }
        rows.iter().copied().filter(|&row| first[self.cells[row]] == row || !agree[self.cells[row]]).collect()
    }
}
