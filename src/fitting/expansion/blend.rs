//! The mixture of two candidates that has the least expected error, or the best one alone.
//!
//! With weights w and 1 − w, the error is the weighted mean of the two less w(1 − w) times the mean square of their
//! difference.

use itertools::Itertools;

use super::{candidate::Candidate, settings::BLEND};
use crate::{
    fitting::assessment::{Diagnostics, LeftOutRun},
    surrogate::expansion::Expansion,
};

/// Two candidates, by position, with the first one's weight.
struct Mixture {
    first: usize,
    second: usize,
    weight: f64,
    error: f64,
}

/// For candidates that were fitted to so many rows.
pub(super) fn blend(mut candidates: Vec<Candidate>, rows: usize) -> Candidate {
    for candidate in &mut candidates {
        candidate.diagnostics.error = candidate.diagnostics.error.min(BLEND.max_error);
    }
    charge_departures(&mut candidates);
    charge_weak_evidence(&mut candidates, rows);

    let pairs = (0..candidates.len()).flat_map(|second| (0..=second).map(move |first| (first, second)));
    let mixtures = pairs.map(|(first, second)| best_mixture(&candidates, first, second));
    let Mixture { first, second, weight, error } =
        mixtures.min_by(|a, b| a.error.total_cmp(&b.error)).expect("there is a candidate");
    if first == second || weight == 1.0 {
        return candidates.swap_remove(first);
    }
    let second = candidates.swap_remove(second);
    if weight == 0.0 { second } else { mix(candidates.swap_remove(first), second, weight, error) }
}

/// The mean square of the difference between two fits.
fn distance(a: &Candidate, b: &Candidate) -> f64 {
    a.probed.iter().zip(&b.probed).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / a.probed.len() as f64
}

/// Components can bend to the runs in ways that no estimate of their own shows. Where a fit departs from the best one
/// without components by more than that one's error, the surplus is its own error, unless it is far more precise.
fn charge_departures(candidates: &mut [Candidate]) {
    let is_plain = |position: &usize| candidates[*position].expansion.form.components.is_empty();
    let (plain, others): (Vec<_>, Vec<_>) = (0..candidates.len()).partition(is_plain);
    let error_of = |position: usize| candidates[position].diagnostics.error;
    let Some(plain) = plain.into_iter().min_by(|&a, &b| error_of(a).total_cmp(&error_of(b))) else { return };
    let noise = candidates.iter().map(|candidate| candidate.diagnostics.noise).fold(f64::MAX, f64::min);
    let plain_error = error_of(plain) - noise;
    for position in others {
        let surplus = distance(&candidates[position], &candidates[plain]) - plain_error;
        let error = &mut candidates[position].diagnostics.error;
        let own_error = *error - noise;
        let charged_share = (BLEND.trusted_precision * own_error / plain_error).min(1.0).powi(2);
        *error += charged_share * (surplus - own_error).max(0.0);
    }
}

/// Raises each error to what its evidence implies, beside the plausible candidate that has the most.
fn charge_weak_evidence(candidates: &mut [Candidate], rows: usize) {
    let all = || candidates.iter().map(|candidate| &candidate.diagnostics);
    let least = all().map(|own| own.error).fold(f64::MAX, f64::min);
    let is_plausible =
        |error: f64| error <= BLEND.plausible_ratio * least && (error < BLEND.plausible_error || error == least);
    let favourite = all().filter(|own| is_plausible(own.error)).max_by(|a, b| a.gain.total_cmp(&b.gain));
    let &Diagnostics { gain, error, .. } = favourite.expect("there is a candidate");
    for Candidate { diagnostics, .. } in candidates {
        let ratio = ((gain - diagnostics.gain) / rows as f64).exp().min(BLEND.max_evidence_ratio);
        diagnostics.error = diagnostics.error.max(error * ratio);
    }
}

fn best_mixture(candidates: &[Candidate], first: usize, second: usize) -> Mixture {
    let [a, b] = [first, second].map(|position| &candidates[position].diagnostics);
    // Two fits cannot be further apart than independent errors would put them.
    let distance =
        distance(&candidates[first], &candidates[second]).min(a.error + b.error - 2.0 * a.noise.min(b.noise));
    let weight = (0.5 + (b.error - a.error) / (2.0 * distance + f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    let weight =
        if (BLEND.least_weight..=1.0 - BLEND.least_weight).contains(&weight) { weight } else { weight.round() };
    let error = weight * a.error + (1.0 - weight) * b.error - weight * (1.0 - weight) * distance;
    Mixture { first, second, weight, error }
}

fn mix(first: Candidate, second: Candidate, weight: f64, error: f64) -> Candidate {
    let mean = |a: f64, b: f64| weight * a + (1.0 - weight) * b;
    let (a, b) = (first.diagnostics, second.diagnostics);
    let left_out =
        |(a, b): (&LeftOutRun, &LeftOutRun)| LeftOutRun { run: a.run, residual: mean(a.residual, b.residual) };
    let diagnostics = Diagnostics {
        gain: a.gain.max(b.gain),
        noise: mean(a.noise, b.noise).min(error),
        // The two posteriors' draws are independent.
        posterior_variance: mean(weight * a.posterior_variance, (1.0 - weight) * b.posterior_variance),
        error,
        left_out: a.left_out.iter().zip(&b.left_out).map(left_out).collect(),
    };
    Candidate {
        expansion: Expansion::mix(&[(first.expansion, weight), (second.expansion, 1.0 - weight)]),
        diagnostics,
        states: [first.states, second.states].concat(),
        probed: first.probed.iter().zip(&second.probed).map(|(&a, &b)| mean(a, b)).collect_vec(),
    }
}
