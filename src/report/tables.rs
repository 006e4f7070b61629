//! The tables of indices. Summaries and `Display` align their cells, and notebooks set them in HTML.

use std::fmt;

use itertools::Itertools;

use crate::SobolIndices;

/// The last digit that is printed. Smaller indices get no line.
pub(super) const NEGLIGIBLE: f64 = 0.001;
/// Interactions are listed down to this index.
pub(super) const LEAST_INTERACTION: f64 = 0.005;
const MAX_INTERACTIONS: usize = 8;

pub(crate) struct Cells {
    pub(crate) header: Vec<String>,
    pub(crate) rows: Vec<Vec<String>>,
}

impl Cells {
    pub(super) fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|&title| title.to_owned()).collect(), rows: Vec::new() }
    }

    fn add_column(&mut self, title: &str, cells: impl Iterator<Item = String>) {
        self.header.push(title.to_owned());
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }
}

/// In aligned columns.
impl fmt::Display for Cells {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| lines().map(|line| line[column].chars().count()).max().unwrap_or(0);
        let widths = (0..self.header.len()).map(width).collect_vec();
        let align = |line: &Vec<String>| {
            let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.chars().count());
            line.iter().zip(&widths).map(pad).join("  ").trim_end().to_owned()
        };
        formatter.write_str(&lines().map(align).join("\n"))
    }
}

impl SobolIndices {
    /// Positions in `names`, largest total first.
    pub(crate) fn ranking(&self) -> Vec<usize> {
        (0..self.names.len()).sorted_by(|&a, &b| self.total[b].total_cmp(&self.total[a])).collect()
    }

    /// A row for each of the `shown` variables, with the intervals if there are any.
    pub(crate) fn table(&self, labels: &[String], shown: &[usize]) -> Cells {
        let mut cells = Cells::new(&["input"]);
        cells.rows = shown.iter().map(|&variable| vec![labels[variable].clone()]).collect();
        let percent = (1e8 * self.level.unwrap_or_default()).round() / 1e6;
        let columns = [
            ("first", &self.first, &self.first_interval),
            ("total", &self.total, &self.total_interval),
            ("Shapley", &self.shapley, &None),
        ];
        for (title, values, ends) in columns {
            cells.add_column(title, shown.iter().map(|&variable| format!("{:.3}", values[variable])));
            if let Some(ends) = ends {
                let interval = |&variable: &usize| format!("{:.3} – {:.3}", ends[[variable, 0]], ends[[variable, 1]]);
                cells.add_column(&format!("{percent}% interval"), shown.iter().map(interval));
            }
        }
        cells
    }

    /// The share of all interactions together. The Shapley values count terms that are too many to list as well.
    pub(super) fn interaction_share(&self) -> f64 {
        (self.shapley.sum() - self.first.sum()).max(0.0)
    }

    /// The largest interactions, and what all others hold. `None` if none is worth listing.
    pub(crate) fn interaction_table(&self, labels: &[String]) -> Option<Cells> {
        let largest = self.terms.iter().filter(|(term, index)| term.len() > 1 && *index >= LEAST_INTERACTION);
        let mut cells = Cells::new(&["interaction", "index"]);
        let mut others = self.interaction_share();
        for (term, index) in largest.take(MAX_INTERACTIONS) {
            cells.rows.push(vec![term.iter().map(|&variable| &labels[variable]).join(" : "), format!("{index:.3}")]);
            others -= index;
        }
        if cells.rows.is_empty() {
            return None;
        }
        if others >= NEGLIGIBLE {
            cells.rows.push(vec!["all others".to_owned(), format!("{others:.3}")]);
        }
        Some(cells)
    }
}

/// Every input's indices, largest total first.
impl fmt::Display for SobolIndices {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let estimates = Self { first_interval: None, total_interval: None, ..self.clone() };
        estimates.table(&self.names, &self.ranking()).fmt(formatter)
    }
}
