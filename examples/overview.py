"""Draws the README's picture: the borehole function from 60 noisy runs."""

import numpy as np
from matplotlib import pyplot

import rkhsmetamod as rk

borehole = rk.test_functions.borehole()
X = rk.design(borehole.inputs, 60)
model = rk.fit(X, {"flow": borehole(X) + np.random.default_rng(0).normal(0, 5, 60)}, inputs=borehole.inputs)

figure, (left, middle, right) = pyplot.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
rk.plot.indices(model, ax=left)
rk.plot.main_effect(model, "rw", ax=middle)
rk.plot.pair_surface(model, "rw", "Hu", ax=right)
figure.savefig("overview.png", dpi=80)
print("wrote overview.png")
