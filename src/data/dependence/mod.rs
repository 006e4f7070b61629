//! Finds the pairs of columns that clearly depend on each other.
//!
//! [`pairs`] tests each pair, on as many rows as [`repeats`] finds to be separate evidence. [`designs`] sets aside the
//! patterns that a generator of independent inputs leaves. [`constraints`] finds ties among many columns.

mod constraints;
mod designs;
mod pairs;
mod repeats;
mod spacings;

use std::fmt;

use itertools::Itertools;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use self::{pairs::Column, repeats::Repeats};
use super::{FALSE_ALARM, Input, rows::thin};

/// The most rows that are tested. They show any dependence that is strong enough to matter.
const TESTED_ROWS: usize = 4096;

/// Two dependent columns.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) columns: [usize; 2],
    pub(crate) tie: Tie,
}

impl Link {
    fn new(a: usize, b: usize, tie: Tie) -> Self {
        Self { columns: [a, b], tie }
    }

    pub(crate) fn describe(&self, inputs: &[Input]) -> String {
        format!("{} and {}: {}", inputs[self.columns[0]].name, inputs[self.columns[1]].name, self.tie)
    }
}

/// How a dependence showed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tie {
    Correlation(f64),
    Combinations,
    Linear,
    Exclusive,
    /// A sequence of independent inputs is too short to have parted them. That is a blind spot, and no reason to group.
    InStep,
}

impl fmt::Display for Tie {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Correlation(correlation) => write!(formatter, "rank correlation {correlation:.2}"),
            Self::Combinations => write!(formatter, "some combinations of their values are rare or absent"),
            Self::Linear => write!(formatter, "they obey a linear constraint"),
            Self::Exclusive => write!(formatter, "they are never on together"),
            Self::InStep => write!(formatter, "the design moves them in step"),
        }
    }
}

pub(super) fn links(x: ArrayView2<f64>, inputs: &[Input]) -> Vec<Link> {
    let sample = thin(x, TESTED_ROWS);
    let column = |column: usize| Column::new(sample.column(column), inputs[column].law.levels().is_some());
    let columns: Vec<_> = (0..x.ncols()).into_par_iter().map(column).collect();
    if let Some(rows) = repeats::rows_outside_sweeps(x, &columns) {
        return if rows.len() < 3 { Vec::new() } else { links(x.select(Axis(0), &rows).view(), inputs) };
    }
    let repeats = Repeats::new(x, sample.view(), &columns);

    let pairs = (0..x.ncols()).flat_map(|b| (0..b).map(move |a| (a, b))).collect_vec();
    // Bonferroni's bound shares the chance of a false alarm among the pairs.
    let level = FALSE_ALARM / pairs.len() as f64;
    let test = |&(a, b): &(usize, usize)| {
        let on = |rows: f64| pairs::test(&columns[a], &columns[b], rows, level);
        // Most pairs show nothing even if every row counts, which spares counting their repeats.
        let tie = on(sample.nrows() as f64)?;
        if columns[a].is_in_step_with(&columns[b]) {
            return Some(Link::new(a, b, tie));
        }
        Some(Link::new(a, b, on(repeats.rows_for_pair(a, b))?))
    };
    let may_be_tied = |&&(a, b): &&(usize, usize)| !(repeats.is_free(a) && repeats.is_free(b));
    let mut links: Vec<_> = pairs.par_iter().filter(may_be_tied).filter_map(test).collect();
    links.extend(constraints::indicators(&columns, repeats.rows()));
    if repeats.rows() >= (2 * x.ncols() + 10) as f64 {
        let numeric = columns.iter().positions(|column| !column.categorical).collect_vec();
        links.extend(constraints::linear(sample.view(), &numeric));
    }
    designs::without_patterns(links, x, &columns)
}
