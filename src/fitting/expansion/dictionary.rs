//! The *atoms* from which the curves of one input are built, and their prior.
//!
//! Polynomials serve analytic curves, cosines rough or oscillating ones, and the axis's breaks their own kind.

use std::f64::consts::PI;

use itertools::Itertools;
use ndarray::{Array2, aview_mut1, aview1};

use super::{
    prior::{Prior, Weight},
    settings::CURVE_PRIOR,
};
use crate::{
    basis::Axis,
    linalg::{Cholesky, dot, product, quadratic_forms, stack, times},
};

/// The position of the constant among a curve's atoms. All others are centred.
pub(super) const CONSTANT: usize = 0;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Constant,
    Line,
    Polynomial { degree: usize },
    Cosine { half_waves: usize },
    Level,
    Break,
}

pub(super) struct Dictionary {
    /// Atoms × raw coefficients.
    pub(super) atoms: Array2<f64>,
    /// Each atom's mean square under the law.
    pub(super) squares: Vec<f64>,
    kinds: Vec<Kind>,
    /// The means of products of raw functions.
    moments: Array2<f64>,
}

/// Orthonormal on \[0, 1\].
fn legendre(degree: usize, s: f64) -> f64 {
    let mut lower = 0.0;
    let mut value = 1.0;
    for k in (0..degree).map(|k| k as f64) {
        let next = ((2.0 * k + 1.0) * (2.0 * s - 1.0) * value - k * lower) / (k + 1.0);
        lower = value;
        value = next;
    }
    value * (2.0 * degree as f64 + 1.0).sqrt()
}

/// Before they are centred.
fn raw_atoms(axis: &Axis) -> Vec<(Kind, Vec<f64>)> {
    let mut atoms = vec![(Kind::Constant, axis.interpolate(|_| 1.0))];
    if axis.is_categorical() {
        atoms.extend((0..axis.intervals).map(|level| (Kind::Level, axis.raw_function(level))));
        return atoms;
    }
    atoms.push((Kind::Line, axis.interpolate(|s| legendre(1, s))));
    for degree in 2..=CURVE_PRIOR.degree {
        atoms.push((Kind::Polynomial { degree }, axis.interpolate(|s| legendre(degree, s))));
    }
    // Up to nearly one half wave between two knots.
    for half_waves in 2..=axis.intervals * 9 / 10 {
        let cosine = axis.interpolate(|s| 2f64.sqrt() * (PI * half_waves as f64 * s).cos());
        atoms.push((Kind::Cosine { half_waves }, cosine));
    }
    atoms.extend((axis.splines()..axis.size()).map(|function| (Kind::Break, axis.raw_function(function))));
    atoms
}

impl Dictionary {
    pub(super) fn new(axis: &Axis) -> Self {
        let (kinds, mut atoms): (Vec<_>, Vec<_>) = raw_atoms(axis).into_iter().unzip();
        let moments = axis.moments().products;
        // The constant and the line are taken out of every later atom, so that each has a coefficient of its own.
        for position in kinds.iter().positions(|kind| matches!(kind, Kind::Constant | Kind::Line)) {
            let (own, later) = atoms[position..].split_first_mut().expect("it is there");
            let image = times(moments.view(), own);
            let square = dot(&image, own).max(1e-20);
            for atom in later {
                let share = dot(&image, atom) / square;
                aview_mut1(atom).scaled_add(-share, &aview1(own));
            }
        }
        let mut atoms = stack(&atoms, axis.size());
        let mut squares = quadratic_forms(&atoms, &moments).mapv(|square| square.max(0.0)).to_vec();
        for position in kinds.iter().positions(|kind| matches!(kind, Kind::Break | Kind::Line)) {
            let size = squares[position].max(1e-8);
            atoms.row_mut(position).mapv_inplace(|value| value / size.sqrt());
            squares[position] /= size;
        }
        Self { atoms, squares, kinds, moments }
    }

    pub(super) fn atom(&self, position: usize) -> &[f64] {
        self.atoms.row(position).to_slice().expect("row-major")
    }

    /// The centred line of variance 1. A category has none.
    pub(super) fn line(&self) -> Option<&[f64]> {
        self.kinds.iter().position(|kind| *kind == Kind::Line).map(|position| self.atom(position))
    }

    /// The prior of a curve of about this variance, whose constant has about the variance `constant`.
    pub(super) fn prior(&self, variance: f64, constant: f64) -> Prior {
        let mut prior = Prior::new(Weight::free(variance.max(1e-30).ln()).pulled(CURVE_PRIOR.pull));
        let level = prior.level();
        let smooth = prior.add_weight(CURVE_PRIOR.smooth);
        let decay = prior.add_weight(CURVE_PRIOR.decay);
        let rough = prior.add_weight(CURVE_PRIOR.rough);
        let power = prior.add_weight(CURVE_PRIOR.power);
        let cutoff = prior.add_weight(CURVE_PRIOR.cutoff);
        for kind in &self.kinds {
            let loads = match *kind {
                Kind::Constant => vec![prior.add_weight(Weight::free(constant.max(1e-80).ln()))],
                Kind::Line | Kind::Level => vec![level],
                Kind::Polynomial { degree } => vec![level, smooth, decay.times(degree as f64 - 2.0)],
                Kind::Cosine { half_waves } => {
                    let (own, reference) = (half_waves as f64, CURVE_PRIOR.reference_cosine);
                    vec![level, rough, power.times((own / reference).ln()), cutoff.times(own - reference)]
                }
                Kind::Break => vec![level, prior.add_weight(CURVE_PRIOR.breaks)],
            };
            prior.add_coefficient(loads);
        }
        prior
    }

    /// The mean square under the law of a function in the raw basis.
    pub(super) fn mean_square(&self, function: &[f64]) -> f64 {
        dot(function, &times(self.moments.view(), function))
    }

    /// Likely coefficients, under a prior, of a centred function given in the raw basis.
    pub(super) fn express(&self, function: &[f64], prior: &Prior) -> Vec<f64> {
        let images = product(self.atoms.view(), self.moments.view());
        let mut normal = product(images.view(), self.atoms.t());
        // A ridge regression that may miss the function by this mean square.
        let tolerance = 1e-5 * self.mean_square(function);
        for (atom, entry) in normal.diag_mut().iter_mut().enumerate() {
            *entry += 1e-12 + tolerance / prior.variance(atom);
        }
        let moments = times(images.view(), function);
        match Cholesky::new(normal) {
            Some(factor) => factor.solution(moments),
            None => moments,
        }
    }
}
