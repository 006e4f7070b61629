"""The models that `fit` returns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from . import _arguments
from ._arguments import Floats, count, frozen, number, optional_number, read_only
from ._core import Model, Models
from ._design import as_design
from ._effects import Effect, compute_effect
from ._encoding import decode, encode
from ._html import table, view
from ._indices import SobolIndices
from ._jobs import Job
from ._laws import declarations, read_known_law
from ._levels import level_value
from ._study import Distribution, Exceedance
from ._tables import read_inputs


@dataclass(frozen=True, eq=False, repr=False)
class _Fitted:
    """What models of one output and of several share."""

    input_names: tuple[str, ...]
    levels: Mapping[str, tuple[str, ...]]
    groups: Mapping[str, tuple[str, ...]]
    group_reasons: Mapping[str, str]
    n_rows: int
    dropped_rows: tuple[int, ...]
    notes: tuple[str, ...]
    _empty_columns: tuple[int, ...]
    _core: Model | Models

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False, *, n_threads: int | None = None) -> Floats: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True], *, n_threads: int | None = None) -> tuple[Floats, Floats]: ...
    def predict(
        self, X: Any, return_std: bool = False, *, n_threads: int | None = None
    ) -> Floats | tuple[Floats, Floats]:
        """The expected response at each row, and on request the standard deviation of the noise-free response.

        The columns of a frame are matched by name, and those of an array by position.
        """
        points = self._points(X)
        with Job("predict", n_threads) as job:
            mean = self._core.predict(points, False, job)
            return (mean, self._core.predict(points, True, job)) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.9, *, n_threads: int | None = None) -> tuple[Floats, Floats]:
        """The lower and upper end of the interval in which a new run at each row falls with this probability.

        It includes the noise, follows noise that varies with the inputs, and widens beyond the runs.
        """
        points = self._points(X)
        with Job("predict_interval", n_threads) as job:
            ends = self._core.predict_interval(points, number("level", level), job)
        return ends["lower"], ends["upper"]

    def _points(self, X: Any) -> Floats:
        table = read_inputs(X, "X", self.input_names)
        if self._empty_columns and len(table.columns) == len(self.input_names) + len(self._empty_columns):
            kept = [column for position, column in enumerate(table.columns) if position not in self._empty_columns]
            table = replace(table, columns=kept)
        return encode(table, self.input_names, [*map(self.levels.get, self.input_names)])

    def sobol(self, level: float = 0.9) -> SobolIndices:
        """The Sobol indices, with intervals of the given probability. For several outputs, weighted by variance."""
        return SobolIndices._from_core(self._core.sobol(number("level", level)))

    def summary(self) -> str:
        """How good the fit is, which inputs matter, how the output is spread, and what was done to the table."""
        with Job("summary", progress=False) as job:
            return self._core.summary(job)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `load` reads, in Python or Rust. It can hold the runs themselves.

        A file that is there is replaced whole or not at all.
        """
        self._core.save(path)


@dataclass(frozen=True, eq=False, repr=False)
class MetaModel(_Fitted):
    """A fitted Hoeffding decomposition of one output.

    Attributes:
        name: The output's.
        q2: The share of the variance that it predicted of the runs in `left_out()`. Noise counts against it.
        noise_share: The share of the variance that is noise, or detail too fine for the runs to resolve.
        variance: That of the noise-free response under the inputs' laws. The indices are shares of it.
        notes: What a reader should know besides the numbers.
        input_names: The columns of X, less any that were wholly empty.
        levels: Those of each categorical column.
        groups: From a name to the columns that count as one input, declared or found.
        group_reasons: For each group that was found, why.
        n_rows: The number of runs fitted.
        dropped_rows: The 0-based rows that `missing="drop"` left out.
    """

    name: str
    q2: float
    noise_share: float
    variance: float
    _q2_text: str
    _has_names: bool
    _non_text: tuple[str, ...]
    _core: Model

    @classmethod
    def _from_core(cls, core: Model) -> MetaModel:
        fields = read_only(core.fields())
        names, groups = fields["input_names"], fields["groups"]
        fields["levels"] = {
            name: known for name, known in zip(names, fields["levels"], strict=True) if known is not None
        }
        fields["groups"] = {name: tuple(names[column] for column in columns) for name, columns, _ in groups}
        return cls(**fields, group_reasons={name: reason for name, _, reason in groups if reason}, _core=core)

    def effect(
        self, term: str | int | Sequence[str | int], at: Any = None, *, points: int = 51, level: float = 0.9
    ) -> Effect:
        """A term's curve or surface, with its band.

        Args:
            term: An input or a group, or several for their interaction alone, by name or position in `sobol().names`.
            at: Values of the input, a sequence of them for each input, or named columns;
                their every combination is evaluated.
                By default, `points` numbers across each range, each level of a category, each distinct row of a group.
            level: The band's probability at each point.
        """
        return compute_effect(self, term, at, count("points", points), number("level", level))

    def gradient(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """Rows × `input_names`: the derivatives of `predict`, in the table's own units.

        They are zero for a category, and for an input where it does not apply. Jumps are left out.
        """
        points = self._points(X)
        with Job("gradient", n_threads) as job:
            return self._core.gradient(points, job)

    def draws(self, X: Any, count: int, *, n_threads: int | None = None) -> Floats:
        """`count` × rows: noise-free responses that the runs also allow, which scatter as `return_std` says.

        Row k is the same function at every call, whatever `X` and `count` are.
        """
        points = self._points(X)
        with Job("draws", n_threads) as job:
            return self._core.draws(points, _arguments.count("count", count), job)

    def distribution(self, level: float = 0.9, *, n_threads: int | None = None) -> Distribution:
        """The mean, standard deviation and quantiles of the noise-free output, with intervals of this probability."""
        return Distribution._of(self._core, number("level", level), n_threads)

    def exceedance(
        self,
        *,
        above: float | None = None,
        below: float | None = None,
        level: float = 0.9,
        n_threads: int | None = None,
    ) -> Exceedance:
        """The probability that the noise-free output is above a limit, or below one, and what drives that.

        With both limits, it is the probability of being outside the range between them.
        """
        limits = optional_number("above", above), optional_number("below", below)
        return Exceedance._of(self._core, *limits, number("level", level), n_threads)

    def with_inputs(self, inputs: Any, *, n_threads: int | None = None) -> MetaModel:
        """The same fitted function under other laws, with no refit.

        Args:
            inputs: As in `fit`. An input that is not named, or whose law is None, keeps the law that it has. Where the
                new laws reach beyond the runs, the intervals widen and the notes say so.
        """
        declared = zip(self.input_names, declarations(inputs, self.input_names), strict=True)
        laws = [(name, read_known_law(law, name)) for name, law in declared if law is not None]
        with Job("with_inputs", n_threads) as job:
            return self._from_core(self._core.with_inputs(laws, job))

    def suggest(
        self, count: int, *, above: float | None = None, below: float | None = None, n_threads: int | None = None
    ) -> Any:
        """New and distinct runs that lower the error most. With a limit, those that settle its probability.

        They keep away from runs that failed. They are no sample of the laws, so those must be declared, both in this
        model and in the next fit.

        Returns:
            A dictionary of columns if those of X had names, and otherwise an array. The most useful run is first.
        """
        limits = optional_number("above", above), optional_number("below", below)
        with Job("suggest", n_threads) as job:
            rows = self._core.suggest(_arguments.count("count", count), *limits, job)
        levels = {**self.levels} | {name: tuple(map(level_value, self.levels[name])) for name in self._non_text}
        return as_design(self.input_names, decode(rows, [*map(levels.get, self.input_names)]), self._has_names)

    def left_out(self) -> LeftOut:
        """The runs on which `q2` was measured: all of a table under 1200 runs, and 800 to 5000 of a longer one."""
        rows, observed, predicted = zip(*self._core.left_out(), strict=True)
        weights = self._core.left_out_weights() or np.ones(len(rows))
        return LeftOut(*frozen([np.array(values) for values in (rows, observed, predicted, weights)]))

    def _repr_html_(self) -> str:
        quality = f"{self.name}: {self.n_rows} runs, Q² = {self._q2_text}, noise share {self.noise_share:.1%}."
        return view([quality, *self.notes], self.sobol()._html_tables())

    def __repr__(self) -> str:
        return f"MetaModel({self.name!r}, {self.n_rows} runs, {len(self.input_names)} inputs, q2={self.q2:.4f})"


@dataclass(frozen=True, eq=False, repr=False)
class LeftOut:
    """Rows of the table, their outputs, and their predictions by members that were tuned and fitted without them.

    Their `weights` in `q2` are 1, unless the runs are clearly no sample of the declared laws.
    """

    rows: np.typing.NDArray[np.intp]
    observed: Floats
    predicted: Floats
    weights: Floats

    def __repr__(self) -> str:
        return f"LeftOut({len(self.rows)} runs)"


@dataclass(frozen=True, eq=False, repr=False)
class MultiOutputModel(_Fitted):
    """A `MetaModel` for each column of y. Index it by name or position. Predictions are rows × outputs.

    Attributes:
        outputs: From each output's name to its model.
        q2: Each output's.
        noise_share: Each output's.
        n_rows: The most runs that any output has.
        dropped_rows: The rows that any output lacks.
        notes: The outputs' notes on their runs and on the table, each once.
    """

    outputs: Mapping[str, MetaModel]
    q2: Floats
    noise_share: Floats
    _core: Models

    @classmethod
    def _from_core(cls, core: Models) -> MultiOutputModel:
        models = [MetaModel._from_core(model) for model in core.outputs()]
        shared: dict[str, Any] = {name: getattr(models[0], name) for name in _Fitted.__dataclass_fields__}
        shared |= {
            "n_rows": max(model.n_rows for model in models),
            "dropped_rows": tuple(sorted({row for model in models for row in model.dropped_rows})),
            "notes": tuple(core.notes()),
            "_core": core,
        }
        q2, noise_share = frozen(np.array([(model.q2, model.noise_share) for model in models])).T
        return cls(**shared, outputs={model.name: model for model in models}, q2=q2, noise_share=noise_share)

    def __getitem__(self, output: str | int) -> MetaModel:
        if isinstance(output, str) and output not in self.outputs:
            raise KeyError(f"{output!r} is not among the outputs {list(self.outputs)}")
        return self.outputs[output] if isinstance(output, str) else list(self.outputs.values())[output]

    if not TYPE_CHECKING:  # which would take any name for valid

        def __getattr__(self, name: str) -> Any:
            hint = f"; it is for one output, as in model[0].{name}" if hasattr(MetaModel, name) else ""
            raise AttributeError(f"a MultiOutputModel has no attribute {name!r}{hint}")

    def __len__(self) -> int:
        return len(self.outputs)

    def __iter__(self) -> Iterator[MetaModel]:
        return iter(self.outputs.values())

    def _repr_html_(self) -> str:
        lines = table(["output", "Q²"], ((model.name, model._q2_text) for model in self))
        notes = dict.fromkeys(note for model in self for note in model.notes)
        heading = f"{len(self)} outputs, {self.n_rows} runs. Indices weighted by each output's variance."
        outputs = f"<details><summary>Outputs</summary>{lines}</details>"
        return view([heading, *list(notes)[:10]], self.sobol()._html_tables(), outputs)

    def __repr__(self) -> str:
        return f"MultiOutputModel({len(self)} outputs, {self.n_rows} runs, {len(self.input_names)} inputs)"
