//! The states of a search that can get weight: the first stage's kernel, the fit without components, the best rival
//! with some, and the leader. The leader stands in for one that the search no longer has.

use itertools::Itertools;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{Origin, Search};
use crate::{
    Monitor, Result,
    fitting::expansion::{
        finishing::Forecast,
        state::{Snapshot, State},
    },
    surrogate::expansion::Expansion,
};

pub(in crate::fitting) const ROLES: usize = 4;
pub(in crate::fitting) const LEADER: usize = 3;

impl Search {
    fn role(&self, role: usize) -> &State {
        let wanted = [(Origin::Kernel, false), (Origin::Ascent, false), (Origin::Ascent, true)].get(role).copied();
        let rival = self.rivals.iter().find(|rival| Some((rival.origin, rival.state.component_count() > 0)) == wanted);
        rival.map_or(&self.leader, |rival| &rival.state)
    }

    /// At rows of the table.
    pub(in crate::fitting) fn predictions(&self, role: usize, x: ArrayView2<f64>) -> Vec<f64> {
        let Snapshot { form, parameters, .. } = Snapshot::new(self.role(role), &self.space.basis);
        form.values(&parameters, &self.space.sample.locate_others(x, &form.used_inputs()))
    }

    pub(in crate::fitting) fn forecasts(&self) -> [Forecast; ROLES] {
        std::array::from_fn(|role| Forecast::of(self.role(role)))
    }

    /// The roles' weighted mean, in the table's order of columns and with so many draws.
    pub(in crate::fitting) fn mixture(
        &self,
        weights: [f64; ROLES],
        draws: usize,
        seed: u64,
        monitor: &Monitor,
    ) -> Result<(Expansion, Forecast)> {
        let mut states: Vec<(&State, f64)> = Vec::new();
        for (role, weight) in weights.into_iter().enumerate().filter(|(_, weight)| *weight > 0.0) {
            match states.iter_mut().find(|(state, _)| std::ptr::eq(*state, self.role(role))) {
                Some((_, sum)) => *sum += weight,
                None => states.push((self.role(role), weight)),
            }
        }
        let weights = states.iter().map(|(_, weight)| *weight).collect_vec();
        let finish = |(number, (state, weight)): (usize, &(&State, f64))| {
            let seed = seed.wrapping_add(number as u64);
            let (mut expansion, forecast) = self.space.ascent(self.len(), monitor).finish(state, draws, seed)?;
            // The states err together, but their draws are independent. This gives the mixture the mean of their variances.
            expansion.deviations *= (weights.iter().sum::<f64>() / weight).sqrt() as f32;
            Ok((expansion, forecast))
        };
        let (expansions, forecasts): (Vec<_>, Vec<_>) =
            states.par_iter().enumerate().map(finish).collect::<Result<Vec<_>>>()?.into_iter().unzip();

        let mut expansion = Expansion::mix(&expansions.into_iter().zip(weights.clone()).collect_vec());
        if !expansion.form.components.is_empty() {
            expansion.span = self.span.clone();
        }
        expansion.form.shapes = self.space.basis.shapes();
        expansion.form.trim_shapes(&expansion.span);
        expansion.renumber(&self.space.sample.columns);
        Ok((expansion, Forecast::mean(&forecasts, &weights)))
    }
}
