"""Solve the group lasso that `penalized_speed.py` wrote, with adelie. Prints its solver's time and its criterion."""

import json
import os
import sys
import time

import adelie
import numpy as np

problem = np.load(sys.argv[1])
features, y, mu = np.asfortranarray(problem["features"]), problem["y"], float(problem["mu"])
n = len(y)
groups = np.arange(0, features.shape[1], n)
start = time.perf_counter()
# adelie minimises C / 2n.
state = adelie.grpnet(
    features,
    adelie.glm.gaussian(y),
    groups=groups,
    penalty=np.ones(len(groups)),
    lmda_path=np.array([mu / 2]),
    n_threads=os.cpu_count(),
    early_exit=False,
    progress_bar=False,
)
seconds = time.perf_counter() - start
weights = state.betas[-1].toarray().ravel()
rss = np.sum((y - state.intercepts[-1] - features @ weights) ** 2)
print(json.dumps([seconds, rss + n * mu * np.linalg.norm(weights.reshape(-1, n), axis=1).sum()]))
