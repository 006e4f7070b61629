//! The models of several outputs of one table.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};

use super::{MetaModel, SobolIndices, meta::Verdict, posterior::IndexPosterior};
use crate::{Monitor, Result, error::require};

/// One [`MetaModel`] for each output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MultiOutputModel {
    pub(crate) outputs: Vec<MetaModel>,
}

fn alike(a: &MetaModel, b: &MetaModel) -> bool {
    a.inputs() == b.inputs() && a.setting.unit_names() == b.setting.unit_names()
}

impl MultiOutputModel {
    pub(crate) fn is_sound(&self) -> bool {
        !self.outputs.is_empty() && self.outputs.iter().all(|model| model.is_sound() && alike(model, &self.outputs[0]))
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

    pub(crate) fn tabulate(
        &self,
        x: ArrayView2<f64>,
        monitor: &Monitor,
        column: fn(&MetaModel, ArrayView2<f64>, &Monitor) -> Result<ndarray::Array1<f64>>,
    ) -> Result<Array2<f64>> {
        let (mut table, monitor) =
            (Array2::zeros((x.nrows(), self.outputs.len())), monitor.part(1.0 / self.outputs.len() as f64));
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
        let (names, shares) = (self.outputs[0].setting.unit_names(), self.shares());
        let mut doubt = vec![0.0; names.len()];
        for (model, share) in self.outputs.iter().zip(&shares) {
            doubt.iter_mut().zip(model.doubt()).for_each(|(sum, doubt)| *sum += share * doubt);
        }
        // What is not known of some outputs may belong to any input.
        let known: f64 = self
            .outputs
            .iter()
            .zip(&shares)
            .filter(|(model, _)| model.accuracy.verdict == Verdict::Fitted)
            .map(|pair| pair.1)
            .sum();
        let open_share =
            self.outputs.iter().zip(&shares).map(|(model, share)| share * model.open_share()).sum::<f64>().min(1.0);
        let pooled = IndexPosterior::pooled(self.outputs.iter().map(|model| &model.indices).zip(shares), names.len());
        let mut indices = pooled.indices(names, level, &doubt)?;
        for ends in [&mut indices.first_interval, &mut indices.total_interval].into_iter().flatten() {
            ends.column_mut(0).mapv_inplace(|low| low * known.min(1.0));
        }
        indices.leave_open(open_share, |unit| self.outputs.iter().any(|model| model.setting.may_matter(unit)));
        Ok(indices)
    }
}
