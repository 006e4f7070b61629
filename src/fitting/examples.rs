//! A sample for the unit tests.

use ndarray::Axis;

use super::sample::Sample;
use crate::{FitOptions, Input, Law, basis::Break, fitting::pipeline::prepare, testing::uniform};

/// Of three numbers and a category. One number has a jump and a kink.
pub(super) fn sample(rows: usize) -> Sample {
    let mut x = uniform(rows, 4, 0);
    x.column_mut(3).mapv_inplace(|value| (3.0 * value).floor());
    let y =
        x.map_axis(Axis(1), |x| (4.0 * x[0] + x[1]).sin() * (1.0 + x[3]) + f64::from(x[2] > 0.6)).insert_axis(Axis(1));
    let mut inputs = ["a", "b", "c"].map(|name| Input::new(name, Law::Uniform { low: 0.0, high: 1.0 })).to_vec();
    let levels = ["p", "q", "r"].map(String::from).to_vec();
    inputs.push(Input::new("d", Law::Categorical { levels, probabilities: None }));
    let options = FitOptions { inputs: Some(inputs), ..Default::default() };
    let mut sample = Sample::new(&prepare(x.view(), y.view(), &options).unwrap().response(0));
    let broken = sample.columns.iter().position(|&column| column == 0).unwrap();
    sample.axes[broken].breaks = vec![Break::Jump { from: 0.3, to: 0.35 }, Break::Kink { at: 0.6 }];
    sample
}
