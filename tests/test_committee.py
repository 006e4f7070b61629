"""The committee of kernels, on responses that no sum of products fits."""

import numpy as np
import pytest
from functions import cube, is_committee, ishigami_runs, noise, relative_error, sampled_totals, tipping
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import rkhsmetamod as rk

X = qmc.LatinHypercube(4, rng=0).random(200)
NEW = cube(10_000, 4, seed=1)


@pytest.fixture(scope="module")
def model():
    model = rk.fit(X, tipping(X), inputs=(0, 1))
    assert is_committee(model)
    return model


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_beats_a_plain_gaussian_process(model):
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(4), nu=2.5) + kernels.WhiteKernel(1e-3)
    peer = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, tipping(X))
    quick = rk.fit(X, tipping(X), inputs=(0, 1), effort="quick")
    assert relative_error(model, tipping, NEW) < relative_error(peer, tipping, NEW) / 3
    assert relative_error(quick, tipping, NEW) < relative_error(peer, tipping, NEW) / 2


def test_q2_is_the_error_of_the_runs_left_out(model):
    left_out = model.left_out()
    assert_array_equal(left_out.observed, tipping(X))
    assert 1 - model.q2 == pytest.approx(np.mean((left_out.observed - left_out.predicted) ** 2) / tipping(X).var())
    assert 1 / 3 < relative_error(model, tipping, NEW) / (1 - model.q2) < 3


def test_a_run_has_no_say_in_its_own_prediction():
    y = tipping(X[:80]) + 0.02 * noise(80)
    y[7] += 0.3
    assert rk.fit(X[:80], y).left_out().predicted[7] == pytest.approx(tipping(X)[7], abs=0.1)


def test_indices_are_the_predictors_and_their_intervals_hold_the_truth(model):
    indices, truth = model.sobol(0.99), sampled_totals(tipping)
    low, high = indices.total_interval.T
    assert np.all(np.abs(indices.total - sampled_totals(model.predict)) < (high - low) / 4 + 1e-3)
    assert np.all((low - 1e-3 < truth) & (truth < high + 1e-3))
    assert np.all(np.diff([np.zeros(4), indices.first, indices.shapley, indices.total, np.ones(4)], axis=0) > -1e-12)
    assert indices.shapley.sum() == pytest.approx(1)
    assert 0.98 < sum(indices.terms.values()) < 1 + 1e-12


def test_an_effect_is_the_predictors_conditional_mean(model):
    curve, points = model.effect("x2", points=5), qmc.Sobol(4, rng=0).random_base2(13)
    means = [model.predict(np.where(np.arange(4) == 1, value, points)).mean() for value in curve.grid[0]]
    assert_allclose(curve.values, means - model.predict(points).mean(), atol=0.01 * tipping(X).std())
    assert np.all(curve.lower < curve.upper)


def test_the_gradient_is_the_predictions_slope(model):
    steps = 1e-5 * np.eye(4)
    slopes = [(model.predict(NEW[:20] + step) - model.predict(NEW[:20] - step)) / 2e-5 for step in steps]
    assert_allclose(model.gradient(NEW[:20]), np.transpose(slopes), rtol=1e-3, atol=1e-3)


def test_rescaling_and_permuting_change_nothing(model):
    rows, columns = np.random.default_rng(0).permutation(len(X)), [2, 0, 3, 1]
    other = rk.fit(3 - 50 * X[rows][:, columns], 7 - 1e6 * tipping(X)[rows], inputs=(-47, 3))
    assert_allclose(other.sobol().total, model.sobol().total[columns], atol=1e-3)
    assert other.q2 == pytest.approx(model.q2, abs=1e-4)


def test_bands_cover_at_their_level(model):
    # The committee errs less than the members that predicted the runs left out, so the bands are on the wide side.
    for level, most in ((0.5, 0.75), (0.9, 0.98)):
        lower, upper = model.predict_interval(NEW, level=level)
        assert level - 0.04 < np.mean((lower <= tipping(NEW)) & (tipping(NEW) <= upper)) < most
    mean, std = model.predict(NEW, return_std=True)
    errors = mean - tipping(NEW)
    assert np.mean(np.abs(errors) < 1.645 * std) > 0.86
    assert np.linalg.norm(std) < 2.5 * np.linalg.norm(errors)


def test_predictions_stay_modest_far_from_the_runs(model):
    assert np.abs(model.predict(1e6 * (NEW - 0.5))).max() < 3 * np.abs(tipping(X)).max()


def test_it_takes_categories_and_groups():
    def function(U):
        return tipping(np.column_stack([U[:, 0], np.floor(3 * U[:, 1]) / 2, U[:, 2:]]))

    def table(U):
        return {"a": U[:, 0], "kind": np.array(["p", "q", "r"])[(3 * U[:, 1]).astype(int)], "c": U[:, 2], "d": U[:, 3]}

    laws = {"a": (0, 1), "kind": dict.fromkeys("pqr", 1 / 3), "c": (0, 1), "d": (0, 1)}
    model = rk.fit(table(X), function(X), inputs=laws, groups={"pair": ["c", "d"]})
    assert is_committee(model)
    assert np.mean((model.predict(table(NEW)) - function(NEW)) ** 2) < 0.02 * function(NEW).var()
    assert_allclose(model.sobol().total[:2], sampled_totals(function)[:2], atol=0.02)


def test_a_formula_keeps_the_expansion_and_so_does_a_bound_on_the_order():
    assert not is_committee(rk.fit(*ishigami_runs(120)))
    assert max(map(len, rk.fit(X[:60], tipping(X[:60]), max_order=2).sobol().terms)) == 2


def test_a_long_table_is_fitted_in_patches(model):
    U = cube(2500, 4)
    long = rk.fit(U, tipping(U), inputs=(0, 1), effort="quick")
    assert is_committee(long)
    assert relative_error(long, tipping, NEW) < relative_error(model, tipping, NEW) / 10
    assert 1 / 4 < relative_error(long, tipping, NEW) / (1 - long.q2) < 4


def test_the_std_includes_detail_that_seems_faint_noise():
    def rippled(U):
        return U[:, 0] + U[:, 1] ** 2 + 5e-4 * np.sin(1000 * U[:, 0] * U[:, 1])

    U, new = cube(300, 2), NEW[:, :2]
    mean, std = rk.fit(U, rippled(U), inputs=(0, 1), effort="quick").predict(new, return_std=True)
    assert 0.8 < np.mean(np.abs(mean - rippled(new)) < 1.645 * std) < 0.97


def test_a_spike_that_no_fold_predicts_is_left_to_the_committee():
    def spiked(U):
        load = 0.35 + 0.75 * U[:, 0] * U[:, 1] * (0.8 + 0.2 * U[:, 2])
        return 4 * U[:, 3] + 2 * U[:, 4] + 3 * load + 900 * np.maximum(0, load - 0.92)

    U = qmc.LatinHypercube(5, rng=3).random(400)
    assert relative_error(rk.fit(U, spiked(U), inputs=(0, 1)), spiked, cube(50_000, 5, seed=1)) < 0.8


def test_a_final_search_that_goes_wild_is_replaced():

    def function(U):
        z = norm.ppf(np.clip(U, 1e-6, 1 - 1e-6))
        return 11 + z[:, 0] - (1.5 + 0.5 * z[:, 1]) ** 2

    for seed in range(3):
        U = qmc.LatinHypercube(2, rng=seed).random(60)
        assert relative_error(rk.fit(U, function(U), inputs=(0, 1)), function, NEW[:, :2]) < 0.03


@pytest.mark.parametrize("seed", [1, 2])
def test_the_last_step_does_not_lose_a_fit(seed):
    borehole = rk.test_functions.borehole()
    low, high = np.transpose(list(borehole.inputs.values()))

    def function(U):
        return borehole(low + (high - low) * U)

    U = qmc.LatinHypercube(8, rng=seed).random(100)
    assert relative_error(rk.fit(U, function(U), inputs=(0, 1)), function, cube(5000, 8)) < 2e-5


def test_units_that_are_copies_of_each_other_count_once():
    U = np.tile(X[:40], (3, 1))
    assert rk.fit(U, U[:, 0] + U[:, 1], units=np.repeat([0, 1, 2], 40)).q2 > 0.999


def test_bad_arguments_are_named(model):
    with pytest.raises(ValueError, match="effort"):
        rk.fit(X, X[:, 0], effort="fast")
    with pytest.raises(ValueError, match="level"):
        model.predict_interval(X, level=90)
