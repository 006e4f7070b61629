//! Minimises a dear, smooth cost by L-BFGS, within a budget of evaluations.

use std::cell::RefCell;

use argmin::{
    core::{
        CostFunction, Error as SolverError, Executor, Gradient, IterState, KV, LineSearch, Problem, Solver, State,
        TerminationReason, TerminationStatus,
    },
    solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS},
};

use super::settings::OPTIMIZER;
use crate::{Error, Monitor, Result};

/// A cost in nats and its gradient, with whatever else their computation found.
pub(super) struct Evaluation<T> {
    pub(super) cost: f64,
    pub(super) gradient: Vec<f64>,
    pub(super) details: T,
}

pub(super) struct Optimizer<'a> {
    /// The most evaluations, which is at least 2.
    pub(super) budget: usize,
    /// The cost is divided by this, so that the first step, which is the gradient itself, is modest.
    pub(super) cost_scale: f64,
    pub(super) monitor: &'a Monitor,
}

impl Optimizer<'_> {
    /// The best evaluation that was seen. `evaluate` gives `None` where its arithmetic fails.
    pub(super) fn minimize<T>(
        &self,
        start: Vec<f64>,
        evaluate: impl Fn(&[f64]) -> Option<Evaluation<T>>,
    ) -> Result<Evaluation<T>> {
        self.monitor.check()?;
        let first = evaluate(&start).ok_or(Error::Numerical("marginal likelihood"))?;
        let trace = Trace { last: self.scaled(&start, &first), least_costs: vec![first.cost], best: first };
        let objective = Objective { optimizer: self, evaluate, trace: RefCell::new(trace) };

        let stop = || objective.stopping_point();
        let line_search = Until { solver: MoreThuenteLineSearch::new(), stop: &stop };
        let solver = Until { solver: LBFGS::new(line_search, OPTIMIZER.memory), stop: &stop };
        let executor = Executor::new(&objective, solver).configure(|state| state.param(start)).ctrlc(false);
        executor.run().map_err(|_| Error::Numerical("optimiser"))?;
        self.monitor.check()?;

        let Trace { best, least_costs, .. } = objective.trace.into_inner();
        self.monitor.log(format_args!(
            "cost {:.1} after {} of {} evaluations",
            best.cost,
            least_costs.len(),
            self.budget
        ))?;
        Ok(best)
    }

    fn scaled<T>(&self, point: &[f64], evaluation: &Evaluation<T>) -> Visit {
        let gradient = evaluation.gradient.iter().map(|slope| slope / self.cost_scale).collect();
        Visit { point: point.to_vec(), cost: evaluation.cost / self.cost_scale, gradient }
    }
}

/// A point as the solver sees it.
#[derive(Clone)]
struct Visit {
    point: Vec<f64>,
    cost: f64,
    gradient: Vec<f64>,
}

struct Trace<T> {
    best: Evaluation<T>,
    /// After each evaluation.
    least_costs: Vec<f64>,
    /// The solver asks for a point's cost and gradient separately.
    last: Visit,
}

struct Objective<'a, T, F> {
    optimizer: &'a Optimizer<'a>,
    evaluate: F,
    trace: RefCell<Trace<T>>,
}

impl<T, F: Fn(&[f64]) -> Option<Evaluation<T>>> Objective<'_, T, F> {
    fn visit(&self, point: &[f64]) -> Visit {
        let trace = &mut *self.trace.borrow_mut();
        if trace.last.point == point {
            return trace.last.clone();
        }
        let evaluation = (self.evaluate)(point);
        trace.last = match &evaluation {
            Some(evaluation) => self.optimizer.scaled(point, evaluation),
            // A steep wall sends the line search back.
            None => Visit {
                point: point.to_vec(),
                cost: trace.last.cost + OPTIMIZER.failure_penalty,
                gradient: trace.last.gradient.iter().map(|slope| -slope).collect(),
            },
        };
        if let Some(better) = evaluation.filter(|evaluation| evaluation.cost < trace.best.cost) {
            trace.best = better;
        }
        trace.least_costs.push(trace.best.cost);
        trace.last.clone()
    }

    /// The last point, if the budget is spent, the search has stalled or the call is cancelled.
    fn stopping_point(&self) -> Option<Visit> {
        let Trace { best, least_costs, last } = &*self.trace.borrow();
        let count = least_costs.len();
        let has_stalled = count > OPTIMIZER.stall_evaluations + OPTIMIZER.warm_up_evaluations
            && least_costs[count - 1 - OPTIMIZER.stall_evaluations] - best.cost < OPTIMIZER.stall_gain;
        (count >= self.optimizer.budget || has_stalled || self.optimizer.monitor.check().is_err()).then(|| last.clone())
    }
}

impl<T, F: Fn(&[f64]) -> Option<Evaluation<T>>> CostFunction for &Objective<'_, T, F> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, point: &Vec<f64>) -> SolverResult<f64> {
        Ok(self.visit(point).cost)
    }
}

impl<T, F: Fn(&[f64]) -> Option<Evaluation<T>>> Gradient for &Objective<'_, T, F> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, point: &Vec<f64>) -> SolverResult<Vec<f64>> {
        Ok(self.visit(point).gradient)
    }
}

type SolverResult<T> = std::result::Result<T, SolverError>;
type SolverState = IterState<Vec<f64>, Vec<f64>, (), (), (), f64>;

/// A solver with a further stopping rule. Evaluations are made inside the line search, so that needs it too.
#[derive(Clone)]
struct Until<'a, S> {
    solver: S,
    stop: &'a dyn Fn() -> Option<Visit>,
}

impl<O, S: Solver<O, SolverState>> Solver<O, SolverState> for Until<'_, S> {
    fn name(&self) -> &str {
        self.solver.name()
    }

    fn init(&mut self, problem: &mut Problem<O>, state: SolverState) -> SolverResult<(SolverState, Option<KV>)> {
        self.solver.init(problem, state)
    }

    fn next_iter(&mut self, problem: &mut Problem<O>, state: SolverState) -> SolverResult<(SolverState, Option<KV>)> {
        let (state, log) = self.solver.next_iter(problem, state)?;
        let Some(Visit { point, cost, gradient }) = (self.stop)() else { return Ok((state, log)) };
        let reason = TerminationReason::SolverExit("the stopping rule holds".into());
        Ok((state.param(point).cost(cost).gradient(gradient).terminate_with(reason), log))
    }

    fn terminate(&mut self, state: &SolverState) -> TerminationStatus {
        self.solver.terminate(state)
    }
}

impl<S: LineSearch<Vec<f64>, f64>> LineSearch<Vec<f64>, f64> for Until<'_, S> {
    fn search_direction(&mut self, direction: Vec<f64>) {
        self.solver.search_direction(direction);
    }

    fn initial_step_length(&mut self, length: f64) -> SolverResult<()> {
        self.solver.initial_step_length(length)
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, ops::ControlFlow};

    use super::*;
    use crate::testing::assert_close;

    /// Rosenbrock's valley, so steep that its floor is worth many nats.
    fn valley(point: &[f64]) -> Option<Evaluation<Vec<f64>>> {
        const STEEPNESS: f64 = 1e6;
        let (along, across) = (1.0 - point[0], point[1] - point[0] * point[0]);
        let cost = STEEPNESS * (along * along + 10.0 * across * across);
        let gradient = vec![STEEPNESS * (-2.0 * along - 40.0 * point[0] * across), STEEPNESS * 20.0 * across];
        (point[0].abs() < 3.0).then(|| Evaluation { cost, gradient, details: point.to_vec() })
    }

    #[test]
    fn it_finds_a_minimum_between_points_that_fail() {
        let failures = Cell::new(0);
        let counted = |point: &[f64]| {
            failures.set(failures.get() + usize::from(valley(point).is_none()));
            valley(point)
        };
        let optimizer = Optimizer { budget: 200, cost_scale: 1e6, monitor: &Monitor::default() };
        assert_close(&optimizer.minimize(vec![-1.2, 1.0], counted).unwrap().details, &[1.0, 1.0], 1e-3);
        assert!(failures.get() > 0);
    }

    #[test]
    fn it_spends_its_budget_and_returns_the_best_that_it_saw() {
        for budget in 2..12 {
            let costs = RefCell::new(Vec::new());
            let recorded = |point: &[f64]| {
                costs.borrow_mut().push(valley(point).map_or(f64::INFINITY, |found| found.cost));
                valley(point)
            };
            let optimizer = Optimizer { budget, cost_scale: 1e6, monitor: &Monitor::default() };
            let best = optimizer.minimize(vec![-1.2, 1.0], recorded).unwrap();
            assert_eq!(costs.borrow().len(), budget);
            assert_eq!(best.cost, costs.take().into_iter().fold(f64::INFINITY, f64::min));
        }
    }

    #[test]
    fn a_cancellation_and_a_failed_start_are_errors() {
        let cancelling = Monitor::new(|_| ControlFlow::Break(())).for_call();
        let optimizer = Optimizer { budget: 9, cost_scale: 1.0, monitor: &cancelling };
        assert!(matches!(optimizer.minimize(vec![0.0, 0.0], valley), Err(Error::Cancelled)));
        let optimizer = Optimizer { monitor: &Monitor::default(), ..optimizer };
        assert!(matches!(optimizer.minimize(vec![5.0, 0.0], valley), Err(Error::Numerical(_))));
    }
}
