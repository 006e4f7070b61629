//! One Hoeffding term as a function of its own inputs: each of its variables centred, and all others averaged out.

mod exact;
mod sampled;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, s};

use super::{band::normal_margin, check_level, prediction::in_batches};
use crate::{
    Monitor, Result,
    data::Variable,
    surrogate::{Surrogate, standard_deviations},
};
use exact::ExactTerm;

/// Enough points for one matrix product to pay for setting up their tables.
const EXACT_BATCH_ROWS: usize = 512;

/// A term's values, which average to zero over each of its inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Effect {
    /// The posterior mean at each point.
    pub values: Array1<f64>,
    /// The posterior standard deviation at each point.
    pub std: Array1<f64>,
}

impl Effect {
    /// The lower and upper edge of the band that has this probability at each point.
    pub fn band(&self, level: f64) -> Result<(Array1<f64>, Array1<f64>)> {
        check_level(level)?;
        let margin = &self.std * normal_margin(level);
        Ok((&self.values - &margin, &self.values + &margin))
    }
}

/// `term` holds positions in `variables`, and `x` their columns, in that order.
pub(crate) fn effect(
    surrogate: &dyn Surrogate,
    variables: &[Variable],
    term: &[usize],
    x: ArrayView2<f64>,
    monitor: &Monitor,
) -> Result<Effect> {
    let mut spans = Vec::new();
    let mut start = 0;
    for width in term.iter().map(|&variable| variables[variable].group.columns.len()) {
        spans.push(start..start + width);
        start += width;
    }
    let Some(factorization) = surrogate.factorization(variables) else {
        let columns = spans.into_iter().map(|span| x.slice(s![.., span])).collect_vec();
        return sampled::effect(surrogate, variables, term, &columns, monitor);
    };
    let exact = ExactTerm::new(factorization, term);
    let means_and_stds = in_batches(x, EXACT_BATCH_ROWS, 1, monitor, |rows| {
        let values = exact.at(&spans.iter().map(|span| rows.slice(s![.., span.clone()])).collect_vec());
        values.mean.into_iter().zip(standard_deviations(&values.draws)).collect()
    })?;
    let (values, std): (Vec<f64>, Vec<f64>) = means_and_stds.into_iter().unzip();
    Ok(Effect { values: values.into(), std: std.into() })
}

/// A term at some points.
struct TermValues {
    mean: Array1<f64>,
    /// Draws × points, less the mean.
    draws: Array2<f64>,
}
