//! The parts of the inputs' laws that the runs cannot speak for.
//!
//! The posterior learns how smooth the response is, and which terms it has, from where the runs are. So it is sure of
//! itself in a region that a design leaves out, where nothing contradicts it. Such regions are found here, from the
//! runs' places alone. Distances are shares of an input's law.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Input, Law, Rule, Unit,
    conditions::{Condition, is_present},
    rows::RowHashes,
};

/// Two runs speak for a gap of this width between them, so six levels span an input.
const BRIDGED: f64 = 0.2;
/// The outermost run speaks for this much beyond it.
const EXTENDED: f64 = 0.05;
/// Smaller blind spots, along one input and in the plane of two, are left to the posterior.
const LEAST_SHARE: f64 = 0.03;
const LEAST_AREA: f64 = 0.1;
/// So are gaps that random runs would leave with more than this chance.
const FALSE_ALARM: f64 = 0.001;
/// The response may vary this many times as much in a blind spot as it does on average.
const SURPRISE: f64 = 3.0;
/// The plane of two inputs is inspected at this many points along each, for up to [`MAX_PLANES`] pairs.
const RASTER: usize = 40;
const MAX_PLANES: usize = 500;

/// A part of the laws with no runs near it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BlindSpot {
    pub(crate) columns: Vec<usize>,
    /// Its probability under the laws.
    pub(crate) share: f64,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cause {
    /// An input has no runs over a stretch that holds this `probability`.
    Gap { from: f64, to: f64, probability: f64 },
    /// An input of a continuous law takes this many values.
    FewValues(usize),
    /// A category has no runs at some levels.
    UnseenLevels,
    /// Inputs never leave their base values together.
    OneAtATime,
    /// Two inputs have no runs near some of their combinations.
    Combinations,
}

/// The share of the response's variance that may lie in these blind spots, and may then be any input's.
pub(crate) fn open_share(spots: &[BlindSpot]) -> f64 {
    spots.iter().map(|spot| SURPRISE * spot.share).fold(0.0, f64::max).min(1.0)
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
        let mut below = vec![0.0];
        for (k, weight) in rule.weights.iter().enumerate() {
            below.push(below[k] + weight);
        }
        Self { tolerance: 1e-6 * (rule.quantile(0.99) - rule.quantile(0.01)), rule, below }
    }

    /// The probabilities of being under a value, and of not being over it.
    fn span(&self, value: f64) -> [f64; 2] {
        let under = self.rule.values.partition_point(|known| *known < value - self.tolerance);
        let up_to = self.rule.values.partition_point(|known| *known <= value + self.tolerance);
        [self.below[under], self.below[up_to]]
    }
}

/// The runs of one output, among the rows of a table that gives the observed laws.
pub(crate) struct Coverage<'a> {
    pub(crate) x: ArrayView2<'a, f64>,
    pub(crate) inputs: &'a [Input],
    pub(crate) conditions: &'a [Condition],
    pub(crate) units: &'a [Unit],
    pub(crate) runs: &'a [usize],
}

impl Coverage<'_> {
    /// The blind spots, largest first. `suspects` are the pairs of columns that the runs may not have crossed fully.
    pub(crate) fn blind_spots(&self, suspects: &[[usize; 2]]) -> Vec<BlindSpot> {
        let mut spots: Vec<_> =
            (0..self.inputs.len()).into_par_iter().filter_map(|column| self.along(column)).collect();
        match self.one_at_a_time() {
            Some(spot) => spots.push(spot),
            None => spots.extend(self.in_planes(suspects)),
        }
        spots.sort_by(|a, b| b.share.total_cmp(&a.share));
        spots
    }

    fn unit(&self, column: usize) -> &Unit {
        self.units.iter().find(|unit| unit.group.columns.contains(&column)).expect("a partition")
    }

    /// Whether the indices take a column as the table has it.
    fn is_observed(&self, column: usize) -> bool {
        let group = &self.unit(column).group;
        !self.inputs[column].law.is_declared() || (group.columns.len() > 1 && !group.independent)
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

    fn is_continuous(&self, column: usize) -> bool {
        !self.is_observed(column) && matches!(self.inputs[column].law, Law::Uniform { .. } | Law::Quantiles(_))
    }

    fn along(&self, column: usize) -> Option<BlindSpot> {
        if self.is_observed(column) && self.runs.len() == self.x.nrows() {
            return None;
        }
        let mut values = self.values(column, self.runs.iter().copied());
        let runs = values.len();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let margin = self.margin(column);
        let spans = values.iter().map(|&value| margin.span(value)).collect_vec();
        // Gap k lies below value k, and the last one above them all.
        let ends = spans.iter().flatten().copied();
        let gaps = [0.0].into_iter().chain(ends).chain([1.0]).tuples().map(|(from, to)| to - from).collect_vec();
        let is_categorical = self.inputs[column].law.levels().is_some();
        let unspoken = |k: usize| match k {
            _ if is_categorical => gaps[k],
            _ if k == 0 || k == values.len() => gaps[k] - EXTENDED,
            _ => gaps[k] - BRIDGED,
        };
        let share: f64 = (0..gaps.len()).map(|k| unspoken(k).max(0.0)).sum();
        let widest = (0..gaps.len()).max_by(|&a, &b| unspoken(a).total_cmp(&unspoken(b)))?;

        let tries = (gaps.len() * self.inputs.len()) as f64;
        let is_unlikely = tries * (1.0 - gaps[widest]).max(0.0).powf(runs as f64) < FALSE_ALARM;
        let has_levels = self.is_continuous(column) && 2 * values.len() <= runs;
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
        (share > LEAST_SHARE && (is_unlikely || has_levels)).then(|| BlindSpot { columns: vec![column], share, cause })
    }

    /// The runs in which a column is away from its base value, if it has one that it is swept from.
    fn departures(&self, column: usize) -> Option<Vec<bool>> {
        let values = self.runs.iter().map(|&row| self.x[[row, column]]).collect_vec();
        // A base value has a third of the runs or more, so it holds one of these places in their order.
        let mut sorted = values.clone();
        let candidates = [1, 2, 3].map(|k| *sorted.select_nth_unstable_by(k * values.len() / 4, f64::total_cmp).1);
        let counts = candidates.map(|base| (values.iter().filter(|&&value| value == base).count(), base));
        let (count, base) = counts.into_iter().max_by_key(|(count, _)| *count)?;
        // Under the table's own law, a single other value is a rare event and no sweep.
        let is_swept = !self.is_observed(column) || !values.iter().filter(|&&value| value != base).all_equal();
        (3 * count >= values.len() && count < values.len() && is_swept)
            .then(|| values.iter().map(|&value| value != base).collect())
    }

    /// Such runs say nothing of any interaction, whatever its size.
    fn one_at_a_time(&self) -> Option<BlindSpot> {
        let of_column = |column: usize| Some((column, self.departures(column)?));
        let mut swept: Vec<_> = (0..self.inputs.len()).into_par_iter().filter_map(of_column).collect();
        if swept.len() < 2 {
            return None;
        }
        // Columns that are mostly zero may never meet by chance, but are then not moved with all else held.
        let hashes = RowHashes::new(self.x);
        swept.retain(|(column, departures)| {
            let moved = departures.iter().filter(|&&away| away).count() as f64 / departures.len() as f64;
            hashes.lines(*column).share > moved / 2.0
        });
        let never_meet = |(a, b): &(&(usize, Vec<bool>), &(usize, Vec<bool>))| {
            !self.unit(a.0).group.columns.contains(&b.0) && !a.1.iter().zip(&b.1).any(|(a, b)| *a && *b)
        };
        let pairs = swept.iter().cartesian_product(&swept).filter(never_meet);
        let columns = pairs.map(|(a, _)| a.0).dedup().collect_vec();
        (!columns.is_empty()).then_some(BlindSpot { columns, share: 1.0, cause: Cause::OneAtATime })
    }

    /// For each run, the points along an input that it speaks for.
    fn reaches(&self, column: usize) -> Vec<[usize; 2]> {
        let margin = self.margin(column);
        let reach = if self.inputs[column].law.levels().is_some() { 0.0 } else { BRIDGED };
        let point = |probability: f64| (probability.clamp(0.0, 1.0) * RASTER as f64).round() as usize;
        let of_run = |&row: &usize| {
            let [from, to] = margin.span(self.x[[row, column]]);
            let exists = is_present(self.conditions, column, self.x.row(row));
            if exists { [point(from - reach), point(to + reach)] } else { [0, 0] }
        };
        self.runs.iter().map(of_run).collect()
    }

    fn in_planes(&self, suspects: &[[usize; 2]]) -> Vec<BlindSpot> {
        let of_pair = |&[a, b]: &[usize; 2]| {
            let mut covered = Array2::from_elem((RASTER, RASTER), false);
            for (along, across) in self.reaches(a).into_iter().zip(self.reaches(b)).unique() {
                covered.slice_mut(s![along[0]..along[1], across[0]..across[1]]).fill(true);
            }
            // What either input lacks alone is a blind spot of its own.
            let reached = |lanes: ndarray::iter::Lanes<bool, _>| {
                lanes.into_iter().filter(|lane| lane.iter().any(|&covered| covered)).count()
            };
            let open = reached(covered.rows()) * reached(covered.columns()) - covered.iter().filter(|&&at| at).count();
            let share = open as f64 / covered.len() as f64;
            (share > LEAST_AREA).then(|| BlindSpot { columns: vec![a, b], share, cause: Cause::Combinations })
        };
        let apart = suspects.iter().filter(|[a, b]| !self.unit(*a).group.columns.contains(b));
        apart.unique().take(MAX_PLANES).collect_vec().into_par_iter().filter_map(of_pair).collect()
    }
}
