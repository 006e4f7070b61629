"""Time the penalised estimator on the reference files, and check each result that is timed.

    python benches/penalized_speed.py REFERENCE_FOLDER [--adelie PYTHON]

E is the time of `numpy.linalg.eigh` on one n × n Gram matrix, on all cores, in this run. adelie needs
NumPy 1, so `--adelie` takes the interpreter of an environment that has it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from timing import best_time, in_child

import rkhsmetamod as rk

GRID = {"gamma": [0.2, 0.1, 0.01, 0.005, 0], "frc": [4, 8, 16, 32, 64]}
# file, penalties, the optima (None: R's values, from its result file), the bar in E
CASES = [
    ("n100_d5", {"gamma": 0.01, "frc": 128}, [5.85540357], 25),
    ("n200_d5", GRID, None, 50),
    ("n500_d10", {"gamma": 0.01, "frc": 128}, [43.6614437], 9),
    ("n5000_d10", {"gamma": 0.01, "frc": [128, 256]}, [457.449525, 385.198765], 1 / 10),
]
LASSO_OPTIMUM = 33.957902


def load(folder, name):
    table = np.loadtxt(folder / f"g_{name}_train.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def time_grids(folder):
    for name, penalties, optima, bar in CASES:
        X, y = load(folder, name)
        call = partial(rk.fit_grid, X, y, **penalties)
        (seconds, grid), (single, _) = best_time(call), best_time(partial(call, n_threads=1))
        criteria = [fit.criterion / (1 if fit.gamma or optima else len(y) ** 0.5) for fit in grid]
        expected = optima or [model["crit"] for model in json.loads((folder / f"r_{name}.json").read_text())["models"]]
        assert_allclose(criteria, expected, rtol=2e-6 if optima else 1e-3)
        unit, _ = best_time(partial(np.linalg.eigh, rk.gram_matrices(X).matrix((0, 1))))
        print(
            f"{name:10} {seconds:8.4f} s = {seconds / unit:6.3f} E (bar {bar:.3g} E, E = {unit:.4g} s),",
            f"{single / seconds:.2f} times one thread, {in_child(call)[1]:.0f} MB",
        )
        time.sleep(0.5)  # OpenBLAS's threads spin for a while after a call.


def time_kernels(folder):
    X, y = load(folder, "n500_d10")
    for kernel in ("brownian", "gaussian", "linear", "quad"):
        seconds, (fit,) = best_time(partial(rk.fit_grid, X, y, kernel=kernel, gamma=0.01, frc=128))
        # These have no recorded optimum: the solver on explicit spectra is the second opinion.
        spectra = rk.gram_spectra(X, kernel=kernel, correction=False)
        assert_allclose(fit.criterion, rk.ridge_group_sparse(spectra, y, mu=fit.mu, gamma=0.01)[0].criterion, rtol=2e-6)
        print(f"{kernel:10} {seconds:8.4f} s at n = 500, {len(fit.support)} terms")


def numpy_spectra(X, terms):
    means = 2 - (1 + X) * np.exp(-2 * X) - (2 - X) * np.exp(2 * X - 2)
    distances = np.abs(X.T[:, :, None] - X.T[:, None, :])
    factors = (1 + 2 * distances) * np.exp(-2 * distances)
    factors -= means.T[:, :, None] * means.T[:, None, :] / (0.5 + 2.5 * np.exp(-2))
    spectra = [np.linalg.eigh(factors[list(term)].prod(axis=0)) for term in terms]
    return [(values + 1e-8 * values[-1] * (values[0] <= 1e-8 * values[-1]), vectors) for values, vectors in spectra]


def time_spectra(folder):
    for name in ("n100_d5", "n500_d10"):
        X, _ = load(folder, name)
        ours, spectra = best_time(partial(rk.gram_spectra, X))
        theirs, expected = best_time(partial(numpy_spectra, X, spectra.terms))
        assert_allclose(spectra.eigenvalues, [values for values, _ in expected], atol=1e-11)
        print(f"gram_spectra {name}: {ours:.4f} s, {theirs / ours:.2f} times as fast as NumPy")


def race_adelie(folder, python):
    X, y = load(folder, "n500_d10")
    time.sleep(0.5)
    seconds, (fit,) = best_time(partial(rk.fit_grid, X, y, gamma=0, frc=128))
    assert_allclose(fit.criterion, LASSO_OPTIMUM, rtol=2e-6)
    spectra = rk.gram_spectra(X)
    features = [
        vectors * np.sqrt(values) for values, vectors in zip(spectra.eigenvalues, spectra.eigenvectors, strict=True)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(f"{scratch}/problem.npz", features=np.hstack(features), y=y, mu=fit.mu)
        command = [python, Path(__file__).with_name("adelie_lasso.py"), f"{scratch}/problem.npz"]
        theirs, criterion = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert_allclose(criterion, LASSO_OPTIMUM, rtol=1e-3)
    print(
        f"group lasso: {seconds:.4f} s, {theirs / seconds:.0f} times as fast as "
        f"adelie ({theirs:.2f} s, C = {criterion:.4f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--adelie")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    time_grids(arguments.folder)
    time_kernels(arguments.folder)
    time_spectra(arguments.folder)
    if arguments.adelie:
        race_adelie(arguments.folder, arguments.adelie)
