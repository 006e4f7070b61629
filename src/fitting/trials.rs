//! Cross-fitting: each member is tuned from nothing without a fold, and then predicts that fold's runs.
//!
//! The folds are taken in turn until the expansion or the kernels have clearly lost. Those go no further, as a rule.

use itertools::Itertools;
use ndarray::Axis;
use rayon::prelude::*;

use super::{
    attempt,
    expansion::{self, Forecast, ROLES, Search},
    folds::{Fold, Folds},
    kernel::{Design, KINDS, Tuning},
    sample::{Sample, pick},
    settings::{PROGRESS, Plan, STACKING, VERDICT},
    stacking::{Candidate, Contest, Family, Stack, Voice},
    study::Response,
};
use crate::{Monitor, Result, data::bounds::Bounds};

/// What a committee is fitted to.
pub(super) struct Arena<'a, 'table> {
    pub(super) response: &'a Response<'a, 'table>,
    pub(super) sample: &'a Sample,
    pub(super) design: Design<'a>,
    pub(super) folds: &'a Folds,
    pub(super) plan: &'a Plan,
    /// Where the response rests on a bound.
    pub(super) plateaus: Bounds,
}

/// A member that is, or is to be, tuned without a fold.
#[derive(Clone)]
pub(super) struct Trial {
    pub(super) fold: usize,
    pub(super) entrant: Entrant,
}

/// Each holds `None` before it is tuned, and if that broke down. It then predicts the mean.
#[derive(Clone)]
pub(super) enum Entrant {
    Expansion(Option<Box<Search>>),
    Kernel { kind: usize, tuning: Option<Tuning> },
}

pub(super) struct Outcome {
    pub(super) trial: Trial,
    /// The predictions of the fold's checked rows, by each voice that the member has.
    predictions: Vec<(Voice, Vec<f64>)>,
    /// What each role of an expansion expected of them.
    pub(super) forecasts: Option<[Forecast; ROLES]>,
}

impl Trial {
    pub(super) fn has_weight(&self, stack: &Stack) -> bool {
        let is_own = |voice: Voice| match self.entrant {
            Entrant::Expansion(_) => matches!(voice, Voice::Expansion(_)),
            Entrant::Kernel { kind, .. } => voice == Voice::Kernel(kind),
        };
        stack.weight(is_own) > 0.0
    }
}

impl Entrant {
    pub(super) fn family(&self) -> Family {
        match self {
            Self::Expansion(_) => Family::Expansion,
            Self::Kernel { .. } => Family::Kernels,
        }
    }
}

impl Arena<'_, '_> {
    /// Whether the runs are too few to choose among members. The expansion's prior then decides.
    pub(super) fn is_handful(&self) -> bool {
        self.sample.len() < VERDICT.handful
    }

    /// From nothing. The trials of each member come fold by fold.
    pub(super) fn run_trials(&self, monitor: &Monitor) -> Result<Vec<Outcome>> {
        // A kernel has terms of every order.
        let variables =
            (0..self.response.survey.variables.len()).filter(|&variable| self.response.survey.varies(variable));
        let is_bounded = self.response.options.max_order.is_some_and(|order| order < variables.count());
        let kinds = if is_bounded || self.is_handful() { 0 } else { self.plan.kinds };
        let of_fold = |fold: usize| {
            let kernels = (0..kinds).map(|kind| Entrant::Kernel { kind, tuning: None });
            [Entrant::Expansion(None)].into_iter().chain(kernels).map(move |entrant| Trial { fold, entrant })
        };
        let mut waiting = (0..self.folds.folds.len()).flat_map(of_fold).collect_vec();
        let monitor = monitor.part(PROGRESS.trials / waiting.len() as f64);
        // On a long table, which has few folds, each kernel is dear.
        let scouts = STACKING.scouts.min(self.folds.folds.len());
        let is_scout = |trial: &Trial| !matches!(trial.entrant, Entrant::Kernel { kind, .. } if kind >= scouts);

        let mut outcomes = Vec::new();
        let mut bench = None;
        for fold in (0..self.folds.folds.len()).take_while(|_| kinds > 0) {
            let round = waiting.extract_if(.., |trial| trial.fold == fold && is_scout(trial)).collect();
            outcomes.extend(self.run(round, &monitor)?);
            if let Some(loser) = self.contest(&outcomes).loser() {
                let has_lost = |trial: &Trial| trial.entrant.family() == loser;
                let tried = outcomes.extract_if(.., |outcome| has_lost(&outcome.trial)).collect_vec();
                let untried = waiting.extract_if(.., |trial| has_lost(trial)).collect_vec();
                monitor.advance(untried.len() as f64)?;
                bench = (loser == Family::Kernels).then_some((tried, untried));
                break;
            }
        }
        outcomes.extend(self.run(waiting, &monitor)?);

        // An expansion can go wild, and kernels cannot. They return if it ends up worse than they were, or untested.
        let are_needed = |kernels: &[Outcome]| {
            let expansion = self.contest(&outcomes).winner();
            expansion.rests_on_one_run() || expansion.error() > self.contest(kernels).winner().error()
        };
        if let Some((tried, untried)) = bench.filter(|(tried, _)| are_needed(tried)) {
            outcomes.extend(tried);
            outcomes.extend(self.run(untried, &monitor.part(0.0))?);
        }
        Ok(outcomes)
    }

    /// A member that is already tuned only adapts. Each trial advances the monitor by 1.
    pub(super) fn run(&self, trials: Vec<Trial>, monitor: &Monitor) -> Result<Vec<Outcome>> {
        trials.into_par_iter().with_max_len(1).map(|trial| self.run_one(trial, monitor)).collect()
    }

    fn run_one(&self, Trial { fold: number, entrant }: Trial, monitor: &Monitor) -> Result<Outcome> {
        let Self { response, sample, design, folds, .. } = self;
        let fold = &folds.folds[number];
        let mut predictions = Vec::new();
        let mut forecasts = None;
        let entrant = match entrant {
            Entrant::Expansion(start) => {
                let search = match start {
                    Some(search) => attempt(search.following(response, monitor))?,
                    None => attempt(expansion::search(&sample.subset(&fold.training), response, monitor))?.flatten(),
                };
                let x = response.runs.x.select(Axis(0), &pick(&sample.rows, &fold.checked));
                for role in 0..ROLES {
                    let values = search.as_ref().map(|search| search.predictions(role, x.view()));
                    predictions.push((Voice::Expansion(role), values.unwrap_or_else(|| vec![0.0; x.nrows()])));
                }
                forecasts = search.as_ref().map(Search::forecasts);
                Entrant::Expansion(search.map(Box::new))
            }
            Entrant::Kernel { kind, tuning } => {
                let rows = &fold.training[..fold.training.partition_point(|&row| row < design.y.len())];
                let seed = response.options.seed.wrapping_add((number * KINDS.len() + kind) as u64);
                let tuning = match tuning {
                    _ if rows.is_empty() => None,
                    Some(tuning) => attempt(tuning.improved(design, rows, self.plan.adapting_evaluations, monitor))?,
                    None => attempt(Tuning::new(design, rows, &KINDS[kind], seed, monitor))?,
                };
                let left_out = |tuning: &Tuning| attempt(tuning.left_out(design, &fold.checked, &folds.units, monitor));
                let values = tuning.as_ref().map_or(Ok(None), left_out)?;
                let tuning = tuning.filter(|_| values.is_some());
                predictions.push((Voice::Kernel(kind), values.unwrap_or_else(|| vec![0.0; fold.checked.len()])));
                monitor.advance(1.0)?;
                Entrant::Kernel { kind, tuning }
            }
        };
        Ok(Outcome { trial: Trial { fold: number, entrant }, predictions, forecasts })
    }

    /// Sets side by side the predictions of outcomes that come fold by fold.
    pub(super) fn contest(&self, outcomes: &[Outcome]) -> Contest {
        let tried = outcomes.iter().map(|outcome| outcome.trial.fold + 1).max().unwrap_or(0);
        let folds = &self.folds.folds[..tried];
        let rows = folds.iter().flat_map(|fold| fold.checked.clone()).collect_vec();
        let mut candidates: Vec<Candidate> = Vec::new();
        for (voice, values) in outcomes.iter().flat_map(|outcome| &outcome.predictions) {
            match candidates.iter_mut().find(|candidate| candidate.voice == *voice) {
                Some(candidate) => candidate.predictions.extend(values),
                None => candidates.push(Candidate { voice: *voice, predictions: values.clone() }),
            }
        }
        let mean_without = |fold: &Fold| {
            let sum: f64 = fold.training.iter().map(|&row| self.sample.y[row]).sum();
            vec![sum / fold.training.len().max(1) as f64; fold.checked.len()]
        };
        candidates.push(Candidate { voice: Voice::Mean, predictions: folds.iter().flat_map(mean_without).collect() });
        Contest {
            candidates,
            y: pick(&self.sample.y, &rows),
            units: pick(&self.folds.units, &rows),
            rows,
            plateaus: self.plateaus,
            range: Bounds::of(&self.sample.y),
        }
    }
}
