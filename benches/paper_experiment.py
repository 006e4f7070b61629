"""Repeat example 1 of Kamari, Huet and Taupin (R Journal 14(1), 2022): the g-function with five inputs."""

import numpy as np
from scipy.stats import qmc

import rkhsmetamod as rk

C = np.array([0.2, 0.6, 0.8, 100, 100])
TERMS = ("x1", "x2", "x3", "x1:x2", "x1:x3", "x2:x3", "x1:x2:x3")


def g_function(X):
    return np.prod((np.abs(4 * X - 2) + C) / (1 + C), axis=1)


def repetition(n, sigma, rng):
    X, X_test, X_new = (qmc.LatinHypercube(5, rng=rng).random(size) for size in (n, n, 1000))
    y, y_test = (g_function(x) + rng.normal(0, sigma, n) for x in (X, X_test))
    fit = rk.fit_grid(X, y, gamma=[0.2, 0.1, 0.01, 0.005, 0], frc=[4, 8, 16, 32, 64]).best(X_test, y_test)
    indices = dict(zip(fit.grams.names, 100 * fit.empirical_indices(), strict=True))
    return np.mean((fit.predict(X_new) - g_function(X_new)) ** 2), *(indices[name] for name in TERMS)


if __name__ == "__main__":
    print("sigma    n  error", *(f"{name:>8}" for name in TERMS))
    for sigma in (0.2, 0.04):
        for n in (50, 100, 200):
            error, *indices = np.mean([repetition(n, sigma, np.random.default_rng(seed)) for seed in range(50)], axis=0)
            print(f"{sigma:5} {n:4}  {error:.3f}", *(f"{index:8.2f}" for index in indices))
