//! The standard normal law.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc_inv;

pub(crate) fn normal_probability(score: f64) -> f64 {
    libm::erfc(-score / SQRT_2) / 2.0
}

pub(crate) fn normal_score(probability: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * probability)
}
