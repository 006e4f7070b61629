//! The partition of the columns into *units* that are independent of each other: single inputs and groups.

use itertools::Itertools;
use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::{Input, dependence::links, rows::label_distinct};
use crate::{Result, error::require};

/// The most rows that stand for a group's joint law, or that are tested for dependence.
const SAMPLED_ROWS: usize = 4096;

/// Columns that count as one input, under their joint distribution in the table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// How results refer to it.
    pub name: String,
    /// Positions among the inputs.
    pub columns: Vec<usize>,
    /// The dependence that was found. `None` if the group was declared.
    pub reason: Option<String>,
}

impl Group {
    /// A declared group.
    pub fn new(name: impl Into<String>, columns: impl Into<Vec<usize>>) -> Self {
        Self { name: name.into(), columns: columns.into(), reason: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unit {
    pub(crate) group: Group,
    /// For more than one column, their distinct rows and those rows' frequencies.
    pub(crate) joint: Option<(Array2<f64>, Vec<f64>)>,
}

/// Rows evenly spaced in lexicographic order, so that their order in the table does not matter.
fn thin(x: ArrayView2<f64>) -> Array2<f64> {
    let (labels, count) = (label_distinct(x).0, x.nrows().min(SAMPLED_ROWS));
    let order = (0..x.nrows()).sorted_by_key(|&row| labels[row]).collect_vec();
    x.select(Axis(0), &(0..count).map(|k| order[(2 * k + 1) * x.nrows() / (2 * count)]).collect_vec())
}

fn joint_law(x: ArrayView2<f64>) -> (Array2<f64>, Vec<f64>) {
    let rows = if label_distinct(x).1 > SAMPLED_ROWS { thin(x) } else { x.to_owned() };
    let (labels, count) = label_distinct(rows.view());
    let (mut examples, mut weights) = (vec![0; count], vec![0.0; count]);
    for (row, label) in labels.into_iter().enumerate() {
        (examples[label], weights[label]) = (row, weights[label] + 1.0 / rows.nrows() as f64);
    }
    (rows.select(Axis(0), &examples), weights)
}

fn check(groups: &[Group], inputs: &[Input]) -> Result<()> {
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

/// The units in the order of their first columns, and a description of any dependence between them.
/// Without `declared` groups, dependent columns are grouped and none is left.
pub(crate) fn partition(
    x: ArrayView2<f64>,
    inputs: &[Input],
    declared: Option<&[Group]>,
) -> Result<(Vec<Unit>, Vec<String>)> {
    let mut groups = declared.unwrap_or_default().to_vec();
    check(&groups, inputs)?;
    let alone =
        (0..inputs.len()).filter(|column| !groups.iter().any(|group| group.columns.contains(column))).collect_vec();
    groups.extend(alone.into_iter().map(|column| Group::new(&inputs[column].name, [column])));
    let mut ignored = Vec::new();
    for (a, b, reason) in links(thin(x).view(), inputs) {
        let [first, second] =
            [a, b].map(|column| groups.iter().position(|group| group.columns.contains(&column)).expect("a partition"));
        let reason = format!("{} and {}: {reason}", inputs[a].name, inputs[b].name);
        if first != second && declared.is_some() {
            ignored.push(reason);
        } else if first != second {
            let (other, group) = (groups.remove(first.max(second)), &mut groups[first.min(second)]);
            group.columns = group.columns.iter().copied().merge(other.columns).collect();
            group.name = group.columns.iter().map(|&column| &inputs[column].name).join("+");
            group.reason = Some(group.reason.take().into_iter().chain(other.reason).chain([reason]).join("; "));
        }
    }
    let repeated = groups.iter().map(|group| &group.name).duplicates().next();
    require!(
        repeated.is_none(),
        "groups",
        "would give two inputs the name {:?}; rename one",
        repeated.expect("just seen")
    );
    groups.sort_by_key(|group| group.columns.iter().min().copied());
    let unit = |group: Group| Unit {
        joint: (group.columns.len() > 1).then(|| joint_law(x.select(Axis(1), &group.columns).view())),
        group,
    };
    Ok((groups.into_iter().map(unit).collect(), ignored))
}
