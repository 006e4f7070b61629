//! How far a model can be trusted.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Fitted,
    /// A handful of runs are fitted well, but so might noise be.
    Tentative,
    /// The output varies by round-off at most.
    Constant,
    /// The output cannot be told from noise.
    Unexplained,
}

#[derive(Clone, Debug)]
pub(crate) struct Accuracy {
    pub(crate) verdict: Verdict,
    pub(crate) q2: f64,
    pub(crate) noise_share: f64,
    /// The factor on the posterior's spread that matches it to the error on the runs left out.
    pub(crate) widening: f64,
    /// As [`MetaModel::left_out`](super::MetaModel::left_out) gives it.
    pub(crate) left_out: Vec<(usize, f64, f64)>,
    /// One for each of those runs, or none if they count alike.
    pub(crate) weights: Vec<f64>,
}

impl Accuracy {
    /// The largest index that a variable could have and yet go unseen, in so many independent units of rows.
    pub(super) fn detection_limit(&self, units: usize) -> f64 {
        match self.verdict {
            Verdict::Constant => 0.0,
            Verdict::Unexplained | Verdict::Tentative => 1.0,
            // What a one-coefficient effect at two standard errors would hold.
            Verdict::Fitted => 4.0 * (1.0 - self.q2) / (units as f64 * self.q2.max(1e-3)),
        }
    }
}
