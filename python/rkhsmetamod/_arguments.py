"""Turns scalar and vector arguments into the plain types that the core takes. The core checks their values."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]


def count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, but is {value!r}")
    if not 0 <= int(value) < 2**63:
        raise ValueError(f"{name} must not be negative or above 2**63, but is {value}")
    return int(value)


def optional_count(name: str, value: Any) -> int | None:
    return None if value is None else count(name, value)


def number(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, but is {value!r}")
    return float(value)


def optional_number(name: str, value: Any) -> float | None:
    return None if value is None else number(name, value)


def number_list(name: str, values: ArrayLike) -> list[float]:
    """A scalar or a flat sequence, as a list."""
    array = np.atleast_1d(np.asarray(values))
    if array.ndim != 1 or array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number or a flat sequence of numbers, but is {values!r}")
    return [float(value) for value in array]


def read_only(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a frozen result, with lists as tuples and arrays locked."""
    return {name: frozen(value) for name, value in fields.items()}


def frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value
