"""Space-filling designs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._arguments import Floats, count
from ._columns import Column
from ._distributions import choose, describe, quantiles_at
from ._extras import require
from ._laws import declarations, is_salib_problem, read_law, salib_names

# Beyond this many values, improving a Latin hypercube takes long and gains little.
MAX_OPTIMISED = 5000


def design(inputs: Any, n: int, *, random_state: int = 0) -> Any:
    """A Latin hypercube of `n` runs under the given laws, chosen for low discrepancy.

    Args:
        inputs: As in `fit`, with a law for every column: a sequence, a mapping by name, or a SALib problem.
            A category needs its levels' probabilities.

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
    method = "random-cd" if 2 < count("n", n) <= MAX_OPTIMISED / len(names) and len(names) > 1 else None
    sampler = require("scipy.stats.qmc").LatinHypercube(
        len(names), optimization=method, rng=count("random_state", random_state)
    )
    values = map(_quantiles, declarations(inputs, names), names, sampler.random(n).T, strict=True)
    columns = dict(zip(names, values, strict=True))
    return (
        columns
        if isinstance(inputs, Mapping) and not is_salib_problem(inputs)
        else np.column_stack([*columns.values()])
    )


def _quantiles(declared: Any, name: str, probabilities: Floats) -> Column:
    law = read_law(declared, name)
    if law is None or law.get("levels", ()) is None:
        raise ValueError(f"inputs must give {name!r} bounds, a distribution, or a mapping from levels to probabilities")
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
