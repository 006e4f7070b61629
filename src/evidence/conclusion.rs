//! From a converged state to a fitted output: unsupported parts dropped, posterior draws, and
//! estimates of its error.

use itertools::Itertools;
use ndarray::Array2;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    ascent::Ascent,
    held_out::{self, HeldOut},
    linearization::Linearization,
    pool::term_of,
    regression::Posterior,
    state::{PRODUCTS, Role, State},
};
use crate::{
    Result,
    linalg::mean_square,
    model::expansion::{Expansion, Points},
};

const DRAWS: usize = 64;
/// An input's curves, and a term's products, are dropped if the data determine fewer coefficients of them than this.
const LEAST_INPUT_FREEDOM: f64 = 0.7;
const LEAST_TERM_FREEDOM: f64 = 0.1;

/// In the sample's order of rows and columns, and in units of the standardised response.
pub(super) struct Conclusion {
    pub(super) expansion: Expansion,
    /// The states that it is a blend of, with nothing dropped.
    pub(super) states: Vec<State>,
    /// The nats by which the fit beats a constant.
    pub(super) gain: f64,
    pub(super) noise: f64,
    /// The table's checked rows, each with its residual when its unit is left out.
    pub(super) left_out: Vec<(usize, f64)>,
    /// The posterior mean at the probe's points, and the mean posterior variance there.
    pub(super) probed: Vec<f64>,
    pub(super) variance: f64,
    /// The expected squared error on a new run, noise included.
    pub(super) error: f64,
}

/// Where a fit's error is judged.
pub(super) struct Checks {
    pub(super) units: Vec<HeldOut>,
    /// Fresh points from the inputs' distribution.
    pub(super) probe: Points,
    /// Many more of them, where components may have thrown up spikes between the runs. Usually none.
    pub(super) wide_probe: Vec<Points>,
    pub(super) seed: u64,
}

fn drop_unsupported(state: &mut State) {
    let (pool, products) = (&state.pool, &mut state.blocks[PRODUCTS]);
    let terms = pool.products.iter().map(term_of).collect_vec();
    let freedoms = terms.iter().zip(products.determined.iter().copied()).into_grouping_map().sum();
    products.prior.silence(|product| freedoms[&terms[product]] < LEAST_TERM_FREEDOM);
    // An anchor is not zero, and yet not determined. Its input matters.
    let weight = |block: &super::state::Block| {
        let pairs = block.determined.iter().zip(&block.values).skip(1);
        pairs.map(|(&determined, &value)| if determined == 0.0 && value != 0.0 { 1.0 } else { determined }).sum::<f64>()
    };
    let freedoms =
        state.blocks.iter().filter_map(|block| Some((block.role.input()?, weight(block)))).into_grouping_map().sum();
    for block in &mut state.blocks {
        if block.role.input().is_some_and(|input| freedoms[&input] < LEAST_INPUT_FREEDOM) {
            block.prior.silence(|coefficient| coefficient > 0 || !matches!(block.role, Role::Factor { .. }));
            block.values[1..].fill(0.0);
        }
    }
}

impl Ascent<'_> {
    pub(super) fn conclude(&self, converged: State, checks: &Checks, turn: u64) -> Result<Conclusion> {
        let mut state = converged.clone();
        drop_unsupported(&mut state);
        let mut last = self.step(&mut state, true)?;
        if state.score < converged.score - 5.0 {
            state = converged.clone();
            last = self.step(&mut state, true)?;
        }
        let (linear, posterior, ratio) = last;
        let (checked, left_out): (Vec<_>, Vec<_>) =
            held_out::residuals(&checks.units, &linear, &posterior, self.monitor)?.into_iter().unzip();
        let expansion = self.expansion(&state, linear, &posterior, checks.seed.wrapping_add(turn));
        let probed = expansion.form.values(&expansion.parameters, &checks.probe);
        let deviations = expansion.deviation(&expansion.nudged(), &checks.probe);
        let (variance, noise) = (mean_square(&deviations), state.noise);
        // Leaving rows out does not undo the choices that were made on all of them. Over some forty test
        // functions, the model's error exceeded this blend of its two estimates by about this factor.
        let choices = (posterior.evidence - state.score) / self.rows as f64;
        let optimism = (1.3 * choices.min(2.0) + if state.parts() > 0 { 0.5 } else { 0.1 }).exp();
        let excess = (mean_square(&left_out) * ratio - noise).max(0.5 * variance);
        let error = noise + optimism * excess * (variance / excess).powf(0.25);
        let error = error.max(self.overshoot(&expansion, &checks.wide_probe));
        let gain = state.score + self.rows as f64 * (1.0 + mean_square(&self.sample.y).ln()) / 2.0;
        let left_out = checked.into_iter().map(|row| self.sample.rows[row]).zip(left_out).collect();
        Ok(Conclusion { expansion, states: vec![converged], gain, noise, left_out, probed, variance, error })
    }

    /// The mean square by which predictions lie over a whole range beyond the runs. On a long table, that is error.
    fn overshoot(&self, expansion: &Expansion, probes: &[Points]) -> f64 {
        let Some((&low, &high)) = self.sample.y.iter().minmax().into_option() else { return 0.0 };
        let of_probe = |at: &Points| {
            let values = expansion.form.values(&expansion.parameters, at);
            mean_square(
                &values.into_iter().map(|value| value - value.clamp(2.0 * low - high, 2.0 * high - low)).collect_vec(),
            )
        };
        probes.iter().map(|at| of_probe(at) / probes.len() as f64).sum()
    }

    fn expansion(&self, state: &State, linear: Linearization, posterior: &Posterior, seed: u64) -> Expansion {
        let parameters = linear.layout.parameters_of(self.basis, state);
        let mut deviations = Array2::zeros((DRAWS, parameters.len()));
        let draws = posterior.deviations(DRAWS, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut values = state.blocks.iter().map(|block| vec![0.0; block.values.len()]).collect_vec();
        for (draw, mut deviation) in draws.rows().into_iter().zip(deviations.rows_mut()) {
            linear
                .columns
                .iter()
                .zip(draw)
                .for_each(|(&(block, coefficient), &value)| values[block][coefficient] = value);
            let blocks = state.blocks.iter().zip(&values).map(|(block, values)| (block.role, &values[..]));
            deviation
                .iter_mut()
                .zip(linear.layout.parameters(self.basis, blocks))
                .for_each(|(slot, value)| *slot = value as f32);
        }
        Expansion { form: linear.layout.form, parameters, deviations }
    }
}

impl Conclusion {
    /// The mean square of the difference between two fits.
    fn distance(&self, other: &Self) -> f64 {
        self.probed.iter().zip(&other.probed).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / self.probed.len() as f64
    }
}

/// Components can bend to the runs in ways that no estimate of their own shows. Where a fit departs from the
/// one without components by more than that one's error, the surplus is its own, unless it is far more precise.
fn doubt_components(members: &mut [Conclusion]) {
    let is_plain = |member: &Conclusion| member.expansion.form.components.is_empty();
    let Some(plain) = members.iter().positions(is_plain).min_by(|&a, &b| members[a].error.total_cmp(&members[b].error))
    else {
        return;
    };
    let noise = members.iter().map(|member| member.noise).fold(f64::MAX, f64::min);
    for member in 0..members.len() {
        let (own, plain_error) = (members[member].error - noise, members[plain].error - noise);
        let surplus = members[member].distance(&members[plain]) - plain_error;
        let doubt = (20.0 * own / plain_error).min(1.0).powi(2);
        members[member].error += if is_plain(&members[member]) { 0.0 } else { doubt * (surplus - own).max(0.0) };
    }
}

/// The mixture of two conclusions that has the least expected error, or the best one alone.
///
/// With weights w and 1 − w, the error is the weighted mean of the two less w(1 − w) times the mean
/// square of their difference.
pub(super) fn blend(mut members: Vec<Conclusion>, rows: usize) -> Conclusion {
    members.iter_mut().for_each(|member| member.error = member.error.min(1e6));
    doubt_components(&mut members);
    // Errors on rows left out are noisy, and the evidence is a second opinion on their order.
    let least = members.iter().map(|member| member.error).fold(f64::MAX, f64::min);
    let plausible =
        members.iter().filter(|member| member.error <= 3.0 * least && (member.error < 0.5 || member.error == least));
    let best = plausible.max_by(|a, b| a.gain.total_cmp(&b.gain)).expect("there is a member");
    let (gain, error) = (best.gain, best.error);
    for member in &mut members {
        member.error = member.error.max(error * ((gain - member.gain) / rows as f64).exp().min(4.0));
    }
    let mix = |(a, b): (usize, usize)| {
        let (first, second) = (&members[a], &members[b]);
        // Two fits cannot be further apart than independent errors would put them.
        let distance = first.distance(second).min(first.error + second.error - 2.0 * first.noise.min(second.noise));
        let weight = (0.5 + (second.error - first.error) / (2.0 * distance + f64::MIN_POSITIVE)).clamp(0.0, 1.0);
        let weight = if (0.1..=0.9).contains(&weight) { weight } else { weight.round() };
        (weight * first.error + (1.0 - weight) * second.error - weight * (1.0 - weight) * distance, a, b, weight)
    };
    let pairs = (0..members.len()).flat_map(|b| (0..=b).map(move |a| (a, b)));
    let (error, a, b, weight) = pairs.map(mix).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a member");
    if a == b || weight.fract() == 0.0 {
        return members.swap_remove(if weight == 1.0 { a } else { b });
    }
    let (second, first) = (members.swap_remove(b), members.swap_remove(a));
    let mean = |a: f64, b: f64| weight * a + (1.0 - weight) * b;
    let means = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(&a, &b)| mean(a, b)).collect();
    Conclusion {
        states: [first.states, second.states].concat(),
        gain: first.gain.max(second.gain),
        noise: mean(first.noise, second.noise).min(error),
        left_out: first.left_out.iter().zip(&second.left_out).map(|(a, b)| (a.0, mean(a.1, b.1))).collect(),
        probed: means(&first.probed, &second.probed),
        variance: mean(weight * first.variance, (1.0 - weight) * second.variance),
        error,
        expansion: Expansion::mix(&[(first.expansion, weight), (second.expansion, 1.0 - weight)]),
    }
}
