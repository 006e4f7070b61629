//! The entry points: from a table of runs to a model of each output.

use ndarray::{ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use super::{FitOptions, chains::chains, output::Job, survey::settings};
use crate::{
    MetaModel, MultiOutputModel, Result,
    input::{partition, runs::Runs, table::Table},
};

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
    let (inputs, names) = options.check(x.dim(), y.dim())?;
    let table = Table::new(x, y, &inputs, &names, options.groups.as_deref())?;
    let groups = table.groups.clone();
    let runs = Runs::new(table, options.missing, options.failure_codes.as_deref(), options.units.as_deref())?;
    let partition = partition(runs.x.view(), &runs.inputs, groups.as_deref(), &runs.conditions)?;
    let settings = settings(&runs, &partition, options.units.is_some());
    let monitor = options.monitor.for_call().part(1.0 / runs.outputs.len() as f64);
    let job = Job { runs, settings, options };
    let chains: Vec<_> = chains(job.runs.y.view())
        .into_par_iter()
        .with_max_len(1)
        .map(|chain| job.fit_chain(chain, &monitor))
        .collect::<Result<_>>()?;
    monitor.check()?;
    Ok(MultiOutputModel { outputs: chains.concat() })
}
