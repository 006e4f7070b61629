//! The model of one output.

use std::sync::Arc;

use super::Accuracy;
use crate::{
    Group, Input, Result, SobolIndices,
    analysis::{band::Band, indices::IndexPosterior},
    data::{
        bounds::Bounds, coverage::open_share, outliers::DominantRun, standardization::Standardization, survey::Survey,
    },
    surrogate::Member,
};

/// A fitted Hoeffding decomposition of one output.
#[derive(Clone, Debug)]
pub struct MetaModel {
    pub(crate) survey: Arc<Survey>,
    pub(crate) name: String,
    pub(crate) standardization: Standardization,
    pub(crate) member: Member,
    /// Of the output. No prediction goes beyond them.
    pub(crate) bounds: Bounds,
    pub(crate) accuracy: Accuracy,
    pub(crate) band: Band,
    pub(crate) indices: IndexPosterior,
    pub(crate) dominant_runs: Vec<DominantRun>,
}

impl MetaModel {
    /// The output's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns, in the order in which [`predict`](Self::predict) takes them.
    pub fn inputs(&self) -> &[Input] {
        &self.survey.inputs
    }

    /// The position and name of each column of the table that was wholly empty. [`predict`](Self::predict) takes rows
    /// with all of them, or with none.
    pub fn empty_columns(&self) -> &[(usize, String)] {
        &self.survey.blanks.inputs
    }

    /// The groups of columns that count as one input, declared or found.
    pub fn groups(&self) -> Vec<&Group> {
        let renamed = |group: &&Group| group.columns.len() > 1 || group.name != self.inputs()[group.columns[0]].name;
        self.survey.variables.iter().map(|variable| &variable.group).filter(renamed).collect()
    }

    /// The number of runs that were fitted.
    pub fn rows(&self) -> usize {
        self.survey.rows
    }

    /// The rows that [`Missing::Drop`](crate::Missing::Drop) left out of this output's fit.
    pub fn dropped_rows(&self) -> &[usize] {
        &self.survey.dropped_rows
    }

    /// The share of the variance that it predicted of the runs that it [left out](Self::left_out). Noise counts against it.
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

    /// The row, its output, and its prediction by members that were tuned and fitted without its unit. A table of 1200
    /// runs or more has only 800 to 5000 of them here.
    pub fn left_out(&self) -> &[(usize, f64, f64)] {
        &self.accuracy.left_out
    }

    /// The posterior mean Sobol indices, with central intervals of the given probability. Where the runs leave part of
    /// the inputs' laws unexplored, the intervals allow for anything there.
    pub fn sobol(&self, level: f64) -> Result<SobolIndices> {
        let mut indices = self.indices.indices(self.survey.variable_names(), level, &self.detection_limits())?;
        indices.leave_open(self.open_share(), |variable| self.survey.may_matter(variable));
        Ok(indices)
    }

    /// For each variable, the largest index that it could have although the fit did not see it.
    pub(super) fn detection_limits(&self) -> Vec<f64> {
        let limit = self.accuracy.detection_limit(self.survey.held_out_units);
        let variables = 0..self.survey.variables.len();
        variables.map(|variable| if self.survey.varies(variable) { limit } else { 0.0 }).collect()
    }

    /// The share of the variance that may lie where the runs cannot show it.
    pub(super) fn open_share(&self) -> f64 {
        open_share(&self.survey.blind_spots)
    }

    /// Whether a loaded model indexes nothing that it lacks.
    pub(crate) fn is_sound(&self) -> bool {
        let axes = self.member.surrogate().axes();
        let levels = |input: &Input| input.law.levels().map(<[_]>::len);
        self.survey.is_sound()
            && axes.len() == self.inputs().len()
            && axes.iter().zip(self.inputs()).all(|(axis, input)| axis.is_sound(levels(input)))
            && self.standardization.offset.is_finite()
            && self.standardization.scale.is_finite()
            && !self.left_out().is_empty()
            && self.member.is_sound()
            && self.band.is_sound(&self.inputs().iter().map(levels).collect::<Vec<_>>())
            && self.indices.is_sound(self.survey.variables.len())
    }
}
