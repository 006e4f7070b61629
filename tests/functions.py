"""Test functions with analytic indices, written apart from the package's own, and other helpers."""

import numpy as np

import rkhsmetamod as rk

ISHIGAMI_PARTS = np.array([(1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225])
ISHIGAMI_PARTS /= ISHIGAMI_PARTS.sum()
ISHIGAMI_FIRST = np.array([*ISHIGAMI_PARTS[:2], 0])
ISHIGAMI_TOTAL = ISHIGAMI_FIRST + ISHIGAMI_PARTS[2] * np.array([1, 0, 1])


def ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def ishigami_runs(n, sigma=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-np.pi, np.pi, (n, 3))
    return X, ishigami(X) + sigma * rng.standard_normal(n)


def cube(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def noise(n, seed=0):
    return np.random.default_rng([seed, 1]).standard_normal(n)


def product_indices(means, variances):
    """First-order and total indices of a product of independent factors."""
    ratios = np.divide(variances, np.square(means))
    whole = np.prod(1 + ratios) - 1
    return ratios / whole, ratios * (whole + 1) / (1 + ratios) / whole


def found_groups(X):
    """A constant output makes the fit itself free."""
    return [set(columns) for columns in rk.fit(X, np.zeros(len(X))).groups.values()]
