//! The stages of a fit: [`prepare`] once for the table, then [`fit_output`] for each output.

use ndarray::ArrayView2;

use super::{
    FitOptions,
    assessment::{Assessment, MemberFit, accuracy_of_mean, assess},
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

pub(super) struct OutputFit {
    pub(super) model: MetaModel,
    /// What a similar output can start from. `None` if there was nothing to fit.
    pub(super) search: Option<Search>,
}

/// Fits the member, and makes a model of it.
pub(super) fn fit_output(response: &Response, monitor: &Monitor) -> Result<OutputFit> {
    match expansion::fit(response, monitor)? {
        Some((fit, search)) => Ok(OutputFit { model: build_model(response, fit, monitor)?, search: Some(search) }),
        None => Ok(OutputFit { model: model_of_mean(response), search: None }),
    }
}

/// Judges a member's accuracy and computes its indices. One that is no better than the mean gives way to that.
pub(super) fn build_model(response: &Response, fit: MemberFit, monitor: &Monitor) -> Result<MetaModel> {
    let Some(Assessment { accuracy, inflation }) = assess(response, &fit) else { return Ok(model_of_mean(response)) };
    let mut member = fit.member;
    let indices = IndexPosterior::new(member.surrogate(), &response.survey.variables, inflation, monitor)?;
    member.compact();
    Ok(response.model(member, accuracy, indices))
}

fn model_of_mean(response: &Response) -> MetaModel {
    let indices = IndexPosterior::of_constant(response.survey.variables.len());
    response.model(expansion::constant(response), accuracy_of_mean(response), indices)
}
