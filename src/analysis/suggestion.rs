//! Chooses the next runs from many candidates, one after another.
//!
//! Each is the candidate with the largest product of its *need* and its distance from all runs so far. The need grows with
//! the draws' spread there. With a limit, it grows with the probability that lies there and may be on the wrong side.

use itertools::Itertools;
use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};

use super::{
    event::Limits,
    metric::{Metric, Ruler, distance, nearest},
    prediction::{CACHED_ROWS, in_batches},
    sampling::{MAX_POINTS, Mixture, Sampler},
};
use crate::{
    Monitor, Result,
    data::{Variable, places::Places, survey::Survey},
    error::invalid,
    surrogate::{Surrogate, standard_deviations},
};

/// There are so many candidates for each run that is asked for, and at least so many.
const CANDIDATES_PER_RUN: usize = 32;
const LEAST_CANDIDATES: usize = 8192;
/// The share of the mean spread that every candidate has besides its own, since members may agree and yet be wrong.
const SPREAD_FLOOR: f64 = 0.2;

/// The least likely candidates, which together have this share of an event's probability, are passed over.
const NEGLIGIBLE_SHARE: f64 = 0.02;

pub(crate) struct Planner<'a> {
    pub(crate) surrogate: &'a dyn Surrogate,
    pub(crate) survey: &'a Survey,
    pub(crate) places: &'a Places,
    /// For each variable, its total index or as much as may have gone unseen.
    pub(crate) totals: Vec<f64>,
    pub(crate) monitor: &'a Monitor,
}

impl Planner<'_> {
    /// Runs × inputs. With `limits`, they settle the probability of passing those.
    pub(crate) fn suggest(&self, count: usize, limits: Option<Limits>) -> Result<Array2<f64>> {
        let Self { surrogate, survey, places, monitor, .. } = *self;
        let inputs = surrogate.used_inputs().into_iter().chain(0..survey.inputs.len()).collect_vec();
        let sampler = Sampler::of_laws(surrogate, survey, &inputs, &monitor.part(0.0))?;
        // Each batch has candidates of its own, or its runs would share their idle inputs with the last one's.
        let seed = (survey.rows + survey.dropped_rows.len()) as u32;
        let size = (CANDIDATES_PER_RUN * count).next_power_of_two().clamp(LEAST_CANDIDATES, MAX_POINTS);
        let tails = limits.map_or(Ok(Vec::new()), |limits| limits.tails(surrogate, &sampler, monitor))?;
        let mixture = Mixture::towards(&tails, surrogate, &sampler, monitor)?;
        let mut scores = mixture.sample(&sampler, size, seed);
        let weights = mixture.weights(scores.view());
        let is_slotted = self.keep_table_laws(&sampler, &mut scores, count, seed);
        let x = sampler.rows_at(scores.view());

        let mut needs = self.needs(x.view(), &weights, limits)? * self.prospects(x.view());
        let ruler = if limits.is_some() { Ruler::Score } else { Ruler::Probability };
        let metric = Metric::new(survey, surrogate.axes(), &self.totals, ruler);
        let candidates = metric.embed(x.view());
        let runs = metric.embed(places.x.view());
        let closest = nearest(candidates.view(), runs.view());
        let mut distances =
            Zip::from(candidates.rows()).and(&closest).map_collect(|own, &run| distance(own, runs.row(run)));

        let mut chosen = Vec::new();
        while chosen.len() < count {
            let merits = needs.iter().zip(&distances).map(|(need, distance)| need * distance);
            let best = merits.enumerate().filter(|(_, merit)| *merit > 0.0).max_by(|(_, a), (_, b)| a.total_cmp(b));
            let Some((best, _)) = best else {
                let found = chosen.len();
                let others = if places.failed.contains(&true) { " that are not likely to fail" } else { "" };
                return Err(invalid!("count", "is {count}, but the laws offer only {found} new runs{others}"));
            };
            chosen.push(best);
            Zip::from(&mut distances)
                .and(candidates.rows())
                .for_each(|least, own| *least = least.min(distance(own, candidates.row(best))));
            if is_slotted {
                needs.slice_mut(ndarray::s![best % count..;count]).fill(0.0);
            }
            monitor.advance(0.5 / count as f64)?;
        }
        Ok(x.select(Axis(0), &chosen))
    }

    /// The next fit reads a tied group's law off its table, so the batch must be a fair sample of that law. Each run then
    /// has a *slot*, which fixes the group, and candidate k competes for slot k mod `count`. Returns whether there are slots.
    fn keep_table_laws(&self, sampler: &Sampler, scores: &mut Array2<f64>, count: usize, seed: u32) -> bool {
        let tied = sampler.marginals.iter().positions(|marginal| self.survey.is_tied(marginal.variable)).collect_vec();
        let slots = sampler.scores(count, seed.wrapping_add(1));
        for (candidate, &marginal) in (0..scores.nrows()).cartesian_product(&tied) {
            scores[[candidate, marginal]] = slots[[candidate % count, marginal]];
        }
        !tied.is_empty()
    }

    fn needs(&self, x: ArrayView2<f64>, weights: &Array1<f64>, limits: Option<Limits>) -> Result<Array1<f64>> {
        let of_batch = |rows: ArrayView2<f64>| {
            let (values, draws) = self.surrogate.values_and_draws(rows);
            values.into_iter().zip(standard_deviations(&draws)).collect()
        };
        let (values, spreads): (Vec<f64>, Vec<f64>) =
            in_batches(x, CACHED_ROWS, 1, &self.monitor.part(0.5), of_batch)?.into_iter().unzip();
        let spreads = Array1::from(spreads).mapv_into(|spread| spread.max(1e-150));
        let Some(limits) = limits else {
            let usual = spreads.mean().expect("there are candidates");
            return Ok((spreads / usual + SPREAD_FLOOR).sqrt());
        };
        let scores = Zip::from(&values).and(&spreads).map_collect(|&value, spread| limits.excess(value) / spread);
        // The tail is a power, and not the normal one, so that a branch that no run has shown still draws runs.
        let mut needs = weights.sqrt() / scores.mapv(|score| 1.0 + score.powi(2).min(1e60));

        // Runs far out in the laws may have wild outputs, which would spoil the fit and settle nothing.
        let mass = |sign: f64| {
            scores.iter().zip(weights).filter(|(score, _)| sign * **score > -1.0).map(|(_, weight)| weight).sum::<f64>()
        };
        let mut negligible = NEGLIGIBLE_SHARE * mass(1.0).min(mass(-1.0));
        for candidate in (0..weights.len()).sorted_by(|&a, &b| weights[a].total_cmp(&weights[b])) {
            negligible -= weights[candidate];
            if negligible < 0.0 {
                break;
            }
            needs[candidate] = 0.0;
        }
        Ok(needs)
    }

    /// For each row, 0 if the nearest run failed, and else 1. Only the inputs that drive failures count, if any are known.
    fn prospects(&self, x: ArrayView2<f64>) -> Array1<f64> {
        let Self { survey, places, .. } = self;
        if !places.failed.contains(&true) {
            return Array1::ones(x.nrows());
        }
        let mut drives = vec![f64::from(survey.failure_drivers.is_empty()); survey.variables.len()];
        let owners = Variable::owners(&survey.variables);
        for &column in &survey.failure_drivers {
            drives[owners[column]] = 1.0;
        }
        let metric = Metric::new(survey, self.surrogate.axes(), &drives, Ruler::Probability);
        let closest = nearest(metric.embed(x).view(), metric.embed(places.x.view()).view());
        closest.into_iter().map(|run| f64::from(!places.failed[run])).collect()
    }
}
