//! The kernel Σ_k τ_k e_k(z_1, …, z_d) and its derivatives, where z_a is one input's kernel and e_k
//! the elementary symmetric polynomial of order k. It sums over all terms without listing any.
//!
//! Each z_a is a covariance in the raw basis between two sparse stencils, so an entry costs four products.

use std::array::from_fn;

use itertools::Itertools;
use ndarray::Array2;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::basis::{Axis, Stencil};

/// The highest order of any term that the kernel holds.
pub(super) const ORDERS: usize = 7;
const WIDTH: usize = 16;
/// Gradients are summed in this many fixed parts, whatever the number of threads.
const PARTS: usize = 8;

/// One value for each of a strip's columns, which are the lanes of the vector instructions.
type StripRow = [f64; WIDTH];

/// z_a: a covariance of raw functions, between the rows' stencils.
pub(super) struct InputKernel<'a> {
    pub(super) axis: &'a Axis,
    pub(super) stencils: &'a [Stencil],
    pub(super) covariance: Array2<f64>,
}

pub(super) struct OrderKernel<'a> {
    pub(super) inputs: Vec<InputKernel<'a>>,
    /// τ_1 first.
    pub(super) weights: [f64; ORDERS],
    pub(super) rows: usize,
}

#[inline(always)]
fn add_scaled(sum: &StripRow, scale: f64, values: &StripRow) -> StripRow {
    let mut result = *sum;
    for lane in 0..WIDTH {
        result[lane] += scale * values[lane];
    }
    result
}

#[inline(always)]
fn add_product(sum: &StripRow, a: &StripRow, b: &StripRow) -> StripRow {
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
    covariances: Vec<Vec<StripRow>>,
    /// Each input's z in the current row.
    singles: Vec<StripRow>,
}

impl<'a> Strip<'a> {
    fn new(kernel: &'a OrderKernel, start: usize) -> Self {
        let covariances = |input: &InputKernel| {
            let mut lanes = vec![[0.0; WIDTH]; input.axis.size()];
            for (lane, at) in input.stencils[start..].iter().take(WIDTH).enumerate() {
                for (sums, row) in lanes.iter_mut().zip(input.covariance.rows()) {
                    sums[lane] = input.axis.value(row.to_slice().expect("row-major"), at);
                }
            }
            lanes
        };
        let singles = vec![[0.0; WIDTH]; kernel.inputs.len()];
        Self { kernel, start, covariances: kernel.inputs.iter().map(covariances).collect(), singles }
    }

    /// e_1 to e_ORDERS in one row.
    #[inline(always)]
    fn polynomials(&mut self, row: usize) -> [StripRow; ORDERS] {
        let mut sums = [[0.0; WIDTH]; ORDERS];
        for ((input, lanes), single) in self.kernel.inputs.iter().zip(&self.covariances).zip(&mut self.singles) {
            let at = &input.stencils[row];
            let mut z = [0.0; WIDTH];
            for k in 0..4 {
                z = add_scaled(&z, at.weights[k], &lanes[at.first + k]);
            }
            for (feature, lanes) in input.axis.breaks.iter().zip(&lanes[input.axis.splines()..]) {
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
    type Output = Vec<StripRow>;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, _: S) -> Vec<StripRow> {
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
pub(super) struct KernelGradient {
    pub(super) weights: [f64; ORDERS],
    pub(super) covariances: Vec<Array2<f64>>,
}

/// Adds one strip's part to a gradient.
struct Backward<'a> {
    strip: Strip<'a>,
    in_kernel: &'a Array2<f64>,
    gradient: &'a mut KernelGradient,
}

impl WithSimd for Backward<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { mut strip, in_kernel, gradient } = self;
        let Strip { kernel, start, .. } = strip;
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
            for ((input, lanes), z) in kernel.inputs.iter().zip(&mut in_lanes).zip(&strip.singles) {
                let at = &input.stencils[row];
                let mut slope = coefficients[ORDERS - 1];
                for j in (0..ORDERS - 1).rev() {
                    slope = add_product(&coefficients[j], &slope, z);
                }
                for k in 0..4 {
                    lanes[at.first + k] = add_scaled(&lanes[at.first + k], at.weights[k], &slope);
                }
                for (feature, sum) in input.axis.breaks.iter().zip(&mut lanes[input.axis.splines()..]) {
                    *sum = add_scaled(sum, feature.value(at.position), &slope);
                }
            }
        }
        for (sum, lanes) in gradient.weights.iter_mut().zip(in_weights) {
            *sum += lanes.iter().sum::<f64>();
        }
        for ((input, lanes), sums) in kernel.inputs.iter().zip(&in_lanes).zip(&mut gradient.covariances) {
            for (lane, at) in input.stencils[start..][..width].iter().enumerate() {
                for (function, value) in input.axis.entries(at) {
                    let sums = sums.row_mut(function).into_slice().expect("row-major");
                    for (sum, lanes) in sums.iter_mut().zip(lanes) {
                        *sum += value * lanes[lane];
                    }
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
                for (entry, lanes) in row.iter_mut().zip(&values) {
                    *entry = lanes[lane];
                }
            }
        });
        matrix
    }

    /// The gradient of Σ_ij `in_kernel`_ij K_ij, for a symmetric matrix.
    pub(super) fn gradient(&self, in_kernel: &Array2<f64>) -> KernelGradient {
        let parts = PARTS.min(self.rows.div_ceil(4 * WIDTH).max(2));
        let part = |first: usize| {
            let covariances = self.inputs.iter().map(|input| Array2::zeros(input.covariance.dim())).collect();
            let mut gradient = KernelGradient { weights: [0.0; ORDERS], covariances };
            for start in (first * WIDTH..self.rows).step_by(parts * WIDTH) {
                Arch::new().dispatch(Backward { strip: Strip::new(self, start), in_kernel, gradient: &mut gradient });
            }
            gradient
        };
        let parts: Vec<_> = (0..parts).into_par_iter().map(part).collect();
        let add = |mut sum: KernelGradient, part: KernelGradient| {
            sum.weights = from_fn(|order| sum.weights[order] + part.weights[order]);
            for (sum, part) in sum.covariances.iter_mut().zip(part.covariances) {
                *sum += &part;
            }
            sum
        };
        parts.into_iter().reduce(add).expect("at least two parts")
    }
}
