"""Fits public tables, prints their summaries and times, and sets hold-out errors beside two peers'.

    python benches/real_tables.py FOLDER [NAME ...]

`docs/benchmarks.md` says where the tables in FOLDER come from.
"""

import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import rkhsmetamod as rk

# 1 - R² on every fifth row, of scikit-learn 1.9.1's Gaussian process and of its histogram gradient boosting.
PEERS = {
    "bryant": (0.0269, 0.0557),
    "ENB2012": (0.00177, 0.00204),
    "yacht": (0.000304, 0.00138),
    "concrete": (0.096, 0.0592),
    "airfoil": (0.186, 0.0356),
}


def read_tables(folder):
    """From each table's name to its inputs and outputs."""
    bryant, buildings = pd.read_csv(folder / "bryant_2010.csv"), pd.read_csv(folder / "ENB2012_data.csv")
    crashes = pd.read_csv(folder / "pop_failures.dat", sep=r"\s+", header=None)
    tables = {
        "bryant": (bryant.iloc[:, :11], bryant[["Expen change", "Incremental cost"]]),
        "ENB2012": (buildings.iloc[:, :8], buildings[["y1", "y2"]]),
        "crashes": (crashes.iloc[:, 2:20], crashes[[20]]),
    }
    for name, file, separator in (
        ("yacht", "yacht_hydrodynamics.data", "\t"),
        ("concrete", "Concrete_Data.csv", ";"),
        ("airfoil", "airfoil_self_noise.dat", "\t"),
    ):
        table = pd.read_csv(folder / file, sep=separator)
        tables[name] = table.iloc[:, :-1], table.iloc[:, -1:]
    with tarfile.open(folder / "eng_trans.tar.gz") as archive:
        files = ("experiments.csv", "total_fraction_new_technologies.csv")
        tables["eng_trans"] = tuple(pd.read_csv(archive.extractfile(file)) for file in files)
    return tables


def hold_out_error(X, y):
    test = np.arange(len(y)) % 5 == 0
    return np.mean((rk.fit(X[~test], y[~test]).predict(X[test]) - y[test]) ** 2) / np.var(y[test])


if __name__ == "__main__":
    tables, advantages = read_tables(Path(sys.argv[1])), []
    for name in sys.argv[2:] or tables:
        (X, Y), start = tables[name], time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            rk.fit(X, Y).save(path := Path(folder, "model.rkm"))
            print(f"\n{rk.load(path).summary()}\n")
            print(f"== {name}: {time.perf_counter() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB")
        if name in PEERS:
            error = hold_out_error(X, Y.iloc[:, 0])
            advantages.append(min(PEERS[name]) / error)
            print(f"== {name}: hold-out error {error:.3g}, advantage {advantages[-1]:.2f}")
    if advantages:
        print(f"== geometric mean advantage {np.exp(np.mean(np.log(advantages))):.2f}")
