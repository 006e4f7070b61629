//! A fit in plain text: how good it is, which inputs matter, and what was done to the table.

use itertools::Itertools;

use super::{
    MetaModel, MultiOutputModel, SobolIndices,
    meta::Verdict,
    notes::{POOR_Q2, poor_fit, short},
    setting::Setting,
};
use crate::{Group, error::list};

const LEVEL: f64 = 0.9;
/// Inputs whose total index is smaller are listed as negligible.
const NEGLIGIBLE: f64 = 0.001;
/// Interactions are listed down to this index.
const LEAST_INTERACTION: f64 = 0.005;
const MAX_LINES: usize = 20;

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
        .filter(|&unit| setting.may_matter(unit))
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
        let heading = if bound <= 0.02 { "Negligible" } else { "No effect found, but the runs cannot rule one out" };
        sections.push(format!("{heading} (total index under {bound:.3}): {}.", list(&names, 60)));
    }
    let interactions = indices.terms.iter().filter(|(term, _)| term.len() > 1).collect_vec();
    let mut rows = vec![vec!["interaction".to_owned(), "index".to_owned()]];
    for (term, index) in interactions.iter().take(8).filter(|term| term.1 >= LEAST_INTERACTION) {
        rows.push(vec![term.iter().map(|&unit| labels[unit].clone()).join(" : "), format!("{index:.3}")]);
    }
    let shown: f64 = interactions.iter().take(rows.len() - 1).map(|term| term.1).sum();
    // The Shapley values count the terms that are too many to list as well.
    let rest = (indices.shapley.sum() - indices.first.sum() - shown).max(0.0);
    if rows.len() > 1 {
        rows.extend((rest >= NEGLIGIBLE).then(|| vec!["all others".to_owned(), format!("{rest:.3}")]));
        sections.push(align(&rows));
    } else if indices.names.len() > 1 && setting.blind_spots.is_empty() {
        sections.push(format!("No interaction reaches {LEAST_INTERACTION}; together they hold {rest:.3}."));
    }
    sections
}

impl MetaModel {
    /// The quality of the fit, the indices that matter with their intervals, and the [`notes`](Self::notes).
    pub fn summary(&self) -> String {
        let mut sections = self.cautions();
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
        sections.push(self.setting.remarks().join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}

impl MultiOutputModel {
    /// The aggregate indices, then a line for each output, or for a selection of many.
    pub fn summary(&self) -> String {
        let (models, setting, shares) = (&self.outputs, &self.outputs[0].setting, self.shares());
        let q2 = 1.0 - models.iter().zip(&shares).map(|(model, share)| share * (1.0 - model.q2())).sum::<f64>();
        let mut sections = self.cautions();
        sections.extend((q2 < POOR_Q2).then(|| poor_fit(q2)));
        let (count, inputs) = (models.len(), setting.inputs.len());
        let rows = match models.iter().map(MetaModel::rows).minmax().into_option().expect("there is an output") {
            (least, most) if least < most => format!("{least} to {most}"),
            (_, most) => most.to_string(),
        };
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
        sections.push(poor.into_iter().chain(self.remarks()).join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}
