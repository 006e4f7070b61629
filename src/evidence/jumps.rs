//! Narrows each jump to the gap between runs in which it lies, as more rows come in.

use itertools::Itertools;

use super::{sample::Sample, state::Basis};
use crate::{input::axis::Break, model::expansion::Form};

/// A jump is sought this many of its widths to either side.
const REACH: f64 = 2.0;

/// Moves the jumps of `sample` and `basis` to where a fit best explains the leading rows.
pub(super) fn narrow(sample: &mut Sample, basis: &mut Basis, mut form: Form, parameters: &[f64], rows: usize) {
    let wanted = form.used_inputs();
    for input in (0..wanted.len()).filter(|&input| wanted[input]) {
        for (index, feature) in form.axes[input].breaks.clone().into_iter().enumerate() {
            let Break::Jump { from, to } = feature else { continue };
            let (positions, margin) = (sample.positions(input), REACH * (to - from));
            let near = (0..rows).filter(|&row| (from - margin..=to + margin).contains(&positions[row]));
            let near = near.sorted_by(|&a, &b| positions[a].total_cmp(&positions[b])).take(20_000).collect_vec();
            let at = sample.points(near.iter().copied(), &wanted);
            // The squared errors with every row before the jump, and with every row past it.
            let [before, past] = [1e300, -1e300].map(|far: f64| {
                form.axes[input].breaks[index] = Break::Jump { from: far, to: far + far.abs() / 2.0 };
                near.iter()
                    .zip(form.values(parameters, &at))
                    .map(|(&row, value)| (sample.y[row] - value).powi(2))
                    .collect_vec()
            });
            let mut excess = 0.0;
            let gaps = near.iter().tuple_windows().enumerate().map(|(k, (&low, &high))| {
                excess += before[k] - past[k];
                (excess, positions[low], positions[high])
            });
            let best = gaps.filter(|gap| gap.1 < gap.2).min_by(|a, b| a.0.total_cmp(&b.0));
            let feature = best.map_or(feature, |(_, from, to)| Break::Jump { from, to });
            for axes in [&mut form.axes, &mut sample.axes, &mut basis.axes] {
                axes[input].breaks[index] = feature;
            }
        }
    }
}
