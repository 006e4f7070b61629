"""The penalised estimator against the R package's results and the optima of a general convex solver."""

import numpy as np
import pytest
from conftest import KERNELS, SHARED, needs_shared, reference, runs
from numpy.testing import assert_allclose

import rkhsmetamod as rk

R = reference("n50_d3")
each_kernel = pytest.mark.parametrize("kernel", KERNELS)


def names(support):
    return tuple([support] if isinstance(support, str) else support)


@each_kernel
def test_spectra_and_mu_max(small, kernel):
    X, y = small
    spectra = rk.gram_spectra(X, kernel=kernel)
    assert spectra.names == tuple(R[kernel]["names"])
    for values, largest in zip(spectra.eigenvalues, R[kernel]["largest_eigenvalues"], strict=True):
        assert_allclose(values[::-1][:5], largest, rtol=1e-6, atol=1e-12)
    assert_allclose([values[0] for values in spectra.eigenvalues], R[kernel]["smallest_eigenvalue"], rtol=1e-3)
    assert rk.mu_max(spectra, y) == pytest.approx(R[kernel]["mu_max"], rel=1e-8)
    assert rk.mu_max(rk.gram_matrices(X, kernel=kernel), y) == pytest.approx(R[kernel]["mu_max"], rel=1e-6)


@each_kernel
def test_grid_reaches_the_optimum(small, kernel):
    case = R[kernel]["RKHSMetMod"]
    grid = rk.fit_grid(*small, kernel=kernel, gamma=case["gamma"], frc=case["frc"])
    corrected = rk.ridge_group_sparse(rk.gram_spectra(small[0], kernel=kernel), small[1], mu=grid.mu, gamma=grid.gamma)
    for fit, other, model in zip(grid, corrected, case["models"], strict=True):
        assert fit.criterion == pytest.approx(model["optimum"]["criterion_without_correction"], rel=2e-6)
        assert other.criterion == pytest.approx(model["optimum"]["criterion"], rel=2e-6)
        assert fit.support_names == other.support_names == names(model["optimum"]["support"])
        assert (fit.mu if fit.gamma else fit.mu_g) == pytest.approx(model["mu"], rel=1e-6)
        # Where R stopped short of the optimum, its indices are off too, by about the root of its excess.
        if model["crit"] * (1 if fit.gamma else np.sqrt(50)) < other.criterion * (1 + 1e-6):
            assert_allclose(fit.empirical_indices(), model["SI_emp"], atol=3e-3)
        assert_allclose(fit.predict(small[0]), fit.fitted, atol=1e-9)
    assert_allclose(grid.prediction_error(*runs("n50_d3_test")), case["PredErr"], rtol=0.03)


@each_kernel
def test_the_gap_of_a_long_table_is_a_true_bound(kernel):
    """Long tables take the near-linear routes, while `predict` stays on tiles."""
    X = np.random.default_rng(0).random((4000, 4))
    y = np.prod(1 + np.sin(5 * X[:, :3]), axis=1)
    loose, tight = (rk.fit_grid(X, y, kernel=kernel, gamma=0.01, frc=300, tol=tol)[0] for tol in (1e-2, 1e-8))
    assert loose.criterion * (1 - loose.duality_gap) <= tight.criterion <= loose.criterion * (1 + 1e-8)
    assert_allclose(tight.predict(X), tight.fitted, atol=1e-8)


def test_a_tiny_penalty_on_noise_free_data_converges():
    X = np.random.default_rng(0).random((100, 4))
    assert rk.fit_grid(X, np.prod(0.5 + np.abs(4 * X - 2), axis=1), gamma=0, frc=1e8)[0].converged


def test_weighted_fit(small):
    case = R["matern"]["pen_MetMod"]
    weights = {"mu_weights": case["mu_v"], "gamma_weights": case["gama_v"]}
    (fit,) = rk.ridge_group_sparse(rk.gram_spectra(small[0]), small[1], mu=case["mu"], gamma=case["gamma"], **weights)
    assert fit.criterion == pytest.approx(case["model"]["optimum"]["criterion"], rel=2e-6)
    assert fit.support_names == names(case["model"]["optimum"]["support"])
    assert_allclose(fit.mu_v, case["model"]["mu_v"])
    assert_allclose(fit.gamma_v, case["model"]["gamma_v"])


def test_support_search(small):
    case = R["matern"]["grplasso_q"]
    search = rk.group_lasso_q(rk.gram_matrices(small[0]), small[1], q=5, ratio=100, max_steps=10)
    assert_allclose(search.mu_g_tried, case["mus"], rtol=1e-6)
    assert search.sizes == tuple(case["qs"])
    assert search.fit.support_names == names(case["res"]["support"])
    assert search.fit.criterion / np.sqrt(50) == pytest.approx(case["res"]["crit"], rel=5e-4)


def test_qmax(small):
    case = R["matern"]["RKHSMetMod_qmax"]
    result = rk.fit_qmax(*small, gamma=case["gamma"], qmax=4, ratio=100, max_steps=10)
    assert result.search.sizes[-4:] == tuple(case["qs"])
    for fit, model in zip(result.grid, case["models"], strict=True):
        assert fit.support_names == names(model["support"])
        assert fit.criterion == pytest.approx(model["crit"] * (1 if fit.gamma else np.sqrt(50)), rel=5e-4)


def test_five_by_five_grid():
    case = reference("n200_d5")
    grid = rk.fit_grid(*runs("n200_d5_train"), gamma=case["gamma"], frc=case["frc"])
    for fit, model in zip(grid, case["models"], strict=True):
        theirs = model["crit"] * (1 if fit.gamma else np.sqrt(200))
        assert theirs * (1 - 1e-3) <= fit.criterion <= theirs * (1 + 4e-5)
    test = runs("n200_d5_test")
    assert_allclose(grid.prediction_error(*test), case["PredErr"], rtol=0.03)
    assert_allclose(grid.best(*test).empirical_indices(), case["SI_emp_best"], atol=5e-3)


@pytest.mark.parametrize(
    ("name", "optima", "sizes"),
    [
        ("n100_d5", (5.85540357, 4.16568525), (18, 20)),
        pytest.param("n500_d10", (43.6614437, 32.9008843), (58, 81), marks=needs_shared),
        pytest.param("n1000_d10", (87.3967415, 69.9560814), (34, 76), marks=needs_shared),
        pytest.param("n2000_d10", (175.785874, 145.850414), (21, 39), marks=needs_shared),
        pytest.param("n5000_d10", (457.449525, 385.198765), (9, 13), marks=needs_shared),
    ],
)
def test_larger_cases(name, optima, sizes):
    data = runs(f"{name}_train") if name == "n100_d5" else runs(f"{name}_train", SHARED / "reference")
    grid = rk.fit_grid(*data, gamma=0.01, frc=[128, 256])
    assert_allclose([fit.criterion for fit in grid], optima, rtol=2e-6)
    # A term on the edge of the support may fall on either side within the tolerance.
    assert_allclose([len(fit.support) for fit in grid], sizes, atol=1)
