//! Prior variances of a block of coefficients, log-linear in a few weights, and the weights' update.
//!
//! Coefficient j has ln λ_j = offset_j + Σ load · weight + tail_j. With b_j = mean_j² / λ_j and γ_j the
//! share of λ_j that the data remove, the evidence's slope in ln λ_j is (b_j − γ_j) / 2. An update
//! holds the means and the γ fixed, which makes it MacKay's rule where a weight is free.

use std::sync::Arc;

/// The most that an update moves any ln λ through one weight.
const MAX_MOVE: f64 = 2.0;
/// Coefficients that the data determine less than this, together, are not shrunk further, so that they can return.
const DORMANT: f64 = 0.03;
/// Degrees of freedom of the heavy-tailed priors.
const FREEDOM: f64 = 4.0;
/// The scale of each coefficient's own heavy-tailed departure from its block's pattern.
const TAIL_SPREAD: f64 = 0.35;

/// A weight with a normal or Student prior.
#[derive(Clone, Copy)]
pub(super) struct Weight {
    pub(super) value: f64,
    centre: f64,
    spread: f64,
    heavy: bool,
    /// A constant pull downwards, in units of γ, so that coefficients at the level of chance are switched off.
    pull: f64,
}

impl Weight {
    pub(super) fn normal(centre: f64, spread: f64) -> Self {
        Self { value: centre, centre, spread, heavy: false, pull: 0.0 }
    }

    pub(super) fn heavy(centre: f64, spread: f64) -> Self {
        Self { heavy: true, ..Self::normal(centre, spread) }
    }

    pub(super) fn free(value: f64) -> Self {
        Self::normal(value, 30.0)
    }

    pub(super) fn pulled(self, pull: f64) -> Self {
        Self { pull, ..self }
    }

    fn precision(&self) -> f64 {
        match self.heavy {
            true => (FREEDOM + 1.0) / (FREEDOM * self.spread.powi(2) + (self.value - self.centre).powi(2)),
            false => self.spread.powi(-2),
        }
    }

    fn penalty(&self) -> f64 {
        let square = ((self.value - self.centre) / self.spread).powi(2);
        if self.heavy { (FREEDOM + 1.0) / 2.0 * (square / FREEDOM).ln_1p() } else { square / 2.0 }
    }

    /// Newton steps for coefficients given as (load, b, γ). Returns the move.
    fn update(&mut self, members: &[[f64; 3]]) -> f64 {
        let (largest, determined) =
            members.iter().fold((0.0, 0.0), |(a, g): (f64, f64), m| (a.max(m[0].abs()), g + m[2]));
        let (limit, precision, mut step) = (MAX_MOVE / largest.max(1.0).sqrt(), 2.0 * self.precision(), 0.0);
        // It fades with the coefficients, or they could never return.
        let pull = self.pull * (determined / 0.3).min(1.0);
        for _ in 0..3 {
            let (mut slope, mut curvature) = (pull + precision * (self.value + step - self.centre), precision);
            for &[load, square, determined] in members {
                let square = if step == 0.0 { square } else { square * (-load * step).exp() };
                slope += load * (determined - square);
                curvature += load * load * square.max(0.5 * determined);
            }
            step = (step - slope / curvature).clamp(-limit, limit);
            if slope * slope < 1e-3 * curvature {
                break;
            }
        }
        if determined < DORMANT && self.value < self.centre && members.iter().all(|member| member[0] > 0.0) {
            step = step.max(0.0);
        }
        self.value += step;
        step
    }
}

#[derive(Clone)]
pub(super) struct Loading {
    pub(super) offset: f64,
    /// Positions of weights, with their loads.
    pub(super) loads: Vec<(usize, f64)>,
}

/// What a posterior says of one coefficient.
pub(super) struct Finding {
    pub(super) coefficient: usize,
    /// b and γ.
    pub(super) square: f64,
    pub(super) determined: f64,
}

#[derive(Clone, Default)]
pub(super) struct Prior {
    pub(super) weights: Vec<Weight>,
    loadings: Arc<Vec<Loading>>,
    tails: Vec<f64>,
}

fn tail(value: f64) -> Weight {
    Weight { value, ..Weight::heavy(0.0, TAIL_SPREAD) }
}

impl Prior {
    pub(super) fn add_weight(&mut self, weight: Weight) -> usize {
        self.weights.push(weight);
        self.weights.len() - 1
    }

    pub(super) fn add_coefficient(&mut self, offset: f64, loads: Vec<(usize, f64)>) {
        Arc::make_mut(&mut self.loadings).push(Loading { offset, loads });
        self.tails.push(0.0);
    }

    pub(super) fn len(&self) -> usize {
        self.tails.len()
    }

    pub(super) fn variance(&self, coefficient: usize) -> f64 {
        let Loading { offset, loads } = &self.loadings[coefficient];
        let sum: f64 = loads.iter().map(|&(weight, load)| load * self.weights[weight].value).sum();
        (offset + sum + self.tails[coefficient]).clamp(-200.0, 14.0).exp()
    }

    /// Multiplies every variance by a factor. Weight 0 is the block's level, with load 1 throughout.
    pub(super) fn rescale(&mut self, factor: f64) {
        self.weights[0].value += factor.ln();
    }

    /// Takes all variance from the chosen coefficients.
    pub(super) fn silence(&mut self, chosen: impl Fn(usize) -> bool) {
        self.tails.iter_mut().enumerate().filter(|(k, _)| chosen(*k)).for_each(|(_, tail)| *tail = f64::NEG_INFINITY);
    }

    /// For each weight, its findings' positions and loads.
    fn members(&self, findings: &[Finding]) -> Vec<Vec<(usize, f64)>> {
        let mut members = vec![Vec::new(); self.weights.len()];
        for (position, finding) in findings.iter().enumerate() {
            self.loadings[finding.coefficient]
                .loads
                .iter()
                .for_each(|&(weight, load)| members[weight].push((position, load)));
        }
        members
    }

    /// Returns the cost, in nats, of having chosen the weights as they were: their prior's, and Laplace's Occam factor.
    pub(super) fn update(&mut self, findings: &mut [Finding]) -> f64 {
        let (members, mut cost, mut terms) = (self.members(findings), 0.0, Vec::new());
        let occam = |weight: &Weight, information: f64| {
            weight.penalty() + (information * weight.spread.min(3.0).powi(2) / 2.0).ln_1p() / 2.0
        };
        for (weight, members) in self.weights.iter().zip(&members).filter(|(_, members)| !members.is_empty()) {
            cost += occam(weight, members.iter().map(|&(k, load)| (load * findings[k].determined).powi(2)).sum());
        }
        for _ in 0..2 {
            for (weight, members) in self.weights.iter_mut().zip(&members).filter(|(_, members)| !members.is_empty()) {
                terms.clear();
                terms.extend(members.iter().map(|&(k, load)| [load, findings[k].square, findings[k].determined]));
                if members.iter().all(|member| member.1 == 1.0) {
                    let sum =
                        terms.drain(..).fold([1.0, 0.0, 0.0], |sum, term| [1.0, sum[1] + term[1], sum[2] + term[2]]);
                    let shrinkage = (-weight.update(&[sum])).exp();
                    members.iter().for_each(|&(k, _)| findings[k].square *= shrinkage);
                } else {
                    let step = weight.update(&terms);
                    members.iter().for_each(|&(k, load)| findings[k].square *= (-load * step).exp());
                }
            }
        }
        for finding in findings {
            let mut weight = tail(self.tails[finding.coefficient]);
            cost += weight.penalty();
            weight.update(&[[1.0, finding.square, finding.determined]]);
            self.tails[finding.coefficient] = weight.value;
        }
        cost
    }
}
