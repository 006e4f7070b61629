//! The stages of a fit: [`prepare`] once for the table, then [`fit_output`] for each output.

use ndarray::{ArrayView1, ArrayView2};

use super::{
    FitOptions,
    assessment::{accuracy_of_mean, is_plausible, is_proven, resolution},
    band::unresolved,
    expansion::Search,
    folds::Folds,
    kernel::Design,
    sample::Sample,
    settings::{PROGRESS, Plan},
    stacking::Family,
    study::{Response, Study},
    trials::{Arena, Trial},
};
use crate::{
    Input, MetaModel, Monitor, Result,
    analysis::{
        band::Band,
        indices::{IndexPosterior, Inflation},
    },
    basis::AxisChoice,
    data::{bounds::Bounds, partition, survey::surveys},
    model::Verdict,
    surrogate::{Member, expansion::Expansion},
};

/// Checks the table, groups its dependent columns, and finds what its runs leave open.
pub(super) fn prepare<'a>(x: ArrayView2<'a, f64>, y: ArrayView2<f64>, options: &'a FitOptions) -> Result<Study<'a>> {
    let runs = options.runs(x, y)?;
    let partition = partition(runs.x.view(), &runs.inputs, runs.groups.as_deref(), &runs.conditions)?;
    let surveys = surveys(&runs, &partition, options.units.is_some());
    Ok(Study { runs, surveys, options })
}

/// `start` comes from a similar output on the same runs.
pub(super) fn fit_output(
    response: &Response,
    plan: &Plan,
    start: Option<WarmStart>,
    monitor: &Monitor,
) -> Result<OutputFit> {
    // 1. The runs are put in an order that depends on their content, and dealt into folds.
    let (mut sample, folds, trials, search) = match start {
        Some(WarmStart { sample, folds, trials, search, .. }) => (sample, Some(folds), Some(trials), search),
        None => (Sample::new(response), None, None, None),
    };
    sample.replace_response(response);
    if response.standardization.is_constant() || sample.varying.is_empty() {
        monitor.advance(1.0)?;
        return Ok(fit_of_mean(response));
    }
    let design = Design::new(&sample);
    let folds = folds.unwrap_or_else(|| Folds::new(&sample, response, plan.folds, design.y.len()));
    let plateaus = Bounds::of_plateaus(response.runs.x.view(), &response.y, &response.rows);
    let arena = Arena { response, sample: &sample, design, folds: &folds, plan, plateaus };

    // 2. Each member is tuned without each fold, and predicts it.
    let outcomes = match trials {
        Some(trials) => arena.run(trials, monitor)?,
        None => arena.run_trials(monitor)?,
    };
    // 3. Those predictions weigh the members, and measure the error of their weighted mean.
    let contest = arena.contest(&outcomes);
    let verdict = if arena.is_handful() { Verdict::Tentative } else { Verdict::Fitted };
    let stack = contest.leader().filter(|_| verdict == Verdict::Tentative).unwrap_or_else(|| contest.winner());
    monitor.log(format_args!(
        "error {:.2e} on {} runs left out, with {:.2?}",
        stack.error(),
        stack.rows.len(),
        stack.weights
    ))?;
    if verdict == Verdict::Fitted && !is_proven(&stack, &sample) {
        monitor.advance(PROGRESS.assembly)?;
        return Ok(fit_of_mean(response));
    }
    let mut band = arena.band(&stack);
    // 4. The members that have weight take in all runs.
    let mut assembly = arena.assemble(&stack, &outcomes, &band, search, monitor)?;
    if verdict == Verdict::Tentative && !is_plausible(&assembly) {
        return Ok(fit_of_mean(response));
    }
    let accuracy = arena.accuracy(&stack, verdict, &assembly, monitor)?;
    // 5. The terms are integrated, once and for all.
    let resolution = resolution(&stack, &sample, folds.count_units(), assembly.model_error);
    let inflation = Inflation { widening: assembly.widening, resolution };
    let indices = IndexPosterior::new(assembly.member.surrogate(), &response.survey.variables, inflation, monitor)?;
    band.unresolved = unresolved(&band, assembly.noise);
    band.reaches = arena.reaches(&indices, assembly.model_error);
    assembly.member.compact();

    let trials = outcomes.into_iter().map(|outcome| outcome.trial).filter(|trial| trial.has_weight(&stack)).collect();
    let heavier = stack.heavier_family();
    let next = WarmStart { error: stack.error(), trials, heavier, search: assembly.search, sample, folds };
    Ok(OutputFit { model: response.model(assembly.member, accuracy, band, indices), next: Some(next) })
}

/// For an output that is constant, or that no member predicts better than its mean.
fn fit_of_mean(response: &Response) -> OutputFit {
    // The axes only carry the laws here, so no response orients them.
    let axis =
        |(input, column): (&Input, ArrayView1<f64>)| AxisChoice::new(&input.law, &column.to_vec(), &[], 1).likely;
    let axes = response.runs.inputs.iter().zip(response.runs.x.columns()).map(axis).collect();
    let member = Member::Expansion(Box::new(Expansion::constant(axes, 1.0 / response.survey.rows as f64)));
    let accuracy = accuracy_of_mean(response);
    let band = Band::normal(1.0 - accuracy.q2);
    let indices = IndexPosterior::of_constant(response.survey.variables.len());
    OutputFit { model: response.model(member, accuracy, band, indices), next: None }
}

pub(super) struct OutputFit {
    pub(super) model: MetaModel,
    /// `None` if the model is the mean.
    pub(super) next: Option<WarmStart>,
}

/// What a fit hands on to a similar output. The folds stay, so each trial is still blind to its own.
#[derive(Clone)]
pub(super) struct WarmStart {
    /// The error that it reached.
    pub(super) error: f64,
    sample: Sample,
    folds: Folds,
    /// Of the members that had weight.
    trials: Vec<Trial>,
    heavier: Family,
    /// The expansion's, on all rows.
    search: Option<Search>,
}

impl WarmStart {
    /// With only the kernels or only the expansion, whichever had more weight.
    pub(super) fn narrowed(mut self) -> Self {
        self.trials.retain(|trial| trial.entrant.family() == self.heavier);
        self.search.take_if(|_| self.heavier == Family::Kernels);
        self
    }
}
