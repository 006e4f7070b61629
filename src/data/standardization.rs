//! The scale on which a response is modelled.

use ndarray::ArrayView1;

/// Rounds to 2⁻³⁶, so that a table in other units gives the very same numbers and hence the same fit.
pub(crate) fn snap(value: f64) -> f64 {
    const GRID: f64 = (1u64 << 36) as f64;
    (value * GRID).round() / GRID
}

/// y = `offset` + `scale` · (the standardised response).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standardization {
    pub(crate) offset: f64,
    /// Plus or minus the standard deviation.
    pub(crate) scale: f64,
}

impl Standardization {
    /// Variation under this share of the magnitude is round-off.
    const ROUND_OFF: f64 = 16.0 * f64::EPSILON;

    /// The sign makes the skewness positive, so that y and −y give one fit.
    pub(crate) fn new(y: ArrayView1<f64>) -> Self {
        let offset = y[0] + y.iter().map(|value| value - y[0]).sum::<f64>() / y.len() as f64;
        let largest = y.iter().map(|value| (value - offset).abs()).fold(0.0, f64::max);
        if largest <= Self::ROUND_OFF * offset.abs() || largest < 1e-290 {
            return Self { offset, scale: 0.0 };
        }
        let moment =
            |power| y.iter().map(|value| ((value - offset) / largest).powi(power)).sum::<f64>() / y.len() as f64;
        Self { offset, scale: (largest * moment(2).sqrt()).copysign(moment(3)) }
    }

    pub(crate) fn is_constant(&self) -> bool {
        self.scale == 0.0
    }

    pub(crate) fn undo(&self, standardized: f64) -> f64 {
        self.offset + self.scale * standardized
    }

    pub(crate) fn apply(&self, value: f64) -> f64 {
        if self.is_constant() { 0.0 } else { snap((value - self.offset) / self.scale) }
    }
}
