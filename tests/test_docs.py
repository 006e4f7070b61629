"""The manual's Python blocks and the examples run, and its links lead somewhere. Cargo runs the Rust blocks."""

import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from functions import ISHIGAMI_FIRST, ISHIGAMI_TOTAL, product_indices
from matplotlib import pyplot
from numpy.testing import assert_allclose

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


def run_example(name):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def last_table(text):
    """The numbers under the last heading, without the inputs' names."""
    rows = text.rpartition("input  first")[2].splitlines()[1:]
    return np.array([row.split()[1:] for row in rows], dtype=float)


def test_the_ishigami_example(capsys):
    run_example("ishigami")
    first, true_first, total, true_total = last_table(capsys.readouterr().out).T
    assert_allclose([true_first, true_total], [ISHIGAMI_FIRST, ISHIGAMI_TOTAL], atol=1e-4)
    assert_allclose([first, total], [ISHIGAMI_FIRST, ISHIGAMI_TOTAL], atol=1e-3)
    assert total[0] == true_total[0]


def test_the_penalized_example(capsys):
    run_example("penalized")
    first, true_first = last_table(capsys.readouterr().out).T
    expected = product_indices(1, 1 / (3 * (1 + np.array([0.2, 0.6, 0.8, 100, 100])) ** 2))[0]
    assert_allclose(true_first, expected, atol=1e-3)
    # The penalty shrinks the interactions, which leaves the main effects a little too large.
    assert_allclose(first, expected, atol=0.02)


def test_the_overview_example(capsys):
    run_example("overview")
    assert "overview.png" in capsys.readouterr().out
    panels = np.array_split(pyplot.imread("overview.png")[..., :3], 3, axis=1)
    # Axes and labels are grey, so colour shows that a panel holds data.
    assert all(np.mean(np.ptp(panel, axis=2) > 0.05) > 0.005 for panel in panels)


def test_links():
    links = [page.parent / link for page, text in PAGES.items() for link in re.findall(r"\]\(([\w./-]+)[#)]", text)]
    assert links
    assert [link for link in links if not link.exists()] == []
