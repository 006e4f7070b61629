//! k-fold cross-validation of a grid, for choosing the penalties without a test set.

use ndarray::{Array2, ArrayView1, Axis, stack};
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{
    FitGrid, GridOptions, PenalizedFit,
    grid::{check_grid, fractions, solve_grid},
    problem::Problem,
    stopping::LeastPenalty,
};
use crate::{GramMatrices, Result, error::require};

/// A grid fitted to all the rows, with each pair of penalties' error on rows left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The fits to all the rows.
    pub grid: FitGrid,
    /// The mean over the folds of the mean squared error: one row a γ, one column a μ.
    pub errors: Array2<f64>,
    /// The standard errors of those means.
    pub standard_errors: Array2<f64>,
    /// The largest duality gap of any fold's fits.
    pub duality_gap: f64,
}

impl CrossValidation {
    /// The fit whose penalties have the least error. Of equals, the sparser wins.
    pub fn best(&self) -> &PenalizedFit {
        &self.grid.fits()[self.grid.position_of_least(self.errors.view())]
    }
}

/// Cross-validates the grid of [`fit_grid`](super::fit_grid). Every fold uses the μ that `frc`
/// gives on all the rows. `seed` deals the rows into folds; repeated rows stay in one fold, where
/// they cannot flatter the error.
pub fn cross_validate(
    grams: &GramMatrices,
    y: ArrayView1<f64>,
    frc: &[f64],
    gamma: &[f64],
    folds: usize,
    seed: u64,
    options: &GridOptions,
) -> Result<CrossValidation> {
    check_grid("frc", frc, gamma)?;
    let fold_of = deal(grams, folds, seed)?;
    let problem = Problem::new(grams, y, options)?;
    let mu = fractions(&problem, frc);
    let least = LeastPenalty::of_frc(frc);
    let monitor = problem.monitor.part(1.0 / (folds + 1) as f64);
    let grid = solve_grid(&problem, &mu, least, gamma, options.start.as_deref(), options.all_terms, &monitor)?;
    let leave_out = |fold: usize| {
        let (test, train): (Vec<_>, Vec<_>) = (0..y.len()).partition(|&row| fold_of[row] == fold);
        let training = grams.select(&train)?;
        let problem = problem.on_rows(&training, y.select(Axis(0), &train).view())?;
        let grid = solve_grid(&problem, &mu, least, gamma, None, options.all_terms, &monitor)?;
        let x = grams.x().select(Axis(0), &test);
        let y = y.select(Axis(0), &test);
        let gap = grid.fits().iter().map(|fit| fit.convergence().duality_gap).fold(0.0, f64::max);
        Ok((grid.prediction_error_monitored(x.view(), y.view(), &monitor.part(0.0))?, gap))
    };
    let by_fold: Vec<_> = (0..folds).into_par_iter().with_max_len(1).map(leave_out).collect::<Result<_>>()?;
    let errors =
        stack(Axis(0), &by_fold.iter().map(|(errors, _)| errors.view()).collect::<Vec<_>>()).expect("equal grids");
    Ok(CrossValidation {
        grid,
        standard_errors: errors.std_axis(Axis(0), 1.0) / (folds as f64).sqrt(),
        errors: errors.sum_axis(Axis(0)) / folds as f64,
        duality_gap: by_fold.iter().map(|(_, gap)| *gap).fold(0.0, f64::max),
    })
}

/// Each row's fold.
fn deal(grams: &GramMatrices, folds: usize, seed: u64) -> Result<Vec<usize>> {
    let (labels, distinct) = crate::data::rows::label_distinct(grams.x());
    require!(
        (2..=distinct).contains(&folds),
        "folds",
        "is {folds}, but must be between 2 and the number of distinct rows, {distinct}"
    );
    let mut dealt: Vec<usize> = (0..distinct).map(|label| label % folds).collect();
    dealt.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
    Ok(labels.into_iter().map(|label| dealt[label]).collect())
}
