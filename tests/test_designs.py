"""Independent designs stay independent, declared laws stand, and real dependence is still found."""

import numpy as np
import pandas as pd
import pytest
from conftest import SHARED, needs_shared
from designs import KINDS, draw, grid, problem
from functions import cube, found_groups, noise, product_indices
from numpy.testing import assert_allclose
from SALib.sample import sobol
from scipy import stats
from scipy.stats import qmc

import rkhsmetamod as rk


def test_false_groups_are_rare_in_every_kind_of_design():
    grouped = [(kind, seed) for kind in KINDS for seed in range(30) if found_groups(draw(kind, seed))]
    assert len(grouped) < 0.01 * 30 * len(KINDS), grouped


@pytest.mark.parametrize(("kind", "d", "n"), [("Saltelli", 7, 256), ("FAST", 6, 390), ("Halton, unscrambled", 14, 300)])
def test_a_design_gives_the_indices_of_independent_inputs(kind, d, n):
    X = KINDS[kind](d, n, 1)
    model = rk.fit(X, np.prod(X[:, :3] + 0.2, axis=1), inputs=problem(d))
    assert_allclose(model.sobol().total[:3], product_indices(0.7, np.full(3, 1 / 12))[1], atol=0.005)
    # On FAST's few curves, this product has over twice its true variance.
    assert ["Q² weighs them back" in note for note in model.notes] == [True] * (kind == "FAST")


def test_a_saltelli_design_of_grouped_inputs():
    X = sobol.sample(problem(8, groups=list("aabbbccd")), 64, seed=0)
    assert found_groups(X) == []


@pytest.mark.parametrize("points", [10, 20, 40])
def test_replicates_are_no_evidence(points):
    for seed in range(10):
        assert found_groups(np.repeat(qmc.LatinHypercube(4, rng=seed).random(points), 10, axis=0)) == []


def test_a_hypercube_beside_sweeps_about_one_point():
    sweeps = [np.where(np.arange(8) == k, np.linspace(0, 1, 11)[:, None], 0.5) for k in range(8)]
    assert found_groups(np.vstack([*sweeps, qmc.LatinHypercube(8, rng=0).random(100)])) == []


def correlated_hypercube(n):
    scores = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], n)
    return (scores.argsort(0).argsort(0) + 0.5) / n


def sequence(n, keep=lambda a, b: a >= 0):
    U = qmc.Sobol(2, rng=0).random(8 * n)
    return U[keep(*U.T)][:n]


def derived(n, function):
    a, b = sequence(n).T
    return np.column_stack([a, function(a, b)])


@pytest.mark.parametrize("n", [256, 8192])
@pytest.mark.parametrize(
    "pair",
    [
        correlated_hypercube,
        lambda n: sequence(n, lambda a, b: a < b),
        lambda n: sequence(n, lambda a, b: abs(np.hypot(a - 0.5, b - 0.5) - 0.42) < 0.08),
        lambda n: derived(n, lambda a, b: a * b),
        lambda n: derived(n, lambda a, b: (a - 0.4) ** 2),
        lambda n: derived(n, lambda a, b: 0.7 * stats.norm.ppf(a) + stats.norm.ppf(b)),
        lambda n: np.column_stack([wave(np.arange(n) * 2 * np.pi / n + 0.1) for wave in (np.sin, np.cos)]),
        lambda n: cube(n, 2, seed=1) + 2 * (np.arange(n) % 2)[:, None],
        lambda n: cube(n, 2, seed=1) * (np.arange(n) % 2)[:, None],
        lambda n: (0.25 * noise(2 * n).reshape(n, 2) + (np.arange(n) % 2)[:, None]).round(1),
        lambda n: np.sort(np.floor(30 * cube(n, 2, seed=1))),
    ],
    ids=[
        "copula",
        "triangle",
        "ring",
        "product",
        "parabola",
        "normal",
        "circle",
        "two batches",
        "zero together",
        "rounded",
        "least and most",
    ],
)
def test_dependence_among_evenly_spread_columns_is_found(pair, n):
    assert found_groups(np.column_stack([pair(n), cube(n, 2)])) == [{"x1", "x2"}]


def test_dependence_within_a_design_is_found():
    X = grid(range(12), range(12), range(4))
    assert found_groups(X[X[:, 0] <= X[:, 1]]) == [{"x1", "x2"}]
    X = KINDS["Saltelli"](6, 900, 1)
    assert found_groups(np.column_stack([X, X[:, 1] ** 2])) == [{"x2", "x7"}]
    assert found_groups(X[X[:, 0] < X[:, 1]]) == [{"x1", "x2"}]
    X = grid(range(20), range(20), range(3))
    assert found_groups(X[X[:, :2].min(1) < 10]) == [{"x1", "x2"}]
    X = qmc.Sobol(20, rng=0).random(128)
    assert found_groups(np.column_stack([X, 1 - X[:, 4]])) == [{"x5", "x21"}]


@pytest.mark.parametrize(("sites", "regions", "strays"), [(60, 12, 0), (150, 30, 0), (40, 40, 0.2)])
def test_sites_within_regions(sites, regions, strays):
    rng = np.random.default_rng(0)
    site, other = rng.integers(0, sites, (2, 900))
    region = rng.permutation(sites)[np.where(rng.random(900) < strays, other, site)] % regions
    labels = {"site": site, "region": region, "crop": rng.integers(0, 50, 900)}
    X = pd.DataFrame(labels).astype("category").assign(u=rng.random(900))
    assert found_groups(X) == [{"site", "region"}]


def test_independent_categories_of_many_levels():
    for seed in range(20):
        levels = np.floor(cube(300 + 100 * seed, 4, seed) ** (1 + seed % 3) * [10, 30, 60, 100])
        X = np.repeat(levels, 1 + seed % 4, axis=0)
        assert not rk.fit(X, np.zeros(len(X)), inputs="categorical").groups


def test_a_long_group_is_sampled_without_a_stride():
    X = grid(range(64), range(64), range(3))
    X[:, 1] += X[:, 0]
    model = rk.fit(np.column_stack([X, cube(len(X), 1)]), X[:, 2] + cube(len(X), 1)[:, 0], groups={"g": [0, 1, 2]})
    assert_allclose(model.sobol().first, [8 / 9, 1 / 9], atol=0.01)


def runs_that_chase_the_peak():
    U = cube(3000, 3)
    X = np.vstack([qmc.LatinHypercube(3, rng=0).random(60), U[np.argsort(-U.prod(1))[:200]]])
    return X, X @ [1, 2, 3]


def test_declared_laws_stand_wherever_the_runs_fell():
    X, y = runs_that_chase_the_peak()
    assert any("x1" in group for group in found_groups(X))
    model = rk.fit(X, y, inputs=(0, 1))
    assert_allclose(model.sobol().first, np.array([1, 4, 9]) / 14, atol=1e-3)
    assert "Taken as independent, but dependent in the table" in model.summary()
    assert all("x1" not in group for group in rk.fit(X, y, inputs={0: (0, 1)}).groups.values())
    grouped = rk.fit(X, y, inputs=problem(3, groups=["g", "g", "h"]))
    assert_allclose(grouped.sobol().first, np.array([5, 9]) / 14, atol=2e-3)


def test_a_group_of_declared_laws():
    X, laws = cube(150, 3), [stats.beta(2, 2), (0, 1), (0, 1)]
    apart = rk.fit(X, X.sum(1), inputs=laws, groups={"g": [0, 1]})
    assert_allclose(apart.sobol().first, np.array([1 / 20 + 1 / 12, 1 / 12]) / (1 / 20 + 1 / 6), atol=2e-3)
    X[:, 1] = 0.9 * X[:, 0] + 0.1 * X[:, 1]
    tied = rk.fit(X, X.sum(1), inputs=laws, groups={"g": [0, 1]})
    assert tied.sobol().first[1] == pytest.approx(1 / (1 + 12 * X[:, :2].sum(1).var()), abs=1e-3)
    assert "joint distribution in the table and not their separate laws" in tied.summary()


def test_only_a_likely_output_is_called_one():
    X = pd.DataFrame(cube(300, 3), columns=list("abc"))
    with_output = rk.fit(X.assign(cost=X.a * X.b + 0.01 * noise(300)), X.a + X.c)
    assert "cost follows several inputs" in with_output.summary()
    assert "output" not in rk.fit(X.assign(b=X.a + 0.3 * X.b), X.a + X.c).summary()


@needs_shared
@pytest.mark.parametrize(
    ("file", "separator", "columns", "expected"),
    [
        ("truss.csv", ",", slice(6), []),
        ("bryant_2010.csv", ",", slice(11), []),
        ("yacht_hydrodynamics.data", "\t", slice(6), [range(5)]),
        ("Concrete_Data.csv", ";", slice(8), [range(8)]),
        ("airfoil_self_noise.dat", "\t", slice(5), [[0, 1, 2, 4]]),
        ("genie.csv", ",", slice(33), [[3, 9, 10, 11, 12, 16, 17, 18, 20, 21, 26, 27, 28, 31, 32]]),
    ],
)
def test_the_groups_of_public_tables(file, separator, columns, expected):
    X = pd.read_csv(SHARED / "tables" / file, sep=separator).iloc[:, columns]
    assert found_groups(X) == [set(X.columns[list(group)]) for group in expected]
