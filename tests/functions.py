"""Test functions with analytic indices, written apart from the package's own, and other helpers."""

import pickle

import numpy as np
from scipy.stats import qmc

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


def tipping(X):
    """A response that tips across a curved, oblique boundary, with another trend on each side."""
    state = 1 / (1 + np.exp(-9 * (np.hypot(X[:, 0], X[:, 1] + 0.4 * X[:, 2]) + 0.5 * X[:, 2] * X[:, 3] - 1)))
    return state * (1 + X[:, 3]) + (1 - state) * np.maximum(X[:, 1], 0.8 * X[:, 2])


def cube(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def noise(n, seed=0):
    return np.random.default_rng([seed, 1]).standard_normal(n)


def product_indices(means, variances):
    """First-order and total indices of a product of independent factors."""
    ratios = np.divide(variances, np.square(means))
    whole = np.prod(1 + ratios) - 1
    return ratios / whole, ratios * (whole + 1) / (1 + ratios) / whole


def sampled_totals(function):
    """Jansen's estimate of the total indices of a function of four uniform inputs, good to about 1e-3."""
    A, B = np.hsplit(qmc.Sobol(8, rng=0).random_base2(16), 2)
    base = function(A)
    changes = [function(np.where(np.arange(4) == a, B, A)) - base for a in range(4)]
    return np.mean(np.square(changes), axis=1) / 2 / base.var()


def relative_error(model, function, X):
    return np.mean((model.predict(X) - function(X)) ** 2) / function(X).var()


def is_committee(model):
    """Only the saved form names the member."""
    return b"Committee" in pickle.dumps(model)


def found_groups(X):
    """A constant output makes the fit itself free."""
    return [set(columns) for columns in rk.fit(X, np.zeros(len(X))).groups.values()]
