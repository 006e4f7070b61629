"""Turns a table's columns into the numbers that the core takes: each category becomes its level's position."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from ._arguments import Floats
from ._laws import Law
from ._tables import Column, Table, flags_as_numbers, label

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
    if law is not None and law.get("levels", ()) is not None:
        return law
    if law is None and values.dtype != object:
        return None
    levels = [level for level in dict.fromkeys(_labels(values)) if level is not None]
    if law is None:
        _check_text(name, levels, len(values), typed=column in table.typed_categories)
    return {"levels": levels, "probabilities": None}


def encode(table: Table, names: Sequence[str], levels: Sequence[Levels]) -> Floats:
    """Rows × columns."""
    if len(table.columns) != len(names):
        raise ValueError(f"{table.argument} has {len(table.columns)} columns, but needs {len(names)}: {list(names)}")
    if isinstance(table.columns, np.ndarray) and not any(known is not None for known in levels):
        return table.columns.T
    columns = zip(table.columns, names, levels, strict=True)
    return np.array([_numbers(c, name) if known is None else _codes(c, name, known) for c, name, known in columns]).T


def _labels(values: Column) -> Column:
    if values.dtype == object:
        return values
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([label(value) for value in distinct], dtype=object)[positions]


def _numbers(values: Column, name: str) -> Floats:
    values = flags_as_numbers(values)
    if values.dtype == object:
        example = next(cell for cell in values if cell is not None)
        raise TypeError(f"column {name!r} holds text, such as {example!r}, but its law is of numbers; convert it")
    return values


def _codes(values: Column, name: str, levels: Sequence[str]) -> Floats:
    codes: dict[str | None, float] = {None: np.nan, **{level: float(code) for code, level in enumerate(levels)}}
    for flag, digit in (("False", "0"), ("True", "1")):
        if (flag in codes) != (digit in codes):
            codes[flag] = codes[digit] = codes[flag if flag in codes else digit]
    labels = _labels(values)
    try:
        return np.array([codes[cell] for cell in labels])
    except KeyError as error:
        raise ValueError(
            f"column {name!r} is {error.args[0]!r} in row {list(labels).index(error.args[0])}, "
            f"an unseen level; its levels are {list(levels)}"
        ) from None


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
