//! What a search on a long table falls back on.
//!
//! The evidence of a few hundred rows can favour a state that threads them all and predicts nothing between, and its
//! components can then diverge as more rows come in. Those rows are a true test of it. So they choose the state that
//! goes on, and set the error that the final fit must match.

use super::{conclusion::Conclusion, state::State};

/// The most fresh rows on which states are tried.
pub(super) const FRESH_ROWS: usize = 4096;
/// An error this many times another is no bad luck.
pub(super) const DISAPPOINTMENT: f64 = 2.0;
/// A fit to pure noise can do this well on a trial, so there is then nothing to keep.
const NOISE_LIKE: f64 = 0.9;

/// A state, and its mean square error on rows that it has not seen.
pub(super) struct Trial {
    pub(super) state: State,
    pub(super) error: f64,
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
        let is_plain = |trial: &&Trial| trial.state.parts() == 0 && trial.state.score.is_finite();
        if let Some(plain) = rivals.iter().find(is_plain) {
            self.plain = Some(plain.humbled());
        }
        let best = rivals.iter().fold(&leader, |best, rival| if rival.error < best.error { rival } else { best });
        if best.error < self.best.as_ref().map_or(NOISE_LIKE, |(_, error)| *error) {
            self.best = Some((State { is_frozen: true, ..best.humbled() }, best.error));
        }
        if leader.error > DISAPPOINTMENT * best.error.min(leader.state.surprise) {
            best.humbled()
        } else {
            leader.state
        }
    }

    /// Whether all these conclusions fall short of what was once predicted.
    pub(super) fn is_needed(&self, members: &[Conclusion]) -> bool {
        let Some((_, error)) = self.best else { return false };
        members.iter().all(|member| member.gain <= 0.0 || member.error > (DISAPPOINTMENT * error).min(1.0))
    }

    pub(super) fn into_states(self) -> Vec<State> {
        self.plain.into_iter().chain(self.best.map(|(state, _)| state)).collect()
    }
}

impl Trial {
    /// The state, expecting as much noise as it has shown. One that expects none would bend to every new row.
    fn humbled(&self) -> State {
        let error = self.error.min(1.0);
        State { noise: self.state.noise.max(error), surprise: self.state.surprise.max(error), ..self.state.clone() }
    }
}
