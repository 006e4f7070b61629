//! The exact variance of each Hoeffding term of a factorization, and of its posterior draws.
//!
//! Each variable's pieces are orthonormalised under its law. In that product basis the entries have coefficients t,
//! the components have projections c, and a term's variance is
//!
//! Σ (t + c)² + (the components' own variance − Σ c²).
//!
//! The components' own variance comes from the covariances of their waves. Draws move the first sum.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, aview1};
use num_complex::Complex64;
use rayon::prelude::*;

use super::{
    IndexPosterior, Inflation,
    components::{ComponentVariances, WaveMoments},
    terms::{TermVariance, sum_over_terms},
};
use crate::{
    Monitor, Result, Term,
    linalg::{multiply, orthonormalize, product},
    surrogate::expansion::{Factorization, STEP, Waves},
};

/// Coefficients with a smaller sum of squares are the round-off that a change of basis leaves.
const NEGLIGIBLE_SQUARE: f64 = 1e-18;
/// The position of the constant among a variable's pieces, and among its orthonormal functions.
const CONSTANT: usize = 0;

/// Variables, ascending, each with one of its functions other than the constant.
type Key = Vec<(usize, usize)>;
/// For each product of functions, its coefficient in the posterior mean and then in each draw's deviation.
type Coefficients = BTreeMap<Key, Array1<f64>>;

fn term_of(key: &Key) -> Term {
    key.iter().map(|&(variable, _)| variable).collect()
}

/// One variable's orthonormal functions under its law.
struct OrthonormalBasis {
    /// Functions × nodes, times the nodes' weights, so that a product with it projects.
    projector: Array2<f64>,
    /// Pieces × functions.
    coordinates: Array2<f64>,
}

impl OrthonormalBasis {
    fn new(factorization: &Factorization, variable: usize) -> Self {
        let marginal = &factorization.marginals[variable];
        let roots = aview1(&marginal.weights).sqrt();
        let pieces = factorization.pieces(variable, &marginal.nodes) * &roots;
        let (mut functions, mut coordinates) = orthonormalize(pieces.view());
        // The decomposition leaves the constant's sign open.
        let sign = coordinates[[CONSTANT, CONSTANT]].signum();
        functions.row_mut(CONSTANT).mapv_inplace(|value| sign * value);
        coordinates.column_mut(CONSTANT).mapv_inplace(|value| sign * value);
        Self { projector: functions * roots, coordinates }
    }

    /// Functions × waves, from the waves' real and imaginary parts at the nodes.
    fn project(&self, waves: &Array2<f64>) -> Array2<Complex64> {
        let parts = product(self.projector.view(), waves.t());
        let complex =
            |(function, k): (usize, usize)| Complex64::new(parts[[function, 2 * k]], parts[[function, 2 * k + 1]]);
        Array2::from_shape_fn((parts.nrows(), parts.ncols() / 2), complex)
    }
}

pub(super) fn posterior(
    factorization: &Factorization,
    inflation: Inflation,
    monitor: &Monitor,
) -> Result<IndexPosterior> {
    let mut terms = projected_variances(factorization, monitor)?;

    let waves = factorization.waves();
    let marginals = factorization.marginals.iter();
    let moments = marginals.map(|marginal| WaveMoments::new(waves.table(&marginal.nodes), &marginal.weights));
    let components = ComponentVariances::new(&waves.coefficients(), moments.collect());
    // A term with entries needs the components' share of it, however small, since the two may cancel.
    let listed = components.largest_terms(terms.keys().cloned());
    let unlisted = components.unlisted(&listed);
    for (term, variance) in listed {
        terms.entry(term).or_insert_with(|| TermVariance::zero(factorization.draw_count())).variance += variance;
    }
    Ok(sum_over_terms(terms, unlisted, factorization.marginals.len(), inflation))
}

/// For each term that has entries, Σ (t + c)² − Σ c², and how the draws move it.
fn projected_variances(factorization: &Factorization, monitor: &Monitor) -> Result<BTreeMap<Term, TermVariance>> {
    let variables = 0..factorization.marginals.len();
    let bases: Vec<_> =
        variables.into_par_iter().map(|variable| OrthonormalBasis::new(factorization, variable)).collect();
    let mut linear = Coefficients::new();
    for entry in &factorization.entries {
        add_to(&mut linear, entry.pieces.clone(), factorization.coefficients(entry));
    }
    for (variable, basis) in bases.iter().enumerate() {
        change_basis(&mut linear, variable, &basis.coordinates);
        monitor.check()?;
    }
    linear.remove(&Key::new());

    let project = |waves: &Waves| {
        monitor.check()?;
        let marginals = bases.iter().zip(&factorization.marginals);
        let coordinates = marginals.map(|(basis, marginal)| basis.project(&waves.table(&marginal.nodes))).collect_vec();
        Ok(projections(&waves.coefficients(), &coordinates, linear.keys()))
    };
    let projected = project(&factorization.waves())?;
    let nudged: Vec<_> = factorization.nudged_waves().par_iter().map(project).collect::<Result<_>>()?;

    let mut terms = BTreeMap::new();
    for (position, (key, coefficients)) in linear.iter().enumerate() {
        let term = terms.entry(term_of(key)).or_insert_with(|| TermVariance::zero(factorization.draw_count()));
        let (&own, deviations) = coefficients.as_slice().and_then(<[_]>::split_first).expect("the mean comes first");
        let sum = own + projected[position];
        term.variance += own * (sum + projected[position]);
        for (draw, deviation) in deviations.iter().enumerate() {
            let moved = nudged.get(draw).map_or(0.0, |nudged| (nudged[position] - projected[position]) / STEP);
            let deviation = deviation + moved;
            term.cross[draw] += 2.0 * sum * deviation;
            term.square[draw] += deviation * deviation;
        }
    }
    Ok(terms)
}

fn add_to(linear: &mut Coefficients, key: Key, coefficients: Array1<f64>) {
    linear.entry(key).and_modify(|sum| *sum += &coefficients).or_insert(coefficients);
}

/// Rewrites one variable's pieces by their coordinates in its orthonormal basis.
fn change_basis(linear: &mut Coefficients, variable: usize, coordinates: &Array2<f64>) {
    let place = |key: &Key| key.partition_point(|&(other, _)| other < variable);
    // A fibre is the products that differ in this variable's piece alone.
    let mut fibres: BTreeMap<Key, Vec<(usize, Array1<f64>)>> = BTreeMap::new();
    for (mut key, coefficients) in linear.extract_if(.., |key, _| key.iter().any(|&(own, _)| own == variable)) {
        let (_, piece) = key.remove(place(&key));
        fibres.entry(key).or_default().push((piece, coefficients));
    }
    for (rest, fibre) in fibres {
        let (pieces, rows): (Vec<_>, Vec<_>) = fibre.iter().map(|(piece, row)| (*piece, row.view())).unzip();
        let coefficients = ndarray::stack(Axis(0), &rows).expect("equal lengths");
        // The decomposition is triangular, so no piece reaches a later function.
        let reached = coordinates.ncols().min(1 + pieces.iter().max().expect("a fibre has entries"));
        let mixing = Array2::from_shape_fn((reached, pieces.len()), |(function, k)| coordinates[[pieces[k], function]]);
        for (function, row) in product(mixing.view(), coefficients.view()).rows().into_iter().enumerate() {
            if pieces.contains(&function) || row.dot(&row) > NEGLIGIBLE_SQUARE {
                let mut key = rest.clone();
                if function != CONSTANT {
                    key.insert(place(&rest), (variable, function));
                }
                add_to(linear, key, row.to_owned());
            }
        }
    }
}

/// Re Σ_k c_k Π_variables `coordinates[variable][function, k]` for each key, with the constant for absent variables.
fn projections<'a>(
    coefficients: &[Complex64],
    coordinates: &[Array2<Complex64>],
    keys: impl Iterator<Item = &'a Key>,
) -> Vec<f64> {
    let row = |variable: usize, function: usize| {
        let table = coordinates[variable].as_slice().expect("row-major");
        table[function * coefficients.len()..][..coefficients.len()].iter().copied()
    };
    // For each term, the coefficients times the means of the variables outside it.
    let mut averaged: BTreeMap<Term, Vec<Complex64>> = BTreeMap::new();
    let mut values = coefficients.to_vec();
    let project = |key: &Key| {
        let start = averaged.entry(term_of(key)).or_insert_with_key(|term| {
            let mut means = coefficients.to_vec();
            for variable in (0..coordinates.len()).filter(|variable| !term.contains(variable)) {
                multiply(&mut means, row(variable, CONSTANT));
            }
            means
        });
        values.copy_from_slice(start);
        for &(variable, function) in key {
            multiply(&mut values, row(variable, function));
        }
        values.iter().map(|value| value.re).sum()
    };
    keys.map(project).collect()
}
