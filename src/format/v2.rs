//! Format 2, and the upgrade from format 1. The names and types here are the file, and freeze with a release.

use serde::{Deserialize, Serialize};

use super::v1;
pub(super) use super::v1::{
    Accuracy, Array, Axis, Break, Component, Convergence, Curve, Expansion, Form, Grams, Input, KernelForm, Law,
    Matrix, PenalizedFit, Rule, Scale, Standardization, Vector, Verdict,
};
use crate::data::{outliers, standardization};

#[derive(Serialize, Deserialize)]
pub(super) enum File {
    Meta(Box<MetaModel>),
    MultiOutput { outputs: Vec<MetaModel> },
    Penalized(Box<PenalizedFit>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct MetaModel {
    pub(super) survey: Survey,
    pub(super) name: String,
    pub(super) standardization: Standardization,
    pub(super) member: Member,
    pub(super) accuracy: Accuracy,
    pub(super) indices: Indices,
    pub(super) dominant_runs: Vec<DominantRun>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Member {
    Expansion(Expansion),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Survey {
    pub(super) inputs: Vec<Input>,
    pub(super) variables: Vec<Variable>,
    pub(super) unseen_levels: Vec<Vec<usize>>,
    pub(super) constant_inputs: Vec<usize>,
    pub(super) ignored_dependence: Vec<String>,
    pub(super) rows: usize,
    pub(super) dropped_rows: Vec<usize>,
    /// An input, and a number of scenarios.
    pub(super) recurring: Option<(usize, usize)>,
    pub(super) held_out_units: usize,
    pub(super) conditions: Vec<Condition>,
    pub(super) blanks: Blanks,
    pub(super) blind_spots: Vec<BlindSpot>,
    pub(super) failure_drivers: Vec<usize>,
    pub(super) likely_outputs: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Variable {
    pub(super) group: Group,
    /// Rows, and their probabilities.
    pub(super) joint: Option<(Matrix, Vec<f64>)>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) columns: Vec<usize>,
    pub(super) reason: Option<String>,
    pub(super) independent: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Condition {
    pub(super) column: usize,
    pub(super) switch: usize,
    pub(super) off: Vec<f64>,
    pub(super) stand_in: f64,
    pub(super) written: Written,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Written {
    Nan,
    Filler,
    Default,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Blanks {
    pub(super) rows: usize,
    /// Positions and names.
    pub(super) inputs: Vec<(usize, String)>,
    pub(super) outputs: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct BlindSpot {
    pub(super) columns: Vec<usize>,
    pub(super) share: f64,
    pub(super) cause: Cause,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Cause {
    Gap { from: f64, to: f64, probability: f64 },
    FewValues(usize),
    UnseenLevels,
    OneAtATime,
    Combinations,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Indices {
    pub(super) terms: Vec<(Vec<usize>, f64)>,
    pub(super) unlisted: Unlisted,
    pub(super) first: Matrix,
    pub(super) total: Matrix,
    pub(super) whole: Vector,
    pub(super) resolution: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Unlisted {
    pub(super) total: Vec<f64>,
    pub(super) shapley: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct DominantRun {
    pub(super) row: usize,
    pub(super) value: f64,
    pub(super) share: f64,
}

impl From<v1::File> for File {
    fn from(file: v1::File) -> Self {
        match file {
            v1::File::Meta(model) => Self::Meta(Box::new((*model).into())),
            v1::File::MultiOutput { outputs } => {
                Self::MultiOutput { outputs: outputs.into_iter().map(Into::into).collect() }
            }
            v1::File::Penalized(fit) => Self::Penalized(fit),
        }
    }
}

impl From<v1::MetaModel> for MetaModel {
    fn from(model: v1::MetaModel) -> Self {
        // Format 1 has no record of the dominant runs, but its cross-validated runs show them.
        let Standardization { offset, scale } = model.standardization;
        let runs = model.accuracy.left_out.iter().map(|&(row, observed, _)| (row, observed));
        let dominant =
            outliers::dominant_runs(runs, model.setting.rows, standardization::Standardization { offset, scale });
        let v1::Indices { terms, first, total, whole, resolution } = model.indices;
        Self {
            survey: model.setting.into(),
            name: model.name,
            standardization: model.standardization,
            member: Member::Expansion(model.expansion),
            accuracy: model.accuracy,
            indices: Indices { terms, unlisted: Unlisted::default(), first, total, whole, resolution },
            dominant_runs: dominant
                .iter()
                .map(|run| DominantRun { row: run.row, value: run.value, share: run.share })
                .collect(),
        }
    }
}

impl From<v1::Setting> for Survey {
    fn from(setting: v1::Setting) -> Self {
        let variable = |v1::Unit { group, joint }| {
            let v1::Group { name, columns, reason } = group;
            Variable { group: Group { name, columns, reason, independent: false }, joint }
        };
        Self {
            inputs: setting.inputs,
            variables: setting.units.into_iter().map(variable).collect(),
            unseen_levels: setting.unseen_levels,
            constant_inputs: setting.constant_inputs,
            ignored_dependence: setting.ignored_dependence,
            rows: setting.rows,
            dropped_rows: setting.dropped_rows,
            recurring: setting.recurring,
            held_out_units: setting.held_out_units,
            conditions: Vec::new(),
            blanks: Blanks::default(),
            blind_spots: Vec::new(),
            failure_drivers: Vec::new(),
            likely_outputs: Vec::new(),
        }
    }
}
