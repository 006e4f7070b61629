//! A statistic of the response's distribution, with an interval.
//!
//! The interval has two parts, which add in squares. The statistic of each draw shows what the runs leave open, and that
//! of each block of the points shows the error of sampling.

use std::fmt;

use itertools::Itertools;
use ndarray::{Array1, ArrayView1, Axis};
use rayon::prelude::*;

use super::{
    band::normal_margin,
    sampling::{Population, Side},
};

const BLOCKS: usize = 16;
/// The points are the same at every call, so their error would not average out over studies. It counts this many times.
const SAMPLING_MARGIN: f64 = 2.0;

/// A number, and the ends of its interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// That of the fitted function.
    pub value: f64,
    /// The interval's lower end.
    pub lower: f64,
    /// The interval's upper end.
    pub upper: f64,
}

/// Ascending values of one function, each with its probability.
#[derive(Clone)]
pub(crate) struct Histogram(Vec<(f64, f64)>);

impl Histogram {
    fn new(values: ArrayView1<f64>, weights: ArrayView1<f64>) -> Self {
        let pairs = values.iter().zip(weights).map(|(&value, weight)| (value, weight / values.len() as f64));
        Self(pairs.sorted_unstable_by(|(a, _), (b, _)| a.total_cmp(b)).collect())
    }

    /// For points of equal weight.
    pub(crate) fn mean(&self) -> f64 {
        let (middle, _) = self.0[self.0.len() / 2];
        middle + self.0.iter().map(|(value, weight)| weight * (value - middle)).sum::<f64>()
    }

    /// For points of equal weight.
    pub(crate) fn std(&self) -> f64 {
        let mean = self.mean();
        let range = (self.0[self.0.len() - 1].0 - self.0[0].0).max(f64::MIN_POSITIVE);
        // In units of the range, so that tiny outputs do not underflow.
        range * self.0.iter().map(|(value, weight)| weight * ((value - mean) / range).powi(2)).sum::<f64>().sqrt()
    }

    /// The value that has this probability beyond it on one side.
    pub(crate) fn quantile(&self, side: Side, probability: f64) -> f64 {
        let mut sum = 0.0;
        let reaches = |(_, weight): &&(f64, f64)| {
            sum += weight;
            sum >= probability
        };
        let (value, _) = match side {
            Side::Low => self.0.iter().find(reaches).or(self.0.last()),
            Side::High => self.0.iter().rfind(reaches).or(self.0.first()),
        }
        .expect("there are points");
        *value
    }

    pub(crate) fn probability(&self, holds: impl Fn(f64) -> bool) -> f64 {
        let mass = |wanted: bool| {
            self.0.iter().filter(|(value, _)| holds(*value) == wanted).fold(0.0, |sum, (_, weight)| sum + weight)
        };
        // The weights sum to 1 only roughly, and the smaller side is known better.
        let inside = mass(true);
        if inside < 0.5 { inside } else { (1.0 - mass(false)).max(0.0) }
    }
}

/// A population's histograms.
#[derive(Clone)]
pub(crate) struct Histograms {
    whole: Histogram,
    blocks: Vec<Histogram>,
    /// One for each of [`Population::functions`].
    functions: Vec<Histogram>,
}

impl Histograms {
    pub(crate) fn new(Population { weights, values, functions, .. }: &Population) -> Self {
        let length = values.len() / BLOCKS;
        let blocks = values.exact_chunks(length).into_iter().zip(weights.exact_chunks(length));
        let (leading, _) = weights.view().split_at(Axis(0), functions.ncols());
        Self {
            whole: Histogram::new(values.view(), weights.view()),
            blocks: blocks.map(|(values, weights)| Histogram::new(values, weights)).collect(),
            functions: functions.axis_iter(Axis(0)).into_par_iter().map(|own| Histogram::new(own, leading)).collect(),
        }
    }

    pub(crate) fn estimate(&self, level: f64, statistic: impl Fn(&Histogram) -> f64) -> Estimate {
        let value = statistic(&self.whole);
        let departures: Array1<f64> = self.blocks.iter().map(|block| statistic(block) - value).collect();
        let scatter = departures.fold(0.0, |norm: f64, &departure| norm.hypot(departure));
        let sampling = SAMPLING_MARGIN * normal_margin(level) * scatter / ((BLOCKS * (BLOCKS - 1)) as f64).sqrt();

        // The draws are set beside the mean on their own points, so that most of the sampling error cancels.
        let base = statistic(&self.functions[0]);
        let moves =
            self.functions[1..].iter().map(|draw| statistic(draw) - base).sorted_by(f64::total_cmp).collect_vec();
        let skipped = ((1.0 - level) / 2.0 * moves.len() as f64) as usize;
        let fall = moves[skipped].min(0.0);
        let rise = moves[moves.len() - 1 - skipped].max(0.0);
        Estimate { value, lower: value - fall.hypot(sampling), upper: value + rise.hypot(sampling) }
    }
}

impl fmt::Debug for Histograms {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Histograms").finish_non_exhaustive()
    }
}
