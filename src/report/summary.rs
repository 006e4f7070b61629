//! A fit in plain text: how good it is, which inputs matter, and what was done to the table.

use itertools::Itertools;

use super::{
    notes::{POOR_Q2, poor_fit, short},
    tables::{Cells, LEAST_INTERACTION, NEGLIGIBLE},
};
use crate::{Group, MetaModel, MultiOutputModel, SobolIndices, data::survey::Survey, error::list, model::Verdict};

const LEVEL: f64 = 0.9;
/// The most inputs, and outputs, that get a line of their own.
const MAX_INPUT_LINES: usize = 20;
const MAX_OUTPUT_LINES: usize = 11;
/// An input whose total index is surely under this is called negligible.
const SURELY_SMALL: f64 = 0.02;

/// With enough decimals that a good fit does not read as a perfect one.
pub(crate) fn format_q2(q2: f64) -> String {
    format!("{:.*}", (1.0 - (1.0 - q2).log10()).clamp(3.0, 6.0) as usize, q2.min(0.999_999))
}

impl Survey {
    /// The variables' names for a table. A group that was found is named by all its columns, which the notes list.
    fn labels(&self) -> Vec<String> {
        let label = |group: &Group| match group.reason {
            Some(_) if group.name.chars().count() > 30 => {
                format!("[{} and {} more]", short(&self.inputs[group.columns[0]].name), group.columns.len() - 1)
            }
            _ => short(&group.name),
        };
        self.variables.iter().map(|variable| label(&variable.group)).collect()
    }
}

/// For the indices of one output, or the pooled ones of several.
fn index_sections(indices: &SobolIndices, models: &[MetaModel]) -> Vec<String> {
    let surveys = || models.iter().map(|model| &model.survey);
    let labels = models[0].survey.labels();
    let ranking = indices.ranking().into_iter().filter(|&variable| surveys().any(|survey| survey.may_matter(variable)));
    let (mut shown, negligible): (Vec<_>, Vec<_>) =
        ranking.partition(|&variable| indices.total[variable] >= NEGLIGIBLE);
    let minor = shown.split_off(shown.len().min(MAX_INPUT_LINES));
    let mut sections = vec![indices.table(&labels, &shown).to_string()];
    if let Some(&largest) = minor.first() {
        let names = minor.iter().map(|&variable| &labels[variable]).collect_vec();
        sections.push(format!("Smaller (total index at most {:.3}): {}.", indices.total[largest], list(&names, 10)));
    }
    let intervals = indices.total_interval.as_ref().expect("a posterior");
    if let Some(bound) = negligible.iter().map(|&variable| intervals[[variable, 1]]).reduce(f64::max) {
        let names = negligible.iter().sorted().map(|&variable| &labels[variable]).collect_vec();
        let bound = (bound * 1000.0).ceil().max(1.0) / 1000.0;
        let heading =
            if bound <= SURELY_SMALL { "Negligible" } else { "No effect found, but the runs cannot rule one out" };
        sections.push(format!("{heading} (total index under {bound:.3}): {}.", list(&names, 60)));
    }
    if let Some(interactions) = indices.interaction_table(&labels) {
        sections.push(interactions.to_string());
    } else if indices.names.len() > 1 && surveys().all(|survey| survey.blind_spots.is_empty()) {
        let share = indices.interaction_share();
        let unlisted = 1.0 - indices.terms.iter().map(|(_, index)| index).sum::<f64>();
        sections.push(if unlisted.min(share) < LEAST_INTERACTION {
            format!("No interaction reaches {LEAST_INTERACTION}; together they hold {share:.3}.")
        } else {
            format!("Interactions hold {share:.3}.")
        });
    }
    sections
}

/// An output's name, weight, Q² and leading inputs.
fn output_line(model: &MetaModel, share: f64) -> Vec<String> {
    let indices = model.sobol(LEVEL).expect("a valid level");
    let labels = model.survey.labels();
    let leading = indices.ranking().into_iter().take(3).filter(|&variable| indices.total[variable] >= 0.01);
    let leading = leading.map(|variable| format!("{} {:.2}", labels[variable], indices.total[variable])).join(", ");
    let (q2, leading) = match model.accuracy.verdict {
        Verdict::Fitted | Verdict::Tentative => (format_q2(model.q2()), leading),
        Verdict::Constant => (String::new(), "none: it is constant, or varies only by round-off".to_owned()),
        Verdict::Unexplained => (format_q2(model.q2()), "none: it cannot be told from noise".to_owned()),
    };
    vec![short(&model.name), format!("{share:.3}"), q2, leading]
}

impl MetaModel {
    /// The quality of the fit, the indices that matter with their intervals, the output's distribution, and the
    /// [`notes`](Self::notes).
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
            sections.extend(index_sections(&self.sobol(LEVEL).expect("a valid level"), std::slice::from_ref(self)));
            sections.push(self.distribution(LEVEL).expect("a valid level").to_string());
        }
        sections.push(self.remarks().join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}

impl MultiOutputModel {
    /// The aggregate indices, then a line for each output, or for a selection of many.
    pub fn summary(&self) -> String {
        let models = &self.outputs;
        let shares = self.shares();
        let q2 = 1.0 - models.iter().zip(&shares).map(|(model, share)| share * (1.0 - model.q2())).sum::<f64>();
        let mut sections = self.cautions();
        sections.extend((q2 < POOR_Q2).then(|| poor_fit(q2)));
        let count = models.len();
        let inputs = models[0].inputs().len();
        let rows = match models.iter().map(MetaModel::rows).minmax().into_option().expect("there is an output") {
            (least, most) if least < most => format!("{least} to {most}"),
            (_, most) => most.to_string(),
        };
        sections.push(format!(
            "{count} outputs: {rows} runs, {inputs} inputs. Weighted by each output's variance, Q² = {} and:",
            format_q2(q2)
        ));
        sections.extend(index_sections(&self.sobol(LEVEL).expect("a valid level"), models));
        let mut cells = Cells::new(&["output", "weight", "Q²", "largest total indices"]);
        let lines = count.min(MAX_OUTPUT_LINES);
        for output in (0..lines).map(|line| line * (count - 1) / (lines - 1).max(1)) {
            cells.rows.push(output_line(&models[output], shares[output]));
        }
        sections.push(cells.to_string());
        let poor = models.iter().filter(|model| model.q2() < POOR_Q2).map(|model| short(&model.name)).collect_vec();
        let poor = (!poor.is_empty())
            .then(|| format!("The fit explains little (Q² under {POOR_Q2}) of: {}.", list(&poor, 10)));
        sections.push(poor.into_iter().chain(self.remarks()).join("\n"));
        sections.join("\n\n").trim_end().to_owned()
    }
}
