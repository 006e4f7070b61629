//! Predicts one row with a model that was saved from Python or Rust, and times it.
//!
//! `cargo run --release --example predict_saved -- model.rkm 0.2 0.5 0.9`

use std::{error::Error, hint::black_box, time::Instant};

use rkhsmetamod::{MetaModel, ndarray::Array2};

const REPEATS: u32 = 200_000;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let model = MetaModel::load(arguments.next().ok_or("give a saved model, then a value for each input")?)?;
    let values = arguments.map(|value| value.parse()).collect::<Result<Vec<f64>, _>>()?;
    let row = Array2::from_shape_vec((1, values.len()), values)?;
    let (prediction, start) = (model.predict(row.view())?[0], Instant::now());
    for _ in 0..REPEATS {
        black_box(model.predict(black_box(row.view()))?);
    }
    println!("{prediction:?} in {:.2} µs", 1e6 * start.elapsed().as_secs_f64() / f64::from(REPEATS));
    Ok(())
}
