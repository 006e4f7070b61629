//! The crate's error type, and the checks that entry points share.

use ndarray::{ArrayView1, ArrayView2};

/// A result whose error is this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. Rows and columns are counted from zero.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument has a value or a shape that cannot be used.
    #[error("{argument} {problem}")]
    Invalid {
        /// The argument, or the column, at fault.
        argument: String,
        /// What is wrong with it, with the value.
        problem: String,
    },
    /// The job is past one of the stated size limits.
    #[error("{what}: {needed} needed, but the limit is {limit}; {remedy}")]
    TooLarge {
        /// The quantity that is limited.
        what: &'static str,
        /// How much of it the job needs.
        needed: u128,
        /// How much of it is allowed.
        limit: u128,
        /// How to make the job smaller.
        remedy: &'static str,
    },
    /// A matrix decomposition broke down.
    #[error("the {0} did not converge")]
    Numerical(&'static str),
    /// The [`Monitor`](crate::Monitor) asked to stop.
    #[error("cancelled")]
    Cancelled,
    /// Bytes that were to hold a saved model do not.
    #[error("cannot load the model: {0}")]
    Format(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// An [`Error::Invalid`] from the argument's name and a format string.
macro_rules! invalid {
    ($argument:expr, $($problem:tt)+) => {
        $crate::Error::Invalid { argument: $argument.to_string(), problem: format!($($problem)+) }
    };
}

/// Returns an [`Error::Invalid`] unless the condition holds. NaN fails every comparison, so state
/// what is wanted and not what is forbidden.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($error)+));
        }
    };
}
pub(crate) use {invalid, require};

/// The largest magnitude whose sums of squares are safely finite.
pub(crate) const MAX_MAGNITUDE: f64 = 1e140;

pub(crate) fn check_limit(what: &'static str, needed: u128, limit: usize, remedy: &'static str) -> Result<()> {
    let limit = limit as u128;
    if needed > limit {
        return Err(Error::TooLarge { what, needed, limit, remedy });
    }
    Ok(())
}

/// Checks that a response has one usable value for each row of its table.
pub(crate) fn check_response(argument: &str, y: ArrayView1<f64>, rows: usize) -> Result<()> {
    require!(y.len() == rows, argument, "has {} values, but there are {rows} rows of inputs", y.len());
    for (row, value) in y.iter().enumerate() {
        require!(
            value.is_finite(),
            argument,
            "is {value} in row {row}; every value must be finite, not NaN or infinity"
        );
        require!(
            value.abs() <= MAX_MAGNITUDE,
            argument,
            "is {value:e} in row {row}; rescale it to under {MAX_MAGNITUDE:e}"
        );
    }
    Ok(())
}

/// Checks that a table has one column for each name, and only finite values.
pub(crate) fn check_table(x: ArrayView2<f64>, names: &[String]) -> Result<()> {
    require!(x.ncols() == names.len(), "X", "has {} columns, but the model has {} inputs", x.ncols(), names.len());
    match x.indexed_iter().find(|(_, value)| !value.is_finite()) {
        Some(((row, column), value)) => Err(invalid!(
            "X",
            "is {value} in row {row}, column {column} ({}); every value must be finite, not NaN or infinity",
            names[column]
        )),
        None => Ok(()),
    }
}

/// The given column names once they are known to be distinct, or else `x1`, `x2`, ….
pub(crate) fn column_names(given: Option<Vec<String>>, columns: usize) -> Result<Vec<String>> {
    use itertools::Itertools;
    let names = given.unwrap_or_else(|| (1..=columns).map(|column| format!("x{column}")).collect());
    require!(names.len() == columns, "names", "has {} entries, but there are {columns} columns", names.len());
    match names.iter().duplicates().next() {
        Some(name) => Err(invalid!("X", "has more than one column named {name:?}; give each its own name")),
        None => Ok(names),
    }
}

/// The first few of some items, and how many more there are.
pub(crate) fn list<T: std::fmt::Display>(items: &[T], shown: usize) -> String {
    let more = if items.len() > shown { format!(" and {} more", items.len() - shown) } else { String::new() };
    itertools::join(items.iter().take(shown), ", ") + &more
}

/// A number in full, with an exponent where plain digits would run on.
pub(crate) fn show(value: f64) -> String {
    if value == 0.0 || (1e-5..1e12).contains(&value.abs()) { format!("{value}") } else { format!("{value:e}") }
}
