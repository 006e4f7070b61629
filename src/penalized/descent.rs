//! Block coordinate descent within the terms' subspaces, with Anderson extrapolation.

use itertools::Itertools;
use ndarray::{Array2, Axis};

use super::block::TermBlock;
use crate::{
    Monitor, Result,
    linalg::{Cholesky, add_rows, dot},
};

/// Sweeps between extrapolations.
const MEMORY: usize = 5;
/// Extrapolations before the subspaces get another chance to grow.
const MAX_CYCLES: usize = 200;

/// The terms that have a subspace, and the centred residual that they leave.
#[derive(Clone)]
pub(super) struct Iterate {
    pub(super) blocks: Vec<TermBlock>,
    pub(super) residual: Vec<f64>,
}

impl Iterate {
    pub(super) fn criterion(&self) -> f64 {
        dot(&self.residual, &self.residual)
            + self.blocks.iter().map(|block| block.penalty_at(&block.coordinates)).sum::<f64>()
    }

    /// The relative gap to the dual point u = 2r / ρ, which is feasible when no term's score
    /// exceeds ρ, and then bounds the optimum from below by uᵀy − ‖u‖² / 4.
    pub(super) fn gap(&self, y: &[f64], scores: impl Iterator<Item = f64>) -> f64 {
        let rho = scores.fold(1.0, f64::max);
        let criterion = self.criterion();
        let bound = 2.0 * dot(&self.residual, y) / rho - dot(&self.residual, &self.residual) / (rho * rho);
        if criterion > 0.0 { (1.0 - bound / criterion).clamp(0.0, 1.0) } else { 0.0 }
    }

    /// Recomputes the residual, which clears the round-off of its running updates.
    pub(super) fn refresh(&mut self, y: &[f64]) {
        self.residual.copy_from_slice(y);
        for block in self.blocks.iter().filter(|block| block.is_active()) {
            block.add_fit(-1.0, &mut self.residual);
        }
        self.centre();
    }

    /// The exact update of the intercept.
    fn centre(&mut self) {
        let mean = self.residual.iter().sum::<f64>() / self.residual.len() as f64;
        for value in &mut self.residual {
            *value -= mean;
        }
    }

    /// Descends until the gap within the subspaces is under `target`. Returns false if the cycles ran out first.
    pub(super) fn descend(&mut self, y: &[f64], target: f64, monitor: &Monitor) -> Result<bool> {
        let mut sweeps = 0.0;
        let mut reached = false;
        for cycle in 1..=MAX_CYCLES {
            let before = self.criterion();
            let mut coordinates = Vec::new();
            let mut residuals = Vec::new();
            for sweep in 0..=MEMORY {
                monitor.check()?;
                for block in self.blocks.iter_mut().filter(|block| sweep == 0 || block.is_active()) {
                    block.update(&mut self.residual);
                }
                self.centre();
                for block in &self.blocks {
                    coordinates.extend(&block.coordinates);
                }
                residuals.extend(&self.residual);
            }
            reached = self.gap(y, self.blocks.iter().map(|block| block.score_within(&self.residual))) <= target;
            // Stopping straight after a sweep leaves inactive terms exactly zero.
            if reached || cycle == MAX_CYCLES {
                break;
            }
            self.extrapolate(&coordinates, &residuals);
            // Once the sweeps have cost as much as a Newton step, try those for as long as they do better.
            sweeps += (MEMORY + 1) as f64;
            let swept = before - self.criterion();
            if sweeps > 4.0 * self.newton_cost() && self.newton_step(y) <= swept {
                sweeps = 0.0;
            }
        }
        self.refresh(y);
        Ok(reached)
    }

    /// Moves to the affine combination of the last sweeps whose steps cancel best, if C falls.
    fn extrapolate(&mut self, coordinates: &[f64], residuals: &[f64]) {
        let size = coordinates.len() / (MEMORY + 1);
        let rows = self.residual.len();
        let steps = coordinates[size..].iter().zip(coordinates).map(|(new, old)| new - old).collect_vec();
        let step = |index: usize| &steps[index * size..][..size];
        let mut gram = Array2::from_shape_fn((MEMORY, MEMORY), |(i, j)| dot(step(i), step(j)));
        gram.diag_mut().mapv_inplace(|entry| entry * (1.0 + 1e-12));
        let Some(cholesky) = Cholesky::new(gram) else { return };
        let mut weights = ndarray::arr1(&[1.0; MEMORY]);
        cholesky.solve(weights.view_mut().insert_axis(Axis(0)));
        let scale = 1.0 / weights.sum();
        let weights = weights.to_vec();
        let mut mixed = vec![0.0; size];
        let mut residual = vec![0.0; rows];
        add_rows(&coordinates[size..], &weights, scale, &mut mixed);
        add_rows(&residuals[rows..], &weights, scale, &mut residual);
        let mut rest = mixed.as_slice();
        let parts = self
            .blocks
            .iter()
            .map(|block| rest.split_off(..block.rank()).expect("one coordinate a basis function"))
            .collect_vec();
        let penalty: f64 = self.blocks.iter().zip(&parts).map(|(block, part)| block.penalty_at(part)).sum();
        if dot(&residual, &residual) + penalty < self.criterion() {
            for (block, part) in self.blocks.iter_mut().zip(parts) {
                block.coordinates.copy_from_slice(part);
            }
            self.residual = residual;
        }
    }
}
