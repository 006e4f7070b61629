"""The Gram matrices of a design on the unit cube, lazy or decomposed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ._arguments import Floats, count, frozen, number, optional_count, read_only
from ._core import DEFAULT_CORRECTION, DEFAULT_KERNEL, DEFAULT_SPECTRA_TOL, Matrices, Spectra
from ._jobs import Job
from ._tables import Table, read_inputs

Term = tuple[int, ...]
NUMBERS_ONLY = "the penalised estimator takes numbers in [0, 1]; use fit for other inputs"


@dataclass(frozen=True, eq=False, repr=False)
class GramMatrices:
    """The matrices K_v of a design. It stores none of them.

    Attributes:
        terms: Tuples of 0-based columns, by size and then lexicographically.
        names: The terms' names, such as `x1:x3`.
    """

    kernel: str
    max_order: int
    n_rows: int
    input_names: tuple[str, ...]
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    _core: Matrices
    # The index of the frame that X was, which a y must agree with.
    _index: Any = None

    @classmethod
    def _from_core(cls, core: Matrices, index: Any = None) -> GramMatrices:
        return cls(**read_only(core.fields()), _core=core, _index=index)

    def matrix(self, term: Sequence[int] | str) -> Floats:
        """Builds the n × n matrix of a term, given as its columns or its name."""
        if isinstance(term, str):
            if term not in self.names:
                raise ValueError(f"term {term!r} is not one of the names, which begin {self.names[:5]}")
            term = self.terms[self.names.index(term)]
        return self._core.matrix([count("a column of term", column) for column in term])

    def _read_points(self, X: Any, argument: str) -> tuple[Table, Floats]:
        table = read_inputs(X, argument, self.input_names)
        return table, table.numbers(NUMBERS_ONLY)

    def __repr__(self) -> str:
        return f"GramMatrices({self.kernel}, {self.n_rows} rows, {len(self.terms)} terms)"


@dataclass(frozen=True, eq=False, repr=False)
class GramSpectra:
    """The eigendecomposition of each K_v, with one entry a term in every field.

    Attributes:
        corrected: Whether the term's eigenvalues were shifted.
    """

    matrices: GramMatrices
    terms: tuple[Term, ...]
    names: tuple[str, ...]
    corrected: tuple[bool, ...]
    _core: Spectra

    @cached_property
    def eigenvalues(self) -> tuple[Floats, ...]:
        """Ascending, and never negative."""
        return tuple(frozen(self._core.eigenvalues()))

    @cached_property
    def eigenvectors(self) -> tuple[Floats, ...]:
        """One a column."""
        return tuple(frozen(self._core.eigenvectors()))

    def __repr__(self) -> str:
        sizes = f"{self.matrices.n_rows} rows, {len(self.terms)} terms, {sum(self.corrected)} corrected"
        return f"GramSpectra({self.matrices.kernel}, {sizes})"


def gram_matrices(X: Any, *, kernel: str = DEFAULT_KERNEL, max_order: int | None = None) -> GramMatrices:
    """The Gram matrices of every term of up to `max_order` inputs, which is min(3, d) by default.

    Args:
        X: One row a run, with every value in [0, 1].
        kernel: matern, brownian, gaussian, linear or quad.
    """
    table = read_inputs(X, "X")
    core = Matrices.build(table.numbers(NUMBERS_ONLY), kernel, optional_count("max_order", max_order), table.names)
    return GramMatrices._from_core(core, table.index)


def gram_spectra(
    X: Any,
    *,
    kernel: str = DEFAULT_KERNEL,
    max_order: int | None = None,
    correction: bool = DEFAULT_CORRECTION,
    tol: float = DEFAULT_SPECTRA_TOL,
    verbose: bool = False,
    n_threads: int | None = None,
    progress: bool | None = None,
) -> GramSpectra:
    """Decomposes every Gram matrix. The solvers accept the result, but are faster on `gram_matrices`.

    Args:
        correction: Where λ_min ≤ tol · λ_max, add tol · λ_max to every eigenvalue.
        verbose: Print the terms that are corrected.
    """
    matrices = gram_matrices(X, kernel=kernel, max_order=max_order)
    with Job("gram_spectra", n_threads, verbose=verbose, progress=progress) as job:
        core = matrices._core.decompose(bool(correction), number("tol", tol), job)
    return GramSpectra(matrices, matrices.terms, matrices.names, tuple(core.corrected()), core)
