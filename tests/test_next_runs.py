"""`suggest`, and `design` with runs that exist."""

import numpy as np
import pandas as pd
import pytest
from conftest import DATA
from functions import cube
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.stats import qmc

import rkhsmetamod as rk

MIXED = {
    "size": stats.lognorm(0.5),
    "layers": stats.binom(4, 0.5),
    "steel": {"mild": 0.7, "1": 0.3},
    "coated": {False: 0.5, True: 0.5},
}


def front(x):
    """It is flat but for a narrow, oblique band."""
    return np.tanh(15 * (x[:, 0] + 0.7 * x[:, 1] ** 2 - 0.7))


def test_runs_go_where_the_error_is_and_q2_still_holds_under_the_laws():
    X, new = rk.design([(0, 1)] * 3, 40), cube(4000, 3)
    noise = 0.02 * np.random.default_rng(0).standard_normal(120)
    # Only runs in the band are noisy, so their plain mean error is far above that under the laws.
    X = np.vstack([X, rk.fit(X, front(X), inputs=(0, 1), effort="quick").suggest(80, above=0)])
    assert np.mean(np.abs(front(X[40:])) < 0.9) > 3 * np.mean(np.abs(front(new)) < 0.9)
    model = rk.fit(X, front(X) + noise * 5 * (1 - front(X) ** 2), inputs=(0, 1), effort="quick")
    runs = model.left_out()
    squares = (runs.observed - runs.predicted) ** 2
    truth = np.mean((model.predict(new) - front(new)) ** 2 + (0.1 * (1 - front(new) ** 2)) ** 2) / front(new).var()
    assert 0.4 < truth / (1 - model.q2) < 2.5 < squares.mean() / runs.observed.var() / truth
    variance = np.cov(runs.observed, aweights=runs.weights, ddof=0)
    assert 1 - model.q2 == pytest.approx(np.average(squares, weights=runs.weights) / variance)
    assert "weighs them back" in model.summary()


def test_runs_that_follow_the_laws_count_alike():
    X = cube(60, 2)
    for y in (X.prod(1), np.maximum(X.sum(1) - 1.3, 0), X.sum(1) > 1.3):
        assert set(rk.fit(X, y, inputs=(0, 1), effort="quick").left_out().weights) == {1}


def test_runs_settle_a_probability_with_four_branches():
    def margin(x):
        along, across = (x[:, 0] + x[:, 1]) / 2**0.5, x[:, 0] - x[:, 1]
        return np.minimum(3 + 0.1 * across**2 - np.abs(along), 6 / 2**0.5 - np.abs(across))

    X = rk.design([stats.norm()] * 2, 30)
    for _ in range(3):
        X = np.vstack([X, rk.fit(X, margin(X), inputs=stats.norm(), effort="quick").suggest(20, below=0)])
    found = rk.fit(X, margin(X), inputs=stats.norm(), effort="quick").exceedance(below=0).probability
    assert found.value == pytest.approx(4.46e-3, rel=0.1)
    assert found.lower < 4.46e-3 < found.upper


def test_runs_respect_every_kind_of_law(tmp_path):
    X = pd.DataFrame(rk.design(MIXED, 50))
    rk.fit(X, X["size"] * X.layers + X.coated.astype(float), inputs=MIXED).save(tmp_path / "model.rkm")
    for limit in ({}, {"above": 6}):
        runs = pd.DataFrame(rk.load(tmp_path / "model.rkm").suggest(30, **limit))
        assert list(runs) == list(MIXED)
        assert not pd.concat([X, runs]).duplicated().any()
        assert runs["size"].min() > 0
        assert set(runs.layers) <= set(range(5))
        assert set(runs.steel) == {"mild", "1"}
        assert set(map(repr, runs.coated)) == {"False", "True"}


def test_a_finite_space_runs_out():
    laws = [stats.randint(0, 5)] * 2
    grid = np.indices((5, 5)).reshape(2, -1).T.astype(float)
    missing = [3, 6, 12, 19, 20]
    X = np.delete(grid, missing, axis=0)
    model = rk.fit(X, X @ [1, 2], inputs=laws)
    assert_array_equal(np.unique(model.suggest(5), axis=0), grid[missing])
    with pytest.raises(ValueError, match="only 5 new runs"):
        model.suggest(6)


def test_a_tied_group_keeps_the_tables_law():
    X = cube(60, 3)
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    runs = rk.fit(X, np.exp(4 * X[:, 0]) * X[:, 2], inputs={2: (0, 1)}).suggest(32)
    assert {*map(tuple, runs[:, :2])} <= {*map(tuple, X[:, :2])}
    assert stats.ks_2samp(runs[:, 0], X[:, 0]).statistic < 0.08


@pytest.mark.parametrize("blank", [np.nan, -1.0])
def test_an_input_is_left_out_where_it_does_not_apply(blank):
    X = pd.DataFrame(cube(60, 4), columns=["rate", "momentum", "a", "b"]).assign(solver=["plain", "heavy"] * 30)
    X.loc[X.solver == "plain", "momentum"] = blank
    laws = dict.fromkeys(X, (0, 1)) | {"solver": {"plain": 0.5, "heavy": 0.5}}
    model = rk.fit(X, X.rate + X.a + X.b + X.momentum.fillna(2), inputs=laws)
    for runs in map(pd.DataFrame, (model.suggest(40), rk.design(laws, 10, existing=X))):
        is_plain = runs.solver == "plain"
        assert_array_equal(np.unique(runs.momentum[is_plain]), [blank])
        assert runs.momentum[~is_plain].min() >= 0


def test_runs_keep_away_from_failures():
    X = rk.design([(0, 1)] * 3, 80)
    y = np.where(X[:, 0] > 0.8, np.nan, np.exp(3 * X[:, 0]) * X[:, 1])
    assert rk.fit(X, y, inputs=(0, 1), missing="drop").suggest(40)[:, 0].max() < 0.82


def test_chosen_runs_are_never_taken_for_the_laws():
    X = cube(30, 2)
    model = rk.fit(X, X.sum(1), inputs={0: (0, 1)})
    with pytest.raises(ValueError, match=r'those of "x2" were read off the table.*next fit'):
        model.suggest(5)
    declared = model.with_inputs({1: (0.2, 0.4)})
    assert_allclose(declared.suggest(10)[:, 1], 0.3, atol=0.1)
    assert_array_equal(declared.suggest(10), declared.suggest(10, n_threads=1))
    for count in (0, 10**9):
        with pytest.raises(ValueError, match=f"count is {count}"):
            declared.suggest(count)
    with pytest.raises(ValueError, match="refit"):
        rk.load(DATA / "format1_single.rkm").suggest(5)


def test_a_doubled_design_is_a_hypercube_of_low_discrepancy():
    first = rk.design([(0, 1)] * 4, 40)
    both = np.vstack([first, rk.design([(0, 1)] * 4, 40, existing=first)])
    assert all(len(set((80 * column).astype(int))) == 80 for column in both.T)
    assert qmc.discrepancy(both) < 0.7 * qmc.discrepancy(
        np.vstack([first, rk.design([(0, 1)] * 4, 40, random_state=1)])
    )


def test_an_extension_makes_up_for_what_the_runs_lack():
    first = pd.DataFrame(rk.design(MIXED, 60)).query("steel == 'mild' and size > 1")
    new = pd.DataFrame(rk.design(MIXED, 100 - len(first), existing=first.assign(output=1.0).iloc[:, ::-1]))
    both = pd.concat([first, new])
    assert stats.kstest(both["size"], MIXED["size"].cdf).statistic < 0.04
    assert (both.steel == "1").sum() == pytest.approx(30, abs=1)
    assert set(map(repr, new.coated)) == {"False", "True"}


@pytest.mark.parametrize(
    ("existing", "cause"), [(np.ones((5, 3)), "existing has 3 columns"), (np.full((5, 2), 7.0), "within its law")]
)
def test_bad_existing_runs(existing, cause):
    with pytest.raises(ValueError, match=cause):
        rk.design([(0, 1)] * 2, 5, existing=existing)
