//! A checked table, and each of its outputs as a member sees it.

use std::sync::Arc;

use ndarray::{Array1, ArrayView1};

use super::FitOptions;
use crate::{
    MetaModel,
    analysis::{band::Band, indices::IndexPosterior},
    data::{bounds::Bounds, outliers::dominant_runs, runs::Runs, standardization::Standardization, survey::Survey},
    model::{Accuracy, Layout},
    surrogate::Member,
};

/// What the outputs of one call share.
pub(super) struct Study<'a> {
    pub(super) runs: Runs<'a>,
    /// One for each output.
    pub(super) surveys: Vec<Arc<Survey>>,
    pub(super) options: &'a FitOptions,
}

/// One output, ready to be fitted.
pub(super) struct Response<'a, 'table> {
    pub(super) runs: &'a Runs<'table>,
    pub(super) survey: &'a Arc<Survey>,
    pub(super) options: &'a FitOptions,
    output: usize,
    pub(super) standardization: Standardization,
    /// The standardised value in each of the runs, and zero where it failed.
    pub(super) y: Vec<f64>,
    /// The runs to fit: those that succeeded, less copies.
    pub(super) rows: Vec<usize>,
    /// In the output's own units.
    pub(super) bounds: Bounds,
}

/// An output's scale, and its values on it, with zero where it failed.
pub(super) fn standardize(y: ArrayView1<f64>) -> (Standardization, Vec<f64>) {
    let known: Array1<f64> = y.iter().copied().filter(|value| !value.is_nan()).collect();
    let standardization = Standardization::new(known.view());
    let values = y.iter().map(|&value| if value.is_nan() { 0.0 } else { standardization.apply(value) });
    (standardization, values.collect())
}

impl<'table> Study<'table> {
    pub(super) fn response(&self, output: usize) -> Response<'_, 'table> {
        let Self { runs, surveys, options } = self;
        let (standardization, y) = standardize(runs.y.column(output));
        let rows = runs.without_copies(&y, &runs.succeeded(output));
        let values = runs.y.column(output).to_vec();
        let signed = Bounds::of_sign(&rows.iter().map(|&row| values[row]).collect::<Vec<_>>());
        let bounds = Bounds::of_plateaus(runs.x.view(), &values, &rows).within(signed);
        Response { runs, survey: &surveys[output], options, output, standardization, y, rows, bounds }
    }
}

impl Response<'_, '_> {
    /// A run's place in the table as it was given, and its value there.
    pub(super) fn observation(&self, run: usize) -> (usize, f64) {
        (self.runs.kept[run], self.runs.y[[run, self.output]])
    }

    /// The [`observation`](Self::observation) of each run that succeeded.
    pub(super) fn observations(&self) -> impl Iterator<Item = (usize, f64)> {
        (0..self.y.len()).map(|run| self.observation(run)).filter(|(_, value)| !value.is_nan())
    }

    pub(super) fn model(&self, member: Member, accuracy: Accuracy, band: Band, indices: IndexPosterior) -> MetaModel {
        MetaModel {
            survey: self.survey.clone(),
            name: self.runs.outputs[self.output].clone(),
            standardization: self.standardization,
            member: member.into(),
            bounds: self.bounds,
            accuracy,
            band,
            indices,
            dominant_runs: dominant_runs(self.observations(), self.survey.rows, self.standardization),
            fitted_variance: None,
            layout: Layout { has_names: self.options.inputs.is_some(), non_text: Vec::new() },
        }
    }
}
