"""A target as one value from a loop: a sum, a count, an extreme, or the first turn of some sort.

Each candidate body is reduced case by case, and dropped at its first wrong one. That reaches far
larger bodies than those that are lifted into the archive.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bpnumba.synthesis.engine.archive import NOTHING, Probe
from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.heap import positions
from bpnumba.synthesis.engine.lifting import Loop
from bpnumba.synthesis.engine.scopes import ONE, RANGES
from bpnumba.synthesis.language.expressions import TRUE, Node, call, constant, each
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, Op
from bpnumba.synthesis.language.kinds import BOOL, FLOAT, INT, NUMBERS, Kind

BEST_LENGTH = 4  # of a case that refutes a body quickly
SHARE = 2  # of a goal's work, for all loops and reducers
LEAST_WORK = 300_000
WEIGHTS = {"sum": 1, "greatest": 0.3, "least": 0.1, "product": 0.05, "any": 1, "all": 1}
EXTREME_WEIGHT = 0.7


class Reduction(NamedTuple):
    """One way for a loop to give the target."""

    kind: Kind  # of the body
    op: Op | None
    weight: float
    node: Callable[[Node], Node]  # the whole, from the body
    picks: np.ndarray = NOTHING
    otherwise: float = math.nan


def _reductions(goal: Goal, loop: Loop) -> Iterator[Reduction]:
    """Those that the target does not rule out."""
    sequence = loop.walk.sequence
    target = goal.sampled
    turns = loop.turns

    def over(name: str, body: Node, condition: Node = TRUE, *others: Node) -> Node:
        return call(name, each(sequence, condition, body, loop.depth), *others)

    for name, weight in WEIGHTS.items():
        if goal.kind in ((BOOL,) if name in ("any", "all") else NUMBERS):
            op = INSTRUCTIONS[name].op
            yield Reduction(goal.kind, op, weight, partial(over, name))
    if goal.kind == FLOAT:
        yield Reduction(FLOAT, Op.MEAN, WEIGHTS["greatest"], partial(over, "mean"))
    if goal.kind == INT and ((target >= 0) & (target <= turns.lengths)).all():
        yield Reduction(BOOL, Op.SUM, 1, lambda test: over("sum", ONE, test))
    indices = positions(turns.lengths).astype(float)
    picked = {loop.item: turns.items}
    if goal.kind == INT and sequence.name not in RANGES:
        picked |= {loop.position: indices, call("add", loop.position, ONE): indices + 1}
    for node, picks in picked.items():
        if node.kind == goal.kind:
            found = np.bincount(turns.owners, picks == target[turns.owners], len(target)) > 0
            yield from _choices(goal, loop, node, picks, np.unique(target[~found]))


def _choices(
    goal: Goal, loop: Loop, picked: Node, picks: np.ndarray, others: np.ndarray
) -> Iterator[Reduction]:
    """Ways to choose one turn and give its pick. `others` are the targets that no turn has."""
    sequence = loop.walk.sequence
    if len(others) > 1:
        return
    default = [constant(goal.kind, value) for value in goal.heap.decode(goal.kind, others)]

    def first(test: Node) -> Node:
        chosen = each(sequence, test, picked, loop.depth)
        return call("first_or" if default else "first", chosen, *default)

    def extreme(name: str, key: Node) -> Node:
        if picked == loop.item:
            return Node(f"{name}_by", goal.kind, (sequence, key), loop.depth)
        index = call(f"arg{name}", each(sequence, TRUE, key, loop.depth))
        return picked.replaced(loop.position, index)

    yield Reduction(BOOL, Op.INDEX, 1, first, picks, others[0] if default else math.nan)
    for kind in NUMBERS:
        if not default and kind in loop.kinds:
            yield Reduction(kind, Op.ARGMIN, EXTREME_WEIGHT, partial(extreme, "min"), picks)
            yield Reduction(kind, Op.ARGMAX, EXTREME_WEIGHT, partial(extreme, "max"), picks)


def reduced(goal: Goal) -> Iterator[Node]:
    """Loops that reduce to the target of `goal`."""
    plans = [
        (loop, reduction)
        for loop in goal.space.loops
        if not loop.turns.failed.any()
        for reduction in _reductions(goal, loop)
    ]
    total = sum(loop.walk.weight * reduction.weight for loop, reduction in plans)
    _, classes, sizes = np.unique(goal.sampled, return_inverse=True, return_counts=True)
    for loop, reduction in plans:
        work = SHARE * goal.work * loop.walk.weight * reduction.weight / max(total, 2)
        if work < LEAST_WORK or goal.solver.spent:
            continue
        lengths = loop.turns.lengths
        # Short cases with rare targets go first.
        keys = np.abs(np.log2((lengths + 0.1) / BEST_LENGTH)) + np.log2(sizes[classes]) / 2
        cases = np.argsort(keys + 2 * goal.solver.rng.random(len(keys)))
        starts = np.cumsum(lengths) - lengths
        probe = Probe(
            goal.sampled[cases],
            goal.allowed[cases],
            starts[cases],
            lengths[cases],
            np.empty(lengths.max() + 1),
            int(reduction.op or 0),
            reduction.picks,
            float(reduction.otherwise),
        )
        yield from map(reduction.node, loop.bodies.probe(reduction.kind, probe, work, goal.bound))
