//! Rows that follow the variables' laws, from scrambled Sobol' points.
//!
//! Each law is a finite set of weighted *nodes*, and a *point* picks one node of each variable.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis as Along};

use crate::{
    basis::Axis,
    data::{JointLaw, Variable},
    surrogate::Surrogate,
};

/// The most points that the sequence has.
pub(super) const MAX_POINTS: usize = 1 << 16;
/// A uniform law has so many nodes.
const UNIFORM_NODES: usize = 4096;

pub(super) struct Marginal {
    pub(super) variable: usize,
    pub(super) columns: Vec<usize>,
    pub(super) law: JointLaw,
    /// Whether neighbouring nodes have like responses, as those of a number do.
    pub(super) is_ordered: bool,
}

pub(super) struct Sampler {
    /// Of the variables that the surrogate depends on, in its order.
    pub(super) marginals: Vec<Marginal>,
    /// A valid row, for the other columns.
    filler: Vec<f64>,
}

/// So many rows of the table, in which the given inputs follow their laws.
pub(crate) fn fresh_rows(axes: &[Axis], inputs: &[usize], variables: &[Variable], count: usize) -> Array2<f64> {
    let sampler = Sampler::of_inputs(axes, inputs, variables);
    let [points] = sampler.points(count, 0);
    sampler.rows(points.view())
}

impl Marginal {
    fn new(position: usize, variable: &Variable, axes: &[Axis]) -> Self {
        let columns = variable.group.columns.clone();
        let axis = &axes[columns[0]];
        let law = variable.joint.clone().unwrap_or_else(|| {
            let uniform = || {
                (0..UNIFORM_NODES)
                    .map(|node| ((node as f64 + 0.5) / UNIFORM_NODES as f64, 1.0 / UNIFORM_NODES as f64))
                    .collect()
            };
            let nodes: Vec<_> = axis.rule.as_ref().map_or_else(uniform, |rule| rule.pairs().collect());
            let rows = Array2::from_shape_fn((nodes.len(), 1), |(node, _)| axis.scale.number(nodes[node].0));
            JointLaw { rows, weights: nodes.into_iter().map(|(_, weight)| weight).collect() }
        });
        Self { variable: position, is_ordered: variable.joint.is_none() && !axis.is_categorical(), columns, law }
    }

    /// The probability of the nodes up to each one.
    pub(super) fn cumulative(&self) -> Vec<f64> {
        let mut sum = 0.0;
        let add = |weight: &f64| {
            sum += weight;
            sum
        };
        self.law.weights.iter().map(add).collect()
    }

    pub(super) fn reorder(&mut self, order: &[usize]) {
        self.law = JointLaw {
            rows: self.law.rows.select(Along(0), order),
            weights: order.iter().map(|&node| self.law.weights[node]).collect(),
        };
    }
}

impl Sampler {
    pub(super) fn new(surrogate: &dyn Surrogate, variables: &[Variable]) -> Self {
        Self::of_inputs(surrogate.axes(), &surrogate.used_inputs(), variables)
    }

    fn of_inputs(axes: &[Axis], inputs: &[usize], variables: &[Variable]) -> Self {
        let owners = Variable::owners(variables);
        let used = inputs.iter().map(|&input| owners[input]).unique();
        Self {
            marginals: used.map(|position| Marginal::new(position, &variables[position], axes)).collect(),
            filler: axes.iter().map(|axis| axis.quantile(0.5)).collect(),
        }
    }

    /// So many sets of points × marginals, which together are one evenly spread sequence.
    pub(super) fn points<const SETS: usize>(&self, count: usize, seed: u32) -> [Array2<usize>; SETS] {
        let cumulative = self.marginals.iter().map(Marginal::cumulative).collect_vec();
        std::array::from_fn(|set| {
            Array2::from_shape_fn((count, cumulative.len()), |(point, marginal)| {
                let dimension = (SETS * marginal + set) as u32;
                // Past its dimensions, the sequence starts again under another scrambling.
                let (round, dimension) =
                    (dimension / sobol_burley::NUM_DIMENSIONS, dimension % sobol_burley::NUM_DIMENSIONS);
                let probability = f64::from(sobol_burley::sample(point as u32, dimension, seed + (round << 8)));
                let cumulative = &cumulative[marginal];
                cumulative.partition_point(|&up_to| up_to <= probability).min(cumulative.len() - 1)
            })
        })
    }

    /// The table's rows at these points.
    pub(super) fn rows(&self, points: ArrayView2<usize>) -> Array2<f64> {
        let mut x = Array2::from_shape_fn((points.nrows(), self.filler.len()), |(_, column)| self.filler[column]);
        for (marginal, nodes) in self.marginals.iter().zip(points.columns()) {
            for (&column, values) in marginal.columns.iter().zip(marginal.law.rows.columns()) {
                x.column_mut(column).zip_mut_with(&nodes, |cell, &node| *cell = values[node]);
            }
        }
        x
    }
}
