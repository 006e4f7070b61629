//! The kinds of kernel in a committee, and how each is tuned. Variances are those of the standardised response.

use crate::{fitting::settings::settings, surrogate::kernel::Correlation};

/// A kind of kernel. Its numbers are standard deviations of normal priors, in the notation of
/// [`Embedding`](crate::surrogate::kernel::Embedding).
pub(in crate::fitting) struct Kind {
    pub(super) correlation: Correlation,
    /// Whether it models the logarithm of the distance from the end that the outputs crowd against.
    pub(super) is_logarithmic: bool,
    pub(super) directions: usize,
    pub(super) steps: usize,
    /// Of each further degree's weight, over the one before.
    pub(super) curvature: f64,
    /// Of a step's argument.
    pub(super) steepness: f64,
    /// Of each part of the amplitude's logarithm.
    pub(super) modulation: f64,
    /// Of noise that is added while it is tuned. It then gains nothing by a finer fit where the response is easy, and
    /// turns to where the error lies.
    pub(super) dither: f64,
    /// The budget of the first stage, with few inputs. It is enough to rank them.
    pub(super) first_evaluations: usize,
    /// The budget of the second. Stopping early keeps it from fitting a short table too closely.
    pub(super) evaluations: usize,
}

const SMOOTH: Kind = Kind {
    correlation: Correlation::Smooth,
    is_logarithmic: false,
    directions: 3,
    steps: 4,
    curvature: 0.15,
    steepness: 0.8,
    modulation: 0.3,
    dither: 0.0,
    first_evaluations: 15,
    evaluations: 50,
};

/// Each is the best on some simulators. A quick fit takes the leading ones.
pub(in crate::fitting) const KINDS: [Kind; 5] = [
    Kind { correlation: Correlation::Analytic, steps: 8, ..SMOOTH },
    Kind { is_logarithmic: true, modulation: 0.0, evaluations: 40, ..SMOOTH },
    // For a response that tips.
    Kind { directions: 2, curvature: 0.2, steepness: 2.0, dither: 0.01, evaluations: 100, ..SMOOTH },
    // For few runs.
    Kind { curvature: 0.0, first_evaluations: 6, evaluations: 30, ..SMOOTH },
    SMOOTH,
];

settings! {
    /// The first stage, in which a kernel has only a scale for each input.
    SCALES: ScaleSettings {
        /// The mean of each scale's logarithm, with few inputs.
        mean: f64 = -1.0,
        /// With more inputs than this the mean falls, so that runs do not start out unrelated.
        few_inputs: f64 = 20.0,
        /// Its standard deviation.
        sd: f64 = 2.0,
        /// The mean of the noise variance's logarithm.
        noise_mean: f64 = -6.0,
        /// Its standard deviation.
        noise_sd: f64 = 4.0,
        /// The evaluations that it gains if it must choose among more inputs than go on.
        choosing_evaluations: usize = 30,
        /// Only so many inputs, the strongest, go on to the second stage.
        max_inputs: usize = 40,
    }

    /// The priors of the second stage, in terms of what the first found.
    SHAPE: ShapeSettings {
        /// The change in each scale's logarithm, since directions and steps take over most of the work.
        scale_shift: f64 = -1.2,
        /// Its standard deviation.
        scale_sd: f64 = 0.6,
        /// The standard deviation of the change in the noise's logarithm.
        noise_sd: f64 = 2.0,
        /// Every input has this share of the mean squared scale in its weights' prior, so that a weak one can join.
        floor: f64 = 0.02,
        /// That of a direction's weight, over the input's scale.
        direction: f64 = 0.25,
        /// That of a step's height, over the norm of the scales. It also starts there.
        height: f64 = 0.2,
        /// That of a step's offset.
        offset: f64 = 1.5,
        /// Weights and offsets start at random, at this share of their priors.
        start: f64 = 0.45,
    }

    /// How a kernel takes in the rows.
    ROWS: RowSettings {
        /// The likelihood is summed over cells that together cost no more than one of so many, at the cube of that.
        cell: usize = 512,
        /// Budgets hold up to so many, and then grow in proportion, since more rows can support a closer fit.
        budgeted: usize = 1024,
        /// The most on which it is tuned.
        tuned: usize = 4096,
        /// The most in a patch, of which at most half are its cell's own.
        patch: usize = 1024,
        /// The most that it holds, which bounds the size of a model.
        held: usize = 1 << 18,
        /// The same for their features, which bounds the memory.
        held_values: usize = 1 << 25,
        /// The least noise variance, relative to the kernel's diagonal, with which its factorisation holds.
        nugget: f64 = 1e-10,
        /// A logarithmic kernel's origin lies this many standard deviations beyond the runs.
        origin_margin: f64 = 0.15,
    }
}
