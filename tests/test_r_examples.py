"""The job of each example in the R package's manual, on a fresh design."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc

import rkhsmetamod as rk

GAMMA, FRC = [0.5, 0.01, 0.001, 0], [10, 100]


def sample(seed):
    X, c = qmc.LatinHypercube(3, rng=seed).random(50), np.array([0.2, 0.6, 0.8])
    return X, np.prod((np.abs(4 * X - 2) + c) / (1 + c), axis=1) + np.random.default_rng(seed).normal(0, 0.2, 50)


X, y = sample(0)


@pytest.fixture(scope="module")
def grid():
    return rk.fit_grid(X, y, kernel="matern", max_order=3, gamma=GAMMA, frc=FRC, all_terms=False)


@pytest.fixture(scope="module")
def spectra():
    return rk.gram_spectra(X, kernel="matern", max_order=3, correction=True)


def test_rkhs_met_mod(grid, spectra):
    assert [fit.gamma for fit in grid] == GAMMA * 2
    assert_allclose([fit.mu_g for fit in grid], np.repeat(rk.mu_max(spectra, y) / np.array(FRC), 4), rtol=1e-6)
    assert all(set(fit.support) <= set(grid[7].support) for fit in grid[4:])


def test_pred_err(grid):
    X_test, y_test = sample(1)
    errors = grid.prediction_error(X_test, y_test)
    assert errors.shape == (4, 2)
    assert errors[2, 1] == pytest.approx(np.mean((grid[6].predict(X_test) - y_test) ** 2))
    assert grid.best(X_test, y_test) is grid[int(errors.T.argmin())]
    assert errors.min() < 0.5 * y_test.var()


def test_si_emp(grid):
    variances = np.array([fit.term_fits.var(axis=0) for fit in grid])
    assert_allclose(grid.empirical_indices(), variances / variances.sum(axis=1, keepdims=True))


def test_rkhs_met_mod_qmax():
    result = rk.fit_qmax(X, y, kernel="matern", max_order=3, gamma=GAMMA, qmax=4, ratio=100, max_steps=10)
    assert len(result.grid) == 4
    assert all(set(fit.support) <= set(result.search.fit.support) for fit in result.grid)
    assert len(result.search.fit.support) == 4


def test_calc_kv(spectra):
    for term, values, vectors in zip(spectra.terms, spectra.eigenvalues, spectra.eigenvectors, strict=True):
        assert_allclose(vectors * values @ vectors.T, spectra.matrices.matrix(term), atol=2e-8 * values[-1])
        assert values[0] > 0


def test_mu_max(spectra):
    largest = rk.mu_max(spectra, y)
    assert rk.group_lasso(spectra, y, mu_g=largest * 1.0001).support == ()
    assert len(rk.group_lasso(spectra, y, mu_g=largest * 0.99).support) == 1


def test_rkhs_grplasso(spectra, grid):
    fit = rk.group_lasso(spectra, y, mu_g=rk.mu_max(spectra, y) / 10)
    assert fit.criterion == pytest.approx(grid[3].criterion, rel=1e-5)


def test_grplasso_q(spectra):
    search = rk.group_lasso_q(spectra, y, q=5, ratio=100, max_steps=10)
    assert len(search.fit.support) == 5
    assert search.fit.support == rk.group_lasso(spectra, y, mu_g=search.mu_g).support
    assert search.sizes == tuple(len(rk.group_lasso(spectra, y, mu_g=mu_g).support) for mu_g in search.mu_g_tried)
    assert search.mu_g == pytest.approx(search.mu_g_tried[-1])


def test_pen_met_mod(spectra, grid):
    starts = [rk.group_lasso(spectra, y, mu_g=rk.mu_max(spectra, y) / frc) for frc in FRC]
    options = {"mu_weights": np.ones(7), "gamma_weights": np.ones(7), "all_terms": False}
    fits = rk.ridge_group_sparse(spectra, y, mu=[fit.mu for fit in starts], gamma=GAMMA, start=starts, **options)
    assert_allclose([fit.criterion for fit in fits], [fit.criterion for fit in grid], rtol=1e-5)
