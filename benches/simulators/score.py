"""Score `rkhsmetamod.fit` on mechanistic simulators, against the best of five peers on each case and measure.

    python benches/simulators/score.py [--race] [--quick] [--unseen] [CASE ...]

An advantage is the best peer's error over ours, each a geometric mean over three designs, so above 1 is better.
`covered` is the share of true indices above 0.01 inside their 90% intervals, `band` the share of new runs inside the
90% prediction interval, and `true/implied` the true error over 1 - Q². A case has a name such as `lake-100`.

`--race` also times, in this run and on the first design, trying all five peers. `--quick` fits with `effort="quick"`.
`--unseen` takes the simulators of `more_models.py`.
"""

import argparse
import warnings
from typing import Any

import numpy as np
from cases import LEAST_ERROR, SEEN, UNSEEN, geometric_mean, read, share_inside, timed, timed_fit
from problems import SEEDS, Array, Problem
from rivals import RIVALS

Record = dict[str, list[list[float]]]  # peer -> a row of errors for each design
MEASURES = ("first", "total", "prediction")
MAX_ADVANTAGE = 10.0  # so that no one case carries the mean
LEVEL = 0.9


def advantages(problem: Problem, ours: Array, peers: Record) -> Array:
    """`ours` has a row of errors for each design. Errors under the limit that noise sets count as equal."""
    floors = [max(2e-3, problem.noise_limit(indices)) for indices in (problem.first, problem.total)] + [LEAST_ERROR]
    theirs = np.array(list(peers.values()))[..., : len(MEASURES)]
    best = geometric_mean(np.maximum(theirs, floors), axis=1).min(0)
    return np.minimum(MAX_ADVANTAGE, best / geometric_mean(np.maximum(ours, floors)))


def covered(problem: Problem, indices: Any) -> float:
    truth = np.r_[problem.first, problem.total]
    large = truth > 0.01
    low, high = np.r_[indices.first_interval, indices.total_interval][large].T
    return share_inside(truth[large], low - 1e-3, high + 1e-3)  # the truth is itself sampled


def one_design(problem: Problem, seed: int, options: dict[str, str]) -> dict[str, Any]:
    model, fit_seconds = timed_fit(*problem.sample(seed), **options)
    indices, sobol_seconds = timed(model.sobol, level=LEVEL)
    errors = problem.errors(indices.first, indices.total, model.predict)

    new = np.random.default_rng(1).random((2000, len(problem.first)))
    clean = problem.function(new)
    runs = clean + problem.sigma * np.random.default_rng(2).standard_normal(len(new))
    noise = problem.sigma**2 / clean.var()
    return {
        "errors": [errors[measure] for measure in MEASURES],
        "seconds": fit_seconds + sobol_seconds,
        "covered": covered(problem, indices),
        "band": share_inside(runs, *model.predict_interval(new, level=LEVEL)),
        "optimism": (errors["prediction"] + noise) / (1 + noise) / max(1 - model.q2, 1e-9),
    }


def peers_seconds(problem: Problem) -> float:
    X, y = problem.sample(SEEDS[0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return sum(timed(fit, X, y)[1] for fit in RIVALS.values())


def stack(rows: list[dict[str, Any]]) -> dict[str, Array]:
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def describe(case: dict[str, Array]) -> str:
    ratios = " ".join(f"{key} {ratio:5.2f}x" for key, ratio in zip(MEASURES, case["advantages"], strict=True))
    return (
        f"{ratios} ({geometric_mean(case['errors'])[2]:.1e}) covered {case['covered'].mean():4.0%} "
        f"band {case['band'].mean():4.0%} true/implied {geometric_mean(case['optimism']):4.1f}  "
        f"{case['seconds'].mean():.1f} s"
    )


def score(
    problems: dict[str, Problem], recorded: dict[str, Record], race: bool = False, **options: str
) -> dict[str, float]:
    """Print a row a case, and return the figures of the whole. `options` go to `fit`."""
    rows = []
    for name, problem in problems.items():
        case = stack([one_design(problem, seed, options) for seed in SEEDS])
        case["advantages"] = advantages(problem, case["errors"], recorded[name])
        if race:
            case["speed"] = peers_seconds(problem) / case["seconds"][0]
        rows.append(case)
        print(f"{name:20}", describe(case), flush=True)
    whole = stack(rows)
    figures = dict(zip(MEASURES, geometric_mean(whole["advantages"]), strict=True)) | {
        "worst prediction": whole["advantages"][:, 2].min(),
        "covered": whole["covered"].mean(),
        "least covered": whole["covered"].mean(1).min(),
        "band": whole["band"].mean(),
        "median true/implied": np.median(whole["optimism"]),
        "share over 3": np.mean(whole["optimism"] > 3),
    }
    if race:
        figures["speed"] = geometric_mean(whole["speed"])
    print(", ".join(f"{key} {value:.2f}" for key, value in figures.items()))
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*")
    for flag in ("--race", "--quick", "--unseen"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    suite = UNSEEN if arguments.unseen else SEEN
    known = suite.cases()
    chosen = {name: known[name] for name in arguments.cases or known}
    options = {"effort": "quick"} if arguments.quick else {}
    score(chosen, read(suite.rivals), arguments.race, **options)
