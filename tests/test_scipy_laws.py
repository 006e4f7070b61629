"""SciPy's laws and SALib's problems: each is tabulated rightly, or refused by name."""

import numpy as np
import pytest
from functions import cube
from numpy.testing import assert_allclose, assert_array_equal
from SALib import ProblemSpec
from scipy import stats

import rkhsmetamod as rk

NORMAL = stats.Normal()


class TwoBumps(stats.rv_continuous):
    def _cdf(self, x):
        return 0.3 * stats.norm._cdf(x) + 0.7 * stats.norm._cdf(x - 9)


def check_variance(law, variance):
    """An identity has the variance of its input."""
    x = rk.design([law], 40)
    assert rk.fit(x, x[:, 0], inputs=law).variance == pytest.approx(variance, rel=0.01)


@pytest.mark.parametrize(
    ("law", "variance"),
    [
        (stats.truncate(NORMAL, -1, 2), stats.truncnorm(-1, 2).var()),
        (stats.exp(0.5 * NORMAL), stats.lognorm(0.5).var()),
        (stats.log(stats.Uniform(a=0, b=1)), 1),
        (stats.abs(NORMAL), 1 - 2 / np.pi),
        (3 - 2 * NORMAL, 4),
        (stats.Mixture([NORMAL, NORMAL + 4], weights=[0.5, 0.5]), 5),
        (stats.order_statistic(stats.Uniform(a=0, b=1), r=2, n=5), stats.beta(2, 4).var()),
        (stats.make_distribution(stats.gamma)(a=3), 3),
        (stats.norm, 1),
        (stats.poisson(3, loc=0.1), 3),
        (stats.binom(6, 0.5, 0.7), 1.5),
        (stats.rv_discrete(values=([0.1, 0.4, 1.1], [0.25, 0.5, 0.25]))(loc=0.2), 0.135),
        (stats.geom(1e-7), 1e14),
        (stats.betabinom(10**6, 2, 3), 4e10),
        (stats.skellam(15, 8), 23),
    ],
)
def test_the_law_is_the_one_that_scipy_means(law, variance):
    check_variance(law, variance)


def test_discrete_laws_of_the_new_interface():
    check_variance(stats.Binomial(n=6, p=0.5), 1.5)
    with pytest.raises(ValueError, match="discrete law"):
        rk.fit([1, 2, 3, 4.5], [1, 2, 3, 4], inputs=stats.Binomial(n=6, p=0.5))
    with pytest.raises(ValueError, match="too far out"):
        rk.design([stats.make_distribution(stats.zipf)(a=1.2)], 5)


@pytest.mark.parametrize(
    ("law", "variance"),
    [
        (stats.norminvgauss(1.25, 0.5), 1.03913),
        (stats.geninvgauss(2.3, 1.5), 4.19101),
        (stats.kstwo(10), 0.00637566),
        (stats.vonmises(4), 0.298228),
        (TwoBumps(), 1 + 0.3 * 0.7 * 9**2),
    ],
)
def test_laws_without_a_formula_for_their_quantiles(law, variance):
    """The variances are SciPy's own, written out because it integrates some of them slowly."""
    x = rk.design([law], 40)
    assert_allclose(law.cdf(x), rk.design([(0, 1)], 40), atol=2e-4)
    model = rk.fit(x, x[:, 0], inputs=law)
    assert model.variance == pytest.approx(variance, rel=0.01)
    assert model.q2 > 0.99


@pytest.mark.parametrize("law", [stats.zipf(2), stats.zipf(3, loc=0.1), stats.yulesimon(2), stats.yulesimon(0.5)])
def test_long_discrete_tails(law):
    x = rk.design([law], 60)
    assert np.mean(x == x.min()) == pytest.approx(law.dist.pmf(1, *law.args), abs=0.02)
    model = rk.fit(x, np.log(x[:, 0]), inputs=law)
    # Most of these values are in no run.
    values = x.min() + np.arange(round(np.ptp(x)) + 1)
    assert np.mean((model.predict(values) - np.log(values)) ** 2) < 0.02 * np.log(values).var()
    assert model.q2 > 0.9


@pytest.mark.parametrize(
    ("law", "error", "cause"),
    [
        (stats.zipf(1.1), ValueError, r"zipf\(1.1\).*too far out"),
        (stats.pareto(0.01), ValueError, r"pareto\(0.01\).*too far out"),
        (stats.poisson(mu=-1), ValueError, r"poisson\(mu=-1\).*parameters"),
        (stats.norm([0, 1]), ValueError, "norm.*array parameters"),
        (stats.Normal(mu=[0, 1]), ValueError, "Normal.*array parameters"),
        (stats.gamma, TypeError, "gamma.*family"),
        (stats.Normal, TypeError, "Normal.*family"),
        (stats.multivariate_normal([0, 0]), TypeError, "multivariate_normal.*one variable"),
    ],
)
def test_a_refusal_names_the_column_and_the_law(law, error, cause):
    with pytest.raises(error, match=f"'depth'.*{cause}"):
        rk.fit({"depth": [1, 2, 3]}, [1, 2, 3], inputs=law)
    with pytest.raises(error, match=f"'depth'.*{cause}"):
        rk.design({"depth": law}, 5)


@pytest.mark.parametrize("law", [stats.norm(), stats.foldnorm(2), stats.zipf(3)])
def test_a_law_that_spends_its_budget_is_refused(law, monkeypatch):
    monkeypatch.setattr(rk._distributions, "MAX_SECONDS", -1)
    with pytest.raises(ValueError, match=f"{law.dist.name}.*too slowly"):
        rk.design([law], 5)


@pytest.mark.parametrize("narrow", [np.float32, np.float16])
def test_narrow_floats_under_declared_values_and_bounds(narrow):
    x = np.tile([0.1, 0.2, 0.3], 10).astype(narrow)
    law = stats.rv_discrete(values=([0.1, 0.2, 0.3], [0.25, 0.5, 0.25]))
    assert rk.fit(x, x, inputs=law).variance == pytest.approx(0.005, rel=0.01)
    assert rk.fit(x, x, inputs=(0.1, 0.3)).variance == pytest.approx(0.04 / 12, rel=0.1)
    with pytest.raises(ValueError, match="discrete law"):
        rk.fit(np.append(x, narrow(0.201)), np.append(x, narrow(0.2)), inputs=law)


PROBLEM = {"num_vars": 3, "names": ["a", "b", "c"], "bounds": [[0, 1]] * 3}
X = cube(30, 3)


@pytest.mark.parametrize("key", ["groups", "dists"])
@pytest.mark.parametrize("empty", [None, [], (), np.array([])])
def test_empty_entries_of_a_problem_are_absent(key, empty):
    problem = PROBLEM | {key: empty}
    assert_allclose(rk.fit(X, X.sum(1), inputs=problem).sobol().total, [1 / 3] * 3, atol=1e-3)
    assert_array_equal(rk.design(problem, 5), rk.design(PROBLEM, 5))


def test_groups_of_a_problem():
    for problem in (PROBLEM | {"groups": np.array(["g", "h", "g"])}, ProblemSpec(PROBLEM | {"groups": list("ghg")})):
        indices = rk.fit(X, X.sum(1), inputs=problem).sobol()
        assert dict(zip(indices.names, indices.total, strict=True)) == pytest.approx({"g": 2 / 3, "h": 1 / 3}, abs=0.05)


@pytest.mark.parametrize("key", ["groups", "dists", "names"])
def test_entries_of_the_wrong_length_are_named(key):
    with pytest.raises(ValueError, match=f"2 entries in '{key}', but 3"):
        rk.fit(X, X.sum(1), inputs=PROBLEM | {key: ["unif", "norm"]})
