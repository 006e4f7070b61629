//! The options of [`fit`](crate::fit), and its size limits.

use itertools::Itertools;
use ndarray::ArrayView2;

use super::settings::{FULL, Plan, QUICK};
use crate::{
    Group, Input, Law, Missing, Monitor, Result,
    data::{runs::Runs, table::Table},
    error::{check_limit, column_names, require},
};

/// The most rows that [`fit`](crate::fit) takes.
pub const MAX_ROWS: usize = 10_000_000;
/// The most inputs that [`fit`](crate::fit) takes.
pub const MAX_INPUTS: usize = 500;
/// The most outputs that [`fit_many`](crate::fit_many) takes.
pub const MAX_OUTPUTS: usize = 5_000;
/// The most values, inputs and outputs together, that a table may hold.
pub const MAX_CELLS: usize = 200_000_000;

/// How much work a fit does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effort {
    /// The most accurate fit.
    #[default]
    Full,
    /// Fewer folds and members, for loops and first looks.
    Quick,
}

impl Effort {
    pub(super) fn plan(self) -> &'static Plan {
        match self {
            Self::Full => &FULL,
            Self::Quick => &QUICK,
        }
    }
}

/// What is known about a table of runs. The default suits independent or dependent numeric columns.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    /// Each column's name and law. By default `x1`, `x2`, … with their observed laws.
    pub inputs: Option<Vec<Input>>,
    /// Each output's name. By default `y`, or `y1`, `y2`, ….
    pub outputs: Option<Vec<String>>,
    /// Columns that count as one input. `None` groups those that are clearly dependent and have no
    /// declared law; a list, even an empty one, declares all else independent.
    pub groups: Option<Vec<Group>>,
    /// The most inputs, or groups, in any term. By default the data decide.
    pub max_order: Option<usize>,
    /// What to do with rows that hold NaN or infinity.
    pub missing: Missing,
    /// Values of y that stand for a failed run, and count as NaN. With `None`, a few values that are plainly codes,
    /// such as −999 or 1e30, are refused. A list, even an empty one, declares all other values real.
    pub failure_codes: Option<Vec<f64>>,
    /// A label for each row. Rows with one label, such as a scenario run under several policies, are
    /// left out together for Q². By default, rows with the same inputs are.
    pub units: Option<Vec<usize>>,
    /// How much work to do.
    pub effort: Effort,
    /// Seeds the folds, the members' starting points and the draws.
    pub seed: u64,
    /// Follows the fit, and can cancel it.
    pub monitor: Monitor,
}

/// Refuses a table that is past the limits.
pub(crate) fn check_size(rows: usize, inputs: usize, outputs: usize) -> Result<()> {
    check_limit("rows", rows as u128, MAX_ROWS, "fit a random subsample")?;
    check_limit("inputs", inputs as u128, MAX_INPUTS, "screen them first, or check that X has one row a run")?;
    check_limit("outputs", outputs as u128, MAX_OUTPUTS, "fit them in batches")?;
    check_limit("values in the table", rows as u128 * (inputs + outputs) as u128, MAX_CELLS, "fit a random subsample")
}

impl FitOptions {
    /// Checks the table against these options.
    pub(super) fn runs<'a>(&self, x: ArrayView2<'a, f64>, y: ArrayView2<f64>) -> Result<Runs<'a>> {
        let (inputs, outputs) = self.columns(x, y)?;
        let table = Table::new(x, y, &inputs, &outputs, self.groups.as_deref())?;
        Runs::new(table, self.missing, self.failure_codes.as_deref(), self.units.as_deref())
    }

    /// The inputs, and the outputs' names.
    fn columns(&self, x: ArrayView2<f64>, y: ArrayView2<f64>) -> Result<(Vec<Input>, Vec<String>)> {
        check_size(x.nrows(), x.ncols(), y.ncols())?;
        require!(y.nrows() == x.nrows(), "y", "has {} rows, but X has {}", y.nrows(), x.nrows());
        require!(x.ncols() > 0, "X", "has no columns");
        require!(y.ncols() > 0, "y", "has no columns");
        require!(self.max_order != Some(0), "max_order", "is 0, but must be at least 1");
        let labels = self.units.as_ref().map_or(x.nrows(), Vec::len);
        require!(labels == x.nrows(), "units", "has {labels} labels, but X has {} rows", x.nrows());
        let given = self.inputs.as_ref().map_or(x.ncols(), Vec::len);
        require!(given == x.ncols(), "inputs", "describes {given} columns, but X has {}", x.ncols());
        let names = column_names(
            self.inputs.as_ref().map(|inputs| inputs.iter().map(|input| input.name.clone()).collect()),
            x.ncols(),
        )?;
        let inputs = self
            .inputs
            .clone()
            .unwrap_or_else(|| names.into_iter().map(|name| Input::new(name, Law::Observed)).collect());
        inputs.iter().try_for_each(Input::check_law)?;
        let default = |output: usize| if y.ncols() == 1 { "y".to_owned() } else { format!("y{}", output + 1) };
        let outputs = self.outputs.clone().unwrap_or_else(|| (0..y.ncols()).map(default).collect());
        require!(outputs.len() == y.ncols(), "outputs", "has {} names, but y has {} columns", outputs.len(), y.ncols());
        require!(outputs.iter().all_unique(), "y", "has more than one column with the same name; give each its own");
        Ok((inputs, outputs))
    }
}
