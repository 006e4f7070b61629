//! Orders, ranks and subsamples the rows of a table, and finds those that repeat.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::SplitMix64;
use rayon::slice::ParallelSliceMut;

/// The lexicographic order of two rows of finite values.
pub(crate) fn compare(a: ArrayView1<f64>, b: ArrayView1<f64>) -> std::cmp::Ordering {
    a.iter().partial_cmp(b).expect("finite values")
}

/// Numbers the distinct rows in lexicographic order. Returns each row's number, and their count.
pub(crate) fn label_distinct(x: ArrayView2<f64>) -> (Vec<usize>, usize) {
    let mut order: Vec<usize> = (0..x.nrows()).collect();
    order.par_sort_unstable_by(|&a, &b| compare(x.row(a), x.row(b)));
    let mut labels = vec![0; x.nrows()];
    let mut count = 0;
    for equal in order.chunk_by(|&a, &b| x.row(a) == x.row(b)) {
        for &row in equal {
            labels[row] = count;
        }
        count += 1;
    }
    (labels, count)
}

pub(super) fn count_distinct_rows(x: ArrayView2<f64>) -> usize {
    let (_, count) = label_distinct(x);
    count
}

pub(crate) fn count_distinct(column: ArrayView1<f64>) -> usize {
    count_distinct_rows(column.insert_axis(Axis(1)))
}

/// A row that has each of `count` labels.
pub(crate) fn class_examples(labels: &[usize], count: usize) -> Vec<usize> {
    let mut examples = vec![0; count];
    for (row, &label) in labels.iter().enumerate() {
        examples[label] = row;
    }
    examples
}

/// How many rows have each of `count` labels.
pub(crate) fn class_sizes(labels: &[usize], count: usize) -> Vec<f64> {
    let mut sizes = vec![0.0; count];
    for &label in labels {
        sizes[label] += 1.0;
    }
    sizes
}

/// Each value's rank as a probability. Equal values share the middle of their ranks.
pub(crate) fn midranks(column: ArrayView1<f64>) -> Vec<f64> {
    let (labels, count) = label_distinct(column.insert_axis(Axis(1)));
    let mut middles = class_sizes(&labels, count);
    let mut below = 0.0;
    for middle in &mut middles {
        let size = *middle;
        *middle = (below + size / 2.0) / column.len() as f64;
        below += size;
    }
    labels.into_iter().map(|label| middles[label]).collect()
}

/// At most `limit` rows, one from each equal stretch of their lexicographic order, so that their order in the table
/// does not matter. Each is drawn at random: a fixed stride would fall in step with a design.
pub(crate) fn thin(x: ArrayView2<f64>, limit: usize) -> Array2<f64> {
    x.select(Axis(0), &thinned_rows(x, limit))
}

/// The rows that [`thin`] keeps.
pub(crate) fn thinned_rows(x: ArrayView2<f64>, limit: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..x.nrows()).collect();
    order.par_sort_unstable_by(|&a, &b| compare(x.row(a), x.row(b)));
    let count = x.nrows().min(limit);
    let start = |stretch: usize| stretch * x.nrows() / count;
    let mut rng = SplitMix64::seed_from_u64(0);
    (0..count).map(|k| order[rng.random_range(start(k)..start(k + 1))]).collect()
}

/// Hashes that tell the rows of a table apart, with or without any one column.
pub(crate) struct RowHashes<'a> {
    x: ArrayView2<'a, f64>,
    /// The sum of each row's cells' hashes.
    pub(crate) whole: Vec<u64>,
}

/// The sets of distinct rows that differ in one given column alone.
pub(crate) struct Lines {
    /// Each one's hash without that column, and its number of rows.
    pub(crate) lengths: Vec<(u64, usize)>,
    /// The share of the distinct rows that lie on one.
    pub(crate) share: f64,
}

fn hash_cell(column: usize, value: f64) -> u64 {
    let mix = |bits: u64| SplitMix64::seed_from_u64(bits).next_u64();
    // Adding zero makes −0 equal to 0.
    mix(mix(column as u64) ^ (value + 0.0).to_bits())
}

impl<'a> RowHashes<'a> {
    pub(crate) fn new(x: ArrayView2<'a, f64>) -> Self {
        let hash = |row: ArrayView1<f64>| {
            row.indexed_iter().map(|(column, &value)| hash_cell(column, value)).fold(0, u64::wrapping_add)
        };
        Self { x, whole: x.rows().into_iter().map(hash).collect() }
    }

    pub(crate) fn without(&self, column: usize) -> Vec<u64> {
        let rows = self.whole.iter().zip(self.x.column(column));
        rows.map(|(whole, &value)| whole.wrapping_sub(hash_cell(column, value))).collect()
    }

    pub(crate) fn lines(&self, column: usize) -> Lines {
        let mut rows: Vec<_> = self.without(column).into_iter().zip(&self.whole).collect();
        rows.sort_unstable();
        rows.dedup();
        let lines = rows.chunk_by(|(a, _), (b, _)| a == b).filter(|line| line.len() > 1);
        let lengths: Vec<_> = lines
            .map(|line| {
                let (key, _) = line[0];
                (key, line.len())
            })
            .collect();
        let share = lengths.iter().map(|(_, length)| length).sum::<usize>() as f64 / rows.len() as f64;
        Lines { lengths, share }
    }
}
