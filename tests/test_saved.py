"""Saved models. The files of format 1 in `data` must open, with these values, in every release."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import DATA
from functions import cube, noise
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk

X = pd.DataFrame(cube(60, 3), columns=["a", "b <&>", "c"])
Y = pd.DataFrame({"p": np.exp(X.sum(axis=1)), "q": X.a + 0.1 * noise(60)})
MODELS = {
    "single": lambda: rk.fit(X, Y.p),
    "multiple": lambda: rk.fit(X, Y),
    "penalized": lambda: rk.fit_grid(X, Y.p, gamma=0.01, frc=50)[0],
}


@pytest.mark.parametrize("kind", MODELS)
def test_round_trip(kind, tmp_path):
    model = MODELS[kind]()
    model.save(tmp_path / "model.rkm")
    for copy in (rk.load(str(tmp_path / "model.rkm")), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert_array_equal(copy.predict(X), model.predict(X))
        assert copy.sobol().terms == model.sobol().terms
    assert [path.name for path in tmp_path.iterdir()] == ["model.rkm"]


@pytest.mark.parametrize("kind", MODELS)
def test_format_1_opens(kind):
    model, expected = rk.load(DATA / f"format1_{kind}.rkm"), json.loads((DATA / "format1.json").read_text())[kind]
    assert_allclose(model.predict(expected["X"]), expected["predicted"], rtol=1e-12)
    assert_allclose(model.sobol().total, expected["total"], atol=1e-9)
    if kind != "penalized":
        assert_allclose(model.predict(expected["X"], return_std=True)[1], expected["std"], rtol=1e-4)
        assert {name: list(columns) for name, columns in model.groups.items()} == expected["groups"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:5], "truncated"),
        (lambda data: b"", "not an rkhsmetamod model"),
        (lambda data: pickle.dumps([1, 2]), "not an rkhsmetamod model"),
        (lambda data: data[:8] + b"\x09" + data[9:], "version is 9, newer"),
        (lambda data: data[:999] + bytes([data[999] ^ 1]) + data[1000:], "checksum"),
        (lambda data: data + b"\n", "checksum"),
    ],
)
def test_bad_files(damage, cause, tmp_path):
    (tmp_path / "bad.rkm").write_bytes(damage((DATA / "format1_single.rkm").read_bytes()))
    with pytest.raises(ValueError, match=cause):
        rk.load(tmp_path / "bad.rkm")


def test_a_failed_save_leaves_nothing(tmp_path):
    model = rk.load(DATA / "format1_single.rkm")
    (tmp_path / "taken").mkdir()
    for path in (tmp_path / "taken", tmp_path / "absent" / "model.rkm"):
        with pytest.raises(OSError, match=path.name):
            model.save(path)
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
    with pytest.raises(FileNotFoundError, match="nothing"):
        rk.load(tmp_path / "nothing.rkm")


def test_format_1_still_names_its_outlier():
    assert "Row 7, where y is 30, holds 97% of the variance" in rk.load(DATA / "format1_outlier.rkm").summary()


def test_format_2_opens():
    model, expected = rk.load(DATA / "format2.rkm"), json.loads((DATA / "format2.json").read_text())
    assert list(model.notes) == expected["notes"]
    assert_allclose(model.sobol().total_interval, expected["total_interval"], atol=1e-9)
    assert_allclose(model.predict([[False, np.nan, np.nan, 0.5], [True, 0.25, np.nan, 0.5]]), [0.5, 0.75], atol=1e-3)
