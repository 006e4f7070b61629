//! A few smooth features of each input, which stay modest however far a value lies from the runs.
//!
//! A number gives polynomials of the first three degrees, orthogonal over the runs, and a category gives an indicator
//! for each level. All have about the variance of a uniform number on a range of 1.

use std::ops::Range;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, aview1};

use super::{Axis, Scale};
use crate::linalg::{dot, mean_square};

const DEGREES: usize = 3;
/// The variance of a uniform number on a range of 1.
const VARIANCE: f64 = 1.0 / 12.0;
/// The share of the distinct values, at each end, that has no say in the width.
const TAIL: f64 = 0.1;
/// A power with a smaller mean square than this, apart from the lower ones, is one of them on these runs.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub(crate) inputs: Vec<InputFeatures>,
}

#[derive(Clone, Debug)]
pub(crate) struct InputFeatures {
    pub(crate) column: usize,
    pub(crate) scale: Scale,
    /// `None` for a category.
    pub(crate) polynomials: Option<Polynomials>,
}

/// Of t = (s − `centre`) / `width`, for a position s.
#[derive(Clone, Debug)]
pub(crate) struct Polynomials {
    pub(crate) centre: f64,
    pub(crate) width: f64,
    /// Features × [`powers`].
    pub(crate) coefficients: Array2<f64>,
}

/// 1, t, t² and t³ near zero, and their slopes. Beyond ±1 the first grows as a logarithm, and the others level off.
fn powers(t: f64) -> [[f64; DEGREES + 1]; 2] {
    let line = if t.abs() <= 1.0 { t } else { (1.0 + t.abs().ln()).copysign(t) };
    let damping = 1.0 / (1.0 + t * t).sqrt();
    let bounded = t * damping;
    let slope = damping.powi(3);
    [
        [1.0, line, bounded.powi(2), bounded.powi(3)],
        [0.0, 1.0 / t.abs().max(1.0), 2.0 * bounded * slope, 3.0 * bounded.powi(2) * slope],
    ]
}

impl Polynomials {
    /// For positions that are not all equal.
    fn new(positions: &[f64]) -> Self {
        let distinct = positions.iter().copied().sorted_by(f64::total_cmp).dedup().collect_vec();
        let skipped = (TAIL * distinct.len() as f64) as usize;
        let (low, high) = (distinct[skipped], distinct[distinct.len() - 1 - skipped]);
        let (centre, width) = (low.midpoint(high), (high - low) / (1.0 - 2.0 * TAIL));
        let table = Array2::from(positions.iter().map(|s| powers((s - centre) / width)[0]).collect_vec());

        // Gram–Schmidt, from the constant up.
        let mut found: Vec<(Vec<f64>, Vec<f64>)> = Vec::new();
        for degree in 0..=DEGREES {
            let mut coefficients = Array2::eye(DEGREES + 1).row(degree).to_owned();
            let power = table.column(degree).to_vec();
            for (lower, values) in &found {
                coefficients.scaled_add(-dot(&power, values) / dot(values, values), &aview1(lower));
            }
            let values = table.dot(&coefficients).to_vec();
            let square = mean_square(&values);
            if square > NEGLIGIBLE {
                let factor = (VARIANCE / square).sqrt();
                found.push(((coefficients * factor).to_vec(), values.iter().map(|value| value * factor).collect()));
            }
        }
        let rows = found.into_iter().skip(1).map(|(coefficients, _)| coefficients).collect_vec();
        Self { centre, width, coefficients: crate::linalg::stack(&rows, DEGREES + 1) }
    }

    fn combine(&self, powers: [f64; DEGREES + 1]) -> impl Iterator<Item = f64> {
        let (rows, _) = self.coefficients.as_slice().expect("row-major").as_chunks::<{ DEGREES + 1 }>();
        rows.iter().map(move |row| row.iter().zip(powers).map(|(coefficient, power)| coefficient * power).sum())
    }

    fn powers_at(&self, position: f64) -> [[f64; DEGREES + 1]; 2] {
        powers(((position - self.centre) / self.width).clamp(-1e100, 1e100))
    }
}

impl InputFeatures {
    /// For a column whose runs have these `positions` on its axis, not all equal.
    pub(crate) fn new(column: usize, axis: &Axis, positions: &[f64]) -> Self {
        let polynomials = (!axis.is_categorical()).then(|| Polynomials::new(positions));
        Self { column, scale: axis.scale.clone(), polynomials }
    }

    pub(crate) fn len(&self) -> usize {
        match &self.polynomials {
            Some(polynomials) => polynomials.coefficients.nrows(),
            None => self.scale.levels().unwrap_or(0),
        }
    }

    /// That of the k-th feature. An indicator counts as linear.
    pub(crate) fn degree(&self, k: usize) -> usize {
        if self.polynomials.is_some() { k + 1 } else { 1 }
    }

    fn fill(&self, position: f64, features: &mut [f64]) {
        let Some(polynomials) = &self.polynomials else {
            // Two levels then lie as far apart as two random numbers do.
            features[position as usize] = VARIANCE.sqrt();
            return;
        };
        for (feature, value) in features.iter_mut().zip(polynomials.combine(polynomials.powers_at(position)[0])) {
            *feature = value;
        }
    }

    /// The derivative at `x` of the sum of the features with these weights.
    fn slope(&self, x: f64, weights: &[f64]) -> f64 {
        let Some(polynomials) = &self.polynomials else { return 0.0 };
        let slopes = polynomials.combine(polynomials.powers_at(self.scale.position(x))[1]);
        let in_t: f64 = slopes.zip(weights).map(|(slope, weight)| slope * weight).sum();
        in_t / polynomials.width * self.scale.slope(x)
    }
}

impl Features {
    pub(crate) fn len(&self) -> usize {
        self.inputs.iter().map(InputFeatures::len).sum()
    }

    /// Each input, with the places of its features.
    pub(crate) fn spans(&self) -> impl Iterator<Item = (&InputFeatures, Range<usize>)> {
        self.inputs.iter().scan(0, |start, input| {
            *start += input.len();
            Some((input, *start - input.len()..*start))
        })
    }

    /// Rows × features, for rows of the table.
    pub(crate) fn at(&self, x: ArrayView2<f64>) -> Array2<f64> {
        self.at_positions(x.nrows(), |row, _, input| input.scale.position(x[[row, input.column]]))
    }

    /// Rows × features, given the position in each row of each input, which comes with its number here.
    pub(crate) fn at_positions(
        &self,
        rows: usize,
        position: impl Fn(usize, usize, &InputFeatures) -> f64,
    ) -> Array2<f64> {
        let mut table = Array2::zeros((rows, self.len()));
        for (row, features) in table.rows_mut().into_iter().enumerate() {
            let features = features.into_slice().expect("row-major");
            for (number, (input, span)) in self.spans().enumerate() {
                input.fill(position(row, number, input), &mut features[span]);
            }
        }
        table
    }

    /// The derivatives of a function in the columns of `x`, from those in the features.
    pub(crate) fn chain(&self, x: ArrayView2<f64>, partials: ArrayView2<f64>) -> Array2<f64> {
        let mut gradient = Array2::zeros(x.dim());
        for (row, partials) in partials.rows().into_iter().enumerate() {
            let partials = partials.to_slice().expect("row-major");
            for (input, span) in self.spans() {
                gradient[[row, input.column]] = input.slope(x[[row, input.column]], &partials[span]);
            }
        }
        gradient
    }

    /// Whether loaded features can serve columns with these numbers of levels.
    pub(crate) fn is_sound(&self, levels: &[Option<usize>]) -> bool {
        self.inputs.iter().all(|InputFeatures { column, scale, polynomials }| {
            let are_sound = |own: &Polynomials| own.coefficients.ncols() == DEGREES + 1 && own.width > 0.0;
            levels
                .get(*column)
                .is_some_and(|&levels| scale.is_sound(levels) && levels.is_none() == polynomials.is_some())
                && polynomials.as_ref().is_none_or(are_sound)
        })
    }
}
