//! A model's terms as curves and surfaces.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::MetaModel;
use crate::{
    Effect, Monitor, Result,
    analysis::effect::effect,
    data::conditions::fill,
    error::{check_limit, require},
};

const MAX_POINTS: usize = 1_000_000;

pub(crate) fn check_effect_size(points: u128) -> Result<()> {
    check_limit("points of an effect", points, MAX_POINTS, "pass fewer points")
}

impl MetaModel {
    fn check_term(&self, term: &[usize]) -> Result<()> {
        let count = self.survey.variables.len();
        let valid = !term.is_empty() && term.iter().all_unique() && term.iter().all(|&variable| variable < count);
        require!(valid, "term", "is {term:?}, but must list some of the {count} inputs, each once");
        Ok(())
    }

    /// Values at which to draw an input, given by its position in [`SobolIndices::names`](crate::SobolIndices::names):
    /// `count` numbers across its range, or its levels, or a group's distinct rows, with NaN for an input that does
    /// not apply. Points × columns.
    pub fn grid(&self, input: usize, count: usize) -> Result<Array2<f64>> {
        self.check_term(&[input])?;
        require!((2..=MAX_POINTS).contains(&count), "points", "is {count}, but must be between 2 and {MAX_POINTS}");
        let variable = &self.survey.variables[input];
        if let Some(joint) = &variable.joint {
            let conditions = self.survey.conditions_among(variable.group.columns.iter().copied());
            return Ok(fill(joint.rows.view().into(), &conditions, |_, _| f64::NAN).into_owned());
        }
        let column = variable.group.columns[0];
        let values: Array1<f64> = match self.inputs()[column].law.levels() {
            Some(levels) => {
                let seen = (0..levels.len()).filter(|level| !self.survey.unseen_levels[column].contains(level));
                seen.map(|level| level as f64).collect()
            }
            None => self.member.surrogate().axes()[column].grid(count).into(),
        };
        Ok(values.insert_axis(Axis(1)))
    }

    /// The term of the given inputs, which are positions in [`SobolIndices::names`](crate::SobolIndices::names).
    /// `x` has one row a point and holds those inputs' columns, in that order.
    pub fn effect(&self, term: &[usize], x: ArrayView2<f64>) -> Result<Effect> {
        self.effect_monitored(term, x, &Monitor::default())
    }

    /// [`effect`](Self::effect), with progress and cancellation.
    pub fn effect_monitored(&self, term: &[usize], x: ArrayView2<f64>, monitor: &Monitor) -> Result<Effect> {
        self.check_term(term)?;
        check_effect_size(x.nrows() as u128)?;
        let variables = &self.survey.variables;
        let columns = term.iter().flat_map(|&variable| &variables[variable].group.columns).copied().collect_vec();
        let x = self.survey.points(x.into(), columns.into_iter())?;
        let Effect { values, std } = effect(self.member.surrogate(), variables, term, x.view(), monitor)?;
        let scale = self.standardization.scale;
        Ok(Effect { values: values * scale, std: std * (scale.abs() * self.accuracy.widening) })
    }
}
