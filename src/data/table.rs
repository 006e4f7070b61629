//! A table as it was given, less the columns that hold nothing.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, CowArray, Ix2};

use super::{Group, Input, groups};
use crate::{Result, error::require};

/// What was wholly empty, as the margins of a spreadsheet often are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blanks {
    pub(crate) rows: usize,
    /// The position and name of each such column of X.
    pub(crate) inputs: Vec<(usize, String)>,
    pub(crate) outputs: Vec<String>,
}

pub(crate) struct Table<'a> {
    pub(crate) x: CowArray<'a, f64, Ix2>,
    pub(crate) y: Array2<f64>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<String>,
    /// Each output's place among the columns of y as it was given.
    pub(crate) output_columns: Vec<usize>,
    pub(crate) groups: Option<Vec<Group>>,
    pub(crate) blanks: Blanks,
}

pub(crate) fn is_blank(cells: ArrayView1<f64>) -> bool {
    !cells.is_empty() && cells.iter().all(|value| value.is_nan())
}

impl<'a> Table<'a> {
    pub(crate) fn new(
        x: ArrayView2<'a, f64>,
        y: ArrayView2<f64>,
        inputs: &[Input],
        outputs: &[String],
        groups: Option<&[Group]>,
    ) -> Result<Self> {
        groups::check(groups.unwrap_or_default(), inputs)?;
        let split = |table: ArrayView2<f64>| -> (Vec<usize>, Vec<usize>) {
            (0..table.ncols()).partition(|&column| !is_blank(table.column(column)))
        };
        let (kept_inputs, blank_inputs) = split(x);
        let (kept_outputs, blank_outputs) = split(y);
        require!(!kept_inputs.is_empty(), "X", "has only missing values or NaN");
        require!(!kept_outputs.is_empty(), "y", "has only missing values or NaN");
        let renumber = |group: &Group| {
            let columns = group.columns.iter().filter_map(|column| kept_inputs.binary_search(column).ok());
            Some(Group { columns: columns.collect(), ..group.clone() }).filter(|group| !group.columns.is_empty())
        };
        Ok(Self {
            x: if blank_inputs.is_empty() { x.into() } else { x.select(Axis(1), &kept_inputs).into() },
            y: y.select(Axis(1), &kept_outputs),
            inputs: kept_inputs.iter().map(|&column| inputs[column].clone()).collect(),
            outputs: kept_outputs.iter().map(|&column| outputs[column].clone()).collect(),
            output_columns: kept_outputs,
            groups: groups.map(|groups| groups.iter().filter_map(renumber).collect_vec()),
            blanks: Blanks {
                rows: 0,
                inputs: blank_inputs.into_iter().map(|column| (column, inputs[column].name.clone())).collect(),
                outputs: blank_outputs.into_iter().map(|column| outputs[column].clone()).collect(),
            },
        })
    }
}
