"""Each simulator at each budget, as a `Problem` of ../accuracy, and what the scripts that score them share."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from models import MODELS
from more_models import MORE_MODELS
from scipy.stats import qmc

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "accuracy"))  # last, as it has a `score.py` too
from problems import Array, Function, Problem  # noqa: E402

BUDGETS = (100, 400)
LEAST_ERROR = 1e-6  # smaller errors of prediction count as equal


@dataclass(frozen=True)
class Suite:
    """Simulators, the file of their first-order and total indices, and the file of the peers' errors."""

    models: dict[Function, tuple[int, float]]
    truth: Path
    rivals: Path

    def problems(self, n: int) -> dict[str, Problem]:
        """Each simulator at `n` runs, by its name."""
        indices, found = read(self.truth), {}
        for model, (d, noise) in self.models.items():
            sigma = noise * model(qmc.Sobol(d, rng=1).random_base2(12)).std() if noise else 0.0
            found[model.__name__] = Problem(model, *np.array(indices[model.__name__]), n, sigma)
        return found

    def cases(self) -> dict[str, Problem]:
        """Each simulator at each budget, by names such as `lake-100`."""
        problems = {n: self.problems(n) for n in BUDGETS}
        return {f"{model.__name__}-{n}": problems[n][model.__name__] for model in self.models for n in BUDGETS}


SEEN = Suite(MODELS, HERE / "truth.json", HERE / "rivals.json")
UNSEEN = Suite(MORE_MODELS, HERE / "more_truth.json", HERE / "more_rivals.json")


def read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text())


def record(path: Path, name: str, value: object) -> None:
    """Set one entry of a JSON file that has an entry a line."""
    entries = read(path) if path.exists() else {}
    entries[name] = value
    lines = [f' "{key}": {json.dumps(entry)}' for key, entry in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def geometric_mean(values: Array | list[float], axis: int = 0) -> Array:
    return np.exp(np.log(values).mean(axis))


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """The result of a call, and its wall time."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def timed_fit(X: Array, y: Array, **options: Any) -> tuple[Any, float]:
    """Our model of a function on the unit cube, and the seconds it took."""
    import rkhsmetamod as rk  # here, so that recording the peers needs no build

    return timed(rk.fit, X, y, inputs=(0.0, 1.0), **options)


def fresh_points(function: Function, d: int, count: int) -> tuple[Array, Array]:
    """Points that no design holds, and the function's values there."""
    x = np.random.default_rng(12345).random((count, d))
    return x, function(x)


def prediction_error(predicted: Array, truth: Array) -> float:
    """1 - R², or `LEAST_ERROR` if that is more. NaN stays NaN."""
    return float(np.maximum(np.mean((predicted - truth) ** 2) / truth.var(), LEAST_ERROR))


def share_inside(values: Array, lower: Array, upper: Array) -> float:
    return float(np.mean((lower <= values) & (values <= upper)))


def summary(advantages: dict[str, float]) -> str:
    least = min(advantages, key=advantages.get)
    return f"geometric mean {geometric_mean(list(advantages.values())):.2f}x, least {advantages[least]:.2f}x ({least})"
