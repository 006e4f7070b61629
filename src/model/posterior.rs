//! The posterior of the Sobol indices, held as variances so that outputs can be pooled.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::{
    SobolIndices,
    sobol::Unlisted,
    variances::{TermVariance, Variances},
};
use crate::{Result, Term, error::require};

/// Terms with a smaller share of the variance are round-off.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct IndexPosterior {
    /// Each term's posterior mean variance.
    terms: Vec<(Term, f64)>,
    /// Format 1 lacks it.
    #[serde(default)]
    unlisted: Unlisted,
    /// For each draw, each unit's first-order and total variance, and the whole variance.
    first: Array2<f64>,
    total: Array2<f64>,
    whole: Array1<f64>,
    /// An index S is not taken to be known better than to this times 2√(S(1 − S)). The draws miss
    /// errors that no coefficient of the model could mend.
    resolution: f64,
}

impl IndexPosterior {
    /// Of a function that does not vary.
    pub(crate) fn none(units: usize) -> Self {
        Self::new(Variances::default(), units, 1.0, 0.0)
    }

    /// Each deviation gives two draws, one of each sign. `widening` stretches them about their mean.
    /// `resolution` is the root of the model's mean square error per run.
    pub(crate) fn new(variances: Variances, units: usize, widening: f64, resolution: f64) -> Self {
        let Variances { terms: variances, unlisted } = variances;
        let draws = 2 * variances.values().next().map_or(0, |term| term.cross.len());
        let (mut first, mut total, mut whole) =
            (Array2::zeros((draws, units)), Array2::zeros((draws, units)), Array1::zeros(draws));
        let mut terms = Vec::new();
        for (term, TermVariance { variance, cross, square }) in variances {
            let excess = square.mean().unwrap_or(0.0);
            let moves = square.iter().zip(&cross).flat_map(|(square, cross)| [square + cross, square - cross]);
            let values: Array1<f64> =
                moves.map(|moved| (variance + excess + widening * (moved - excess)).max(0.0)).collect();
            whole += &values;
            for &unit in &term {
                total.column_mut(unit).scaled_add(1.0, &values);
                first.column_mut(unit).scaled_add(f64::from(term.len() == 1), &values);
            }
            terms.push((term, variance + excess));
        }
        whole += unlisted.variance();
        for (mut draws, &variance) in total.columns_mut().into_iter().zip(&unlisted.total) {
            draws += variance;
        }
        let sum: f64 = terms.iter().map(|term| term.1).sum();
        terms.retain(|term| term.1 > NEGLIGIBLE * sum);
        Self { terms, unlisted, first, total, whole, resolution }
    }

    pub(crate) fn variance(&self) -> f64 {
        self.terms.iter().map(|term| term.1).sum::<f64>() + self.unlisted.variance()
    }

    /// The weighted sum of several outputs' variances. Their draws move together, which is cautious.
    pub(crate) fn pooled<'a>(parts: impl Iterator<Item = (&'a Self, f64)>, units: usize) -> Self {
        let (mut sum, mut terms) = (Self::none(units), BTreeMap::new());
        for (part, weight) in parts.filter(|(part, _)| !part.whole.is_empty()) {
            part.terms
                .iter()
                .for_each(|(term, variance)| *terms.entry(term.clone()).or_insert(0.0) += weight * variance);
            sum.unlisted.add(weight, &part.unlisted);
            sum.resolution += weight * part.resolution;
            let (first, total, whole) = (&part.first * weight, &part.total * weight, &part.whole * weight);
            (sum.first, sum.total, sum.whole) = match sum.whole.len() == whole.len() {
                true => (sum.first + first, sum.total + total, sum.whole + whole),
                false => (first, total, whole),
            };
        }
        Self { terms: terms.into_iter().collect(), ..sum }
    }

    /// `doubt` is the index that a term may have and yet have gone unseen. At 1, nothing is known.
    pub(crate) fn indices(&self, names: Vec<String>, level: f64, doubt: &[f64]) -> Result<SobolIndices> {
        require!(level > 0.0 && level < 1.0, "level", "is {level}, but must be between 0 and 1, such as 0.9");
        let mut indices = SobolIndices::with_unlisted(names, self.terms.iter().cloned(), &self.unlisted);
        let intervals = |variances: &Array2<f64>, estimates: &Array1<f64>| {
            let mut ends = Array2::zeros((estimates.len(), 2));
            for (unit, column) in variances.axis_iter(Axis(1)).enumerate() {
                let shares = column.iter().zip(&self.whole).map(|(part, whole)| part / whole.max(f64::MIN_POSITIVE));
                let shares = shares.sorted_by(f64::total_cmp).collect_vec();
                let (estimate, spread) = (
                    estimates[unit],
                    (shares.iter().map(|share| (share - estimates[unit]).powi(2)).sum::<f64>() / shares.len() as f64)
                        .sqrt(),
                );
                let stretch = (2.0 * self.resolution * (estimate * (1.0 - estimate)).sqrt() / spread).clamp(1.0, 1e6);
                let quantile = |p: f64| {
                    shares.get((p * shares.len() as f64) as usize).or(shares.last()).map_or(0.0, |share| *share)
                };
                // `max` passes over the NaN of an index without spread.
                let end = |p: f64| estimate + stretch.max(1.0) * (quantile(p) - estimate);
                ends[[unit, 0]] = if doubt[unit] < 1.0 { end((1.0 - level) / 2.0).clamp(0.0, estimate) } else { 0.0 };
                ends[[unit, 1]] = end((1.0 + level) / 2.0).max(estimate).max(doubt[unit]).min(1.0);
            }
            Some(ends)
        };
        indices.first_interval = intervals(&self.first, &indices.first);
        indices.total_interval = intervals(&self.total, &indices.total);
        Ok(indices)
    }

    pub(crate) fn is_sound(&self, units: usize) -> bool {
        let sound = |(term, variance): &(Term, f64)| variance.is_finite() && term.iter().all(|&unit| unit < units);
        self.terms.iter().all(sound)
            && [&self.unlisted.total, &self.unlisted.shapley]
                .iter()
                .all(|parts| parts.len() <= units && parts.iter().all(|part| part.is_finite()))
            && [&self.first, &self.total].iter().all(|draws| draws.dim() == (self.whole.len(), units))
    }
}
