"""Multinomial logistic regression with a ridge, where each term adds to one class's score."""

import math
from typing import NamedTuple

import numpy as np

MAX_ITERATIONS = 30
BACKTRACK = 4  # a step that raises the loss is divided by this
CONVERGED = 0.02  # twice the nats that another step would gain


class Design(NamedTuple):
    """What is to be fitted."""

    columns: np.ndarray  # [term, row]
    owners: np.ndarray  # [term]: its class
    ridges: np.ndarray  # [term]: the prior precision of its factor
    truth: np.ndarray  # [class, row]: whether the row has the class
    weights: np.ndarray  # [row]


class LogisticFit(NamedTuple):
    """The best factors, and what follows from them."""

    factors: np.ndarray
    chances: np.ndarray  # [class, row]
    hessian: np.ndarray
    loss: float  # with the ridge
    iterations: int


def loss_and_chances(design: Design, factors: np.ndarray) -> tuple[float, np.ndarray]:
    """For a `design` with these `factors`."""
    owned = design.owners == np.arange(len(design.truth))[:, None]
    scores = (owned * factors) @ design.columns
    scores -= scores.max(axis=0)
    odds = np.exp(scores)
    totals = odds.sum(axis=0)
    surprise = np.log(totals) - (scores * design.truth).sum(axis=0)
    return float(design.weights @ surprise + design.ridges @ factors**2 / 2), odds / totals


def slope_and_hessian(
    design: Design, factors: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the loss of a `design`, at `factors` that give these `chances`."""
    expected = design.columns * chances[design.owners]
    observed = design.columns * design.truth[design.owners]
    slope = (expected - observed) @ design.weights + design.ridges * factors
    weighted = expected * design.weights
    same_class = design.owners == design.owners[:, None]
    hessian = (weighted @ design.columns.T) * same_class - weighted @ expected.T
    return slope, hessian + np.diag(design.ridges)


def fit_logistic(design: Design, factors: np.ndarray) -> LogisticFit:
    """Fit a `design` by Newton's method, from `factors` that are usually near.

    runs/classes_parts.md compares this loop with SciPy's solvers.
    """
    least_loss = math.inf
    step = np.zeros(len(factors))
    for iteration in range(1, MAX_ITERATIONS + 1):
        loss, chances = loss_and_chances(design, factors - step)
        if loss > least_loss:
            step /= BACKTRACK
            continue
        least_loss = loss
        factors = factors - step
        slope, hessian = slope_and_hessian(design, factors, chances)
        fit = LogisticFit(factors, chances, hessian, loss, iteration)
        step = np.linalg.solve(hessian, slope)
        if step @ slope < CONVERGED:
            break
    return fit._replace(iterations=iteration)
