//! The functions from which the curves of one input are built, and their prior.
//!
//! Polynomials serve analytic curves, cosines rough or oscillating ones, and the axis's breaks their
//! own kind. Each family has its own weight, so the evidence switches off what a curve does not need.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array2, Axis as Along, aview_mut1, aview1};

use super::{
    prior::{Prior, Weight},
    spectral::quadratic_forms,
};
use crate::{
    input::axis::Axis,
    linalg::{Cholesky, dot, product, stack, times},
};

const DEGREE: usize = 12;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Constant,
    Polynomial(usize),
    Cosine(usize),
    Level,
    Break,
}

pub(super) struct Dictionary {
    /// Atoms × raw coefficients. The constant comes first, and the others are centred.
    pub(super) atoms: Array2<f64>,
    /// Each atom's mean square under the law.
    pub(super) squares: Vec<f64>,
    kinds: Vec<Kind>,
    /// The means of products of raw functions.
    moments: Array2<f64>,
}

fn legendre(degree: usize, s: f64) -> f64 {
    let next = |(lower, value): (f64, f64), k: f64| {
        (value, ((2.0 * k + 1.0) * (2.0 * s - 1.0) * value - k * lower) / (k + 1.0))
    };
    (0..degree).map(|k| k as f64).fold((0.0, 1.0), next).1 * (2.0 * degree as f64 + 1.0).sqrt()
}

impl Dictionary {
    pub(super) fn new(axis: &Axis) -> Self {
        let unit = |position: usize| (0..axis.size()).map(|other| f64::from(other == position)).collect_vec();
        let mut atoms = vec![(Kind::Constant, axis.interpolate(|_| 1.0))];
        if axis.is_categorical() {
            atoms.extend((0..axis.intervals).map(|level| (Kind::Level, unit(level))));
        } else {
            atoms.extend((1..=DEGREE).map(|k| (Kind::Polynomial(k), axis.interpolate(|s| legendre(k, s)))));
            let cosine = |k: usize| axis.interpolate(|s| 2f64.sqrt() * (PI * k as f64 * s).cos());
            atoms.extend((2..=axis.intervals * 9 / 10).map(|k| (Kind::Cosine(k), cosine(k))));
            atoms.extend((axis.splines()..axis.size()).map(|position| (Kind::Break, unit(position))));
        }
        let (kinds, mut atoms): (Vec<_>, Vec<_>) = atoms.into_iter().unzip();
        // The constant and the line are taken out of every later atom, so that each has a coefficient of its own.
        let moments = axis.moments().1;
        for lead in 0..if axis.is_categorical() { 1 } else { 2 } {
            let image = times(moments.view(), &atoms[lead]);
            let (earlier, later) = atoms.split_at_mut(lead + 1);
            let square = dot(&image, &earlier[lead]).max(1e-20);
            for atom in later {
                let share = dot(&image, atom) / square;
                aview_mut1(atom).scaled_add(-share, &aview1(&earlier[lead]));
            }
        }
        let mut atoms = stack(&atoms, axis.size());
        let mut squares = quadratic_forms(&atoms, &moments).mapv(|square| square.max(0.0)).to_vec();
        for position in kinds.iter().positions(|kind| matches!(kind, Kind::Break | Kind::Polynomial(1))) {
            let size = squares[position].max(1e-8);
            atoms.row_mut(position).mapv_inplace(|value| value / size.sqrt());
            squares[position] /= size;
        }
        Self { atoms, squares, kinds, moments }
    }

    /// The prior of a curve of about this variance, whose constant has about the variance `constant`.
    pub(super) fn prior(&self, variance: f64, constant: f64) -> Prior {
        let mut prior = Prior::default();
        let level = (prior.add_weight(Weight::free(variance.max(1e-30).ln()).pulled(1.0)), 1.0);
        let smooth = (prior.add_weight(Weight::heavy(-1.5, 2.0)), 1.0);
        let decay = prior.add_weight(Weight::normal(-1.5, 1.0));
        let rough = (prior.add_weight(Weight::heavy(-5.0, 5.0).pulled(0.6)), 1.0);
        let power = prior.add_weight(Weight::normal(-4.0, 0.7));
        let cutoff = prior.add_weight(Weight::heavy(0.0, 0.05));
        for kind in &self.kinds {
            let loads = match *kind {
                Kind::Constant => vec![(prior.add_weight(Weight::free(constant.max(1e-80).ln())), 1.0)],
                Kind::Polynomial(1) | Kind::Level => vec![level],
                Kind::Polynomial(k) => vec![level, smooth, (decay, k as f64 - 2.0)],
                Kind::Cosine(k) => vec![level, rough, (power, (k as f64 / 4.0).ln()), (cutoff, k as f64 - 4.0)],
                Kind::Break => vec![level, (prior.add_weight(Weight::heavy(-2.0, 4.0)), 1.0)],
            };
            prior.add_coefficient(0.0, loads);
        }
        prior
    }

    /// The mean under the law of the product of two functions in the raw basis.
    pub(super) fn inner(&self, a: &[f64], b: &[f64]) -> f64 {
        dot(a, &times(self.moments.view(), b))
    }

    /// Likely coefficients, under a prior, of a centred function given in the raw basis.
    pub(super) fn express(&self, function: &[f64], prior: &Prior) -> Vec<f64> {
        let images = product(self.atoms.view(), self.moments.view());
        let mut normal = product(images.view(), self.atoms.t());
        let tolerance = 1e-5 * self.inner(function, function);
        normal.diag_mut().iter_mut().enumerate().for_each(|(k, entry)| *entry += 1e-12 + tolerance / prior.variance(k));
        let mut coefficients = times(images.view(), function);
        if let Some(factor) = Cholesky::new(normal) {
            factor.solve(aview_mut1(&mut coefficients).insert_axis(Along(0)));
        }
        coefficients
    }
}
