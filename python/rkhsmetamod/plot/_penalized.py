"""Plots of a grid of penalised fits."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from .._penalized_results import CrossValidation, FitGrid
from ._axes import draw_lines, heat_map, new_axes


def penalty_path(grid: FitGrid, *, gamma: float | None = None, ax: Axes | None = None) -> Axes:
    """Each term's empirical index as μ falls, at one of the grid's γ: by default its first."""
    gamma = grid[0].gamma if gamma is None else gamma
    fits = sorted((fit for fit in grid if fit.gamma == gamma), key=lambda fit: fit.mu)
    if not fits:
        raise ValueError(f"gamma is {gamma}, but the grid has only {list(grid.gamma)}")
    ax = new_axes(ax, 8)
    shares = np.array([fit.empirical_indices() for fit in fits])
    entered = np.flatnonzero(shares.any(axis=0)) if shares.any() else np.arange(1)
    draw_lines(ax, [fit.mu for fit in fits], shares[:, entered], [fits[0].grams.names[k] for k in entered], marker=".")
    ax.set(xscale="log", xlabel=f"μ, falling (γ = {gamma:g})", ylabel="empirical index")
    ax.xaxis.set_inverted(True)
    return ax


def prediction_errors(
    source: FitGrid | CrossValidation, X: Any = None, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """The mean squared error at each μ and γ, by cross-validation or on test rows. The least is framed."""
    if isinstance(source, CrossValidation):
        grid, errors = source.grid, source.errors
    elif X is None or y is None:
        raise TypeError("a FitGrid needs test rows X and y; without any, pass the result of cross_validate")
    else:
        grid, errors = source, source.prediction_error(X, y)
    ax = new_axes(ax, max(6.4, 2 + 0.7 * min(len(grid.mu), 12)), 1.8 + 0.5 * min(len(grid.gamma), 12))
    heat_map(
        ax,
        errors,
        "mean squared error",
        ".3g",
        cmap="viridis_r",
        norm=LogNorm() if errors.max() > 10 * errors.min() > 0 else None,
    )
    row, column = divmod(int(errors.argmin()), errors.shape[1])
    ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, edgecolor="r", linewidth=2, clip_on=False))
    ax.set_xticks(range(len(grid.mu)), [f"{mu:.2g}" for mu in grid.mu], rotation=0 if len(grid.mu) < 9 else 90)
    ax.set_yticks(range(len(grid.gamma)), [f"{gamma:.2g}" for gamma in grid.gamma])
    ax.set(xlabel="μ", ylabel="γ")
    return ax
