"""Sparse Hoeffding (functional ANOVA) meta-models in kernel spaces, with Sobol indices."""

from importlib import import_module
from types import ModuleType

from ._core import VERSION as __version__
from ._design import design
from ._effects import Effect
from ._fit import fit
from ._grams import GramMatrices, GramSpectra, gram_matrices, gram_spectra
from ._indices import SobolIndices
from ._model import LeftOut, MetaModel, MultiOutputModel
from ._penalized import (
    ConvergenceWarning,
    cross_validate,
    fit_grid,
    fit_qmax,
    group_lasso,
    group_lasso_q,
    mu_max,
    ridge_group_sparse,
)
from ._penalized_results import CrossValidation, FitGrid, PenalizedFit, QmaxFit, SupportSearch
from ._saved import load
from ._study import Distribution, Estimate, Exceedance

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Distribution",
    "Effect",
    "Estimate",
    "Exceedance",
    "FitGrid",
    "GramMatrices",
    "GramSpectra",
    "LeftOut",
    "MetaModel",
    "MultiOutputModel",
    "PenalizedFit",
    "QmaxFit",
    "SobolIndices",
    "SupportSearch",
    "__version__",
    "cross_validate",
    "design",
    "fit",
    "fit_grid",
    "fit_qmax",
    "gram_matrices",
    "gram_spectra",
    "group_lasso",
    "group_lasso_q",
    "load",
    "mu_max",
    "ridge_group_sparse",
]


def __getattr__(name: str) -> ModuleType:
    """`rk.plot` works without its import, and costs nothing until it is used."""
    if name in ("plot", "sklearn", "test_functions"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
