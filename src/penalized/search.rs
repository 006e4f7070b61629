//! The search for a group lasso with a given number of terms, by bisection on μ_g.

use ndarray::ArrayView1;

use super::{
    FitGrid, PenalizedFit, SolverOptions,
    grid::{check_grid, solve_grid},
    problem::Problem,
    solver::Solver,
    stopping::LeastPenalty,
};
use crate::{Grams, Result, error::require};

/// How far and how long to search.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    /// The least μ_g tried is mu_max / `ratio`: 100 by default.
    pub ratio: f64,
    /// The most halvings after the first midpoint: 30 by default. The least μ_g is tried last.
    pub max_steps: usize,
    /// When each solve stops.
    pub solver: SolverOptions,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self { ratio: 100.0, max_steps: 30, solver: SolverOptions::default() }
    }
}

/// The course and the outcome of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SupportSearch {
    /// The penalties tried, in order.
    pub mu_g_tried: Vec<f64>,
    /// The number of active terms at each.
    pub sizes: Vec<usize>,
    /// The fit with the largest support not above the size asked for.
    pub fit: PenalizedFit,
}

/// A search, and the ridge group sparse fits on the support that it found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QmaxFit {
    /// The search.
    pub search: SupportSearch,
    /// One fit for each γ.
    pub grid: FitGrid,
}

/// The group lasso with `q` terms or, if the search meets none, with the most terms under `q`.
pub fn group_lasso_q(
    grams: &dyn Grams,
    y: ArrayView1<f64>,
    q: usize,
    options: &SearchOptions,
) -> Result<SupportSearch> {
    search(&Problem::new(grams, y, &options.solver.clone().into())?, "q", q, options)
}

/// Ridge group sparse fits with at most `qmax` terms, one for each γ.
pub fn fit_qmax(
    grams: &dyn Grams,
    y: ArrayView1<f64>,
    qmax: usize,
    gamma: &[f64],
    options: &SearchOptions,
) -> Result<QmaxFit> {
    check_grid("mu", &[1.0], gamma)?;
    let grid_options = options.solver.clone().into();
    let problem = Problem::new(grams, y, &grid_options)?;
    let search = search(&problem, "qmax", qmax, options)?;
    let grid = solve_grid(
        &problem,
        &[search.fit.mu()],
        LeastPenalty::Ratio(options.ratio),
        gamma,
        Some(std::slice::from_ref(&search.fit)),
        false,
        &problem.monitor,
    )?;
    Ok(QmaxFit { search, grid })
}

/// `name` is what the caller calls `q`.
fn search(problem: &Problem, name: &str, q: usize, options: &SearchOptions) -> Result<SupportSearch> {
    require!(q > 0, name, "must be at least 1, but is 0");
    require!(
        options.ratio > 1.0 && options.ratio.is_finite(),
        "ratio",
        "must be finite and above 1, but is {:?}",
        options.ratio
    );
    let mut solver = Solver::new(problem, LeastPenalty::Ratio(options.ratio));
    let largest = problem.mu_max();
    let least = largest / options.ratio;
    let empty = solver.solve(largest / problem.root_n(), 0.0, None)?;
    let mut search = SupportSearch { mu_g_tried: Vec::new(), sizes: Vec::new(), fit: empty };
    let mut try_penalty = |mu_g: f64| -> Result<usize> {
        let fit = solver.solve(mu_g / problem.root_n(), 0.0, None)?;
        let size = fit.support().len();
        search.mu_g_tried.push(mu_g);
        search.sizes.push(size);
        if (search.fit.support().len()..=q).contains(&size) {
            search.fit = fit;
        }
        Ok(size)
    };
    let (mut low, mut high) = (least, largest);
    for _ in 0..=options.max_steps {
        let middle = (low + high) / 2.0;
        if middle <= low || middle >= high {
            break;
        }
        match try_penalty(middle)?.cmp(&q) {
            std::cmp::Ordering::Equal => return Ok(search),
            std::cmp::Ordering::Less => high = middle,
            std::cmp::Ordering::Greater => low = middle,
        }
    }
    if low == least {
        try_penalty(least)?;
    }
    Ok(search)
}
