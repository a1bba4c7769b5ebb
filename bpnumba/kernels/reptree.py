"""The behavioral model for class targets: REPTree, grown to its full size (section 4.2).

Columns are bit planes, so the count of any value in any class at any node is a population count.
They are stored side by side, which lets one vector instruction count for several columns. The tree
grows level by level: a node then does not wait for the one before it, and the processor overlaps
the two.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from bpnumba.kernels.interpret import one_hot
from bpnumba.kernels.jit import ONE, ZERO, aligned, copy, kernel, lowest_bit, popcount, wide
from bpnumba.kernels.vectors import (
    WIDTH,
    as_bits,
    least,
    load,
    padded,
    popcounts,
    spread,
    store,
    where,
)

LEAF = -1
TABULATED_CLASSES = 3
RADIX = {2: 181, 3: 33}  # by classes: the counts whose table of impurities stays in the cache
FIRST_COLUMNS = 3 * WIDTH  # are weighed before the rest, since most perfect splits are among them
EQUAL_IMPURITY = 1e-11  # for each test
# The tests of one class in one word. A node has some of these, by class and never empty.
GROUP = np.dtype([("tests", np.uint64), ("word", np.uint32), ("label", np.uint32)], align=True)
NODE = np.dtype(
    [
        ("start", np.uint32),  # of its groups
        ("end", np.uint32),
        ("column", np.int32),  # that it splits on, or LEAF
        ("children", np.uint32),  # the first of one for each value, the highest value first
    ],
    align=True,
)


class ClassTree(NamedTuple):
    """A learner's input, workspace and result. Fill `planes`, then call `learn_classes`."""

    planes: np.ndarray  # [value - 1, word, column]: the tests on which a column has that value
    classes: np.ndarray  # [class, word]
    gini: bool
    min_leaf: int
    nodes: np.ndarray  # the root first
    groups: np.ndarray
    splits: np.ndarray  # the columns that it splits on, in preorder
    predicted: np.ndarray  # [class, word]
    term: np.ndarray  # what a count n adds to the impurity: n ln n, or n squared
    # Most nodes are small. Their classes' counts are the digits of a place in this table.
    tabulated: np.ndarray
    radix: int
    digits: np.ndarray  # the worth of each; narrow, since vectors multiply those sooner
    # Workspace. A row is one of the classes that a node has.
    waiting: np.ndarray  # nodes
    rows: np.ndarray  # [group of the node]
    totals: np.ndarray  # [row]
    counts: np.ndarray  # [value - 1, row, column]
    impurities: np.ndarray  # [column]


def _terms(greatest: int, gini: bool) -> np.ndarray:
    n = np.arange(greatest + 1.0)
    return n * n if gini else n * np.log(np.maximum(n, 1))


@cache
def _tabulate(radix: int, digits: int, gini: bool) -> np.ndarray:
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
    tests = len(target)
    masks = one_hot(target, classes)
    labels, words = np.nonzero(masks)
    nodes = np.empty(values * tests + 1, NODE)
    nodes[0] = (0, len(words), LEAF, 0)
    # No column splits twice on one path, and fewer than two nodes for each test have any.
    groups = np.empty(tests * min(columns + 1, 2 * len(words)) + 1, GROUP)
    root = groups[: len(words)]
    root["tests"] = masks[labels, words]
    root["word"] = words
    root["label"] = labels
    digits = 2 if classes == 2 else TABULATED_CLASSES
    radix = RADIX[digits]
    width = padded(columns)
    return ClassTree(
        planes=aligned((values - 1, masks.shape[1], width), np.uint64),
        classes=masks,
        gini=gini,
        min_leaf=min_leaf,
        nodes=nodes,
        groups=groups,
        splits=np.empty(tests, np.int32),
        predicted=np.empty_like(masks),
        term=_terms(tests, gini),
        tabulated=_tabulate(radix, digits, gini),
        radix=radix,
        digits=radix ** np.arange(digits, dtype=np.uint32),
        waiting=np.empty(tests + 1, np.uint32),
        rows=np.empty(len(words), np.uint64),
        totals=np.empty(classes, np.uint64),
        counts=aligned((values - 1, classes, width), np.uint64),
        impurities=aligned((width,)),
    )


def preorder(tree: ClassTree, number: int = 0) -> Iterator[tuple[int, int | None]]:
    """The nodes of a learned `tree` from the one with this `number`, the lowest values first.

    Each is its column or LEAF, and its commonest class or None if no test reaches it.
    """
    start, end, column, children = tree.nodes[number].tolist()
    groups = tree.groups[start:end]
    totals = np.bincount(groups["label"], np.bitwise_count(groups["tests"]))
    yield column, int(totals.argmax()) if len(groups) else None
    if column != LEAF:
        for child in reversed(range(len(tree.planes) + 1)):
            yield from preorder(tree, children + child)


@kernel(inline=True)
def learn_classes(tree: ClassTree, columns: int) -> tuple[int, int]:
    """Let a `tree` learn from its first `columns` columns. Returns its nodes and wrong tests."""
    # The same call each time, but the compiler unrolls a loop whose length it knows.
    if len(tree.planes) == 1:
        return _learn(tree, columns, 1)
    if len(tree.planes) == 2:
        return _learn(tree, columns, 2)
    return _learn(tree, columns, len(tree.planes))


@kernel(inline=True)
def _learn(tree: ClassTree, columns: int, planes: int) -> tuple[int, int]:
    copy(tree.predicted, tree.classes)
    tree.nodes[0].column = LEAF
    tree.waiting[0] = 0
    queued = int(_is_mixed(tree, 0, tree.nodes[0].end))
    visited = 0
    nodes = 1
    end = np.uint64(tree.nodes[0].end)
    wrong = 0
    while visited < queued:
        node = tree.nodes[tree.waiting[np.uint64(visited)]]
        visited += 1
        groups = tree.groups[node.start : node.end]
        rows = _count_classes(tree, groups)
        column = _best_column(tree, groups, rows, columns, planes)
        # Like Weka, give up if the best split leaves too few tests, rather than try the next best.
        if column == LEAF or (tree.min_leaf > 1 and not _is_even_enough(tree, groups, column)):
            wrong += _predict_commonest(tree, groups, rows)
            continue
        node.column = column
        node.children = nodes
        for value in range(planes, -1, -1):  # without a branch, which could not be predicted
            child = tree.nodes[np.uint64(nodes)]
            child.column = LEAF
            child.start = end
            for group in groups:
                kept = tree.groups[end]
                kept.tests = _with_value(tree, group, column, value, planes)
                kept.word = group.word
                kept.label = group.label
                end += np.uint64(kept.tests != 0)
            child.end = end
            tree.waiting[np.uint64(queued)] = nodes
            queued += _is_mixed(tree, child.start, end)
            nodes += 1
    _list_splits(tree, planes)
    return nodes, wrong


@kernel(inline=True)
def _is_mixed(tree: ClassTree, start: int, end: int) -> bool:
    """Whether the groups from `start` to `end` have several classes."""
    last = np.uint64(max(wide(start), wide(end) - 1))
    return bool(tree.groups[np.uint64(start)].label != tree.groups[last].label)


@kernel(inline=True)
def _with_value(
    tree: ClassTree, group: np.record, column: int, value: int, planes: int
) -> np.uint64:
    """The tests of a group on which a column has a value."""
    tests = group.tests
    if value:
        return tests & tree.planes[value - 1, group.word, np.uint64(column)]
    for plane in range(planes):
        tests &= ~tree.planes[plane, group.word, np.uint64(column)]
    return tests


@kernel(inline=True)
def _count_classes(tree: ClassTree, groups: np.ndarray) -> int:
    """Give each class of a node a row, and fill `rows` and `totals`. Returns how many."""
    row = ZERO
    total = ZERO
    label = groups[0].label
    for i, group in enumerate(groups):
        another = np.uint64(group.label != label)
        label = group.label
        row += another
        total = total * (ONE - another) + np.uint64(popcount(group.tests))
        tree.rows[i] = row
        tree.totals[row] = total
    return wide(row) + 1


@kernel(inline=True)
def _predict_commonest(tree: ClassTree, groups: np.ndarray, rows: int) -> int:
    """Make a leaf of several classes. Returns its wrong tests."""
    commonest = 0
    for row in range(rows):
        if tree.totals[row] > tree.totals[commonest]:
            commonest = row
    label = 0
    for i, group in enumerate(groups):
        if tree.rows[i] == commonest:
            label = group.label
    wrong = 0
    for group in groups:
        if group.label != label:
            tree.predicted[group.label, group.word] ^= group.tests
            tree.predicted[label, group.word] ^= group.tests
            wrong += popcount(group.tests)
    return wrong


@kernel(inline=True)
def _impurity(term: np.ndarray, gini: bool, size: np.uint64, terms: float) -> float:
    """Of a set of `size` tests, times that size, given the sum of its classes' terms."""
    return size - terms / np.maximum(size, ONE) if gini else term[size] - terms


@kernel(inline=True)
def _best_column(tree: ClassTree, groups: np.ndarray, rows: int, columns: int, planes: int) -> int:
    """The earliest column with the greatest gain, or LEAF if none gains anything."""
    size = ZERO
    terms = 0.0
    whole = ZERO  # the node's place in the table
    small = rows <= len(tree.digits)
    for row in range(rows - 1, -1, -1):
        total = tree.totals[np.uint64(row)]
        size += total
        terms += tree.term[total]
        whole = whole * np.uint64(tree.radix) + total
        small &= wide(total) < tree.radix

    impurities = tree.impurities
    rounding = EQUAL_IMPURITY * size
    lowest = np.inf
    end = 0
    while end < columns and lowest > rounding:  # no later column can beat a perfect one
        start = end
        end = columns if start else min(FIRST_COLUMNS, columns)
        _count(tree, groups, rows, small, start, end, planes)
        if small:
            _look_up_impurities(tree, whole, start, end, planes)
        else:
            _add_up_impurities(tree, rows, start, end, planes)
        store(impurities, end, spread(np.inf))
        lows = spread(lowest)
        for c in range(start, end, WIDTH):
            lows = where(load(impurities, c) < lows, load(impurities, c), lows)
        lowest = least(lows)
    bar = lowest + rounding
    if bar >= _impurity(tree.term, tree.gini, size, terms):
        return LEAF
    for c in range(0, end, WIDTH):
        good = as_bits(load(impurities, c) <= bar)
        if good:
            return c + lowest_bit(good)
    return LEAF


@kernel(inline=True)
def _count(
    tree: ClassTree, groups: np.ndarray, rows: int, small: bool, start: int, end: int, planes: int
) -> None:
    """Fill `counts`. Those of a `small` node are the digits of one row."""
    for plane in range(planes):
        for row in range(1 if small else rows):
            for c in range(start, end, WIDTH):
                store(tree.counts[plane, row], c, spread(ZERO))
        for i in range(len(groups)):
            group = groups[i]
            counts = tree.counts[plane, ZERO if small else tree.rows[i]]
            worth = tree.digits[tree.rows[i] if small else ZERO]
            bits = tree.planes[plane, group.word]
            tests = group.tests
            for c in range(start, end, WIDTH):
                store(counts, c, load(counts, c) + popcounts(load(bits, c) & tests) * worth)


@kernel(inline=True)
def _look_up_impurities(
    tree: ClassTree, whole: np.uint64, start: int, end: int, planes: int
) -> None:
    counts = tree.counts
    for c in range(np.uint64(start), np.uint64(end)):
        zeros = whole - counts[0, 0, c]
        impurity = tree.tabulated[counts[0, 0, c]]
        for plane in range(1, planes):
            zeros -= counts[plane, 0, c]
            impurity += tree.tabulated[counts[plane, 0, c]]
        tree.impurities[c] = impurity + tree.tabulated[zeros]


@kernel(inline=True)
def _add_up_impurities(tree: ClassTree, rows: int, start: int, end: int, planes: int) -> None:
    counts = tree.counts
    term = tree.term
    for c in range(np.uint64(start), np.uint64(end)):
        impurity = 0.0
        for value in range(planes + 1):
            size = ZERO
            terms = 0.0
            for row in range(rows):
                n = counts[value - 1, row, c] if value else tree.totals[row]
                if value == 0:  # the tests that no plane has
                    for plane in range(planes):
                        n -= counts[plane, row, c]
                size += n
                terms += term[n]
            impurity += _impurity(term, tree.gini, size, terms)
        tree.impurities[c] = impurity


@kernel(inline=True)
def _is_even_enough(tree: ClassTree, groups: np.ndarray, column: int) -> bool:
    """Whether two of a column's branches have `min_leaf` tests."""
    planes = len(tree.planes)
    large = 0
    for value in range(planes + 1):
        size = 0
        for group in groups:
            size += popcount(_with_value(tree, group, column, value, planes))
        large += size >= tree.min_leaf
    return large > 1


@kernel(inline=True)
def _list_splits(tree: ClassTree, planes: int) -> None:
    stack = tree.waiting
    top = np.uint64(tree.nodes[0].column != LEAF)
    stack[0] = 0
    listed = ZERO
    while top:
        top -= ONE
        node = tree.nodes[stack[top]]
        tree.splits[listed] = node.column
        listed += ONE
        for value in range(planes + 1):
            stack[top] = node.children + value
            top += np.uint64(tree.nodes[stack[top]].column != LEAF)
