//! Finding the rows of a table that repeat.

use ndarray::{ArrayView1, ArrayView2};
use rayon::slice::ParallelSliceMut;

/// The lexicographic order of two rows of finite values.
pub(crate) fn compare(a: ArrayView1<f64>, b: ArrayView1<f64>) -> std::cmp::Ordering {
    a.iter().partial_cmp(b).expect("finite values")
}

/// Numbers the distinct rows in lexicographic order. Returns each row's number, and their count.
pub(crate) fn label_distinct(x: ArrayView2<f64>) -> (Vec<usize>, usize) {
    let mut order: Vec<usize> = (0..x.nrows()).collect();
    order.par_sort_unstable_by(|&a, &b| compare(x.row(a), x.row(b)));
    let (mut labels, mut count) = (vec![0; x.nrows()], 0);
    for equal in order.chunk_by(|&a, &b| x.row(a) == x.row(b)) {
        equal.iter().for_each(|&row| labels[row] = count);
        count += 1;
    }
    (labels, count)
}
