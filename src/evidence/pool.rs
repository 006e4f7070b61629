//! The products of shapes that may enter a fit, and their prior.
//!
//! Each starts with its variance under the first stage's kernel. Weights then rescale each order,
//! input and term, and tilt each input's spectrum.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::prior::{Prior, Weight};
use crate::{Term, model::expansion::Product};

/// Which sets of inputs may interact: those that touch at most `max_order` units.
#[derive(Clone)]
pub(super) struct OrderLimit {
    pub(super) unit_of: Vec<usize>,
    pub(super) max_order: usize,
}

impl OrderLimit {
    pub(super) fn allows(&self, inputs: impl Iterator<Item = usize>) -> bool {
        self.max_order >= self.unit_of.len()
            || inputs.map(|input| self.unit_of[input]).unique().count() <= self.max_order
    }

    /// The most inputs that an allowed set can have.
    pub(super) fn max_inputs(&self) -> usize {
        self.unit_of.iter().counts().into_values().sorted().rev().take(self.max_order).sum()
    }
}

/// Lists the products whose variance, `orders[size − 1]` times their shapes' eigenvalues, is largest.
pub(super) struct Enumeration<'a> {
    /// Inputs with their eigenvalues, descending.
    pub(super) inputs: Vec<(usize, &'a [f64])>,
    /// From main effects up.
    pub(super) orders: &'a [f64],
    pub(super) limit: &'a OrderLimit,
}

impl Enumeration<'_> {
    pub(super) fn largest(mut self, count: usize) -> Vec<(Product, f64)> {
        self.inputs.retain(|input| !input.1.is_empty());
        self.inputs.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
        // The most that a product of each size can become, given the inputs from each position on.
        let own = (0..self.orders.len() + 2)
            .map(|size| if size == 0 { 0.0 } else { *self.orders.get(size - 1).unwrap_or(&0.0) });
        let mut bounds = vec![own.collect_vec()];
        for (_, values) in self.inputs.iter().rev() {
            let later = &bounds[bounds.len() - 1];
            bounds.push(
                (0..later.len()).map(|size| later[size].max(values[0] * later.get(size + 1).unwrap_or(&0.0))).collect(),
            );
        }
        bounds.reverse();
        let (top, mut found) = (bounds[0][0], Vec::new());
        let mut threshold = top;
        while found.len() < count && threshold > 1e-15 * top {
            threshold /= 3.0;
            found.clear();
            self.extend(&mut Vec::new(), 1.0 / threshold, 0, &bounds, &mut found);
        }
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        found.into_iter().take(count).map(|(product, ratio)| (product, ratio * threshold)).collect()
    }

    /// `ratio` is the product's eigenvalues over the threshold.
    fn extend(
        &self,
        product: &mut Product,
        ratio: f64,
        from: usize,
        bounds: &[Vec<f64>],
        found: &mut Vec<(Product, f64)>,
    ) {
        let (size, own) = (product.len(), ratio * bounds[self.inputs.len()][product.len()]);
        if own >= 1.0 {
            found.push((product.iter().copied().sorted().collect(), own));
        }
        for (position, &(input, values)) in self.inputs.iter().enumerate().skip(from) {
            let gain = ratio * bounds[position + 1][size + 1];
            if gain * values[0] >= 1.0
                && found.len() < 200_000
                && self.limit.allows(product.iter().map(|p| p.0).chain([input]))
            {
                for (shape, value) in values.iter().enumerate().take_while(|(_, value)| gain * *value >= 1.0) {
                    product.push((input, shape));
                    self.extend(product, ratio * value, position + 1, bounds, found);
                    product.pop();
                }
            }
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Level,
    Order,
    Input(usize),
    Tilt(usize),
    Term(Term),
}

#[derive(Clone, Default)]
pub(super) struct Pool {
    pub(super) products: Vec<Product>,
    weights: BTreeMap<Role, usize>,
}

pub(super) fn term_of(product: &Product) -> Term {
    product.iter().map(|part| part.0).collect()
}

impl Pool {
    /// Adds a product to the pool and to its prior, where it starts with the given variance.
    pub(super) fn add(&mut self, product: Product, variance: f64, eigenvalues: &[Vec<f64>], prior: &mut Prior) {
        let mut roles = vec![(Role::Level, 1.0), (Role::Order, product.len() as f64 - 2.0)];
        for &(input, shape) in &product {
            roles.extend([
                (Role::Input(input), 1.0),
                (Role::Tilt(input), (eigenvalues[input][shape] / eigenvalues[input][0]).ln()),
            ]);
        }
        roles.push((Role::Term(term_of(&product)), 1.0));
        let mut loads = Vec::new();
        for (role, load) in roles.into_iter().filter(|role| role.1 != 0.0) {
            let weight = match role {
                Role::Level => Weight::free(0.0).pulled(1.0),
                Role::Order => Weight::normal(0.0, 1.0),
                Role::Input(_) => Weight::heavy(0.0, 1.0).pulled(1.0),
                Role::Tilt(_) => Weight::normal(0.0, 0.15),
                Role::Term(_) => Weight::heavy(0.0, 1.2),
            };
            loads.push((*self.weights.entry(role).or_insert_with(|| prior.add_weight(weight)), load));
        }
        let present: f64 = loads.iter().map(|&(weight, load)| load * prior.weights[weight].value).sum();
        prior.add_coefficient(variance.ln() - present, loads);
        self.products.push(product);
    }
}
