//! The self-tuning estimator: y = f(x) + noise, with a Gaussian prior on f's Hoeffding terms whose
//! every setting is chosen by the evidence (the marginal likelihood).
//!
//! [`screening`] fits a kernel that sums over all terms. [`search`] turns it into a sparse
//! expansion, frees each term's variance and adds components. [`conclusion`] draws from the posterior.

mod ascent;
mod conclusion;
mod dictionary;
mod fit;
mod likelihood;
mod linearization;
mod options;
mod orders;
mod pool;
mod prior;
mod proposals;
mod regression;
mod sample;
mod scan;
mod screening;
mod search;
mod spectral;
mod state;

pub use fit::{fit, fit_many};
#[cfg(feature = "python")]
pub(crate) use {fit::chains, options::check_size};
pub use options::{FitOptions, MAX_CELLS, MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS};

pub(crate) fn tune(name: &str, default: f64) -> f64 {
    static VALUES: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars().filter_map(|(k, v)| Some((k.strip_prefix("RK_")?.to_owned(), v.parse().ok()?))).collect()
    });
    VALUES.iter().find(|pair| pair.0 == name).map_or(default, |pair| pair.1)
}
