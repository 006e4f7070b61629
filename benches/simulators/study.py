"""Score the calls that follow a fit, on the simulators.

    python benches/simulators/study.py {intervals,suggestions,seconds} [--unseen] [--designs N]

`intervals`: at 100 runs, how often the 90% intervals of the mean, the 95% quantile and the probability of passing that
quantile hold the true values. `suggestions`: the prediction error of a Latin hypercube of 400 runs, over that of 100
runs and three suggested batches of 100. `seconds`: each call's time over the fit's, at 400 runs of 10 inputs.
"""

import argparse

import numpy as np
from cases import SEEN, UNSEEN, fresh_points, geometric_mean, prediction_error, share_inside, summary, timed, timed_fit
from problems import Array, Problem
from scipy.stats import qmc
from score import covered

import rkhsmetamod as rk

TRUTH_SAMPLING = 17  # log2 of the points
TAIL = 0.05
BATCH = 100


def noisy_runs(problem: Problem, X: Array, rng: np.random.Generator) -> Array:
    return problem.function(X) + problem.sigma * rng.standard_normal(len(X))


def hypercube(problem: Problem, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    X = qmc.LatinHypercube(len(problem.first), rng=rng).random(n)
    return X, noisy_runs(problem, X, rng)


def intervals(problems: dict[str, Problem], designs: int) -> None:
    labels = ("mean", "std", "95% quantile", "5% probability")
    rows = []
    for name, problem in problems.items():
        values = problem.function(qmc.Sobol(len(problem.first), rng=0).random_base2(TRUTH_SAMPLING))
        limit = np.quantile(values, 1 - TAIL)
        truth = np.array([values.mean(), values.std(), limit, np.mean(values > limit)])
        hits = []
        for seed in range(designs):
            model, _ = timed_fit(*hypercube(problem, BATCH, np.random.default_rng(seed)))
            found = model.distribution()
            estimates = [found.mean, found.std, found.quantile(1 - TAIL), model.exceedance(above=limit).probability]
            hits.append([own.lower <= true <= own.upper for own, true in zip(estimates, truth, strict=True)])
        rows.append(np.mean(hits, axis=0))
        print(f"{name:20}", *(f"{share:5.0%}" for share in rows[-1]), flush=True)
    print(", ".join(f"{label} {share:.0%}" for label, share in zip(labels, np.mean(rows, axis=0), strict=True)))


def suggested(problem: Problem, rng: np.random.Generator) -> rk.MetaModel:
    X, y = hypercube(problem, BATCH, rng)
    for _ in range(3):
        new = timed_fit(X, y)[0].suggest(BATCH)
        X, y = np.vstack([X, new]), np.append(y, noisy_runs(problem, new, rng))
    return timed_fit(X, y)[0]


def suggestions(problems: dict[str, Problem], designs: int) -> None:
    gains, rows = {}, []
    for name, problem in problems.items():
        points, truth = fresh_points(problem.function, len(problem.first), 20_000)
        noise = problem.sigma**2 / truth.var()
        ratios, checks = [], []
        for rng in map(np.random.default_rng, range(designs)):
            chosen = suggested(problem, rng)
            plain, _ = timed_fit(*hypercube(problem, 4 * BATCH, rng))
            error = prediction_error(chosen.predict(points), truth)
            ratios.append(prediction_error(plain.predict(points), truth) / error)
            optimism = (error + noise) / (1 + noise) / (1 - chosen.q2)
            band = share_inside(
                truth + problem.sigma * rng.standard_normal(len(truth)), *chosen.predict_interval(points)
            )
            checks.append([optimism, covered(problem, chosen.sobol()), band])
        gains[name] = geometric_mean(ratios)
        rows += checks
        print(f"{name:20} {gains[name]:5.2f}x", honesty(checks), flush=True)
    print(summary(gains), honesty(rows), sep="; ")


def honesty(checks: list[list[float]]) -> str:
    optimism, indices, band = np.transpose(checks)
    spread = f"{optimism.min():.2f} to {optimism.max():.2f}"
    return f"true/implied {np.median(optimism):.2f} ({spread}), covered {indices.mean():.0%}, band {band.mean():.0%}"


def seconds(problems: dict[str, Problem], _: int) -> None:
    """Simulators with fewer inputs get idle ones, and a formula stands for the models that fit fastest."""
    functions = {name: (own.function, len(own.first)) for name, own in problems.items() if len(own.first) <= 10}
    functions["formula"] = (lambda x: np.exp(x[:, :5].sum(1) / 3) + x[:, 5:].sum(1), 10)
    X, new = qmc.LatinHypercube(10, rng=0).random(400), np.random.default_rng(0).random((1000, 10))
    shares = {}
    for function, d in functions.values():
        model, fit_seconds = timed_fit(X, function(X[:, :d]))
        for call, taken in call_seconds(model, X, new).items():
            shares.setdefault(call, []).append([taken, taken / fit_seconds])
        shares.setdefault("fit", []).append([fit_seconds, 1])
    print("| call | median ms | largest share of the fit |\n|---|---|---|")
    for call, rows in shares.items():
        taken, share = np.transpose(rows)
        print(f"| {call} | {1e3 * np.median(taken):.0f} | {share.max():.2f} |")


def call_seconds(model: rk.MetaModel, X: Array, new: Array) -> dict[str, float]:
    found = model.distribution()
    limit = found.quantile(1e-6).value
    event = model.exceedance(above=found.quantile(0.99).value)
    calls = {
        "`draws`, 100 at 1000 rows": lambda: model.draws(new, 100),
        "`gradient`, 1000 rows": lambda: model.gradient(new),
        "`distribution`": model.distribution,
        "`quantile(1e-6)`": lambda: found.quantile(1e-6),
        "`exceedance` at 1e-6": lambda: model.exceedance(below=limit),
        "an event's `sobol`": event.sobol,
        "`with_inputs`": lambda: model.with_inputs((0.25, 0.75)),
        "`suggest(100)`": lambda: model.suggest(100),
        "`suggest(10)` at 1e-6": lambda: model.suggest(10, below=limit),
        "`design(existing=)`, 100 more": lambda: rk.design([(0, 1)] * 10, 100, existing=X),
    }
    return {name: timed(call)[1] for name, call in calls.items()}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (intervals, suggestions, seconds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--designs", type=int)
    arguments = parser.parse_args()
    designs = arguments.designs or (10 if arguments.part == "intervals" else 3)
    parts[arguments.part]((UNSEEN if arguments.unseen else SEEN).problems(BATCH), designs)
