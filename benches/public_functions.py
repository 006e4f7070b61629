"""Score `rkhsmetamod.fit` on the test functions of `uqtestfuns`, against scikit-learn's Gaussian process.

    python benches/public_functions.py [--record] [NAME ...]

Both see inputs uniform on the unit cube, which each marginal's quantile function maps to the function's own. An error
is 1 - R² on fresh points, as a geometric mean over two Latin hypercubes, and an advantage is the peer's error over
ours. `--record` fits the peer instead, and writes its errors to `public_functions.json`, now from uqtestfuns 0.7.0.
"""

import argparse
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import uqtestfuns
from scipy.stats import qmc

sys.path.append(str(Path(__file__).resolve().parent / "simulators"))
from cases import fresh_points, geometric_mean, prediction_error, read, record, rounded, summary, timed_fit
from problems import Array, Function
from rivals import gaussian_process

Case = tuple[Function, int, int]  # a function on the unit cube, its number of inputs, and the number of runs
RECORDED = Path(__file__).with_suffix(".json")
SEEDS = (0, 1)
DIMENSION = 4  # of the functions that take any number of inputs
CLIP = 1e-6  # keeps quantiles off the ends of unbounded marginals
WEAK = 0.7


def on_unit_cube(function: uqtestfuns.UQTestFun, x: Array) -> Array:
    pairs = zip(function.prob_input.marginals, np.clip(x, CLIP, 1 - CLIP).T, strict=True)
    return function(np.column_stack([marginal.icdf(column) for marginal, column in pairs]))


def designs(function: Function, d: int, n: int) -> list[tuple[Array, Array]]:
    points = [qmc.LatinHypercube(d, rng=seed).random(n) for seed in SEEDS]
    return [(x, function(x)) for x in points]


def flaw(case: Case) -> str | None:
    """Why a function cannot be scored, if it cannot."""
    outputs = np.array([y for _, y in designs(*case)])
    if not np.isfinite(outputs).all():
        return "not finite on a design"
    if not np.ptp(outputs, axis=1).all():
        return "constant on a design"
    return None


def functions(names: Sequence[str] = ()) -> dict[str, Case]:
    """The functions named, or all, that have one output and several inputs. With their defaults, none is random."""
    variable, table = uqtestfuns.list_functions(input_dimension="M", tabulate=False), {}
    for name in names or uqtestfuns.list_functions(tabulate=False):
        function = uqtestfuns.create(name, DIMENSION if name in variable else None)
        d = function.input_dimension
        case = partial(on_unit_cube, function), d, min(400, max(60, 25 * d))
        reason = "one input" if d == 1 else "several outputs" if function.output_dimension > 1 else flaw(case)
        if reason:
            print(f"{name:20} skipped: {reason}")
        else:
            table[name] = case
    return table


def error(case: Case, predictors: Sequence[Function]) -> float:
    function, d, _ = case
    x, truth = fresh_points(function, d, 5000)
    return float(geometric_mean([prediction_error(predict(x), truth) for predict in predictors]))


def record_peer(table: dict[str, Case]) -> None:
    warnings.simplefilter("ignore")
    for name, case in table.items():
        predictors = [gaussian_process(X, y) for X, y in designs(*case)]
        record(RECORDED, name, rounded(error(case, predictors)))
        print(name, flush=True)


def score(table: dict[str, Case]) -> None:
    peer, advantages = read(RECORDED), {}
    for name, case in table.items():
        _, d, n = case
        models, seconds = zip(*(timed_fit(X, y) for X, y in designs(*case)), strict=True)
        ours = error(case, [model.predict for model in models])
        advantages[name] = peer[name] / ours
        errors = f"peer {peer[name]:.1e}  ours {ours:.1e} {advantages[name]:8.2f}x"
        print(f"{name:20} d {d:2}  n {n:3}  {errors} {np.mean(seconds):5.1f} s", flush=True)
    print(summary(advantages))
    print(f"under {WEAK}:", " ".join(name for name, ratio in advantages.items() if ratio < WEAK) or "none")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--record", dest="run", action="store_const", const=record_peer, default=score)
    arguments = parser.parse_args()
    if table := functions(arguments.names):
        arguments.run(table)
