//! Rows that follow the variables' laws, from scrambled Sobol' points.
//!
//! Each law is a finite set of weighted *nodes*, and a *point* picks one node of each variable. For tails and for new
//! runs, a point is instead a standard normal *score* for each, which a continuous law maps to any of its values.

mod mixture;
mod population;
mod subsets;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis as Along};

use super::prediction::means;
use crate::{
    Group, Law, Monitor, Result,
    basis::Axis,
    data::{
        JointLaw, Variable,
        normal::{normal_probability, normal_score},
        survey::Survey,
    },
    linalg::running_sums,
    surrogate::Surrogate,
};
pub(super) use mixture::Mixture;
pub(crate) use population::Population;
pub(crate) use subsets::{Side, Tail};

/// The most points that the sequence has.
pub(crate) const MAX_POINTS: usize = 1 << 16;
/// A uniform law has so many nodes.
const UNIFORM_NODES: usize = 4096;
/// Nodes that have no order of their own are put in that of the response, at so many settings of the other variables.
const SLICES: usize = 6;

#[derive(Clone, Debug)]
pub(super) struct Marginal {
    pub(super) variable: usize,
    pub(super) columns: Vec<usize>,
    pub(super) law: JointLaw,
    /// Whether neighbouring nodes have like responses, as those of a number do.
    pub(super) is_ordered: bool,
    /// Where scores are to reach the values between the nodes.
    continuous: Option<Law>,
}

#[derive(Clone, Debug)]
pub(crate) struct Sampler {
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

/// One coordinate of a point of the sequence, strictly between 0 and 1.
fn sobol(point: usize, dimension: usize, seed: u32) -> f64 {
    // Past its dimensions, the sequence starts again under another scrambling.
    let round = dimension as u32 / sobol_burley::NUM_DIMENSIONS;
    let dimension = dimension as u32 % sobol_burley::NUM_DIMENSIONS;
    f64::from(sobol_burley::sample(point as u32, dimension, seed.wrapping_add(round << 8)).max(f32::EPSILON / 2.0))
}

fn node_at(cumulative: &[f64], probability: f64) -> usize {
    cumulative.partition_point(|&up_to| up_to <= probability).min(cumulative.len() - 1)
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
        let is_ordered = variable.joint.is_none() && !axis.is_categorical();
        Self { variable: position, is_ordered, columns, law, continuous: None }
    }

    /// Of one column, with the very values of its law if that was declared.
    fn of_column(position: usize, column: usize, law: &Law, axes: &[Axis]) -> Self {
        let mut marginal = Self::new(position, &Variable { group: Group::new("", [column]), joint: None }, axes);
        if let Law::Discrete { .. } = law {
            let rule = law.rule(&[]);
            let rows = Array1::from(rule.values).insert_axis(Along(1));
            marginal.law = JointLaw { rows, weights: rule.weights };
        }
        Self { continuous: law.is_continuous().then(|| law.clone()), ..marginal }
    }

    /// The probability of the nodes up to each one.
    pub(super) fn cumulative(&self) -> Vec<f64> {
        running_sums(&self.law.weights).collect()
    }

    /// Sets its columns of each row to a node's values.
    fn write(&self, nodes: ArrayView1<usize>, x: &mut Array2<f64>) {
        for (&column, values) in self.columns.iter().zip(self.law.rows.columns()) {
            x.column_mut(column).zip_mut_with(&nodes, |cell, &node| *cell = values[node]);
        }
    }

    fn reorder(&mut self, order: &[usize]) {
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

    /// For scores, of the variables that hold the given `inputs`. Independent columns of a group each get a marginal.
    pub(crate) fn of_laws(
        surrogate: &dyn Surrogate,
        survey: &Survey,
        inputs: &[usize],
        monitor: &Monitor,
    ) -> Result<Self> {
        let axes = surrogate.axes();
        let mut sampler = Self::of_inputs(axes, inputs, &survey.variables);
        for whole in std::mem::take(&mut sampler.marginals) {
            if survey.is_joint(whole.variable) {
                sampler.marginals.push(whole);
                continue;
            }
            let of_column =
                |&column: &usize| Marginal::of_column(whole.variable, column, &survey.inputs[column].law, axes);
            sampler.marginals.extend(whole.columns.iter().map(of_column));
        }
        for position in 0..sampler.marginals.len() {
            if !sampler.marginals[position].is_ordered {
                sampler.order_by_response(position, surrogate, monitor)?;
            }
        }
        Ok(sampler)
    }

    /// Puts a marginal's nodes in the order of the response, which then suits the Sobol' points and the scores. Returns
    /// the response at each node, for some settings of the other marginals.
    pub(super) fn order_by_response(
        &mut self,
        position: usize,
        surrogate: &dyn Surrogate,
        monitor: &Monitor,
    ) -> Result<Vec<Vec<f64>>> {
        let count = self.marginals[position].law.weights.len();
        let [anchors] = self.points(SLICES, 2);
        let mut slices = Vec::new();
        for anchor in anchors.rows() {
            let node = |(node, other): (usize, usize)| if other == position { node } else { anchor[other] };
            let points = Array2::from_shape_fn((count, anchor.len()), node);
            slices.push(means(surrogate, self.rows(points.view()).view(), monitor)?);
        }
        let level = |node: usize| slices.iter().map(|slice| slice[node]).sum::<f64>();
        let order = (0..count).sorted_by(|&a, &b| level(a).total_cmp(&level(b))).collect_vec();
        self.marginals[position].reorder(&order);
        Ok(slices.iter().map(|slice| order.iter().map(|&node| slice[node]).collect()).collect())
    }

    /// So many sets of points × marginals, which together are one evenly spread sequence.
    pub(super) fn points<const SETS: usize>(&self, count: usize, seed: u32) -> [Array2<usize>; SETS] {
        let cumulative = self.marginals.iter().map(Marginal::cumulative).collect_vec();
        std::array::from_fn(|set| {
            Array2::from_shape_fn((count, cumulative.len()), |(point, marginal)| {
                node_at(&cumulative[marginal], sobol(point, SETS * marginal + set, seed))
            })
        })
    }

    /// The table's rows at these points.
    pub(super) fn rows(&self, points: ArrayView2<usize>) -> Array2<f64> {
        let mut x = self.filled(points.nrows());
        for (marginal, nodes) in self.marginals.iter().zip(points.columns()) {
            marginal.write(nodes, &mut x);
        }
        x
    }

    /// Points × marginals, as scores.
    pub(super) fn scores(&self, count: usize, seed: u32) -> Array2<f64> {
        Array2::from_shape_fn((count, self.marginals.len()), |(point, marginal)| {
            normal_score(sobol(point, marginal, seed))
        })
    }

    /// The table's rows at these scores.
    pub(super) fn rows_at(&self, scores: ArrayView2<f64>) -> Array2<f64> {
        let mut x = self.filled(scores.nrows());
        for (marginal, scores) in self.marginals.iter().zip(scores.columns()) {
            if let Some(law) = &marginal.continuous {
                x.column_mut(marginal.columns[0]).assign(&law.at_scores(scores));
                continue;
            }
            let cumulative = marginal.cumulative();
            let nodes = scores.mapv(|score| node_at(&cumulative, normal_probability(score)));
            marginal.write(nodes.view(), &mut x);
        }
        x
    }

    fn filled(&self, rows: usize) -> Array2<f64> {
        Array2::from_shape_fn((rows, self.filler.len()), |(_, column)| self.filler[column])
    }
}
