//! Narrows each jump to the gap between runs in which it lies, as more rows come in.

use itertools::Itertools;

use crate::{
    basis::Break,
    fitting::expansion::{
        settings::REFINEMENT,
        state::{Snapshot, State},
        workspace::Workspace,
    },
    fitting::sample::Sample,
};

/// Jumps that every position lies before, and past.
const NOT_YET: Break = Break::Jump { from: 1e300, to: 1.5e300 };
const ALREADY: Break = Break::Jump { from: -1e300, to: -0.5e300 };

/// Moves the jumps of the sample's axes to where a state best explains the leading rows.
pub(super) fn narrow(Workspace { sample, basis, .. }: &mut Workspace, state: &State, rows: usize) {
    let snapshot = Snapshot::new(state, basis);
    for input in snapshot.form.used_inputs() {
        for (index, feature) in sample.axes[input].breaks.clone().into_iter().enumerate() {
            let Break::Jump { from, to } = feature else { continue };
            let near = rows_near(sample.positions(input), rows, from, to);
            let [before, past] = [NOT_YET, ALREADY].map(|trial| {
                sample.axes[input].breaks[index] = trial;
                squared_errors(sample, &snapshot, &near)
            });
            let positions = near.iter().map(|&row| sample.positions(input)[row]).collect_vec();
            sample.axes[input].breaks[index] = best_gap(&positions, &before, &past).unwrap_or(feature);
        }
    }
}

/// Among the leading rows, in the order of their positions.
fn rows_near(positions: &[f64], rows: usize, from: f64, to: f64) -> Vec<usize> {
    let margin = REFINEMENT.jump_reach * (to - from);
    let near = (0..rows).filter(|&row| (from - margin..=to + margin).contains(&positions[row]));
    near.sorted_by(|&a, &b| positions[a].total_cmp(&positions[b])).take(REFINEMENT.jump_rows).collect()
}

fn squared_errors(sample: &Sample, Snapshot { form, parameters, .. }: &Snapshot, rows: &[usize]) -> Vec<f64> {
    let values = form.values(parameters, &sample.locate(rows.iter().copied(), &form.used_inputs()));
    rows.iter().zip(values).map(|(&row, value)| (sample.y[row] - value).powi(2)).collect()
}

/// The jump between two neighbours with the least error, given each row's if it lies `before` the jump or `past` it.
fn best_gap(positions: &[f64], before: &[f64], past: &[f64]) -> Option<Break> {
    let mut excess = 0.0;
    let mut gaps = Vec::new();
    for (k, (&from, &to)) in positions.iter().tuple_windows().enumerate() {
        excess += before[k] - past[k];
        if from < to {
            gaps.push((Break::Jump { from, to }, excess));
        }
    }
    gaps.into_iter().min_by(|(_, a), (_, b)| f64::total_cmp(a, b)).map(|(jump, _)| jump)
}
