"""Plots of Sobol indices."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._indices import SobolIndices
from .._model import MultiOutputModel
from .._study import Exceedance
from ._axes import draw_lines, heat_map, new_axes, text


def _largest(source: Any, top: int | None) -> tuple[SobolIndices, list[int]]:
    if not isinstance(source, SobolIndices) and not hasattr(source, "sobol"):
        raise TypeError(f"this plot takes a model or its SobolIndices, but was given a {type(source).__name__}")
    found = source if isinstance(source, SobolIndices) else source.sobol()
    return found, np.argsort(-found.total, kind="stable")[:top].tolist()


def indices(source: Any, *, top: int | None = None, ax: Axes | None = None) -> Axes:
    """First-order and total indices of a model, an `Exceedance` or `SobolIndices`, with their intervals.

    `top` keeps the largest.
    """
    found, order = _largest(source, top)
    many, rows = len(order) > 20, np.arange(len(order))
    ax = new_axes(ax, 7, 1.4 + len(order) * (0.2 if many else 0.42))
    for shift, name, values, ends in (
        (-0.19, "first-order", found.first, found.first_interval),
        (0.19, "total", found.total, found.total_interval),
    ):
        errors = None if ends is None else np.abs(ends[order].T - values[order])
        ax.barh(rows + shift, values[order], 0.38, xerr=errors, label=name, error_kw={"linewidth": 1})
    labels = [text(found.names[k], 46, 1) if many else text(found.names[k]) for k in order]
    ax.set_yticks(rows, labels, fontsize="small" if many else None)
    ax.set(xlabel="share of the variance", xlim=(0, None), ylim=(len(order) - 0.4, -0.6))
    ax.legend(loc="lower right", frameon=False)
    if isinstance(source, Exceedance):
        ax.set_xlabel("share of the event's variance")
        ax.set_title(text(f"What drives {source.event}", 60), fontsize="medium")
    return ax


def interactions(source: Any, *, top: int | None = 12, ax: Axes | None = None) -> Axes:
    """For each pair among the `top` inputs, the summed indices of all the terms that contain both."""
    found, order = _largest(source, top)
    if len(order) < 2:
        raise ValueError("interactions need at least two inputs")
    rank, shares = {found.names[k]: position for position, k in enumerate(order)}, np.zeros((len(order), len(order)))
    for term, index in found.terms.items():
        for a, b in itertools.combinations(sorted(rank[name] for name in term if name in rank), 2):
            shares[b, a] += index
    shares[np.triu_indices(len(order))] = np.nan
    size = min(0.5 * len(order), max(6, 0.2 * len(order)))
    ax = new_axes(ax, 4.5 + size, 2.8 + size)
    highest = max(np.nanmax(shares), 0.01)
    heat_map(
        ax, shares[1:, :-1], "share of the variance, in terms with both", ".3f", cmap="Blues", vmin=0, vmax=highest
    )
    labels = [text(name, 32, 1) for name in rank]
    ax.set_xticks(range(len(order) - 1), labels[:-1], rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(order) - 1), labels[1:])
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def indices_over_time(
    model: MultiOutputModel, times: Any = None, *, total: bool = True, ax: Axes | None = None
) -> Axes:
    """Each input's total, or first-order, index across the outputs, with its interval. Outputs with none leave gaps."""
    if not isinstance(model, MultiOutputModel):
        raise TypeError("indices_over_time needs a model of several outputs: fit a y with one column a time")
    if times is not None and len(times) != len(model):
        raise ValueError(f"times has {len(times)} values, but the model has {len(model)} outputs")
    ax, kind, each = (
        new_axes(ax, 8.5),
        "total" if total else "first",
        [output.sobol() for output in model.outputs.values()],
    )
    known = np.array([1.0 if found.terms else np.nan for found in each])[:, None]
    values = np.array([getattr(found, kind) for found in each]) * known
    ends = np.array([getattr(found, f"{kind}_interval") for found in each]) * known[:, None]
    x = np.arange(len(model)) if times is None else np.asarray(times)
    for rank, k in enumerate(draw_lines(ax, x, values, each[0].names, marker="o" if len(x) < 15 else "")):
        ax.fill_between(x, ends[:, k, 0], ends[:, k, 1], color=f"C{rank}", alpha=0.2, linewidth=0)
    if times is None:
        last = len(model) - 1
        ticks = [int(tick) for tick in MaxNLocator(6, integer=True).tick_values(0, last) if 0 <= tick <= last]
        ax.set_xticks(ticks, [text(model[tick].name, 16) for tick in ticks])
    ax.set(xlabel="output" if times is None else "time", ylabel="total index" if total else "first-order index")
    return ax
