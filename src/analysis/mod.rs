//! What is computed from any [`Surrogate`](crate::surrogate::Surrogate): predictions, indices, effects, the output's
//! distribution and the next runs.
//!
//! Everything here is in the surrogate's units. An analysis that integrates over the variables' laws does
//! so exactly if the surrogate has a factorization, and by [`sampling`] if not.

pub(crate) mod band;
pub(crate) mod design;
pub(crate) mod effect;
pub(crate) mod estimate;
pub(crate) mod event;
pub(crate) mod indices;
pub(crate) mod metric;
pub(crate) mod prediction;
pub(crate) mod sampling;
pub(crate) mod suggestion;
#[cfg(test)]
mod tests;

use crate::{Result, error::require};

/// Checks the probability of an interval.
pub(crate) fn check_level(level: f64) -> Result<()> {
    require!(level > 0.0 && level < 1.0, "level", "is {level}, but must be between 0 and 1, such as 0.9");
    Ok(())
}
