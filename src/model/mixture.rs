//! The weighted sum of expansions that have the same axes and the same leading shapes.

use std::collections::BTreeMap;

use itertools::Itertools;
use ndarray::Array2;

use super::expansion::{Component, Curve, Expansion, Form};

/// For each of the sum's parameters, the member, parameter and factor of each contribution.
type Sources = Vec<Vec<(usize, usize, f64)>>;

impl Expansion {
    pub(crate) fn mix(members: &[(Self, f64)]) -> Self {
        let forms = || members.iter().map(|(expansion, weight)| (&expansion.form, *weight)).enumerate();
        let axes = members[0].0.form.axes.clone();
        let longest = |input: usize| {
            forms().map(|(_, (form, _))| &form.shapes[input]).max_by_key(|shapes| shapes.nrows()).cloned()
        };
        let shapes = (0..axes.len()).filter_map(longest).collect();
        let (mut products, mut mains) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (member, (form, weight)) in forms() {
            form.products
                .iter()
                .zip(1..)
                .for_each(|(product, k)| products.entry(product.clone()).or_default().push((member, k, weight)));
            form.mains
                .iter()
                .for_each(|curve| mains.entry(curve.input).or_default().push((member, curve.start, weight)));
        }
        let mut sources: Sources = vec![forms().map(|(member, (_, weight))| (member, 0, weight)).collect()];
        sources.extend(products.values().cloned());
        let mut append = |starts: &[(usize, usize, f64)], length: usize| {
            sources.extend(
                (0..length)
                    .map(|k| starts.iter().map(|&(member, start, factor)| (member, start + k, factor)).collect()),
            );
            sources.len() - length
        };
        let mains = mains
            .into_iter()
            .map(|(input, starts)| Curve { input, start: append(&starts, axes[input].size()) })
            .collect();
        let mut components = Vec::new();
        for (member, (form, weight)) in forms() {
            for part in &form.components {
                let mut copy = |curve: &Curve| Curve {
                    start: append(&[(member, curve.start, 1.0)], axes[curve.input].size()),
                    ..*curve
                };
                let (factors, phases) =
                    (part.factors.iter().map(&mut copy).collect(), part.phases.iter().map(&mut copy).collect());
                let start = append(&[(member, part.profile.start, weight)], part.profile.len());
                components.push(Component { factors, phases, profile: start..start + part.profile.len() });
            }
        }
        let sum = |k: usize, value: &dyn Fn(&Self, usize) -> f64| -> f64 {
            sources[k].iter().map(|&(member, parameter, factor)| factor * value(&members[member].0, parameter)).sum()
        };
        let deviation = |(draw, k)| sum(k, &|member, parameter| member.deviations[[draw, parameter]].into()) as f32;
        Self {
            parameters: (0..sources.len())
                .map(|k| sum(k, &|member, parameter| member.parameters[parameter]))
                .collect_vec(),
            deviations: Array2::from_shape_fn((members[0].0.deviations.nrows(), sources.len()), deviation),
            form: Form { axes, shapes, products: products.into_keys().collect(), mains, components },
        }
    }
}
