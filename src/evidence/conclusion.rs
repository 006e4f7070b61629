//! From a converged search to a fitted output: unsupported parts dropped, posterior draws, and
//! errors on rows left out.

use itertools::Itertools;
use ndarray::Array2;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    pool::term_of,
    search::Search,
    state::{PRODUCTS, Role},
    tune,
};
use crate::{
    Monitor, Result,
    model::expansion::{Expansion, Product},
};

const DRAWS: usize = 64;
/// Errors on rows left out are taken over whole units, up to about this many rows.
const CHECKED_ROWS: usize = 5000;
const MAX_UNIT_ROWS: usize = 2000;

/// Everything is in the table's order of rows and columns, and in units of the standardised response.
pub(super) struct Conclusion {
    pub(super) expansion: Expansion,
    pub(super) span: Vec<Product>,
    pub(super) noise: f64,
    /// Rows, each with its residual when its unit is left out.
    pub(super) left_out: Vec<(usize, f64)>,
    /// The mean square of those residuals, with the components' departure from linearity.
    pub(super) error: f64,
    /// The nats by which the fit beats a constant.
    pub(super) gain: f64,
    pub(super) freedom: f64,
    pub(super) choices: f64,
}

impl Search {
    /// Removes the curves and terms whose coefficients the data barely determine.
    fn drop_unsupported(&mut self) {
        let least = tune("DROP", 0.6);
        let pool = self.state.pool.clone();
        let products = &mut self.state.blocks[PRODUCTS];
        let freedoms = pool.products.iter().map(term_of).zip(products.determined.iter().copied()).into_grouping_map().sum();
        products.prior.silence(|product| freedoms[&term_of(&pool.products[product])] < tune("DROPT", 0.1));
        self.state.blocks.retain(|block| match block.role {
            Role::Main { .. } => block.freedom() >= least,
            _ => true,
        });
        for block in self.state.blocks.iter_mut().filter(|block| block.role.is_inner() && block.freedom() < least) {
            // An anchor, which is not zero and yet not determined, stays.
            let anchored = |k: usize| block.determined[k] == 0.0 && block.values[k] != 0.0;
            if !(1..block.values.len()).any(anchored) {
                block.prior.silence(|coefficient| coefficient > 0);
                block.values[1..].fill(0.0);
            }
        }
    }

    /// `units` labels each row of the table.
    pub(super) fn conclude(&self, units: &[usize], seed: u64, monitor: &Monitor) -> Result<Conclusion> {
        let (mut search, rows) = (self.clone(), self.sample.len());
        search.drop_unsupported();
        let (ascent, mut state) = (search.ascent(rows, monitor), search.state.clone());
        let (mut linear, mut posterior, mut ratio) = ascent.step(&mut state, true)?;
        for _ in 0..6 {
            if ratio > 1.05 {
                (linear, posterior, ratio) = ascent.step(&mut state, true)?;
            }
        }

        let mut members = (0..rows).into_group_map_by(|&row| units[self.sample.rows[row]]).into_values().sorted().collect_vec();
        let mut count = 0;
        members.retain_mut(|unit| {
            unit.truncate(MAX_UNIT_ROWS);
            count += unit.len();
            count - unit.len() < CHECKED_ROWS
        });
        let checked = members.concat();
        let residuals = posterior.left_out(&linear.design(checked.iter().copied()), &members.iter().map(Vec::as_slice).collect_vec());
        let error = residuals.iter().map(|residual| residual * residual).sum::<f64>() / residuals.len() as f64 * ratio;
        let left_out = checked.iter().map(|&row| self.sample.rows[row]).zip(residuals).collect();

        let parameters = linear.layout.parameters_of(&self.basis, &state);
        let mut deviations = Array2::zeros((DRAWS, parameters.len()));
        let draws = posterior.deviations(DRAWS, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut values = state.blocks.iter().map(|block| vec![0.0; block.values.len()]).collect_vec();
        for (draw, mut deviation) in draws.rows().into_iter().zip(deviations.rows_mut()) {
            linear.columns.iter().zip(draw).for_each(|(&(block, coefficient), &value)| values[block][coefficient] = value);
            let blocks = state.blocks.iter().zip(&values).map(|(block, values)| (block.role, &values[..]));
            deviation.iter_mut().zip(linear.layout.parameters(&self.basis, blocks)).for_each(|(slot, value)| *slot = value as f32);
        }

        let (mut form, mut span) = (linear.layout.form, if state.parts() > 0 { self.span.clone() } else { Vec::new() });
        form.shapes.clone_from(&self.basis.shapes);
        form.trim_shapes(&span);
        form.renumber(&self.sample.columns);
        span.iter_mut().flatten().for_each(|part| part.0 = self.sample.columns[part.0]);
        span.iter_mut().for_each(|product| product.sort_unstable());
        let square = self.sample.y.iter().map(|y| y * y).sum::<f64>() / rows as f64;
        let gain = state.score + rows as f64 * (1.0 + square.ln()) / 2.0;
        let freedom = posterior.determined.iter().sum();
        Ok(Conclusion { expansion: Expansion { form, parameters, deviations }, span, noise: state.noise, left_out, error, gain, freedom, choices: posterior.evidence - state.score })
    }
}
