"""Sobol indices of the Ishigami function from 200 runs, beside the true ones."""

import numpy as np

import rkhsmetamod as rk

ishigami = rk.test_functions.ishigami()
X = np.random.default_rng(0).uniform(-np.pi, np.pi, (200, 3))

model = rk.fit(X, ishigami(X), inputs=(-np.pi, np.pi))
print(model.summary())

indices = model.sobol()
print("\ninput  first   true    total   true")
for name, *values in zip(indices.names, indices.first, ishigami.first, indices.total, ishigami.total, strict=True):
    print(f"{name:5}", *(f"{value:7.4f}" for value in values))
