//! The scale on which one input is modelled, with its law on that scale.
//!
//! A number's position s spans \[0, 1\] over the law's range, less tails that are far from any run.

use itertools::Itertools;

use super::{Break, Scale, scale::is_modest};
use crate::data::{Law, Rule, standardization::snap};

/// A numeric input whose median lies within this share of an end of its range may go on a log scale.
const SKEW: f64 = 0.25;
/// However long a law's tails are, functions level off this many ranges beyond the runs, or their moments would overflow.
const MAX_REACH: f64 = 1e4;
const LEAST_REACH: f64 = 0.5;
/// Longer rules are binned to about this many nodes.
const MAX_NODES: usize = 1024;
/// The least and the most intervals between knots. Splines then resolve any smooth curve, and stay cheap.
const LEAST_INTERVALS: usize = 32;
const MAX_INTERVALS: usize = 128;
/// The intervals of all inputs together, where there are many.
const SHARED_INTERVALS: f64 = 1600.0;
/// The plain logarithm is used if its bend is within this factor of the best one's.
const PLAIN_BEND_RATIO: f64 = 20.0;
/// The probability beyond each end of an unbounded law's range, and of a grid for drawing.
const RANGE_TAIL: f64 = 1e-7;
const GRID_TAIL: f64 = 1e-3;

#[derive(Clone, Debug)]
pub(crate) struct Axis {
    pub(crate) scale: Scale,
    /// Between knots; for a category, the number of levels.
    pub(crate) intervals: usize,
    /// How far beyond \[0, 1\] functions go on linearly before they level off.
    pub(crate) reach: f64,
    pub(crate) breaks: Vec<Break>,
    /// The law in s. `None` is uniform on \[0, 1\].
    pub(crate) rule: Option<Rule>,
}

/// The axes worth trying for an input.
pub(crate) struct AxisChoice {
    pub(crate) likely: Axis,
    /// The linear scale, if the likely one is logarithmic.
    pub(crate) alternative: Option<Axis>,
}

impl AxisChoice {
    /// For a column of a table with so many `inputs`. Each axis is oriented by the response `y`, so that reversing
    /// the input or renumbering its levels changes nothing.
    pub(crate) fn new(law: &Law, column: &[f64], y: &[f64], inputs: usize) -> Self {
        match law.levels() {
            Some(levels) => Self::categorical(levels.len(), &law.rule(column), column, y),
            None => Self::numeric(law, column, y, inputs),
        }
    }

    fn categorical(levels: usize, rule: &Rule, column: &[f64], y: &[f64]) -> Self {
        let mut sums = vec![0.0; levels];
        for (&level, y) in column.iter().zip(y) {
            sums[level as usize] += y;
        }
        let mut positions = vec![0; levels];
        for (position, level) in (0..levels).sorted_by(|&a, &b| sums[a].total_cmp(&sums[b])).enumerate() {
            positions[level] = position as u32;
        }
        Self { likely: Axis::new(Scale::Levels(positions), levels, Some(rule)), alternative: None }
    }

    fn numeric(law: &Law, column: &[f64], y: &[f64], inputs: usize) -> Self {
        let rule = law.rule(column);
        let first = column.iter().copied().fold(f64::MAX, f64::min);
        let last = column.iter().copied().fold(f64::MIN, f64::max);
        let (low, median, high) = match *law {
            Law::Uniform { low, high } => (low, low.midpoint(high), high),
            Law::Observed => {
                let count = rule.values.len();
                (first, rule.values[(count - 1) / 2].midpoint(rule.values[count / 2]), last)
            }
            _ => (rule.quantile(RANGE_TAIL).min(first), rule.quantile(0.5), rule.quantile(1.0 - RANGE_TAIL).max(last)),
        };
        let rule = (!matches!(law, Law::Uniform { .. })).then_some(&rule);
        let axis = |origin, width: f64, bend| {
            let width = if width == 0.0 { 1.0 } else { width };
            Axis::new(Scale::Numeric { origin, width, bend }, knot_intervals(column.len(), inputs), rule)
        };

        // Knots are not spent on far tails that hold no runs.
        let margin = (last - first) / 2.0;
        let (start, end) =
            if rule.is_some() { (low.max(first - margin), high.min(last + margin)) } else { (low, high) };
        let rises = column.iter().zip(y).map(|(x, y)| (x - median) * y).sum::<f64>() >= 0.0;
        let linear = if rises { axis(start, end - start, 0.0) } else { axis(end, start - end, 0.0) };

        let (near, far) = if median - low < high - median { (low, high) } else { (high, low) };
        match logarithmic_bend(near, median, far) {
            Some(bend) => Self { likely: axis(near, far - near, bend), alternative: Some(linear) },
            None => Self { likely: linear, alternative: None },
        }
    }
}

/// More runs resolve more of each input, and less when there are many inputs.
fn knot_intervals(rows: usize, inputs: usize) -> usize {
    let root = (rows as f64).sqrt();
    let intervals = (3.0 * root).min(root.max(SHARED_INTERVALS / inputs as f64));
    (intervals as usize).clamp(LEAST_INTERVALS, MAX_INTERVALS)
}

/// The shifted logarithm that puts the median in the middle, or the plain one if that is much the same. `None` unless
/// the median is close to the `near` end.
fn logarithmic_bend(near: f64, median: f64, far: f64) -> Option<f64> {
    let middle = (median - near) / (far - near);
    let balanced = (1.0 - 2.0 * middle) / (middle * middle);
    let plain = (far - near) / near;
    let bend = if (1.0 / PLAIN_BEND_RATIO..PLAIN_BEND_RATIO).contains(&(plain / balanced)) { plain } else { balanced };
    (middle > 1e-100 && middle < SKEW).then(|| snap(bend.ln()).exp())
}

/// If there are many nodes, replaces those in each narrow bin of positions by their mean.
fn binned(rule: Rule) -> Rule {
    if rule.values.len() <= MAX_NODES + 1 {
        return rule;
    }
    let mut means = Vec::new();
    for (_, nodes) in &rule.pairs().chunk_by(|(position, _)| (position * MAX_NODES as f64).floor() as i64) {
        let mut moment = 0.0;
        let mut mass = 0.0;
        for (position, weight) in nodes {
            moment += position * weight;
            mass += weight;
        }
        means.push((moment / mass, mass));
    }
    Rule::new(means)
}

impl Axis {
    /// `law` is in the input's own units.
    fn new(scale: Scale, intervals: usize, law: Option<&Rule>) -> Self {
        let axis = Self { scale, intervals, reach: LEAST_REACH, breaks: Vec::new(), rule: None };
        let Some(law) = law else { return axis };
        let rule = axis.in_positions(law);
        // Functions are still close to linear at the law's furthest value.
        let reaches = rule.values.iter().map(|position| 4.0 * ((position - 0.5).abs() - 0.5));
        let reach = reaches.fold(LEAST_REACH, f64::max).min(MAX_REACH);
        Self { reach, rule: Some(binned(rule)), ..axis }
    }

    fn in_positions(&self, law: &Rule) -> Rule {
        Rule::new(law.pairs().map(|(x, weight)| (snap(self.position(x)), weight)))
    }

    /// Takes another declared law. Functions on the axis stay as they are.
    pub(crate) fn set_law(&mut self, law: &Law) {
        self.rule = Some(binned(self.in_positions(&law.rule(&[]))));
    }

    pub(crate) fn is_categorical(&self) -> bool {
        matches!(self.scale, Scale::Levels(_))
    }

    #[inline]
    pub(crate) fn position(&self, x: f64) -> f64 {
        self.scale.position(x)
    }

    /// The law's quantile in s, mapped back to x. It descends on a reversed axis.
    pub(crate) fn quantile(&self, probability: f64) -> f64 {
        self.scale.number(self.rule.as_ref().map_or(probability, |rule| rule.quantile(probability)))
    }

    /// Ascending numbers, evenly spaced in s, over all of a numeric input's law but its far tails.
    pub(crate) fn grid(&self, count: usize) -> Vec<f64> {
        let low = self.rule.as_ref().map_or(0.0, |rule| rule.quantile(GRID_TAIL));
        let high = self.rule.as_ref().map_or(1.0, |rule| rule.quantile(1.0 - GRID_TAIL));
        let positions = (0..count).map(|k| low + (high - low) * k as f64 / (count - 1) as f64);
        positions.map(|position| self.scale.number(position)).sorted_by(f64::total_cmp).collect()
    }

    /// Whether a loaded axis can serve an input with this many levels.
    pub(crate) fn is_sound(&self, levels: Option<usize>) -> bool {
        let fits = |position: f64| (0.0..self.intervals as f64).contains(&position);
        let has_levels = |levels| {
            levels == self.intervals && self.rule.as_ref().is_some_and(|rule| rule.values.iter().copied().all(fits))
        };
        let scale = self.scale.is_sound(levels) && levels.is_none_or(has_levels);
        let rule = self.rule.as_ref().is_none_or(|rule| {
            !rule.values.is_empty() && rule.values.len() == rule.weights.len() && rule.values.iter().all(is_modest)
        });
        scale && rule && (1..=1024).contains(&self.intervals) && self.breaks.len() <= 64 && self.reach > 0.0
    }
}
