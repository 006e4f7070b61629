//! Distances between rows, in which an input counts for as much as it matters.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis as Along};
use rayon::prelude::*;

use super::{event::LEAST_PROBABILITY, prediction::CACHED_ROWS};
use crate::{
    basis::Axis,
    data::{Variable, normal::normal_score, survey::Survey},
    linalg::product,
};

/// The standard deviation of a uniform number on a range of 1.
const UNIT: f64 = 0.288_675;
/// Every variable counts as if its total index were larger by this, so that rows that differ are never at one place.
const LEAST_INDEX: f64 = 1e-6;

/// How a continuous input is measured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ruler {
    Probability,
    /// Normal scores, which stretch the tails.
    Score,
}

pub(crate) struct Metric<'a> {
    survey: &'a Survey,
    axes: &'a [Axis],
    ruler: Ruler,
    /// One for each column.
    factors: Vec<f64>,
}

impl<'a> Metric<'a> {
    /// Each variable is scaled by the fourth root of its total index. A square root would follow the response's linear
    /// part, which is the part that needs the fewest runs.
    pub(crate) fn new(survey: &'a Survey, axes: &'a [Axis], totals: &[f64], ruler: Ruler) -> Self {
        let factor = |variable: usize| {
            let columns = survey.variables[variable].group.columns.len();
            ((totals[variable] + LEAST_INDEX) / columns as f64).powf(0.25)
        };
        Self { survey, axes, ruler, factors: Variable::owners(&survey.variables).into_iter().map(factor).collect() }
    }

    /// Rows × coordinates, in which the distance is Euclid's.
    pub(crate) fn embed(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let mut coordinates = Array2::zeros((x.nrows(), 0));
        for (column, (values, factor)) in x.columns().into_iter().zip(&self.factors).enumerate() {
            for coordinate in self.coordinates(column, values) {
                coordinates.push_column((coordinate * *factor).view()).expect("one value a row");
            }
        }
        coordinates.as_standard_layout().into_owned()
    }

    fn coordinates(&self, column: usize, values: ArrayView1<f64>) -> Vec<Array1<f64>> {
        let law = &self.survey.inputs[column].law;
        if let Some(levels) = law.levels() {
            let indicator = |level: usize| values.mapv(|value| 2.0 * UNIT * f64::from(value == level as f64));
            return (0..levels.len()).map(indicator).collect();
        }
        let coordinate = |value: f64| match self.ruler {
            _ if !law.is_continuous() => self.axes[column].position(value),
            Ruler::Probability => law.probability(value),
            Ruler::Score => {
                UNIT * normal_score(law.probability(value).clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY))
            }
        };
        vec![values.mapv(|value| coordinate(value).clamp(-1e3, 1e3))]
    }
}

pub(crate) fn distance(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt()
}

/// For each of the `points`, which of the `runs` is nearest. There is at least one.
pub(crate) fn nearest(points: ArrayView2<f64>, runs: ArrayView2<f64>) -> Vec<usize> {
    let halves = runs.map_axis(Along(1), |run| run.dot(&run) / 2.0);
    let of_batch = |points: ArrayView2<f64>| {
        let closeness = product(points, runs.t()) - &halves;
        let best = |own: ArrayView1<f64>| own.iter().position_max_by(|a, b| a.total_cmp(b)).expect("there are runs");
        closeness.rows().into_iter().map(best).collect_vec()
    };
    points.axis_chunks_iter(Along(0), CACHED_ROWS).into_par_iter().flat_map_iter(of_batch).collect()
}
