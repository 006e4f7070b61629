//! The settings of the expansion's stages, in their order. Variances are those of the standardised response.

use super::prior::{Normal, Weight};
use crate::fitting::settings::settings;

settings! {
    /// Each stage's share of the progress bar, which is about its share of the time.
    PROGRESS: ProgressShares {
        /// Stage 1.
        screening: f64 = 0.3,
        /// The share of stage 1 that its first maximum takes.
        first_maximum: f64 = 0.6,
        /// Stage 2.
        terms: f64 = 0.14,
        /// Stage 3.
        components: f64 = 0.21,
        /// Stage 4.
        all_rows: f64 = 0.35,
    }

    /// The search for the hyperparameters of the kernel over all terms.
    SCREENING: ScreeningSettings {
        /// Its cost is cubic in the rows, and later stages refine its findings on all of them.
        rows: usize = 600,
        /// Many inputs need more rows to be told apart.
        rows_per_input: usize = 8,
        /// The most rows, however many inputs there are.
        max_rows: usize = 1200,
        /// The first length scale, in ranges. Most simulators are smooth.
        long_length: f64 = 0.5,
        /// The second length scale, since a response that oscillates looks like noise at the first.
        short_length: f64 = 0.1,
        /// The second one is tried if the leave-one-out error is over this.
        noise_like_error: f64 = 0.3,
        /// The most evaluations from a fresh start.
        evaluations: usize = 60,
        /// The same, from a start that is close: after a break or an input is added, or before idle ones are dropped.
        refit_evaluations: usize = 30,
        /// The same, after one input has changed its scale.
        rescale_evaluations: usize = 20,
        /// Only so many inputs, the strongest, are tried on their other scale.
        rescaled_inputs: usize = 8,
        /// Beyond so many inputs most are idle, and are dropped early so that the search need not pay for them.
        few_inputs: usize = 12,
        /// None is dropped that has this share of the strongest one's variance.
        idle_share: f64 = 1e-3,
        /// The most rounds that add breaks and inputs. Each adds one break an input.
        rounds: usize = 4,
        /// The nats that a change must gain, or it may be chance.
        least_gain: f64 = 2.0,
        /// A new break lowers the log variance of its input's Matérn part by this, since that has been imitating it.
        break_handover: f64 = 1.0,
        /// It starts with this log variance over that part's.
        new_break_share: f64 = 0.5,
        /// An input that a score test calls for starts afresh if it has less than this share of the variance asked.
        revival_share: f64 = 0.1,
        /// It starts at no more than this length, short enough to see what was missed.
        revival_length: f64 = 0.3,
        /// The least noise variance, relative to the kernel's diagonal, with which its factorisation holds.
        nugget: f64 = 1e-10,
    }

    /// The priors of the kernel's hyperparameters, which are all logarithms.
    KERNEL_PRIOR: KernelPrior {
        /// Of the noise variance, relative to the kernel's diagonal. Nothing is known of it.
        noise: Normal = Normal { mean: -4.0, sd: 8.0 },
        /// Of the common length, near 0.6 ranges.
        length: Normal = Normal { mean: -0.5, sd: 1.5 },
        /// Of the common ν, near 5/2. A freer one fitted the runs better and predicted worse.
        smoothness: Normal = Normal { mean: 0.95, sd: 0.4 },
        /// Of the ratio of each order's weight to the one before.
        order_growth: Normal = Normal { mean: 0.0, sd: 2.0 },
        /// Order k departs from that growth with k − 2 times this standard deviation.
        order_departure: f64 = 0.6,
        /// Of an input's variance. It is wide, so that idle inputs can vanish.
        input_weight: Normal = Normal { mean: -2.0, sd: 6.0 },
        /// Of an input's length over the common one. Few runs cannot settle each apart.
        input_length: Normal = Normal { mean: 0.0, sd: 0.8 },
        /// The same, for ν.
        input_smoothness: Normal = Normal { mean: 0.0, sd: 0.4 },
        /// Of the variance of an input's linear trend, over that of its Matérn part.
        trend: Normal = Normal { mean: -1.0, sd: 1.2 },
        /// The same, for a break, which may hold nearly all or none.
        breaks: Normal = Normal { mean: 0.0, sd: 5.0 },
    }

    /// The score test for jumps and kinks.
    BREAK_TEST: BreakTestSettings {
        /// A break needs this many runs on each side.
        margin: usize = 3,
        /// Between fewer distinct values, a curve of any shape is as good as a break.
        least_values: usize = 5,
        /// No kink lies in the outer one part in so many of the runs, where it would only chase the last few.
        end_parts: usize = 16,
        /// The squared z-score that a jump needs, beyond 2 ln n: each gap between runs is a fresh chance for a false one.
        jump_score: f64 = 8.0,
        /// The same for a kink, with no allowance, since its scores vary smoothly. Either must still raise the evidence.
        kink_score: f64 = 7.0,
    }

    /// The score test for terms that a fit lacks.
    TERM_TEST: TermTestSettings {
        /// Main effects and pairs are tried up to the degree that makes about this many polynomials in all.
        polynomials: usize = 120,
        /// A long table lowers the degree, so that each input's polynomials have about so many values.
        values_per_input: usize = 2_000_000,
        /// The least degree, which still sees a curve that turns twice.
        least_degree: usize = 3,
        /// The highest degree. Triples are too many for any degree but 1.
        max_degree: usize = 8,
        /// Rows are limited so that the polynomials take up so many values.
        max_values: usize = 1 << 24,
        /// Rows are limited so that the test of each order takes so many products.
        work: f64 = 1e10,
        /// The squared z-score that a term needs, beyond twice the logarithm of the number of tests.
        score: f64 = 6.0,
        /// The most terms that one test adds.
        max_terms: usize = 40,
        /// Each brings so many products.
        products: usize = 160,
        /// A product that the pool holds comes in again if it has less than this share of its new variance.
        dormant_share: f64 = 0.01,
        /// A curve with more degrees of freedom than this is in use, and is not started afresh.
        weak_curve: f64 = 2.0,
    }

    /// The steps that raise a state's evidence.
    ASCENT: AscentSettings {
        /// The most steps from a fresh start.
        steps: usize = 20,
        /// An ascent ends after this many stalled steps in a row.
        patience: usize = 4,
        /// A step has stalled if it gains fewer nats than this.
        least_gain: f64 = 0.3,
        /// The least noise variance with which the factorisations hold.
        least_noise: f64 = 1e-10,
        /// Where one fails even so, the noise is raised tenfold, up to so many times.
        noise_attempts: i32 = 14,
        /// A step leaves the noise over this share of the predictive variance, or it could not return.
        least_noise_share: f64 = 1e-3,
        /// A step leaves the noise under this multiple of the predictive variance, so that it cannot swamp the fit.
        max_noise_multiple: f64 = 10.0,
        /// A step that the linearisation misjudged raises the noise by at most this factor.
        max_noise_growth: f64 = 2.0,
        /// Where forming the system is the larger cost, it serves up to so many updates of the prior.
        max_updates: usize = 8,
        /// A damped step leaves a coefficient short of its mean, so its variance still covers this share of its square.
        kept_square: f64 = 0.5,
        /// A Gauss–Newton step is halved down to this length at most.
        least_step: f64 = 0.01,
        /// It is not halved once its misfit is within this of the linearisation's.
        misfit_tolerance: f64 = 0.1,
    }

    /// Which coefficients take part in a step.
    SELECTION: SelectionSettings {
        /// Those of which the data could remove this share of the prior variance.
        least_contraction: f64 = 0.01,
        /// The rows on which a feature's size is judged.
        probe_rows: usize = 128,
        /// More than so many for each row add nothing that the rows could show.
        columns_per_row: usize = 4,
        /// So many are cheap on any table.
        least_columns: usize = 400,
        /// The cost is cubic, so there are never more than this.
        max_columns: usize = 2400,
    }

    /// The update of the prior's weights, which are logarithms.
    PRIOR_UPDATE: PriorUpdateSettings {
        /// The most that an update moves any log variance through one weight, since its formula is local.
        max_move: f64 = 2.0,
        /// Coefficients with fewer degrees of freedom than this together are not shrunk further, so they can return.
        dormant: f64 = 0.03,
        /// For the same reason, a weight's pull fades under so many.
        pull_fade: f64 = 0.3,
        /// The degrees of freedom of the heavy-tailed priors.
        student_degrees: f64 = 4.0,
        /// Each coefficient's own departure from its block's pattern.
        tail: Weight = Weight::heavy(0.0, 0.35),
        /// A wider prior than this is vague by intent, and is charged an Occam factor as if it were this wide.
        occam_spread: f64 = 3.0,
        /// Weights overlap, so each is updated so many times in turn.
        sweeps: usize = 2,
        /// The most Newton steps of one such update.
        newton_steps: usize = 3,
    }

    /// The prior of a curve. Each family of functions has its own weight, so that the evidence can switch it off.
    CURVE_PRIOR: CurvePrior {
        /// Polynomials up to this degree serve analytic curves.
        degree: usize = 12,
        /// Pulls a whole curve to zero if it is at the level of chance.
        pull: f64 = 1.0,
        /// The quadratic's variance over the line's.
        smooth: Weight = Weight::heavy(-1.5, 2.0),
        /// Each further degree's, over the one before.
        decay: Weight = Weight::normal(-1.5, 1.0),
        /// The variance of the reference cosine over the line's. Few curves need any.
        rough: Weight = Weight::heavy(-5.0, 5.0).pulled(0.6),
        /// The number of half waves in that cosine.
        reference_cosine: f64 = 4.0,
        /// The power of the frequency with which cosines fall. A kink has −4.
        power: Weight = Weight::normal(-4.0, 0.7),
        /// An exponential fall besides, for a curve that oscillates but is smooth.
        cutoff: Weight = Weight::heavy(0.0, 0.05),
        /// A break's variance over the line's.
        breaks: Weight = Weight::heavy(-2.0, 4.0),
    }

    /// The prior of the products, as factors on the variances that the kernel gave them.
    PRODUCT_PRIOR: ProductPrior {
        /// On all of them. It is pulled to zero, for a response that is additive.
        level: Weight = Weight::free(0.0).pulled(1.0),
        /// For each input beyond two.
        order: Weight = Weight::normal(0.0, 1.0),
        /// On those of one input, which may interact with nothing.
        input: Weight = Weight::heavy(0.0, 1.0).pulled(1.0),
        /// A change to the power of one input's eigenvalues. The kernel has set those well.
        tilt: Weight = Weight::normal(0.0, 0.15),
        /// On those of one term. The heavy tails let a few terms stand out.
        term: Weight = Weight::heavy(0.0, 1.2),
    }

    /// The prior of a component's profile.
    PROFILE_PRIOR: ProfilePrior {
        /// Enough for a kink or a few oscillations.
        harmonics: usize = 32,
        /// The power of the frequency with which they fall.
        power: Weight = Weight::normal(-2.0, 2.5),
        /// An exponential fall besides, which analytic profiles have.
        decay: Weight = Weight::normal(-0.4, 1.0),
    }

    /// The search for components.
    COMPONENTS: ComponentSettings {
        /// Terms and components are chosen on all of up to so many rows.
        whole_rows: usize = 1100,
        /// On a longer table they are chosen on so many, since each trial is cubic in them.
        search_rows: usize = 800,
        /// Each costs several ascents.
        max_count: usize = 4,
        /// The nats that a component must gain.
        least_gain: f64 = 3.0,
        /// The search ends after this many in a row that do not. One may pay only once there is another.
        max_failures: usize = 2,
        /// Fewer rows than this cannot support a component.
        least_rows: usize = 20,
        /// None is sought if the products have fewer degrees of freedom than this for it to save.
        least_product_degrees: f64 = 2.0,
        /// None is sought if the predictive variance is under this, which is as good as exact.
        least_variance: f64 = 1e-8,
        /// The products return with at least this share of the variance that a component leaves.
        returning_share: f64 = 0.1,
    }

    /// The starting points of a component.
    PROPOSALS: ProposalSettings {
        /// The rows from which they are read.
        probe_rows: usize = 256,
        /// The angle that a phase spans over the runs. The rest of the period lets the profile return.
        phase_span: f64 = 2.4,
        /// The share of the interactions' variance that counts as noise while the products are off.
        noise_share: f64 = 0.1,
        /// Every curve gets this share of the strongest one's variance, so that any input can join.
        seed_share: f64 = 0.01,
        /// A main effect's variance is cut to this share, so that the component has the first claim on it.
        main_share: f64 = 0.1,
        /// A product is tried if the main effects' pairs explain this share of the interactions, or if lines explain
        /// so much more of the response's logarithm than of the response.
        least_explained: f64 = 0.1,
        /// That logarithm's origin lies this many standard deviations below the runs.
        origin_margin: f64 = 0.05,
        /// The rounds of power iteration for a term's rank-one part.
        power_iterations: usize = 8,
        /// The step of the differences that find the steepest direction, in standard deviations.
        slope_step: f64 = 0.1,
    }

    /// How the rest of a long table comes in.
    REFINEMENT: RefinementSettings {
        /// Each round has this many times the rows of the last, so that the final one is most of the cost.
        growth: usize = 8,
        /// The steps of the first round, in which the fit still moves.
        early_steps: usize = 5,
        /// The steps of a later round, or of a rival that catches up.
        late_steps: usize = 2,
        /// With more rows than this, rivals add too little to be worth refitting.
        rivalled_rows: usize = 3000,
        /// A jump is sought again this many of its widths to either side.
        jump_reach: f64 = 2.0,
        /// The most rows among which it is sought, which bounds the memory.
        jump_rows: usize = 20_000,
    }

    /// What a search on a long table does when its first rows have misled it.
    RECOVERY: RecoverySettings {
        /// The most fresh rows on which states are tried.
        fresh_rows: usize = 4096,
        /// An error this many times the expected one is no bad luck.
        error_ratio: f64 = 2.0,
        /// A smaller error than this is not worth a second search.
        least_error: f64 = 0.02,
        /// That search has so many of the worst-fitted rows in view.
        overlooked_rows: usize = 150,
        /// A fit to pure noise can reach this error on a trial, so there is then nothing to keep.
        noise_like_error: f64 = 0.9,
        /// The steps of a state that is called from the reserve.
        reserve_steps: usize = 3,
    }

    /// How a state adapts to the next output of a series.
    FOLLOWING: FollowingSettings {
        /// At this correlation with the last one, one step is enough.
        close_correlation: f64 = 0.99,
        /// The steps otherwise.
        steps: usize = 3,
    }

    /// What a converged state loses on becoming an expansion.
    PRUNING: PruningSettings {
        /// An input's curves are dropped if they have fewer degrees of freedom than this.
        least_input_degrees: f64 = 0.7,
        /// A term's products are dropped if they have fewer than this.
        least_term_degrees: f64 = 0.1,
        /// Nothing is dropped if that costs more than so many nats.
        max_loss: f64 = 5.0,
    }
}
