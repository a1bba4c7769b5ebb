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
    counts: np.ndarray  # [value - 1, class, column]


def class_tree(
    target: np.ndarray, classes: int, columns: int, values: int = 2, *, gini: bool = False,
    min_leaf: int = 1,
) -> ClassTree:  # fmt: skip
    """A learner for up to `columns` columns, of a target whose classes are numbered from 0."""
    masks, columns = one_hot(target, classes), padded.py_func(columns)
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
        counts=np.empty((values - 1, classes, columns), np.uint64),
    )


@kernel
def learn_classes(tree: ClassTree, columns: int) -> tuple[int, int]:
    """Learn from the first `columns` columns. Returns the tree's nodes and its wrong tests."""
    values, words = len(tree.planes) + 1, tree.classes.shape[1]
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
        column, others = LEAF, size - tree.totals[label]
        if others and size >= 2 * tree.min_leaf:
            column = _best_column(tree, tests, size, columns)
        tree.column[nodes], tree.label[nodes] = column, label if size else -1
        nodes += 1
        if column == LEAF:
            wrong += others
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
def _impurity(tree: ClassTree, size: np.uint64, terms: float) -> float:
    """Of a set of `size` tests, times that size, given the sum of its classes' terms."""
    return size - terms / max(size, np.uint64(1)) if tree.gini else tree.term[size] - terms


@kernel(inline=True)
def _best_column(tree: ClassTree, tests: np.ndarray, size: int, columns: int) -> int:
    """The earliest column with the greatest gain, or LEAF if none gains anything."""
    present, terms = 0, 0.0  # only the classes that are present get a row of counts
    for k, total in enumerate(tree.totals):
        if total:
            _count_values(tree, tests, k, present, columns)
            tree.totals[present] = total
            present += 1
            terms += tree.term[total]
    rounding = 1e-11 * size
    bar = _impurity(tree, np.uint64(size), terms) - rounding
    # The same call each time, but the compiler unrolls the loops of a shape that it knows.
    shape = len(tree.counts), present
    if shape == (1, 2):
        best = _least_impure(tree, columns, 1, 2, bar, rounding)
    elif shape == (2, 2):
        best = _least_impure(tree, columns, 2, 2, bar, rounding)
    elif shape == (2, 3):
        best = _least_impure(tree, columns, 2, 3, bar, rounding)
    else:
        best = _least_impure(tree, columns, len(tree.counts), present, bar, rounding)
    if best == LEAF or tree.min_leaf == 1:
        return best
    # Like Weka, give up if the best split leaves too few tests, rather than try the next best.
    large, rest = 0, size
    for plane in range(len(tree.counts)):
        n = 0
        for k in range(present):
            n += int(np.int64(tree.counts[plane, k, best]))
        large, rest = large + (n >= tree.min_leaf), rest - n
    return best if large + (rest >= tree.min_leaf) > 1 else LEAF


@kernel(inline=True)
def _count_values(tree: ClassTree, tests: np.ndarray, k: int, row: int, columns: int) -> None:
    """Fill `counts[:, row]` for the tests of class k."""
    for plane in range(len(tree.counts)):
        count, kept = tree.counts[plane, row], np.uint64(0)
        for w in range(len(tests)):
            mask = tests[w] & tree.classes[k, w]
            if mask:
                bits = tree.planes[plane, w]
                for c in range(padded(columns)):
                    count[c] = (count[c] & kept) + np.uint64(popcount(bits[c] & mask))
                kept = ~np.uint64(0)


@kernel(inline=True)
def _least_impure(
    tree: ClassTree, columns: int, planes: int, classes: int, bar: float, rounding: float
) -> int:
    """The earliest of the columns whose branches are least impure, if that is under `bar`."""
    best, counts, term = LEAF, tree.counts, tree.term
    for c in range(columns):
        size, terms = np.uint64(0), 0.0
        for k in range(classes):
            zeros = np.uint64(tree.totals[k])
            for plane in range(planes):
                zeros -= counts[plane, k, c]
            size, terms = size + zeros, terms + term[zeros]
        impurity = _impurity(tree, size, terms)
        for plane in range(planes):
            size, terms = np.uint64(0), 0.0
            for k in range(classes):
                size, terms = size + counts[plane, k, c], terms + term[counts[plane, k, c]]
            impurity += _impurity(tree, size, terms)
        if impurity < bar:
            best, bar = c, impurity - rounding
            if bar < 0:
                break
    return best


@kernel(inline=True)
def padded(columns: int) -> int:
    """Running a loop on to the end of a vector is quicker than stopping at the last column."""
    return (columns + 7) & -8
