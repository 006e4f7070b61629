"""Draws, the output's distribution and a limit's probability, against values known in closed form."""

import pickle

import numpy as np
import pytest
from conftest import DATA
from functions import cube
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import rkhsmetamod as rk

LAWS = {"load": stats.norm(10, 2), "strength": stats.norm(15, 1.5), "idle": (0, 1)}
MARGIN = stats.norm(5, 2.5)


def fitted(function, laws, n=40):
    X = rk.design(laws, n)
    return rk.fit(X, function(X), inputs=laws)


def holds(estimate, truth):
    return estimate.lower <= truth <= estimate.upper


@pytest.fixture(scope="module")
def margin():
    return fitted(lambda X: X["strength"] - X["load"], LAWS)


@pytest.fixture(scope="module")
def rough():
    X = cube(40, 4)
    return rk.fit(X, np.sin(5 * X[:, 0] * X[:, 1]) + X[:, 2], inputs=(0, 1))


def test_a_draw_is_one_function_with_the_stated_spread(rough):
    new = np.random.default_rng(1).uniform(-0.3, 1.3, (300, 4))
    draws, (mean, std) = rough.draws(new, 1000), rough.predict(new, return_std=True)
    assert_allclose(rough.draws(new[290:], 7), draws[:7, 290:], rtol=1e-9)
    assert np.abs((draws.mean(0) - mean) / std).max() < 0.2
    assert_allclose(draws.std(0), std, rtol=0.15)
    assert rough.draws(new[:0], 3).shape == (3, 0)


def test_draws_keep_to_the_outputs_bounds():
    X = cube(60, 2)
    model = rk.fit(X, np.maximum(X.sum(1) - 1, 0), inputs=(0, 1), effort="quick")
    assert model.draws(X / 2, 50).min() == 0
    assert model.distribution().quantile(0.1).lower >= 0


def test_moments_and_quantiles(margin):
    found = margin.distribution()
    assert (found.mean.value, found.std.value) == pytest.approx((5, 2.5), abs=0.003)
    for p in (1e-7, 0.001, 0.05, 0.5, 0.95, 1 - 1e-5):
        assert found.quantile(p).value == pytest.approx(MARGIN.ppf(p), abs=0.03)
        assert holds(found.quantile(p), MARGIN.ppf(p))
    assert str(found) in margin.summary()
    assert f"95% point  {found.quantile(0.95)}" in str(found)


def test_an_interval_widens_with_its_level(rough):
    narrow, wide = rough.distribution(0.5).mean, rough.distribution(0.99).mean
    assert wide.lower < narrow.lower < narrow.value == wide.value < narrow.upper < wide.upper


@pytest.mark.parametrize("p", [0.3, 1e-2, 1e-6])
def test_a_probability_on_either_side(margin, p):
    for event in (margin.exceedance(below=MARGIN.ppf(p)), margin.exceedance(above=MARGIN.isf(p))):
        assert event.probability.value == pytest.approx(p, rel=0.03)
        assert holds(event.probability, p)
    assert 1 - margin.exceedance(above=MARGIN.ppf(p)).probability.value == pytest.approx(p, rel=0.03)


def test_two_limits_give_the_probability_outside_them(margin):
    event = margin.exceedance(below=MARGIN.ppf(1e-5), above=MARGIN.isf(2e-5))
    assert event.probability.value == pytest.approx(3e-5, rel=0.05)


def test_a_rare_corner_of_bounded_laws():
    model = fitted(lambda X: X.sum(1), [(0, 1)] * 4)
    assert model.exceedance(above=3.93).probability.value == pytest.approx(0.07**4 / 24, rel=0.06)
    never = model.exceedance(above=4.5)
    assert never.probability.value == 0 < never.probability.upper < 1e-6
    with pytest.raises(ValueError, match="never holds"):
        never.sobol()


def test_a_rare_event_in_every_direction():
    X = 2 * rk.design([stats.norm()] * 3, 80)
    model = rk.fit(X, (X**2).sum(1), inputs=stats.norm())
    assert model.exceedance(above=stats.chi2(3).isf(1e-5)).probability.value == pytest.approx(1e-5, rel=0.1)


def test_a_rare_event_that_needs_a_rare_level():
    X = {"kind": np.array(["a", "b", "c"] * 15), "count": np.arange(45) % 4, "x": stats.norm.ppf(cube(45, 1)[:, 0])}
    model = rk.fit(X, X["x"] + 6 * (X["kind"] == "b") + X["count"])
    laws = {"kind": {"a": 0.5, "b": 0.001, "c": 0.499}, "count": stats.binom(3, 0.1), "x": stats.norm()}
    truth = 0.001 * sum(laws["count"].pmf(k) * stats.norm.sf(3.5 - k) for k in range(4))
    assert model.with_inputs(laws).exceedance(above=9.5).probability.value == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("score", [0.5, -2, -4.5])
def test_what_drives_an_event(margin, score):
    def first(share):
        p = stats.norm.cdf(score)
        given = stats.norm.expect(lambda z: stats.norm.cdf((score - share**0.5 * z) / (1 - share) ** 0.5) ** 2)
        return (given - p * p) / (p * (1 - p))

    indices = margin.exceedance(below=5 + 2.5 * score).sobol()
    truth = np.array([first(0.64), first(0.36), 0]), np.array([1 - first(0.36), 1 - first(0.64), 0])
    assert_allclose([indices.first, indices.total, indices.shapley], [*truth, np.mean(truth, axis=0)], atol=0.02)
    assert_allclose(np.clip(truth[1], *indices.total_interval.T), truth[1], atol=1e-3)
    # The rarest event lies far beyond the runs.
    assert (np.ptp(indices.total_interval, axis=1).max() < 0.06) == (score > -4)


def test_runs_that_miss_part_of_a_law_leave_the_answer_open():
    X = cube(40, 2) * [0.6, 1]
    model = rk.fit(X, X.sum(1), inputs=(0, 1))
    # The runs are also those of x1 + x2 + 2 max(x1 - 0.6, 0).
    assert holds(model.distribution().mean, 1.16)
    assert model.distribution().quantile(0.95).upper > 2.25
    event = model.exceedance(above=1.9)
    assert event.probability.upper > 0.3
    assert "cannot settle" in event.notes[0]


@pytest.mark.parametrize(
    ("shape", "limit"),
    [
        (lambda s: np.maximum(s - 1.4, 0), {"above": 0}),
        (lambda s: 1.0 * (s > 1.4), {"above": 0}),
        (lambda s: 1.0 * (s < 1.4), {"below": 1}),
        (lambda s: np.floor(s / 0.35), {"above": 3}),
    ],
)
def test_a_limit_at_a_value_that_runs_rest_on(shape, limit):
    X = rk.design([(0, 1)] * 2, 60)
    found = rk.fit(X, shape(X.sum(1)), inputs=(0, 1), effort="quick").exceedance(**limit).probability
    assert 0.08 < found.lower < 0.18 < found.upper < 0.28


def test_a_margin_that_no_run_exhausted_can_still_be_negative():
    laws = [stats.lognorm(0.8), (0, 0.15)]
    truth = laws[0].cdf(np.linspace(0, 0.15, 1001)).mean()
    model = fitted(lambda X: X[:, 0] - X[:, 1], laws, 50)
    assert model.predict([[0.05, 0.15]]) == 0
    assert model.exceedance(below=0).probability.value == pytest.approx(truth, rel=0.3)
    assert model.distribution().quantile(1e-4).lower < 0
    assert model.with_inputs({1: (0, 5)}).distribution().mean.lower < laws[0].mean() - 2.5


def test_a_law_that_is_read_off_the_table_has_unknown_tails():
    X = rk.design([stats.norm()] * 2, 60)
    model = rk.fit(X, X.sum(1))
    assert holds(model.distribution().quantile(1 - 1e-6), stats.norm(0, 2**0.5).isf(1e-6))
    event = model.exceedance(above=5.5)
    assert holds(event.probability, stats.norm(0, 2**0.5).sf(5.5))
    assert "read off the table" in str(event)


def test_several_outputs_point_to_one():
    with pytest.raises(AttributeError, match=r"model\[0\].distribution"):
        rk.load(DATA / "format1_multiple.rkm").distribution()


def test_an_output_that_shows_nothing_is_not_certain():
    X = cube(30, 2)
    flat = rk.fit(X, np.zeros(30), inputs=(0, 1))
    assert flat.distribution().mean == rk.Estimate(0, 0, 0)
    assert flat.exceedance(above=0.5).probability.upper == pytest.approx(1 - 0.05 ** (1 / 30))
    noise = rk.fit(X, np.random.default_rng(0).standard_normal(30), inputs=(0, 1)).exceedance(above=1).probability
    assert (noise.lower, noise.upper) == (0, 1)


@pytest.mark.parametrize("factor", [-1e-100, 1e100])
def test_results_follow_the_outputs_units(margin, factor):
    model = fitted(lambda X: factor * (X["strength"] - X["load"]), LAWS)
    assert model.distribution().std.value / abs(factor) == pytest.approx(2.5, rel=1e-3)
    event = model.exceedance(**{"below" if factor > 0 else "above": 0})
    assert event.probability.value == pytest.approx(MARGIN.cdf(0), rel=0.03)


def test_results_pickle_and_do_not_depend_on_threads(rough):
    event = rough.exceedance(above=1.7)
    for other in (pickle.loads(pickle.dumps(event)), rough.exceedance(above=1.7, n_threads=1)):
        assert other.probability == event.probability
    assert_array_equal(other.sobol().total_interval, event.sobol().total_interval)
    assert pickle.loads(pickle.dumps(rough.distribution())).mean == rough.distribution(n_threads=3).mean


def test_format_1_has_them_all():
    model = rk.load(DATA / "format1_single.rkm")
    found = model.distribution()
    assert holds(found.std, model.variance**0.5)
    assert model.exceedance(above=found.quantile(0.9).value).probability.value == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda model: model.exceedance(), ValueError, "`above`, `below`"),
        (lambda model: model.exceedance(above=np.nan), ValueError, "above is NaN"),
        (lambda model: model.exceedance(below="3"), TypeError, "below must be a number"),
        (lambda model: model.exceedance(above=1, below=2), ValueError, "must be under above"),
        (lambda model: model.exceedance(above=1, level=90), ValueError, "level is 90"),
        (lambda model: model.distribution(level=0), ValueError, "level is 0"),
        (lambda model: model.distribution().quantile(95), ValueError, "probability is 95"),
        (lambda model: model.draws(np.ones((1, 3)), 0), ValueError, "count is 0"),
        (lambda model: model.draws(np.ones((2000, 3)), 100_000), ValueError, "limit"),
    ],
)
def test_bad_arguments(margin, call, error, cause):
    with pytest.raises(error, match=cause):
        call(margin)
