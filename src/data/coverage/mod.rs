//! The parts of the inputs' laws that the runs do not cover.
//!
//! The posterior learns how smooth the response is, and which terms it has, from where the runs are. So it is sure of
//! itself in a region that a design leaves out, where nothing contradicts it. Such regions are found here, from the
//! runs' places alone. Distances are shares of an input's law.

mod joint;

use itertools::Itertools;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{
    FALSE_ALARM, Input, Law, Rule, Variable,
    conditions::{Condition, is_present},
    dependence::Link,
    rows::RowHashes,
};

/// Two runs cover a gap of this width between them, so [`SPANNING_LEVELS`] even levels span an input.
const BRIDGED: f64 = 0.2;
/// The outermost run covers this much beyond it.
const EXTENDED: f64 = 0.05;
const SPANNING_LEVELS: usize = 6;
/// Smaller blind spots, along one input and across several, are left to the posterior.
const LEAST_SHARE: f64 = 0.03;
const LEAST_AREA: f64 = 0.1;
/// The response may vary this many times as much in a blind spot as it does on average.
pub(crate) const MAX_VARIANCE_RATIO: f64 = 3.0;

/// A part of the laws with no runs near it.
#[derive(Clone, Debug)]
pub(crate) struct BlindSpot {
    pub(crate) columns: Vec<usize>,
    /// Its probability under the laws.
    pub(crate) share: f64,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    /// An input has no runs over a stretch that holds this `probability`.
    Gap { from: f64, to: f64, probability: f64 },
    /// An input of a continuous law takes this many values.
    FewValues(usize),
    /// A category has no runs at some levels.
    UnseenLevels,
    /// Inputs never leave their base values together.
    OneAtATime,
    /// Some inputs have no runs near some of their combinations.
    Combinations,
}

/// The probability of the largest blind spot.
pub(crate) fn blind_share(spots: &[BlindSpot]) -> f64 {
    spots.iter().map(|spot| spot.share).fold(0.0, f64::max).min(1.0)
}

/// The share of the response's variance that may lie in these blind spots, and may then be any input's.
pub(crate) fn open_share(spots: &[BlindSpot]) -> f64 {
    (MAX_VARIANCE_RATIO * blind_share(spots)).min(1.0)
}

/// One input's distribution function.
struct Margin {
    rule: Rule,
    /// The probability below each of the rule's values, and then 1.
    below: Vec<f64>,
    /// A run may miss a value of a discrete law by round-off.
    tolerance: f64,
}

impl Margin {
    fn new(rule: Rule) -> Self {
        let below = [0.0].into_iter().chain(rule.cumulative()).collect();
        Self { tolerance: 1e-6 * (rule.quantile(0.99) - rule.quantile(0.01)), rule, below }
    }

    /// The probabilities of being under a value, and of not being over it.
    fn span(&self, value: f64) -> [f64; 2] {
        let under = self.rule.values.partition_point(|known| *known < value - self.tolerance);
        let up_to = self.rule.values.partition_point(|known| *known <= value + self.tolerance);
        [self.below[under], self.below[up_to]]
    }
}

/// What the runs in which a column exists give it.
struct Visited {
    /// Distinct and ascending.
    values: Vec<f64>,
    runs: usize,
}

/// The runs of one output, among the rows of a table that gives the observed laws.
pub(crate) struct Coverage<'a, 'table> {
    pub(crate) x: ArrayView2<'a, f64>,
    pub(crate) hashes: &'a RowHashes<'table>,
    pub(crate) inputs: &'a [Input],
    pub(crate) conditions: &'a [Condition],
    pub(crate) variables: &'a [Variable],
    pub(crate) runs: &'a [usize],
    /// For laws that the runs were not made for, a column's value on the model's own scale. A narrow law may fall between
    /// two runs that are close on that scale, and so leave nothing open.
    pub(crate) position: Option<Position<'a>>,
}

pub(crate) type Position<'a> = &'a (dyn Fn(usize, f64) -> f64 + Sync);

/// For each gap between some ascending values, the probability in it that lies far from them, as a share of their range.
fn far_shares(rule: &Rule, values: &[f64], position: impl Fn(f64) -> f64) -> Vec<f64> {
    let positions = values.iter().map(|&value| position(value)).collect_vec();
    let range = positions.first().zip(positions.last()).map_or(0.0, |(first, last)| (last - first).abs());
    let mut shares = vec![0.0; values.len() + 1];
    for (value, weight) in rule.pairs() {
        let gap = values.partition_point(|&known| known < value);
        let ends = &positions[gap.saturating_sub(1)..positions.len().min(gap + 1)];
        let reach = range * if ends.len() == 2 { BRIDGED / 2.0 } else { EXTENDED };
        if ends.iter().all(|end| (end - position(value)).abs() > reach) {
            shares[gap] += weight;
        }
    }
    shares
}

impl Coverage<'_, '_> {
    /// The blind spots, largest first. Runs leave combinations out where columns that are taken as independent have
    /// `links`, and among the inputs that drive failures.
    pub(super) fn blind_spots(&self, links: &[Link], failure_drivers: &[usize]) -> Vec<BlindSpot> {
        let failing = failure_drivers.iter().copied().sorted().array_combinations();
        let suspects = links.iter().map(|link| link.columns).chain(failing).collect_vec();
        let mut spots: Vec<_> =
            (0..self.inputs.len()).into_par_iter().filter_map(|column| self.along(column)).collect();
        self.add_joint_spots(&suspects, &mut spots);
        spots.sort_by(|a, b| b.share.total_cmp(&a.share));
        spots
    }

    fn variable(&self, column: usize) -> &Variable {
        self.variables.iter().find(|variable| variable.group.columns.contains(&column)).expect("a partition")
    }

    /// Whether the indices take a column as the table has it.
    fn is_observed(&self, column: usize) -> bool {
        !self.inputs[column].law.is_declared() || self.variable(column).group.is_tied()
    }

    /// A column's values in those of some rows where it exists.
    fn values(&self, column: usize, rows: impl Iterator<Item = usize>) -> Vec<f64> {
        let rows = rows.filter(|&row| is_present(self.conditions, column, self.x.row(row)));
        rows.map(|row| self.x[[row, column]]).collect()
    }

    fn margin(&self, column: usize) -> Margin {
        let law = if self.is_observed(column) { &Law::Observed } else { &self.inputs[column].law };
        Margin::new(law.rule(&self.values(column, 0..self.x.nrows())))
    }

    fn visited(&self, column: usize) -> Visited {
        let mut values = self.values(column, self.runs.iter().copied());
        let runs = values.len();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        Visited { values, runs }
    }

    fn is_continuous(&self, column: usize) -> bool {
        !self.is_observed(column) && self.inputs[column].law.is_continuous()
    }

    fn along(&self, column: usize) -> Option<BlindSpot> {
        if self.is_observed(column) && self.runs.len() == self.x.nrows() {
            return None;
        }
        let Visited { values, runs } = self.visited(column);
        let margin = self.margin(column);
        let spans = values.iter().map(|&value| margin.span(value)).collect_vec();
        // Gap k lies below value k, and the last one above them all.
        let ends = spans.iter().flatten().copied();
        let gaps = [0.0].into_iter().chain(ends).chain([1.0]).tuples().map(|(from, to)| to - from).collect_vec();
        let is_categorical = self.inputs[column].law.levels().is_some();
        let far = self.position.map(|position| far_shares(&margin.rule, &values, |value| position(column, value)));
        let uncovered = |k: usize| {
            if is_categorical {
                return gaps[k];
            }
            let covered = if k == 0 || k == values.len() { EXTENDED } else { BRIDGED };
            (gaps[k] - covered).min(far.as_ref().map_or(1.0, |far| far[k]))
        };
        let share: f64 = (0..gaps.len()).map(|k| uncovered(k).max(0.0)).sum();
        let widest = (0..gaps.len()).max_by(|&a, &b| uncovered(a).total_cmp(&uncovered(b)))?;

        if share <= LEAST_SHARE {
            return None;
        }

        // Replicates are no further chances to fill a gap.
        let present = self.runs.iter().filter(|&&row| is_present(self.conditions, column, self.x.row(row)));
        let places = present.map(|&row| self.hashes.whole[row]).unique().count();
        let tries = (gaps.len() * self.inputs.len()) as f64;
        let is_unlikely = tries * (1.0 - gaps[widest]).max(0.0).powf(places as f64) < FALSE_ALARM;
        let has_levels = self.is_continuous(column)
            && 2 * values.len() <= if values.len() < SPANNING_LEVELS { runs } else { places };
        let cause = if is_categorical {
            Cause::UnseenLevels
        } else if has_levels && (values.len() == 1 || (1..values.len()).contains(&widest) && values.len() < 10) {
            Cause::FewValues(values.len())
        } else {
            let [low, high] = match self.inputs[column].law {
                Law::Uniform { low, high } if !self.is_observed(column) => [low, high],
                _ => [1e-4, 1.0 - 1e-4].map(|probability| margin.rule.quantile(probability)),
            };
            let from = if widest == 0 { low } else { values[widest - 1] };
            let to = values.get(widest).copied().unwrap_or(high);
            Cause::Gap { from, to, probability: gaps[widest] }
        };
        (is_unlikely || has_levels).then(|| BlindSpot { columns: vec![column], share, cause })
    }
}
