//! The projection of a sampled function on products of functions that are orthonormal under each variable's law.
//!
//! Products are found greedily. Those that are in, and those with one factor fewer, are each tried with one more factor.

use std::{borrow::Cow, collections::BTreeSet};

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, ArrayView2, aview1, s};

use crate::{
    Monitor, Result,
    analysis::sampling::{Marginal, Sampler},
    linalg::{add_rows, dot, mean_square, orthonormalize, product, stack},
    surrogate::Surrogate,
};

/// The polynomials of each of so many leading variables, and of any other.
const LEADING_VARIABLES: usize = 40;
const DEGREE: usize = 12;
const MINOR_DEGREE: usize = 3;
const ROUNDS: usize = 7;
/// The products that one round extends, and the most that it adds.
const PARENTS: usize = 128;
const NEW_PRODUCTS: usize = 250;
/// The squared z-score that a product needs, which few of some ten thousand reach by chance.
const LEAST_SCORE: f64 = 14.0;

/// One function of one marginal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Factor {
    pub(super) marginal: usize,
    /// Its row in a [`Basis::table`].
    row: usize,
}

/// For each marginal, functions × nodes, without the constant.
pub(super) struct Basis(Vec<Array2<f64>>);

/// Orthonormal functions × nodes that span the slices, and then polynomials of the probability.
fn functions(marginal: &Marginal, slices: Vec<Vec<f64>>, degree: usize) -> Array2<f64> {
    let weights = &marginal.law.weights;
    let angles = izip!(marginal.cumulative(), weights)
        .map(|(up_to, weight)| (2.0 * up_to - weight - 1.0).clamp(-1.0, 1.0).acos());
    let angles = angles.collect_vec();
    let chebyshev = |degree: usize| angles.iter().map(|angle| (degree as f64 * angle).cos()).collect_vec();
    let candidates = [chebyshev(0)].into_iter().chain(slices).chain((1..=degree).map(chebyshev));
    let roots = aview1(weights).mapv(|weight| weight.max(f64::MIN_POSITIVE).sqrt());
    let (functions, _) =
        orthonormalize((stack(&candidates.take(weights.len()).collect_vec(), weights.len()) * &roots).view());
    &functions.slice(s![1.., ..]) / &roots
}

impl Basis {
    /// It may reorder the sampler's nodes.
    pub(super) fn new(surrogate: &dyn Surrogate, sampler: &mut Sampler, monitor: &Monitor) -> Result<Self> {
        let mut bases = Vec::new();
        for position in 0..sampler.marginals.len() {
            let marginal = &sampler.marginals[position];
            // The functions of a large group or category begin with the surrogate itself.
            let is_sliced = !marginal.is_ordered && marginal.law.weights.len() > DEGREE;
            let slices = if is_sliced { sampler.order_by_response(position, surrogate, monitor)? } else { Vec::new() };
            let degree = if position < LEADING_VARIABLES { DEGREE } else { MINOR_DEGREE };
            bases.push(functions(&sampler.marginals[position], slices, degree));
        }
        Ok(Self(bases))
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(Array2::nrows).sum()
    }

    fn factors(&self) -> Vec<Factor> {
        let marginals = self.0.iter().enumerate().flat_map(|(marginal, functions)| vec![marginal; functions.nrows()]);
        marginals.enumerate().map(|(row, marginal)| Factor { marginal, row }).collect()
    }

    /// All functions × points.
    pub(super) fn table(&self, points: ArrayView2<usize>) -> Array2<f64> {
        let mut values = Vec::with_capacity(self.len() * points.nrows());
        for (functions, nodes) in self.0.iter().zip(points.columns()) {
            for function in functions.rows() {
                values.extend(nodes.iter().map(|&node| function[node]));
            }
        }
        Array2::from_shape_vec((self.len(), points.nrows()), values).expect("a row for each function")
    }
}

/// A product's values at a table's points.
fn product_values<'a>(factors: &[Factor], table: &'a Array2<f64>) -> Cow<'a, [f64]> {
    let rows = factors.iter().map(|factor| Cow::from(table.row(factor.row).to_slice().expect("row-major")));
    let times = |a: Cow<[f64]>, b: Cow<[f64]>| izip!(&*a, &*b).map(|(a, b)| a * b).collect();
    rows.reduce(times).unwrap_or_else(|| vec![1.0; table.ncols()].into())
}

/// Products × points.
fn product_table<'a>(products: impl ExactSizeIterator<Item = &'a Vec<Factor>>, table: &Array2<f64>) -> Array2<f64> {
    let mut values = Array2::zeros((products.len(), table.ncols()));
    for (factors, mut row) in products.zip(values.rows_mut()) {
        row.assign(&aview1(&product_values(factors, table)));
    }
    values
}

pub(super) struct Projection {
    /// Each with its coefficient. The first is the constant.
    pub(super) products: Vec<(Vec<Factor>, f64)>,
    /// The mean square of what they leave at the points.
    pub(super) remainder: f64,
}

impl Projection {
    pub(super) fn new(
        basis: &Basis,
        points: ArrayView2<usize>,
        mut residuals: Vec<f64>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let table = basis.table(points);
        let factors = basis.factors();
        let mut projection = Self { products: vec![(Vec::new(), 0.0)], remainder: 0.0 };
        projection.sweep(&table, &mut residuals);
        for round in 0..ROUNDS {
            monitor.check()?;
            let parents = if round == 0 { vec![Vec::new()] } else { projection.parents(&factors) };
            let new = projection.extensions(&parents, &factors, &table, &residuals);
            projection.products.extend(new.into_iter().map(|product| (product, 0.0)));
            projection.sweep(&table, &mut residuals);
        }
        projection.sweep(&table, &mut residuals);
        Ok(projection)
    }

    /// One round of Gauss–Seidel, newest first. The products are nearly orthonormal at the points, so few are needed.
    fn sweep(&mut self, table: &Array2<f64>, residuals: &mut [f64]) {
        let count = residuals.len();
        for (factors, coefficient) in self.products.iter_mut().rev() {
            let values = product_values(factors, table);
            // A product of rare levels that the points miss must not grow to make up for that.
            let step = dot(&values, residuals) / dot(&values, &values).max(count as f64);
            *coefficient += step;
            add_rows(&values, &[step], -1.0, residuals);
        }
        self.remainder = mean_square(residuals);
    }

    fn parents(&self, factors: &[Factor]) -> Vec<Vec<Factor>> {
        // Variables may act only together, so their first two functions are tried whatever their own effects.
        let leading = factors.chunk_by(|a, b| a.marginal == b.marginal).take(LEADING_VARIABLES / 2);
        let first = leading.flat_map(|own| own.iter().take(2)).map(|&factor| vec![factor]);
        let largest = self.products.iter().sorted_by(|(_, a), (_, b)| b.abs().total_cmp(&a.abs()));
        let lineage = largest.flat_map(|(product, _)| {
            let shorter = product.iter().copied().combinations(product.len().saturating_sub(1));
            shorter.chain([product.clone()])
        });
        let mut seen = BTreeSet::new();
        [Vec::new()]
            .into_iter()
            .chain(first)
            .chain(lineage)
            .filter(|parent| seen.insert(parent.clone()))
            .take(PARENTS)
            .collect()
    }

    /// The new products of a parent and one more factor that the residuals call for, largest first.
    fn extensions(
        &self,
        parents: &[Vec<Factor>],
        factors: &[Factor],
        table: &Array2<f64>,
        residuals: &[f64],
    ) -> Vec<Vec<Factor>> {
        let weighted = product_table(parents.iter(), table) * aview1(residuals);
        let sums = product(weighted.view(), table.t());
        let least = (LEAST_SCORE * self.remainder * residuals.len() as f64).sqrt();
        let is_new_variable =
            |parent: usize, row: usize| parents[parent].iter().all(|own| own.marginal != factors[row].marginal);
        let called =
            sums.indexed_iter().filter(|&((parent, row), sum)| sum.abs() > least && is_new_variable(parent, row));
        let largest = called.sorted_by(|(_, a), (_, b)| b.abs().total_cmp(&a.abs()));
        let extend = |((parent, row), _): ((usize, usize), _)| {
            parents[parent].iter().copied().merge([factors[row]]).collect_vec()
        };
        let mut seen: BTreeSet<_> = self.products.iter().map(|(product, _)| product.clone()).collect();
        largest.map(extend).filter(|product| seen.insert(product.clone())).take(NEW_PRODUCTS).collect()
    }

    /// Products × points.
    pub(super) fn table(&self, basis: &Basis, points: ArrayView2<usize>) -> Array2<f64> {
        product_table(self.products.iter().map(|(factors, _)| factors), &basis.table(points))
    }

    pub(super) fn values(&self, basis: &Basis, points: ArrayView2<usize>) -> Array1<f64> {
        let table = basis.table(points);
        let mut sums = Array1::zeros(points.nrows());
        for (factors, coefficient) in &self.products {
            sums.scaled_add(*coefficient, &aview1(&product_values(factors, &table)));
        }
        sums
    }
}
