"""scikit-learn regressors over the two estimators."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._arguments import Floats
from ._columns import LARGE, holds_labels
from ._containers import as_frame
from ._core import DEFAULT_KERNEL, MIN_ROWS
from ._extras import require
from ._fit import fit
from ._indices import SobolIndices
from ._laws import is_salib_problem, salib_names
from ._penalized import DEFAULT_FOLDS, cross_validate, fit_grid
from ._tables import pick_columns, read_inputs

require("sklearn")

from scipy.sparse import issparse  # noqa: E402
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["HoeffdingRegressor", "RidgeGroupSparseRegressor"]


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    model_: Any
    random_state: Any
    # Those of the frame that was fitted. scikit-learn keeps and checks labels only if they are all text.
    _labels: tuple[str, ...] | None = None

    def sobol(self) -> SobolIndices:
        """The fitted model's Sobol indices."""
        check_is_fitted(self)
        indices: SobolIndices = self.model_.sobol()
        return indices

    def _remember_labels(self, X: Any) -> Any:
        """X in a form that scikit-learn knows."""
        frame = _as_table(X)
        self._labels = None if frame is None else tuple(map(str, frame.columns))
        return X if frame is None else frame.to_native()

    def _order_by_labels(self, X: Any) -> Any:
        """X in a form that scikit-learn knows, with its columns in the order of the fit."""
        frame = _as_table(X)
        if frame is None:
            return X
        checked_by_sklearn = hasattr(self, "feature_names_in_") and all(isinstance(name, str) for name in frame.columns)
        if self._labels is not None and not checked_by_sklearn:
            frame = frame[:, list(pick_columns([str(name) for name in frame.columns], self._labels, "X"))]
        return frame.to_native()

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))


class HoeffdingRegressor(MultiOutputMixin, _Regressor):  # type: ignore[misc]
    """`rkhsmetamod.fit` as a regressor, with the same options. Data frames keep their names and categories.

    scikit-learn refuses NaN in a table of numbers alone, whatever `missing` is.

    Attributes:
        model_: The `MetaModel`, or `MultiOutputModel`.
    """

    def __init__(
        self,
        *,
        inputs: Any = None,
        groups: Any = None,
        max_order: int | None = None,
        effort: Literal["full", "quick"] = "full",
        missing: Literal["raise", "drop"] = "raise",
        failure_codes: ArrayLike | None = None,
        n_threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.inputs = inputs
        self.groups = groups
        self.max_order = max_order
        self.effort = effort
        self.missing = missing
        self.failure_codes = failure_codes
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> HoeffdingRegressor:
        """Fits the decomposition."""
        X = self._remember_labels(X)
        # scikit-learn's checks would turn a frame's text and flags into numbers, or refuse them.
        if self._labels is not None and any(map(holds_labels, read_inputs(X, "X").columns)):
            validate_data(self, X, y, skip_check_array=True)
            table, response = X, np.asarray(y)
        else:
            table, response = validate_data(self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=MIN_ROWS)
            # The checked array has lost a frame's labels, and may have rounded large integers.
            if self._labels is not None or (np.abs(table) >= float(LARGE)).any():
                table = X
        # pandas numbers the columns of a bare array from 0, and a SALib problem then supplies their names.
        numbered = self._labels == tuple(map(str, range(self.n_features_in_)))
        self._names = self._labels
        if numbered and is_salib_problem(self.inputs):
            self._names = tuple(salib_names(self.inputs) or self._labels or ())
            table = _renamed(table, self._names)
        options = {"inputs": self.inputs, "groups": self.groups, "max_order": self.max_order, "effort": self.effort}
        options |= {"missing": self.missing, "failure_codes": self.failure_codes}
        self.model_ = fit(table, response, **options, n_threads=self.n_threads, random_state=self._seed())
        self._output_shape = response.shape[1:]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Floats | tuple[Floats, ...]:
        """The expected output, and on request the standard deviation of the noise-free response."""
        check_is_fitted(self)
        table = validate_data(self, self._order_by_labels(X), reset=False, skip_check_array=bool(self.model_.levels))
        table = _renamed(table, self._names or self.model_.input_names)
        results = self.model_.predict(table, return_std, n_threads=self.n_threads)
        shaped = tuple(
            np.reshape(values, (-1, *self._output_shape)) for values in (results if return_std else [results])
        )
        return shaped if return_std else shaped[0]


class RidgeGroupSparseRegressor(_Regressor):
    """The penalised estimator, with X rescaled to the unit cube. Points beyond the training range are clipped to it.

    Args:
        kernel: As in `fit_grid`.
        max_order: Likewise.
        frc: μ_g is mu_max over this. Among several values, and several of `gamma`, cross-validation chooses.
        gamma: In standard deviations of y.
        folds: Of that cross-validation.

    Attributes:
        model_: The chosen `PenalizedFit`.
    """

    def __init__(
        self,
        *,
        kernel: str = DEFAULT_KERNEL,
        max_order: int | None = None,
        frc: ArrayLike = (4, 16, 64, 256),
        gamma: ArrayLike = 0.01,
        folds: int = DEFAULT_FOLDS,
        n_threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.max_order = max_order
        self.frc = frc
        self.gamma = gamma
        self.folds = folds
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> RidgeGroupSparseRegressor:
        """Fits the grid of penalties and keeps the best fit."""
        X = self._remember_labels(X)
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=MIN_ROWS)
        self.low_, self.high_ = X.min(axis=0), X.max(axis=0)
        table: Any = self._to_cube(X)
        if self._labels is not None:
            table = dict(zip(self._labels, table.T, strict=True))
        options: dict[str, Any] = {"kernel": self.kernel, "max_order": self.max_order, "n_threads": self.n_threads}
        options |= {"frc": self.frc, "gamma": np.asarray(self.gamma) * np.std(y)}
        if np.size(self.frc) * np.size(self.gamma) == 1:
            self.model_ = fit_grid(table, y, **options)[0]
        else:
            self.model_ = cross_validate(
                table, y, **options, folds=min(self.folds, len(y)), random_state=self._seed()
            ).best
        return self

    def predict(self, X: Any) -> Floats:
        """The meta-model's values."""
        check_is_fitted(self)
        points = self._to_cube(validate_data(self, self._order_by_labels(X), dtype=np.float64, reset=False))
        predictions: Floats = self.model_.predict(points, n_threads=self.n_threads)
        return predictions

    def _to_cube(self, X: Floats) -> Floats:
        cube: Floats = np.clip((X - self.low_) / np.where(self.high_ > self.low_, self.high_ - self.low_, 1), 0, 1)
        return cube


def _as_table(X: Any) -> Any:
    """A narwhals frame, or None if X has no labelled columns."""
    frame = None if issparse(X) or isinstance(X, Mapping) else as_frame(X, "X")
    return frame if hasattr(frame, "columns") else None


def _renamed(X: Any, names: Any) -> Any:
    """A frame's columns under other names. An array has none to change."""
    frame = _as_table(X)
    if frame is None:
        return X
    if len(names) != len(frame.columns):
        raise ValueError(f"X has {len(frame.columns)} columns, but needs {len(names)}: {list(names)}")
    return {name: column.to_native() for name, column in zip(names, frame.iter_columns(), strict=True)}
