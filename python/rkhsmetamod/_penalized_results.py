"""What the penalised estimator returns."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from . import _core
from ._arguments import Floats, frozen, read_only
from ._core import Fit
from ._grams import GramMatrices, Term
from ._html import view
from ._indices import SobolIndices
from ._jobs import Job
from ._tables import read_response


@dataclass(frozen=True, eq=False, repr=False)
class PenalizedFit:
    """A ridge group sparse meta-model. Arrays with one value a term follow `grams.terms`.

    Attributes:
        mu_g: √n μ, the scale on which the group lasso quotes its penalty.
        support: The active terms.
        norm_n: ‖K_v θ_v‖ for each term.
        norm_h: ‖K_v^½ θ_v‖ for each term.
        rss: The residual sum of squares.
        criterion: rss + gamma_v · norm_n + mu_v · norm_h.
        mu_v: n μ times each term's weight.
        gamma_v: √n γ times each term's weight.
        duality_gap: A bound on (criterion − optimum) / criterion.
        relative_criterion_change: In the last iteration.
        relative_parameter_change: Of theta, in the last iteration.
    """

    mu: float
    mu_g: float
    gamma: float
    intercept: float
    support: tuple[Term, ...]
    support_names: tuple[str, ...]
    fitted: Floats
    norm_n: Floats
    norm_h: Floats
    rss: float
    criterion: float
    mu_v: Floats
    gamma_v: Floats
    iterations: int
    converged: bool
    duality_gap: float
    relative_criterion_change: float
    relative_parameter_change: float
    grams: GramMatrices
    _core: Fit

    @classmethod
    def _from_core(cls, core: Fit, grams: GramMatrices) -> PenalizedFit:
        fields = read_only(core.fields())
        positions = fields.pop("support")
        support, names = tuple(grams.terms[i] for i in positions), tuple(grams.names[i] for i in positions)
        return cls(**fields, support=support, support_names=names, grams=grams, _core=core)

    @property
    def theta(self) -> Floats:
        """θ_v, terms × n. Built on each request."""
        return self._core.theta()

    @property
    def term_fits(self) -> Floats:
        """K_v θ_v, n × terms. Built on each request."""
        return self._core.term_fits()

    def predict(self, X: Any, *, n_threads: int | None = None) -> Floats:
        """The meta-model's values at points of the unit cube, one a row."""
        with Job("predict", n_threads) as job:
            return self._core.predict(self.grams._read_points(X, "X")[1], job)

    def sobol(self, *, n_threads: int | None = None) -> SobolIndices:
        """The meta-model's indices under the uniform law, integrated to within 1e-4."""
        with Job("sobol", n_threads) as job:
            return SobolIndices._from_core(self._core.sobol(job))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a file that `load` reads, in Python or Rust. A file that is there is replaced whole or not at all."""
        self._core.save(path)

    def empirical_indices(self) -> Floats:
        """For each term, the sample variance of its fitted values over the sum of those variances."""
        return self._core.empirical_indices()

    def _repr_html_(self) -> str:
        return view([repr(self)], self.sobol()._html_tables())

    def __repr__(self) -> str:
        penalties, terms = f"mu={self.mu:.4g}, gamma={self.gamma:.4g}", f"{len(self.support)} of {len(self.mu_v)} terms"
        return f"PenalizedFit({penalties}, {terms}, criterion={self.criterion:.6g}, duality_gap={self.duality_gap:.1e})"


@dataclass(frozen=True, eq=False, repr=False)
class FitGrid(Sequence[PenalizedFit]):
    """One fit for each pair of `mu` and `gamma`, with γ varying fastest, in the order given."""

    fits: tuple[PenalizedFit, ...]
    mu: tuple[float, ...]
    gamma: tuple[float, ...]

    @classmethod
    def _from_core(cls, cores: Sequence[_core.Fit], gamma: Sequence[float], grams: GramMatrices) -> FitGrid:
        fits = tuple(PenalizedFit._from_core(core, grams) for core in cores)
        return cls(fits, tuple(fit.mu for fit in fits[:: len(gamma)]), tuple(gamma))

    @overload
    def __getitem__(self, position: int) -> PenalizedFit: ...
    @overload
    def __getitem__(self, position: slice) -> tuple[PenalizedFit, ...]: ...
    def __getitem__(self, position: int | slice) -> PenalizedFit | tuple[PenalizedFit, ...]:
        return self.fits[position]

    def __len__(self) -> int:
        return len(self.fits)

    def prediction_error(self, X_test: Any, y_test: Any, *, n_threads: int | None = None) -> Floats:
        """Mean squared errors on a test set: one row a γ, one column a μ."""
        return self._test(X_test, y_test, n_threads)[0]

    def best(self, X_test: Any, y_test: Any, *, n_threads: int | None = None) -> PenalizedFit:
        """The fit with the least error on a test set. Of equals, the sparser wins."""
        return self.fits[self._test(X_test, y_test, n_threads)[1]]

    def empirical_indices(self) -> Floats:
        """One row a fit, one column a term."""
        return np.array([fit.empirical_indices() for fit in self.fits])

    def _test(self, X: Any, y: Any, n_threads: int | None) -> tuple[Floats, int]:
        table, points = self.fits[0].grams._read_points(X, "X_test")
        cores, response = [fit._core for fit in self.fits], read_response(y, "y_test", table)
        with Job("prediction_error", n_threads) as job:
            return _core.prediction_error(cores, len(self.gamma), points, response, job)

    def __repr__(self) -> str:
        return f"FitGrid({len(self.mu)} mu × {len(self.gamma)} gamma)"


@dataclass(frozen=True, eq=False, repr=False)
class SupportSearch:
    """A search for a number of terms.

    Attributes:
        mu_g_tried: The penalties tried, in order.
        sizes: The number of active terms at each.
        mu_g: The penalty of `fit`.
        fit: The group lasso with the largest support not above the size asked for.
    """

    mu_g_tried: Floats
    sizes: tuple[int, ...]
    mu_g: float
    fit: PenalizedFit

    @classmethod
    def _from_core(cls, fields: dict[str, Any], grams: GramMatrices) -> SupportSearch:
        fit = PenalizedFit._from_core(fields["fit"], grams)
        return cls(frozen(np.array(fields["mu_g_tried"])), tuple(fields["sizes"]), fit.mu_g, fit)

    def __repr__(self) -> str:
        return f"SupportSearch({len(self.fit.support)} terms at mu_g={self.mu_g:.4g}, {len(self.sizes)} tried)"


@dataclass(frozen=True, eq=False)
class QmaxFit:
    """A search, and one ridge group sparse fit for each γ on the support that it found."""

    search: SupportSearch
    grid: FitGrid


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """A grid fitted to all the rows, with each pair of penalties' error on rows left out.

    Attributes:
        errors: The mean over the folds of the mean squared error: one row a γ, one column a μ.
        standard_errors: Of those means.
        best: The fit whose penalties have the least error. Of equals, the sparser wins.
    """

    grid: FitGrid
    errors: Floats
    standard_errors: Floats
    best: PenalizedFit

    def __repr__(self) -> str:
        return f"CrossValidation({self.grid!r}, least error {self.errors.min():.4g})"
