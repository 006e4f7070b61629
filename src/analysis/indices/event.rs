//! The indices of an event's indicator, which stay precise however rare the event is.
//!
//! Let A be a point where the event holds, and B any point. Let c(u) be the probability that it still holds at B with the
//! variables u taken from A, and p the event's probability. The terms within u then have the share (c(u) − p) / (1 − p) of
//! the variance. First-order, total and Shapley indices are all differences of c.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView1, Axis, s};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{IndexPosterior, Unlisted, VarianceDraws};
use crate::{
    Monitor, Result,
    analysis::{
        prediction::{functions, means},
        sampling::{Population, Sampler},
    },
    surrogate::Surrogate,
};

/// The pairs of A and B are the most in this range with which all variables together have at most so many.
const LEAST_PAIRS: usize = 256;
const MAX_PAIRS: usize = 8192;
const SHARED_PAIRS: usize = 1 << 15;
/// The Shapley indices and the draws each take one pair in so many.
const THINNING: usize = 4;

struct Mixing<'a> {
    surrogate: &'a dyn Surrogate,
    sampler: &'a Sampler,
    holds: &'a dyn Fn(f64) -> bool,
    /// The variables that the response depends on.
    used: Vec<usize>,
    monitor: &'a Monitor,
}

/// Scores, each points × marginals.
struct Pairs {
    a: Array2<f64>,
    b: Array2<f64>,
}

/// So many points, each about as often as its mass says. There are none without mass.
fn resample(masses: ArrayView1<f64>, count: usize) -> Vec<usize> {
    let spacing = masses.sum() / count as f64;
    let mut picks = Vec::new();
    let mut sum = 0.0;
    for (point, mass) in masses.iter().enumerate() {
        sum += mass;
        while (picks.len() as f64 + 0.5) * spacing < sum && picks.len() < count {
            picks.push(point);
        }
    }
    // In their own order they would fall in step with the points that they are paired with.
    picks.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    picks
}

/// Of the event, which has this `probability`, or of its complement, which has the same.
pub(crate) fn event_posterior(
    surrogate: &dyn Surrogate,
    (sampler, population): (&Sampler, &Population),
    holds: &dyn Fn(f64) -> bool,
    probability: f64,
    variables: usize,
    monitor: &Monitor,
) -> Result<IndexPosterior> {
    let holds = &|value: f64| holds(value) == (probability <= 0.5);
    let probability = probability.min(1.0 - probability);
    let used = sampler.marginals.iter().map(|marginal| marginal.variable).unique().collect_vec();
    if probability == 0.0 || used.is_empty() {
        return Ok(IndexPosterior::of_constant(variables));
    }
    let count = 1 << (SHARED_PAIRS / used.len()).clamp(LEAST_PAIRS, MAX_PAIRS).ilog2();
    let mixing = Mixing { surrogate, sampler, holds, used, monitor: &monitor.part(0.0) };
    let masses = mixing.indicators(population.values.view()) * &population.weights;
    let pairs = mixing.pairs(population, &resample(masses.view(), count));
    let share = |holding: f64| ((holding - probability) / (1.0 - probability)).clamp(0.0, 1.0);

    let mut first = Array1::zeros(variables);
    let mut total = Array1::zeros(variables);
    for &variable in &mixing.used {
        let changes =
            |is_from_a: &dyn Fn(usize) -> bool| mixing.holding(&pairs, pairs.a.nrows(), |_, own| is_from_a(own));
        total[variable] = 1.0 - share(changes(&|own| own != variable)?.mean().expect("there are pairs"));
        first[variable] = share(changes(&|own| own == variable)?.mean().expect("there are pairs")).min(total[variable]);
        monitor.advance(1.0 / mixing.used.len() as f64)?;
    }
    first /= first.sum().max(1.0);

    // No variable has more than half of an interaction.
    let joint = &total - &first;
    let mut parts = mixing.shapley(&pairs, variables)? / (1.0 - probability) - &first;
    parts.zip_mut_with(&joint, |part, joint| *part = part.clamp(joint / mixing.used.len().max(2) as f64, joint / 2.0));
    if parts.sum() > 0.0 {
        parts *= (1.0 - first.sum()).max(0.0) / parts.sum();
    }
    let [first_moves, total_moves] = mixing.moves(population, count / THINNING, variables)?;
    let whole = Array1::ones(first_moves.nrows());
    let draws = VarianceDraws {
        first: mixing.scatter(first_moves, &first, count),
        total: mixing.scatter(total_moves, &total, count),
        whole,
    };
    Ok(IndexPosterior {
        terms: first.iter().enumerate().map(|(variable, &index)| (vec![variable], index)).collect(),
        unlisted: Unlisted { total: joint.to_vec(), shapley: parts.to_vec() },
        draws,
        resolution: 0.0,
    })
}

impl Mixing<'_> {
    fn indicators<D: ndarray::Dimension>(&self, values: ndarray::ArrayView<f64, D>) -> ndarray::Array<f64, D> {
        values.mapv(|value| f64::from((self.holds)(value)))
    }

    fn pairs(&self, population: &Population, picks: &[usize]) -> Pairs {
        let b = self.sampler.scores(picks.len(), 4);
        Pairs { a: population.scores.select(Axis(0), picks), b }
    }

    /// The table's rows for so many leading pairs, given which variables each takes from A.
    fn rows(&self, Pairs { a, b }: &Pairs, count: usize, is_from_a: impl Fn(usize, usize) -> bool) -> Array2<f64> {
        let score = |(pair, marginal): (usize, usize)| {
            if is_from_a(pair, self.sampler.marginals[marginal].variable) {
                a[[pair, marginal]]
            } else {
                b[[pair, marginal]]
            }
        };
        self.sampler.rows_at(Array2::from_shape_fn((count, a.ncols()), score).view())
    }

    /// The event's indicator at those [`rows`](Self::rows).
    fn holding(&self, pairs: &Pairs, count: usize, is_from_a: impl Fn(usize, usize) -> bool) -> Result<Array1<f64>> {
        let values = means(self.surrogate, self.rows(pairs, count, is_from_a).view(), self.monitor)?;
        Ok(self.indicators(values.view()))
    }

    /// Each variable's mean rise in c, as the variables join u in a random order.
    fn shapley(&self, pairs: &Pairs, variables: usize) -> Result<Array1<f64>> {
        let count = pairs.a.nrows().div_ceil(THINNING);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut orders = vec![self.used.clone(); count];
        for order in &mut orders {
            order.shuffle(&mut rng);
        }
        let mut has_joined = Array2::from_elem((count, variables), false);
        let mut before = self.holding(pairs, count, |_, _| false)?;
        let mut rises = Array1::zeros(variables);
        for step in 0..self.used.len() {
            for (pair, order) in orders.iter().enumerate() {
                has_joined[[pair, order[step]]] = true;
            }
            let after = self.holding(pairs, count, |pair, variable| has_joined[[pair, variable]])?;
            for (order, after, before) in izip!(&orders, &after, &before) {
                rises[order[step]] += (after - before) / count as f64;
            }
            before = after;
        }
        Ok(rises)
    }

    /// Draws × variables: the indices, with their `moves` and with the error of a share of so many pairs.
    fn scatter(&self, mut moves: Array2<f64>, indices: &Array1<f64>, pairs: usize) -> Array2<f64> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        for &variable in &self.used {
            let index = indices[variable];
            let error = (index * (1.0 - index) / pairs as f64).sqrt() + 1.0 / pairs as f64;
            moves.column_mut(variable).mapv_inplace(|moved| moved + error * rng.sample::<f64, _>(StandardNormal));
        }
        moves + indices
    }

    /// Draws × variables: how far each draw moves the first-order indices, and the total ones. All draws share so many
    /// pairs, and each weighs those at which it has the event.
    fn moves(&self, population: &Population, count: usize, variables: usize) -> Result<[Array2<f64>; 2]> {
        let drawn = population.functions.ncols();
        let masses = self.indicators(population.functions.view()) * population.weights.slice(s![..drawn]);
        let probabilities = masses.sum_axis(Axis(1)) / drawn as f64;
        let masses = masses / (&probabilities + f64::MIN_POSITIVE).insert_axis(Axis(1));
        // The mean is set beside every draw, so it has half of the pairs.
        let pooled = masses.mean_axis(Axis(0)).expect("there are functions") + masses.row(0);
        let picks = resample(pooled.view(), count);
        let pairs = self.pairs(population, &picks);
        let weights = masses.select(Axis(1), &picks) / pooled.select(Axis(0), &picks);
        let sums = weights.sum_axis(Axis(1));
        // A draw without the event has no indices, so others take its place.
        let has_indices = |function: usize| sums[function] > 0.0 && probabilities[function] < 1.0;
        let draws = 1..sums.len();
        let kept =
            draws.clone().filter(|&draw| has_indices(0) && has_indices(draw)).cycle().take(draws.len()).collect_vec();

        let [mut first, mut total] = [(); 2].map(|()| Array2::zeros((draws.len(), variables)));
        for &variable in self.used.iter().filter(|_| !kept.is_empty()) {
            let moves = |is_from_a: &dyn Fn(usize) -> bool| -> Result<Array1<f64>> {
                let x = self.rows(&pairs, picks.len(), |_, own| is_from_a(own));
                let holding = self.indicators(functions(self.surrogate, x.view(), self.monitor)?.view());
                let shares = ((holding * &weights).sum_axis(Axis(1)) / &sums - &probabilities) / (1.0 - &probabilities);
                Ok(shares.select(Axis(0), &kept) - shares[0])
            };
            first.column_mut(variable).assign(&moves(&|own| own == variable)?);
            total.column_mut(variable).assign(&-moves(&|own| own != variable)?);
        }
        Ok([first, total])
    }
}
