"""Designs of independent inputs, from SALib and SciPy, each with about n rows of d columns."""

import itertools
import warnings

import numpy as np
from SALib.sample import fast_sampler, ff, morris, saltelli, sobol
from scipy import stats
from scipy.stats import qmc

PRIMES = (7, 11, 13, 17, 19, 23, 29, 31, 37, 47, 61, 79, 97)


def problem(d, **entries):
    return {"num_vars": d, "names": [f"p{k}" for k in range(d)], "bounds": [[0, 1]] * d, **entries}


def power_of_two(n):
    return 2 ** round(np.log2(max(n, 4)))


def grid(*levels):
    return np.array(list(itertools.product(*levels)), float)


def factorial(d, n, seed):
    levels = np.random.default_rng(seed).integers(2, 9, d)
    return grid(*map(range, levels[: max(2, np.searchsorted(np.cumprod(levels, dtype=float), n))]))


def prime_levels(d, n):
    return next(p for p in PRIMES if p >= d - 1 and (p * p >= n or p == PRIMES[-1]))


def orthogonal_array(d, n, seed):
    p = prime_levels(d, n)
    i, j = grid(range(p), range(p)).T
    return np.column_stack([i, *((i * k + j) % p for k in range(d - 1))])


def central_composite(d, n, seed):
    d = min(d, 10)
    axes = np.eye(d) * (1 + seed % 2)
    return np.vstack([grid(*[(-1, 1)] * d), axes, -axes, np.zeros((2 + seed % 9, d))])


KINDS = {
    "Saltelli": lambda d, n, seed: sobol.sample(problem(d), power_of_two(n / (2 * d + 2)), seed=seed),
    "Saltelli, first order": lambda d, n, seed: sobol.sample(
        problem(d), max(4, n // (d + 2)), calc_second_order=False, seed=seed
    ),
    "Saltelli, unscrambled": lambda d, n, seed: saltelli.sample(problem(d), power_of_two(n / (2 * d + 2))),
    "Morris": lambda d, n, seed: morris.sample(problem(d), max(4, n // (d + 1)), 4 + 2 * (seed % 3), seed=seed),
    "FAST": lambda d, n, seed: fast_sampler.sample(problem(d), max(65, n // d), seed=seed),
    "Sobol'": lambda d, n, seed: qmc.Sobol(d, rng=seed).random(n if seed % 2 else power_of_two(n)),
    "Sobol', unscrambled": lambda d, n, seed: qmc.Sobol(d, scramble=False).random(n),
    "Sobol', log-normal": lambda d, n, seed: stats.lognorm(1).ppf(qmc.Sobol(d, rng=seed).random(power_of_two(n))),
    "Halton": lambda d, n, seed: qmc.Halton(d, rng=seed).random(n),
    "Halton, unscrambled": lambda d, n, seed: qmc.Halton(d, scramble=False).random(n),
    "Latin hypercube": lambda d, n, seed: qmc.LatinHypercube(d, rng=seed).random(n),
    "factorial": factorial,
    "fractional factorial": lambda d, n, seed: ff.sample(problem(d + 15)),
    "orthogonal array": orthogonal_array,
    "central composite": central_composite,
}


def draw(kind, seed):
    """A design of 2 to 30 columns and 30 to 10,000 rows, in a random order."""
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    d, n = int(rng.integers(2, 31)), round(30 * (10_000 / 30) ** rng.random())
    with warnings.catch_warnings():
        # The generators object to most sizes, which people use all the same.
        warnings.simplefilter("ignore")
        return rng.permutation(KINDS[kind](d, n, seed + 1))
