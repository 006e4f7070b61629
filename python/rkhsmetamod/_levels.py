"""Matches the cells of a categorical column to its levels, whatever precision either was written in."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Floats
from ._columns import Column, label

Number = int | float

_NUMERAL = re.compile(r"-?\d{1,300}(\.\d+)?(e[-+]\d+)?", re.ASCII)
_OTHER_SPELLING = {"False": "0", "True": "1", "0": "False", "1": "True"}


def observed_levels(column: Column) -> list[str]:
    """In the order in which they first appear."""
    cells, positions = _distinct(column)
    labels = dict.fromkeys(label(cells[position]) for position in dict.fromkeys(positions))
    return [level for level in labels if level is not None]


def level_codes(column: Column, name: str, levels: Sequence[str]) -> Floats:
    """Each cell's position among the levels, or NaN if it is missing."""
    cells, positions = _distinct(column)
    known = _Levels(levels, column.dtype)
    codes = np.full(len(cells), np.nan)
    for position in dict.fromkeys(positions):
        text = label(cells[position])
        if text is None:
            continue
        found = known.matches(cells[position], text)
        if len(found) != 1:
            start = f"column {name!r} is {text!r} in row {positions.index(position)}"
            if found:
                raise ValueError(f"{start}, which at its precision could be any of the levels {found}; widen its type")
            raise ValueError(f"{start}, an unseen level; its levels are {list(levels)}")
        codes[position] = known.codes[found[0]]
    return codes[positions]


def level_value(level: str) -> Any:
    """The flag or the number that has this label, or else the label."""
    number = _number(level)
    return {"False": False, "True": True}.get(level, level if number is None else number)


class _Levels:
    """Levels, by their labels and by what a column of the given type would hold for them."""

    def __init__(self, levels: Sequence[str], dtype: np.dtype[Any]) -> None:
        self.codes = {level: code for code, level in enumerate(levels)}
        self.numbers = {level: number for level in levels if (number := _number(level)) is not None}
        self.by_cell: dict[float, list[str]] = {}
        if dtype.kind == "f":
            for level, number in self.numbers.items():
                self.by_cell.setdefault(_rounded(number, dtype.type), []).append(level)

    def matches(self, cell: Any, text: str) -> list[str]:
        """The levels that a cell could stand for, by the strictest rule that finds any."""
        is_float = isinstance(cell, np.floating)
        if is_float and float(cell) in self.by_cell:
            return self.by_cell[float(cell)]
        for spelling in (text, _OTHER_SPELLING.get(text, text)):
            if spelling in self.codes:
                return [spelling]
        value = float(cell) if is_float else _number(text)
        if value is None:
            return []
        return [level for level, number in self.numbers.items() if _same_but_for_rounding(value, number)]


def _distinct(column: Column) -> tuple[Sequence[Any], list[int]]:
    """The distinct cells, and each row's position among them."""
    if column.dtype != object:
        cells, inverse = np.unique(column, return_inverse=True)
        return list(cells), inverse.tolist()
    seen: dict[Any, int] = {}
    positions = [seen.setdefault(cell, len(seen)) for cell in column]
    return list(seen), positions


def _number(text: str) -> Number | None:
    """The number that has this label. Text such as "01" or "1.10" has none."""
    if not _NUMERAL.fullmatch(text):
        return None
    number = int(text) if text.lstrip("-").isdecimal() else float(text)
    return number if label(number) == text else None


def _rounded(number: Number, precision: type[np.floating[Any]]) -> float:
    with np.errstate(over="ignore"):
        return float(precision(float(number)))


def _same_but_for_rounding(first: Number, second: Number) -> bool:
    """Whether one passed through a narrower type than the other, as in a column of float32 that was widened."""
    if isinstance(first, int) and isinstance(second, int):
        return False
    first, second = float(first), float(second)
    if first.is_integer() or second.is_integer():
        return first == second
    if _rounded(first, np.float32) == _rounded(second, np.float32):
        return True
    # float16 is so coarse that only a value's two exact spellings count as the same.
    half = _rounded(first, np.float16)
    return {first, second} == {half, float(str(label(np.float16(half))))}
