//! What a search on a long table falls back on.
//!
//! The evidence of a few hundred rows can favour a state that threads them all and predicts nothing between, and its
//! components can then diverge as more rows come in. Those rows are a true test of it. So they choose the state that
//! goes on, and set the error that the final fit must match.

use crate::fitting::expansion::{settings::RECOVERY, state::State};

/// A state, and its mean square error on rows that it has not seen.
pub(super) struct Trial {
    pub(super) state: State,
    pub(super) error: f64,
    /// Whether it is a converged fit without components.
    pub(super) is_plain: bool,
}

impl Trial {
    fn with_shown_noise(&self) -> State {
        self.state.expecting(self.error)
    }
}

/// States that cannot diverge, since they are linear in all their free coefficients.
#[derive(Clone, Default)]
pub(super) struct Reserve {
    /// The fit before it had components.
    plain: Option<State>,
    /// The state that predicted best, with its components frozen, and its error.
    best: Option<(State, f64)>,
}

impl Reserve {
    /// The state to go on with: the leader, unless its trial belies it.
    pub(super) fn choose(&mut self, leader: Trial, rivals: Vec<Trial>) -> State {
        if let Some(plain) = rivals.iter().find(|trial| trial.is_plain) {
            self.plain = Some(plain.with_shown_noise());
        }
        let best = rivals.iter().fold(&leader, |best, rival| if rival.error < best.error { rival } else { best });
        if best.error < self.best.as_ref().map_or(RECOVERY.noise_like_error, |(_, error)| *error) {
            self.best = Some((State { is_frozen: true, ..best.with_shown_noise() }, best.error));
        }
        if leader.error > RECOVERY.error_ratio * best.error.min(leader.state.predictive_variance) {
            best.with_shown_noise()
        } else {
            leader.state
        }
    }

    /// Whether a state falls short of what was once predicted.
    pub(super) fn is_needed(&self, state: &State) -> bool {
        self.best.as_ref().is_some_and(|(_, error)| state.predictive_variance > (RECOVERY.error_ratio * error).min(1.0))
    }

    pub(super) fn into_states(self) -> Vec<State> {
        self.plain.into_iter().chain(self.best.map(|(state, _)| state)).collect()
    }
}
