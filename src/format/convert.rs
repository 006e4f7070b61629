//! Between the working types and the records of the current format.
//!
//! Every conversion names every field. A change to a working type therefore fails to compile here, and cannot change
//! the file unnoticed.

use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::{damaged, v2 as record};
use crate::{
    GramMatrices, GramOptions, Group, Input, Law, MetaModel, MultiOutputModel, Result,
    analysis::{
        band::{Band, Reach},
        indices::{IndexPosterior, Unlisted, VarianceDraws},
    },
    basis::{Axis, Break, Features, InputFeatures, Polynomials, Scale},
    data::{
        JointLaw, Rule, Variable,
        bounds::Bounds,
        conditions::{Condition, Written},
        coverage::{BlindSpot, Cause},
        outliers::DominantRun,
        places::Places,
        runs::Recurrence,
        standardization::Standardization,
        survey::Survey,
        table::Blanks,
    },
    model::{Accuracy, Layout, Verdict},
    penalized::{Convergence, PenalizedFit, kernel_form::KernelForm},
    surrogate::{
        Member,
        committee::{Committee, Warp, WarpedKernel},
        expansion::{Component, Curve, Expansion, Form, Shape},
        kernel::{Correlation, Embedding, Kernel, Patch, Points, Step},
    },
};

/// A working type that is saved as a record.
pub(super) trait Recorded: Sized {
    type Record;

    fn to_record(&self) -> Self::Record;
    fn from_record(record: Self::Record) -> Result<Self>;
}

/// Types that are their own record.
macro_rules! plain {
    ($($type:ty),+) => {$(
        impl Recorded for $type {
            type Record = Self;

            fn to_record(&self) -> Self {
                self.clone()
            }

            fn from_record(record: Self) -> Result<Self> {
                Ok(record)
            }
        }
    )+};
}
plain!(bool, u32, usize, f64, String, std::ops::Range<usize>, (usize, String), (usize, f64), (usize, f64, f64));

/// A struct whose record has the same name and fields.
macro_rules! fields {
    ($type:ident { $($field:ident),+ }) => {
        impl Recorded for $type {
            type Record = record::$type;

            fn to_record(&self) -> Self::Record {
                record::$type { $($field: self.$field.to_record()),+ }
            }

            fn from_record(record: Self::Record) -> Result<Self> {
                Ok(Self { $($field: Recorded::from_record(record.$field)?),+ })
            }
        }
    };
}

/// An enum whose record has the same variants, with plain content.
macro_rules! variants {
    ($type:ident { $($variant:ident $(($item:ident))? $({ $($field:ident),+ })?),+ }) => {
        impl Recorded for $type {
            type Record = record::$type;

            fn to_record(&self) -> Self::Record {
                match self.clone() {
                    $(Self::$variant $(($item))? $({ $($field),+ })? => record::$type::$variant $(($item))? $({ $($field),+ })?),+
                }
            }

            fn from_record(record: Self::Record) -> Result<Self> {
                Ok(match record {
                    $(record::$type::$variant $(($item))? $({ $($field),+ })? => Self::$variant $(($item))? $({ $($field),+ })?),+
                })
            }
        }
    };
}

fields!(Survey {
    inputs,
    variables,
    unseen_levels,
    constant_inputs,
    ignored_dependence,
    rows,
    dropped_rows,
    recurring,
    held_out_units,
    conditions,
    blanks,
    blind_spots,
    failure_drivers,
    likely_outputs,
    places
});
fields!(Layout { has_names, non_text });
fields!(Places { x, failed });
fields!(Variable { group, joint });
fields!(Input { name, law });
fields!(Group { name, columns, reason, independent });
fields!(Condition { column, switch, off, stand_in, written });
fields!(Blanks { rows, inputs, outputs });
fields!(BlindSpot { columns, share, cause });
fields!(Standardization { offset, scale });
fields!(Axis { scale, intervals, reach, breaks, rule });
fields!(Rule { values, weights });
fields!(Curve { input, start });
fields!(Component { factors, phases, profile });
fields!(Committee { axes, features, runs, kernels, expansion, bounds, spread, jitter });
fields!(Features { inputs });
fields!(InputFeatures { column, scale, polynomials });
fields!(Polynomials { centre, width, coefficients });
fields!(WarpedKernel { weight, warp, kernel });
fields!(Warp { origin, mean, deviation });
fields!(Kernel { embedding, correlation, planes, patches });
fields!(Embedding { scaled, weights, steps });
fields!(Step { offset, height, load });
fields!(Bounds { low, high });
fields!(Band { features, weights, intercept, range, scores, unresolved, reaches });
fields!(Reach { column, scale, span, variance });
fields!(Accuracy { verdict, q2, noise_share, widening, left_out, weights });
fields!(Unlisted { total, shapley });
fields!(DominantRun { row, value, share });
fields!(PenalizedFit { form, term_fits, norm_h, mu, gamma, mu_v, gamma_v, rss, criterion, convergence });
fields!(KernelForm { grams, intercept, support, theta });
fields!(Convergence { iterations, converged, duality_gap, relative_criterion_change, relative_parameter_change });

variants!(Law {
    Observed, Uniform { low, high }, Quantiles(values), Discrete { values, probabilities },
    Categorical { levels, probabilities }
});
variants!(Written { Nan, Filler(filler), Default });
variants!(Cause { Gap { from, to, probability }, FewValues(count), UnseenLevels, OneAtATime, Combinations });
variants!(Scale { Numeric { origin, width, bend }, Levels(positions) });
variants!(Break { Jump { from, to }, Kink { at } });
variants!(Correlation { Smooth, Analytic });
variants!(Verdict { Fitted, Tentative, Constant, Unexplained });

/// Models whose record has these fields, and a survey unless it is that of the model `before`.
macro_rules! model_fields {
    ($($field:ident),+) => {
        impl MetaModel {
            pub(super) fn to_record(&self, before: Option<&Self>) -> record::MetaModel {
                let is_shared = before.is_some_and(|before| Arc::ptr_eq(&before.survey, &self.survey));
                let survey = (!is_shared).then(|| self.survey.to_record());
                record::MetaModel { survey, $($field: self.$field.to_record()),+ }
            }

            pub(super) fn from_record(record: record::MetaModel, before: Option<&Self>) -> Result<Self> {
                let survey = match record.survey {
                    Some(survey) => Recorded::from_record(survey)?,
                    None => before.ok_or_else(|| damaged("it has no inputs"))?.survey.clone(),
                };
                Ok(Self { survey, $($field: Recorded::from_record(record.$field)?),+ })
            }
        }
    };
}
model_fields!(name, standardization, member, bounds, accuracy, band, indices, dominant_runs, fitted_variance, layout);

impl Recorded for MultiOutputModel {
    type Record = Vec<record::MetaModel>;

    fn to_record(&self) -> Self::Record {
        let before = [None].into_iter().chain(self.outputs.iter().map(Some));
        self.outputs.iter().zip(before).map(|(model, before)| model.to_record(before)).collect()
    }

    fn from_record(records: Self::Record) -> Result<Self> {
        let mut outputs = Vec::new();
        for record in records {
            outputs.push(MetaModel::from_record(record, outputs.last())?);
        }
        Ok(Self { outputs })
    }
}

impl Recorded for Member {
    type Record = record::Member;

    fn to_record(&self) -> Self::Record {
        match self {
            Self::Expansion(expansion) => record::Member::Expansion(expansion.to_record()),
            Self::Committee(committee) => record::Member::Committee(Box::new(committee.to_record())),
        }
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        match record {
            record::Member::Expansion(expansion) => Ok(Self::Expansion(Box::new(Recorded::from_record(expansion)?))),
            record::Member::Committee(committee) => {
                let mut committee = Committee::from_record(*committee)?;
                if !committee.is_sound() {
                    return Err(damaged("its parts do not agree"));
                }
                committee.place_kernels();
                Ok(Self::Committee(Box::new(committee)))
            }
        }
    }
}

impl Recorded for Patch {
    type Record = record::Patch;

    fn to_record(&self) -> Self::Record {
        // The centres follow from the runs.
        let Self { runs, coefficients, centres: _ } = self;
        record::Patch { runs: runs.clone(), coefficients: coefficients.to_record() }
    }

    fn from_record(record::Patch { runs, coefficients }: Self::Record) -> Result<Self> {
        Ok(Self { runs, coefficients: Recorded::from_record(coefficients)?, centres: Points::default() })
    }
}

impl Recorded for (f64, Expansion) {
    type Record = (f64, record::Expansion);

    fn to_record(&self) -> Self::Record {
        (self.0, self.1.to_record())
    }

    fn from_record((weight, expansion): Self::Record) -> Result<Self> {
        Ok((weight, Recorded::from_record(expansion)?))
    }
}

impl Recorded for Expansion {
    type Record = record::Expansion;

    fn to_record(&self) -> Self::Record {
        // A model's expansion has no span: that serves only its indices, which are saved.
        let Self { axes, form, parameters, deviations, span: _ } = self;
        let form = record::Form {
            axes: axes.to_record(),
            shapes: form.shapes.to_record(),
            products: form.products.to_record(),
            mains: form.mains.to_record(),
            components: form.components.to_record(),
        };
        record::Expansion { form, parameters: parameters.clone(), deviations: deviations.to_record() }
    }

    fn from_record(record::Expansion { form, parameters, deviations }: Self::Record) -> Result<Self> {
        Ok(Self {
            axes: Recorded::from_record(form.axes)?,
            form: Form {
                shapes: Recorded::from_record(form.shapes)?,
                products: Recorded::from_record(form.products)?,
                mains: Recorded::from_record(form.mains)?,
                components: Recorded::from_record(form.components)?,
            },
            parameters,
            deviations: Recorded::from_record(deviations)?,
            span: Vec::new(),
        })
    }
}

impl Recorded for IndexPosterior {
    type Record = record::Indices;

    fn to_record(&self) -> Self::Record {
        record::Indices {
            terms: self.terms.clone(),
            unlisted: self.unlisted.to_record(),
            first: self.draws.first.to_record(),
            total: self.draws.total.to_record(),
            whole: self.draws.whole.to_record(),
            resolution: self.resolution,
        }
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        let draws = VarianceDraws {
            first: Recorded::from_record(record.first)?,
            total: Recorded::from_record(record.total)?,
            whole: Recorded::from_record(record.whole)?,
        };
        let unlisted = Recorded::from_record(record.unlisted)?;
        Ok(Self { terms: record.terms, unlisted, draws, resolution: record.resolution })
    }
}

impl Recorded for GramMatrices {
    type Record = record::Grams;

    fn to_record(&self) -> Self::Record {
        record::Grams {
            x: self.x().to_owned().to_record(),
            kernel: self.kernel().name().to_owned(),
            max_order: self.max_order(),
            input_names: self.input_names().to_vec(),
        }
    }

    fn from_record(record::Grams { x, kernel, max_order, input_names }: Self::Record) -> Result<Self> {
        let x = Array2::from_record(x)?;
        let kernel = kernel.parse().map_err(damaged)?;
        let options = GramOptions { kernel, max_order: Some(max_order), input_names: Some(input_names) };
        Self::new(x.view(), options).map_err(damaged)
    }
}

impl Recorded for Shape {
    type Record = (usize, usize);

    fn to_record(&self) -> Self::Record {
        (self.input, self.number)
    }

    fn from_record((input, number): Self::Record) -> Result<Self> {
        Ok(Self { input, number })
    }
}

impl Recorded for Recurrence {
    type Record = (usize, usize);

    fn to_record(&self) -> Self::Record {
        (self.input, self.scenarios)
    }

    fn from_record((input, scenarios): Self::Record) -> Result<Self> {
        Ok(Self { input, scenarios })
    }
}

impl Recorded for JointLaw {
    type Record = (record::Matrix, Vec<f64>);

    fn to_record(&self) -> Self::Record {
        (self.rows.to_record(), self.weights.clone())
    }

    fn from_record((rows, weights): Self::Record) -> Result<Self> {
        Ok(Self { rows: Recorded::from_record(rows)?, weights })
    }
}

impl Recorded for Array1<f64> {
    type Record = record::Vector;

    fn to_record(&self) -> Self::Record {
        record::Array { v: 1, dim: [self.len()], data: self.to_vec() }
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        Self::from_shape_vec(record.dim, record.data).map_err(damaged)
    }
}

impl<T: Copy> Recorded for Array2<T> {
    type Record = record::Matrix<T>;

    fn to_record(&self) -> Self::Record {
        record::Array { v: 1, dim: self.dim().into(), data: self.flatten().to_vec() }
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        Self::from_shape_vec(record.dim, record.data).map_err(damaged)
    }
}

impl<T: Recorded> Recorded for Vec<T> {
    type Record = Vec<T::Record>;

    fn to_record(&self) -> Self::Record {
        self.iter().map(T::to_record).collect()
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        record.into_iter().map(T::from_record).collect()
    }
}

impl<T: Recorded> Recorded for Option<T> {
    type Record = Option<T::Record>;

    fn to_record(&self) -> Self::Record {
        self.as_ref().map(T::to_record)
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        record.map(T::from_record).transpose()
    }
}

impl<T: Recorded> Recorded for Arc<T> {
    type Record = T::Record;

    fn to_record(&self) -> Self::Record {
        T::to_record(self)
    }

    fn from_record(record: Self::Record) -> Result<Self> {
        T::from_record(record).map(Self::new)
    }
}
