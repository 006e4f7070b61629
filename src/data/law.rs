//! The law of an input, as a quadrature rule, and whether a sample can have come from it.

use itertools::Itertools;
use ndarray::{Array1, ArrayView1};

use super::normal::normal_probability;
use crate::{
    Result,
    error::{MAX_MAGNITUDE, check_limit, invalid, require, show},
    linalg::running_sums,
};

/// A continuous law is tabulated at this many normal scores, evenly spaced between ±`REACH`.
const SCORES: usize = 1025;
const REACH: f64 = 6.0;
/// The most levels that a categorical input may have.
const MAX_LEVELS: usize = 200;
/// A sample of at least ten values that spans less of its declared law than this is on another scale.
const LEAST_SPAN: f64 = 0.05;
/// So is a value this many times the width of an unbounded law beyond it, such as a code for a missing value.
const FAR: f64 = 10.0;
const OTHER_LAWS: &str =
    "to ask what another law would give, fit under the law of the runs and then call the model's `with_inputs`";

/// One column of a table of runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// How results and errors refer to it.
    pub name: String,
    /// The law under which indices are computed.
    pub law: Law,
}

impl Input {
    /// A named input.
    pub fn new(name: impl Into<String>, law: Law) -> Self {
        Self { name: name.into(), law }
    }
}

/// The probability law of one input.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Law {
    /// The column's own distribution.
    #[default]
    Observed,
    /// Uniform between two bounds.
    Uniform {
        /// The lower bound.
        low: f64,
        /// The upper bound.
        high: f64,
    },
    /// A continuous law, by its quantiles at [`Law::quantile_levels`]. See [`Law::continuous`].
    Quantiles(Vec<f64>),
    /// Numbers that take given values. The model still interpolates between them.
    Discrete {
        /// The values, ascending.
        values: Vec<f64>,
        /// Their probabilities.
        probabilities: Vec<f64>,
    },
    /// Unordered levels. The column holds each row's position in `levels`: 0.0, 1.0, ….
    Categorical {
        /// The levels' labels.
        levels: Vec<String>,
        /// Their probabilities, or `None` for their frequencies in the column.
        probabilities: Option<Vec<f64>>,
    },
}

fn normal_scores() -> impl Iterator<Item = f64> {
    (0..SCORES).map(|k| REACH * (2.0 * k as f64 / (SCORES - 1) as f64 - 1.0))
}

impl Law {
    /// The continuous law with this quantile function, which may be infinite at 0 and 1.
    ///
    /// ```
    /// let exponential = rkhsmetamod::Law::continuous(|p| -(1.0 - p).ln());
    /// ```
    pub fn continuous(quantile: impl Fn(f64) -> f64) -> Self {
        Self::Quantiles(Self::quantile_levels().into_iter().map(quantile).collect())
    }

    /// The probabilities at which [`Law::Quantiles`] is tabulated, from 0 to 1.
    pub fn quantile_levels() -> Vec<f64> {
        let inner = normal_scores().map(normal_probability);
        [0.0].into_iter().chain(inner).chain([1.0]).collect()
    }

    /// The labels of a categorical input.
    pub fn levels(&self) -> Option<&[String]> {
        match self {
            Self::Categorical { levels, .. } => Some(levels),
            _ => None,
        }
    }

    /// Whether the law was given, and is not read off the table.
    pub(crate) fn is_declared(&self) -> bool {
        !matches!(self, Self::Observed | Self::Categorical { probabilities: None, .. })
    }

    pub(crate) fn is_continuous(&self) -> bool {
        matches!(self, Self::Uniform { .. } | Self::Quantiles(_))
    }

    /// A declared law's quantiles at standard normal scores.
    pub(crate) fn at_scores(&self, scores: ArrayView1<f64>) -> Array1<f64> {
        match self {
            Self::Uniform { low, high } => scores.mapv(|z| (low + normal_probability(z) * (high - low)).min(*high)),
            Self::Quantiles(quantiles) => scores.mapv(|z| {
                let place = 1.0 + (z.clamp(-REACH, REACH) / REACH + 1.0) / 2.0 * (SCORES - 1) as f64;
                let below = (place as usize).min(SCORES - 1);
                quantiles[below] + (place - below as f64) * (quantiles[below + 1] - quantiles[below])
            }),
            _ => self.rule(&[]).quantiles(scores.iter().copied().map(normal_probability)).into(),
        }
    }

    /// A continuous law's distribution function. Beyond the law it is under 0 or over 1.
    pub(crate) fn probability(&self, value: f64) -> f64 {
        let quantiles = match self {
            Self::Uniform { low, high } => return (value - low) / (high - low),
            Self::Quantiles(quantiles) => &quantiles[1..=SCORES],
            _ => unreachable!("the law is continuous"),
        };
        let [least, most] = [quantiles[0], quantiles[SCORES - 1]];
        if !(least..most).contains(&value) {
            return (value - least) / (most - least + f64::MIN_POSITIVE);
        }
        let below = quantiles.partition_point(|&quantile| quantile <= value) - 1;
        let place = below as f64 + (value - quantiles[below]) / (quantiles[below + 1] - quantiles[below]);
        normal_probability(REACH * (2.0 * place / (SCORES - 1) as f64 - 1.0))
    }

    /// The quantiles in the middles of `count` equally likely slices.
    pub(crate) fn quantiles(&self, sample: &[f64], count: usize) -> Vec<f64> {
        self.rule(sample).quantiles((0..count).map(|slice| (slice as f64 + 0.5) / count as f64))
    }

    /// Uniform laws are tabulated by their quantiles here; an axis integrates them exactly.
    pub(crate) fn rule(&self, sample: &[f64]) -> Rule {
        let weights = || normal_scores().map(|z| (-z * z / 2.0).exp());
        match self {
            Self::Observed | Self::Categorical { probabilities: None, .. } => {
                Rule::new(sample.iter().map(|&value| (value, 1.0)))
            }
            Self::Uniform { low, high } => Self::continuous(|p| low + p * (high - low)).rule(sample),
            Self::Quantiles(quantiles) => Rule::new(quantiles[1..].iter().copied().zip(weights())),
            Self::Discrete { values, probabilities } => Rule::new(values.iter().copied().zip(probabilities.clone())),
            Self::Categorical { probabilities: Some(probabilities), .. } => {
                Rule::new(probabilities.iter().enumerate().map(|(level, &weight)| (level as f64, weight)))
            }
        }
    }
}

impl Input {
    pub(crate) fn label(&self) -> String {
        format!("column {:?}", self.name)
    }

    /// A value of this input as the user wrote it.
    pub(crate) fn show(&self, value: f64) -> String {
        let level = self.law.levels().and_then(|levels| levels.get(value as usize));
        level.map_or_else(|| show(value), |level| format!("{level:?}"))
    }

    pub(crate) fn check_law(&self) -> Result<()> {
        let law = format!("the law of {}", self.label());
        let usable = |values: &[f64]| values.iter().all(|value| value.abs() <= MAX_MAGNITUDE) && values.is_sorted();
        let check_probabilities = |probabilities: &[f64], count: usize| {
            let sum: f64 = probabilities.iter().sum();
            let valid = probabilities.len() == count && probabilities.iter().all(|&p| p >= 0.0);
            require!(
                valid && (sum - 1.0).abs() < 1e-3,
                law,
                "needs {count} probabilities, none negative, that sum to 1"
            );
            Ok(())
        };
        match &self.law {
            Law::Observed => {}
            &Law::Uniform { low, high } => {
                require!(usable(&[low, high]) && low < high, law, "has bounds ({low}, {high}); need finite low < high");
            }
            Law::Quantiles(quantiles) => {
                let valid = quantiles.len() == SCORES + 2 && quantiles.is_sorted() && usable(&quantiles[1..=SCORES]);
                require!(valid, law, "has quantiles that are not finite and ascending; check its parameters");
            }
            Law::Discrete { values, probabilities } => {
                require!(usable(values), law, "has values that are not finite and ascending");
                check_probabilities(probabilities, values.len())?;
            }
            Law::Categorical { levels, probabilities } => {
                let remedy = "merge rare levels, or leave the column out";
                check_limit("levels of a categorical input", levels.len() as u128, MAX_LEVELS, remedy)
                    .map_err(|error| invalid!(self.label(), "has too many {error}"))?;
                require!(levels.iter().all_unique(), law, "names a level twice");
                probabilities.as_ref().map_or(Ok(()), |given| check_probabilities(given, levels.len()))?;
            }
        }
        Ok(())
    }

    /// For a call that has no table to read a law off.
    pub(crate) fn check_declared_law(&self) -> Result<()> {
        require!(
            self.law.is_declared(),
            self.label(),
            "needs bounds, a distribution, or levels with their probabilities"
        );
        self.check_law()
    }

    pub(super) fn can_take(&self, value: f64) -> bool {
        value.is_finite() && self.check_value(value, 0).is_ok()
    }

    /// Checks that the model can be evaluated at a finite value.
    pub(crate) fn check_value(&self, value: f64, row: usize) -> Result<()> {
        match self.law.levels() {
            Some(levels) if !(value >= 0.0 && value.fract() == 0.0 && value < levels.len() as f64) => {
                Err(invalid!(self.label(), "is {value} in row {row}, which is not one of its {} levels", levels.len()))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn unseen_levels(&self, sample: &[f64]) -> Vec<usize> {
        (0..self.law.levels().map_or(0, <[_]>::len)).filter(|&level| !sample.contains(&(level as f64))).collect()
    }

    /// Checks that the sample, from the given rows of the table, does not contradict the law.
    pub(crate) fn check_sample(&self, sample: &[f64], rows: &[usize]) -> Result<()> {
        let label = self.label();
        for (&value, &row) in sample.iter().zip(rows) {
            require!(value.abs() <= MAX_MAGNITUDE, label, "is {value:e} in row {row}; rescale it");
            self.check_value(value, row)?;
        }
        let (low, high) = match &self.law {
            Law::Observed | Law::Categorical { probabilities: None, .. } => return Ok(()),
            Law::Categorical { levels, probabilities: Some(probabilities) } => {
                let unseen = self.unseen_levels(sample).into_iter().find(|&level| probabilities[level] > 0.0);
                return unseen.map_or(Ok(()), |level| Err(invalid!(label, "has no run at level {:?}", levels[level])));
            }
            &Law::Uniform { low, high } => (low, high),
            Law::Quantiles(values) | Law::Discrete { values, .. } => (values[0], values[values.len() - 1]),
        };
        let rule = self.law.rule(sample);
        let least = rule.values[0];
        let most = rule.values[rule.values.len() - 1];
        // Values written with six digits may round past a bound such as π.
        let slack = (1e-5 * least.abs().max(most.abs())).min(1e-3 * (most - least));
        for (&value, &row) in sample.iter().zip(rows) {
            let inside = low - slack <= value && value <= high + slack;
            require!(
                inside,
                label,
                "is {value} in row {row}, outside its declared law's support [{low}, {high}]; {OTHER_LAWS}"
            );
            let possible = (least - FAR * (most - least)..=most + FAR * (most - least)).contains(&value);
            require!(
                possible || least == most,
                label,
                "is {value} in row {row}, far beyond its declared law: they are on different scales; {OTHER_LAWS}"
            );
            if let Law::Discrete { values, .. } = &self.law {
                let next = values.get(values.partition_point(|&known| known < value - 1e-3 * slack));
                let known = next.is_some_and(|known| (known - value).abs() <= 1e-3 * slack);
                require!(
                    known,
                    label,
                    "is {value} in row {row}, outside its declared discrete law's support; {OTHER_LAWS}"
                );
            }
        }
        let (first, last) = sample.iter().fold((f64::MAX, f64::MIN), |(first, last), &x| (first.min(x), last.max(x)));
        let span: f64 =
            rule.pairs().filter(|(value, _)| (first..=last).contains(value)).map(|(_, weight)| weight).sum();
        let inside = sample.iter().filter(|value| (least - slack..=most + slack).contains(*value)).count();
        require!(
            first == last || (2 * inside >= sample.len() && (span >= LEAST_SPAN || sample.len() < 10)),
            label,
            "runs from {first} to {last}, but its declared law lies mostly between {} and {}: they are on different \
             scales; check the units and the law's parameters; {OTHER_LAWS}",
            rule.quantile(0.01) as f32,
            rule.quantile(0.99) as f32
        );
        Ok(())
    }
}

/// Distinct ascending values, with positive weights that sum to 1.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) values: Vec<f64>,
    pub(crate) weights: Vec<f64>,
}

impl Rule {
    pub(crate) fn new(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let positive = pairs.into_iter().filter(|&(_, weight)| weight > 0.0);
        let ascending = positive.sorted_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
        let merged = ascending.coalesce(|(value, weight), (next, next_weight)| {
            if value == next { Ok((value, weight + next_weight)) } else { Err(((value, weight), (next, next_weight))) }
        });
        let (values, weights): (Vec<_>, Vec<_>) = merged.unzip();
        let sum: f64 = weights.iter().sum();
        Self { values, weights: weights.into_iter().map(|weight| weight / sum).collect() }
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (f64, f64)> {
        self.values.iter().copied().zip(self.weights.iter().copied())
    }

    /// The probability of not exceeding each value.
    pub(crate) fn cumulative(&self) -> impl Iterator<Item = f64> {
        running_sums(&self.weights)
    }

    pub(crate) fn quantile(&self, probability: f64) -> f64 {
        self.value_or_last(self.cumulative().position(|up_to| up_to >= probability).unwrap_or(self.values.len()))
    }

    fn quantiles(&self, probabilities: impl Iterator<Item = f64>) -> Vec<f64> {
        let cumulative = self.cumulative().collect_vec();
        let quantile = |probability: f64| self.value_or_last(cumulative.partition_point(|&up_to| up_to < probability));
        probabilities.map(quantile).collect()
    }

    /// Round-off may leave the weights' sum under a probability that is asked for.
    fn value_or_last(&self, position: usize) -> f64 {
        self.values[position.min(self.values.len() - 1)]
    }
}
