"""No result of `fit` depends on the number of threads. Long tables take other routes: batched sums and subsamples."""

import msgpack
import numpy as np
from functions import cube, is_committee, ishigami_runs, noise, tipping

import rkhsmetamod as rk


def results(model, X, n_threads):
    """As bytes, so that every bit counts."""
    indices = model.sobol()
    mean, std = model.predict(X, return_std=True, n_threads=n_threads)
    numbers = {
        "mean": mean,
        "std": std,
        "interval": model.predict_interval(X[:100], n_threads=n_threads),
        "first": indices.first,
        "total": indices.total,
        "shapley": indices.shapley,
        "terms": list(indices.terms.values()),
        "first_interval": indices.first_interval,
        "total_interval": indices.total_interval,
        "q2": model.q2,
        "noise_share": model.noise_share,
        "left_out": model.left_out().predicted,
    }
    return {name: np.asarray(values).tobytes() for name, values in numbers.items()}


def fit_alike_on_any_threads(X, y):
    model = rk.fit(X, y, n_threads=1)
    # A model that gave up would agree with itself trivially.
    assert np.mean((model.predict(X) - y) ** 2) < 0.05 * y.var()
    expected = results(model, X, 1)
    for n_threads in (2, 5):
        found = results(rk.fit(X, y, n_threads=n_threads), X, n_threads)
        changed = [name for name in expected if found[name] != expected[name]]
        assert not changed, f"on {n_threads} threads"
    return model


def test_a_short_table():
    fit_alike_on_any_threads(*ishigami_runs(300, sigma=0.5))


def test_a_committee():
    X = cube(100, 4)
    assert is_committee(fit_alike_on_any_threads(X, tipping(X)))


def test_a_long_table_with_a_jump():
    X = cube(9000, 4)
    fit_alike_on_any_threads(X, np.sin(6 * X[:, 0]) + (X[:, 1] > 0.4) + 0.05 * noise(9000))


def test_a_long_table_with_a_dependent_pair():
    X = cube(5000, 4)
    X[:, 1] = X[:, 0] + 0.3 * X[:, 1]
    model = fit_alike_on_any_threads(X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * noise(5000))
    assert model.groups == {"x1+x2": ("x1", "x2")}


def test_a_long_table_with_a_component(tmp_path):
    X = cube(6000, 4)
    model = fit_alike_on_any_threads(X, np.tanh(X @ [3, -2, 1.5, 0]) + 0.05 * noise(6000))
    # Only the saved form shows the components. Its body follows a header of 24 bytes.
    model.save(tmp_path / "model.rkm")
    body = msgpack.unpackb((tmp_path / "model.rkm").read_bytes()[24:])
    assert body["Meta"]["member"]["Expansion"]["form"]["components"]
