//! A term of a factorization.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use num_complex::Complex64;
use rayon::prelude::*;

use super::TermValues;
use crate::{
    basis::Locations,
    linalg::{multiply, product, times},
    surrogate::expansion::{Entry, Factorization, STEP, Waves},
};

/// In a product, centring a variable or averaging it out acts on its factor alone.
pub(super) struct ExactTerm<'a> {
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
    pub(super) fn new(mut factorization: Factorization<'a>, term: &'a [usize]) -> Self {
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

impl ExactTerm<'_> {
    /// `columns` has points × inputs for each of the term's variables.
    pub(super) fn at(&self, columns: &[ArrayView2<f64>]) -> TermValues {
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
