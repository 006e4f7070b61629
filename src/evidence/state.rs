//! A fit in progress: blocks of coefficients, each with its prior, and the expansion that they spell.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::Array2;

use super::{
    dictionary::Dictionary,
    pool::Pool,
    prior::{Prior, Weight},
    spectral::Spectral,
};
use crate::{
    Result,
    input::axis::Axis,
    linalg::combine,
    model::expansion::{Component, Curve, Form, Product},
};

/// The harmonics of a profile.
const HARMONICS: usize = 32;
/// The position of the products' block.
pub(super) const PRODUCTS: usize = 1;

/// The functions that a fit is made of. An idle input has none.
#[derive(Clone)]
pub(super) struct Basis {
    pub(super) axes: Vec<Axis>,
    dictionaries: Vec<Option<Arc<Dictionary>>>,
    pub(super) eigenvalues: Vec<Vec<f64>>,
    pub(super) shapes: Vec<Array2<f64>>,
}

pub(super) type InputBasis = (Dictionary, (Vec<f64>, Array2<f64>));

impl Basis {
    pub(super) fn new(axes: &[Axis]) -> Self {
        let shapes = axes.iter().map(|axis| Array2::zeros((0, axis.size()))).collect();
        Self {
            axes: axes.to_vec(),
            dictionaries: vec![None; axes.len()],
            eigenvalues: vec![Vec::new(); axes.len()],
            shapes,
        }
    }

    pub(super) fn prepare(&self, input: usize, spectral_parameters: &[f64]) -> Result<InputBasis> {
        Ok((Dictionary::new(&self.axes[input]), Spectral::new(&self.axes[input]).shapes(spectral_parameters)?))
    }

    pub(super) fn insert(&mut self, input: usize, (dictionary, spectrum): InputBasis) {
        self.dictionaries[input] = Some(dictionary.into());
        (self.eigenvalues[input], self.shapes[input]) = spectrum;
    }

    pub(super) fn inputs(&self) -> Vec<usize> {
        self.dictionaries.iter().positions(Option::is_some).collect()
    }

    pub(super) fn dictionary(&self, input: usize) -> &Dictionary {
        self.dictionaries[input].as_ref().expect("curves are of inputs in the basis")
    }
}

/// `part` numbers a component.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Intercept,
    Products,
    Main { input: usize },
    Factor { part: usize, input: usize },
    Phase { part: usize, input: usize },
    Profile { part: usize },
}

impl Role {
    pub(super) fn input(self) -> Option<usize> {
        match self {
            Self::Main { input } | Self::Factor { input, .. } | Self::Phase { input, .. } => Some(input),
            _ => None,
        }
    }

    pub(super) fn part(self) -> Option<usize> {
        match self {
            Self::Profile { part } | Self::Factor { part, .. } | Self::Phase { part, .. } => Some(part),
            _ => None,
        }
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
    /// The share of each coefficient's prior variance that the data removed in the last step.
    pub(super) determined: Vec<f64>,
}

impl Block {
    pub(super) fn new(role: Role, prior: Prior) -> Self {
        Self { role, values: vec![0.0; prior.len()], determined: vec![0.0; prior.len()], prior }
    }

    /// A constant, followed by harmonics if the component has phases.
    pub(super) fn profile(role: Role, variance: f64, has_phases: bool) -> Self {
        let mut prior = Prior::default();
        let level = (prior.add_weight(Weight::free(variance.ln())), 1.0);
        prior.add_coefficient(0.0, vec![level]);
        let (power, decay) = (prior.add_weight(Weight::normal(-2.0, 2.5)), prior.add_weight(Weight::normal(-0.4, 1.0)));
        for harmonic in (2..2 + 2 * HARMONICS * usize::from(has_phases)).map(|index| (index / 2) as f64) {
            prior.add_coefficient(0.0, vec![level, (power, harmonic.ln()), (decay, harmonic - 1.0)]);
        }
        Self::new(role, prior)
    }

    pub(super) fn freedom(&self) -> f64 {
        self.determined.iter().sum()
    }

    fn is_live(&self, coefficient: usize) -> bool {
        self.values[coefficient] != 0.0 || self.determined[coefficient] > 0.0
    }
}

#[derive(Clone)]
pub(super) struct State {
    pub(super) blocks: Vec<Block>,
    pub(super) pool: Arc<Pool>,
    pub(super) uses_products: bool,
    /// Whether the curves inside its components stay as they are.
    pub(super) is_frozen: bool,
    pub(super) noise: f64,
    /// The typical variance of a row given the others.
    pub(super) surprise: f64,
    /// The evidence, less the costs of the weights and of any step that linearisation misjudged.
    pub(super) score: f64,
}

impl State {
    pub(super) fn new(noise: f64, surprise: f64) -> Self {
        let blocks = vec![Block::profile(Role::Intercept, 1.0, false), Block::new(Role::Products, Prior::default())];
        Self {
            blocks,
            pool: Arc::default(),
            uses_products: true,
            is_frozen: false,
            noise,
            surprise,
            score: f64::NEG_INFINITY,
        }
    }

    /// Adds products to the pool, each with its starting variance.
    pub(super) fn add_products(&mut self, products: Vec<(Product, f64)>, basis: &Basis) {
        let (pool, block) = (Arc::make_mut(&mut self.pool), &mut self.blocks[PRODUCTS]);
        for (product, variance) in products {
            pool.add(product, variance, &basis.eigenvalues, &mut block.prior);
        }
        block.values.resize(pool.products.len(), 0.0);
        block.determined.resize(pool.products.len(), 0.0);
    }

    pub(super) fn parts(&self) -> usize {
        self.blocks.iter().filter(|block| matches!(block.role, Role::Profile { .. })).count()
    }

    pub(super) fn find(&self, role: Role) -> Option<&Block> {
        self.blocks.iter().find(|block| block.role == role)
    }

    /// The pool's positions of the products in the last step.
    pub(super) fn live_products(&self) -> Vec<usize> {
        (0..self.pool.products.len()).filter(|&product| self.blocks[PRODUCTS].is_live(product)).collect()
    }

    /// Lays out the blocks that are not zero, and the given products.
    pub(super) fn layout(&self, basis: &Basis, products: &[usize]) -> Layout {
        let mut form = Form {
            axes: basis.axes.clone(),
            shapes: basis.shapes.clone(),
            products: products.iter().map(|&product| self.pool.products[product].clone()).collect(),
            mains: Vec::new(),
            components: vec![Component::default(); self.parts()],
        };
        let (mut start, mut lengths) = (1 + products.len(), vec![1, products.len()]);
        for block in &self.blocks[PRODUCTS + 1..] {
            let last = (0..block.values.len()).rfind(|&coefficient| block.is_live(coefficient));
            let length = match block.role {
                Role::Profile { .. } => last.unwrap_or(0).next_multiple_of(2) + 1,
                Role::Main { .. } | Role::Phase { .. } if last.is_none() => 0,
                role => basis.axes[role.input().expect("a curve")].size(),
            };
            match block.role {
                _ if length == 0 => {}
                Role::Main { input } => form.mains.push(Curve { input, start }),
                Role::Factor { part, input } => form.components[part].factors.push(Curve { input, start }),
                Role::Phase { part, input } => form.components[part].phases.push(Curve { input, start }),
                role => form.components[role.part().expect("a profile")].profile = start..start + length,
            }
            lengths.push(length);
            start += length;
        }
        Layout { form, products: products.to_vec(), lengths }
    }
}

pub(super) struct Layout {
    pub(super) form: Form,
    products: Vec<usize>,
    /// How many parameters each block has.
    lengths: Vec<usize>,
}

impl Layout {
    /// The form's parameters, given each block's coefficients.
    pub(super) fn parameters<'a>(
        &self,
        basis: &Basis,
        blocks: impl IntoIterator<Item = (Role, &'a [f64])>,
    ) -> Vec<f64> {
        let mut parameters = Vec::new();
        for ((role, values), &length) in blocks.into_iter().zip(&self.lengths).filter(|(_, length)| **length > 0) {
            match role.input() {
                Some(input) => parameters.extend(combine(basis.dictionary(input).atoms.view(), values)),
                None if role == Role::Products => {
                    parameters.extend(self.products.iter().map(|&product| values[product]))
                }
                None => parameters.extend(&values[..length]),
            }
        }
        parameters
    }

    pub(super) fn parameters_of(&self, basis: &Basis, state: &State) -> Vec<f64> {
        self.parameters(basis, state.blocks.iter().map(|block| (block.role, &block.values[..])))
    }
}
