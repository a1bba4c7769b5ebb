"""The behavioral model for numeric targets: REPTree's regression tree, never pruned.

A set of tests is one word, so a tree is learned on at most 64. Each column is sorted once, and
each node then scans all columns side by side, ignoring the tests that do not reach it.
"""

from typing import NamedTuple

import numpy as np

from .jit import kernel, lowest_bit, popcount
from .reptree import LEAF, padded
from .rng import Rng, below

MAX_TESTS = 64
ONE = np.uint64(1)


class RegressionTree(NamedTuple):
    """A learner's input, workspace and result. Fill `table`, then call `learn_numbers`."""

    table: np.ndarray  # [test, column]
    target: np.ndarray
    min_leaf: int
    min_variance: float  # of a node that may split, as a share of the root's
    random_ties: bool  # between columns; otherwise the earliest wins
    # The learned nodes in preorder. A split's first child has the tests below its threshold.
    column: np.ndarray  # that the node splits on, or LEAF
    value: np.ndarray  # a split's threshold, or a leaf's mean
    predicted: np.ndarray  # [test]
    # Workspace, as [place in the column's sorted order, column].
    test: np.ndarray  # the bit of the test in that place
    response: np.ndarray  # its target
    cut: np.ndarray  # the tests up to that place, or none if the next has the same value
    gain: np.ndarray
    # More workspace.
    place: np.ndarray  # [test, column]
    sums: np.ndarray  # [column]
    best: np.ndarray  # [column]
    pending: np.ndarray  # a stack of the tests that reach unvisited nodes


def regression_tree(
    target: np.ndarray, columns: int, *, min_leaf: int = 1, min_variance: float = 0.0,
    random_ties: bool = False,
) -> RegressionTree:  # fmt: skip
    """A learner for up to `columns` columns."""
    tests, columns = len(target), padded.py_func(columns)
    assert tests <= MAX_TESTS
    table, response, gain = np.zeros((3, tests, columns))
    test, cut = np.zeros((2, tests, columns), np.uint64)
    return RegressionTree(
        table, np.array(target, float), min_leaf, min_variance, random_ties,
        np.empty(2 * tests, np.int32), np.empty(2 * tests), np.empty(tests),
        test, response, cut, gain, np.zeros((tests, columns), np.uint64),
        np.empty(columns), np.empty(columns), np.empty(tests, np.uint64),
    )  # fmt: skip


@kernel
def learn_numbers(tree: RegressionTree, columns: int, rng: Rng) -> int:
    """Learn from the first `columns` columns. Returns the tree's nodes."""
    _sort_columns(tree, columns)
    tree.pending[0] = ~np.uint64(0) >> np.uint64(MAX_TESTS - len(tree.target))
    root_variance = _moments(tree.target, tree.pending[0])[1]
    nodes, waiting = 0, 1
    while waiting:
        waiting -= 1
        tests = tree.pending[waiting]
        mean, variance = _moments(tree.target, tests)
        column, low = LEAF, np.uint64(0)
        # Equal targets can leave a variance of rounding errors.
        splits = variance > 1e-28 * mean * mean and variance >= tree.min_variance * root_variance
        if splits and popcount(tests) >= 2 * tree.min_leaf:
            column, low = _best_split(tree, tests, mean, variance, columns, rng)
        if min(popcount(low), popcount(tests ^ low)) < tree.min_leaf:
            tree.column[nodes], tree.value[nodes] = LEAF, mean
            while tests:
                tree.predicted[lowest_bit(tests)] = mean
                tests &= tests - ONE
        else:
            tree.column[nodes] = column
            tree.value[nodes] = _midpoint(tree.table[:, column], low, tests ^ low)
            tree.pending[waiting], tree.pending[waiting + 1] = tests ^ low, low
            waiting += 2
        nodes += 1
    return nodes


@kernel(inline=True)
def _sort_columns(tree: RegressionTree, columns: int) -> None:
    """Fill `test`, `response` and `cut`. Counting smaller values beats sorting at these sizes."""
    table, tests = tree.table, len(tree.target)
    for i in range(tests):
        for c in range(padded(columns)):
            table[i, c] = table[i, c] if table[i, c] == table[i, c] else np.inf
        tree.place[i, :columns].fill(0)
    for i in range(tests):
        for j in range(i):
            for c in range(padded(columns)):
                swapped = table[i, c] < table[j, c]
                tree.place[j, c] += np.uint64(swapped)
                tree.place[i, c] += np.uint64(not swapped)
    ordered = tree.gain  # until the scans need it
    for i in range(tests):
        bit, response = ONE << np.uint64(i), tree.target[i]
        for c in range(columns):
            place = tree.place[i, c]
            tree.test[place, c], tree.response[place, c] = bit, response
            ordered[place, c] = table[i, c]
    so_far = tree.sums.view(np.uint64)[: padded(columns)]
    so_far.fill(0)
    for place in range(tests - 1):
        for c in range(len(so_far)):
            so_far[c] |= tree.test[place, c]
            distinct = ordered[place, c] < ordered[place + 1, c]
            tree.cut[place, c] = so_far[c] * np.uint64(distinct)


@kernel(inline=True)
def _moments(target: np.ndarray, tests: np.uint64) -> tuple[float, float]:
    """The mean and variance over some tests."""
    first, n = target[lowest_bit(tests)], popcount(tests)
    total, squares = 0.0, 0.0
    while tests:
        offset = target[lowest_bit(tests)] - first
        total, squares = total + offset, squares + offset * offset
        tests &= tests - ONE
    return first + total / n, squares / n - (total / n) ** 2


@kernel(inline=True)
def _best_split(
    tree: RegressionTree, tests: np.uint64, mean: float, variance: float, columns: int, rng: Rng
) -> tuple[int, np.uint64]:
    """The column that lowers the variance most, and its tests below the threshold, if any."""
    n, sums, best = popcount(tests), tree.sums[: padded(columns)], tree.best
    sums.fill(0)
    best[: len(sums)].fill(0)
    for place in range(len(tree.target) - 1):
        test, response = tree.test[place], tree.response[place]
        cut, gain = tree.cut[place], tree.gain[place]
        for c in range(len(sums)):
            total = sums[c] + (response[c] - mean if test[c] & tests else 0.0)
            low = popcount(cut[c] & tests)
            pairs = low * (n - low)
            drop = total * total / pairs if pairs else 0.0
            sums[c], gain[c], best[c] = total, drop, max(best[c], drop)

    best = best[:columns]
    rounding, bar = 1e-10 * variance, 0.0
    for drop in best:
        bar = max(bar, drop - rounding)
    if bar == 0:
        return LEAF, np.uint64(0)
    ties = 0
    for drop in best:
        ties += drop >= bar
    column, skipped = -1, below(rng, ties) if tree.random_ties else 0
    while skipped >= 0:
        column += 1
        skipped -= best[column] >= bar
    place = 0
    while tree.gain[place, column] < bar:
        place += 1
    return column, tree.cut[place, column] & tests


@kernel(inline=True)
def _midpoint(column: np.ndarray, low: np.uint64, high: np.uint64) -> float:
    under, over = -np.inf, np.inf
    while low:
        under = max(under, float(column[lowest_bit(low)]))
        low &= low - ONE
    while high:
        over = min(over, float(column[lowest_bit(high)]))
        high &= high - ONE
    return under / 2 + over / 2
