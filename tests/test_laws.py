"""Input laws and categories, against analytic indices."""

import numpy as np
import pandas as pd
import pytest
from functions import cube, noise, product_indices
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rkhsmetamod as rk

LAWS = {
    "normal": [stats.norm(3, 1), stats.norm(-2, 0.5), stats.norm(1, 1)],
    "log-normal": [stats.lognorm(1), stats.lognorm(0.5, scale=1e4), stats.lognorm(0.7)],
    "triangular": [stats.triang(0.2, 1, 3), stats.triang(1.0), stats.triang(0.5, -1, 4)],
    "discrete": [stats.poisson(3), stats.binom(4, 0.3), stats.rv_discrete(values=([1, 2, 7], [0.5, 0.3, 0.2]))],
    "mixed": [stats.expon(), stats.beta(0.5, 2), stats.uniform(2, 5)],
}


def draw(laws, n=300):
    return np.column_stack([law.ppf(u) for law, u in zip(laws, cube(n, len(laws)).T, strict=True)])


@pytest.mark.parametrize("name", LAWS)
def test_products_under_declared_laws(name):
    laws, X = LAWS[name], draw(LAWS[name])
    indices = rk.fit(X, X.prod(1), inputs=laws).sobol()
    expected = product_indices([law.mean() for law in laws], [law.var() for law in laws])
    assert_allclose([indices.first, indices.total], expected, atol=0.005)


@pytest.mark.parametrize("name", LAWS)
def test_curves_under_declared_laws(name):
    laws, X = LAWS[name], draw(LAWS[name])
    curves = [lambda x: x, lambda x: np.log1p(x**2), lambda x: np.sin(x / 2)]
    nodes = np.column_stack([law.ppf((np.arange(400_000) + 0.5) / 400_000) for law in laws])
    variances = np.array([curve(x).var() for curve, x in zip(curves, nodes.T, strict=True)])
    y = sum(curve(x) / np.sqrt(variance) for curve, x, variance in zip(curves, X.T, variances, strict=True))
    assert_allclose(rk.fit(X, y, inputs=laws).sobol().first, 1 / 3, atol=0.005)


def test_the_observed_law_is_the_default():
    X = draw(LAWS["log-normal"])
    indices = rk.fit(X, X.prod(1)).sobol()
    assert_allclose([indices.first, indices.total], product_indices(X.mean(0), X.var(0)), atol=0.005)


def test_a_salib_problem_and_other_spellings():
    laws = [stats.norm(3, 1), stats.lognorm(0.5, scale=np.e), stats.uniform(1, 2)]
    X = draw(laws, 80)
    problem = {
        "num_vars": 3,
        "names": ["a", "b", "c"],
        "bounds": [[3, 1], [1, 0.5], [1, 3]],
        "dists": ["norm", "lognorm", "unif"],
    }
    expected, named = rk.fit(X, X.prod(1), inputs=laws).sobol(), rk.fit(X, X.prod(1), inputs=problem).sobol()
    assert named.names == ("a", "b", "c")
    assert_allclose(named.total, expected.total, atol=1e-6)
    by_name = {"c": (1, 3), "b": laws[1], "a": stats.Normal(mu=3, sigma=1)}
    assert_allclose(
        rk.fit(pd.DataFrame(X, columns=list("abc")), X.prod(1), inputs=by_name).sobol().total, expected.total, atol=1e-4
    )


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        ((0, 0.5), "outside its declared law's support"),
        ((0, 1000), "different scales"),
        (stats.norm(50, 1), "different scales"),
        (stats.norm(0, 300), "different scales"),
        (stats.norm(0.5, 1e-4), "different scales"),
        (stats.poisson(1), "discrete law"),
        (stats.norm(0, -1), "parameters"),
        ((1, 0), "low < high"),
    ],
)
def test_a_contradicted_law_is_refused(law, cause):
    X = pd.DataFrame(cube(50, 2), columns=["a", "depth"])
    with pytest.raises(ValueError, match=f"depth.*{cause}"):
        rk.fit(X, X.sum(axis=1), inputs={"depth": law})


def test_decades_fit_as_well_as_logarithms():
    U, V = cube(150, 2), cube(2000, 2, seed=1)
    f = lambda U: np.sin(6 * U[:, 0]) * (1 + U[:, 1])  # noqa: E731
    y = f(U) + 0.02 * noise(150)
    errors = [np.mean((rk.fit(g(U), y).predict(g(V)) - f(V)) ** 2) for g in (lambda U: U, lambda U: 10 ** (6 * U - 3))]
    assert errors[1] < 2 * errors[0]


def test_prediction_beyond_the_runs():
    X = cube(60, 2)
    model = rk.fit(X, 2 * X[:, 0] + X[:, 1] ** 2)
    near, far = model.predict([[1.1, 0.5], [1e300, -1e300]])
    assert near == pytest.approx(2.45, abs=0.03)
    assert abs(far) < 10


def categorical_runs():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.random(240), "kind": rng.permutation(list("abc") * 80), "on": rng.permutation([True, False] * 120)}
    )
    return X, (1 + X.x) * X.kind.map({"a": 1.0, "b": 3.0, "c": 2.0}) * (1 + X.on)


def test_categories():
    X, y = categorical_runs()
    model = rk.fit(X, y, inputs={"x": (0, 1)})
    indices = model.sobol()
    assert_allclose([indices.first, indices.total], product_indices([1.5, 2, 1.5], [1 / 12, 2 / 3, 1 / 4]), atol=0.005)
    effect = model.effect("kind")
    assert dict(zip(effect.grid[0], effect.values, strict=True)) == pytest.approx(
        {"a": -2.25, "b": 2.25, "c": 0}, abs=0.01
    )
    for kinds in (X.kind.map({"a": "zz", "b": "<b>", "c": "A"}), X.kind.astype("category")):
        assert_array_equal(rk.fit(X.assign(kind=kinds), y, inputs={"x": (0, 1)}).sobol().total, indices.total)
    with pytest.raises(ValueError, match=r"'kind' is 'd' in row 0, an unseen level"):
        model.predict(X.assign(kind="d"))


def test_declared_probabilities_of_levels():
    indices = rk.fit(*categorical_runs(), inputs={"x": (0, 1), "kind": {"a": 0.5, "b": 0.5, "c": 0}}).sobol()
    assert_allclose(indices.first, product_indices([1.5, 2, 1.5], [1 / 12, 1, 1 / 4])[0], atol=0.005)


def test_integers_interpolate_unless_declared():
    X = np.column_stack([np.tile([0, 2, 4, 6], 15), cube(60, 1)])
    assert rk.fit(X, X.sum(1)).predict([[3, 0.5]]) == pytest.approx(3.5, abs=0.02)
    with pytest.raises(ValueError, match="unseen level"):
        rk.fit(X, X.sum(1), inputs={0: "categorical"}).predict([[3, 0.5]])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,5", "2,25", "3"], "numbers as text"),
        (["12 kg", "13.5 kg", "7kg"], "numbers as text"),
        (["1.5", "-2e3", "n/a"], "numbers as text"),
        (["$1,200", "45%", "1 000"], "numbers as text"),
        (["2020-01-03", "2021-11-30", "2020-02-02"], "dates"),
        (["3/1/2020", "Mar 4, 2020", "12 May 2021"], "dates"),
        (list(pd.date_range("2020", periods=3)), "dates"),
        (["mild", "hard", "Mild."], "spelled twice"),
        ([f"run-{k}" for k in range(30)], "one value per row"),
    ],
)
def test_text_that_is_not_categories_is_refused(cells, cause):
    X = pd.DataFrame({"x": np.arange(30.0), "odd": cells * (30 // len(cells))})
    with pytest.raises(ValueError, match=f"'odd'.*{cause}"):
        rk.fit(X, X.x)


def test_a_value_far_beyond_an_unbounded_law_is_refused():
    X = stats.norm.ppf(cube(20, 1))
    X[7] = -9999
    with pytest.raises(ValueError, match=r"x1.*-9999 in row 7, far beyond"):
        rk.fit(X, noise(20), inputs=stats.norm())


@pytest.mark.parametrize("law", [stats.t(0.3), stats.t(0.1)])
def test_the_longest_tails_do_not_break_the_fit(law):
    X = rk.design([law], 30)
    model = rk.fit(X, X[:, 0], inputs=law, failure_codes=[])
    runs = np.sort(X[:, 0])
    between = (runs[:-1] + runs[1:]) / 2
    assert np.mean((model.predict(between) - between) ** 2) < 1e-3 * between.var()
    assert model.q2 > 0.9


def test_a_run_that_dwarfs_all_others_cannot_be_predicted_from_them():
    X = rk.design([stats.pareto(0.1)], 30)
    model = rk.fit(X, X[:, 0], inputs=stats.pareto(0.1), failure_codes=[])
    assert model.q2 < 0.5
    assert "97% of the variance" in model.summary()
