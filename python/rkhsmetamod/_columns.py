"""One column of a table: what its cells are, and their form as numbers and as labels."""

import datetime
import decimal
import numbers
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats

# Floats in the precision that they came in, with NaN for what is missing. Or else objects, with None for it:
# either all labels, or numbers among which are integers too large for floats.
Column = NDArray[Any]

# From here on, float64 does not hold every integer.
LARGE = 2**53
# Rounding that merges large integers is harmless if it is less than this share of their range.
NEGLIGIBLE_ROUNDING = 1e-6


def label(value: Any) -> str | None:
    """The text that stands for a level, the same for 2 and 2.0, and for 0.1 in any precision. None if it is missing."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, np.float16 | np.float32) and not float(value).is_integer():
        value = float(np.format_float_scientific(value))
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return None if np.isnan(float(value)) else repr(float(value)).removesuffix(".0")
    text = "" if value is None else value.decode() if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip() or None


def holds_labels(column: Column) -> bool:
    return column.dtype == object and not isinstance(first_cell(column), int | float)


def first_cell(column: Column) -> Any:
    return next((cell for cell in column if cell is not None), None)


def fits_floats(values: NDArray[Any]) -> bool:
    if values.dtype.kind in "iu":
        return int(values.min(initial=0)) > -LARGE and int(values.max(initial=0)) < LARGE
    return values.dtype.kind == "f"


def as_floats(values: NDArray[Any]) -> Column:
    """Narrow floats stay narrow, since their precision tells which declared values they stand for."""
    is_narrow = values.dtype.kind == "f" and values.dtype.itemsize < 8
    return np.require(values, values.dtype.type if is_narrow else np.float64, "A")


def read_column(values: NDArray[Any], where: str) -> Column:
    if fits_floats(values):
        return as_floats(values)
    # pandas marks a missing cell with an object of its own.
    cells = [None if type(cell).__name__ == "NAType" else cell for cell in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if any(
        issubclass(kind, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64)
        for kind in kinds
    ):
        raise ValueError(f"{where} holds dates or times; leave it out, or convert it to a number such as days elapsed")
    if bool not in kinds and all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        return _read_numbers(cells, where)
    if unusable := [kind for kind in kinds if not issubclass(kind, str | bytes | numbers.Real | np.bool_)]:
        raise TypeError(f"{where} holds values of type {unusable[0].__name__}, which are not real numbers or labels")
    return np.array([label(cell) for cell in cells], dtype=object)


def to_float64(column: Column) -> Floats:
    """Of a column that holds no labels."""
    return np.require(column, np.float64, "A")


def flags_as_numbers(column: Column) -> Column:
    flags = {"True": 1.0, "False": 0.0, None: np.nan}
    is_flags = column.dtype == object and set(column) <= set(flags)
    return np.array([flags[cell] for cell in column]) if is_flags else column


def check_distinct_as_floats(column: Column, where: str, remedy: str) -> None:
    """Refuses large integers whose differences would be lost."""
    if column.dtype != object or holds_labels(column):
        return
    distinct = sorted({cell for cell in column if isinstance(cell, int)})
    rounded = np.array(distinct, dtype=float)
    merged = np.flatnonzero(np.diff(rounded) == 0)
    if len(merged) and np.spacing(np.abs(rounded).max()) > NEGLIGIBLE_ROUNDING * np.ptp(rounded):
        pair = f"{distinct[merged[0]]} and {distinct[merged[0] + 1]}"
        raise ValueError(f"{where} holds integers too large for floats to tell apart, such as {pair}; {remedy}")


def _read_numbers(cells: list[Any], where: str) -> Column:
    try:
        floats = np.array([np.nan if cell is None else float(cell) for cell in cells], dtype=np.float64)
    except OverflowError:
        raise ValueError(f"{where} holds a number too large for a float; rescale it") from None
    large = np.flatnonzero(np.isfinite(floats) & (np.abs(floats) >= LARGE))
    if all(isinstance(cells[row], float | np.floating) for row in large):
        return floats
    exact = [int(cell) if value.is_integer() else value for cell, value in zip(cells, floats.tolist(), strict=True)]
    return np.where(np.isnan(floats), np.array(None), np.array(exact, dtype=object))
