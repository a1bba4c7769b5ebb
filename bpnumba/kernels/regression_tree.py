"""The behavioral model for numeric targets: REPTree's regression tree, never pruned.

A set of tests is one word, so a tree is learned on at most 64. A column is known by its cuts: for
each test, the set of those whose values are no higher. A node weighs all columns side by side.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import ONE, ONES, ZERO, aligned, kernel, lowest_bit, popcount
from bpnumba.kernels.reptree import LEAF, padded, row_length
from bpnumba.kernels.rng import Rng, below

MAX_TESTS = 64
REMEMBERED = 1 << 12  # columns' cuts; a child has most of its parent's
NO_VARIANCE = 1e-28  # as a share of the squared mean
EQUAL_GAINS = 1e-10  # as a share of the variance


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
    cuts: np.ndarray  # [test, column]
    # The columns that were seen lately.
    keys: np.ndarray  # [slot]
    remembered: np.ndarray  # [slot, test]
    # Workspace.
    lows: np.ndarray  # the cuts of a node's tests, within that node, one test after the other
    gains: np.ndarray  # of each of those
    best: np.ndarray  # [column]
    ties: np.ndarray  # columns
    pending: np.ndarray  # a stack of the tests that reach unvisited nodes


def regression_tree(
    target: np.ndarray,
    columns: int,
    *,
    min_leaf: int = 1,
    min_variance: float = 0.0,
    random_ties: bool = False,
) -> RegressionTree:
    """A learner of a numeric `target`, for up to `columns` columns.

    `min_leaf`, `min_variance` and `random_ties` are as in the settings.
    """
    tests = len(target)
    assert tests <= MAX_TESTS
    width = row_length(columns)
    return RegressionTree(
        np.array(target, float),
        min_leaf,
        min_variance,
        random_ties,
        column=np.empty(2 * tests, np.int32),
        tests=np.empty(2 * tests, np.uint64),
        predicted=np.empty(tests),
        cuts=aligned((tests, width), np.uint64),
        keys=np.zeros(REMEMBERED, np.uint64),
        remembered=np.empty((REMEMBERED, tests), np.uint64),
        lows=aligned((tests * width,), np.uint64),
        gains=aligned((tests * width,)),
        best=aligned((width,)),
        ties=np.empty(width, np.int64),
        pending=np.empty(tests, np.uint64),
    )


@kernel(inline=True)
def set_column(tree: RegressionTree, column: int, values: np.ndarray, key: np.uint64) -> None:
    """Give a column its value on each test. `key` is a hash of the values, and is not 0."""
    slot = key % np.uint64(REMEMBERED)
    cuts = tree.remembered[slot]
    if tree.keys[slot] != key:
        tree.keys[slot] = key
        cuts.fill(0)
        for other in range(len(cuts)):
            value = values[other] if values[other] == values[other] else np.inf
            for test in range(len(cuts)):  # worded so that NaN counts as infinity here too
                cuts[test] |= np.uint64(not values[test] < value) << np.uint64(other)
    for test in range(len(cuts)):
        tree.cuts[test, column] = cuts[test]


@kernel(inline=True)
def learn_numbers(tree: RegressionTree, columns: int, rng: Rng) -> int:
    """Learn from the first `columns` columns. Returns the tree's nodes."""
    tree.pending[0] = ONES >> np.uint64(MAX_TESTS - len(tree.target))
    nodes = 0
    waiting = 1
    least_variance = 0.0
    while waiting:
        waiting -= 1
        tests = tree.pending[waiting]
        tree.tests[nodes] = tests
        mean, variance = _moments(tree.target, tests)
        if nodes == 0:
            least_variance = tree.min_variance * variance
        column = LEAF
        low = ZERO
        # Equal targets can leave a variance of rounding errors.
        varies = variance > NO_VARIANCE * mean * mean and variance >= least_variance
        if varies and popcount(tests) >= 2 * tree.min_leaf:
            _weigh_cuts(tree, tests, mean, padded(columns))
            column, low = _best_split(tree, tests, EQUAL_GAINS * variance, columns, rng)
        if min(popcount(low), popcount(tests ^ low)) < tree.min_leaf:
            column = LEAF
            while tests:
                tree.predicted[lowest_bit(tests)] = mean
                tests &= tests - ONE
        else:
            tree.pending[waiting] = tests ^ low
            tree.pending[waiting + 1] = low
            waiting += 2
        tree.column[nodes] = column
        nodes += 1
    return nodes


@kernel(inline=True)
def _moments(target: np.ndarray, tests: np.uint64) -> tuple[float, float]:
    """The mean and variance over some tests."""
    first = target[lowest_bit(tests)]
    n = popcount(tests)
    total = 0.0
    squares = 0.0
    while tests:
        offset = target[lowest_bit(tests)] - first
        total = total + offset
        squares = squares + offset * offset
        tests &= tests - ONE
    return first + total / n, squares / n - (total / n) ** 2


@kernel(inline=True)
def _weigh_cuts(tree: RegressionTree, tests: np.uint64, mean: float, width: int) -> None:
    """Fill `lows`, `gains` and `best`: by how much each cut lowers the variance of these tests."""
    n = popcount(tests)
    rest = tests
    for i in range(n):
        cuts = tree.cuts[lowest_bit(rest)]
        lows = tree.lows[i * width :]
        rest &= rest - ONE
        for c in range(width):
            lows[c] = cuts[c] & tests
    # Sum the targets' offsets in each cut, four tests in a pass.
    lows = tree.lows
    sums = tree.gains[: n * width]
    rest = tests
    sums.fill(0)
    while rest:
        a, by_a, rest = _first(tree.target, rest, mean)
        b, by_b, rest = _first(tree.target, rest, mean)
        c, by_c, rest = _first(tree.target, rest, mean)
        d, by_d, rest = _first(tree.target, rest, mean)
        for i in range(len(sums)):
            sums[i] += ((by_a if lows[i] & a else 0.0) + (by_b if lows[i] & b else 0.0)) + (
                (by_c if lows[i] & c else 0.0) + (by_d if lows[i] & d else 0.0)
            )
    for i in range(len(sums)):
        pairs = popcount(lows[i]) * (n - popcount(lows[i]))
        sums[i] = sums[i] * sums[i] / pairs if pairs else 0.0
    tree.best[:width].fill(0)
    for i in range(n):
        gains = tree.gains[i * width :]
        for c in range(width):
            tree.best[c] = max(tree.best[c], gains[c])


@kernel(inline=True)
def _first(target: np.ndarray, tests: np.uint64, mean: float) -> tuple[np.uint64, float, np.uint64]:
    """A set's first test as a set, its target's offset, and the other tests. It may be empty."""
    others = tests & (tests - ONE)
    return tests ^ others, target[lowest_bit(tests) % MAX_TESTS] - mean, others


@kernel(inline=True)
def _best_split(
    tree: RegressionTree, tests: np.uint64, rounding: float, columns: int, rng: Rng
) -> tuple[int, np.uint64]:
    """The weighed column that gains most, and the tests in its lowest such cut, if any."""
    best = tree.best[:columns]
    bar = 0.0
    for gain in best:
        bar = max(bar, gain)
    bar -= rounding
    if bar <= 0:
        return LEAF, ZERO
    ties = 0
    for c in range(columns):
        tree.ties[np.uint64(ties)] = c
        ties += best[c] >= bar
    column = tree.ties[below(rng, ties) if tree.random_ties else 0]
    low = tests
    for i in range(column, popcount(tests) * padded(columns), padded(columns)):
        low &= tree.lows[i] if tree.gains[i] >= bar else tests
    return column, low


def node_value(tree: RegressionTree, node: int, values: np.ndarray) -> float:
    """A leaf's mean; or a split's threshold, given the values of its column."""
    tests = np.arange(len(tree.target), dtype=np.uint64)
    here = np.flatnonzero(tree.tests[node] >> tests & ONE)
    if tree.column[node] == LEAF:
        return float(tree.predicted[here[0]])
    low = int(tree.tests[node + 1]).bit_count()
    return float(np.sum(np.sort(np.fmin(values[here], np.inf))[low - 1 : low + 1] / 2))
