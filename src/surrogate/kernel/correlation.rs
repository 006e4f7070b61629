//! Correlations as functions of the squared distance r², on whole rows of a matrix at a time.

use itertools::izip;
use ndarray::{Array1, Array2, Axis};
use pulp::{Arch, Simd, WithSimd};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Correlation {
    /// Matérn's with ν = 5/2.
    Smooth,
    /// Cauchy's, 1 / (1 + r²/2), for functions that have every derivative.
    Analytic,
}

/// Points in a kernel's own coordinates.
#[derive(Clone, Debug, Default)]
pub(crate) struct Points {
    /// Points × coordinates.
    pub(crate) z: Array2<f64>,
    /// The standard deviation of the process at each.
    pub(crate) amplitudes: Array1<f64>,
    squares: Array1<f64>,
}

impl Points {
    pub(crate) fn new(z: Array2<f64>, amplitudes: Array1<f64>) -> Self {
        Self { squares: z.map_axis(Axis(1), |point| point.dot(&point)), z, amplitudes }
    }

    pub(crate) fn len(&self) -> usize {
        self.z.nrows()
    }

    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        Self::new(self.z.select(Axis(0), rows), self.amplitudes.select(Axis(0), rows))
    }
}

/// e^(−x) for x ≥ 0, in arithmetic that vectorises, which a call to `exp` does not.
#[inline(always)]
fn decay(x: f64) -> f64 {
    /// Adding this rounds to an integer, which then stands in the lowest bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const FACTORIALS: [f64; 13] =
        [479_001_600., 39_916_800., 3_628_800., 362_880., 40_320., 5040., 720., 120., 24., 6., 2., 1., 1.];
    // The cap keeps products of such values from becoming subnormal, and slow.
    let x = if x < 100.0 { x } else { 100.0 };
    let rounded = ROUNDER - x * std::f64::consts::LOG2_E;
    let rest = -x - (rounded - ROUNDER) * std::f64::consts::LN_2;
    let mut series = 0.0;
    for factorial in FACTORIALS {
        series = series * rest + 1.0 / factorial;
    }
    f64::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 52))
}

/// One point against some others. `values` come in as their inner products.
struct Row<'a> {
    correlation: Correlation,
    square: f64,
    amplitude: f64,
    squares: &'a [f64],
    amplitudes: &'a [f64],
    values: &'a mut [f64],
    slopes: Option<&'a mut [f64]>,
}

impl Row<'_> {
    /// `correlate` gives the correlation at r², and −2 times its derivative.
    #[inline(always)]
    fn fill(self, correlate: impl Fn(f64) -> (f64, f64)) {
        let covary = |product: f64, square: f64, amplitude: f64| {
            let distance = self.square + square - 2.0 * product;
            let (value, slope) = correlate(if distance > 0.0 { distance } else { 0.0 });
            let factor = self.amplitude * amplitude;
            (factor * value, factor * slope)
        };
        let entries = izip!(self.values, self.squares, self.amplitudes);
        match self.slopes {
            Some(slopes) => {
                for ((value, &square, &amplitude), slope) in entries.zip(slopes) {
                    (*value, *slope) = covary(*value, square, amplitude);
                }
            }
            None => {
                for (value, &square, &amplitude) in entries {
                    (*value, _) = covary(*value, square, amplitude);
                }
            }
        }
    }
}

impl WithSimd for Row<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        match self.correlation {
            Correlation::Smooth => self.fill(
                #[inline(always)]
                |square| {
                    let t = (5.0 * square).sqrt();
                    let fall = decay(t);
                    ((1.0 + t + 5.0 / 3.0 * square) * fall, 5.0 / 3.0 * (1.0 + t) * fall)
                },
            ),
            Correlation::Analytic => self.fill(
                #[inline(always)]
                |square| {
                    let value = 1.0 / (1.0 + 0.5 * square);
                    (value, value * value)
                },
            ),
        }
    }
}

impl Correlation {
    /// Turns the inner products of `a` × `b` into covariances, and sets `slopes` to −2 times their derivatives in r².
    /// If `upper`, each row starts at the diagonal.
    pub(crate) fn apply(
        self,
        a: &Points,
        b: &Points,
        upper: bool,
        products: &mut Array2<f64>,
        slopes: Option<&mut Array2<f64>>,
    ) {
        let arch = Arch::new();
        let [squares, amplitudes] = [&b.squares, &b.amplitudes].map(|values| values.as_slice().expect("contiguous"));
        let mut slopes = slopes.map(|slopes| slopes.rows_mut().into_iter());
        for (row, values) in products.rows_mut().into_iter().enumerate() {
            let start = if upper { row } else { 0 };
            let slopes = slopes.as_mut().and_then(Iterator::next);
            arch.dispatch(Row {
                correlation: self,
                square: a.squares[row],
                amplitude: a.amplitudes[row],
                squares: &squares[start..],
                amplitudes: &amplitudes[start..],
                values: &mut values.into_slice().expect("row-major")[start..],
                slopes: slopes.map(|slopes| &mut slopes.into_slice().expect("row-major")[start..]),
            });
        }
    }
}
