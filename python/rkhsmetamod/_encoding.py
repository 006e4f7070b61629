"""Turns a table's columns into the numbers that the core takes: each category becomes its level's position."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Floats
from ._columns import Column, check_distinct_as_floats, first_cell, flags_as_numbers, holds_labels, to_float64
from ._laws import Law
from ._levels import level_codes, observed_levels
from ._tables import Table

Levels = Sequence[str] | None

_DATE = re.compile(
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{4}-\d\d$|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}\b|\d{1,2}:\d\d"
    r"|(\d{1,2}[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -](\d{1,2}, )?\d{2,4}\b",
    re.IGNORECASE,
)
# A sign or currency, digits with any separators, an exponent, and a unit.
_NUMBER = re.compile(
    r"[-+−<>~$€£¥]{0,2}\s?[.,]?\d([\d.,']|\s\d{3})*([eEdD][-+]?\d+)?\s*(([^\W\d_]|[%°$€£¥])[^\s\d_-]{0,7}\d?)?"
)


def settle_law(table: Table, column: int, law: Law) -> Law:
    """The column's law, with the levels of a category filled in. Text must really be categories."""
    values, name = table.columns[column], table.name(column)
    is_categorical = holds_labels(values) if law is None else "levels" in law
    if not is_categorical:
        remedy = f'subtract an offset, or if they are categories, pass inputs={{{name!r}: "categorical"}}'
        check_distinct_as_floats(values, f"column {name!r}", remedy)
        return _round_like(values, law)
    if law is not None and law["levels"] is not None:
        return law
    levels = observed_levels(values)
    if law is None:
        _check_text(name, levels, len(values), typed=column in table.typed_categories)
    return {"levels": levels, "probabilities": None}


def encode(table: Table, names: Sequence[str], levels: Sequence[Levels]) -> Floats:
    """Rows × columns."""
    if len(table.columns) != len(names):
        raise ValueError(f"{table.argument} has {len(table.columns)} columns, but needs {len(names)}: {list(names)}")
    if isinstance(table.columns, np.ndarray) and not any(known is not None for known in levels):
        return to_float64(table.columns.T)
    encoded = [
        _numbers(values, name) if known is None else level_codes(values, name, known)
        for values, name, known in zip(table.columns, names, levels, strict=True)
    ]
    return np.array(encoded).T


def decode(rows: Floats, levels: Sequence[Sequence[Any] | None]) -> list[Column]:
    """The columns of what `encode` gave. NaN marks an input that does not apply, and in a category becomes None."""

    def column(values: Floats, known: Sequence[Any] | None) -> Column:
        if known is None:
            return values.copy()
        labels: Column = np.array([*known, None], dtype=object)
        return np.asarray(labels[np.nan_to_num(values, nan=len(known)).astype(int)])

    return list(map(column, rows.T, levels, strict=True))


def _round_like(values: Column, law: Law) -> Law:
    """The law, with its bounds or its values moved to where a column of narrow floats has them."""
    if law is None or holds_labels(values):
        return law
    wide = to_float64(values)

    def held(declared: Sequence[float]) -> list[float]:
        # Any column may have been float32 before it was widened.
        precision = np.float16 if values.dtype == np.float16 else np.float32
        with np.errstate(over="ignore"):
            rounded = np.array(declared, dtype=float).astype(precision).astype(float)
        # Where rounding merges two values, neither is moved, and the core refuses cells that match none.
        _, inverse, counts = np.unique(rounded, return_inverse=True, return_counts=True)
        moves = (counts[inverse] == 1) & np.isin(rounded, wide) & ~np.isin(declared, wide)
        if values.dtype == np.float64:
            moves &= np.mod(declared, 1) != 0
        return [float(value) for value in np.where(moves, rounded, declared)]

    if "values" in law:
        return law | {"values": held(law["values"])}
    if "low" in law and values.dtype != np.float64:
        low, high = held([law["low"], law["high"]])
        return {"low": min(low, law["low"]), "high": max(high, law["high"])}
    return law


def _numbers(values: Column, name: str) -> Floats:
    values = flags_as_numbers(values)
    if holds_labels(values):
        example = first_cell(values)
        raise TypeError(f"column {name!r} holds text, such as {example!r}, but its law is of numbers; convert it")
    return to_float64(values)


def _check_text(name: str, levels: Sequence[str], rows: int, typed: bool) -> None:
    declare = f'if they are categories, pass inputs={{{name!r}: "categorical"}}'
    if not typed and len(levels) > 1:
        dates = [level for level in levels if _DATE.match(level)]
        if 2 * len(dates) > len(levels):
            raise ValueError(
                f"column {name!r} holds dates or times as text, such as {dates[0]!r}; make them numbers, or {declare}"
            )
        amounts = [level for level in levels if _NUMBER.fullmatch(level)]
        if 2 * len(amounts) > len(levels):
            odd = next((level for level in [*levels] if not _NUMBER.fullmatch(level)), None)
            besides = "" if odd is None else f", beside {odd!r}"
            raise ValueError(
                f"column {name!r} holds numbers as text, such as {amounts[0]!r}{besides}; convert them, minding "
                f"decimal commas and units, or {declare}"
            )
        spellings: dict[str, str] = {}
        for level in levels:
            folded = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
            if (other := spellings.setdefault(folded, level)) != level and len(folded) > 1:
                raise ValueError(
                    f"column {name!r} has the levels {other!r} and {level!r}, which look like one spelled twice; "
                    f'mend it, or to keep both, pass inputs={{{name!r}: "categorical"}}'
                )
    if len(levels) == rows > 2 or len(levels) > max(10, rows / 2):
        raise ValueError(
            f"column {name!r} has {len(levels)} distinct labels in {rows} rows, about one value per row, "
            "so it is an identifier and not an input; leave it out"
        )
