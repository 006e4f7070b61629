//! The posterior of the Sobol indices, held as variances so that outputs can be pooled, and its intervals.
//!
//! Saved models hold this posterior and not their intervals, so the interval formula is part of the file format.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use super::{SobolIndices, Unlisted, exact, sampled};
use crate::{Monitor, Result, Term, analysis::check_level, data::Variable, surrogate::Surrogate};

/// An interval is stretched at most this much to reach the resolution.
const MAX_STRETCH: f64 = 1e6;

/// What a posterior's own draws understate.
#[derive(Clone, Copy)]
pub(crate) struct Inflation {
    /// The factor on the draws' spread.
    pub(crate) widening: f64,
    /// The root of the model's mean square error per run. The draws miss errors that no coefficient of the model could
    /// mend, so an index S is not taken to be known better than to this times 2√(S(1 − S)).
    pub(crate) resolution: f64,
}

/// Variances of the posterior mean plus its first draw, minus that, plus its second draw, and so on.
#[derive(Clone, Debug)]
pub(crate) struct VarianceDraws {
    /// Draws × variables.
    pub(crate) first: Array2<f64>,
    pub(crate) total: Array2<f64>,
    pub(crate) whole: Array1<f64>,
}

impl VarianceDraws {
    pub(super) fn zeros(draws: usize, variables: usize) -> Self {
        let table = Array2::zeros((draws, variables));
        Self { first: table.clone(), total: table, whole: Array1::zeros(draws) }
    }

    /// Adds the other's leading draws.
    pub(super) fn add(&mut self, weight: f64, other: &Self) {
        let count = self.len();
        self.first.scaled_add(weight, &other.first.slice(s![..count, ..]));
        self.total.scaled_add(weight, &other.total.slice(s![..count, ..]));
        self.whole.scaled_add(weight, &other.whole.slice(s![..count]));
    }

    /// Keeps its mean, and takes the other's departures from theirs.
    fn take_spread(&mut self, other: &Self) {
        if self.len() == 0 || other.len() != self.len() {
            return;
        }
        let moved = |own: ArrayView2<f64>, other: ArrayView2<f64>| {
            let shift = (&own - &other).mean_axis(Axis(0)).expect("there are draws");
            (&other + &shift).mapv_into(|variance| variance.max(0.0))
        };
        self.first = moved(self.first.view(), other.first.view());
        self.total = moved(self.total.view(), other.total.view());
        let [own, other] = [&self.whole, &other.whole].map(|whole| whole.view().insert_axis(Axis(1)));
        self.whole = moved(own, other).remove_axis(Axis(1));
    }

    fn len(&self) -> usize {
        self.whole.len()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct IndexPosterior {
    /// Each term's posterior mean variance.
    pub(crate) terms: Vec<(Term, f64)>,
    pub(crate) unlisted: Unlisted,
    pub(crate) draws: VarianceDraws,
    /// See [`Inflation::resolution`].
    pub(crate) resolution: f64,
}

impl IndexPosterior {
    pub(crate) fn new(
        surrogate: &dyn Surrogate,
        variables: &[Variable],
        inflation: Inflation,
        monitor: &Monitor,
    ) -> Result<Self> {
        match surrogate.factorization(variables) {
            Some(factorization) => exact::posterior(&factorization, inflation, monitor),
            None => sampled::posterior(surrogate, variables, inflation, monitor),
        }
    }

    /// For a surrogate that has dropped its [span](crate::surrogate::expansion::Expansion::span). Its terms may still be
    /// exact, but only sampling can follow its draws.
    pub(crate) fn without_span(
        surrogate: &dyn Surrogate,
        variables: &[Variable],
        inflation: Inflation,
        monitor: &Monitor,
    ) -> Result<Self> {
        let sampled = sampled::posterior(surrogate, variables, inflation, monitor)?;
        let Some(factorization) = surrogate.factorization(variables) else { return Ok(sampled) };
        let mut exact = exact::posterior(&factorization, inflation, monitor)?;
        exact.draws.take_spread(&sampled.draws);
        Ok(exact)
    }

    /// Of a function that does not vary.
    pub(crate) fn of_constant(variables: usize) -> Self {
        let draws = VarianceDraws::zeros(0, variables);
        Self { terms: Vec::new(), unlisted: Unlisted::default(), draws, resolution: 0.0 }
    }

    pub(crate) fn variance(&self) -> f64 {
        self.terms.iter().map(|(_, variance)| variance).sum::<f64>() + self.unlisted.variance()
    }

    /// For each variable, the variance of all terms that hold it.
    pub(crate) fn total_variances(&self) -> Array1<f64> {
        self.draws.total.sum_axis(Axis(0)) / self.draws.len().max(1) as f64
    }

    /// The weighted sum of several outputs' variances. Their draws move together, which is cautious.
    pub(crate) fn pooled<'a>(parts: impl Iterator<Item = (&'a Self, f64)>, variables: usize) -> Self {
        let parts = parts.filter(|(part, _)| part.draws.len() > 0).collect_vec();
        let count = parts.iter().map(|(part, _)| part.draws.len()).min().unwrap_or(0);
        let mut sum = Self { draws: VarianceDraws::zeros(count, variables), ..Self::of_constant(variables) };
        let mut terms = BTreeMap::new();
        for (part, weight) in parts {
            for (term, variance) in &part.terms {
                *terms.entry(term.clone()).or_insert(0.0) += weight * variance;
            }
            sum.unlisted.add(weight, &part.unlisted);
            sum.resolution += weight * part.resolution;
            sum.draws.add(weight, &part.draws);
        }
        Self { terms: terms.into_iter().collect(), ..sum }
    }

    /// A variable's `detection_limit` is the largest index that it could have and yet go unseen.
    pub(crate) fn indices(&self, names: Vec<String>, level: f64, detection_limits: &[f64]) -> Result<SobolIndices> {
        check_level(level)?;
        let mut indices = SobolIndices::with_unlisted(names, self.terms.iter().cloned(), &self.unlisted);
        let intervals = |variances: &Array2<f64>, estimates: &Array1<f64>| {
            let rows = itertools::izip!(variances.columns(), estimates, detection_limits);
            let ends = rows.map(|(variances, &estimate, &limit)| self.interval(variances, estimate, level, limit));
            Array2::from(ends.collect_vec())
        };
        indices.first_interval = Some(intervals(&self.draws.first, &indices.first));
        indices.total_interval = Some(intervals(&self.draws.total, &indices.total));
        indices.level = Some(level);
        Ok(indices)
    }

    /// The central quantiles of the draws' shares, stretched about the estimate if they are tighter than the resolution.
    fn interval(&self, variances: ArrayView1<f64>, estimate: f64, level: f64, detection_limit: f64) -> [f64; 2] {
        let shares = variances.iter().zip(&self.draws.whole).map(|(part, whole)| part / whole.max(f64::MIN_POSITIVE));
        let shares = shares.sorted_by(f64::total_cmp).collect_vec();
        let squares: f64 = shares.iter().map(|share| (share - estimate).powi(2)).sum();
        let spread = (squares / shares.len() as f64).sqrt();
        let least_spread = 2.0 * self.resolution * (estimate * (1.0 - estimate)).sqrt();
        let stretch = if spread < least_spread { (least_spread / spread).min(MAX_STRETCH) } else { 1.0 };
        let end = |probability: f64| {
            let quantile = shares.get((probability * shares.len() as f64) as usize).or(shares.last());
            estimate + stretch * (quantile.unwrap_or(&0.0) - estimate)
        };
        // Where even the whole variance could go unseen, what was seen may as well be chance.
        let lower = if detection_limit < 1.0 { end((1.0 - level) / 2.0).max(0.0).min(estimate) } else { 0.0 };
        let upper = end((1.0 + level) / 2.0).max(estimate).max(detection_limit).min(1.0);
        [lower, upper]
    }

    /// Whether a loaded posterior indexes nothing that it lacks.
    pub(crate) fn is_sound(&self, variables: usize) -> bool {
        let is_term = |(term, variance): &(Term, f64)| variance.is_finite() && term.iter().all(|&own| own < variables);
        let are_parts =
            |parts: &[f64]| parts.len() <= variables && parts.iter().all(|part| (0.0..f64::INFINITY).contains(part));
        self.terms.iter().all(is_term)
            && are_parts(&self.unlisted.total)
            && are_parts(&self.unlisted.shapley)
            && [&self.draws.first, &self.draws.total].iter().all(|table| table.dim() == (self.draws.len(), variables))
    }
}
