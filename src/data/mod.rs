//! The table of runs: the inputs' laws, failed and repeated rows, dependence, groups and blind spots.
//!
//! An *input* is a column. A *variable* is what gets an index: one input, or a group of them. A *unit* is a set of rows
//! that are left out together.

pub(crate) mod bounds;
pub(crate) mod conditions;
pub(crate) mod coverage;
mod dependence;
pub(crate) mod failures;
mod groups;
mod law;
pub(crate) mod normal;
pub(crate) mod outliers;
pub(crate) mod places;
pub(crate) mod rows;
pub(crate) mod runs;
pub(crate) mod standardization;
pub(crate) mod survey;
pub(crate) mod table;
mod what_if;

pub use groups::Group;
pub(crate) use groups::{JointLaw, Partition, Variable, partition};
pub(crate) use law::Rule;
pub use law::{Input, Law};

/// The inputs of a term, ascending and counted from zero.
pub type Term = Vec<usize>;

/// Up to this many distinct values are taken for the levels of a factor, and more for a sample of a continuous
/// quantity. It is enough for the months of a year or the hours of a day.
const MAX_FACTOR_LEVELS: usize = 24;
/// The chance that a check finds a condition, a dependence or a blind spot in a table of independent random runs. It is
/// small because a finding changes the groups or widens the intervals without being asked for.
const FALSE_ALARM: f64 = 0.001;
