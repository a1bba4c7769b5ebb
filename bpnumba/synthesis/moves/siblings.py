"""Several goals that make one answer, such as a task's outputs or a template's fields."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bpnumba.synthesis.engine.goals import MOST_ANSWERS, PLAIN, Goal
from bpnumba.synthesis.engine.scopes import MAIN, NEAR
from bpnumba.synthesis.language.expressions import Node
from bpnumba.synthesis.language.kinds import INT, TEXT, Kind

MOST_LEAVES = 10
ALONE_SHARE = 0.4  # of the work, for a goal without the leaves from its siblings


class Part(NamedTuple):
    """One of the goals."""

    kind: Kind
    target: np.ndarray
    tolerance: np.ndarray | None = None


def _reusable(goal: Goal, answers: list[Node]) -> dict[Node, int]:
    """Leaves from the answers to sibling goals, since they and their parts are likely to recur."""
    known = {leaf for leaf in goal.scope.leaves if leaf.name == "variable"}
    leaves = {}
    for answer in answers:
        for node in reversed(list(answer.walk())):
            is_number = node.name == "constant" and node.kind == INT
            if is_number or (node.arguments and node.free <= known and node.kind != TEXT):
                leaves[node] = NEAR
    leaves = dict(list(leaves.items())[:MOST_LEAVES])
    return leaves | {answer: MAIN for answer in answers if answer in leaves}


def solve_together(goal: Goal, parts: Sequence[Part]) -> list[list[Node]]:
    """The answers to each of some `parts` of `goal`. A hard one may use those of the others."""
    # With no work, a part only tells what earlier rounds found.
    answers = [goal.part(part.kind, part.target, 0, None, part.tolerance) for part in parts]
    for place, part in enumerate(parts):
        own = answers[place][0].cost if answers[place] else np.inf
        others = [found[0] for found in answers if found and found[0].cost < own]
        leaves = _reusable(goal, others) if own > PLAIN else {}
        found = goal.part(
            part.kind, part.target, ALONE_SHARE if leaves else 1, None, part.tolerance
        )
        if leaves and not (found and found[0].cost <= PLAIN):
            scope = goal.scope.extended(leaves)
            found = [*found, *goal.part(part.kind, part.target, 1, scope, part.tolerance)]
        costs = {answer: Node("list", "", (*others, answer)).cost for answer in found}
        answers[place] = sorted(costs, key=costs.__getitem__)[:MOST_ANSWERS]
    return answers


def combinations(parts: Sequence[Sequence[Node]]) -> Iterator[list[Node]]:
    """The first answer of each of some `parts`, and then the others, one at a time."""
    if all(parts):
        best = [answers[0] for answers in parts]
        yield list(best)
        for place, answers in enumerate(parts):
            for answer in answers[1:]:
                yield [*best[:place], answer, *best[place + 1 :]]
