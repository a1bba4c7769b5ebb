"""Behavioral evaluation: learn a model on a program's trace, and read c, e and U(p) from it.

Sections 2.1 and 2.2. The trace table has a column for each distinct output vector, which stands for
the smallest subprogram that computes it.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.evaluation import Tests, as_error, distance
from bpnumba.bpgp.forest import Forest, root, span
from bpnumba.bpgp.settings import TreeSettings
from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.interpret import Algebra, Row
from bpnumba.kernels.jit import by_class, kernel
from bpnumba.kernels.regression_tree import (
    MAX_TESTS,
    RegressionTree,
    learn_numbers,
    regression_tree,
    set_column,
)
from bpnumba.kernels.reptree import LEAF, ClassTree, class_tree, learn_classes
from bpnumba.kernels.rng import Rng, fingerprint

Tree = ClassTree | RegressionTree


class Modeller(NamedTuple):
    """The tree learner, with room for the trace table of a program of `len(places)` nodes."""

    tree: Tree
    predicted: Row  # a view of the tree's predictions
    against_output: bool  # e as the paper prints it; otherwise against the target
    total: int  # like Tests.total, for the tests that the tree sees
    places: np.ndarray  # [column]: the subprogram that it stands for
    behaviors: np.ndarray  # [column]
    slots: np.ndarray


def new_modeller(tests: Tests, sample: np.ndarray, settings: TreeSettings, size: int) -> Modeller:
    tree: Tree
    total = len(sample)
    if isinstance(tests.machine, Algebra):
        values, gini = tests.machine.values, settings.splits == "gini"
        tree = class_tree(sample, values, size, values, gini=gini, min_leaf=settings.min_leaf)
        total *= 1 if values == 2 else 2
    else:
        tree = regression_tree(
            sample[:MAX_TESTS],
            size,
            min_leaf=settings.min_leaf,
            min_variance=settings.min_variance,
            random_ties=settings.numeric_ties == "random",
        )
    columns = np.empty(size, np.int64), np.empty(size, np.uint64), slots_for(size)
    predicted = tree.predicted.ravel()[-len(tests.spare) :]
    return Modeller(tree, predicted, settings.model_error == "output", total, *columns)


@kernel(inline=True)
def _fit_classes(tree: ClassTree, forest: Forest, places: np.ndarray, rng: Rng) -> int:
    planes, words, _ = tree.planes.shape
    skipped = forest.trace.shape[1] - planes * words  # the learner needs no plane of zeros
    for c, place in enumerate(places):
        for plane in range(planes):
            row = forest.trace[forest.code[place], skipped + plane * words :]
            for w in range(words):
                tree.planes[plane, w, c] = row[w]
    return int(learn_classes(tree, len(places))[0])


@kernel(inline=True)
def _fit_numbers(tree: RegressionTree, forest: Forest, places: np.ndarray, rng: Rng) -> int:
    for c, place in enumerate(places):
        node = forest.code[place]
        set_column(tree, c, forest.trace[node], forest.nodes[node].behavior)
    return int(learn_numbers(tree, len(places), rng))


_fit = by_class({ClassTree: _fit_classes, RegressionTree: _fit_numbers})


@kernel
def fingerprint_rows(forest: Forest) -> None:
    """Give their `behavior` to the nodes that have just been executed."""
    for node in forest.free[forest.at[0].executed : forest.at[0].taken]:
        forest.nodes[node].behavior = fingerprint(forest.trace[node].view(np.uint64))


@kernel
def model(
    modeller: Modeller, forest: Forest, tests: Tests, rng: Rng, p: np.record, useful: np.ndarray
) -> None:
    """Measure an evaluated individual's model, and put the places of U(p) in `useful`."""
    places = modeller.places[: _distinct_columns(modeller, forest, p.program)]
    nodes = _fit(modeller.tree, forest, places, rng)
    wanted = forest.trace[forest.code[p.program]] if modeller.against_output else tests.target[0]
    missed = distance(tests.machine, modeller.predicted, wanted, tests.weights[0], tests.spare)
    p.model_size, p.model_error = nodes, as_error(tests.machine, missed, modeller.total)
    p.useful, counted = 0, modeller.slots[: len(places)]
    counted.fill(0)
    for column in modeller.tree.column[:nodes]:
        if column != LEAF and not counted[column]:
            counted[column], useful[p.useful] = 1, places[column]
            p.useful += 1


@kernel(inline=True)
def _distinct_columns(modeller: Modeller, forest: Forest, program: int) -> int:
    """Fill `places`, in the order in which the program computes them. Returns how many."""
    code, places, columns = forest.code[span(forest, program)], modeller.places, 0
    table = modeller.slots[: empty_slots(modeller.slots, len(code))]
    for i in range(len(code)):
        node = forest.nodes[code[i]]
        modeller.behaviors[columns] = node.behavior
        column = first_with(table, modeller.behaviors, columns)
        if column == columns or node.size < root(forest, places[column]).size:
            places[column] = program + 1 - len(code) + i
        columns += column == columns
    return columns
