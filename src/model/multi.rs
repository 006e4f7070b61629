//! The models of several outputs of one table.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};

use super::{MetaModel, Verdict};
use crate::{Monitor, Result, SobolIndices, analysis::indices::IndexPosterior, error::require};

/// One [`MetaModel`] for each output.
#[derive(Clone, Debug)]
pub struct MultiOutputModel {
    pub(crate) outputs: Vec<MetaModel>,
}

fn alike(a: &MetaModel, b: &MetaModel) -> bool {
    a.inputs() == b.inputs() && a.survey.variable_names() == b.survey.variable_names()
}

impl MultiOutputModel {
    pub(crate) fn is_sound(&self) -> bool {
        !self.outputs.is_empty()
            && self.outputs.iter().map(MetaModel::name).all_unique()
            && self.outputs.iter().all(|model| model.is_sound() && alike(model, &self.outputs[0]))
    }

    /// Joins models that were fitted apart to the same inputs and groups.
    pub fn new(outputs: Vec<MetaModel>) -> Result<Self> {
        require!(!outputs.is_empty(), "outputs", "is empty");
        for model in &outputs {
            require!(
                alike(model, &outputs[0]),
                "outputs",
                "has models of different inputs or groups: {:?} and {:?}",
                outputs[0].name,
                model.name
            );
        }
        require!(outputs.iter().map(MetaModel::name).all_unique(), "outputs", "has two models with the same name");
        Ok(Self { outputs })
    }

    /// Each output's model, in the order of the columns.
    pub fn outputs(&self) -> &[MetaModel] {
        &self.outputs
    }

    /// Rows × outputs.
    pub fn predict(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.tabulate(x, &Monitor::default(), MetaModel::predict_monitored)
    }

    /// Rows × outputs.
    pub fn predict_std(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.tabulate(x, &Monitor::default(), MetaModel::predict_std_monitored)
    }

    /// Rows × outputs, of the lower ends and of the upper ones. See [`MetaModel::predict_interval`].
    pub fn predict_interval(&self, x: ArrayView2<f64>, level: f64) -> Result<(Array2<f64>, Array2<f64>)> {
        self.predict_interval_monitored(x, level, &Monitor::default())
    }

    pub(crate) fn predict_interval_monitored(
        &self,
        x: ArrayView2<f64>,
        level: f64,
        monitor: &Monitor,
    ) -> Result<(Array2<f64>, Array2<f64>)> {
        let [mut lower, mut upper] = [(); 2].map(|()| Array2::zeros((x.nrows(), self.outputs.len())));
        let monitor = monitor.part(1.0 / self.outputs.len() as f64);
        for (output, model) in self.outputs.iter().enumerate() {
            let (low, high) = model.predict_interval_monitored(x, level, &monitor)?;
            lower.column_mut(output).assign(&low);
            upper.column_mut(output).assign(&high);
        }
        Ok((lower, upper))
    }

    /// Rows × outputs, from what each output gives.
    pub(crate) fn tabulate(
        &self,
        x: ArrayView2<f64>,
        monitor: &Monitor,
        column: fn(&MetaModel, ArrayView2<f64>, &Monitor) -> Result<ndarray::Array1<f64>>,
    ) -> Result<Array2<f64>> {
        let mut table = Array2::zeros((x.nrows(), self.outputs.len()));
        let monitor = monitor.part(1.0 / self.outputs.len() as f64);
        for (model, mut values) in self.outputs.iter().zip(table.columns_mut()) {
            values.assign(&column(model, x, &monitor)?);
        }
        Ok(table)
    }

    /// Each output's share of the summed variance of the runs.
    pub(crate) fn shares(&self) -> Vec<f64> {
        let largest =
            self.outputs.iter().map(|model| model.standardization.scale.abs()).fold(f64::MIN_POSITIVE, f64::max);
        let squares: Vec<_> =
            self.outputs.iter().map(|model| (model.standardization.scale / largest).powi(2)).collect();
        let sum = squares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        squares.into_iter().map(|square| square / sum).collect()
    }

    /// The aggregate indices: each output's, weighted by its variance. They mean most where the outputs share a unit.
    pub fn sobol(&self, level: f64) -> Result<SobolIndices> {
        let names = self.outputs[0].survey.variable_names();
        let shares = self.shares();
        let mut detection_limits = vec![0.0; names.len()];
        let mut known_share = 0.0;
        let mut open_share = 0.0;
        for (model, share) in self.outputs.iter().zip(&shares) {
            for (sum, limit) in detection_limits.iter_mut().zip(model.detection_limits()) {
                *sum += share * limit;
            }
            if model.accuracy.verdict == Verdict::Fitted {
                known_share += share;
            }
            open_share += share * model.open_share();
        }
        let pooled = IndexPosterior::pooled(self.outputs.iter().map(|model| &model.indices).zip(shares), names.len());
        let mut indices = pooled.indices(names, level, &detection_limits)?;
        indices.discount(f64::min(known_share, 1.0));
        let may_matter = |variable| self.outputs.iter().any(|model| model.survey.may_matter(variable));
        indices.leave_open(f64::min(open_share, 1.0), may_matter);
        Ok(indices)
    }
}
