//! The partition of the columns into *variables* that are independent of each other: single inputs and groups.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};

use super::{
    Input,
    conditions::{Condition, fill, is_present},
    dependence::{Link, Tie, links},
    rows::{class_examples, class_sizes, count_distinct, count_distinct_rows, label_distinct, midranks, thin},
};
use crate::{Result, error::require};

/// The most rows that stand for a group's joint law.
const JOINT_ROWS: usize = 4096;

/// Columns that count as one input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Group {
    /// How results refer to it.
    pub name: String,
    /// Positions among the inputs.
    pub columns: Vec<usize>,
    /// The dependence that was found. `None` if the group was declared.
    pub reason: Option<String>,
    /// Whether the columns follow their own laws independently, and not their joint distribution in the table.
    pub independent: bool,
}

impl Group {
    /// A declared group. It has its columns' joint distribution in the table, unless some of them have declared laws
    /// and the table shows no dependence among them.
    pub fn new(name: impl Into<String>, columns: impl Into<Vec<usize>>) -> Self {
        Self { name: name.into(), columns: columns.into(), reason: None, independent: false }
    }

    /// A declared group of columns that follow their own laws independently, wherever the runs fell.
    pub fn independent(name: impl Into<String>, columns: impl Into<Vec<usize>>) -> Self {
        Self { independent: true, ..Self::new(name, columns) }
    }

    /// Whether it has several columns, under their joint distribution in the table.
    pub(crate) fn is_tied(&self) -> bool {
        self.columns.len() > 1 && !self.independent
    }
}

/// What gets an index: one input, or a group of them.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub(crate) group: Group,
    /// `None` for a single column, which has its input's law.
    pub(crate) joint: Option<JointLaw>,
}

impl Variable {
    pub(super) fn new(group: Group, x: ArrayView2<f64>, inputs: &[Input], conditions: &[Condition]) -> Self {
        let rows = || {
            if group.independent {
                independent_rows(x, inputs, conditions, &group.columns).select(Axis(1), &group.columns)
            } else {
                x.select(Axis(1), &group.columns)
            }
        };
        Self { joint: (group.columns.len() > 1).then(|| tabulate(rows().view())), group }
    }

    /// For each input, the position of the variable that holds it.
    pub(crate) fn owners(variables: &[Self]) -> Vec<usize> {
        let mut owners = vec![0; variables.iter().map(|variable| variable.group.columns.len()).sum()];
        for (position, variable) in variables.iter().enumerate() {
            for &input in &variable.group.columns {
                owners[input] = position;
            }
        }
        owners
    }
}

/// A group's distinct rows, and their probabilities.
#[derive(Clone, Debug)]
pub(crate) struct JointLaw {
    pub(crate) rows: Array2<f64>,
    pub(crate) weights: Vec<f64>,
}

pub(crate) struct Partition {
    /// In the order of their first columns.
    pub(crate) variables: Vec<Variable>,
    /// Dependence between columns that are taken as independent.
    pub(crate) ignored: Vec<Link>,
    /// Columns that look like outputs of the others.
    pub(crate) likely_outputs: Vec<usize>,
}

pub(super) fn check(groups: &[Group], inputs: &[Input]) -> Result<()> {
    let mut taken = vec![false; inputs.len()];
    for Group { name, columns, .. } in groups {
        require!(!columns.is_empty(), "groups", "gives {name:?} no columns");
        for &column in columns {
            require!(column < inputs.len(), "groups", "gives {name:?} column {column}, but there are {}", inputs.len());
            require!(!std::mem::replace(&mut taken[column], true), "groups", "lists {} twice", inputs[column].label());
        }
    }
    Ok(())
}

fn position(groups: &[Group], column: usize) -> usize {
    groups.iter().position(|group| group.columns.contains(&column)).expect("a partition")
}

fn is_within(link: &Link, group: &Group) -> bool {
    link.columns.iter().all(|column| group.columns.contains(column))
}

/// Puts two columns in one group.
fn merge(groups: &mut Vec<Group>, columns: [usize; 2], reason: String, inputs: &[Input]) {
    let [first, second] = columns.map(|column| position(groups, column));
    if first == second {
        return;
    }
    let other = groups.remove(first.max(second));
    let group = &mut groups[first.min(second)];
    group.columns = group.columns.iter().copied().merge(other.columns).collect();
    group.name = group.columns.iter().map(|&column| &inputs[column].name).join("+");
    group.reason = Some(group.reason.take().into_iter().chain(other.reason).chain([reason]).join("; "));
    group.independent &= other.independent;
}

/// Rows of the table's width in which the given columns follow their own laws independently: a Kronecker sequence,
/// with each column's values moved to evenly spaced quantiles.
fn independent_rows(x: ArrayView2<f64>, inputs: &[Input], conditions: &[Condition], columns: &[usize]) -> Array2<f64> {
    let primes = (2..).filter(|&n: &u32| (2..n).all(|divisor| n % divisor != 0));
    let mut rows = Array2::zeros((JOINT_ROWS, x.ncols()));
    for (&column, prime) in columns.iter().zip(primes) {
        let present = x.rows().into_iter().filter(|&row| is_present(conditions, column, row));
        let sequence = (0..JOINT_ROWS).map(|row| (row as f64 * f64::from(prime).sqrt()).fract()).collect_vec();
        let quantiles = inputs[column].law.quantiles(&present.map(|row| row[column]).collect_vec(), JOINT_ROWS);
        for (cell, rank) in rows.column_mut(column).iter_mut().zip(midranks(sequence.as_slice().into())) {
            *cell = quantiles[(rank * JOINT_ROWS as f64) as usize];
        }
    }
    fill(rows.into(), conditions, |condition, _| condition.stand_in).into_owned()
}

/// The distinct rows, or a sample of many, and their frequencies.
fn tabulate(x: ArrayView2<f64>) -> JointLaw {
    let rows = if count_distinct_rows(x) > JOINT_ROWS { thin(x, JOINT_ROWS) } else { x.to_owned() };
    let (labels, count) = label_distinct(rows.view());
    let examples = class_examples(&labels, count);
    let weights = class_sizes(&labels, count).into_iter().map(|size| size / rows.nrows() as f64);
    JointLaw { rows: rows.select(Axis(0), &examples), weights: weights.collect() }
}

/// An output is a number, new in most runs, that depends on several columns which are unrelated to each other.
fn is_likely_output(column: usize, x: ArrayView2<f64>, inputs: &[Input], links: &[Link]) -> bool {
    let pairs = || links.iter().filter(|link| link.tie != Tie::Linear).map(|link| link.columns);
    let partners =
        pairs().filter(|pair| pair.contains(&column)).flatten().filter(|&other| other != column).collect_vec();
    partners.len() > 1
        && inputs[column].law.levels().is_none()
        && !pairs().any(|pair| pair.iter().all(|member| partners.contains(member)))
        && 10 * count_distinct(x.column(column)) > 9 * x.nrows()
}

/// An input that exists only sometimes always joins its switch. Other dependent columns are grouped unless `declared`
/// groups, or a law that is declared for either of them, say otherwise.
pub(crate) fn partition(
    x: ArrayView2<f64>,
    inputs: &[Input],
    declared: Option<&[Group]>,
    conditions: &[Condition],
) -> Result<Partition> {
    let mut groups = declared.unwrap_or_default().to_vec();
    let alone =
        (0..inputs.len()).filter(|column| !groups.iter().any(|group| group.columns.contains(column))).collect_vec();
    groups.extend(alone.into_iter().map(|column| Group::new(&inputs[column].name, [column])));
    for condition in conditions {
        merge(&mut groups, [condition.switch, condition.column], condition.describe(inputs), inputs);
    }

    let mut links = links(x, inputs);
    let is_conditional = |column: usize| conditions.iter().any(|condition| condition.column == column);
    links.retain(|link| {
        !(link.columns.into_iter().any(is_conditional) && groups.iter().any(|group| is_within(link, group)))
    });
    let has_law = |columns: &[usize]| columns.iter().any(|&column| inputs[column].law.is_declared());
    for link in links.iter().filter(|link| declared.is_none() && link.tie != Tie::InStep) {
        if !link.columns.iter().any(|&column| has_law(&groups[position(&groups, column)].columns)) {
            merge(&mut groups, link.columns, link.describe(inputs), inputs);
        }
    }
    if let Some(name) = groups.iter().map(|group| &group.name).duplicates().next() {
        return Err(crate::error::invalid!("groups", "would give two inputs the name {name:?}; rename one"));
    }
    groups.sort_by_key(|group| group.columns.iter().min().copied());

    for group in &mut groups {
        group.independent |= has_law(&group.columns) && !links.iter().any(|link| is_within(link, group));
    }
    let ignored = ignored_links(&links, &groups);
    let found = groups.iter().filter(|group| group.reason.is_some()).flat_map(|group| group.columns.clone());
    links.retain(|link| !link.columns.into_iter().any(is_conditional));
    let likely_outputs = found.filter(|&column| is_likely_output(column, x, inputs, &links)).collect();

    let variables = groups.into_iter().map(|group| Variable::new(group, x, inputs, conditions)).collect();
    Ok(Partition { variables, ignored, likely_outputs })
}

/// The links between columns that these groups take as independent.
pub(super) fn ignored_links(links: &[Link], groups: &[Group]) -> Vec<Link> {
    let is_honoured = |link: &Link| groups.iter().any(|group| !group.independent && is_within(link, group));
    links.iter().filter(|link| !is_honoured(link)).copied().collect()
}
