//! A fit in plain text: how good it is, which inputs matter, and what was done to the table.

use itertools::Itertools;

use super::{
    MetaModel, MultiOutputModel, SobolIndices,
    meta::{Setting, Verdict},
};
use crate::{Group, error::list, input::standardization::Standardization};

const LEVEL: f64 = 0.9;
/// Inputs whose total index is smaller are listed as negligible.
const NEGLIGIBLE: f64 = 0.001;
/// Interactions are listed down to this index.
const LEAST_INTERACTION: f64 = 0.005;
const MAX_LINES: usize = 20;
const POOR_Q2: f64 = 0.5;

/// With enough decimals that a good fit does not read as a perfect one.
fn format_q2(q2: f64) -> String {
    format!("{:.*}", (1.0 - (1.0 - q2).log10()).clamp(3.0, 6.0) as usize, q2.min(0.999_999))
}

/// Rows of cells, in aligned columns.
fn align(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = (0..rows[0].len()).map(width).collect_vec();
    let line = |row: &Vec<String>| row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).join("  ");
    rows.iter().map(|row| line(row).trim_end().to_owned()).join("\n")
}

/// A name on one line.
fn short(name: &str) -> String {
    let name = name.split_whitespace().join(" ");
    if name.chars().count() > 60 { name.chars().take(59).chain(['…']).collect() } else { name }
}

impl Setting {
    /// The units' names for a table. A group that was found is named by all its columns, which the notes list.
    fn labels(&self) -> Vec<String> {
        let label = |group: &Group| match group.reason {
            Some(_) if group.name.chars().count() > 30 => {
                format!("[{} and {} more]", short(&self.inputs[group.columns[0]].name), group.columns.len() - 1)
            }
            _ => short(&group.name),
        };
        self.units.iter().map(|unit| label(&unit.group)).collect()
    }
}

fn index_sections(indices: &SobolIndices, setting: &Setting) -> Vec<String> {
    let labels = setting.labels();
    let order = (0..labels.len())
        .filter(|&unit| setting.varies(unit))
        .sorted_by(|&a, &b| indices.total[b].total_cmp(&indices.total[a]));
    let (mut shown, negligible): (Vec<_>, Vec<_>) = order.partition(|&unit| indices.total[unit] >= NEGLIGIBLE);
    let minor = shown.split_off(shown.len().min(MAX_LINES));
    let [first, total] =
        [&indices.first_interval, &indices.total_interval].map(|ends| ends.as_ref().expect("a posterior"));
    let mut rows =
        vec![["input", "first", "90% interval", "total", "90% interval", "Shapley"].map(String::from).to_vec()];
    for unit in shown {
        let [first, total] = [first, total].map(|ends| format!("{:.3} – {:.3}", ends[[unit, 0]], ends[[unit, 1]]));
        let [alone, all, shapley] =
            [&indices.first, &indices.total, &indices.shapley].map(|values| format!("{:.3}", values[unit]));
        rows.push(vec![labels[unit].clone(), alone, first, all, total, shapley]);
    }
    let mut sections = vec![align(&rows)];
    if let Some(&largest) = minor.first() {
        let names = minor.iter().map(|&unit| &labels[unit]).collect_vec();
        sections.push(format!("Smaller (total index at most {:.3}): {}.", indices.total[largest], list(&names, 10)));
    }
    if let Some(bound) = negligible.iter().map(|&unit| total[[unit, 1]]).reduce(f64::max) {
        let names = negligible.iter().sorted().map(|&unit| labels[unit].clone()).collect_vec();
        let bound = (bound * 1000.0).ceil().max(1.0) / 1000.0;
        let heading =
            if bound <= 0.02 { "Negligible" } else { "No effect found, but the runs are too few to rule one out" };
        sections.push(format!("{heading} (total index under {bound:.3}): {}.", list(&names, 60)));
    }
    let interactions = indices.terms.iter().filter(|(term, _)| term.len() > 1).collect_vec();
    let mut rows = vec![vec!["interaction".to_owned(), "index".to_owned()]];
    for (term, index) in interactions.iter().take(8).filter(|term| term.1 >= LEAST_INTERACTION) {
        rows.push(vec![term.iter().map(|&unit| labels[unit].clone()).join(" : "), format!("{index:.3}")]);
    }
    let rest = interactions.iter().skip(rows.len() - 1).fold(0.0, |sum, term| sum + term.1);
    if rows.len() > 1 {
        rows.extend((rest >= NEGLIGIBLE).then(|| vec!["all others".to_owned(), format!("{rest:.3}")]));
        sections.push(align(&rows));
    } else if indices.names.len() > 1 {
        sections.push(format!("No interaction reaches {LEAST_INTERACTION}; together they hold {rest:.3}."));
    }
    sections
}

impl Setting {
    fn notes(&self) -> Vec<String> {
        let names = |columns: &[usize]| columns.iter().map(|&column| short(&self.inputs[column].name)).collect_vec();
        let mut notes = Vec::new();
        if !self.dropped_rows.is_empty() {
            let rows = &self.dropped_rows;
            notes.push(format!("Rows dropped for missing values: {} (rows {}).", rows.len(), list(rows, 10)));
        }
        if self.held_out_units < self.rows {
            notes.push(format!(
                "The {} runs fall into {} sets, each of which Q² leaves out whole.",
                self.rows, self.held_out_units
            ));
        }
        if let Some((input, count)) = self.recurring {
            let name = short(&self.inputs[input].name);
            notes.push(format!(
                "The runs repeat {count} scenarios with only {name} changed. Q² and the intervals hold for those scenarios, and \
                 flatter new ones; name the scenario with `units` to leave it out whole."
            ));
        }
        if !self.constant_inputs.is_empty() {
            notes.push(format!(
                "Constant in this table, so of unknown effect: {}.",
                list(&names(&self.constant_inputs), 10)
            ));
        }
        for group in self.units.iter().map(|unit| &unit.group).filter(|group| group.columns.len() > 1) {
            let columns = list(&names(&group.columns), 20);
            notes.push(match &group.reason {
                Some(reason) => {
                    format!(
                        "Grouped as one input, because they are dependent: {columns}.\n  For example, {}.",
                        reason.split("; ").next().unwrap_or(reason)
                    )
                }
                None => format!("{} is the group of {columns}.", short(&group.name)),
            });
        }
        if self.units.iter().any(|unit| unit.group.reason.is_some())
            && (0..self.units.len()).filter(|&unit| self.varies(unit)).count() == 1
        {
            notes.push("All inputs fall into one group, so the indices cannot rank them. To split it, declare `groups`; the indices then describe inputs varied independently, beyond these runs.".to_owned());
        }
        if self.units.iter().any(|unit| unit.group.reason.is_some()) {
            notes.push(
                "Another output left among the inputs also ties them together; if there is one, leave it out."
                    .to_owned(),
            );
        }
        if !self.ignored_dependence.is_empty() {
            let pairs = list(&self.ignored_dependence, 3);
            notes.push(format!(
                "Taken as independent, but dependent in the table, so the indices extrapolate: {pairs}."
            ));
        }
        notes
    }
}

fn caution(q2: f64) -> String {
    format!(
        "The fit explains little (Q² = {q2:.2}): the indices are shares of that small part alone. More runs may help."
    )
}

impl MetaModel {
    /// What a reader should know besides the numbers: a poor fit, dropped rows, constant columns, groups and why.
    pub fn notes(&self) -> Vec<String> {
        self.warning().into_iter().chain(self.outlier()).chain(self.setting.notes()).collect()
    }

    /// Names a run that holds over half of the output's variance.
    fn outlier(&self) -> Option<String> {
        let Standardization { offset, scale } = self.standardization;
        let share = |observed: f64| ((observed - offset) / scale).powi(2) / self.rows() as f64;
        let &(row, observed, _) =
            self.left_out().iter().find(|run| scale != 0.0 && self.rows() >= 20 && share(run.1) > 0.5)?;
        Some(format!(
            "Row {row}, where {} is {observed}, holds {:.0}% of the variance, so the indices mostly describe that one run. \
             Check it, or fit the output's logarithm.",
            short(&self.name),
            100.0 * share(observed)
        ))
    }

    fn warning(&self) -> Option<String> {
        let name = short(&self.name);
        if self.accuracy.verdict == Verdict::Fitted
            && self.q2() > 0.999
            && self.inputs().iter().any(|input| input.name == self.name)
        {
            return Some(format!(
                "{name} is both the output and an input. If that is a slip, pass only the inputs as X."
            ));
        }
        match self.accuracy.verdict {
            Verdict::Constant => {
                Some(format!("{name} is constant, or varies only by round-off, so every index is zero."))
            }
            Verdict::Unexplained => Some(format!(
                "The fit explains little or nothing: in these {} runs, {name} cannot be told from noise. No index can be \
                 estimated, so all are reported as zero, with intervals from 0 to 1.",
                self.rows()
            )),
            Verdict::Tentative => Some(format!(
                "The fit explains little for certain: {} runs are too few to tell {name} from noise. Take the indices as a guess.",
                self.rows()
            )),
            Verdict::Fitted => (self.q2() < POOR_Q2).then(|| caution(self.q2())),
        }
    }

    /// The quality of the fit, the indices that matter with their intervals, and the [`notes`](Self::notes).
    pub fn summary(&self) -> String {
        let mut sections = self.warning().into_iter().chain(self.outlier()).collect_vec();
        if matches!(self.accuracy.verdict, Verdict::Fitted | Verdict::Tentative) {
            sections.push(format!(
                "{}: {} runs, {} inputs. Q² = {} on runs left out; noise and unresolved detail are {:.1}% of the variance.",
                short(&self.name),
                self.rows(),
                self.inputs().len(),
                format_q2(self.q2()),
                100.0 * self.noise_share()
            ));
            sections.extend(index_sections(&self.sobol(LEVEL).expect("a valid level"), &self.setting));
        }
        sections.push(self.setting.notes().join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}

impl MultiOutputModel {
    /// The aggregate indices, then a line for each output, or for a selection of many.
    pub fn summary(&self) -> String {
        let (models, setting, shares) = (&self.outputs, &self.outputs[0].setting, self.shares());
        let q2 = 1.0 - models.iter().zip(&shares).map(|(model, share)| share * (1.0 - model.q2())).sum::<f64>();
        let mut sections = Vec::from_iter((q2 < POOR_Q2).then(|| caution(q2)));
        let (count, rows, inputs) = (models.len(), setting.rows, setting.inputs.len());
        sections.push(format!(
            "{count} outputs: {rows} runs, {inputs} inputs. Weighted by each output's variance, Q² = {} and:",
            format_q2(q2)
        ));
        sections.extend(index_sections(&self.sobol(LEVEL).expect("a valid level"), setting));
        let mut rows = vec![["output", "weight", "Q²", "largest total indices"].map(String::from).to_vec()];
        let shown = count.min(11);
        for output in (0..shown).map(|k| k * (count - 1) / (shown - 1).max(1)) {
            let (model, indices) = (&models[output], models[output].sobol(LEVEL).expect("a valid level"));
            let leading = indices.total.iter().zip(setting.labels()).sorted_by(|a, b| b.0.total_cmp(a.0)).take(3);
            let leading =
                leading.filter(|pair| *pair.0 >= 0.01).map(|(total, name)| format!("{name} {total:.2}")).join(", ");
            let (q2, leading) = match model.accuracy.verdict {
                Verdict::Fitted | Verdict::Tentative => (format_q2(model.q2()), leading),
                Verdict::Constant => (String::new(), "none: it is constant, or varies only by round-off".to_owned()),
                Verdict::Unexplained => (format_q2(model.q2()), "none: it cannot be told from noise".to_owned()),
            };
            rows.push(vec![short(&model.name), format!("{:.3}", shares[output]), q2, leading]);
        }
        sections.push(align(&rows));
        let poor = models.iter().filter(|model| model.q2() < POOR_Q2).map(|model| short(&model.name)).collect_vec();
        let poor = (!poor.is_empty())
            .then(|| format!("The fit explains little (Q² under {POOR_Q2}) of: {}.", list(&poor, 10)));
        sections.push(poor.into_iter().chain(setting.notes()).join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}
