"""Semantic backpropagation: from what a tree must compute to what one of its nodes must.

A specification [value, word] marks the tests on which a node must not have each value. A step is an
instruction with a hole: one argument left open, and entries of the library as the others. The path
from the root to a node is a list of steps, and so is the decision list that takes the node's place.
"""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bpnumba.guided_discrete.library import Library, add, add_work, plane
from bpnumba.instructions import InstructionSet, arity_of, index_of
from bpnumba.kernels.containers import sift
from bpnumba.kernels.jit import ONES, copy, counters, kernel, wide
from bpnumba.kernels.records import record

OWN_COLUMN = -1  # in place of a value that an entry is assumed to have on every test


class Step(NamedTuple):
    """An instruction with all its arguments but one."""

    token: int
    hole: int  # the position of the open argument
    side: int  # the position of `entry`
    entry: int
    third: int  # the entry in the remaining position


STEP = counters(*Step._fields)


class Path(NamedTuple):
    """Steps down from a root, what their hole must compute, and the arrays for extending them."""

    steps: np.ndarray  # of STEP
    spec: np.ndarray
    passed: np.ndarray  # what `pass_down` makes of `spec`
    views: np.ndarray  # of STEP, without entries: the distinct ways to leave an argument open
    information: np.ndarray  # [n]: in forbidding one more value where n are forbidden
    levels: np.ndarray  # [value of the entry, n, word]: tests with over n values forbidden
    candidates: np.ndarray  # the entries that this move may use
    survivors: np.ndarray  # those that passed the latest filter
    loads: np.ndarray  # [survivor]: the information that the hole would still have to supply
    meter: Any  # a record of the `work` done


def new_path(library: Library, instructions: InstructionSet, words: int) -> Path:
    """An empty path in a `library` of `instructions`, for specifications of so many `words`."""
    values = library.algebra.values
    capacity = 2 * len(library.sizes)
    views = {}
    for each in instructions:
        for order in permutations(range(each.arity)):  # a symmetric table needs only one view
            table = np.asarray(each.table).transpose(order).tobytes()
            side = order[1] if each.arity > 1 else 1
            views[table] = Step(each.token, hole=order[0], side=side, entry=0, third=0)
    return Path(
        steps=np.zeros(capacity, STEP),
        spec=np.zeros((values, words), np.uint64),
        passed=np.zeros((values, words), np.uint64),
        views=np.array(list(views.values()), STEP),
        information=np.log1p(1 / np.arange(values - 1, 0, -1)).astype(np.float32),
        levels=np.zeros((values, values, words), np.uint64),
        candidates=np.zeros(capacity, np.uint32),
        survivors=np.zeros(capacity, np.uint32),
        loads=np.zeros(capacity, np.float32),
        meter=record(counters("work")),
    )


@kernel(inline=True)
def store(step: Step, to: Any) -> None:
    """Write a `step` `to` a record with its fields."""
    to.token = step.token
    to.hole = step.hole
    to.side = step.side
    to.entry = step.entry
    to.third = step.third


@kernel(inline=True)
def with_entry(step: Step, entry: int) -> Step:
    """A `step` with another `entry`."""
    return Step(step.token, step.hole, step.side, wide(entry), step.third)


@kernel(inline=True)
def growth(library: Library, step: Step) -> int:
    """The nodes that a `step` over a `library`'s entries adds to a list."""
    arity = arity_of(step.token)
    nodes = 1
    if arity > 1:
        nodes += library.sizes[step.entry]
    if arity > 2:
        nodes += library.sizes[step.third]
    return nodes


@kernel(inline=True)
def _other_position(one: int, another: int) -> int:
    """Of the three positions 0, 1 and 2."""
    return 3 - one - another


@kernel(inline=True)
def _strides(arity: int, values: int) -> tuple[int, int, int]:
    """How far each argument moves in an instruction's flat table."""
    if arity == 1:
        return 1, 0, 0
    if arity == 2:
        return values, 1, 0
    return values * values, values, 1


@kernel(inline=True)
def pass_down(library: Library, path: Path, step: Step, assumed: int) -> None:
    """Make `path.passed` the specification of the hole of a `step` over a `library`'s entries.

    The step's entry has the value `assumed` on every test, unless that is OWN_COLUMN.
    """
    values = library.algebra.values
    arity = arity_of(step.token)
    table = library.algebra.tables[index_of(step.token)]
    strides = _strides(arity, values)
    hole_stride = strides[step.hole]
    entry_stride = strides[step.side]
    third_stride = strides[_other_position(step.hole, step.side)]
    entry_values = range(values) if assumed == OWN_COLUMN else range(assumed, assumed + 1)
    third_values = values if arity == 3 else 1
    for w in range(path.spec.shape[1]):
        for value in range(values):
            path.passed[value, w] = 0
        for entry_value in entry_values:
            where_entry = ONES
            if assumed == OWN_COLUMN:
                row, flip = plane(library, entry_value, w)
                where_entry = row[step.entry] ^ flip
            for third_value in range(third_values):
                tests = where_entry
                if arity == 3:
                    row, flip = plane(library, third_value, w)
                    tests &= row[step.third] ^ flip
                start = entry_value * entry_stride + third_value * third_stride
                for value in range(values):
                    result = table[start + value * hole_stride]
                    path.passed[value, w] |= tests & path.spec[result, w]
    path.meter.work += 10 + 2 * path.spec.size * len(entry_values) * third_values


@kernel
def take_step(library: Library, path: Path, depth: int, step: Step) -> None:
    """Put a `step` over a `library`'s entries at this `depth` of a `path`, and enter its hole."""
    pass_down(library, path, step, OWN_COLUMN)
    for value in range(len(path.spec)):
        copy(path.spec[value], path.passed[value])
    store(step, path.steps[depth])


@kernel
def descend(library: Library, path: Path, root: int, place: int, least: float) -> tuple[int, int]:
    """Lead a `path` down a `library`'s tree `root`, towards the node at a `place` in prefix order.

    It enters no subtree of under `least` nodes. Returns the node reached, and its depth.
    """
    node = root
    depth = 0
    while place:
        arguments = library.arguments[node]
        place -= 1
        hole = 0
        while place >= library.sizes[arguments[hole]]:
            place -= library.sizes[arguments[hole]]
            hole += 1
        if library.sizes[arguments[hole]] < least:
            break
        side = 1 if hole == 0 else 0
        entry = wide(arguments[side])
        third = wide(arguments[_other_position(hole, side)])
        take_step(library, path, depth, Step(wide(library.tokens[node]), hole, side, entry, third))
        node = arguments[hole]
        depth += 1
    return node, depth


@kernel(inline=True)
def _argument(step: Any, position: int, filling: int) -> int:
    if position >= arity_of(step.token):
        return 0
    if position == step.hole:
        return filling
    return int(step.entry if position == step.side else step.third)


@kernel
def fill_hole(library: Library, path: Path, depth: int, entry: int) -> int:
    """Put an `entry` in the hole at this `depth` of a `path`; return the `library`'s new root."""
    for i in range(depth - 1, -1, -1):
        step = path.steps[i]
        a = _argument(step, 0, entry)
        b = _argument(step, 1, entry)
        c = _argument(step, 2, entry)
        entry = add(library, step.token, a, b, c)
        path.meter.work += add_work(library, arity_of(step.token))
    return entry


@kernel
def fitting(library: Library, path: Path, candidates: int, spec: np.ndarray) -> int:
    """Make the survivors those of a `path`'s first `candidates` that fit a `spec`; count them."""
    source = path.candidates
    left = candidates
    work = 0
    for w in range(spec.shape[1]):
        for value in range(len(spec)):
            if spec[value, w] and left:
                row, flip = plane(library, value, w)
                work += left + 5
                left = sift(row, flip, spec[value, w], source[:left], path.survivors, 0)
                source = path.survivors
    if work == 0:  # nothing is forbidden
        copy(path.survivors[:left], source)
    path.meter.work += 10 + spec.size + work
    return left
