//! Dense linear algebra on ndarray types: the only module that names a back end.
//!
//! The back end always runs on one thread. Parallel routines split their work at places that
//! depend on the shapes alone, so no result depends on the number of threads.

use faer::{
    Accum, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt,
        matmul::{
            matmul,
            triangular::{self, BlockStructure},
        },
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
};
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::{Error, Result};

/// Rows that one task takes in the parallel routines.
const PANEL: usize = 96;

/// `a` must be contiguous, in either order.
fn view<'a>(a: ArrayView2<'a, f64>) -> MatRef<'a, f64> {
    let (rows, columns) = a.dim();
    match a.to_slice() {
        Some(data) => MatRef::from_row_major_slice(data, rows, columns),
        None => {
            MatRef::from_column_major_slice(a.reversed_axes().to_slice().expect("a contiguous matrix"), rows, columns)
        }
    }
}

/// `a` must be contiguous and row-major.
fn view_mut<'a>(a: ArrayViewMut2<'a, f64>) -> MatMut<'a, f64> {
    let (rows, columns) = a.dim();
    MatMut::from_row_major_slice_mut(a.into_slice().expect("a row-major matrix"), rows, columns)
}

/// The product `a b` of two contiguous matrices.
pub(crate) fn product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let mut result = Array2::zeros((a.nrows(), b.ncols()));
    let (a, b) = (view(a), view(b));
    let panel = if a.nrows() * a.ncols() * b.ncols() < 1 << 21 { a.nrows().max(1) } else { PANEL };
    result.axis_chunks_iter_mut(Axis(0), panel).into_par_iter().enumerate().for_each(|(index, rows)| {
        let count = rows.nrows();
        matmul(view_mut(rows), Accum::Replace, a.subrows(index * panel, count), b, 1.0, Par::Seq);
    });
    result
}

/// The symmetric product `a aᵀ` of a contiguous matrix, at half the cost of [`product`].
pub(crate) fn gram(a: ArrayView2<f64>) -> Array2<f64> {
    let n = a.nrows();
    let mut result = Array2::zeros((n, n));
    let panel = if n * a.len() < 1 << 22 { n.max(1) } else { PANEL };
    let a = view(a);
    result.axis_chunks_iter_mut(Axis(0), panel).into_par_iter().with_max_len(1).enumerate().for_each(
        |(index, rows)| {
            let (start, count) = (index * panel, rows.nrows());
            let (left, corner) = view_mut(rows).subcols_mut(0, start + count).split_at_col_mut(start);
            let (own, full) = (a.subrows(start, count), BlockStructure::Rectangular);
            matmul(left, Accum::Replace, own, a.subrows(0, start).transpose(), 1.0, Par::Seq);
            let lower = BlockStructure::TriangularLower;
            triangular::matmul(corner, lower, Accum::Replace, own, full, own.transpose(), full, 1.0, Par::Seq);
        },
    );
    for row in 0..n {
        for column in 0..row {
            result[[column, row]] = result[[row, column]];
        }
    }
    result
}

/// Sets the upper triangle of the square `result` to that of `a aᵀ`, on one thread.
pub(crate) fn upper_gram(a: ArrayView2<f64>, result: &mut Array2<f64>) {
    let (a, full) = (view(a), BlockStructure::Rectangular);
    let lower = view_mut(result.view_mut()).transpose_mut();
    triangular::matmul(
        lower,
        BlockStructure::TriangularLower,
        Accum::Replace,
        a,
        full,
        a.transpose(),
        full,
        1.0,
        Par::Seq,
    );
}

/// The product `a b` on one thread, for a symmetric `a` of which only the upper triangle is read.
pub(crate) fn symmetric_product(a: ArrayView2<f64>, b: ArrayView2<f64>) -> Array2<f64> {
    let (lower, full) = (view(a).transpose(), BlockStructure::Rectangular);
    let b = view(b).to_owned();
    let mut result = faer::Mat::zeros(b.nrows(), b.ncols());
    for (half, structure) in
        [(lower, BlockStructure::TriangularLower), (lower.transpose(), BlockStructure::StrictTriangularUpper)]
    {
        triangular::matmul(result.as_mut(), full, Accum::Add, half, structure, b.as_ref(), full, 1.0, Par::Seq);
    }
    Array2::from_shape_fn(result.shape(), |index| result[index])
}

/// The thin QR decomposition of vectors given as rows: orthonormal rows, and each vector's
/// coordinates in them, of which the k-th vector has at most k + 1.
pub(crate) fn orthonormalize(vectors: ArrayView2<f64>) -> (Array2<f64>, Array2<f64>) {
    let decomposition = view(vectors).transpose().qr();
    let transposed = |a: MatRef<f64>| Array2::from_shape_fn((a.ncols(), a.nrows()), |(row, column)| a[(column, row)]);
    (transposed(decomposition.compute_thin_Q().as_ref()), transposed(decomposition.thin_R()))
}

/// Sets `dots[i]` to the inner product of `vector` with the i-th of the rows stored end to end.
pub(crate) fn row_dots(rows: &[f64], vector: &[f64], dots: &mut [f64]) {
    let (count, length) = (dots.len(), vector.len());
    let rows = MatRef::from_row_major_slice(rows, count, length);
    let vector = MatRef::from_column_major_slice(vector, length, 1);
    matmul(MatMut::from_column_major_slice_mut(dots, count, 1), Accum::Replace, rows, vector, 1.0, Par::Seq);
}

/// Adds `scale · Σ weights[i] · row i` to `sum`, for rows stored end to end.
pub(crate) fn add_rows(rows: &[f64], weights: &[f64], scale: f64, sum: &mut [f64]) {
    let (count, length) = (weights.len(), sum.len());
    let rows = MatRef::from_column_major_slice(rows, length, count);
    let weights = MatRef::from_column_major_slice(weights, count, 1);
    matmul(MatMut::from_column_major_slice_mut(sum, length, 1), Accum::Add, rows, weights, scale, Par::Seq);
}

/// The product `a vector` for a row-major matrix.
pub(crate) fn times(a: ArrayView2<f64>, vector: &[f64]) -> Vec<f64> {
    let mut dots = vec![0.0; a.nrows()];
    row_dots(a.to_slice().expect("a row-major matrix"), vector, &mut dots);
    dots
}

/// The sum of a row-major matrix's rows with these weights.
pub(crate) fn combine(a: ArrayView2<f64>, weights: &[f64]) -> Vec<f64> {
    let mut sum = vec![0.0; a.ncols()];
    add_rows(a.to_slice().expect("a row-major matrix"), weights, 1.0, &mut sum);
    sum
}

/// The matrix with these rows, each of the given length.
pub(crate) fn stack(rows: &[Vec<f64>], length: usize) -> Array2<f64> {
    Array2::from_shape_vec((rows.len(), length), rows.concat()).expect("rows of one length")
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut result = [0.0];
    row_dots(a, b, &mut result);
    result[0]
}

/// Multiplies each value by its factor, for as long as there are factors.
#[inline]
pub(crate) fn multiply<T: std::ops::MulAssign>(values: &mut [T], factors: impl IntoIterator<Item = T>) {
    for (value, factor) in values.iter_mut().zip(factors) {
        *value *= factor;
    }
}

/// The cosine of the angle between two vectors, which is their correlation if they are centred.
pub(crate) fn cosine(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// Each row's quadratic form.
pub(crate) fn quadratic_forms(rows: &Array2<f64>, matrix: &Array2<f64>) -> Array1<f64> {
    (product(rows.view(), matrix.view()) * rows).sum_axis(Axis(1))
}

pub(crate) fn running_sums<'a>(values: impl IntoIterator<Item = &'a f64>) -> impl Iterator<Item = f64> {
    values.into_iter().scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    })
}

pub(crate) fn mean_square(a: &[f64]) -> f64 {
    dot(a, a) / a.len() as f64
}

pub(crate) fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

#[cfg(not(feature = "lapack"))]
pub(crate) use faer_eigh as eigh;
#[cfg(feature = "lapack")]
pub(crate) use lapack_eigh as eigh;

/// The eigenvalues of a symmetric matrix, ascending, and its eigenvectors, one a row.
#[cfg(any(test, not(feature = "lapack")))]
pub(crate) fn faer_eigh(a: ArrayView2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    use faer::linalg::evd;
    let n = a.nrows();
    let (mut values, mut vectors) = (vec![0.0; n], Array2::zeros((n, n)));
    let scratch = evd::self_adjoint_evd_scratch::<f64>(n, evd::ComputeEigenvectors::Yes, Par::Seq, Default::default());
    evd::self_adjoint_evd(
        view(a).transpose(),
        faer::ColMut::from_slice_mut(&mut values).as_diagonal_mut(),
        Some(view_mut(vectors.view_mut()).transpose_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| Error::Numerical("eigensolver"))?;
    Ok((values.into(), vectors))
}

/// The same, from the system's OpenBLAS.
#[cfg(feature = "lapack")]
pub(crate) fn lapack_eigh(a: ArrayView2<f64>) -> Result<(Array1<f64>, Array2<f64>)> {
    use ndarray_linalg::{Eigh, UPLO};
    let (values, vectors) = a.eigh(UPLO::Lower).map_err(|_| Error::Numerical("eigensolver"))?;
    Ok((values, vectors.t().as_standard_layout().into_owned()))
}

/// The lower-triangular factor L of a positive-definite matrix L Lᵀ.
pub(crate) struct Cholesky(Array2<f64>);

impl Cholesky {
    /// `None` when the symmetric matrix `a` is not numerically positive definite. Only its upper triangle is read.
    pub(crate) fn new(mut a: Array2<f64>) -> Option<Self> {
        use llt::factor;
        let n = a.nrows();
        let mut scratch = MemBuffer::new(factor::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default()));
        let columns = view_mut(a.view_mut()).transpose_mut();
        factor::cholesky_in_place(
            columns,
            Default::default(),
            Par::Seq,
            MemStack::new(&mut scratch),
            Default::default(),
        )
        .ok()?;
        for row in 1..n {
            a.slice_mut(s![row, ..row]).fill(0.0);
        }
        Some(Self(a))
    }

    fn factor(&self) -> MatRef<'_, f64> {
        view(self.0.view()).transpose()
    }

    pub(crate) fn log_determinant(&self) -> f64 {
        2.0 * self.0.diag().iter().map(|pivot| pivot.ln()).sum::<f64>()
    }

    /// Replaces each row b by L⁻¹ b.
    pub(crate) fn whiten(&self, mut rows: ArrayViewMut2<f64>) {
        rows.axis_chunks_iter_mut(Axis(0), PANEL).into_par_iter().for_each(|rows| {
            solve_lower_triangular_in_place(self.factor(), view_mut(rows).transpose_mut(), Par::Seq);
        });
    }

    /// L⁻ᵀ, whose [`gram`] is the inverse of the matrix.
    pub(crate) fn inverse_root(&self) -> Array2<f64> {
        let mut root = Array2::eye(self.0.nrows());
        root.axis_chunks_iter_mut(Axis(0), PANEL / 2).into_par_iter().enumerate().for_each(|(index, rows)| {
            // Row k of the result is zero before column k.
            let start = index * (PANEL / 2);
            let columns = view_mut(rows).transpose_mut().get_mut(start.., ..);
            solve_lower_triangular_in_place(self.factor().get(start.., start..), columns, Par::Seq);
        });
        root
    }

    /// The upper triangle of the matrix's inverse, on one thread.
    pub(crate) fn upper_inverse(&self) -> Array2<f64> {
        let mut inverse = Array2::zeros(self.0.dim());
        let mut scratch = MemBuffer::new(llt::inverse::inverse_scratch::<f64>(self.0.nrows(), Par::Seq));
        let lower = view_mut(inverse.view_mut()).transpose_mut();
        llt::inverse::inverse(lower, self.factor(), Par::Seq, MemStack::new(&mut scratch));
        inverse
    }

    /// The solution of L Lᵀ x = b.
    pub(crate) fn solution(&self, mut b: Vec<f64>) -> Vec<f64> {
        self.solve(ndarray::aview_mut1(&mut b).insert_axis(Axis(0)));
        b
    }

    /// Replaces each row b by the solution of L Lᵀ x = b.
    pub(crate) fn solve(&self, mut rows: ArrayViewMut2<f64>) {
        rows.axis_chunks_iter_mut(Axis(0), PANEL).into_par_iter().for_each(|mut rows| {
            solve_lower_triangular_in_place(self.factor(), view_mut(rows.view_mut()).transpose_mut(), Par::Seq);
            solve_upper_triangular_in_place(self.factor().transpose(), view_mut(rows).transpose_mut(), Par::Seq);
        });
    }
}

#[cfg(all(test, feature = "lapack"))]
mod tests {
    use super::*;
    use crate::testing::{assert_close, uniform};

    #[test]
    fn the_eigensolvers_agree() {
        let half = uniform(30, 30, 0);
        let matrix = &half + &half.t();
        let (ours, theirs) = (faer_eigh(matrix.view()).unwrap(), lapack_eigh(matrix.view()).unwrap());
        assert_close(&ours.0, &theirs.0, 1e-12);
        // An eigenvector's sign is free.
        assert_close(&ours.1.dot(&theirs.1.t()).abs(), &Array2::eye(30), 1e-10);
    }
}
