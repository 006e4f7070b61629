//! The output's distribution and a limit's probability, in words.

use std::fmt;

use super::notes::{short, to_digits};
use crate::{Distribution, Estimate, Exceedance, Limits, error::show};

/// A smaller share of noise moves a probability little.
const NOTABLE_NOISE: f64 = 0.01;

/// To as many digits as the interval supports.
impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { value, lower, upper } = *self;
        let last_digit = (upper - lower).log10().floor() - 1.0;
        let rounded = |number: f64| {
            let decimals = (number.abs().log10().floor() - last_digit).clamp(1.0, 12.0);
            to_digits(number, 1 + decimals as usize)
        };
        write!(formatter, "{} [{}, {}]", rounded(value), rounded(lower), rounded(upper))
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [low, high] = [0.05, 0.95].map(|probability| self.quantile(probability).expect("a valid probability"));
        writeln!(formatter, "{} under the inputs' laws, with {}% intervals:", short(self.name()), percent(self.level))?;
        write!(
            formatter,
            "  mean       {}\n  deviation  {}\n  5% point   {low}\n  95% point  {high}",
            self.mean, self.std
        )
    }
}

fn percent(level: f64) -> f32 {
    (100.0 * level) as f32
}

impl Exceedance {
    /// The event in words, such as "flow > 150".
    pub fn event(&self) -> String {
        let name = short(self.model.name());
        let Limits { above, below } = self.limits;
        let sides = [('<', below), ('>', above)].into_iter();
        itertools::join(sides.filter_map(|(sign, limit)| Some(format!("{name} {sign} {}", show(limit?)))), " or ")
    }

    /// What the interval cannot allow for.
    pub fn notes(&self) -> Vec<String> {
        let model = &self.model;
        let mut notes = model.cautions();
        let is_rare = self.probability.value.min(1.0 - self.probability.value) * (model.rows() as f64) < 1.0;
        let past = model.left_out().iter().filter(|(_, observed, _)| self.limits.holds(*observed)).count();
        if is_rare && (past == 0 || past == model.left_out().len()) {
            notes.push(
                "Hardly a run lies beyond the limit, so this rests on extrapolation, and misses any cause that no \
                 run shows. `suggest` with this limit gives runs that test it."
                    .to_owned(),
            );
        }
        if is_rare && model.lacks_tails() {
            notes.push(
                "Laws that are read off the table end at its last run. Declare them for an event this rare.".to_owned(),
            );
        }
        if self.thresholds.error > 0.0 {
            notes.push(
                "Many runs have one value next to the limit, which a smooth fit blurs. The fit is therefore cut where as \
                 many runs are predicted past it as were past the limit."
                    .to_owned(),
            );
        } else if model.noise_share() > NOTABLE_NOISE {
            let share = 100.0 * model.noise_share();
            notes.push(format!(
                "This is of the output without its noise, which is {share:.0}% of the variance of the runs."
            ));
        }
        notes
    }
}

impl fmt::Display for Exceedance {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { probability, level, .. } = self;
        write!(formatter, "P({}) = {probability}, with a {}% interval.", self.event(), percent(*level))?;
        self.notes().iter().try_for_each(|note| write!(formatter, "\n{note}"))
    }
}
