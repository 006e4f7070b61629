//! Helpers of the unit tests.

use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Independent values between 0 and 1.
pub(crate) fn uniform(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    Array2::from_shape_simple_fn((rows, columns), || rng.random())
}

/// The derivative at zero, by a central difference.
pub(crate) fn slope(function: impl Fn(f64) -> f64) -> f64 {
    const STEP: f64 = 1e-6;
    (function(STEP) - function(-STEP)) / (2.0 * STEP)
}

/// The tolerance is relative where an expected value is over 1.
#[track_caller]
pub(crate) fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    tolerance: f64,
) {
    for (position, (found, expected)) in itertools::zip_eq(found, expected).enumerate() {
        let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(is_close, "value {position} is {found}, but should be {expected}");
    }
}
