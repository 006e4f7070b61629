//! The self-tuning estimator: y = f(x) + noise, with a Gaussian prior on f's Hoeffding terms whose
//! every setting is chosen by the evidence (the marginal likelihood).
//!
//! [`screening`] fits a kernel that sums over all terms. [`search`] turns it into a sparse
//! expansion, frees each term's variance and adds components. [`conclusion`] draws from the posterior.

mod ascent;
mod chains;
mod conclusion;
mod dictionary;
mod fit;
mod held_out;
mod jumps;
mod likelihood;
mod linearization;
mod options;
mod orders;
mod output;
mod pool;
mod prior;
mod proposals;
mod regression;
mod reserve;
mod sample;
mod scan;
mod screening;
mod search;
mod spectral;
mod state;
mod survey;

pub use fit::{fit, fit_many};
pub use options::{FitOptions, MAX_CELLS, MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS};
#[cfg(feature = "python")]
pub(crate) use {chains::chains, options::check_size};

/// `None` for a trial that broke down numerically, which leaves the fit that it tried to improve.
fn attempt<T>(trial: crate::Result<T>) -> crate::Result<Option<T>> {
    match trial {
        Err(crate::Error::Numerical(_)) => Ok(None),
        other => other.map(Some),
    }
}
