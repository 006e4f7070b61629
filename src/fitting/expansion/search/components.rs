//! Gives a state one more component.

use rayon::prelude::*;

use super::proposals::Proposer;
use crate::{
    Result,
    fitting::{
        attempt,
        expansion::{
            ascent::Ascent,
            settings::{ASCENT, COMPONENTS},
            state::State,
        },
    },
};

/// The state with its best further component, if it has interactions left to explain.
pub(super) fn with_one_more(last: &State, ascent: Ascent) -> Result<Option<State>> {
    if ascent.rows < COMPONENTS.least_rows
        || last.products().degrees_of_freedom() < COMPONENTS.least_product_degrees
        || last.predictive_variance < COMPONENTS.least_variance
    {
        return Ok(None);
    }
    // Without the products, a proposal is cheap to try.
    let try_alone = |mut state: State| {
        ascent.linear_step(&mut state)?;
        ascent.converge(state, ASCENT.steps)
    };
    let proposals = Proposer::new(ascent, last).proposals()?.into_par_iter().with_max_len(1);
    let tried: Vec<_> = proposals.map(try_alone).map(attempt).collect::<Result<_>>()?;
    match tried.into_iter().flatten().max_by(|a, b| a.score.total_cmp(&b.score)) {
        Some(best) => attempt(ascent.converge(with_products_back(best, last), ASCENT.steps)),
        None => Ok(None),
    }
}

/// The products return with about the variance that the new component leaves.
fn with_products_back(mut state: State, before: &State) -> State {
    let left = (state.predictive_variance - before.noise).max(COMPONENTS.returning_share * state.predictive_variance);
    let fitted_variance: f64 = before.products().values.iter().map(|value| value * value).sum();
    let prior = &mut state.products_mut().prior;
    let prior_variance: f64 = (0..prior.len()).map(|product| prior.variance(product)).sum();
    prior.rescale((left / fitted_variance.min(prior_variance)).min(1.0));
    state.uses_products = true;
    state.noise = state.noise.min(before.noise);
    state.predictive_variance = state.predictive_variance.min(before.predictive_variance);
    state
}
