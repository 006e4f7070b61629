//! Fits a [`Band`] to the residuals of the runs that were left out.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};

use super::{sample::pick, settings::BAND, stacking::Stack, trials::Arena};
use crate::{
    Law,
    analysis::{
        band::{Band, Reach, normal_margin, with_predictions},
        indices::IndexPosterior,
    },
    basis::{AxisChoice, Features, InputFeatures},
    data::{Variable, bounds::Bounds},
    linalg::{dot, times},
};

/// Enough for features that are nearly orthogonal.
const MAX_UPDATES: usize = 100;

/// The least-squares weights of those centred features × rows that are significant, found one at a time.
fn sparse_regression(features: ArrayView2<f64>, mut residuals: Array1<f64>) -> Array1<f64> {
    let squares = features.map_axis(Axis(1), |feature| feature.dot(&feature) + f64::MIN_POSITIVE);
    let least_score = BAND.score + 2.0 * (features.nrows() as f64).ln();
    let mut weights = Array1::zeros(features.nrows());
    for _ in 0..MAX_UPDATES {
        let values = residuals.as_slice().expect("contiguous");
        let threshold = least_score * dot(values, values) / values.len() as f64;
        let products = times(features, values);
        let gain = |feature: usize| products[feature].powi(2) / squares[feature];
        let eligible = (0..weights.len()).filter(|&feature| weights[feature] != 0.0 || gain(feature) > threshold);
        let Some(best) = eligible.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else { break };
        weights[best] += products[best] / squares[best];
        residuals.scaled_add(-products[best] / squares[best], &features.row(best));
    }
    weights
}

/// As in [`Band::unresolved`], given the variance that the fit took for noise.
///
/// Runs cannot tell noise from detail that the model misses. Where it is tiny, the whole error is most likely such detail.
pub(super) fn unresolved(band: &Band, noise: f64) -> f64 {
    // The errors' tails may be far from normal, so their size is taken at the usual level.
    let deviation = band.margin(0.9) / normal_margin(0.9);
    deviation / 1f64.hypot(noise / BAND.faint_noise)
}

impl Arena<'_, '_> {
    /// Without its unresolved part and its reaches, which need the final fit.
    pub(super) fn band(&self, stack: &Stack) -> Band {
        let x = self.response.runs.x.select(Axis(0), &pick(&self.sample.rows, &stack.rows));
        let mut features = self.design.features.clone();
        let axis = AxisChoice::new(&Law::Observed, &stack.predictions, &stack.predictions, 1).likely;
        let positions = stack.predictions.iter().map(|&prediction| axis.position(prediction)).collect_vec();
        if !positions.iter().all_equal() {
            features.inputs.push(InputFeatures::new(x.ncols(), &axis, &positions));
        }
        let table = features.at(with_predictions(x.view(), aview1(&stack.predictions)).view());

        let least = BAND.least_square * stack.error() + 1e-30;
        let logarithms = aview1(&stack.residuals).mapv(|residual| (residual * residual + least).ln() / 2.0);
        let level = logarithms.mean().expect("rows were checked");
        let means = table.mean_axis(Axis(0)).expect("rows were checked");
        let centred: Array2<f64> = (&table - &means).t().as_standard_layout().into_owned();
        let weights = sparse_regression(centred.view(), logarithms - level);
        let intercept = level - weights.dot(&means);
        let fitted = table.dot(&weights) + intercept;

        let used = features
            .spans()
            .map(|(input, span)| (input.clone(), weights.as_slice().expect("contiguous")[span].to_vec()));
        let (inputs, weights): (Vec<_>, Vec<_>) =
            used.filter(|(_, weights)| weights.iter().any(|&weight| weight != 0.0)).unzip();
        let scores = stack.residuals.iter().zip(&fitted).map(|(residual, fitted)| residual.abs() / fitted.exp());
        Band {
            features: Features { inputs },
            weights: weights.concat(),
            intercept,
            range: Bounds::of(&fitted),
            scores: scores.sorted_by(f64::total_cmp).collect(),
            unresolved: 0.0,
            reaches: Vec::new(),
        }
    }

    /// One for each number that varies.
    pub(super) fn reaches(&self, indices: &IndexPosterior, error: f64) -> Vec<Reach> {
        let Self { sample, response, .. } = self;
        let owners = Variable::owners(&response.survey.variables);
        let totals = indices.total_variances();
        let reach = |&input: &usize| Reach {
            column: sample.columns[input],
            scale: sample.axes[input].scale.clone(),
            span: Bounds::of(sample.positions(input)).widened(BAND.gaps / sample.len() as f64),
            variance: totals[owners[sample.columns[input]]] + error,
        };
        sample.varying.iter().filter(|&&input| !sample.axes[input].is_categorical()).map(reach).collect()
    }
}
