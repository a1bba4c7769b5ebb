"""The behavioral model for numeric targets: REPTree's regression tree, never pruned.

A set of tests is one word, so a tree is learned on at most 64. Each node scans all sorted columns
side by side, ignoring the tests that do not reach it.
"""

from typing import NamedTuple

import numpy as np

from .jit import aligned, kernel, lowest_bit, popcount
from .reptree import LEAF, padded
from .rng import Rng, below

MAX_TESTS = 64
TIED = MAX_TESTS  # added to a test in a sorted column if the next has the same value
REMEMBERED = 1 << 13  # sorted columns; a child has most of its parent's
ONE = np.uint64(1)


class RegressionTree(NamedTuple):
    """A learner's input, workspace and result. Call `set_column`, then `learn_numbers`."""

    target: np.ndarray
    min_leaf: int
    min_variance: float  # of a node that may split, as a share of the root's
    random_ties: bool  # between columns; otherwise the earliest wins
    # The learned nodes in preorder. A split's first child has the tests with the lower values.
    column: np.ndarray  # that the node splits on, or LEAF
    tests: np.ndarray  # that reach the node
    predicted: np.ndarray  # [test]
    # Columns that were sorted lately.
    keys: np.ndarray  # [slot]
    orders: np.ndarray  # [slot, place]
    # Workspace.
    order: np.ndarray  # [place, column]: the test in that place
    response: np.ndarray  # [place, column]: its target
    gain: np.ndarray  # [place, column]: of a cut after that place
    running: np.ndarray  # [(tests so far, their sum, the best gain), column]
    pending: np.ndarray  # a stack of the tests that reach unvisited nodes


def regression_tree(
    target: np.ndarray,
    columns: int,
    *,
    min_leaf: int = 1,
    min_variance: float = 0.0,
    random_ties: bool = False,
) -> RegressionTree:
    """A learner for up to `columns` columns."""
    tests = len(target)
    assert tests <= MAX_TESTS
    shape = tests, padded.py_func(columns) + 8  # rows a power of two apart would thrash the cache
    return RegressionTree(
        np.array(target, float),
        min_leaf,
        min_variance,
        random_ties,
        column=np.empty(2 * tests, np.int32),
        tests=np.empty(2 * tests, np.uint64),
        predicted=np.empty(tests),
        keys=np.zeros(REMEMBERED, np.uint64),
        orders=np.empty((REMEMBERED, tests), np.uint8),
        order=aligned(shape, np.uint64),
        response=aligned(shape),
        gain=aligned(shape),
        running=aligned((3, shape[1])),
        pending=np.empty(tests, np.uint64),
    )


@kernel(inline=True)
def set_column(tree: RegressionTree, column: int, values: np.ndarray, key: np.uint64) -> None:
    """Give a column its value on each test. `key` is a hash of the values, and is not 0."""
    slot = key % np.uint64(REMEMBERED)
    order = tree.orders[slot]
    if tree.keys[slot] != key:
        tree.keys[slot] = key
        _sort(values, order, tree.predicted)
    for place in range(len(order)):
        tree.order[place, column] = order[place]
        tree.response[place, column] = tree.target[order[place] & (TIED - 1)]


@kernel
def _sort(values: np.ndarray, order: np.ndarray, ordered: np.ndarray) -> None:
    """Put the tests in `order` by value, with NaN as infinity. `ordered` is workspace."""
    for test in range(len(order)):
        value, place = values[test] if values[test] == values[test] else np.inf, np.uint64(test)
        while place and ordered[place - ONE] > value:
            ordered[place], order[place] = ordered[place - ONE], order[place - ONE]
            place -= ONE
        ordered[place], order[place] = value, test
    for i in range(len(order) - 1):
        order[i] += TIED * (ordered[i] == ordered[i + 1])


@kernel(inline=True)
def learn_numbers(tree: RegressionTree, columns: int, rng: Rng) -> int:
    """Learn from the first `columns` columns. Returns the tree's nodes."""
    tree.pending[0] = ~np.uint64(0) >> np.uint64(MAX_TESTS - len(tree.target))
    nodes, waiting, least_variance = 0, 1, 0.0
    while waiting:
        waiting -= 1
        tests = tree.tests[nodes] = tree.pending[waiting]
        mean, variance = _moments(tree.target, tests)
        if nodes == 0:
            least_variance = tree.min_variance * variance
        column, low = LEAF, np.uint64(0)
        # Equal targets can leave a variance of rounding errors.
        varies = variance > 1e-28 * mean * mean and variance >= least_variance
        if varies and popcount(tests) >= 2 * tree.min_leaf:
            _scan(tree, tests, mean, columns)
            column, low = _best_split(tree, tests, 1e-10 * variance, columns, rng)
        if min(popcount(low), popcount(tests ^ low)) < tree.min_leaf:
            column = LEAF
            while tests:
                tree.predicted[lowest_bit(tests)] = mean
                tests &= tests - ONE
        else:
            tree.pending[waiting], tree.pending[waiting + 1] = tests ^ low, low
            waiting += 2
        tree.column[nodes] = column
        nodes += 1
    return nodes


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
def _scan(tree: RegressionTree, tests: np.uint64, mean: float, columns: int) -> None:
    """Fill `gain`, and each column's best: by how much each cut lowers the tests' variance."""
    n, width = popcount(tests), padded(columns)
    counts, sums, best = tree.running[0], tree.running[1], tree.running[2]
    for c in range(width):
        counts[c] = sums[c] = best[c] = 0.0
    for place in range(len(tree.target) - 1):
        order, response, gain = tree.order[place], tree.response[place], tree.gain[place]
        for c in range(width):
            reaches, offset = tests >> (order[c] & np.uint64(TIED - 1)) & ONE, response[c] - mean
            low, total = counts[c] + (1.0 if reaches else 0.0), sums[c] + (offset if reaches else 0)
            pairs = low * (n - low)
            drop = total * total / pairs if (pairs > 0) & (order[c] < TIED) else 0.0
            counts[c], sums[c], gain[c], best[c] = low, total, drop, max(best[c], drop)


@kernel(inline=True)
def _best_split(
    tree: RegressionTree, tests: np.uint64, rounding: float, columns: int, rng: Rng
) -> tuple[int, np.uint64]:
    """The scanned column that gains most, and its tests below the cut, if any."""
    best, bar = tree.running[2, :columns], 0.0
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
    low = np.uint64(0)
    for place in range(len(tree.target)):
        low |= ONE << (tree.order[place, column] & np.uint64(TIED - 1))
        if tree.gain[place, column] >= bar:
            break
    return column, low & tests


def node_value(tree: RegressionTree, node: int, values: np.ndarray) -> float:
    """A leaf's mean; or a split's threshold, given the values of its column."""
    tests = np.arange(len(tree.target), dtype=np.uint64)
    here = np.flatnonzero(tree.tests[node] >> tests & ONE)
    if tree.column[node] == LEAF:
        return float(tree.predicted[here[0]])
    low = int(tree.tests[node + 1]).bit_count()
    return float(np.sum(np.sort(np.fmin(values[here], np.inf))[low - 1 : low + 1] / 2))
