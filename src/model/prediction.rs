//! A model's predictions, with their uncertainty and their derivatives.

use ndarray::{Array1, Array2, ArrayView2, Zip, aview1, s};

use super::{MetaModel, output::Output};
use crate::{
    Monitor, Result,
    analysis::{
        band::normal_margin,
        check_level,
        prediction::{self, CACHED_ROWS},
    },
    error::{check_limit, require},
    surrogate::standard_deviations,
};

const MAX_DRAWS: usize = 100_000;
const MAX_DRAWN_VALUES: usize = 100_000_000;

impl MetaModel {
    /// The expected response at each row of `x`.
    pub fn predict(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        self.predict_monitored(x, &Monitor::default())
    }

    /// [`predict`](Self::predict), with progress and cancellation.
    pub fn predict_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        let x = self.survey.full_points(x)?;
        Ok(prediction::means(self.member.surrogate(), x.view(), monitor)?.mapv_into(|value| self.output(value)))
    }

    /// In the output's own units, and within its bounds.
    fn output(&self, standardized: f64) -> f64 {
        self.bounds.clamp(self.standardization.undo(standardized))
    }

    /// The standard deviation of the noise-free response about its prediction, at each row of `x`.
    pub fn predict_std(&self, x: ArrayView2<f64>) -> Result<Array1<f64>> {
        self.predict_std_monitored(x, &Monitor::default())
    }

    /// [`predict_std`](Self::predict_std), with progress and cancellation.
    pub fn predict_std_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        let x = self.survey.full_points(x)?;
        let of_batch = |rows: ArrayView2<f64>| {
            let (means, draws) = self.member.surrogate().values_and_draws(rows);
            self.stds(rows, &means, &standard_deviations(&draws)).to_vec()
        };
        let stds = Array1::from(prediction::in_batches(x.view(), CACHED_ROWS, 1, monitor, of_batch)?);
        Ok(stds * self.standardization.scale.abs())
    }

    /// Of the standardised response, from its means and the spread of the member's own draws.
    pub(super) fn stds(&self, x: ArrayView2<f64>, means: &[f64], spreads: &[f64]) -> Array1<f64> {
        let details = self.band.scales(x, aview1(means)) * self.band.unresolved;
        Zip::from(spreads).and(&details).and(x.rows()).map_collect(|spread, &detail, row| {
            (spread * self.accuracy.widening).max(detail).hypot(self.band.extrapolation(row))
        })
    }

    /// `count` × rows: noise-free responses that the runs also allow, which scatter about [`predict`](Self::predict) as
    /// [`predict_std`](Self::predict_std) says. Row k is the same function at every call.
    pub fn draws(&self, x: ArrayView2<f64>, count: usize) -> Result<Array2<f64>> {
        self.draws_monitored(x, count, &Monitor::default())
    }

    /// [`draws`](Self::draws), with progress and cancellation.
    pub fn draws_monitored(&self, x: ArrayView2<f64>, count: usize, monitor: &Monitor) -> Result<Array2<f64>> {
        require!((1..=MAX_DRAWS).contains(&count), "count", "is {count}, but must be between 1 and {MAX_DRAWS}");
        let size = count as u128 * x.nrows() as u128;
        check_limit(
            "values of draws",
            size,
            MAX_DRAWN_VALUES,
            "ask for fewer rows at a time; the draws stay the same",
        )?;
        let x = self.survey.full_points(x)?;
        if x.nrows() == 0 {
            return Ok(Array2::zeros((count, 0)));
        }
        Ok(prediction::functions(&Output::with_draws(self, count), x.view(), monitor)?.slice_move(s![1.., ..]))
    }

    /// The lower and upper end of the interval in which a new run at each row of `x` falls with this probability. It
    /// follows noise that varies with the inputs, and widens beyond the runs.
    pub fn predict_interval(&self, x: ArrayView2<f64>, level: f64) -> Result<(Array1<f64>, Array1<f64>)> {
        self.predict_interval_monitored(x, level, &Monitor::default())
    }

    /// [`predict_interval`](Self::predict_interval), with progress and cancellation.
    pub fn predict_interval_monitored(
        &self,
        x: ArrayView2<f64>,
        level: f64,
        monitor: &Monitor,
    ) -> Result<(Array1<f64>, Array1<f64>)> {
        check_level(level)?;
        let x = self.survey.full_points(x)?;
        let monitor = monitor.part(0.5);
        let means = prediction::means(self.member.surrogate(), x.view(), &monitor)?;
        let measured = self.band.scales(x.view(), means.view()) * self.band.margin(level);
        let stds = prediction::stds(self.member.surrogate(), x.view(), &monitor)? * self.accuracy.widening;
        let z = normal_margin(level);
        let margins = Zip::from(&measured).and(&stds).and(x.rows()).map_collect(|measured, std, row| {
            // The runs left out have measured the usual error. Only the draws can show where it is larger for lack of runs.
            let unusual = (std * std - (1.0 - self.q2())).max(0.0).sqrt();
            measured.max(z * unusual).hypot(z * self.band.extrapolation(row))
        });
        // The response is the output's negative if the scale is.
        let margins = margins * self.standardization.scale.signum();
        Ok(((&means - &margins).mapv_into(|end| self.output(end)), (means + margins).mapv_into(|end| self.output(end))))
    }

    /// Rows × [`inputs`](Self::inputs): the derivatives of [`predict`](Self::predict), in the table's own units. They
    /// are zero for a category, and for an input where it does not apply. Jumps are left out.
    pub fn gradient(&self, x: ArrayView2<f64>) -> Result<Array2<f64>> {
        self.gradient_monitored(x, &Monitor::default())
    }

    /// [`gradient`](Self::gradient), with progress and cancellation.
    pub fn gradient_monitored(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array2<f64>> {
        let x = self.survey.full_points(x)?;
        prediction::gradients(&Output::with_draws(self, 0), x.view(), monitor)
    }
}
