"""Failed runs, empty margins, outliers and replicates."""

import re

import numpy as np
import pandas as pd
import pytest
from functions import cube, noise
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk
from rkhsmetamod.sklearn import HoeffdingRegressor

X = cube(120, 3)
Y = X @ [1, 2, 3]
FIRST = X.var(0) * [1, 4, 9] / (X.var(0) @ [1, 4, 9])


def with_values(values, y=Y):
    y = y.copy()
    y[list(values)] = list(values.values())
    return y


@pytest.mark.parametrize(
    ("failures", "clean"),
    [
        ({17: -99}, Y),
        ({17: 9999.99, 40: 9999.99}, Y),
        ({17: -32768}, Y),
        ({17: -8888, 40: -999.25}, Y),
        (dict.fromkeys(range(17, 60), 4.2e33), Y),
        ({17: 9.969209968386869e36}, Y),
        ({17: -np.finfo(float).max}, Y),
        ({17: -999, 40: 1e30}, Y),
        ({17: 3.1e19, 40: 7.7e85}, Y),
        ({17: 1e30}, Y.astype(np.float32)),
        ({17: -999}, 5000 * Y),
        ({17: -999}, 1.0 * (Y > 3)),
        (dict.fromkeys(range(17, 120, 20), 0), 2000 + Y),
        (dict.fromkeys(range(17, 100), -9999), Y),
    ],
)
def test_codes_are_refused_and_the_message_settles_it(failures, clean):
    y = with_values(failures, clean)
    rows = "row" if len(failures) == 1 else "rows"
    with pytest.raises(ValueError, match=rf"{rows} 17\b.*code for a failed run") as refusal:
        rk.fit(X, y)
    codes = [float(code) for code in re.search(r"failure_codes=\[(.+?)\]", str(refusal.value))[1].split(",")]
    model = rk.fit(X, y, failure_codes=codes, missing="drop")
    assert model.dropped_rows == tuple(failures)
    assert np.mean((model.predict(X) - clean) ** 2) < 0.01 * clean.var()


def test_declared_codes_are_missing_values():
    y = with_values({3: 1e30}).astype(np.float32)
    with pytest.raises(ValueError, match=r'failure codes, in row 3 .*missing="drop"'):
        rk.fit(X, y, failure_codes=1e30)
    assert_allclose(HoeffdingRegressor(failure_codes=[1e30], missing="drop").fit(X, y).sobol().first, FIRST, atol=1e-3)
    assert "Row 3, where y is 1e30" in rk.fit(X, y, failure_codes=[]).summary()


@pytest.mark.parametrize(
    "y",
    [
        Y + 5000 * (X[:, 0] > 0.97),
        np.where(X[:, 0] > 0.96, 5000, Y),
        1e6 * (X[:, 0] > 0.97),
        np.minimum(30 * Y, 99.9),
        np.exp(-300 * X[:, 0]),
        np.exp(12 * noise(120)),
        1 / X[:, 0] ** 4,
        1e23 * Y,
        2 ** np.floor(4 + 12 * X[:, 0]),
        10 ** np.floor(7 * X[:, 0]),
    ],
)
def test_real_extremes_are_not_codes(y):
    assert rk.fit(X, y).n_rows == 120


@pytest.mark.parametrize(
    ("fails", "drivers"),
    [
        (lambda U: U[:, 1] > 0.7, {"x2"}),
        (lambda U: abs(U[:, 2] - 0.5) < 0.05, {"x3"}),
        (lambda U: U[:, 0] + U[:, 1] > 1.3, {"x1", "x2"}),
        (lambda U: (U[:, 0] > 0.9) | (U[:, 2] < 0.1), {"x1", "x3"}),
        (lambda U: noise(len(U)) > 0.5, set()),
    ],
)
def test_failures_shift_neither_the_laws_nor_the_groups(fails, drivers):
    U = cube(400, 3)
    model = rk.fit(U, np.where(fails(U), np.nan, U @ [1, 2, 3]), missing="drop")
    assert_allclose(model.sobol().first, U.var(0) * [1, 4, 9] / (U.var(0) @ [1, 4, 9]), atol=2e-3)
    blame = " ".join(note for note in model.notes if note.startswith("Whether a run fails"))
    assert set(re.findall(r"x\d", blame)) == drivers


def test_a_region_where_every_run_failed_is_left_open():
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=["p", "q", "r"] * 40)
    for fails, cause in ((table.a > 0.6, "no run has a between 0.5"), (table.kind == "q", 'no run has kind at "q"')):
        model = rk.fit(table, np.where(fails, np.nan, Y), missing="drop")
        assert cause in model.notes[0]
        assert np.diff(model.sobol().total_interval).min() > 0.8


@pytest.mark.parametrize("n_jobs", [None, 1])
def test_each_output_keeps_its_own_rows(n_jobs):
    outputs = pd.DataFrame({"a": Y, "b": with_values({4: np.nan, 9: -999}), "c": with_values({7: np.inf}), "d": np.nan})
    model = rk.fit(X, outputs, missing="drop", failure_codes=[-999], n_jobs=n_jobs)
    assert [output.dropped_rows for output in model] == [(), (4, 9), (7,)]
    assert (model.n_rows, model.dropped_rows) == (120, (4, 7, 9))
    assert not {4, 9} & set(model["b"].left_out().rows)
    assert_allclose([output.sobol().first for output in model], [FIRST] * 3, atol=1e-3)
    assert "For b: Rows dropped for missing values: 2 (rows 4, 9)." in model.summary()
    assert "wholly empty: column d." in model.summary()


def test_empty_margins_change_nothing():
    clean = pd.DataFrame(X, columns=list("abc")).assign(kind=["p", "q"] * 60, y=Y)
    sheet = clean.reindex([-1, *range(60), -2, *range(60, 120), -3])
    sheet.insert(1, "blank", None)
    model, expected = (rk.fit(table.drop(columns="y"), table.y, groups={"g": ["b", "c"]}) for table in (sheet, clean))
    assert model.sobol().terms == expected.sobol().terms
    assert model.notes[0] == "Ignored, because they are wholly empty: 3 rows, column blank."
    assert model.left_out().rows[-1] == 121
    filled = sheet.dropna(how="all").drop(columns="y")
    for points in (clean, filled, filled.to_numpy()):
        assert_array_equal(model.predict(points), expected.predict(clean))
    assert_allclose(HoeffdingRegressor().fit(filled, Y).predict(filled), Y, atol=1e-3)


@pytest.mark.parametrize(
    ("n", "values"),
    [(120, {5: 70, 50: -60, 99: 65}), (120, {5: 900, 99: 40}), (30, {5: 60, 9: 55}), (9000, {8765: 800})],
)
def test_every_dominant_run_is_named(n, values):
    U = cube(n, 1)
    outputs = pd.DataFrame({"calm": U[:, 0], "wild": with_values(values, U[:, 0])})
    model = rk.fit(U, outputs)
    rows = ", ".join(map(str, sorted(values, key=lambda row: -abs(values[row]))))
    label = "Row" if len(values) == 1 else "Rows"
    assert f"{label} {rows}, where wild is" in model.summary()
    assert model["calm"].notes == ()


@pytest.mark.parametrize(
    "sample",
    [
        lambda rng, mean: rng.binomial(1, mean),
        lambda rng, mean: rng.poisson(mean),
        lambda rng, mean: rng.binomial(1, mean) * rng.uniform(0.5, 1.5, len(mean)),
    ],
    ids=["flag", "count", "mostly zero"],
)
def test_replicates_that_agree_by_chance_all_count(sample):
    x = np.repeat(cube(150, 1), 4, axis=0)
    mean = 0.03 + 0.6 * x[:, 0] ** 2
    y = sample(np.random.default_rng(1), mean)
    model = rk.fit(x, y)
    assert len(model.left_out().rows) == 600
    assert model.predict(x).mean() == pytest.approx(y.mean(), abs=0.01)
    assert np.abs(model.predict(x) - mean).mean() < 0.05


@pytest.mark.parametrize("rows_each", [900, 2600])
def test_a_large_unit_is_left_out_whole(rows_each):
    unit = np.repeat(np.arange(4), rows_each)
    y = np.array([3.0, -1, 2, 0])[unit] + 0.1 * noise(len(unit))
    table = pd.DataFrame({"site": pd.Categorical(unit), "u": cube(len(unit), 1)[:, 0]})
    left_out = rk.fit(table, y + 30 * table.u, units=unit, effort="quick").left_out()
    # The other sites tell nothing of a site's own level, so its runs miss by about as much as the levels differ.
    assert np.mean((left_out.observed - left_out.predicted) ** 2) > 0.7 * y.var()


def test_the_summary_keeps_an_input_that_is_constant_for_one_output_only():
    U = cube(120, 2)
    flag = U[:, 0] > 0.5
    Y = {"early": np.where(flag, np.nan, U[:, 1]), "late": 9.0 * flag + U[:, 1]}
    summary = rk.fit({"flag": flag * 1.0, "load": U[:, 1]}, Y, missing="drop").summary()
    assert re.search(r"^flag +0\.99", summary, re.MULTILINE)
