//! Failed runs: the values that stand for them, and the inputs that they depend on.

use itertools::Itertools;
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use super::Input;

/// The chance that failures at random are blamed on an input.
const FALSE_DRIVER: f64 = 0.002;
/// The cuts along one input are worth about this many separate tests.
const CUTS: f64 = 30.0;
/// Failures are explained by up to this many inputs in a row.
const DEPTH: usize = 3;
/// Values that do not read as codes are taken for codes only if they are at most this share of the distinct ones, and
/// either lie [`ASTRONOMICAL`] ranges from the others or are one repeated value that lies [`FAR`] ranges away.
const FEW: f64 = 0.1;
const ASTRONOMICAL: f64 = 1e6;
const FAR: f64 = 100.0;
/// A round number within this many ranges above the others may be the top of a ladder of real values.
const LADDER_STEP: f64 = 10.0;
/// What netCDF writes in an empty cell.
const NETCDF_FILL: f32 = 9.969_21e36;

/// NaN in place of an infinity or a code, which may have passed through single precision.
pub(crate) fn mask(value: f64, codes: &[f64]) -> f64 {
    let is_code = codes.iter().any(|&code| value == code || value == f64::from(code as f32));
    if value.is_finite() && !is_code { value } else { f64::NAN }
}

/// Whether a number is written as people and formats write codes: −999, −999.25, −8888, 1e30, or a type's limit.
fn reads_as_code(value: f64) -> bool {
    let size = value.abs() as f32;
    let written = format!("{size:e}");
    let digits = written.split('e').next().unwrap_or_default().replace('.', "");
    let is_nines = size >= 99.0 && digits.len() > 1 && digits.bytes().all(|digit| digit == b'9');
    let is_repeated = value.trunc() <= -999.0 && format!("{:.0}", -value.trunc()).bytes().all_equal();
    let is_limit = [15, 16, 31, 32, 63].into_iter().any(|bits| [0.0, 1.0].contains(&(2f64.powi(bits) - value.abs())));
    let is_fill = size == NETCDF_FILL || size == f32::MAX || value.abs() == f64::MAX;
    is_nines || is_repeated || is_limit || is_fill || (digits == "1" && size >= 1e6)
}

/// The values of an output that are plainly codes for a failed run, ascending. NaN in `y` is passed over.
pub(super) fn evident_codes(y: ArrayView1<f64>, x: ArrayView2<f64>, inputs: &[Input]) -> Vec<f64> {
    let sorted = y.iter().copied().filter(|value| value.is_finite()).sorted_unstable_by(f64::total_cmp);
    let mut distinct = sorted.dedup_with_count().map(|(count, value)| Tally { value, count }).collect_vec();
    // A real jump happens in some part of the inputs' range, and a crash may happen anywhere.
    let is_scattered = |value: f64| {
        let marked = y.iter().map(|&other| other == value).collect_vec();
        let cut = best_cut(x, inputs, &marked, &Vec::from_iter(0..y.len()));
        cut.is_none_or(|cut| cut.gain < (CUTS * inputs.len() as f64).ln())
    };
    let mut codes = written_codes(&distinct, is_scattered);
    distinct.retain(|tally| !codes.contains(&tally.value));
    codes.extend(remote_values(&distinct, is_scattered));
    codes.sort_by(f64::total_cmp);
    codes
}

/// A value of an output, and how many runs have it.
struct Tally {
    value: f64,
    count: usize,
}

/// The extremes that read as codes and lie further from the other values than those do from each other.
fn written_codes(distinct: &[Tally], is_scattered: impl Fn(f64) -> bool) -> Vec<f64> {
    let first = distinct.iter().position(|tally| !reads_as_code(tally.value));
    let last = distinct.iter().rposition(|tally| !reads_as_code(tally.value));
    let Some((first, last)) = first.zip(last) else { return Vec::new() };
    let low = distinct[first].value;
    let high = distinct[last].value;
    let is_code = |&&Tally { value, count }: &&Tally| {
        let ranges_away = (low - value).max(value - high) / (high - low);
        if value < 0.0 {
            // If the other values are never negative, a negative one that reads as a code is one, however near.
            return ranges_away > 1.0 || low >= 0.0;
        }
        // An output of two states may well jump to a round number.
        low < high && (ranges_away > LADDER_STEP || (ranges_away > 1.0 && (count == 1 || is_scattered(value))))
    };
    distinct[..first].iter().chain(&distinct[last + 1..]).filter(is_code).map(|tally| tally.value).collect()
}

/// The few values that lie far beyond all the others, where those have no long tail that could reach them.
fn remote_values(distinct: &[Tally], is_scattered: impl Fn(f64) -> bool) -> Vec<f64> {
    if distinct.len() < 8 {
        return Vec::new();
    }
    let few = ((FEW * distinct.len() as f64) as usize).max(1);
    let low = distinct[few].value;
    let high = distinct[distinct.len() - 1 - few].value;
    let ranges_away = |value: f64| (low - value).max(value - high) / (high - low);
    let is_code = |&&Tally { value, count }: &&Tally| {
        ranges_away(value).min(value.abs()) > ASTRONOMICAL || (count > 1 && is_scattered(value))
    };
    let (codes, others): (Vec<_>, Vec<_>) =
        distinct.iter().filter(|tally| ranges_away(tally.value) > FAR).partition(is_code);
    // Several remote values that are not codes show a long tail, which may hold the rest too.
    if others.len() > 1 { Vec::new() } else { codes.into_iter().map(|tally| tally.value).collect() }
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
        let (gain, inside) =
            sides.into_iter().map(|side| (gain(&side), side)).max_by(|(a, _), (b, _)| a.total_cmp(b))?;
        Some(Cut { column, gain, rows, inside })
    };
    let cuts = (0..x.ncols()).into_par_iter().filter_map(of_column);
    cuts.max_by(|a, b| a.gain.total_cmp(&b.gain).then(b.column.cmp(&a.column)))
}

/// The inputs on which failure clearly depends, the clearest first: those of a small classification tree.
pub(crate) fn drivers(x: ArrayView2<f64>, inputs: &[Input], failed: &[bool]) -> Vec<usize> {
    let needed = (CUTS * inputs.len() as f64 / FALSE_DRIVER).ln();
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
