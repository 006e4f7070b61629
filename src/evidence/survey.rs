//! What each output's model is told about its runs: which rows it has, why the others failed, and what they leave open.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::Axis;

use crate::{
    input::{Partition, coverage::Coverage, failures, rows::RowHashes, runs::Runs},
    model::setting::Setting,
};

/// One setting for each output. Neighbours that have the same runs share theirs.
pub(super) fn settings(runs: &Runs, partition: &Partition, has_units: bool) -> Vec<Arc<Setting>> {
    let recurring = if has_units { None } else { runs.recurring_scenarios() };
    let hashes = RowHashes::new(runs.x.view());
    let mut settings = Vec::new();
    for (rows, outputs) in &(0..runs.outputs.len()).chunk_by(|&output| runs.succeeded(output)) {
        let setting = Arc::new(setting(runs, partition, &hashes, recurring, &rows));
        settings.extend(outputs.map(|_| setting.clone()));
    }
    settings
}

/// The setting of an output that has values in these rows.
fn setting(
    runs: &Runs,
    partition: &Partition,
    hashes: &RowHashes,
    recurring: Option<(usize, usize)>,
    rows: &[usize],
) -> Setting {
    let Runs { x, inputs, conditions, .. } = runs;
    let mut failed = vec![true; x.nrows()];
    for &row in rows {
        failed[row] = false;
    }
    let failed_rows = runs.kept.iter().zip(&failed).filter(|(_, failed)| **failed).map(|(&place, _)| place);
    let failure_drivers = failures::drivers(x.view(), inputs, &failed);

    // Runs leave combinations out where columns move together, or where they fail together.
    let tied = partition.ignored.iter().map(|link| link.columns);
    let suspects = tied.chain(failure_drivers.iter().copied().sorted().array_combinations()).collect_vec();
    let coverage = Coverage { hashes, x: x.view(), inputs, conditions, units: &partition.units, runs: rows };
    let unseen_levels = |(column, input): (usize, &crate::Input)| match input.law.levels() {
        Some(_) => input.unseen_levels(&x.column(column).select(Axis(0), rows).to_vec()),
        None => Vec::new(),
    };
    Setting {
        inputs: inputs.clone(),
        units: partition.units.clone(),
        unseen_levels: inputs.iter().enumerate().map(unseen_levels).collect(),
        constant_inputs: x
            .columns()
            .into_iter()
            .positions(|column| rows.iter().map(|&row| column[row]).all_equal())
            .collect(),
        ignored_dependence: partition.ignored.iter().map(|link| link.describe(inputs)).collect(),
        rows: rows.len(),
        dropped_rows: failed_rows.merge(runs.incomplete.iter().copied()).collect(),
        recurring,
        held_out_units: rows.iter().map(|&row| runs.held_out[row]).unique().count(),
        conditions: conditions.clone(),
        blanks: runs.blanks.clone(),
        blind_spots: coverage.blind_spots(&suspects),
        failure_drivers,
        likely_outputs: partition.likely_outputs.clone(),
    }
}
