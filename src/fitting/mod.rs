//! From a table of runs to a model of each output. [`pipeline`] shows the stages.

mod assembly;
mod assessment;
mod balancing;
mod band;
mod consensus;
#[cfg(test)]
mod examples;
mod expansion;
mod folds;
mod kernel;
mod optimizer;
mod options;
mod pipeline;
mod sample;
mod series;
mod settings;
mod stacking;
mod study;
mod trials;

use ndarray::{ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use crate::{Error, MetaModel, MultiOutputModel, Result};
#[cfg(feature = "python")]
pub(crate) use options::check_size;
pub use options::{Effort, FitOptions, MAX_CELLS, MAX_INPUTS, MAX_OUTPUTS, MAX_ROWS};

/// Fits a sparse Hoeffding decomposition to a table with one row a run. There is nothing to tune.
///
/// It runs on rayon's current pool, and its result does not depend on the number of threads.
///
/// ```
/// use rkhsmetamod::{FitOptions, fit, ndarray::{Array2, Axis}};
///
/// let x = Array2::from_shape_fn((60, 2), |(i, a)| (i as f64 * [0.754_878, 0.569_840][a]).fract());
/// let y = x.map_axis(Axis(1), |x| 3.0 * x[0] + x[1]);
/// let indices = fit(x.view(), y.view(), &FitOptions::default())?.sobol(0.9)?;
/// assert!((indices.first[0] - 0.9).abs() < 0.02);
/// # Ok::<(), rkhsmetamod::Error>(())
/// ```
pub fn fit(x: ArrayView2<f64>, y: ArrayView1<f64>, options: &FitOptions) -> Result<MetaModel> {
    Ok(fit_many(x, y.insert_axis(Axis(1)), options)?.outputs.remove(0))
}

/// [`fit`] for each column of `y`. Neighbouring columns that are alike, as in a time series, share most of the work.
pub fn fit_many(x: ArrayView2<f64>, y: ArrayView2<f64>, options: &FitOptions) -> Result<MultiOutputModel> {
    let study = pipeline::prepare(x, y, options)?;
    let monitor = options.monitor.for_call().part(1.0 / study.runs.outputs.len() as f64);
    let fit_batch = |batch: std::ops::Range<usize>| match batch.len() {
        1 => Ok(vec![pipeline::fit_output(&study.response(batch.start), options.effort.plan(), None, &monitor)?.model]),
        _ => series::fit_series(&study, batch, &monitor),
    };
    let batches = series::batches(&study.runs).into_par_iter().with_max_len(1);
    let models: Vec<_> = batches.map(fit_batch).collect::<Result<_>>()?;
    monitor.check()?;
    Ok(MultiOutputModel { outputs: models.into_iter().flatten().collect() })
}

/// The columns of `y` at which each of [`fit_many`]'s batches but the first begins. Fitting the batches apart gives
/// the same models.
#[cfg(feature = "python")]
pub(crate) fn batch_boundaries(x: ArrayView2<f64>, y: ArrayView2<f64>, options: &FitOptions) -> Result<Vec<usize>> {
    let runs = options.runs(x, y)?;
    Ok(series::batches(&runs).iter().skip(1).map(|batch| runs.output_columns[batch.start]).collect())
}

/// `None` for a trial that broke down numerically, which leaves the fit that it tried to improve.
fn attempt<T>(trial: Result<T>) -> Result<Option<T>> {
    match trial {
        Err(Error::Numerical(_)) => Ok(None),
        other => other.map(Some),
    }
}
