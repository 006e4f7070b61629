//! The two small problems that one term poses, in the eigenbasis of its subspace.
//!
//! A term's function has coordinates p, with ‖f‖_H = ‖p‖ and ‖f‖ = ‖√λ p‖. A vector r enters
//! through its correlations h with the basis functions.

use crate::linalg::norm;

/// One term's penalty g ‖f‖ + m ‖f‖_H.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Penalty {
    pub(super) empirical: f64,
    pub(super) hilbert: f64,
}

impl Penalty {
    pub(super) fn value(self, eigenvalues: &[f64], p: &[f64]) -> f64 {
        self.empirical * empirical_norm(eigenvalues, p) + self.hilbert * norm(p)
    }

    /// Turns the correlations h of a partial residual r into the p that minimises ‖r − f‖² plus
    /// the penalty.
    ///
    /// Shrinking for g after solving for m is exact: the proximal map of a Euclidean norm plus a
    /// positively homogeneous function is the composition of the two maps.
    pub(super) fn minimise(self, eigenvalues: &[f64], h: &mut [f64]) {
        let poles = h.iter().zip(eigenvalues).map(|(h, &value)| Pole { weight: h * h, offset: 1.0, rate: value });
        let t = secular_root(poles, self.hilbert / 2.0);
        for (h, value) in h.iter_mut().zip(eigenvalues) {
            *h *= t / (1.0 + t * value);
        }
        let size = 2.0 * empirical_norm(eigenvalues, h);
        let shrinkage = if size > self.empirical { 1.0 - self.empirical / size } else { 0.0 };
        for p in h {
            *p *= shrinkage;
        }
    }

    /// The coordinates of the s with ‖s‖ ≤ g that makes (2r − s)ᵀ K (2r − s) least within the
    /// subspace. Any such s gives a valid bound; this one gives the tightest.
    pub(super) fn dual_shift(self, eigenvalues: &[f64], h: &[f64]) -> Vec<f64> {
        let Some(&largest) = eigenvalues.last().filter(|_| self.empirical > 0.0) else {
            return vec![0.0; h.len()];
        };
        let floor = 1e-12 * largest;
        let poles = h.iter().zip(eigenvalues).map(|(h, &value)| Pole {
            weight: value * h * h,
            offset: value + floor,
            rate: 1.0,
        });
        let ridge = floor + secular_root(poles, self.empirical / 2.0);
        let mut shift: Vec<f64> = h.iter().zip(eigenvalues).map(|(h, value)| 2.0 * h / (value + ridge)).collect();
        let excess = (empirical_norm(eigenvalues, &shift) / self.empirical).max(1.0);
        for coordinate in &mut shift {
            *coordinate /= excess;
        }
        shift
    }
}

fn empirical_norm(eigenvalues: &[f64], p: &[f64]) -> f64 {
    eigenvalues.iter().zip(p).map(|(value, p)| value * p * p).sum::<f64>().sqrt()
}

/// The function `weight` / (`offset` + t · `rate`)² of t.
struct Pole {
    weight: f64,
    offset: f64,
    rate: f64,
}

/// The least t ≥ 0 at which the poles sum to at most radius².
///
/// The reciprocal square root of the sum is concave, so Newton's method on it rises monotonically.
fn secular_root(poles: impl Iterator<Item = Pole> + Clone, radius: f64) -> f64 {
    let mut t = 0.0;
    for _ in 0..100 {
        let mut sum = 0.0;
        let mut slope = 0.0;
        for Pole { weight, offset, rate } in poles.clone() {
            let inverse = 1.0 / (offset + t * rate);
            let part = weight * inverse * inverse;
            sum += part;
            slope += part * rate * inverse;
        }
        let excess = sum.sqrt() / radius - 1.0;
        let step = excess * sum / slope;
        if excess <= 0.0 || !step.is_finite() {
            break;
        }
        t += step;
        // Convergence is quadratic, so the step just taken has reached round-off.
        if excess < 1e-8 {
            break;
        }
    }
    t
}
