//! The scale on which one input is modelled, and its *raw basis*, in which every function of it is held.
//!
//! A number x maps to a position s, which spans \[0, 1\] over the runs. The raw basis is the cubic
//! B-splines on even knots in s, then one function for each detected jump or kink. For a category,
//! s numbers the level and the basis is the levels' indicators. Either way the leading functions
//! sum to 1.

use gauss_quad::GaussLegendre;
use itertools::Itertools;
use ndarray::{Array2, ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use super::{Law, Rule};

/// A numeric input whose median lies within this share of an end of its range may go on a log scale.
const SKEW: f64 = 0.25;
/// However long a law's tails are, functions level off this many ranges beyond the runs, or their moments would overflow.
const MAX_REACH: f64 = 1e4;
/// Longer rules are binned to about this many nodes.
const MAX_NODES: usize = 1024;

/// Rounds to 2⁻³⁶, so that a table in other units gives the very same numbers and hence the same fit.
pub(crate) fn snap(value: f64) -> f64 {
    const GRID: f64 = (1u64 << 36) as f64;
    (value * GRID).round() / GRID
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Scale {
    /// With t = (x − origin) / width, s is t, or ln(1 + bend·t) / ln(1 + bend) where bend > 0.
    Numeric { origin: f64, width: f64, bend: f64 },
    /// Each level's position.
    Levels(Vec<u32>),
}

/// A feature that splines would blur.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Break {
    /// Rises from 0 to 1 between the two runs that bracket the jump.
    Jump {
        from: f64,
        to: f64,
    },
    Kink {
        at: f64,
    },
}

impl Break {
    #[inline]
    pub(crate) fn value(self, position: f64) -> f64 {
        match self {
            Self::Jump { from, to } => ((position - from) / (to - from)).clamp(0.0, 1.0),
            Self::Kink { at } => (position - at).abs(),
        }
    }
}

/// The raw basis at one position: the four functions from `first` on are the splines that are not zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stencil {
    pub(crate) first: usize,
    pub(crate) weights: [f64; 4],
    pub(crate) position: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Axis {
    scale: Scale,
    /// Between knots; for a category, the number of levels.
    pub(crate) intervals: usize,
    /// How far beyond \[0, 1\] functions go on linearly before they level off.
    reach: f64,
    pub(crate) breaks: Vec<Break>,
    /// The law in s. `None` is uniform on \[0, 1\].
    rule: Option<Rule>,
}

impl Axis {
    /// The scales worth trying for an input, the likelier first. Each is oriented by the data, so
    /// that reversing the input or renumbering its levels changes nothing.
    pub(crate) fn candidates(law: &Law, sample: &[f64], y: &[f64], inputs: usize) -> Vec<Self> {
        let rule = law.rule(sample);
        if let Some(levels) = law.levels() {
            let mut sums = vec![0.0; levels.len()];
            sample.iter().zip(y).for_each(|(&level, y)| sums[level as usize] += y);
            let mut positions = vec![0; levels.len()];
            for (position, level) in (0..levels.len()).sorted_by(|&a, &b| sums[a].total_cmp(&sums[b])).enumerate() {
                positions[level] = position as u32;
            }
            return vec![Self::new(Scale::Levels(positions), levels.len(), Some(&rule))];
        }
        let (first, last) = sample.iter().fold((f64::MAX, f64::MIN), |ends, &x| (ends.0.min(x), ends.1.max(x)));
        let (low, median, high) = match *law {
            Law::Uniform { low, high } => (low, low.midpoint(high), high),
            Law::Observed => {
                let count = rule.values.len();
                (first, rule.values[(count - 1) / 2].midpoint(rule.values[count / 2]), last)
            }
            _ => (rule.quantile(1e-7).min(first), rule.quantile(0.5), rule.quantile(1.0 - 1e-7).max(last)),
        };
        // The runs resolve less of each input when there are many.
        let root = (sample.len() as f64).sqrt();
        let intervals = ((3.0 * root).min(root.max(1600.0 / inputs as f64)) as usize).clamp(32, 128);
        let rule = (!matches!(law, Law::Uniform { .. })).then_some(&rule);
        let numeric = |origin, width: f64, bend| {
            let width = if width == 0.0 { 1.0 } else { width };
            Self::new(Scale::Numeric { origin, width, bend }, intervals, rule)
        };
        // Knots are not spent on far tails that hold no runs.
        let (start, end) = match rule {
            Some(_) => (low.max(first - (last - first) / 2.0), high.min(last + (last - first) / 2.0)),
            None => (low, high),
        };
        let rises = sample.iter().zip(y).map(|(x, y)| (x - median) * y).sum::<f64>() >= 0.0;
        let affine = if rises { numeric(start, end - start, 0.0) } else { numeric(end, start - end, 0.0) };
        let (near, far) = if median - low < high - median { (low, high) } else { (high, low) };
        let middle = (median - near) / (far - near);
        if middle > 1e-100 && middle < SKEW {
            // The shifted logarithm that puts the median in the middle, or the plain one if that is much the same.
            let (balanced, plain) = ((1.0 - 2.0 * middle) / (middle * middle), (far - near) / near);
            let bend = snap(if (0.05..20.0).contains(&(plain / balanced)) { plain } else { balanced }.ln()).exp();
            return vec![numeric(near, far - near, bend), affine];
        }
        vec![affine]
    }

    fn new(scale: Scale, intervals: usize, rule: Option<&Rule>) -> Self {
        let mut axis = Self { scale, intervals, reach: 0.5, breaks: Vec::new(), rule: None };
        if let Some(rule) = rule {
            let mut rule = Rule::new(rule.pairs().map(|(x, weight)| (snap(axis.position(x)), weight)));
            axis.reach = rule.values.iter().map(|s| 4.0 * ((s - 0.5).abs() - 0.5)).fold(0.5, f64::max).min(MAX_REACH);
            if rule.values.len() > MAX_NODES + 1 {
                let bins = rule.pairs().chunk_by(|(s, _)| (s * MAX_NODES as f64).floor() as i64);
                let sums = bins.into_iter().map(|(_, bin)| bin.fold((0.0, 0.0), |t, (s, w)| (t.0 + s * w, t.1 + w)));
                let means = sums.map(|(moment, weight)| (moment / weight, weight)).collect_vec();
                drop(bins);
                rule = Rule::new(means);
            }
            axis.rule = Some(rule);
        }
        axis
    }

    pub(crate) fn is_categorical(&self) -> bool {
        matches!(self.scale, Scale::Levels(_))
    }

    /// The number of leading raw functions, which sum to 1.
    pub(crate) fn splines(&self) -> usize {
        self.intervals + 3
    }

    pub(crate) fn size(&self) -> usize {
        self.splines() + self.breaks.len()
    }

    #[inline]
    pub(crate) fn position(&self, x: f64) -> f64 {
        match self.scale {
            Scale::Levels(ref positions) => f64::from(positions[x as usize]),
            Scale::Numeric { origin, width, bend } => {
                let t = ((x - origin) / width).clamp(-1e100, 1e100);
                if bend == 0.0 { t } else { (if t < 0.0 { bend * t } else { (bend * t).ln_1p() }) / bend.ln_1p() }
            }
        }
    }

    /// Ascending numbers, evenly spaced in s, over all of a numeric input's law but its far tails.
    pub(crate) fn grid(&self, count: usize) -> Vec<f64> {
        let Scale::Numeric { origin, width, bend } = self.scale else { return Vec::new() };
        let (low, high) =
            self.rule.as_ref().map_or((0.0, 1.0), |rule| (rule.quantile(1e-3), rule.quantile(1.0 - 1e-3)));
        let number = |s: f64| origin + width * if bend == 0.0 { s } else { (s * bend.ln_1p()).exp_m1() / bend };
        (0..count)
            .map(|k| low + (high - low) * k as f64 / (count - 1) as f64)
            .map(number)
            .sorted_by(f64::total_cmp)
            .collect()
    }

    #[inline]
    pub(crate) fn stencil(&self, position: f64) -> Stencil {
        if self.is_categorical() {
            return Stencil { first: position as usize, weights: [1.0, 0.0, 0.0, 0.0], position };
        }
        let (inside, count) = (position.clamp(0.0, 1.0), self.intervals as f64);
        let first = ((inside * count) as u32).min(self.intervals as u32 - 1);
        let t = inside * count - f64::from(first);
        let u = 1.0 - t;
        let middle = |t: f64| (0.5 * t - 1.0) * t * t + 2.0 / 3.0;
        let mut weights = [u * u * u * (1.0 / 6.0), middle(t), middle(u), t * t * t * (1.0 / 6.0)];
        let mut beyond = position - inside;
        if beyond != 0.0 {
            beyond = self.reach * (beyond / self.reach).tanh();
            let slopes = [-u * u / 2.0, (1.5 * t - 2.0) * t, (2.0 - 1.5 * u) * u, t * t / 2.0];
            weights.iter_mut().zip(slopes).for_each(|(weight, slope)| *weight += beyond * count * slope);
        }
        Stencil { first: first as usize, weights, position: inside + beyond }
    }

    pub(crate) fn locate(&self, values: ArrayView1<f64>) -> Vec<Stencil> {
        values.iter().map(|&value| self.stencil(self.position(value))).collect()
    }

    /// The function with these raw coefficients.
    #[inline]
    pub(crate) fn value(&self, coefficients: &[f64], at: &Stencil) -> f64 {
        let (near, weights) = (&coefficients[at.first..at.first + 4], at.weights);
        let mut sum = (near[0] * weights[0] + near[1] * weights[1]) + (near[2] * weights[2] + near[3] * weights[3]);
        for (index, feature) in self.breaks.iter().enumerate() {
            sum += coefficients[self.splines() + index] * feature.value(at.position);
        }
        sum
    }

    /// The raw functions that are not zero at a point, with their values.
    pub(crate) fn entries(&self, at: &Stencil) -> impl Iterator<Item = (usize, f64)> {
        let breaks = self.breaks.iter().map(|feature| feature.value(at.position));
        (at.first..).zip(at.weights).chain((self.splines()..).zip(breaks))
    }

    /// Functions × points, from functions × raw coefficients.
    pub(crate) fn table(&self, functions: ArrayView2<f64>, points: &[Stencil]) -> Array2<f64> {
        let mut values = Vec::with_capacity(functions.nrows() * points.len());
        for function in functions.rows() {
            let coefficients = function.to_slice().expect("row-major");
            values.extend(points.iter().map(|at| self.value(coefficients, at)));
        }
        Array2::from_shape_vec((functions.nrows(), points.len()), values).expect("one value a pair")
    }

    /// The raw coefficients of the spline that follows a smooth function of s to fourth order.
    pub(crate) fn interpolate(&self, function: impl Fn(f64) -> f64) -> Vec<f64> {
        let values = (0..self.splines() + 2).map(|knot| function((knot as f64 - 2.0) / self.intervals as f64));
        let coefficients = values.tuple_windows().map(|(left, value, right)| (8.0 * value - left - right) / 6.0);
        coefficients.chain(self.breaks.iter().map(|_| 0.0)).collect()
    }

    /// Nodes and weights that integrate products of two functions of this input under its law.
    pub(crate) fn quadrature(&self) -> (Vec<Stencil>, Vec<f64>) {
        if let Some(rule) = &self.rule {
            return rule.pairs().map(|(position, weight)| (self.stencil(position), weight)).unzip();
        }
        let corners = self.breaks.iter().flat_map(|feature| match *feature {
            Break::Jump { from, to } => [from, to],
            Break::Kink { at } => [at, at],
        });
        let knots = (0..=self.intervals).map(|knot| knot as f64 / self.intervals as f64);
        let gauss = GaussLegendre::new(4.try_into().expect("not zero"));
        let pieces = knots.chain(corners.map(|s| s.clamp(0.0, 1.0))).sorted_by(f64::total_cmp).dedup().tuple_windows();
        pieces
            .flat_map(|(from, to): (f64, f64)| {
                let half = (to - from) / 2.0;
                gauss
                    .nodes()
                    .zip(gauss.weights())
                    .map(move |(node, weight)| (from + half * (node + 1.0), half * weight))
            })
            .map(|(position, weight)| (self.stencil(position), weight))
            .unzip()
    }

    /// The raw functions' means, and the means of their products.
    pub(crate) fn moments(&self) -> (Vec<f64>, Array2<f64>) {
        let (mut means, mut products) = (vec![0.0; self.size()], Array2::zeros((self.size(), self.size())));
        let (nodes, weights) = self.quadrature();
        for (at, weight) in nodes.iter().zip(weights) {
            for (row, value) in self.entries(at) {
                means[row] += weight * value;
                self.entries(at).for_each(|(column, other)| products[[row, column]] += weight * value * other);
            }
        }
        (means, products)
    }

    /// Subtracts its mean from a function, given the raw functions' means.
    pub(crate) fn centre(&self, coefficients: &mut [f64], means: &[f64]) {
        let mean: f64 = coefficients.iter().zip(means).map(|(coefficient, mean)| coefficient * mean).sum();
        coefficients[..self.splines()].iter_mut().for_each(|coefficient| *coefficient -= mean);
    }

    /// Whether a loaded axis can serve an input with this many levels.
    pub(crate) fn is_sound(&self, levels: Option<usize>) -> bool {
        let modest = |value: &f64| value.abs() < 1e250;
        let scale = match &self.scale {
            Scale::Levels(positions) => {
                let fits = |position: f64| (0.0..self.intervals as f64).contains(&position);
                levels == Some(positions.len())
                    && positions.iter().all(|&position| fits(f64::from(position)))
                    && self.rule.as_ref().is_some_and(|rule| rule.values.iter().all(|&position| fits(position)))
            }
            Scale::Numeric { origin, width, bend } => {
                levels.is_none() && [origin, width, bend].into_iter().all(modest) && *width != 0.0 && *bend >= 0.0
            }
        };
        let rule = self.rule.as_ref().is_none_or(|rule| {
            !rule.values.is_empty() && rule.values.len() == rule.weights.len() && rule.values.iter().all(modest)
        });
        scale && rule && (1..=1024).contains(&self.intervals) && self.breaks.len() <= 64 && self.reach > 0.0
    }
}
