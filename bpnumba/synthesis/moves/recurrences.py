"""Loops with state, from cases that show one step of them."""

from collections.abc import Iterator

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.scopes import LONGEST_RANGE, MAIN, NEAR, ONE, RANGES, Scope
from bpnumba.synthesis.language.expressions import (
    TRUE,
    Node,
    bound_at,
    call,
    constant,
    each,
    number,
    variable,
)
from bpnumba.synthesis.language.kinds import BOOL, FLOAT, INT, LISTS, NESTED, NUMBERS, is_sequence
from bpnumba.synthesis.moves.siblings import combinations
from bpnumba.synthesis.tolerance import CARRIED_ERROR

FEWEST_STEPS = 5  # that the cases must show
STEP_SHARE = 0.4
NO_ROW = -1


def _predecessors(goal: Goal, subject: Node, smaller: Node) -> np.ndarray:
    """For each row, one whose subject is this row's smaller one, with the same other inputs."""
    others = [x for x in goal.scope.leaves if x.name == "variable" and x != subject]
    if goal.scope.depth:
        others = []  # inside a loop, the same index is taken to give the same value
    columns = [goal.scope.rows.evaluate(each) for each in (smaller, subject, *others)]
    keys = np.column_stack(columns).tolist()
    goal.heap.charge(1500 * len(keys))
    places = {tuple(key[1:]): row for row, key in enumerate(keys)}
    before = np.full(len(keys), NO_ROW)
    for row in places.values():
        wanted, _, *rest = keys[row]
        before[row] = places.get((wanted, *rest), NO_ROW)
    return before


def _step_scope(goal: Goal, count: Node, rows: np.ndarray, states: dict[Node, np.ndarray]) -> Scope:
    """The scope of the last turn of a loop to the count, in some rows."""
    outer = goal.scope
    item = variable(bound_at(outer.depth).item, INT)
    bound = {node.value: column for node, column in states.items()}
    bound[item.value] = outer.rows.evaluate(count)[rows] - 1
    leaves = {leaf: cost for leaf, cost in outer.leaves.items() if count not in leaf.free}
    leaves |= dict.fromkeys([item, *states], MAIN) | {call("add", item, ONE): NEAR}
    key = (outer.key, count, tuple(states))
    return Scope(outer.rows.take(rows, bound), leaves, outer.constants, outer.depth + 1, key)


def induction(goal: Goal) -> Iterator[Node]:
    """The target of `goal` at a count, from the targets of the counts before it."""
    if goal.trail.count(induction) > 1:
        return
    for count in goal.scope.main(INT):
        if np.median(goal.scope.rows.evaluate(count)) > LONGEST_RANGE:
            continue
        before = _predecessors(goal, count, call("subtract", count, ONE))
        if count.name == "variable" and np.count_nonzero(before != NO_ROW) >= FEWEST_STEPS:
            yield from _accumulated(goal, count, before)
            yield from _recurrent(goal, count, before)


def _accumulated(goal: Goal, count: Node, before: np.ndarray) -> Iterator[Node]:
    """A product of the ratios of neighbouring targets, or a sum of their differences."""
    rows = np.flatnonzero(before != NO_ROW)
    scope = _step_scope(goal, count, rows, {})
    now = goal.target[rows]
    last = goal.target[before[rows]]
    tolerance = goal.tolerance[rows] + goal.tolerance[before[rows]]
    steps = {"sum": (now - last, tolerance)}
    if last.all() and (goal.kind == FLOAT or not (now % last).any()):
        steps["product"] = (
            now / last,
            tolerance * np.maximum(np.abs(now / last), 1) / np.abs(last),
        )
    for name, (target, allowed) in steps.items():
        for body in goal.part(goal.kind, target + 0.0, STEP_SHARE, scope, allowed):
            yield call(name, each(call("range", count), TRUE, body, goal.scope.depth))


def _recurrent(goal: Goal, count: Node, before: np.ndarray) -> Iterator[Node]:
    """A function of the last two targets."""
    depth = goal.scope.depth
    names = bound_at(depth)
    state = variable(names.state, goal.kind)
    partner = variable(names.partner, goal.kind)
    rows = np.flatnonzero((before != NO_ROW) & (before[before] != NO_ROW))
    if len(rows) < FEWEST_STEPS:
        return
    states = {state: goal.target[before[rows]], partner: goal.target[before[before[rows]]]}
    scope = _step_scope(goal, count, rows, states)
    counts = goal.scope.rows.evaluate(count)
    first = int(np.argmin(counts))
    starts = [(0, number(value, goal.kind)) for value in (0, 1)]
    starts.append((int(counts[first]), number(goal.target[first], goal.kind)))
    for body in goal.part(
        goal.kind, goal.target[rows], STEP_SHARE, scope, CARRIED_ERROR * goal.tolerance[rows]
    )[:2]:
        if not {state, partner} & body.free:
            continue
        for offset, start in starts:
            if partner not in body.free:
                turns = (
                    call("range_from", number(offset), count) if offset else call("range", count)
                )
                yield Node("fold", goal.kind, (turns, start, body), depth)
                continue
            index = goal.scope.position
            item = call("add", index, number(offset)) if offset else index
            step = body.replaced(variable(names.item, INT), item)
            for earlier in (0, 1, -1, 2):
                arguments = (
                    start,
                    number(earlier, goal.kind),
                    call("less", item, count),
                    step,
                    state,
                )
                yield Node("while", goal.kind, arguments, depth)


def from_prefixes(goal: Goal) -> Iterator[Node]:
    """A fold for `goal`, with a body from the cases whose input extends that of another case."""
    if goal.scope.depth or not goal.affords(STEP_SHARE):
        return
    state = variable(bound_at(0).state, goal.kind)
    for sequence in goal.scope.main(*LISTS, *NESTED):
        shorter = call("take", sequence, number(-1))
        lengths = goal.heap.lengths(goal.scope.rows.evaluate(sequence))
        before = np.where(lengths > 0, _predecessors(goal, sequence, shorter), NO_ROW)
        rows = np.flatnonzero(before != NO_ROW)
        if len(rows) < FEWEST_STEPS or np.count_nonzero(lengths[rows] > 1) < FEWEST_STEPS:
            continue
        scope, turns = goal.scope.take(rows).inside(sequence)
        scope = scope.take(np.cumsum(turns.lengths) - 1)
        # In the last turn the whole sequence is a prefix, but it is not in the others.
        usable = [goal.scope.item(sequence), goal.scope.position]
        scope.leaves = {
            x: c for x, c in scope.leaves.items() if x in usable or sequence not in x.free
        }
        scope = scope.extended({state: MAIN}, {state.value: goal.target[before[rows]]})
        known = [goal.values[row] for row in np.flatnonzero(lengths == 0)[:1]]
        starts = [constant(goal.kind, x) for x in known] or [
            number(x, goal.kind) for x in (0, 1) if goal.kind in NUMBERS
        ]
        if not starts and is_sequence(goal.kind):
            starts = [constant(goal.kind, goal.values[0][:0])]
        for body in goal.part(
            goal.kind, goal.target[rows], STEP_SHARE, scope, CARRIED_ERROR * goal.tolerance[rows]
        ):
            yield from (Node("fold", goal.kind, (sequence, start, body), 0) for start in starts)


def orbit(goal: Goal) -> Iterator[Node]:
    """The list that `goal` wants as the values that a while loop passes through."""
    lengths = goal.heap.lengths(goal.target)
    if goal.scope.depth or not lengths.all() or not np.ptp(lengths) or not goal.affords(STEP_SHARE):
        return
    items = goal.heap.items(goal.target)
    ends = np.cumsum(lengths)
    starts = [
        x
        for x in goal.scope.main(INT)
        if np.array_equal(goal.scope.rows.evaluate(x), items[ends - lengths])
    ]
    if not starts:
        return
    state = variable(bound_at(0).state, goal.kind)
    latest = variable(bound_at(0).partner, INT)
    scope = goal.scope.take(np.repeat(np.arange(len(lengths)), lengths))
    scope = scope.extended({latest: MAIN}, {latest.value: items})
    scope.depth += 1
    goes_on = np.ones(len(items))
    goes_on[ends - 1] = 0
    rows = np.flatnonzero(goes_on)
    if steps := goal.part(INT, items[rows + 1], STEP_SHARE, scope.take(rows)):
        for step, condition in combinations([steps, goal.part(BOOL, goes_on, STEP_SHARE, scope)]):
            longer = call("concat", state, call("single", step))
            yield Node(
                "while",
                goal.kind,
                (call("single", starts[0]), starts[0], condition, longer, step),
                0,
            )


def first_step(goal: Goal) -> Iterator[Node]:
    """A fold for `goal` that starts from an input, with a body from the loops of one turn."""
    if goal.scope.depth:
        return
    state = variable(bound_at(0).state, goal.kind)
    for walk in goal.space.walks:
        if walk.sequence.name not in (*RANGES, "variable"):
            continue
        lengths = goal.heap.lengths(goal.scope.rows.evaluate(walk.sequence))
        rows = np.flatnonzero(lengths == 1)
        for start in goal.scope.main(goal.kind):
            misses = np.abs(goal.scope.rows.evaluate(start) - goal.target) > goal.tolerance
            if (
                len(rows) < FEWEST_STEPS
                or misses[lengths == 0].any()
                or start in walk.sequence.free
            ):
                continue
            scope, _ = goal.scope.take(rows).inside(walk.sequence)
            for body in goal.part(
                goal.kind, goal.target[rows], STEP_SHARE, scope, goal.tolerance[rows]
            ):
                yield Node(
                    "fold", goal.kind, (walk.sequence, start, body.replaced(start, state)), 0
                )
