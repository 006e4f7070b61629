//! One Hoeffding term as a function of its own inputs: each of its variables centred, and all others averaged out.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use num_complex::Complex64;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;
use statrs::function::erf::erf_inv;

use super::{check_level, prediction::in_batches, sampling::latin_hypercube};
use crate::{
    Monitor, Result,
    basis::Locations,
    data::Variable,
    linalg::{multiply, product, times},
    surrogate::{
        Surrogate,
        expansion::{Entry, Factorization, STEP, Waves},
        standard_deviations,
    },
};

/// Enough points for one matrix product to pay for setting up their tables.
const EXACT_BATCH_ROWS: usize = 512;
/// The rows over which a sampled effect averages.
const BACKGROUND_ROWS: usize = 1024;

/// A term's values, which average to zero over each of its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Effect {
    /// The posterior mean at each point.
    pub values: Array1<f64>,
    /// The posterior standard deviation at each point.
    pub std: Array1<f64>,
}

impl Effect {
    /// The lower and upper edge of the band that has this probability at each point.
    pub fn band(&self, level: f64) -> Result<(Array1<f64>, Array1<f64>)> {
        check_level(level)?;
        let margin = &self.std * (std::f64::consts::SQRT_2 * erf_inv(level));
        Ok((&self.values - &margin, &self.values + &margin))
    }
}

/// `term` holds positions in `variables`, and `x` their columns, in that order.
pub(crate) fn effect(
    surrogate: &dyn Surrogate,
    variables: &[Variable],
    term: &[usize],
    x: ArrayView2<f64>,
    monitor: &Monitor,
) -> Result<Effect> {
    let integral: Box<dyn TermIntegral> = match surrogate.factorization(variables) {
        Some(factorization) => Box::new(ExactTerm::new(factorization, term)),
        None => Box::new(SampledTerm::new(surrogate, variables, term)),
    };
    let mut spans = Vec::new();
    let mut start = 0;
    for width in term.iter().map(|&variable| variables[variable].group.columns.len()) {
        spans.push(start..start + width);
        start += width;
    }
    let means_and_stds = in_batches(x, integral.batch_rows(), 1, monitor, |rows| {
        let values = integral.at(&spans.iter().map(|span| rows.slice(s![.., span.clone()])).collect_vec());
        values.mean.into_iter().zip(standard_deviations(&values.draws)).collect()
    })?;
    let (values, std): (Vec<f64>, Vec<f64>) = means_and_stds.into_iter().unzip();
    Ok(Effect { values: values.into(), std: std.into() })
}

/// A term at some points.
struct TermValues {
    mean: Array1<f64>,
    /// Draws × points, less the mean.
    draws: Array2<f64>,
}

trait TermIntegral: Sync {
    /// The points that one task takes.
    fn batch_rows(&self) -> usize;

    /// `columns` has points × inputs for each of the term's variables.
    fn at(&self, columns: &[ArrayView2<f64>]) -> TermValues;
}

/// In a product, centring a variable or averaging it out acts on its factor alone.
struct ExactTerm<'a> {
    factorization: Factorization<'a>,
    term: &'a [usize],
    /// The mean and then each draw × the entries.
    coefficients: Array2<f64>,
    /// For each variable, the means of its pieces.
    piece_means: Vec<Vec<f64>>,
    waves: AveragedWaves<'a>,
    nudged_waves: Vec<AveragedWaves<'a>>,
}

struct AveragedWaves<'a> {
    waves: Waves<'a>,
    /// For each variable, the means of its waves' real and imaginary parts.
    means: Vec<Vec<f64>>,
}

fn centred(table: Array2<f64>, means: &[f64]) -> Array2<f64> {
    table - aview1(means).insert_axis(Axis(1))
}

impl<'a> AveragedWaves<'a> {
    fn new(waves: Waves<'a>, factorization: &Factorization) -> Self {
        let marginals = factorization.marginals.iter();
        let means = marginals.map(|marginal| times(waves.table(&marginal.nodes).view(), &marginal.weights)).collect();
        Self { waves, means }
    }

    /// The components' part of the term, whose variables are those that have points in `at`.
    fn term(&self, at: &[Option<Locations>], count: usize) -> Array1<f64> {
        let mut coefficients = self.waves.coefficients();
        for (_, means) in at.iter().zip(&self.means).filter(|(at, _)| at.is_none()) {
            multiply(&mut coefficients, means.iter().tuples().map(|(&re, &im)| Complex64::new(re, im)));
        }
        let mut products = coefficients.into_iter().map(|own| vec![own; count]).collect_vec();
        for (at, means) in at.iter().zip(&self.means) {
            let Some(at) = at else { continue };
            let table = centred(self.waves.table(at), means);
            for (product, (real, imaginary)) in products.iter_mut().zip(table.rows().into_iter().tuples()) {
                multiply(product, real.iter().zip(imaginary).map(|(&re, &im)| Complex64::new(re, im)));
            }
        }
        Array1::from_shape_fn(count, |point| products.iter().map(|product| product[point].re).sum())
    }
}

impl<'a> ExactTerm<'a> {
    fn new(mut factorization: Factorization<'a>, term: &'a [usize]) -> Self {
        // An entry that lacks one of the term's variables is constant in it, and centring removes it.
        let has = |entry: &Entry, variable: usize| entry.pieces.iter().any(|&(own, _)| own == variable);
        factorization.entries.retain(|entry| term.iter().all(|&variable| has(entry, variable)));
        let mut coefficients = Array2::zeros((1 + factorization.draw_count(), factorization.entries.len()));
        for (entry, mut own) in factorization.entries.iter().zip(coefficients.columns_mut()) {
            own.assign(&factorization.coefficients(entry));
        }
        let marginals = factorization.marginals.iter().enumerate();
        let piece_means = marginals
            .map(|(variable, own)| times(factorization.pieces(variable, &own.nodes).view(), &own.weights))
            .collect();
        let average = |waves| AveragedWaves::new(waves, &factorization);
        let waves = average(factorization.waves());
        let nudged_waves = factorization.nudged_waves().into_par_iter().map(average).collect();
        Self { factorization, term, coefficients, piece_means, waves, nudged_waves }
    }

    /// The entries' part of the term: a row for the mean, and then one for each draw.
    fn linear_part(&self, at: &[Option<Locations>], count: usize) -> Array2<f64> {
        let Self { factorization, piece_means, .. } = self;
        let table = |(variable, at): (usize, &Option<Locations>)| {
            Some(centred(factorization.pieces(variable, at.as_ref()?), &piece_means[variable]))
        };
        let tables = at.iter().enumerate().map(table).collect_vec();
        let mut features = Array2::ones((factorization.entries.len(), count));
        for (entry, mut feature) in factorization.entries.iter().zip(features.rows_mut()) {
            for &(variable, piece) in &entry.pieces {
                match &tables[variable] {
                    Some(table) => feature *= &table.row(piece),
                    None => feature *= piece_means[variable][piece],
                }
            }
        }
        product(self.coefficients.view(), features.view())
    }
}

impl TermIntegral for ExactTerm<'_> {
    fn batch_rows(&self) -> usize {
        EXACT_BATCH_ROWS
    }

    fn at(&self, columns: &[ArrayView2<f64>]) -> TermValues {
        let count = columns[0].nrows();
        let marginals = &self.factorization.marginals;
        let mut at = marginals.iter().map(|_| None).collect_vec();
        for (&variable, &rows) in self.term.iter().zip(columns) {
            at[variable] = Some(marginals[variable].locate(rows));
        }
        let linear = self.linear_part(&at, count);
        let components = self.waves.term(&at, count);
        let mut draws = linear.slice(s![1.., ..]).to_owned();
        for (mut draw, nudged) in draws.rows_mut().into_iter().zip(&self.nudged_waves) {
            draw.scaled_add(1.0 / STEP, &(nudged.term(&at, count) - &components));
        }
        TermValues { mean: components + linear.row(0), draws }
    }
}

/// By inclusion and exclusion, f_u = Σ_{v ⊆ u} (−1)^(|u| − |v|) E(f | x_v).
struct SampledTerm<'a> {
    surrogate: &'a dyn Surrogate,
    /// Those of the term.
    variables: Vec<&'a Variable>,
    background: Array2<f64>,
}

impl<'a> SampledTerm<'a> {
    fn new(surrogate: &'a dyn Surrogate, variables: &'a [Variable], term: &[usize]) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let background = latin_hypercube(surrogate.axes(), variables, BACKGROUND_ROWS, &mut rng);
        Self { surrogate, variables: term.iter().map(|&variable| &variables[variable]).collect(), background }
    }
}

impl TermIntegral for SampledTerm<'_> {
    fn batch_rows(&self) -> usize {
        1
    }

    fn at(&self, columns: &[ArrayView2<f64>]) -> TermValues {
        let count = columns[0].nrows();
        let draw_count = self.surrogate.draws(self.background.slice(s![..1, ..])).nrows();
        let mut values = TermValues { mean: Array1::zeros(count), draws: Array2::zeros((draw_count, count)) };
        for (point, given) in (0..count).cartesian_product(self.variables.iter().zip(columns).powerset().collect_vec())
        {
            let mut x = self.background.clone();
            for (variable, rows) in &given {
                for (&input, &value) in variable.group.columns.iter().zip(rows.row(point)) {
                    x.column_mut(input).fill(value);
                }
            }
            let weight = (-1f64).powi((columns.len() - given.len()) as i32) / BACKGROUND_ROWS as f64;
            values.mean[point] += weight * self.surrogate.values(x.view()).iter().sum::<f64>();
            values.draws.column_mut(point).scaled_add(weight, &self.surrogate.draws(x.view()).sum_axis(Axis(1)));
        }
        values
    }
}
