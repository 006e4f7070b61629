//! The leading part of each input's kernel, k0 = Σ_k φ_k(x) φ_k(x′) + a positive semi-definite remainder.
//!
//! A term's product of leading parts costs O(n), and K_v exceeds it by a positive semi-definite R, so
//! wᵀ K_v w ≤ (the leading form) + (Σ |w_i| √R_ii)². Where the remainder is round-off, products are exact too.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, aview1, s};
use rayon::prelude::*;

use crate::{
    Kernel, Monitor, Result,
    kernel::Modes,
    linalg::{dot, product},
};

pub(super) const MAX_RANK: usize = 24;
/// The most values that the factors of a design may hold.
const MAX_VALUES: usize = 1 << 26;
const BATCH: usize = 256;

/// One input's factors.
#[derive(Debug)]
pub(super) struct Factors {
    /// For each batch of rows, φ_k × rows.
    batches: Vec<Array2<f64>>,
    diagonal: Vec<f64>,
}

/// The rank that a design of this size can afford, and whether it leaves only round-off.
pub(super) fn rank(kernel: Kernel, values: usize) -> (usize, bool) {
    let modes = Modes::of(kernel).variances.len();
    let rank = modes.min(MAX_RANK).min(MAX_VALUES / values);
    (rank, rank == modes)
}

impl Factors {
    pub(super) fn new(kernel: Kernel, x: ArrayView1<f64>, rank: usize) -> Self {
        let modes = Modes::of(kernel);
        let roots = aview1(&modes.variances[..rank]).sqrt().insert_axis(Axis(1));
        let batches = x.axis_chunks_iter(Axis(0), BATCH).map(|x| modes.project(x, rank) / &roots).collect();
        Self { batches, diagonal: x.iter().map(|&x| kernel.diagonal(x)).collect() }
    }
}

/// A term's inputs, each cut to a rank.
pub(super) struct Leading<'a> {
    pub(super) inputs: Vec<&'a Factors>,
    pub(super) rank: usize,
}

impl Leading<'_> {
    fn factors(&self, input: usize, batch: usize) -> ArrayView2<'_, f64> {
        self.inputs[input].batches[batch].slice(s![..self.rank, ..])
    }

    /// `start` times each product of one factor from every input but the last.
    fn prefixes(&self, batch: usize, start: &[f64]) -> Array2<f64> {
        let mut values = start.to_vec();
        for input in 0..self.inputs.len() - 1 {
            let (factors, mut longer) = (self.factors(input, batch), Vec::with_capacity(values.len() * self.rank));
            for (row, factor) in values.chunks(start.len()).cartesian_product(factors.to_slice().expect("row-major").chunks(start.len())) {
                longer.extend(row.iter().zip(factor).map(|(a, b)| a * b));
            }
            values = longer;
        }
        Array2::from_shape_vec((values.len() / start.len(), start.len()), values).expect("whole rows")
    }

    /// Σ_i w_i Π φ(x_i), for every choice of factors.
    fn coefficients(&self, weights: &[f64], monitor: &Monitor) -> Result<Array2<f64>> {
        let mut sum = Array2::zeros((self.rank.pow(self.inputs.len() as u32 - 1), self.rank));
        for (batch, weights) in weights.chunks(BATCH).enumerate() {
            monitor.check()?;
            sum += &product(self.prefixes(batch, weights).view(), self.factors(self.inputs.len() - 1, batch).t());
        }
        Ok(sum)
    }

    /// Lower and upper bounds on wᵀ K_v w.
    pub(super) fn form(&self, weights: &[f64], monitor: &Monitor) -> Result<(f64, f64)> {
        let (leading, mut slack) = (self.coefficients(weights, monitor)?.pow2().sum(), 0.0);
        for (batch, weights) in weights.chunks(BATCH).enumerate() {
            let (mut whole, mut kept) = ([1.0; BATCH], [1.0; BATCH]);
            for (input, factors) in self.inputs.iter().enumerate() {
                let mut squares = [0.0; BATCH];
                for row in self.factors(input, batch).to_slice().expect("row-major").chunks(weights.len()) {
                    squares.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
                }
                kept.iter_mut().zip(squares).for_each(|(product, square)| *product *= square);
                whole.iter_mut().zip(&factors.diagonal[batch * BATCH..]).for_each(|(product, entry)| *product *= entry);
            }
            let roots = whole.iter().zip(kept).zip(weights).map(|((whole, kept), w)| (whole - kept).max(0.0).sqrt().copysign(*w));
            slack += dot(&roots.collect_vec(), weights);
        }
        Ok((leading, leading + slack * slack))
    }

    /// The leading part times a vector.
    pub(super) fn product(&self, weights: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let coefficients = self.coefficients(weights, monitor)?;
        let batch = |(batch, weights): (usize, &[f64])| {
            let partial = product(coefficients.view(), self.factors(self.inputs.len() - 1, batch));
            (partial * self.prefixes(batch, &vec![1.0; weights.len()])).sum_axis(Axis(0)).to_vec()
        };
        Ok(weights.par_chunks(BATCH).enumerate().flat_map_iter(batch).collect())
    }
}
