//! Deals a sample's units into folds. Each fold in turn takes no part in a fit, which then predicts it.

use itertools::Itertools;
use rand::{SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    sample::{Sample, pick},
    settings::FOLDS,
    study::Response,
};
use crate::data::runs::MIN_ROWS;

/// Rows of the sample, ascending.
#[derive(Clone)]
pub(super) struct Fold {
    pub(super) training: Vec<usize>,
    pub(super) held_out: Vec<usize>,
    /// The leading ones of those held out, which are predicted.
    pub(super) checked: Vec<usize>,
}

#[derive(Clone)]
pub(super) struct Folds {
    /// Each row's unit, numbered as they first appear.
    pub(super) units: Vec<usize>,
    /// Only as many as it takes to measure the error.
    pub(super) folds: Vec<Fold>,
}

impl Folds {
    /// So many, unless the table is too short for that, or so long that smaller ones will do. Only the leading
    /// rows that the kernels have `seen` are checked.
    pub(super) fn new(sample: &Sample, response: &Response, count: usize, seen: usize) -> Self {
        let runs = response.runs;
        // Named units that are copies of each other have left too few.
        let are_enough = sample.rows.iter().map(|&run| runs.held_out[run]).unique().nth(MIN_ROWS - 1).is_some();
        let labels = pick(if are_enough { &runs.held_out } else { &runs.cells }, &sample.rows).into_iter();
        let mut members = labels.zip(0..).into_group_map().into_values().sorted().collect_vec();
        let mut units = vec![0; sample.len()];
        for (unit, rows) in members.iter().enumerate() {
            for &row in rows {
                units[row] = unit;
            }
        }
        let enough = (sample.len() / FOLDS.checked_units).max(FOLDS.least);
        let count = if sample.len() > FOLDS.cheap_rows { count.min(enough) } else { count };
        let count = count.max(members.len().min(seen) / FOLDS.checked_rows).min(members.len());

        // Units of like response go to different folds, so that each fold has its share of the extremes.
        let level = |rows: &[usize]| rows.iter().map(|&row| sample.y[row]).sum::<f64>() / rows.len() as f64;
        members.sort_by(|a, b| level(a).total_cmp(&level(b)));
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(response.options.seed);
        let mut order = (0..count).collect_vec();
        let mut fold_of = vec![0; members.len()];
        for alike in members.chunks(count) {
            order.shuffle(&mut rng);
            for (rows, &fold) in alike.iter().zip(&order) {
                fold_of[units[rows[0]]] = fold;
            }
        }

        let needed = (FOLDS.checked_units * count).div_ceil(members.len().min(seen)).min(count);
        let fold = |fold: usize| {
            let (held_out, training): (Vec<_>, Vec<_>) =
                (0..sample.len()).partition(|&row| fold_of[units[row]] == fold);
            let checked =
                held_out.iter().copied().filter(|&row| row < seen).take(FOLDS.checked_rows / needed).collect();
            Fold { training, held_out, checked }
        };
        // Only on a very long table of very unequal units can a fold have no row to check.
        let is_usable = |fold: &Fold| !fold.checked.is_empty();
        let folds = (0..count).map(fold).filter(is_usable).take(needed).collect();
        Self { units, folds }
    }

    pub(super) fn count_units(&self) -> usize {
        self.units.iter().max().map_or(0, |last| last + 1)
    }

    /// Whether every row is held out in some fold.
    pub(super) fn are_complete(&self) -> bool {
        self.folds.iter().map(|fold| fold.held_out.len()).sum::<usize>() == self.units.len()
    }
}
