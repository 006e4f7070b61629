//! The Hoeffding variances of the components, Re Σ_k c_k Π_variables w_k.
//!
//! For each pair of waves, let m and v be a variable's product of means and its covariance. A term's variance is the sum
//! over pairs of c c′ Π v over its variables times Π m over the others. There are 2^d terms, so only the largest are
//! listed, and sums over all terms come from products such as Π (m + v).

use std::collections::BTreeSet;

use gauss_quad::GaussLegendre;
use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView1, Axis};
use num_complex::Complex64;

use super::Unlisted;
use crate::{Term, linalg::gram};

/// A branch of terms that holds less variance than this is not listed, apart from its first term.
const NEGLIGIBLE: f64 = 1e-9;
/// That threshold rises until no more branches than this are opened.
const MAX_BRANCHES: usize = 4096;
/// Unlisted terms that hold less than this together are not worth sharing out.
const LEAST_UNLISTED: f64 = 1e-7;

/// One value for each pair of waves.
type Pairs = Array1<Complex64>;

/// For every wave w and every wave or conjugate w′ of a variable, E w · E w′ and their covariance.
pub(super) struct WaveMoments {
    means: Pairs,
    covariances: Pairs,
}

/// All products a_j b_k, then all products a_j conj(b_k).
fn pairs(count: usize, entry: impl Fn(usize, usize, f64) -> Complex64) -> Pairs {
    itertools::iproduct!([1.0, -1.0], 0..count, 0..count).map(|(sign, j, k)| entry(j, k, sign)).collect()
}

fn outer(values: &[Complex64]) -> Pairs {
    pairs(values.len(), |j, k, sign| values[j] * Complex64::new(values[k].re, sign * values[k].im))
}

impl WaveMoments {
    pub(super) fn new(waves: Array2<f64>, weights: &[f64]) -> Self {
        let weights = ArrayView1::from(weights);
        let means = waves.dot(&weights);
        let real = gram(((waves - means.view().insert_axis(Axis(1))) * weights.sqrt()).view());
        let means = means.iter().tuples().map(|(&re, &im)| Complex64::new(re, im)).collect_vec();
        let covariances = pairs(means.len(), |j, k, sign| {
            let part = |a: usize, b: usize| real[[2 * j + a, 2 * k + b]];
            Complex64::new(part(0, 0) - sign * part(1, 1), part(1, 0) + sign * part(0, 1))
        });
        Self { means: outer(&means), covariances }
    }

    /// m + t v
    fn at(&self, t: f64) -> Pairs {
        &self.means + &self.covariances * t
    }
}

pub(super) struct ComponentVariances {
    /// c c′
    coefficients: Pairs,
    variables: Vec<WaveMoments>,
}

fn variance(partial: &Pairs, rest: &Pairs) -> f64 {
    partial.dot(rest).re / 2.0
}

impl ComponentVariances {
    pub(super) fn new(coefficients: &[Complex64], variables: Vec<WaveMoments>) -> Self {
        Self { coefficients: outer(coefficients), variables }
    }

    /// The product of m + t v over the variables from each one on.
    fn suffixes(&self, t: f64) -> Vec<Pairs> {
        let mut products = vec![Pairs::ones(self.coefficients.len())];
        for variable in self.variables.iter().rev() {
            products.push(variable.at(t) * &products[products.len() - 1]);
        }
        products.reverse();
        products
    }

    /// The variances of the main effects, the `required` terms and the largest others.
    pub(super) fn largest_terms(&self, required: impl Iterator<Item = Term>) -> Vec<(Term, f64)> {
        let required = required.chain((0..self.variables.len()).map(|variable| vec![variable])).collect();
        let mut thresholds = std::iter::successors(Some(NEGLIGIBLE), |threshold| Some(10.0 * threshold));
        thresholds.find_map(|threshold| self.search(&required, threshold)).expect("an infinite threshold opens nothing")
    }

    /// Takes or leaves each variable in turn. `None` if the threshold opens too many branches.
    fn search(&self, required: &BTreeSet<Term>, threshold: f64) -> Option<Vec<(Term, f64)>> {
        let all_left = self.suffixes(0.0);
        let taken_or_left = self.suffixes(1.0);
        let mut terms = Vec::new();
        let mut opened = 0;
        let mut pending = vec![(0, Term::new(), self.coefficients.clone())];
        while let Some((variable, term, partial)) = pending.pop() {
            let extended = [&term[..], &[variable]].concat();
            let is_required = required.range(extended.clone()..).next().is_some_and(|next| next.starts_with(&term));
            if variable < self.variables.len()
                && (is_required || variance(&partial, &taken_or_left[variable]) > threshold)
            {
                opened += usize::from(!is_required);
                pending.push((variable + 1, extended, &partial * &self.variables[variable].covariances));
                pending.push((variable + 1, term, partial * &self.variables[variable].means));
            } else if !term.is_empty() {
                terms.push((term, variance(&partial, &all_left[variable])));
            }
            if opened > MAX_BRANCHES {
                return None;
            }
        }
        terms.retain(|(_, variance)| *variance > 0.0);
        Some(terms)
    }

    /// For each variable, the variance of every term that contains it, times t to the number of the term's other variables.
    fn containing(&self, t: f64) -> Array1<f64> {
        let mut before = self.coefficients.clone();
        let of_variable = |(variable, after): (&WaveMoments, &Pairs)| {
            let own = variance(&(&before * &variable.covariances), after);
            before *= &variable.at(t);
            own
        };
        self.variables.iter().zip(&self.suffixes(t)[1..]).map(of_variable).collect()
    }

    /// What the `listed` terms leave of each variable's total variance and Shapley value.
    pub(super) fn unlisted(&self, listed: &[(Term, f64)]) -> Unlisted {
        let mut total = self.containing(1.0);
        let varying = total.iter().filter(|variance| **variance != 0.0).count();
        for (term, variance) in listed {
            for &variable in term {
                total[variable] -= variance;
            }
        }
        if total.sum() < LEAST_UNLISTED {
            return Unlisted::default();
        }
        // The integral of t^(k − 1) from 0 to 1 is a variable's share 1 / k of a term of k variables.
        let rule = GaussLegendre::new((varying / 2 + 1).try_into().expect("not zero"));
        let mut shapley = Array1::zeros(self.variables.len());
        for (node, weight) in rule.nodes().zip(rule.weights()) {
            shapley.scaled_add(weight / 2.0, &self.containing((node + 1.0) / 2.0));
        }
        for (term, variance) in listed {
            for &variable in term {
                shapley[variable] -= variance / term.len() as f64;
            }
        }
        let total = total.iter().map(|variance| variance.max(0.0)).collect_vec();
        let shapley = shapley.iter().zip(&total).map(|(share, total): (&f64, _)| share.max(0.0).min(*total)).collect();
        Unlisted { total, shapley }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::testing::assert_close;

    /// The term v of Π (1 + a_j z_j), for independent signs z, has the variance Π_v a_j².
    #[test]
    fn sums_over_unlisted_terms_match_brute_force() {
        let slopes = [0.9, 0.2, 0.5, 0.7, 0.35, 0.6];
        let moments = slopes.map(|slope| WaveMoments::new(array![[1.0 - slope, 1.0 + slope], [0.0, 0.0]], &[0.5, 0.5]));
        let components = ComponentVariances::new(&[1.0.into()], moments.into());
        let variance = |term: &[usize]| term.iter().map(|&variable| slopes[variable].powi(2)).product::<f64>();

        let (terms, variances): (Vec<_>, Vec<_>) = components.largest_terms(std::iter::empty()).into_iter().unzip();
        assert_eq!(terms.len(), 63);
        assert_close(&variances, &terms.iter().map(|term| variance(term)).collect_vec(), 1e-12);

        let (listed, others): (Vec<_>, Vec<_>) = terms.into_iter().zip(variances).partition(|(term, _)| term.len() < 3);
        let sums = |share: fn(usize) -> f64| {
            let containing = |own: usize| others.iter().filter(move |(term, _)| term.contains(&own));
            (0..6).map(|own| containing(own).map(|(term, variance)| variance * share(term.len())).sum()).collect_vec()
        };
        let unlisted = components.unlisted(&listed);
        assert_close(&unlisted.total, &sums(|_| 1.0), 1e-12);
        assert_close(&unlisted.shapley, &sums(|order| 1.0 / order as f64), 1e-12);
    }
}
