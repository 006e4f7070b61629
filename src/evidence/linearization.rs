//! The linear regression that stands for a state near its present coefficients: which coefficients
//! take part, and their features.

use itertools::Itertools;
use ndarray::Array2;
use rayon::prelude::*;

use super::{
    regression::{Design, Normal, System},
    sample::Sample,
    state::{Basis, Layout, PRODUCTS, Role, State},
};
use crate::{
    Monitor, Result,
    model::expansion::{Points, harmonics, profile},
};

/// A coefficient takes part if the data could remove this share of its prior variance.
const LEAST_STRENGTH: f64 = 0.01;
/// Rows whose features are held at a time, and rows on which a multiplier's size is judged.
const BATCH: usize = 1024;
const PROBE: usize = 128;

/// A block, and one of its coefficients.
pub(super) type Column = (usize, usize);

pub(super) struct Linearization<'a> {
    sample: &'a Sample,
    basis: &'a Basis,
    roles: Vec<Role>,
    pub(super) layout: Layout,
    pub(super) parameters: Vec<f64>,
    pub(super) wanted: Vec<bool>,
    /// Block by block. The first `linear` are those outside the components.
    pub(super) columns: Vec<Column>,
    pub(super) linear: usize,
    /// The present value of each column that belongs to a component, and zero for the others.
    pub(super) origin: Vec<f64>,
}

/// The derivative of f in the value of each block's function, and each component's phase.
struct Multipliers {
    blocks: Vec<Option<Vec<f64>>>,
    phases: Vec<Vec<f64>>,
}

/// Scaling one factor, or all the phases, can be undone by the profile. Holding the largest
/// coefficient of each fixes that freedom.
fn anchors(state: &State, basis: &Basis) -> Vec<Column> {
    let candidates =
        state.blocks.iter().enumerate().filter(|(_, block)| block.role.is_inner()).flat_map(|(position, block)| {
            let gauge = (block.role.part(), block.role.input().filter(|_| matches!(block.role, Role::Factor { .. })));
            let squares = &basis.dictionary(block.role.input().expect("a curve")).squares;
            let sizes = block.values.iter().zip(squares).map(|(value, square)| value * value * square).enumerate();
            sizes.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(coefficient, size)| (gauge, (size, (position, coefficient))))
        });
    candidates.into_grouping_map().max_by(|_, a, b| a.0.total_cmp(&b.0)).into_values().map(|anchor| anchor.1).collect()
}

impl<'a> Linearization<'a> {
    /// Chooses at most `limit` columns and zeroes the state's other free coefficients. Curves inside
    /// components are free only if `moves_curves`.
    pub(super) fn new(
        sample: &'a Sample,
        basis: &'a Basis,
        state: &mut State,
        rows: usize,
        limit: usize,
        moves_curves: bool,
    ) -> Self {
        let (layout, roles) = (state.layout(basis, &[]), state.blocks.iter().map(|block| block.role).collect());
        let mut wanted = vec![false; basis.axes.len()];
        basis.inputs().into_iter().for_each(|input| wanted[input] = true);
        let parameters = layout.parameters_of(basis, state);
        let mut this = Self {
            sample,
            basis,
            roles,
            layout,
            parameters,
            wanted,
            columns: Vec::new(),
            linear: 0,
            origin: Vec::new(),
        };
        let (probe, anchors) =
            (this.multipliers(&sample.points(0..rows.min(PROBE), &this.wanted)), anchors(state, basis));
        let (mut ranked, least) = (Vec::new(), LEAST_STRENGTH * state.surprise / rows as f64);
        for (position, block) in
            state.blocks.iter_mut().enumerate().filter(|(_, block)| moves_curves || !block.role.is_inner())
        {
            let square =
                |values: &Vec<f64>| values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64;
            let size = probe.blocks[position].as_ref().map_or(1.0, square);
            let squares = block.role.input().map(|input| &basis.dictionary(input).squares);
            let centred = matches!(block.role, Role::Main { .. } | Role::Phase { .. });
            block.determined.fill(0.0);
            for coefficient in (usize::from(centred)..block.values.len()).filter(|&k| !anchors.contains(&(position, k)))
            {
                let value = std::mem::take(&mut block.values[coefficient]);
                if position != PRODUCTS || state.uses_products {
                    let variance =
                        block.prior.variance(coefficient).max(if position == PRODUCTS { 0.0 } else { value * value });
                    let strength = size * variance * squares.map_or(1.0, |squares| squares[coefficient]);
                    ranked.extend((strength > least || position == 0).then_some((
                        strength,
                        (position, coefficient),
                        value,
                    )));
                }
            }
        }
        if ranked.len() > limit {
            ranked.select_nth_unstable_by(limit, |a, b| b.0.total_cmp(&a.0));
            ranked.truncate(limit);
        }
        ranked.sort_unstable_by_key(|entry| (this.roles[entry.1.0].part().is_some(), entry.1));
        this.linear = ranked.partition_point(|entry| this.roles[entry.1.0].part().is_none());
        for (_, (block, coefficient), value) in ranked {
            let block_state = &mut state.blocks[block];
            (block_state.values[coefficient], block_state.determined[coefficient]) = (value, f64::MIN_POSITIVE);
            this.columns.push((block, coefficient));
            this.origin.push(if block_state.role.part().is_some() { value } else { 0.0 });
        }
        this.layout = state.layout(basis, &state.live_products());
        this.layout.form.trim_shapes(&[]);
        this.parameters = this.layout.parameters_of(basis, state);
        this
    }

    fn multipliers(&self, at: &Points) -> Multipliers {
        let (form, mut blocks, mut phases) = (&self.layout.form, vec![None; self.roles.len()], Vec::new());
        let times = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).collect_vec();
        for (index, part) in form.components.iter().enumerate() {
            let [amplitude, phase] = form.amplitude_and_phase(part, &self.parameters, at);
            let (mut before, slope): (Vec<_>, Vec<_>) =
                phase.iter().map(|&u| profile(&self.parameters[part.profile.clone()], u)).unzip();
            let trace = |curve| form.trace(curve, &self.parameters, &at.stencils[curve.input]).collect_vec();
            let factors = part.factors.iter().map(trace).collect_vec();
            let mut after = vec![vec![1.0; at.count]];
            factors.iter().rev().for_each(|factor| after.push(times(factor, &after[after.len() - 1])));
            let mut factors = factors.iter().zip(after.iter().rev().skip(1));
            for (role, multiplier) in self.roles.iter().zip(&mut blocks).filter(|(role, _)| role.part() == Some(index))
            {
                *multiplier = Some(match role {
                    Role::Phase { .. } => times(&amplitude, &slope),
                    Role::Factor { .. } => {
                        let (own, after) = factors.next().expect("one curve a block");
                        let others = times(&before, after);
                        before = times(&before, own);
                        others
                    }
                    _ => amplitude.clone(),
                });
            }
            phases.push(phase);
        }
        Multipliers { blocks, phases }
    }

    /// The features at some rows, and their response less what the components' curvature adds.
    pub(super) fn design(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Design {
        let (at, form) = (self.sample.points(rows.clone(), &self.wanted), &self.layout.form);
        let (multipliers, tables) = (self.multipliers(&at), form.tables(&at));
        let waves = multipliers.phases.iter().zip(&form.components).map(|(phase, part)| {
            let mut table = Array2::ones((part.profile.len(), at.count));
            for (point, &phase) in phase.iter().enumerate() {
                harmonics(phase, part.profile.len() / 2, |k, cosine, sine| {
                    (table[[2 * k - 1, point]], table[[2 * k, point]]) = (cosine, sine)
                });
            }
            table
        });
        let (waves, mut products) = (waves.collect_vec(), form.products.iter());
        let mut features = Array2::ones((self.columns.len(), at.count));
        for (&(block, coefficient), mut feature) in self.columns.iter().zip(features.rows_mut()) {
            if let Role::Profile { part } = self.roles[block] {
                feature.assign(&waves[part].row(coefficient));
            }
            let values = feature.into_slice().expect("row-major");
            if let Some(input) = self.roles[block].input() {
                let (axis, atom) = (&form.axes[input], self.basis.dictionary(input).atoms.row(coefficient));
                let atom = atom.to_slice().expect("row-major");
                values.iter_mut().zip(&at.stencils[input]).for_each(|(value, at)| *value = axis.value(atom, at));
            } else if block == PRODUCTS {
                tables.fill(products.next().expect("one product a column"), values);
            }
            if let Some(multiplier) = &multipliers.blocks[block] {
                values.iter_mut().zip(multiplier).for_each(|(value, multiplier)| *value *= multiplier);
            }
        }
        let mut present = vec![0.0; at.count];
        form.add_components(&self.parameters, &at, &mut present);
        let linear = crate::linalg::combine(features.view(), &self.origin);
        let response =
            itertools::izip!(rows, present, linear).map(|(row, present, linear)| self.sample.y[row] - present + linear);
        Design { features, response: response.collect() }
    }

    /// The regression on the leading rows, and the design of the first batch of them.
    pub(super) fn system(&self, rows: usize, monitor: &Monitor) -> Result<(System, Option<Design>)> {
        let columns = self.columns.len();
        if 4 * columns >= 3 * rows {
            return Ok((System::Dual(self.design(0..rows)), None));
        }
        let first = self.design(0..rows.min(BATCH));
        // Sums are kept in parts whose number depends on the sizes alone.
        let parts = (rows / (2 * BATCH)).min((1 << 24) / (columns * columns)).clamp(1, 32);
        let part = |part: usize| {
            let mut sum: Option<Normal> = None;
            for start in (part * BATCH..rows).step_by(parts * BATCH) {
                monitor.check()?;
                let normal = if start == 0 {
                    Normal::new(&first)
                } else {
                    Normal::new(&self.design(start..rows.min(start + BATCH)))
                };
                sum = sum.into_iter().chain([normal]).reduce(Normal::merge);
            }
            Ok(sum)
        };
        let sums: Vec<_> = (0..parts).into_par_iter().map(part).collect::<Result<_>>()?;
        Ok((System::Primal(sums.into_iter().flatten().reduce(Normal::merge).expect("at least one row")), Some(first)))
    }
}
