"""Record the simulators' true indices and the five peers' errors, which `score.py` reads.

    python benches/simulators/record.py [--unseen] [SIMULATOR ...]

A peer's entry has one [first-order error, total error, prediction error, CPU seconds] a design. Run it on one thread.
The search of `chaos` stops on CPU time, so its errors can depend on the machine.
"""

import argparse
import time
import warnings

import numpy as np
from cases import BUDGETS, SEEN, UNSEEN, Suite, record, rounded
from problems import SEEDS, Array, Function, Problem, qmc_indices
from rivals import RIVALS

TRUTH_SAMPLING = 17  # log2 of the points for a simulator's indices
PEER_SAMPLING = 12  # and for a peer's


def sampled_indices(function: Function, d: int, log2_n: int = PEER_SAMPLING) -> Array:
    return np.array(qmc_indices(function, d, log2_n))


def peers_errors(problem: Problem) -> dict[str, list[list[float]]]:
    d, rows = len(problem.first), {peer: [] for peer in RIVALS}
    # The simulator's own indices on the same points cancel the sampling error of a peer's.
    correction = np.array([problem.first, problem.total]) - sampled_indices(problem.function, d)
    for seed in SEEDS:
        X, y = problem.sample(seed)
        for peer, fit in RIVALS.items():
            start = time.process_time()
            predict = fit(X, y)
            seconds = time.process_time() - start
            first, total = sampled_indices(predict, d) + correction
            errors = problem.errors(first, total, predict)
            rows[peer].append([rounded(value) for value in (*errors.values(), seconds)])
    return rows


def record_suite(suite: Suite, names: list[str]) -> None:
    known = {model.__name__: (model, d) for model, (d, _) in suite.models.items()}
    for name in names or known:
        record(suite.truth, name, sampled_indices(*known[name], TRUTH_SAMPLING).round(5).tolist())
    cases = suite.cases()
    for case in (f"{name}-{n}" for name in names or known for n in BUDGETS):
        record(suite.rivals, case, peers_errors(cases[case]))
        print(case, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulators", nargs="*")
    parser.add_argument("--unseen", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    record_suite(UNSEEN if arguments.unseen else SEEN, arguments.simulators)
