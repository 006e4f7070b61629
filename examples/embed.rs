//! Fits the Ishigami function from 200 runs, and prints what matters.
//!
//! `cargo run --release --example embed`

use std::f64::consts::PI;

use rkhsmetamod::{
    FitOptions, Input, Law, fit,
    ndarray::{Array2, Axis, array},
};

fn main() -> rkhsmetamod::Result<()> {
    // Multiples of irrational steps fill the box evenly.
    let steps = [0.819_172_513, 0.671_043_607, 0.549_700_478];
    let x =
        Array2::from_shape_fn((200, 3), |(run, input)| PI * (2.0 * (0.5 + run as f64 * steps[input]).fract() - 1.0));
    let y = x.map_axis(Axis(1), |x| x[0].sin() * (1.0 + 0.1 * x[2].powi(4)) + 7.0 * x[1].sin().powi(2));

    let inputs = ["a", "b", "c"].map(|name| Input::new(name, Law::Uniform { low: -PI, high: PI }));
    let model = fit(x.view(), y.view(), &FitOptions { inputs: Some(inputs.into()), ..Default::default() })?;

    println!("{}\n", model.summary());
    println!("total indices: {:.3}", model.sobol(0.9)?.total);
    println!("prediction at (1, 1, 1): {:.3}", model.predict(array![[1.0, 1.0, 1.0]].view())?[0]);
    Ok(())
}
