//! The products of shapes that may enter a fit, and their prior.
//!
//! Each starts with its variance under the first stage's kernel. Weights then rescale each order, input and term, and
//! tilt each input's spectrum.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    basis::Basis,
    prior::{Load, Prior},
    settings::PRODUCT_PRIOR,
};
use crate::{
    Term,
    data::Variable,
    surrogate::expansion::{Product, Shape, term_of},
};

/// The search's threshold falls by this factor at a time, down to this share of the largest variance.
const THRESHOLD_STEP: f64 = 3.0;
const LEAST_SHARE: f64 = 1e-15;
/// One step can let in very many products. It stops at so many.
const MAX_FOUND: usize = 200_000;

/// Which sets of inputs may interact: those that touch at most `max_order` variables.
#[derive(Clone)]
pub(super) struct OrderLimit {
    /// For each of the sample's inputs.
    pub(super) variable_of: Vec<usize>,
    max_order: usize,
}

impl OrderLimit {
    /// `columns` are the table's, in the sample's order.
    pub(super) fn new(columns: &[usize], variables: &[Variable], max_order: Option<usize>) -> Self {
        let owners = Variable::owners(variables);
        let variable_of = columns.iter().map(|&column| owners[column]).collect();
        Self { variable_of, max_order: max_order.unwrap_or(columns.len()) }
    }

    pub(super) fn allows(&self, inputs: impl Iterator<Item = usize>) -> bool {
        self.max_order >= self.variable_of.len()
            || inputs.map(|input| self.variable_of[input]).unique().count() <= self.max_order
    }

    /// The most inputs that an allowed set can have.
    pub(super) fn max_inputs(&self) -> usize {
        self.variable_of.iter().counts().into_values().sorted().rev().take(self.max_order).sum()
    }
}

/// A product, and the prior variance of its coefficient.
pub(super) struct WeightedProduct {
    pub(super) product: Product,
    pub(super) variance: f64,
}

/// The `count` allowed products of some inputs' shapes that have the largest variance, which is `orders[size − 1]`
/// times the shapes' eigenvalues. `inputs` come with those, descending.
pub(super) fn largest_products(
    mut inputs: Vec<(usize, &[f64])>,
    orders: &[f64],
    limit: &OrderLimit,
    count: usize,
) -> Vec<WeightedProduct> {
    inputs.retain(|(_, eigenvalues)| !eigenvalues.is_empty());
    inputs.sort_by(|(_, a), (_, b)| b[0].total_cmp(&a[0]));
    let enumeration = Enumeration { bounds: bounds(&inputs, orders), inputs, limit };
    let largest = enumeration.bounds[0][0];
    let mut threshold = largest;
    let mut found = Vec::new();
    while found.len() < count && threshold > LEAST_SHARE * largest {
        threshold /= THRESHOLD_STEP;
        found.clear();
        enumeration.extend(&mut Product::new(), 1.0 / threshold, 0, &mut found);
    }
    found.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    found
        .into_iter()
        .take(count)
        .map(|(product, ratio)| WeightedProduct { product, variance: ratio * threshold })
        .collect()
}

/// `bounds[from][size]` is the most that a product of this size can be multiplied by, its order's weight included, if
/// it may take the inputs from that position on.
fn bounds(inputs: &[(usize, &[f64])], orders: &[f64]) -> Vec<Vec<f64>> {
    let mut bounds = vec![[&[0.0], orders, &[0.0]].concat(); inputs.len() + 1];
    for (from, (_, eigenvalues)) in inputs.iter().enumerate().rev() {
        for size in 0..=orders.len() {
            bounds[from][size] = bounds[from + 1][size].max(eigenvalues[0] * bounds[from + 1][size + 1]);
        }
    }
    bounds
}

/// A depth-first search that enters only branches which hold a product over the threshold.
struct Enumeration<'a> {
    inputs: Vec<(usize, &'a [f64])>,
    bounds: Vec<Vec<f64>>,
    limit: &'a OrderLimit,
}

impl Enumeration<'_> {
    /// `ratio` is the product's eigenvalues over the threshold. `found` gets products with their variances over it.
    fn extend(&self, product: &mut Product, ratio: f64, from: usize, found: &mut Vec<(Product, f64)>) {
        let size = product.len();
        let own = ratio * self.bounds[self.inputs.len()][size];
        if own >= 1.0 {
            found.push((product.iter().copied().sorted().collect(), own));
        }
        for (position, &(input, eigenvalues)) in self.inputs.iter().enumerate().skip(from) {
            let best_ratio = ratio * self.bounds[position + 1][size + 1];
            let is_open = best_ratio * eigenvalues[0] >= 1.0 && found.len() < MAX_FOUND;
            if !(is_open && self.limit.allows(product.iter().map(|shape| shape.input).chain([input]))) {
                continue;
            }
            for (number, value) in eigenvalues.iter().enumerate().take_while(|(_, value)| best_ratio * *value >= 1.0) {
                product.push(Shape { input, number });
                self.extend(product, ratio * value, position + 1, found);
                product.pop();
            }
        }
    }
}

/// What one of the products' weights acts on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum WeightKey {
    Order,
    Input(usize),
    Tilt(usize),
    Term(Term),
}

#[derive(Clone, Default)]
pub(super) struct ProductPool {
    pub(super) products: Vec<Product>,
    weights: BTreeMap<WeightKey, Load>,
}

impl ProductPool {
    /// Adds a product to the pool and to its prior.
    pub(super) fn add(
        &mut self,
        WeightedProduct { product, variance }: WeightedProduct,
        basis: &Basis,
        prior: &mut Prior,
    ) {
        let mut factors = vec![(WeightKey::Order, product.len() as f64 - 2.0)];
        for &Shape { input, number } in &product {
            let eigenvalues = basis.eigenvalues(input);
            factors.push((WeightKey::Input(input), 1.0));
            factors.push((WeightKey::Tilt(input), (eigenvalues[number] / eigenvalues[0]).ln()));
        }
        factors.push((WeightKey::Term(term_of(&product)), 1.0));

        let mut loads = vec![prior.level()];
        for (key, factor) in factors.into_iter().filter(|(_, factor)| *factor != 0.0) {
            let weight = match key {
                WeightKey::Order => PRODUCT_PRIOR.order,
                WeightKey::Input(_) => PRODUCT_PRIOR.input,
                WeightKey::Tilt(_) => PRODUCT_PRIOR.tilt,
                WeightKey::Term(_) => PRODUCT_PRIOR.term,
            };
            loads.push(self.weights.entry(key).or_insert_with(|| prior.add_weight(weight)).times(factor));
        }
        prior.add_coefficient_at(variance, loads);
        self.products.push(product);
    }
}
