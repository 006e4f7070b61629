//! The survey of the same runs under other laws.

use itertools::Itertools;

use super::{
    Group, Input, Law, Variable,
    coverage::{Coverage, Position},
    dependence::links,
    groups::ignored_links,
    places::Places,
    rows::RowHashes,
    survey::Survey,
};
use crate::{
    Result,
    error::{invalid, list, require},
};

impl Survey {
    /// The column that an input names, and its checked law. A category keeps the levels that it has, in their order.
    pub(crate) fn read_change(&self, change: &Input) -> Result<(usize, Law)> {
        let Some((column, input)) = self.inputs.iter().find_position(|input| input.name == change.name) else {
            let names = self.inputs.iter().map(|input| format!("{:?}", input.name)).collect_vec();
            return Err(invalid!("inputs", "refers to {:?}, which is not among {}", change.name, list(&names, 20)));
        };
        let label = input.label();
        change.check_declared_law()?;
        let law = match (input.law.levels(), &change.law) {
            (Some(known), Law::Categorical { levels, probabilities: Some(given) }) => {
                let mut probabilities = vec![0.0; known.len()];
                for (level, &probability) in levels.iter().zip(given).filter(|(_, probability)| **probability > 0.0) {
                    let position = known.iter().position(|known| known == level);
                    let seen = position.filter(|position| !self.unseen_levels[column].contains(position));
                    probabilities[seen.ok_or_else(|| invalid!(label, "has no run at level {level:?}"))?] = probability;
                }
                Law::Categorical { levels: known.to_vec(), probabilities: Some(probabilities) }
            }
            (Some(_), _) => return Err(invalid!(label, "is a category, so its law gives each level's probability")),
            (None, Law::Categorical { .. }) => {
                return Err(invalid!(label, "was fitted as numbers, so its law is bounds or a distribution"));
            }
            (None, law) => law.clone(),
        };
        Ok((column, law))
    }

    /// With these columns under these laws, for runs at these `places`.
    pub(crate) fn under(&self, changes: &[(usize, Law)], places: &Places, position: Position) -> Result<Self> {
        let mut survey = self.clone();
        for (column, law) in changes {
            survey.inputs[*column].law = law.clone();
        }
        let inputs = &survey.inputs;
        let conditions = &self.conditions;
        let x = places.x.view();
        let is_changed = |column: &usize| changes.iter().any(|(changed, _)| changed == column);
        for (number, variable) in survey.variables.iter_mut().enumerate() {
            let Variable { group, joint } = &*variable;
            if joint.is_none() || !group.columns.iter().any(is_changed) {
                continue;
            }
            require!(
                !self.is_tied(number) || group.columns.iter().all(is_changed),
                "inputs",
                "changes part of the group {:?}, whose columns vary together as they do in the table; give a law for \
                 each of {}, which makes them independent",
                group.name,
                group.columns.iter().map(|&column| format!("{:?}", inputs[column].name)).join(", ")
            );
            *variable = Variable::new(Group { independent: true, ..group.clone() }, x, inputs, conditions);
        }

        let variables = &survey.variables;
        let groups = variables.iter().map(|variable| variable.group.clone()).collect_vec();
        let mut ignored = ignored_links(&links(x, inputs), &groups);
        // An input that exists only sometimes always depends on its switch, which its law allows for.
        ignored.retain(|link| !conditions.iter().any(|condition| link.columns.contains(&condition.column)));
        let runs = &places.succeeded();
        let hashes = &RowHashes::new(x);
        let coverage = Coverage { hashes, x, inputs, conditions, variables, runs, position: Some(position) };
        survey.blind_spots = coverage.blind_spots(&ignored, &self.failure_drivers);
        Ok(survey)
    }
}
