//! The limits that an output's runs show it to have, such as those of a flag, a count or a concentration.

use itertools::Itertools;
use ndarray::{ArrayView1, ArrayView2, Axis};

use super::rows::count_distinct;

/// A value is a plateau if it holds at so many values of every input that has them, and some input does.
const PLATEAU_VALUES: usize = 3;
/// Positive values crowd against zero if their lower quartile is under this share of their upper decile. It is 0.28 for
/// values that are spread evenly from zero.
const CROWDED: f64 = 0.2;

/// Each end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bounds {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Bounds {
    pub(crate) const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// The least and the greatest of some values.
    pub(crate) fn of<'a>(values: impl IntoIterator<Item = &'a f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values.into_iter().fold(empty, |Self { low, high }, &value| Self { low: low.min(value), high: high.max(value) })
    }

    /// An extreme is a bound if the output rests on it over a whole region. In a factorial design it also recurs, but
    /// only at the ends of the inputs that matter. `y` has a value for each row of `x`, of which `rows` count.
    pub(crate) fn of_plateaus(x: ArrayView2<f64>, y: &[f64], rows: &[usize]) -> Self {
        let Self { low, high } = Self::of(rows.iter().map(|&row| &y[row]));
        let is_flag = rows.iter().all(|&row| y[row] == low || y[row] == high);
        let is_plateau = |value: f64| {
            let tied = rows.iter().copied().filter(|&row| y[row] == value).collect_vec();
            let mut graded =
                x.columns().into_iter().filter(|&column| count_distinct(column) >= PLATEAU_VALUES).peekable();
            let is_wide =
                |column: ArrayView1<f64>| count_distinct(column.select(Axis(0), &tied).view()) >= PLATEAU_VALUES;
            is_flag || (tied.len() >= PLATEAU_VALUES && graded.peek().is_some() && graded.all(is_wide))
        };
        Self {
            low: if is_plateau(low) { low } else { Self::NONE.low },
            high: if is_plateau(high) { high } else { Self::NONE.high },
        }
    }

    /// Zero is a bound of values that have one sign and crowd against it.
    pub(crate) fn of_sign(values: &[f64]) -> Self {
        let Self { low, high } = Self::of(values);
        let sizes = values.iter().map(|value| value.abs()).sorted_unstable_by(f64::total_cmp).collect_vec();
        let is_crowded = sizes[sizes.len() / 4] <= CROWDED * sizes[sizes.len() * 9 / 10];
        Self {
            low: if is_crowded && low >= 0.0 { 0.0 } else { Self::NONE.low },
            high: if is_crowded && high <= 0.0 { 0.0 } else { Self::NONE.high },
        }
    }

    pub(crate) fn within(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// With so many times the width added at each end.
    pub(crate) fn widened(self, share: f64) -> Self {
        let margin = share * self.width();
        Self { low: self.low - margin, high: self.high + margin }
    }

    pub(crate) fn width(self) -> f64 {
        self.high - self.low
    }

    pub(crate) fn holds(self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub(crate) fn clamp(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }
}
