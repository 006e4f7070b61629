//! The RKHS ridge group sparse estimator, for inputs that are uniform on \[0, 1\]. It minimises
//!
//! C = ‖y − f0 − Σ K_v θ_v‖² + Σ g_v ‖K_v θ_v‖ + Σ m_v ‖K_v^½ θ_v‖
//!
//! with g_v = √n γ w^γ_v and m_v = n μ w^μ_v. The group lasso is γ = 0, and quotes its penalty as
//! μ_g = √n μ. Every fit is certified by a duality gap. A penalty that proves too small for that is refused with
//! [`Error::Invalid`](crate::Error::Invalid).
//!
//! ```
//! use ndarray::Array2;
//! use rkhsmetamod::{GramMatrices, GramOptions, penalized::{GridOptions, fit_grid}};
//!
//! let x = Array2::from_shape_fn((80, 2), |(i, a)| (i as f64 * [0.618_034, 0.414_214][a]).fract());
//! let y = x.column(0).mapv(|x| (6.0 * x).sin());
//! let grams = GramMatrices::new(x.view(), GramOptions::default())?;
//! let grid = fit_grid(&grams, y.view(), &[10.0, 100.0], &[0.01], &GridOptions::default())?;
//! assert!(grid.fits()[1].sobol()?.first[0] > 0.99);
//! # Ok::<(), rkhsmetamod::Error>(())
//! ```

mod block;
mod cross_validation;
mod descent;
mod fit;
pub(crate) mod gram;
mod grid;
pub(crate) mod kernel;
pub(crate) mod kernel_form;
mod newton;
mod problem;
mod proximal;
mod search;
mod solver;
mod stopping;

pub use cross_validation::{CrossValidation, cross_validate};
pub use fit::{Convergence, PenalizedFit};
pub use grid::{FitGrid, GridOptions, fit_grid, group_lasso, mu_max, ridge_group_sparse};
pub use search::{QmaxFit, SearchOptions, SupportSearch, fit_qmax, group_lasso_q};
pub use solver::SolverOptions;
