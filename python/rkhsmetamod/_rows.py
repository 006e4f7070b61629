"""Rows are paired by position. This checks that whatever else identifies them agrees with that pairing."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class RowLabels:
    """What a container says of its rows.

    Attributes:
        shape: That of the grid that was flattened into rows, without its axes of length 1.
        dims: xarray's names for the grid's axes.
        index: A pandas index with a label for each row.
    """

    shape: tuple[int, ...]
    dims: tuple[Any, ...] | None = None
    index: Any = None

    @classmethod
    def of_grid(cls, shape: tuple[int, ...], index: Any = None) -> RowLabels:
        return cls(tuple(length for length in shape if length != 1), None, index)

    @classmethod
    def of_data_array(cls, array: Any) -> RowLabels:
        """With a row for each of the array's cells."""
        if array.size > 1:
            array = array.squeeze()
        return cls(
            cls.of_grid(array.shape).shape, array.dims or None, array.to_series().index if array.indexes else None
        )

    def axis_names(self) -> tuple[Any, ...]:
        return self.dims or (() if self.index is None else tuple(self.index.names))


def check_same_rows(rows: RowLabels | None, name: str, other: RowLabels | None, other_name: str) -> None:
    if rows is None or other is None:
        return
    axes, other_axes = rows.axis_names(), other.axis_names()
    # The names of a pandas index bind it to nothing, but their order still shows a transposed grid.
    comparable = (rows.dims and other.dims) or set(axes) == set(other_axes)
    if comparable and axes != other_axes and len(set(axes + other_axes)) > 1:
        raise ValueError(
            f"{name} runs along the dimensions {axes}, but {other_name} along {other_axes}; "
            "broadcast or transpose them to the same, or take both from one Dataset.to_dataframe()"
        )
    if math.prod(rows.shape) != math.prod(other.shape):
        # The caller reports unequal lengths.
        return
    if len(rows.shape) > 1 and len(other.shape) > 1 and rows.shape != other.shape:
        raise ValueError(f"{name} has shape {rows.shape}, but {other_name} has shape {other.shape}; make them the same")
    if rows.index is None or other.index is None or rows.index.equals(other.index):
        return
    labels, other_labels = rows.index.tolist(), other.index.tolist()
    for row in range(len(labels)):
        if not _same_label(labels[row], other_labels[row]):
            raise ValueError(
                f"the index of {name} disagrees with that of {other_name}: row {row} is {labels[row]!r} in one and "
                f"{other_labels[row]!r} in the other; align them, or use .to_numpy() to pair rows by position"
            )


def merge_rows(columns: dict[str, RowLabels]) -> RowLabels | None:
    """The rows that the columns of a mapping share. The keys name the columns in messages."""
    if not columns:
        return None
    # Not every column need have a grid, dimensions or an index, so each is compared with the first that does.
    gridded = max(columns, key=lambda name: len(columns[name].shape))
    named = max(columns, key=lambda name: columns[name].dims is not None)
    indexed = max(columns, key=lambda name: columns[name].index is not None)
    for name, rows in columns.items():
        for reference in dict.fromkeys([named, gridded, indexed]):
            check_same_rows(rows, name, columns[reference], reference)
    lengths = [math.prod(rows.shape) for rows in columns.values()]
    shape = columns[gridded].shape
    for name, rows in columns.items():
        if rows.shape != shape and len(set(lengths)) == 1:
            raise ValueError(f"{name} has shape {rows.shape}, but {gridded} has shape {shape}; make them the same")
    return RowLabels(shape, columns[named].dims, columns[indexed].index)


def _same_label(first: Any, second: Any) -> bool:
    # A comparison with pandas' missing value is neither true nor false.
    equal = first is second or first == second
    return isinstance(equal, bool | np.bool_) and bool(equal)
