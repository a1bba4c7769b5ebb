"""The behavioral model for numeric targets: REPTree's regression tree, never pruned.

A set of tests is one word, so a tree is learned on at most 64. Nothing is sorted: a node compares
each of its tests with each other, in all columns side by side.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import ONE, ONES, ZERO, aligned, copy, kernel, lowest_bit, popcount
from bpnumba.kernels.reptree import LEAF
from bpnumba.kernels.rng import Rng, below
from bpnumba.kernels.vectors import WIDTH, load, padded, spread, store, where

MAX_TESTS = 64
NO_VARIANCE = 1e-28  # as a share of the squared mean
EQUAL_GAINS = 1e-10  # as a share of the variance


class RegressionTree(NamedTuple):
    """A learner's input, workspace and result. Call `set_column`, then `learn_numbers`."""

    target: np.ndarray
    min_leaf: int
    min_variance: float  # of a node that may split, as a share of the root's
    random_ties: bool  # between columns; otherwise the earliest wins
    values: np.ndarray  # [test, column]
    # The nodes that split, in preorder. A first child has the tests with the lower values.
    splits: np.ndarray  # their columns
    lows: np.ndarray  # the tests of their first children
    predicted: np.ndarray  # [test]
    # Workspace. A cut takes the tests whose values are no higher than one member's.
    pending: np.ndarray  # a stack of the tests that reach unvisited nodes
    members: np.ndarray  # the tests of a node
    offsets: np.ndarray  # [member]: of its target from the node's mean
    block: np.ndarray  # the members' values in one vector of columns
    squares: np.ndarray  # [member, column]: a cut lowers the variance by squares / pairs
    pairs: np.ndarray
    gains: np.ndarray  # [column]: of its best cut
    ties: np.ndarray  # columns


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
    width = padded(columns)
    return RegressionTree(
        np.array(target, float),
        min_leaf,
        min_variance,
        random_ties,
        values=aligned((tests, width)),
        splits=np.empty(tests, np.int32),
        lows=np.empty(tests, np.uint64),
        predicted=np.empty(tests),
        pending=np.empty(tests, np.uint64),
        members=np.empty(tests, np.uint64),
        offsets=np.empty(tests),
        block=aligned((tests * WIDTH,)),
        squares=aligned((tests, width)),
        pairs=aligned((tests, width)),
        gains=aligned((width,)),
        ties=np.empty(width, np.int64),
    )


def preorder(tree: RegressionTree, nodes: int) -> Iterator[tuple[int, float]]:
    """All the `nodes` of a learned `tree`: a column and its threshold, or LEAF and a mean."""
    splits = list(zip(tree.splits, tree.lows[: nodes // 2]))
    bits = ONE << np.arange(len(tree.target), dtype=np.uint64)
    pending = [bits.sum()]
    while pending:
        tests = pending.pop()
        if splits and splits[0][1] & tests:
            column, low = splits.pop(0)
            values = tree.values[:, column]
            highest = values[bits & low != 0].max()
            lowest = values[bits & (tests ^ low) != 0].min()
            yield int(column), float(highest / 2 + lowest / 2)
            pending += [tests ^ low, low]
        else:
            yield LEAF, float(tree.predicted[bits & tests != 0][0])


@kernel(inline=True)
def set_column(tree: RegressionTree, column: int, values: np.ndarray) -> None:
    """Give a `column` of a `tree` its `values` on the tests. NaN counts as infinity."""
    for test in range(len(tree.target)):
        tree.values[test, column] = values[test] if values[test] < np.inf else np.inf


@kernel(inline=True)
def learn_numbers(tree: RegressionTree, columns: int, rng: Rng) -> int:
    """Let a `tree` learn from its first `columns` columns, and return its nodes.

    `rng` breaks ties.
    """
    copy(tree.predicted, tree.target)  # as the leaves of one test do
    tree.pending[0] = ONES >> np.uint64(MAX_TESTS - len(tree.target))
    splits = 0
    waiting = ONE
    least_variance = 0.0
    while waiting:
        waiting -= ONE
        tests = tree.pending[waiting]
        size = popcount(tests)
        mean, variance = _enter(tree, tests)
        if splits == 0:
            least_variance = tree.min_variance * variance
        column = LEAF
        low = ZERO
        # Equal targets can leave a variance of rounding errors.
        varies = variance > NO_VARIANCE * mean * mean and variance >= least_variance
        if varies and size >= 2 * tree.min_leaf:
            _weigh_cuts(tree, size, mean, columns)
            column, low = _best_split(tree, size, EQUAL_GAINS * variance, columns, rng)
        if min(popcount(low), popcount(tests ^ low)) < tree.min_leaf:
            for test in tree.members[:size]:
                tree.predicted[test] = mean
            continue
        tree.splits[splits] = column
        tree.lows[splits] = low
        splits += 1
        for child in (tests ^ low, low):  # without a branch, which could not be predicted
            tree.pending[waiting] = child
            waiting += np.uint64(popcount(child) > 1)
    return 2 * splits + 1


@kernel(inline=True)
def _enter(tree: RegressionTree, tests: np.uint64) -> tuple[float, float]:
    """List some tests as the `members`, and return their targets' mean and variance."""
    first = tree.target[lowest_bit(tests)]
    size = popcount(tests)
    total = 0.0
    squares = 0.0
    for i in range(size):
        tree.members[i] = lowest_bit(tests)
        offset = tree.target[tree.members[i]] - first
        total += offset
        squares += offset * offset
        tests &= tests - ONE
    return first + total / size, squares / size - (total / size) ** 2


@kernel(inline=True)
def _weigh_cuts(tree: RegressionTree, size: int, mean: float, columns: int) -> None:
    """Fill `squares`, `pairs` and `gains` for the `size` members."""
    block = tree.block
    for i in range(size):
        tree.offsets[i] = tree.target[tree.members[i]] - mean
    for c in range(0, columns, WIDTH):
        for i in range(size):
            store(block, i * WIDTH, load(tree.values[tree.members[i]], c))
        # The best cut is kept as a fraction, since dividing takes longer than all the rest.
        best_square = spread(0.0)
        best_pairs = spread(1.0)
        for i in range(size):
            cut = load(block, i * WIDTH)
            total = spread(0.0)
            low = spread(0.0)
            for j in range(size):
                taken = load(block, j * WIDTH) <= cut
                total = total + where(taken, spread(tree.offsets[j]), spread(0.0))
                low = low + where(taken, spread(1.0), spread(0.0))
            pairs = low * (spread(float(size)) - low)
            square = where(pairs > 0.0, total * total, spread(0.0))
            store(tree.squares[i], c, square)
            store(tree.pairs[i], c, pairs)
            better = square * best_pairs > best_square * pairs
            best_square = where(better, square, best_square)
            best_pairs = where(better, pairs, best_pairs)
        store(tree.gains, c, best_square / best_pairs)


@kernel(inline=True)
def _best_split(
    tree: RegressionTree, size: int, rounding: float, columns: int, rng: Rng
) -> tuple[int, np.uint64]:
    """The weighed column that gains most, and the tests in its lowest such cut, if any."""
    gains = tree.gains
    bar = 0.0
    for c in range(columns):
        bar = max(bar, gains[c])
    bar -= rounding
    if bar <= 0:
        return LEAF, ZERO
    ties = 0
    for c in range(columns):
        tree.ties[np.uint64(ties)] = c
        ties += gains[c] >= bar
    column = np.uint64(tree.ties[below(rng, ties) if tree.random_ties else 0])
    cut = np.inf
    for i, test in enumerate(tree.members[:size]):
        good = tree.squares[i, column] > bar * tree.pairs[i, column]
        cut = min(cut, tree.values[test, column] if good else np.inf)
    low = ZERO
    for test in tree.members[:size]:
        low |= np.uint64(tree.values[test, column] <= cut) << test
    return int(np.int64(column)), low
