"""The largest jobs, each in a process of its own, beside `numpy.linalg.eigh` at n = 5000 (E) and two peers.

    python benches/scale.py

Needs openturns and scikit-learn, and Cargo for the Rust timing.
"""

import re
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from timing import best_time, in_child

import rkhsmetamod as rk


def best_seconds(call):
    return best_time(call)[0]


sys.path.append(str(Path(__file__).with_name("accuracy")))
G10 = rk.test_functions.g_function([0.2, 0.6, 0.8] + [100] * 7)


def runs(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 10))
    return X, G10(X) + 0.2 * rng.standard_normal(n)


def penalized(X, y):
    grid = rk.fit_grid(X, y, gamma=0.01, frc=[128, 256], tol=1e-4)
    return f"gaps {grid[0].duality_gap:.1e} and {grid[1].duality_gap:.1e}"


def prediction_error(X, y):
    model, points = rk.fit(X, y, inputs=(0, 1)), runs(20_000, seed=1)[0]
    model.sobol()
    return f"1 - R² = {np.mean((model.predict(points) - G10(points)) ** 2) / G10(points).var():.1e}"


def wide_runs(n):
    z = (rng := np.random.default_rng(0)).random((100, n))
    y = (
        np.exp(1.5 * z[3])
        + 2 * np.sin(2 * np.pi * z[11]) * z[27]
        + 6 * (z[79] - 0.5) * (z[42] - 0.5)
        + np.sqrt(z[95] + z[27])
    )
    return z.T, y + 0.2 * rng.standard_normal(n)


def active_inputs(X, y):
    found = np.flatnonzero(rk.fit(X, y).sobol().total > 0.002).tolist()
    assert found == [3, 11, 27, 42, 79, 95], found
    return "the six active inputs are found"


def prediction_speeds():
    from peers import openturns_lars
    from problems import PROBLEMS
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    (X, y), points = PROBLEMS["g10"].sample(0), runs(1_000_000)[0]
    model, chaos = rk.fit(X, y, inputs=(0, 1)), openturns_lars(X, y)[2]
    ours, theirs = 1 / best_seconds(lambda: model.predict(points)), 0.1 / best_seconds(lambda: chaos(points[:100_000]))
    print(f"predict: {ours:.1f} million rows a second, {ours / theirs:.0f} times OpenTURNS's {theirs:.2f}")

    process = GaussianProcessRegressor(kernels.Matern(np.ones(10), nu=2.5) + kernels.WhiteKernel(), optimizer=None).fit(
        X, y
    )
    theirs = best_seconds(lambda: [process.predict(points[k : k + 1]) for k in range(1000)]) * 1e3
    from_python = best_seconds(lambda: [model.predict(points[k : k + 1]) for k in range(1000)]) * 1e3
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "g10.rkm"))
        command = [
            "cargo",
            "run",
            "--quiet",
            "--release",
            "--example",
            "predict_saved",
            "--",
            path,
            *map(str, points[0]),
        ]
        printed = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(__file__).parent).stdout
    value, ours = map(float, re.findall(r"-?\d+\.\d+", printed))
    assert value == model.predict(points[:1])[0]
    print(f"one row from Rust: {ours:.2f} µs, {theirs / ours:.0f} times as fast as scikit-learn's {theirs:.0f}")
    print(f"one row from Python: {from_python:.0f} µs")


def kernel_product_share():
    """Counts only the product and the multiply-add that each term needs for each distinct pair of rows."""
    A = np.random.default_rng(0).random((4000, 4000))
    peak = 2 * 4000**3 / best_seconds(lambda: A @ A)
    X, y = runs(2400)
    grams = rk.gram_matrices(X)
    tiled = sum(len(term) > 1 for term in grams.terms)
    rate = 3 * tiled * 2400**2 / 2 / best_seconds(lambda: rk.mu_max(grams, y))
    print(f"kernel product on tiles: {rate / 1e9:.0f} GFLOP/s, {rate / peak:.0%} of dgemm's {peak / 1e9:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    E = best_seconds(partial(np.linalg.eigh, rk.gram_matrices(runs(5000)[0]).matrix((0, 1))))
    print(f"E = {E:.1f} s")
    for label, job, table, n in (
        ("fit_grid", penalized, runs, 100_000),
        ("fit", prediction_error, runs, 10_000),
        ("fit", prediction_error, runs, 1_000_000),
        ("fit, d = 100", active_inputs, wide_runs, 2000),
    ):
        seconds, megabytes, result = in_child(partial(job, *table(n)))
        print(f"{label}, n = {n}: {seconds:.1f} s = {seconds / E:.2f} E, {megabytes:.0f} MB, {result}", flush=True)
    kernel_product_share()
    prediction_speeds()
