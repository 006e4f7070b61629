//! The data and the weights that the fits of one call share, checked and in standard units.

use std::sync::OnceLock;

use ndarray::{Array1, ArrayView1};

use super::{GridOptions, proximal::Penalty};
use crate::{
    GramMatrices, Grams, Monitor, Result,
    error::{MAX_MAGNITUDE, check_response, require},
};

pub(super) struct Problem<'a> {
    pub(super) grams: &'a dyn Grams,
    pub(super) options: &'a GridOptions,
    /// The monitor of this call, to be used in place of the one in `options`.
    pub(super) monitor: Monitor,
    /// (y − `mean`) / `scale`
    pub(super) y: Vec<f64>,
    pub(super) mean: f64,
    pub(super) scale: f64,
    /// yᵀ K_v y for every term, or an upper bound for one that is far from setting mu_max.
    pub(super) forms: Vec<f64>,
    norm_bounds: OnceLock<Vec<f64>>,
}

impl<'a> Problem<'a> {
    pub(super) fn new(grams: &'a dyn Grams, y: ArrayView1<f64>, options: &'a GridOptions) -> Result<Self> {
        Self::monitored(grams, y, options, options.solver.monitor.for_call())
    }

    /// Another problem of the same call, on other rows.
    pub(super) fn on_rows(&self, grams: &'a dyn Grams, y: ArrayView1<f64>) -> Result<Self> {
        Self::monitored(grams, y, self.options, self.monitor.clone())
    }

    fn monitored(grams: &'a dyn Grams, y: ArrayView1<f64>, options: &'a GridOptions, monitor: Monitor) -> Result<Self> {
        let terms = grams.matrices().terms().len();
        check_response("y", y, grams.matrices().rows())?;
        options.solver.check()?;
        for (name, weights, check) in [
            ("mu_weights", &options.mu_weights, check_positive as fn(&str, &[f64]) -> Result<()>),
            ("gamma_weights", &options.gamma_weights, check_non_negative),
        ] {
            let Some(weights) = weights else { continue };
            require!(weights.len() == terms, name, "has {} values, but there are {terms} terms", weights.len());
            check(name, weights)?;
        }
        // Differences from one value are exact under a large offset, and zero for a constant.
        let shifted = &y - y[0];
        let shift = shifted.sum() / y.len() as f64;
        let spread = shifted.fold(0.0, |spread: f64, value| spread.max((value - shift).abs()));
        let mean = y[0] + shift;
        let scale = if spread > 0.0 { spread } else { 1.0 };
        let y = ((shifted - shift) / scale).to_vec();
        let inputs = grams.matrices().x().ncols();
        let square = |term| weight(&options.mu_weights, term).powi(2);
        // The main effects' forms are exact. An upper bound is enough for a term that scores far less than they do.
        let mut forms = grams.quadratic_forms(&Vec::from_iter(0..inputs), &y, &vec![0.0; inputs], &monitor)?;
        let highest = forms.iter().enumerate().map(|(term, form)| form / square(term)).fold(0.0, f64::max);
        let enough: Vec<_> = (inputs..terms).map(|term| 1e-2 * highest * square(term)).collect();
        forms.extend(grams.quadratic_forms(&Vec::from_iter(inputs..terms), &y, &enough, &monitor)?);
        Ok(Self { grams, options, monitor, y, mean, scale, forms, norm_bounds: OnceLock::new() })
    }

    /// A bound on the largest eigenvalue of every K_v. Computed on first use, since only a solve needs it.
    pub(super) fn norm_bounds(&self) -> &[f64] {
        self.norm_bounds.get_or_init(|| self.grams.norm_bounds())
    }

    pub(super) fn matrices(&self) -> &'a GramMatrices {
        self.grams.matrices()
    }

    pub(super) fn root_n(&self) -> f64 {
        (self.y.len() as f64).sqrt()
    }

    /// On the μ_g scale.
    pub(super) fn mu_max(&self) -> f64 {
        let score = |(term, form): (usize, &f64)| form.max(0.0).sqrt() / weight(&self.options.mu_weights, term);
        2.0 * self.scale * self.forms.iter().enumerate().map(score).fold(0.0, f64::max) / self.root_n()
    }

    /// mu_max / μ_g
    pub(super) fn frc(&self, mu: f64) -> f64 {
        self.mu_max() / (mu * self.root_n())
    }

    /// m_v for every term, in the units of y.
    pub(super) fn mu_v(&self, mu: f64) -> Array1<f64> {
        (0..self.forms.len()).map(|term| self.y.len() as f64 * mu * weight(&self.options.mu_weights, term)).collect()
    }

    /// g_v for every term, in the units of y.
    pub(super) fn gamma_v(&self, gamma: f64) -> Array1<f64> {
        (0..self.forms.len()).map(|term| self.root_n() * gamma * weight(&self.options.gamma_weights, term)).collect()
    }

    /// Every term's penalty in standard units, kept where its square is finite and m_v is positive.
    pub(super) fn penalties(&self, mu: f64, gamma: f64) -> Vec<Penalty> {
        let standard = |(m, g): (f64, f64)| Penalty {
            hilbert: (m / self.scale).clamp(1.0 / MAX_MAGNITUDE, MAX_MAGNITUDE),
            empirical: (g / self.scale).min(MAX_MAGNITUDE),
        };
        self.mu_v(mu).into_iter().zip(self.gamma_v(gamma)).map(standard).collect()
    }
}

fn weight(weights: &Option<Vec<f64>>, term: usize) -> f64 {
    weights.as_ref().map_or(1.0, |weights| weights[term])
}

pub(super) fn check_positive(name: &str, values: &[f64]) -> Result<()> {
    check_each(name, values, "positive", |value| value > 0.0)
}

pub(super) fn check_non_negative(name: &str, values: &[f64]) -> Result<()> {
    check_each(name, values, "zero or positive", |value| value >= 0.0)
}

fn check_each(name: &str, values: &[f64], wanted: &str, holds: fn(f64) -> bool) -> Result<()> {
    require!(!values.is_empty(), name, "is empty; give at least one value");
    for (position, &value) in values.iter().enumerate() {
        require!(
            holds(value) && value.is_finite(),
            name,
            "must be finite and {wanted}, but is {value:?} at position {position}"
        );
    }
    Ok(())
}
