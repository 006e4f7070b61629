"""Tabulates a SciPy distribution, of the old interface or the new, in the form that the core takes.

The core wants quantiles at evenly spaced normal scores, out to a probability of 1e-9 in each tail. Where SciPy has a
formula, it is asked for them all. Where it would search for each, a continuous law is interpolated between a few,
and a discrete one is summed or bisected for all at once.
"""

import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arguments import Floats
from ._columns import LARGE
from ._extras import require

# A discrete law with more values than this is tabulated as a continuous one.
MAX_DISCRETE_VALUES = 100_000
# The most values of a discrete law whose probabilities are added up.
MAX_SUMMED_VALUES = 2**21
# A tail that SciPy cannot reach is cut off if it has less probability than this. Otherwise the law is refused.
MAX_LOST_TAIL = 2e-5
# The processor time that SciPy may spend on one law. It decides whether there is a table, never what is in it.
MAX_SECONDS = 5.0
# A spline that misses a quantile by more than this share of the law's spread is given more knots there.
SPLINE_TOLERANCE = 1e-4
# The core's limit on any value.
MAX_MAGNITUDE = 1e140

# `warnings.catch_warnings` is not safe in two threads at once.
_QUIET = threading.RLock()


class _UnusableError(Exception):
    """Why a law has no table, as the end of a sentence."""


class _Budget:
    def __init__(self) -> None:
        self.deadline = time.thread_time() + MAX_SECONDS

    def check(self) -> None:
        if time.thread_time() > self.deadline:
            raise _UnusableError("whose quantiles SciPy computes too slowly; declare an rv_histogram of a sample")


def is_distribution(law: Any) -> bool:
    return hasattr(law, "ppf") or hasattr(law, "icdf")


def describe(law: Any) -> str:
    """A law much as it was written, for messages. SciPy's old interface has no readable `repr`."""
    family = _family(law)
    if is_distribution(law) and hasattr(family, "shapes"):
        arguments = [str(value) for value in getattr(law, "args", ())]
        arguments += [f"{key}={value}" for key, value in getattr(law, "kwds", {}).items()]
        name = type(family).__name__ if family.name == "Distribution" else family.name
        return name if family is law else f"{name}({', '.join(arguments)})"
    if isinstance(law, type):
        return law.__name__
    if repr(law) == object.__repr__(law):
        return type(law).__name__.removesuffix("_frozen").removesuffix("_gen")
    return " ".join(str(law).split()) if is_distribution(law) else repr(law)


def tabulate(law: Any, name: str) -> dict[str, Any]:
    """The law of the column `name`, as bounds, as values with probabilities, or as quantiles."""
    subject = f"inputs gives column {name!r} the law {describe(law)}"
    if isinstance(law, type) or getattr(law, "numargs", 0) > 0:
        raise TypeError(f"{subject}, which is a family of laws; call it with its parameters")
    try:
        with _quietly():
            low, high = _support(law)
            return _discrete(law, low, high) if _is_discrete(law) else _continuous(law, low, high)
    except _UnusableError as error:
        raise ValueError(f"{subject}, {error}") from None
    except (ArithmeticError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{subject}, on which SciPy fails ({error}); check its parameters") from error


def quantiles_at(law: Any, tabulated: dict[str, Any], probabilities: Floats) -> Floats:
    """Any quantiles of a law, taken from its table where SciPy would search for each."""
    if "values" in tabulated:
        values = np.array(tabulated["values"], dtype=float)
        return values[choose(tabulated["probabilities"], probabilities)]
    if not _is_searched(law) and not _is_summed(law):
        with _quietly():
            return np.asarray(_quantile_function(law)(probabilities), dtype=float)
    inner = np.array(tabulated["quantiles"][1:-1])
    if _is_discrete(law):
        return inner[np.searchsorted(_levels()[:-1], probabilities)]
    scores = require("scipy.special").ndtri
    return np.asarray(np.interp(scores(probabilities), scores(_levels()), inner))


def choose(shares: Any, probabilities: Floats) -> NDArray[np.intp]:
    """The position of the outcome at each cumulative probability."""
    edges = np.cumsum(shares) / np.sum(shares)
    return np.searchsorted(edges[:-1], probabilities)


@contextmanager
def _quietly() -> Iterator[None]:
    """SciPy's searches overflow and warn in the far tails. Their results are checked instead."""
    with _QUIET, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _levels() -> Floats:
    return np.array(_core.quantile_levels()[1:-1])


def _family(law: Any) -> Any:
    return getattr(law, "dist", law)


def _quantile_function(law: Any) -> Any:
    return law.ppf if hasattr(law, "ppf") else law.icdf


def _support(law: Any) -> tuple[float, float]:
    low, high = law.support() if hasattr(law, "support") else map(_quantile_function(law), (0.0, 1.0))
    if np.ndim(low) or np.ndim(high):
        raise _UnusableError("which has array parameters, but each column needs a law of its own")
    if np.isnan(low) or np.isnan(high):
        raise _UnusableError("which SciPy does not define; check its parameters")
    return float(low), float(high)


def _is_discrete(law: Any) -> bool:
    # The new interface exports no base class, and gives continuous laws a `pmf` too, which may recurse without end.
    return any(base.__name__ in ("rv_discrete", "DiscreteDistribution") for base in type(_family(law)).__mro__)


def _is_searched(law: Any) -> bool:
    """Whether SciPy finds each quantile by a root search of its own."""
    stats = require("scipy.stats")
    family = type(_family(law))
    inherits_search = getattr(family, "_ppf", None) in (stats.rv_continuous._ppf, stats.rv_discrete._ppf)
    return inherits_search or family in (type(stats.ksone), type(stats.kstwo))


def _is_summed(law: Any) -> bool:
    """Whether SciPy adds up a discrete law's probabilities for each quantile, which on a long tail fills the memory."""
    if not _is_discrete(law) or not np.isfinite(law.support()[0]):
        return False
    if hasattr(law, "ppf"):
        return type(_family(law))._cdf is require("scipy.stats").rv_discrete._cdf
    try:
        law.cdf(law.support()[0], method="formula")
    except NotImplementedError:
        return True
    return False


def _continuous(law: Any, low: float, high: float) -> dict[str, Any]:
    if isinstance(_family(law), type(require("scipy.stats").uniform)):
        return {"low": low, "high": high}
    inner = _interpolated_quantiles(law, describe(law)) if _is_searched(law) else _direct_quantiles(law)
    return _by_quantiles(inner, low, high)


def _by_quantiles(inner: Floats, low: float, high: float) -> dict[str, Any]:
    return {"quantiles": [min(low, inner[0]), *inner.tolist(), max(high, inner[-1])]}


def _discrete(law: Any, low: float, high: float) -> dict[str, Any]:
    law, shift = _split_shift(law)
    family = _family(law)
    if hasattr(family, "xk"):
        return {"values": (family.xk + shift).tolist(), "probabilities": family.pk.tolist()}
    if _is_summed(law):
        inner = _summed_quantiles(law)
    elif _is_searched(law):
        inner = _bisected_quantiles(law)
    else:
        inner = _direct_quantiles(law)
    if inner[-1] - inner[0] >= MAX_DISCRETE_VALUES:
        return _by_quantiles(inner + shift, low, high)
    values = inner[0] + np.arange(inner[-1] - inner[0] + 1)
    return {"values": (values + shift).tolist(), "probabilities": law.pmf(values).tolist()}


def _split_shift(law: Any) -> tuple[Any, float]:
    """A discrete law on the integers, and its `loc`. With a `loc` of 0.1, round-off puts SciPy's `pmf` at zero."""
    family = _family(law)
    if family is law:
        return law, 0.0
    keywords = dict(law.kwds)
    shift = law.args[family.numargs] if len(law.args) > family.numargs else keywords.pop("loc", 0.0)
    return family(*law.args[: family.numargs], **keywords), float(shift)


def _attempt(function: Any, probabilities: Any) -> Floats:
    """Quantiles, or NaN where SciPy's search fails."""
    try:
        quantiles = np.asarray(function(probabilities), dtype=float)
    except ArithmeticError, RuntimeError, ValueError:
        return np.full(np.shape(probabilities), np.nan)
    return np.where(np.abs(quantiles) <= MAX_MAGNITUDE, quantiles, np.nan)


def _cut_tails(quantiles: Floats) -> Floats:
    """Ascending quantiles, in which each tail stops at the last one that SciPy found."""
    levels = _levels()
    middle = len(levels) // 2
    lost = np.minimum(levels, 1 - levels) * np.isnan(quantiles)
    if lost.max() > MAX_LOST_TAIL:
        raise _UnusableError(
            f"whose quantile at {levels[lost.argmax()]:.6g} is too far out, or SciPy cannot find it; "
            "check its parameters, or declare a law with a shorter tail"
        )
    # These pass over NaN, and over the steps back that round-off causes.
    lower = np.fmin.accumulate(quantiles[middle::-1])
    upper = np.fmax.accumulate(quantiles[middle:])
    return np.concatenate([lower[:0:-1], upper])


def _direct_quantiles(law: Any) -> Floats:
    """Works from the median outwards in growing batches, so that a slow law is noticed early."""
    levels = _levels()
    budget = _Budget()
    quantiles = np.empty(len(levels))
    outwards = np.argsort(np.abs(np.arange(len(levels)) - len(levels) // 2), kind="stable")
    for batch in np.split(outwards, [1, 9, 33, *range(129, len(levels), 128)]):
        budget.check()
        quantiles[batch] = _attempt(_quantile_function(law), levels[batch])
    return _cut_tails(quantiles)


def _summed_quantiles(law: Any) -> Floats:
    levels = _levels()
    budget = _Budget()
    low, high = _support(law)
    most = min(high - low + 1, MAX_SUMMED_VALUES)
    masses = np.empty(0)
    while len(masses) < most and masses.sum() < levels[-1]:
        budget.check()
        offsets = np.arange(len(masses), min(2 * len(masses) + 64, most))
        masses = np.append(masses, law.pmf(low + offsets))
    reached = np.cumsum(masses)
    quantiles = low + np.searchsorted(reached, levels)
    return _cut_tails(np.where(levels <= reached[-1], quantiles, np.nan))


def _bisected_quantiles(law: Any) -> Floats:
    """The least integers at which the distribution function reaches the levels, as far as floats hold integers."""
    levels = _levels()
    budget = _Budget()

    def cdf(values: Floats) -> Floats:
        # Many levels share a value, above all in the first steps.
        distinct, positions = np.unique(values, return_inverse=True)
        shares = []
        for batch in np.array_split(distinct, len(distinct) // 64 + 1):
            budget.check()
            shares.append(law.cdf(batch))
        return np.concatenate(shares)[positions]

    reach = 1.0
    while reach < LARGE / 2 and not (law.cdf(-reach) < levels[0] and law.cdf(reach) >= levels[-1]):
        budget.check()
        reach *= 2
    below = np.full(len(levels), -reach)
    above = np.full(len(levels), reach)
    found = (cdf(below) < levels) & (levels <= cdf(above))
    while (above - below).max() > 1:
        middle = (below + above) // 2
        shares = cdf(middle)
        found &= ~np.isnan(shares)
        above = np.where(shares >= levels, middle, above)
        below = np.where(shares >= levels, below, middle)
    return _cut_tails(np.where(found, above, np.nan))


@lru_cache(maxsize=8)
def _interpolated_quantiles(law: Any, _parameters: str) -> Floats:
    """A cubic spline over the normal scores, whose knots are halved until it foresees the quantiles between them.

    The cache serves columns that share one law, and folds that repeat it.
    """
    spline = require("scipy.interpolate").CubicSpline
    levels = _levels()
    budget = _Budget()
    middle, stride = len(levels) // 2, 64

    def search(position: int) -> float:
        budget.check()
        level = levels[position]
        return float(_attempt(law.ppf, level) if position <= middle else _attempt(law.isf, 1 - level))

    knots = {middle: search(middle)}
    for step in (-stride, stride):
        for position in range(middle + step, len(levels) if step > 0 else -1, step):
            quantile = search(position)
            if not (quantile - knots[position - step]) * step >= 0:
                break
            knots[position] = quantile
    median = knots[middle]
    spread = knots.get(middle + stride, np.nan) - knots.get(middle - stride, np.nan)
    if not spread > 0:
        raise _UnusableError("whose quartiles SciPy cannot find; check its parameters")

    def interpolate() -> Floats:
        # On the scale of arcsinh, even a power-law tail is smooth.
        positions = sorted(knots)
        known = np.array([knots[position] for position in positions])
        curve = spline(positions, np.arcsinh((known - median) / spread), extrapolate=False)
        every = np.arange(len(levels))
        below = known[np.maximum(np.searchsorted(positions, every, side="right") - 1, 0)]
        above = known[np.minimum(np.searchsorted(positions, every), len(known) - 1)]
        return np.asarray(np.clip(median + spread * np.sinh(curve(every)), below, above))

    # The first knots of the intervals that may still be too long.
    unsettled = sorted(knots)[:-1]
    while unsettled and stride > 1:
        foreseen = interpolate()
        halves = []
        for start in unsettled:
            position = start + stride // 2
            quantile = search(position)
            if knots[start] <= quantile <= knots[start + stride]:
                knots[position] = quantile
                # An error counts for less the further out it is.
                weight = np.sqrt(2 * min(levels[position], 1 - levels[position]))
                scale = np.hypot(spread, quantile - median)
                if weight * abs(quantile - foreseen[position]) > SPLINE_TOLERANCE * scale:
                    halves += [start, position]
        unsettled = halves
        stride //= 2
    return _cut_tails(interpolate())
