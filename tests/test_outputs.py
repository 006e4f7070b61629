"""Outputs as simulators give them: flags, counts, exact zeros, many decades and uneven noise."""

import numpy as np
import pytest
from functions import cube, noise, relative_error
from scipy import stats

import rkhsmetamod as rk

X = cube(150, 3)
NEW = cube(10_000, 3, seed=1)


def share_inside(values, ends):
    return np.mean((ends[0] <= values) & (values <= ends[1]))


def test_a_flag_stays_between_its_values():
    def passes(U):
        return 1.0 * (U[:, 0] ** 2 + U[:, 1] > 0.7)

    model = rk.fit(X, passes(X), inputs=(0, 1))
    values = np.array([model.predict(3 * NEW - 1), *model.predict_interval(3 * NEW - 1)])
    assert (values.min(), values.max()) == (0, 1)
    assert relative_error(model, passes, NEW) < 0.12
    assert model.sobol().total[2] < 0.02


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "function",
    [
        lambda U: np.maximum(U[:, 0] + U[:, 1] * U[:, 2] - 0.7, 0),
        lambda U: np.floor(6 * U[:, 0] * U[:, 1] + U[:, 2]),
        lambda U: 10 ** (6 * np.hypot(U[:, 0], U[:, 1] * U[:, 2]) - 8),
    ],
    ids=["exact zeros", "counts", "decades"],
)
def test_an_output_that_crowds_against_zero_keeps_its_sign(function, sign):
    model = rk.fit(X, sign * function(X), inputs=(0, 1), effort="quick")
    assert np.min(sign * np.array([model.predict(NEW), *model.predict_interval(NEW)])) >= 0
    assert np.corrcoef(model.predict(NEW), sign * function(NEW))[0, 1] > 0.9


@pytest.mark.parametrize(("levels", "d"), [(4, 3), (2, 5)])
def test_the_ends_of_a_factorial_design_are_no_bounds(levels, d):
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, levels)] * d), -1).reshape(-1, d)
    assert rk.fit(grid, 5 + grid[:, 0] + grid[:, 1]).predict(np.full((1, d), 1.2)) > 7.05


def test_the_q2_of_noise_is_the_same_in_any_order():
    model = rk.fit(cube(6000, 1), np.sort(noise(6000)), effort="quick")
    assert model.q2 == pytest.approx(0, abs=0.01)


def test_a_heavy_tailed_law_does_not_inflate_a_bounded_response():
    laws = [stats.cauchy(), (0, 1)]
    runs = rk.design(laws, 150)
    # The arctangent of a Cauchy number is uniform over a range of π.
    model = rk.fit(runs, np.arctan(runs[:, 0]) + np.pi * runs[:, 1], inputs=laws)
    assert model.sobol().first == pytest.approx([0.5, 0.5], abs=0.03)


def test_the_interval_follows_uneven_noise():
    def run(U, seed):
        return np.sin(4 * U[:, 0]) + U[:, 1] + 0.02 * 30 ** U[:, 2] * noise(len(U), seed)

    U = cube(400, 3)
    model = rk.fit(U, run(U, 0), effort="quick")
    for part in (NEW[NEW[:, 2] < 0.25], NEW[NEW[:, 2] > 0.75]):
        assert 0.8 < share_inside(run(part, 1), model.predict_interval(part)) < 0.97


def test_the_interval_widens_beyond_the_runs():
    def function(U):
        return np.abs(U[:, 0] - 1.1) + U[:, 1] * U[:, 2]

    model, beyond = rk.fit(X, function(X)), NEW * [0.4, 1, 1] + [1.1, 0, 0]
    assert share_inside(function(beyond), model.predict_interval(beyond)) > 0.7
    assert np.diff(model.predict_interval(NEW), axis=0).mean() < 0.02


def test_several_outputs_have_a_column_each():
    models = rk.fit(X[:60], np.column_stack([X[:60, 0], -X[:60, 1]]) + 0.1 * noise(60)[:, None])
    lower, upper = models.predict_interval(NEW[:5], level=0.8)
    assert np.all(lower < upper)
    assert np.array_equal([lower[:, 1], upper[:, 1]], models[1].predict_interval(NEW[:5], level=0.8))
