"""The behavioral model for class targets: REPTree, grown to its full size (section 4.2).

Columns are bit planes, so the count of any value in any class at any node is a population count.
They are stored side by side, which lets one vector instruction count for several columns.
"""

from typing import NamedTuple

import numpy as np

from .interpret import one_hot
from .jit import kernel, popcount

LEAF = -1


class ClassTree(NamedTuple):
    """A learner's input, workspace and result. Fill `planes`, then call `learn_classes`."""

    planes: np.ndarray  # [value - 1, word, column]: the tests on which a column has that value
    classes: np.ndarray  # [class, word]
    gini: bool
    min_leaf: int
    # The learned nodes in preorder. A split has one child for each value, the lowest first.
    column: np.ndarray  # that the node splits on, or LEAF
    label: np.ndarray  # a node's commonest class, or -1 if no test reaches it
    predicted: np.ndarray  # [class, word]
    # Workspace.
    term: np.ndarray  # what a count n adds to the impurity: n ln n, or n squared
    pending: np.ndarray  # [node, word]: a stack of the tests that reach unvisited nodes
    totals: np.ndarray  # [class]
    counts: np.ndarray  # [value, class, column]
    impurity: np.ndarray  # [column]


def class_tree(
    target: np.ndarray, classes: int, columns: int, values: int = 2, *, gini: bool = False,
    min_leaf: int = 1,
) -> ClassTree:  # fmt: skip
    """A learner for up to `columns` columns, of a target whose classes are numbered from 0."""
    masks = one_hot(target, classes)
    words, nodes = masks.shape[1], values * len(target) + 1
    n = np.arange(len(target) + 1.0)
    return ClassTree(
        planes=np.zeros((values - 1, words, columns), np.uint64),
        classes=masks,
        gini=gini,
        min_leaf=min_leaf,
        column=np.empty(nodes, np.int32),
        label=np.empty(nodes, np.int32),
        predicted=np.empty_like(masks),
        term=n * n if gini else n * np.log(np.maximum(n, 1)),
        pending=np.empty((nodes, words), np.uint64),
        totals=np.empty(classes, np.int64),
        counts=np.empty((values, classes, columns), np.uint64),
        impurity=np.empty(columns),
    )


@kernel
def learn_classes(tree: ClassTree, columns: int) -> tuple[int, int]:
    """Learn from the first `columns` columns. Returns the tree's nodes and its wrong tests."""
    values, words = len(tree.counts), tree.classes.shape[1]
    tree.pending[0].fill(0)
    for k in range(len(tree.classes)):
        for w in range(words):
            tree.pending[0, w] |= tree.classes[k, w]
            tree.predicted[k, w] = 0
    nodes, wrong, waiting = 0, 0, 1
    while waiting:
        waiting -= 1
        tests = tree.pending[waiting]
        size, label = _count_classes(tree, tests)
        column = LEAF
        if size > tree.totals[label] and size >= 2 * tree.min_leaf:
            column = _best_column(tree, tests, size, columns)
        tree.column[nodes], tree.label[nodes] = column, label if size else -1
        nodes += 1
        if column == LEAF:
            wrong += size - tree.totals[label]
            for w in range(words):
                tree.predicted[label, w] |= tests[w]
            continue
        for w in range(words):
            rest = tests[w]
            for value in range(1, values):
                branch = rest & tree.planes[value - 1, w, column]
                tree.pending[waiting + values - 1 - value, w] = branch
                rest ^= branch
            tree.pending[waiting + values - 1, w] = rest
        waiting += values
    return nodes, wrong


@kernel(inline=True)
def _count_classes(tree: ClassTree, tests: np.ndarray) -> tuple[int, int]:
    """Fill `totals`, and return their sum and the commonest class."""
    size, commonest = 0, 0
    for k in range(len(tree.totals)):
        total = 0
        for w in range(len(tests)):
            total += popcount(tests[w] & tree.classes[k, w])
        tree.totals[k] = total
        size += total
        if total > tree.totals[commonest]:
            commonest = k
    return size, commonest


@kernel(inline=True)
def _impurity(gini: bool, term: np.ndarray, size: np.uint64, terms: float) -> float:
    """Of a set of `size` tests, times that size, given the sum of its classes' terms."""
    return size - terms / max(size, np.uint64(1)) if gini else term[size] - terms


@kernel(inline=True)
def _best_column(tree: ClassTree, tests: np.ndarray, size: int, columns: int) -> int:
    """The earliest column with the greatest gain, or LEAF if none gains anything."""
    counts, term, impurity = tree.counts, tree.term, tree.impurity[:columns]
    present, terms = 0, 0.0  # a class that is absent here gets no row of counts
    for k, total in enumerate(tree.totals):
        if total:
            _count_values(tree, tests, k, present, columns)
            present += 1
            terms += term[total]
    impurity.fill(0)
    for value in range(len(counts)):
        for c in range(columns):
            n, branch_terms = np.uint64(0), 0.0
            for k in range(present):
                n += counts[value, k, c]
                branch_terms += term[counts[value, k, c]]
            impurity[c] += _impurity(tree.gini, term, n, branch_terms)

    best, rounding = LEAF, 1e-11 * size
    bar = _impurity(tree.gini, term, np.uint64(size), terms) - rounding
    for c in range(columns):
        if impurity[c] < bar:
            best, bar = c, impurity[c] - rounding
    # Like Weka, give up if the best split leaves too few tests, rather than try the next best.
    large = 0
    for value in range(len(counts) if best != LEAF else 0):
        n = np.uint64(0)
        for k in range(present):
            n += counts[value, k, best]
        large += n >= tree.min_leaf
    return best if large > 1 else LEAF


@kernel(inline=True)
def _count_values(tree: ClassTree, tests: np.ndarray, k: int, row: int, columns: int) -> None:
    """Fill `counts[:, row]` for the tests of class k."""
    zeros = tree.counts[0, row, :columns]
    zeros.fill(tree.totals[k])
    for value in range(1, len(tree.counts)):
        count = tree.counts[value, row, :columns]
        count.fill(0)
        for w in range(len(tests)):
            mask = tests[w] & tree.classes[k, w]
            if mask:
                plane = tree.planes[value - 1, w]
                for c in range(columns):
                    count[c] += np.uint64(popcount(plane[c] & mask))
        for c in range(columns):
            zeros[c] -= count[c]
