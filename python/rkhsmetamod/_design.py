"""Space-filling designs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import Floats, count
from ._columns import Column
from ._distributions import choose, describe, quantiles_at
from ._encoding import decode, encode
from ._extras import require
from ._jobs import Job
from ._laws import declarations, is_salib_problem, read_known_law, salib_names
from ._tables import read_inputs

# Beyond this many values, improving a Latin hypercube takes long and gains little.
MAX_OPTIMISED = 5000


def design(inputs: Any, n: int, *, existing: Any = None, random_state: int = 0) -> Any:
    """A Latin hypercube of `n` runs under the given laws, chosen for low discrepancy.

    Args:
        inputs: As in `fit`, with a law for every column: a sequence, a mapping by name, or a SALib problem.
            A category needs its levels' probabilities.
        existing: The inputs of runs that are already made. The `n` new ones then fill their gaps.

    Returns:
        For a mapping by name, a dictionary of columns, which `fit` and `pandas.DataFrame` take. Otherwise an array.
    """
    if is_salib_problem(inputs):
        names = salib_names(inputs) or [f"x{column + 1}" for column in range(len(inputs["bounds"]))]
    elif isinstance(inputs, Mapping) and inputs:
        names = [str(name) for name in inputs]
    elif isinstance(inputs, list | tuple | np.ndarray) and len(inputs) and not np.isscalar(inputs[0]):
        names = [f"x{column + 1}" for column in range(len(inputs))]
    else:
        raise TypeError(f"inputs must give a law for each column, as in [(0, 1)] * 3, but is {inputs!r}")
    declared = declarations(inputs, names)
    size, seed = count("n", n), count("random_state", random_state)
    if existing is None:
        columns = _hypercube(names, declared, size, seed)
    else:
        columns = _extension(names, declared, existing, size, seed)
    return as_design(names, columns, isinstance(inputs, Mapping) and not is_salib_problem(inputs))


def as_design(names: Sequence[str], columns: list[Column], by_name: bool) -> Any:
    return dict(zip(names, columns, strict=True)) if by_name else np.column_stack(columns)


def _hypercube(names: list[str], declared: list[Any], n: int, seed: int) -> list[Column]:
    method = "random-cd" if 2 < n <= MAX_OPTIMISED / len(names) and len(names) > 1 else None
    sampler = require("scipy.stats.qmc").LatinHypercube(len(names), optimization=method, rng=seed)
    return list(map(_quantiles, declared, names, sampler.random(n).T, strict=True))


def _extension(names: list[str], declared: list[Any], existing: Any, n: int, seed: int) -> list[Column]:
    laws = list(map(read_known_law, declared, names, strict=True))
    rows = encode(read_inputs(existing, "existing", names), names, [law.get("levels") for law in laws])
    with Job("design") as job:
        new = _core.extend_design(list(zip(names, laws, strict=True)), rows, n, seed, job)
    return decode(new, [list(own) if "levels" in law else None for own, law in zip(declared, laws, strict=True)])


def _quantiles(declared: Any, name: str, probabilities: Floats) -> Column:
    law = read_known_law(declared, name)
    if "levels" in law:
        levels: Column = np.array(list(declared), dtype=object)
        return levels[choose(law["probabilities"], probabilities)]
    if "low" in law and not law["low"] < law["high"]:
        raise ValueError(f"inputs gives {name!r} the bounds {declared}; need low < high")
    values = (
        law["low"] + probabilities * (law["high"] - law["low"])
        if "low" in law
        else quantiles_at(declared, law, probabilities)
    )
    if not np.isfinite(values).all():
        raise ValueError(
            f"the law of {name!r}, {describe(declared)}, has quantiles that are not finite; check its parameters"
        )
    return np.asarray(values, dtype=float)
