//! A model as a surrogate of the output itself: in its own units, within its bounds, and with all of its uncertainty.
//!
//! A draw is a random normal combination of the member's own, scaled at each row to the model's standard deviation.

use ndarray::{Array1, Array2, ArrayView2, Axis as Along, Zip, aview1, concatenate};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::MetaModel;
use crate::{
    Monitor, Result,
    analysis::sampling::Sampler,
    basis::Axis,
    data::{bounds::Bounds, conditions::Written},
    linalg::product,
    surrogate::{Surrogate, standard_deviations},
};

/// The draws behind an interval, each of which is also taken with the other sign.
const MIRRORED_DRAWS: usize = 64;

pub(super) struct Output<'a> {
    model: &'a MetaModel,
    /// Draws × the member's draws.
    factors: Array2<f64>,
    bounds: Bounds,
}

impl<'a> Output<'a> {
    /// With the leading draws of one endless sequence.
    pub(super) fn with_draws(model: &'a MetaModel, count: usize) -> Self {
        let own = model.member.draw_count();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let factor = || rng.sample::<f64, _>(StandardNormal) / (own as f64).sqrt();
        Self { model, factors: Array2::from_shape_simple_fn((count, own), factor), bounds: model.bounds }
    }

    /// With the draws that set intervals, and only the [firm bounds](MetaModel::firm_bounds).
    pub(super) fn new(model: &'a MetaModel) -> Self {
        let Self { factors, .. } = Self::with_draws(model, MIRRORED_DRAWS);
        let factors = concatenate![Along(0), factors, -&factors].as_standard_layout().into_owned();
        Self { model, factors, bounds: model.firm_bounds() }
    }

    fn output(&self, standardized: f64) -> f64 {
        self.bounds.clamp(self.model.standardization.undo(standardized))
    }

    /// Of the inputs that it depends on.
    pub(super) fn sampler(&self, monitor: &Monitor) -> Result<Sampler> {
        Sampler::of_laws(self, &self.model.survey, &self.used_inputs(), &monitor.part(0.0))
    }
}

impl Surrogate for Output<'_> {
    fn axes(&self) -> &[Axis] {
        self.model.member.surrogate().axes()
    }

    fn used_inputs(&self) -> Vec<usize> {
        self.model.member.surrogate().used_inputs()
    }

    fn values(&self, x: ArrayView2<f64>) -> Vec<f64> {
        self.model.member.surrogate().values(x).into_iter().map(|value| self.output(value)).collect()
    }

    fn gradient(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let MetaModel { survey, member, standardization, .. } = self.model;
        let mut gradient = member.surrogate().gradient(x);
        for condition in survey.conditions.iter().filter(|condition| condition.written != Written::Default) {
            for (row, slope) in x.rows().into_iter().zip(gradient.column_mut(condition.column)) {
                if condition.is_off(row) {
                    *slope = 0.0;
                }
            }
        }
        if self.bounds != Bounds::NONE {
            for (mut slopes, mean) in gradient.rows_mut().into_iter().zip(member.surrogate().values(x)) {
                slopes *= f64::from(self.bounds.holds(standardization.undo(mean)));
            }
        }
        gradient * standardization.scale
    }

    fn draws(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let (_, draws) = self.values_and_draws(x);
        draws
    }

    fn values_and_draws(&self, x: ArrayView2<f64>) -> (Vec<f64>, Array2<f64>) {
        let model = self.model;
        let (means, own) = model.member.surrogate().values_and_draws(x);
        let spreads = standard_deviations(&own);
        let stretches = model.stds(x, &means, &spreads) / aview1(&spreads).mapv(|spread| spread.max(1e-150));
        let values: Array1<f64> = means.iter().map(|&mean| self.output(mean)).collect();
        let mut draws = product(self.factors.view(), (own * stretches).view());
        for draw in draws.rows_mut() {
            Zip::from(draw).and(&means).and(&values).for_each(|draw, mean, value| {
                *draw = self.output(mean + *draw) - value;
            });
        }
        (values.to_vec(), draws)
    }
}
