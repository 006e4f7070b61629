//! Blind spots that no single input shows: combinations that the runs avoid.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::{Array1, Array2, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::{BRIDGED, BlindSpot, Cause, Coverage, LEAST_AREA, blind_share};
use crate::{
    data::{FALSE_ALARM, MAX_FACTOR_LEVELS, conditions::is_present},
    linalg::{eigh, gram},
};

/// The plane of two inputs is inspected at this many points along each, for up to [`MAX_PLANES`] pairs.
const RASTER: usize = 40;
const MAX_PLANES: usize = 500;
/// The probability beyond an oblique bound is estimated from this many draws.
const DRAWS: usize = 2000;
/// Such a bound is reported if it leaves out this many times as much as any other blind spot.
const LEAST_EXCESS: f64 = 1.25;

/// A column that has one base value in many runs.
struct SweptColumn {
    column: usize,
    /// For each run, whether the column is away from that value.
    departs: Vec<bool>,
    share: f64,
}

/// An input of many values, on the scale of its law.
struct RankedColumn {
    column: usize,
    distinct_values: usize,
    /// For each run, the distribution function less 1/2.
    ranks: Vec<f64>,
}

impl Coverage<'_, '_> {
    pub(super) fn add_joint_spots(&self, suspects: &[[usize; 2]], spots: &mut Vec<BlindSpot>) {
        let sweeps: Vec<_> = (0..self.inputs.len()).into_par_iter().filter_map(|column| self.sweep(column)).collect();
        if let Some(spot) = self.one_at_a_time(&sweeps) {
            return spots.push(spot);
        }
        // Under a continuous law, a repeated base value can only come from the design.
        let swept = sweeps.iter().map(|sweep| sweep.column).filter(|&column| self.is_continuous(column));
        spots.extend(self.in_planes(&suspects.iter().copied().chain(swept.array_combinations()).collect_vec()));
        if !suspects.is_empty() || (0..self.inputs.len()).any(|column| !self.is_observed(column)) {
            let largest = blind_share(spots);
            spots.extend(self.beyond_a_bound().filter(|spot| spot.share > LEAST_EXCESS * largest));
        }
    }

    fn are_apart(&self, a: usize, b: usize) -> bool {
        !self.variable(a).group.columns.contains(&b)
    }

    fn sweep(&self, column: usize) -> Option<SweptColumn> {
        let values = self.runs.iter().map(|&row| self.x[[row, column]]).collect_vec();
        // A base value has a third of the runs or more, so it is one of their quartiles.
        let mut sorted = values.clone();
        let candidates = [1, 2, 3].map(|k| {
            let (_, &mut quartile, _) = sorted.select_nth_unstable_by(k * values.len() / 4, f64::total_cmp);
            quartile
        });
        let counts = candidates.map(|base| (values.iter().filter(|&&value| value == base).count(), base));
        let (count, base) = counts.into_iter().max_by_key(|(count, _)| *count)?;
        // Under the table's own law, a single other value is a rare event and no sweep.
        let is_swept = !self.is_observed(column) || !values.iter().filter(|&&value| value != base).all_equal();
        (3 * count >= values.len() && count < values.len() && is_swept).then(|| SweptColumn {
            column,
            departs: values.iter().map(|&value| value != base).collect(),
            share: 1.0 - count as f64 / values.len() as f64,
        })
    }

    /// Finds inputs that never leave their base values together. Such runs cannot show an interaction between them.
    fn one_at_a_time(&self, sweeps: &[SweptColumn]) -> Option<BlindSpot> {
        if sweeps.len() < 2 {
            return None;
        }
        // Columns that are mostly zero may never meet by chance. They are seldom moved with all else held, and some
        // of them do meet.
        let is_deliberate = |sweep: &&SweptColumn| {
            self.is_continuous(sweep.column) || self.hashes.lines(sweep.column).share > sweep.share / 2.0
        };
        let deliberate = sweeps.iter().filter(is_deliberate).collect_vec();
        let pairs = deliberate.into_iter().array_combinations().filter(|[a, b]| self.are_apart(a.column, b.column));
        let (meeting, avoiding): (Vec<_>, Vec<_>) =
            pairs.partition(|[a, b]| a.departs.iter().zip(&b.departs).any(|(a, b)| *a && *b));
        let expected_meetings: f64 = avoiding.iter().map(|[a, b]| a.share * b.share * self.runs.len() as f64).sum();
        let choices = avoiding.len() as f64 * (meeting.len() as f64 / avoiding.len() as f64).ln_1p();
        let is_design = meeting.is_empty() || expected_meetings > choices - FALSE_ALARM.ln();
        let columns = avoiding.iter().flatten().map(|sweep| sweep.column).sorted().dedup().collect_vec();
        (is_design && !columns.is_empty()).then_some(BlindSpot { columns, share: 1.0, cause: Cause::OneAtATime })
    }

    /// The part of the laws that lies beyond all the runs in an oblique direction, as a constraint on a sum leaves.
    /// The directions tried are that in which the runs are displaced, and that in which they are thinnest.
    fn beyond_a_bound(&self) -> Option<BlindSpot> {
        let ranks = |column: usize| {
            let is_alone = self.variable(column).group.columns.len() == 1 && self.inputs[column].law.levels().is_none();
            let distinct_values =
                is_alone.then(|| self.visited(column).values.len()).filter(|&count| count > MAX_FACTOR_LEVELS)?;
            let margin = self.margin(column);
            let centred = |&row: &usize| margin.span(self.x[[row, column]]).iter().sum::<f64>() / 2.0 - 0.5;
            Some(RankedColumn { column, distinct_values, ranks: self.runs.iter().map(centred).collect() })
        };
        let ranked: Vec<_> = (0..self.inputs.len()).into_par_iter().filter_map(ranks).collect();
        if ranked.len() < 2 {
            return None;
        }
        let columns = ranked.iter().map(|input| input.column).collect_vec();
        // Runs that share most of their values are one draw.
        let draws = ranked.iter().map(|input| input.distinct_values).min()? as f64;
        let ranks = ranked.into_iter().map(|input| input.ranks).concat();
        let ranks = Array2::from_shape_vec((columns.len(), self.runs.len()), ranks).expect("one rank a run");

        let displacement = ranks.mean_axis(Axis(1))?;
        let outer = &displacement * &displacement.view().insert_axis(Axis(1));
        let covariance = gram(ranks.view()) / self.runs.len() as f64 - outer;
        let (_, axes) = eigh(covariance.view()).ok()?;
        let thinnest = axes.row(0).to_owned();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let sample = Array2::from_shape_simple_fn((columns.len(), DRAWS), || rng.random::<f64>() - 0.5);
        let beyond = |direction: Array1<f64>| {
            let (low, high) = direction.dot(&ranks).into_iter().minmax().into_option()?;
            let outside = direction.dot(&sample).into_iter().filter(|place| !(low..=high).contains(place)).count();
            Some((outside as f64 / DRAWS as f64, direction.abs()))
        };
        let (share, weights) =
            [displacement, thinnest].into_iter().filter_map(beyond).max_by(|(a, _), (b, _)| a.total_cmp(b))?;

        // By Sauer's lemma, hyperplanes can split the runs in about draws^columns ways.
        let is_unlikely = draws * (-share).ln_1p() + columns.len() as f64 * draws.ln() < FALSE_ALARM.ln();
        let heaviest = weights.fold(0.0, |heaviest: f64, &weight| heaviest.max(weight));
        let involved = columns.into_iter().zip(weights).filter(|(_, weight)| *weight > heaviest / 3.0);
        let columns = involved.map(|(column, _)| column).collect_vec();
        (share > LEAST_AREA && is_unlikely && columns.len() > 1).then_some(BlindSpot {
            columns,
            share,
            cause: Cause::Combinations,
        })
    }

    /// For each run, the points along an input that it covers.
    fn reaches(&self, column: usize) -> Vec<[u8; 2]> {
        let margin = self.margin(column);
        let reach = if self.inputs[column].law.levels().is_some() { 0.0 } else { BRIDGED };
        let point = |probability: f64| (probability.clamp(0.0, 1.0) * RASTER as f64).round() as u8;
        let of_run = |&row: &usize| {
            let [from, to] = margin.span(self.x[[row, column]]);
            let exists = is_present(self.conditions, column, self.x.row(row));
            if exists { [point(from - reach), point(to + reach)] } else { [0, 0] }
        };
        self.runs.iter().map(of_run).collect()
    }

    fn in_planes(&self, suspects: &[[usize; 2]]) -> Vec<BlindSpot> {
        let are_independent = |a: usize, b: usize| self.are_apart(a, b) || self.variable(a).group.independent;
        let apart = suspects.iter().filter(|[a, b]| are_independent(*a, *b)).unique().take(MAX_PLANES).collect_vec();
        let columns = apart.iter().copied().flatten().copied().unique().collect_vec();
        let reaches: BTreeMap<_, _> = columns.into_par_iter().map(|column| (column, self.reaches(column))).collect();
        let of_pair = |&[a, b]: &[usize; 2]| {
            let mut covered = Array2::from_elem((RASTER, RASTER), false);
            for (along, across) in reaches[&a].iter().zip(&reaches[&b]).unique() {
                let [top, bottom] = along.map(usize::from);
                let [left, right] = across.map(usize::from);
                covered.slice_mut(s![top..bottom, left..right]).fill(true);
            }
            // What either input lacks alone is a blind spot of its own.
            let reached = |lanes: ndarray::iter::Lanes<bool, _>| {
                lanes.into_iter().filter(|lane| lane.iter().any(|&covered| covered)).count()
            };
            let open = reached(covered.rows()) * reached(covered.columns()) - covered.iter().filter(|&&at| at).count();
            let share = open as f64 / covered.len() as f64;
            (share > LEAST_AREA).then(|| BlindSpot { columns: vec![a, b], share, cause: Cause::Combinations })
        };
        apart.into_par_iter().filter_map(of_pair).collect()
    }
}
