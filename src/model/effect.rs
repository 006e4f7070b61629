//! One Hoeffding term as a function of its own inputs: each of its units centred, and all others averaged out.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, s};
use num_complex::Complex64;
use rayon::prelude::*;

use super::{
    MetaModel,
    expansion::{Expansion, Points},
    units::{split, unit_points, wave_coefficients, waves},
};
use crate::{
    Result,
    error::{check_limit, require},
    input::conditions::fill,
    linalg::{product, times},
};

const MAX_POINTS: usize = 1_000_000;
const BATCH: usize = 512;

/// A term's values, which average to zero over each of its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Effect {
    /// The posterior mean at each point.
    pub values: Array1<f64>,
    /// The posterior standard deviation at each point.
    pub std: Array1<f64>,
}

impl MetaModel {
    fn check_term(&self, term: &[usize]) -> Result<()> {
        let units = self.setting.units.len();
        let valid = !term.is_empty() && term.iter().all_unique() && term.iter().all(|&unit| unit < units);
        require!(valid, "term", "is {term:?}, but must list some of the {units} inputs, each once");
        Ok(())
    }

    /// Values at which to draw an input, given by its position in [`SobolIndices::names`](crate::SobolIndices::names):
    /// `count` numbers across its range, or its levels, or a group's distinct rows, with NaN for an input that does
    /// not apply. Points × columns.
    pub fn grid(&self, input: usize, count: usize) -> Result<Array2<f64>> {
        self.check_term(&[input])?;
        require!((2..=MAX_POINTS).contains(&count), "points", "is {count}, but must be between 2 and {MAX_POINTS}");
        let unit = &self.setting.units[input];
        let column = unit.group.columns[0];
        let values: Array1<f64> = match (&unit.joint, self.inputs()[column].law.levels()) {
            (Some((rows, _)), _) => {
                let conditions = self.setting.conditions_among(unit.group.columns.iter().copied());
                return Ok(fill(rows.view().into(), &conditions, |_, _| f64::NAN).into_owned());
            }
            (_, Some(levels)) => (0..levels.len())
                .filter(|level| !self.setting.unseen_levels[column].contains(level))
                .map(|level| level as f64)
                .collect(),
            _ => self.expansion.form.axes[column].grid(count).into(),
        };
        Ok(values.insert_axis(Axis(1)))
    }

    /// The term of the given inputs, which are positions in [`SobolIndices::names`](crate::SobolIndices::names).
    /// `x` has one row a point and holds those inputs' columns, in that order.
    pub fn effect(&self, term: &[usize], x: ArrayView2<f64>) -> Result<Effect> {
        self.check_term(term)?;
        check_limit("points of an effect", x.nrows() as u128, MAX_POINTS, "use a coarser grid")?;
        let (form, columns_of) = (&self.expansion.form, |unit: usize| &self.setting.units[unit].group.columns);
        let columns = term.iter().flat_map(|&unit| columns_of(unit)).copied().collect_vec();
        let x = self.setting.points(x.into(), columns.into_iter())?;
        let (units, entries) = split(form, &[], &self.setting.units);
        let piece_means =
            units.iter().map(|unit| times(unit.table(form, &unit.nodes).view(), &unit.weights)).collect_vec();
        let entries = entries
            .into_iter()
            .filter(|entry| term.iter().all(|unit| entry.pieces.iter().any(|piece| piece.0 == *unit)))
            .collect_vec();
        let draws = [vec![self.expansion.parameters.clone()], self.expansion.nudged()].concat();
        let coefficients =
            Array2::from_shape_fn((draws.len(), entries.len()), |(draw, k)| draws[draw][entries[k].parameter]);
        let wave_means = |parameters: &Vec<f64>| {
            units.iter().map(|unit| times(waves(form, parameters, &unit.nodes).view(), &unit.weights)).collect_vec()
        };
        let wave_means: Vec<_> = draws.par_iter().map(wave_means).collect();

        let batch = |rows: ArrayView2<f64>| {
            let (mut at, mut start): (Vec<Option<Points>>, _) = (units.iter().map(|_| None).collect(), 0);
            for &unit in term {
                at[unit] = Some(unit_points(
                    form,
                    columns_of(unit),
                    rows.slice(s![.., start..start + columns_of(unit).len()]),
                ));
                start += columns_of(unit).len();
            }
            let centred = |table: Array2<f64>, means: &[f64]| table - aview1(means).insert_axis(Axis(1));
            let table =
                |unit: usize| at[unit].as_ref().map(|at| centred(units[unit].table(form, at), &piece_means[unit]));
            let (tables, mut features) =
                ((0..units.len()).map(table).collect_vec(), Array2::ones((entries.len(), rows.nrows())));
            for (entry, mut feature) in entries.iter().zip(features.rows_mut()) {
                for &(unit, piece) in &entry.pieces {
                    match &tables[unit] {
                        Some(table) => feature *= &table.row(1 + piece),
                        None => feature *= piece_means[unit][1 + piece],
                    }
                }
            }
            let linear = product(coefficients.view(), features.view());
            let mut values = itertools::izip!(&draws, &wave_means, linear.rows()).map(|(parameters, means, linear)| {
                let mut products =
                    wave_coefficients(form, parameters).into_iter().map(|c| vec![c; rows.nrows()]).collect_vec();
                for (at, means) in at.iter().zip(means) {
                    let table = at.as_ref().map(|at| centred(waves(form, parameters, at), means));
                    let part =
                        |row: usize, point: usize| table.as_ref().map_or(means[row], |table| table[[row, point]]);
                    for (k, values) in products.iter_mut().enumerate() {
                        values.iter_mut().enumerate().for_each(|(point, value)| {
                            *value *= Complex64::new(part(2 * k, point), part(2 * k + 1, point))
                        });
                    }
                }
                (0..rows.nrows())
                    .map(|point| linear[point] + products.iter().map(|values| values[point].re).sum::<f64>())
                    .collect_vec()
            });
            let mean = values.next().expect("the mean comes first");
            (Expansion::spread(&mean, values), mean)
        };
        let (std, values): (Vec<_>, Vec<_>) = x.axis_chunks_iter(Axis(0), BATCH).into_par_iter().map(batch).unzip();
        let scale = self.standardization.scale;
        Ok(Effect {
            values: Array1::from(values.concat()) * scale,
            std: Array1::from(std.concat()) * scale.abs() * self.accuracy.widening,
        })
    }
}
