"""Sobol indices."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._arguments import Floats, read_only
from ._core import index_tables, index_text
from ._extras import require
from ._html import table, view


@dataclass(frozen=True, eq=False, repr=False)
class SobolIndices:
    """Shares of the variance of the noise-free response. All are zero when it does not vary.

    Attributes:
        names: The inputs, or groups of inputs.
        first: Each input's main effect alone.
        total: Every term that contains the input.
        shapley: Every term that contains the input, split equally among the term's inputs.
        first_interval: Lower and upper ends, inputs × 2. None for a penalised fit.
        total_interval: Likewise.
        terms: From a tuple of names to that term's index, largest first.
        level: The probability of the intervals.
    """

    names: tuple[str, ...]
    first: Floats
    total: Floats
    shapley: Floats
    first_interval: Floats | None
    total_interval: Floats | None
    terms: Mapping[tuple[str, ...], float]
    level: float | None = None

    @classmethod
    def _from_core(cls, fields: dict[str, Any]) -> SobolIndices:
        terms = {tuple(fields["names"][i] for i in term): index for term, index in fields.pop("terms")}
        return cls(**read_only(fields), terms=terms)

    def to_frame(self) -> Any:
        """A pandas data frame with one row an input."""
        columns = {"first": self.first, "total": self.total, "shapley": self.shapley}
        for name, ends in (("first", self.first_interval), ("total", self.total_interval)):
            if ends is not None:
                columns |= {f"{name}_low": ends[:, 0], f"{name}_high": ends[:, 1]}
        pandas = require("pandas")
        return pandas.DataFrame(columns, index=pandas.Index(self.names, name="input"))

    def __str__(self) -> str:
        """Every input, largest total first."""
        return index_text(self)

    def _repr_html_(self) -> str:
        return view([], self._html_tables())

    def _html_tables(self) -> str:
        return "".join(table(header, rows) for header, rows in index_tables(self))

    def __repr__(self) -> str:
        order = (-self.total).argsort(kind="stable")
        shown = [f"{self.names[i]}: {self.first[i]:.3f}/{self.total[i]:.3f}" for i in order[:5]]
        return f"SobolIndices(first/total {', '.join(shown + ['…'] * (len(order) > 5))})"
