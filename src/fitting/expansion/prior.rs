//! Prior variances of a block of coefficients, log-linear in a few weights, and the weights' update.
//!
//! Coefficient j has ln λ_j = offset_j + Σ load · weight + tail_j. Let b_j = mean_j² / λ_j, and let the *contraction*
//! γ_j be the share of λ_j that the data remove. The γ_j add up to the fit's degrees of freedom. The evidence's slope
//! in ln λ_j is (b_j − γ_j) / 2. An update holds the means and the γ fixed, which makes it MacKay's rule where a weight
//! is free.

use std::sync::Arc;

use super::settings::PRIOR_UPDATE;

#[derive(Clone, Copy)]
pub(in crate::fitting) struct Normal {
    pub(super) mean: f64,
    pub(super) sd: f64,
}

/// A weight with a normal or Student prior.
#[derive(Clone, Copy)]
pub(in crate::fitting) struct Weight {
    value: f64,
    centre: f64,
    spread: f64,
    is_heavy: bool,
    /// A constant pull downwards, in units of γ, so that coefficients at the level of chance are switched off.
    pull: f64,
}

/// What a posterior says of one coefficient.
#[derive(Clone, Copy)]
pub(super) struct Finding {
    pub(super) coefficient: usize,
    /// b
    pub(super) square: f64,
    /// γ
    pub(super) contraction: f64,
}

/// The b and γ of a coefficient, or their sums over several, with a weight's load on them.
struct LoadedFinding {
    load: f64,
    square: f64,
    contraction: f64,
}

impl Weight {
    pub(super) const fn normal(centre: f64, spread: f64) -> Self {
        Self { value: centre, centre, spread, is_heavy: false, pull: 0.0 }
    }

    pub(super) const fn heavy(centre: f64, spread: f64) -> Self {
        Self { is_heavy: true, ..Self::normal(centre, spread) }
    }

    /// One that starts at this value, with next to no prior.
    pub(super) const fn free(value: f64) -> Self {
        Self::normal(value, 30.0)
    }

    pub(super) const fn pulled(self, pull: f64) -> Self {
        Self { pull, ..self }
    }

    /// That of the normal prior which has the same slope at the present value.
    fn precision(&self) -> f64 {
        let degrees = PRIOR_UPDATE.student_degrees;
        if self.is_heavy {
            (degrees + 1.0) / (degrees * self.spread.powi(2) + (self.value - self.centre).powi(2))
        } else {
            self.spread.powi(-2)
        }
    }

    /// Minus the logarithm of the prior's density, over that at its centre.
    fn penalty(&self) -> f64 {
        let degrees = PRIOR_UPDATE.student_degrees;
        let square = ((self.value - self.centre) / self.spread).powi(2);
        if self.is_heavy { (degrees + 1.0) / 2.0 * (square / degrees).ln_1p() } else { square / 2.0 }
    }

    /// The nats that choosing this value costs: the penalty, and Laplace's Occam factor.
    fn cost(&self, information: f64) -> f64 {
        let spread = self.spread.min(PRIOR_UPDATE.occam_spread);
        self.penalty() + (information * spread.powi(2) / 2.0).ln_1p() / 2.0
    }

    /// Takes Newton steps on minus twice the log posterior, and returns the move.
    fn update(&mut self, findings: &[LoadedFinding]) -> f64 {
        let largest_load = findings.iter().map(|finding| finding.load.abs()).fold(1.0, f64::max);
        let degrees: f64 = findings.iter().map(|finding| finding.contraction).sum();
        let limit = PRIOR_UPDATE.max_move / largest_load.sqrt();
        let precision = 2.0 * self.precision();
        let pull = self.pull * (degrees / PRIOR_UPDATE.pull_fade).min(1.0);
        let mut step = 0.0;
        for _ in 0..PRIOR_UPDATE.newton_steps {
            let mut slope = pull + precision * (self.value + step - self.centre);
            let mut curvature = precision;
            for &LoadedFinding { load, square, contraction } in findings {
                let square = if step == 0.0 { square } else { square * (-load * step).exp() };
                slope += load * (contraction - square);
                // The floor keeps the step finite where a mean is zero.
                curvature += load * load * square.max(0.5 * contraction);
            }
            step = (step - slope / curvature).clamp(-limit, limit);
            if slope * slope < 1e-3 * curvature {
                break;
            }
        }
        let is_dormant = degrees < PRIOR_UPDATE.dormant && self.value < self.centre;
        if is_dormant && findings.iter().all(|finding| finding.load > 0.0) {
            step = step.max(0.0);
        }
        self.value += step;
        step
    }
}

/// One of a prior's weights, times a factor.
#[derive(Clone, Copy)]
pub(super) struct Load {
    weight: usize,
    factor: f64,
}

impl Load {
    pub(super) fn times(self, factor: f64) -> Self {
        Self { factor: self.factor * factor, ..self }
    }
}

#[derive(Clone)]
struct LogVariance {
    offset: f64,
    loads: Vec<Load>,
}

/// A finding that a weight acts on, by its position, and the weight's load on it.
#[derive(Clone, Copy)]
struct Dependent {
    finding: usize,
    load: f64,
}

#[derive(Clone)]
pub(super) struct Prior {
    weights: Vec<Weight>,
    /// The weight that scales the block as a whole.
    level: Load,
    coefficients: Arc<Vec<LogVariance>>,
    tails: Vec<f64>,
}

impl Prior {
    pub(super) fn new(level: Weight) -> Self {
        Self {
            weights: vec![level],
            level: Load { weight: 0, factor: 1.0 },
            coefficients: Arc::default(),
            tails: Vec::new(),
        }
    }

    pub(super) fn level(&self) -> Load {
        self.level
    }

    pub(super) fn add_weight(&mut self, weight: Weight) -> Load {
        self.weights.push(weight);
        Load { weight: self.weights.len() - 1, factor: 1.0 }
    }

    /// A coefficient whose log variance is the sum of these loads.
    pub(super) fn add_coefficient(&mut self, loads: Vec<Load>) {
        self.push(LogVariance { offset: 0.0, loads });
    }

    /// A coefficient that starts at this variance, and moves with these loads.
    pub(super) fn add_coefficient_at(&mut self, variance: f64, loads: Vec<Load>) {
        self.push(LogVariance { offset: variance.ln() - self.sum(&loads), loads });
    }

    fn push(&mut self, coefficient: LogVariance) {
        Arc::make_mut(&mut self.coefficients).push(coefficient);
        self.tails.push(0.0);
    }

    pub(super) fn len(&self) -> usize {
        self.tails.len()
    }

    fn sum(&self, loads: &[Load]) -> f64 {
        loads.iter().map(|load| load.factor * self.weights[load.weight].value).sum()
    }

    /// Kept where the arithmetic holds.
    pub(super) fn variance(&self, coefficient: usize) -> f64 {
        let LogVariance { offset, loads } = &self.coefficients[coefficient];
        (offset + self.sum(loads) + self.tails[coefficient]).clamp(-200.0, 14.0).exp()
    }

    /// Multiplies the variances that follow the level by a factor.
    pub(super) fn rescale(&mut self, factor: f64) {
        self.weights[self.level.weight].value += factor.ln();
    }

    /// Takes all variance from a coefficient.
    pub(super) fn silence(&mut self, coefficient: usize) {
        self.tails[coefficient] = f64::NEG_INFINITY;
    }

    /// Returns the cost, in nats, of having chosen the weights as they were.
    pub(super) fn update(&mut self, mut findings: Vec<Finding>) -> f64 {
        let mut dependents = vec![Vec::new(); self.weights.len()];
        for (position, finding) in findings.iter().enumerate() {
            for load in &self.coefficients[finding.coefficient].loads {
                dependents[load.weight].push(Dependent { finding: position, load: load.factor });
            }
        }
        let mut cost = 0.0;
        for (weight, dependents) in self.weights.iter().zip(&dependents).filter(|(_, own)| !own.is_empty()) {
            cost +=
                weight.cost(dependents.iter().map(|own| (own.load * findings[own.finding].contraction).powi(2)).sum());
        }
        for _ in 0..PRIOR_UPDATE.sweeps {
            for (weight, dependents) in self.weights.iter_mut().zip(&dependents).filter(|(_, own)| !own.is_empty()) {
                update_weight(weight, dependents, &mut findings);
            }
        }
        for Finding { coefficient, square, contraction } in findings {
            let mut tail = Weight { value: self.tails[coefficient], ..PRIOR_UPDATE.tail };
            cost += tail.penalty();
            tail.update(&[LoadedFinding { load: 1.0, square, contraction }]);
            self.tails[coefficient] = tail.value;
        }
        cost
    }
}

/// Updates a weight, and then the b of its dependents for their new variances.
fn update_weight(weight: &mut Weight, dependents: &[Dependent], findings: &mut [Finding]) {
    if dependents.iter().all(|dependent| dependent.load == 1.0) {
        // Equal loads act as one, which saves an exponential for each.
        let mut sum = LoadedFinding { load: 1.0, square: 0.0, contraction: 0.0 };
        for dependent in dependents {
            sum.square += findings[dependent.finding].square;
            sum.contraction += findings[dependent.finding].contraction;
        }
        let shrinkage = (-weight.update(&[sum])).exp();
        for dependent in dependents {
            findings[dependent.finding].square *= shrinkage;
        }
        return;
    }
    let loaded = |&Dependent { finding, load }: &Dependent| {
        let Finding { square, contraction, .. } = findings[finding];
        LoadedFinding { load, square, contraction }
    };
    let step = weight.update(&dependents.iter().map(loaded).collect::<Vec<_>>());
    for dependent in dependents {
        findings[dependent.finding].square *= (-dependent.load * step).exp();
    }
}
