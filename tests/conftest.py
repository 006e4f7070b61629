import json
from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).with_name("data")
SHARED = Path(__file__).parents[2] / "shared"
KERNELS = ("matern", "brownian", "gaussian", "linear", "quad")

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the large reference files are not beside the checkout")


def runs(name, folder=DATA):
    table = np.loadtxt(folder / f"g_{name}.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


def reference(name):
    return json.loads((DATA / f"r_{name}.json").read_text())


@pytest.fixture
def small():
    return runs("n50_d3_train")
