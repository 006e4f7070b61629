//! Finds a tail of the response, however rare, by subset simulation.
//!
//! Particles are scores. At each level, those furthest out survive and are copied. The copies then move by steps that
//! leave the normal law unchanged, and a step is refused if it falls back behind the level.

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Sampler;
use crate::{Monitor, Result, analysis::prediction::means, surrogate::Surrogate};

const PARTICLES: usize = 1024;
const SURVIVORS: usize = PARTICLES / 5;
const MOVES: usize = 3;
/// The length of the steps adapts until about this share of them is taken.
const ACCEPTANCE: f64 = 0.4;
/// A plateau may let nearly all particles survive, so the levels are bounded too.
const MAX_LEVELS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Side {
    Low,
    High,
}

impl Side {
    pub(crate) fn sign(self) -> f64 {
        if self == Self::High { 1.0 } else { -1.0 }
    }

    pub(crate) fn other(self) -> Self {
        if self == Self::High { Self::Low } else { Self::High }
    }
}

/// The responses on one side of a `limit`, or those with this `probability` on that side, whichever are more.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tail {
    pub(crate) side: Side,
    pub(crate) limit: Option<f64>,
    pub(crate) probability: f64,
}

impl Tail {
    /// Particles × marginals, which follow the laws within the tail, or as close to it as the response comes.
    pub(super) fn particles(
        &self,
        surrogate: &dyn Surrogate,
        sampler: &Sampler,
        monitor: &Monitor,
    ) -> Result<Array2<f64>> {
        let sign = self.side.sign();
        let heights_at = |scores: &Array2<f64>| -> Result<Array1<f64>> {
            Ok(means(surrogate, sampler.rows_at(scores.view()).view(), monitor)? * sign)
        };
        let goal = self.limit.map_or(f64::INFINITY, |limit| sign * limit);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut particles = sampler.scores(PARTICLES, 3);
        let mut heights = heights_at(&particles)?;
        let mut probability = 1.0;
        let mut step: f64 = 0.7;
        for _ in 0..MAX_LEVELS {
            let wanted = (self.probability / probability * PARTICLES as f64) as usize;
            let descending = heights.iter().copied().sorted_by(|a, b| b.total_cmp(a)).collect_vec();
            let mut level = descending[wanted.clamp(SURVIVORS, PARTICLES - 1)].min(goal);
            // If the highest ones tie, they go on together.
            if level == descending[0] {
                level = descending.iter().copied().find(|&height| height < level).unwrap_or(level);
            }
            let survivors = heights.iter().positions(|&height| height > level).collect_vec();
            if survivors.is_empty() {
                break;
            }
            probability *= survivors.len() as f64 / PARTICLES as f64;
            let copies = survivors.into_iter().cycle().take(PARTICLES).collect_vec();
            particles = particles.select(Axis(0), &copies);
            heights = heights.select(Axis(0), &copies);

            for _ in 0..MOVES {
                let moved = particles
                    .mapv(|score| (1.0 - step * step).sqrt() * score + step * rng.sample::<f64, _>(StandardNormal));
                let new_heights = heights_at(&moved)?;
                let taken = new_heights.iter().positions(|&height| height > level).collect_vec();
                for &particle in &taken {
                    particles.row_mut(particle).assign(&moved.row(particle));
                    heights[particle] = new_heights[particle];
                }
                step = (step * (taken.len() as f64 / PARTICLES as f64 - ACCEPTANCE).exp()).min(1.0);
            }
            if level == goal || wanted >= SURVIVORS {
                break;
            }
        }
        Ok(particles)
    }
}
