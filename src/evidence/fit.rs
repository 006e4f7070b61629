//! From a table of runs to a model of each output.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use ndarray::{Array1, ArrayView1, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::{
    FitOptions,
    conclusion::{CHECKED_ROWS, Conclusion},
    pool::OrderLimit,
    sample::Sample,
    screening::screen,
    search::Search,
};
use crate::{
    Input, MetaModel, Monitor, MultiOutputModel, Result,
    input::{axis, partition, runs::Runs, standardization::Standardization},
    linalg::dot,
    model::{
        expansion::Expansion,
        meta::{Accuracy, Setting, Verdict},
        posterior::IndexPosterior,
        variances::term_variances,
    },
};

/// An output starts from the fit of its neighbour if their correlation is at least this, in chains of at
/// most [`CHAIN`]. It keeps the result unless its error is much larger than that of the last fresh start.
const KINSHIP: f64 = 0.9;
const CHAIN: usize = 51;
const TOLERATED_LOSS: f64 = 2.0;
/// Posterior draws are most of a model's size, so the outputs of a series keep fewer once their indices are known.
const SERIES_DRAWS: usize = 24;
/// Factors on the spread and the resolution of the indices, set so that intervals cover at their level.
const WIDENING: f64 = 1.05;
const RESOLUTION: f64 = 1.6;

/// Fits a sparse Hoeffding decomposition to a table with one row a run. There is nothing to tune.
///
/// It runs on rayon's current pool, and its result does not depend on the number of threads.
///
/// ```
/// use rkhsmetamod::{FitOptions, fit, ndarray::{Array2, Axis}};
///
/// let x = Array2::from_shape_fn((60, 2), |(i, a)| (i as f64 * [0.754_878, 0.569_840][a]).fract());
/// let y = x.map_axis(Axis(1), |x| 3.0 * x[0] + x[1]);
/// let indices = fit(x.view(), y.view(), &FitOptions::default())?.sobol(0.9)?;
/// assert!((indices.first[0] - 0.9).abs() < 0.02);
/// # Ok::<(), rkhsmetamod::Error>(())
/// ```
pub fn fit(x: ArrayView2<f64>, y: ArrayView1<f64>, options: &FitOptions) -> Result<MetaModel> {
    Ok(fit_many(x, y.insert_axis(Axis(1)), options)?.outputs.remove(0))
}

/// [`fit`] for each column of `y`. Neighbouring columns that are alike, as in a time series, share most of the work.
pub fn fit_many(x: ArrayView2<f64>, y: ArrayView2<f64>, options: &FitOptions) -> Result<MultiOutputModel> {
    let (inputs, names) = options.check(x.dim(), y.dim())?;
    let runs = Runs::new(x, y, &inputs, &names, options.missing, options.units.as_deref())?;
    let (units, ignored_dependence) = partition(runs.x.view(), &inputs, options.groups.as_deref())?;
    let columns = runs.x.columns().into_iter().zip(&inputs);
    let setting = Setting {
        unseen_levels: columns.map(|(column, input)| input.unseen_levels(&column.to_vec())).collect(),
        constant_inputs: runs.x.columns().into_iter().positions(|column| column.iter().all_equal()).collect(),
        rows: runs.kept.len(),
        dropped_rows: runs.dropped.clone(),
        recurring: options.units.is_none().then(|| runs.recurring_scenarios()).flatten(),
        held_out_units: runs.units.iter().unique().count(),
        inputs,
        units,
        ignored_dependence,
    };
    let job = Job { runs, setting: setting.into(), options };
    let (monitor, outputs) =
        (options.monitor.part(1.0 / names.len() as f64), names.into_iter().enumerate().collect_vec());
    let chains: Vec<_> = chains(job.runs.y.view())
        .into_par_iter()
        .with_max_len(1)
        .map(|chain| job.fit_chain(&outputs[chain], &monitor))
        .collect::<Result<_>>()?;
    Ok(MultiOutputModel { outputs: chains.concat() })
}

/// Splits the outputs into runs of neighbours that are fitted one after another. Rows that are not finite are ignored.
pub(crate) fn chains(y: ArrayView2<f64>) -> Vec<Range<usize>> {
    let standardized = |output: usize| {
        let values: Array1<f64> = y.column(output).iter().copied().filter(|value| value.is_finite()).collect();
        let standardization = (!values.is_empty()).then(|| Standardization::new(values.view()));
        values.iter().filter_map(|&value| Some(standardization?.apply(value))).collect_vec()
    };
    let mut chains: Vec<Range<usize>> = Vec::new();
    for output in 0..y.ncols() {
        match chains.last_mut() {
            Some(chain)
                if chain.len() < CHAIN
                    && agreement(&standardized(output - 1), &standardized(output)).abs() >= KINSHIP =>
            {
                chain.end += 1
            }
            _ => chains.push(output..output + 1),
        }
    }
    chains
}

/// The correlation of two centred responses.
fn agreement(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / (dot(a, a) * dot(b, b)).sqrt()
}

struct Job<'a> {
    runs: Runs<'a>,
    setting: Arc<Setting>,
    options: &'a FitOptions,
}

/// The last fit of a chain, and the error of the last one that started afresh.
#[derive(Clone)]
struct Predecessor {
    search: Search,
    error: f64,
}

impl Job<'_> {
    /// Starts in the middle, which is the output most like the others, and works outwards.
    fn fit_chain(&self, outputs: &[(usize, String)], monitor: &Monitor) -> Result<Vec<MetaModel>> {
        let fit = |(output, name): &(usize, String), predecessor: &mut Option<Predecessor>| {
            let observed = self.runs.y.column(*output);
            let standardization = Standardization::new(observed);
            let y = observed.iter().map(|&value| standardization.apply(value)).collect_vec();
            let varies = standardization.scale != 0.0 && self.setting.constant_inputs.len() < self.setting.inputs.len();
            let conclusion = if varies { Some(self.conclude(&y, predecessor, monitor)?) } else { None };
            let found = conclusion.zip(predecessor.as_ref().map(|last| &last.search));
            let mut model = self.model(name, standardization, observed, found, monitor)?;
            if outputs.len() > 4 {
                let deviations = &mut model.expansion.deviations;
                *deviations = deviations.slice(s![..deviations.nrows().min(SERIES_DRAWS), ..]).to_owned();
            }
            Ok(model)
        };
        let (middle, mut first) = (outputs.len() / 2, None);
        let model = fit(&outputs[middle], &mut first)?;
        let follow = |outputs: Vec<&(usize, String)>| {
            let mut predecessor = first.as_ref().filter(|_| !outputs.is_empty()).cloned();
            outputs.into_iter().map(|output| fit(output, &mut predecessor)).collect::<Result<Vec<_>>>()
        };
        let (earlier, later) = rayon::join(
            || follow(outputs[..middle].iter().rev().collect()),
            || follow(outputs[middle + 1..].iter().collect()),
        );
        Ok(earlier?.into_iter().rev().chain([model]).chain(later?).collect())
    }

    fn conclude(&self, y: &[f64], predecessor: &mut Option<Predecessor>, monitor: &Monitor) -> Result<Conclusion> {
        let (rows, seed) = (self.runs.informative(y), self.options.seed);
        if let Some(Predecessor { search, error }) =
            predecessor.as_mut().filter(|last| last.search.sample.rows.iter().sorted().eq(&rows))
        {
            let response = search.sample.rows.iter().map(|&row| y[row]).collect_vec();
            let correlation = agreement(&response, &search.sample.y);
            search.follow(response, correlation, monitor)?;
            let conclusion = search.conclude(&self.runs.units, seed, monitor)?;
            if conclusion.error <= (TOLERATED_LOSS * *error).max(*error + 1e-4) {
                // A series that grows slowly harder to fit would gain nothing from a fresh start.
                *error += 0.1 * (conclusion.error - *error).max(0.0);
                monitor.advance(1.0)?;
                return Ok(conclusion);
            }
        }
        let mut search = self.search(y, &rows, monitor)?;
        let conclusion = search.conclude(&self.runs.units, seed, monitor)?;
        *predecessor = Some(Predecessor { search, error: conclusion.error });
        Ok(conclusion)
    }

    fn search(&self, y: &[f64], rows: &[usize], monitor: &Monitor) -> Result<Search> {
        let (x, units) = (self.runs.x.view(), &self.setting.units);
        let mut sample = Sample::new(x, y, rows, &self.setting.inputs, self.options.seed);
        let unit_of = |column| units.iter().position(|unit| unit.group.columns.contains(column)).expect("a partition");
        let limit = OrderLimit {
            unit_of: sample.columns.iter().map(unit_of).collect(),
            max_order: self.options.max_order.unwrap_or(usize::MAX),
        };
        let screened = screen(&mut sample, x, limit.max_inputs(), &monitor.part(0.3))?;
        let mut search = Search::new(sample, &screened, limit)?;
        search.run(&monitor.part(0.7))?;
        Ok(search)
    }

    fn model(
        &self,
        name: &str,
        standardization: Standardization,
        observed: ArrayView1<f64>,
        found: Option<(Conclusion, &Search)>,
        monitor: &Monitor,
    ) -> Result<MetaModel> {
        let (setting, name) = (self.setting.clone(), name.to_owned());
        let verdict = found.as_ref().map(|(conclusion, search)| verdict(conclusion, &search.sample));
        let Some(((conclusion, search), verdict)) = found.zip(verdict).filter(|pair| pair.1 != Verdict::Unexplained)
        else {
            let axis = |(input, column): (&Input, ArrayView1<f64>)| {
                axis::Axis::candidates(&input.law, &column.to_vec(), &[], 1).remove(0)
            };
            let axes = setting.inputs.iter().zip(self.runs.x.columns()).map(axis).collect();
            let (expansion, indices) =
                (Expansion::constant(axes, 1.0 / setting.rows as f64), IndexPosterior::none(setting.units.len()));
            let accuracy = self.accuracy_of_mean(standardization, observed);
            return Ok(MetaModel { setting, name, standardization, expansion, accuracy, indices });
        };
        let Conclusion { mut expansion, noise, variance, gain, error, left_out, .. } = conclusion;
        let rows = search.sample.len() as f64;
        // With a weak signal, rows left out flatter the fit far more than its evidence does.
        let error = error.max(((-3.0 * gain / rows).exp() - 0.05).min(1.0));
        let widening = WIDENING * ((error - noise) / variance).max(1.0).sqrt();
        let span = search.restore_order(&mut expansion.form);
        let terms = term_variances(&expansion, &span, &setting.units, monitor)?;
        let indices =
            IndexPosterior::new(terms, setting.units.len(), widening, RESOLUTION * ((error - noise) / rows).sqrt());
        expansion.form.trim_shapes(&[]);
        let entry = |&(row, residual): &(usize, f64)| {
            (self.runs.kept[row], observed[row], observed[row] - standardization.scale * residual)
        };
        let left_out = left_out.iter().map(entry).sorted_by_key(|entry| entry.0).collect();
        let accuracy = Accuracy { verdict, q2: 1.0 - error, noise_share: noise.min(error), widening, left_out };
        Ok(MetaModel { setting, name, standardization, expansion, accuracy, indices })
    }

    fn accuracy_of_mean(
        &self,
        Standardization { offset, scale }: Standardization,
        observed: ArrayView1<f64>,
    ) -> Accuracy {
        let others = observed.len() as f64 - 1.0;
        let entry = |(&y, &row): (&f64, &usize)| (row, y, offset - (y - offset) / others);
        let left_out = observed.iter().zip(&self.runs.kept).take(CHECKED_ROWS).map(entry).collect();
        let (verdict, q2, noise_share) = match scale {
            0.0 => (Verdict::Constant, 1.0, 0.0),
            _ => (Verdict::Unexplained, 1.0 - (1.0 + 1.0 / others).powi(2), 1.0),
        };
        Accuracy { verdict, q2, noise_share, widening: 1.0, left_out }
    }
}

/// Among many inputs, some fit pure noise by chance. In simulations it rarely gained as much as is asked here.
fn verdict(conclusion: &Conclusion, sample: &Sample) -> Verdict {
    if conclusion.gain > 1.0 + 3.0 * (sample.varying.len() as f64).ln() && conclusion.error < 1.0 {
        Verdict::Fitted
    } else if sample.len() < 12 && conclusion.error < 0.15 {
        Verdict::Tentative
    } else {
        Verdict::Unexplained
    }
}
