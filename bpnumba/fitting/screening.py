"""Of too many columns of text, those that say most about the target."""

from collections.abc import Mapping

import numpy as np

from bpnumba.fitting.input_choice import MAX_CATEGORIES, MAX_TESTS
from bpnumba.support.cells import distinct_texts

SCREENED_CELLS = 500_000
LEAST_ROWS = 250


def surplus_columns(
    columns: Mapping[str, np.ndarray], target: np.ndarray, classes: bool, rows: np.ndarray
) -> set[str]:
    """The text `columns` to leave out, so that the others' categories can all be inputs.

    Each is judged alone on some of the `rows`, against a `target` of numbers or of `classes`.
    """
    names = [name for name, column in columns.items() if column.dtype.kind not in "fM"]
    if len(names) * MAX_CATEGORIES <= MAX_TESTS:
        return set()
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[: max(SCREENED_CELLS // len(names), LEAST_ROWS)]
    # As ranks, so that no few rows decide.
    levels, ranks = np.unique(target[rows], return_inverse=True)
    responses = ranks == np.arange(len(levels))[:, None] if classes else ranks[None]
    responses = responses - responses.mean(axis=1, keepdims=True)
    responses /= responses.std(axis=1, keepdims=True).clip(1e-9)

    evidence = {}
    tests = {}
    for name in names:
        _, groups = distinct_texts(columns[name][rows])
        sizes = np.bincount(groups)
        explained = sum(np.sum(np.bincount(groups, each) ** 2 / sizes) for each in responses)
        by_chance = max(len(sizes) - 1, 1) * len(responses)  # the mean of a chi-squared
        evidence[name] = (explained - by_chance) / np.sqrt(by_chance)
        tests[name] = min(len(sizes), MAX_CATEGORIES)
    names.sort(key=lambda name: -evidence[name])
    fitting = np.cumsum([tests[name] for name in names]) <= MAX_TESTS
    return set(names[fitting.sum() :])
