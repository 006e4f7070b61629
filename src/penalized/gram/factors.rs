//! The leading part of each input's kernel, k0 = Σ_k φ_k(x) φ_k(x′) + a positive semi-definite remainder.
//!
//! A term's product of leading parts costs O(n), and K_v exceeds it by a positive semi-definite R, so
//! wᵀ K_v w ≤ (the leading form) + (Σ |w_i| √R_ii)². Where the remainder is round-off, products are exact too.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, aview1, s};
use rayon::prelude::*;

use crate::{Kernel, Monitor, Result, linalg::product, penalized::kernel::Modes};

pub(super) const MAX_RANK: usize = 32;
/// The most values that the factors of a design may hold.
const MAX_VALUES: usize = 1 << 26;
const BATCH: usize = 128;

/// One input's factors.
#[derive(Debug)]
pub(super) struct InputFactors {
    /// For each batch of rows, φ_k × rows.
    batches: Vec<Array2<f64>>,
    diagonal: Vec<f64>,
}

/// Where a kernel's expansion is cut.
pub(super) struct Truncation {
    pub(super) rank: usize,
    /// Whether the remainder is only round-off.
    pub(super) is_exact: bool,
}

/// The highest rank that a design of so many values can afford.
pub(super) fn truncation(kernel: Kernel, values: usize) -> Truncation {
    let modes = Modes::of(kernel).variances.len();
    let rank = modes.min(MAX_RANK).min(MAX_VALUES / values);
    Truncation { rank, is_exact: rank == modes }
}

impl InputFactors {
    pub(super) fn new(kernel: Kernel, x: ArrayView1<f64>, rank: usize) -> Self {
        let modes = Modes::of(kernel);
        let roots = aview1(&modes.variances[..rank]).sqrt().insert_axis(Axis(1));
        let batches = x.axis_chunks_iter(Axis(0), BATCH).map(|x| modes.project(x, rank) / &roots).collect();
        Self { batches, diagonal: x.iter().map(|&x| kernel.diagonal(x)).collect() }
    }
}

/// The products of one factor from each of a term's inputs but the last, whose variances are not too small.
pub(super) struct Prefixes {
    rank: usize,
    /// For each input, the shorter prefix and the factor that make each prefix.
    steps: Vec<Vec<(usize, usize)>>,
}

impl Prefixes {
    /// `None` if they and the last input's factors make more than `most` products.
    pub(super) fn new(kernel: Kernel, order: usize, rank: usize, most: usize) -> Option<Self> {
        let variances = &Modes::of(kernel).variances;
        let least = variances.get(rank).map_or(f64::EPSILON / 16.0, |next| next / variances[0]);
        let mut shares = vec![1.0];
        let mut steps = Vec::new();
        for _ in 1..order {
            let share = |(prefix, k): (usize, usize)| shares[prefix] * variances[k] / variances[0];
            let step = (0..shares.len()).cartesian_product(0..rank).filter(|&pair| share(pair) > least).collect_vec();
            shares = step.iter().map(|&pair| share(pair)).collect();
            steps.push(step);
            if shares.len() * rank > most {
                return None;
            }
        }
        Some(Self { rank, steps })
    }
}

/// The leading part of a term's kernel.
pub(super) struct Leading<'a> {
    pub(super) inputs: Vec<&'a InputFactors>,
    pub(super) prefixes: Prefixes,
}

impl Leading<'_> {
    fn last(&self, batch: usize) -> ArrayView2<'_, f64> {
        self.inputs[self.inputs.len() - 1].batches[batch].slice(s![..self.prefixes.rank, ..])
    }

    fn prefixes(&self, batch: usize) -> Array2<f64> {
        let width = self.last(batch).ncols();
        let mut values = vec![1.0; width];
        for (step, input) in self.prefixes.steps.iter().zip(&self.inputs) {
            let factors = input.batches[batch].as_slice().expect("row-major");
            let mut longer = Vec::with_capacity(step.len() * width);
            for &(prefix, k) in step {
                longer.extend(
                    values[prefix * width..][..width].iter().zip(&factors[k * width..][..width]).map(|(a, b)| a * b),
                );
            }
            values = longer;
        }
        Array2::from_shape_vec((values.len() / width, width), values).expect("whole rows")
    }

    /// Σ_i w_i Π φ(x_i) for every prefix and last factor, and Σ_i |w_i| √R_ii.
    fn project(&self, weights: &[f64], monitor: &Monitor) -> Result<(Array2<f64>, f64)> {
        let squares = |rows: ArrayView2<f64>| {
            let mut sums = [0.0; BATCH];
            for row in rows.to_slice().expect("row-major").chunks(rows.ncols()) {
                for (sum, value) in sums.iter_mut().zip(row) {
                    *sum += value * value;
                }
            }
            sums
        };
        let mut sum = Array2::zeros((self.prefixes.steps.last().map_or(1, Vec::len), self.prefixes.rank));
        let mut slack = 0.0;
        for (batch, weights) in weights.chunks(BATCH).enumerate() {
            monitor.check()?;
            let prefixes = self.prefixes(batch);
            let last = self.last(batch);
            sum += &product(prefixes.view(), (&last * &aview1(weights)).t());
            for (row, weight, prefix, last) in izip!(batch * BATCH.., weights, squares(prefixes.view()), squares(last))
            {
                let whole: f64 = self.inputs.iter().map(|input| input.diagonal[row]).product();
                slack += weight.abs() * (whole - prefix * last).max(0.0).sqrt();
            }
        }
        Ok((sum, slack))
    }

    /// Lower and upper bounds on wᵀ K_v w.
    pub(super) fn form(&self, weights: &[f64], monitor: &Monitor) -> Result<(f64, f64)> {
        let (coefficients, slack) = self.project(weights, monitor)?;
        let leading = coefficients.pow2().sum();
        Ok((leading, leading + slack * slack))
    }

    /// The leading part times a vector.
    pub(super) fn product(&self, weights: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let (coefficients, _) = self.project(weights, monitor)?;
        let batch = |batch: usize| {
            (product(coefficients.view(), self.last(batch)) * self.prefixes(batch)).sum_axis(Axis(0)).to_vec()
        };
        Ok((0..weights.len().div_ceil(BATCH)).into_par_iter().flat_map_iter(batch).collect())
    }
}
