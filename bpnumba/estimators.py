"""scikit-learn estimators that learn a small formula or rule."""

import copy
import html
import warnings
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import (
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
    estimator_html_repr,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
lazy import sympy

from bpnumba.configs import configure
from bpnumba.errors import InputError
from bpnumba.export import formats
from bpnumba.export.text import text
from bpnumba.fitting import measures
from bpnumba.fitting.examples import Examples, Target
from bpnumba.fitting.fit import Fit, Request, Result
from bpnumba.fitting.instruction_sets import Named
from bpnumba.inputs import Input, typed_columns
from bpnumba.kernels.clock import Clock
from bpnumba.kernels.streaming import streamed_results
from bpnumba.model import MAX_SIZE, Constant, Model
from bpnumba.settings import number

MANY_ROWS = 100_000  # from here on, the compiled interpreter is worth loading


class FrontEntry(NamedTuple):
    """A model of the front."""

    size: int
    error: float  # on the fitted rows but outliers: the RMSE, or the share misclassified
    model: Model


class FrontList(list[FrontEntry]):
    """The entries of a front, which show as a table."""

    def _cells(self) -> list[tuple[str, str, str]]:
        rows = [(str(each.size), f"{each.error:.4g}", text(each.model, True)) for each in self]
        return [("size", "error", "model"), *rows]

    def __repr__(self) -> str:
        return "\n".join(f"{size:>4}  {error:>9}  {model}" for size, error, model in self._cells())

    def _repr_html_(self) -> str:
        lines = []
        for place, row in enumerate(self._cells()):
            tag = "td" if place else "th"
            cells = (f'<{tag} style="text-align: left">{html.escape(c)}</{tag}>' for c in row)
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'


class _Estimator(BaseEstimator):
    max_time: float | None
    random_state: Any
    n_jobs: int | None
    max_size: int | None
    instructions: Named | None
    config: str
    settings: Mapping[str, Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _target(self, y: Any) -> Target:
        raise NotImplementedError

    def _request(self) -> Request:
        raise NotImplementedError

    def _common_request(self, changes: Mapping[str, Any]) -> Request:
        changes = {**(self.settings or {}), **changes}
        if self.max_time is not None:
            changes["time"] = number("max_time", self.max_time, 0.001, 1e7)
        max_size = None if self.max_size is None else number("max_size", self.max_size, 1, MAX_SIZE)
        return Request(
            settings=configure(self.config, changes),
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            jobs=effective_n_jobs(self.n_jobs),
            instructions=self.instructions,
            max_size=max_size,
        )

    def _matrix(self, X: Any, reset: bool) -> np.ndarray:
        """Numbers or dates."""
        if not reset and self._is_as_fitted(X):
            return X
        dates = isinstance(X, np.ndarray) and X.dtype.kind == "M"
        dtype = None if dates else [np.float64, np.float32]
        return validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)

    def _is_as_fitted(self, X: Any) -> bool:
        """Whether X plainly needs no validation, which takes longer than most predictions."""
        is_floats = type(X) is np.ndarray and X.dtype == float and X.size > 0
        is_named = hasattr(self, "feature_names_in_")
        return is_floats and X.shape[1:] == (self.n_features_in_,) and not is_named

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """As they came: all for `fit`, or else those that the model needs.

        Only a DataFrame can hold text, or rows for a model that reads text.
        """
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if not all(X.shape):
                raise InputError(f"X has the shape {X.shape}, and needs a row and a column")
            cells = getattr(X, "iloc", X)  # Polars needs no such detour
        elif not reset and any(entry.is_test or entry.since for entry in self.model_.inputs):
            rows = X if hasattr(X, "dtype") else np.array(X, object)
            cells = validate_data(self, rows, reset=False, dtype=None, ensure_all_finite=False)
        else:
            cells = self._matrix(X, reset)
        numbered = (f"x{i}" for i in range(self.n_features_in_))
        names = [str(name) for name in getattr(self, "feature_names_in_", numbered)]
        places = {name: place for place, name in enumerate(names)}
        wanted = names if reset else self.model_.columns or names[:1]
        return {name: cells[:, places[name]] for name in wanted if name in places}

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        if y is None:
            raise InputError("this estimator requires y to be passed, but the target y is None")
        columns = typed_columns(self._columns(X, reset=True))
        target = self._target(y)
        if (name := getattr(y, "name", None)) not in (None, ""):
            target = target._replace(name=str(name))
        rows = np.arange(len(target.values))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=float)
            if weights.ndim > 1 or weights.min() < 0 or not weights.any():
                raise InputError("sample weights must be one list, none negative and not all zero")
            target = target._replace(weights=weights)
            rows = np.flatnonzero(weights)
        check_consistent_length(next(iter(columns.values())), target.values, target.weights)
        return Examples(columns, target, rows)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for a model of `y`. If this fails, the estimator stays as it was.

        X: an array of numbers, or a DataFrame, which may also hold text and dates. NaN is allowed.
        y: the target of each row.
        sample_weight: the weight of each row; for known errors, 1 / sigma**2.
        """
        clock = Clock()
        draft = copy.copy(self)
        fit = Fit(draft._examples(X, y, sample_weight), draft._request())
        try:
            with closing(fit.run(clock)) as steps:
                for _ in steps:
                    pass
        except KeyboardInterrupt:
            if fit.has_model:
                self._adopt(draft, fit)
            raise
        self._adopt(draft, fit)
        return self

    def _adopt(self, draft: _Estimator, fit: Fit) -> None:
        draft._record(fit, fit.result())
        self.__dict__ = draft.__dict__

    def _record(self, fit: Fit, result: Result) -> None:
        self.model_ = result.model
        self.notes_ = fit.examples.notes
        self.front_ = FrontList(
            FrontEntry(each.size, measures.error(each, result.sides["fitted"]), each)
            for each in result.model.choices
        )

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        return self.model_

    def _results(self, X: Any) -> np.ndarray:
        model = self._model
        table = self._columns(X, reset=False)
        rows = max(map(len, table.values()), default=0)
        return model.results_of(table) if rows < MANY_ROWS else streamed_results(model, table, rows)

    @property
    def size_(self) -> int:
        """All nodes of the model, constants included."""
        return self._model.size

    def export(self, format: str = "text") -> str:
        """The model in a `format`: text, python, sympy, latex or dot."""
        return formats.export(self._model, format)

    def sympy(self) -> Any:
        """The model as a SymPy expression, with a symbol for each column."""
        return sympy.sympify(self.export("sympy"))

    def _repr_html_(self) -> str:
        shown = f"<pre>{html.escape(self.export())}</pre>" if hasattr(self, "model_") else ""
        return shown + estimator_html_repr(self)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "model_"):
            bundle["text/plain"] += f"\n{self.export()}"
        if "text/html" in bundle:
            bundle["text/html"] = self._repr_html_()
        return bundle


class BPRegressor(RegressorMixin, _Estimator):
    """Learns a formula for a numeric target.

    max_time: wall seconds of search; by default a fixed amount of work, a few seconds.
    random_state: without `max_time`, it alone decides the model.
    n_jobs: worker processes; -1 is one for each core.
    max_size: the most nodes that the chosen model may have.
    instructions: text such as "+ - * / sqrt", or a list of names and `bpnumba.instruction`s.
    config: "BPGPX", or one of the paper's configurations.
    settings: changes to the configuration, such as {"effort": 10}.
    formula: a form to fit, such as "vmax*x0/(k + x0)". Names that are no column are constants.
    noise: "auto", "absolute" (plain least squares) or "relative".

    docs/estimators.md lists what a fitted one holds.
    """

    # What a pickle of an earlier release lacks.
    formula: str | None = None
    noise = "auto"

    def __init__(
        self,
        max_time: float | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_size: int | None = None,
        instructions: Named | None = None,
        config: str = "BPGPX",
        settings: Mapping[str, Any] | None = None,
        formula: str | None = None,
        noise: str = "auto",
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_size = max_size
        self.instructions = instructions
        self.config = config
        self.settings = settings
        self.formula = formula
        self.noise = noise

    def _target(self, y: Any) -> Target:
        if np.asarray(y).dtype.kind in "mM":  # whose numbers would depend on their resolution
            y = Input("y").read({"y": np.ravel(y)})
        y = check_array(y, ensure_2d=False, dtype=float, input_name="y")
        return Target("y", column_or_1d(y, warn=True))

    def _request(self) -> Request:
        changes = {} if self.noise == "auto" else {"noise": self.noise}
        return replace(self._common_request(changes), formula=self.formula)

    def _record(self, fit: Fit, result: Result) -> None:
        super()._record(fit, result)
        self.noise_ = result.inference and result.inference.noise
        self.chi_squared_ = result.inference and result.inference.chi_squared
        self.outliers_ = result.outliers
        if result.rival:
            better = text(result.rival, brief=True)
            self.notes_.append(f"the search found a clearly better formula: {better}")
            warnings.warn(self.notes_[-1], stacklevel=4)

    @property
    def constants_(self) -> dict[str, Constant]:
        """Each fitted constant of the model by name, as (value, standard error)."""
        return self._model.constants

    def predict(self, X: Any) -> np.ndarray:
        """The formula's value for each row of `X`; NaN, with a warning, where it has none."""
        return self._results(X)[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2 of the predictions for `X` against `y`, with each row's `sample_weight`.

        A row with no prediction explains nothing: it is given the mean of `y`.
        """
        predicted = self.predict(X)
        target = self._target(y).values
        check_consistent_length(predicted, target, sample_weight)
        predicted[np.isnan(predicted)] = np.average(target, weights=sample_weight)
        return r2_score(target, predicted, sample_weight=sample_weight)


class BPClassifier(ClassifierMixin, _Estimator):
    """Learns a rule, or a score for each class, for a target of two or more classes.

    max_time, random_state, n_jobs, max_size, instructions, config, settings: as for `BPRegressor`.
    class_weight: "auto", "balanced", a dict from classes to weights, or None for the fewest errors.
        "auto" goes part of the way to "balanced" where one class has 90% of the rows or more.

    docs/estimators.md lists what a fitted one holds.
    """

    class_weight: Any = "auto"  # which a pickle of an earlier release lacks

    def __init__(
        self,
        max_time: float | None = None,
        *,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_size: int | None = None,
        instructions: Named | None = None,
        config: str = "BPGPX",
        settings: Mapping[str, Any] | None = None,
        class_weight: Any = "auto",
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_size = max_size
        self.instructions = instructions
        self.config = config
        self.settings = settings
        self.class_weight = class_weight

    def _target(self, y: Any) -> Target:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        return Target("y", places, [str(label) for label in self.classes_])

    def _request(self) -> Request:
        weights = self.class_weight
        if isinstance(weights, Mapping):
            labels = {label: str(label) for label in self.classes_}  # so that 1 finds 1.0
            weights = {labels.get(key, str(key)): weight for key, weight in weights.items()}
        return replace(self._common_request({}), class_weight=weights)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X`; None, with a warning, where the model has none."""
        places = self._model.classes(self._results(X))
        if places.min() >= 0:
            return self.classes_.take(places)
        return np.array([*self.classes_.tolist(), None], object)[places]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_` for each row of `X`, whatever the class weights."""
        return self._model.probabilities(self._results(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of `X` that get their class in `y`, each by its `sample_weight`.

        A row with no prediction counts as wrong.
        """
        places = self._model.classes(self._results(X))
        check_consistent_length(places, y, sample_weight)
        right = (places >= 0) & (self.classes_[places] == column_or_1d(y))
        return float(np.average(right, weights=sample_weight))
