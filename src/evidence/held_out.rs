//! The rows on which a fit is checked, and their residuals when each one's whole unit is left out.

use itertools::Itertools;

use super::{linearization::Linearization, regression::Posterior};
use crate::{Monitor, Result};

/// Errors on rows left out are taken over up to about this many rows.
pub(super) const CHECKED_ROWS: usize = 5000;
/// A larger unit is read in batches of this size. Only its share of the checked rows is checked, and at least
/// [`LEAST_CHECKED`], so that many units get a turn.
const LARGE_UNIT: usize = 1000;
const LEAST_CHECKED: usize = 250;

/// Rows that are left out together.
pub(super) struct HeldOut {
    rows: Vec<usize>,
    /// How many of the leading ones are predicted.
    checked: usize,
}

/// Groups rows by their labels, and keeps the groups that begin first.
pub(super) fn checked_units(labels: impl ExactSizeIterator<Item = usize>) -> Vec<HeldOut> {
    let all_rows = labels.len();
    let mut units = Vec::new();
    let mut count = 0;
    for rows in labels.zip(0..).into_group_map().into_values().sorted() {
        if count >= CHECKED_ROWS {
            break;
        }
        let share = (rows.len() as f64 * CHECKED_ROWS as f64 / all_rows as f64) as usize;
        let checked = if rows.len() > LARGE_UNIT { share.clamp(LEAST_CHECKED, rows.len()) } else { rows.len() };
        count += checked;
        units.push(HeldOut { rows, checked });
    }
    units
}

/// Each checked row, ascending, with its residual.
pub(super) fn residuals(
    units: &[HeldOut],
    linear: &Linearization,
    posterior: &Posterior,
    monitor: &Monitor,
) -> Result<Vec<(usize, f64)>> {
    let design = |rows: &[usize]| linear.design(rows.iter().copied());
    // A regression is dual only on tables so short that all their rows are checked.
    let (large, small): (Vec<_>, Vec<_>) =
        units.iter().partition(|unit| unit.rows.len() > LARGE_UNIT && posterior.is_primal());
    let small = small.into_iter().map(|unit| unit.rows.as_slice()).collect_vec();
    let rows = small.concat();
    let mut residuals = Vec::new();
    if !rows.is_empty() {
        residuals.extend(rows.iter().copied().zip(posterior.left_out(&design(&rows), &small)));
    }
    for HeldOut { rows, checked } in large {
        let batches = rows.chunks(LARGE_UNIT).map(|batch| monitor.check().map(|()| design(batch)));
        let left_out = batches.process_results(|unit| posterior.left_out_large(unit, &design(&rows[..*checked])))?;
        residuals.extend(rows.iter().copied().zip(left_out));
    }
    residuals.sort_unstable_by_key(|(row, _)| *row);
    Ok(residuals)
}
