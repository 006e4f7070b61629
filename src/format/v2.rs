//! Format 2, and the upgrade from format 1. The names and types here are the file, and freeze with a release.

use serde::{Deserialize, Serialize};

pub(super) use super::v1::{
    Array, Axis, Break, Component, Convergence, Curve, Expansion, Form, Grams, Input, KernelForm, Law, Matrix,
    PenalizedFit, Rule, Scale, Standardization, Vector, Verdict,
};
use super::{convert::Recorded, v1};
use crate::{
    analysis::band,
    data::{bounds, outliers, standardization},
};

#[derive(Serialize, Deserialize)]
pub(super) enum File {
    Meta(Box<MetaModel>),
    MultiOutput { outputs: Vec<MetaModel> },
    Penalized(Box<PenalizedFit>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct MetaModel {
    /// `None` if it is that of the output before.
    pub(super) survey: Option<Survey>,
    pub(super) name: String,
    pub(super) standardization: Standardization,
    pub(super) member: Member,
    pub(super) bounds: Bounds,
    pub(super) accuracy: Accuracy,
    pub(super) band: Band,
    pub(super) indices: Indices,
    pub(super) dominant_runs: Vec<DominantRun>,
    pub(super) fitted_variance: Option<f64>,
    pub(super) layout: Layout,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Accuracy {
    pub(super) verdict: Verdict,
    pub(super) q2: f64,
    pub(super) noise_share: f64,
    pub(super) widening: f64,
    /// The row, its output and its prediction.
    pub(super) left_out: Vec<(usize, f64, f64)>,
    pub(super) weights: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub(super) has_names: bool,
    pub(super) non_text: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Member {
    Expansion(Expansion),
    Committee(Box<Committee>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Committee {
    pub(super) axes: Vec<Axis>,
    pub(super) features: Features,
    pub(super) runs: Matrix,
    pub(super) kernels: Vec<WarpedKernel>,
    pub(super) expansion: Option<(f64, Expansion)>,
    pub(super) bounds: Bounds,
    pub(super) spread: Matrix,
    pub(super) jitter: Kernel,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Features {
    pub(super) inputs: Vec<InputFeatures>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct InputFeatures {
    pub(super) column: usize,
    pub(super) scale: Scale,
    pub(super) polynomials: Option<Polynomials>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Polynomials {
    pub(super) centre: f64,
    pub(super) width: f64,
    pub(super) coefficients: Matrix,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WarpedKernel {
    pub(super) weight: f64,
    pub(super) warp: Warp,
    pub(super) kernel: Kernel,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Warp {
    pub(super) origin: Option<f64>,
    pub(super) mean: f64,
    pub(super) deviation: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Kernel {
    pub(super) embedding: Embedding,
    pub(super) correlation: Correlation,
    pub(super) planes: Matrix,
    pub(super) patches: Vec<Patch>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Embedding {
    pub(super) scaled: Vec<(usize, f64)>,
    pub(super) weights: Matrix,
    pub(super) steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) offset: f64,
    pub(super) height: f64,
    pub(super) load: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Patch {
    pub(super) runs: Vec<usize>,
    pub(super) coefficients: Matrix,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Bounds {
    pub(super) low: f64,
    pub(super) high: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Band {
    pub(super) features: Features,
    pub(super) weights: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) range: Bounds,
    pub(super) scores: Vec<f64>,
    pub(super) unresolved: f64,
    pub(super) reaches: Vec<Reach>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reach {
    pub(super) column: usize,
    pub(super) scale: Scale,
    pub(super) span: Bounds,
    pub(super) variance: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Correlation {
    Smooth,
    Analytic,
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
    pub(super) places: Option<Places>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Places {
    pub(super) x: Matrix,
    pub(super) failed: Vec<bool>,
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
    Filler(f64),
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
        let v1::Accuracy { verdict, q2, noise_share, widening, left_out } = model.accuracy;
        let v1::Indices { terms, first, total, whole, resolution } = model.indices;
        Self {
            survey: Some(model.setting.into()),
            fitted_variance: None,
            layout: Layout { has_names: true, non_text: Vec::new() },
            name: model.name,
            standardization: model.standardization,
            member: Member::Expansion(model.expansion),
            bounds: bounds::Bounds::NONE.to_record(),
            band: band::Band::normal(1.0 - q2).to_record(),
            accuracy: Accuracy { verdict, q2, noise_share, widening, left_out, weights: Vec::new() },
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
            places: None,
        }
    }
}
