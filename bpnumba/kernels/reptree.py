"""The behavioral model for class targets: REPTree, grown to its full size (section 4.2).

Columns are bit planes, so the count of any value in any class at any node is a population count.
They are stored side by side, which lets one vector instruction count for several columns.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.jit import ONE, ZERO, aligned, kernel, popcount

LEAF = -1
TABULATED_CLASSES = 3
RADIX = {2: 181, 3: 33}  # by classes: the counts whose table of impurities stays in the cache
EQUAL_IMPURITY = 1e-11  # for each test
VECTOR = 8  # words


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
    term: np.ndarray  # what a count n adds to the impurity: n ln n, or n squared
    # Most nodes are small. Their classes' counts are the digits of a place in this table.
    impurities: np.ndarray
    radix: int
    # Workspace.
    pending: np.ndarray  # [node, word]: a stack of the tests that reach unvisited nodes
    totals: np.ndarray  # [class]
    counts: np.ndarray  # [value - 1, class, column]


def _terms(greatest: int, gini: bool) -> np.ndarray:
    n = np.arange(greatest + 1.0)
    return n * n if gini else n * np.log(np.maximum(n, 1))


@cache
def _impurities(radix: int, digits: int, gini: bool) -> np.ndarray:
    term = _terms(radix * digits, gini)
    counts = np.indices([radix] * digits).reshape(digits, -1)
    return _impurity.py_func(term, gini, counts.sum(axis=0).astype(np.uint64), term[counts].sum(0))


def class_tree(
    target: np.ndarray,
    classes: int,
    columns: int,
    values: int = 2,
    *,
    gini: bool = False,
    min_leaf: int = 1,
) -> ClassTree:
    """A learner of a `target` with so many `classes`, numbered from 0.

    It takes up to `columns` columns of so many `values`. `gini` and `min_leaf` are as in the
    settings.
    """
    masks = one_hot(target, classes)
    columns = row_length(columns)
    words = masks.shape[1]
    nodes = values * len(target) + 1
    digits = 2 if classes == 2 else TABULATED_CLASSES
    radix = RADIX[digits]
    return ClassTree(
        planes=aligned((values - 1, words, columns), np.uint64),
        classes=masks,
        gini=gini,
        min_leaf=min_leaf,
        column=np.empty(nodes, np.int32),
        label=np.empty(nodes, np.int32),
        predicted=np.empty_like(masks),
        term=_terms(len(target), gini),
        impurities=_impurities(radix, digits, gini),
        radix=radix,
        pending=np.empty((nodes, words), np.uint64),
        totals=np.empty(classes, np.int64),
        counts=aligned((values - 1, classes, columns), np.uint64),
    )


@kernel(inline=True)
def learn_classes(tree: ClassTree, columns: int) -> tuple[int, int]:
    """Learn from the first `columns` columns. Returns the tree's nodes and its wrong tests."""
    values = len(tree.planes) + 1
    words = tree.classes.shape[1]
    tree.pending[0].fill(0)
    for k in range(len(tree.classes)):
        for w in range(words):
            tree.pending[0, w] |= tree.classes[k, w]
            tree.predicted[k, w] = 0
    nodes = 0
    wrong = 0
    waiting = 1
    while waiting:
        waiting -= 1
        tests = tree.pending[waiting]
        size, label = _count_classes(tree, tests)
        column = LEAF
        others = size - tree.totals[label]
        if others and size >= 2 * tree.min_leaf:
            column = _best_column(tree, tests, size, columns)
        # Like Weka, give up if the best split leaves too few tests, rather than try the next best.
        if tree.min_leaf > 1 and column != LEAF and not _is_even_enough(tree, tests, size, column):
            column = LEAF
        tree.column[nodes] = column
        tree.label[nodes] = label if size else -1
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
    size = 0
    commonest = 0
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
def _impurity(term: np.ndarray, gini: bool, size: np.uint64, terms: float) -> float:
    """Of a set of `size` tests, times that size, given the sum of its classes' terms."""
    return size - terms / np.maximum(size, ONE) if gini else term[size] - terms


@kernel(inline=True)
def _best_column(tree: ClassTree, tests: np.ndarray, size: int, columns: int) -> int:
    """The earliest column with the greatest gain, or LEAF if none gains anything."""
    present = 0
    greatest = 0
    terms = 0.0
    for total in tree.totals:
        present = present + (total > 0)
        greatest = max(greatest, total)
        terms += tree.term[total]
    rounding = EQUAL_IMPURITY * size
    bar = _impurity(tree.term, tree.gini, np.uint64(size), terms) - rounding
    if present <= TABULATED_CLASSES and greatest < tree.radix:
        whole = ZERO
        for k, total in enumerate(tree.totals):
            if total:
                _count(tree, tests, k, 0, np.uint64(tree.radix if whole else 0), columns)
                whole = whole * np.uint64(tree.radix) + np.uint64(total)
        # The same call each time, but the compiler unrolls a loop whose length it knows.
        if len(tree.planes) == 1:
            return _least_by_table(tree, columns, 1, whole, bar, rounding)
        if len(tree.planes) == 2:
            return _least_by_table(tree, columns, 2, whole, bar, rounding)
        return _least_by_table(tree, columns, len(tree.planes), whole, bar, rounding)
    present = 0
    for k, total in enumerate(tree.totals):
        if total:
            _count(tree, tests, k, present, ZERO, columns)
            tree.totals[present] = total
            present += 1
    return _least_by_terms(tree, columns, present, bar, rounding)


@kernel(inline=True)
def _count(
    tree: ClassTree, tests: np.ndarray, k: int, row: int, radix: np.uint64, columns: int
) -> None:
    """Multiply `counts[:, row]` by `radix`, and add the tests of class k."""
    for plane in range(len(tree.counts)):
        count = tree.counts[plane, row]
        factor = radix
        for w in range(len(tests)):
            mask = tests[w] & tree.classes[k, w]
            if mask:
                bits = tree.planes[plane, w]
                for c in range(padded(columns)):
                    count[c] = count[c] * factor + np.uint64(popcount(bits[c] & mask))
                factor = ONE


@kernel(inline=True)
def _least_by_table(
    tree: ClassTree, columns: int, planes: int, whole: np.uint64, bar: float, rounding: float
) -> int:
    """The earliest of the columns whose branches are least impure, if that is under `bar`."""
    best = LEAF
    counts = tree.counts
    table = tree.impurities
    for c in range(columns):
        zeros = whole - counts[0, 0, c]
        impurity = table[counts[0, 0, c]]
        for plane in range(1, planes):
            zeros = zeros - counts[plane, 0, c]
            impurity = impurity + table[counts[plane, 0, c]]
        impurity += table[zeros]
        if impurity < bar:
            best = c
            bar = impurity - rounding
            if bar < 0:
                break
    return best


@kernel(inline=True)
def _least_by_terms(
    tree: ClassTree, columns: int, classes: int, bar: float, rounding: float
) -> int:
    """The same for a node beyond the table, with a row of counts for each class that it has."""
    best = LEAF
    counts = tree.counts
    term = tree.term
    for c in range(columns):
        impurity = 0.0
        for value in range(len(counts) + 1):
            size = ZERO
            terms = 0.0
            for k in range(classes):
                n = counts[value - 1, k, c] if value else np.uint64(tree.totals[k])
                if value == 0:  # the tests that no plane has
                    for plane in range(len(counts)):
                        n -= counts[plane, k, c]
                size = size + n
                terms = terms + term[n]
            impurity += _impurity(term, tree.gini, size, terms)
        if impurity < bar:
            best = c
            bar = impurity - rounding
    return best


@kernel(inline=True)
def _is_even_enough(tree: ClassTree, tests: np.ndarray, size: int, column: int) -> bool:
    """Whether two of a column's branches have `min_leaf` tests."""
    large = 0
    for plane in range(len(tree.planes)):
        n = 0
        for w in range(len(tests)):
            n += popcount(tests[w] & tree.planes[plane, w, column])
        large = large + (n >= tree.min_leaf)
        size = size - n
    return large + (size >= tree.min_leaf) > 1


@kernel(inline=True)
def padded(columns: int) -> int:
    """Running a loop on to the end of a vector is quicker than stopping at the last column."""
    return (columns + VECTOR - 1) & -VECTOR


def row_length(columns: int) -> int:
    """Room for some `columns`, and more: rows a power of two apart would thrash the cache."""
    return int(padded.py_func(columns)) + VECTOR
