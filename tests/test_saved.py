"""Saved models. The files of format 1 in `data` must open, with these values, in every release."""

import functools
import json
import operator
import pickle
import struct
import zlib

import msgpack
import numpy as np
import pandas as pd
import pytest
from conftest import DATA
from functions import cube, noise
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk

X = pd.DataFrame(cube(60, 3), columns=["a", "b <&>", "c"])
Y = pd.DataFrame({"p": np.exp(X.sum(axis=1)), "q": X.a + 0.1 * noise(60)})
RELEASED = DATA / "format1"
# What release 0.1.0 gave for the files there: among the runs, and then far beyond them and at several levels.
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
BEYOND = json.loads((RELEASED / "beyond.json").read_text())
COMMITTEE = DATA / "format2_committee.rkm"
HEADER_BYTES = 24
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


def body(path):
    return msgpack.unpackb(path.read_bytes()[HEADER_BYTES:])


def test_the_fixtures_hold_every_part_of_format_1():
    models = [body(RELEASED / f"{name}.rkm")["Meta"] for name in ("factors", "ridge", "breaks", "laws", "group")]
    forms = [model["expansion"]["form"] for model in models]
    axes = [axis for form in forms for axis in form["axes"]]
    components = [component for form in forms for component in form["components"]]
    laws = [entry["law"] for model in models for entry in model["setting"]["inputs"]]
    assert any(form["products"] for form in forms)
    assert any(component["factors"] for component in components)
    assert any(component["phases"] for component in components)
    assert {kind for axis in axes for feature in axis["breaks"] for kind in feature} == {"Jump", "Kink"}
    assert any(axis["scale"].get("Numeric", {}).get("bend") for axis in axes)
    assert {kind for law in laws if law != "Observed" for kind in law} >= {"Quantiles", "Discrete", "Categorical"}


@pytest.fixture(params=["as released", "saved again"])
def released(request, tmp_path):
    def load(name):
        model = rk.load(RELEASED / f"{name}.rkm")
        if request.param == "as released":
            return model
        model.save(tmp_path / "again.rkm")
        return rk.load(tmp_path / "again.rkm")

    return load


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_gives_what_it_gave(name, released):
    model, expected = released(name), EXPECTED[name]
    assert_allclose(model.predict(expected["X"]), expected["predict"], rtol=1e-11, atol=1e-11)
    assert_allclose([model.sobol().first, model.sobol().total], [expected["first"], expected["total"]], atol=1e-9)


@pytest.mark.parametrize("name", BEYOND)
def test_format_1_keeps_its_extrapolation_intervals_and_effects(name, released):
    model, expected = released(name), BEYOND[name]
    mean, std = model.predict(expected["X"], return_std=True)
    assert_allclose(mean, expected["predict"], rtol=1e-9)
    # Draws are finite differences, which lose digits.
    assert_allclose(std, expected["std"], rtol=1e-4)
    assert_allclose(model.sobol().shapley, expected["shapley"], atol=1e-12)
    for level, intervals in expected["intervals"].items():
        indices = model.sobol(float(level))
        assert_allclose([indices.first_interval, indices.total_interval], intervals, atol=1e-12)
    effect = (model[0] if name == "outputs" else model).effect(expected["effect"]["term"], points=7)
    assert_allclose(effect.grid[0], expected["effect"]["grid"], atol=1e-12)
    assert_allclose([effect.values, effect.lower], [expected["effect"][key] for key in ("values", "lower")], atol=1e-9)


@pytest.mark.parametrize(
    "path", [DATA / "format2.rkm", COMMITTEE, RELEASED / "penalized.rkm"], ids=lambda path: path.name
)
def test_a_record_is_written_as_it_was_read(path, tmp_path):
    rk.load(path).save(tmp_path / "again.rkm")
    assert body(tmp_path / "again.rkm") == body(path)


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


def test_a_committee_of_format_2_opens():
    model, expected = rk.load(COMMITTEE), json.loads(COMMITTEE.with_suffix(".json").read_text())
    assert_allclose(model.predict(expected["X"], return_std=True), expected["predict"], rtol=1e-6)
    assert_allclose(model.predict_interval(expected["X"]), expected["interval"], rtol=1e-6)
    assert_allclose(model.sobol().total_interval, expected["total_interval"], atol=1e-9)
    assert_allclose(model.effect("a", points=5).values, expected["effect"], atol=1e-6)


def test_format_1_has_a_normal_interval():
    model, points = rk.load(RELEASED / "ridge.rkm"), EXPECTED["ridge"]["X"]
    lower, upper = model.predict_interval(points)
    mean, std = model.predict(points, return_std=True)
    assert_allclose((lower + upper) / 2, mean)
    assert np.median((upper - mean) / std) > 1.6


KERNEL = ["member", "Committee", "kernels", 0, "kernel"]


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("format2", ["indices", "unlisted", "total"], [-5.0]),
        ("format2", ["indices", "first", "dim"], [1, 1]),
        ("format2", ["standardization", "scale"], np.nan),
        ("format2", ["accuracy", "left_out"], []),
        ("format2", ["member", "Expansion", "parameters"], []),
        ("format2", ["band", "weights"], [1.0] * 99),
        ("format2_committee", ["member", "Committee", "kernels"], []),
        ("format2_committee", ["member", "Committee", "features", "inputs", 0, "column"], 9),
        ("format2_committee", [*KERNEL, "patches"], []),
        ("format2_committee", [*KERNEL, "patches", 0, "runs", 0], 10**6),
        ("format2_committee", [*KERNEL, "embedding", "scaled", 0, 0], 10**6),
    ],
)
def test_a_body_whose_parts_disagree_is_refused(name, keys, value, tmp_path):
    content = body(DATA / f"{name}.rkm")
    functools.reduce(operator.getitem, keys[:-1], content["Meta"])[keys[-1]] = value
    packed = msgpack.packb(content)
    (tmp_path / "bad.rkm").write_bytes(b"RKHSMETA" + struct.pack("<IQI", 2, len(packed), zlib.crc32(packed)) + packed)
    with pytest.raises(ValueError, match="damaged"):
        rk.load(tmp_path / "bad.rkm")
