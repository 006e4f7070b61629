//! The stages of a fit: [`prepare`] once for the table, then [`fit_output`] for each output.

use ndarray::ArrayView2;

use super::{
    FitOptions,
    assessment::{Assessment, accuracy_of_mean, assess},
    expansion::{self, Search},
    study::{Response, Study},
};
use crate::{
    MetaModel, Monitor, Result,
    analysis::indices::IndexPosterior,
    data::{partition, survey::surveys},
};

/// Checks the table, groups its dependent columns, and finds what its runs leave open.
pub(super) fn prepare<'a>(x: ArrayView2<'a, f64>, y: ArrayView2<f64>, options: &'a FitOptions) -> Result<Study<'a>> {
    let runs = options.runs(x, y)?;
    let partition = partition(runs.x.view(), &runs.inputs, runs.groups.as_deref(), &runs.conditions)?;
    let surveys = surveys(&runs, &partition, options.units.is_some());
    Ok(Study { runs, surveys, options })
}

/// Fits the member, judges it, and integrates its terms. `start` comes from a similar output on the same runs.
pub(super) fn fit_output(response: &Response, start: Option<WarmStart>, monitor: &Monitor) -> Result<OutputFit> {
    let Some((fit, search)) = expansion::fit(response, start.map(|start| start.expansion), monitor)? else {
        return Ok(OutputFit { model: model_of_mean(response), next: None });
    };
    let next = Some(WarmStart { expansion: search, error: fit.diagnostics.error });
    let Some(Assessment { accuracy, inflation }) = assess(response, &fit) else {
        return Ok(OutputFit { model: model_of_mean(response), next });
    };
    let mut member = fit.member;
    let indices = IndexPosterior::new(member.surrogate(), &response.survey.variables, inflation, monitor)?;
    member.compact();
    Ok(OutputFit { model: response.model(member, accuracy, indices), next })
}

/// For an output that is constant, or that no member predicts better than its mean.
fn model_of_mean(response: &Response) -> MetaModel {
    let indices = IndexPosterior::of_constant(response.survey.variables.len());
    response.model(expansion::constant(response), accuracy_of_mean(response), indices)
}

pub(super) struct OutputFit {
    pub(super) model: MetaModel,
    /// `None` if there was nothing to fit.
    pub(super) next: Option<WarmStart>,
}

/// What a fit hands on to a similar output.
#[derive(Clone)]
pub(super) struct WarmStart {
    /// The expected error that it reached.
    pub(super) error: f64,
    expansion: Search,
}
