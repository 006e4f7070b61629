"""The penalised estimator against cvxpy, quadrature and its own definition."""

import itertools
import re

import cvxpy as cp
import numpy as np
import pytest
from conftest import KERNELS
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad

import rkhsmetamod as rk

BASE_KERNELS = {
    "matern": lambda x, u: (1 + 2 * abs(x - u)) * np.exp(-2 * abs(x - u)),
    "brownian": lambda x, u: 1 + min(x, u),
    "gaussian": lambda x, u: np.exp(-((x - u) ** 2)),
    "linear": lambda x, u: 1 + x * u,
    "quad": lambda x, u: (1 + x * u) ** 2,
}


def random_problem(seed, n=30, d=3, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.random((n, d))
    return X, np.sin(5 * X[:, 0]) + 3 * X[:, 0] * X[:, -1] + noise * rng.standard_normal(n)


def criterion_from_theta(fit, y):
    matrices = [fit.grams.matrix(term) for term in fit.grams.terms]
    parts = np.array([K @ theta for K, theta in zip(matrices, fit.theta, strict=True)])
    hilbert = np.sqrt(np.einsum("vi,vi->v", parts, fit.theta).clip(0))
    assert_allclose(parts.T, fit.term_fits, atol=1e-7 * y.std())
    assert_allclose(hilbert, fit.norm_h, rtol=1e-5, atol=1e-9)
    rss = np.sum((y - fit.intercept - parts.sum(0)) ** 2)
    return rss + fit.gamma_v @ np.linalg.norm(parts, axis=1) + fit.mu_v @ hilbert


def convex_optimum(fit, y):
    residual, penalty = y - cp.Variable(), 0
    for term, m, g in zip(fit.grams.terms, fit.mu_v, fit.gamma_v, strict=True):
        values, vectors = np.linalg.eigh(fit.grams.matrix(term))
        kept = values > 1e-14 * values[-1]
        roots, weights = np.sqrt(values[kept]), cp.Variable(kept.sum())
        residual -= (vectors[:, kept] * roots) @ weights
        # A norm of weight zero would give the solver a cone in which nothing bounds it.
        penalty += m * cp.norm(weights) + (g * cp.norm(cp.multiply(roots, weights)) if g else 0)
    return cp.Problem(cp.Minimize(cp.sum_squares(residual) + penalty)).solve(cp.CLARABEL)


@pytest.mark.parametrize("kernel", KERNELS)
def test_kernels_match_their_definition(kernel):
    k, x = BASE_KERNELS[kernel], np.array([0.0, 0.13, 0.5, 0.92, 1.0])

    def mean(a):
        return quad(lambda u: k(a, u), 0, 1, points=[a])[0]

    expected = [[k(a, b) - mean(a) * mean(b) / quad(mean, 0, 1)[0] for b in x] for a in x]
    assert_allclose(rk.gram_matrices(x, kernel=kernel).matrix((0,)), expected, atol=1e-13)


@pytest.mark.parametrize(("kernel", "frc"), list(itertools.product(KERNELS, [5, 300, 1e4])))
def test_agrees_with_a_convex_solver(kernel, frc):
    seed = int(frc) + len(kernel)
    (X, y), rng = random_problem(seed), np.random.default_rng(seed)
    grams = rk.gram_matrices(X, kernel=kernel)
    weights = {"mu_weights": rng.uniform(0.3, 3, 7), "gamma_weights": rng.uniform(0, 3, 7)}
    for fit in rk.ridge_group_sparse(grams, y, mu=rk.mu_max(grams, y) / frc / 30**0.5, gamma=[0, 0.02], **weights):
        assert criterion_from_theta(fit, y) == pytest.approx(fit.criterion, rel=1e-7)
        assert fit.criterion == pytest.approx(convex_optimum(fit, y), rel=2e-6)


@pytest.mark.parametrize("max_iter", [1, 2, 4])
def test_an_early_stop_warns_with_a_true_gap(max_iter):
    X, y = random_problem(1)
    with pytest.warns(rk.ConvergenceWarning, match=r"duality gap of \d"):
        (fit,) = rk.fit_grid(X, y, gamma=0.01, frc=200, max_iter=max_iter)
    assert not fit.converged
    assert fit.iterations == max_iter
    assert 1 - convex_optimum(fit, y) / fit.criterion <= fit.duality_gap


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("noise", [0, 0.2])
def test_indices_match_quadrature(kernel, noise):
    X, y = random_problem(2, n=70, d=2, noise=noise)
    (fit,) = rk.fit_grid(X, y, kernel=kernel, gamma=0, frc=3000)
    nodes = (np.arange(500) + 0.5) / 500
    surface = fit.predict(np.stack(np.meshgrid(nodes, nodes, indexing="ij"), -1).reshape(-1, 2)).reshape(500, 500)
    first = np.array([surface.mean(1).var(), surface.mean(0).var()]) / surface.var()
    indices = fit.sobol()
    assert surface.mean() == pytest.approx(fit.intercept, abs=1e-4)
    assert_allclose(indices.first, first, atol=1e-4)
    assert_allclose(indices.total, 1 - first[::-1], atol=1e-4)
    assert_allclose(indices.shapley, (indices.first + indices.total) / 2)
    assert indices.terms[("x1", "x2")] == pytest.approx(1 - first.sum(), abs=1e-4)


def test_penalties_keep_the_order_given():
    X, y = random_problem(3)
    grid = rk.fit_grid(X, y, gamma=[0, 0.1, 0.01], frc=[50, 5, 500])
    for fit, (frc, gamma) in zip(grid, itertools.product([50, 5, 500], [0, 0.1, 0.01]), strict=True):
        assert fit.criterion == pytest.approx(rk.fit_grid(X, y, gamma=gamma, frc=frc)[0].criterion, rel=2e-6)


def test_threads_do_not_change_the_result():
    X, y = random_problem(4, n=700, d=5)
    one, three = (rk.fit_grid(X, y, gamma=[0, 0.01], frc=[30, 200], n_threads=count) for count in (1, 3))
    for a, b in zip(one, three, strict=True):
        assert_array_equal(a.theta, b.theta)


def test_cross_validation_leaves_rows_out():
    X, y = random_problem(5, n=12)
    result = rk.cross_validate(X, y, gamma=[0, 0.05], frc=[3, 30], folds=12)
    errors = []
    for row in range(12):
        kept = np.arange(12) != row
        grid = rk.ridge_group_sparse(rk.gram_matrices(X[kept]), y[kept], mu=result.grid.mu, gamma=[0, 0.05])
        errors.append(grid.prediction_error(X[~kept], y[~kept]))
    assert_allclose(result.errors, np.mean(errors, axis=0), rtol=1e-6)
    assert result.best is result.grid[int(result.errors.T.argmin())]


def test_verbose_output(small, capsys):
    (fit,) = rk.fit_grid(*small, gamma=0.01, frc=10, verbose=True)
    assert len(capsys.readouterr().out.splitlines()) == fit.iterations
    rk.gram_spectra(small[0], kernel="linear", verbose=True)
    assert "x1:x2:x3" in capsys.readouterr().out


def assert_sound(fit, X):
    assert fit.converged
    assert_allclose(fit.predict(X), fit.fitted, atol=1e-5)
    assert np.isfinite(fit.sobol().total).all()


# Round-off decides how small a penalty can be solved. Each case here and in the next test keeps its verdict when frc
# is multiplied or divided by 3.
@pytest.mark.parametrize(
    ("kernel", "noise", "gamma", "frc"),
    [
        *((kernel, 0, 0, 3e6) for kernel in ("linear", "quad")),
        *((kernel, 0, 0, 1e7) for kernel in ("matern", "brownian", "gaussian")),
        *((kernel, 0.1, 0.01, 1e8) for kernel in ("matern", "brownian", "gaussian")),
        ("brownian", 0, 0.01, 1e10),
    ],
)
def test_a_tiny_penalty_is_solved_where_round_off_allows(kernel, noise, gamma, frc):
    X, y = random_problem(6, noise=noise)
    (fit,) = rk.fit_grid(X, y, kernel=kernel, gamma=gamma, frc=frc)
    assert_sound(fit, X)
    assert fit.criterion < rk.fit_grid(X, y, kernel=kernel, gamma=gamma, frc=1e3)[0].criterion


@pytest.mark.parametrize(
    ("kernel", "noise", "gamma", "frc"),
    [
        *((kernel, 0.1, 0.01, 1e8) for kernel in ("linear", "quad")),
        *((kernel, 0, 0.01, 1e11) for kernel in ("matern", "gaussian", "linear", "quad")),
        *((kernel, 0.1, 0, 1e200) for kernel in KERNELS),
    ],
)
def test_a_penalty_below_round_off_is_refused(kernel, noise, gamma, frc):
    X, y = random_problem(6, noise=noise)
    with pytest.raises(ValueError, match="too small to solve") as refusal:
        rk.fit_grid(X, y, kernel=kernel, gamma=gamma, frc=frc)
    assert_sound(rk.fit_grid(X, y, kernel=kernel, gamma=gamma, frc=suggestion(refusal.value, "frc"))[0], X)


def suggestion(error, argument):
    found = re.fullmatch(rf"{argument} of .* too small to solve .*; use (\S+) or (more|less)", str(error))
    assert found, error
    return float(found[1])


@pytest.mark.parametrize(
    ("argument", "value", "solve"),
    [
        ("frc", 1e16, lambda X, y, frc: rk.fit_grid(X, y, gamma=[0, 0.01], frc=[10, frc])[-1]),
        ("frc", 1e16, lambda X, y, frc: rk.cross_validate(X, y, gamma=0, frc=[frc, 10]).grid[0]),
        ("mu_g", 1e-300, lambda X, y, mu_g: rk.group_lasso(rk.gram_matrices(X), y, mu_g=mu_g)),
        ("mu", 1e-16, lambda X, y, mu: rk.ridge_group_sparse(rk.gram_spectra(X), y, mu=[1, mu], gamma=0)[1]),
        (
            "mu",
            0.01,
            lambda X, y, mu: rk.ridge_group_sparse(rk.gram_matrices(X), y, mu=mu, gamma=0, mu_weights=[1e-15] * 7)[0],
        ),
        ("ratio", 1e16, lambda X, y, ratio: rk.group_lasso_q(rk.gram_matrices(X), y, q=8, ratio=ratio).fit),
        ("ratio", 1e16, lambda X, y, ratio: rk.fit_qmax(X, y, gamma=0.01, qmax=8, ratio=ratio).grid[0]),
    ],
)
def test_a_refusal_names_the_argument_and_a_value_that_works(argument, value, solve):
    """`solve` returns the fit that has the least penalty."""
    X, y = random_problem(6)
    with pytest.raises(ValueError, match="too small to solve") as refusal:
        solve(X, y, value)
    fit = solve(X, y, suggestion(refusal.value, argument))
    assert_sound(fit, X)
    # Whatever the argument, the suggestion is mu_max / 10⁴, written with two digits.
    assert_allclose(fit.mu_v / np.sqrt(len(y)), rk.mu_max(fit.grams, y) / 1e4, rtol=0.05)
    # The spectra's correction moves the optimum a little.
    assert fit.criterion == pytest.approx(convex_optimum(fit, y), rel=1e-4)


@pytest.mark.parametrize(("gamma", "frc", "rounds"), [(0, 1e12, 20), (0.01, 1e11, 200)])
def test_a_hopeless_penalty_is_refused_within_few_rounds(gamma, frc, rounds, capsys):
    with pytest.raises(ValueError, match="too small to solve"):
        rk.fit_grid(*random_problem(0), gamma=gamma, frc=frc, verbose=True)
    assert len(capsys.readouterr().out.splitlines()) <= rounds


@pytest.mark.parametrize(("inputs", "frc"), [(8, 1e8), (15, 1e6)])
def test_a_tiny_penalty_on_many_terms_converges(inputs, frc):
    X = np.random.default_rng(0).random((100, inputs))
    assert rk.fit_grid(X, np.prod(0.5 + np.abs(4 * X - 2), axis=1), gamma=0, frc=frc, max_iter=50)[0].converged


def test_a_large_ratio_is_harmless_if_the_search_ends_sooner():
    X, y = random_problem(6)
    assert len(rk.group_lasso_q(rk.gram_matrices(X), y, q=2, ratio=1e300).fit.support) == 2


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"tol": 1e-17}])
def test_a_penalty_is_not_blamed_for_the_callers_limits(limit):
    with pytest.warns(rk.ConvergenceWarning):
        rk.fit_grid(*random_problem(6), gamma=0, frc=[1e7, 2e7, 4e7], **limit)
