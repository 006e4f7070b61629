//! Starting points for one more component, read off the interactions that a fit has found.
//!
//! Simulators are often products of one-input factors, or a function of a sum. Such a part costs a
//! few curves, where its Hoeffding terms would each have to be learned apart.

use itertools::Itertools;
use ndarray::{Array2, Axis, aview_mut1};

use super::{
    ascent::Ascent,
    pool::{OrderLimit, term_of},
    state::{Block, PRODUCTS, Role, State},
};
use crate::{
    Result,
    linalg::{dot, eigh, gram},
    model::expansion::{Form, Points},
};

/// The angle that a new component's phase spans over the runs. The rest of the period lets the profile return.
const PHASE_SPAN: f64 = 2.4;
const PROBE_ROWS: usize = 256;

/// An input, and a centred function of it in the raw basis.
type Shape = (usize, Vec<f64>);

pub(super) struct Proposer<'a> {
    ascent: Ascent<'a>,
    state: &'a State,
    limit: &'a OrderLimit,
    /// The interactions alone.
    form: Form,
    parameters: Vec<f64>,
    points: Points,
    mains: Vec<Shape>,
    /// The variance that the interactions hold.
    energy: f64,
}

impl<'a> Proposer<'a> {
    pub(super) fn new(ascent: Ascent<'a>, state: &'a State, limit: &'a OrderLimit) -> Self {
        let layout = state.layout(ascent.basis, &state.live_products());
        let (parameters, mut form) = (layout.parameters_of(ascent.basis, state), layout.form);
        let raw = |input: usize, start: usize| parameters[start..][..form.axes[input].size()].to_vec();
        let mains = form.mains.iter().map(|curve| (curve.input, raw(curve.input, curve.start))).collect();
        (form.mains, form.components) = (Vec::new(), Vec::new());
        form.trim_shapes(&[]);
        let points = ascent.sample.points(0..ascent.rows.min(PROBE_ROWS), &vec![true; form.axes.len()]);
        let energy = dot(&state.blocks[PRODUCTS].values, &state.blocks[PRODUCTS].values);
        Self { ascent, state, limit, form, parameters, points, mains, energy }
    }

    /// States with one more component, or a freer last one, and with their products switched off.
    pub(super) fn proposals(&self) -> Result<Vec<State>> {
        let ridges = [self.ridge(self.mains.clone()), self.ridge(self.steepest_direction()?)];
        let products = [self.product_of_mains(), self.product_of_leading_term(), self.modulated_ridge()];
        Ok(products.into_iter().chain(ridges).flatten().collect())
    }

    fn variance(&self, (input, function): &Shape) -> f64 {
        self.ascent.basis.dictionary(*input).inner(function, function)
    }

    fn trace(&self, (input, function): &Shape) -> Vec<f64> {
        self.points.stencils[*input].iter().map(|at| self.form.axes[*input].value(function, at)).collect()
    }

    /// The state to add a component to, and the inputs that the component may take, those of `shapes` first.
    fn open(&self, shapes: &[Shape]) -> (State, Vec<usize>) {
        let mut state = self.state.clone();
        state.uses_products = false;
        state.noise = state.surprise + 0.1 * self.energy;
        state.surprise = state.noise;
        let mut inputs = Vec::new();
        let leading =
            shapes.iter().sorted_by(|a, b| self.variance(b).total_cmp(&self.variance(a))).map(|shape| shape.0);
        for input in leading.chain(self.ascent.basis.inputs()).unique() {
            if self.limit.allows(inputs.iter().copied().chain([input])) {
                inputs.push(input);
            }
        }
        (state, inputs)
    }

    /// Each input's curve is its shape, if it has one, plus a constant.
    fn add_curves(&self, state: &mut State, roles: impl Iterator<Item = Role>, shapes: &[Shape], constant: f64) {
        let strongest = shapes.iter().map(|shape| self.variance(shape)).reduce(f64::max).unwrap_or(1.0);
        for role in roles {
            let shape = shapes.iter().find(|shape| Some(shape.0) == role.input());
            let (dictionary, variance) =
                (self.ascent.basis.dictionary(role.input().expect("a curve")), shape.map(|s| self.variance(s)));
            let mut block = Block::new(role, dictionary.prior(variance.unwrap_or(0.0) + 0.01 * strongest, 1.0));
            if let Some((input, function)) = shape {
                block.values = dictionary.express(function, &block.prior);
                // The component should get the first claim on what the main effect held.
                for main in state.blocks.iter_mut().filter(|main| main.role == Role::Main { input: *input }) {
                    main.prior.rescale(0.1);
                }
            }
            block.values[0] = if shape.is_none() && matches!(role, Role::Factor { .. }) { 1.0 } else { constant };
            state.blocks.push(block);
        }
    }

    fn product(&self, shapes: &[Shape], constant: f64, variance: f64) -> State {
        let ((mut state, inputs), part) = (self.open(shapes), self.state.parts());
        state.blocks.push(Block::profile(Role::Profile { part }, variance, false));
        self.add_curves(&mut state, inputs.into_iter().map(|input| Role::Factor { part, input }), shapes, constant);
        state
    }

    /// Π (1 + κ f_a) / κ, with κ such that its pairs match the fit's.
    fn product_of_mains(&self) -> Option<State> {
        let (mut sums, mut pairs) = (vec![0.0; self.points.count], vec![0.0; self.points.count]);
        for main in &self.mains {
            for (value, sum, pair) in itertools::izip!(self.trace(main), &mut sums, &mut pairs) {
                (*pair, *sum) = (*pair + *sum * value, *sum + value);
            }
        }
        let interactions =
            self.form.values(&self.parameters, &self.points).iter().map(|f| f - self.parameters[0]).collect_vec();
        let strength = dot(&pairs, &interactions) / dot(&pairs, &pairs);
        let explained = strength * dot(&pairs, &interactions) / dot(&interactions, &interactions);
        let scaled = |(input, function): &Shape| (*input, function.iter().map(|value| strength * value).collect());
        (explained > 0.1).then(|| {
            let mut state = self.product(&self.mains.iter().map(scaled).collect_vec(), 1.0, strength.powi(-2));
            state.blocks[0].prior.rescale(1.0 + strength.powi(-2));
            state
        })
    }

    /// The best rank-one approximation of the largest interaction, by power iteration.
    fn product_of_leading_term(&self) -> Option<State> {
        let entries = self.form.products.iter().zip(&self.parameters[1..]).sorted_by_key(|entry| term_of(entry.0));
        let terms =
            entries.chunk_by(|entry| term_of(entry.0)).into_iter().map(|(_, term)| term.collect_vec()).collect_vec();
        let energy = |term: &[(_, &f64)]| term.iter().map(|entry| entry.1 * entry.1).sum::<f64>();
        let term = terms.into_iter().max_by(|a, b| energy(a).total_cmp(&energy(b)))?;
        let largest = term.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).filter(|entry| *entry.1 != 0.0)?.0;
        let unit = |&(input, shape): &(usize, usize)| {
            (0..self.form.shapes[input].nrows()).map(|k| f64::from(k == shape)).collect_vec()
        };
        let mut vectors = largest.iter().map(unit).collect_vec();
        for mode in (0..vectors.len()).cycle().take(8 * vectors.len()) {
            let mut next = vec![0.0; vectors[mode].len()];
            for &(product, coefficient) in &term {
                let others = product.iter().zip(&vectors).enumerate().filter(|(other, _)| *other != mode);
                next[product[mode].1] +=
                    coefficient * others.map(|(_, (part, vector))| vector[part.1]).product::<f64>();
            }
            let size = dot(&next, &next).sqrt();
            vectors[mode] = next.into_iter().map(|value| value / size).collect();
        }
        let shape = |(part, vector): (&(usize, usize), Vec<f64>)| {
            (part.0, crate::linalg::combine(self.form.shapes[part.0].view(), &vector))
        };
        Some(self.product(&largest.iter().zip(vectors).map(shape).collect_vec(), 0.0, energy(&term)))
    }

    /// A profile of the sum of the shapes.
    fn ridge(&self, mut shapes: Vec<Shape>) -> Option<State> {
        let ((mut state, inputs), part) = (self.open(&shapes), self.state.parts());
        shapes.retain(|shape| inputs.contains(&shape.0));
        let traces = shapes.iter().map(|shape| self.trace(shape)).collect_vec();
        let (low, high) = (0..self.points.count)
            .map(|point| traces.iter().map(|trace| trace[point]).sum::<f64>())
            .minmax()
            .into_option()?;
        if shapes.len() < 2 || high - low < 1e-9 {
            return None;
        }
        shapes
            .iter_mut()
            .for_each(|shape| aview_mut1(&mut shape.1).mapv_inplace(|value| value * PHASE_SPAN / (high - low)));
        let variance = self.energy + self.mains.iter().map(|main| self.variance(main)).sum::<f64>();
        state.blocks.push(Block::profile(Role::Profile { part }, variance, true));
        self.add_curves(&mut state, inputs.into_iter().map(|input| Role::Phase { part, input }), &shapes, 0.0);
        Some(state)
    }

    /// The linear function along which the interactions vary most.
    fn steepest_direction(&self) -> Result<Vec<Shape>> {
        let numeric = |&input: &usize| self.form.shapes[input].nrows() > 0 && !self.form.axes[input].is_categorical();
        let inputs = (0..self.form.axes.len()).filter(numeric).collect_vec();
        if inputs.len() < 2 {
            return Ok(Vec::new());
        }
        let line = |input: usize| self.ascent.basis.dictionary(input).atoms.row(1).to_vec();
        let mut at = Points { count: self.points.count, stencils: self.points.stencils.clone() };
        let (base, mut slopes) = (self.form.values(&self.parameters, &at), Array2::zeros((inputs.len(), at.count)));
        for (&input, mut slopes) in inputs.iter().zip(slopes.axis_iter_mut(Axis(0))) {
            let (axis, line) = (&self.form.axes[input], line(input));
            // A step of a tenth of a standard deviation, towards the middle.
            let step = 0.1 / (axis.value(&line, &axis.stencil(1.0)) - axis.value(&line, &axis.stencil(0.0))).max(1.0);
            let sign = |point: usize| (0.5 - self.points.stencils[input][point].position).signum();
            at.stencils[input]
                .iter_mut()
                .enumerate()
                .for_each(|(point, at)| *at = axis.stencil(at.position + step * sign(point)));
            for (point, value) in self.form.values(&self.parameters, &at).into_iter().enumerate() {
                slopes[point] = (value - base[point]) * sign(point);
            }
            at.stencils[input].clone_from(&self.points.stencils[input]);
        }
        let direction = eigh(gram(slopes.view()).view())?.1.row(inputs.len() - 1).to_vec();
        Ok(inputs
            .into_iter()
            .zip(direction)
            .map(|(input, w)| (input, line(input).iter().map(|v| w * v).collect()))
            .collect())
    }

    /// The last component, if it has no factors, with a factor of 1 for each of its inputs.
    fn modulated_ridge(&self) -> Option<State> {
        let part = self.state.parts().checked_sub(1)?;
        let roles =
            self.state.blocks.iter().map(|block| block.role).filter(|role| role.part() == Some(part)).collect_vec();
        roles.iter().all(|role| !matches!(role, Role::Factor { .. })).then(|| {
            let mut state = self.open(&[]).0;
            let factors = roles.iter().filter_map(|role| role.input()).map(|input| Role::Factor { part, input });
            self.add_curves(&mut state, factors, &[], 1.0);
            state
        })
    }
}
