//! What is computed from any [`Surrogate`](crate::surrogate::Surrogate): predictions, indices and effects.
//!
//! Everything here is in units of the standardised response. An analysis that integrates over the variables' laws does
//! so exactly if the surrogate has a factorization, and by [`sampling`] if not.

pub(crate) mod band;
pub(crate) mod effect;
pub(crate) mod indices;
pub(crate) mod prediction;
pub(crate) mod sampling;
#[cfg(test)]
mod tests;

use crate::{Result, error::require};

/// Checks the probability of an interval.
pub(crate) fn check_level(level: f64) -> Result<()> {
    require!(level > 0.0 && level < 1.0, "level", "is {level}, but must be between 0 and 1, such as 0.9");
    Ok(())
}
