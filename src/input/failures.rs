//! Failed runs: the values that stand for them, and the inputs that they depend on.

use itertools::Itertools;
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::Input;

/// The chance that failures at random are blamed on an input.
const FALSE_ALARM: f64 = 0.002;
/// The cuts along one input are worth about this many separate tests.
const CUTS: f64 = 30.0;
/// Failures are explained by up to this many inputs in a row.
const DEPTH: usize = 3;
/// Values that do not read as codes are taken for codes only if they are at most this share of the runs, and either
/// lie [`ASTRONOMICAL`] ranges from the others or are one repeated value that lies [`FAR`] ranges away.
const FEW: f64 = 0.1;
const ASTRONOMICAL: f64 = 1e6;
const FAR: f64 = 100.0;

/// NaN in place of an infinity or a code, which may have passed through single precision.
pub(crate) fn mask(value: f64, codes: &[f64]) -> f64 {
    let is_code = codes.iter().any(|&code| value == code || value == f64::from(code as f32));
    if value.is_finite() && !is_code { value } else { f64::NAN }
}

/// Whether a number is written as people and formats write codes: −999, 9999.99, 1e30, or an integer type's limit.
fn reads_as_code(value: f64) -> bool {
    let written = format!("{:e}", value.abs() as f32);
    let digits = written.split('e').next().unwrap_or_default().replace('.', "");
    let is_nines = digits.len() > 1 && digits.bytes().all(|digit| digit == b'9') && value.abs() >= 99.0;
    let is_limit = [15, 16, 31, 32, 63].into_iter().any(|bits| [0.0, 1.0].contains(&(2f64.powi(bits) - value.abs())));
    is_nines || is_limit || (digits == "1" && value.abs() >= 1e6)
}

/// The values of an output that are plainly codes for a failed run, ascending. NaN in `y` is passed over.
pub(super) fn evident_codes(y: ArrayView1<f64>, x: ArrayView2<f64>, inputs: &[Input]) -> Vec<f64> {
    let sorted = y.iter().copied().filter(|value| value.is_finite()).sorted_unstable_by(f64::total_cmp).collect_vec();
    let mut codes = written_codes(&sorted);
    let rest = sorted.into_iter().filter(|value| !codes.contains(value)).collect_vec();
    // A real jump happens in some part of the inputs' range, and a code that was never explained is all over it.
    let is_scattered = |value: f64| {
        let marked = y.iter().map(|&other| other == value).collect_vec();
        let cut = best_cut(x, inputs, &marked, &Vec::from_iter(0..y.len()));
        cut.is_none_or(|cut| cut.gain < (CUTS * inputs.len() as f64).ln())
    };
    codes.extend(remote_values(&rest, is_scattered));
    codes.into_iter().sorted_by(f64::total_cmp).dedup().collect()
}

/// The extremes that read as codes and lie further from the other values than those do from each other.
fn written_codes(sorted: &[f64]) -> Vec<f64> {
    let distinct = sorted.iter().copied().dedup().collect_vec();
    let first = distinct.iter().position(|&value| !reads_as_code(value));
    let last = distinct.iter().rposition(|&value| !reads_as_code(value));
    let Some((first, last)) = first.zip(last) else { return Vec::new() };
    let (low, high) = (distinct[first], distinct[last]);
    // An output of two states may well jump to a round number.
    let is_jump = |value: f64| low == high && value > 0.0;
    // Nor does an output that is otherwise positive fall to −999.
    let is_apart = |value: f64| (low - value).max(value - high) > high - low || (value < 0.0 && low >= 0.0);
    let extremes = distinct[..first].iter().chain(&distinct[last + 1..]).copied();
    extremes.filter(|&value| is_apart(value) && !is_jump(value)).collect()
}

/// The few values that lie far beyond all the others, where those have no long tail that could reach them.
fn remote_values(sorted: &[f64], is_scattered: impl Fn(f64) -> bool) -> Vec<f64> {
    let few = ((FEW * sorted.len() as f64) as usize).max(1);
    if sorted.len() < 8 || sorted[few] == sorted[sorted.len() - 1 - few] {
        return Vec::new();
    }
    let (low, high) = (sorted[few], sorted[sorted.len() - 1 - few]);
    let ranges_away = |value: f64| (low - value).max(value - high) / (high - low);
    let remote = sorted.iter().copied().filter(|&value| ranges_away(value) > FAR).dedup_with_count().collect_vec();
    let is_astronomical = |value: f64| ranges_away(value).min(value.abs()) > ASTRONOMICAL;
    let is_code = |&(count, value): &(usize, f64)| is_astronomical(value) || (count > 1 && is_scattered(value));
    // A long tail leaves many values on the way.
    let codes = remote.iter().filter(|remote| is_code(remote)).map(|remote| remote.1).collect_vec();
    if 2 * codes.len() >= remote.len() && remote.len() - codes.len() <= 1 { codes } else { Vec::new() }
}

/// A split of some rows by one input.
struct Cut {
    column: usize,
    /// The log-likelihood that it gains in telling the marked rows from the others.
    gain: f64,
    /// The rows, with those on one side in `inside`.
    rows: Vec<usize>,
    inside: std::ops::Range<usize>,
}

fn log_likelihood(marked: usize, rows: usize) -> f64 {
    let part = |count: usize| if count == 0 { 0.0 } else { count as f64 * (count as f64 / rows as f64).ln() };
    part(marked) + part(rows - marked)
}

/// The best split into one level and the others, low and high values, or middling and extreme ones.
fn best_cut(x: ArrayView2<f64>, inputs: &[Input], marked: &[bool], rows: &[usize]) -> Option<Cut> {
    let of_column = |column: usize| {
        let value = |row: usize| x[[row, column]];
        let rows = rows.iter().copied().sorted_unstable_by(|&a, &b| value(a).total_cmp(&value(b))).collect_vec();
        let count = rows.len();
        let mut marked_before = vec![0];
        for (place, &row) in rows.iter().enumerate() {
            marked_before.push(marked_before[place] + usize::from(marked[row]));
        }
        let is_edge = |place: usize| place == 0 || place == count || value(rows[place - 1]) < value(rows[place]);
        let edges = (0..=count).filter(|&place| is_edge(place)).collect_vec();
        let sides = match inputs[column].law.levels() {
            Some(_) => edges.iter().tuple_windows().map(|(&from, &to)| from..to).collect_vec(),
            None => {
                let middles = edges.iter().zip(edges.iter().rev()).map(|(&from, &to)| from..to.max(from));
                edges.iter().map(|&edge| 0..edge).chain(middles).collect_vec()
            }
        };
        let all = marked_before[count];
        let gain = |side: &std::ops::Range<usize>| {
            let inside = marked_before[side.end] - marked_before[side.start];
            log_likelihood(inside, side.len()) + log_likelihood(all - inside, count - side.len())
                - log_likelihood(all, count)
        };
        let (gain, inside) = sides.into_iter().map(|side| (gain(&side), side)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Cut { column, gain, rows, inside })
    };
    let cuts = (0..x.ncols()).into_par_iter().filter_map(of_column);
    cuts.max_by(|a, b| a.gain.total_cmp(&b.gain).then(b.column.cmp(&a.column)))
}

/// The inputs on which failure clearly depends, the clearest first: those of a small classification tree.
pub(crate) fn drivers(x: ArrayView2<f64>, inputs: &[Input], failed: &[bool]) -> Vec<usize> {
    let needed = (CUTS * inputs.len() as f64 / FALSE_ALARM).ln();
    let mut found = Vec::new();
    let mut leaves = vec![Vec::from_iter(0..failed.len())];
    for _ in 0..DEPTH {
        let mixed =
            std::mem::take(&mut leaves).into_iter().filter(|rows| !rows.iter().map(|&row| failed[row]).all_equal());
        for mut cut in mixed.filter_map(|rows| best_cut(x, inputs, failed, &rows)).filter(|cut| cut.gain > needed) {
            found.push(cut.column);
            leaves.push(cut.rows.drain(cut.inside).collect());
            leaves.push(cut.rows);
        }
    }
    found.into_iter().unique().collect()
}
