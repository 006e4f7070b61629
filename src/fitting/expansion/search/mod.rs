//! The stages after screening: from its kernel to a sparse expansion, with as many components as the evidence
//! supports, refined on more and more rows.

mod components;
mod jumps;
mod proposals;
mod reserve;

use std::{mem, ops::Range};

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    basis::{Basis, InputBasis},
    blend::blend,
    candidate::{Candidate, Judge},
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
    fitting::{assessment::MemberFit, attempt, study::Response},
    linalg::{cosine, mean_square},
    surrogate::{
        Member,
        expansion::{Expansion, Product},
    },
};
use reserve::{Reserve, Trial};

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The first stage's kernel as it stands, which has had the least chance to overfit. It has taken no step.
    Kernel,
    Ascent,
}

/// A state that may be worth blending with the leader.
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
    /// Whether the search rows failed to show the response's shape, so that components may have spikes between them.
    is_suspect: bool,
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
            is_suspect: sample.has_promoted_rows(),
            space: Workspace { sample, basis, limit, default_spectrum },
            search_rows,
            leader,
            rivals,
            reserve: Reserve::default(),
            span: Vec::new(),
            promised_error: 1.0,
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
            if self.len() > REFINEMENT.blended_rows {
                self.keep_one_state(rows..more.min(rows + RECOVERY.fresh_rows));
            }
            self.space.add_lacking_terms(&mut self.leader, more)?;
            let steps = if rows == self.search_rows { REFINEMENT.early_steps } else { REFINEMENT.late_steps };
            self.converge_leader(more, steps, monitor)?;
            monitor.advance((more - rows) as f64 / self.len() as f64)?;
            rows = more;
        }
        for Rival { state, origin } in mem::take(&mut self.rivals) {
            let ascent = self.space.ascent(rows, monitor);
            let state = match origin {
                Origin::Kernel => ascent.converge(state, 1)?,
                Origin::Ascent if rows > self.search_rows => ascent.converge(state, REFINEMENT.late_steps)?,
                Origin::Ascent => state,
            };
            self.rivals.push(state.into());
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
        self.is_suspect |= self.was_misled(leader.error);
        self.leader = self.reserve.choose(leader, rivals);
    }

    /// Whether an error on many rows shows that the search rows gave a false picture.
    fn was_misled(&self, error: f64) -> bool {
        self.len() > self.search_rows && error > (RECOVERY.error_ratio * self.promised_error).max(RECOVERY.least_error)
    }

    /// If the final error shows that the search was misled, the rows that are most extreme and worst fitted. A subsample holds too few of the
    /// runs in a rare region to show its shape.
    pub(super) fn overlooked_rows(&self, error: f64) -> Option<Vec<usize>> {
        self.was_misled(error).then(|| {
            let residuals = self.space.residuals(&self.leader, 0..self.len());
            let extremity = |row: usize| residuals[row].abs() + self.space.sample.y[row].abs();
            let rows = 0..self.len();
            rows.k_largest_by(RECOVERY.overlooked_rows, |&a, &b| extremity(a).total_cmp(&extremity(b))).collect()
        })
    }

    /// The best blend of the states. Only those in it are kept.
    pub(super) fn blend(&mut self, response: &Response, monitor: &Monitor) -> Result<MemberFit> {
        let Candidate { expansion, diagnostics, mut states, .. } =
            blend(self.candidates(response, monitor)?, self.len());
        self.leader = states.pop().expect("a blend of at least one");
        self.rivals = states.into_iter().map(Rival::from).collect();
        let member = Member::Expansion(self.in_table_order(expansion));
        Ok(MemberFit { member, diagnostics, varying_inputs: self.space.sample.varying.len() })
    }

    /// One for each state, and for those in the reserve if all others fall short.
    fn candidates(&mut self, response: &Response, monitor: &Monitor) -> Result<Vec<Candidate>> {
        let reserve = mem::take(&mut self.reserve);
        let states = self.rivals.drain(..).map(|rival| rival.state).chain([self.leader.clone()]).collect_vec();
        let ascent = self.space.ascent(self.len(), monitor);
        let judge = Judge::new(ascent, response, if self.is_suspect { RECOVERY.wide_probes } else { 0 });
        let numbered = states.into_par_iter().enumerate();
        let mut candidates: Vec<_> =
            numbered.map(|(number, state)| judge.candidate(state, number)).collect::<Result<_>>()?;
        if reserve.is_needed(&candidates) {
            let catch_up = |(number, state): (usize, State)| {
                judge.candidate(ascent.converge(state, RECOVERY.reserve_steps)?, candidates.len() + number)
            };
            let numbered = reserve.into_states().into_par_iter().enumerate();
            let spares: Vec<_> = numbered.map(catch_up).map(attempt).collect::<Result<_>>()?;
            candidates.extend(spares.into_iter().flatten());
        }
        Ok(candidates)
    }

    /// Gives a candidate's expansion its span, and the table's order of columns.
    fn in_table_order(&self, mut expansion: Expansion) -> Expansion {
        if !expansion.form.components.is_empty() {
            expansion.span = self.span.clone();
        }
        expansion.form.shapes = self.space.basis.shapes();
        expansion.form.trim_shapes(&expansion.span);
        expansion.renumber(&self.space.sample.columns);
        expansion
    }

    /// Adapts the fit to another response on the same rows, whose correlation with the present one is near ±1.
    pub(super) fn follow(&mut self, response: &Response, monitor: &Monitor) -> Result<MemberFit> {
        let previous = self.space.sample.replace_response(response);
        let correlation = cosine(&previous, &self.space.sample.y);
        let steps = if correlation.abs() > FOLLOWING.close_correlation { 1 } else { FOLLOWING.steps };
        let rows = self.len();
        for state in self.rivals.iter_mut().map(|rival| &mut rival.state).chain([&mut self.leader]) {
            for block in state.blocks.iter_mut().filter(|block| !block.role.is_inner()) {
                for value in &mut block.values {
                    *value *= correlation.signum();
                }
            }
            self.space.add_lacking_terms(state, rows)?;
            *state = self.space.ascent(rows, monitor).converge(state.clone(), steps)?;
        }
        self.blend(response, monitor)
    }
}
