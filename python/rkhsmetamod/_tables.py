"""Reads arrays, lists, mappings and data frames into columns of numbers or of labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Floats
from ._columns import (
    LARGE,
    as_floats,
    check_distinct_as_floats,
    first_cell,
    fits_floats,
    flags_as_numbers,
    holds_labels,
    label,
    read_column,
    to_float64,
)
from ._columns import Column as Column
from ._containers import as_frame, as_record, check_distinct_names, is_data_array
from ._rows import RowLabels, check_same_rows, merge_rows


@dataclass(frozen=True)
class Table:
    """Columns of equal length. A table of floats alone may hold them as one columns × rows array."""

    argument: str
    names: tuple[str, ...] | None
    columns: Sequence[Column] | NDArray[Any]
    # The columns whose type, and not their content, says that they are categories.
    typed_categories: frozenset[int] = frozenset()
    index: RowLabels | None = field(default=None, repr=False)
    # Whether it came as a single column with no second axis.
    flat: bool = False

    def name(self, column: int) -> str:
        return self.names[column] if self.names else f"{self.argument.lower()[0]}{column + 1}"

    def where(self, column: int) -> str:
        """How a message refers to a column."""
        return self.argument if self.flat else f"column {self.name(column)!r} of {self.argument}"

    def numbers(self, remedy: str) -> Floats:
        """The rows × columns matrix of a table that must hold numbers alone."""
        if isinstance(self.columns, np.ndarray):
            return to_float64(self.columns.T)
        for position, column in enumerate(self.columns):
            where = self.where(position)
            if holds_labels(column):
                raise TypeError(f"{where} holds text or categories, such as {first_cell(column)!r}; {remedy}")
            check_distinct_as_floats(column, where, "subtract an offset")
        return np.array([to_float64(column) for column in self.columns]).T if self.columns else np.empty((0, 0))


def read_table(data: Any, argument: str, wanted: Sequence[str] | None = None) -> Table:
    """Reads `data`. Where it has names and `wanted` is given, just those columns are read, in that order."""
    if isinstance(data, str | os.PathLike):
        raise TypeError(f"{argument} is the text {str(data)!r}, but must hold the values: a table, or table[name]")
    if isinstance(data, list | tuple):
        data = _gather_records(data, argument)
    if isinstance(data, Mapping):
        return _read_mapping(data, argument, wanted)
    frame = as_frame(data, argument)
    table = _read_array(data, argument, wanted) if frame is None else _read_frame(data, frame, argument, wanted)
    if is_data_array(data) and data.size:
        return replace(table, index=RowLabels.of_data_array(data[:, 0] if data.ndim == 2 else data))
    return table


def read_inputs(data: Any, argument: str, wanted: Sequence[str] | None = None) -> Table:
    """A table of inputs. A flat sequence could be a row or a column, and is taken only as a lone input's values."""
    several = wanted is not None and len(wanted) > 1
    if several and is_labelled_row(data):
        data = [data]
    table = read_table(data, argument, wanted)
    if table.flat and wanted is not None and several:
        raise ValueError(
            f"{argument} has one dimension, but must have one row a point and {len(wanted)} columns; "
            "for a single point, pass [point]"
        )
    return table


def read_per_run(data: Any, argument: str, inputs: Table) -> Table:
    """A table with a row for each row of `inputs`."""
    on_a_grid = inputs.index is not None and len(inputs.index.shape) > 1
    table = _read_cells(data, argument) if on_a_grid and is_data_array(data) else read_table(data, argument)
    check_same_rows(table.index, argument, inputs.index, inputs.argument)
    return table


def read_outputs(data: Any, argument: str, inputs: Table) -> tuple[Table, Floats]:
    """The responses to `inputs`, and their rows × outputs matrix."""
    table = read_per_run(data, argument, inputs)
    if not isinstance(table.columns, np.ndarray):
        table = replace(table, columns=[flags_as_numbers(column) for column in table.columns])
    return table, table.numbers("a response must be numbers")


def read_response(data: Any, argument: str, inputs: Table) -> Floats:
    """A single response to `inputs`."""
    _, values = read_outputs(data, argument, inputs)
    if values.shape[1] != 1:
        raise ValueError(f"{argument} must have one value a row, but has shape {values.shape}")
    return values[:, 0]


def is_labelled_row(data: Any) -> bool:
    """Whether it could be one point with names for its cells, as a pandas series or a named tuple can."""
    is_flat = isinstance(data, tuple) or (not isinstance(data, Mapping) and getattr(data, "ndim", None) == 1)
    return is_flat and as_record(data) is not None


def pick_columns(names: Sequence[str], wanted: Sequence[str] | None, argument: str) -> Sequence[int]:
    check_distinct_names(names, argument)
    if wanted is None:
        return range(len(names))
    if absent := [name for name in wanted if name not in names]:
        raise ValueError(
            f"{argument} is missing the columns {absent}; it has {list(names)}. "
            "Columns are matched by name: rename them, or pass an array to match by position"
        )
    return [names.index(name) for name in wanted]


def _gather_records(rows: Sequence[Any], argument: str) -> Any:
    """Rows with names for their cells, as a mapping of columns. Other rows are left as they are."""
    if not rows or as_record(rows[0]) is None:
        return rows
    records = [record for record in map(as_record, rows) if record is not None]
    if len(records) < len(rows):
        raise TypeError(f"some rows of {argument} have names for their values and some do not; give them all one form")
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def _read_mapping(data: Mapping[Any, Any], argument: str, wanted: Sequence[str] | None) -> Table:
    keys = list(data)
    names = [str(key) for key in keys]
    picks = pick_columns(names, wanted, argument)
    parts = [_read_cells(data[keys[pick]], f"column {names[pick]!r} of {argument}") for pick in picks]
    rows = merge_rows({part.argument: part.index for part in parts if part.index is not None})
    columns = [part.columns[0] for part in parts]
    if len({len(column) for column in columns}) > 1:
        raise ValueError(f"the columns of {argument} have different lengths: {[len(c) for c in columns]}")
    typed = frozenset(position for position, part in enumerate(parts) if part.typed_categories)
    return Table(argument, tuple(names[pick] for pick in picks), columns, typed, rows)


def _read_cells(values: Any, where: str) -> Table:
    """A single column, from a series, a scalar, or an array of any shape."""
    frame = None if is_data_array(values) else as_frame(values, where)
    if frame is not None:
        table = _read_frame(values, frame, where, None)
        if len(table.columns) != 1:
            raise ValueError(f"{where} must be one column, but is a table of {len(table.columns)}")
        return table
    array = _array(values, where)
    rows = RowLabels.of_data_array(values) if is_data_array(values) else RowLabels.of_grid(array.shape)
    return Table(where, None, [read_column(array.ravel(), where)], index=rows, flat=True)


def _read_frame(native: Any, frame: Any, argument: str, wanted: Sequence[str] | None) -> Table:
    import narwhals.stable.v2 as nw

    flat = isinstance(frame, nw.Series)
    series = [frame] if flat else list(frame.iter_columns())
    names = [str(column.name) for column in series]
    picks = pick_columns(names, None if flat else wanted, argument)
    columns = [
        _read_series(series[pick], argument if flat else f"column {names[pick]!r} of {argument}") for pick in picks
    ]
    typed = frozenset(position for position, pick in enumerate(picks) if _is_categorical(series[pick]))
    named = None if flat and frame.name in (None, "") else tuple(names[pick] for pick in picks)
    # A bare pandas array gained its index on the way to narwhals.
    index = nw.maybe_get_index(frame) if hasattr(native, "index") else None
    return Table(argument, named, columns, typed, RowLabels.of_grid((len(frame),), index), flat)


def _is_categorical(series: Any) -> bool:
    import narwhals.stable.v2 as nw

    return series.dtype in (nw.Categorical, nw.Enum)


def _read_series(series: Any, where: str) -> Column:
    import narwhals.stable.v2 as nw

    if series.dtype.is_float() or (series.dtype.is_integer() and not _reaches_large(series)):
        precision = {"Float16": np.float16, "Float32": np.float32}.get(str(series.dtype), np.float64)
        return np.asarray(series.cast(nw.Float64).to_numpy(), dtype=precision)
    cells = np.fromiter(series.to_list(), dtype=object, count=len(series))
    cells[series.is_null().to_numpy()] = None
    if _is_categorical(series):
        return np.array([label(cell) for cell in cells], dtype=object)
    return read_column(cells, where)


def _reaches_large(integers: Any) -> bool:
    present = integers.drop_nulls()
    return len(present) > 0 and max(int(present.max()), -int(present.min())) >= LARGE


def _read_array(data: Any, argument: str, wanted: Sequence[str] | None) -> Table:
    array = data if isinstance(data, np.ndarray) and data.dtype.names else _array(data, argument)
    if array.dtype.names:
        return _read_mapping({name: array[name] for name in array.dtype.names}, argument, wanted)
    if array.ndim not in (1, 2):
        raise ValueError(f"{argument} must have one row a run, but has shape {array.shape}")
    flat = array.ndim == 1
    if flat:
        array = array[:, None]
    if fits_floats(array) or (array.dtype.kind == "b" and argument[0] == "y"):
        return Table(argument, None, as_floats(array).T, flat=flat)
    columns = [read_column(values, f"column {i} of {argument}") for i, values in enumerate(array.T)]
    return Table(argument, None, columns, flat=flat)


def _array(data: Any, argument: str) -> NDArray[Any]:
    if isinstance(data, np.ma.MaskedArray):
        values = np.asarray(data)
        cells = as_floats(values) if fits_floats(values) or values.dtype == bool else values.astype(object)
        return np.where(np.ma.getmaskarray(data), np.array(None, dtype=cells.dtype), cells)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{argument} must have the same number of values in every row") from error
    # In a mixed list, NumPy turns numbers into text, and large integers into floats.
    rounded = isinstance(data, list | tuple) and array.dtype == np.float64 and (np.abs(array) >= LARGE).any()
    return np.array(data, dtype=object) if array.dtype.kind == "U" or rounded else array
