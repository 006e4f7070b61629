"""Imports of optional packages."""

import importlib
from typing import Any

# Each module's distribution, and the extra that brings it.
_PROVIDERS = {
    "joblib": ("joblib", "parallel"),
    "matplotlib": ("matplotlib", "plot"),
    "pandas": ("pandas", "frames"),
    "scipy": ("scipy", "design"),
    "sklearn": ("scikit-learn", "sklearn"),
}


def require(module: str) -> Any:
    """The module, or an error with the command that installs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        name, extra = _PROVIDERS[package]
        raise ImportError(f"this needs the extra rkhsmetamod[{extra}]; install it with: pip install {name}") from error
