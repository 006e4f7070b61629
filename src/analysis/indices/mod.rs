//! Sobol indices from the variances of a decomposition's terms.

mod components;
mod event;
mod exact;
mod posterior;
mod projection;
mod sampled;
mod terms;

use ndarray::{Array1, Array2};

use crate::Term;
pub(crate) use event::event_posterior;
pub(crate) use posterior::{IndexPosterior, Inflation, VarianceDraws};

/// Shares of the variance of the noise-free response. All are zero when it does not vary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SobolIndices {
    /// The inputs' names.
    pub names: Vec<String>,
    /// Each input's main effect alone.
    pub first: Array1<f64>,
    /// Every term that contains the input.
    pub total: Array1<f64>,
    /// Every term that contains the input, split equally among the term's inputs.
    pub shapley: Array1<f64>,
    /// The lower and upper end for each first-order index. Penalised fits have none.
    pub first_interval: Option<Array2<f64>>,
    /// The lower and upper end for each total index. Penalised fits have none.
    pub total_interval: Option<Array2<f64>>,
    /// The probability of those intervals.
    pub level: Option<f64>,
    /// Each term's positions in `names` and its index, largest first. Where there are many thousands, the smallest
    /// are left out here, and still count in `total` and `shapley`.
    pub terms: Vec<(Term, f64)>,
}

/// The variance in terms that are too many to list, none of which is a main effect. It is empty if there are none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unlisted {
    /// For each input, the variance of those terms that contain it, and its equal share of each.
    pub(crate) total: Vec<f64>,
    pub(crate) shapley: Vec<f64>,
}

impl Unlisted {
    fn variance(&self) -> f64 {
        self.shapley.iter().sum()
    }

    fn add(&mut self, weight: f64, other: &Self) {
        for (sums, parts) in [(&mut self.total, &other.total), (&mut self.shapley, &other.shapley)] {
            sums.resize(sums.len().max(parts.len()), 0.0);
            for (sum, part) in sums.iter_mut().zip(parts) {
                *sum += weight * part;
            }
        }
    }
}

impl SobolIndices {
    /// Widens the intervals for a `share` of the variance that is unknown, and may belong to any input that `may_matter`.
    pub(crate) fn leave_open(&mut self, share: f64, may_matter: impl Fn(usize) -> bool) {
        for ends in [&mut self.first_interval, &mut self.total_interval].into_iter().flatten() {
            for (_, mut ends) in ends.rows_mut().into_iter().enumerate().filter(|(input, _)| may_matter(*input)) {
                ends[0] -= share * ends[0];
                ends[1] += share * (1.0 - ends[1]);
            }
        }
    }

    /// Lowers the intervals' lower ends to what they are if all but a `known` share of the variance is another input's.
    pub(crate) fn discount(&mut self, known: f64) {
        for ends in [&mut self.first_interval, &mut self.total_interval].into_iter().flatten() {
            ends.column_mut(0).mapv_inplace(|lower| lower * known);
        }
    }

    pub(crate) fn from_variances(names: Vec<String>, variances: impl IntoIterator<Item = (Term, f64)>) -> Self {
        Self::with_unlisted(names, variances, &Unlisted::default())
    }

    fn with_unlisted(
        names: Vec<String>,
        variances: impl IntoIterator<Item = (Term, f64)>,
        unlisted: &Unlisted,
    ) -> Self {
        let mut terms: Vec<_> = variances.into_iter().filter(|(_, variance)| *variance > 0.0).collect();
        let sum = terms.iter().map(|(_, variance)| variance).sum::<f64>() + unlisted.variance();
        for (_, variance) in &mut terms {
            *variance /= sum;
        }
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        let over_terms = |share: fn(usize) -> f64, unlisted: &[f64]| {
            let mut indices =
                Array1::from_shape_fn(names.len(), |input| unlisted.get(input).map_or(0.0, |part| part / sum));
            for (term, index) in &terms {
                for &input in term {
                    indices[input] += index * share(term.len());
                }
            }
            indices.mapv_into(|index| index.min(1.0))
        };
        let first = over_terms(|order| f64::from(order == 1), &[]);
        let total = over_terms(|_| 1.0, &unlisted.total);
        let shapley = over_terms(|order| 1.0 / order as f64, &unlisted.shapley);
        Self { names, first, total, shapley, first_interval: None, total_interval: None, level: None, terms }
    }
}
