//! How far a new run may fall from its prediction.
//!
//! The logarithm of the error's scale is a sum of features of the inputs and of the prediction. The left-out runs'
//! errors in units of that scale give the quantile, so no law is assumed for them.

use std::f64::consts::SQRT_2;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, aview1};
use statrs::function::erf::erf_inv;

use crate::{
    basis::{Features, Scale},
    data::bounds::Bounds,
};

#[derive(Clone, Debug)]
pub(crate) struct Band {
    /// Of the table [`with_predictions`].
    pub(crate) features: Features,
    pub(crate) weights: Vec<f64>,
    pub(crate) intercept: f64,
    /// The logarithm stays within what it was at the runs.
    pub(crate) range: Bounds,
    /// The absolute errors over their scales, ascending. If there are none, errors are normal.
    pub(crate) scores: Vec<f64>,
    /// The least standard deviation of the noise-free response, in units of the scale.
    pub(crate) unresolved: f64,
    pub(crate) reaches: Vec<Reach>,
}

/// Beyond the runs of an input, its slope may change by as much as it typically is within them.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    pub(crate) column: usize,
    pub(crate) scale: Scale,
    /// The runs' positions.
    pub(crate) span: Bounds,
    /// That which the input causes.
    pub(crate) variance: f64,
}

/// The half-width of the standard normal law's central interval of this probability.
pub(crate) fn normal_margin(level: f64) -> f64 {
    SQRT_2 * erf_inv(level)
}

pub(crate) fn with_predictions(x: ArrayView2<f64>, predictions: ArrayView1<f64>) -> Array2<f64> {
    ndarray::concatenate![Axis(1), x, predictions.insert_axis(Axis(1))]
}

impl Band {
    /// For errors that are normal, with one variance everywhere.
    pub(crate) fn normal(variance: f64) -> Self {
        Self {
            features: Features { inputs: Vec::new() },
            weights: Vec::new(),
            intercept: variance.max(f64::MIN_POSITIVE).ln() / 2.0,
            range: Bounds::NONE,
            scores: Vec::new(),
            unresolved: 0.0,
            reaches: Vec::new(),
        }
    }

    pub(crate) fn scales(&self, x: ArrayView2<f64>, predictions: ArrayView1<f64>) -> Array1<f64> {
        let sums = self.features.at(with_predictions(x, predictions).view()).dot(&aview1(&self.weights));
        sums.mapv_into(|sum| self.range.clamp(self.intercept + sum).exp())
    }

    /// The half-width of the central interval of this probability, in units of the scale.
    pub(crate) fn margin(&self, level: f64) -> f64 {
        let Some(largest) = self.scores.last() else { return normal_margin(level) };
        let count = self.scores.len() as f64;
        // Beyond the largest score, the tail is taken to be normal.
        let beyond = || largest * normal_margin(level) / normal_margin(count / (count + 1.0));
        self.scores.get((level * (count + 1.0)).ceil() as usize - 1).copied().unwrap_or_else(beyond)
    }

    /// The standard deviation that extrapolation adds at a row.
    pub(crate) fn extrapolation(&self, row: ArrayView1<f64>) -> f64 {
        let variance = |Reach { column, scale, span, variance }: &Reach| {
            let position = scale.position(row[*column]);
            let distance = (position - span.clamp(position)) / span.width();
            // A line of variance v over a width of 1 has the slope √(12 v).
            12.0 * variance * distance.powi(2)
        };
        self.reaches.iter().map(variance).sum::<f64>().min(1e200).sqrt()
    }

    /// Whether a loaded band can serve columns with these numbers of levels.
    pub(crate) fn is_sound(&self, levels: &[Option<usize>]) -> bool {
        let is_number = |reach: &Reach| levels.get(reach.column) == Some(&None) && reach.scale.is_sound(None);
        self.features.is_sound(&[levels, &[None]].concat())
            && self.weights.len() == self.features.len()
            && self.reaches.iter().all(is_number)
    }
}
