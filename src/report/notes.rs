//! What a reader should know besides the numbers. *Cautions* bear on whether to believe them and open a summary, and
//! *remarks* say what was done to the table and close it.

use itertools::Itertools;

use crate::{
    Group, MetaModel, MultiOutputModel,
    data::{
        conditions::Written,
        coverage::{BlindSpot, Cause},
        outliers::DominantRun,
        runs::Recurrence,
        survey::Survey,
    },
    error::{list, show},
    model::Verdict,
};

pub(super) const POOR_Q2: f64 = 0.5;
/// The most notes of one kind in the summary of several outputs.
const MAX_NOTES: usize = 12;

/// A name on one line.
pub(super) fn short(name: &str) -> String {
    let name = name.split_whitespace().join(" ");
    if name.chars().count() > 60 { name.chars().take(59).chain(['…']).collect() } else { name }
}

/// A value to four digits.
fn rounded(value: f64) -> String {
    to_digits(value, 4)
}

pub(super) fn to_digits(value: f64, digits: usize) -> String {
    show(format!("{value:.*e}", digits - 1).parse().expect("a number"))
}

fn between(from: f64, to: f64) -> String {
    format!("between {} and {}", rounded(from), rounded(to))
}

pub(super) fn poor_fit(q2: f64) -> String {
    format!(
        "The fit explains little (Q² = {q2:.2}): the indices are shares of that small part alone. More runs may help."
    )
}

impl Survey {
    fn names(&self, columns: &[usize], shown: usize) -> String {
        list(&columns.iter().map(|&column| short(&self.inputs[column].name)).collect_vec(), shown)
    }

    /// What is lacking.
    fn cause(&self, BlindSpot { columns, share, cause }: &BlindSpot) -> String {
        let names = self.names(columns, 10);
        match *cause {
            Cause::Gap { from, to, probability } => {
                format!("no run has {names} {}, which is {:.0}% of its law", between(from, to), 100.0 * probability)
            }
            Cause::FewValues(1) => format!("{names} takes only 1 value, but its law is continuous"),
            Cause::FewValues(count) => format!("{names} takes only {count} values, but its law is continuous"),
            Cause::UnseenLevels => format!("no run has {names} at {}", self.unseen(columns[0])),
            Cause::OneAtATime => format!("{names} were varied one at a time, which shows no interaction"),
            Cause::Combinations => {
                format!("{:.0}% of the combinations of {names} lie far from every run", 100.0 * share)
            }
        }
    }

    /// The runs that would supply it.
    fn remedy(&self, BlindSpot { columns, cause, .. }: &BlindSpot) -> String {
        let names = self.names(columns, 10);
        match *cause {
            Cause::Gap { from, to, .. } => format!("with {names} {}", between(from, to)),
            Cause::FewValues(_) => "at new values, such as a Latin hypercube".to_owned(),
            Cause::UnseenLevels => format!("with {names} at {}", self.unseen(columns[0])),
            Cause::OneAtATime => "that vary all inputs together, such as a Latin hypercube".to_owned(),
            Cause::Combinations => "in those combinations".to_owned(),
        }
    }

    fn unseen(&self, column: usize) -> String {
        list(&self.unseen_levels[column].iter().map(|&level| self.inputs[column].show(level as f64)).collect_vec(), 5)
    }

    fn unexplored(&self) -> Option<String> {
        let spots = &self.blind_spots;
        let causes = spots.iter().take(3).map(|spot| self.cause(spot)).join("; ");
        let more = if spots.len() > 3 { format!("; and {} more such gaps", spots.len() - 3) } else { String::new() };
        let remedies = spots.iter().take(3).map(|spot| self.remedy(spot)).unique().join(", and ");
        let has = |is_cause: fn(&Cause) -> bool| self.blind_spots.iter().any(|spot| is_cause(&spot.cause));
        let otherwise = if has(|cause| matches!(cause, Cause::Combinations)) {
            " If such combinations cannot occur, put those inputs in `groups`."
        } else if has(|cause| !matches!(cause, Cause::OneAtATime)) {
            " If such values cannot occur, declare laws without them."
        } else {
            ""
        };
        let run = if self.failure_drivers.is_empty() { "runs" } else { "successful runs" };
        (!spots.is_empty()).then(|| {
            format!(
                "The {run} cannot settle the indices: {causes}{more}. The intervals are widened to what that leaves \
                 open, and Q² holds only where there are runs. Add {run} {remedies}.{otherwise}"
            )
        })
    }

    fn describe_group(&self, group: &Group) -> String {
        let columns = self.names(&group.columns, 20);
        let has_laws = group.columns.iter().any(|&column| self.inputs[column].law.is_declared());
        match &group.reason {
            Some(reason) => format!(
                "Grouped as one input, because they are dependent: {columns}.\n  For example, {}.",
                reason.split("; ").next().unwrap_or(reason)
            ),
            None if has_laws && !group.independent => format!(
                "{} is the group of {columns}, under their joint distribution in the table and not their separate laws.",
                short(&group.name)
            ),
            None => format!("{} is the group of {columns}.", short(&group.name)),
        }
    }

    fn group_remarks(&self) -> Vec<String> {
        let groups =
            self.variables.iter().map(|variable| &variable.group).filter(|group| group.columns.len() > 1).collect_vec();
        let mut notes = groups.iter().map(|group| self.describe_group(group)).collect_vec();
        if groups.iter().any(|group| group.reason.is_some())
            && self.conditions.is_empty()
            && (0..self.variables.len()).filter(|&variable| self.varies(variable)).count() == 1
        {
            notes.push(
                "All inputs fall into one group, so the indices cannot rank them. To split it, declare `groups`; the \
                 indices then describe inputs varied independently, beyond these runs."
                    .to_owned(),
            );
        }
        let emptied = self.conditions.iter().filter(|condition| condition.written == Written::Nan);
        let emptied = emptied.map(|condition| condition.column).unique().collect_vec();
        if !emptied.is_empty() {
            let names = self.names(&emptied, 10);
            notes.push(format!(
                "The rows in which {names} does not apply are kept. If those cells are missing values, leave the rows out."
            ));
        }
        for &column in &self.likely_outputs {
            let name = short(&self.inputs[column].name);
            notes.push(format!(
                "{name} follows several inputs that are unrelated to each other, as an output would. If it is one, leave it out of X."
            ));
        }
        if !self.ignored_dependence.is_empty() {
            let pairs = list(&self.ignored_dependence, 3);
            notes.push(format!(
                "Taken as independent, but dependent in the table: {pairs}. If they vary together in reality, put them in `groups`."
            ));
        }
        notes
    }

    fn blank_remark(&self) -> Option<String> {
        let columns = self.blanks.inputs.iter().map(|(_, name)| name).chain(&self.blanks.outputs);
        let mut blanks = columns.map(|name| format!("column {}", short(name))).collect_vec();
        if self.blanks.rows > 0 {
            blanks.insert(0, format!("{} row{}", self.blanks.rows, if self.blanks.rows > 1 { "s" } else { "" }));
        }
        (!blanks.is_empty()).then(|| format!("Ignored, because they are wholly empty: {}.", list(&blanks, 10)))
    }

    pub(super) fn remarks(&self) -> Vec<String> {
        self.blank_remark().into_iter().chain(self.run_remarks()).collect()
    }

    fn run_remarks(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if !self.dropped_rows.is_empty() {
            let rows = &self.dropped_rows;
            notes.push(format!("Rows dropped for missing values: {} (rows {}).", rows.len(), list(rows, 10)));
        }
        if !self.failure_drivers.is_empty() {
            let drivers = self.names(&self.failure_drivers, 10);
            notes.push(format!(
                "Whether a run fails depends on {drivers}. The indices still cover the inputs' whole laws, so where runs \
                 fail they rest on extrapolation."
            ));
        }
        if self.held_out_units < self.rows {
            notes.push(format!(
                "The {} runs fall into {} sets, each of which Q² leaves out whole.",
                self.rows, self.held_out_units
            ));
        }
        if let Some(Recurrence { input, scenarios }) = self.recurring {
            let name = short(&self.inputs[input].name);
            notes.push(format!(
                "The runs repeat {scenarios} scenarios with only {name} changed. Q² and the intervals hold for those scenarios, and \
                 flatter new ones; name the scenario with `units` to leave it out whole."
            ));
        }
        if !self.constant_inputs.is_empty() {
            let names = self.names(&self.constant_inputs, 10);
            notes.push(format!("Constant in this table, so of unknown effect: {names}."));
        }
        notes.extend(self.group_remarks());
        notes
    }
}

impl MetaModel {
    /// What a reader should know besides the numbers: runs that cannot show the answer, a poor fit, outliers, dropped
    /// rows, constant columns, groups and why.
    pub fn notes(&self) -> Vec<String> {
        [self.cautions(), self.remarks()].concat()
    }

    pub(super) fn remarks(&self) -> Vec<String> {
        let changed = "The laws were changed after the fit. Q² and the noise share are those under the fit's own.";
        let weighed = "The runs are no sample of the declared laws, so Q² weighs them back to those.";
        let own = [self.fitted_variance.map(|_| changed), self.left_out_weights().map(|_| weighed)];
        own.into_iter().flatten().map(str::to_owned).chain(self.survey.remarks()).collect()
    }

    pub(super) fn cautions(&self) -> Vec<String> {
        [self.survey.unexplored(), self.warning(), self.outliers()].into_iter().flatten().collect()
    }

    fn outliers(&self) -> Option<String> {
        let runs = &self.dominant_runs;
        let name = short(&self.name);
        let percent = 100.0 * runs.iter().map(|run| run.share).sum::<f64>();
        let rows = runs.iter().map(|run| run.row).join(", ");
        let values = runs.iter().map(|run| rounded(run.value)).join(", ");
        let is_high = |run: &DominantRun| run.value > self.standardization.offset.abs();
        let otherwise = if runs.iter().all(is_high) { ", or fit the output's logarithm" } else { "" };
        let (label, hold, those, them) = match runs.len() {
            0 => return None,
            1 => ("Row", "holds", "that one run", "it"),
            _ => ("Rows", "hold", "those runs", "them"),
        };
        Some(format!(
            "{label} {rows}, where {name} is {values}, {hold} {percent:.0}% of the variance, so the indices mostly \
             describe {those}. Check {them}{otherwise}."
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
            Verdict::Fitted => (self.q2() < POOR_Q2).then(|| poor_fit(self.q2())),
        }
    }
}

impl MultiOutputModel {
    /// The outputs' notes on their runs and on the table, each once. Each output's own model says how good its fit is.
    pub fn notes(&self) -> Vec<String> {
        [self.cautions(), self.remarks()].concat()
    }

    pub(super) fn cautions(&self) -> Vec<String> {
        let mut notes = self.gather(|model| Vec::from_iter(model.survey.unexplored()));
        notes.extend(self.gather(|model| Vec::from_iter(model.outliers())));
        notes
    }

    pub(super) fn remarks(&self) -> Vec<String> {
        // Outputs that were fitted in batches each know only of the empty columns beside them.
        let blanks = self.outputs.iter().filter_map(|model| model.survey.blank_remark()).unique();
        blanks.chain(self.gather(|model| model.survey.run_remarks())).collect()
    }

    /// Each distinct note, with the outputs that it is about unless those are all.
    fn gather(&self, notes_of: impl Fn(&MetaModel) -> Vec<String>) -> Vec<String> {
        let notes =
            self.outputs.iter().flat_map(|model| notes_of(model).into_iter().map(|note| (note, short(&model.name))));
        let notes = notes.collect_vec();
        let owners = notes.iter().map(|(note, name)| (note, name)).into_group_map();
        let (common, own): (Vec<_>, Vec<_>) =
            notes.iter().map(|(note, _)| note).unique().partition(|note| owners[note].len() == self.outputs.len());
        let shown = own.iter().take(MAX_NOTES).map(|note| format!("For {}: {note}", list(&owners[note], 5)));
        let others = own.iter().skip(MAX_NOTES).flat_map(|note| &owners[note]).unique().collect_vec();
        let rest = (!others.is_empty()).then(|| format!("See also the notes of {}.", list(&others, 10)));
        common.into_iter().cloned().chain(shown).chain(rest).collect()
    }
}
