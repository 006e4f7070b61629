//! The model of one output.

use std::sync::Arc;

use super::{Accuracy, Verdict};
use crate::{
    Group, Input, Result, SobolIndices,
    analysis::{band::Band, indices::IndexPosterior},
    data::{
        bounds::Bounds,
        coverage::{blind_share, open_share},
        outliers::DominantRun,
        standardization::Standardization,
        survey::Survey,
    },
    surrogate::Member,
};

/// A fitted Hoeffding decomposition of one output.
#[derive(Clone, Debug)]
pub struct MetaModel {
    pub(crate) survey: Arc<Survey>,
    pub(crate) name: String,
    pub(crate) standardization: Standardization,
    pub(crate) member: Arc<Member>,
    /// Of the output. No prediction goes beyond them.
    pub(crate) bounds: Bounds,
    pub(crate) accuracy: Accuracy,
    pub(crate) band: Band,
    pub(crate) indices: IndexPosterior,
    pub(crate) dominant_runs: Vec<DominantRun>,
    /// If its laws were changed after the fit, the variance of the standardised response under the fit's own.
    pub(crate) fitted_variance: Option<f64>,
    pub(crate) layout: Layout,
}

/// How the table was written, so that Python can write new runs in the same way.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) has_names: bool,
    /// The categories whose levels were numbers or flags, and not text.
    pub(crate) non_text: Vec<String>,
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

    /// Where the runs are clearly no sample of the declared laws, as after [`suggest`](Self::suggest), the weight that
    /// [`q2`](Self::q2) gives each of those [left out](Self::left_out). Their mean is 1.
    pub fn left_out_weights(&self) -> Option<&[f64]> {
        Some(&self.accuracy.weights[..]).filter(|weights| !weights.is_empty())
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
        let limit = self.accuracy.detection_limit(self.survey.held_out_units) * self.narrowing();
        let variables = 0..self.survey.variables.len();
        variables.map(|variable| if self.survey.varies(variable) { limit } else { 0.0 }).collect()
    }

    /// By how much other laws have shrunk the variance. The errors stay, and so weigh more beside it.
    pub(super) fn narrowing(&self) -> f64 {
        let ratio = |fitted: f64| (fitted / self.indices.variance().max(f64::EPSILON)).max(1.0);
        self.fitted_variance.map_or(1.0, ratio)
    }

    /// The share of the variance that may lie where the runs cannot show it.
    pub(super) fn open_share(&self) -> f64 {
        open_share(&self.survey.blind_spots)
    }

    /// The bounds that runs rest on. Any other is a guess from their sign, which says nothing of what is rarer than a run.
    pub(super) fn firm_bounds(&self) -> Bounds {
        let reached = Bounds::of(self.left_out().iter().map(|(_, observed, _)| observed));
        Bounds {
            low: if reached.low == self.bounds.low { reached.low } else { Bounds::NONE.low },
            high: if reached.high == self.bounds.high { reached.high } else { Bounds::NONE.high },
        }
    }

    /// Whether a number that the output depends on has the law of the table, which ends at its last run.
    pub(crate) fn lacks_tails(&self) -> bool {
        let is_used_number =
            |column: usize| self.inputs()[column].law.levels().is_none() && self.survey.is_observed(column);
        self.member.surrogate().used_inputs().into_iter().any(is_used_number)
    }

    /// The share of the laws in which the output may be anything, for intervals of this probability.
    pub(super) fn unknown_share(&self, level: f64) -> f64 {
        let unseen = match self.accuracy.verdict {
            Verdict::Fitted => f64::from(self.lacks_tails()) / (self.rows() as f64 + 1.0),
            // So much could have been missed by every run.
            Verdict::Constant => 1.0 - ((1.0 - level) / 2.0).powf(1.0 / self.survey.held_out_units.max(1) as f64),
            Verdict::Tentative | Verdict::Unexplained => 1.0,
        };
        blind_share(&self.survey.blind_spots).max(unseen)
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
            && self.left_out_weights().is_none_or(|weights| weights.len() == self.left_out().len())
            && self.fitted_variance.is_none_or(f64::is_finite)
            && self.member.is_sound()
            && self.band.is_sound(&self.inputs().iter().map(levels).collect::<Vec<_>>())
            && self.indices.is_sound(self.survey.variables.len())
    }
}
