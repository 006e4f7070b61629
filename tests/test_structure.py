"""The layers of the code, and the types that its users see."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rkhsmetamod as rk

ROOT = Path(__file__).parents[1]
LAYERS = re.findall(r"^\| `src/(\w+)", (ROOT / "CONTRIBUTING.md").read_text(), re.MULTILINE)


def paths_from_the_root(code):
    """The first name of each path that starts at `crate`, also within braces."""
    for start in re.finditer(r"\bcrate::", code):
        depth = 0
        for token in re.finditer(r"(?<=[{,])\s*\w+|^\w+|[{};]", code[start.end() :]):
            depth += (token[0] == "{") - (token[0] == "}")
            if depth <= 1 and token[0] not in "{};":
                yield token[0].strip()
            if depth == 0:
                break


@pytest.mark.parametrize("layer", LAYERS)
def test_a_rust_module_imports_from_no_later_one(layer):
    exports = re.findall(r"pub use (\w+)::([^;]+);", (ROOT / "src/lib.rs").read_text())
    homes = {name: home for home, names in exports for name in re.findall(r"\w+", names)} | {own: own for own in LAYERS}
    files = [*(ROOT / "src").glob(f"{layer}.rs"), *(ROOT / "src" / layer).rglob("*.rs")]
    assert files
    for path in files:
        code = re.sub(r"//.*", "", path.read_text())
        used = {homes[name] for name in paths_from_the_root(code)}
        assert used <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_only_the_format_is_serialised():
    users = [path for path in (ROOT / "src").rglob("*.rs") if "serde" in path.read_text()]
    assert {path.parent.name for path in users} == {"format"}


def test_the_python_modules_import_no_circle():
    imports = {}
    for path in Path(rk.__file__).parent.glob("_*.py"):
        nodes = [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)]
        imports[path.stem] = {node.module for node in nodes if node.level == 1 and node.module}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("_effects") < order.index("_model")


def test_the_overloads_of_fit_know_every_keyword():
    keywords = [name for name, own in inspect.signature(rk.fit).parameters.items() if own.kind is own.KEYWORD_ONLY]
    assert list(rk._fit.Options.__annotations__) == keywords


def test_the_type_of_a_model_follows_from_y(tmp_path):
    (tmp_path / "study.py").write_text("""
import numpy as np
from typing import assert_type
import rkhsmetamod as rk

def study(anything: object) -> None:
    X, y, Y = np.zeros((9, 2)), np.zeros(9), np.zeros((9, 3))
    assert_type(rk.fit(X, y, max_order=2), rk.MetaModel)
    assert_type(rk.fit(X, [1.0, 2.0]), rk.MetaModel)
    assert_type(rk.fit(X, Y), rk.MultiOutputModel)
    assert_type(rk.fit(X, {"a": [1.0], "b": [2.0]}), rk.MultiOutputModel)
    assert_type(rk.fit(X, anything), rk.MetaModel | rk.MultiOutputModel)
""")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "study.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
