//! The settings of the stages that every kind of member shares. A member's own are in its folder.
//!
//! `CONTRIBUTING.md` says how to judge a change.

/// Declares a type of settings and its one value together, so that each number stands beside its reason.
macro_rules! settings {
    ($(
        $(#[$doc:meta])+ $name:ident: $type:ident { $($(#[$reason:meta])+ $field:ident: $kind:ty = $value:expr,)+ }
    )+) => {$(
        $(#[$doc])+
        pub(in crate::fitting) struct $type {
            $($(#[$reason])+ pub(in crate::fitting) $field: $kind,)+
        }

        pub(in crate::fitting) const $name: $type = $type { $($field: $value,)+ };
    )+};
}
pub(super) use settings;

/// What an [`Effort`](super::Effort) comes to.
pub(super) struct Plan {
    pub(super) folds: usize,
    /// The leading [`KINDS`](super::kernel::KINDS) of kernel.
    pub(super) kinds: usize,
    /// The evaluations that adapt a tuned kernel to all rows, or to the next output of a series.
    pub(super) adapting_evaluations: usize,
    /// The leading folds whose kernels join the committee.
    pub(super) copies: usize,
    /// Draws are most of a model's size.
    pub(super) expansion_draws: usize,
    pub(super) committee_draws: usize,
}

pub(super) const FULL: Plan =
    Plan { folds: 5, kinds: 5, adapting_evaluations: 15, copies: 5, expansion_draws: 64, committee_draws: 48 };
pub(super) const QUICK: Plan =
    Plan { folds: 3, kinds: 2, adapting_evaluations: 6, copies: 3, expansion_draws: 24, committee_draws: 24 };
/// For each output of a long series, whatever the effort.
pub(super) const LONG_SERIES: Plan = Plan { copies: 1, ..QUICK };

settings! {
    /// Each stage's share of the progress bar, which is about its share of the time.
    PROGRESS: ProgressShares {
        /// The fits without a fold.
        trials: f64 = 0.75,
        /// The fits to all rows.
        assembly: f64 = 0.25,
    }

    /// Which runs are left out and predicted.
    FOLDS: FoldSettings {
        /// Folds are tried until they hold so many units, which measure an error well enough.
        checked_units: usize = 800,
        /// Beyond so many runs each fit is dear, and can spare more of them.
        cheap_rows: usize = 500,
        /// There are then no more folds than it takes for one to hold those units, and at least so many.
        least: usize = 3,
        /// The most runs that are predicted.
        checked_rows: usize = 5000,
    }

    /// How members are weighed.
    STACKING: StackingSettings {
        /// Spreads the weight over members whose errors cannot be told apart, as so many runs with unrelated errors would.
        ridge: f64 = 12.0,
        /// A smaller weight is not worth the larger model.
        least_weight: f64 = 0.02,
        /// Neither are kernels that lower the error by a smaller share.
        margin: f64 = 0.03,
        /// On few runs, chance lowers it by up to this over their number.
        chance: f64 = 6.0,
        /// A smaller gain than this is of no use, whatever its share.
        least_gain: f64 = 1e-6,
        /// The error is measured on so many parts of the checked runs, each under the weights from the others.
        parts: usize = 10,
        /// No member of a committee goes further beyond the runs' outputs than this many times their range.
        overshoot: f64 = 1.0,
        /// The expansion or the kernels can lose only on at least so many runs.
        least_rows: usize = 10,
        /// Their weight must be under this by a standard error.
        losing_weight: f64 = 0.25,
        /// Until either side has lost, only so many kinds of kernel stand for all.
        scouts: usize = 2,
    }

    /// When the expansion's search on all rows has gone astray.
    CONSENSUS: ConsensusSettings {
        /// The fresh points on which it is set beside the folds' searches.
        points: usize = 2048,
        /// Its distance from them may be this many times their error and their scatter.
        tolerated_ratio: f64 = 2.0,
    }

    /// When a fit is believed.
    VERDICT: VerdictSettings {
        /// The nats over the mean, on the runs left out, that a fit to pure noise rarely gains.
        least_gain: f64 = 6.0,
        /// Fewer rows than this can neither choose among members nor prove a fit.
        handful: usize = 12,
        /// On those, an expansion that expects less error than this is kept as a guess.
        tentative_error: f64 = 0.15,
    }

    /// How runs that were chosen are weighed back to the laws.
    BALANCING: BalancingSettings {
        /// The points that stand for the laws.
        points: usize = 1024,
        /// A value is ranked among so many of their quantiles.
        quantiles: usize = 64,
        /// Ranks are blurred over this share of a standard deviation, or they would magnify the fit's noise on a plateau.
        blur: f64 = 0.2,
        /// Only so many leading inputs have traits.
        inputs: usize = 20,
        /// The degree of an input's traits, which tells its middle from its ends.
        input_degree: usize = 2,
        /// That of the prediction's and the steepness's.
        degree: usize = 4,
        /// A trait that varies less under the laws is constant there.
        least_deviation: f64 = 1e-6,
        /// The chance that random runs are weighed, which does them little harm.
        false_alarm: f64 = 0.002,
        /// The prior precision of θ. A trait is balanced only as far as some runs can show it.
        ridge: f64 = 4.0,
        /// The search's budget.
        evaluations: usize = 100,
    }

    /// A committee's draws.
    DRAWS: DrawSettings {
        /// The most runs whose residuals they hold, which bounds their size.
        jittered_rows: usize = 1 << 14,
    }

    /// The band of a new run.
    BAND: BandSettings {
        /// The squared z-score that a feature of the error's scale needs, beyond twice the logarithm of their number.
        score: f64 = 2.0,
        /// Squared residuals count as at least this share of their mean, since the logarithm of a tiny one is mere chance.
        least_square: f64 = 1e-4,
        /// Noise of less variance than this counts mostly as detail that the model misses.
        faint_noise: f64 = 1e-5,
        /// Extrapolation begins this many mean gaps between runs beyond the last one.
        gaps: f64 = 3.0,
    }

    /// When an output starts from its neighbour's fit.
    SERIES: SeriesSettings {
        /// Less alike than this, they share too few terms.
        least_correlation: f64 = 0.9,
        /// A longer series is cut, so that its parts run in parallel.
        max_length: usize = 51,
        /// A warm start is kept if its error is within this many times a fresh one's.
        tolerated_ratio: f64 = 2.0,
        /// It is also kept if its error is within so much of that, which matters where both are tiny.
        tolerated_loss: f64 = 1e-4,
        /// The share of a rise in error that a fresh start is expected to suffer too. A series that grows slowly harder
        /// to fit would gain nothing from one.
        drift: f64 = 0.1,
        /// A longer series than this has a plan of its own, and hands on the kernels or the expansion but not both.
        short_length: usize = 4,
    }

    /// The minimisation of a smooth cost.
    OPTIMIZER: OptimizerSettings {
        /// The steps that L-BFGS remembers. They cost nothing beside one evaluation.
        memory: usize = 20,
        /// The evaluations over which progress is judged.
        stall_evaluations: usize = 6,
        /// The search has stalled if those gain fewer nats than this, which the data cannot tell from none.
        stall_gain: f64 = 0.3,
        /// The first few find the step length, and do not count towards a stall.
        warm_up_evaluations: usize = 2,
        /// The scaled cost of a point where the arithmetic fails is this much above the last one's.
        failure_penalty: f64 = 100.0,
    }
}
