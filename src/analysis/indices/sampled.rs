//! The indices of any surrogate, by sampling.
//!
//! Its [`Projection`] holds nearly all the variance, term by term, and uses every point for every term. The remainder r
//! is orthogonal to that, so their variances add, and the error of pick-freeze sampling falls on r alone. For
//! independent points A and B, let A_j be A with variable j taken from B. Then r's variance is E (r(A) − r(B))² / 2, that
//! of its terms with j is E (r(A) − r(A_j))² / 2, and that of j's main effect is E r(B) (r(A_j) − r(A)).

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::{
    IndexPosterior, Inflation, Unlisted,
    projection::{Basis, Projection},
    terms::{TermVariance, sum_over_terms},
};
use crate::{
    Monitor, Result, Term,
    analysis::{
        prediction::{CACHED_ROWS, means},
        sampling::{MAX_POINTS, Sampler},
    },
    data::Variable,
    linalg::product,
    surrogate::Surrogate,
};

const LEAST_POINTS: usize = 1 << 12;
/// More points are taken until the error of a coefficient is this share of the indices' resolution.
const ERROR_SHARE: f64 = 0.25;
/// There are not so many that the basis takes up more than so many values.
const MAX_VALUES: usize = 1 << 24;
/// The remainder is sampled on one pair for so many points, or with many variables on fewer: it is then spread thinly
/// over them, and each one costs an evaluation a pair.
const POINTS_PER_PAIR: usize = 8;
const LEAST_PAIRS: usize = 128;
/// The draws, which only set the intervals, are sampled on one point in so many.
const POINTS_PER_DRAWN: usize = 4;
/// A main effect of the remainder is believed at so many standard errors. Most are zero.
const LEAST_SCORE: f64 = 3.0;
/// Sums over the points are split into so many tasks.
const TASKS: usize = 16;

struct Integration<'a> {
    surrogate: &'a dyn Surrogate,
    sampler: Sampler,
    basis: Basis,
    monitor: &'a Monitor,
}

/// For each marginal, the variance of the remainder's main effect, and of its other terms that hold the variable.
struct Remainder {
    first: Vec<f64>,
    joint: Vec<f64>,
}

pub(super) fn posterior(
    surrogate: &dyn Surrogate,
    variables: &[Variable],
    inflation: Inflation,
    monitor: &Monitor,
) -> Result<IndexPosterior> {
    let monitor = &monitor.part(0.0);
    let mut sampler = Sampler::new(surrogate, variables);
    let basis = Basis::new(surrogate, &mut sampler, monitor)?;
    let integration = Integration { surrogate, sampler, basis, monitor };

    let (mut points, mut projection) = integration.project(LEAST_POINTS)?;
    let needed = projection.remainder / (ERROR_SHARE * inflation.resolution).powi(2);
    // The sequence is most even at a power of two.
    let affordable = 1 << (MAX_VALUES / integration.basis.len().max(1)).max(1).ilog2();
    let count = (needed as usize).min(MAX_POINTS).next_power_of_two().min(affordable);
    if count > LEAST_POINTS {
        (points, projection) = integration.project(count)?;
    }
    let drawn = LEAST_POINTS.max(points.nrows() / POINTS_PER_DRAWN);
    let mut terms = integration.term_variances(&projection, points.slice(s![..drawn, ..]))?;
    let points_per_pair = POINTS_PER_PAIR.max(integration.sampler.marginals.len().next_power_of_two() / 2);
    let pairs = LEAST_PAIRS.max(points.nrows() / points_per_pair);
    let Remainder { first, joint } = integration.remainder(&projection, pairs)?;

    // Its interactions are shared out in proportion, and none gives a variable more than half.
    let interactions = (projection.remainder - first.iter().sum::<f64>()).max(0.0);
    let share = (interactions / (joint.iter().sum::<f64>() + f64::MIN_POSITIVE)).min(0.5);
    let mut unlisted = Unlisted { total: vec![0.0; variables.len()], shapley: vec![0.0; variables.len()] };
    for (marginal, first, joint) in itertools::izip!(&integration.sampler.marginals, first, joint) {
        let draws = terms.values().next().map_or(0, |term| term.cross.len());
        terms.entry(vec![marginal.variable]).or_insert_with(|| TermVariance::zero(draws)).variance += first;
        unlisted.total[marginal.variable] = joint;
        unlisted.shapley[marginal.variable] = share * joint;
    }
    let resolution = inflation.resolution.hypot((projection.remainder / points.nrows() as f64).sqrt());
    Ok(sum_over_terms(terms, unlisted, variables.len(), Inflation { resolution, ..inflation }))
}

impl Integration<'_> {
    fn values(&self, points: ArrayView2<usize>) -> Result<Array1<f64>> {
        means(self.surrogate, self.sampler.rows(points).view(), self.monitor)
    }

    fn project(&self, count: usize) -> Result<(Array2<usize>, Projection)> {
        let [points] = self.sampler.points(count, 0);
        let projection =
            Projection::new(&self.basis, points.view(), self.values(points.view())?.to_vec(), self.monitor)?;
        Ok((points, projection))
    }

    /// Products × draws: the draws' own coefficients.
    fn draw_coefficients(&self, projection: &Projection, points: ArrayView2<usize>) -> Result<Array2<f64>> {
        let of_batch = |points: ArrayView2<usize>| {
            let draws = self.surrogate.draws(self.sampler.rows(points).view());
            self.monitor.check().map(|()| product(projection.table(&self.basis, points).view(), draws.t()))
        };
        let sum = |parts: &mut dyn Iterator<Item = Result<Array2<f64>>>| {
            parts.reduce(|sum, part| Ok(sum? + part?)).expect("there are points")
        };
        let of_task = |points: ArrayView2<usize>| sum(&mut points.axis_chunks_iter(Axis(0), CACHED_ROWS).map(of_batch));
        let tasks: Vec<_> =
            points.axis_chunks_iter(Axis(0), points.nrows() / TASKS).into_par_iter().map(of_task).collect();
        Ok(sum(&mut tasks.into_iter())? / points.nrows() as f64)
    }

    fn term_variances(
        &self,
        projection: &Projection,
        points: ArrayView2<usize>,
    ) -> Result<BTreeMap<Term, TermVariance>> {
        let deviations = self.draw_coefficients(projection, points)?;
        let mut terms = BTreeMap::new();
        for ((factors, coefficient), deviations) in projection.products.iter().zip(deviations.rows()).skip(1) {
            let term = factors.iter().map(|factor| self.sampler.marginals[factor.marginal].variable).sorted().collect();
            let term = terms.entry(term).or_insert_with(|| TermVariance::zero(deviations.len()));
            term.variance += coefficient * coefficient;
            term.cross.scaled_add(2.0 * coefficient, &deviations);
            term.square += &deviations.pow2();
        }
        Ok(terms)
    }

    fn remainder(&self, projection: &Projection, pairs: usize) -> Result<Remainder> {
        let residuals = |points: &Array2<usize>| {
            self.values(points.view()).map(|values| values - projection.values(&self.basis, points.view()))
        };
        let [a, b] = self.sampler.points(pairs, 1);
        let (at_a, at_b): (Array1<f64>, Array1<f64>) = (residuals(&a)?, residuals(&b)?);
        let mean = |values: &Array1<f64>| values.sum() / pairs as f64;
        // The projection's many points know the variance better than these pairs do.
        let correction = projection.remainder / (mean(&(&at_a - &at_b).pow2()) / 2.0 + f64::MIN_POSITIVE);
        let of_marginal = |marginal: usize| -> Result<(f64, f64)> {
            let mut mixed = a.clone();
            mixed.column_mut(marginal).assign(&b.column(marginal));
            let changes = residuals(&mixed)? - &at_a;
            let total = mean(&changes.pow2()) / 2.0;
            let products = changes * &at_b;
            let is_clear = mean(&products) > LEAST_SCORE * products.std(0.0) / (pairs as f64).sqrt();
            let first = if a.ncols() == 1 { total } else { f64::from(is_clear) * mean(&products).clamp(0.0, total) };
            Ok((correction * first, correction * (total - first)))
        };
        let parts: Vec<_> = (0..a.ncols()).into_par_iter().map(of_marginal).collect::<Result<_>>()?;
        let (first, joint) = parts.into_iter().unzip();
        Ok(Remainder { first, joint })
    }
}
