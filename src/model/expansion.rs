//! The function that `fit` returns, for one output:
//!
//! f(x) = f0 + Σ_a f_a(x_a) + Σ_p β_p Π_{(a,k) ∈ p} φ_ak(x_a) + Σ_c Π_a q_ca(x_a) · h_c(Σ_a u_ca(x_a))
//!
//! that is, main effects, products of fixed *shapes* φ, and a few *components* with *factors* q,
//! *phases* u and a trigonometric *profile* h. Every part is a sum of products of functions of one
//! input, so it integrates exactly. A [`Form`] says where each coefficient is in a flat vector of
//! parameters.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};

use crate::input::axis::{Axis, Stencil};

/// The inputs of a product, each with one of its shapes.
pub(crate) type Product = Vec<(usize, usize)>;

/// The step of the finite differences that linearise f in its parameters.
pub(crate) const STEP: f64 = 1e-4;

/// A function of one input, whose raw coefficients begin at `start`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    pub(crate) input: usize,
    pub(crate) start: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Component {
    pub(crate) factors: Vec<Curve>,
    pub(crate) phases: Vec<Curve>,
    /// The coefficients of 1, cos u, sin u, cos 2u, sin 2u, ….
    pub(crate) profile: Range<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Form {
    pub(crate) axes: Vec<Axis>,
    /// For each input, shapes × raw coefficients.
    pub(crate) shapes: Vec<Array2<f64>>,
    /// Parameter 0 is f0, and parameter 1 + p multiplies product p.
    pub(crate) products: Vec<Product>,
    pub(crate) mains: Vec<Curve>,
    pub(crate) components: Vec<Component>,
}

/// Points, as one list of stencils for each input. An input that is not needed may have none.
pub(crate) struct Points {
    pub(crate) count: usize,
    pub(crate) stencils: Vec<Vec<Stencil>>,
}

/// Calls `visit(k, cos ku, sin ku)` for k from 1 to `count`.
#[inline]
pub(crate) fn harmonics(phase: f64, count: usize, mut visit: impl FnMut(usize, f64, f64)) {
    let (sine, cosine) = if count > 0 { phase.sin_cos() } else { (0.0, 1.0) };
    let (mut real, mut imaginary) = (cosine, sine);
    for k in 1..=count {
        visit(k, real, imaginary);
        (real, imaginary) = (real * cosine - imaginary * sine, real * sine + imaginary * cosine);
    }
}

/// A profile's value and slope.
pub(crate) fn profile(coefficients: &[f64], phase: f64) -> (f64, f64) {
    let (mut value, mut slope) = (coefficients[0], 0.0);
    harmonics(phase, coefficients.len() / 2, |k, cosine, sine| {
        let (a, b) = (coefficients[2 * k - 1], coefficients[2 * k]);
        value += a * cosine + b * sine;
        slope += k as f64 * (b * cosine - a * sine);
    });
    (value, slope)
}

impl Form {
    pub(crate) fn curves(&self) -> impl Iterator<Item = &Curve> {
        self.mains.iter().chain(self.components.iter().flat_map(|part| part.factors.iter().chain(&part.phases)))
    }

    /// A curve's values at stencils of its input.
    pub(crate) fn trace<'a>(
        &'a self,
        curve: &Curve,
        parameters: &'a [f64],
        stencils: &'a [Stencil],
    ) -> impl Iterator<Item = f64> + use<'a> {
        let (axis, coefficients) = (&self.axes[curve.input], &parameters[curve.start..]);
        stencils.iter().map(move |at| axis.value(coefficients, at))
    }

    /// The product of a component's factors and the sum of its phases, over the inputs that have stencils.
    pub(crate) fn amplitude_and_phase(&self, part: &Component, parameters: &[f64], at: &Points) -> [Vec<f64>; 2] {
        let (mut amplitude, mut phase) = (vec![1.0; at.count], vec![0.0; at.count]);
        for curve in &part.factors {
            amplitude
                .iter_mut()
                .zip(self.trace(curve, parameters, &at.stencils[curve.input]))
                .for_each(|(a, q)| *a *= q);
        }
        for curve in &part.phases {
            phase.iter_mut().zip(self.trace(curve, parameters, &at.stencils[curve.input])).for_each(|(p, u)| *p += u);
        }
        [amplitude, phase]
    }

    /// Adds the components' values to `sums`.
    pub(crate) fn add_components(&self, parameters: &[f64], at: &Points, sums: &mut [f64]) {
        for part in &self.components {
            let [amplitude, phase] = self.amplitude_and_phase(part, parameters, at);
            for ((sum, amplitude), phase) in sums.iter_mut().zip(amplitude).zip(phase) {
                *sum += amplitude * profile(&parameters[part.profile.clone()], phase).0;
            }
        }
    }

    /// Adds everything but the products to `sums`.
    pub(crate) fn add_curves(&self, parameters: &[f64], at: &Points, sums: &mut [f64]) {
        sums.iter_mut().for_each(|sum| *sum += parameters[0]);
        for curve in &self.mains {
            sums.iter_mut().zip(self.trace(curve, parameters, &at.stencils[curve.input])).for_each(|(s, f)| *s += f);
        }
        self.add_components(parameters, at, sums);
    }

    pub(crate) fn values(&self, parameters: &[f64], at: &Points) -> Vec<f64> {
        let mut sums = vec![0.0; at.count];
        self.add_curves(parameters, at, &mut sums);
        if !self.products.is_empty() {
            let (tables, mut feature) = (self.tables(at), vec![0.0; at.count]);
            for (product, &coefficient) in self.products.iter().zip(&parameters[1..]) {
                tables.fill(product, &mut feature);
                sums.iter_mut().zip(&feature).for_each(|(sum, feature)| *sum += coefficient * feature);
            }
        }
        sums
    }

    pub(crate) fn tables(&self, at: &Points) -> Tables {
        let inputs = self.axes.iter().zip(&self.shapes).zip(&at.stencils);
        Tables(inputs.map(|((axis, shapes), stencils)| axis.table(shapes.view(), stencils)).collect())
    }

    /// Keeps of each input's shapes those that the products, or the `extra` ones, use.
    pub(crate) fn trim_shapes(&mut self, extra: &[Product]) {
        let mut counts = vec![0; self.axes.len()];
        for &(input, shape) in self.products.iter().chain(extra).flatten() {
            counts[input] = counts[input].max(shape + 1);
        }
        for (shapes, count) in self.shapes.iter_mut().zip(counts) {
            *shapes = shapes.slice(s![..count, ..]).to_owned();
        }
    }

    /// Makes input a input `numbers[a]`, here and in the `extra` products.
    pub(crate) fn renumber(&mut self, numbers: &[usize], extra: &mut [Product]) {
        let order = (0..numbers.len()).sorted_by_key(|&input| numbers[input]);
        (self.axes, self.shapes) = order.map(|input| (self.axes[input].clone(), self.shapes[input].clone())).unzip();
        let inner = self.components.iter_mut().flat_map(|part| part.factors.iter_mut().chain(&mut part.phases));
        self.mains.iter_mut().chain(inner).for_each(|curve| curve.input = numbers[curve.input]);
        for product in self.products.iter_mut().chain(extra) {
            product.iter_mut().for_each(|part| part.0 = numbers[part.0]);
            product.sort_unstable();
        }
    }

    /// Which inputs f depends on.
    pub(crate) fn used_inputs(&self) -> Vec<bool> {
        let mut used: Vec<bool> = self.shapes.iter().map(|shapes| shapes.nrows() > 0).collect();
        self.curves().for_each(|curve| used[curve.input] = true);
        used
    }

    /// The rows of a table, for the inputs that are `wanted`.
    pub(crate) fn locate(&self, x: ArrayView2<f64>, wanted: &[bool]) -> Points {
        let column = |(input, axis): (usize, &Axis)| match wanted[input] {
            true => axis.locate(x.column(input)),
            false => Vec::new(),
        };
        Points { count: x.nrows(), stencils: self.axes.iter().enumerate().map(column).collect() }
    }

    /// Whether a loaded form indexes nothing outside this many parameters.
    pub(crate) fn is_sound(&self, parameters: usize) -> bool {
        let shapes = self.shapes.len() == self.axes.len()
            && self.shapes.iter().zip(&self.axes).all(|(shapes, axis)| shapes.ncols() == axis.size());
        let known = |&(input, shape): &(usize, usize)| self.shapes.get(input).is_some_and(|all| shape < all.nrows());
        let fits = |curve: &Curve| {
            self.axes.get(curve.input).is_some_and(|axis| curve.start.saturating_add(axis.size()) <= parameters)
        };
        shapes
            && self.products.len() < parameters
            && self.products.iter().all(|product| !product.is_empty() && product.iter().all(known))
            && self.curves().all(fits)
            && self.components.iter().all(|part| part.profile.end <= parameters && part.profile.len() % 2 == 1)
    }
}

/// For each input, its shapes × points.
pub(crate) struct Tables(Vec<Array2<f64>>);

impl Tables {
    /// Writes a product's values.
    #[inline]
    pub(crate) fn fill(&self, product: &[(usize, usize)], values: &mut [f64]) {
        let count = values.len();
        let mut rows = product
            .iter()
            .map(|&(input, shape)| &self.0[input].as_slice().expect("row-major")[shape * count..][..count]);
        values.copy_from_slice(rows.next().expect("products are not empty"));
        rows.for_each(|row| values.iter_mut().zip(row).for_each(|(value, factor)| *value *= factor));
    }
}

/// A form with the posterior of its parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Expansion {
    pub(crate) form: Form,
    pub(crate) parameters: Vec<f64>,
    /// Posterior draws less the mean, one a row.
    pub(crate) deviations: Array2<f32>,
}

impl Expansion {
    /// Zero, give or take a constant of this variance.
    pub(crate) fn constant(axes: Vec<Axis>, variance: f64) -> Self {
        let shapes = axes.iter().map(|axis| Array2::zeros((0, axis.size()))).collect();
        let form = Form { axes, shapes, products: Vec::new(), mains: Vec::new(), components: Vec::new() };
        Self { form, parameters: vec![0.0], deviations: Array2::from_elem((1, 1), variance.sqrt() as f32) }
    }

    /// The parameters, moved by [`STEP`] times each deviation.
    pub(crate) fn nudged(&self) -> Vec<Vec<f64>> {
        let nudge = |row: ndarray::ArrayView1<f32>| {
            self.parameters.iter().zip(row).map(|(mean, &deviation)| mean + STEP * f64::from(deviation)).collect()
        };
        self.deviations.rows().into_iter().map(nudge).collect()
    }

    /// The root of the posterior's mean square about `mean`, for anything linear in f.
    pub(crate) fn spread(mean: &[f64], nudged: impl ExactSizeIterator<Item = Vec<f64>>) -> Vec<f64> {
        let (mut squares, draws) = (vec![0.0; mean.len()], nudged.len().max(1) as f64);
        for values in nudged {
            squares.iter_mut().zip(values).zip(mean).for_each(|((sum, value), mean)| *sum += (value - mean).powi(2));
        }
        squares.into_iter().map(|sum| (sum / draws).sqrt() / STEP).collect()
    }

    /// The posterior standard deviation of f at the points, given [`Self::nudged`].
    pub(crate) fn deviation(&self, nudged: &[Vec<f64>], at: &Points) -> Vec<f64> {
        let (form, tables) = (&self.form, self.form.tables(at));
        let mut features = Array2::zeros((form.products.len(), at.count));
        for (product, values) in form.products.iter().zip(features.rows_mut()) {
            tables.fill(product, values.into_slice().expect("row-major"));
        }
        let steps = self.deviations.slice(s![.., 1..=form.products.len()]).mapv(|value| STEP * f64::from(value));
        let moves = crate::linalg::product(steps.view(), features.view());
        let curves = |parameters: &[f64], mut sums: Vec<f64>| {
            form.add_curves(parameters, at, &mut sums);
            sums
        };
        let draws = nudged.iter().zip(moves.rows()).map(|(parameters, moved)| curves(parameters, moved.to_vec()));
        Self::spread(&curves(&self.parameters, vec![0.0; at.count]), draws)
    }
}
