"""Plots of one output's model."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from .._model import MetaModel
from .._tables import Column
from ._axes import new_axes, text


def single(model: Any) -> MetaModel:
    if not isinstance(model, MetaModel):
        raise TypeError(f"this plot needs the MetaModel of one output, such as model[0], but was given {model!r}")
    return model


def _positions(axis: Axis, name: str, grid: Column) -> Column:
    """Labels an axis for an input, and returns where its grid lies on it."""
    axis.set_label_text(text(name, 40) + ("\n(each distinct combination)" if grid.ndim > 1 else ""))
    if grid.ndim == 1 and grid.dtype != object:
        if grid[0] > 0 and grid[-1] > 30 * grid[0] and np.median(grid) < grid[-1] / 4:
            axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        return grid
    if grid.ndim == 1:
        slant: dict[str, Any] = {"fontsize": "small"} if len(grid) > 15 else {}
        if axis is axis.axes.xaxis and sum(map(len, grid)) > 40:
            slant |= {
                "rotation": 90 if len(grid) > 15 else 45,
                "ha": "right",
                "va": "center",
                "rotation_mode": "anchor",
            }
        axis.set_ticks(range(len(grid)), [text(level, 28, 1) for level in grid], **slant)
    return np.arange(len(grid))


def main_effect(model: MetaModel, name: str | int, *, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """How the output departs from its mean with one input, the others averaged out, with a band."""
    effect, ax = single(model).effect(name, points=201, level=level), new_axes(ax)
    (grid,) = effect.grid
    x = _positions(ax.xaxis, effect.term[0], grid)
    ax.axhline(0, color="0.7", linewidth=0.8)
    if grid.ndim == 1 and grid.dtype != object:
        ax.fill_between(x, effect.lower, effect.upper, color="C0", alpha=0.25, linewidth=0)
        ax.plot(x, effect.values, color="C0")
    else:
        ax.errorbar(x, effect.values, effect.upper - effect.values, fmt="o", markersize=5 if len(x) < 50 else 2)
    ax.set_ylabel(f"effect on {text(model.name)}")
    return ax


def pair_surface(
    model: MetaModel, first: str | int, second: str | int, *, alone: bool = False, ax: Axes | None = None
) -> Axes:
    """The joint effect of two inputs, the others averaged out. `alone` leaves out their main effects."""
    effect, ax = single(model).effect((first, second), points=61), new_axes(ax)
    values = effect.values
    if not alone:
        values = values + model.effect(first, points=61).values[:, None] + model.effect(second, points=61).values
    x, y = map(_positions, (ax.xaxis, ax.yaxis), effect.term, effect.grid, strict=True)
    limit = np.abs(values).max() or 1.0
    mesh = ax.pcolormesh(x, y, values.T, shading="nearest", cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
    if values.shape == (61, 61) and np.ptp(values) > 0:
        ax.contour(x, y, values.T, colors="k", linewidths=0.4, alpha=0.5)
    ax.figure.colorbar(mesh, ax=ax, label=f"{'interaction in' if alone else 'effect on'} {text(model.name)}")
    return ax


def left_out(model: MetaModel, *, ax: Axes | None = None) -> Axes:
    """Each run's cross-validated prediction against its observation."""
    runs, ax = single(model).left_out(), new_axes(ax, 5, 4.8)
    ax.scatter(runs.observed, runs.predicted, s=14 if len(runs.rows) < 500 else 6, alpha=0.6, linewidths=0)
    ax.axline((runs.observed.mean(),) * 2, slope=1, color="0.4", linewidth=0.8)
    ax.set(
        xlabel=f"observed {text(model.name, 44)}",
        ylabel="predicted with the run left out",
        title=f"Q² = {model.q2:.4g}",
    )
    return ax
