//! The stages after screening: from its kernel to a sparse expansion, with as many components as the evidence
//! supports, refined on more and more rows.

mod components;
mod jumps;
mod proposals;
mod reserve;
mod roles;

use std::{mem, ops::Range};

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    basis::{Basis, InputBasis},
    pool::{OrderLimit, largest_products},
    screening::{KernelInput, Screened},
    selection::column_limit,
    settings::{ASCENT, COMPONENTS, FOLLOWING, RECOVERY, REFINEMENT},
    spectral::SpectralParameters,
    state::{Block, Role, State},
    workspace::Workspace,
};
use crate::{
    Monitor, Result,
    fitting::{attempt, study::Response},
    linalg::{cosine, mean_square},
    surrogate::expansion::Product,
};
use reserve::{Reserve, Trial};
pub(in crate::fitting) use roles::{LEADER, ROLES};

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The first stage's kernel as it stands, which has had the least chance to overfit. It takes one step, at the end.
    Kernel,
    Ascent,
}

/// A state that may be worth mixing with the leader.
#[derive(Clone)]
struct Rival {
    state: State,
    origin: Origin,
}

impl From<State> for Rival {
    fn from(state: State) -> Self {
        Self { state, origin: Origin::Ascent }
    }
}

#[derive(Clone)]
pub(in crate::fitting) struct Search {
    space: Workspace,
    /// The leading rows on which terms and components are chosen.
    search_rows: usize,
    /// The state with the best score.
    leader: State,
    rivals: Vec<Rival>,
    /// On a long table, what to fall back on if the leader goes astray as it takes in more rows.
    reserve: Reserve,
    /// The products of the fit before it had components. They span most of what those add.
    span: Vec<Product>,
    /// The error that the search rows gave reason to expect.
    promised_error: f64,
    /// The most that fresh rows then showed.
    shown_error: f64,
}

impl Search {
    /// Starts from the largest products of the first stage's kernel.
    pub(super) fn new(Screened { sample, kernel }: Screened, limit: OrderLimit) -> Result<Self> {
        let chosen = &kernel.hyperparameters;
        let of_input = |own: &KernelInput| InputBasis::new(&sample.axes[own.input], &chosen.resolve(&own.own));
        let input_bases: Vec<_> = chosen.inputs.par_iter().map(of_input).collect::<Result<_>>()?;
        let mut basis = Basis::new(&sample.axes);
        for (own, input_basis) in chosen.inputs.iter().zip(input_bases) {
            basis.insert(own.input, input_basis);
        }
        let columns = column_limit(sample.len().min(COMPONENTS.whole_rows));
        let mut orders = chosen.order_weights(limit.max_inputs()).map(|weight| weight * kernel.scale);
        let state_with = |orders: &[f64], count: usize| {
            let inputs = basis.inputs().into_iter().map(|input| (input, basis.eigenvalues(input))).collect();
            let mut state = State::new(kernel.noise, kernel.predictive_variance());
            state.add_products(largest_products(inputs, orders, &limit, count), &basis);
            state
        };
        let rivals = vec![Rival { state: state_with(&orders, columns), origin: Origin::Kernel }];

        // In the leader, main effects are free curves. Its pool has room for products to rise into the regression.
        orders[0] = 0.0;
        let mut leader = state_with(&orders, 2 * columns);
        for KernelInput { input, own } in &chosen.inputs {
            let prior = basis.dictionary(*input).prior((kernel.scale * own.variance()).min(1.0), 0.0);
            leader.blocks.push(Block::new(Role::Main { input: *input }, prior));
        }

        let search_rows = if sample.len() <= COMPONENTS.whole_rows { sample.len() } else { COMPONENTS.search_rows };
        let default_spectrum = chosen.resolve(&SpectralParameters::starting(0.0));
        Ok(Self {
            space: Workspace { sample, basis, limit, default_spectrum },
            search_rows,
            leader,
            rivals,
            reserve: Reserve::default(),
            span: Vec::new(),
            promised_error: 1.0,
            shown_error: 0.0,
        })
    }

    fn len(&self) -> usize {
        self.space.sample.len()
    }

    fn converge_leader(&mut self, rows: usize, steps: usize, monitor: &Monitor) -> Result<()> {
        self.leader = self.space.ascent(rows, monitor).converge(self.leader.clone(), steps)?;
        Ok(())
    }

    pub(super) fn fit_terms(&mut self, monitor: &Monitor) -> Result<()> {
        self.converge_leader(self.search_rows, ASCENT.steps, monitor)?;
        if self.space.add_lacking_terms(&mut self.leader, self.search_rows)? {
            self.converge_leader(self.search_rows, ASCENT.steps, monitor)?;
        }
        self.span = self.leader.live_products();
        monitor.advance(1.0)
    }

    pub(super) fn add_components(&mut self, monitor: &Monitor) -> Result<()> {
        let ascent = self.space.ascent(self.search_rows, monitor);
        let mut last = self.leader.clone();
        let mut failures = 0;
        for _ in 0..COMPONENTS.max_count {
            let Some(next) = components::with_one_more(&last, ascent)? else { break };
            last = next.clone();
            if next.score > self.leader.score + COMPONENTS.least_gain {
                self.rivals.push(mem::replace(&mut self.leader, next).into());
                failures = 0;
            } else {
                self.rivals.push(next.into());
                failures += 1;
            }
            if failures == COMPONENTS.max_failures {
                break;
            }
        }
        self.promised_error = self.leader.predictive_variance;
        monitor.advance(1.0)
    }

    pub(super) fn take_in_all_rows(&mut self, monitor: &Monitor) -> Result<()> {
        self.space.sample.undo_promotion();
        let mut rows = self.search_rows;
        while rows < self.len() {
            let more = self.len().min(rows * REFINEMENT.growth);
            jumps::narrow(&mut self.space, &self.leader, more);
            if self.len() > REFINEMENT.rivalled_rows {
                self.keep_one_state(rows..more.min(rows + RECOVERY.fresh_rows));
            }
            self.space.add_lacking_terms(&mut self.leader, more)?;
            let steps = if rows == self.search_rows { REFINEMENT.early_steps } else { REFINEMENT.late_steps };
            self.converge_leader(more, steps, monitor)?;
            monitor.advance((more - rows) as f64 / self.len() as f64)?;
            rows = more;
        }
        self.recover(monitor)?;
        // Of the rivals with components, only the best has a role.
        let with_components = self.rivals.extract_if(.., |rival| rival.state.component_count() > 0);
        let runner_up = with_components.max_by(|a, b| a.state.score.total_cmp(&b.state.score));
        self.rivals.extend(runner_up);
        for Rival { state, origin } in mem::take(&mut self.rivals) {
            let ascent = self.space.ascent(rows, monitor);
            let state = match origin {
                Origin::Kernel => ascent.converge(state, 1)?,
                Origin::Ascent if rows > self.search_rows => ascent.converge(state, REFINEMENT.late_steps)?,
                Origin::Ascent => state,
            };
            self.rivals.push(Rival { state, origin });
        }
        monitor.advance(self.search_rows as f64 / self.len() as f64)
    }

    /// Chooses the one state that is to take in more rows, as judged on some of those.
    fn keep_one_state(&mut self, fresh_rows: Range<usize>) {
        let trial = |Rival { state, origin }: Rival| Trial {
            error: mean_square(&self.space.residuals(&state, fresh_rows.clone())),
            is_plain: origin == Origin::Ascent && state.component_count() == 0,
            state,
        };
        let leader = trial(self.leader.clone().into());
        let rivals = self.rivals.drain(..).map(trial).collect();
        self.shown_error = self.shown_error.max(leader.error);
        self.leader = self.reserve.choose(leader, rivals);
    }

    /// Replaces a leader that has gone astray by the best state of the reserve.
    fn recover(&mut self, monitor: &Monitor) -> Result<()> {
        let reserve = mem::take(&mut self.reserve);
        if reserve.is_needed(&self.leader) {
            for state in reserve.into_states() {
                let spare = attempt(self.space.ascent(self.len(), monitor).converge(state, RECOVERY.reserve_steps))?;
                if let Some(better) = spare.filter(|spare| spare.score > self.score()) {
                    self.leader = better;
                }
            }
        }
        Ok(())
    }

    /// The leader's log evidence.
    pub(super) fn score(&self) -> f64 {
        self.leader.score
    }

    /// If the error on more rows shows that the search rows gave a false picture, the rows that are most extreme and worst
    /// fitted. A subsample holds too few of the runs in a rare region to show its shape.
    pub(super) fn overlooked_rows(&self) -> Option<Vec<usize>> {
        let tolerated = (RECOVERY.error_ratio * self.promised_error).max(RECOVERY.least_error);
        (self.len() > self.search_rows && self.shown_error.max(self.leader.predictive_variance) > tolerated).then(
            || {
                let residuals = self.space.residuals(&self.leader, 0..self.len());
                let extremity = |row: usize| residuals[row].abs() + self.space.sample.y[row].abs();
                let rows = 0..self.len();
                rows.k_largest_by(RECOVERY.overlooked_rows, |&a, &b| extremity(a).total_cmp(&extremity(b))).collect()
            },
        )
    }

    /// With more of the response's runs.
    pub(in crate::fitting) fn taking_in(
        mut self,
        runs: &[usize],
        response: &Response,
        monitor: &Monitor,
    ) -> Result<Self> {
        self.space.sample.extend(runs, response);
        let rows = self.len();
        jumps::narrow(&mut self.space, &self.leader, rows);
        for state in self.rivals.iter_mut().map(|rival| &mut rival.state).chain([&mut self.leader]) {
            let error = mean_square(&self.space.residuals(state, rows - runs.len()..rows));
            let is_surprised = error > RECOVERY.error_ratio * state.predictive_variance;
            *state = match is_surprised {
                true => self.space.ascent(rows, monitor).converge(state.expecting(error), REFINEMENT.early_steps)?,
                false => self.space.ascent(rows, monitor).converge(state.clone(), 1)?,
            };
        }
        monitor.advance(1.0).map(|()| self)
    }

    /// Adapted to another response on the same rows, whose correlation with the present one is near ±1.
    pub(in crate::fitting) fn following(mut self, response: &Response, monitor: &Monitor) -> Result<Self> {
        let previous = self.space.sample.replace_response(response);
        let correlation = cosine(&previous, &self.space.sample.y);
        let steps = if correlation.abs() > FOLLOWING.close_correlation { 1 } else { FOLLOWING.steps };
        let rows = self.len();
        for state in self.rivals.iter_mut().map(|rival| &mut rival.state).chain([&mut self.leader]) {
            for block in state.blocks.iter_mut().filter(|block| !block.role.is_inner()) {
                for value in &mut block.values {
                    *value *= if correlation < 0.0 { -1.0 } else { 1.0 };
                }
            }
            self.space.add_lacking_terms(state, rows)?;
            *state = self.space.ascent(rows, monitor).converge(state.clone(), steps)?;
        }
        Ok(self)
    }
}
