//! Gives a tuned kernel the runs, patch by patch: to predict with, or to predict each of them from the others.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis, aview1, s};
use rayon::prelude::*;

use super::{
    Design, Tuning,
    cells::{Cell, Cells},
    likelihood::Process,
    prior::Hyperparameters,
    settings::ROWS,
};
use crate::{
    Error, Monitor, Result,
    fitting::sample::pick,
    linalg::{Cholesky, gram, mean_square},
    surrogate::{
        committee::WarpedKernel,
        kernel::{Correlation, Kernel, Patch, Points},
    },
};

/// Where a factorisation fails, the noise is raised a hundredfold, up to so many times.
const NOISE_ATTEMPTS: i32 = 8;

/// Some leading rows of a design, embedded and cut into cells.
struct Tiling {
    chosen: Hyperparameters,
    correlation: Correlation,
    points: Points,
    cells: Cells,
}

impl Tiling {
    fn new(tuning: &Tuning, design: &Design, rows: usize) -> Self {
        let chosen = tuning.hyperparameters();
        let points = chosen.embedding.embed(design.table.slice(s![..rows, ..])).points;
        let size = if rows <= ROWS.patch { rows } else { ROWS.patch / 2 };
        let cells = Cells::new(points.z.view(), size, ROWS.patch);
        Self { chosen, correlation: tuning.kind.correlation, points, cells }
    }

    fn process(&self, runs: &[usize], y: &[f64], monitor: &Monitor) -> Result<Process> {
        monitor.check()?;
        let points = self.points.select(runs);
        let mut noises =
            (0..NOISE_ATTEMPTS).map(|attempt| self.chosen.noise + ROWS.nugget * (100f64.powi(attempt) - 1.0));
        let process = noises.find_map(|noise| Process::new(&points, self.correlation, noise, &pick(y, runs), None));
        process.ok_or(Error::Numerical("kernel"))
    }

    /// Of responses × rows.
    fn kernel(self, responses: ArrayView2<f64>, monitor: &Monitor) -> Result<Kernel> {
        let first = responses.row(0).to_vec();
        let patch = |cell: &Cell| {
            let runs = cell.patch(ROWS.patch);
            let mut coefficients = responses.select(Axis(1), &runs).as_standard_layout().into_owned();
            self.process(&runs, &first, monitor)?.factor.solve(coefficients.view_mut());
            Ok(Patch { runs, coefficients, centres: Points::default() })
        };
        let patches = self.cells.cells.par_iter().with_max_len(1).map(patch).collect::<Result<_>>()?;
        Ok(Kernel {
            embedding: self.chosen.embedding,
            correlation: self.correlation,
            planes: self.cells.planes,
            patches,
        })
    }
}

/// The residuals of some of a process's runs, by position, when each set of them is left out together.
///
/// They are B⁻¹ times the set's part of K⁻¹y, where B is its block of K⁻¹.
fn left_out_residuals(process: &Process, sets: &[Vec<usize>]) -> Vec<Option<Vec<f64>>> {
    let mut roots = Array2::zeros((sets.iter().map(Vec::len).sum(), process.dual.len()));
    for (mut root, &run) in roots.rows_mut().into_iter().zip(sets.iter().flatten()) {
        root[run] = 1.0;
    }
    process.factor.whiten(roots.view_mut());
    let mut end = 0;
    let of_set = |set: &Vec<usize>| {
        end += set.len();
        Some(Cholesky::new(gram(roots.slice(s![end - set.len()..end, ..])))?.solution(pick(&process.dual, set)))
    };
    sets.iter().map(of_set).collect()
}

impl Tuning {
    /// Predicts each of the `checked` rows from all rows of other `units`.
    pub(in crate::fitting) fn left_out(
        &self,
        design: &Design,
        checked: &[usize],
        units: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let (warp, y) = design.warped(self.kind);
        let tiling = Tiling::new(self, design, y.len());
        let mut is_checked = vec![false; y.len()];
        for &row in checked {
            is_checked[row] = true;
        }
        let of_cell = |cell: &Cell| -> Result<Vec<(usize, f64)>> {
            let runs = cell.patch(ROWS.patch);
            let is_wanted = |position: usize| position < cell.own.len() && is_checked[runs[position]];
            let sets = runs.iter().map(|&run| units[run]).zip(0..).into_group_map().into_values();
            let sets = sets.filter(|set| set.iter().copied().any(is_wanted)).sorted().collect_vec();
            let residuals = left_out_residuals(&tiling.process(&runs, &y, monitor)?, &sets);
            let solved = sets.into_iter().zip(residuals).filter_map(|(set, own)| Some(set.into_iter().zip(own?)));
            let wanted = solved.flatten().filter(|&(position, _)| is_wanted(position));
            Ok(wanted.map(|(position, residual)| (runs[position], y[runs[position]] - residual)).collect())
        };
        let found: Vec<_> = tiling.cells.cells.par_iter().with_max_len(1).map(of_cell).collect::<Result<_>>()?;
        // Where the arithmetic fails, the prediction is the prior's.
        let mut predictions = vec![0.0; y.len()];
        for (row, prediction) in found.into_iter().flatten() {
            predictions[row] = prediction;
        }
        Ok(checked.iter().map(|&row| warp.undo(predictions[row])).collect())
    }

    /// The member that holds all the design's rows.
    pub(in crate::fitting) fn member(&self, design: &Design, weight: f64, monitor: &Monitor) -> Result<WarpedKernel> {
        let (warp, y) = design.warped(self.kind);
        let kernel = Tiling::new(self, design, y.len()).kernel(aview1(&y).insert_axis(Axis(0)), monitor)?;
        Ok(WarpedKernel { weight, warp, kernel })
    }

    /// The kernel of other responses × leading rows, which it takes for noise of this variance.
    pub(in crate::fitting) fn smoother(
        &self,
        design: &Design,
        responses: ArrayView2<f64>,
        noise: f64,
        monitor: &Monitor,
    ) -> Result<Kernel> {
        let mut tiling = Tiling::new(self, design, responses.ncols());
        tiling.chosen.noise = tiling.chosen.noise.max(noise / self.variance);
        tiling.kernel(responses, monitor)
    }

    /// The noise variance that it found, on the response's own scale.
    pub(in crate::fitting) fn noise(&self, design: &Design) -> f64 {
        let (warp, _) = design.warped(self.kind);
        let slopes = design.y.iter().map(|&y| warp.slope(y)).collect_vec();
        let warped_noise = self.variance * self.hyperparameters().noise - self.kind.dither.powi(2);
        warped_noise.max(0.0) * mean_square(&slopes)
    }
}
