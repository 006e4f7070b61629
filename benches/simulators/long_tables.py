"""Score `rkhsmetamod.fit` on 4000 runs of each simulator, against the peer `networks`.

    python benches/simulators/long_tables.py [--record | --growth] [SIMULATOR ...]

An error is 1 - R² against the noise-free simulator, and an advantage is the peer's error over ours. `--record` fits
the peer instead, and writes its errors to `long_tables.json`. `--growth` fits 1000 to 100,000 runs; its `band` is the
share of noise-free values inside the 90% band from `predict(return_std=True)`.
"""

import argparse
import warnings
from dataclasses import replace

from cases import HERE, SEEN, fresh_points, prediction_error, read, record, rounded, share_inside, summary, timed_fit
from problems import Array, Function, Problem
from rivals import networks
from scipy.stats import norm

RECORDED = HERE / "long_tables.json"
RUNS = 4000
GROWTH = (1000, 4000, 20_000, 100_000)
SEED = 0


def held_out(problem: Problem) -> tuple[Array, Array]:
    return fresh_points(problem.function, len(problem.first), 10_000)


def error(problem: Problem, predict: Function) -> float:
    x, truth = held_out(problem)
    return prediction_error(predict(x), truth)


def record_peer(problems: dict[str, Problem]) -> None:
    warnings.simplefilter("ignore")
    for name, problem in problems.items():
        predict = networks(*problem.sample(SEED))
        record(RECORDED, name, rounded(error(problem, predict)))
        print(name, flush=True)


def score(problems: dict[str, Problem]) -> None:
    peer, advantages = read(RECORDED), {}
    for name, problem in problems.items():
        model, seconds = timed_fit(*problem.sample(SEED))
        ours = error(problem, model.predict)
        advantages[name] = peer[name] / ours
        print(f"{name:15} peer {peer[name]:.1e}  ours {ours:.1e} {advantages[name]:6.2f}x {seconds:6.1f} s", flush=True)
    print(summary(advantages))


def growth(problems: dict[str, Problem]) -> None:
    for name, problem in problems.items():
        x, truth = held_out(problem)
        for n in GROWTH:
            model, seconds = timed_fit(*replace(problem, n=n).sample(SEED))
            mean, std = model.predict(x, return_std=True)
            ours = prediction_error(mean, truth)
            reach = norm.ppf(0.95) * std
            band = share_inside(truth, mean - reach, mean + reach)
            print(f"{name:15} n {n:7,}  error {ours:.1e}  band {band:4.0%} {seconds:6.1f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulators", nargs="*")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--record", dest="run", action="store_const", const=record_peer, default=score)
    modes.add_argument("--growth", dest="run", action="store_const", const=growth)
    arguments = parser.parse_args()
    known = SEEN.problems(RUNS)
    arguments.run({name: known[name] for name in arguments.simulators or known})
