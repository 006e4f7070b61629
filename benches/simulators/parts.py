"""What the simulators share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def inputs(x: Array, *ranges: tuple[Any, ...]) -> list[Array]:
    """The columns of `x` in physical units. A range is (low, high) or (low, high, "log")."""
    return [
        low * (high / low) ** column if log else low + (high - low) * column
        for column, (low, high, *log) in zip(x.T, ranges, strict=True)
    ]


def integrate(
    slope: Callable[[float, Array], list[Array]], start: Sequence[Any], end: float, steps: int, keep: Any
) -> Array:
    """The states that `keep` selects, after each step of the classical Runge-Kutta method."""
    z, h, path = np.array(np.broadcast_arrays(*start), float), end / steps, []
    for t in h * np.arange(steps):
        a = np.array(slope(t, z))
        b = np.array(slope(t + h / 2, z + h / 2 * a))
        c = np.array(slope(t + h / 2, z + h / 2 * b))
        z = z + h / 6 * (a + 2 * (b + c) + np.array(slope(t + h, z + h * c)))
        path.append(z[keep].copy())
    return np.array(path)


def weather(days: int) -> tuple[Array, Array]:
    """A fixed record of daily rain (mm) and temperature (°C), from midwinter on."""
    state = np.random.RandomState(3)  # its stream never changes
    rain = state.exponential(9, days) * (state.random_sample(days) < 0.35)
    return rain, 8 - 12 * np.cos(2 * np.pi * np.arange(days) / 365) + 3 * state.standard_normal(days)
