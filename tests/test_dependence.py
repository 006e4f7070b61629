"""Groups of dependent columns."""

import numpy as np
import pandas as pd
import pytest
from functions import cube, found_groups, noise
from numpy.testing import assert_allclose

import rkhsmetamod as rk


@pytest.mark.parametrize(
    "tie",
    [
        lambda x, e: x + 0.3 * e,
        lambda x, e: (x - 0.5) ** 2 + 0.02 * e,
        lambda x, e: np.sin(12 * x) + 0.2 * e,
        lambda x, e: x**2 * e,
        lambda x, e: (x + 0.1 * e > 0.5) * 1.0,
    ],
)
def test_dependent_columns_are_grouped(tie):
    X = cube(300, 4)
    X[:, 2] = tie(X[:, 0], noise(300))
    assert found_groups(X) == [{"x1", "x3"}]


def test_a_mixture_is_one_group():
    X = np.column_stack([np.random.default_rng(0).dirichlet(np.ones(10), 100), cube(100, 1)])
    assert found_groups(X) == [{f"x{k}" for k in range(1, 11)}]


@pytest.mark.parametrize("design", ["uniform", "skewed", "discrete", "scenarios"])
def test_independent_designs_are_rarely_grouped(design):
    def draw(seed):
        U = cube(50, 20, seed)
        if design == "scenarios":
            return np.column_stack(
                [np.repeat(np.where(np.arange(20) < 15, U, U > 0.5), 6, 0), np.tile(np.arange(6), 50)]
            )
        return {"uniform": U, "skewed": U**-2, "discrete": np.floor(U**3 * (2 + np.arange(20) % 5))}[design]

    assert sum(bool(found_groups(draw(seed))) for seed in range(300)) < 3


def test_a_group_has_its_joint_law_and_costs_no_accuracy():
    X = pd.DataFrame(cube(200, 3), columns=["a", "b", "c"]).assign(b=lambda X: X.a + 0.2 * X.b)
    joint = np.sin(2 * X.a) + X.b
    y = joint * (1 + X.c)
    model, apart = rk.fit(X, y), rk.fit(X, y, groups={})
    ratios = np.array([joint.var(ddof=0) / joint.mean() ** 2, X.c.var(ddof=0) / (1 + X.c.mean()) ** 2])
    assert model.groups == {"a+b": ("a", "b")}
    assert "rank correlation" in model.group_reasons["a+b"]
    assert "Grouped as one input, because they are dependent: a, b." in model.summary()
    assert_allclose(model.sobol().first, ratios / (np.prod(1 + ratios) - 1), atol=1e-3)
    assert_allclose(model.predict(X), apart.predict(X), atol=1e-3)
    assert apart.sobol().names == ("a", "b", "c")
    assert "Taken as independent, but dependent" in apart.summary()
    effect = model.effect("a+b", X[["b", "a"]])
    assert_allclose(effect.values, (joint - joint.mean()) * (1 + X.c.mean()), atol=5e-3)
    assert rk.fit(X, y, groups={"pair": ["a", 1]}).sobol().names == ("pair", "c")


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ({"g": ["x1", "x9"]}, "'x9'"),
        ({"g": [0, 1], "h": [1]}, "twice"),
        ({"g": []}, "no columns"),
        ({"x3": [0, 1]}, "name"),
    ],
)
def test_bad_groups(groups, cause):
    with pytest.raises(ValueError, match=cause):
        rk.fit(cube(20, 3), noise(20), groups=groups)


@pytest.mark.parametrize("drop_first", [False, True])
def test_indicator_columns_are_one_input(drop_first):
    level, a = np.random.default_rng(1).integers(0, 10, 300), cube(300, 1)[:, 0]
    X, part = pd.get_dummies(pd.Series(level), prefix="c", drop_first=drop_first).assign(a=a), 10.0 * (level == 0)
    indices = rk.fit(X, part + 10 * a + 0.05 * noise(300)).sobol()
    assert_allclose(indices.first, np.array([part.var(), 100 * a.var()]) / (part.var() + 100 * a.var()), atol=0.005)
