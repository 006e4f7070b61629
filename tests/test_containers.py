"""Tables as their libraries mean them: labelled rows, named columns, and levels that float64 does not hold."""

from collections import namedtuple
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from functions import cube, noise
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk
from rkhsmetamod.sklearn import HoeffdingRegressor, RidgeGroupSparseRegressor

X = pd.DataFrame(cube(30, 3), columns=["a", "b", "c"])
y = 3 * X.a + X.b
MODEL = rk.fit(X, y)
U, LEVEL = X.a.to_numpy(), np.arange(30) % 3


def grid(coords=True):
    i, j = (xr.DataArray(np.linspace(0, 1, 6), dims=dim, coords={dim: range(6)} if coords else None) for dim in "ij")
    a, b = xr.broadcast(i, j)
    return xr.Dataset({"a": a, "b": b, "y": 3 * a + b})


# Rows


def test_series_with_one_index_are_a_table():
    shuffled = X.sample(frac=1, random_state=0)
    columns = dict(shuffled) | {"c": shuffled.c.to_numpy()}
    assert_allclose(rk.fit(columns, {"y": y[shuffled.index]}).predict(X), y, atol=0.01)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rk.fit({"a": X.a, "b": X.b[::-1]}, y.to_numpy()),
        lambda: rk.fit({"c": U, "a": X.a, "b": X[["b"]][::-1]}, y.to_numpy()),
        lambda: rk.fit(dict(X), y[::-1]),
        lambda: rk.fit(X, {"y": y[::-1]}),
        lambda: rk.fit(X, y[::-1].to_xarray()),
        lambda: rk.fit(X.to_xarray(), y[::-1]),
        lambda: rk.fit(X, y, units=pd.Series(LEVEL)[::-1]),
        lambda: rk.fit(X.set_axis(pd.array([*range(29), None], dtype="Int64")), y),
        lambda: MODEL.predict(dict(X) | {"b": X.b[::-1]}),
        lambda: rk.fit_grid(dict(X), y[::-1], gamma=0, frc=9),
        lambda: rk.fit(grid()[["a", "b"]], grid().y.sortby("j", ascending=False)),
    ],
)
def test_rows_with_other_labels_are_refused(call):
    with pytest.raises(ValueError, match=r"index of .* disagrees"):
        call()


@pytest.mark.parametrize("coords", [True, False])
def test_a_dataset_is_read_cell_by_cell(coords):
    data = grid(coords)
    flat = data.to_dataframe()
    expected = rk.fit(flat[["a", "b"]], flat.y).predict(flat)
    for response in (data.y, data[["y"]], flat.y, data.y.to_numpy().ravel()):
        assert_array_equal(rk.fit(data[["a", "b"]], response).predict(data), expected)
    assert_array_equal(rk.fit(flat[["a", "b"]], data[["y"]]).predict(data.rename(y="shape")), expected)


@pytest.mark.parametrize("coords", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda d: (d[["a", "b"]], d.y.T),
        lambda d: (d[["a", "b"]], {"y": d.y.T}),
        lambda d: (d[["a", "b"]].to_dataframe(), d[["y"]].transpose("j", "i")),
        lambda d: (d[["a", "b"]], d.y.T.to_series()),
        lambda d: ({"a": d.a, "b": d.b.T}, d.y),
        lambda d: ({"a": d.a[:, 0], "b": d.b[0]}, np.arange(6)),
        lambda d: ({"a": d.a[:, 0]}, d.y.T),
    ],
)
def test_other_dimensions_are_refused(change, coords):
    with pytest.raises(ValueError, match="dimensions"):
        rk.fit(*change(grid(coords)))


def test_arrays_in_a_mapping_need_one_shape():
    a, b = np.meshgrid(np.arange(4.0), np.arange(5.0))
    assert rk.fit({"a": a, "b": b}, {"y": a + b}).predict({"a": 1, "b": 2}) == pytest.approx(3, abs=0.01)
    for inputs, response in [({"a": a, "b": b.T}, a.ravel()), ({"a": a, "b": b}, {"y": a.T})]:
        with pytest.raises(ValueError, match=r"shape \(4, 5\).*shape \(5, 4\)"):
            rk.fit(inputs, response)


# Columns

NAMED = {
    "table": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: pa.table(frame).to_reader(),
    "arrays": lambda frame: {name: pa.array(frame[name]) for name in frame},
    "chunks": lambda frame: {name: pa.chunked_array([frame[name][:1], frame[name][1:]]) for name in frame},
    "data array": xr.DataArray,
    "dataset": pd.DataFrame.to_xarray,
    "records": lambda frame: frame.to_records(index=False),
    "named tuples": lambda frame: list(frame.itertuples(index=False)),
}


@pytest.mark.parametrize("kind", NAMED)
def test_named_columns_are_read_by_name(kind):
    convert, backwards = NAMED[kind], X[["c", "b", "a"]]
    assert_array_equal(rk.fit(convert(X), pa.array(y)).predict(backwards), MODEL.predict(X))
    assert_array_equal(MODEL.predict(convert(backwards)), MODEL.predict(X))
    assert_array_equal(MODEL.effect("a", convert(backwards)).values, MODEL.effect("a", X.a).values)
    assert_array_equal(MODEL.effect(("a", "b"), convert(backwards)).values, MODEL.effect(("a", "b"), X).values)
    penalized = rk.fit_grid(convert(X), y, gamma=0, frc=9)[0]
    assert_allclose(penalized.predict(convert(backwards)), penalized.fitted)


def test_an_index_that_arrow_stored_is_not_an_input():
    shuffled = X.sample(frac=1, random_state=0)
    assert rk.fit(pa.table(shuffled), shuffled.a).input_names == ("a", "b", "c")


def test_a_dask_series_keeps_its_index():
    assert_array_equal(rk.fit(X, dd.from_pandas(y, 2)).predict(X), MODEL.predict(X))
    with pytest.raises(ValueError, match="index of y disagrees"):
        rk.fit(X, dd.from_pandas(y[::-1], 2, sort=False))


def test_a_named_point():
    row = X.iloc[3][::-1]
    for point in (namedtuple("Run", "c b a")(*row), row.to_xarray(), [row.to_xarray()]):
        assert MODEL.predict(point) == MODEL.predict(X[3:4])
    assert MODEL.effect(("a", "b"), row).values == MODEL.effect(("a", "b"), [row.a, row.b]).values


def test_categories_keep_their_type_in_any_container():
    codes = pd.Categorical([None, *LEVEL[1:]])
    for column in (codes, pd.Series(codes), pa.array(codes), pa.chunked_array([pa.array(codes)])):
        model = rk.fit({"u": U, "k": column}, U + LEVEL, missing="drop")
        assert (model.levels, model.dropped_rows) == ({"k": ("1", "2", "0")}, (0,))


def test_unknown_tables_and_repeated_names_are_refused():
    class Sheet:
        columns = ("c", "b", "a")

        def __array__(self, dtype=None, copy=None):
            return X.to_numpy()[:, ::-1]

    for call in (MODEL.predict, lambda table: rk.fit(table, y), lambda table: HoeffdingRegressor().fit(table, y)):
        with pytest.raises(TypeError, match=r"Sheet.*by name"):
            call(Sheet())
        with pytest.raises(ValueError, match="more than one column named 'a'"):
            call(pa.record_batch([U, U], names=["a", "a"]))


@pytest.mark.parametrize("regressor", [HoeffdingRegressor(), RidgeGroupSparseRegressor(frc=256)])
def test_regressors_match_any_labels(regressor):
    numbered = X.set_axis([2, 0, 1], axis=1)
    expected = regressor.fit(numbered, y).predict(numbered)
    assert regressor.sobol().names == ("2", "0", "1")
    assert_array_equal(regressor.predict(numbered[[0, 1, 2]]), expected)
    assert_array_equal(regressor.predict(numbered.to_numpy()), expected)
    with pytest.raises(ValueError, match="missing the columns"):
        regressor.predict(X.set_axis([1, 2, 3], axis=1))
    batch = pa.RecordBatch.from_pandas(X)
    assert_array_equal(regressor.fit(batch, y).predict(batch), expected)
    assert regressor.sobol().names == ("a", "b", "c")
    with pytest.raises(ValueError, match="same order"):
        regressor.predict(batch.select(["c", "b", "a"]))


def test_integer_labels_in_the_regressor_s_options():
    numbered, options = X.set_axis([1, 2, 3], axis=1), {"groups": {"g": [1, 2]}, "inputs": {3: (0, 1)}}
    regressor = HoeffdingRegressor(**options).fit(numbered, y)
    assert regressor.model_.groups == {"g": ("1", "2")}
    assert_array_equal(regressor.sobol().total, rk.fit(numbered, y, **options).sobol().total)
    problem = {"num_vars": 3, "names": ["p", "q", "r"], "bounds": [[0, 1]] * 3}
    bare = pd.DataFrame(X.to_numpy())
    assert_allclose(HoeffdingRegressor(inputs=problem).fit(bare, y).predict(bare[[2, 1, 0]]), y, atol=0.01)


# Levels

LARGE = [2**60 + int(level) for level in LEVEL]
HOLDERS = {
    "pandas": lambda cells: pd.DataFrame({"x1": U, "x2": cells}),
    "nullable": lambda cells: pd.DataFrame({"x1": U, "x2": pd.array(cells, dtype="UInt64")}),
    "polars": lambda cells: pl.DataFrame({"x1": U, "x2": cells}),
    "arrow": lambda cells: pa.table({"x1": U, "x2": cells}),
    "mapping": lambda cells: {"x1": U, "x2": np.array(cells, dtype=np.uint64)},
    "decimal": lambda cells: {"x1": U, "x2": list(map(Decimal, cells))},
    "rows": lambda cells: list(zip(U, cells, strict=True)),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_large_integers_stay_distinct(kind):
    table = HOLDERS[kind](LARGE)
    model = rk.fit(table, U + LEVEL, inputs={"x2": "categorical"})
    assert model.levels["x2"] == tuple(map(str, LARGE[:3]))
    assert_allclose(model.predict(table), U + LEVEL, atol=0.01)
    with pytest.raises(ValueError, match="unseen level"):
        model.predict(HOLDERS[kind]([2**60 + 3] * 30))
    with pytest.raises(ValueError, match="any of the levels"):
        model.predict([[0.5, 2.0**60]])
    with pytest.raises(ValueError, match=r"'x2'.*too large for floats"):
        rk.fit(table, U + LEVEL)


def test_large_integers_beside_missing_cells():
    holed = [None, *LARGE[1:]]
    masked = np.ma.array(LARGE, mask=np.arange(30) == 0)
    for column in (holed, masked, pd.array(holed, dtype="Int64"), pl.Series(holed), pa.array(holed)):
        model = rk.fit({"u": U, "k": column}, U + LEVEL, inputs={"k": "categorical"}, missing="drop")
        assert (len(model.levels["k"]), model.dropped_rows) == (3, (0,))


def test_large_integers_as_units_as_times_and_through_scikit_learn():
    units = np.arange(30) // 3
    # Without noise, any choice of units would give the same perfect score.
    noisy = y + 0.3 * noise(30)
    large, small, unset = (rk.fit(X, noisy, units=labels).q2 for labels in (units + 2**60, units, None))
    assert large == small
    assert large != unset
    times = np.append(np.arange(29) * 10**12, 1) + 2**60
    assert_array_equal(rk.fit(times, U).predict(times), rk.fit(1.0 * times, U).predict(times))
    for table in (np.array(LARGE)[:, None], HOLDERS["rows"](LARGE), HOLDERS["pandas"](LARGE)):
        regressor = HoeffdingRegressor(inputs={np.shape(table)[1] - 1: "categorical"})
        assert_allclose(regressor.fit(table, LEVEL).predict(table), LEVEL, atol=0.01)


@pytest.mark.parametrize("narrow", [np.float32, np.float16])
@pytest.mark.parametrize("law", ["categorical", {0.1: 0.3, 0.2: 0.3, 0.3: 0.4}])
def test_levels_in_any_precision(narrow, law):
    written = np.array([0.1, 0.2, 0.3])[LEVEL]
    spellings = [written, written.astype(narrow), written.astype(narrow).astype(float)]
    short = ("0.1", "0.2", "0.3")
    # Once widened, a value no longer shows its precision, so only a declared law can shorten its label.
    widened = tuple(map(str, spellings[2][:3].tolist())) if law == "categorical" else short
    for fitted, labels in zip(spellings, [short, short, widened], strict=True):
        model = rk.fit({"k": fitted}, LEVEL, inputs={"k": law})
        assert model.levels["k"] == labels
        for asked in spellings:
            assert_allclose(model.predict(pd.DataFrame({"k": asked})), LEVEL, atol=0.01)
        with pytest.raises(ValueError, match="unseen level"):
            model.predict([0.10001])


def test_float32_series_have_short_labels():
    cells = np.float32([0.1, 0.2, 0.3])[LEVEL]
    for column in (pd.Series(cells), pd.Series(cells, dtype="Float32"), pl.Series(cells), pa.array(cells)):
        assert rk.fit({"k": column}, LEVEL, inputs="categorical").levels["k"] == ("0.1", "0.2", "0.3")


def test_levels_that_only_look_alike_stay_apart():
    model = rk.fit({"k": np.array(["1.1", "01", "16777217"])[LEVEL]}, LEVEL, inputs="categorical")
    for cell in ("1.10", 1, 16777216):
        with pytest.raises(ValueError, match="unseen level"):
            model.predict([cell])
    close = np.array([0.1, 0.1 + 1e-12, 0.2])[LEVEL]
    model = rk.fit(close, LEVEL, inputs="categorical")
    assert_allclose(model.predict(close), LEVEL, atol=0.01)
    with pytest.raises(ValueError, match="any of the levels"):
        model.predict(close.astype(np.float32))


def test_integers_find_levels_that_were_fitted_as_floats():
    cells = 10**17 * (LEVEL + 1) + 1
    assert_allclose(rk.fit(1.0 * cells, LEVEL, inputs="categorical").predict(cells), LEVEL, atol=0.01)
