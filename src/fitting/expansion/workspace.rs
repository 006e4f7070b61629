//! What all states of one search share, and how a state takes in the terms that it lacks.

use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::{
    ascent::Ascent,
    basis::{Basis, InputBasis},
    dictionary::CONSTANT,
    pool::{OrderLimit, WeightedProduct, largest_products},
    scan::{LackingTerm, lacking_terms},
    settings::TERM_TEST,
    spectral::SpectralParameters,
    state::{Block, Role, Snapshot, State},
};
use crate::{
    Monitor, Result, analysis::prediction::CACHED_ROWS, fitting::sample::Sample, linalg::mean_square,
    surrogate::expansion::term_of,
};

#[derive(Clone)]
pub(super) struct Workspace {
    pub(super) sample: Sample,
    pub(super) basis: Basis,
    pub(super) limit: OrderLimit,
    /// For the shapes of an input that the first stage left out.
    pub(super) default_spectrum: SpectralParameters,
}

impl Workspace {
    pub(super) fn ascent<'a>(&'a self, rows: usize, monitor: &'a Monitor) -> Ascent<'a> {
        Ascent { space: self, rows, monitor }
    }

    pub(super) fn residuals(&self, state: &State, rows: Range<usize>) -> Vec<f64> {
        let Snapshot { form, parameters, .. } = Snapshot::new(state, &self.basis);
        let inputs = form.used_inputs();
        let of_batch = |start: usize| {
            let fitted =
                form.values(&parameters, &self.sample.locate(start..rows.end.min(start + CACHED_ROWS), &inputs));
            self.sample.y[start..].iter().zip(fitted).map(|(y, fitted)| y - fitted).collect_vec()
        };
        rows.clone().into_par_iter().step_by(CACHED_ROWS).flat_map_iter(of_batch).collect()
    }

    /// Gives a state what its residuals on the leading rows show that it lacks, and says whether there was anything.
    /// Idle inputs of those terms join the basis.
    pub(super) fn add_lacking_terms(&mut self, state: &mut State, rows: usize) -> Result<bool> {
        let residuals = self.residuals(state, 0..rows);
        let residual_variance = mean_square(&residuals);
        let mut lacking = lacking_terms(&self.sample, &residuals, self.limit.max_inputs());
        lacking.retain(|lacking| self.limit.allows(lacking.term.iter().copied()));
        for LackingTerm { term, share } in &lacking {
            for &input in term {
                self.activate(input)?;
            }
            match term[..] {
                [input] => self.renew_curves(state, input, share * residual_variance),
                _ => self.add_interaction(state, term, share * residual_variance),
            }
        }
        Ok(!lacking.is_empty())
    }

    fn activate(&mut self, input: usize) -> Result<()> {
        if !self.basis.has(input) {
            let axis = &self.sample.axes[input];
            let parameters = SpectralParameters { log_breaks: vec![0.0; axis.breaks.len()], ..self.default_spectrum };
            self.basis.insert(input, InputBasis::new(axis, &parameters)?);
        }
        Ok(())
    }

    /// Adds the term's largest products, out of all that together have this variance.
    fn add_interaction(&self, state: &mut State, term: &[usize], variance: f64) {
        let inputs = term.iter().map(|&input| (input, self.basis.eigenvalues(input))).collect_vec();
        let mut orders = vec![0.0; term.len() - 1];
        orders.push(variance / inputs.iter().map(|(_, values)| values.iter().sum::<f64>()).product::<f64>());
        let mut products = largest_products(inputs, &orders, &self.limit, TERM_TEST.products);

        let pool = &state.pool.products;
        let prior = &state.products().prior;
        let held = pool.iter().positions(|product| term_of(product) == term).collect_vec();
        let is_held = |new: &WeightedProduct| {
            held.iter().any(|&k| pool[k] == new.product && prior.variance(k) > TERM_TEST.dormant_share * new.variance)
        };
        products.retain(|product| !is_held(product));
        state.add_products(products, &self.basis);
    }

    /// Gives an input a fresh main effect, and a fresh curve in each component, where it has none or a weak one.
    fn renew_curves(&self, state: &mut State, input: usize, variance: f64) {
        let mut roles = vec![Role::Main { input }];
        if self.limit.allows(0..self.sample.axes.len()) {
            roles.extend(state.blocks.iter().filter_map(|block| match block.role {
                Role::Factor { component, .. } => Some(Role::Factor { component, input }),
                Role::Phase { component, .. } => Some(Role::Phase { component, input }),
                _ => None,
            }));
        }
        let is_weak = |block: &Block| {
            block.degrees_of_freedom() < TERM_TEST.weak_curve
                && block.values[CONSTANT + 1..].iter().all(|value| value * value < variance)
        };
        for role in roles.into_iter().unique() {
            let old = state.find(role);
            if old.is_none_or(is_weak) {
                let neutral = if role.is_factor() { 1.0 } else { 0.0 };
                let mut block = Block::new(role, self.basis.dictionary(input).prior(variance, 1.0));
                block.values[CONSTANT] = old.map_or(neutral, |old| old.values[CONSTANT]);
                state.blocks.retain(|other| other.role != role);
                state.blocks.push(block);
            }
        }
    }
}
