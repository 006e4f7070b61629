//! The *raw basis* of an axis, in which every function of its input is held.
//!
//! It is the cubic B-splines on even knots in the position s, then one function for each jump or kink. For a category
//! it is the levels' indicators, and three unused functions so that any stencil has four. Either way the leading functions sum to 1.
//!
//! Saved models hold coefficients in this basis, so its values, beyond \[0, 1\] too, are part of the file format.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2};

use super::Axis;

/// A feature that splines would blur.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Break {
    /// Rises from 0 to 1 between the two runs that bracket the jump.
    Jump {
        from: f64,
        to: f64,
    },
    Kink {
        at: f64,
    },
}

impl Break {
    #[inline]
    pub(crate) fn value(self, position: f64) -> f64 {
        match self {
            Self::Jump { from, to } => ((position - from) / (to - from)).clamp(0.0, 1.0),
            Self::Kink { at } => (position - at).abs(),
        }
    }

    fn slope(self, position: f64) -> f64 {
        match self {
            // Its ramp only stands for not knowing where between two runs it lies.
            Self::Jump { .. } => 0.0,
            Self::Kink { at } => (position - at).signum(),
        }
    }
}

/// The raw basis at one position: the four functions from `first` on are the splines that are not zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stencil {
    pub(crate) first: usize,
    pub(crate) weights: [f64; 4],
    /// Drawn back towards \[0, 1\] if it was beyond.
    pub(crate) position: f64,
}

/// The four splines that are not zero, at the share `t` of the way through an interval.
#[inline]
fn spline_values(t: f64) -> [f64; 4] {
    let u = 1.0 - t;
    let middle = |t: f64| (0.5 * t - 1.0) * t * t + 2.0 / 3.0;
    [u * u * u * (1.0 / 6.0), middle(t), middle(u), t * t * t * (1.0 / 6.0)]
}

#[inline]
fn spline_slopes(t: f64) -> [f64; 4] {
    let u = 1.0 - t;
    [-u * u / 2.0, (1.5 * t - 2.0) * t, (2.0 - 1.5 * u) * u, t * t / 2.0]
}

impl Axis {
    /// The number of leading raw functions, which sum to 1.
    pub(crate) fn splines(&self) -> usize {
        self.intervals + 3
    }

    /// The number of raw functions.
    pub(crate) fn size(&self) -> usize {
        self.splines() + self.breaks.len()
    }

    /// The raw coefficients of one raw function.
    pub(crate) fn raw_function(&self, function: usize) -> Vec<f64> {
        (0..self.size()).map(|other| f64::from(other == function)).collect()
    }

    /// The interval of a position within \[0, 1\], and the share of the way through it.
    #[inline]
    fn interval(&self, position: f64) -> (usize, f64) {
        let knots = position * self.intervals as f64;
        let interval = (knots as u32).min(self.intervals as u32 - 1);
        (interval as usize, knots - f64::from(interval))
    }

    /// How far along their tangents functions have gone, at this distance beyond \[0, 1\].
    fn level_off(&self, distance: f64) -> f64 {
        self.reach * (distance / self.reach).tanh()
    }

    #[inline]
    pub(crate) fn stencil(&self, position: f64) -> Stencil {
        if self.is_categorical() {
            return Stencil { first: position as usize, weights: [1.0, 0.0, 0.0, 0.0], position };
        }
        let inside = position.clamp(0.0, 1.0);
        let (first, t) = self.interval(inside);
        let mut weights = spline_values(t);
        let mut beyond = position - inside;
        if beyond != 0.0 {
            beyond = self.level_off(beyond);
            for (weight, slope) in weights.iter_mut().zip(spline_slopes(t)) {
                *weight += beyond * self.intervals as f64 * slope;
            }
        }
        Stencil { first, weights, position: inside + beyond }
    }

    /// The stencils of values in the input's own units.
    pub(super) fn locate(&self, values: ArrayView1<f64>) -> Vec<Stencil> {
        values.iter().map(|&value| self.stencil(self.position(value))).collect()
    }

    /// The function with these raw coefficients.
    #[inline]
    pub(crate) fn value(&self, coefficients: &[f64], at: &Stencil) -> f64 {
        let near = &coefficients[at.first..at.first + 4];
        let weights = at.weights;
        let mut sum = (near[0] * weights[0] + near[1] * weights[1]) + (near[2] * weights[2] + near[3] * weights[3]);
        for (index, feature) in self.breaks.iter().enumerate() {
            sum += coefficients[self.splines() + index] * feature.value(at.position);
        }
        sum
    }

    /// The derivative in x of the function with these raw coefficients. It is zero for a category, and leaves jumps out.
    pub(crate) fn derivative(&self, coefficients: &[f64], x: f64) -> f64 {
        let position = self.position(x);
        let inside = position.clamp(0.0, 1.0);
        let (first, t) = self.interval(inside);
        let beyond = self.level_off(position - inside);
        let in_t: f64 = coefficients[first..].iter().zip(spline_slopes(t)).map(|(c, slope)| c * slope).sum();
        let mut in_position = in_t * self.intervals as f64;
        for (feature, coefficient) in self.breaks.iter().zip(&coefficients[self.splines()..]) {
            in_position += coefficient * feature.slope(inside + beyond);
        }
        in_position * (1.0 - (beyond / self.reach).powi(2)) * self.scale.slope(x)
    }

    /// The raw functions that are not zero at a point, with their values.
    pub(crate) fn entries(&self, at: &Stencil) -> impl Iterator<Item = (usize, f64)> {
        let breaks = self.breaks.iter().map(|feature| feature.value(at.position));
        (at.first..).zip(at.weights).chain((self.splines()..).zip(breaks))
    }

    /// Functions × points, from functions × raw coefficients.
    pub(super) fn table(&self, functions: ArrayView2<f64>, points: &[Stencil]) -> Array2<f64> {
        let mut values = Vec::with_capacity(functions.nrows() * points.len());
        for function in functions.rows() {
            let coefficients = function.to_slice().expect("row-major");
            values.extend(points.iter().map(|at| self.value(coefficients, at)));
        }
        Array2::from_shape_vec((functions.nrows(), points.len()), values).expect("one value a pair")
    }

    /// The raw coefficients of the spline that follows a smooth function of s to fourth order.
    pub(crate) fn interpolate(&self, function: impl Fn(f64) -> f64) -> Vec<f64> {
        let values = (0..self.splines() + 2).map(|knot| function((knot as f64 - 2.0) / self.intervals as f64));
        let coefficients = values.tuple_windows().map(|(left, value, right)| (8.0 * value - left - right) / 6.0);
        coefficients.chain(self.breaks.iter().map(|_| 0.0)).collect()
    }
}
