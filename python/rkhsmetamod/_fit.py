"""`fit`: one call from a table of runs to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any, Literal, Protocol, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Floats, count, number_list, optional_count
from ._columns import flags_as_numbers, holds_labels
from ._encoding import encode, settle_law
from ._extras import require
from ._jobs import Job
from ._laws import Law, column_position, declarations, is_salib_problem, read_law, salib_groups, salib_names
from ._model import MetaModel, MultiOutputModel
from ._tables import Table, read_inputs, read_outputs, read_per_run


@dataclass(frozen=True)
class Request:
    """The options of a fit, as the core reads them."""

    inputs: list[tuple[str, Law]]
    has_names: bool
    non_text: list[str]
    outputs: list[str]
    groups: list[tuple[str, list[int]]] | None
    independent_groups: bool
    max_order: int | None
    drop_missing: bool
    failure_codes: list[float] | None
    units: list[int] | None
    is_quick: bool
    seed: int


class Series(Protocol):
    """Of pandas or polars."""

    def to_frame(self) -> Any: ...


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...


class Options(TypedDict, total=False):
    """The keywords of `fit`, for its overloads."""

    inputs: Any
    groups: Mapping[str, Sequence[str | int]] | None
    max_order: int | None
    missing: Literal["raise", "drop"]
    failure_codes: ArrayLike | None
    units: Any
    effort: Literal["full", "quick"]
    n_threads: int | None
    n_jobs: int | None
    random_state: int
    verbose: bool
    progress: bool | None


@overload
def fit(X: Any, y: np.ndarray[tuple[int], Any] | Sequence[float] | Series, **options: Unpack[Options]) -> MetaModel: ...
@overload
def fit(
    X: Any,
    y: np.ndarray[tuple[int, int], Any] | Sequence[Sequence[float]] | Mapping[str, Any] | Frame,
    **options: Unpack[Options],
) -> MultiOutputModel: ...
@overload
def fit(X: Any, y: object, **options: Unpack[Options]) -> MetaModel | MultiOutputModel: ...
def fit(
    X: Any,
    y: Any,
    *,
    inputs: Any = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    max_order: int | None = None,
    missing: Literal["raise", "drop"] = "raise",
    failure_codes: ArrayLike | None = None,
    units: Any = None,
    effort: Literal["full", "quick"] = "full",
    n_threads: int | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    verbose: bool = False,
    progress: bool | None = None,
) -> MetaModel | MultiOutputModel:
    """Fits a sparse Hoeffding decomposition to a table of runs. There is nothing to tune.

    Args:
        X: One row a run, in physical units: an array, a pandas or polars frame, or a mapping of columns. Text,
            boolean and categorical columns are categories.
        y: The output, or a table of several.
        inputs: The laws under which indices are computed: one for all columns, one for each, a mapping by name, or
            a SALib problem. A law is `(low, high)`, a `scipy.stats` distribution, `"categorical"`, or a mapping from
            levels to probabilities. By default, each column's observed distribution.
        groups: From a name to columns that count as one input. By default, clearly dependent columns are grouped
            unless they have declared laws. A mapping, even `{}`, declares all else independent.
        max_order: The most inputs in any term. By default the data decide.
        missing: Whether rows with missing or infinite values raise an error, or are dropped and reported. Each
            output keeps the rows in which it has a value.
        failure_codes: Values of y that stand for a failed run, and count as missing. By default, a few values that are
            plainly codes, such as -999 or 1e30, raise an error. A list, even `[]`, declares all other values real.
        units: What `q2` leaves out together, such as a scenario that recurs under several policies: a label for
            each row, or the names of the columns of X that identify it. By default, rows with the same inputs.
        effort: `"quick"` runs the same code with fewer folds and members, for loops and first looks.
        n_threads: By default all cores. The result does not depend on it.
        n_jobs: Sends batches of outputs to this many joblib workers, which may be on a cluster. There is then no bar.
        random_state: Seeds the folds, the members' starting points and the draws.
        verbose: Prints each stage.
        progress: Shows a bar. By default, on long work in a terminal or notebook.

    Returns:
        A `MetaModel`, or a `MultiOutputModel` if y has several columns. Type checkers take any table for
        several outputs, and an array of unknown shape for one.
    """
    if missing not in ("raise", "drop"):
        raise ValueError(f'missing is {missing!r}, but must be "raise" or "drop"')
    if effort not in ("full", "quick"):
        raise ValueError(f'effort is {effort!r}, but must be "full" or "quick"')
    _check_size(X, y)
    table = read_inputs(X, "X")
    has_names = table.names is not None
    if is_salib_problem(inputs):
        table = _name_by_problem(table, salib_names(inputs))
    names = [table.name(column) for column in range(len(table.columns))]
    # SALib samples the members of a group independently.
    independent_groups = is_salib_problem(inputs) and groups is None
    if independent_groups:
        groups = salib_groups(inputs, names)
    outputs, Y = read_outputs(y, "y", table)
    declared = [read_law(law, name) for law, name in zip(declarations(inputs, names), names, strict=True)]
    laws = [settle_law(table, column, law) for column, law in enumerate(declared)]
    request = Request(
        inputs=list(zip(names, laws, strict=True)),
        has_names=has_names,
        non_text=_non_text_categories(table, names, laws),
        outputs=list(outputs.names or (["y"] if Y.shape[1] == 1 else map(outputs.name, range(Y.shape[1])))),
        groups=_read_groups(groups, names),
        independent_groups=independent_groups,
        max_order=optional_count("max_order", max_order),
        drop_missing=missing == "drop",
        failure_codes=None if failure_codes is None else number_list("failure_codes", failure_codes),
        units=_read_units(units, table, names),
        is_quick=effort == "quick",
        seed=count("random_state", random_state),
    )
    numbers = (
        encode(table, names, [law.get("levels") if law else None for law in laws]) if names else np.empty((len(Y), 0))
    )
    if n_jobs is None:
        models = _run(numbers, Y, request, n_threads, verbose, progress)
    else:
        models = _distribute(numbers, Y, request, n_threads, verbose, n_jobs)
    if len(models) == 1:
        return MetaModel._from_core(models[0])
    return MultiOutputModel._from_core(_core.Models.join(models))


def _run(
    X: Floats, Y: Floats, request: Request, n_threads: int | None, verbose: bool = False, progress: bool | None = False
) -> list[_core.Model]:
    with Job("fit", n_threads, verbose=verbose, progress=progress) as job:
        return _core.fit(X, Y, request, job)


def _distribute(
    X: Floats, Y: Floats, request: Request, n_threads: int | None, verbose: bool, n_jobs: int
) -> list[_core.Model]:
    """The batches are those that the core forms itself, so the numbers are the same wherever they run."""
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral):
        raise TypeError(f"n_jobs must be an integer, but is {n_jobs!r}")
    joblib = require("joblib")
    with Job("fit", n_threads, progress=False) as job:
        boundaries = _core.batch_boundaries(X, Y, request, job)
    batches = [slice(*ends) for ends in pairwise([0, *boundaries, Y.shape[1]])]
    task = joblib.delayed(_run)
    tasks = (
        task(X, Y[:, batch], replace(request, outputs=request.outputs[batch]), n_threads, verbose) for batch in batches
    )
    return [model for models in joblib.Parallel(n_jobs=n_jobs)(tasks) for model in models]


def _check_size(X: Any, y: Any) -> None:
    """Refuses oversized arrays and frames before they are copied."""
    # A mapping has no shape, though xarray would answer with a variable of that name.
    shapes = [() if isinstance(table, Mapping) else getattr(table, "shape", ()) for table in (X, y)]
    (rows, inputs), (_, outputs) = ([*shape, 1, 1][:2] for shape in shapes)
    if all(isinstance(size, int) for size in (rows, inputs, outputs)):
        _core.check_size(rows, inputs, outputs)


def _name_by_problem(table: Table, names: list[str] | None) -> Table:
    if names is None or table.names is not None:
        return table
    if len(names) != len(table.columns):
        raise ValueError(f"inputs names {len(names)} variables, but X has {len(table.columns)} columns")
    return replace(table, names=tuple(names))


def _non_text_categories(table: Table, names: list[str], laws: list[Law]) -> list[str]:
    categories = [column for column, law in enumerate(laws) if law and "levels" in law]
    return [names[column] for column in categories if not holds_labels(flags_as_numbers(table.columns[column]))]


def _read_groups(groups: Any, names: list[str]) -> list[tuple[str, list[int]]] | None:
    if groups is None:
        return None
    if not isinstance(groups, Mapping):
        raise TypeError(f'groups must map a name to columns, as in {{"shape": ["x1", "x2"]}}, but is {groups!r}')
    members = {name: [columns] if isinstance(columns, str | int) else columns for name, columns in groups.items()}
    return [(str(name), [column_position(key, names, "groups") for key in keys]) for name, keys in members.items()]


def _read_units(units: Any, table: Table, names: list[str]) -> list[int] | None:
    if units is None:
        return None
    keys = [units] if isinstance(units, str) else units
    rows = len(table.columns[0]) if names else 0
    if isinstance(keys, list | tuple) and len(keys) != rows and all(isinstance(key, str) for key in keys):
        columns = [table.columns[column_position(key, names, "units")] for key in keys]
    else:
        columns = list(read_per_run(units, "units", table).columns)
    numbers: dict[tuple[str, ...], int] = {}
    return [numbers.setdefault(tuple(map(str, row)), len(numbers)) for row in zip(*columns, strict=True)]
