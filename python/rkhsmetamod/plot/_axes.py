"""What the plots share."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._arguments import Floats

LINES = 10


def new_axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def text(name: Any, width: int = 36, lines: int = 2) -> str:
    """A user's name as literal text. A long one loses its middle, since similar names differ at their ends."""
    words, room = " ".join(str(name).split()), (width - 6) * lines if lines > 1 else width
    if len(words) > room:
        words = words[: room // 2] + "…" + words[-(room // 2) + 1 :]
    return textwrap.fill(words, width).replace("$", r"\$")


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Beside the axes. Given outright, names that begin with an underscore are kept."""
    ax.legend(
        handles,
        [text(name, 28) for name in names],
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
    )


def draw_lines(ax: Axes, x: Any, values: Floats, names: Sequence[str], **style: Any) -> list[int]:
    """One line for each column of `values`: the highest in colour and named, the rest in grey. Returns the former."""
    peaks = np.nan_to_num(values).max(axis=0)
    named = [int(k) for k in np.argsort(-peaks, kind="stable")[:LINES] if peaks[k] >= 0.01]
    ax.plot(x, np.delete(values, named, axis=1), color="0.8", linewidth=0.7)
    legend(
        ax,
        [ax.plot(x, values[:, k], color=f"C{rank}", **style)[0] for rank, k in enumerate(named)],
        [names[k] for k in named],
    )
    ax.set_ylim(bottom=0)
    return named


def heat_map(ax: Axes, values: Any, label: str, form: str, **style: Any) -> None:
    """Cells with a colour bar, and with their values written in where they are few enough to read."""
    image = ax.imshow(values, aspect="auto", **style)
    ax.figure.colorbar(image, ax=ax, label=label)
    if max(values.shape) <= 12:
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value) and float(format(value, form)):
                dark = np.mean(image.cmap(image.norm(value))[:3]) < 0.5
                ax.text(
                    column,
                    row,
                    format(value, form),
                    ha="center",
                    va="center",
                    fontsize="small",
                    color="w" if dark else "k",
                )
