"""Runs that cannot show the answer give intervals that hold it, and runs that can are left alone."""

import re

import numpy as np
import pytest
from designs import KINDS, grid
from functions import cube
from scipy import stats
from scipy.stats import qmc

import rkhsmetamod as rk


def response(U):
    hidden = 9 * np.maximum(U[:, 0] - 0.6, 0) + 6 * (U[:, 1] - 0.5) * (U[:, 2] - 0.5) + np.sin(2 * np.pi * U[:, 2]) ** 2
    return hidden + U.sum(1)


TOTAL = stats.sobol_indices(func=lambda x: response(x.T), n=2**14, dists=[stats.uniform()] * 3, rng=0).total_order
U = cube(150, 3)


def one_at_a_time(base, steps):
    return np.vstack([np.where(np.arange(3) == k, np.linspace(0, 1, steps)[:, None], base) for k in range(3)])


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (U * [0.5, 1, 1], r"no run has x1 between 0\.49\d* and 1, which is 50% of its law.*Add runs with x1"),
        (U * [0.1, 1, 1], "no run has x1 between"),
        (U[abs(U[:, 0] - 0.65) > 0.3], r"no run has x1 between 0\.3\d* and 0\.9"),
        (U * [0, 1, 1] + [0.3, 0, 0], "x1 takes only 1 value, but its law is continuous"),
        (grid(*[(0, 0.5, 1)] * 3), "takes only 3 values.*Latin hypercube"),
        (KINDS["Morris"](3, 80, 3), "takes only 4 values"),
        (one_at_a_time(0.5, 21), "x1, x2, x3 were varied one at a time.*vary all inputs together"),
        (one_at_a_time([0.1, 0.5, 0.5], 9), "one at a time"),
        (np.vstack([one_at_a_time(0.5, 11), [[0] * 3, [1] * 3]]), "combinations of x1, x2"),
        (np.column_stack([one_at_a_time(0.5, 11)[:, :2], U[:33, 0]]), "x1, x2 were varied one at a time"),
        (U[U.sum(1) < 1.5], "combinations of x1, x2, x3"),
        (U[:, [0, 0, 2]], "combinations of x1, x2 lie far from every run"),
        (U[U[:, 0] + U[:, 1] < 1], "combinations of x1, x2"),
    ],
)
def test_intervals_hold_what_the_runs_leave_open(X, cause):
    model = rk.fit(X, response(X), inputs=(0, 1))
    low, high = model.sobol().total_interval.T
    assert np.all((low <= TOTAL) & (high >= TOTAL))
    assert re.match(f"The runs cannot settle the indices: .*{cause}", model.summary())


def test_one_at_a_time_without_declared_laws():
    X = one_at_a_time(0.5, 41)
    model = rk.fit(np.column_stack([np.tile(X, (2, 1)), np.arange(246) >= 123]), np.tile(response(X), 2))
    assert model.sobol().names == ("x1", "x2", "x3", "x4")
    assert "x1, x2, x3 were varied one at a time" in model.notes[0]


def test_the_middle_of_an_unbounded_law_and_of_a_discrete_one():
    for law, x in ((stats.norm(), U[:, 0] - 0.5), (stats.poisson(6), np.floor(3 * U[:, 0]) + 5)):
        model = rk.fit(np.column_stack([x, U[:, 1]]), x + U[:, 1], inputs=[law, (0, 1)])
        assert np.ptp(model.sobol().total_interval[0]) > 0.8


def test_lows_and_highs_of_two_columns():
    X = cube(80, 2) + np.array([0, 2])
    assert "no run has" in rk.fit(X, X.sum(1), inputs=([0, 2], [1, 3])).summary().splitlines()[0]


def test_the_doubt_survives_saving_and_pooling(tmp_path):
    X = U * [0.5, 1, 1]
    rk.fit(X, X[:, 1:], inputs=(0, 1)).save(tmp_path / "model.rkm")
    model = rk.load(tmp_path / "model.rkm")
    assert model.summary().startswith("The runs cannot settle")
    assert model.sobol().total_interval[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["random", "hypercube", "Saltelli", "Sobol'", "FAST", "six levels"])
def test_designs_that_span_their_laws_raise_no_doubt(kind):
    designs = KINDS | {
        "random": lambda d, n, seed: cube(n, d, seed),
        "hypercube": lambda d, n, seed: qmc.LatinHypercube(d, rng=seed).random(n),
        "six levels": lambda d, n, seed: grid(*[np.linspace(0.001, 0.999, 6)] * 3),
    }
    for seed in range(1, 21):
        d = 1 + seed
        X = designs[kind](d, 32 * (d + 1) if kind == "Saltelli" else 2 ** (3 + seed % 6), seed)
        for law in (stats.uniform(), stats.lognorm(1))[: 1 + (kind != "FAST")]:
            assert "cannot settle" not in rk.fit(law.ppf(X), np.zeros(len(X)), inputs=law).summary(), seed


@pytest.mark.parametrize("seed", range(10))
def test_replicates_and_sparse_counts_raise_no_doubt(seed):
    assert "cannot settle" not in rk.fit(np.repeat(cube(20, 3, seed), 5, 0), np.zeros(100), inputs=(0, 1)).summary()
    assert "cannot settle" not in rk.fit(np.random.default_rng(seed).poisson(0.15, (150, 5)), np.zeros(150)).summary()


def test_a_sequence_too_short_to_part_its_columns():
    X = qmc.Halton(20, scramble=False).random(50)
    model = rk.fit(X, X[:, 19] + X[:, 0])
    assert not model.groups
    assert model.summary().startswith("The runs cannot settle")
    assert np.ptp(model.sobol().total_interval[19]) > 0.8
