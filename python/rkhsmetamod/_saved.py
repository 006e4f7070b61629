"""Reading saved models."""

import os

from . import _core
from ._grams import GramMatrices
from ._model import MetaModel, MultiOutputModel
from ._penalized_results import PenalizedFit


def load(path: str | os.PathLike[str]) -> MetaModel | MultiOutputModel | PenalizedFit:
    """Reads a model that was saved from Python or Rust. The file holds data only: loading runs no code from it."""
    core = _core.load(path)
    if isinstance(core, _core.Fit):
        return PenalizedFit._from_core(core, GramMatrices._from_core(core.matrices()))
    return MetaModel._from_core(core) if isinstance(core, _core.Model) else MultiOutputModel._from_core(core)
