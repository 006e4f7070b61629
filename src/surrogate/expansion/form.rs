//! The parts of an expansion, where each finds its coefficients in a flat vector of parameters, and their values.

use std::ops::Range;

use itertools::{Itertools, izip};
use ndarray::{Array2, s};

use crate::{
    Term,
    basis::{Axis, Locations},
    linalg::multiply,
};

/// One of an input's shapes, which are numbered from the one with the most prior variance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Shape {
    pub(crate) input: usize,
    pub(crate) number: usize,
}

/// Shapes of distinct inputs, ascending.
pub(crate) type Product = Vec<Shape>;

pub(crate) fn term_of(product: &Product) -> Term {
    product.iter().map(|shape| shape.input).collect()
}

/// A function of one input, whose raw coefficients begin at `start`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Curve {
    pub(crate) input: usize,
    pub(crate) start: usize,
}

impl Curve {
    #[inline]
    pub(crate) fn values(&self, parameters: &[f64], at: &Locations) -> impl Iterator<Item = f64> {
        at.values(self.input, &parameters[self.start..])
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Component {
    pub(crate) factors: Vec<Curve>,
    pub(crate) phases: Vec<Curve>,
    /// The coefficients of 1, cos u, sin u, cos 2u, sin 2u, ….
    pub(crate) profile: Range<usize>,
}

impl Component {
    /// The product of the factors, over the inputs that are located.
    pub(crate) fn amplitude(&self, parameters: &[f64], at: &Locations) -> Vec<f64> {
        let mut amplitude = vec![1.0; at.count];
        for factor in &self.factors {
            multiply(&mut amplitude, factor.values(parameters, at));
        }
        amplitude
    }

    /// The sum of the phases, over the inputs that are located.
    pub(crate) fn phase(&self, parameters: &[f64], at: &Locations) -> Vec<f64> {
        let mut sums = vec![0.0; at.count];
        add_curves(&self.phases, parameters, at, &mut sums);
        sums
    }

    /// The derivatives of the component in the values of its curves.
    pub(crate) fn partials(&self, parameters: &[f64], at: &Locations) -> Partials {
        let amplitude = self.amplitude(parameters, at);
        let phase = self.phase(parameters, at);
        let profiles = phase.iter().map(|&phase| profile(&parameters[self.profile.clone()], phase)).collect_vec();
        let in_phase = amplitude.iter().zip(&profiles).map(|(amplitude, profile)| amplitude * profile.slope).collect();

        // Each factor's partial is the profile times the factors before it and those after it.
        let factors = self.factors.iter().map(|factor| factor.values(parameters, at).collect_vec()).collect_vec();
        let mut in_factors = vec![vec![1.0; at.count]; factors.len()];
        for later in (1..factors.len()).rev() {
            in_factors[later - 1] = factors[later].iter().zip(&in_factors[later]).map(|(a, b)| a * b).collect();
        }
        let mut before = profiles.iter().map(|profile| profile.value).collect_vec();
        for (partial, factor) in in_factors.iter_mut().zip(&factors) {
            multiply(partial, before.iter().copied());
            multiply(&mut before, factor.iter().copied());
        }
        Partials { amplitude, phase, in_factors, in_phase }
    }
}

/// A component's amplitude and phase at some points, and its derivatives there in each factor and in the phase.
pub(crate) struct Partials {
    pub(crate) amplitude: Vec<f64>,
    pub(crate) phase: Vec<f64>,
    pub(crate) in_factors: Vec<Vec<f64>>,
    pub(crate) in_phase: Vec<f64>,
}

/// Calls `visit(k, cos ku, sin ku)` for k from 1 to `count`.
#[inline]
pub(crate) fn harmonics(phase: f64, count: usize, mut visit: impl FnMut(usize, f64, f64)) {
    if count == 0 {
        return;
    }
    let turn = num_complex::Complex64::cis(phase);
    let mut wave = turn;
    for k in 1..=count {
        visit(k, wave.re, wave.im);
        wave *= turn;
    }
}

struct ProfilePoint {
    value: f64,
    slope: f64,
}

#[inline]
fn profile(coefficients: &[f64], phase: f64) -> ProfilePoint {
    let mut point = ProfilePoint { value: coefficients[0], slope: 0.0 };
    harmonics(phase, coefficients.len() / 2, |k, cosine, sine| {
        let (a, b) = (coefficients[2 * k - 1], coefficients[2 * k]);
        point.value += a * cosine + b * sine;
        point.slope += k as f64 * (b * cosine - a * sine);
    });
    point
}

fn add_curves(curves: &[Curve], parameters: &[f64], at: &Locations, sums: &mut [f64]) {
    for curve in curves {
        for (sum, value) in sums.iter_mut().zip(curve.values(parameters, at)) {
            *sum += value;
        }
    }
}

/// The parameters are f0, then one for each product, and then those that curves and profiles point to.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    /// For each input, shapes × raw coefficients.
    pub(crate) shapes: Vec<Array2<f64>>,
    pub(crate) products: Vec<Product>,
    pub(crate) mains: Vec<Curve>,
    pub(crate) components: Vec<Component>,
}

impl Form {
    /// The position of f0 among the parameters.
    pub(crate) const INTERCEPT: usize = 0;

    /// The positions of the products' coefficients.
    pub(crate) fn product_parameters(&self) -> Range<usize> {
        Self::INTERCEPT + 1..Self::INTERCEPT + 1 + self.products.len()
    }

    /// The number of raw coefficients of a curve of this input.
    pub(crate) fn curve_size(&self, input: usize) -> usize {
        self.shapes[input].ncols()
    }

    fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.mains.iter().chain(self.components.iter().flat_map(|own| own.factors.iter().chain(&own.phases)))
    }

    /// The inputs that f depends on, ascending.
    pub(crate) fn used_inputs(&self) -> Vec<usize> {
        let mut is_used = self.shapes.iter().map(|shapes| shapes.nrows() > 0).collect_vec();
        for curve in self.curves() {
            is_used[curve.input] = true;
        }
        is_used.into_iter().positions(|used| used).collect()
    }

    /// f at each point.
    pub(crate) fn values(&self, parameters: &[f64], at: &Locations) -> Vec<f64> {
        let mut sums = self.values_without_products(parameters, at);
        if !self.products.is_empty() {
            let tables = self.shape_tables(at);
            let mut values = vec![0.0; at.count];
            for (product, &coefficient) in self.products.iter().zip(&parameters[self.product_parameters()]) {
                tables.fill(product, &mut values);
                for (sum, value) in sums.iter_mut().zip(&values) {
                    *sum += coefficient * value;
                }
            }
        }
        sums
    }

    pub(super) fn values_without_products(&self, parameters: &[f64], at: &Locations) -> Vec<f64> {
        let mut sums = vec![parameters[Self::INTERCEPT]; at.count];
        add_curves(&self.mains, parameters, at, &mut sums);
        self.add_components(parameters, at, &mut sums);
        sums
    }

    /// The sum of the components alone.
    pub(crate) fn component_values(&self, parameters: &[f64], at: &Locations) -> Vec<f64> {
        let mut sums = vec![0.0; at.count];
        self.add_components(parameters, at, &mut sums);
        sums
    }

    fn add_components(&self, parameters: &[f64], at: &Locations, sums: &mut [f64]) {
        for component in &self.components {
            let amplitude = component.amplitude(parameters, at);
            let phase = component.phase(parameters, at);
            for (sum, amplitude, phase) in izip!(&mut *sums, amplitude, phase) {
                *sum += amplitude * profile(&parameters[component.profile.clone()], phase).value;
            }
        }
    }

    pub(crate) fn shape_tables(&self, at: &Locations) -> ShapeTables {
        ShapeTables(self.shapes.iter().enumerate().map(|(input, shapes)| at.table(input, shapes.view())).collect())
    }

    /// Products × points.
    pub(super) fn product_table(&self, at: &Locations) -> Array2<f64> {
        let tables = self.shape_tables(at);
        let mut table = Array2::zeros((self.products.len(), at.count));
        for (product, values) in self.products.iter().zip(table.rows_mut()) {
            tables.fill(product, values.into_slice().expect("row-major"));
        }
        table
    }

    /// Keeps of each input's shapes those that the products, or the `extra` ones, use.
    pub(crate) fn trim_shapes(&mut self, extra: &[Product]) {
        let mut counts = vec![0; self.shapes.len()];
        for shape in self.products.iter().chain(extra).flatten() {
            counts[shape.input] = counts[shape.input].max(shape.number + 1);
        }
        for (shapes, count) in self.shapes.iter_mut().zip(counts) {
            *shapes = shapes.slice(s![..count, ..]).to_owned();
        }
    }

    /// Whether a loaded form indexes nothing outside these axes and this many parameters.
    pub(super) fn is_sound(&self, axes: &[Axis], parameters: usize) -> bool {
        let is_known = |shape: &Shape| self.shapes.get(shape.input).is_some_and(|all| shape.number < all.nrows());
        let fits = |curve: &Curve| {
            axes.get(curve.input).is_some_and(|axis| curve.start.saturating_add(axis.size()) <= parameters)
        };
        self.shapes.len() == axes.len()
            && self.shapes.iter().zip(axes).all(|(shapes, axis)| shapes.ncols() == axis.size())
            && self.product_parameters().end <= parameters
            && self.products.iter().all(|product| !product.is_empty() && product.iter().all(is_known))
            && self.curves().all(fits)
            && self.components.iter().all(|own| own.profile.end <= parameters && own.profile.len() % 2 == 1)
    }
}

/// For each input, its shapes × points.
pub(crate) struct ShapeTables(Vec<Array2<f64>>);

impl ShapeTables {
    #[inline]
    pub(super) fn values(&self, shape: Shape) -> &[f64] {
        let table = &self.0[shape.input];
        &table.as_slice().expect("row-major")[shape.number * table.ncols()..][..table.ncols()]
    }

    /// Writes a product's values.
    #[inline]
    pub(crate) fn fill(&self, product: &[Shape], values: &mut [f64]) {
        let (&first, others) = product.split_first().expect("products are not empty");
        values.copy_from_slice(self.values(first));
        for &shape in others {
            multiply(values, self.values(shape).iter().copied());
        }
    }
}
