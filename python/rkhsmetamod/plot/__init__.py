"""Plots on matplotlib. Each draws on `ax`, or on a new figure, and returns the axes."""

from .._extras import require

require("matplotlib")

from ._indices import indices, indices_over_time, interactions  # noqa: E402
from ._models import left_out, main_effect, pair_surface  # noqa: E402
from ._penalized import penalty_path, prediction_errors  # noqa: E402
from ._study import convergence, distribution  # noqa: E402

__all__ = [
    "convergence",
    "distribution",
    "indices",
    "indices_over_time",
    "interactions",
    "left_out",
    "main_effect",
    "pair_surface",
    "penalty_path",
    "prediction_errors",
]
