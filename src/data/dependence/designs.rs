//! Tells the patterns that a generator of independent inputs leaves from real dependence.
//!
//! Two columns of a Sobol' sequence can fill a checkerboard, those of a Halton or FAST design lie along lines, and a
//! response-surface design visits only corners, edges and centre. A test of independence rejects them all. What
//! marks them is a regularity that measured or derived columns lack.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

use super::{
    Link, Tie,
    pairs::{Classes, Column},
    spacings::{Layout, Spacings},
};
use crate::{
    data::rows::midranks,
    linalg::{dot, product},
};

/// A column was laid out by a generator if it is a lattice, or its [`Spacings::unevenness`] is under this.
const EVEN: f64 = 0.6;
/// Balanced levels are common in real tables, and a sequence has patterns at their scale only from this many columns.
const MANY_COLUMNS: usize = 10;
/// A column's unevenness is pooled with the table's median, which counts as this many values.
const POOLED_VALUES: f64 = 100.0;
/// Patterns are sought down to this many blocks along each column.
const MAX_BLOCKS: usize = 32;
/// Smooth dependence has a largest Walsh coefficient of 0.7 to 1 times its largest cosine coefficient.
const BLOCKY: f64 = 1.02;
/// That largest cosine coefficient is of order 1 or 2, or not much larger than those.
const FINE: f64 = 1.5;
/// It holds at most about 1.2 times the information that its correlation accounts for, or a tenth of a nat more.
const SHARP: f64 = 1.5;
const SHARP_NATS: f64 = 0.15;
/// A response-surface design has up to this many levels.
const MAX_LEVELS: usize = 5;

/// A column whose values were laid out evenly.
struct Even {
    layout: Layout,
    values: usize,
    ranks: Vec<f64>,
}

/// The sizes of the mean products of the functions 1 to `blocks` − 1 of each column.
fn coefficients(a: &[f64], b: &[f64], blocks: usize, function: impl Fn(usize, f64) -> f64) -> Array2<f64> {
    let mut sums = Array2::<f64>::zeros((blocks - 1, blocks - 1));
    for (a, b) in a.chunks(4096).zip(b.chunks(4096)) {
        let table = |ranks: &[f64]| Array2::from_shape_fn((blocks - 1, a.len()), |(k, i)| function(k + 1, ranks[i]));
        sums += &product(table(a).view(), table(b).t());
    }
    sums.abs() / a.len() as f64
}

/// Whether the pair's pattern is a fine one, or square waves describe it better than smooth ones, as in a digital net.
fn is_checkered(a: &Even, b: &Even, points: usize, columns: usize) -> bool {
    let blocks = (points / 8).next_power_of_two().clamp(4, MAX_BLOCKS).min(1 << a.values.min(b.values).ilog2());
    let walsh = |k: usize, rank: f64| 1.0 - 2.0 * f64::from((k & (rank * blocks as f64) as usize).count_ones() % 2);
    let cosine = |k: usize, rank: f64| 2f64.sqrt() * (PI * k as f64 * rank).cos();
    let largest = |sizes: ArrayView2<f64>| sizes.fold(0.0, |largest: f64, &size| largest.max(size));
    let mut square = coefficients(&a.ranks, &b.ranks, blocks, walsh);
    // A net of few columns is even on all but its finest cells.
    let slices = |function: usize| blocks >> (function + 1).trailing_zeros();
    for ((k, l), size) in square.indexed_iter_mut() {
        if slices(k) * slices(l) * columns * columns < points {
            *size = 0.0;
        }
    }
    let square = largest(square.view());
    let smooth = coefficients(&a.ranks, &b.ranks, blocks, cosine);
    square > BLOCKY * largest(smooth.view()) || largest(smooth.view()) > FINE * largest(smooth.slice(s![..2, ..2]))
}

/// Whether the pair holds far more information than a cloud of its correlation would, as points along lines do.
fn follows_lines(a: &[f64], b: &[f64]) -> bool {
    let rows = a.len() as f64;
    let correlation = (12.0 * dot(a, b) / rows - 3.0).clamp(-1.0, 1.0);
    let normal_correlation = 2.0 * (PI * correlation / 6.0).sin();
    let cloud = -(1.0 - normal_correlation.powi(2)).max(0.0).ln() / 2.0;
    let information = |bins: usize| {
        // About what independent columns would show on so many bins.
        let bias = ((bins - 1) * (bins - 1)) as f64 / (1.5 * rows);
        Classes::binned(a, bins).information(&Classes::binned(b, bins)) - bias
    };
    let finest = rows.sqrt() as usize;
    [finest, finest / 2, finest / 4]
        .into_iter()
        .any(|bins| bins > 1 && information(bins) > (SHARP * cloud).max(cloud + SHARP_NATS))
}

/// Whether the points lie on one unbroken curve, along which `b` is a function of `a` with up to two branches.
fn follows_curve(a: &[f64], b: &[f64]) -> bool {
    let points = a.iter().zip(b).sorted_by(|p, q| p.partial_cmp(q).expect("finite ranks")).dedup();
    let heights = points.map(|(_, &b)| b).collect_vec();
    // Points that fill any part of the plane lie about this far apart.
    let spacing = (heights.len() as f64).sqrt().recip();
    let continues = |from: f64, others: &[f64]| others.iter().any(|to| (to - from).abs() < spacing);
    heights.windows(4).all(|window| continues(window[0], &window[1..]) && continues(window[3], &window[..3]))
}

/// Whether two columns of a few levels visit the corners and the axes, and look the same with either one reversed.
fn is_response_surface(a: &Column, b: &Column) -> bool {
    if [a, b].iter().any(|column| column.categorical || column.values.count > MAX_LEVELS) {
        return false;
    }
    let shape = (a.values.count, b.values.count);
    let counts = Array2::from_shape_vec(shape, a.values.crossed(&b.values).sizes()).expect("one count a cell");
    counts.iter().filter(|count| **count > 0.0).count() >= 8
        && counts == counts.slice(s![..;-1, ..])
        && counts == counts.slice(s![.., ..;-1])
}

/// Those of the `wanted` columns that were laid out evenly.
fn even_columns(x: ArrayView2<f64>, columns: &[Column], wanted: impl Fn(usize) -> bool + Sync) -> Vec<Option<Even>> {
    let of_column = |column: usize| if columns[column].categorical { None } else { Spacings::new(x.column(column)) };
    let spacings: Vec<_> = (0..x.ncols()).into_par_iter().map(of_column).collect();
    let sorted = spacings.iter().flatten().map(|spacings| spacings.unevenness).sorted_by(f64::total_cmp).collect_vec();
    let even = |column: usize| {
        let &Spacings { layout, values, unevenness } = spacings[column].as_ref().filter(|_| wanted(column))?;
        let own_weight = values as f64 / (values as f64 + POOLED_VALUES);
        let is_even = match layout {
            Layout::Ramp | Layout::Lattice => true,
            Layout::Scattered => own_weight * unevenness + (1.0 - own_weight) * sorted[sorted.len() / 2] < EVEN,
            Layout::Tied => x.ncols() >= MANY_COLUMNS && unevenness.max(sorted[sorted.len() / 2]) < EVEN / 2.0,
        };
        is_even.then(|| Even { layout, values, ranks: midranks(x.column(column)) })
    };
    (0..x.ncols()).into_par_iter().map(even).collect()
}

#[derive(PartialEq)]
enum LinkOrigin {
    Real,
    Generator,
    /// Both columns lie on lattices, in no plain pattern.
    Unclear,
    /// Both are ramps along one curve, as the last columns of a short Halton sequence are.
    Ramps,
}

fn origin(a: &Even, b: &Even, tie: Tie, columns: usize) -> LinkOrigin {
    let on_lattices = [a, b].iter().all(|column| matches!(column.layout, Layout::Ramp | Layout::Lattice));
    let points = a.ranks.iter().zip(&b.ranks).map(|(a, b)| (a.to_bits(), b.to_bits())).unique().count();
    let is_nested = [a, b].iter().any(|column| column.layout == Layout::Tied && column.values == points);
    if follows_curve(&a.ranks, &b.ranks) || follows_curve(&b.ranks, &a.ranks) {
        if a.layout == Layout::Ramp && b.layout == Layout::Ramp { LinkOrigin::Ramps } else { LinkOrigin::Real }
    } else if is_nested || (tie == Tie::Linear && !on_lattices) {
        LinkOrigin::Real
    } else if (on_lattices && follows_lines(&a.ranks, &b.ranks)) || is_checkered(a, b, points, columns) {
        LinkOrigin::Generator
    } else if on_lattices {
        LinkOrigin::Unclear
    } else {
        LinkOrigin::Real
    }
}

/// The links that no design explains. `columns` may be of a subsample of `x`, which is less regular than the whole.
pub(super) fn without_patterns(mut links: Vec<Link>, x: ArrayView2<f64>, columns: &[Column]) -> Vec<Link> {
    links.retain(|link| !is_response_surface(&columns[link.columns[0]], &columns[link.columns[1]]));
    if links.is_empty() {
        return links;
    }
    let even = even_columns(x, columns, |column| links.iter().any(|link| link.columns.contains(&column)));
    let of_link = |link: &Link| match link.columns.map(|column| even[column].as_ref()) {
        [Some(a), Some(b)] => origin(a, b, link.tie, columns.len()),
        _ => LinkOrigin::Real,
    };
    let origins: Vec<_> = links.par_iter().map(of_link).collect();
    // One generator made all the lattices, so if some pair clearly shows it, the unclear pairs come from it too.
    let is_generated = origins.contains(&LinkOrigin::Generator);
    let judge = |(link, origin): (Link, LinkOrigin)| match origin {
        LinkOrigin::Generator => None,
        LinkOrigin::Unclear if is_generated => None,
        LinkOrigin::Ramps if is_generated => Some(Link { tie: Tie::InStep, ..link }),
        _ => Some(link),
    };
    links.into_iter().zip(origins).filter_map(judge).collect()
}
