"""Reads the `inputs` argument into one law for each column, in the form that the core takes."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._extras import require
from ._tables import label

# None is the observed law. A categorical one has "levels", which may still be unknown.
Law: TypeAlias = dict[str, Any] | None

# A discrete law with more values than this is tabulated as a continuous one.
MAX_DISCRETE_VALUES = 100_000


def is_salib_problem(inputs: Any) -> bool:
    return isinstance(inputs, Mapping) and "bounds" in inputs and ("num_vars" in inputs or "names" in inputs)


def salib_names(problem: Mapping[str, Any]) -> list[str] | None:
    return [str(name) for name in problem["names"]] if "names" in problem else None


def salib_groups(problem: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[str]] | None:
    if problem.get("groups") is None:
        return None
    groups: dict[str, list[str]] = {}
    for name, group in zip(salib_names(problem) or names, problem["groups"], strict=True):
        groups.setdefault(str(group), []).append(name)
    return groups


def column_position(key: Any, names: Sequence[str], argument: str) -> int:
    """The column that a name, or else a 0-based position, refers to. Names that are numbers rule positions out."""
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, numbers.Integral) and 0 <= int(key) < len(names) and not any(map(str.isdecimal, names)):
        return int(key)
    raise ValueError(f"{argument} refers to {key!r}, which is not among {list(names)}")


def declarations(inputs: Any, names: Sequence[str]) -> list[Any]:
    """What `inputs` says of each column, with SALib's laws as bounds or SciPy distributions."""
    if is_salib_problem(inputs):
        kinds = inputs.get("dists")
        kinds = ["unif"] * len(inputs["bounds"]) if kinds is None else kinds
        laws = [_salib_law(kind, bounds) for kind, bounds in zip(kinds, inputs["bounds"], strict=True)]
        named = salib_names(inputs)
        inputs = laws if named is None else dict(zip(named, laws, strict=True))
    if isinstance(inputs, Mapping):
        given = {column_position(key, names, "inputs"): law for key, law in inputs.items()}
        return [given.get(column) for column in range(len(names))]
    if _is_bounds(inputs) or not isinstance(inputs, list | tuple | np.ndarray):
        return [inputs] * len(names)
    if len(inputs) == 2 != len(names) and all(np.shape(ends) == (len(names),) for ends in inputs):
        return list(zip(*inputs, strict=True))
    if len(inputs) != len(names):
        raise ValueError(f"inputs has {len(inputs)} laws, but X has {len(names)} columns")
    return list(inputs)


def read_law(law: Any, name: str) -> Law:
    if law is None:
        return None
    if isinstance(law, str) and law == "categorical":
        return {"levels": None, "probabilities": None}
    if isinstance(law, Mapping) and all(isinstance(share, numbers.Real) for share in law.values()):
        return {"levels": [str(label(level)) for level in law], "probabilities": [float(p) for p in law.values()]}
    if _is_bounds(law):
        return {"low": float(law[0]), "high": float(law[1])}
    if hasattr(law, "ppf") or hasattr(law, "icdf"):
        return _scipy_law(law, name)
    raise TypeError(
        f"inputs gives column {name!r} the law {law!r}, but a law is (low, high), a scipy.stats distribution, "
        '"categorical", a mapping from levels to probabilities, or None for the observed distribution'
    )


def quantile_function(distribution: Any) -> Any:
    return distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf


def _is_bounds(law: Any) -> bool:
    sized = isinstance(law, list | tuple) or (isinstance(law, np.ndarray) and law.ndim == 1)
    return sized and len(law) == 2 and all(isinstance(end, numbers.Real) for end in law)


def _scipy_law(law: Any, name: str) -> Law:
    if np.ndim(quantile_function(law)(0.5)):
        raise ValueError(f"inputs gives column {name!r} a distribution with array parameters; give one for each column")
    quantiles = np.asarray(quantile_function(law)(_core.quantile_levels()), dtype=float)
    family = getattr(law, "dist", law)
    if hasattr(law, "pmf") and law.pmf(quantiles[len(quantiles) // 2]) > 0:
        if hasattr(family, "xk"):
            return {"values": (family.xk + law.support()[0] - family.xk[0]).tolist(), "probabilities": list(family.pk)}
        if quantiles[-2] - quantiles[1] < MAX_DISCRETE_VALUES:
            values = np.arange(quantiles[1], quantiles[-2] + 0.5)
            return {"values": values.tolist(), "probabilities": law.pmf(values).tolist()}
    if getattr(family, "name", None) == "uniform":
        return {"low": quantiles[0], "high": quantiles[-1]}
    # Numerical inversion can step back by round-off.
    return {"quantiles": np.maximum.accumulate(quantiles).tolist()}


def _salib_law(kind: str, bounds: Sequence[float]) -> Any:
    if kind == "unif":
        return tuple(bounds)
    stats = require("scipy.stats")
    match kind, list(bounds):
        case "logunif", [low, high]:
            return stats.loguniform(low, high)
        case "norm", [mean, deviation]:
            return stats.norm(mean, deviation)
        case "lognorm", [mean, deviation]:
            return stats.lognorm(deviation, scale=math.exp(mean))
        case "truncnorm", [low, high, mean, deviation]:
            return stats.truncnorm((low - mean) / deviation, (high - mean) / deviation, mean, deviation)
        case "triang", [low, high, peak]:
            return stats.triang(peak, low, high - low)
        case "triang", [high, peak]:
            return stats.triang(peak, 0, high)
        case "weibull", [shape, scale, *location]:
            return stats.weibull_min(shape, location[0] if location else 0, scale)
    raise ValueError(
        f"inputs has the SALib law {kind!r} with bounds {list(bounds)}, which is not one that SALib defines"
    )
