//! The rows on which a fit is checked, and their residuals when each one's whole unit is left out.

use itertools::Itertools;

use super::ascent::Step;
use crate::{Monitor, Result, fitting::settings::VALIDATION};

/// Rows of the sample that are left out together.
pub(super) struct Unit {
    rows: Vec<usize>,
    /// How many of the leading ones are predicted.
    checked: usize,
}

/// Groups rows by their labels, and keeps the units that begin first.
pub(super) fn checked_units(labels: impl ExactSizeIterator<Item = usize>) -> Vec<Unit> {
    let all_rows = labels.len();
    let mut units = Vec::new();
    let mut count = 0;
    for rows in labels.zip(0..).into_group_map().into_values().sorted() {
        if count >= VALIDATION.checked_rows {
            break;
        }
        let share = (rows.len() as f64 * VALIDATION.checked_rows as f64 / all_rows as f64) as usize;
        let is_large = rows.len() > VALIDATION.large_unit;
        let checked = if is_large { share.clamp(VALIDATION.least_checked, rows.len()) } else { rows.len() };
        count += checked;
        units.push(Unit { rows, checked });
    }
    units
}

/// Each checked row, ascending, with its residual.
pub(super) fn residuals(units: &[Unit], step: &Step, monitor: &Monitor) -> Result<Vec<(usize, f64)>> {
    let Step { linearization, posterior, .. } = step;
    let design = |rows: &[usize]| linearization.design(rows.iter().copied());
    // A regression is dual only on tables so short that all their rows are checked.
    let (large, small): (Vec<_>, Vec<_>) =
        units.iter().partition(|unit| unit.rows.len() > VALIDATION.large_unit && posterior.is_primal());
    let small = small.into_iter().map(|unit| unit.rows.as_slice()).collect_vec();
    let rows = small.concat();
    let mut residuals = Vec::new();
    if !rows.is_empty() {
        residuals.extend(rows.iter().copied().zip(posterior.left_out(&design(&rows), &small)));
    }
    for Unit { rows, checked } in large {
        let batches = rows.chunks(VALIDATION.large_unit).map(|batch| monitor.check().map(|()| design(batch)));
        let left_out = batches.process_results(|unit| posterior.left_out_large(unit, &design(&rows[..*checked])))?;
        residuals.extend(rows.iter().copied().zip(left_out));
    }
    residuals.sort_unstable_by_key(|(row, _)| *row);
    Ok(residuals)
}
