//! The second stage: from the first one's kernel to a sparse expansion, with as many components as
//! the evidence supports, refined on more and more rows.

use std::{collections::HashMap, ops::Range};

use itertools::Itertools;
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{
    ascent::{Ascent, LEAST_NOISE, column_limit},
    attempt,
    conclusion::{Checks, Conclusion, blend},
    held_out::checked_units,
    jumps,
    likelihood::{Evaluation, Hyperparameters, input_weight},
    pool::{Enumeration, OrderLimit, term_of},
    proposals::Proposer,
    reserve::{DISAPPOINTMENT, FRESH_ROWS, Reserve, Trial},
    sample::Sample,
    scan::lacking_terms,
    state::{Basis, Block, PRODUCTS, Role, State},
};
use crate::{
    Monitor, Result,
    linalg::mean_square,
    model::expansion::{Form, Points, Product},
};

/// Components are chosen on all of up to [`WHOLE_ROWS`] rows, and otherwise on [`SEARCH_ROWS`]. Each
/// later round has [`GROWTH`] times as many.
const WHOLE_ROWS: usize = 1100;
const SEARCH_ROWS: usize = 800;
/// With more rows than this, rivals add too little to be worth refitting.
const BLENDED_ROWS: usize = 3000;
const PROBE_POINTS: usize = 1024;
/// A search that was misled is checked on so many more probes.
const WIDE_PROBES: usize = 32;
const GROWTH: usize = 8;
const MAX_COMPONENTS: usize = 4;
/// The nats that a component must gain.
const MARGIN: f64 = 3.0;
/// The most steps of one ascent.
const STEPS: usize = 20;
/// The same, for a state that is called from the reserve.
const RESERVE_STEPS: usize = 3;
/// A search that was misled, and ends with more than this error, is made again with so many overlooked rows in view.
const LEAST_MISLED_ERROR: f64 = 0.02;
const OVERLOOKED_ROWS: usize = 150;
/// The search ends after this many components in a row that do not.
const MAX_FAILURES: usize = 2;

#[derive(Clone)]
pub(super) struct Search {
    pub(super) sample: Sample,
    pub(super) basis: Basis,
    /// The state with the best score, and others that may be worth blending with it.
    state: State,
    rivals: Vec<State>,
    /// On a long table, what to fall back on if the state goes astray as it takes in more rows.
    reserve: Reserve,
    /// The error that the rows on which components were chosen gave reason to expect.
    first_promise: f64,
    /// Whether the search has threaded rows that did not show the response's shape.
    is_suspect: bool,
    /// The products of the fit before it had components. They span most of what those add.
    span: Vec<Product>,
    limit: OrderLimit,
    /// The spectral parameters of an input that the first stage left out.
    default_spectrum: Vec<f64>,
}

impl Search {
    /// The expansion of the first stage's kernel.
    pub(super) fn new(sample: Sample, screened: &Evaluation, limit: OrderLimit) -> Result<Self> {
        let (chosen, mut basis) = (&screened.hyperparameters, Basis::new(&sample.axes));
        let prepare = |(input, own): &(usize, Vec<f64>)| basis.prepare(*input, &chosen.resolve(own));
        let prepared: Vec<_> = chosen.inputs.par_iter().map(prepare).collect::<Result<_>>()?;
        let surprise = screened.scale / screened.inverse.diag().mean().expect("there are rows");
        let mut state = State::new(screened.noise, surprise);
        for ((input, own), prepared) in chosen.inputs.iter().zip(prepared) {
            let prior = prepared.0.prior((screened.scale * input_weight(own)).min(1.0), 0.0);
            state.blocks.push(Block::new(Role::Main { input: *input }, prior));
            basis.insert(*input, prepared);
        }
        let (mut orders, limit_columns) = (
            chosen.order_weights(limit.max_inputs()).map(|weight| weight * screened.scale),
            column_limit(sample.len().min(WHOLE_ROWS)),
        );
        let largest = |orders: &[f64], count| {
            let inputs = basis.eigenvalues.iter().map(Vec::as_slice).enumerate().collect();
            Enumeration { inputs, orders, limit: &limit }.largest(count)
        };
        // The kernel as it stands has had the least chance to overfit.
        let mut kernel = State::new(screened.noise, surprise);
        kernel.add_products(largest(&orders, limit_columns), &basis);
        orders[0] = 0.0;
        state.add_products(largest(&orders, 2 * limit_columns), &basis);
        let default_spectrum = chosen.resolve(&Hyperparameters::of_new_input(0.0));
        Ok(Self {
            sample,
            basis,
            state,
            rivals: vec![kernel],
            reserve: Reserve::default(),
            first_promise: 1.0,
            is_suspect: false,
            span: Vec::new(),
            limit,
            default_spectrum,
        })
    }

    pub(super) fn ascent<'a>(&'a self, rows: usize, monitor: &'a Monitor) -> Ascent<'a> {
        Ascent { sample: &self.sample, basis: &self.basis, rows, monitor }
    }

    pub(super) fn run(&mut self, monitor: &Monitor) -> Result<()> {
        let mut rows = if self.sample.len() <= WHOLE_ROWS { self.sample.len() } else { SEARCH_ROWS };
        let searched = rows;
        self.state = self.ascent(rows, monitor).converge(self.state.clone(), STEPS)?;
        if self.add_lacking_terms(rows)? {
            self.state = self.ascent(rows, monitor).converge(self.state.clone(), STEPS)?;
        }
        self.span =
            self.state.live_products().into_iter().map(|product| self.state.pool.products[product].clone()).collect();
        monitor.advance(0.2)?;
        let (mut last, mut failures) = (self.state.clone(), 0);
        for _ in 0..MAX_COMPONENTS {
            let Some(next) = self.with_component(&last, self.ascent(rows, monitor))? else { break };
            let better = next.score > self.state.score + MARGIN;
            self.rivals.push(if better { std::mem::replace(&mut self.state, next.clone()) } else { next.clone() });
            // A component may pay only once there is another.
            (last, failures) = (next, if better { 0 } else { failures + 1 });
            if failures == MAX_FAILURES {
                break;
            }
        }
        monitor.advance(0.3)?;
        self.is_suspect = self.sample.undo_promotion();
        self.first_promise = self.state.surprise;
        while rows < self.sample.len() {
            let more = self.sample.len().min(rows * GROWTH);
            let steps = if more <= SEARCH_ROWS * GROWTH { 5 } else { 2 };
            let (form, parameters) = self.fitted(&self.state);
            jumps::narrow(&mut self.sample, &mut self.basis, form, &parameters, more);
            if self.sample.len() > BLENDED_ROWS {
                self.try_on(rows..more.min(rows + FRESH_ROWS));
            }
            self.add_lacking_terms(more)?;
            self.state = self.ascent(more, monitor).converge(self.state.clone(), steps)?;
            monitor.advance(0.5 * (more - rows) as f64 / self.sample.len() as f64)?;
            rows = more;
        }
        let rivals = std::mem::take(&mut self.rivals).into_iter().enumerate();
        // The first is the untuned kernel, which has yet to take a step.
        let catch_up = |(k, rival)| {
            self.ascent(rows, monitor).converge(
                rival,
                if k == 0 {
                    1
                } else if rows > searched {
                    2
                } else {
                    0
                },
            )
        };
        self.rivals = rivals.map(catch_up).collect::<Result<_>>()?;
        monitor.advance(0.5 * searched as f64 / self.sample.len() as f64)
    }

    /// Keeps the one state that is to take in more rows, as judged on some of those.
    fn try_on(&mut self, rows: Range<usize>) {
        let rivals = std::mem::take(&mut self.rivals);
        let trial = |state: State| Trial { error: mean_square(&self.residuals(&state, rows.clone())), state };
        let (leader, rivals) = (trial(self.state.clone()), rivals.into_iter().map(trial).collect());
        self.is_suspect |= self.was_misled(leader.error);
        self.state = self.reserve.choose(leader, rivals);
    }

    /// Whether an error on many rows shows that the first rows gave a false picture.
    fn was_misled(&self, error: f64) -> bool {
        self.sample.len() > WHOLE_ROWS && error > (DISAPPOINTMENT * self.first_promise).max(LEAST_MISLED_ERROR)
    }

    /// If the search was misled, the rows that are most extreme and worst fitted. A subsample holds too few of the
    /// runs in a rare region to show its shape.
    pub(super) fn overlooked_rows(&self, error: f64) -> Option<Vec<usize>> {
        self.was_misled(error).then(|| {
            let residuals = self.residuals(&self.state, 0..self.sample.len());
            let surprise = |row: usize| residuals[row].abs() + self.sample.y[row].abs();
            (0..self.sample.len()).k_largest_by(OVERLOOKED_ROWS, |&a, &b| surprise(a).total_cmp(&surprise(b))).collect()
        })
    }

    /// Puts a conclusion's expansion in the table's order of columns, and returns the span in that order.
    pub(super) fn restore_order(&self, form: &mut Form) -> Vec<Product> {
        let mut span = if form.components.is_empty() { Vec::new() } else { self.span.clone() };
        form.shapes.clone_from(&self.basis.shapes);
        form.trim_shapes(&span);
        form.renumber(&self.sample.columns, &mut span);
        span
    }

    /// Random points, at which each unit of inputs takes its values from a row of its own.
    fn probe(&self, rng: &mut impl Rng) -> Points {
        let (sample, active) = (&self.sample, self.basis.inputs());
        let mut picks = HashMap::new();
        let column = |(input, unit): (usize, &usize)| {
            let rows = picks
                .entry(*unit)
                .or_insert_with(|| (0..PROBE_POINTS).map(|_| rng.random_range(0..sample.len())).collect_vec());
            let stencil = |&row: &usize| sample.axes[input].stencil(sample.positions(input)[row]);
            if active.contains(&input) { rows.iter().map(stencil).collect() } else { Vec::new() }
        };
        Points { count: PROBE_POINTS, stencils: self.limit.unit_of.iter().enumerate().map(column).collect() }
    }

    /// The best blend of the states, which keeps only those in it. `labels` gives the unit of each of the table's rows.
    pub(super) fn conclude(&mut self, labels: &[usize], seed: u64, monitor: &Monitor) -> Result<Conclusion> {
        let reserve = std::mem::take(&mut self.reserve);
        let (sample, mut rng) = (&self.sample, Xoshiro256PlusPlus::seed_from_u64(seed));
        let probe = self.probe(&mut rng);
        let wide_probes = if self.is_suspect { WIDE_PROBES } else { 0 };
        let wide_probe = (0..wide_probes).map(|_| self.probe(&mut rng)).collect();
        let units = checked_units(sample.rows.iter().map(|&row| labels[row]));
        let checks = Checks { units, probe, wide_probe, seed };
        let states = self.rivals.iter().chain([&self.state]).cloned().collect_vec();
        let conclude =
            |(turn, state): (usize, State)| self.ascent(sample.len(), monitor).conclude(state, &checks, turn as u64);
        let mut members: Vec<_> = states.into_par_iter().enumerate().map(conclude).collect::<Result<_>>()?;
        if reserve.is_needed(&members) {
            let catch_up = |(turn, state): (usize, State)| {
                let state = self.ascent(sample.len(), monitor).converge(state, RESERVE_STEPS)?;
                conclude((members.len() + turn, state))
            };
            let states = reserve.into_states().into_par_iter().enumerate();
            let spares: Vec<_> = states.map(catch_up).map(attempt).collect::<Result<_>>()?;
            members.extend(spares.into_iter().flatten());
        }
        let mut conclusion = blend(members, sample.len());
        self.rivals = std::mem::take(&mut conclusion.states);
        self.state = self.rivals.pop().expect("a blend of at least one");
        Ok(conclusion)
    }

    /// Adapts the fit to another response, whose correlation with the present one is near ±1.
    pub(super) fn follow(&mut self, response: Vec<f64>, correlation: f64, monitor: &Monitor) -> Result<()> {
        self.sample.y = response;
        for block in self.rivals.iter_mut().chain([&mut self.state]).flat_map(|state| &mut state.blocks) {
            block.values.iter_mut().filter(|_| !block.role.is_inner()).for_each(|value| *value *= correlation.signum());
        }
        let steps = if correlation.abs() > 0.99 { 1 } else { 3 };
        for _ in 0..=self.rivals.len() {
            self.rivals.insert(0, self.state.clone());
            self.state = self.rivals.pop().expect("one was just put in");
            self.add_lacking_terms(self.sample.len())?;
            self.state = self.ascent(self.sample.len(), monitor).converge(self.state.clone(), steps)?;
        }
        Ok(())
    }

    /// The state with its best further component, if it has interactions left to explain.
    fn with_component(&self, last: &State, ascent: Ascent) -> Result<Option<State>> {
        if ascent.rows < 20 || last.blocks[PRODUCTS].freedom() < 2.0 || last.surprise < 100.0 * LEAST_NOISE {
            return Ok(None);
        }
        // Without the products, a proposal is cheap to try.
        let try_alone = |mut state: State| {
            ascent.step(&mut state, false)?;
            ascent.converge(state, STEPS)
        };
        let proposals = Proposer::new(ascent, last, &self.limit).proposals()?;
        let tried: Vec<_> =
            proposals.into_par_iter().with_max_len(1).map(try_alone).map(attempt).collect::<Result<_>>()?;
        let Some(mut state) = tried.into_iter().flatten().max_by(|a, b| a.score.total_cmp(&b.score)) else {
            return Ok(None);
        };
        // The products return with about the variance that the component leaves.
        let prior = &mut state.blocks[PRODUCTS].prior;
        let held: f64 = (0..prior.len()).map(|product| prior.variance(product)).sum();
        let energy: f64 = last.blocks[PRODUCTS].values.iter().map(|value| value * value).sum();
        let excess = (state.surprise - last.noise).max(0.1 * state.surprise);
        prior.rescale((excess / energy.min(held)).min(1.0));
        (state.uses_products, state.noise) = (true, state.noise.min(last.noise));
        state.surprise = state.surprise.min(last.surprise);
        attempt(ascent.converge(state, STEPS))
    }

    fn fitted(&self, state: &State) -> (Form, Vec<f64>) {
        let mut layout = state.layout(&self.basis, &state.live_products());
        layout.form.trim_shapes(&[]);
        let parameters = layout.parameters_of(&self.basis, state);
        (layout.form, parameters)
    }

    fn residuals(&self, state: &State, rows: Range<usize>) -> Vec<f64> {
        let (form, parameters) = self.fitted(state);
        let wanted = form.used_inputs();
        let batch = |start: usize| {
            let fitted = form.values(&parameters, &self.sample.points(start..rows.end.min(start + 256), &wanted));
            self.sample.y[start..].iter().zip(fitted).map(|(y, fitted)| y - fitted).collect_vec()
        };
        rows.clone().into_par_iter().step_by(256).flat_map_iter(batch).collect()
    }

    /// Gives the fit what the residuals of the leading rows show that it lacks, and says whether there was anything.
    fn add_lacking_terms(&mut self, rows: usize) -> Result<bool> {
        let residuals = self.residuals(&self.state, 0..rows);
        let variance = mean_square(&residuals);
        let mut lacking = lacking_terms(&self.sample, &residuals, self.limit.max_inputs());
        lacking.retain(|(term, _)| self.limit.allows(term.iter().copied()));
        lacking.iter().try_for_each(|(term, share)| self.add_term(term, share * variance))?;
        Ok(!lacking.is_empty())
    }

    fn add_term(&mut self, term: &[usize], variance: f64) -> Result<()> {
        for &input in term {
            if !self.basis.inputs().contains(&input) {
                let mut parameters = self.default_spectrum.clone();
                parameters.extend(self.basis.axes[input].breaks.iter().map(|_| 0.0));
                self.basis.insert(input, self.basis.prepare(input, &parameters)?);
            }
        }
        if let &[input] = term {
            self.renew_curves(input, variance);
            return Ok(());
        }
        let mut orders = vec![0.0; term.len()];
        orders[term.len() - 1] =
            variance / term.iter().map(|&input| self.basis.eigenvalues[input].iter().sum::<f64>()).product::<f64>();
        let inputs = term.iter().map(|&input| (input, &self.basis.eigenvalues[input][..])).collect();
        let mut products = Enumeration { inputs, orders: &orders, limit: &self.limit }.largest(160);
        // A product that the pool holds already, but with next to no variance, comes in a second time.
        let block = &self.state.blocks[PRODUCTS];
        let held =
            self.state.pool.products.iter().enumerate().filter(|(_, product)| term_of(product) == term).collect_vec();
        products.retain(|(product, variance)| {
            !held.iter().any(|&(k, other)| other == product && block.prior.variance(k) > 0.01 * variance)
        });
        self.state.add_products(products, &self.basis);
        Ok(())
    }

    /// Gives a weak input a fresh main effect, and a fresh curve in each component.
    fn renew_curves(&mut self, input: usize, variance: f64) {
        let mut roles = vec![Role::Main { input }];
        if self.limit.allows(0..self.basis.axes.len()) {
            roles.extend(self.state.blocks.iter().filter_map(|block| match block.role {
                Role::Factor { part, .. } => Some(Role::Factor { part, input }),
                Role::Phase { part, .. } => Some(Role::Phase { part, input }),
                _ => None,
            }));
        }
        for role in roles.into_iter().unique() {
            if self
                .state
                .find(role)
                .is_none_or(|block| block.freedom() < 2.0 && block.values[1..].iter().all(|v| v * v < variance))
            {
                let mut block = Block::new(role, self.basis.dictionary(input).prior(variance, 1.0));
                let before = self.state.find(role).map(|block| block.values[0]);
                block.values[0] = before.unwrap_or(f64::from(matches!(role, Role::Factor { .. })));
                self.state.blocks.retain(|other| other.role != role);
                self.state.blocks.push(block);
            }
        }
    }
}
