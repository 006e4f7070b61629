//! Chooses for each term how its product or form is computed: on tiles, which is quadratic in the
//! rows, or by sweeps or low-rank factors, which are near-linear. The choice depends on the sizes alone.

use std::sync::OnceLock;

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use rayon::prelude::*;

use super::{
    GramMatrices, Operator,
    factors::{self, InputFactors, Leading, Prefixes, Truncation},
    sweeps::{self, Ranked},
};
use crate::{Monitor, Result, Term, linalg::dot};

/// From these many rows on, sweeps beat tiles for a term of each order.
const SWEPT_ROWS: [usize; sweeps::MAX_ORDER] = [700, 2500, 12_000, 90_000];
/// Factors beat tiles when there are this many rows for each of the term's products of factors, and at least as many
/// as for a pair's sweeps.
const ROWS_PER_PRODUCT: usize = 2;
/// Bounds are tried at these ranks in turn.
const RANKS: [usize; 3] = [8, 16, factors::MAX_RANK];

/// What the near-linear routes need of one input, made on first use.
#[derive(Debug, Default)]
pub(super) struct Prepared {
    ranked: OnceLock<Option<Ranked>>,
    factors: OnceLock<InputFactors>,
}

impl GramMatrices {
    /// Whether tiles are the quickest route for every term.
    fn is_short(&self) -> bool {
        self.rows() < SWEPT_ROWS[0]
    }

    fn leading(&self, term: usize, rank: usize) -> Option<Leading<'_>> {
        let inputs = &self.terms()[term];
        let held = factors::truncation(self.kernel(), self.x().len()).rank;
        let factors = |&input: &usize| {
            self.prepared(input).factors.get_or_init(|| InputFactors::new(self.kernel(), self.x().column(input), held))
        };
        if held == 0 || self.rows() < SWEPT_ROWS[1] {
            return None;
        }
        let prefixes = Prefixes::new(self.kernel(), inputs.len(), rank.min(held), self.rows() / ROWS_PER_PRODUCT)?;
        Some(Leading { inputs: inputs.iter().map(factors).collect(), prefixes })
    }

    /// `None` where tiles are quicker.
    fn near_linear_product(&self, term: usize, weights: &[f64], monitor: &Monitor) -> Result<Option<Vec<f64>>> {
        let Truncation { rank, is_exact } = factors::truncation(self.kernel(), self.x().len());
        if is_exact {
            return self.leading(term, rank).map(|leading| leading.product(weights, monitor)).transpose();
        }
        let inputs = &self.terms()[term];
        let ranked = |&input: &usize| {
            self.prepared(input).ranked.get_or_init(|| Ranked::new(self.kernel(), self.x().column(input))).as_ref()
        };
        let worthwhile = SWEPT_ROWS.get(inputs.len() - 1).is_some_and(|&rows| self.rows() >= rows);
        let ranked = worthwhile.then(|| inputs.iter().map(ranked).collect::<Option<Vec<_>>>()).flatten();
        ranked.map(|ranked| sweeps::product(&ranked, weights, monitor)).transpose()
    }

    fn near_linear_form(&self, term: usize, weights: &[f64], enough: f64, monitor: &Monitor) -> Result<Option<f64>> {
        // A main effect's exact sweep is as quick as any bound, and a pair's as quick as the finest.
        let ranks = match self.terms()[term].len() {
            1 => &[],
            2 => &RANKS[..2],
            _ => &RANKS[..],
        };
        let mut lower = 0.0;
        let mut scaled_slack = 0.0;
        for &rank in ranks {
            // The slack falls at best with the cube of the rank.
            let cube = (rank as f64).powi(3);
            if lower + 0.5 * scaled_slack / cube <= enough
                && let Some(leading) = self.leading(term, rank)
            {
                let upper;
                (lower, upper) = leading.form(weights, monitor)?;
                if upper <= enough {
                    return Ok(Some(upper));
                }
                scaled_slack = (upper - lower) * cube;
            }
        }
        Ok(self.near_linear_product(term, weights, monitor)?.map(|product| dot(&product, weights)))
    }
}

impl Operator for GramMatrices {
    fn products(&self, terms: &[usize], weights: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
        if self.is_short() {
            return self.plan(terms).products(self.points(), weights, monitor);
        }
        let mut products = Array2::zeros(weights.dim());
        // Returns the row if it is left to the tiles.
        let fill = |(row, mut product): (usize, ndarray::ArrayViewMut1<f64>)| {
            let found = self.near_linear_product(terms[row], &weights.row(row).to_vec(), monitor)?;
            let Some(values) = found else { return Ok(Some(row)) };
            product.assign(&aview1(&values));
            Ok(None)
        };
        let rows = products.axis_iter_mut(Axis(0)).into_par_iter().with_max_len(1).enumerate();
        let left = rows.map(fill).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
        let plan = self.plan(&left.iter().map(|&row| terms[row]).collect_vec());
        let tiled = plan.products(self.points(), weights.select(Axis(0), &left).view(), monitor)?;
        for (row, values) in left.into_iter().zip(tiled.rows()) {
            products.row_mut(row).assign(&values);
        }
        Ok(products)
    }

    /// The traces.
    fn norm_bounds(&self) -> Vec<f64> {
        let diagonals: Vec<Array1<f64>> =
            self.x().columns().into_iter().map(|x| x.mapv(|x| self.kernel().diagonal(x).max(0.0))).collect();
        let trace = |term: &Term| {
            term[1..].iter().fold(diagonals[term[0]].clone(), |product, &input| product * &diagonals[input]).sum()
        };
        self.terms().iter().map(trace).collect()
    }

    fn quadratic_forms(&self, terms: &[usize], weights: &[f64], enough: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let near_linear = |(&term, &enough)| self.near_linear_form(term, weights, enough, monitor);
        let forms: Vec<_> = if self.is_short() {
            vec![None; terms.len()]
        } else {
            terms.par_iter().zip(enough).with_max_len(1).map(near_linear).collect::<Result<_>>()?
        };
        let left = terms.iter().zip(&forms).filter(|(_, form)| form.is_none()).map(|(&term, _)| term).collect_vec();
        // Few enough terms at a time that their sums stay in the cache.
        let batches = left.chunks(512).map(|terms| {
            self.plan(terms).quadratic_forms(self.points(), aview1(weights).insert_axis(Axis(0)), monitor)
        });
        let mut tiled = batches.flatten_ok().collect::<Result<Vec<_>>>()?.into_iter();
        Ok(forms.into_iter().filter_map(|form| form.or_else(|| tiled.next())).collect())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{GramOptions, Kernel};

    /// Rounding makes ties, and the second column follows the first.
    fn design(kernel: Kernel, rows: usize) -> (GramMatrices, Array2<f64>) {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut x = Array2::from_shape_simple_fn((rows, 4), || (200.0 * rng.random::<f64>()).round() / 200.0);
        for mut row in x.rows_mut() {
            row[1] = 0.9 * row[0] + 0.1 * row[1];
        }
        let grams = GramMatrices::new(x.view(), GramOptions { kernel, max_order: Some(4), input_names: None }).unwrap();
        (grams, Array2::from_shape_simple_fn((1, rows), || rng.random::<f64>() - 0.4))
    }

    #[test]
    fn near_linear_routes_agree_with_tiles() {
        for kernel in Kernel::ALL {
            let (grams, weights) = design(kernel, 2500);
            let monitor = Monitor::default();
            let w = weights.as_slice().unwrap();
            let Truncation { rank, is_exact } = factors::truncation(kernel, 1);
            let factors = (0..4).map(|input| InputFactors::new(kernel, grams.x().column(input), rank)).collect_vec();
            let ranked = (0..4).filter_map(|input| Ranked::new(kernel, grams.x().column(input))).collect_vec();
            for term in [0, 4, 10, 14] {
                let inputs = &grams.terms()[term];
                let leading = |rank| Leading {
                    inputs: inputs.iter().map(|&input| &factors[input]).collect(),
                    prefixes: Prefixes::new(kernel, inputs.len(), rank, usize::MAX).unwrap(),
                };
                let expected = grams.plan(&[term]).products(grams.points(), weights.view(), &monitor).unwrap();
                let found = if is_exact {
                    leading(rank).product(w, &monitor)
                } else {
                    sweeps::product(&inputs.iter().map(|&input| &ranked[input]).collect_vec(), w, &monitor)
                };
                assert!(
                    (&expected - &aview1(&found.unwrap())).iter().all(|error| error.abs() < 1e-10),
                    "{kernel} {inputs:?}"
                );
                let form = expected.row(0).dot(&aview1(w));
                let (lower, upper) = leading(rank.min(3)).form(w, &monitor).unwrap();
                assert!(lower <= form * (1.0 + 1e-9) && form <= upper * (1.0 + 1e-9), "{kernel} {inputs:?}");
            }
        }
    }
}
