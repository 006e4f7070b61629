//! The verdict on a fit, and its accuracy, as measured on the runs that it left out.

use itertools::{Itertools, izip};
use ndarray::aview1;

use super::{
    assembly::Assembly,
    expansion::LEADER,
    sample::{Sample, pick},
    settings::{FOLDS, VERDICT},
    stacking::{Stack, Voice},
    study::Response,
};
use crate::{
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

/// The share of the variance of some runs that their predictions explain.
fn q2(left_out: &[(usize, f64, f64)], response: &Response) -> f64 {
    let scale = response.standardization.scale;
    let (observed, residuals): (Vec<_>, Vec<_>) = left_out
        .iter()
        .map(|(_, observed, predicted)| (response.standardization.apply(*observed), (observed - predicted) / scale))
        .unzip();
    let variance = aview1(&observed).var(0.0);
    // A long table's checked runs may all agree, though the whole does not. They then show nothing.
    if variance > 1e-12 { 1.0 - mean_square(&residuals) / variance } else { 0.0 }
}

pub(super) fn accuracy(
    response: &Response,
    sample: &Sample,
    stack: &Stack,
    verdict: Verdict,
    assembly: &Assembly,
) -> Accuracy {
    let predict = |(&row, &prediction): (&usize, &f64)| {
        let (row, observed) = response.observation(sample.rows[row]);
        (row, observed, response.bounds.clamp(response.standardization.undo(prediction)))
    };
    let left_out = izip!(&stack.rows, &stack.predictions).map(predict).sorted_by_key(|&(row, ..)| row).collect_vec();
    let q2 = q2(&left_out, response);
    Accuracy { verdict, q2, noise_share: assembly.noise.min(1.0 - q2), widening: assembly.widening, left_out }
}

/// Each run is predicted by the mean of the others.
pub(super) fn accuracy_of_mean(response: &Response) -> Accuracy {
    let mean = response.standardization.offset;
    let others = response.survey.rows as f64 - 1.0;
    let checked = response.observations().take(FOLDS.checked_rows);
    let left_out = checked.map(|(row, y)| (row, y, mean - (y - mean) / others)).collect_vec();
    if response.standardization.is_constant() {
        return Accuracy { verdict: Verdict::Constant, q2: 1.0, noise_share: 0.0, widening: 1.0, left_out };
    }
    let q2 = 1.0 - (1.0 + 1.0 / others).powi(2);
    Accuracy { verdict: Verdict::Unexplained, q2, noise_share: 1.0, widening: 1.0, left_out }
}
