"""The RKHS ridge group sparse estimator, for inputs that are uniform on [0, 1].

Every solver takes `tol` (the relative duality gap to reach), `max_iter`, `verbose` (print each iteration),
`n_threads` (all cores by default) and `progress` (a bar; by default only for long work that someone is watching).
A penalty that proves too small to solve raises `ValueError`.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from . import _core
from ._arguments import Floats, count, frozen, number, number_list
from ._grams import GramMatrices, GramSpectra, gram_matrices
from ._jobs import Job
from ._penalized_results import CrossValidation, FitGrid, PenalizedFit, QmaxFit, SupportSearch
from ._tables import Table, read_response

DEFAULT_FOLDS = 5
Grams = GramMatrices | GramSpectra


class ConvergenceWarning(RuntimeWarning):
    """A solve stopped before its duality gap reached `tol`."""


class Problem:
    """What every solver is given. The core reads `grams`, `y`, `tol` and `max_iter`."""

    def __init__(
        self, grams: Grams, y: Any, tol: float = _core.DEFAULT_TOL, max_iter: int = _core.DEFAULT_MAX_ITER
    ) -> None:
        if not isinstance(grams, Grams):
            raise TypeError(
                f"grams must come from gram_matrices or gram_spectra, but is of type {type(grams).__name__}"
            )
        self.matrices = grams.matrices if isinstance(grams, GramSpectra) else grams
        self.grams = grams._core
        self.y: Floats = read_response(y, "y", Table("X", None, (), index=self.matrices._index))
        self.tol, self.max_iter = number("tol", tol), count("max_iter", max_iter)

    def warn_above_tolerance(self, gaps: Iterable[float]) -> None:
        if (gap := max(gaps)) > self.tol:
            message = (
                f"stopped with a relative duality gap of {gap:.2e}, above tol={self.tol:g}; "
                f"raise max_iter from {self.max_iter}, or raise tol or mu if round-off is the limit"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(frozen=True)
class Penalties:
    """Read by the core. `mu` holds fractions of mu_max where `fractions` is set."""

    mu: list[float]
    fractions: bool
    gamma: list[float]
    all_terms: bool
    mu_weights: list[float] | None = None
    gamma_weights: list[float] | None = None


def mu_max(grams: Grams, y: Any, *, n_threads: int | None = None) -> float:
    """The least μ_g at which the group lasso keeps no term."""
    with Job("mu_max", n_threads) as job:
        return _core.mu_max(Problem(grams, y), job)


def group_lasso(
    grams: Grams,
    y: Any,
    *,
    mu_g: float,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> PenalizedFit:
    """The RKHS group lasso (γ = 0) with penalty μ_g = √n μ."""
    problem = Problem(grams, y, tol, max_iter)
    with Job("group_lasso", n_threads, verbose=verbose, progress=progress) as job:
        fit = PenalizedFit._from_core(_core.group_lasso(problem, number("mu_g", mu_g), job), problem.matrices)
    problem.warn_above_tolerance([fit.duality_gap])
    return fit


def group_lasso_q(
    grams: Grams,
    y: Any,
    *,
    q: int,
    ratio: float = _core.DEFAULT_RATIO,
    max_steps: int = _core.DEFAULT_MAX_STEPS,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> SupportSearch:
    """The group lasso with `q` terms or, if the search meets none, with the most terms under `q`.

    The search halves the range from mu_max / `ratio` to mu_max, at most `max_steps` times.
    """
    problem = Problem(grams, y, tol, max_iter)
    with Job("group_lasso_q", n_threads, verbose=verbose, progress=progress) as job:
        fields = _core.group_lasso_q(problem, count("q", q), number("ratio", ratio), count("max_steps", max_steps), job)
    search = SupportSearch._from_core(fields, problem.matrices)
    problem.warn_above_tolerance([search.fit.duality_gap])
    return search


def ridge_group_sparse(
    grams: Grams,
    y: Any,
    *,
    mu: ArrayLike,
    gamma: ArrayLike,
    start: PenalizedFit | Sequence[PenalizedFit] | None = None,
    mu_weights: ArrayLike | None = None,
    gamma_weights: ArrayLike | None = None,
    all_terms: bool = _core.DEFAULT_ALL_TERMS,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FitGrid:
    """The ridge group sparse fit for every pair of `mu` and `gamma`.

    Args:
        start: One fit for each μ, on the same rows and terms.
        mu_weights: One positive weight a term.
        gamma_weights: One weight a term, which may be zero.
        all_terms: True gives the minimiser. False keeps to the support of `start`, or else of the group lasso.
    """
    problem = Problem(grams, y, tol, max_iter)
    penalties = Penalties(
        number_list("mu", mu),
        False,
        number_list("gamma", gamma),
        bool(all_terms),
        None if mu_weights is None else number_list("mu_weights", mu_weights),
        None if gamma_weights is None else number_list("gamma_weights", gamma_weights),
    )
    starts = [start] if isinstance(start, PenalizedFit) else start
    if starts is not None and not (isinstance(starts, Sequence) and all(isinstance(s, PenalizedFit) for s in starts)):
        raise TypeError("start must hold one PenalizedFit for each mu")
    with Job("ridge_group_sparse", n_threads, verbose=verbose, progress=progress) as job:
        cores = _core.solve_grid(problem, penalties, None if starts is None else [fit._core for fit in starts], job)
    grid = FitGrid._from_core(cores, penalties.gamma, problem.matrices)
    problem.warn_above_tolerance(fit.duality_gap for fit in grid)
    return grid


def fit_grid(
    X: Any,
    y: Any,
    *,
    kernel: str = _core.DEFAULT_KERNEL,
    max_order: int | None = None,
    gamma: ArrayLike,
    frc: ArrayLike,
    all_terms: bool = _core.DEFAULT_ALL_TERMS,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> FitGrid:
    """The ridge group sparse fit for every pair of μ_g = mu_max / `frc` and `gamma`."""
    problem = Problem(gram_matrices(X, kernel=kernel, max_order=max_order), y, tol, max_iter)
    penalties = Penalties(number_list("frc", frc), True, number_list("gamma", gamma), bool(all_terms))
    with Job("fit_grid", n_threads, verbose=verbose, progress=progress) as job:
        grid = FitGrid._from_core(_core.solve_grid(problem, penalties, None, job), penalties.gamma, problem.matrices)
    problem.warn_above_tolerance(fit.duality_gap for fit in grid)
    return grid


def fit_qmax(
    X: Any,
    y: Any,
    *,
    kernel: str = _core.DEFAULT_KERNEL,
    max_order: int | None = None,
    gamma: ArrayLike,
    qmax: int,
    ratio: float = _core.DEFAULT_RATIO,
    max_steps: int = _core.DEFAULT_MAX_STEPS,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> QmaxFit:
    """One ridge group sparse fit for each γ, on the at most `qmax` terms that `group_lasso_q` finds."""
    problem = Problem(gram_matrices(X, kernel=kernel, max_order=max_order), y, tol, max_iter)
    gammas, steps = number_list("gamma", gamma), count("max_steps", max_steps)
    with Job("fit_qmax", n_threads, verbose=verbose, progress=progress) as job:
        fields, cores = _core.fit_qmax(problem, count("qmax", qmax), gammas, number("ratio", ratio), steps, job)
    result = QmaxFit(
        SupportSearch._from_core(fields, problem.matrices), FitGrid._from_core(cores, gammas, problem.matrices)
    )
    problem.warn_above_tolerance(fit.duality_gap for fit in (result.search.fit, *result.grid))
    return result


def cross_validate(
    X: Any,
    y: Any,
    *,
    kernel: str = _core.DEFAULT_KERNEL,
    max_order: int | None = None,
    gamma: ArrayLike,
    frc: ArrayLike,
    folds: int = DEFAULT_FOLDS,
    random_state: int = 0,
    all_terms: bool = _core.DEFAULT_ALL_TERMS,
    tol: float = _core.DEFAULT_TOL,
    max_iter: int = _core.DEFAULT_MAX_ITER,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """`fit_grid`, with the penalties chosen by k-fold cross-validation.

    Every fold uses the μ that `frc` gives on all the rows. Repeated rows stay in one fold.
    """
    problem = Problem(gram_matrices(X, kernel=kernel, max_order=max_order), y, tol, max_iter)
    penalties = Penalties(number_list("frc", frc), True, number_list("gamma", gamma), bool(all_terms))
    with Job("cross_validate", n_threads, verbose=verbose, progress=progress) as job:
        result = _core.cross_validate(
            problem, penalties, count("folds", folds), count("random_state", random_state), job
        )
    grid = FitGrid._from_core(result["fits"], penalties.gamma, problem.matrices)
    problem.warn_above_tolerance([result["duality_gap"], *(fit.duality_gap for fit in grid)])
    return CrossValidation(grid, frozen(result["errors"]), frozen(result["standard_errors"]), grid[result["best"]])
