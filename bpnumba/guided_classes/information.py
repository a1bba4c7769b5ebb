"""How much a test tells about the labels of some rows."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import kernel
from bpnumba.kernels.vectormath import log

BELOW = 0
EQUAL = 1


class Goal(NamedTuple):
    """Rows that a test should sort by their labels."""

    rows: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def totals(self) -> np.ndarray:
        """The weight of each label."""
        return np.bincount(self.labels, self.weights)

    def take(self, places: np.ndarray) -> Goal:
        """The goal of the rows at these `places`."""
        return Goal(self.rows[places], self.labels[places], self.weights[places])

    def gain(self, outcomes: np.ndarray) -> float:
        """The nats that a test gains, from its `outcomes` on all rows."""
        passed = np.bincount(self.labels, self.weights * outcomes[self.rows])
        return float(information(passed.astype(np.float32).reshape(-1, 1), self.totals())[0])


@kernel(inline=True)
def _x_log_x(x: float) -> float:
    return x * log(abs(x) + 1e-30)


@kernel(allocates=True)
def information(passed: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The nats that each test gains, if of each label's `totals` it has `passed` [label, test]."""
    gains = np.zeros(passed.shape[1])
    all_passed = np.zeros(passed.shape[1])
    whole = 0.0
    for label, total in enumerate(totals):
        if total > 0:
            whole += total
            before = _x_log_x(total)
            for test in range(len(gains)):
                weight = np.float64(passed[label, test])
                gains[test] += _x_log_x(weight) + _x_log_x(total - weight) - before
                all_passed[test] += weight
    before = _x_log_x(whole)
    for test in range(len(gains)):
        gains[test] += before - _x_log_x(all_passed[test]) - _x_log_x(whole - all_passed[test])
    return gains


@kernel
def tally(outcomes: np.ndarray, goal: Goal, passed: np.ndarray) -> None:
    """Add each weight of a `goal` to `passed` [label, test] where `outcomes` [row, test] holds."""
    for i, row in enumerate(goal.rows):
        sums = passed[goal.labels[i]]
        weight = np.float32(goal.weights[i])
        holds = outcomes[row]
        for test in range(len(sums)):
            sums[test] += weight * np.float32(holds[test])


@kernel(reorder=True)
def tally_cuts(
    columns: np.ndarray, weights: np.ndarray, ends: np.ndarray, cuts: np.ndarray, passed: np.ndarray
) -> None:
    """Sum the `weights` of the rows that are BELOW, and EQUAL to, each of some `columns`' `cuts`.

    The sums go to `passed` [label, column, cut, relation]. Rows are sorted by label, and each
    label's have one of the `ends`. A cut that repeats the last is skipped.
    """
    for column in range(len(columns)):
        for k, cut in enumerate(cuts[column]):
            if k > 0 and cut == cuts[column, k - 1]:
                continue
            start = 0
            for label, end in enumerate(ends):
                values = columns[column, start:end]
                label_weights = weights[start:end]
                below = np.float32(0)
                equal = np.float32(0)
                for i in range(len(values)):
                    weight = label_weights[i]
                    below += weight if values[i] < cut else np.float32(0)
                    equal += weight if values[i] == cut else np.float32(0)
                passed[label, column, k, BELOW] = below
                passed[label, column, k, EQUAL] = equal
                start = end
