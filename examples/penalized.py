"""The penalised estimator on Sobol's g-function, whose indices are known."""

import numpy as np

import rkhsmetamod as rk

c = np.array([0.2, 0.6, 0.8, 100, 100])
X = np.random.default_rng(0).random((300, 5))
y = np.prod((np.abs(4 * X - 2) + c) / (1 + c), axis=1)

best = rk.cross_validate(X, y, gamma=[0.0, 0.01], frc=[64, 256, 1024]).best
part = 1 / (3 * (1 + c) ** 2)
print("input  first   true")
for name, first, true in zip(best.sobol().names, best.sobol().first, part / (np.prod(1 + part) - 1), strict=True):
    print(f"{name:5}  {first:.3f}  {true:.3f}")
