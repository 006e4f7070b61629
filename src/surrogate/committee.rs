//! A weighted mean of members: kernels, an expansion, and the runs' mean, which is zero and takes the weight left over.
//!
//! A draw is the sum of two parts. The members' *spread*, with random factors, shows what depends on the model. The
//! *jitter* shows what depends on the runs: it is a kernel's fit to their left-out residuals with random signs, which is
//! a wild bootstrap.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis as Along, s};

use super::{Surrogate, expansion::Expansion, kernel::Kernel};
use crate::{
    basis::{Axis, Features, InputFeatures},
    data::bounds::Bounds,
    linalg::{product, stack},
};

#[derive(Clone, Debug)]
pub(crate) struct Committee {
    pub(crate) axes: Vec<Axis>,
    /// Of every input that varies in the runs.
    pub(crate) features: Features,
    /// Runs × those inputs: their positions.
    pub(crate) runs: Array2<f64>,
    pub(crate) kernels: Vec<WarpedKernel>,
    /// With its weight. Its own draws are not used.
    pub(crate) expansion: Option<(f64, Expansion)>,
    /// No member's value goes beyond these.
    pub(crate) bounds: Bounds,
    /// Draws × members: the factor on each one's departure from the mean.
    pub(crate) spread: Array2<f64>,
    /// Its responses are the draws.
    pub(crate) jitter: Kernel,
}

/// A kernel of a transformed response.
#[derive(Clone, Debug)]
pub(crate) struct WarpedKernel {
    pub(crate) weight: f64,
    pub(crate) warp: Warp,
    pub(crate) kernel: Kernel,
}

/// y ↦ (u − `mean`) / `deviation`, where u is y or ln(y − `origin`).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Warp {
    pub(crate) origin: Option<f64>,
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
}

impl Warp {
    pub(crate) fn apply(&self, y: f64) -> f64 {
        (self.origin.map_or(y, |origin| (y - origin).ln()) - self.mean) / self.deviation
    }

    pub(crate) fn undo(&self, warped: f64) -> f64 {
        let u = self.mean + self.deviation * warped;
        self.origin.map_or(u, |origin| origin + u.exp())
    }

    /// The derivative of [`Self::undo`], where it gives `y`.
    pub(crate) fn slope(&self, y: f64) -> f64 {
        self.deviation * self.origin.map_or(1.0, |origin| y - origin)
    }
}

impl WarpedKernel {
    fn values(&self, features: ArrayView2<f64>) -> Vec<f64> {
        self.kernel.values(features).iter().map(|&warped| self.warp.undo(warped)).collect()
    }
}

impl Committee {
    /// The kernels', and then the expansion's.
    pub(crate) fn weights(&self) -> Array1<f64> {
        self.kernels
            .iter()
            .map(|member| member.weight)
            .chain(self.expansion.iter().map(|(weight, _)| *weight))
            .collect()
    }

    /// Members × rows.
    fn members(&self, x: ArrayView2<f64>, features: ArrayView2<f64>) -> Array2<f64> {
        let kernels = self.kernels.iter().map(|member| member.values(features));
        let values = kernels.chain(self.expansion.iter().map(|(_, expansion)| expansion.values(x))).collect_vec();
        stack(&values, x.nrows()).mapv_into(|value| self.bounds.clamp(value))
    }

    /// Makes a committee that was loaded or assembled ready for use.
    pub(crate) fn place_kernels(&mut self) {
        let features = self.features.at_positions(self.runs.nrows(), |run, input, _| self.runs[[run, input]]);
        for kernel in self.kernels.iter_mut().map(|member| &mut member.kernel).chain([&mut self.jitter]) {
            kernel.place(features.view());
        }
    }

    /// Whether a loaded committee indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let levels = self.axes.iter().map(|axis| axis.scale.levels()).collect_vec();
        let holds = |(input, runs): (&InputFeatures, ArrayView1<f64>)| {
            let end = input.scale.levels().map(|levels| levels as f64);
            runs.iter().all(|position| end.is_none_or(|end| (0.0..end).contains(position)))
        };
        let fits = |kernel: &Kernel| kernel.is_sound(self.features.len(), self.runs.nrows());
        self.features.is_sound(&levels)
            && !self.runs.is_empty()
            && self.runs.ncols() == self.features.inputs.len()
            && self.features.inputs.iter().zip(self.runs.columns()).all(holds)
            && !self.kernels.is_empty()
            && self.kernels.iter().all(|member| fits(&member.kernel) && member.kernel.responses() == 1)
            && self.expansion.iter().all(|(_, expansion)| expansion.is_sound() && expansion.has_levels(&levels))
            && fits(&self.jitter)
            && self.spread.dim() == (self.jitter.responses(), self.weights().len())
    }
}

impl Surrogate for Committee {
    fn axes(&self) -> &[Axis] {
        &self.axes
    }

    fn used_inputs(&self) -> Vec<usize> {
        let strengths = self.kernels.iter().map(|member| member.kernel.embedding.strengths() * member.weight);
        let strengths = strengths.fold(Array1::<f64>::zeros(self.features.len()), |sum, part| sum + part);
        let separable = self.expansion.as_ref().map_or_else(Vec::new, |(_, expansion)| expansion.used_inputs());
        let inputs = self.features.spans().map(|(input, span)| (input.column, strengths.slice(s![span]).sum()));
        let used = inputs.filter(|(column, strength)| *strength > 0.0 || separable.contains(column));
        used.sorted_by(|(_, a), (_, b)| b.total_cmp(a)).map(|(column, _)| column).collect()
    }

    fn values(&self, x: ArrayView2<f64>) -> Vec<f64> {
        self.weights().dot(&self.members(x, self.features.at(x).view())).to_vec()
    }

    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let features = self.features.at(x);
        let mut in_features = Array2::zeros(features.dim());
        for member in &self.kernels {
            let slope = |y: f64| if self.bounds.holds(y) { member.weight * member.warp.slope(y) } else { 0.0 };
            let slopes: Array1<f64> = member.values(features.view()).into_iter().map(slope).collect();
            in_features += &(member.kernel.gradient(features.view()) * slopes.insert_axis(Along(1)));
        }
        let mut gradient = self.features.chain(x, in_features.view());
        if let Some((weight, expansion)) = &self.expansion {
            let slopes: Array1<f64> =
                expansion.values(x).iter().map(|&y| weight * f64::from(self.bounds.holds(y))).collect();
            gradient += &(expansion.gradient(x) * slopes.insert_axis(Along(1)));
        }
        gradient
    }

    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let (_, draws) = self.values_and_draws(x);
        draws
    }

    fn values_and_draws(&self, x: ArrayView2<f64>) -> (Vec<f64>, Array2<f64>) {
        let features = self.features.at(x);
        let members = self.members(x, features.view());
        let values = self.weights().dot(&members);
        let spread = product(self.spread.view(), (members - &values).view());
        (values.to_vec(), spread + self.jitter.values(features.view()).t())
    }
}
