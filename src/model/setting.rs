//! The inputs of a fitted model, and what was found in its table.

use itertools::Itertools;
use ndarray::{ArrayView2, Axis, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use crate::{
    Input, Result,
    error::{check_table, require},
    input::{
        Unit,
        conditions::{Condition, fill},
        coverage::BlindSpot,
        table::Blanks,
    },
};

/// What a model knows of its table. Outputs that have the same runs share it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub(crate) inputs: Vec<Input>,
    pub(crate) units: Vec<Unit>,
    /// For each input, the levels that no run had.
    pub(crate) unseen_levels: Vec<Vec<usize>>,
    pub(crate) constant_inputs: Vec<usize>,
    /// Dependence between units that were declared independent.
    pub(crate) ignored_dependence: Vec<String>,
    pub(crate) rows: usize,
    pub(crate) dropped_rows: Vec<usize>,
    /// An input, and the number of scenarios that recur with only it changed, where Q² does not leave them out whole.
    pub(crate) recurring: Option<(usize, usize)>,
    /// The number of sets of rows that Q² leaves out in turn.
    pub(crate) held_out_units: usize,
    // Format 1 lacks the rest.
    #[serde(default)]
    pub(crate) conditions: Vec<Condition>,
    #[serde(default)]
    pub(crate) blanks: Blanks,
    #[serde(default)]
    pub(crate) blind_spots: Vec<BlindSpot>,
    /// The inputs on which it depends whether a run fails.
    #[serde(default)]
    pub(crate) failure_drivers: Vec<usize>,
    /// Columns that look like outputs of the others.
    #[serde(default)]
    pub(crate) likely_outputs: Vec<usize>,
}

impl Setting {
    pub(crate) fn unit_names(&self) -> Vec<String> {
        self.units.iter().map(|unit| unit.group.name.clone()).collect()
    }

    pub(crate) fn varies(&self, unit: usize) -> bool {
        !self.units[unit].group.columns.iter().all(|column| self.constant_inputs.contains(column))
    }

    /// A unit that is constant in the runs may still vary under its law.
    pub(crate) fn may_matter(&self, unit: usize) -> bool {
        let mut unexplored = self.blind_spots.iter().flat_map(|spot| &spot.columns);
        self.varies(unit) || unexplored.any(|column| self.units[unit].group.columns.contains(column))
    }

    /// Whether a loaded setting indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let Self { inputs, units, .. } = self;
        let columns = units.iter().flat_map(|unit| &unit.group.columns).copied().sorted();
        let sound_unit = |Unit { group, joint }: &Unit| match joint {
            None => group.columns.len() == 1,
            Some((rows, weights)) => {
                let valid = |((row, k), &value): ((usize, usize), &f64)| {
                    value.is_finite() && inputs[group.columns[k]].check_value(value, row).is_ok()
                };
                rows.dim() == (weights.len(), group.columns.len()) && !rows.is_empty() && rows.indexed_iter().all(valid)
            }
        };
        let mut mentioned = itertools::chain!(
            self.constant_inputs.iter().chain(&self.failure_drivers).chain(&self.likely_outputs),
            self.recurring.iter().map(|(input, _)| input),
            self.conditions.iter().flat_map(|condition| [&condition.column, &condition.switch]),
            self.blind_spots.iter().flat_map(|spot| &spot.columns),
        );
        !inputs.is_empty()
            && columns.eq(0..inputs.len())
            && units.iter().all(sound_unit)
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
        let kept = (0..x.ncols()).filter(|column| blank.iter().all(|blank| blank.0 != *column)).collect_vec();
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
            let (unseen, input) = (&self.unseen_levels[input], &self.inputs[input]);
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
