"""`with_inputs`: the same fit under other laws."""

import numpy as np
import pytest
from conftest import DATA
from functions import cube
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rkhsmetamod as rk

X = cube(60, 3)
TABLE = {"a": X[:, 0], "b": X[:, 1], "kind": np.array(["p", "q", "r"])[(3 * X[:, 2]).astype(int)]}


@pytest.fixture(scope="module")
def model():
    return rk.fit(TABLE, X[:, 0] * (1 + X[:, 1]) + (TABLE["kind"] == "q"), inputs={"a": (0, 1), "b": (0, 1)})


def totals(a, b, share):
    """Of a (1 + b) + a flag that holds in this share, for two laws."""
    parts = [a.var() * (b.var() + (1 + b.mean()) ** 2), b.var() * a.moment(2), share * (1 - share)]
    return np.array(parts) / (sum(parts) - a.var() * b.var())


@pytest.mark.parametrize("law", [stats.uniform(0.25, 0.5), stats.beta(5, 2), stats.uniform(0.499, 0.002)])
def test_indices_and_distribution_follow_the_laws(model, law, tmp_path):
    before = model.sobol().total
    changed = model.with_inputs({"a": law}).with_inputs({"kind": {"r": 0.98, "q": 0.02}})
    changed.save(tmp_path / "changed.rkm")
    for own in (changed, rk.load(tmp_path / "changed.rkm")):
        assert_allclose(own.sobol().total, totals(law, stats.uniform(), 0.02), atol=1e-3)
        assert np.ptp(own.sobol().total_interval, axis=1).max() < 0.02
        assert own.distribution().mean.value == pytest.approx(1.5 * law.mean() + 0.02, abs=1e-3)
        assert_array_equal(own.predict(TABLE), model.predict(TABLE))
    assert "laws were changed" in changed.summary()
    assert_array_equal(model.sobol().total, before)


@pytest.mark.parametrize("function", [lambda x: np.prod(1 + x, axis=1), lambda x: np.abs(x @ [1, -1, 0.5] - 0.2)])
def test_the_same_laws_give_the_same_intervals(function):
    noisy = function(X) + 0.02 * np.random.default_rng(0).standard_normal(len(X))
    fitted = rk.fit(X, noisy, inputs=(0, 1), effort="quick")
    before, after = fitted.sobol(), fitted.with_inputs((0, 1)).sobol()
    assert_allclose(after.total, before.total, atol=0.005)
    assert_allclose(np.ptp(after.total_interval, axis=1), np.ptp(before.total_interval, axis=1), rtol=0.25)


def test_laws_beyond_the_runs_widen_the_intervals(model):
    wider = model.with_inputs({"a": (0, 2)})
    assert "no run has a between" in wider.notes[0]
    assert np.ptp(wider.sobol().total_interval, axis=1).min() > 0.9
    assert wider.distribution().mean.upper - wider.distribution().mean.lower > 1
    assert np.ptp(wider.with_inputs({"a": (0, 1)}).sobol().total_interval, axis=1).max() < 0.02


def test_a_tied_group_changes_whole_or_not_at_all():
    tied = np.column_stack([X[:, 0], X[:, 0] + 0.1 * X[:, 1], X[:, 2]])
    fitted = rk.fit(tied, tied.sum(1))
    assert fitted.with_inputs({"x3": (0.4, 0.6)}).sobol().total[1] == pytest.approx(0.01, abs=0.003)
    with pytest.raises(ValueError, match="part of the group"):
        fitted.with_inputs({"x1": (0, 1)})
    assert "combinations" in fitted.with_inputs({"x1": (0, 1), "x2": (0, 1)}).notes[0]


def test_format_1_takes_other_laws_once():
    old = rk.load(DATA / "format1_single.rkm")
    name = next(name for name in old.input_names if name not in old.levels and name in old.sobol().names)
    low, high = old.effect(name).grid[0][[20, 30]]
    narrower = old.with_inputs({name: (low, high)})
    assert narrower.variance < old.variance
    assert "no run has" in old.with_inputs({name: (low, low + 20 * (high - low))}).notes[0]
    with pytest.raises(ValueError, match="refit"):
        narrower.with_inputs({name: (low, high)})


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "gives no law"),
        ({"c": (0, 1)}, "'c', which is not among"),
        ({"a": (1, 0)}, "low < high"),
        ({"a": {"p": 1.0}}, "fitted as numbers"),
        ({"kind": (0, 1)}, "is a category"),
        ({"kind": "categorical"}, "levels to probabilities"),
        ({"kind": {"p": 0.5, "s": 0.5}}, 'no run at level "s"'),
    ],
)
def test_bad_laws(model, inputs, cause):
    with pytest.raises(ValueError, match=cause):
        model.with_inputs(inputs)


def test_a_refused_law_points_here():
    with pytest.raises(ValueError, match="with_inputs"):
        rk.fit(X, X.sum(1), inputs=(0.25, 0.75))
