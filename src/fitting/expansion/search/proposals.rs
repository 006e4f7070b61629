//! Starting points for one more component, read off the interactions that a fit has found.
//!
//! Simulators are often products of one-input factors, or a function of a sum. Such a part costs a few curves, where
//! its Hoeffding terms would each have to be learned apart.

use itertools::{Itertools, izip};
use ndarray::{Array1, Array2, aview1};

use crate::{
    Result,
    basis::Locations,
    fitting::expansion::{
        ascent::Ascent,
        dictionary::CONSTANT,
        settings::{PROFILE_PRIOR, PROPOSALS},
        state::{Block, Role, Snapshot, State},
        workspace::Workspace,
    },
    linalg::{Cholesky, combine, dot, eigh, gram, norm, stack},
    surrogate::expansion::{Curve, Form, Product, term_of},
};

/// A centred function of one input, from which a component's curve starts.
#[derive(Clone)]
struct Seed {
    input: usize,
    /// In the raw basis.
    function: Vec<f64>,
}

impl Seed {
    fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self { input: self.input, function: self.function.iter().copied().map(change).collect() }
    }
}

pub(super) struct Proposer<'a> {
    space: &'a Workspace,
    state: &'a State,
    /// The state's intercept and products alone.
    interactions: Form,
    parameters: Vec<f64>,
    /// The variance that those products hold.
    interaction_variance: f64,
    mains: Vec<Seed>,
    probe: Locations<'a>,
}

impl<'a> Proposer<'a> {
    pub(super) fn new(Ascent { space, rows, .. }: Ascent<'a>, state: &'a State) -> Self {
        let Snapshot { form, parameters, .. } = Snapshot::new(state, &space.basis);
        let seed = |&Curve { input, start }: &Curve| Seed {
            input,
            function: parameters[start..][..form.curve_size(input)].to_vec(),
        };
        Self {
            space,
            state,
            mains: form.mains.iter().map(seed).collect(),
            interactions: Form { mains: Vec::new(), components: Vec::new(), ..form },
            parameters,
            interaction_variance: dot(&state.products().values, &state.products().values),
            probe: space.sample.locate(0..rows.min(PROPOSALS.probe_rows), &space.basis.inputs()),
        }
    }

    /// States with one more component, or a freer last one, and with their products switched off.
    pub(super) fn proposals(&self) -> Result<Vec<State>> {
        let proposals = [
            self.product_of_mains(),
            self.product_of_logarithm(),
            self.product_of_leading_term(),
            self.modulated_ridge(),
            self.ridge(&self.mains),
            self.ridge(&self.steepest_direction()?),
        ];
        Ok(proposals.into_iter().flatten().collect())
    }

    fn variance(&self, seed: &Seed) -> f64 {
        self.space.basis.dictionary(seed.input).mean_square(&seed.function)
    }

    fn state_without_products(&self) -> State {
        let noise = self.state.predictive_variance + PROPOSALS.noise_share * self.interaction_variance;
        State { uses_products: false, noise, predictive_variance: noise, ..self.state.clone() }
    }

    /// The inputs that a component may take, those of the strongest seeds first.
    fn allowed_inputs(&self, seeds: &[Seed]) -> Vec<usize> {
        let seeded =
            seeds.iter().sorted_by(|a, b| self.variance(b).total_cmp(&self.variance(a))).map(|seed| seed.input);
        let mut inputs = Vec::new();
        for input in seeded.chain(self.space.basis.inputs()).unique() {
            if self.space.limit.allows(inputs.iter().copied().chain([input])) {
                inputs.push(input);
            }
        }
        inputs
    }

    /// Each curve is its input's seed plus `constant`. One without a seed starts as if it were absent.
    fn add_curves(&self, state: &mut State, roles: impl Iterator<Item = Role>, seeds: &[Seed], constant: f64) {
        let strongest = seeds.iter().map(|seed| self.variance(seed)).reduce(f64::max).unwrap_or(1.0);
        for role in roles {
            let input = role.input().expect("a curve");
            let dictionary = self.space.basis.dictionary(input);
            let seed = seeds.iter().find(|seed| seed.input == input);
            let variance = seed.map_or(0.0, |seed| self.variance(seed)) + PROPOSALS.seed_share * strongest;
            let mut block = Block::new(role, dictionary.prior(variance, 1.0));
            if let Some(seed) = seed {
                block.values = dictionary.express(&seed.function, &block.prior);
                block.values[CONSTANT] = constant;
                if let Some(main) = state.find_mut(Role::Main { input }) {
                    main.prior.rescale(PROPOSALS.main_share);
                }
            } else if role.is_factor() {
                block.values[CONSTANT] = 1.0;
            }
            state.blocks.push(block);
        }
    }

    /// A multiple, of about this variance, of the product of each seed plus `constant`.
    fn product(&self, seeds: &[Seed], constant: f64, variance: f64) -> State {
        let component = self.state.component_count();
        let mut state = self.state_without_products();
        state.blocks.push(Block::series(Role::Profile { component }, variance, 0));
        let roles = self.allowed_inputs(seeds).into_iter().map(|input| Role::Factor { component, input });
        self.add_curves(&mut state, roles, seeds, constant);
        state
    }

    /// A multiple of Π (1 + seed) with about this mean, which the intercept must cancel.
    fn product_about(&self, seeds: &[Seed], mean: f64) -> State {
        let mut state = self.product(seeds, 1.0, mean * mean);
        state.find_mut(Role::Intercept).expect("every state has one").prior.rescale(1.0 + mean * mean);
        state
    }

    /// Π (1 + κ f_a) / κ, with κ such that its pairs match the fit's.
    fn product_of_mains(&self) -> Option<State> {
        // Σ f_a and Σ_{a < b} f_a f_b
        let mut sums = vec![0.0; self.probe.count];
        let mut pairs = vec![0.0; self.probe.count];
        for main in &self.mains {
            for (value, sum, pair) in izip!(self.probe.values(main.input, &main.function), &mut sums, &mut pairs) {
                *pair += *sum * value;
                *sum += value;
            }
        }
        let values = self.interactions.values(&self.parameters, &self.probe);
        let interactions = values.iter().map(|value| value - self.parameters[Form::INTERCEPT]).collect_vec();
        let kappa = dot(&pairs, &interactions) / dot(&pairs, &pairs);
        let explained = kappa * dot(&pairs, &interactions) / dot(&interactions, &interactions);
        (explained > PROPOSALS.least_explained).then(|| {
            let seeds = self.mains.iter().map(|main| main.map(|value| kappa * value)).collect_vec();
            self.product_about(&seeds, kappa.recip())
        })
    }

    /// Each of these inputs that has a line, with it. A line has variance 1.
    fn lines(&self, inputs: Vec<usize>) -> Vec<Seed> {
        let line = |input: usize| Some(Seed { input, function: self.space.basis.dictionary(input).line()?.to_vec() });
        inputs.into_iter().filter_map(line).collect()
    }

    /// Π (1 + β_a x_a), where the response's logarithm is far more nearly linear than the response, with slopes β.
    ///
    /// A few runs hold the variance of a product of many factors, and they mislead a fit's main effects.
    fn product_of_logarithm(&self) -> Option<State> {
        if self.state.component_count() > 0 {
            return None;
        }
        let lines = self.lines(self.space.basis.inputs());
        let columns = lines.iter().map(|line| self.probe.values(line.input, &line.function).collect()).collect_vec();
        let table = stack(&columns, self.probe.count);
        // The ridge is that of one run, for lines that the probe cannot tell apart.
        let normal = Cholesky::new(gram(table.view()) + Array2::<f64>::eye(lines.len()))?;
        let slopes_and_share = |values: Array1<f64>| {
            let centred = &values - values.mean().expect("there are rows");
            let moments = table.dot(&centred).to_vec();
            let slopes = normal.solution(moments.clone());
            let explained = dot(&slopes, &moments) / centred.dot(&centred);
            (slopes, explained)
        };
        // The response's sign makes its low end the crowded one.
        let y = aview1(&self.space.sample.y[..self.probe.count]);
        let origin = y.fold(0.0, |low, &y| y.min(low)) - PROPOSALS.origin_margin;
        let (_, plain_share) = slopes_and_share(y.to_owned());
        let (slopes, share) = slopes_and_share((&y - origin).ln());
        (share > plain_share + PROPOSALS.least_explained).then(|| {
            let seeds = izip!(&lines, slopes).map(|(line, slope)| line.map(|value| slope * value)).collect_vec();
            self.product_about(&seeds, -origin)
        })
    }

    /// The best rank-one approximation of the largest interaction.
    fn product_of_leading_term(&self) -> Option<State> {
        let form = &self.interactions;
        let entries = form.products.iter().zip(self.parameters[form.product_parameters()].iter().copied());
        let terms = entries.sorted_by_key(|(product, _)| term_of(product)).collect_vec();
        let variance = |term: &[(&Product, f64)]| term.iter().map(|(_, value)| value * value).sum::<f64>();
        let terms = terms.chunk_by(|(a, _), (b, _)| term_of(a) == term_of(b));
        let term = terms.max_by(|a, b| variance(a).total_cmp(&variance(b)))?;
        Some(self.product(&rank_one(term, form)?, 0.0, variance(term)))
    }

    /// A profile of the sum of the seeds.
    fn ridge(&self, seeds: &[Seed]) -> Option<State> {
        let inputs = self.allowed_inputs(seeds);
        let seeds = seeds.iter().filter(|seed| inputs.contains(&seed.input)).collect_vec();
        let mut sums = vec![0.0; self.probe.count];
        for seed in &seeds {
            for (sum, value) in sums.iter_mut().zip(self.probe.values(seed.input, &seed.function)) {
                *sum += value;
            }
        }
        let (low, high) = sums.into_iter().minmax().into_option()?;
        if seeds.len() < 2 || high - low < 1e-9 {
            return None;
        }
        let phases =
            seeds.iter().map(|seed| seed.map(|value| value * PROPOSALS.phase_span / (high - low))).collect_vec();
        let variance = self.interaction_variance + self.mains.iter().map(|main| self.variance(main)).sum::<f64>();
        let component = self.state.component_count();
        let mut state = self.state_without_products();
        state.blocks.push(Block::series(Role::Profile { component }, variance, PROFILE_PRIOR.harmonics));
        self.add_curves(&mut state, inputs.into_iter().map(|input| Role::Phase { component, input }), &phases, 0.0);
        Some(state)
    }

    /// The linear function along which the interactions vary most: the leading eigenvector of their slopes' products.
    fn steepest_direction(&self) -> Result<Vec<Seed>> {
        let lines = self.lines(self.interactions.used_inputs());
        if lines.len() < 2 {
            return Ok(Vec::new());
        }
        let base = self.interactions.values(&self.parameters, &self.probe);
        let mut at = Locations { stencils: self.probe.stencils.clone(), ..self.probe };
        let mut slopes = Array2::zeros((lines.len(), at.count));
        for (Seed { input, function }, slopes) in lines.iter().zip(slopes.rows_mut()) {
            let axis = &at.axes[*input];
            let stencils = &self.probe.stencils[*input];
            // The line has variance 1, so its rise is the range in standard deviations.
            let rise = axis.value(function, &axis.stencil(1.0)) - axis.value(function, &axis.stencil(0.0));
            let step = PROPOSALS.slope_step / rise.max(1.0);
            let inwards = stencils.iter().map(|stencil| (0.5 - stencil.position).signum()).collect_vec();
            at.stencils[*input] =
                izip!(stencils, &inwards).map(|(from, sign)| axis.stencil(from.position + step * sign)).collect();
            for (slope, moved, base, sign) in
                izip!(slopes, self.interactions.values(&self.parameters, &at), &base, inwards)
            {
                *slope = (moved - base) * sign;
            }
            at.stencils[*input].clone_from(stencils);
        }
        let (_, vectors) = eigh(gram(slopes.view()).view())?;
        let direction = vectors.row(lines.len() - 1);
        Ok(lines.iter().zip(direction).map(|(line, weight)| line.map(|value| weight * value)).collect())
    }

    /// The last component, if it has no factors, with a factor of 1 for each of its inputs.
    fn modulated_ridge(&self) -> Option<State> {
        let component = self.state.component_count().checked_sub(1)?;
        let roles =
            || self.state.blocks.iter().map(|block| block.role).filter(|role| role.component() == Some(component));
        if roles().any(Role::is_factor) {
            return None;
        }
        let mut state = self.state_without_products();
        self.add_curves(
            &mut state,
            roles().filter_map(Role::input).map(|input| Role::Factor { component, input }),
            &[],
            1.0,
        );
        Some(state)
    }
}

/// The factors of a term's best rank-one approximation, by power iteration from its largest product. `None` if it is zero.
fn rank_one(term: &[(&Product, f64)], form: &Form) -> Option<Vec<Seed>> {
    let (largest, _) =
        term.iter().filter(|(_, value)| *value != 0.0).max_by(|(_, a), (_, b)| a.abs().total_cmp(&b.abs()))?;
    // For each of the term's inputs, the weights of its shapes.
    let mut vectors = Vec::new();
    for shape in *largest {
        vectors
            .push((0..form.shapes[shape.input].nrows()).map(|number| f64::from(number == shape.number)).collect_vec());
    }
    for mode in (0..vectors.len()).cycle().take(PROPOSALS.power_iterations * vectors.len()) {
        let mut next = vec![0.0; vectors[mode].len()];
        for &(product, coefficient) in term {
            let others = (0..product.len()).filter(|&other| other != mode);
            next[product[mode].number] +=
                coefficient * others.map(|other| vectors[other][product[other].number]).product::<f64>();
        }
        let size = norm(&next);
        vectors[mode] = next.into_iter().map(|value| value / size).collect();
    }
    let seed =
        |(input, vector): (usize, Vec<f64>)| Seed { input, function: combine(form.shapes[input].view(), &vector) };
    Some(term_of(largest).into_iter().zip(vectors).map(seed).collect())
}
