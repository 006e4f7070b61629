//! The terms of a decomposition: non-empty sets of inputs, by size and then lexicographically.

use itertools::Itertools;

use crate::{
    Result, Term,
    error::{check_limit, require},
};

/// The most terms that the penalised estimator takes: enough for order 3 on 110 inputs.
pub const MAX_TERMS: usize = 250_000;

pub(crate) fn enumerate(inputs: usize, max_order: usize) -> Result<Vec<Term>> {
    require!(
        (1..=inputs).contains(&max_order),
        "max_order",
        "is {max_order}, but must be between 1 and the number of inputs, {inputs}"
    );
    // In floating point, which cannot overflow into a small count.
    let of_each_order = (1..=max_order).scan(1.0, |count, order| {
        *count = *count * (inputs + 1 - order) as f64 / order as f64;
        Some(*count)
    });
    check_limit("terms", of_each_order.sum::<f64>().round() as u128, MAX_TERMS, "lower max_order, or use fit")?;
    Ok((1..=max_order).flat_map(|order| (0..inputs).combinations(order)).collect())
}

/// A term's name, such as `x1:x3`.
pub(crate) fn name(term: &[usize], input_names: &[String]) -> String {
    term.iter().map(|&input| &input_names[input]).join(":")
}
