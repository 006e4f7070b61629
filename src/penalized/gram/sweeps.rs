//! K_v w exactly, in O(n log^(|v| − 1) n), for kernels that factor on each side of the diagonal:
//! k0(x, x′) = A(x) · B(x′) where x ≥ x′.
//!
//! Points are split at the middle of the term's first input. Between the halves that input's kernel
//! is a product of the two points' own features, which leaves a problem in one input fewer. Along
//! the last input, running sums in sorted order finish it.

use itertools::Itertools;
use ndarray::ArrayView1;
use pulp::{Arch, Simd, WithSimd};

use crate::{Kernel, Monitor, Result, penalized::kernel::Halves};

/// The most inputs in a term that can be swept.
pub(super) const MAX_ORDER: usize = 4;
/// Up to this many points are paired directly.
const DIRECT: usize = 16;
/// This many points are worth a task of their own.
const PARALLEL: usize = 2048;

/// One input's points, ranked. Ties fall either way, since the two halves agree there.
#[derive(Debug)]
pub(super) struct Ranked {
    order: Vec<u32>,
    ranks: Vec<u32>,
    halves: Vec<Halves>,
}

impl Ranked {
    pub(super) fn new(kernel: Kernel, x: ArrayView1<f64>) -> Option<Self> {
        let halves = x.iter().map(|&x| kernel.halves(x)).collect::<Option<_>>()?;
        let order = (0..x.len() as u32).sorted_by(|&a, &b| x[a as usize].total_cmp(&x[b as usize])).collect_vec();
        let mut ranks = vec![0; x.len()];
        for (&row, rank) in order.iter().zip(0..) {
            ranks[row as usize] = rank;
        }
        Some(Self { order, ranks, halves })
    }
}

/// Stored in the order of the first input.
struct Point<const ORDER: usize> {
    halves: [Halves; ORDER],
    ranks: [u32; ORDER],
    weight: f64,
}

/// A point, and for each input that has been split, a bit that is set on the upper side. Two items
/// interact when they differ in every such bit.
#[derive(Clone, Copy)]
struct Item {
    point: u32,
    sides: u32,
}

pub(super) fn product(inputs: &[&Ranked], weights: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
    match inputs.len() {
        1 => Sweeps::<1, 1>::product(inputs, weights, monitor),
        2 => Sweeps::<2, 3>::product(inputs, weights, monitor),
        3 => Sweeps::<3, 9>::product(inputs, weights, monitor),
        _ => Sweeps::<MAX_ORDER, 27>::product(inputs, weights, monitor),
    }
}

/// `FEATURES` is 3^(`ORDER` − 1).
struct Sweeps<'a, const ORDER: usize, const FEATURES: usize> {
    points: Vec<Point<ORDER>>,
    monitor: &'a Monitor,
}

/// The sums of the points from `first` on.
struct Sums<'a> {
    first: u32,
    values: &'a mut [f64],
}

impl<const ORDER: usize, const FEATURES: usize> Sweeps<'_, ORDER, FEATURES> {
    fn product(inputs: &[&Ranked], weights: &[f64], monitor: &Monitor) -> Result<Vec<f64>> {
        let point = |row: usize| Point {
            halves: std::array::from_fn(|k| inputs[k].halves[row]),
            ranks: std::array::from_fn(|k| inputs[k].ranks[row]),
            weight: weights[row],
        };
        let sweeps = Sweeps::<ORDER, FEATURES> {
            points: inputs[0].order.iter().map(|&row| point(row as usize)).collect(),
            monitor,
        };
        let item = |&row: &u32| Item { point: inputs[0].ranks[row as usize], sides: 0 };
        let mut items = inputs[ORDER - 1].order.iter().map(item).collect_vec();
        let mut values = vec![0.0; weights.len()];
        sweeps.split(0, (0, weights.len() as u32), &mut items, &mut Sums { first: 0, values: &mut values })?;
        Ok(inputs[0].ranks.iter().map(|&rank| values[rank as usize]).collect())
    }

    /// Adds the interactions among `items`, which are sorted along the last input and whose ranks
    /// along input `level` lie in a range. It reorders them.
    fn split(&self, level: usize, (low, high): (u32, u32), items: &mut [Item], sums: &mut Sums) -> Result<()> {
        if items.len() <= DIRECT {
            self.pair_directly(level, items, sums);
            return Ok(());
        }
        if level == ORDER - 1 {
            Arch::new().dispatch(Sweep::<ORDER, FEATURES> { points: &self.points, items, sums });
            return if items.len() > PARALLEL { self.monitor.check() } else { Ok(()) };
        }
        let middle = low.midpoint(high);
        let is_upper = |item: &Item| self.points[item.point as usize].ranks[level] >= middle;
        let mut across = items
            .iter()
            .map(|item| Item { sides: item.sides | u32::from(is_upper(item)) << level, ..*item })
            .collect_vec();
        let count = across.iter().filter(|item| item.sides >> level == 0).count();
        let mut next = [0, count];
        for item in &across {
            let slot = &mut next[(item.sides >> level) as usize];
            items[*slot] = Item { sides: item.sides & !(1 << level), ..*item };
            *slot += 1;
        }
        if count > 0 && count < items.len() {
            self.split(level + 1, (0, self.points.len() as u32), &mut across, sums)?;
        }
        let (lower, upper) = items.split_at_mut(count);
        if level > 0 || count < PARALLEL {
            self.split(level, (low, middle), lower, sums)?;
            return self.split(level, (middle, high), upper, sums);
        }
        let first = sums.first;
        let (below, above) = sums.values.split_at_mut((middle - first) as usize);
        let (lower, upper) = rayon::join(
            || self.split(0, (low, middle), lower, &mut Sums { first, values: below }),
            || self.split(0, (middle, high), upper, &mut Sums { first: middle, values: above }),
        );
        lower.and(upper)
    }

    fn pair_directly(&self, level: usize, items: &[Item], sums: &mut Sums) {
        for (position, a) in items.iter().enumerate() {
            for b in items[position..].iter().filter(|b| a.sides ^ b.sides == (1 << level) - 1) {
                let (own, other) = (&self.points[a.point as usize], &self.points[b.point as usize]);
                let along = |k: usize| {
                    let upper = usize::from(own.ranks[k] >= other.ranks[k]);
                    let (own, other) = (own.halves[k][upper], other.halves[k][1 - upper]);
                    own[0] * other[0] + own[1] * other[1] + own[2] * other[2]
                };
                let entry: f64 = (0..ORDER).map(along).product();
                sums.values[(a.point - sums.first) as usize] += entry * other.weight;
                sums.values[(b.point - sums.first) as usize] +=
                    if a.point == b.point { 0.0 } else { entry * own.weight };
            }
        }
    }
}

struct Sweep<'a, 'b, const ORDER: usize, const FEATURES: usize> {
    points: &'a [Point<ORDER>],
    items: &'a [Item],
    sums: &'a mut Sums<'b>,
}

impl<const ORDER: usize, const FEATURES: usize> WithSimd for Sweep<'_, '_, ORDER, FEATURES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let opposite = (1 << (ORDER - 1)) - 1;
        // Summing the lanes only at the end lets the compiler keep them in one vector.
        let mut totals = vec![[0.0; 4]; self.items.len()];
        // Going up, each point is the upper one of its pairs; going down, the lower.
        for upper in [1, 0] {
            let mut running = [[[0.0; 4]; FEATURES]; 1 << (MAX_ORDER - 1)];
            for step in 0..self.items.len() {
                let position = if upper == 1 { step } else { self.items.len() - 1 - step };
                let item = self.items[position];
                let point = &self.points[item.point as usize];
                let sides = item.sides as usize & opposite;
                // The half that multiplies the running sums, and the half that is added to them.
                let reading = point.halves[ORDER - 1][upper];
                let adding = point.halves[ORDER - 1][1 - upper];
                let mut total = [0.0; 4];
                for feature in 0..FEATURES {
                    let mut factor = 1.0;
                    for k in 0..ORDER - 1 {
                        factor *= point.halves[k][sides >> k & 1][feature / 3usize.pow(k as u32) % 3];
                    }
                    let others = running[sides ^ opposite][feature];
                    let mut own = running[sides][feature];
                    for lane in 0..4 {
                        total[lane] += factor * others[lane];
                        own[lane] += factor * (point.weight * adding[lane]);
                    }
                    running[sides][feature] = own;
                }
                // With one input nothing is split, and a point meets itself here.
                let itself = if ORDER == 1 && upper == 1 { point.weight } else { 0.0 };
                for lane in 0..4 {
                    totals[position][lane] += reading[lane] * (total[lane] + itself * adding[lane]);
                }
            }
        }
        for (item, total) in self.items.iter().zip(totals) {
            self.sums.values[(item.point - self.sums.first) as usize] += total[0] + total[1] + total[2];
        }
    }
}
