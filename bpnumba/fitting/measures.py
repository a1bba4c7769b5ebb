"""How well a model does on the rows of a problem."""

import math

import numpy as np

from bpnumba.model import Model
from bpnumba.problems import Problem

LEAST_PROBABILITY = 1e-15  # so that one sure mistake leaves the log loss finite


def predictions(model: Model, rows: Problem) -> np.ndarray:
    """A `model`'s number for each of the `rows`, or its place in the labels."""
    results = model.evaluate(rows.inputs, rows.tests)
    return model.classes(results) if model.labels else results[0]


def error(model: Model, rows: Problem) -> float:
    """The weighted share of `rows` that a `model` misclassifies, or its weighted RMSE."""
    if model.labels:
        return float(np.average(predictions(model, rows) != rows.target, weights=rows.weights))
    return _root_mean_square(predictions(model, rows), rows)


def r_squared(model: Model, rows: Problem) -> float:
    """The share of the variance of the `rows` that a `model` explains; NaN if they have none."""
    scale = np.abs(rows.target).max() or 1.0
    mean = scale * np.average(rows.target / scale, weights=rows.weights)
    ratio = error(model, rows) / (_root_mean_square(mean, rows) or math.nan)
    return 1 - ratio * ratio


@np.errstate(all="ignore")
def _root_mean_square(predicted: np.ndarray | float, rows: Problem) -> float:
    # Differences and squares overflow long before the numbers do.
    halves = np.abs(predicted / 2 - rows.target / 2)
    scale = halves.max() or 1.0
    root = math.sqrt(np.average((halves / scale) ** 2, weights=rows.weights))
    return math.inf if math.isnan(root) else float(2 * root * scale)


@np.errstate(invalid="ignore")
def recalls(model: Model, rows: Problem) -> np.ndarray:
    """For each class, the share of its `rows` that a `model` finds; NaN if it has none."""
    weights = np.ones(rows.tests) if rows.weights is None else rows.weights
    found = weights * (predictions(model, rows) == rows.target)
    classes = len(model.labels)
    return np.bincount(rows.target, found, classes) / np.bincount(rows.target, weights, classes)


def log_loss(model: Model, rows: Problem) -> float:
    """The mean over `rows` of minus the natural logarithm of a `model`'s chance of the truth."""
    chances = probabilities(model, rows)[np.arange(rows.tests), rows.target]
    return float(np.average(-np.log(np.maximum(chances, LEAST_PROBABILITY)), weights=rows.weights))


def roc(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rates at each threshold of `scores`, from the highest.

    `positive` marks the rows of the class, and `weights` are those of all rows.
    """
    _, levels = np.unique(-scores, return_inverse=True)

    def rates(members: np.ndarray) -> np.ndarray:
        passed = np.cumsum(np.bincount(levels, members if weights is None else members * weights))
        return np.append(0, passed / passed[-1])

    return rates(~positive), rates(positive)


def auc(model: Model, rows: Problem) -> float:
    """The area under a `model`'s ROC curve on `rows`: the mean for each class against the rest."""
    chances = probabilities(model, rows)
    present = np.unique(rows.target)
    if len(present) < 2:
        return math.nan
    curves = (roc(chances[:, label], rows.target == label, rows.weights) for label in present)
    return float(np.mean([np.trapezoid(true, false) for false, true in curves]))


def probabilities(model: Model, rows: Problem) -> np.ndarray:
    """A `model`'s chances [row, label] on `rows`. A row with no prediction counts as a guess."""
    chances = model.probabilities(model.evaluate(rows.inputs, rows.tests))
    return np.nan_to_num(chances, nan=1 / len(model.labels))
