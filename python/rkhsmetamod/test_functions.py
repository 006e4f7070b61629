"""The usual test functions of sensitivity analysis, with their exact indices."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arguments import Floats, frozen
from ._tables import read_inputs

__all__ = ["KnownFunction", "borehole", "g_function", "ishigami"]


@dataclass(frozen=True, eq=False, repr=False)
class KnownFunction:
    """Call it on a table with one row a run.

    Attributes:
        inputs: Each input's bounds, as `fit` and `design` take them.
        first: The first-order indices under independent uniform inputs.
        total: The total indices.
    """

    name: str
    inputs: Mapping[str, tuple[float, float]]
    first: Floats
    total: Floats
    _formula: Callable[..., Any]

    def __call__(self, X: Any) -> Floats:
        columns = read_inputs(X, "X", list(self.inputs)).numbers("pass numbers").T
        if len(columns) != len(self.inputs):
            raise ValueError(f"X has {len(columns)} columns, but {self.name} takes {len(self.inputs)}")
        return np.asarray(self._formula(*columns))

    def __repr__(self) -> str:
        return f"KnownFunction({self.name}, {len(self.inputs)} inputs)"


def g_function(coefficients: Sequence[float] = (0.2, 0.6, 0.8, 100, 100)) -> KnownFunction:
    """Sobol's Π (|4x − 2| + c) / (1 + c) on the unit cube. A small c makes an input matter."""
    c = np.array(coefficients, dtype=float)
    if c.ndim != 1 or not len(c) or not np.all((c >= 0) & np.isfinite(c)):
        raise ValueError(f"coefficients must be finite and not negative, but are {coefficients}")
    parts = 1 / (3 * (1 + c) ** 2)
    variance = np.expm1(np.log1p(parts).sum())
    first, total = frozen([parts / variance, parts / (1 + parts) * (1 + variance) / variance])
    return KnownFunction(
        "g-function", {f"x{k + 1}": (0.0, 1.0) for k in range(len(c))}, first, total, functools.partial(_g, c)
    )


def ishigami(a: float = 7.0, b: float = 0.1) -> KnownFunction:
    """sin x1 + a sin² x2 + b x3⁴ sin x1 on [−π, π]³, in which x3 acts only through an interaction."""
    alone, second, together = (1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 8 * b**2 * np.pi**8 / 225
    first, total = frozen(
        np.array([[alone, second, 0], [alone + together, second, together]]) / (alone + second + together)
    )
    inputs = dict.fromkeys(("x1", "x2", "x3"), (-np.pi, np.pi))
    return KnownFunction("Ishigami", inputs, first, total, functools.partial(_ishigami, a, b))


def borehole() -> KnownFunction:
    """The flow of water through a borehole, in m³ a year. Its indices come from Gauss quadrature, good to 1e-7."""
    inputs = {
        "rw": (0.05, 0.15),
        "r": (100.0, 50_000.0),
        "Tu": (63_070.0, 115_600.0),
        "Hu": (990.0, 1110.0),
        "Tl": (63.1, 116.0),
        "Hl": (700.0, 820.0),
        "L": (1120.0, 1680.0),
        "Kw": (9855.0, 12_045.0),
    }
    first, total = frozen(_integrate(_borehole, list(inputs.values()), nodes=(8, 40, 2, 2, 4, 2, 6, 3)))
    return KnownFunction("borehole", inputs, first, total, _borehole)


def _g(c: Floats, *x: Floats) -> Any:
    return np.prod((np.abs(4 * np.array(x).T - 2) + c) / (1 + c), axis=1)


def _ishigami(a: float, b: float, x1: Floats, x2: Floats, x3: Floats) -> Any:
    return np.sin(x1) * (1 + b * x3**4) + a * np.sin(x2) ** 2


def _borehole(*x: Floats) -> Any:
    radius, reach, upper_flow, upper_head, lower_flow, lower_head, length, conductivity = x
    resistance = np.log(reach / radius) * (1 / upper_flow + 1 / lower_flow) + 2 * length / (radius**2 * conductivity)
    return 2 * np.pi * (upper_head - lower_head) / resistance


def _integrate(formula: Callable[..., Any], bounds: Sequence[tuple[float, float]], nodes: Sequence[int]) -> Floats:
    """First-order and total indices on a product of Gauss rules."""
    rules = [np.polynomial.legendre.leggauss(count) for count in nodes]
    values = formula(
        *np.ix_(*(low + (high - low) * (x + 1) / 2 for (x, _), (low, high) in zip(rules, bounds, strict=True)))
    )
    marginals = np.ix_(*(weights / 2 for _, weights in rules))
    joint = functools.reduce(np.multiply, marginals)
    values = values - np.sum(joint * values)
    parts = []
    for axis, own in enumerate(marginals):
        others = tuple(other for other in range(len(nodes)) if other != axis)
        main = np.sum(joint / own * values, axis=others, keepdims=True)
        rest = values - np.sum(own * values, axis=axis, keepdims=True)
        parts.append((np.sum(own * main**2), np.sum(joint * rest**2)))
    indices: Floats = np.array(parts).T / np.sum(joint * values**2)
    return indices
