//! The indices of any surrogate, by pick-freeze sampling.
//!
//! For independent rows A and B, let A_j be A with variable j taken from B. Then
//!
//! - the variance is E (f(A) − f(B))² / 2, and variable j's total variance is E (f(A) − f(A_j))² / 2;
//! - its first-order and total variances add up to E (f(A) − f(B)) (f(A) − f(A_j));
//! - its Shapley value is the mean rise of (f(A) − f(x))² / 2 at its step, as x walks from A to B in a random order.
//!
//! Only main effects are listed as terms.

use itertools::Itertools;
use ndarray::{Array, Array1, Array2, ArrayView2, Axis, RemoveAxis};
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{IndexPosterior, Inflation, Unlisted, VarianceDraws};
use crate::{
    Monitor, Result,
    analysis::{prediction::CACHED_ROWS, sampling::latin_hypercube},
    data::Variable,
    surrogate::Surrogate,
};

/// The pairs of rows. An index is then off by about 0.01.
const PAIRS: usize = 1 << 14;

struct PickFreeze<'a> {
    surrogate: &'a dyn Surrogate,
    variables: &'a [Variable],
}

/// Sums over some pairs of rows.
struct PairSums {
    draws: VarianceDraws,
    /// For each variable, in the mean over the draws.
    shapley: Array1<f64>,
}

pub(super) fn posterior(
    surrogate: &dyn Surrogate,
    variables: &[Variable],
    inflation: Inflation,
    monitor: &Monitor,
) -> Result<IndexPosterior> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let [a, b] = [(); 2].map(|()| latin_hypercube(surrogate.axes(), variables, PAIRS, &mut rng));
    let sampler = PickFreeze { surrogate, variables };
    let batches =
        a.axis_chunks_iter(Axis(0), CACHED_ROWS).into_par_iter().zip(b.axis_chunks_iter(Axis(0), CACHED_ROWS));
    let of_batch = |(seed, (a, b))| monitor.check().map(|()| sampler.sums(a, b, seed as u64));
    let batches: Vec<PairSums> = batches.enumerate().map(of_batch).collect::<Result<_>>()?;

    let mut draws = VarianceDraws::zeros(batches[0].draws.whole.len(), variables.len());
    let mut shapley = Array1::zeros(variables.len());
    for batch in &batches {
        draws.add(1.0 / PAIRS as f64, &batch.draws);
        shapley.scaled_add(1.0 / PAIRS as f64, &batch.shapley);
    }
    // Sampling error may break the order 0 ≤ first ≤ Shapley ≤ total.
    draws.first.zip_mut_with(&draws.total, |first, &total| *first = first.max(0.0).min(total));
    let [first, total] = [&draws.first, &draws.total].map(|table| table.mean_axis(Axis(0)).expect("there are draws"));
    let joint = total - &first;
    let shapley = (shapley - &first).iter().zip(&joint).map(|(share, &joint)| share.max(0.0).min(joint)).collect();
    widen(&mut draws.first, inflation.widening);
    widen(&mut draws.total, inflation.widening);
    widen(&mut draws.whole, inflation.widening);
    Ok(IndexPosterior {
        terms: first.iter().enumerate().map(|(variable, &variance)| (vec![variable], variance)).collect(),
        unlisted: Unlisted { total: joint.to_vec(), shapley },
        draws,
        resolution: inflation.resolution.hypot((PAIRS as f64).sqrt().recip()),
    })
}

/// Stretches variances about their mean over the draws.
fn widen<D: RemoveAxis>(variances: &mut Array<f64, D>, widening: f64) {
    let mean = variances.mean_axis(Axis(0)).expect("there are draws");
    variances.zip_mut_with(&mean, |variance, mean| *variance = (mean + widening * (*variance - mean)).max(0.0));
}

impl PickFreeze<'_> {
    /// Functions × rows: the mean plus and minus each draw.
    fn functions(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let values = self.surrogate.values(x);
        let draws = self.surrogate.draws(x);
        let value =
            |(function, row): (usize, usize)| values[row] + [1.0, -1.0][function % 2] * draws[[function / 2, row]];
        Array2::from_shape_fn((2 * draws.nrows(), x.nrows()), value)
    }

    fn sums(&self, a: ArrayView2<f64>, b: ArrayView2<f64>, seed: u64) -> PairSums {
        let at_a = self.functions(a);
        let whole_change = &at_a - self.functions(b);
        let mut draws = VarianceDraws::zeros(at_a.nrows(), self.variables.len());
        draws.whole = whole_change.pow2().sum_axis(Axis(1)) / 2.0;
        for (position, variable) in self.variables.iter().enumerate() {
            let mut x = a.to_owned();
            for &input in &variable.group.columns {
                x.column_mut(input).assign(&b.column(input));
            }
            let change = &at_a - self.functions(x.view());
            let total = change.pow2().sum_axis(Axis(1)) / 2.0;
            draws.first.column_mut(position).assign(&((change * &whole_change).sum_axis(Axis(1)) - &total));
            draws.total.column_mut(position).assign(&total);
        }
        PairSums { draws, shapley: self.shapley_sums(a, b, &at_a, seed) }
    }

    fn shapley_sums(&self, a: ArrayView2<f64>, b: ArrayView2<f64>, at_a: &Array2<f64>, seed: u64) -> Array1<f64> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut orders = vec![(0..self.variables.len()).collect_vec(); a.nrows()];
        for order in &mut orders {
            order.shuffle(&mut rng);
        }
        let mut sums = Array1::zeros(self.variables.len());
        let mut x = a.to_owned();
        let mut before = Array1::zeros(a.nrows());
        for step in 0..self.variables.len() {
            for (row, order) in orders.iter().enumerate() {
                for &input in &self.variables[order[step]].group.columns {
                    x[[row, input]] = b[[row, input]];
                }
            }
            let after = (at_a - self.functions(x.view())).pow2().mean_axis(Axis(0)).expect("there are draws") / 2.0;
            for (row, order) in orders.iter().enumerate() {
                sums[order[step]] += after[row] - before[row];
            }
            before = after;
        }
        sums
    }
}
