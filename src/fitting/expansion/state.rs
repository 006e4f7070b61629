//! A fit in progress: blocks of coefficients, each with its prior, and the form that they spell.

use std::sync::Arc;

use super::{
    basis::Basis,
    pool::{ProductPool, WeightedProduct},
    prior::{Prior, Weight},
    settings::{PRODUCT_PRIOR, PROFILE_PRIOR},
};
use crate::{
    linalg::combine,
    surrogate::expansion::{Component, Curve, Form, Product},
};

/// The part of f that a block of coefficients makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Intercept,
    Products,
    Main { input: usize },
    Factor { component: usize, input: usize },
    Phase { component: usize, input: usize },
    Profile { component: usize },
}

impl Role {
    /// The input of a curve.
    pub(super) fn input(self) -> Option<usize> {
        match self {
            Self::Main { input } | Self::Factor { input, .. } | Self::Phase { input, .. } => Some(input),
            _ => None,
        }
    }

    pub(super) fn component(self) -> Option<usize> {
        match self {
            Self::Profile { component } | Self::Factor { component, .. } | Self::Phase { component, .. } => {
                Some(component)
            }
            _ => None,
        }
    }

    pub(super) fn is_factor(self) -> bool {
        matches!(self, Self::Factor { .. })
    }

    /// Whether it is a curve inside a component, which f is not linear in.
    pub(super) fn is_inner(self) -> bool {
        matches!(self, Self::Factor { .. } | Self::Phase { .. })
    }
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) role: Role,
    pub(super) prior: Prior,
    pub(super) values: Vec<f64>,
    /// For each coefficient that took part in the last step, the share of its prior variance that the data removed.
    pub(super) contractions: Vec<Option<f64>>,
}

impl Block {
    pub(super) fn new(role: Role, prior: Prior) -> Self {
        Self { role, values: vec![0.0; prior.len()], contractions: vec![None; prior.len()], prior }
    }

    /// A constant of about this variance, followed by the cosine and sine of so many harmonics.
    pub(super) fn series(role: Role, variance: f64, harmonics: usize) -> Self {
        let mut prior = Prior::new(Weight::free(variance.ln()));
        let level = prior.level();
        prior.add_coefficient(vec![level]);
        let power = prior.add_weight(PROFILE_PRIOR.power);
        let decay = prior.add_weight(PROFILE_PRIOR.decay);
        for harmonic in (1..=harmonics).flat_map(|harmonic| [harmonic as f64; 2]) {
            prior.add_coefficient(vec![level, power.times(harmonic.ln()), decay.times(harmonic - 1.0)]);
        }
        Self::new(role, prior)
    }

    pub(super) fn degrees_of_freedom(&self) -> f64 {
        self.contractions.iter().flatten().sum()
    }

    /// Whether a coefficient belongs in the form.
    fn is_live(&self, coefficient: usize) -> bool {
        self.values[coefficient] != 0.0 || self.contractions[coefficient].is_some()
    }
}

#[derive(Clone)]
pub(super) struct State {
    /// In the order of the form's parameters. No two have the same role.
    pub(super) blocks: Vec<Block>,
    pub(super) pool: Arc<ProductPool>,
    pub(super) uses_products: bool,
    /// Whether the curves inside its components stay as they are.
    pub(super) is_frozen: bool,
    /// The noise variance.
    pub(super) noise: f64,
    /// The typical variance of a row given the others.
    pub(super) predictive_variance: f64,
    /// The log evidence, less the costs of the weights and of any step that linearisation misjudged.
    pub(super) score: f64,
}

impl State {
    /// With an intercept, and no products yet.
    pub(super) fn new(noise: f64, predictive_variance: f64) -> Self {
        Self {
            blocks: vec![
                Block::series(Role::Intercept, 1.0, 0),
                Block::new(Role::Products, Prior::new(PRODUCT_PRIOR.level)),
            ],
            pool: Arc::default(),
            uses_products: true,
            is_frozen: false,
            noise,
            predictive_variance,
            score: f64::NEG_INFINITY,
        }
    }

    /// Expecting as much noise as an error on new rows has shown. One that expects none would bend to each of them.
    pub(super) fn expecting(&self, error: f64) -> Self {
        let error = error.min(1.0);
        Self { noise: self.noise.max(error), predictive_variance: self.predictive_variance.max(error), ..self.clone() }
    }

    pub(super) fn find(&self, role: Role) -> Option<&Block> {
        self.blocks.iter().find(|block| block.role == role)
    }

    pub(super) fn find_mut(&mut self, role: Role) -> Option<&mut Block> {
        self.blocks.iter_mut().find(|block| block.role == role)
    }

    /// The coefficients of the pool's products.
    pub(super) fn products(&self) -> &Block {
        self.find(Role::Products).expect("every state has them")
    }

    pub(super) fn products_mut(&mut self) -> &mut Block {
        self.find_mut(Role::Products).expect("every state has them")
    }

    pub(super) fn add_products(&mut self, products: Vec<WeightedProduct>, basis: &Basis) {
        let mut pool = Arc::unwrap_or_clone(std::mem::take(&mut self.pool));
        let block = self.products_mut();
        for product in products {
            pool.add(product, basis, &mut block.prior);
        }
        block.values.resize(pool.products.len(), 0.0);
        block.contractions.resize(pool.products.len(), None);
        self.pool = pool.into();
    }

    pub(super) fn component_count(&self) -> usize {
        self.blocks.iter().filter(|block| matches!(block.role, Role::Profile { .. })).count()
    }

    /// The pool's positions of the products in the last step.
    pub(super) fn live_positions(&self) -> Vec<usize> {
        let block = self.products();
        (0..self.pool.products.len()).filter(|&position| block.is_live(position)).collect()
    }

    pub(super) fn live_products(&self) -> Vec<Product> {
        self.live_positions().into_iter().map(|position| self.pool.products[position].clone()).collect()
    }
}

/// The function that a state spells, without its blocks and products that are zero.
pub(super) struct Snapshot {
    pub(super) form: Form,
    pub(super) parameters: Vec<f64>,
    /// The pool's position of each of the form's products.
    products: Vec<usize>,
    /// Each block's role, and its number of parameters.
    lengths: Vec<(Role, usize)>,
}

impl Snapshot {
    pub(super) fn new(state: &State, basis: &Basis) -> Self {
        Self::with_products(state, basis, state.live_positions())
    }

    pub(super) fn without_products(state: &State, basis: &Basis) -> Self {
        Self::with_products(state, basis, Vec::new())
    }

    fn with_products(state: &State, basis: &Basis, products: Vec<usize>) -> Self {
        let mut form = Form {
            shapes: basis.shapes(),
            products: products.iter().map(|&position| state.pool.products[position].clone()).collect(),
            mains: Vec::new(),
            components: vec![Component::default(); state.component_count()],
        };
        form.trim_shapes(&[]);
        let mut lengths = Vec::new();
        let mut start = 0;
        for block in &state.blocks {
            let last_live = || (0..block.values.len()).rfind(|&coefficient| block.is_live(coefficient));
            let length = match block.role {
                Role::Intercept => 1,
                Role::Products => products.len(),
                // A cosine keeps its sine.
                Role::Profile { .. } => last_live().unwrap_or(0).next_multiple_of(2) + 1,
                Role::Main { .. } | Role::Phase { .. } if last_live().is_none() => 0,
                Role::Main { input } | Role::Phase { input, .. } | Role::Factor { input, .. } => form.curve_size(input),
            };
            match block.role {
                Role::Main { input } if length > 0 => form.mains.push(Curve { input, start }),
                Role::Phase { component, input } if length > 0 => {
                    form.components[component].phases.push(Curve { input, start })
                }
                Role::Factor { component, input } => form.components[component].factors.push(Curve { input, start }),
                Role::Profile { component } => form.components[component].profile = start..start + length,
                _ => {}
            }
            lengths.push((block.role, length));
            start += length;
        }
        let layout = Self { form, parameters: Vec::new(), products, lengths };
        Self { parameters: layout.parameters_of(state, basis), ..layout }
    }

    /// The form's parameters for a state that has the same blocks.
    pub(super) fn parameters_of(&self, state: &State, basis: &Basis) -> Vec<f64> {
        self.parameters_from(state.blocks.iter().map(|block| &block.values), basis)
    }

    /// The form's parameters, given each block's coefficients.
    pub(super) fn parameters_from<'a>(
        &self,
        blocks: impl IntoIterator<Item = &'a Vec<f64>>,
        basis: &Basis,
    ) -> Vec<f64> {
        let mut parameters = Vec::new();
        for (values, &(role, length)) in blocks.into_iter().zip(&self.lengths).filter(|(_, (_, length))| *length > 0) {
            match role {
                Role::Intercept | Role::Profile { .. } => parameters.extend(&values[..length]),
                Role::Products => parameters.extend(self.products.iter().map(|&position| values[position])),
                Role::Main { input } | Role::Phase { input, .. } | Role::Factor { input, .. } => {
                    parameters.extend(combine(basis.dictionary(input).atoms.view(), values));
                }
            }
        }
        parameters
    }
}
