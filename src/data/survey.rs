//! What a model knows of its table: the inputs, the rows that it has, why the others failed, and what they leave open.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{ArrayView2, Axis, CowArray, Ix2};

use super::{
    Input, JointLaw, Partition, Variable,
    conditions::{Condition, fill},
    coverage::{BlindSpot, Coverage},
    failures,
    places::Places,
    rows::RowHashes,
    runs::{Recurrence, Runs},
    table::Blanks,
};
use crate::{
    Result,
    error::{check_table, require},
};

/// Outputs that have the same runs share one.
#[derive(Clone, Debug)]
pub(crate) struct Survey {
    pub(crate) inputs: Vec<Input>,
    pub(crate) variables: Vec<Variable>,
    /// For each input, the levels that no run had.
    pub(crate) unseen_levels: Vec<Vec<usize>>,
    pub(crate) constant_inputs: Vec<usize>,
    /// Dependence between variables that were declared independent.
    pub(crate) ignored_dependence: Vec<String>,
    pub(crate) rows: usize,
    pub(crate) dropped_rows: Vec<usize>,
    /// Only where Q² does not leave those scenarios out whole.
    pub(crate) recurring: Option<Recurrence>,
    /// The number of sets of rows that Q² leaves out in turn.
    pub(crate) held_out_units: usize,
    pub(crate) conditions: Vec<Condition>,
    pub(crate) blanks: Blanks,
    pub(crate) blind_spots: Vec<BlindSpot>,
    /// The inputs on which it depends whether a run fails.
    pub(crate) failure_drivers: Vec<usize>,
    /// Columns that look like outputs of the others.
    pub(crate) likely_outputs: Vec<usize>,
    /// `None` in a model of format 1.
    pub(crate) places: Option<Places>,
}

/// One survey for each output. Neighbours that have the same runs share theirs.
pub(crate) fn surveys(runs: &Runs, partition: &Partition, has_units: bool) -> Vec<Arc<Survey>> {
    let recurring = if has_units { None } else { runs.recurring_scenarios() };
    let hashes = RowHashes::new(runs.x.view());
    let mut surveys = Vec::new();
    for (rows, outputs) in &(0..runs.outputs.len()).chunk_by(|&output| runs.succeeded(output)) {
        let survey = Arc::new(survey(runs, partition, &hashes, recurring, &rows));
        surveys.extend(outputs.map(|_| survey.clone()));
    }
    surveys
}

/// The survey of an output that has values in these rows.
fn survey(
    runs: &Runs,
    partition: &Partition,
    hashes: &RowHashes,
    recurring: Option<Recurrence>,
    rows: &[usize],
) -> Survey {
    let Runs { x, inputs, conditions, .. } = runs;
    let mut failed = vec![true; x.nrows()];
    for &row in rows {
        failed[row] = false;
    }
    let failed_rows = runs.kept.iter().zip(&failed).filter(|(_, failed)| **failed).map(|(&place, _)| place);
    let failure_drivers = failures::drivers(x.view(), inputs, &failed);

    let variables = &partition.variables;
    let coverage = Coverage { hashes, x: x.view(), inputs, conditions, variables, runs: rows, position: None };
    let unseen_levels = |(column, input): (usize, &Input)| match input.law.levels() {
        Some(_) => input.unseen_levels(&x.column(column).select(Axis(0), rows).to_vec()),
        None => Vec::new(),
    };
    Survey {
        inputs: inputs.clone(),
        variables: partition.variables.clone(),
        unseen_levels: inputs.iter().enumerate().map(unseen_levels).collect(),
        constant_inputs: x
            .columns()
            .into_iter()
            .positions(|column| rows.iter().map(|&row| column[row]).all_equal())
            .collect(),
        ignored_dependence: partition.ignored.iter().map(|link| link.describe(inputs)).collect(),
        rows: rows.len(),
        dropped_rows: failed_rows.merge(runs.incomplete.iter().copied()).collect(),
        recurring,
        held_out_units: rows.iter().map(|&row| runs.held_out[row]).unique().count(),
        conditions: conditions.clone(),
        blanks: runs.blanks.clone(),
        blind_spots: coverage.blind_spots(&partition.ignored, &failure_drivers),
        failure_drivers,
        likely_outputs: partition.likely_outputs.clone(),
        places: Some(Places::new(x.view(), &failed)),
    }
}

impl Survey {
    pub(crate) fn variable_names(&self) -> Vec<String> {
        self.variables.iter().map(|variable| variable.group.name.clone()).collect()
    }

    pub(crate) fn varies(&self, variable: usize) -> bool {
        !self.variables[variable].group.columns.iter().all(|column| self.constant_inputs.contains(column))
    }

    /// A variable that is constant in the runs may still vary under its law.
    pub(crate) fn may_matter(&self, variable: usize) -> bool {
        let mut unexplored = self.blind_spots.iter().flat_map(|spot| &spot.columns);
        self.varies(variable) || unexplored.any(|column| self.variables[variable].group.columns.contains(column))
    }

    /// Whether a variable's columns can take only the combinations that its joint law lists.
    pub(crate) fn is_joint(&self, variable: usize) -> bool {
        let Variable { group, joint } = &self.variables[variable];
        let has_condition = self.conditions.iter().any(|condition| group.columns.contains(&condition.column));
        joint.is_some() && (has_condition || !group.independent)
    }

    /// Whether a variable is a group that has the table's joint distribution.
    pub(crate) fn is_tied(&self, variable: usize) -> bool {
        self.variables[variable].group.is_tied()
    }

    /// Whether a column varies as the table has it.
    pub(crate) fn is_observed(&self, column: usize) -> bool {
        !self.inputs[column].law.is_declared() || self.is_tied(Variable::owners(&self.variables)[column])
    }

    /// The columns that vary on their own, with a law that was read off the table.
    pub(crate) fn undeclared(&self) -> Vec<usize> {
        let free = (0..self.variables.len()).filter(|&variable| !self.is_tied(variable));
        let columns = free.flat_map(|variable| self.variables[variable].group.columns.clone());
        columns
            .filter(|column| !self.inputs[*column].law.is_declared() && !self.constant_inputs.contains(column))
            .collect()
    }

    /// Whether a loaded survey indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let Self { inputs, variables, .. } = self;
        let columns = variables.iter().flat_map(|variable| &variable.group.columns).copied().sorted();
        let sound_variable = |Variable { group, joint }: &Variable| match joint {
            None => group.columns.len() == 1,
            Some(JointLaw { rows, weights }) => {
                let valid = |((_, k), &value): ((usize, usize), &f64)| inputs[group.columns[k]].can_take(value);
                rows.dim() == (weights.len(), group.columns.len()) && !rows.is_empty() && rows.indexed_iter().all(valid)
            }
        };
        let mut mentioned = itertools::chain!(
            self.constant_inputs.iter().chain(&self.failure_drivers).chain(&self.likely_outputs),
            self.recurring.iter().map(|recurrence| &recurrence.input),
            self.conditions.iter().flat_map(|condition| [&condition.column, &condition.switch]),
            self.blind_spots.iter().flat_map(|spot| &spot.columns),
        );
        !inputs.is_empty()
            && columns.eq(0..inputs.len())
            && variables.iter().all(sound_variable)
            && inputs.iter().all(|input| input.check_law().is_ok())
            && self.places.iter().all(|places| places.is_sound(inputs))
            && self.unseen_levels.len() == inputs.len()
            && mentioned.all(|&input| input < inputs.len())
            && self.blind_spots.iter().all(|spot| !spot.columns.is_empty() && spot.share >= 0.0)
    }

    /// The checked rows at which to predict. They may still have the columns that were empty in the table.
    pub(crate) fn full_points<'a>(&self, x: ArrayView2<'a, f64>) -> Result<CowArray<'a, f64, Ix2>> {
        let blank = &self.blanks.inputs;
        if blank.is_empty() || x.ncols() != self.inputs.len() + blank.len() {
            return self.points(x.into(), 0..self.inputs.len());
        }
        let kept = (0..x.ncols()).filter(|column| blank.iter().all(|(position, _)| position != column)).collect_vec();
        self.points(x.select(Axis(1), &kept).into(), 0..self.inputs.len())
    }

    /// Checked rows of the given inputs, with a stand-in wherever one does not apply.
    pub(crate) fn points<'a>(
        &self,
        mut x: CowArray<'a, f64, Ix2>,
        inputs: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Result<CowArray<'a, f64, Ix2>> {
        if x.ncols() == inputs.len() {
            x = fill(x, &self.conditions_among(inputs.clone()), Condition::read);
        }
        self.check_points(x.view(), inputs)?;
        Ok(x)
    }

    /// The conditions among some inputs, by position among those.
    pub(crate) fn conditions_among(&self, inputs: impl Iterator<Item = usize> + Clone) -> Vec<Condition> {
        let position = |input: usize| inputs.clone().position(|other| other == input);
        let renumber = |condition: &Condition| {
            Some(Condition {
                column: position(condition.column)?,
                switch: position(condition.switch)?,
                ..condition.clone()
            })
        };
        self.conditions.iter().filter_map(renumber).collect()
    }

    fn check_points(&self, x: ArrayView2<f64>, inputs: impl ExactSizeIterator<Item = usize> + Clone) -> Result<()> {
        if x.ncols() != inputs.len() || !x.iter().all(|value| value.is_finite()) {
            check_table(x, &inputs.clone().map(|input| self.inputs[input].name.clone()).collect::<Vec<_>>())?;
        }
        for (column, input) in inputs.enumerate() {
            let unseen = &self.unseen_levels[input];
            let input = &self.inputs[input];
            let Some(levels) = input.law.levels() else { continue };
            let failed = if self.dropped_rows.is_empty() { "" } else { ", or at which every run of an output failed" };
            for (row, &value) in x.column(column).indexed_iter() {
                input.check_value(value, row)?;
                let level = &levels[value as usize];
                require!(
                    !unseen.contains(&(value as usize)),
                    input.label(),
                    "is {level:?} in row {row}, a level that no run had{failed}"
                );
            }
        }
        Ok(())
    }
}
