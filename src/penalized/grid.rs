//! Fits over a grid of penalties: one warm-started path along μ for each γ, the paths in parallel.

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::{
    PenalizedFit, SolverOptions,
    problem::{Problem, check_non_negative, check_positive},
    solver::Solver,
    stopping::LeastPenalty,
};
use crate::{
    Grams, Monitor, Result,
    error::{check_limit, require},
};

/// The most pairs of penalties in a grid.
const MAX_FITS: usize = 100_000;

/// Choices for a grid of fits.
#[derive(Clone, Debug)]
pub struct GridOptions {
    /// On by default, which gives the true minimiser. Off, each fit keeps to the support of its
    /// start, or else of the group lasso with the same μ and weights.
    pub all_terms: bool,
    /// w^μ: one positive weight a term.
    pub mu_weights: Option<Vec<f64>>,
    /// w^γ: one weight a term, which may be zero.
    pub gamma_weights: Option<Vec<f64>>,
    /// Starting values: one fit for each μ, on the same rows and terms.
    pub start: Option<Vec<PenalizedFit>>,
    /// When each solve stops.
    pub solver: SolverOptions,
}

impl Default for GridOptions {
    fn default() -> Self {
        SolverOptions::default().into()
    }
}

impl From<SolverOptions> for GridOptions {
    fn from(solver: SolverOptions) -> Self {
        Self { all_terms: true, mu_weights: None, gamma_weights: None, start: None, solver }
    }
}

/// One fit for each pair (μ, γ), with γ varying fastest, in the order given.
#[derive(Clone, Debug)]
pub struct FitGrid {
    pub(crate) fits: Vec<PenalizedFit>,
    pub(crate) gammas: usize,
}

impl FitGrid {
    /// The fits.
    pub fn fits(&self) -> &[PenalizedFit] {
        &self.fits
    }

    /// Mean squared errors on a test set: one row a γ, one column a μ.
    pub fn prediction_error(&self, x: ArrayView2<f64>, y: ArrayView1<f64>) -> Result<Array2<f64>> {
        self.prediction_error_monitored(x, y, &Monitor::default())
    }

    pub(crate) fn prediction_error_monitored(
        &self,
        x: ArrayView2<f64>,
        y: ArrayView1<f64>,
        monitor: &Monitor,
    ) -> Result<Array2<f64>> {
        let monitor = monitor.part(1.0 / self.fits.len() as f64);
        let errors: Vec<f64> =
            self.fits.par_iter().map(|fit| fit.mean_squared_error(x, y, &monitor)).collect::<Result<_>>()?;
        Ok(Array2::from_shape_fn((self.gammas, errors.len() / self.gammas), |(gamma, mu)| {
            errors[mu * self.gammas + gamma]
        }))
    }

    /// The fit with the least error on a test set. Of equals, the sparser wins.
    pub fn best(&self, x: ArrayView2<f64>, y: ArrayView1<f64>) -> Result<&PenalizedFit> {
        Ok(&self.fits[self.position_of_least(self.prediction_error(x, y)?.view())])
    }

    pub(crate) fn position_of_least(&self, errors: ArrayView2<f64>) -> usize {
        let ranked = errors.t().into_iter().zip(self.fits.iter().map(|fit| fit.support().len()));
        ranked
            .position_min_by(|(error_a, size_a), (error_b, size_b)| error_a.total_cmp(error_b).then(size_a.cmp(size_b)))
            .expect("a grid has a fit")
    }

    /// The empirical indices: one row a fit, one column a term.
    pub fn empirical_indices(&self) -> Array2<f64> {
        let indices = self.fits.iter().flat_map(PenalizedFit::empirical_indices).collect_vec();
        Array2::from_shape_vec((self.fits.len(), indices.len() / self.fits.len()), indices)
            .expect("the fits share their terms")
    }
}

/// The least μ_g at which the group lasso keeps no term: max_v 2 ‖K_v^½ (y − ȳ)‖ / √n.
pub fn mu_max(grams: &dyn Grams, y: ArrayView1<f64>, monitor: &Monitor) -> Result<f64> {
    let options = SolverOptions { monitor: monitor.clone(), ..SolverOptions::default() }.into();
    Ok(Problem::new(grams, y, &options)?.mu_max())
}

/// The RKHS group lasso (γ = 0) with penalty μ_g = √n μ.
pub fn group_lasso(grams: &dyn Grams, y: ArrayView1<f64>, mu_g: f64, options: &SolverOptions) -> Result<PenalizedFit> {
    check_positive("mu_g", &[mu_g])?;
    let options = options.clone().into();
    let problem = Problem::new(grams, y, &options)?;
    let fit = Solver::new(&problem, LeastPenalty::MuG(mu_g)).solve(mu_g / problem.root_n(), 0.0, None)?;
    problem.monitor.advance(1.0)?;
    Ok(fit)
}

/// The ridge group sparse fit for every pair of `mu` and `gamma`.
pub fn ridge_group_sparse(
    grams: &dyn Grams,
    y: ArrayView1<f64>,
    mu: &[f64],
    gamma: &[f64],
    options: &GridOptions,
) -> Result<FitGrid> {
    check_grid("mu", mu, gamma)?;
    let problem = Problem::new(grams, y, options)?;
    solve_grid(
        &problem,
        mu,
        LeastPenalty::of_mu(mu),
        gamma,
        options.start.as_deref(),
        options.all_terms,
        &problem.monitor,
    )
}

/// The same, with each μ given as a fraction of the largest useful one: μ_g = mu_max / `frc`.
pub fn fit_grid(
    grams: &dyn Grams,
    y: ArrayView1<f64>,
    frc: &[f64],
    gamma: &[f64],
    options: &GridOptions,
) -> Result<FitGrid> {
    check_grid("frc", frc, gamma)?;
    let problem = Problem::new(grams, y, options)?;
    solve_grid(
        &problem,
        &fractions(&problem, frc),
        LeastPenalty::of_frc(frc),
        gamma,
        options.start.as_deref(),
        options.all_terms,
        &problem.monitor,
    )
}

pub(super) fn fractions(problem: &Problem, frc: &[f64]) -> Vec<f64> {
    let largest = problem.mu_max() / problem.root_n();
    frc.iter().map(|frc| largest / frc).collect()
}

pub(super) fn check_grid(name: &str, mu: &[f64], gamma: &[f64]) -> Result<()> {
    check_limit("pairs of penalties", mu.len() as u128 * gamma.len() as u128, MAX_FITS, "use a coarser grid")?;
    check_positive(name, mu)?;
    check_non_negative("gamma", gamma)
}

pub(super) fn solve_grid(
    problem: &Problem,
    mu: &[f64],
    least: LeastPenalty,
    gamma: &[f64],
    start: Option<&[PenalizedFit]>,
    all_terms: bool,
    monitor: &Monitor,
) -> Result<FitGrid> {
    if let Some(start) = start {
        check_start(problem, start, mu.len())?;
    }
    let needs_lassos = !all_terms && start.is_none();
    let share = 1.0 / (mu.len() * (gamma.len() + usize::from(needs_lassos))) as f64;
    let path = |gamma: f64, start: Option<&[PenalizedFit]>| {
        let mut solver = Solver::new(problem, least);
        let mut fits = Vec::new();
        for index in (0..mu.len()).sorted_by(|&a, &b| mu[b].total_cmp(&mu[a])) {
            let start = start.map(|start| &start[index]);
            if let Some(start) = start {
                solver.start_from(start)?;
            }
            let allowed = start.filter(|_| !all_terms).map(PenalizedFit::support);
            fits.push((index, solver.solve(mu[index], gamma, allowed)?));
            monitor.advance(share)?;
        }
        Ok(fits.into_iter().sorted_by_key(|(index, _)| *index).map(|(_, fit)| fit).collect_vec())
    };
    let lassos = needs_lassos.then(|| path(0.0, None)).transpose()?;
    let paths = gamma.par_iter().with_max_len(1).map(|&gamma| path(gamma, start.or(lassos.as_deref())));
    let mut paths = paths.collect::<Result<Vec<_>>>()?.into_iter().map(Vec::into_iter).collect_vec();
    let fits = (0..mu.len() * gamma.len()).filter_map(|index| paths[index % gamma.len()].next()).collect();
    Ok(FitGrid { fits, gammas: gamma.len() })
}

fn check_start(problem: &Problem, start: &[PenalizedFit], mus: usize) -> Result<()> {
    require!(
        start.len() == mus,
        "start",
        "has {} fits, but there are {mus} values of mu; give one for each",
        start.len()
    );
    for (position, fit) in start.iter().enumerate() {
        let given = fit.grams();
        let wanted = problem.matrices();
        let alike = given.x() == wanted.x() && given.terms() == wanted.terms();
        require!(alike, "start", "has a fit at position {position} that was made with another X or max_order");
    }
    Ok(())
}
