"""How often `fit` groups the columns of a design whose inputs are independent.

python benches/false_groups.py [TRIALS_OF_EACH_KIND]
"""

import sys
from pathlib import Path

import numpy as np

import rkhsmetamod as rk

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from designs import KINDS, draw

# Beyond the seeds that the tests use.
FIRST_SEED = 1000

if __name__ == "__main__":
    trials, total = int(sys.argv[1]) if sys.argv[1:] else 400, 0
    for kind in KINDS:
        tables = (draw(kind, FIRST_SEED + trial) for trial in range(trials))
        shapes = [X.shape for X in tables if rk.fit(X, np.zeros(len(X))).groups]
        total += len(shapes)
        print(f"{kind:24}{len(shapes):4} of {trials}", *shapes[:8])
    print(f"{'all':24}{total / trials / len(KINDS):.2%}")
