"""Notebook views. Every piece of text passes through `escape`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._indices import SobolIndices

# Both stop a notebook from typesetting the text between two dollar signs.
_PLAIN = 'class="tex2jax_ignore mathjax_ignore"'


def escape(text: str) -> str:
    import html

    return html.escape(text).replace("$", "<span>$</span>")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line(header, 'th')}</thead><tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
    )


def view(paragraphs: Iterable[str], indices: SobolIndices, closing: str = "") -> str:
    """Some text, then the indices, then any further HTML."""
    columns: dict[str, Sequence[str]] = {"input": indices.names}
    for name, values, ends in (
        ("first", indices.first, indices.first_interval),
        ("total", indices.total, indices.total_interval),
    ):
        columns[name] = [f"{value:.3f}" for value in values]
        if ends is not None:
            columns[f"{name}: interval"] = [f"{low:.3f} – {high:.3f}" for low, high in ends]
    columns["Shapley"] = [f"{value:.3f}" for value in indices.shapley]
    rows = list(zip(*columns.values(), strict=True))
    parts = [f"<p>{escape(text)}</p>" for text in paragraphs]
    parts.append(table(list(columns), (rows[k] for k in (-indices.total).argsort(kind="stable"))))
    if joint := [
        (" : ".join(term), f"{index:.3f}") for term, index in indices.terms.items() if len(term) > 1 and index >= 0.005
    ]:
        parts.append(table(["interaction", "index"], joint[:10]))
    return f"<div {_PLAIN}>{''.join(parts)}{closing}</div>"
