//! More runs for a design, such that all together are close to a Latin hypercube of low discrepancy.
//!
//! Each input's law is cut into as many equally likely strata as there will be runs, and the new runs take strata that are
//! empty. They then trade values for as long as that lowers the centred L2 discrepancy of the whole.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, concatenate};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{
    Input, Law, Result,
    data::{conditions, normal::normal_score},
    error::{check_limit, require},
};

/// The most values in the whole design.
const MAX_VALUES: usize = 50_000_000;
/// Each new value is offered for so many trades, unless they would compare more than so many values in all.
const TRADES_PER_VALUE: usize = 20;
const MAX_COMPARISONS: usize = 100_000_000;

/// `count` more rows that fill the gaps in the `existing` ones, which may be none. Each input needs a declared law. NaN,
/// and a value that its law rules out, fill no gap. An input that those rows have only at some levels of another is
/// left out in the same way.
pub fn extend_design(inputs: &[Input], existing: ArrayView2<f64>, count: usize, seed: u64) -> Result<Array2<f64>> {
    let values = (existing.nrows() as u128 + count as u128) * inputs.len() as u128;
    check_limit("values in a design", values, MAX_VALUES, "ask for fewer runs")?;
    require!(!inputs.is_empty(), "inputs", "is empty");
    require!(
        existing.ncols() == inputs.len(),
        "existing",
        "has {} columns, but there are {} inputs",
        existing.ncols(),
        inputs.len()
    );
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut old = Array2::zeros(existing.dim());
    let mut new = Array2::zeros((count, inputs.len()));
    for (column, input) in inputs.iter().enumerate() {
        input.check_declared_law()?;
        let taken = probabilities(&input.law, existing.column(column));
        require!(
            taken.is_empty() || taken.iter().any(|probability| (0.0..=1.0).contains(probability)),
            "existing",
            "has no value of {} within its law; check its values, their units and the order of the columns",
            input.label()
        );
        new.column_mut(column).assign(&empty_strata(&taken, count, &mut rng));
        old.column_mut(column).assign(&taken);
    }
    old.mapv_inplace(|probability: f64| if probability.is_nan() { 0.5 } else { probability.clamp(0.0, 1.0) });
    let whole = concatenate![Axis(0), old, new].as_standard_layout().into_owned();
    let mut rows =
        traded(whole, count, &mut rng).select(Axis(0), &(existing.nrows()..existing.nrows() + count).collect_vec());
    for (mut column, input) in rows.columns_mut().into_iter().zip(inputs) {
        let scores = column.mapv(normal_score);
        column.assign(&input.law.at_scores(scores.view()));
    }
    let conditions = conditions::find(existing, inputs, |_| true);
    Ok(conditions::fill(rows.into(), &conditions, |condition, _| condition.blank()).into_owned())
}

/// The law's distribution function at each value. The runs that share a value of a discrete law spread over its step.
fn probabilities(law: &Law, values: ArrayView1<f64>) -> Array1<f64> {
    if law.is_continuous() {
        return values.mapv(|value| if value.is_finite() { law.probability(value) } else { f64::NAN });
    }
    let rule = law.rule(&[]);
    let ends = rule.cumulative().collect_vec();
    let tolerance = 1e-6 * (rule.values[rule.values.len() - 1] - rule.values[0]);
    let step = |value: f64| {
        let step = rule.values.partition_point(|&known| known < value - tolerance);
        rule.values.get(step).filter(|&&known| known <= value + tolerance).map(|_| step)
    };
    let mut probabilities = Array1::from_elem(values.len(), f64::NAN);
    for (step, rows) in values.indexed_iter().filter_map(|(row, &value)| Some((step(value)?, row))).into_group_map() {
        for (rank, &row) in rows.iter().enumerate() {
            probabilities[row] = ends[step] - rule.weights[step] * (rank as f64 + 0.5) / rows.len() as f64;
        }
    }
    probabilities
}

/// A random probability in each of so many empty strata, in random order.
fn empty_strata(taken: &Array1<f64>, count: usize, rng: &mut Xoshiro256PlusPlus) -> Array1<f64> {
    let taken = taken.iter().filter(|probability| (0.0..=1.0).contains(*probability)).collect_vec();
    let strata = taken.len() + count;
    let mut is_empty = vec![true; strata];
    for probability in taken {
        is_empty[((probability * strata as f64) as usize).min(strata - 1)] = false;
    }
    // Where old runs share strata, more are empty than can be filled. The new runs then spread evenly over those.
    let empty = is_empty.into_iter().positions(|is_empty| is_empty).collect_vec();
    let mut chosen = (0..count).map(|k| empty[(2 * k + 1) * empty.len() / (2 * count)]).collect_vec();
    chosen.shuffle(rng);
    chosen.into_iter().map(|stratum| (stratum as f64 + rng.random_range(1e-6..1.0 - 1e-6)) / strata as f64).collect()
}

/// The part of the squared discrepancy that changes if two rows trade values, in units of the sum over pairs.
fn discrepancy_of(points: &Array2<f64>, rows: [usize; 2]) -> f64 {
    let kernel = |a: &[f64], b: &[f64]| -> f64 {
        a.iter().zip(b).map(|(a, b)| 1.0 + ((a - 0.5).abs() + (b - 0.5).abs() - (a - b).abs()) / 2.0).product()
    };
    let all = points.as_slice().expect("row-major").chunks(points.ncols());
    let of_row = |row: usize| {
        let own = points.row(row).to_slice().expect("row-major");
        let mean: f64 = own.iter().map(|a| 1.0 + ((a - 0.5).abs() - (a - 0.5).powi(2)) / 2.0).product();
        2.0 * all.clone().map(|other| kernel(own, other)).sum::<f64>()
            - kernel(own, own)
            - 2.0 * points.nrows() as f64 * mean
    };
    rows.into_iter().map(of_row).sum()
}

/// The last `count` points trade values.
fn traded(mut points: Array2<f64>, count: usize, rng: &mut Xoshiro256PlusPlus) -> Array2<f64> {
    let new = points.nrows() - count..points.nrows();
    let trades = (TRADES_PER_VALUE * count * points.ncols()).min(MAX_COMPARISONS / (4 * points.len()).max(1));
    for _ in 0..trades {
        let rows = [(); 2].map(|()| rng.random_range(new.clone()));
        let column = rng.random_range(0..points.ncols());
        let [first, second] = rows.map(|row| [row, column]);
        let before = discrepancy_of(&points, rows);
        points.swap(first, second);
        if discrepancy_of(&points, rows) >= before {
            points.swap(first, second);
        }
    }
    points
}
