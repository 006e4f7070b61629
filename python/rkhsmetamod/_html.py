"""Notebook views. Every piece of text passes through `escape`."""

from collections.abc import Iterable, Sequence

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


def view(paragraphs: Iterable[str], *blocks: str) -> str:
    """Some text, then blocks that are HTML already."""
    text = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return f"<div {_PLAIN}>{text}{''.join(blocks)}</div>"
