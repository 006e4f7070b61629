//! The posterior mean of a Gaussian process with the covariance
//!
//! k(x, x′) = 1 + a(x) a(x′) ρ(‖z(x) − z(x′)‖)
//!
//! for a learned [`Embedding`] z and a, and a [`Correlation`] ρ. That mean is a weighted sum of k over the runs.
//!
//! On a long table, planes cut the space of z into cells, and each cell's *patch* holds the runs in and around it. So
//! costs grow as the number of runs does. Neighbouring patches differ at a plane by about their own error.

mod correlation;
mod embedding;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, s};

use crate::linalg::{product, times};
pub(crate) use correlation::{Correlation, Points};
pub(crate) use embedding::{Embedded, Embedding, Partials, Step};

/// Covariances are formed for about so many pairs at a time, which stay in the cache.
const CACHED_PAIRS: usize = 1 << 15;

/// It can hold several responses on the same runs.
#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    pub(crate) embedding: Embedding,
    pub(crate) correlation: Correlation,
    /// A complete binary tree, level by level. Each row is a plane's normal and then its distance from the origin.
    pub(crate) planes: Array2<f64>,
    /// One for each leaf.
    pub(crate) patches: Vec<Patch>,
}

#[derive(Clone, Debug)]
pub(crate) struct Patch {
    pub(crate) runs: Vec<usize>,
    /// Responses × runs.
    pub(crate) coefficients: Array2<f64>,
    /// The runs, embedded. See [`Kernel::place`].
    pub(crate) centres: Points,
}

/// How far a point lies on the far side of a plane.
pub(crate) fn side(plane: ArrayView1<f64>, point: ArrayView1<f64>) -> f64 {
    plane.slice(s![..-1]).dot(&point) - plane[point.len()]
}

impl Kernel {
    /// Sets the patches' centres, from the runs × features.
    pub(crate) fn place(&mut self, features: ArrayView2<f64>) {
        let points = self.embedding.embed(features).points;
        for patch in &mut self.patches {
            patch.centres = points.select(&patch.runs);
        }
    }

    /// The points in each patch's cell, a few at a time.
    fn visits(&self, points: &Points) -> Vec<(&Patch, Vec<usize>)> {
        let leaf = |point: ArrayView1<f64>| {
            let mut node = 0;
            while node < self.planes.nrows() {
                node = 2 * node + 1 + usize::from(side(self.planes.row(node), point) > 0.0);
            }
            node - self.planes.nrows()
        };
        let mut visits = Vec::new();
        for (leaf, rows) in points.z.rows().into_iter().map(leaf).zip(0..).into_group_map() {
            let patch = &self.patches[leaf];
            visits.extend(rows.chunks(CACHED_PAIRS / patch.runs.len() + 1).map(|rows| (patch, rows.to_vec())));
        }
        visits
    }

    /// Points × centres, without the constant.
    fn covariances(&self, points: &Points, patch: &Patch, slopes: Option<&mut Array2<f64>>) -> Array2<f64> {
        let mut covariances = product(points.z.view(), patch.centres.z.t());
        self.correlation.apply(points, &patch.centres, false, &mut covariances, slopes);
        covariances
    }

    pub(crate) fn responses(&self) -> usize {
        self.patches[0].coefficients.nrows()
    }

    /// Rows × responses, from rows × features.
    pub(crate) fn values(&self, features: ArrayView2<f64>) -> Array2<f64> {
        let points = self.embedding.embed(features).points;
        let mut values = Array2::zeros((points.len(), self.responses()));
        for (patch, rows) in self.visits(&points) {
            let covariances = self.covariances(&points.select(&rows), patch, None);
            let sums = product(covariances.view(), patch.coefficients.t()) + patch.coefficients.sum_axis(Axis(1));
            for (&row, sums) in rows.iter().zip(sums.rows()) {
                values.row_mut(row).assign(&sums);
            }
        }
        values
    }

    /// Rows × features: the derivatives of the first response.
    pub(crate) fn gradient(&self, features: ArrayView2<f64>) -> Array2<f64> {
        let at = self.embedding.embed(features);
        let mut partials =
            Partials { z: Array2::zeros(at.points.z.dim()), log_amplitude: Array1::zeros(at.points.len()) };
        for (patch, rows) in self.visits(&at.points) {
            let points = at.points.select(&rows);
            let coefficients = patch.coefficients.row(0);
            let mut slopes = Array2::zeros((rows.len(), patch.runs.len()));
            let covariances = self.covariances(&points, patch, Some(&mut slopes));
            slopes *= &coefficients;
            let in_z = product(slopes.view(), patch.centres.z.view())
                - points.z * slopes.sum_axis(Axis(1)).insert_axis(Axis(1));
            let in_amplitude = times(covariances.view(), coefficients.to_slice().expect("row-major"));
            for (position, &row) in rows.iter().enumerate() {
                partials.z.row_mut(row).assign(&in_z.row(position));
                partials.log_amplitude[row] = in_amplitude[position];
            }
        }
        self.embedding.in_features(&at, &partials)
    }

    /// Whether a loaded kernel indexes nothing beyond so many features and runs.
    pub(crate) fn is_sound(&self, features: usize, runs: usize) -> bool {
        let is_patch = |patch: &Patch| {
            !patch.coefficients.is_empty()
                && patch.coefficients.dim() == (self.responses(), patch.runs.len())
                && patch.runs.iter().all(|&run| run < runs)
        };
        self.embedding.is_sound(features)
            && self.planes.dim() == (self.patches.len().wrapping_sub(1), self.embedding.coordinates() + 1)
            && self.patches.iter().all(is_patch)
    }
}
