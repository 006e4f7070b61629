"""What the penalised estimator refuses, and the unusual input that it must get right."""

import numpy as np
import pandas as pd
import pytest
from conftest import KERNELS, runs
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk

X, y = runs("n50_d3_train")
GRAMS = rk.gram_matrices(X)


def fit(X=X, y=y, **options):
    return rk.fit_grid(X, y, **{"gamma": 0.01, "frc": 50} | options)[0]


def ridge(**options):
    return rk.ridge_group_sparse(GRAMS, y, **{"mu": 0.01, "gamma": 0.01} | options)[0]


def with_value(array, position, value):
    array = array.copy()
    array[position] = value
    return array


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(with_value(X, (7, 2), np.nan)), "NaN in row 7, column 2"),
        (lambda: fit(y=with_value(y, 9, np.inf)), "y is inf in row 9"),
        (lambda: fit(y=y[:-1]), "49 values.*50 rows"),
        (lambda: fit(y=X), "one value a row"),
        (lambda: fit(X[None]), "shape"),
        (lambda: fit(X[:0], y[:0]), "empty"),
        (lambda: fit([[0.1, 0.2], [0.3]], [1, 2]), "same number of values"),
        (lambda: fit(with_value(X, (3, 1), 1.5)), r"1\.5 in row 3, column 1.*use fit"),
        (lambda: fit(kernel="rbf"), "matern, brownian, gaussian, linear, quad"),
        (lambda: fit(max_order=4), "max_order is 4"),
        (lambda: fit(max_order=-1), "max_order"),
        (lambda: fit(gamma=-1), "gamma.*-1"),
        (lambda: fit(gamma=[]), "gamma is empty"),
        (lambda: fit(frc=np.nan), "frc.*NaN"),
        (lambda: fit(tol=0), "tol"),
        (lambda: fit(n_threads=0), "n_threads"),
        (lambda: ridge(mu=0), "mu must be finite and positive"),
        (lambda: ridge(mu_weights=[1, 1, 1, 0, 1, 1, 1]), "mu_weights.*position 3"),
        (lambda: ridge(gamma_weights=[1, 1]), "2 values.*7 terms"),
        (lambda: ridge(start=[fit(), fit()]), "start has 2"),
        (lambda: ridge(start=fit(X[::-1])), "another X"),
        (lambda: rk.gram_matrices(np.zeros((5, 200))), "1333500 needed"),
        (lambda: rk.gram_matrices(np.broadcast_to(0.5, (10**9, 3))), "1000000000 needed"),
        (lambda: rk.gram_spectra(np.zeros((5000, 10))), "33379 needed"),
        (lambda: fit().predict(X[:, :2]), "2 columns"),
        (lambda: fit().predict(X[0]), "single point"),
        (lambda: rk.cross_validate(X, y, gamma=0, frc=5, folds=51), "folds is 51"),
    ],
)
def test_a_bad_value_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(X + 1j), "complex"),
        (lambda: fit(X.astype(str)), "text"),
        (lambda: fit(max_order=1.5), "max_order must be an integer"),
        (lambda: rk.mu_max(X, y), "gram_matrices"),
    ],
)
def test_a_bad_type_names_the_cause(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_containers_and_layouts_agree():
    expected = fit().fitted
    for table in (X.tolist(), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], pd.DataFrame(X), X.astype(">f8")):
        assert_array_equal(fit(table, y.tolist()).fitted, expected)
    assert_allclose(fit(X.astype("f4"), y.astype("f4")[:, None]).fitted, expected, atol=1e-3)
    corners, counts = X.round().astype(int), (10 * y).astype(int)
    assert_array_equal(fit(corners, counts).fitted, fit(corners * 1.0, counts * 1.0).fitted)


def test_frames_name_the_terms_and_match_by_name():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    result = fit(frame)
    assert result.support_names[:4] == ("a", "b", "c", "a:b")
    assert_allclose(result.predict(frame[["c", "a", "b"]]), result.fitted)


def test_one_input():
    x, between = X[:, 0], np.linspace(0.05, 0.95, 19)
    result = fit(x, np.sin(5 * x), gamma=0, frc=1e4)
    assert result.support == ((0,),)
    assert_allclose(result.predict(between), np.sin(5 * between), atol=0.01)
    assert result.intercept == pytest.approx((1 - np.cos(5)) / 5, abs=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_repeating_every_row_doubles_the_criterion(kernel):
    once = fit(kernel=kernel)
    twice = fit(np.tile(X, (2, 1)), np.tile(y, 2), kernel=kernel)
    assert twice.criterion == pytest.approx(2 * once.criterion, rel=2e-6)


@pytest.mark.parametrize("call", [lambda: fit(y=np.full(50, 0.1)), lambda: fit(frc=0.5), lambda: fit(X[:1], y[:1])])
def test_an_empty_model_has_every_field(call):
    result = call()
    assert result.support == ()
    assert result.converged
    assert not result.theta.any()
    assert not result.empirical_indices().any()
    assert not result.sobol().total.any()
    assert_array_equal(result.predict(X), np.full(50, result.intercept))


@pytest.mark.parametrize(("scale", "offset"), [(1e12, 0), (1e-12, 0), (1, 1e9)])
def test_the_fit_follows_the_units_of_y(scale, offset):
    plain, moved = fit(), fit(y=scale * y + offset, gamma=0.01 * scale)
    assert moved.support == plain.support
    assert moved.criterion == pytest.approx(plain.criterion * scale**2, rel=2e-6, abs=0)
    assert_allclose((moved.fitted - offset) / scale, plain.fitted, atol=1e-4)


def test_each_weight_vector_works_alone():
    assert ridge(mu_weights=[2] * 7).criterion == pytest.approx(ridge(mu=0.02).criterion, rel=2e-6)
    assert ridge(gamma_weights=[2] * 7).criterion == pytest.approx(ridge(gamma=0.02).criterion, rel=2e-6)


def test_a_search_that_cannot_reach_q_reports_the_largest_support():
    search = rk.group_lasso_q(GRAMS, y, q=50, ratio=1e4, max_steps=5)
    assert len(search.fit.support) == max(search.sizes) == 7
