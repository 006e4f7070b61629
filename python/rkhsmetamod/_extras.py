"""Imports of optional packages."""

from __future__ import annotations

import importlib
from typing import Any

_PROVIDERS = {
    "joblib": "'rkhsmetamod[parallel]'",
    "matplotlib": "'rkhsmetamod[plot]'",
    "pandas": "pandas",
    "scipy": "'rkhsmetamod[design]'",
    "sklearn": "'rkhsmetamod[sklearn]'",
}


def require(module: str) -> Any:
    """The module, or an error with the command that installs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"this needs {package}; install it with: pip install {_PROVIDERS[package]}") from error
