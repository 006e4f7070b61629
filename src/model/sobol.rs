//! Sobol indices from the variances of a decomposition's terms.

use ndarray::{Array1, Array2};

use crate::Term;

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
    /// Each term's positions in `names` and its index, largest first.
    pub terms: Vec<(Term, f64)>,
}

impl SobolIndices {
    pub(crate) fn from_variances(names: Vec<String>, variances: impl IntoIterator<Item = (Term, f64)>) -> Self {
        let mut terms: Vec<_> = variances.into_iter().filter(|(_, variance)| *variance > 0.0).collect();
        let sum: f64 = terms.iter().map(|(_, variance)| variance).sum();
        terms.iter_mut().for_each(|(_, variance)| *variance /= sum);
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        let over_terms = |share: fn(usize) -> f64| {
            let mut indices = Array1::<f64>::zeros(names.len());
            for (term, index) in &terms {
                term.iter().for_each(|&input| indices[input] += index * share(term.len()));
            }
            indices.mapv_into(|index| index.min(1.0))
        };
        let first = over_terms(|order| f64::from(order == 1));
        let (total, shapley) = (over_terms(|_| 1.0), over_terms(|order| 1.0 / order as f64));
        Self { names, first, total, shapley, first_interval: None, total_interval: None, terms }
    }
}
