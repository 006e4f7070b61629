//! Gram matrices that are never stored.

use std::sync::Arc;

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};

use super::{Grams, routes::Prepared, terms, tiles::Plan};
use crate::{
    Kernel, Result, Term,
    error::{check_limit, check_table, column_names, invalid, require},
    penalized::kernel::Points,
};

/// The most rows that the penalised estimator takes.
pub const MAX_PENALIZED_ROWS: usize = 200_000;
/// The most memory that explicit matrices or spectra may take: 8 GiB.
pub const MAX_MATRIX_BYTES: u64 = 8 << 30;

/// The choices that define a set of Gram matrices.
#[derive(Clone, Debug, Default)]
pub struct GramOptions {
    /// The base kernel.
    pub kernel: Kernel,
    /// The most inputs in a term. The default is 3, or the number of inputs if that is less.
    pub max_order: Option<usize>,
    /// The columns' names. The default is `x1`, `x2`, ….
    pub input_names: Option<Vec<String>>,
}

/// The Gram matrices of a design on the unit cube. It stores no matrix, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct GramMatrices(Arc<Design>);

#[derive(Debug)]
struct Design {
    x: Array2<f64>,
    kernel: Kernel,
    max_order: usize,
    input_names: Vec<String>,
    terms: Vec<Term>,
    points: Points,
    prepared: Vec<Prepared>,
}

impl GramMatrices {
    /// Takes a table with one row a run and every value in \[0, 1\].
    pub fn new(x: ArrayView2<f64>, options: GramOptions) -> Result<Self> {
        require!(!x.is_empty(), "X", "is empty: it has {} rows and {} columns", x.nrows(), x.ncols());
        check_limit("rows", x.nrows() as u128, MAX_PENALIZED_ROWS, "use fit, which takes longer tables")?;
        let max_order = options.max_order.unwrap_or(x.ncols().min(3));
        let terms = terms::enumerate(x.ncols(), max_order)?;
        let input_names = column_names(options.input_names, x.ncols())?;
        check_unit_cube(x, &input_names)?;
        Ok(Self(Arc::new(Design {
            x: x.as_standard_layout().into_owned(),
            kernel: options.kernel,
            max_order,
            input_names,
            terms,
            points: Points::new(options.kernel, x),
            prepared: (0..x.ncols()).map(|_| Prepared::default()).collect(),
        })))
    }

    /// The design.
    pub fn x(&self) -> ArrayView2<'_, f64> {
        self.0.x.view()
    }

    /// The base kernel.
    pub fn kernel(&self) -> Kernel {
        self.0.kernel
    }

    /// The most inputs in a term.
    pub fn max_order(&self) -> usize {
        self.0.max_order
    }

    /// The columns' names.
    pub fn input_names(&self) -> &[String] {
        &self.0.input_names
    }

    /// The terms, by size and then lexicographically.
    pub fn terms(&self) -> &[Term] {
        &self.0.terms
    }

    /// The terms' names, such as `x1:x3`.
    pub fn names(&self) -> Vec<String> {
        self.terms().iter().map(|term| terms::name(term, self.input_names())).collect()
    }

    /// Builds one term's n × n matrix.
    pub fn matrix(&self, term: &[usize]) -> Result<Array2<f64>> {
        let term = term.iter().copied().sorted().collect_vec();
        require!(
            self.terms().contains(&term),
            "term",
            "{term:?} is not a set of 1 to {} of the columns 0 to {}",
            self.max_order(),
            self.x().ncols() - 1
        );
        self.check_memory(1)?;
        Ok(self.points().matrix(self.points(), &term))
    }

    pub(crate) fn check_memory(&self, matrices: usize) -> Result<()> {
        let bytes = matrices as u128 * (self.rows() as u128).pow(2) * 8;
        let remedy = "the solvers need no explicit matrix: pass them the lazy Gram matrices";
        check_limit(
            "memory for explicit matrices, in MiB",
            bytes.div_ceil(1 << 20),
            (MAX_MATRIX_BYTES >> 20) as usize,
            remedy,
        )
    }

    pub(crate) fn rows(&self) -> usize {
        self.0.points.rows()
    }

    pub(crate) fn points(&self) -> &Points {
        &self.0.points
    }

    pub(super) fn prepared(&self, input: usize) -> &Prepared {
        &self.0.prepared[input]
    }

    pub(crate) fn plan(&self, terms: &[usize]) -> Plan {
        Plan::new(&terms.iter().map(|&term| self.terms()[term].as_slice()).collect_vec())
    }

    /// The same kernel and terms on some of the rows.
    pub(crate) fn select(&self, rows: &[usize]) -> Result<Self> {
        let input_names = Some(self.input_names().to_vec());
        let options = GramOptions { kernel: self.kernel(), max_order: Some(self.max_order()), input_names };
        Self::new(self.x().select(Axis(0), rows).view(), options)
    }

    /// Checks a table of new points.
    pub(crate) fn check_points(&self, x: ArrayView2<f64>) -> Result<()> {
        check_unit_cube(x, self.input_names())
    }
}

fn check_unit_cube(x: ArrayView2<f64>, names: &[String]) -> Result<()> {
    check_table(x, names)?;
    match x.indexed_iter().find(|(_, value)| !(0.0..=1.0).contains(*value)) {
        Some(((row, column), value)) => Err(invalid!(
            "X",
            "is {value:?} in row {row}, column {column} ({}), outside [0, 1]; rescale the column, or use fit, which takes physical units",
            names[column]
        )),
        None => Ok(()),
    }
}

impl Grams for GramMatrices {
    fn matrices(&self) -> &GramMatrices {
        self
    }
}
