//! The second stage: from the first one's kernel to a sparse expansion, with as many components as
//! the evidence supports, refined on more and more rows.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    ascent::{Ascent, LEAST_NOISE, column_limit},
    likelihood::{Evaluation, Hyperparameters, input_weight},
    pool::{Enumeration, OrderLimit, term_of},
    proposals::Proposer,
    sample::Sample,
    scan::lacking_terms,
    state::{Basis, Block, PRODUCTS, Role, State},
    tune,
};
use crate::{Monitor, Result, model::expansion::Product};

/// Components are chosen on at most this many rows. Each later round has [`GROWTH`] times as many.
const SEARCH_ROWS: usize = 1000;
const GROWTH: usize = 8;
const MAX_COMPONENTS: usize = 4;
/// The nats that a component must gain.
const MARGIN: f64 = 3.0;

#[derive(Clone)]
pub(super) struct Search {
    pub(super) sample: Sample,
    pub(super) basis: Basis,
    pub(super) state: State,
    /// The products of the fit before it had components. They span most of what those add.
    pub(super) span: Vec<Product>,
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
            let prior = prepared.0.prior((screened.scale * input_weight(own)).min(tune("MAINCAP", 1.0)), 0.0);
            state.blocks.push(Block::new(Role::Main { input: *input }, prior));
            basis.insert(*input, prepared);
        }
        let orders = chosen.order_weights(limit.max_inputs()).map(|weight| weight * screened.scale);
        let inputs = basis.eigenvalues.iter().map(Vec::as_slice).enumerate().collect();
        let products = Enumeration { inputs, orders: &orders, limit: &limit }.largest(2 * column_limit(sample.len().min(SEARCH_ROWS)));
        let default_spectrum = chosen.resolve(&Hyperparameters::of_new_input(0.0));
        let mut search = Self { sample, basis, state, span: Vec::new(), limit, default_spectrum };
        search.add_products(products);
        Ok(search)
    }

    pub(super) fn ascent<'a>(&'a self, rows: usize, monitor: &'a Monitor) -> Ascent<'a> {
        Ascent { sample: &self.sample, basis: &self.basis, rows, monitor }
    }

    fn add_products(&mut self, products: Vec<(Product, f64)>) {
        let (pool, block) = (Arc::make_mut(&mut self.state.pool), &mut self.state.blocks[PRODUCTS]);
        for (product, variance) in products {
            pool.add(product, variance, &self.basis.eigenvalues, &mut block.prior);
        }
        block.values.resize(pool.products.len(), 0.0);
        block.determined.resize(pool.products.len(), 0.0);
    }

    pub(super) fn run(&mut self, monitor: &Monitor) -> Result<()> {
        let mut rows = self.sample.len().min(SEARCH_ROWS);
        self.state = self.ascent(rows, monitor).converge(self.state.clone(), tune("STEPS", 20.0) as usize)?;
        self.span = self.state.live_products().into_iter().map(|product| self.state.pool.products[product].clone()).collect();
        monitor.advance(0.2)?;
        for _ in 0..tune("ROUNDS", MAX_COMPONENTS as f64) as usize {
            match self.with_component(self.ascent(rows, monitor))? {
                Some(state) => self.state = state,
                None => break,
            }
        }
        monitor.advance(0.3)?;
        while rows < self.sample.len() {
            let more = self.sample.len().min(rows * GROWTH);
            let steps = if more <= SEARCH_ROWS * GROWTH { 5 } else { 2 };
            self.add_lacking_terms(more)?;
            self.state = self.ascent(more, monitor).converge(self.state.clone(), steps)?;
            monitor.advance(0.5 * (more - rows) as f64 / self.sample.len() as f64)?;
            rows = more;
        }
        monitor.advance(0.5 * self.sample.len().min(SEARCH_ROWS) as f64 / self.sample.len() as f64)
    }

    /// Adapts the fit to another response, whose correlation with the present one is near ±1.
    pub(super) fn follow(&mut self, response: Vec<f64>, correlation: f64, monitor: &Monitor) -> Result<()> {
        self.sample.y = response;
        for block in self.state.blocks.iter_mut().filter(|block| !block.role.is_inner()) {
            block.values.iter_mut().for_each(|value| *value *= correlation.signum());
        }
        self.add_lacking_terms(self.sample.len())?;
        self.state = self.ascent(self.sample.len(), monitor).converge(self.state.clone(), 2)?;
        Ok(())
    }

    /// A better state with one more component, if there is one.
    fn with_component(&self, ascent: Ascent) -> Result<Option<State>> {
        if ascent.rows < 20 || self.state.blocks[PRODUCTS].freedom() < 2.0 || self.state.surprise < 100.0 * LEAST_NOISE {
            return Ok(None);
        }
        // Without the products, a proposal is cheap to try.
        let try_alone = |mut state: State| {
            ascent.step(&mut state, false)?;
            ascent.converge(state, tune("ALONE", 20.0) as usize)
        };
        let proposals = Proposer::new(ascent, &self.state, &self.limit).proposals()?;
        let tried: Vec<_> = proposals.into_par_iter().with_max_len(1).map(try_alone).collect::<Result<_>>()?;
        let Some(mut state) = tried.into_iter().max_by(|a, b| a.score.total_cmp(&b.score)) else { return Ok(None) };
        let prior = &mut state.blocks[PRODUCTS].prior;
        let held: f64 = (0..prior.len()).map(|product| prior.variance(product)).sum();
        let energy: f64 = self.state.blocks[PRODUCTS].values.iter().map(|value| value * value).sum();
        let excess = (state.surprise - self.state.noise).max(0.1 * state.surprise);
        prior.rescale((excess / energy.min(held)).min(1.0));
        (state.uses_products, state.noise) = (true, state.noise.min(self.state.noise));
        state.surprise = state.surprise.min(self.state.surprise);
        let state = ascent.converge(state, tune("JOINT", 25.0) as usize)?;
        Ok((state.score > self.state.score + tune("MARGIN", MARGIN)).then_some(state))
    }

    /// Gives the fit what the residuals of the leading rows show that it lacks.
    pub(super) fn add_lacking_terms(&mut self, rows: usize) -> Result<()> {
        let mut layout = self.state.layout(&self.basis, &self.state.live_products());
        layout.form.trim_shapes(&[]);
        let (parameters, wanted) = (layout.parameters_of(&self.basis, &self.state), layout.form.used_inputs());
        let batch = |start: usize| {
            let fitted = layout.form.values(&parameters, &self.sample.points(start..rows.min(start + 256), &wanted));
            self.sample.y[start..].iter().zip(fitted).map(|(y, fitted)| y - fitted).collect_vec()
        };
        let residuals: Vec<f64> = (0..rows).into_par_iter().step_by(256).flat_map_iter(batch).collect();
        let variance = residuals.iter().map(|residual| residual * residual).sum::<f64>() / rows as f64;
        for (term, share) in lacking_terms(&self.sample, &residuals, self.limit.max_inputs()) {
            if self.limit.allows(term.iter().copied()) {
                self.add_term(&term, share * variance)?;
            }
        }
        Ok(())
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
        orders[term.len() - 1] = variance / term.iter().map(|&input| self.basis.eigenvalues[input].iter().sum::<f64>()).product::<f64>();
        let inputs = term.iter().map(|&input| (input, &self.basis.eigenvalues[input][..])).collect();
        let mut products = Enumeration { inputs, orders: &orders, limit: &self.limit }.largest(64);
        // A product that the pool holds already, but with next to no variance, comes in a second time.
        let block = &self.state.blocks[PRODUCTS];
        let held = self.state.pool.products.iter().enumerate().filter(|(_, product)| term_of(product) == term).collect_vec();
        products.retain(|(product, variance)| !held.iter().any(|&(k, other)| other == product && block.prior.variance(k) > 0.01 * variance));
        self.add_products(products);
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
            if self.state.find(role).is_none_or(|block| block.freedom() < 2.0 && block.values[1..].iter().all(|v| v * v < variance)) {
                let mut block = Block::new(role, self.basis.dictionary(input).prior(variance, 1.0));
                let before = self.state.find(role).map(|block| block.values[0]);
                block.values[0] = before.unwrap_or(f64::from(matches!(role, Role::Factor { .. })));
                self.state.blocks.retain(|other| other.role != role);
                self.state.blocks.push(block);
            }
        }
    }
}
