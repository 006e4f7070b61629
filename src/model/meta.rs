//! The model that `fit` returns.

use std::sync::Arc;

use ndarray::{Array1, ArrayView2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    SobolIndices,
    expansion::{Expansion, Points},
    outliers::DominantRun,
    posterior::IndexPosterior,
    setting::Setting,
};
use crate::{
    Group, Input, Monitor, Result,
    input::{coverage::open_share, standardization::Standardization},
};

/// Rows that are predicted at a time.
const BATCH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Verdict {
    Fitted,
    /// A handful of runs are fitted well, but so might noise be.
    Tentative,
    /// The output varies by round-off at most.
    Constant,
    /// The output cannot be told from noise.
    Unexplained,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Accuracy {
    pub(crate) verdict: Verdict,
    pub(crate) q2: f64,
    pub(crate) noise_share: f64,
    /// The factor on the posterior's spread that allows for the prior's having been learned from the same rows.
    pub(crate) widening: f64,
    pub(crate) left_out: Vec<(usize, f64, f64)>,
}

/// A fitted Hoeffding decomposition of one output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MetaModel {
    pub(crate) setting: Arc<Setting>,
    pub(crate) name: String,
    pub(crate) standardization: Standardization,
    pub(crate) expansion: Expansion,
    pub(crate) accuracy: Accuracy,
    pub(crate) indices: IndexPosterior,
    /// Format 1 lacks them.
    #[serde(default)]
    pub(crate) dominant_runs: Vec<DominantRun>,
}

impl MetaModel {
    /// The output's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns, in the order in which [`predict`](Self::predict) takes them.
    pub fn inputs(&self) -> &[Input] {
        &self.setting.inputs
    }

    /// The position and name of each column of the table that was wholly empty. [`predict`](Self::predict) takes rows
    /// with all of them, or with none.
    pub fn empty_columns(&self) -> &[(usize, String)] {
        &self.setting.blanks.inputs
    }

    /// The groups of columns that count as one input, declared or found.
    pub fn groups(&self) -> Vec<&Group> {
        let renamed = |group: &&Group| group.columns.len() > 1 || group.name != self.inputs()[group.columns[0]].name;
        self.setting.units.iter().map(|unit| &unit.group).filter(renamed).collect()
    }

    /// The number of runs that were fitted.
    pub fn rows(&self) -> usize {
        self.setting.rows
    }

    /// The rows that [`Missing::Drop`](crate::Missing::Drop) left out of this output's fit.
    pub fn dropped_rows(&self) -> &[usize] {
        &self.setting.dropped_rows
    }

    /// The share of a new run's variance that the model is expected to predict. Noise counts against it.
    pub fn q2(&self) -> f64 {
        self.accuracy.q2
    }

    /// The share of the output's variance that is noise, or detail too fine for the runs to resolve.
    pub fn noise_share(&self) -> f64 {
        self.accuracy.noise_share
    }

    /// The variance of the noise-free response under the inputs' laws, of which the indices are shares.
    pub fn variance(&self) -> f64 {
        self.indices.variance() * self.standardization.scale.powi(2)
    }

    /// For up to about 5000 runs: the row, its output, and its prediction with its unit left out.
    pub fn left_out(&self) -> &[(usize, f64, f64)] {
        &self.accuracy.left_out
    }

    /// The posterior mean at each row of `x`.
    pub fn predict(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        self.predict_monitored(x, &Monitor::default())
    }

    /// [`predict`](Self::predict), with progress and cancellation.
    pub fn predict_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        let (Standardization { offset, scale }, expansion) = (self.standardization, &self.expansion);
        self.map_batches(
            x,
            monitor,
            |at| expansion.form.values(&expansion.parameters, at),
            |value| offset + scale * value,
        )
    }

    /// The posterior standard deviation of the noise-free response at each row of `x`.
    pub fn predict_std(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        self.predict_std_monitored(x, &Monitor::default())
    }

    /// [`predict_std`](Self::predict_std), with progress and cancellation.
    pub fn predict_std_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        let (nudged, scale) = (self.expansion.nudged(), self.standardization.scale.abs() * self.accuracy.widening);
        self.map_batches(x, monitor, |at| self.expansion.deviation(&nudged, at), |deviation| scale * deviation)
    }

    fn map_batches(
        &self,
        x: ArrayView2<f64>,
        monitor: &Monitor,
        batch: impl Fn(&Points) -> Vec<f64> + Sync,
        finish: impl Fn(f64) -> f64 + Sync,
    ) -> Result<Array1<f64>> {
        let points = self.setting.full_points(x)?;
        let x = points.view();
        let (used, mut results) = (self.expansion.form.used_inputs(), vec![0.0; x.nrows()]);
        let fill = |(results, rows): (&mut [f64], ArrayView2<f64>)| {
            results
                .iter_mut()
                .zip(batch(&self.expansion.form.locate(rows, &used)))
                .for_each(|(result, value)| *result = finish(value));
            monitor.advance(rows.nrows() as f64 / x.nrows().max(1) as f64)
        };
        if x.nrows() <= BATCH {
            fill((&mut results, x))?;
        } else {
            results.par_chunks_mut(BATCH).zip(x.axis_chunks_iter(Axis(0), BATCH)).try_for_each(fill)?;
        }
        Ok(results.into())
    }

    /// Whether a loaded model indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let Setting { inputs, units, .. } = &*self.setting;
        let Expansion { form, parameters, deviations } = &self.expansion;
        let levels = |input: &Input| input.law.levels().map(<[_]>::len);
        self.setting.is_sound()
            && form.axes.len() == inputs.len()
            && form.axes.iter().zip(inputs).all(|(axis, input)| axis.is_sound(levels(input)))
            && form.is_sound(parameters.len())
            && deviations.ncols() == parameters.len()
            && parameters.iter().all(|value| value.is_finite())
            && self.indices.is_sound(units.len())
    }

    /// For each unit, the index that it may have although the fit did not see it.
    pub(crate) fn doubt(&self) -> Vec<f64> {
        let unexplained = 1.0 - self.q2();
        let doubt = match self.accuracy.verdict {
            Verdict::Constant => 0.0,
            Verdict::Unexplained | Verdict::Tentative => 1.0,
            // What a one-coefficient effect at two standard errors would hold.
            Verdict::Fitted => 4.0 * unexplained / (self.setting.held_out_units as f64 * self.q2().max(1e-3)),
        };
        (0..self.setting.units.len()).map(|unit| if self.setting.varies(unit) { doubt } else { 0.0 }).collect()
    }

    /// The share of the variance that may lie where the runs cannot show it.
    pub(crate) fn open_share(&self) -> f64 {
        open_share(&self.setting.blind_spots)
    }

    /// The posterior mean Sobol indices, with central intervals of the given probability. Where the runs leave part of
    /// the inputs' laws unexplored, the intervals allow for anything there.
    pub fn sobol(&self, level: f64) -> Result<SobolIndices> {
        let mut indices = self.indices.indices(self.setting.unit_names(), level, &self.doubt())?;
        indices.leave_open(self.open_share(), |unit| self.setting.may_matter(unit));
        Ok(indices)
    }
}
