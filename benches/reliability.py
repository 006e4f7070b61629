"""Failure probabilities of the reliability functions of `uqtestfuns`, from 120 runs.

    python benches/reliability.py [--designs N] [--no-peer] [NAME ...]

Ours begin as a Latin hypercube of 30, and go on in suggested batches of 10. OpenTURNS's Gaussian process gets a Latin
hypercube of 120. A row gives the median and the largest relative error over the designs, and how many of our 90%
intervals hold the true probability.
"""

import argparse
from collections.abc import Callable

import numpy as np
import openturns as ot
import uqtestfuns
from numpy.typing import NDArray
from scipy import stats
from scipy.stats import qmc

import rkhsmetamod as rk

Array = NDArray[np.float64]
FIRST, BATCH, RUNS = 30, 10, 120
TRUTH_SAMPLING, PEER_SAMPLING = 22, 17  # log2 of the points
STARTING_SCALES = (1.0, 3.0, 10.0)  # of the peer's search, in standard deviations
FAMILIES = {
    "normal": stats.norm,
    "lognormal": lambda mean, deviation: stats.lognorm(deviation, scale=np.exp(mean)),
    "gumbel": stats.gumbel_r,
    "uniform": lambda low, high: stats.uniform(low, high - low),
}


def failure_probability(function: Callable[[Array], Array], laws: list, log2_points: int) -> float:
    """That of a negative value, by importance sampling from widened normal scores."""
    widening = 1 + 1 / len(laws)
    scores = widening * stats.norm.ppf(qmc.Sobol(len(laws), bits=64, rng=0).random_base2(log2_points))
    weights = np.prod(stats.norm.pdf(scores) / stats.norm.pdf(scores, scale=widening), axis=1)
    probabilities = stats.norm.cdf(scores.clip(-7, 7))
    x = np.column_stack([law.ppf(column) for law, column in zip(laws, probabilities.T, strict=True)])
    return float(np.mean(weights * (function(x) < 0)))


def ours(function: Callable[[Array], Array], laws: list, seed: int) -> rk.Estimate:
    X = rk.design(laws, FIRST, random_state=seed)
    while True:
        model = rk.fit(X, function(X), inputs=laws)
        if len(X) == RUNS:
            return model.exceedance(below=0).probability
        X = np.vstack([X, model.suggest(BATCH, below=0)])


def gaussian_process(function: Callable[[Array], Array], laws: list, seed: int) -> float:
    X = rk.design(laws, RUNS, random_state=seed)
    y = function(X)
    centre, spread, d = X.mean(0), X.std(0), len(laws)
    standardized = ot.Sample((X - centre) / spread), ot.Sample((y[:, None] - y.mean()) / y.std())
    results = []
    for scale in STARTING_SCALES:
        covariance = ot.MaternModel([scale] * d, 2.5)
        fitter = ot.GaussianProcessFitter(*standardized, covariance, ot.ConstantBasisFactory(d).build())
        fitter.setOptimizationBounds(ot.Interval([0.01] * d, [100.0] * d))
        fitter.run()
        results.append(fitter.getResult())
    regression = ot.GaussianProcessRegression(max(results, key=lambda result: result.getOptimalLogLikelihood()))
    regression.run()
    model = regression.getResult().getMetaModel()
    return failure_probability(
        lambda x: y.mean() + y.std() * np.ravel(model((x - centre) / spread)), laws, PEER_SAMPLING
    )


def errors(values: list[float], truth: float) -> str:
    relative = np.abs(np.array(values) / truth - 1)
    return f"{np.median(relative):.1%}, {relative.max():.1%}"


def row(name: str, designs: int, with_peer: bool) -> str:
    problem = uqtestfuns.create(name)
    laws = [FAMILIES[own.distribution](*own.parameters) for own in problem.prob_input.marginals]
    truth = failure_probability(problem, laws, TRUTH_SAMPLING)
    found = [ours(problem, laws, seed) for seed in range(designs)]
    covered = sum(own.lower <= truth <= own.upper for own in found)
    width = np.median([(own.upper - own.lower) / 2 / truth for own in found])
    peer = errors([gaussian_process(problem, laws, seed) for seed in range(designs)], truth) if with_peer else ""
    cells = [name, len(laws), f"{truth:.2e}", errors([own.value for own in found], truth)]
    return "| " + " | ".join(map(str, [*cells, f"{covered} of {designs}, ±{width:.0%}", peer])) + " |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--designs", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    ot.Log.Show(ot.Log.NONE)
    print("| function | inputs | probability | our error | in the interval | OpenTURNS's error |\n" + "|---" * 6 + "|")
    for name in arguments.names or uqtestfuns.list_functions(tag="reliability", tabulate=False):
        print(row(name, arguments.designs, not arguments.no_peer), flush=True)
