"""The manual's Python blocks and the examples run, and its links lead somewhere. Cargo runs the Rust blocks."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name)
def test_code_blocks(page, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)), {})
    assert "nan" not in capsys.readouterr().out.split()


@pytest.mark.parametrize(
    ("name", "expected"), [("ishigami", "0.5576  0.5576"), ("penalized", "0.433"), ("overview", "overview.png")]
)
def test_examples(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert expected in capsys.readouterr().out


def test_links():
    links = [page.parent / link for page, text in PAGES.items() for link in re.findall(r"\]\(([\w./-]+)[#)]", text)]
    assert links
    assert [link for link in links if not link.exists()] == []
