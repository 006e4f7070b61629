//! The settings of the stages that every kind of member shares. A member's own are in its folder.
//!
//! They were set on some forty test functions together. `CONTRIBUTING.md` says how to judge a change.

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

settings! {
    /// Which runs are predicted with their unit left out.
    VALIDATION: ValidationSettings {
        /// About so many. More would sharpen Q² little.
        checked_rows: usize = 5000,
        /// A larger unit is read in batches of this size, and only its share of the checked rows is checked, so that
        /// many units get a turn.
        large_unit: usize = 1000,
        /// The least that this share can be.
        least_checked: usize = 250,
    }

    /// When a fit is believed.
    VERDICT: VerdictSettings {
        /// The nats over a constant that a fit to pure noise rarely gained in simulations, with one input.
        least_gain: f64 = 1.0,
        /// More nats for each unit of the logarithm of the number of inputs, of which some fit by chance.
        gain_per_log_input: f64 = 3.0,
        /// Fewer rows than this can never prove a fit.
        handful: usize = 12,
        /// On a handful of rows, a fit with less error than this is kept as a guess.
        tentative_error: f64 = 0.15,
    }

    /// Corrections for the prior's having been learned from the rows that also judge it.
    CALIBRATION: CalibrationSettings {
        /// The factor on the posterior's spread with which intervals cover at their level.
        widening: f64 = 1.05,
        /// The same, on the resolution of the indices.
        resolution: f64 = 1.6,
        /// A gain of g nats a row means a mean error of exp(−2g) along the learning curve, and about exp(−this · g) at
        /// its end.
        gain_rate: f64 = 3.0,
        /// The floor that this puts on the error is lowered by so much, so that it binds only weak signals.
        weak_signal: f64 = 0.05,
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
        /// Posterior draws are most of a model's size, so the outputs of a series keep only so many.
        draws: usize = 24,
        /// A series of up to so many outputs keeps all its draws.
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
