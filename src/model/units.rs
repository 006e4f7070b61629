//! An expansion as a sum of products over *units*: single inputs, or groups under their joint law.
//!
//! The parts of f that are linear in its parameters are products of one *piece* of each of a few
//! units. A component is Re Σ_k c_k Π_units w_k, where the *wave* w_k is the unit's factors times
//! exp(i k · its phases).

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};
use num_complex::Complex64;

use super::expansion::{Component, Form, Points, Product, harmonics};
use crate::input::Unit;

/// A function of one unit's inputs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Shapes(Product),
    /// An input and one of its raw functions.
    Raw(usize, usize),
}

/// A unit's pieces, and the nodes of its law.
pub(crate) struct Pieces {
    pub(crate) nodes: Points,
    pub(crate) weights: Vec<f64>,
    pieces: Vec<Piece>,
}

/// The product of some units' pieces, and the parameter that multiplies it.
pub(crate) struct Entry {
    /// Units, ascending, each with the position of a piece.
    pub(crate) pieces: Vec<(usize, usize)>,
    pub(crate) parameter: usize,
}

/// Splits a form, and the further products `extra`, whose parameter is `usize::MAX`, over a partition.
pub(crate) fn split(form: &Form, extra: &[Product], partition: &[Unit]) -> (Vec<Pieces>, Vec<Entry>) {
    let (mut owner, used) = (vec![0; form.axes.len()], form.used_inputs());
    let mut units = Vec::new();
    for (position, unit) in partition.iter().enumerate() {
        let inputs = &unit.group.columns;
        inputs.iter().for_each(|&input| owner[input] = position);
        let mut stencils = vec![Vec::new(); form.axes.len()];
        let weights = match &unit.joint {
            Some((rows, weights)) => {
                stencils = unit_points(form, inputs, rows.view()).stencils;
                weights.to_vec()
            }
            None if !used[inputs[0]] => vec![1.0],
            None => {
                let (nodes, weights) = form.axes[inputs[0]].quadrature();
                stencils[inputs[0]] = nodes;
                weights
            }
        };
        units.push(Pieces { nodes: Points { count: weights.len(), stencils }, weights, pieces: Vec::new() });
    }
    let mut known = BTreeMap::new();
    let mut position = |unit: usize, piece: Piece| {
        let pieces = &mut units[unit].pieces;
        let add = |piece: &Piece| {
            pieces.push(piece.clone());
            pieces.len() - 1
        };
        (unit, *known.entry(piece).or_insert_with_key(add))
    };
    let mut entries = Vec::new();
    let products = form.products.iter().zip(1..).chain(extra.iter().map(|product| (product, usize::MAX)));
    // Low shapes first, so that orthonormalising the pieces in order mixes few of them.
    for (product, parameter) in
        products.sorted_by_key(|(product, _)| product.iter().map(|p| p.1 + 2).product::<usize>())
    {
        let parts = product.iter().sorted_by_key(|part| owner[part.0]).chunk_by(|part| owner[part.0]);
        let pieces = parts.into_iter().map(|(unit, part)| position(unit, Piece::Shapes(part.copied().collect())));
        entries.push(Entry { pieces: pieces.collect(), parameter });
    }
    for curve in &form.mains {
        for function in 0..form.axes[curve.input].size() {
            let pieces = vec![position(owner[curve.input], Piece::Raw(curve.input, function))];
            entries.push(Entry { pieces, parameter: curve.start + function });
        }
    }
    (units, entries)
}

/// Rows that hold the given inputs alone.
pub(crate) fn unit_points(form: &Form, inputs: &[usize], rows: ArrayView2<f64>) -> Points {
    let mut stencils = vec![Vec::new(); form.axes.len()];
    for (&input, column) in inputs.iter().zip(rows.columns()) {
        stencils[input] = form.axes[input].locate(column);
    }
    Points { count: rows.nrows(), stencils }
}

impl Pieces {
    /// The constant, then each piece, at points that have stencils for this unit's inputs alone.
    pub(crate) fn table(&self, form: &Form, at: &Points) -> Array2<f64> {
        let (tables, mut table) = (form.tables(at), Array2::ones((1 + self.pieces.len(), at.count)));
        for (piece, row) in self.pieces.iter().zip(table.rows_mut().into_iter().skip(1)) {
            let row = row.into_slice().expect("row-major");
            match *piece {
                Piece::Shapes(ref product) => tables.fill(product, row),
                Piece::Raw(input, function) => {
                    let axis = &form.axes[input];
                    let mut coefficients = vec![0.0; axis.size()];
                    coefficients[function] = 1.0;
                    row.iter_mut()
                        .zip(&at.stencils[input])
                        .for_each(|(value, at)| *value = axis.value(&coefficients, at));
                }
            }
        }
        table
    }
}

/// The c_k of every component, end to end.
pub(crate) fn wave_coefficients(form: &Form, parameters: &[f64]) -> Vec<Complex64> {
    let coefficients = |part: &Component| {
        let profile = &parameters[part.profile.clone()];
        [profile[0].into()].into_iter().chain(profile[1..].chunks(2).map(|pair| Complex64::new(pair[0], -pair[1])))
    };
    form.components.iter().flat_map(coefficients).collect()
}

/// The real and imaginary parts, in turn, of a unit's waves at points that have stencils for its inputs alone.
pub(crate) fn waves(form: &Form, parameters: &[f64], at: &Points) -> Array2<f64> {
    let mut table = Array2::zeros((form.components.iter().map(|part| part.profile.len() + 1).sum(), at.count));
    let mut start = 0;
    for part in &form.components {
        let [amplitude, phase] = form.amplitude_and_phase(part, parameters, at);
        for (point, (amplitude, phase)) in amplitude.into_iter().zip(phase).enumerate() {
            table[[start, point]] = amplitude;
            harmonics(phase, part.profile.len() / 2, |k, cosine, sine| {
                table[[start + 2 * k, point]] = amplitude * cosine;
                table[[start + 2 * k + 1, point]] = amplitude * sine;
            });
        }
        start += part.profile.len() + 1;
    }
    table
}
