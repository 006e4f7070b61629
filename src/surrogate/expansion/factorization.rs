//! An expansion as a sum of products over the variables, which is all that an exact integral needs to know of it.
//!
//! f = constant + Σ_entries coefficient · Π pieces + Re Σ_k c_k Π_variables w_k
//!
//! A *piece* is a fixed function of one variable. A *wave* w_k is the variable's factors in a component, times
//! exp(i k · its phases).

use std::collections::BTreeMap;

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, s};
use num_complex::Complex64;

use super::{Component, Expansion, Form, Product, harmonics};
use crate::{basis::Locations, data::Variable};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Shapes(Product),
    Raw { input: usize, function: usize },
}

/// One variable's pieces, and the quadrature of its law.
pub(crate) struct Marginal<'a> {
    pub(crate) nodes: Locations<'a>,
    pub(crate) weights: Vec<f64>,
    inputs: Vec<usize>,
    pieces: Vec<Piece>,
}

/// A product of pieces.
pub(crate) struct Entry {
    /// Variables, ascending, each with a row of its [`Factorization::pieces`].
    pub(crate) pieces: Vec<(usize, usize)>,
    /// `None` for a product of the span, whose coefficient is zero.
    parameter: Option<usize>,
}

pub(crate) struct Factorization<'a> {
    expansion: &'a Expansion,
    /// One for each variable.
    pub(crate) marginals: Vec<Marginal<'a>>,
    pub(crate) entries: Vec<Entry>,
}

impl<'a> Marginal<'a> {
    fn new(expansion: &'a Expansion, variable: &Variable, used_inputs: &[usize]) -> Self {
        let axes = &expansion.axes;
        let inputs = variable.group.columns.clone();
        let (nodes, weights) = match &variable.joint {
            Some(joint) => (Locations::of_columns(axes, joint.rows.view(), &inputs), joint.weights.clone()),
            None if used_inputs.contains(&inputs[0]) => {
                let quadrature = axes[inputs[0]].quadrature();
                let mut nodes = Locations::empty(axes, quadrature.weights.len());
                nodes.stencils[inputs[0]] = quadrature.nodes;
                (nodes, quadrature.weights)
            }
            None => (Locations::empty(axes, 1), vec![1.0]),
        };
        Self { nodes, weights, inputs, pieces: Vec::new() }
    }

    /// Rows that hold this variable's inputs alone.
    pub(crate) fn locate(&self, rows: ArrayView2<f64>) -> Locations<'a> {
        Locations::of_columns(self.nodes.axes, rows, &self.inputs)
    }
}

impl<'a> Factorization<'a> {
    pub(super) fn new(expansion: &'a Expansion, variables: &[Variable]) -> Self {
        let form = &expansion.form;
        let used_inputs = form.used_inputs();
        let mut marginals = variables.iter().map(|own| Marginal::new(expansion, own, &used_inputs)).collect_vec();
        let variable_of = Variable::owners(variables);
        let mut rows = BTreeMap::new();
        let mut register = |variable: usize, piece: Piece| {
            let pieces = &mut marginals[variable].pieces;
            let row = rows.entry(piece).or_insert_with_key(|piece| {
                pieces.push(piece.clone());
                // The constant comes before the pieces.
                pieces.len()
            });
            (variable, *row)
        };

        let fitted = form.products.iter().zip(form.product_parameters().map(Some));
        let products = fitted.chain(expansion.span.iter().map(|product| (product, None)));
        // Low shapes first, so that orthonormalising the pieces in order mixes few of them.
        let roughness = |product: &Product| product.iter().map(|shape| shape.number + 2).product::<usize>();
        let mut entries = Vec::new();
        for (product, parameter) in products.sorted_by_key(|(product, _)| roughness(product)) {
            let shapes = product.iter().copied().sorted_by_key(|shape| variable_of[shape.input]);
            let mut pieces = Vec::new();
            for (variable, shapes) in &shapes.chunk_by(|shape| variable_of[shape.input]) {
                pieces.push(register(variable, Piece::Shapes(shapes.collect())));
            }
            entries.push(Entry { pieces, parameter });
        }
        for main in &form.mains {
            for function in 0..form.curve_size(main.input) {
                let piece = register(variable_of[main.input], Piece::Raw { input: main.input, function });
                entries.push(Entry { pieces: vec![piece], parameter: Some(main.start + function) });
            }
        }
        Self { expansion, marginals, entries }
    }

    pub(crate) fn draw_count(&self) -> usize {
        self.expansion.deviations.nrows()
    }

    /// An entry's coefficient: its posterior mean, and then each draw's deviation from that.
    pub(crate) fn coefficients(&self, entry: &Entry) -> Array1<f64> {
        let mut coefficients = Array1::zeros(1 + self.draw_count());
        if let Some(parameter) = entry.parameter {
            coefficients[0] = self.expansion.parameters[parameter];
            coefficients.slice_mut(s![1..]).assign(&self.expansion.deviations.column(parameter).mapv(f64::from));
        }
        coefficients
    }

    /// The constant and then each piece of a variable, at points where that variable alone is located.
    pub(crate) fn pieces(&self, variable: usize, at: &Locations) -> Array2<f64> {
        let pieces = &self.marginals[variable].pieces;
        let shapes = self.expansion.form.shape_tables(at);
        let mut table = Array2::ones((1 + pieces.len(), at.count));
        for (piece, mut row) in pieces.iter().zip(table.rows_mut().into_iter().skip(1)) {
            match *piece {
                Piece::Shapes(ref product) => shapes.fill(product, row.into_slice().expect("row-major")),
                Piece::Raw { input, function } => {
                    row.assign(&Array1::from_iter(at.values(input, &at.axes[input].raw_function(function))));
                }
            }
        }
        table
    }

    /// The waves of the posterior mean.
    pub(crate) fn waves(&self) -> Waves<'a> {
        Waves { form: &self.expansion.form, parameters: self.expansion.parameters.clone() }
    }

    /// The waves, moved by [`STEP`](super::STEP) towards each draw. There are none without components.
    pub(crate) fn nudged_waves(&self) -> Vec<Waves<'a>> {
        let Expansion { form, deviations, .. } = self.expansion;
        if form.components.is_empty() {
            return Vec::new();
        }
        deviations.rows().into_iter().map(|row| Waves { form, parameters: self.expansion.nudged(row) }).collect()
    }
}

/// The waves of all components, end to end.
pub(crate) struct Waves<'a> {
    form: &'a Form,
    parameters: Vec<f64>,
}

impl Waves<'_> {
    /// The c_k.
    pub(crate) fn coefficients(&self) -> Vec<Complex64> {
        let of_component = |component: &Component| {
            let (&constant, harmonics) = self.parameters[component.profile.clone()].split_first().expect("odd length");
            let harmonics = harmonics.iter().tuples().map(|(&cosine, &sine)| Complex64::new(cosine, -sine));
            [Complex64::from(constant)].into_iter().chain(harmonics)
        };
        self.form.components.iter().flat_map(of_component).collect()
    }

    /// The real and imaginary parts, in turn, of a variable's waves at points where it alone is located.
    pub(crate) fn table(&self, at: &Locations) -> Array2<f64> {
        let rows = |component: &Component| component.profile.len() + 1;
        let mut table = Array2::zeros((self.form.components.iter().map(rows).sum(), at.count));
        let mut start = 0;
        for component in &self.form.components {
            let amplitude = component.amplitude(&self.parameters, at);
            let phase = component.phase(&self.parameters, at);
            for (point, amplitude, phase) in izip!(0.., amplitude, phase) {
                table[[start, point]] = amplitude;
                harmonics(phase, component.profile.len() / 2, |k, cosine, sine| {
                    table[[start + 2 * k, point]] = amplitude * cosine;
                    table[[start + 2 * k + 1, point]] = amplitude * sine;
                });
            }
            start += rows(component);
        }
        table
    }
}
