//! Cuts points into cells of equal size, by planes across their widest direction.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::{
    linalg::{gram, stack},
    surrogate::kernel::side,
};

/// Enough for a direction that is nearly the widest.
const POWER_ITERATIONS: usize = 16;

pub(super) struct Cells {
    /// As in [`Kernel`](crate::surrogate::kernel::Kernel).
    pub(super) planes: Array2<f64>,
    pub(super) cells: Vec<Cell>,
}

pub(super) struct Cell {
    pub(super) own: Vec<usize>,
    /// Other points, each with about its squared distance from the cell. The nearest come first.
    pub(super) near: Vec<(usize, f64)>,
}

fn widest_direction(z: ArrayView2<f64>) -> Array1<f64> {
    let centred = &z - z.mean_axis(Axis(0)).expect("a cell has points");
    let covariance = gram(centred.t());
    let mut direction = covariance.diag().sqrt();
    for _ in 0..POWER_ITERATIONS {
        direction = covariance.dot(&direction);
        direction /= direction.dot(&direction).sqrt() + f64::MIN_POSITIVE;
    }
    direction
}

impl Cell {
    /// The plane, and the cells on its near and far side.
    fn split(&self, z: ArrayView2<f64>, patch: usize) -> (Vec<f64>, [Self; 2]) {
        let direction = widest_direction(z.select(Axis(0), &self.own).view());
        let heights = self.own.iter().map(|&point| (point, direction.dot(&z.row(point))));
        let heights = heights.sorted_by(|(_, a), (_, b)| a.total_cmp(b)).collect_vec();
        let (lower, upper) = heights.split_at(heights.len() / 2);
        let plane: Array1<f64> = direction.into_iter().chain([lower[lower.len() - 1].1.midpoint(upper[0].1)]).collect();

        let half = |own: &[(usize, f64)], others: &[(usize, f64)], sign: f64| {
            let candidates = others.iter().map(|&(point, _)| (point, 0.0)).chain(self.near.iter().copied());
            let beyond = |point: usize| (sign * side(plane.view(), z.row(point))).max(0.0);
            let near = candidates.map(|(point, distance)| (point, distance + beyond(point).powi(2)));
            // Twice a cell's own points reach further than any of its leaves will need.
            let count = if patch == 0 { 0 } else { patch.max(2 * own.len()) };
            let near = near.sorted_by(|(_, a), (_, b)| a.total_cmp(b)).take(count).collect();
            Self { own: own.iter().map(|&(point, _)| point).collect(), near }
        };
        (plane.to_vec(), [half(lower, upper, 1.0), half(upper, lower, -1.0)])
    }

    /// Its own points, and then the nearest others, up to so many in all.
    pub(super) fn patch(&self, size: usize) -> Vec<usize> {
        self.own.iter().copied().chain(self.near.iter().map(|&(point, _)| point)).take(size).collect()
    }
}

impl Cells {
    /// Of points × coordinates, with at most `size` in a cell, and enough near each to fill a `patch`.
    pub(super) fn new(z: ArrayView2<f64>, size: usize, patch: usize) -> Self {
        let mut planes = Vec::new();
        let mut cells = vec![Cell { own: (0..z.nrows()).collect(), near: Vec::new() }];
        while z.nrows() > size * cells.len() {
            let (level, halves): (Vec<_>, Vec<_>) = cells.par_iter().map(|cell| cell.split(z, patch)).unzip();
            planes.extend(level);
            cells = halves.into_iter().flatten().collect();
        }
        Self { planes: stack(&planes, z.ncols() + 1), cells }
    }
}
