//! The kernel Σ_k τ_k e_k(z_1, …, z_d) and its derivatives, where z_a is one input's kernel and e_k
//! the elementary symmetric polynomial of order k. It sums over all terms without listing any.
//!
//! Each z_a is a covariance in the raw basis between two sparse stencils, so an entry costs four products.

use std::array::from_fn;

use itertools::Itertools;
use ndarray::Array2;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::input::axis::{Axis, Stencil};

/// The highest order of any term that the kernel holds.
pub(super) const ORDERS: usize = 7;
const WIDTH: usize = 16;
/// Gradients are summed in this many fixed parts, whatever the number of threads.
const PARTS: usize = 8;

type Lanes = [f64; WIDTH];

pub(super) struct Factor<'a> {
    pub(super) axis: &'a Axis,
    pub(super) stencils: &'a [Stencil],
    pub(super) covariance: Array2<f64>,
}

pub(super) struct OrderKernel<'a> {
    pub(super) factors: Vec<Factor<'a>>,
    /// τ_1 first.
    pub(super) weights: [f64; ORDERS],
    pub(super) rows: usize,
}

#[inline(always)]
fn add_scaled(sum: &Lanes, scale: f64, values: &Lanes) -> Lanes {
    let mut result = *sum;
    for lane in 0..WIDTH {
        result[lane] += scale * values[lane];
    }
    result
}

#[inline(always)]
fn add_product(sum: &Lanes, a: &Lanes, b: &Lanes) -> Lanes {
    let mut result = *sum;
    for lane in 0..WIDTH {
        result[lane] += a[lane] * b[lane];
    }
    result
}

/// [`WIDTH`] columns of the kernel from `start` on, and the rows from there down.
struct Strip<'a> {
    kernel: &'a OrderKernel<'a>,
    start: usize,
    /// For each input and raw function, its covariance with each column.
    covariances: Vec<Vec<Lanes>>,
    /// Each input's z in the current row.
    singles: Vec<Lanes>,
}

impl<'a> Strip<'a> {
    fn new(kernel: &'a OrderKernel, start: usize) -> Self {
        let covariances = |factor: &Factor| {
            let mut lanes = vec![[0.0; WIDTH]; factor.axis.size()];
            for (lane, at) in factor.stencils[start..].iter().take(WIDTH).enumerate() {
                for (sums, row) in lanes.iter_mut().zip(factor.covariance.rows()) {
                    sums[lane] = factor.axis.value(row.to_slice().expect("row-major"), at);
                }
            }
            lanes
        };
        let singles = vec![[0.0; WIDTH]; kernel.factors.len()];
        Self { kernel, start, covariances: kernel.factors.iter().map(covariances).collect(), singles }
    }

    /// e_1 to e_ORDERS in one row.
    #[inline(always)]
    fn polynomials(&mut self, row: usize) -> [Lanes; ORDERS] {
        let mut sums = [[0.0; WIDTH]; ORDERS];
        for ((factor, lanes), single) in self.kernel.factors.iter().zip(&self.covariances).zip(&mut self.singles) {
            let (at, mut z) = (&factor.stencils[row], [0.0; WIDTH]);
            for k in 0..4 {
                z = add_scaled(&z, at.weights[k], &lanes[at.first + k]);
            }
            for (feature, lanes) in factor.axis.breaks.iter().zip(&lanes[factor.axis.splines()..]) {
                z = add_scaled(&z, feature.value(at.position), lanes);
            }
            for order in (1..ORDERS).rev() {
                sums[order] = add_product(&sums[order], &z, &sums[order - 1]);
            }
            sums[0] = add_scaled(&sums[0], 1.0, &z);
            *single = z;
        }
        sums
    }
}

impl WithSimd for Strip<'_> {
    type Output = Vec<Lanes>;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, _: S) -> Vec<Lanes> {
        let mut values = vec![[0.0; WIDTH]; self.kernel.rows - self.start];
        for (row, sum) in (self.start..).zip(&mut values) {
            let polynomials = self.polynomials(row);
            for (weight, polynomial) in self.kernel.weights.iter().zip(&polynomials) {
                *sum = add_scaled(sum, *weight, polynomial);
            }
        }
        values
    }
}

/// Derivatives in each τ_k and in each input's covariance.
pub(super) struct Gradient {
    pub(super) weights: [f64; ORDERS],
    pub(super) covariances: Vec<Array2<f64>>,
}

struct Backward<'a>(Strip<'a>, &'a Array2<f64>, &'a mut Gradient);

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self(mut strip, in_kernel, gradient) = self;
        let (kernel, start) = (strip.kernel, strip.start);
        let width = WIDTH.min(kernel.rows - start);
        let mut in_lanes = strip.covariances.iter().map(|lanes| vec![[0.0; WIDTH]; lanes.len()]).collect_vec();
        let mut in_weights = [[0.0; WIDTH]; ORDERS];
        for row in start..kernel.rows {
            let mut given = [0.0; WIDTH];
            given[..width]
                .copy_from_slice(&in_kernel.as_slice().expect("row-major")[row * kernel.rows + start..][..width]);
            // Rows below the diagonal block stand for their mirror images too.
            let given = add_scaled(&given, f64::from(row >= start + WIDTH), &given);
            let sums = strip.polynomials(row);
            // ∂/∂z_a is Σ_j c_j (−z_a)^j, with c_j = Σ_k τ_k e_(k−1−j).
            let mut coefficients = [[0.0; WIDTH]; ORDERS];
            for j in 0..ORDERS {
                in_weights[j] = add_product(&in_weights[j], &given, &sums[j]);
                let mut sum = [kernel.weights[j]; WIDTH];
                for k in j + 1..ORDERS {
                    sum = add_scaled(&sum, kernel.weights[k], &sums[k - 1 - j]);
                }
                coefficients[j] =
                    add_scaled(&[0.0; WIDTH], (-1f64).powi(j as i32), &add_product(&[0.0; WIDTH], &sum, &given));
            }
            for ((factor, lanes), z) in kernel.factors.iter().zip(&mut in_lanes).zip(&strip.singles) {
                let (at, mut slope) = (&factor.stencils[row], coefficients[ORDERS - 1]);
                for j in (0..ORDERS - 1).rev() {
                    slope = add_product(&coefficients[j], &slope, z);
                }
                for k in 0..4 {
                    lanes[at.first + k] = add_scaled(&lanes[at.first + k], at.weights[k], &slope);
                }
                for (feature, sum) in factor.axis.breaks.iter().zip(&mut lanes[factor.axis.splines()..]) {
                    *sum = add_scaled(sum, feature.value(at.position), &slope);
                }
            }
        }
        gradient.weights.iter_mut().zip(in_weights).for_each(|(sum, lanes)| *sum += lanes.iter().sum::<f64>());
        for ((factor, lanes), sums) in kernel.factors.iter().zip(&in_lanes).zip(&mut gradient.covariances) {
            for (lane, at) in factor.stencils[start..][..width].iter().enumerate() {
                for (function, value) in factor.axis.entries(at) {
                    let sums = sums.row_mut(function).into_slice().expect("row-major");
                    sums.iter_mut().zip(lanes).for_each(|(sum, lanes)| *sum += value * lanes[lane]);
                }
            }
        }
    }
}

impl OrderKernel<'_> {
    /// The kernel's upper triangle, and the blocks on its diagonal in full.
    pub(super) fn upper_triangle(&self) -> Array2<f64> {
        let mut matrix = Array2::zeros((self.rows, self.rows));
        let strips = matrix.axis_chunks_iter_mut(ndarray::Axis(0), WIDTH).into_par_iter().with_max_len(1).enumerate();
        strips.for_each(|(index, mut rows)| {
            let values = Arch::new().dispatch(Strip::new(self, index * WIDTH));
            for (lane, row) in rows.rows_mut().into_iter().enumerate() {
                let row = &mut row.into_slice().expect("row-major")[index * WIDTH..];
                row.iter_mut().zip(&values).for_each(|(entry, lanes)| *entry = lanes[lane]);
            }
        });
        matrix
    }

    /// The gradient of Σ_ij `in_kernel`_ij K_ij, for a symmetric matrix.
    pub(super) fn gradient(&self, in_kernel: &Array2<f64>) -> Gradient {
        let parts = PARTS.min(self.rows.div_ceil(4 * WIDTH).max(2));
        let part = |first: usize| {
            let covariances = self.factors.iter().map(|factor| Array2::zeros(factor.covariance.dim())).collect();
            let mut gradient = Gradient { weights: [0.0; ORDERS], covariances };
            for start in (first * WIDTH..self.rows).step_by(parts * WIDTH) {
                Arch::new().dispatch(Backward(Strip::new(self, start), in_kernel, &mut gradient));
            }
            gradient
        };
        let parts: Vec<_> = (0..parts).into_par_iter().map(part).collect();
        let add = |mut sum: Gradient, part: Gradient| {
            sum.weights = from_fn(|order| sum.weights[order] + part.weights[order]);
            sum.covariances.iter_mut().zip(part.covariances).for_each(|(sum, part)| *sum += &part);
            sum
        };
        parts.into_iter().reduce(add).expect("at least two parts")
    }
}
