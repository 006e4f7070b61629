"""Further kinds of function on the unit cube: formulas, ridges, branches, oscillations, high orders.

`python more_problems.py` computes their indices by pick-freeze, runs every peer on them, and adds
both to `truth.json` and `peers.json`.
"""

import json
import warnings
from pathlib import Path

import numpy as np
from peers import PEERS
from problems import SEEDS, Array, Function, Problem, columns, qmc_indices, tabulated


def piston(x: Array) -> Array:
    mass, area, volume, spring, pressure, ambient, gas = columns(
        x, [30, 0.005, 0.002, 1000, 90000, 290, 340], [60, 0.02, 0.01, 5000, 110000, 296, 360]
    )
    force = pressure * area + 19.62 * mass - spring * volume / area
    work = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def circuit(x: Array) -> Array:
    """The midpoint voltage of a transformerless push-pull circuit."""
    b1, b2, feedback, c1, c2, gain = columns(x, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300])
    load = gain * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / c1) / (load + feedback)


def ridge(x: Array) -> Array:
    """A soft step across an oblique direction."""
    return np.tanh(3 * (x - 0.5) @ np.array([1.0, -0.8, 0.6, 0.4, -0.2, 0.0]))


def branches(x: Array) -> Array:
    """The weakest of three failure modes."""
    z = x.T
    return np.minimum.reduce(
        [1 + z[0] - 0.8 * z[1], 0.5 + 1.5 * z[2] * z[0] + 0.3 * z[3], 1.6 - z[3] ** 2 - 0.4 * z[4]]
    )


def oscillator(x: Array) -> Array:
    """The displacement of a damped spring after a few periods."""
    mass, spring, damping, start, time = columns(x, [0.8, 20, 0.1, 0.5, 1.0], [1.2, 40, 1.0, 1.5, 2.0])
    return start * np.exp(-damping * time / (2 * mass)) * np.cos(np.sqrt(spring / mass) * time)


def peak(x: Array) -> Array:
    """Genz's product peak, in which every order counts."""
    width, centre = np.array([4.0, 3.5, 3.0, 2.5, 2.0, 1.5]), np.array([0.3, 0.6, 0.45, 0.7, 0.2, 0.55])
    return np.prod(1 / (1 + (width * (x - centre)) ** 2), axis=1)


def corner(x: Array) -> Array:
    """Genz's corner peak: a skewed response."""
    return (1 + x @ np.linspace(0.5, 0.05, 8)) ** -5.0


def diffuse(x: Array) -> Array:
    """Fifteen inputs that all matter a little, with many pairs."""
    z = 3 * (x - 0.5)
    rng = np.random.default_rng(7)
    linear, sine, cosine = rng.random((3, 15)) * np.linspace(0.1, 1.2, 15)
    return z @ linear + np.sin(z) @ sine + np.cos(z) @ cosine + ((z @ rng.normal(0, 0.1, (15, 15))) * z).sum(1)


# function, inputs, rows, noise
SETTINGS: list[tuple[Function, int, int, float]] = [
    (piston, 7, 100, 0.0),
    (circuit, 6, 150, 0.05),
    (ridge, 6, 200, 0.0),
    (branches, 5, 250, 0.0),
    (oscillator, 5, 300, 0.0),
    (peak, 6, 200, 0.0),
    (corner, 8, 150, 0.0),
    (diffuse, 15, 400, 0.3),
]


def more_problems() -> dict[str, Problem]:
    return {function.__name__: tabulated(function, n, sigma) for function, _, n, sigma in SETTINGS}


def record(file: str, name: str, value: object) -> None:
    path = Path(__file__).with_name(file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {name: value}, indent=1) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for function, d, _, _ in SETTINGS:
        record("truth.json", function.__name__, np.round(qmc_indices(function, d, 20), 7).clip(0).tolist())
    for name, problem in more_problems().items():
        medians = {}
        for peer in ("openturns_lars", "sklearn_gp", "pybass") + (() if problem.sigma else ("egobox_gp",)):
            runs = [problem.errors(*PEERS[peer](*problem.sample(seed))) for seed in SEEDS]
            medians[peer] = {key: float(f"{np.median([run[key] for run in runs]):.3g}") for key in runs[0]}
            print(name, peer, medians[peer], flush=True)
        record("peers.json", name, medians)
