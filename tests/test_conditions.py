"""Inputs that exist only at some values of another."""

import numpy as np
import pandas as pd
import pytest
from functions import cube, found_groups
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk

U = cube(240, 4)
SOLVER = np.array(["adam", "lbfgs", "sgd"])[np.arange(240) % 3]
ON = SOLVER == "sgd"
LOSS = ON * (1 + 2 * U[:, 0]) + 2 * U[:, 1]


def runs(filler):
    return pd.DataFrame({"solver": SOLVER, "momentum": np.where(ON, U[:, 0], filler), "rate": U[:, 1]})


@pytest.mark.parametrize("filler", [np.nan, None, -999, -1])
def test_absence_is_the_same_however_it_is_written(filler):
    model = rk.fit(runs(filler), LOSS)
    parts = np.array([(LOSS - 2 * U[:, 1]).var(), 4 * U[:, 1].var()])
    assert model.n_rows == 240
    assert model.groups == {"solver+momentum": ("solver", "momentum")}
    assert 'where solver is "adam", "lbfgs"' in model.summary()
    assert_allclose(model.sobol().first, parts / parts.sum(), atol=1e-3)
    assert_allclose(model.predict(runs(filler)), LOSS, atol=1e-3)
    assert_array_equal(model.predict(runs(np.nan)), rk.fit(runs(7.0), LOSS).predict(runs(0.2)))


@pytest.mark.parametrize("filler", [np.nan, -1])
def test_a_declared_law_holds_where_the_input_exists(filler):
    laws = {"solver": {"adam": 0.25, "lbfgs": 0.25, "sgd": 0.5}, "momentum": (0, 1), "rate": (0, 1)}
    # Half of the time it is 0, and otherwise uniform between 1 and 3.
    variance = 13 / 6 - 1
    assert rk.fit(runs(filler), LOSS, inputs=laws).sobol().first[0] == pytest.approx(
        1 / (1 + 1 / 3 / variance), abs=2e-3
    )


def test_a_cell_that_is_missing_where_the_input_exists():
    X = runs(np.nan)
    X.loc[5, "momentum"] = np.nan
    with pytest.raises(ValueError, match=r'row 5 .*"momentum"'):
        rk.fit(X, LOSS)
    model = rk.fit(X, LOSS, missing="drop", groups={})
    assert model.dropped_rows == (5,)
    assert list(model.groups) == ["solver+momentum"]
    with pytest.raises(ValueError, match="row 5"):
        model.predict(X)


def test_nested_switches_survive_saving(tmp_path):
    layers = np.arange(240) % 4
    kind = np.where(layers > 1, np.where(U[:, 0] < 0.5, "gate", "plain"), None)
    X = pd.DataFrame({"layers": layers, "kind": kind, "bias": np.where(kind == "gate", U[:, 1], np.nan), "u": U[:, 2]})
    y = 0.2 * layers + (kind == "plain") + X.bias.fillna(0) + X.u
    rk.fit(X, y).save(tmp_path / "model.rkm")
    model = rk.load(tmp_path / "model.rkm")
    assert model.sobol().names == ("layers+kind+bias", "u")
    assert_allclose(model.predict(X), y, atol=0.01)
    effect = model.effect(0)
    assert [cell is None for cell in effect.grid[0][:, 1]] == list(effect.grid[0][:, 0] < 2)
    assert_allclose(model.effect(0, X).values, y - X.u - (y - X.u).mean(), atol=0.01)


@pytest.mark.parametrize("seed", range(10))
def test_cells_missing_at_random_are_no_condition(seed):
    V = cube(40 + 20 * seed, 4, seed)
    X = np.column_stack([np.floor(V[:, 0] ** 3 * 12), np.where(V[:, 1] < 0.3, np.nan, V[:, 2]), V[:, 3]])
    assert rk.fit(X, np.zeros(len(X)), missing="drop").dropped_rows == tuple(np.flatnonzero(V[:, 1] < 0.3))
    assert found_groups(np.nan_to_num(X)) == []


@pytest.mark.parametrize("default", [0, 0.9])
def test_a_value_that_the_input_could_have_is_taken_as_given(default):
    X = runs(default)
    model = rk.fit(X, 3 * X.momentum + X.rate)
    assert list(model.groups) == ["solver+momentum"]
    assert_allclose(model.predict(runs(0.5)), 3 * runs(0.5).momentum + X.rate, atol=1e-3)
    assert_array_equal(model.predict(runs(np.nan)), model.predict(X))


def test_a_switch_written_as_indicators():
    X = runs(np.nan).assign(solver=1.0 * ON, other=1.0 * ~ON)
    assert found_groups(X) == [{"solver", "momentum", "other"}]
