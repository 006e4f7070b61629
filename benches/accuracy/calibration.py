"""On fresh designs: how often the 90% intervals cover, and how the true hold-out error compares with what `q2` implies.

python calibration.py [DESIGNS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from problems import PROBLEMS

import rkhsmetamod as rk


def trial(name, seed):
    problem, rng = PROBLEMS[name], np.random.default_rng(seed)
    model = rk.fit(*problem.sample(seed), inputs=(0, 1), n_threads=1)
    indices, truth = model.sobol(), np.r_[problem.first, problem.total]
    low, high = np.r_[indices.first_interval, indices.total_interval].T
    X = rng.random((10_000, len(problem.first)))
    y = problem.function(X) + problem.sigma * rng.standard_normal(len(X))
    error = np.mean((model.predict(X) - y) ** 2) / y.var()
    return ((low <= truth) & (truth <= high))[truth > 0.01], max(error, 1e-6) / max(1 - model.q2, 1e-6)


if __name__ == "__main__":
    seeds, everything = range(100, 100 + int(sys.argv[1] if sys.argv[1:] else 20)), []
    with ProcessPoolExecutor() as pool:
        for name in (name for name, problem in PROBLEMS.items() if problem.n <= 1000):
            covered, ratios = zip(*pool.map(partial(trial, name), seeds), strict=True)
            everything += list(np.ravel(covered))
            print(
                f"{name:15} covered {np.mean(covered):.0%}, true error over implied {np.median(ratios):.2f}", flush=True
            )
    print(f"all problems    covered {np.mean(everything):.0%}")
