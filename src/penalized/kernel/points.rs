//! Vectorised evaluation of a centred kernel on small tiles.
//!
//! Every transcendental factor depends on one point only and is computed once, so a tile needs
//! nothing but arithmetic.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use pulp::{Arch, Simd, WithSimd};

use super::Kernel;

/// Points in a block, and columns in a tile.
pub(crate) const BLOCK: usize = 64;
/// Rows in a tile. Ten inputs' tiles fit in the first-level cache.
pub(crate) const STRIP: usize = 4;

/// One value for each point of a block.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Lanes(pub [f64; BLOCK]);

pub(crate) type Tile = [Lanes; STRIP];

impl Lanes {
    pub(crate) const ZERO: Self = Self([0.0; BLOCK]);

    #[inline(always)]
    pub(crate) fn vectors<S: Simd>(&self) -> &[S::f64s] {
        pulp::bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub(crate) fn vectors_mut<S: Simd>(&mut self) -> &mut [S::f64s] {
        pulp::bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// One input's values in one block, with the factors that the kernel needs.
#[derive(Clone, Debug)]
struct BlockFactors {
    x: Lanes,
    /// m(x) / √M
    centring: Lanes,
    rising: Lanes,
    falling: Lanes,
}

/// The rows of a table, in blocks. The last block is padded with zeros.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    kernel: Kernel,
    rows: usize,
    inputs: usize,
    factors: Vec<BlockFactors>,
}

/// 2ᵏ / k!, the series of e^(2z), which is exact to round-off for |z| ≤ 1/4.
const EXP_SERIES: [f64; 15] = {
    let mut series = [1.0; 15];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] * 2.0 / k as f64;
        k += 1;
    }
    series
};

impl Points {
    pub(crate) fn new(kernel: Kernel, x: ArrayView2<f64>) -> Self {
        let root_total = kernel.total_mean().sqrt();
        let factors_of = |values: ArrayView1<f64>| {
            let mut factors =
                BlockFactors { x: Lanes::ZERO, centring: Lanes::ZERO, rising: Lanes::ZERO, falling: Lanes::ZERO };
            for (lane, &x) in values.iter().enumerate() {
                factors.x.0[lane] = x;
                factors.centring.0[lane] = kernel.mean(x) / root_total;
                (factors.rising.0[lane], factors.falling.0[lane]) = match kernel {
                    Kernel::Matern => ((2.0 * x).exp(), (-2.0 * x).exp()),
                    Kernel::Gaussian => (x - 0.5, (-(x - 0.5).powi(2)).exp()),
                    Kernel::Brownian | Kernel::Linear | Kernel::Quad => (0.0, 0.0),
                };
            }
            factors
        };
        let mut factors = Vec::new();
        for block in x.axis_chunks_iter(Axis(0), BLOCK) {
            factors.extend(block.columns().into_iter().map(factors_of));
        }
        Self { kernel, rows: x.nrows(), inputs: x.ncols(), factors }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn blocks(&self) -> usize {
        self.rows.div_ceil(BLOCK)
    }

    /// The number of real rows in a block.
    pub(crate) fn rows_in(&self, block: usize) -> usize {
        BLOCK.min(self.rows - block * BLOCK)
    }

    /// Fills `tile` with k0 along `input`, between the strip of rows that starts at `first_row` and
    /// one block of `columns`.
    #[inline(always)]
    pub(crate) fn fill<S: Simd>(
        &self,
        simd: S,
        input: usize,
        first_row: usize,
        columns: &Self,
        block: usize,
        tile: &mut Tile,
    ) {
        let own = &self.factors[first_row / BLOCK * self.inputs + input];
        let other = &columns.factors[block * columns.inputs + input];
        let one = simd.splat_f64s(1.0);
        let two = simd.splat_f64s(2.0);
        // A macro, since a closure might not be inlined and would then lose the target features. Each
        // argument is a pair: the value at the row, and the values at the columns.
        macro_rules! centred {
            (|$x:pat, $rising:pat, $falling:pat_param| $base:expr) => {
                for (offset, row) in tile.iter_mut().enumerate() {
                    let lane = first_row % BLOCK + offset;
                    let centring = simd.splat_f64s(-own.centring.0[lane]);
                    for (j, entry) in row.vectors_mut::<S>().iter_mut().enumerate() {
                        let $x = (simd.splat_f64s(own.x.0[lane]), other.x.vectors::<S>()[j]);
                        let $rising = (simd.splat_f64s(own.rising.0[lane]), other.rising.vectors::<S>()[j]);
                        let $falling = (simd.splat_f64s(own.falling.0[lane]), other.falling.vectors::<S>()[j]);
                        *entry = simd.mul_add_e_f64s(centring, other.centring.vectors::<S>()[j], $base);
                    }
                }
            };
        }
        match self.kernel {
            Kernel::Matern => centred!(|x, rising, falling| {
                // e^(−2t) is the smaller of e^(2x) e^(−2x') and its mirror image.
                let decay = simd.min_f64s(simd.mul_f64s(rising.0, falling.1), simd.mul_f64s(rising.1, falling.0));
                simd.mul_f64s(simd.mul_add_e_f64s(two, simd.abs_f64s(simd.sub_f64s(x.0, x.1)), one), decay)
            }),
            Kernel::Brownian => centred!(|x, _, _| simd.add_f64s(one, simd.min_f64s(x.0, x.1))),
            Kernel::Gaussian => centred!(|_, shifted, bell| {
                // With u = x − 1/2, e^(−t²) = e^(−u²) e^(−u'²) e^(2uu').
                let z = simd.mul_f64s(shifted.0, shifted.1);
                let mut series = simd.splat_f64s(EXP_SERIES[EXP_SERIES.len() - 1]);
                for &coefficient in EXP_SERIES.iter().rev().skip(1) {
                    series = simd.mul_add_e_f64s(series, z, simd.splat_f64s(coefficient));
                }
                simd.mul_f64s(simd.mul_f64s(bell.0, bell.1), series)
            }),
            Kernel::Linear => centred!(|x, _, _| simd.mul_add_e_f64s(x.0, x.1, one)),
            Kernel::Quad => centred!(|x, _, _| {
                let linear = simd.mul_add_e_f64s(x.0, x.1, one);
                simd.mul_f64s(linear, linear)
            }),
        }
    }

    /// The matrix of Π k0 over `inputs`, between these rows and `columns`.
    pub(crate) fn matrix(&self, columns: &Self, inputs: &[usize]) -> Array2<f64> {
        Arch::new().dispatch(DenseMatrix { rows: self, columns, inputs })
    }
}

struct DenseMatrix<'a> {
    rows: &'a Points,
    columns: &'a Points,
    inputs: &'a [usize],
}

impl WithSimd for DenseMatrix<'_> {
    type Output = Array2<f64>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Array2<f64> {
        let width = self.columns.rows;
        let mut entries = vec![1.0; self.rows.rows * width];
        let mut tile = [Lanes::ZERO; STRIP];
        for (strip, rows) in entries.chunks_mut(STRIP * width).enumerate() {
            for block in 0..self.columns.blocks() {
                for &input in self.inputs {
                    self.rows.fill(simd, input, strip * STRIP, self.columns, block, &mut tile);
                    for (row, factors) in rows.chunks_mut(width).zip(&tile) {
                        for (entry, factor) in row[block * BLOCK..].iter_mut().zip(&factors.0) {
                            *entry *= factor;
                        }
                    }
                }
            }
        }
        Array2::from_shape_vec((self.rows.rows, width), entries).expect("one entry a pair")
    }
}
