//! The runs that a model needs next.

use itertools::Itertools;
use ndarray::Array2;

use super::{MetaModel, output::Output};
use crate::{
    Limits, Monitor, Result,
    analysis::suggestion::Planner,
    data::conditions::fill,
    error::{invalid, list, require},
};

const MAX_SUGGESTED: usize = 10_000;

impl MetaModel {
    /// `count` × [`inputs`](Self::inputs): new and distinct runs that lower the error most, the most useful first. With
    /// `limits`, they settle that [`exceedance`](Self::exceedance) instead. They keep away from runs that failed, and write
    /// an input that does not apply as the table did.
    ///
    /// They are no sample of the laws. The laws must therefore be declared, here and in the next fit.
    pub fn suggest(&self, count: usize, limits: Option<Limits>) -> Result<Array2<f64>> {
        self.suggest_monitored(count, limits, &Monitor::default())
    }

    /// [`suggest`](Self::suggest), with progress and cancellation.
    pub fn suggest_monitored(&self, count: usize, limits: Option<Limits>, monitor: &Monitor) -> Result<Array2<f64>> {
        require!(
            (1..=MAX_SUGGESTED).contains(&count),
            "count",
            "is {count}, but must be between 1 and {MAX_SUGGESTED}"
        );
        limits.as_ref().map_or(Ok(()), Limits::check)?;
        let survey = &self.survey;
        let places = survey.places.as_ref().ok_or_else(|| {
            invalid!(
                "the model",
                "comes from a file of format 1, which has no record of the runs; refit to get suggestions"
            )
        })?;
        self.check_laws_are_declared()?;

        let output = Output::new(self);
        let intervals = self.sobol(0.5)?.total_interval.expect("a posterior");
        let planner = Planner { surrogate: &output, survey, places, totals: intervals.column(1).to_vec(), monitor };
        let runs = planner.suggest(count, limits.map(|limits| self.thresholds(limits).limits))?;
        Ok(fill(runs.into(), &survey.conditions, |condition, _| condition.blank()).into_owned())
    }

    fn check_laws_are_declared(&self) -> Result<()> {
        let survey = &self.survey;
        let mut columns = survey.undeclared();
        // Tied groups keep the table's law, but runs that are made of those alone are not new.
        if (0..survey.variables.len()).all(|variable| survey.is_tied(variable) || !survey.may_matter(variable)) {
            columns = (0..survey.inputs.len()).filter(|column| !survey.constant_inputs.contains(column)).collect();
        }
        let names = columns.iter().map(|&column| format!("{:?}", survey.inputs[column].name)).collect_vec();
        require!(
            names.is_empty(),
            "suggest",
            "needs declared laws, but those of {} were read off the table, so the next fit would take the chosen runs for \
             the laws; declare them with `with_inputs` now, and as `inputs` in the next fit",
            list(&names, 10)
        );
        Ok(())
    }
}
