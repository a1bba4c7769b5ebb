"""Search drivers from beyond the paper. Each is a plain function, written as a user's would be."""

from collections.abc import Callable
from typing import Any

import numpy as np

MODEL_CASES = 0.1  # for each test, how many times the model counts as a case of lexicase
POOLED_TERMS = 5
TINY = 1e-12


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


def behavioral_lexicase(
    errors: np.ndarray, model_error: np.ndarray, model_size: np.ndarray, count: int
) -> np.ndarray:
    """Lexicase, in which some cases ask for the least `model_error` and then `model_size`."""
    programs, tests = errors.shape
    cases = np.empty((tests + max(1, int(MODEL_CASES * tests)), programs))
    for program in range(programs):
        cases[-1, program] = model_error[program] + TINY * model_size[program]
    for case in range(len(cases) - 1):
        for program in range(programs):
            cases[case, program] = errors[program, case] if case < tests else cases[-1, program]
    return _lexicase(cases.T, np.zeros(len(cases)), count)


def pooled_model(trace: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One linear model of the `target` over the pooled `trace`, by matching pursuit.

    Its terms are the useful subprograms (the PANGEA paper, section 2.3).
    """
    utilities = np.zeros(trace.shape[1])
    residual = target - target.mean()
    for _ in range(POOLED_TERMS):
        gains = np.zeros(len(utilities))
        for column in range(len(gains)):
            gain = _line(trace[:, column], residual)[1]
            gains[column] = gain if gain < np.inf else 0.0
        best = np.argmax(gains)
        if gains[best] <= TINY:
            break
        utilities[best] = 1.0
        term = trace[:, best]
        residual = residual - _line(term, residual)[0] * (term - term.mean())
    return utilities


def _line(column: np.ndarray, residual: np.ndarray) -> tuple[float, float]:
    """The slope of a centred residual on a column, and the squared error that it removes."""
    mean = column.mean()
    product = 0.0
    square = TINY
    for test in range(len(column)):
        product += (column[test] - mean) * residual[test]
        square += (column[test] - mean) ** 2
    return product / square, product * product / square


def drift(trace: np.ndarray, unlabelled: np.ndarray) -> float:
    """How far each node's mean moves between the `trace` and that on the `unlabelled` tests.

    It never sees the target (the PANGEA paper, section 3). A node that is fitted to the few
    labelled tests should behave otherwise on the rest.
    """
    total = 0.0
    for node in range(trace.shape[1]):
        shift = abs(trace[:, node].mean() - unlabelled[:, node].mean())
        deviations = shift / (trace[:, node].std() + TINY)
        total += deviations if deviations < 1 else 1.0
    return total / trace.shape[1]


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
    "behavioral_lexicase": behavioral_lexicase,
}
HARVESTS: dict[str, Callable[..., Any]] = {"pooled_model": pooled_model}
FURTHER_OBJECTIVES: dict[str, Callable[..., Any]] = {"drift": drift}
