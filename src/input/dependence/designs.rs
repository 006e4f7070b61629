//! Tells the patterns that a generator of independent inputs leaves from real dependence.
//!
//! Two columns of a Sobol' sequence can fill a checkerboard, those of a Halton or FAST design lie along lines, and a
//! response-surface design visits only corners, edges and centre. A test of independence rejects them all. What
//! marks them is a regularity that measured or derived columns lack.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::{
    Link,
    pairs::{Classes, Column},
};
use crate::{
    input::rows::midranks,
    linalg::{dot, product},
};

/// The [`irregularity`] of a digital net is under the first of these, and that of a lattice under the second.
const NET: f64 = 0.6;
const LATTICE: f64 = 0.08;
/// Spacings are compared over up to this many values.
const MAX_LAG: usize = 128;
/// Patterns are sought down to this many blocks along each column.
const BLOCKS: usize = 32;
/// Smooth dependence has a largest Walsh coefficient of 0.7 to 1 times its largest cosine coefficient.
const BLOCKY: f64 = 1.05;
/// It holds at most about 1.2 times the information that its correlation accounts for.
const SHARP: f64 = 1.5;
/// A response-surface design has up to this many levels.
const MAX_LEVELS: usize = 5;

/// How uneven the spacings of a column's distinct values are: near 1 for a random sample of any smooth law, and near
/// 0 where the values were laid out. It is the least over all lags, since designs interleave several even grids.
fn irregularity(column: ArrayView1<f64>) -> f64 {
    let values = column.iter().copied().sorted_unstable_by(f64::total_cmp).dedup().collect_vec();
    let at_lag = |lag: usize| {
        let windows = values.windows(2 * lag + 1);
        let count = windows.len() as f64;
        let imbalance =
            |window: &[f64]| (window[0] + window[2 * lag] - 2.0 * window[lag]) / (window[2 * lag] - window[0]);
        // In a random sample, the middle value's place in the window has the law Beta(lag, lag).
        windows.map(|window| imbalance(window).powi(2)).sum::<f64>() / count * (2 * lag + 1) as f64
    };
    // A few levels are evenly spaced in any table.
    (1..=(values.len() / 12).min(MAX_LAG)).map(at_lag).fold(f64::INFINITY, f64::min)
}

/// A column whose values were laid out evenly.
struct Even {
    irregularity: f64,
    ranks: Vec<f64>,
}

/// The largest mean product of a function of `a` and a function of `b`. Function k has mean 0 and mean square 1.
fn largest_coefficient(a: &[f64], b: &[f64], function: impl Fn(usize, f64) -> f64) -> f64 {
    let mut sums = Array2::<f64>::zeros((BLOCKS - 1, BLOCKS - 1));
    for (a, b) in a.chunks(4096).zip(b.chunks(4096)) {
        let table = |ranks: &[f64]| Array2::from_shape_fn((BLOCKS - 1, a.len()), |(k, i)| function(k + 1, ranks[i]));
        sums += &product(table(a).view(), table(b).t());
    }
    sums.fold(0.0, |largest: f64, sum| largest.max(sum.abs())) / a.len() as f64
}

/// Whether square waves describe the pair better than smooth ones, as they do in a digital net.
fn fills_blocks(a: &[f64], b: &[f64]) -> bool {
    let walsh = |k: usize, rank: f64| 1.0 - 2.0 * f64::from((k & (rank * BLOCKS as f64) as usize).count_ones() % 2);
    let cosine = |k: usize, rank: f64| 2f64.sqrt() * (PI * k as f64 * rank).cos();
    largest_coefficient(a, b, walsh) > BLOCKY * largest_coefficient(a, b, cosine)
}

/// Whether the pair holds far more information than a cloud of its correlation would, as points along lines do.
fn follows_lines(a: &[f64], b: &[f64]) -> bool {
    let rows = a.len() as f64;
    let correlation = (12.0 * dot(a, b) / rows - 3.0).clamp(-1.0, 1.0);
    let normal_correlation = 2.0 * (PI * correlation / 6.0).sin();
    let cloud = -(1.0 - normal_correlation.powi(2)).max(0.0).ln() / 2.0;
    let information = |bins: usize| {
        let (a, b) = (Classes::binned(a, bins), Classes::binned(b, bins));
        let occupied = a.crossed(&b).sizes().iter().filter(|size| **size > 0.0).count();
        // Miller and Madow's correction of the bias.
        a.information(&b) - (occupied as f64 + 1.0 - (a.count + b.count) as f64) / (2.0 * rows)
    };
    let finest = (rows / 3.0).sqrt() as usize;
    [finest, finest / 2, finest / 4].into_iter().any(|bins| bins > 1 && information(bins) > SHARP * cloud)
}

/// Whether the points lie on one unbroken curve, along which `b` is a function of `a` with up to two branches.
fn follows_curve(a: &[f64], b: &[f64]) -> bool {
    let points = a.iter().zip(b).sorted_by(|p, q| p.partial_cmp(q).expect("finite ranks")).dedup().collect_vec();
    // Points that fill any part of the plane lie about this far apart.
    let spacing = (points.len() as f64).sqrt().recip();
    points.windows(4).all(|points| points[1..].iter().any(|next| (next.1 - points[0].1).abs() < spacing))
}

/// Whether two columns of a few levels visit the corners and the axes, and look the same with either one reversed.
fn is_response_surface(a: &Column, b: &Column) -> bool {
    if [a, b].iter().any(|column| column.categorical || column.values.count > MAX_LEVELS) {
        return false;
    }
    let shape = (a.values.count, b.values.count);
    let counts = Array2::from_shape_vec(shape, a.values.crossed(&b.values).sizes()).expect("one count a cell");
    counts.iter().filter(|count| **count > 0.0).count() >= 8
        && counts == counts.slice(ndarray::s![..;-1, ..])
        && counts == counts.slice(ndarray::s![.., ..;-1])
}

/// The links that no design explains. `columns` may be of a subsample of `x`, which is less regular than the whole.
pub(super) fn without_patterns(mut links: Vec<Link>, x: ArrayView2<f64>, columns: &[Column]) -> Vec<Link> {
    links.retain(|link| !is_response_surface(&columns[link.columns[0]], &columns[link.columns[1]]));
    let even = |column: usize| {
        let is_linked = links.iter().any(|link| link.columns.contains(&column));
        let irregularity = (is_linked && !columns[column].categorical).then(|| irregularity(x.column(column)))?;
        (irregularity < NET).then(|| Even { irregularity, ranks: midranks(x.column(column)) })
    };
    let even: Vec<_> = (0..x.ncols()).into_par_iter().map(even).collect();
    // `None` where no generator can be the cause: a column is irregular, or is derived from the other.
    let is_pattern = |link: &Link| {
        let (a, b) = (even[link.columns[0]].as_ref()?, even[link.columns[1]].as_ref()?);
        if follows_curve(&a.ranks, &b.ranks) || follows_curve(&b.ranks, &a.ranks) {
            return None;
        }
        let is_lattice = a.irregularity.max(b.irregularity) < LATTICE;
        Some((is_lattice && follows_lines(&a.ranks, &b.ranks)) || fills_blocks(&a.ranks, &b.ranks))
    };
    let verdicts: Vec<_> = links.par_iter().map(is_pattern).collect();
    // One generator made all the even columns, so its plain patterns vouch for its faint ones.
    let plain = verdicts.iter().flatten().filter(|is_pattern| **is_pattern).count();
    let is_generated = 2 * plain >= verdicts.iter().flatten().count();
    let is_real = |verdict: Option<bool>| verdict.is_none_or(|is_pattern| !is_pattern && !is_generated);
    links.into_iter().zip(verdicts).filter(|(_, verdict)| is_real(*verdict)).map(|(link, _)| link).collect()
}
