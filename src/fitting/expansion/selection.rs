//! Which of a state's coefficients take part in a step, as the columns of its regression.

use itertools::Itertools;

use super::{
    basis::Basis,
    dictionary::CONSTANT,
    linearization::Multipliers,
    settings::SELECTION,
    state::{Block, Role, Snapshot, State},
    workspace::Workspace,
};

/// One of a state's coefficients.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Coefficient {
    pub(super) block: usize,
    pub(super) index: usize,
}

pub(super) struct Selection {
    /// Block by block, with those outside the components first.
    pub(super) columns: Vec<Coefficient>,
    /// Those that are too weak, which become zero. All others stay as they are.
    dropped: Vec<Coefficient>,
    /// The blocks that the step fits.
    blocks: Vec<usize>,
}

/// The most coefficients that a regression on this many rows may have.
pub(super) fn column_limit(rows: usize) -> usize {
    (SELECTION.columns_per_row * rows).clamp(SELECTION.least_columns, SELECTION.max_columns)
}

/// Scaling one factor, or all of a component's phases, can be undone by the profile. Holding the largest coefficient
/// of each such set fixed removes that ambiguity.
fn anchors(state: &State, basis: &Basis) -> Vec<Coefficient> {
    let mut candidates = Vec::new();
    for (position, block) in state.blocks.iter().enumerate() {
        let (set, input) = match block.role {
            Role::Factor { component, input } => ((component, Some(input)), input),
            Role::Phase { component, input } => ((component, None), input),
            _ => continue,
        };
        let sizes =
            block.values.iter().zip(&basis.dictionary(input).squares).map(|(value, square)| value * value * square);
        let (index, size) = sizes.enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b)).expect("a curve has atoms");
        candidates.push((set, (Coefficient { block: position, index }, size)));
    }
    let largest = candidates.into_iter().into_grouping_map().max_by(|_, (_, a), (_, b)| a.total_cmp(b));
    largest.into_values().map(|(coefficient, _)| coefficient).collect()
}

/// About the variance that a coefficient could add to f. `multiplier` is the mean square of its block's.
fn strength(block: &Block, index: usize, multiplier: f64, basis: &Basis) -> f64 {
    let variance = block.prior.variance(index);
    // Outside the products, a coefficient stays for as long as it is large, whatever its prior.
    let variance = if block.role == Role::Products { variance } else { variance.max(block.values[index].powi(2)) };
    multiplier * variance * block.role.input().map_or(1.0, |input| basis.dictionary(input).squares[index])
}

impl Selection {
    /// For a step on so many leading rows. Curves inside components take part only if `moves_curves`.
    pub(super) fn new(space: &Workspace, state: &State, rows: usize, moves_curves: bool) -> Self {
        let Workspace { sample, basis, .. } = space;
        let probe = sample.locate(0..rows.min(SELECTION.probe_rows), &basis.inputs());
        let snapshot = Snapshot::without_products(state, basis);
        let multipliers = Multipliers::new(&snapshot, &probe);
        let anchors = anchors(state, basis);
        let least_strength = SELECTION.least_contraction * state.predictive_variance / rows as f64;

        let blocks = state.blocks.iter().positions(|block| moves_curves || !block.role.is_inner()).collect_vec();
        let mut strong = Vec::new();
        let mut dropped = Vec::new();
        for &position in &blocks {
            let block = &state.blocks[position];
            let mean_square =
                |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64;
            let multiplier = multipliers.of(block.role).map_or(1.0, mean_square);
            // The intercept, or the profile, can do what the constant of a main effect or a phase would.
            let is_centred = matches!(block.role, Role::Main { .. } | Role::Phase { .. });
            let is_on = block.role != Role::Products || state.uses_products;
            for index in (0..block.values.len()).filter(|&index| !(is_centred && index == CONSTANT)) {
                let coefficient = Coefficient { block: position, index };
                if anchors.contains(&coefficient) {
                    continue;
                }
                match is_on.then(|| strength(block, index, multiplier, basis)) {
                    Some(strength) if strength > least_strength || block.role == Role::Intercept => {
                        strong.push((coefficient, strength))
                    }
                    _ => dropped.push(coefficient),
                }
            }
        }

        let limit = column_limit(rows);
        if strong.len() > limit {
            strong.select_nth_unstable_by(limit, |(_, a), (_, b)| b.total_cmp(a));
            dropped.extend(strong.drain(limit..).map(|(coefficient, _)| coefficient));
        }
        let mut columns = strong.into_iter().map(|(coefficient, _)| coefficient).collect_vec();
        columns.sort_unstable_by_key(|&column| (state.blocks[column.block].role.component().is_some(), column));
        Self { columns, dropped, blocks }
    }
}

impl State {
    /// Gets ready for the step that was selected.
    pub(super) fn restrict_to(&mut self, selection: &Selection) {
        for &block in &selection.blocks {
            self.blocks[block].contractions.fill(None);
        }
        for &Coefficient { block, index } in &selection.dropped {
            self.blocks[block].values[index] = 0.0;
        }
        for &Coefficient { block, index } in &selection.columns {
            self.blocks[block].contractions[index] = Some(0.0);
        }
    }

    pub(super) fn set_values(&mut self, coefficients: &[Coefficient], values: &[f64]) {
        for (&Coefficient { block, index }, &value) in coefficients.iter().zip(values) {
            self.blocks[block].values[index] = value;
        }
    }
}
