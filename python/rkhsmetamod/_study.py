"""The output's distribution, and the probability that it passes a limit."""

from dataclasses import dataclass
from typing import Any

from . import _core
from ._arguments import number, read_only
from ._core import Model
from ._indices import SobolIndices
from ._jobs import Job


@dataclass(frozen=True)
class Estimate:
    """A number of the fitted function, and the ends of its interval, which shows what the runs leave open."""

    value: float
    lower: float
    upper: float

    def __str__(self) -> str:
        return _core.estimate_text(self.value, self.lower, self.upper)

    def __repr__(self) -> str:
        return f"Estimate({self})"


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The noise-free output under the inputs' laws.

    Attributes:
        name: The output's.
        mean: Its mean.
        std: Its standard deviation.
        level: The probability of the intervals.
    """

    name: str
    mean: Estimate
    std: Estimate
    level: float
    _model: Model
    _n_threads: int | None
    _core: _core.Distribution

    @classmethod
    def _of(cls, model: Model, level: float, n_threads: int | None) -> Distribution:
        with Job("distribution", n_threads) as job:
            core = model.distribution(level, job)
        fields = core.fields()
        fields |= {name: Estimate(*fields[name]) for name in ("mean", "std")}
        return cls(**fields, _model=model, _n_threads=n_threads, _core=core)

    def quantile(self, p: float) -> Estimate:
        """The output that is not exceeded with probability `p`, which may be as close to 0 or 1 as 1e-8."""
        with Job("quantile", self._n_threads) as job:
            return Estimate(*self._core.quantile(number("p", p), job))

    def __reduce__(self) -> tuple[Any, ...]:
        # The model is smaller than the sample, and gives the same one again.
        return self._of, (self._model, self.level, self._n_threads)

    def __str__(self) -> str:
        return self._core.text()

    def __repr__(self) -> str:
        return f"Distribution({self.name!r}, mean {self.mean}, std {self.std})"


@dataclass(frozen=True, eq=False, repr=False)
class Exceedance:
    """The event that the noise-free output is past a limit.

    Attributes:
        event: In words, such as "flow > 150".
        above: The upper limit, if there is one.
        below: The lower limit, if there is one.
        probability: That of the event, under the inputs' laws.
        level: The probability of the intervals.
        notes: What the interval cannot allow for.
    """

    event: str
    above: float | None
    below: float | None
    probability: Estimate
    level: float
    notes: tuple[str, ...]
    _model: Model
    _n_threads: int | None
    _core: _core.Exceedance

    @classmethod
    def _of(
        cls, model: Model, above: float | None, below: float | None, level: float, n_threads: int | None
    ) -> Exceedance:
        with Job("exceedance", n_threads) as job:
            core = model.exceedance(above, below, level, job)
        fields = read_only(core.fields())
        fields["probability"] = Estimate(*fields["probability"])
        return cls(**fields, _model=model, _n_threads=n_threads, _core=core)

    def sobol(self) -> SobolIndices:
        """The indices of the event's indicator, which say what drives it.

        A rare event needs several inputs at once, so its first-order indices are small: rank by `total`.
        """
        with Job("sobol", self._n_threads) as job:
            return SobolIndices._from_core(self._core.sobol(job))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._model, self.above, self.below, self.level, self._n_threads)

    def __str__(self) -> str:
        return self._core.text()

    def __repr__(self) -> str:
        return f"Exceedance({self.event!r}, probability {self.probability})"
