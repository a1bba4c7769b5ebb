"""scikit-learn estimators that learn a small formula or rule."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bpnumba.configs import configure
from bpnumba.errors import InputError, lookup
from bpnumba.export import source as exports
from bpnumba.fitting.fit import Fit
from bpnumba.kernels.interpret import predictions
from bpnumba.model import Model
from bpnumba.settings import number

MANY_ROWS = 100_000  # from here on, `predict` looks for NaN only in the columns that it reads


class FrontEntry(NamedTuple):
    size: int
    error: float  # on the fitted rows: the RMSE, or the share misclassified
    model: Model


def _require_finite(column: np.ndarray, name: str) -> np.ndarray:
    if len(bad := np.flatnonzero(~np.isfinite(column))):
        raise InputError(
            f"row {bad[0]} of column {name!r} is {'NaN' if np.isnan(column[bad[0]]) else 'inf'}: "
            "drop the row, or put an imputer before this estimator"
        )
    return column


class _Estimator(BaseEstimator):
    def __init__(
        self,
        max_time: float | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_size: int | None = None,
        instructions: str | None = None,
        config: str = "BPGPX",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_size = max_size
        self.instructions = instructions
        self.config = config
        self.settings = settings

    @property
    def _names(self) -> list[str]:
        numbered = (f"x{i}" for i in range(self.n_features_in_))
        return list(map(str, getattr(self, "feature_names_in_", numbered)))

    def _matrix(self, X: Any, reset: bool) -> np.ndarray:
        return validate_data(self, X, reset=reset, dtype=float, ensure_all_finite=False)

    def _columns(self, X: Any, reset: bool) -> dict[str, np.ndarray]:
        """Only a DataFrame can hold text. Its missing text becomes "", which is no category."""
        if reset:
            frame = X.infer_objects() if hasattr(X, "infer_objects") else None
            kinds = [] if frame is None else [dtype.kind for dtype in frame.dtypes]
            self._text = [i for i, kind in enumerate(kinds) if kind == "O"]
        if not self._text:
            cells = list(self._matrix(X, reset).T)
        else:
            import pandas as pd

            validate_data(self, X, reset=reset, skip_check_array=True)
            cells = [
                np.where(column.isna(), "", np.asarray(column.astype(object), "T"))
                if i in self._text
                else column.to_numpy(float, na_value=np.nan)
                for i, (_, column) in enumerate(pd.DataFrame(X).items())
            ]
        return {
            name: _require_finite(column, name) if column.dtype == float else column
            for name, column in zip(self._names, cells)
        }

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a model of y. X is an array, or a DataFrame, which may have text columns."""
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        changes = dict(self.settings or {})
        if self.max_time is not None:
            changes["time"] = number("max_time", self.max_time, 0.001, 1e7)
        settings = configure(self.config, changes)
        max_size = None if self.max_size is None else number("max_size", self.max_size, 1, 10**6)
        columns, (target, labels) = self._columns(X, reset=True), self._target(y)
        weights = None
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=float)
            if weights.ndim > 1 or weights.min() < 0 or not weights.any():
                raise InputError("sample weights must be one list, none negative and not all zero")
        check_consistent_length(next(iter(columns.values())), target, weights)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rows = np.random.default_rng(seed).permutation(len(target))
        name = getattr(y, "name", None)
        fit = Fit(columns, "y" if name is None else str(name), labels)
        rows = rows if weights is None else rows[weights[rows] > 0]
        examples = fit.examples(rows, target, weights)
        jobs = effective_n_jobs(self.n_jobs)
        try:
            with closing(fit.run(examples, settings, self.instructions, seed, jobs)) as steps:
                for _ in steps:
                    pass
        finally:  # after Ctrl-C, the estimator holds the best so far
            if fit.candidates():
                self.model_, front = fit.result(max_size)
                self.size_, self.notes_, some = self.model_.size, fit.notes, examples.thinned()
                self.front_ = [FrontEntry(each.size, some.error(each), each) for each in front]
        return self

    def _target(self, y: Any) -> tuple[np.ndarray, Sequence[str]]:
        raise NotImplementedError

    def _results(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        columns, model = self._columns(X, reset=False), self.model_
        inputs = {i: model.inputs[i].read(columns) for i in model.used}
        return model.evaluate(inputs, len(next(iter(columns.values()))))

    def export(self, format: str = "text") -> str:
        """The model as text, python, sympy, latex or dot."""
        check_is_fitted(self, "model_")
        return exports.FORMATS[lookup("format", format, exports.FORMATS)](self.model_)

    def sympy(self) -> Any:
        """The model as a SymPy expression, with a symbol for each column."""
        import sympy

        return sympy.sympify(self.export("sympy"))


class BPRegressor(RegressorMixin, _Estimator):
    """Learns a formula for a numeric target. docs/estimators.md lists the parameters."""

    def _target(self, y: Any) -> tuple[np.ndarray, Sequence[str]]:
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        return column_or_1d(y, warn=True), ()

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        if self._text:
            return self._results(X)[0]
        matrix, (program,) = self._matrix(X, reset=False), self.model_.programs
        out, finite = predictions(program, matrix)
        if not finite or (len(matrix) < MANY_ROWS and not np.isfinite(matrix).all()):
            self._columns(X, reset=False)  # names the cell
        return out


class BPClassifier(ClassifierMixin, _Estimator):
    """Learns a rule, or a score for each class, for a target of two or more classes."""

    def _target(self, y: Any) -> tuple[np.ndarray, Sequence[str]]:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        return places, [str(label) for label in self.classes_]

    def predict(self, X: Any) -> np.ndarray:
        results = self._results(X)
        return self.classes_[self.model_.classes(results)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, for each row."""
        results = self._results(X)
        return self.model_.probabilities(results)
