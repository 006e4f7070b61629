//! Inputs that exist only at some values of another, such as a momentum that only one solver has.
//!
//! Where such an input is absent, the table holds NaN or a filler. Either is replaced by one of the input's ordinary
//! values, so that the *switch* alone tells the two cases apart.

use itertools::Itertools;
use libm::lgamma;
use ndarray::{ArrayView1, ArrayView2, CowArray, Ix2};
use rayon::prelude::*;

use super::{FALSE_ALARM, Input, MAX_FACTOR_LEVELS, rows::RowHashes};
use crate::error::list;

/// A filler within this share of the input's range beyond its values may be a real one.
const NEAR: f64 = 0.25;
/// A filler fills at least this share of the distinct rows. A smaller set may be one scenario.
const LEAST_FILLED: f64 = 0.05;

/// `column` is absent wherever `switch` has one of the values `off`.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    pub(crate) column: usize,
    pub(crate) switch: usize,
    pub(crate) off: Vec<f64>,
    /// What the model is given there.
    pub(crate) stand_in: f64,
    pub(crate) written: Written,
}

/// What the table held where an input was absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Written {
    Nan,
    Filler(f64),
    /// A value that the input could really have. It is kept, and so is any other number given for a prediction.
    Default,
}

impl Condition {
    pub(crate) fn is_off(&self, row: ArrayView1<f64>) -> bool {
        self.off.contains(&row[self.switch])
    }

    /// What the model is given for a cell where the input is absent.
    pub(crate) fn read(&self, cell: f64) -> f64 {
        if self.written == Written::Default && !cell.is_nan() { cell } else { self.stand_in }
    }

    /// What the table holds in such a cell.
    pub(crate) fn blank(&self) -> f64 {
        match self.written {
            Written::Nan => f64::NAN,
            Written::Filler(filler) => filler,
            Written::Default => self.stand_in,
        }
    }

    pub(crate) fn describe(&self, inputs: &[Input]) -> String {
        let switch = &inputs[self.switch];
        let values = self.off.iter().map(|&value| switch.show(value)).collect_vec();
        let state = match self.written {
            Written::Nan => "is empty, and taken not to apply,".to_owned(),
            Written::Filler(_) => "does not apply".to_owned(),
            Written::Default => format!("is always {}", inputs[self.column].show(self.stand_in)),
        };
        format!("{} {state} where {} is {}", inputs[self.column].name, switch.name, list(&values, 5))
    }
}

/// Whether a column exists in a row.
pub(crate) fn is_present(conditions: &[Condition], column: usize, row: ArrayView1<f64>) -> bool {
    !conditions.iter().any(|condition| condition.column == column && condition.is_off(row))
}

/// The table with each absent cell set to what `value` gives for its condition and its present content.
pub(crate) fn fill<'a>(
    x: CowArray<'a, f64, Ix2>,
    conditions: &[Condition],
    value: impl Fn(&Condition, f64) -> f64,
) -> CowArray<'a, f64, Ix2> {
    if conditions.is_empty() {
        return x;
    }
    let mut filled = x.into_owned();
    for mut row in filled.rows_mut() {
        // A switch may be absent itself, so all are read before any is filled.
        for condition in conditions.iter().filter(|condition| condition.is_off(row.view())).collect_vec() {
            row[condition.column] = value(condition, row[condition.column]);
        }
    }
    filled.into()
}

/// The distinct finite values of a column, ascending, unless there are over `limit`.
fn few_values(column: impl IntoIterator<Item = f64>, limit: usize) -> Option<Vec<f64>> {
    let mut values = Vec::new();
    for value in column.into_iter().filter(|value| value.is_finite()) {
        let place = values.partition_point(|known| *known < value);
        if values.get(place) != Some(&value) {
            values.insert(place, value);
        }
        if values.len() > limit {
            return None;
        }
    }
    Some(values)
}

fn log_choose(n: usize, k: usize) -> f64 {
    lgamma(n as f64 + 1.0) - lgamma(k as f64 + 1.0) - lgamma((n - k) as f64 + 1.0)
}

/// A category, or a number with few enough values to be a factor.
struct Switch {
    column: usize,
    values: Vec<f64>,
}

/// The values of a switch at which every row is blank, and how many rows they have.
struct Explanation {
    switch: usize,
    off: Vec<f64>,
    rows: usize,
}

struct Finder<'a> {
    x: ArrayView2<'a, f64>,
    switches: Vec<Switch>,
}

impl Finder<'_> {
    /// What a switch explains of the blank cells among `rows`, if that is beyond chance.
    fn explain(&self, switch: &Switch, rows: &[usize], is_blank: impl Fn(usize) -> bool) -> Option<Explanation> {
        let mut sizes = vec![0; switch.values.len()];
        let mut blanks = sizes.clone();
        for &row in rows {
            let value = self.x[[row, switch.column]];
            if !value.is_finite() {
                continue;
            }
            let level = switch.values.partition_point(|known| *known < value);
            sizes[level] += 1;
            blanks[level] += usize::from(is_blank(row));
        }
        let off = (0..sizes.len()).filter(|&level| sizes[level] > 0 && blanks[level] == sizes[level]).collect_vec();
        let explained: usize = off.iter().map(|&level| sizes[level]).sum();
        // How unlikely it is that blanks placed at random would cover all those rows.
        let evidence = log_choose(sizes.iter().sum(), explained) - log_choose(blanks.iter().sum(), explained);
        let tries = log_choose(sizes.len(), off.len()) + (self.switches.len() as f64).ln();
        let off = off.into_iter().map(|level| switch.values[level]).collect();
        (evidence > tries - FALSE_ALARM.ln()).then_some(Explanation { switch: switch.column, off, rows: explained })
    }

    /// The switches that explain a column's blank cells among `rows`, and the rows where it then exists.
    fn explain_all(
        &self,
        column: usize,
        mut rows: Vec<usize>,
        is_blank: impl Fn(usize) -> bool,
    ) -> (Vec<Explanation>, Vec<usize>) {
        let mut found = Vec::new();
        loop {
            let others = self.switches.iter().filter(|switch| switch.column != column);
            let explanations = others.filter_map(|switch| self.explain(switch, &rows, &is_blank));
            let Some(best) = explanations.max_by_key(|explanation| explanation.rows) else { return (found, rows) };
            rows.retain(|&row| !best.off.contains(&self.x[[row, best.switch]]));
            found.push(best);
        }
    }

    /// The commonest value of a column whose others are many, if it is common enough to be a filler.
    fn filler(&self, column: usize, rows: &[usize]) -> Option<f64> {
        let values = rows.iter().map(|&row| self.x[[row, column]]).sorted_unstable_by(f64::total_cmp);
        let counts = values.dedup_with_count().collect_vec();
        let &(filled, filler) = counts.iter().max_by_key(|(count, _)| *count)?;
        let others = counts.len() - 1;
        let many = others > MAX_FACTOR_LEVELS || (others > 2 && 2 * others > rows.len() - filled);
        (many && filled as f64 >= LEAST_FILLED * rows.len() as f64).then_some(filler)
    }

    fn conditions(&self, column: usize, rows: &[usize], may_have_filler: bool) -> Vec<Condition> {
        let cell = |row: usize| self.x[[row, column]];
        let mut found = Vec::new();
        let mut present = Vec::new();
        let mut blank = f64::NAN;
        if rows.iter().any(|&row| cell(row).is_nan()) {
            (found, present) = self.explain_all(column, rows.to_vec(), |row| cell(row).is_nan());
        }
        if found.is_empty()
            && may_have_filler
            && let Some(filler) = self.filler(column, rows)
        {
            let (explanations, rest) = self.explain_all(column, rows.to_vec(), |row| cell(row) == filler);
            // A value that is also common where the input exists is no filler.
            if rest.iter().filter(|&&row| cell(row) == filler).count() as f64 <= LEAST_FILLED * rest.len() as f64 {
                found = explanations;
                present = rest;
                blank = filler;
            }
        }
        let values =
            present.into_iter().map(cell).filter(|value| value.is_finite()).sorted_by(f64::total_cmp).collect_vec();
        let Some((&low, &high)) = values.first().zip(values.last()) else { return Vec::new() };
        let median = values[values.len() / 2];
        let (written, stand_in) = if blank.is_nan() {
            (Written::Nan, median)
        } else if (low - blank).max(blank - high) > NEAR * (high - low) {
            (Written::Filler(blank), median)
        } else {
            (Written::Default, blank)
        };
        found
            .into_iter()
            .map(|Explanation { switch, off, .. }| Condition { column, switch, off, stand_in, written })
            .collect()
    }
}

/// The conditions that a table shows. A number is taken for a filler only in columns that `may_have_filler`.
pub(crate) fn find(
    x: ArrayView2<f64>,
    inputs: &[Input],
    may_have_filler: impl Fn(usize) -> bool + Sync,
) -> Vec<Condition> {
    let switch = |(column, input): (usize, &Input)| {
        let limit = input.law.levels().map_or(MAX_FACTOR_LEVELS, <[_]>::len);
        let values = few_values(x.column(column).iter().copied(), limit)?;
        (values.len() > 1).then_some(Switch { column, values })
    };
    let finder = Finder { x, switches: inputs.iter().enumerate().filter_map(switch).collect() };
    if finder.switches.is_empty() {
        return Vec::new();
    }
    // Replicates are no further evidence.
    let hashes = RowHashes::new(x).whole;
    let rows = (0..x.nrows()).unique_by(|&row| hashes[row]).collect_vec();
    let of_column = |column: usize| {
        finder.conditions(column, &rows, inputs[column].law.levels().is_none() && may_have_filler(column))
    };
    let found: Vec<_> = (0..x.ncols()).into_par_iter().flat_map_iter(of_column).collect();
    // If two columns switch each other off, filling both would erase what tells their rows apart.
    let is_mutual = |condition: &Condition| {
        found.iter().any(|other| other.column == condition.switch && other.switch == condition.column)
    };
    // Declared laws make the two columns independent, so a default value there comes from the design alone.
    let is_overruled = |condition: &Condition| {
        condition.written == Written::Default
            && [condition.column, condition.switch].iter().all(|&column| inputs[column].law.is_declared())
    };
    found.iter().filter(|condition| !is_mutual(condition) && !is_overruled(condition)).cloned().collect()
}
