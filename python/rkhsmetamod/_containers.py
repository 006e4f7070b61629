"""Recognises the containers of other libraries, and hands to narwhals those that it can read."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

# An object with one of these has names for its columns, which `np.asarray` would drop.
_SIGNS_OF_NAMES = ("columns", "column_names", "colnames", "keys", "__dataframe__")
# Arrow and Parquet keep the unnamed index of a pandas frame in such columns.
_STORED_INDEX = re.compile(r"__index_level_\d+__")


def is_data_array(data: Any) -> bool:
    return _is_instance(data, "xarray", "DataArray")


def as_frame(data: Any, argument: str) -> Any:
    """An eager narwhals frame or series, or None for what has no named columns and is left to NumPy."""
    if isinstance(data, np.ndarray | list | tuple | range) or np.isscalar(data):
        return None
    if is_data_array(data):
        if data.ndim != 2 or data.dims[1] not in data.indexes:
            return None
        data = data.to_pandas()
    elif _is_instance(data, "dask.dataframe", "Series"):
        data = data.compute()
    elif _is_instance(data, "pyarrow", "Array"):
        data = sys.modules["pyarrow"].chunked_array([data])
    elif _is_instance(data, "pandas.api.extensions", "ExtensionArray") or _is_instance(data, "pandas", "Index"):
        data = sys.modules["pandas"].Series(data).rename(None)

    import narwhals.stable.v2 as nw

    # narwhals refuses repeated names too, but cannot say which argument has them.
    if _is_instance(data, "pandas", "DataFrame"):
        check_distinct_names(map(str, data.columns), argument)
    elif _is_instance(data, "pyarrow", "Table") or _is_instance(data, "pyarrow", "RecordBatch"):
        check_distinct_names(data.column_names, argument)
    frame = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.Series):
        return frame
    if not isinstance(frame, nw.DataFrame) and hasattr(data, "__arrow_c_stream__"):
        frame = nw.from_arrow(data, backend="pyarrow")
    if isinstance(frame, nw.DataFrame):
        stored_index = [name for name in frame.columns if _STORED_INDEX.fullmatch(str(name))]
        return frame.drop(stored_index) if stored_index else frame
    if any(hasattr(data, sign) for sign in _SIGNS_OF_NAMES):
        raise TypeError(
            f"{argument} is of type {type(data).__name__}, whose columns cannot be read by name; pass a pandas, polars "
            "or Arrow table, a dictionary of columns, or an array to match by position"
        )
    return None


def as_record(row: Any) -> Mapping[Any, Any] | None:
    """The cells of a row by their names, if it has names."""
    if is_data_array(row):
        return dict(row.to_series()) if row.ndim == 1 and row.indexes else None
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    return dict(row) if hasattr(row, "keys") else None


def check_distinct_names(names: Iterable[str], argument: str) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise ValueError(f"{argument} has more than one column named {repeated[0]!r}; give each its own name")


def _is_instance(data: Any, module: str, name: str) -> bool:
    """Imports nothing: there can be no instance of a class whose module is not loaded."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))
