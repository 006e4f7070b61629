//! Ties among many columns, which may leave each pair nearly uncorrelated.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};

use super::{Link, Tie, pairs::Column};
use crate::{
    data::FALSE_ALARM,
    linalg::{Cholesky, dot, gram},
};

/// Pairs within sets of columns of which one is, to 1% of its variance, a linear function of the others.
pub(super) fn linear(x: ArrayView2<f64>, numeric: &[usize]) -> Vec<Link> {
    let standardized = |&column: &usize| {
        let centred = &x.column(column) - x.column(column).mean()?;
        let largest = centred.abs().fold(0.0, |a: f64, &b| a.max(b));
        let scaled = centred / largest;
        // One outlier that two columns share would look like a constraint.
        let square = scaled.dot(&scaled);
        (square > 3.0).then(|| (column, scaled / square.sqrt()))
    };
    let (columns, values): (Vec<_>, Vec<_>) = numeric.iter().filter_map(standardized).unzip();
    let table = Array2::from_shape_fn((columns.len(), x.nrows()), |(column, row)| values[column][row]);
    let Some(factor) = Cholesky::new(gram(table.view()) + 1e-9 * Array2::<f64>::eye(columns.len())) else {
        return Vec::new();
    };
    let precision = gram(factor.inverse_root().view());
    let tied = |&(a, b): &(usize, usize)| {
        precision[[a, a]].max(precision[[b, b]]) > 100.0
            && precision[[a, b]].powi(2) > 0.8 * precision[[a, a]] * precision[[b, b]]
    };
    let pairs = (0..columns.len()).flat_map(|b| (0..b).map(move |a| (a, b))).filter(tied);
    pairs.map(|(a, b)| Link::new(columns[a], columns[b], Tie::Linear)).collect()
}

/// A column of two values.
struct Indicator {
    column: usize,
    /// 1 in the rows that have its rarer value, and 0 in the others.
    on: Vec<f64>,
}

/// Neighbours within sets of two-valued columns that are never on together, as the indicators of one category are.
/// Each pair alone may show too little.
pub(super) fn indicators(columns: &[Column], rows: f64) -> Vec<Link> {
    let indicator = |(position, column): (usize, &Column)| {
        let labels = &column.values.labels;
        let on = usize::from(2 * labels.iter().sum::<usize>() <= labels.len());
        Indicator { column: position, on: labels.iter().map(|&label| f64::from(label == on)).collect() }
    };
    let mut sets: Vec<Vec<Indicator>> = Vec::new();
    for next in columns.iter().enumerate().filter(|(_, column)| column.values.count == 2).map(indicator) {
        match sets.iter_mut().rev().find(|set| set.iter().all(|member| dot(&member.on, &next.on) == 0.0)) {
            Some(set) => set.push(next),
            None => sets.push(vec![next]),
        }
    }
    sets.retain(|set| {
        let shares = set.iter().map(|Indicator { on, .. }| on.iter().sum::<f64>() / on.len() as f64).collect_vec();
        let expected_meetings = rows * (shares.iter().sum::<f64>().powi(2) - dot(&shares, &shares)) / 2.0;
        expected_meetings > set.len() as f64 * (columns.len() as f64).ln() - FALSE_ALARM.ln()
    });
    sets.iter()
        .flat_map(|set| set.windows(2))
        .map(|pair| Link::new(pair[0].column, pair[1].column, Tie::Exclusive))
        .collect()
}
