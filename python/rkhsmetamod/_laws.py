"""Reads the `inputs` argument into one law for each column, in the form that the core takes."""

import math
import numbers
from collections.abc import Collection, Mapping, Sequence, Set, Sized
from typing import Any

import numpy as np

from ._columns import label
from ._containers import check_distinct_names
from ._distributions import describe, is_distribution, tabulate
from ._extras import require

# None is the observed law. A categorical one has "levels", which may still be unknown.
type Law = dict[str, Any] | None


def is_salib_problem(inputs: Any) -> bool:
    return isinstance(inputs, Mapping) and "bounds" in inputs and ("num_vars" in inputs or "names" in inputs)


def salib_names(problem: Mapping[str, Any]) -> list[str] | None:
    entries = _salib_entries(problem, "names")
    if entries is None:
        return None
    names = [str(name) for name in entries]
    check_distinct_names(names, "the SALib problem")
    return names


def salib_groups(problem: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[str]] | None:
    entries = _salib_entries(problem, "groups")
    if entries is None:
        return None
    members = salib_names(problem) or names
    if len(members) != len(entries):
        raise ValueError(f"inputs has {len(entries)} laws, but X has {len(names)} columns")
    groups: dict[str, list[str]] = {}
    for name, group in zip(members, entries, strict=True):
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
        kinds = _salib_entries(inputs, "dists") or ["unif"] * len(inputs["bounds"])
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
    if is_distribution(law):
        return tabulate(law, name)
    raise TypeError(
        f"inputs gives column {name!r} the law {describe(law)}, but a law is (low, high), a scipy.stats distribution "
        'of one variable, "categorical", a mapping from levels to probabilities, or None for the observed distribution'
    )


def read_known_law(declared: Any, name: str) -> dict[str, Any]:
    """A law that needs no table."""
    law = read_law(declared, name)
    if law is None or law.get("levels", ()) is None:
        raise ValueError(f"inputs must give {name!r} bounds, a distribution, or a mapping from levels to probabilities")
    return law


def _is_bounds(law: Any) -> bool:
    sized = isinstance(law, list | tuple) or (isinstance(law, np.ndarray) and law.ndim == 1)
    return sized and len(law) == 2 and all(isinstance(end, numbers.Real) for end in law)


def _salib_entries(problem: Mapping[str, Any], key: str) -> list[Any] | None:
    """An optional list with an entry for each variable. SALib takes an empty one as absent."""
    entries = problem.get(key)
    if entries is None or (isinstance(entries, Sized) and len(entries) == 0):
        return None
    if isinstance(entries, str | Mapping | Set) or not isinstance(entries, Collection):
        raise TypeError(f"the SALib problem's {key!r} must list an entry for each variable, but is {entries!r}")
    if len(entries) != len(problem["bounds"]):
        raise ValueError(
            f"the SALib problem has {len(entries)} entries in {key!r}, but {len(problem['bounds'])} in 'bounds'; "
            "give one for each variable"
        )
    return list(entries)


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
