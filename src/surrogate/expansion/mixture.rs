//! The weighted sum of expansions that have the same axes and the same leading shapes.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array2;

use super::{Component, Curve, Expansion, Form};

/// A parameter of one of the summands, times a factor.
#[derive(Clone, Copy)]
struct Source {
    summand: usize,
    parameter: usize,
    factor: f64,
}

/// For each of the sum's parameters, what adds up to it.
#[derive(Default)]
struct Recipe(Vec<Vec<Source>>);

impl Recipe {
    /// Appends `length` parameters, which run in step with those from each of `starts` on. Returns the first one.
    fn append(&mut self, starts: &[Source], length: usize) -> usize {
        for offset in 0..length {
            self.0.push(starts.iter().map(|start| Source { parameter: start.parameter + offset, ..*start }).collect());
        }
        self.0.len() - length
    }

    /// A component is linear in its profile alone, so that takes the weight.
    fn append_component(&mut self, summand: usize, weight: f64, form: &Form, component: &Component) -> Component {
        let mut copy = |curve: &Curve| {
            let source = Source { summand, parameter: curve.start, factor: 1.0 };
            Curve { input: curve.input, start: self.append(&[source], form.curve_size(curve.input)) }
        };
        let factors = component.factors.iter().map(&mut copy).collect();
        let phases = component.phases.iter().map(&mut copy).collect();
        let length = component.profile.len();
        let start = self.append(&[Source { summand, parameter: component.profile.start, factor: weight }], length);
        Component { factors, phases, profile: start..start + length }
    }

    fn sum(&self, parameter: usize, value: impl Fn(&Source) -> f64) -> f64 {
        self.0[parameter].iter().map(|source| source.factor * value(source)).sum()
    }
}

impl Expansion {
    /// `summands` come with their weights.
    pub(crate) fn mix(summands: &[(Self, f64)]) -> Self {
        let first = &summands[0].0;
        let mut intercepts = Vec::new();
        let mut products = BTreeMap::<_, Vec<_>>::new();
        let mut mains = BTreeMap::<_, Vec<_>>::new();
        for (summand, (Self { form, .. }, weight)) in summands.iter().enumerate() {
            let source = |parameter| Source { summand, parameter, factor: *weight };
            intercepts.push(source(Form::INTERCEPT));
            for (product, parameter) in form.products.iter().zip(form.product_parameters()) {
                products.entry(product.clone()).or_default().push(source(parameter));
            }
            for curve in &form.mains {
                mains.entry(curve.input).or_default().push(source(curve.start));
            }
        }

        let mut recipe = Recipe::default();
        for sources in [&intercepts].into_iter().chain(products.values()) {
            recipe.append(sources, 1);
        }
        let main =
            |(input, starts): (usize, Vec<_>)| Curve { input, start: recipe.append(&starts, first.axes[input].size()) };
        let mains = mains.into_iter().map(main).collect();
        let mut components = Vec::new();
        for (summand, (Self { form, .. }, weight)) in summands.iter().enumerate() {
            components.extend(form.components.iter().map(|own| recipe.append_component(summand, *weight, form, own)));
        }
        let most_shapes = |input: usize| {
            summands.iter().map(|(summand, _)| &summand.form.shapes[input]).max_by_key(|shapes| shapes.nrows()).cloned()
        };
        let shapes = (0..first.axes.len()).filter_map(most_shapes).collect();

        let of = |source: &Source| &summands[source.summand].0;
        let mean = |parameter| recipe.sum(parameter, |source| of(source).parameters[source.parameter]);
        let deviation = |(draw, parameter)| {
            recipe.sum(parameter, |source| of(source).deviations[[draw, source.parameter]].into()) as f32
        };
        Self {
            axes: first.axes.clone(),
            form: Form { shapes, products: products.into_keys().collect(), mains, components },
            parameters: (0..recipe.0.len()).map(mean).collect_vec(),
            deviations: Array2::from_shape_fn((first.deviations.nrows(), recipe.0.len()), deviation),
            span: Vec::new(),
        }
    }
}
