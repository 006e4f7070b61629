//! Finds the pairs of columns that clearly depend on each other.
//!
//! Each pair gets a rank-correlation test and likelihood-ratio tests on binned ranks, which see any
//! shape. Rows that repeat a scenario count as one. Exact linear constraints and indicators are found apart, since
//! among many columns they leave each pair nearly uncorrelated.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::{Input, rows::label_distinct};
use crate::linalg::{Cholesky, dot, gram};

/// The chance that independent columns yield any link, by Bonferroni's bound.
const FALSE_ALARM: f64 = 0.001;
/// Weaker dependence, in nats, barely moves an index. It is that of a correlation of 0.2.
const LEAST_INFORMATION: f64 = 0.02;
const BINS: [usize; 5] = [2, 3, 4, 6, 10];
/// Up to this many repeated combinations are the levels of one factor, and not a sample of scenarios.
const MAX_FACTOR_LEVELS: usize = 24;

/// Two columns, and what ties them.
pub(super) type Link = (usize, usize, String);

/// Each row's class, and the number of classes.
type Classes = (Vec<usize>, usize);

struct Column {
    values: Classes,
    /// Centred and of unit norm, where ties are few enough for the normal approximation.
    ranks: Option<Vec<f64>>,
    binnings: Vec<Classes>,
}

impl Column {
    fn new(x: ArrayView2<f64>, categorical: bool) -> Self {
        let ((labels, count), rows) = (label_distinct(x), x.nrows() as f64);
        let (sizes, mut below) = (sizes(&labels, count), 0.0);
        let middle = |size: &f64| {
            below += size;
            (below - size / 2.0) / rows
        };
        let middles = sizes.iter().map(middle).collect_vec();
        let binning = |bins: usize| {
            if categorical || count <= bins {
                return (labels.clone(), count);
            }
            let of_value = middles.iter().map(|middle| (middle * bins as f64) as usize).collect_vec();
            let used = of_value.iter().dedup().collect_vec();
            (labels.iter().map(|&label| used.partition_point(|&&bin| bin < of_value[label])).collect(), used.len())
        };
        let norm = labels.iter().map(|&label| (middles[label] - 0.5).powi(2)).sum::<f64>().sqrt();
        let untied = !categorical && sizes.iter().all(|size| *size <= 0.34 * rows);
        let ranks = untied.then(|| labels.iter().map(|&label| (middles[label] - 0.5) / norm).collect());
        Self { binnings: BINS.map(binning).into(), ranks, values: (labels, count) }
    }
}

fn sizes(labels: &[usize], count: usize) -> Vec<f64> {
    let mut sizes = vec![0.0; count];
    labels.iter().for_each(|&label| sizes[label] += 1.0);
    sizes
}

fn entropy(labels: &[usize], count: usize) -> f64 {
    let shares = sizes(labels, count).into_iter().filter(|size| *size > 0.0).map(|size| size / labels.len() as f64);
    shares.map(|share| -share * share.ln()).sum()
}

/// A way in which the rows repeat scenarios: how many they amount to, and which columns are constant within each.
struct Scenarios {
    effective_rows: f64,
    holds: Vec<bool>,
}

/// A scenario shows as a repeated value of one column, or as rows that differ in at most one column.
fn scenarios(x: ArrayView2<f64>, columns: &[Column]) -> Vec<Scenarios> {
    let mut keys = columns.iter().map(|column| column.values.clone()).chain([label_distinct(x)]).collect_vec();
    if columns.iter().filter(|column| column.values.1 == x.nrows()).count() < 2 {
        let without = |left: usize| x.select(Axis(1), &(0..x.ncols()).filter(|&other| other != left).collect_vec());
        keys.par_extend((0..x.ncols()).into_par_iter().map(|left| label_distinct(without(left).view())));
    }
    let describe = |(labels, count): Classes| {
        let mut example = vec![0; count];
        labels.iter().enumerate().for_each(|(row, &label)| example[label] = row);
        let holds = |column: &Column| {
            labels.iter().zip(&column.values.0).all(|(&label, &value)| column.values.0[example[label]] == value)
        };
        let sizes = sizes(&labels, count);
        Scenarios {
            effective_rows: (x.nrows() as f64).powi(2) / dot(&sizes, &sizes),
            holds: columns.iter().map(holds).collect(),
        }
    };
    keys.into_par_iter().filter(|key| key.1 > MAX_FACTOR_LEVELS && key.1 < x.nrows()).map(describe).collect()
}

fn normal_tail(z: f64) -> f64 {
    libm::erfc(z / std::f64::consts::SQRT_2) / 2.0
}

fn test_pair(a: &Column, b: &Column, rows: f64, level: f64) -> Option<String> {
    if let Some(correlation) = a.ranks.as_ref().zip(b.ranks.as_ref()).map(|(a, b)| dot(a, b))
        && correlation.powi(2) / 2.0 > LEAST_INFORMATION
        && 2.0 * normal_tail(correlation.abs() * (rows - 1.0).sqrt()) < level / 2.0
    {
        return Some(format!("rank correlation {correlation:.2}"));
    }
    a.binnings.iter().zip(&b.binnings).find_map(|(a, b)| {
        let (cells, freedom) = (a.1 * b.1, ((a.1 - 1) * (b.1 - 1)) as f64);
        if freedom == 0.0 || rows < 3.0 * cells as f64 {
            return None;
        }
        let joint = a.0.iter().zip(&b.0).map(|(first, second)| first * b.1 + second).collect_vec();
        let information = entropy(&a.0, a.1) + entropy(&b.0, b.1) - entropy(&joint, cells);
        // Williams's correction, then Wilson and Hilferty's approximation of the χ² tail.
        let statistic = 2.0 * rows * information / (1.0 + ((a.1 + 1) * (b.1 + 1)) as f64 / (6.0 * rows));
        let spread = 2.0 / (9.0 * freedom);
        let tail = normal_tail(((statistic / freedom).cbrt() - 1.0 + spread) / spread.sqrt());
        let clear = information - freedom / (2.0 * rows) > LEAST_INFORMATION && tail < level / (2 * BINS.len()) as f64;
        clear.then(|| "some combinations of their values are rare or absent".to_owned())
    })
}

/// Pairs within sets of columns of which one is, to 1% of its variance, a linear function of the others.
fn constraints(x: ArrayView2<f64>, numeric: &[usize]) -> Vec<Link> {
    let standardized = |&column: &usize| {
        let centred = &x.column(column) - x.column(column).mean()?;
        let largest = centred.abs().fold(0.0, |a: f64, &b| a.max(b));
        let scaled = centred / largest;
        // One outlier that two columns share would look like a constraint.
        let square = scaled.dot(&scaled);
        (square > 3.0).then(|| (column, scaled / square.sqrt()))
    };
    let columns = numeric.iter().filter_map(standardized).collect_vec();
    let table = Array2::from_shape_fn((columns.len(), x.nrows()), |(column, row)| columns[column].1[row]);
    let Some(factor) = Cholesky::new(gram(table.view()) + 1e-9 * Array2::<f64>::eye(columns.len())) else {
        return Vec::new();
    };
    let precision = gram(factor.inverse_root().view());
    let tied = |&(a, b): &(usize, usize)| {
        precision[[a, a]].max(precision[[b, b]]) > 100.0
            && precision[[a, b]].powi(2) > 0.8 * precision[[a, a]] * precision[[b, b]]
    };
    let pairs = (0..columns.len()).flat_map(|b| (0..b).map(move |a| (a, b))).filter(tied);
    pairs.map(|(a, b)| (columns[a].0, columns[b].0, "they obey a linear constraint".to_owned())).collect()
}

/// Neighbours within sets of two-valued columns that are never on together, as the indicators of one category are.
/// Each pair alone may show too little.
fn indicators(columns: &[Column], rows: f64) -> Vec<Link> {
    let rarer = |(position, Column { values: (labels, _), .. }): (usize, &Column)| {
        let on = usize::from(2 * labels.iter().sum::<usize>() <= labels.len());
        (position, labels.iter().map(|&label| f64::from(label == on)).collect_vec())
    };
    let mut sets: Vec<Vec<(usize, Vec<f64>)>> = Vec::new();
    for (position, on) in columns.iter().enumerate().filter(|(_, column)| column.values.1 == 2).map(rarer) {
        match sets.iter_mut().rev().find(|set| set.iter().all(|member| dot(&member.1, &on) == 0.0)) {
            Some(set) => set.push((position, on)),
            None => sets.push(vec![(position, on)]),
        }
    }
    sets.retain(|set| {
        let shares = set.iter().map(|(_, on)| on.iter().sum::<f64>() / on.len() as f64).collect_vec();
        let expected_meetings = rows * (shares.iter().sum::<f64>().powi(2) - dot(&shares, &shares)) / 2.0;
        expected_meetings > set.len() as f64 * (columns.len() as f64).ln() - FALSE_ALARM.ln()
    });
    sets.iter()
        .flat_map(|set| set.windows(2))
        .map(|pair| (pair[0].0, pair[1].0, "they are never on together".to_owned()))
        .collect()
}

pub(super) fn links(x: ArrayView2<f64>, inputs: &[Input]) -> Vec<Link> {
    let categorical = |column: usize| inputs[column].law.levels().is_some();
    let column = |column: usize| Column::new(x.column(column).insert_axis(Axis(1)), categorical(column));
    let columns: Vec<_> = (0..x.ncols()).into_par_iter().map(column).collect();
    let (scenarios, pairs) =
        (scenarios(x, &columns), (0..x.ncols()).flat_map(|b| (0..b).map(move |a| (a, b))).collect_vec());
    let effective_rows = |held: &[usize]| {
        let repeating = scenarios.iter().filter(|scenarios| held.iter().all(|&column| scenarios.holds[column]));
        repeating.map(|scenarios| scenarios.effective_rows).fold(x.nrows() as f64, f64::min)
    };
    let test = |&(a, b): &(usize, usize)| {
        let reason = test_pair(&columns[a], &columns[b], effective_rows(&[a, b]), FALSE_ALARM / pairs.len() as f64)?;
        Some((a, b, reason))
    };
    let mut links: Vec<_> = pairs.par_iter().filter_map(test).collect();
    links.extend(indicators(&columns, effective_rows(&[])));
    if effective_rows(&[]) >= (2 * x.ncols() + 10) as f64 {
        links.extend(constraints(x, &(0..x.ncols()).filter(|&column| !categorical(column)).collect_vec()));
    }
    links
}
