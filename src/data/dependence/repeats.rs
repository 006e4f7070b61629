//! How many separate draws the rows of a table amount to. Rows that share most of their values are one piece of
//! evidence about a pair of columns, not many.

use itertools::Itertools;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::pairs::{Classes, Column};
use crate::data::{
    MAX_FACTOR_LEVELS,
    rows::{RowHashes, class_examples},
};

/// A value that a larger share of the rows have, such as a zero for "none", is no scenario.
const COMMON_VALUE: f64 = 0.125;
/// From this many rows on, replicated rows are a small design if no two share a value.
const LEAST_DESIGN_POINTS: usize = 8;
/// A design has this many times the lines that independent rows would form.
const BEYOND_CHANCE: f64 = 4.0;
/// A table may hold up to this many sweeps of each input, of at least this many runs.
const MAX_SWEEPS: usize = 3;
const LEAST_SWEEP: usize = 4;

/// A way in which the rows repeat scenarios.
struct Scenarios {
    count: usize,
    effective_rows: f64,
    /// The columns that are constant within each.
    held: Vec<usize>,
}

pub(super) struct Repeats<'a> {
    columns: &'a [Column],
    scenarios: Vec<Scenarios>,
    /// What the rows amount to, if they were made by moving one input at a time.
    walked_rows: f64,
    /// The columns that such a walk moves freely.
    free: Vec<usize>,
}

/// Kish's effective sample size. The rows of a class that holds over the share `common` count one by one.
fn effective_rows(classes: &Classes, common: f64) -> f64 {
    let rows = classes.labels.len() as f64;
    let pairs = |size: f64| if size > common * rows { size } else { size * size };
    rows * rows / classes.sizes().into_iter().map(pairs).sum::<f64>()
}

impl Scenarios {
    fn new(key: &Classes, common: f64, columns: &[Column]) -> Option<Self> {
        let is_new_in_each = |column: &Column| !column.categorical && [1, key.count].contains(&column.values.count);
        let is_small_design = key.count >= LEAST_DESIGN_POINTS && columns.iter().all(is_new_in_each);
        // A few repeated combinations are the levels of one factor, and not a sample of scenarios.
        if (key.count <= MAX_FACTOR_LEVELS && !is_small_design) || key.count == key.labels.len() {
            return None;
        }
        let examples = class_examples(&key.labels, key.count);
        let is_held = |column: &Column| {
            let values = &column.values.labels;
            key.labels.iter().zip(values).all(|(&label, &value)| values[examples[label]] == value)
        };
        let held = columns.iter().positions(is_held).collect();
        Some(Self { count: key.count, effective_rows: effective_rows(key, common), held })
    }
}

/// A design that moves the inputs in turn from each of its base points, as Saltelli's and Morris's do.
struct Walk {
    rows_per_base_point: f64,
    /// The columns that it moves freely, with all others held.
    free: Vec<usize>,
}

impl Walk {
    /// Each base point gives one line along each input.
    fn find(x: ArrayView2<f64>, columns: &[Column]) -> Option<Self> {
        let hashes = RowHashes::new(x);
        let varying = columns.iter().positions(|column| column.values.count > 1).collect_vec();
        let lines: Vec<_> = varying.par_iter().map(|&column| hashes.lines(column)).collect();
        let most = lines.iter().map(|lines| lines.lengths.len()).max()?;
        let with_lines = |share: f64| {
            let enough = lines.iter().positions(|lines| lines.lengths.len() as f64 >= share * most as f64);
            enough.map(|k| varying[k]).collect_vec()
        };
        let lines_per_row: f64 = lines.iter().map(|lines| lines.share).sum();
        if 2 * with_lines(0.5).len() < varying.len() || lines_per_row < 0.5 {
            return None;
        }
        // Rounded measurements form lines by chance. So do the few levels of a Morris design, which is a walk anyway.
        let effective_values = varying.iter().map(|&column| effective_rows(&columns[column].values, 1.0)).collect_vec();
        let by_chance =
            x.nrows() as f64 * effective_values.iter().sum::<f64>() / effective_values.iter().product::<f64>();
        let has_many_values = varying.iter().any(|&column| columns[column].values.count > MAX_FACTOR_LEVELS);
        if has_many_values && lines_per_row < BEYOND_CHANCE * by_chance {
            return None;
        }
        // On a grid every row lies on lines, but each still counts as evidence: a constraint could have removed it.
        let off_grid = 1.0 - lines.iter().map(|lines| lines.share).fold(0.0, f64::max);
        let rows_per_base_point = 1.0 + off_grid * (x.nrows() as f64 / most as f64 - 1.0);
        // A constraint also breaks some of its columns' lines.
        Some(Self { rows_per_base_point, free: if off_grid >= 0.5 { with_lines(0.8) } else { Vec::new() } })
    }
}

/// The rows that are not part of a sweep of one input about a base point, if the table has such sweeps. Those rows all
/// repeat the base point, and would tie its columns together.
pub(super) fn rows_outside_sweeps(x: ArrayView2<f64>, columns: &[Column]) -> Option<Vec<usize>> {
    let has_base = |column: &Column| {
        column.values.count > LEAST_SWEEP && column.values.count + LEAST_SWEEP <= column.values.labels.len()
    };
    let candidates = columns.iter().positions(has_base).collect_vec();
    if candidates.len() < 2 {
        return None;
    }
    let hashes = RowHashes::new(x);
    let mut outside = vec![true; x.nrows()];
    let mut swept = 0;
    for column in candidates {
        let lines = hashes.lines(column);
        let sweeps =
            lines.lengths.iter().filter(|(_, length)| *length >= LEAST_SWEEP).map(|(key, _)| *key).collect_vec();
        if (1..=MAX_SWEEPS).contains(&sweeps.len()) && sweeps.len() == lines.lengths.len() && lines.share < 0.6 {
            swept += 1;
            for (row, key) in hashes.without(column).iter().enumerate() {
                outside[row] &= !sweeps.contains(key);
            }
        }
    }
    (swept > 1).then(|| outside.into_iter().positions(|is_outside| is_outside).collect())
}

impl<'a> Repeats<'a> {
    /// `columns` are those of `sample`, which is drawn from `x`.
    pub(super) fn new(x: ArrayView2<f64>, sample: ArrayView2<f64>, columns: &'a [Column]) -> Self {
        let rows = sample.nrows() as f64;
        // A scenario shows as a repeated value of one column, or as rows that differ in at most one column.
        let of_value = |column: &Column| Scenarios::new(&column.values, COMMON_VALUE, columns);
        let mut scenarios: Vec<_> = columns.par_iter().filter_map(of_value).collect();
        let mut walk = None;
        if columns.iter().filter(|column| column.values.count == sample.nrows()).count() < 2 {
            let hashes = RowHashes::new(sample);
            scenarios.extend(Scenarios::new(&Classes::of(&hashes.whole), 1.0, columns));
            let of_rows = |keys: &[u64]| Scenarios::new(&Classes::of(keys), COMMON_VALUE, columns);
            scenarios.par_extend((0..columns.len()).into_par_iter().filter_map(|left| of_rows(&hashes.without(left))));
            walk = Walk::find(x, columns);
        }
        let Walk { rows_per_base_point, free } = walk.unwrap_or(Walk { rows_per_base_point: 1.0, free: Vec::new() });
        // A subsample keeps only some of each row's relatives.
        let walked_rows = rows / (1.0 + (rows_per_base_point - 1.0) * rows / x.nrows() as f64);
        Self { columns, scenarios, walked_rows, free }
    }

    /// Whether the runs move a column with all others held. With many values that takes a design, in which it is free.
    pub(super) fn is_free(&self, column: usize) -> bool {
        self.free.contains(&column) && self.columns[column].values.count > MAX_FACTOR_LEVELS
    }

    /// The least that the rows amount to for any columns.
    pub(super) fn rows(&self) -> f64 {
        self.scenarios.iter().map(|scenarios| scenarios.effective_rows).fold(self.walked_rows, f64::min)
    }

    pub(super) fn rows_for_pair(&self, a: usize, b: usize) -> f64 {
        let pair = [&self.columns[a], &self.columns[b]];
        // A category's levels always recur, so repeats that involve only the pair's own levels are no scenarios.
        let is_levels = |scenarios: &Scenarios| {
            pair.iter().any(|column| column.categorical && column.values.count == scenarios.count)
                || (pair.iter().all(|column| column.categorical) && scenarios.held.len() == 2)
        };
        let repeating = self
            .scenarios
            .iter()
            .filter(|scenarios| scenarios.held.contains(&a) && scenarios.held.contains(&b) && !is_levels(scenarios));
        let rows = repeating.map(|scenarios| scenarios.effective_rows).fold(self.walked_rows, f64::min);
        if pair.iter().any(|column| column.categorical || column.values.count <= MAX_FACTOR_LEVELS) {
            return rows;
        }
        let points = Classes::of(&pair[0].values.crossed(&pair[1].values).labels);
        rows.min(effective_rows(&points, COMMON_VALUE))
    }
}
