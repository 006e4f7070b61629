//! A model's predictions, with their uncertainty and their derivatives.

use ndarray::{Array1, Array2, ArrayView2, Zip};

use super::MetaModel;
use crate::{
    Monitor, Result,
    analysis::{band::normal_margin, check_level, prediction},
    data::{bounds::Bounds, conditions::Written},
};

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
        let means = prediction::means(self.member.surrogate(), x.view(), &monitor.part(0.0))?;
        let details = self.band.scales(x.view(), means.view()) * self.band.unresolved;
        let stds = self.stds_of_draws(x.view(), monitor)?;
        let widened = Zip::from(&stds)
            .and(&details)
            .and(x.rows())
            .map_collect(|std, &detail, row| std.max(detail).hypot(self.band.extrapolation(row)));
        Ok(widened * self.standardization.scale.abs())
    }

    /// Of the standardised response.
    fn stds_of_draws(&self, x: ArrayView2<f64>, monitor: &Monitor) -> Result<Array1<f64>> {
        Ok(prediction::stds(self.member.surrogate(), x, monitor)? * self.accuracy.widening)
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
        let stds = self.stds_of_draws(x.view(), &monitor)?;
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
        let mut gradient = prediction::gradients(self.member.surrogate(), x.view(), monitor)?;
        for condition in self.survey.conditions.iter().filter(|condition| condition.written != Written::Default) {
            for (row, slope) in x.rows().into_iter().zip(gradient.column_mut(condition.column)) {
                if condition.is_off(row) {
                    *slope = 0.0;
                }
            }
        }
        if self.bounds != Bounds::NONE {
            let means = prediction::means(self.member.surrogate(), x.view(), &monitor.part(0.0))?;
            for (mut slopes, &mean) in gradient.rows_mut().into_iter().zip(&means) {
                slopes *= f64::from(self.bounds.holds(self.standardization.undo(mean)));
            }
        }
        Ok(gradient * self.standardization.scale)
    }
}
