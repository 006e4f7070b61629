//! The exact variance of each Hoeffding term of an expansion, and of its posterior draws.
//!
//! Each unit's pieces are orthonormalised under its law. In that product basis the linear part of
//! f has coefficients t, the components have projections c, and a term's variance is
//!
//! Σ (t + c)² + (the components' own variance − Σ c²).
//!
//! The components' own variance comes from the covariances of their waves. Draws move the first sum.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, s};
use num_complex::Complex64;
use rayon::prelude::*;

use super::{
    component_variances::{Components, Moments},
    expansion::{Expansion, Product, STEP},
    sobol::Unlisted,
    units::{Entry, split, wave_coefficients, waves},
};
use crate::{
    Monitor, Result, Term,
    input::Unit,
    linalg::{orthonormalize, product},
};

/// Units, ascending, each with one of its orthonormal functions after the constant.
type Key = Vec<(usize, usize)>;

/// The variance of the posterior mean's term, and how each deviation d changes it: by ±`cross` + `square`.
pub(crate) struct TermVariance {
    pub(crate) variance: f64,
    pub(crate) cross: Array1<f64>,
    pub(crate) square: Array1<f64>,
}

#[derive(Default)]
pub(crate) struct Variances {
    pub(crate) terms: BTreeMap<Term, TermVariance>,
    pub(crate) unlisted: Unlisted,
}

/// `extra` lists products on which the components' uncertainty is worth following.
pub(crate) fn term_variances(
    expansion: &Expansion,
    extra: &[Product],
    partition: &[Unit],
    monitor: &Monitor,
) -> Result<Variances> {
    let (form, draws) = (&expansion.form, expansion.deviations.nrows());
    let (units, entries) = split(form, extra, partition);
    let bases: Vec<_> = units
        .par_iter()
        .map(|unit| {
            let roots = Array1::from_iter(unit.weights.iter().map(|weight| weight.sqrt()));
            let (mut basis, mut coordinates) = orthonormalize((unit.table(form, &unit.nodes) * &roots).view());
            // The first function is the constant, up to its sign.
            let sign = coordinates[[0, 0]].signum();
            basis.row_mut(0).mapv_inplace(|value| sign * value);
            coordinates.column_mut(0).mapv_inplace(|value| sign * value);
            (basis * roots, coordinates)
        })
        .collect();
    let mut linear = coefficients(expansion, entries);
    for (unit, (_, coordinates)) in bases.iter().enumerate() {
        change_basis(&mut linear, unit, coordinates);
        monitor.check()?;
    }
    linear.remove(&Key::new());

    let project = |parameters: &[f64]| {
        let coordinates = units.iter().zip(&bases).map(|(unit, (basis, _))| {
            let parts = product(basis.view(), waves(form, parameters, &unit.nodes).t());
            let complex =
                |(function, k): (usize, usize)| Complex64::new(parts[[function, 2 * k]], parts[[function, 2 * k + 1]]);
            Array2::from_shape_fn((parts.nrows(), parts.ncols() / 2), complex)
        });
        monitor.check()?;
        Ok(projections(&wave_coefficients(form, parameters), &coordinates.collect_vec(), linear.keys()))
    };
    let mean = project(&expansion.parameters)?;
    let nudged = if form.components.is_empty() { Vec::new() } else { expansion.nudged() };
    let nudged: Vec<_> = nudged.par_iter().map(|parameters| project(parameters)).collect::<Result<_>>()?;

    let empty = || TermVariance { variance: 0.0, cross: Array1::zeros(draws), square: Array1::zeros(draws) };
    let mut terms = BTreeMap::new();
    for (position, (key, values)) in linear.iter().enumerate() {
        let term = terms.entry(key.iter().map(|part| part.0).collect_vec()).or_insert_with(empty);
        let coefficient = values[0] + mean[position];
        term.variance += values[0] * (coefficient + mean[position]);
        for draw in 0..draws {
            let moved = nudged.get(draw).map_or(0.0, |nudged| (nudged[position] - mean[position]) / STEP);
            let deviation = values[1 + draw] + moved;
            term.cross[draw] += 2.0 * coefficient * deviation;
            term.square[draw] += deviation * deviation;
        }
    }
    let moments = units.iter().map(|unit| Moments::new(waves(form, &expansion.parameters, &unit.nodes), &unit.weights));
    let components = Components::new(&wave_coefficients(form, &expansion.parameters), moments.collect());
    // A term with a linear part needs the components' share of it, however small, since the two may cancel.
    let listed = components.largest_terms(terms.keys().cloned());
    let unlisted = components.unlisted(&listed);
    for (term, variance) in listed {
        terms.entry(term).or_insert_with(empty).variance += variance;
    }
    terms.values_mut().for_each(|term| term.variance = term.variance.max(0.0));
    Ok(Variances { terms, unlisted })
}

/// Each entry's parameter, then its deviations. Piece k is function k + 1, after the constant.
fn coefficients(expansion: &Expansion, entries: Vec<Entry>) -> BTreeMap<Key, Array1<f64>> {
    let mut linear = BTreeMap::new();
    for Entry { pieces, parameter } in entries {
        let key = pieces.into_iter().map(|(unit, piece)| (unit, piece + 1)).collect();
        let values = linear.entry(key).or_insert_with(|| Array1::zeros(1 + expansion.deviations.nrows()));
        if let Some(mean) = expansion.parameters.get(parameter) {
            values[0] += mean;
            values.slice_mut(s![1..]).zip_mut_with(&expansion.deviations.column(parameter), |v, &d| *v += f64::from(d));
        }
    }
    linear
}

/// Rewrites one unit's pieces by their coordinates in its orthonormal basis.
fn change_basis(linear: &mut BTreeMap<Key, Array1<f64>>, unit: usize, coordinates: &Array2<f64>) {
    let mut fibres: BTreeMap<Key, Vec<(usize, Array1<f64>)>> = BTreeMap::new();
    for (mut key, values) in linear.extract_if(.., |key, _| key.iter().any(|part| part.0 == unit)) {
        let (_, piece) = key.remove(key.partition_point(|part| part.0 < unit));
        fibres.entry(key).or_default().push((piece, values));
    }
    for (rest, fibre) in fibres {
        let pieces = fibre.iter().map(|(piece, _)| *piece).collect_vec();
        let values = ndarray::stack(Axis(0), &fibre.iter().map(|(_, values)| values.view()).collect_vec());
        let reached = coordinates.ncols().min(1 + pieces.iter().max().expect("a fibre has entries"));
        let mixing = Array2::from_shape_fn((reached, pieces.len()), |(function, k)| coordinates[[pieces[k], function]]);
        let mixed = product(mixing.view(), values.expect("equal lengths").view());
        for (function, row) in mixed.rows().into_iter().enumerate() {
            if pieces.contains(&function) || row.dot(&row) > 1e-18 {
                let mut key = rest.clone();
                if function > 0 {
                    key.insert(key.partition_point(|part| part.0 < unit), (unit, function));
                }
                linear.entry(key).and_modify(|sum| *sum += &row).or_insert_with(|| row.to_owned());
            }
        }
    }
}

/// Re Σ_k c_k Π_units coordinates[unit][function, k] for each key, where function 0 stands in for absent units.
fn projections<'a>(
    coefficients: &[Complex64],
    coordinates: &[Array2<Complex64>],
    keys: impl Iterator<Item = &'a Key>,
) -> Vec<f64> {
    let count = coefficients.len();
    let row =
        |unit: usize, function: usize| &coordinates[unit].as_slice().expect("row-major")[function * count..][..count];
    let multiply = |values: &mut [Complex64], by: &[Complex64]| values.iter_mut().zip(by).for_each(|(v, by)| *v *= by);
    let mut absent: BTreeMap<Term, Vec<Complex64>> = BTreeMap::new();
    let (mut values, mut term) = (coefficients.to_vec(), Term::new());
    let project = |key: &Key| {
        term.splice(.., key.iter().map(|part| part.0));
        if !absent.contains_key(&term) {
            let mut means = coefficients.to_vec();
            (0..coordinates.len())
                .filter(|unit| !term.contains(unit))
                .for_each(|unit| multiply(&mut means, row(unit, 0)));
            absent.insert(term.clone(), means);
        }
        values.copy_from_slice(&absent[&term]);
        key.iter().for_each(|&(unit, function)| multiply(&mut values, row(unit, function)));
        values.iter().map(|value| value.re).sum()
    };
    keys.map(project).collect()
}
