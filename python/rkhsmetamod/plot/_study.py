"""Plots of the output's distribution, and of how a study settles as runs are added."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._arguments import Floats
from .._model import MetaModel
from .._study import Estimate, Exceedance
from ._axes import draw_lines, new_axes, text
from ._models import single

# Denser towards the ends, where the curve flattens.
PROBABILITIES = 0.5 - 0.495 * np.cos(np.linspace(0, np.pi, 81))


def _columns(estimates: Iterable[Estimate]) -> Floats:
    """The values, the lower ends and the upper ends."""
    return np.array([(own.value, own.lower, own.upper) for own in estimates]).T


def _probability(event: Exceedance) -> str:
    return text(f"P({event.event}) = {event.probability}", 60)


def distribution(
    model: MetaModel,
    *,
    above: float | None = None,
    below: float | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The output's distribution function with its band. A limit is marked, and the title gives its probability."""
    found = single(model).distribution(level)
    event = None if above is None and below is None else model.exceedance(above=above, below=below, level=level)
    values, lower, upper = _columns(map(found.quantile, PROBABILITIES))
    ax = new_axes(ax)
    ax.fill_betweenx(PROBABILITIES, lower, upper, color="C0", alpha=0.25, linewidth=0, label=f"{level:.0%} band")
    ax.plot(values, PROBABILITIES, color="C0")
    for limit in (above, below):
        if limit is not None:
            ax.axvline(limit, color="C3", linewidth=1)
    left, right = ax.get_xlim()
    for start, end in ((above, right), (below, left)):
        if start is not None:
            ax.axvspan(start, end, color="C3", alpha=0.08, linewidth=0)
    ax.set(xlabel=text(model.name, 60), ylabel="probability of a lower value", xlim=(left, right), ylim=(0, 1))
    ax.set_title(f"mean {found.mean}" if event is None else _probability(event), fontsize="medium")
    ax.legend(loc="upper left", frameon=False)
    return ax


def convergence(
    models: Sequence[MetaModel],
    *,
    above: float | None = None,
    below: float | None = None,
    level: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """The total indices, or a limit's probability, against the runs of each model, with their intervals.

    Stop when the last intervals are as narrow as you need, and lie within those before them.
    """
    if not isinstance(models, list | tuple) or not models:
        raise TypeError(f"convergence needs a list of models, one for each stage of a study, but was given {models!r}")
    models = sorted(map(single, models), key=lambda model: model.n_rows)
    runs = [model.n_rows for model in models]
    if above is None and below is None:
        ax = _totals(models, runs, level, ax)
    else:
        events = [model.exceedance(above=above, below=below, level=level) for model in models]
        ax = _probabilities(events, runs, ax)
    ax.set_xlabel("runs")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _totals(models: Sequence[MetaModel], runs: list[int], level: float, ax: Axes | None) -> Axes:
    each = [model.sobol(level) for model in models]
    names = each[-1].names
    for found in each:
        if found.names != names:
            raise ValueError(f"the models must have the same inputs and groups, but have {found.names} and {names}")
    ends = np.array([found.total_interval for found in each])
    ax = new_axes(ax, 7.5)
    for rank, k in enumerate(draw_lines(ax, runs, np.array([found.total for found in each]), names, marker="o")):
        ax.fill_between(runs, ends[:, k, 0], ends[:, k, 1], color=f"C{rank}", alpha=0.2, linewidth=0)
    ax.set_ylim(0, min(1.02, 1.05 * ends.max()) or 1)
    ax.set_ylabel(f"total index on {text(models[-1].name)}")
    last = f"At {runs[-1]} runs: Q² = {models[-1]._q2_text}, indices within ±{np.ptp(ends[-1], axis=1).max() / 2:.2g}"
    ax.set_title(last, fontsize="medium")
    return ax


def _probabilities(events: list[Exceedance], runs: list[int], ax: Axes | None) -> Axes:
    values, lower, upper = _columns(event.probability for event in events)
    ax = new_axes(ax)
    ax.errorbar(runs, values, [values - lower, upper - values], marker="o", capsize=3)
    if values[-1] > 0 and upper.max() > 20 * values[-1]:
        ax.set(yscale="log", ylim=(values[-1] / 20, None))
    else:
        ax.set_ylim(bottom=0)
    ax.set_ylabel(f"probability, with its {events[-1].level:.0%} interval")
    ax.set_title(_probability(events[-1]), fontsize="medium")
    return ax
