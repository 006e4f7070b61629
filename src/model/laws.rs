//! The same fit under other laws.

use std::sync::Arc;

use itertools::Itertools;

use super::{MetaModel, Verdict};
use crate::{
    Input, Monitor, Result,
    analysis::{
        indices::{IndexPosterior, Inflation},
        sampling::{MAX_POINTS, fresh_rows},
    },
    data::places::Places,
    error::{invalid, require},
    surrogate::Member,
};

impl MetaModel {
    /// The same fitted function, with the named inputs under other laws. The others keep theirs. Where the new laws reach
    /// beyond the runs, the intervals widen and the [`notes`](Self::notes) say so. [`q2`](Self::q2) stays the fit's.
    pub fn with_inputs(&self, inputs: &[Input]) -> Result<Self> {
        self.with_inputs_monitored(inputs, &Monitor::default())
    }

    /// [`with_inputs`](Self::with_inputs), with cancellation.
    pub fn with_inputs_monitored(&self, inputs: &[Input], monitor: &Monitor) -> Result<Self> {
        require!(!inputs.is_empty(), "inputs", "gives no law; name the inputs that are to change");
        if let Some(name) = inputs.iter().map(|input| &input.name).duplicates().next() {
            return Err(invalid!("inputs", "gives {name:?} two laws"));
        }
        let changes: Vec<_> = inputs.iter().map(|input| self.survey.read_change(input)).try_collect()?;
        let axes = self.member.surrogate().axes();
        let position = |column: usize, value: f64| axes[column].position(value);
        let survey = self.survey.under(&changes, &self.likely_places()?, &position)?;

        let mut member = Member::clone(&self.member);
        for (column, law) in &changes {
            member.axes_mut()[*column].set_law(law);
        }
        let fitted_variance = self.fitted_variance.or(Some(self.indices.variance()));
        let mut model = Self { survey: Arc::new(survey), member: Arc::new(member), fitted_variance, ..self.clone() };
        if !model.survey.blind_spots.is_empty() {
            model.bounds = self.firm_bounds();
        }
        if matches!(self.accuracy.verdict, Verdict::Fitted | Verdict::Tentative) {
            let resolution = self.indices.resolution / self.narrowing().sqrt();
            let inflation = Inflation { widening: self.accuracy.widening, resolution };
            let surrogate = model.member.surrogate();
            model.indices = IndexPosterior::without_span(surrogate, &model.survey.variables, inflation, monitor)?;
            model.indices.resolution *= model.narrowing().sqrt();
        }
        monitor.advance(1.0)?;
        Ok(model)
    }

    /// Format 1 has no record of the runs, so they are taken to have followed the laws of the fit.
    fn likely_places(&self) -> Result<Places> {
        if let Some(places) = &self.survey.places {
            return Ok(places.clone());
        }
        require!(
            self.fitted_variance.is_none(),
            "the model",
            "comes from a file of format 1, which has no record of the runs; change all laws in one call, or refit"
        );
        let columns = (0..self.inputs().len()).collect_vec();
        let count = self.rows().clamp(1, MAX_POINTS);
        let x = fresh_rows(self.member.surrogate().axes(), &columns, &self.survey.variables, count);
        Ok(Places::new(x.view(), &vec![false; count]))
    }
}
