//! A surrogate at many rows, batch by batch and in parallel.

use ndarray::{Array1, Array2, ArrayView2, Axis, aview1, concatenate};
use rayon::prelude::*;

use crate::{
    Monitor, Result,
    surrogate::{Surrogate, standard_deviations},
};

/// Rows that are evaluated at a time, so that their tables stay in the cache. One batch stays on the calling thread.
pub(crate) const CACHED_ROWS: usize = 256;

pub(crate) fn means(surrogate: &dyn Surrogate, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
    Ok(in_batches(x, CACHED_ROWS, 1, monitor, |rows| surrogate.values(rows))?.into())
}

pub(crate) fn stds(surrogate: &dyn Surrogate, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
    Ok(in_batches(x, CACHED_ROWS, 1, monitor, |rows| standard_deviations(&surrogate.draws(rows)))?.into())
}

/// Functions × rows: the posterior mean, and then that plus each draw. There is at least one row.
pub(crate) fn functions(surrogate: &dyn Surrogate, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
    let of_batch = |rows: ArrayView2<f64>| {
        let (values, draws) = surrogate.values_and_draws(rows);
        let values = aview1(&values).insert_axis(Axis(0));
        monitor.advance(rows.nrows() as f64 / x.nrows() as f64)?;
        Ok(concatenate![Axis(0), values, draws + values])
    };
    let batches: Vec<_> =
        x.axis_chunks_iter(Axis(0), CACHED_ROWS).into_par_iter().map(of_batch).collect::<Result<_>>()?;
    let mut functions = Array2::zeros((batches[0].nrows(), x.nrows()));
    for (mut columns, batch) in functions.axis_chunks_iter_mut(Axis(1), CACHED_ROWS).zip(batches) {
        columns.assign(&batch);
    }
    Ok(functions)
}

pub(crate) fn gradients(surrogate: &dyn Surrogate, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
    let values = in_batches(x, CACHED_ROWS, x.ncols(), monitor, |rows| surrogate.gradient(rows).into_iter().collect())?;
    Ok(Array2::from_shape_vec(x.dim(), values).expect("one value for each cell"))
}

/// `evaluate` gives `width` items for each row of a batch, row after row.
pub(crate) fn in_batches<T: Clone + Default + Send>(
    x: ArrayView2<f64>,
    batch_rows: usize,
    width: usize,
    monitor: &Monitor,
    evaluate: impl Fn(ArrayView2<f64>) -> Vec<T> + Sync,
) -> Result<Vec<T>> {
    let mut results = vec![T::default(); x.nrows() * width];
    let fill = |(results, rows): (&mut [T], ArrayView2<f64>)| {
        results.clone_from_slice(&evaluate(rows));
        monitor.advance(rows.nrows() as f64 / x.nrows().max(1) as f64)
    };
    if x.nrows() <= batch_rows {
        fill((&mut results, x))?;
    } else {
        results.par_chunks_mut(batch_rows * width).zip(x.axis_chunks_iter(Axis(0), batch_rows)).try_for_each(fill)?;
    }
    Ok(results)
}
