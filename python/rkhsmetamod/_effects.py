"""One Hoeffding term on a grid."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from . import _core
from ._arguments import Floats, frozen
from ._containers import as_frame, as_record
from ._encoding import decode, encode
from ._indices import SobolIndices
from ._jobs import Job
from ._laws import column_position
from ._tables import Column, is_labelled_row, read_inputs


@dataclass(frozen=True, eq=False, repr=False)
class Effect:
    """A term's values in the output's units, with one axis for each of its inputs. They average to zero over each.

    Attributes:
        term: The inputs' names.
        grid: For each input its numbers or labels, or for a group its rows.
        values: The fitted term.
        std: Its standard deviation.
        lower: The band's lower edge.
        upper: The band's upper edge.
    """

    term: tuple[str, ...]
    grid: tuple[Column, ...]
    values: Floats
    std: Floats
    lower: Floats
    upper: Floats

    def __repr__(self) -> str:
        return f"Effect({':'.join(self.term)}, shape {self.values.shape})"


class HasTerms(Protocol):
    """What an effect needs of a model."""

    @property
    def levels(self) -> Mapping[str, tuple[str, ...]]: ...
    @property
    def groups(self) -> Mapping[str, tuple[str, ...]]: ...
    @property
    def _core(self) -> _core.Model: ...
    def sobol(self, level: float) -> SobolIndices: ...


def compute_effect(model: HasTerms, term: Any, at: Any, points: int, level: float) -> Effect:
    names = model.sobol(level).names
    positions = _read_term(term, names)
    if isinstance(at, str) and at in names:
        raise ValueError(f"for a pair of inputs, pass a tuple: effect(({names[positions[0]]!r}, {at!r}))")
    if at is not None:
        at = _for_each_input(at, len(positions))
    if at is not None and len(at) != len(positions):
        raise ValueError(f"at must hold a sequence of values for each of the term's {len(positions)} inputs")

    codes, grids = [], []
    for k, position in enumerate(positions):
        columns = model.groups.get(names[position], (names[position],))
        levels = [model.levels.get(column) for column in columns]
        if at is None:
            rows = model._core.grid(position, points)
        else:
            rows = encode(read_inputs([at[k]] if np.isscalar(at[k]) else at[k], "at", columns), columns, levels)
        codes.append(rows)
        decoded = decode(rows, levels)
        grids.append(np.column_stack(decoded) if len(decoded) > 1 else decoded[0])

    shape = [len(rows) for rows in codes]
    _core.check_effect_size(min(math.prod(shape), sys.maxsize))
    combinations = np.hstack([rows[picks.ravel()] for rows, picks in zip(codes, np.indices(shape), strict=True)])
    with Job("effect") as job:
        fields = model._core.effect(positions, combinations, level, job)
    arrays = {name: frozen(values.reshape(shape)) for name, values in fields.items()}
    return Effect(tuple(names[position] for position in positions), frozen(grids), **arrays)


def _read_term(term: Any, names: Sequence[str]) -> list[int]:
    """The positions of a term's inputs."""
    if isinstance(term, str) and term not in names:
        term = term.split(":")
    positions = [column_position(key, names, "term") for key in ([term] if np.ndim(term) == 0 else term)]
    if not positions:
        raise ValueError("term is empty, but must name at least one input")
    if len(set(positions)) < len(positions):
        raise ValueError(f"term is {term!r}, but must name each input once")
    return positions


def _for_each_input(at: Any, inputs: int) -> Any:
    """Named columns serve every input of the term, and each reads its own."""
    if inputs == 1:
        return [at]
    if is_labelled_row(at):
        at = as_record(at)
    if isinstance(at, Mapping) or (isinstance(at, np.ndarray) and at.dtype.names):
        return [at] * inputs
    if isinstance(at, list | tuple):
        return [at] * inputs if _are_records(at) else at
    frame = as_frame(at, "at")
    # A stream can be read only once, so the frame made from it is what is shared.
    return [frame.to_native()] * inputs if hasattr(frame, "columns") else at


def _are_records(at: Sequence[Any]) -> bool:
    """Whether these are the rows of one table, and not a series or a mapping for each input."""
    if not all(isinstance(row, Mapping | tuple) for row in at):
        return False
    records = [as_record(row) or {} for row in at]
    return all(row and row.keys() == records[0].keys() and all(map(np.isscalar, row.values())) for row in records)
