"""Sub-problems on some of the rows. Their answers become terms of a rule list over all."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, islice, product

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.language.expressions import Node, call, negated, number
from bpnumba.synthesis.language.kinds import BOOL, CHAR, INT, KINDS, NUMBERS, is_sequence
from bpnumba.synthesis.moves.rules import BRANCH_COST, likely_terms, lists_over, term_of

FEWEST_ROWS = 3  # of a region
PEELED = 0.08  # the share of rows that a term must explain to be peeled off
PEEL_SHARE = 0.3
GUARD_SHARE = 0.5
RARE = 0.2  # the share of rows that may be edge cases
EDGE_SHARE = 0.15
CLASS_SHARE = 0.4
MOST_SKELETONS = 6
SKELETON_SHARE = 0.8
MOST_SPLITS = 2
SPLIT_SHARE = 0.25


def _solved_on(goal: Goal, rows: np.ndarray, share: float) -> list[Node]:
    if not FEWEST_ROWS <= len(rows) < len(goal.target) or not goal.affords(share):
        return []
    scope = goal.scope.take(rows)
    return goal.part(goal.kind, goal.target[rows], share, scope, goal.tolerance[rows])[:2]


def _completed(goal: Goal, answers: list[Node]) -> Iterator[Node]:
    if answers:
        yield from answers
        yield from lists_over(goal, likely_terms(goal, [term_of(goal, each) for each in answers]))


def _is_nested(goal: Goal) -> bool:
    return any(
        move in (peel, without_edge_cases, split, by_skeleton, by_class_of_char)
        for move in goal.trail[:-1]
    )


def peel(goal: Goal) -> Iterator[Node]:
    """Solve for the rows of `goal` that its best term misses."""
    if goal.trail.count(peel) > 2 or not goal.affords(PEEL_SHARE):
        return
    best = max(likely_terms(goal), key=lambda x: x.right.mean() / (x.cost + 2 * BRANCH_COST))
    if best.right.mean() < PEELED or best.right.sum() < FEWEST_ROWS:
        return
    if answers := _solved_on(goal, goal.wrong(best.node()), PEEL_SHARE):
        yield from _completed(goal, [best.node(), *answers])


def guarded(goal: Goal) -> Iterator[Node]:
    """Solve for the rows of a Boolean `goal` that one test does not settle."""
    if goal.trail.count(guarded) > 2 or not goal.affords(GUARD_SHARE):
        return
    archive = goal.archive
    entries = archive.of(BOOL, most=goal.affordable(20))
    columns = archive.values[entries]
    goal.heap.charge(12 * columns.size)
    choices = []
    for side, value in product((0, 1), repeat=2):
        settled = columns == side
        pure = ~((settled & (goal.sampled != value)) | np.isnan(columns)).any(axis=1)
        worth = pure * settled.mean(axis=1) / archive.costs[entries] ** 2
        if worth.any():
            choices.append((worth.max(), entries[np.argmax(worth)], side, value))
    if choices:
        _, entry, side, value = max(choices)
        test = archive.node(entry)
        rest = np.flatnonzero(goal.scope.rows.evaluate(test) != side)
        if len(rest) < (1 - PEELED) * len(goal.target):
            for answer in _solved_on(goal, rest, GUARD_SHARE):
                yield call(
                    "or" if value else "and", test if side == value else negated(test), answer
                )


def without_edge_cases(goal: Goal) -> Iterator[Node]:
    """Solve for the rows of `goal` in which no input is empty, single, zero or one."""
    if _is_nested(goal) or len(goal.trail) > 2:
        return
    edge = np.zeros(len(goal.target), bool)
    for leaf in goal.scope.main(INT, *filter(is_sequence, KINDS)):
        column = goal.scope.rows.evaluate(leaf)
        small = (column if leaf.kind == INT else goal.heap.lengths(column)) <= 1
        if small.mean() <= RARE:
            edge |= small
    yield from _completed(goal, _solved_on(goal, np.flatnonzero(~edge), EDGE_SHARE))


def by_skeleton(goal: Goal) -> Iterator[Node]:
    """Solve for each group of the texts of `goal` that differ only in their numbers."""
    groups = defaultdict(list)
    for row, text in enumerate(goal.values):
        groups[re.sub(r"-?[0-9]+(\.[0-9]+)?", "0", text)].append(row)
    goal.heap.charge(2000 * len(goal.values))
    if 1 < len(groups) <= MOST_SKELETONS:
        varied = [rows for rows in groups.values() if np.ptp(goal.target[rows]) > 0]
        answers = [_solved_on(goal, np.array(rows), SKELETON_SHARE)[:1] for rows in varied]
        yield from _completed(goal, [node for found in answers for node in found])
        if varied:
            goal.explained(1 / 2)


def by_class_of_char(goal: Goal) -> Iterator[Node]:
    """Solve for small letters, capitals and digits apart, where `goal` is about one char."""
    if _is_nested(goal) or not goal.affords(CLASS_SHARE):
        return
    for char in goal.scope.main(CHAR)[:1]:
        answers = []
        for name in ("is_lower", "is_upper", "is_digit"):
            rows = np.flatnonzero(goal.scope.rows.evaluate(call(name, char)) == 1)
            found = _solved_on(goal, rows, CLASS_SHARE)[:1]
            if len(rows) >= FEWEST_ROWS and not found:
                return
            answers += found
        yield from _completed(goal, answers)


def _plain_tests(goal: Goal) -> Iterator[Node]:
    """Comparisons of two numbers at hand, and the parity of an index or of a lone integer."""
    numbers = goal.scope.main(*NUMBERS)
    for left, right in combinations(numbers, 2):
        if left.kind == right.kind:
            yield call("less", left, right)
    if goal.scope.depth or len(numbers) == 1:
        yield from (call("divides", number(2), each) for each in numbers if each.kind == INT)


def split(goal: Goal) -> Iterator[Node]:
    """Solve for the rows of `goal` on each side of a plain test."""
    if _is_nested(goal) or not goal.affords(SPLIT_SHARE):
        return
    sides = (goal.scope.rows.evaluate(test) == 1 for test in _plain_tests(goal))
    for side in islice((side for side in sides if RARE < side.mean() < 1 - RARE), MOST_SPLITS):
        if answers := _solved_on(goal, np.flatnonzero(side), SPLIT_SHARE):
            rest = goal.wrong(answers[0])
            yield from _completed(goal, answers + _solved_on(goal, rest, 2 * SPLIT_SHARE))
