"""Reads arrays, lists, mappings and data frames into columns of numbers or of labels."""

from __future__ import annotations

import datetime
import decimal
import numbers
import os
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats

Column = NDArray[Any]


@dataclass(frozen=True)
class Table:
    """A column holds floats, or objects that are labels. NaN and None mark what is missing."""

    argument: str
    names: tuple[str, ...] | None
    columns: Sequence[Column] | Floats
    # The columns whose type, and not their content, says that they are categories.
    typed_categories: frozenset[int] = frozenset()
    index: Any = field(default=None, repr=False)
    # Whether it came as a single column with no second axis.
    flat: bool = False

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"{self.argument.lower()[0]}{column + 1}"

    def numbers(self, remedy: str) -> Floats:
        """The rows × columns matrix of a table that must hold numbers alone."""
        if isinstance(self.columns, np.ndarray):
            return self.columns.T
        for position, column in enumerate(self.columns):
            if column.dtype == object:
                example = next((label for label in column if label is not None), None)
                where = self.argument if self.flat else f"column {self.name(position)!r} of {self.argument}"
                raise TypeError(f"{where} holds text or categories, such as {example!r}; {remedy}")
        return np.array(self.columns).T if self.columns else np.empty((0, 0))


def read_table(data: Any, argument: str, wanted: Sequence[str] | None = None) -> Table:
    """Reads `data`. Where it has names and `wanted` is given, just those columns are read, in that order."""
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"{argument} is the text {str(data)!r}, but must hold the values: a table, or table[name]")
    if isinstance(data, list | tuple) and data and all(hasattr(row, "keys") for row in data):
        records = [dict(row) for row in data]
        data = {name: [row.get(name) for row in records] for name in dict.fromkeys(k for row in records for k in row)}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        names = [str(name) for name in data]
        held = list(data.values())
        picks = _pick(names, wanted, argument)
        columns = [_column(_array(held[i], argument).ravel(), f"column {names[i]!r} of {argument}") for i in picks]
        if len({len(column) for column in columns}) > 1:
            raise ValueError(f"the columns of {argument} have different lengths: {[len(c) for c in columns]}")
        return Table(argument, tuple(names[i] for i in picks), columns)
    if not isinstance(data, np.ndarray | list | tuple):
        import narwhals.stable.v2 as nw

        _pick([str(name) for name in getattr(data, "columns", ())], None, argument)
        frame = nw.from_native(data, allow_series=True, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, nw.DataFrame | nw.Series):
            return _read_frame(frame, argument, wanted)
    array = _array(data, argument)
    if array.ndim not in (1, 2):
        raise ValueError(f"{argument} must have one row a run, but has shape {array.shape}")
    flat, array = array.ndim == 1, (array[:, None] if array.ndim == 1 else array)
    if array.dtype.kind in "iuf" or (array.dtype.kind == "b" and argument[0] == "y"):
        return Table(argument, None, np.require(array, np.float64, "A").T, flat=flat)
    columns = [_column(values, f"column {i} of {argument}") for i, values in enumerate(array.T)]
    return Table(argument, None, columns, flat=flat)


def read_inputs(data: Any, argument: str, wanted: Sequence[str] | None = None) -> Table:
    """A table of inputs. A flat sequence could be a row or a column, and is taken only as a lone input's values."""
    is_labelled_row = wanted is not None and len(wanted) > 1 and hasattr(data, "keys") and np.ndim(data) == 1
    table = read_table([data] if is_labelled_row else data, argument, wanted)
    if table.flat and wanted is not None and len(wanted) > 1:
        raise ValueError(
            f"{argument} has one dimension, but must have one row a point and {len(wanted)} columns; "
            "for a single point, pass [point]"
        )
    return table


def read_outputs(data: Any, argument: str, inputs: Table) -> tuple[Table, Floats]:
    """The responses to `inputs`, and their rows × outputs matrix."""
    table = read_table(data, argument)
    if (
        table.index is not None
        and inputs.index is not None
        and len(table.index) == len(inputs.index)
        and not table.index.equals(inputs.index)
    ):
        differing = np.flatnonzero(np.asarray(table.index.to_flat_index() != inputs.index.to_flat_index()))
        if len(differing):
            row = differing[0]
            raise ValueError(
                f"the index of {argument} disagrees with that of {inputs.argument}: row {row} is {table.index[row]!r} "
                f"in one and {inputs.index[row]!r} in the other; align them, or pass {argument}.to_numpy()"
            )
    if not isinstance(table.columns, np.ndarray):
        table = Table(argument, table.names, [flags_as_numbers(column) for column in table.columns], flat=table.flat)
    return table, table.numbers("a response must be numbers")


def read_response(data: Any, argument: str, inputs: Table) -> Floats:
    """A single response to `inputs`."""
    _, values = read_outputs(data, argument, inputs)
    if values.shape[1] != 1:
        raise ValueError(f"{argument} must have one value a row, but has shape {values.shape}")
    return values[:, 0]


def label(value: Any) -> str | None:
    """The text that stands for a level, the same for 2 and 2.0. None if it is missing."""
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return None if np.isnan(float(value)) else repr(float(value)).removesuffix(".0")
    text = "" if value is None else value.decode() if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text).strip() or None


def _pick(names: Sequence[str], wanted: Sequence[str] | None, argument: str) -> Sequence[int]:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}; give each its own name")
    if wanted is None:
        return range(len(names))
    if absent := [name for name in wanted if name not in names]:
        raise ValueError(
            f"{argument} is missing the columns {absent}; it has {list(names)}. "
            "Columns are matched by name: rename them, or pass an array to match by position"
        )
    return [names.index(name) for name in wanted]


def _read_frame(frame: Any, argument: str, wanted: Sequence[str] | None) -> Table:
    import narwhals.stable.v2 as nw

    flat = isinstance(frame, nw.Series)
    series = [frame] if flat else list(frame.iter_columns())
    names = [str(column.name) for column in series]
    picks = _pick(names, None if flat else wanted, argument)
    columns, typed = [], set()
    for position, pick in enumerate(picks):
        values = series[pick]
        if values.dtype.is_numeric():
            columns.append(np.asarray(values.cast(nw.Float64).to_numpy(), dtype=np.float64))
            continue
        cells = np.fromiter(values.to_list(), dtype=object, count=len(values))
        cells[values.is_null().to_numpy()] = None
        if values.dtype in (nw.Categorical, nw.Enum):
            typed.add(position)
            columns.append(np.array([label(cell) for cell in cells], dtype=object))
        else:
            columns.append(_column(cells, f"column {names[pick]!r} of {argument}"))
    named = None if flat and frame.name in (None, "") else tuple(names[pick] for pick in picks)
    return Table(argument, named, columns, frozenset(typed), nw.maybe_get_index(frame), flat)


def _array(data: Any, argument: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, np.asarray(data, dtype=float))
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} must have the same number of values in every row") from error
    # NumPy turns the numbers of a mixed list into text.
    return np.array(data, dtype=object) if array.dtype.kind == "U" else array


def _column(values: NDArray[Any], where: str) -> Column:
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    # pandas marks a missing cell with an object of its own.
    values = np.fromiter((None if type(cell).__name__ == "NAType" else cell for cell in values), dtype=object)
    kinds = {type(cell) for cell in values} - {type(None)}
    if any(
        issubclass(kind, datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64)
        for kind in kinds
    ):
        raise ValueError(f"{where} holds dates or times; leave it out, or convert it to a number such as days elapsed")
    if bool not in kinds and all(issubclass(kind, numbers.Real | decimal.Decimal) for kind in kinds):
        return np.array([np.nan if cell is None else float(cell) for cell in values], dtype=np.float64)
    if unusable := [kind for kind in kinds if not issubclass(kind, str | bytes | numbers.Real | np.bool_)]:
        raise TypeError(f"{where} holds values of type {unusable[0].__name__}, which are not real numbers or labels")
    return np.array([label(cell) for cell in values], dtype=object)


def flags_as_numbers(column: Column) -> Column:
    flags = {"True": 1.0, "False": 0.0, None: np.nan}
    is_flags = column.dtype == object and set(column) <= set(flags)
    return np.array([flags[cell] for cell in column]) if is_flags else column
