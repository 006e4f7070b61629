//! Integrals under an input's law.

use gauss_quad::GaussLegendre;
use itertools::Itertools;
use ndarray::Array2;

use super::{Axis, Break, Stencil};

/// Gauss's rule with so many nodes is exact for the product of two cubics.
const NODES_PER_PIECE: usize = 4;

/// Integrates products of two functions of one input.
pub(crate) struct Quadrature {
    pub(crate) nodes: Vec<Stencil>,
    pub(crate) weights: Vec<f64>,
}

/// The means of the raw functions, and of their products.
pub(crate) struct RawMoments {
    pub(crate) means: Vec<f64>,
    pub(crate) products: Array2<f64>,
}

impl Axis {
    pub(crate) fn quadrature(&self) -> Quadrature {
        let pairs = self.rule.as_ref().map_or_else(|| self.uniform_rule(), |rule| rule.pairs().collect());
        let (nodes, weights) = pairs.into_iter().map(|(position, weight)| (self.stencil(position), weight)).unzip();
        Quadrature { nodes, weights }
    }

    /// Positions and weights, by Gauss's rule on each piece between knots and breaks.
    fn uniform_rule(&self) -> Vec<(f64, f64)> {
        let corners = self.breaks.iter().flat_map(|feature| match *feature {
            Break::Jump { from, to } => [from, to],
            Break::Kink { at } => [at, at],
        });
        let knots = (0..=self.intervals).map(|knot| knot as f64 / self.intervals as f64);
        let ends = knots.chain(corners.map(|corner| corner.clamp(0.0, 1.0))).sorted_by(f64::total_cmp).dedup();
        let gauss = GaussLegendre::new(NODES_PER_PIECE.try_into().expect("not zero"));
        let mut rule = Vec::new();
        for (from, to) in ends.tuple_windows() {
            let half = (to - from) / 2.0;
            for (node, weight) in gauss.nodes().zip(gauss.weights()) {
                rule.push((from + half * (node + 1.0), half * weight));
            }
        }
        rule
    }

    pub(crate) fn moments(&self) -> RawMoments {
        let mut means = vec![0.0; self.size()];
        let mut products = Array2::zeros((self.size(), self.size()));
        let Quadrature { nodes, weights } = self.quadrature();
        for (at, weight) in nodes.iter().zip(weights) {
            for (row, value) in self.entries(at) {
                means[row] += weight * value;
                for (column, other) in self.entries(at) {
                    products[[row, column]] += weight * value * other;
                }
            }
        }
        RawMoments { means, products }
    }

    /// Subtracts its mean from a function.
    pub(crate) fn centre(&self, coefficients: &mut [f64], moments: &RawMoments) {
        let mean: f64 = coefficients.iter().zip(&moments.means).map(|(coefficient, mean)| coefficient * mean).sum();
        for coefficient in &mut coefficients[..self.splines()] {
            *coefficient -= mean;
        }
    }
}
