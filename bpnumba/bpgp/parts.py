"""Search drivers from beyond the paper. Each is a plain function, written as a user's would be."""

from collections.abc import Callable
from typing import Any

import numpy as np


def lexicase(errors: np.ndarray, count: int) -> np.ndarray:
    """Choose `count` parents by their `errors` (Helmuth, Spector and Matheson 2015)."""
    return _lexicase(errors, np.zeros(errors.shape[1]), count)


def epsilon_lexicase(errors: np.ndarray, count: int) -> np.ndarray:
    """The same, but an error within a test's median absolute deviation of the best counts as
    equal: the semi-dynamic form of La Cava, Helmuth, Spector and Moore (2019).
    """
    epsilons = np.empty(errors.shape[1])
    for test in range(len(epsilons)):
        epsilons[test] = np.median(np.abs(errors[:, test] - np.median(errors[:, test])))
    return _lexicase(errors, epsilons, count)


def _lexicase(errors: np.ndarray, epsilons: np.ndarray, count: int) -> np.ndarray:
    chosen = np.empty(count, np.int64)
    alive = np.empty(len(errors), np.int64)
    tests = np.empty(len(epsilons), np.int64)
    telling = 0  # a test that all pass alike removes nobody, wherever it stands
    for test in range(len(tests)):
        tests[telling] = test
        telling += errors[:, test].max() > errors[:, test].min() + epsilons[test]
    for event in range(count):
        left = len(alive)
        for i in range(left):
            alive[i] = i
        for step in range(telling):
            if left == 1:
                break
            drawn = np.random.randint(step, telling)
            tests[step], tests[drawn] = tests[drawn], tests[step]
            left = _keep_best(errors[:, tests[step]], epsilons[tests[step]], alive[:left])
        chosen[event] = alive[np.random.randint(left)]
    return chosen


def _keep_best(errors: np.ndarray, epsilon: float, alive: np.ndarray) -> int:
    least = np.inf
    for i in alive:
        least = min(least, errors[i])
    kept = 0
    for i in alive:
        alive[kept] = i
        kept += errors[i] <= least + epsilon
    return kept


SELECTIONS: dict[str, Callable[..., Any]] = {
    "lexicase": lexicase,
    "epsilon_lexicase": epsilon_lexicase,
}
HARVESTS: dict[str, Callable[..., Any]] = {}
OWN_OBJECTIVES: dict[str, Callable[..., Any]] = {}
