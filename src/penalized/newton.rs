//! A Newton step on all the active terms at once. Under a tiny μ the terms are nearly collinear, and
//! descent by blocks crawls.

use itertools::Itertools;
use ndarray::{Array1, Axis, s};

use super::descent::Iterate;
use crate::linalg::{Cholesky, dot, gram, times};

/// The most coordinates that a step is taken in.
const MAX_SIZE: usize = 4000;

impl Iterate {
    /// What a step costs, in sweeps. Its matrix products run several times faster than a sweep's vector ones.
    pub(super) fn newton_cost(&self) -> f64 {
        let size = self.blocks.iter().filter(|block| block.is_active()).map(|block| block.rank()).sum::<usize>();
        if size > MAX_SIZE {
            f64::INFINITY
        } else {
            4.0 + size as f64 * (1.0 + size as f64 / (3 * self.residual.len()) as f64) / 40.0
        }
    }

    /// Returns the fall in C, which is zero if no step along the direction helps.
    pub(super) fn newton_step(&mut self, y: &[f64]) -> f64 {
        let active = self.blocks.iter().positions(|block| block.is_active()).collect_vec();
        let functions = active.iter().map(|&block| self.blocks[block].functions()).collect_vec();
        let Ok(mut functions) = ndarray::concatenate(Axis(0), &functions.iter().map(|rows| rows.view()).collect_vec())
        else {
            return 0.0;
        };
        // Centring the functions eliminates the intercept from the step.
        functions -= &(functions.sum_axis(Axis(1)) / y.len() as f64).insert_axis(Axis(1));
        let mut hessian = 2.0 * gram(functions.view());
        let mut step = 2.0 * Array1::from(times(functions.view(), &self.residual));
        let mut start = 0;
        for block in active.iter().map(|&block| &self.blocks[block]) {
            let own = start..start + block.rank();
            let (gradient, curvature) = block.penalty_derivatives();
            step.slice_mut(s![own.clone()]).scaled_add(-1.0, &gradient);
            hessian.slice_mut(s![own.clone(), own]).scaled_add(1.0, &curvature);
            start += block.rank();
        }
        hessian.diag_mut().mapv_inplace(|entry| entry * (1.0 + 1e-13));
        let Some(factor) = Cholesky::new(hessian) else { return 0.0 };
        factor.solve(step.view_mut().insert_axis(Axis(0)));

        let before = self.criterion();
        let origin = active.iter().map(|&block| self.blocks[block].coordinates.clone()).collect_vec();
        for length in (0..16).map(|halvings| 0.5f64.powi(halvings)).chain([0.0]) {
            let mut moves = step.iter();
            for (&block, origin) in active.iter().zip(&origin) {
                self.blocks[block].coordinates =
                    origin.iter().zip(&mut moves).map(|(p, step)| p + length * step).collect();
                // A term that is carried through zero stops there.
                if dot(&self.blocks[block].coordinates, origin) <= 0.0 {
                    self.blocks[block].coordinates.fill(0.0);
                }
            }
            self.refresh(y);
            if self.criterion() < before {
                break;
            }
        }
        (before - self.criterion()).max(0.0)
    }
}
