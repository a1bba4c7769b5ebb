"""Behavioral evaluation: learn a model on a program's trace, and read c, e and U(p) from it.

Sections 2.1 and 2.2. The trace table has a column for each distinct output vector, which stands for
the smallest subprogram that computes it.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.evaluation import Tests, as_error, bits_per_mistake, distance
from bpnumba.bpgp.node_store import NodeStore, start_of
from bpnumba.bpgp.settings import TreeSettings
from bpnumba.kernels.arithmetic import Row
from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.interpret import Algebra
from bpnumba.kernels.jit import ZERO, by_class, kernel, wide
from bpnumba.kernels.regression_tree import (
    MAX_TESTS,
    RegressionTree,
    learn_numbers,
    regression_tree,
    set_column,
)
from bpnumba.kernels.reptree import ClassTree, class_tree, learn_classes
from bpnumba.kernels.rng import Rng, fingerprint

Tree = ClassTree | RegressionTree
UNKNOWN = -1  # |U(p)|, until a child has its model
PLACE_BITS = 32


class Modeller(NamedTuple):
    """The tree learner, with room for the trace table of a program of `len(places)` nodes."""

    tree: Tree
    predicted: Row  # a view of the tree's predictions
    against_output: bool  # e as the paper prints it; otherwise against the target
    total: int  # like Tests.total, for the tests that the tree sees
    places: np.ndarray  # [column]: the subprogram that it stands for
    # Workspace, by node of the program.
    behaviors: np.ndarray
    smallest: np.ndarray  # of the subprograms that behave like it: the size, and below it the place
    slots: np.ndarray


def new_modeller(tests: Tests, target: np.ndarray, settings: TreeSettings, size: int) -> Modeller:
    """A learner with these `settings`, for programs up to a `size`.

    `target` is that of the first batch of the `tests`.
    """
    tree: Tree
    total = len(target)
    if isinstance(tests.machine, Algebra):
        values = tests.machine.values
        gini = settings.splits == "gini"
        tree = class_tree(target, values, size, values, gini=gini, min_leaf=settings.min_leaf)
        total *= bits_per_mistake(values)
    else:
        tree = regression_tree(
            target[:MAX_TESTS],
            size,
            min_leaf=settings.min_leaf,
            min_variance=settings.min_variance,
            random_ties=settings.numeric_ties == "random",
        )
    return Modeller(
        tree=tree,
        predicted=tree.predicted.ravel()[-len(tests.spare) :],
        against_output=settings.model_error == "output",
        total=total,
        places=np.empty(size, np.int64),
        behaviors=np.empty(size, np.uint64),
        smallest=np.empty(size, np.int64),
        slots=slots_for(size),
    )


@kernel(inline=True)
def _fit_classes(
    tree: ClassTree, store: NodeStore, places: np.ndarray, rng: Rng
) -> tuple[int, int]:
    planes, words, _ = tree.planes.shape
    skipped = store.trace.shape[1] - planes * words  # the learner needs no plane of zeros
    for plane in range(planes):
        for w in range(words):
            bits = tree.planes[plane, w]
            element = np.uint64(skipped + plane * words + w)
            for column in range(len(places)):
                bits[column] = store.trace[store.code[np.uint64(places[column])], element]
    nodes, _ = learn_classes(tree, len(places))
    return nodes, nodes // (planes + 1)


@kernel(inline=True)
def _fit_numbers(
    tree: RegressionTree, store: NodeStore, places: np.ndarray, rng: Rng
) -> tuple[int, int]:
    for column, place in enumerate(places):
        set_column(tree, column, store.trace[store.code[place]])
    nodes = learn_numbers(tree, len(places), rng)
    return nodes, nodes // 2


# Each learns from the subprograms at some places, and returns its nodes and its splits.
_fit = by_class({ClassTree: _fit_classes, RegressionTree: _fit_numbers})


@kernel
def fingerprint_rows(store: NodeStore) -> None:
    """Give their `behavior` to the nodes of the `store` that have just been executed."""
    for node in store.free[store.cursors.executed : store.cursors.taken]:
        store.nodes[node].behavior = fingerprint(store.trace[node].view(np.uint64))


@kernel
def model(
    modeller: Modeller,
    store: NodeStore,
    tests: Tests,
    rng: Rng,
    individuals: np.ndarray,
    chosen: np.ndarray,
    useful: np.ndarray,
) -> None:
    """Measure the models that the `chosen` of some evaluated `individuals` still lack.

    The places of each one's U(p) go to its row of `useful`.
    """
    for i in chosen:
        if individuals[i].useful == UNKNOWN:
            _model(modeller, store, tests, rng, individuals[i], useful[i])


@kernel(inline=True)
def _model(
    modeller: Modeller, store: NodeStore, tests: Tests, rng: Rng, p: np.record, useful: np.ndarray
) -> None:
    places = modeller.places[: _distinct_columns(modeller, store, p.program)]
    p.model_size, splits = _fit(modeller.tree, store, places, rng)
    wanted = store.trace[store.code[p.program]] if modeller.against_output else tests.target[0]
    missed = distance(tests.machine, modeller.predicted, wanted, tests.weights[0], tests.spare)
    p.model_error = as_error(tests.machine, missed, modeller.total)
    found = ZERO
    counted = modeller.slots
    for column in range(len(places)):
        counted[column] = False
    for column in modeller.tree.splits[:splits]:  # without a branch, which could not be predicted
        useful[found] = places[column]
        found += np.uint64(not counted[column])
        counted[column] = True
    p.useful = found


@kernel(inline=True)
def _distinct_columns(modeller: Modeller, store: NodeStore, program: int) -> int:
    """Fill `places`, in the order in which the program computes them. Returns how many."""
    start = start_of(store, program)
    code = store.code[start : program + 1]
    places = modeller.places
    smallest = modeller.smallest
    for i in range(len(code)):
        node = store.nodes[code[i]]
        modeller.behaviors[i] = node.behavior
        smallest[i] = wide(node.size) << PLACE_BITS | start + i
    table = modeller.slots[: empty_slots(modeller.slots, len(code))]
    columns = ZERO
    for i in range(len(code)):  # without a branch, which could not be predicted
        first = np.uint64(first_with(table, modeller.behaviors, i))
        smallest[first] = min(smallest[first], smallest[i])
        places[columns] = i
        columns += np.uint64(first == np.uint64(i))
    for column in range(wide(columns)):
        places[column] = smallest[np.uint64(places[column])] & (1 << PLACE_BITS) - 1
    return int(wide(columns))
