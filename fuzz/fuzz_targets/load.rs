//! Whatever loads must be usable. The header is rebuilt, so that mutations get past the checksum.
#![no_main]

use rkhsmetamod::{Input, Law, Limits, MetaModel, SavedModel, ndarray::Array2};

fn exercise(model: &MetaModel) {
    let x = Array2::from_shape_fn((2, model.inputs().len()), |(row, _)| row as f64);
    let _ = (model.predict(x.view()), model.predict_std(x.view()), model.summary(), model.groups());
    let _ = (model.gradient(x.view()), model.draws(x.view(), 2), model.suggest(2, None));
    let _ = model.exceedance(Limits::above(0.0), 0.9).map(|event| (event.to_string(), event.sobol()));
    let _ = model.with_inputs(&[Input::new(&model.inputs()[0].name, Law::Uniform { low: 0.0, high: 1.0 })]);
    let _ = model.grid(0, 3).map(|grid| model.effect(&[0], grid.view()));
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = SavedModel::from_bytes(file);
    let body = file.get(24..).unwrap_or_default();
    let (length, checksum) = ((body.len() as u64).to_le_bytes(), crc32fast::hash(body).to_le_bytes());
    let version = file.get(8..12).unwrap_or_default();
    match SavedModel::from_bytes(&[&b"RKHSMETA"[..], version, &length, &checksum, body].concat()) {
        Ok(SavedModel::Meta(model)) => exercise(&model),
        Ok(SavedModel::MultiOutput(models)) => {
            models.summary();
            models.outputs().iter().for_each(exercise);
        }
        Ok(SavedModel::Penalized(fit)) => {
            let _ = (fit.predict(fit.grams().x()), fit.sobol(), fit.fitted(), fit.norm_h(), fit.empirical_indices());
        }
        _ => {}
    }
});
