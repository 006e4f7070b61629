//! The event that the output passes a limit.

use super::{
    prediction::{CACHED_ROWS, means},
    sampling::{Sampler, Side, Tail},
};
use crate::{
    Monitor, Result,
    error::{MAX_MAGNITUDE, require, show},
    surrogate::Surrogate,
};

/// Continuous laws are tabulated out to this probability, so nothing rarer can be told from nothing.
pub(crate) const LEAST_PROBABILITY: f64 = 1e-9;
/// An event this likely needs no points of its own.
const COMMON: f64 = 0.1;

/// The output is over one limit, or under the other. With both, it is outside the range between them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// The event holds where the output is over this.
    pub above: Option<f64>,
    /// The event holds where the output is under this.
    pub below: Option<f64>,
}

impl Limits {
    /// The output is over this limit.
    pub fn above(limit: f64) -> Self {
        Self { above: Some(limit), below: None }
    }

    /// The output is under this limit.
    pub fn below(limit: f64) -> Self {
        Self { above: None, below: Some(limit) }
    }

    pub(crate) fn check(&self) -> Result<()> {
        require!(*self != Self::default(), "the limit", "is missing; give `above`, `below` or both");
        for (argument, limit) in [("above", self.above), ("below", self.below)] {
            let limit = limit.unwrap_or(0.0);
            require!(
                limit.abs() <= MAX_MAGNITUDE,
                argument,
                "is {}, but must be finite, and under {MAX_MAGNITUDE:e} in size",
                show(limit)
            );
        }
        if let Some((above, below)) = self.above.zip(self.below) {
            require!(
                below < above,
                "below",
                "is {below}, but must be under above, which is {above}: the event is an output outside the range between \
                 them, and the probability of one inside is 1 less that"
            );
        }
        Ok(())
    }

    /// How far a value lies past a limit. It is negative within them.
    pub(crate) fn excess(&self, value: f64) -> f64 {
        let over = self.above.map_or(f64::NEG_INFINITY, |limit| value - limit);
        self.below.map_or(over, |limit| over.max(limit - value))
    }

    pub(crate) fn holds(&self, value: f64) -> bool {
        self.excess(value) > 0.0
    }

    /// At each limit, the side that has less of the response. There is none where plain sampling does as well.
    pub(crate) fn tails(&self, surrogate: &dyn Surrogate, sampler: &Sampler, monitor: &Monitor) -> Result<Vec<Tail>> {
        let scores = sampler.scores(CACHED_ROWS, 0);
        let values = means(surrogate, sampler.rows_at(scores.view()).view(), &monitor.part(0.0))?;
        let tail = |limit: f64, side: Side| {
            let past =
                values.iter().filter(|&value| side.sign() * (value - limit) > 0.0).count() as f64 / values.len() as f64;
            let side = if past > 0.5 { side.other() } else { side };
            (past.min(1.0 - past) < COMMON).then_some(Tail { side, limit: Some(limit), probability: LEAST_PROBABILITY })
        };
        let above = self.above.and_then(|limit| tail(limit, Side::High));
        Ok(above.into_iter().chain(self.below.and_then(|limit| tail(limit, Side::Low))).collect())
    }
}
