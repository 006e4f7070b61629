//! The hot loop: K_v w_v for many terms at once, without storing any K_v.
//!
//! For each tile, every input's kernel is formed once, and terms that begin with the same inputs
//! share their partial product. Tasks write to disjoint blocks in a fixed order, so the sums do not
//! depend on the number of threads.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::{
    Monitor, Result,
    penalized::kernel::{BLOCK, Lanes, Points, STRIP, Tile},
};

/// Under this many products of a tile by a term, waking another thread costs more than it saves.
const PARALLEL_WORK: usize = 64;

/// Tiles are numbered: 0 holds ones, then come the inputs, then the partial products.
enum TileStep {
    Multiply { left: usize, right: usize, into: usize },
    Apply { left: usize, right: usize, term: usize },
}

/// The order of work on one tile for a list of terms.
pub(crate) struct Plan {
    inputs: Vec<usize>,
    steps: Vec<TileStep>,
    tiles: usize,
    terms: usize,
}

impl Plan {
    pub(crate) fn new(terms: &[&[usize]]) -> Self {
        let inputs = terms.iter().copied().flatten().copied().sorted_unstable().dedup().collect_vec();
        let input_tile = |input: usize| 1 + inputs.partition_point(|&other| other < input);
        let prefix_tile = |prefix: &[usize]| match prefix {
            [] => 0,
            [input] => input_tile(*input),
            _ => inputs.len() + prefix.len() - 1,
        };
        let mut steps = Vec::new();
        let mut tiles = 1 + inputs.len();
        let mut held: &[usize] = &[];
        for term in (0..terms.len()).sorted_by_key(|&term| terms[term]) {
            let (&last, prefix) = terms[term].split_last().expect("terms are not empty");
            let shared = held.iter().zip(prefix).take_while(|(a, b)| a == b).count();
            for length in shared.max(1)..prefix.len() {
                let into = prefix_tile(&prefix[..=length]);
                steps.push(TileStep::Multiply {
                    left: prefix_tile(&prefix[..length]),
                    right: input_tile(prefix[length]),
                    into,
                });
                tiles = tiles.max(into + 1);
                held = prefix;
            }
            steps.push(TileStep::Apply { left: prefix_tile(prefix), right: input_tile(last), term });
        }
        Self { inputs, steps, tiles, terms: terms.len() }
    }

    /// K_v w_v for each term, where `weights` has one row a term.
    pub(crate) fn products(&self, points: &Points, weights: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
        let weights = Blocked::new(weights);
        let mut sums = vec![Lanes::ZERO; weights.lanes.len()];
        if self.terms > 0 {
            Symmetric { plan: self, points, weights: &weights, monitor }.within(Span { first: 0, sums: &mut sums })?;
        }
        Ok(Array2::from_shape_fn((self.terms, points.rows()), |(term, i)| {
            sums[i / BLOCK * self.terms + term].0[i % BLOCK]
        }))
    }

    /// wᵀ K_v w for each term, where `weights` has the single row w.
    pub(crate) fn quadratic_forms(
        &self,
        points: &Points,
        weights: ArrayView2<f64>,
        monitor: &Monitor,
    ) -> Result<Vec<f64>> {
        let once = Blocked::new(weights);
        let twice = Blocked::new((&weights * 2.0).view());
        let of_block = |row: usize| {
            let mut sums = vec![Lanes::ZERO; self.terms];
            for column in row..points.blocks() {
                monitor.check()?;
                let weights = if column == row { once.block(column) } else { twice.block(column) };
                self.apply((points, row), (points, column), weights, &mut sums, None);
            }
            Ok(sums.iter().map(|sum| crate::linalg::dot(&sum.0, &once.block(row)[0].0)).collect_vec())
        };
        let mut forms = vec![0.0; self.terms];
        // In batches, so that the partial sums of a long table never take much memory.
        for batch in &(0..points.blocks()).chunks(256) {
            let parts: Vec<_> =
                batch.collect_vec().into_par_iter().with_max_len(1).map(of_block).collect::<Result<_>>()?;
            for part in &parts {
                for (form, part) in forms.iter_mut().zip(part) {
                    *form += part;
                }
            }
        }
        Ok(forms)
    }

    /// Σ_v K_v(rows, columns) w_v for one block of rows.
    pub(crate) fn total(&self, rows: &Points, columns: &Points, weights: &Blocked) -> Lanes {
        let mut sums = vec![Lanes::ZERO; self.terms];
        for column in 0..columns.blocks() {
            self.apply((rows, 0), (columns, column), weights.block(column), &mut sums, None);
        }
        Lanes(std::array::from_fn(|lane| sums.iter().map(|sum| sum.0[lane]).sum()))
    }

    fn apply(
        &self,
        rows: (&Points, usize),
        columns: (&Points, usize),
        weights: &[Lanes],
        sums: &mut [Lanes],
        mirror: Option<Mirror>,
    ) {
        Arch::new().dispatch(BlockPair { plan: self, rows, columns, weights, sums, mirror });
    }
}

/// Vectors stored block by block, and within a block one after another.
pub(crate) struct Blocked {
    vectors: usize,
    lanes: Vec<Lanes>,
}

impl Blocked {
    pub(crate) fn new(rows: ArrayView2<f64>) -> Self {
        let vectors = rows.nrows();
        let mut lanes = vec![Lanes::ZERO; vectors * rows.ncols().div_ceil(BLOCK)];
        for (vector, row) in rows.rows().into_iter().enumerate() {
            for (i, &value) in row.iter().enumerate() {
                lanes[i / BLOCK * vectors + vector].0[i % BLOCK] = value;
            }
        }
        Self { vectors, lanes }
    }

    fn block(&self, block: usize) -> &[Lanes] {
        &self.lanes[block * self.vectors..][..self.vectors]
    }
}

/// The sums of consecutive blocks.
struct Span<'a> {
    first: usize,
    sums: &'a mut [Lanes],
}

impl Span<'_> {
    fn halves(&mut self, terms: usize) -> (Span<'_>, Span<'_>) {
        let half = self.sums.len() / terms / 2;
        let (low, high) = self.sums.split_at_mut(half * terms);
        (Span { first: self.first, sums: low }, Span { first: self.first + half, sums: high })
    }

    fn borrow(&mut self) -> Span<'_> {
        Span { first: self.first, sums: self.sums }
    }
}

/// A product that forms each tile once and uses it for both triangles.
struct Symmetric<'a> {
    plan: &'a Plan,
    points: &'a Points,
    weights: &'a Blocked,
    monitor: &'a Monitor,
}

impl Symmetric<'_> {
    fn within(&self, mut span: Span) -> Result<()> {
        let terms = self.plan.terms;
        let work = span.sums.len().pow(2) / terms / 2;
        if span.sums.len() == terms {
            let block = (self.points, span.first);
            self.plan.apply(block, block, self.weights.block(span.first), span.sums, None);
            return Ok(());
        }
        let (mut low, mut high) = span.halves(terms);
        both(work / 2, || self.within(low.borrow()), || self.within(high.borrow()))?;
        self.between(high, low)
    }

    fn between(&self, mut rows: Span, mut columns: Span) -> Result<()> {
        let terms = self.plan.terms;
        let work = rows.sums.len() * columns.sums.len() / terms;
        if work == terms {
            let mirror = Mirror { weights: self.weights.block(rows.first), sums: columns.sums };
            let weights = self.weights.block(columns.first);
            self.plan.apply((self.points, rows.first), (self.points, columns.first), weights, rows.sums, Some(mirror));
            return self.monitor.check();
        }
        if work > 0 {
            let (mut top, mut bottom) = rows.halves(terms);
            let (mut left, mut right) = columns.halves(terms);
            both(
                work / 2,
                || self.between(top.borrow(), left.borrow()),
                || self.between(bottom.borrow(), right.borrow()),
            )?;
            both(work / 2, || self.between(top, right), || self.between(bottom, left))?;
        }
        Ok(())
    }
}

fn both(work: usize, a: impl FnOnce() -> Result<()> + Send, b: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let (a, b) = if work < PARALLEL_WORK { (a(), b()) } else { rayon::join(a, b) };
    a.and(b)
}

/// The weights of the rows, and the sums of the columns, for the transposed tile.
struct Mirror<'a> {
    weights: &'a [Lanes],
    sums: &'a mut [Lanes],
}

struct BlockPair<'a, 'b> {
    plan: &'a Plan,
    rows: (&'a Points, usize),
    columns: (&'a Points, usize),
    /// One for each term, or one for all.
    weights: &'a [Lanes],
    sums: &'a mut [Lanes],
    mirror: Option<Mirror<'b>>,
}

impl WithSimd for BlockPair<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (rows, row_block) = self.rows;
        let (columns, column_block) = self.columns;
        let mut tiles = vec![[Lanes([1.0; BLOCK]); STRIP]; self.plan.tiles];
        for lane in (0..rows.rows_in(row_block)).step_by(STRIP) {
            for (tile, &input) in tiles[1..].iter_mut().zip(&self.plan.inputs) {
                rows.fill(simd, input, row_block * BLOCK + lane, columns, column_block, tile);
            }
            for step in &self.plan.steps {
                match *step {
                    TileStep::Multiply { left, right, into } => {
                        let (factors, products) = tiles.split_at_mut(into);
                        multiply(simd, &factors[left], &factors[right], &mut products[0]);
                    }
                    TileStep::Apply { left, right, term } => {
                        let weights = &self.weights[term.min(self.weights.len() - 1)];
                        let mirror = self
                            .mirror
                            .as_mut()
                            .map(|mirror| (&mirror.weights[term].0[lane..][..STRIP], &mut mirror.sums[term]));
                        let sums = &mut self.sums[term].0[lane..][..STRIP];
                        apply_tile(simd, &tiles[left], &tiles[right], weights, sums, mirror);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, left: &Tile, right: &Tile, into: &mut Tile) {
    for row in 0..STRIP {
        for (j, entry) in into[row].vectors_mut::<S>().iter_mut().enumerate() {
            *entry = simd.mul_f64s(left[row].vectors::<S>()[j], right[row].vectors::<S>()[j]);
        }
    }
}

/// Adds (left ⊙ right) · weights to `sums`, and the transposed product to the mirror's sums.
#[inline(always)]
fn apply_tile<S: Simd>(
    simd: S,
    left: &Tile,
    right: &Tile,
    weights: &Lanes,
    sums: &mut [f64],
    mirror: Option<(&[f64], &mut Lanes)>,
) {
    let mut totals = [simd.splat_f64s(0.0); STRIP];
    let weights = weights.vectors::<S>();
    if let Some((row_weights, column_sums)) = mirror {
        for (j, column_sum) in column_sums.vectors_mut::<S>().iter_mut().enumerate() {
            for row in 0..STRIP {
                let entry = simd.mul_f64s(left[row].vectors::<S>()[j], right[row].vectors::<S>()[j]);
                totals[row] = simd.mul_add_e_f64s(entry, weights[j], totals[row]);
                *column_sum = simd.mul_add_e_f64s(entry, simd.splat_f64s(row_weights[row]), *column_sum);
            }
        }
    } else {
        for (j, &weight) in weights.iter().enumerate() {
            for row in 0..STRIP {
                let entry = simd.mul_f64s(left[row].vectors::<S>()[j], right[row].vectors::<S>()[j]);
                totals[row] = simd.mul_add_e_f64s(entry, weight, totals[row]);
            }
        }
    }
    for row in 0..STRIP {
        sums[row] += simd.reduce_sum_f64s(totals[row]);
    }
}
