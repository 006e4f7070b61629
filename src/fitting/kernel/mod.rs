//! Fits a [`Kernel`]: [`Tuning`] chooses its hyperparameters by the marginal likelihood, in two stages, and
//! [`conditioning`] then gives it the runs.

mod cells;
mod conditioning;
mod likelihood;
mod prior;
mod settings;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{
    optimizer::{Evaluation, Optimizer},
    sample::{Sample, pick},
};
use crate::{
    Monitor, Result,
    basis::{Features, InputFeatures},
    data::bounds::Bounds,
    linalg::{dot, mean_square},
    surrogate::committee::Warp,
};
use cells::Cells;
use likelihood::Process;
use prior::{Hyperparameters, Prior};
pub(super) use settings::KINDS;
use settings::{Kind, ROWS, SCALES};

/// The leading rows of a sample, as every kernel sees them.
pub(super) struct Design<'a> {
    pub(super) features: Features,
    /// Rows × inputs.
    pub(super) positions: Array2<f64>,
    /// Rows × features.
    pub(super) table: Array2<f64>,
    pub(super) y: &'a [f64],
}

impl<'a> Design<'a> {
    pub(super) fn new(sample: &'a Sample) -> Self {
        let of_input =
            |&input: &usize| InputFeatures::new(sample.columns[input], &sample.axes[input], sample.positions(input));
        let features = Features { inputs: sample.varying.par_iter().map(of_input).collect() };
        let rows = sample.len().min(ROWS.held).min(ROWS.held_values / features.len().max(1));
        let position = |(row, input): (usize, usize)| sample.positions(sample.varying[input])[row];
        let positions = Array2::from_shape_fn((rows, sample.varying.len()), position);
        let table = features.at_positions(rows, |row, input, _| positions[[row, input]]);
        Self { features, positions, table, y: &sample.y[..rows] }
    }

    /// The response on a kind's own scale.
    fn warped(&self, kind: &Kind) -> (Warp, Vec<f64>) {
        // The response's sign makes its low end the crowded one.
        let origin = kind.is_logarithmic.then(|| Bounds::of(self.y).low - ROWS.origin_margin);
        let mut warp = Warp { origin, mean: 0.0, deviation: 1.0 };
        let values = |warp: Warp| self.y.iter().map(|&y| warp.apply(y)).collect_vec();
        warp.mean = values(warp).iter().sum::<f64>() / self.y.len() as f64;
        warp.deviation = mean_square(&values(warp)).sqrt().max(f64::MIN_POSITIVE);
        (warp, values(warp))
    }
}

/// A kernel's hyperparameters, as they stand.
#[derive(Clone)]
pub(super) struct Tuning {
    kind: &'static Kind,
    prior: Prior,
    scores: Vec<f64>,
    /// The variance s of the process.
    variance: f64,
}

/// One cell's rows × features, and its warped response.
type Block = (Array2<f64>, Vec<f64>);

impl Tuning {
    /// From nothing, on some of the design's rows.
    pub(super) fn new(
        design: &Design,
        rows: &[usize],
        kind: &'static Kind,
        seed: u64,
        monitor: &Monitor,
    ) -> Result<Self> {
        let must_choose = design.features.inputs.len() > SCALES.max_inputs;
        let budget = kind.first_evaluations + if must_choose { SCALES.choosing_evaluations } else { 0 };
        let first = Self::starting(kind, Prior::of_scales(&design.features));
        let first = first.improved(design, &rows[..rows.len().min(ROWS.cell)], budget, monitor)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let prior = first.prior.of_shape(&first.scores, &design.features, kind, &mut rng);
        Self::starting(kind, prior).improved(design, rows, kind.evaluations, monitor)
    }

    fn starting(kind: &'static Kind, prior: Prior) -> Self {
        Self { kind, scores: prior.start.clone(), prior, variance: 1.0 }
    }

    fn hyperparameters(&self) -> Hyperparameters {
        self.prior.hyperparameters(&self.scores)
    }

    /// Rows that are near each other say most about the kernel, so each cell of them is a block of the likelihood.
    fn blocks(&self, design: &Design, rows: &[usize]) -> Vec<Block> {
        let (_, mut y) = design.warped(self.kind);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for &row in rows {
            y[row] += self.kind.dither * rng.sample::<f64, _>(StandardNormal);
        }
        let size = (ROWS.cell.pow(3) / rows.len()).isqrt().min(ROWS.cell);
        let points = self.hyperparameters().embedding.embed(design.table.select(Axis(0), rows).view()).points;
        let block = |cell: cells::Cell| {
            let rows = pick(rows, &cell.own);
            (design.table.select(Axis(0), &rows), pick(&y, &rows))
        };
        Cells::new(points.z.view(), size, 0).cells.into_iter().map(block).collect()
    }

    /// After at most about so many evaluations, on some of the design's rows in ascending order.
    pub(super) fn improved(&self, design: &Design, rows: &[usize], budget: usize, monitor: &Monitor) -> Result<Self> {
        let rows = &rows[..rows.len().min(ROWS.tuned)];
        let blocks = self.blocks(design, rows);
        let budget = budget.max(budget * rows.len() / ROWS.budgeted);
        let optimizer = Optimizer { budget, cost_scale: rows.len() as f64 / 4.0, monitor };
        let best = optimizer.minimize(self.scores.clone(), |scores| self.evaluate(scores, &blocks))?;
        let (scores, variance) = best.details;
        Ok(Self { scores, variance, ..self.clone() })
    }

    /// The negative logarithm of the posterior, at the most likely variance. Its details are the scores and that variance.
    fn evaluate(&self, scores: &[f64], blocks: &[Block]) -> Option<Evaluation<(Vec<f64>, f64)>> {
        let chosen = self.prior.hyperparameters(scores);
        let factorize = |(features, y): &Block| {
            let at = chosen.embedding.embed(features.view());
            let mut slopes = Array2::zeros((y.len(), y.len()));
            let process = Process::new(&at.points, self.kind.correlation, chosen.noise, y, Some(&mut slopes))?;
            Some((at, process, slopes))
        };
        let factorized: Vec<_> = blocks.par_iter().map(factorize).collect::<Option<_>>()?;
        let processes = || factorized.iter().map(|(_, process, _)| process);
        let rows = processes().map(|process| process.dual.len()).sum::<usize>() as f64;
        // A response that is constant on these rows still has a little.
        let variance = processes().map(|process| process.misfit).sum::<f64>() / rows + ROWS.nugget;
        let log_determinant: f64 = processes().map(|process| process.factor.log_determinant()).sum();
        let cost = (rows * variance.ln() + log_determinant + dot(scores, scores)) / 2.0;

        let parts = factorized.into_par_iter().zip(blocks).map(|((at, process, slopes), (features, y))| {
            self.prior.gradient(&chosen, features.view(), &at, &process.slopes(&at.points, y, variance, slopes))
        });
        let gradient =
            parts.collect::<Vec<_>>().into_iter().fold(Array1::from(scores.to_vec()), |sum, part| sum + part);
        (cost + gradient.sum()).is_finite().then(|| Evaluation {
            cost,
            gradient: gradient.to_vec(),
            details: (scores.to_vec(), variance),
        })
    }
}
