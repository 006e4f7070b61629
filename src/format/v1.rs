//! Format 1, as release 0.1.0 wrote it. **Frozen:** the names and types here are the file.
//!
//! Each record means what the working type in its conversion means. Later formats reuse those that did not change.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
pub(super) enum File {
    Meta(Box<MetaModel>),
    MultiOutput { outputs: Vec<MetaModel> },
    Penalized(Box<PenalizedFit>),
}

/// In row-major order. `v` is always 1.
#[derive(Serialize, Deserialize)]
pub(super) struct Array<T, Shape> {
    pub(super) v: u8,
    pub(super) dim: Shape,
    pub(super) data: Vec<T>,
}

pub(super) type Vector = Array<f64, [usize; 1]>;
pub(super) type Matrix<T = f64> = Array<T, [usize; 2]>;

#[derive(Deserialize)]
pub(super) struct MetaModel {
    pub(super) setting: Setting,
    pub(super) name: String,
    pub(super) standardization: Standardization,
    pub(super) expansion: Expansion,
    pub(super) accuracy: Accuracy,
    pub(super) indices: Indices,
}

#[derive(Deserialize)]
pub(super) struct Setting {
    pub(super) inputs: Vec<Input>,
    /// The variables.
    pub(super) units: Vec<Unit>,
    pub(super) unseen_levels: Vec<Vec<usize>>,
    pub(super) constant_inputs: Vec<usize>,
    pub(super) ignored_dependence: Vec<String>,
    pub(super) rows: usize,
    pub(super) dropped_rows: Vec<usize>,
    /// An input, and a number of scenarios.
    pub(super) recurring: Option<(usize, usize)>,
    pub(super) held_out_units: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Input {
    pub(super) name: String,
    pub(super) law: Law,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Law {
    Observed,
    Uniform {
        low: f64,
        high: f64,
    },
    /// At 0, at 1025 normal scores evenly spaced from −6 to 6, and at 1.
    Quantiles(Vec<f64>),
    Discrete {
        values: Vec<f64>,
        probabilities: Vec<f64>,
    },
    Categorical {
        levels: Vec<String>,
        probabilities: Option<Vec<f64>>,
    },
}

#[derive(Deserialize)]
pub(super) struct Unit {
    pub(super) group: Group,
    /// Rows, and their probabilities.
    pub(super) joint: Option<(Matrix, Vec<f64>)>,
}

#[derive(Deserialize)]
pub(super) struct Group {
    pub(super) name: String,
    pub(super) columns: Vec<usize>,
    pub(super) reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Standardization {
    pub(super) offset: f64,
    pub(super) scale: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Expansion {
    pub(super) form: Form,
    pub(super) parameters: Vec<f64>,
    pub(super) deviations: Matrix<f32>,
}

/// Parameter 0 is the intercept, and parameter 1 + p multiplies product p.
#[derive(Serialize, Deserialize)]
pub(super) struct Form {
    pub(super) axes: Vec<Axis>,
    pub(super) shapes: Vec<Matrix>,
    /// Each is a list of inputs, with one of their shapes.
    pub(super) products: Vec<Vec<(usize, usize)>>,
    pub(super) mains: Vec<Curve>,
    pub(super) components: Vec<Component>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Axis {
    pub(super) scale: Scale,
    pub(super) intervals: usize,
    pub(super) reach: f64,
    pub(super) breaks: Vec<Break>,
    pub(super) rule: Option<Rule>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Scale {
    Numeric { origin: f64, width: f64, bend: f64 },
    Levels(Vec<u32>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Break {
    Jump { from: f64, to: f64 },
    Kink { at: f64 },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Rule {
    pub(super) values: Vec<f64>,
    pub(super) weights: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Curve {
    pub(super) input: usize,
    pub(super) start: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Component {
    pub(super) factors: Vec<Curve>,
    pub(super) phases: Vec<Curve>,
    pub(super) profile: std::ops::Range<usize>,
}

#[derive(Deserialize)]
pub(super) struct Accuracy {
    pub(super) verdict: Verdict,
    pub(super) q2: f64,
    pub(super) noise_share: f64,
    pub(super) widening: f64,
    /// The row, its output and its prediction.
    pub(super) left_out: Vec<(usize, f64, f64)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Verdict {
    Fitted,
    Tentative,
    Constant,
    Unexplained,
}

#[derive(Deserialize)]
pub(super) struct Indices {
    pub(super) terms: Vec<(Vec<usize>, f64)>,
    pub(super) first: Matrix,
    pub(super) total: Matrix,
    pub(super) whole: Vector,
    pub(super) resolution: f64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PenalizedFit {
    pub(super) form: KernelForm,
    pub(super) term_fits: Matrix,
    pub(super) norm_h: Vector,
    pub(super) mu: f64,
    pub(super) gamma: f64,
    pub(super) mu_v: Vector,
    pub(super) gamma_v: Vector,
    pub(super) rss: f64,
    pub(super) criterion: f64,
    pub(super) convergence: Convergence,
}

#[derive(Serialize, Deserialize)]
pub(super) struct KernelForm {
    pub(super) grams: Grams,
    pub(super) intercept: f64,
    /// Positions among all terms, which are ordered by size and then lexicographically.
    pub(super) support: Vec<usize>,
    pub(super) theta: Matrix,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Grams {
    pub(super) x: Matrix,
    /// `matern`, `brownian`, `gaussian`, `linear` or `quad`.
    pub(super) kernel: String,
    pub(super) max_order: usize,
    pub(super) input_names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Convergence {
    pub(super) iterations: usize,
    pub(super) converged: bool,
    pub(super) duality_gap: f64,
    pub(super) relative_criterion_change: f64,
    pub(super) relative_parameter_change: f64,
}
