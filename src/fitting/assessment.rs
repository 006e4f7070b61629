//! The verdict on a fit, and its accuracy, as measured on the runs that it left out.

use itertools::{Itertools, izip};
use ndarray::{Array1, Axis, aview1};

use super::{
    assembly::Assembly,
    balancing,
    expansion::LEADER,
    sample::{Sample, pick},
    settings::{FOLDS, VERDICT},
    stacking::{Stack, Voice},
    study::Response,
    trials::Arena,
};
use crate::{
    Monitor, Result,
    linalg::mean_square,
    model::{Accuracy, Verdict},
};

/// Whether the stack predicts the runs that it left out better than a fit to noise might.
pub(super) fn is_proven(stack: &Stack, sample: &Sample) -> bool {
    let variance = mean_square(&pick(&sample.y, &stack.rows));
    let gain = stack.rows.len() as f64 / 2.0 * (variance / stack.error()).ln();
    gain > VERDICT.least_gain && stack.weight(|voice| voice != Voice::Mean) > 0.0
}

/// Whether the expansion's own account of a handful of runs makes it worth keeping.
pub(super) fn is_plausible(assembly: &Assembly) -> bool {
    assembly.search.as_ref().is_some_and(|search| search.forecasts()[LEADER].error < VERDICT.tentative_error)
}

/// As in [`Inflation`](crate::analysis::indices::Inflation). An error moves the variance by its product with the response,
/// so it counts for more where a few runs hold both.
pub(super) fn resolution(stack: &Stack, sample: &Sample, units: usize, model_error: f64) -> f64 {
    let products = izip!(&stack.rows, &stack.residuals).map(|(&row, residual)| sample.y[row] * residual).collect_vec();
    let leverage = mean_square(&products) / (stack.error() + f64::MIN_POSITIVE);
    (leverage.max(1.0) * model_error / units as f64).sqrt()
}

/// The share of the variance of some runs that their predictions explain. Without weights, all count alike.
fn q2(left_out: &[(usize, f64, f64)], weights: &[f64], response: &Response) -> f64 {
    let scale = response.standardization.scale;
    let (observed, residuals): (Vec<_>, Vec<_>) = left_out
        .iter()
        .map(|(_, observed, predicted)| (response.standardization.apply(*observed), (observed - predicted) / scale))
        .unzip();
    let weights = if weights.is_empty() { Array1::ones(left_out.len()) } else { aview1(weights).to_owned() };
    let mean = |values: Array1<f64>| values.dot(&weights) / weights.len() as f64;
    let variance = mean((&aview1(&observed) - mean(observed.clone().into())).pow2());
    // A long table's checked runs may all agree, though the whole does not. They then show nothing.
    if variance > 1e-12 { 1.0 - mean(aview1(&residuals).pow2()) / variance } else { 0.0 }
}

impl Arena<'_, '_> {
    pub(super) fn accuracy(
        &self,
        stack: &Stack,
        verdict: Verdict,
        assembly: &Assembly,
        monitor: &Monitor,
    ) -> Result<Accuracy> {
        let Self { response, sample, folds, .. } = self;
        let runs = pick(&sample.rows, &stack.rows);
        let units = stack.rows.iter().map(|&row| folds.units[row]).unique().count();
        let x = response.runs.x.select(Axis(0), &runs);
        let weights = balancing::weights(assembly.member.surrogate(), response.survey, x.view(), units, monitor)?;

        let order = (0..runs.len()).sorted_by_key(|&checked| runs[checked]).collect_vec();
        let predict = |&checked: &usize| {
            let (row, observed) = response.observation(runs[checked]);
            (row, observed, response.bounds.clamp(response.standardization.undo(stack.predictions[checked])))
        };
        let left_out = order.iter().map(predict).collect_vec();
        let weights = if weights.is_empty() { weights } else { pick(&weights, &order) };
        let q2 = q2(&left_out, &weights, response);
        let noise_share = assembly.noise.min(1.0 - q2);
        Ok(Accuracy { verdict, q2, noise_share, widening: assembly.widening, left_out, weights })
    }
}

/// Each run is predicted by the mean of the others.
pub(super) fn accuracy_of_mean(response: &Response) -> Accuracy {
    let mean = response.standardization.offset;
    let others = response.survey.rows as f64 - 1.0;
    let checked = response.observations().take(FOLDS.checked_rows);
    let left_out = checked.map(|(row, y)| (row, y, mean - (y - mean) / others)).collect_vec();
    if response.standardization.is_constant() {
        return Accuracy {
            verdict: Verdict::Constant,
            q2: 1.0,
            noise_share: 0.0,
            widening: 1.0,
            left_out,
            weights: Vec::new(),
        };
    }
    let q2 = 1.0 - (1.0 + 1.0 / others).powi(2);
    Accuracy { verdict: Verdict::Unexplained, q2, noise_share: 1.0, widening: 1.0, left_out, weights: Vec::new() }
}
