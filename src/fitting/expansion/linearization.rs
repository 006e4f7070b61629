//! The linear regression that stands for a state near its present coefficients.

use itertools::{Itertools, izip};
use ndarray::Array2;
use rayon::prelude::*;

use super::{
    regression::{DesignMatrix, NormalEquations, System},
    selection::Coefficient,
    state::{Role, Snapshot, State},
    workspace::Workspace,
};
use crate::{
    Monitor, Result,
    basis::Locations,
    linalg::{combine, multiply},
    surrogate::expansion::{Form, Partials, harmonics},
};

/// Rows whose features are held at a time.
const HELD_ROWS: usize = 1024;
/// Normal equations are summed in up to so many parts, which together hold up to so many values.
const MAX_PARTS: usize = 32;
const MAX_PART_VALUES: usize = 1 << 24;

/// The derivative of f in the value of each block's function.
pub(super) struct Multipliers<'a> {
    form: &'a Form,
    components: Vec<Partials>,
}

impl<'a> Multipliers<'a> {
    pub(super) fn new(Snapshot { form, parameters, .. }: &'a Snapshot, at: &Locations) -> Self {
        Self { form, components: form.components.iter().map(|component| component.partials(parameters, at)).collect() }
    }

    /// `None` outside the components, where it is 1.
    pub(super) fn of(&self, role: Role) -> Option<&[f64]> {
        match role {
            Role::Intercept | Role::Products | Role::Main { .. } => None,
            Role::Profile { component } => Some(&self.components[component].amplitude),
            Role::Phase { component, .. } => Some(&self.components[component].in_phase),
            Role::Factor { component, input } => {
                let position = self.form.components[component].factors.iter().position(|factor| factor.input == input);
                Some(&self.components[component].in_factors[position.expect("every factor is in the form")])
            }
        }
    }

    /// For each component, the functions of its profile × points.
    fn profile_tables(&self) -> Vec<Array2<f64>> {
        let mut tables = Vec::new();
        for (component, Partials { phase, .. }) in self.form.components.iter().zip(&self.components) {
            let mut table = Array2::ones((component.profile.len(), phase.len()));
            for (point, &phase) in phase.iter().enumerate() {
                harmonics(phase, component.profile.len() / 2, |k, cosine, sine| {
                    table[[2 * k - 1, point]] = cosine;
                    table[[2 * k, point]] = sine;
                });
            }
            tables.push(table);
        }
        tables
    }
}

pub(super) struct Linearization<'a> {
    space: &'a Workspace,
    pub(super) snapshot: Snapshot,
    pub(super) columns: Vec<Coefficient>,
    /// One for each column.
    roles: Vec<Role>,
    /// How many of the leading columns are outside the components.
    pub(super) outer_columns: usize,
    /// The present value of each column that belongs to a component, and zero for the others.
    pub(super) origin: Vec<f64>,
}

impl<'a> Linearization<'a> {
    /// The state must have been restricted to these columns.
    pub(super) fn new(space: &'a Workspace, state: &State, columns: Vec<Coefficient>) -> Self {
        let roles = columns.iter().map(|column| state.blocks[column.block].role).collect_vec();
        let outer_columns = roles.partition_point(|role| role.component().is_none());
        let mut origin = columns.iter().map(|column| state.blocks[column.block].values[column.index]).collect_vec();
        origin[..outer_columns].fill(0.0);
        Self { space, snapshot: Snapshot::new(state, &space.basis), columns, roles, outer_columns, origin }
    }

    pub(super) fn locate(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> Locations<'a> {
        self.space.sample.locate(rows, &self.space.basis.inputs())
    }

    /// Columns × points: the derivatives of f in each column's coefficient.
    fn features(&self, at: &Locations) -> Array2<f64> {
        let form = &self.snapshot.form;
        let multipliers = Multipliers::new(&self.snapshot, at);
        let profiles = multipliers.profile_tables();
        let shapes = form.shape_tables(at);
        let mut products = form.products.iter();
        let mut features = Array2::ones((self.columns.len(), at.count));
        for (column, &role, mut feature) in izip!(&self.columns, &self.roles, features.rows_mut()) {
            let values = feature.as_slice_mut().expect("row-major");
            match role {
                Role::Intercept => {}
                Role::Products => shapes.fill(products.next().expect("one product a column"), values),
                Role::Profile { component } => {
                    values.copy_from_slice(profiles[component].row(column.index).to_slice().expect("row-major"));
                }
                Role::Main { input } | Role::Factor { input, .. } | Role::Phase { input, .. } => {
                    let atom = self.space.basis.dictionary(input).atom(column.index);
                    for (value, own) in values.iter_mut().zip(at.values(input, atom)) {
                        *value = own;
                    }
                }
            }
            if let Some(multiplier) = multipliers.of(role) {
                multiply(values, multiplier.iter().copied());
            }
        }
        features
    }

    /// The features at some rows, and their response less what the components' curvature adds.
    pub(super) fn design(&self, rows: impl ExactSizeIterator<Item = usize> + Clone) -> DesignMatrix {
        let at = self.locate(rows.clone());
        let features = self.features(&at);
        let components = self.snapshot.form.component_values(&self.snapshot.parameters, &at);
        let tangent = combine(features.view(), &self.origin);
        let response =
            izip!(rows, components, tangent).map(|(row, exact, tangent)| self.space.sample.y[row] - exact + tangent);
        DesignMatrix { features, response: response.collect() }
    }

    /// The regression on the leading rows, on whichever side is cheaper.
    pub(super) fn system(&self, rows: usize, monitor: &Monitor) -> Result<System> {
        let columns = self.columns.len();
        if 4 * columns >= 3 * rows {
            return Ok(System::Dual(self.design(0..rows)));
        }
        let first_batch = self.design(0..rows.min(HELD_ROWS));
        let of_batch = |start: usize| {
            monitor.check()?;
            Ok(match start {
                0 => NormalEquations::new(&first_batch),
                _ => NormalEquations::new(&self.design(start..rows.min(start + HELD_ROWS))),
            })
        };
        // The number of parts depends on the sizes alone.
        let parts = (rows / (2 * HELD_ROWS)).min(MAX_PART_VALUES / (columns * columns)).clamp(1, MAX_PARTS);
        let of_part = |part: usize| {
            let batches = (part * HELD_ROWS..rows).step_by(parts * HELD_ROWS).map(of_batch);
            batches.process_results(|batches| batches.reduce(NormalEquations::merge))
        };
        let sums: Vec<_> = (0..parts).into_par_iter().map(of_part).collect::<Result<_>>()?;
        let equations = sums.into_iter().flatten().reduce(NormalEquations::merge).expect("at least one row");
        Ok(System::Primal { equations, first_batch })
    }
}
