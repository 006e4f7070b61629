"""Tables as people hold them: dirty rows, frames, many outputs."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import SHARED, needs_shared
from functions import cube, noise
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk


@pytest.fixture
def table():
    X = pd.DataFrame(cube(80, 3), columns=["a", "b", "c"])
    return X, np.sin(3 * X.a) + X.b * X.c + 0.1 * noise(80)


def test_a_constant_column_gets_zero(table):
    X, y = table
    model = rk.fit(X.assign(k=7.0, model="only"), y)
    assert_array_equal(model.sobol().total_interval[3:], 0)
    assert_allclose(model.sobol().total[:3], rk.fit(X, y).sobol().total, atol=1e-3)
    assert "Constant in this table, so of unknown effect: k, model." in model.summary()


@pytest.mark.parametrize("y", [np.full(80, 3.0), 0.3 + np.spacing(0.3) * (np.arange(80) % 3), np.zeros(80)])
def test_a_constant_output(table, y):
    model = rk.fit(table[0], y)
    assert_array_equal(model.sobol().total, 0)
    assert "is constant" in model.summary()
    assert_allclose(model.predict(table[0]), y)


def test_repeated_rows_do_not_flatter(table):
    X, y = table
    once, thrice = rk.fit(X, y), rk.fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert thrice.q2 == pytest.approx(once.q2, abs=0.005)
    assert_allclose(thrice.sobol().total, once.sobol().total, atol=0.005)
    wild = np.repeat(noise(80), 3) + 0.01 * noise(240, seed=1)
    assert rk.fit(np.repeat(X.to_numpy(), 3, 0), wild).q2 < 0.2


def test_replicates_of_a_small_factorial():
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (50, 1))
    model = rk.fit(X, 2.0 * (X[:, 0] ^ X[:, 1]) + 0.5 * noise(200))
    assert model.sobol().terms["x1", "x2"] > 0.97
    assert model.q2 == pytest.approx(0.8, abs=0.05)


def test_units_are_left_out_whole():
    scenario, policy = np.repeat(np.arange(40), 5), np.tile(np.arange(5), 40)
    X = pd.DataFrame(cube(40, 3)[scenario], columns=["a", "b", "c"]).assign(policy=policy)
    y = noise(40)[scenario] + 0.5 * policy
    plain, by_label = rk.fit(X, y), rk.fit(X, y, units=scenario)
    assert plain.q2 > 0.8
    assert "repeat 40 scenarios with only policy changed" in plain.summary()
    assert by_label.q2 < 0.5
    assert rk.fit(X, y, units="a").q2 == by_label.q2


def test_missing_values(table):
    X, y = table[0].copy(), table[1].copy()
    X.loc[4, "b"], y[17], y[30] = np.nan, np.nan, np.inf
    with pytest.raises(ValueError, match=r'rows 4, 17, 30.*"b".*missing="drop"'):
        rk.fit(X, y)
    model = rk.fit(X, y, missing="drop")
    assert model.dropped_rows == (4, 17, 30)
    assert "Rows dropped for missing values: 3" in model.summary()
    assert_array_equal(model.sobol().total, rk.fit(X.drop(4), y.drop(4), missing="drop").sobol().total)
    with pytest.raises(ValueError, match="row 4"):
        model.predict(X)


def test_a_level_seen_only_in_dropped_rows_is_unseen(table):
    X, y = table[0].assign(kind=["rare"] + ["p", "q"] * 39 + [None]), table[1].where(np.arange(80) > 0)
    model = rk.fit(X, y, missing="drop")
    assert model.dropped_rows == (0, 79)
    with pytest.raises(ValueError, match="a level that no run had"):
        model.predict(X[:2])


def test_every_container_gives_the_same_fit(table):
    X, y = table
    expected = rk.fit(X, y).predict(X)
    columns = {name: X[name].to_numpy() for name in X}
    for other in (
        X.to_numpy(),
        np.asfortranarray(X),
        X.to_numpy().tolist(),
        columns,
        pl.DataFrame(columns),
        X.astype("Float64"),
        X.astype(object),
    ):
        assert_array_equal(rk.fit(other, list(y)).predict(other), expected)


def test_columns_are_matched_by_name(table):
    X, y = table
    model = rk.fit(X, y)
    assert_array_equal(model.predict(X[["c", "a", "b"]].assign(note="ignored")), model.predict(X.to_numpy()))
    with pytest.raises(ValueError, match=r"missing the columns \['b'\]"):
        model.predict(X[["a", "c"]])
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda X, y: (X.set_axis(["a", "a", "c"], axis=1), y, {}),
            "more than one column named 'a'",
        ),
        (lambda X, y: (X, y[::-1], {}), "index of y disagrees"),
        (lambda X, y: (X, y.to_numpy()[1:], {}), "79 rows"),
        (lambda X, y: (X[[]], y, {}), "no columns"),
        (lambda X, y: (X, y, {"max_order": 0}), "max_order"),
        (lambda X, y: (X, y, {"missing": "skip"}), "missing"),
        (lambda X, y: (X, y, {"inputs": {"z": (0, 1)}}), "'z'"),
        (lambda X, y: (X, y, {"inputs": [(0, 1)] * 4}), "4 laws"),
        (lambda X, y: (X, y, {"units": [1, 2]}), "units"),
        (lambda X, y: (X, y * 1e300, {}), "rescale"),
        (lambda X, y: (np.broadcast_to(0.0, (10**9, 3)), np.broadcast_to(0.0, 10**9), {}), "rows: 1000000000 needed"),
        (lambda X, y: (np.zeros((5, 900)), np.zeros(5), {}), "inputs: 900 needed"),
    ],
)
def test_bad_input(table, change, cause):
    X, y, options = change(*table)
    with pytest.raises(ValueError, match=cause):
        rk.fit(X, y, **options)


def test_a_time_series():
    X, t = cube(80, 3), np.linspace(0, np.pi / 2, 31)
    Y = np.outer(X[:, 0], np.cos(t)) + np.outer(2 * X[:, 1], np.sin(t)) + np.outer(X[:, 2] ** 2, t > 1)
    model = rk.fit(X, Y, inputs=(0, 1))
    parts = np.array([np.cos(t) ** 2 / 12, np.sin(t) ** 2 / 3, (t > 1) * 4 / 45]).T
    assert_allclose([output.sobol().first for output in model], parts / parts.sum(1, keepdims=True), atol=0.005)
    assert_allclose(model.sobol().first, parts.sum(0) / parts.sum(), atol=0.005)
    assert_allclose(model.predict(X), Y, atol=0.01)
    assert model["y31"] is model[-1]
    assert model.predict(X, return_std=True)[1].shape == Y.shape


def test_unlike_outputs_are_each_fitted_in_full(table):
    X, y = table
    model = rk.fit(X, pd.DataFrame({"one": y, "flat": 1.0, "other": X.c**2}))
    assert_array_equal(model["one"].predict(X), rk.fit(X, y).predict(X))
    assert model["other"].sobol().first[2] > 0.999
    assert "it is constant" in model.summary()


@needs_shared
def test_building_energy():
    table = pd.read_csv(SHARED / "tables" / "ENB2012_data.csv")
    model = rk.fit(table.iloc[:, :8], table[["y1", "y2"]])
    assert list(model.groups.values()) == [("x1", "x2", "x3", "x4", "x5"), ("x7", "x8")]
    assert_allclose(model["y1"].sobol().first, [0.90833, 0.00002, 0.08178], atol=0.003)
    assert_allclose(model["y2"].sobol().first, [0.92170, 0.00061, 0.04556], atol=0.003)


def test_replicates_of_one_category():
    level = np.repeat(np.arange(15), 10)
    y = noise(15)[level] + 0.1 * noise(150, seed=1)
    for X in (pd.DataFrame({"c": pd.Categorical(level)}), pd.get_dummies(pd.Series(level), prefix="c")):
        assert rk.fit(X, y).q2 == pytest.approx(1 - 0.01 / y.var(), abs=0.01)


def test_other_spellings_of_missing_cells_flags_and_points(table):
    X, y = table[0].assign(on=[True, False] * 40), table[1]
    holed = X.convert_dtypes()
    holed.loc[2, "a"] = pd.NA
    model = rk.fit(dict(holed), y, missing="drop")
    assert model.dropped_rows == (2,)
    assert_array_equal(model.predict(X.astype(float)), model.predict(X))
    assert model.effect(("b", "c"), {"c": [0.1], "b": [0.9]}).values == model.effect(("b", "c"), [0.9, 0.1]).values
    with pytest.raises(ValueError, match="not among"):
        rk.fit(X.set_axis([1, 2, 3, 4], axis=1), y, groups={"g": [0, 1]})


def test_an_unexplained_output_leaves_the_aggregate_open(table):
    X = table[0]
    assert rk.fit(X, np.column_stack([X.a, 5 * noise(80)])).sobol().first_interval[0, 0] < 0.01


def test_a_newcomer_s_slips(table):
    X, y = table
    model, row = rk.fit(X, y), X.iloc[3][::-1]
    for point in (row, [row], [row.to_dict()], row.to_dict()):
        assert model.predict(point) == model.predict(X[3:4])
    with pytest.raises(TypeError, match="y is the text 'a'"):
        rk.fit(X, "a")
    with pytest.raises(ValueError, match="pass a tuple"):
        model.effect("a", "b")
    assert rk.fit(X.assign(out=y), y.rename("out")).summary().startswith("out is both the output and an input")
    assert str(model.sobol()).splitlines()[0] == "input  first  total  Shapley"
