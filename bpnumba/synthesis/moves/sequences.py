"""Sub-problems for sequences: maps, slices, known starts and ends, and fixed items."""

from collections.abc import Iterator

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.heap import positions
from bpnumba.synthesis.engine.machine import apply
from bpnumba.synthesis.engine.scopes import MAIN
from bpnumba.synthesis.language.expressions import (
    TRUE,
    Node,
    bound_at,
    call,
    each,
    number,
    variable,
)
from bpnumba.synthesis.language.instructions import Op
from bpnumba.synthesis.language.kinds import (
    INT,
    KINDS,
    NUMBERS,
    TEXT,
    is_sequence,
    item_of,
    list_of,
)
from bpnumba.synthesis.moves.siblings import Part, combinations, solve_together
from bpnumba.synthesis.moves.text import INTEGER
from bpnumba.synthesis.tolerance import CARRIED_ERROR

DEEPEST_LOOP = 2
MOST_FIXED_ITEMS = 5
SCREEN_ROWS = 2  # that every entry is tried on, before the survivors see the rest
SECOND_CHOICE = 0.35  # the share of work for a sequence that is not the likeliest
NUMBERS_SHARE = 0.8
AFFIX_SHARE = 0.4
NOT_EMPTY = 0.4  # the share of rows to which a start or end must add something
MOST_SOURCES = 4
MOST_AFFIXES = 3
AFFIX_WORK = 100  # for each entry that is tried
SLICE_WORK = 1e5


def _numbers_shown(goal: Goal) -> list[Node]:
    """Where each text of the target starts with a number, the list of those, if it can be found."""
    if goal.kind != list_of(TEXT):
        return []
    goal.heap.charge(1000 * goal.heap.lengths(goal.target).sum())
    starts = [[INTEGER.match(text) for text in texts] for texts in goal.values]
    if not all(map(all, starts)):
        return []
    lists = [[int(start[0]) for start in row if start] for row in starts]
    return goal.part(list_of(INT), goal.heap.encode(list_of(INT), lists), NUMBERS_SHARE)[:1]


def _sources(goal: Goal) -> Iterator[Node]:
    """Sequences that are as long as the target in every row, the likeliest first."""
    archive = goal.archive
    lengths = goal.heap.lengths(goal.target)
    entries = archive.of(*filter(is_sequence, KINDS), most=goal.affordable(10))
    columns = archive.values[entries]
    goal.heap.charge(12 * columns.size)
    alike = (goal.heap.lengths(columns) == lengths[goal.space.sample]).all(axis=1)
    nodes = [*_numbers_shown(goal), *(walk.sequence for walk in goal.space.walks)]
    nodes += [archive.node(entry) for entry in entries[alike][:MOST_SOURCES]]
    found = False
    for node in dict.fromkeys(nodes):
        column = goal.scope.rows.evaluate(node)
        if np.array_equal(goal.heap.lengths(column), lengths) and not np.isnan(column).any():
            found = True
            yield node
    if not found and np.ptp(lengths) > 0 and (goal.kind != TEXT or goal.scope.main(INT)):
        for length in goal.part(INT, lengths.astype(float), SECOND_CHOICE)[:1]:
            yield call("range", length)


def _mapping(goal: Goal, sequence: Node, body: Node) -> Node:
    """A body for each item of a sequence, in one loop where the sequence is a comprehension."""
    depth = goal.scope.depth
    item = goal.scope.item(sequence)
    is_plain = list(body.walk()).count(item) == 1 and goal.scope.position not in body.free
    if is_plain and sequence.name == "each" and sequence.value == depth:
        source, condition, inner = sequence.arguments
        return each(source, condition, body.replaced(item, inner), depth)
    return each(sequence, TRUE, body, depth)


def mapped(goal: Goal) -> Iterator[Node]:
    """The target of `goal` item by item, from an equally long sequence."""
    depth = goal.scope.depth
    if depth >= DEEPEST_LOOP:
        return
    kind = item_of(goal.kind)
    items = goal.heap.items(goal.target)
    tolerance = np.repeat(goal.tolerance, goal.heap.lengths(goal.target))
    for share, sequence in zip((1, SECOND_CHOICE, SECOND_CHOICE / 2), _sources(goal)):
        scope, turns = goal.scope.inside(sequence)
        if turns.failed.any():
            continue
        bodies = goal.part(kind, items, share, scope, tolerance)
        for body in bodies:
            yield _mapping(goal, sequence, body)
        if share == 1 and kind in NUMBERS and not bodies:
            state = variable(bound_at(depth).state, kind)
            later = np.flatnonzero(positions(turns.lengths) > 0)
            scope = scope.take(later).extended({state: MAIN}, {state.value: items[later - 1]})
            for body in goal.part(
                kind, items[later], SECOND_CHOICE, scope, CARRIED_ERROR * tolerance[later]
            ):
                for start in [number(0, kind), number(1, kind), *goal.scope.main(kind)]:
                    yield Node("scan", goal.kind, (sequence, start, body), depth)


def fixed_items(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as a list of a few items, if it always has as many."""
    lengths = goal.heap.lengths(goal.target)
    if goal.kind != TEXT and np.ptp(lengths) == 0 and 0 < lengths[0] <= MOST_FIXED_ITEMS:
        columns = goal.heap.items(goal.target).reshape(len(lengths), -1).T.copy()
        parts = [Part(item_of(goal.kind), column, goal.tolerance) for column in columns]
        for items in combinations(solve_together(goal, parts)):
            yield Node("list", goal.kind, tuple(items))


def _related(goal: Goal, op: Op, target_first: bool, row_work: float) -> np.ndarray:
    """The entries of the goal's type for which `op` holds with the target on all sampled rows."""
    archive = goal.archive
    entries = archive.of(goal.kind, most=goal.work / row_work)
    longest = np.argsort(-goal.heap.lengths(goal.sampled), kind="stable")
    for rows in (longest[:SCREEN_ROWS], longest):
        entries = entries[: goal.affordable(30)] if len(rows) > SCREEN_ROWS else entries
        pair = [
            np.tile(goal.sampled[rows], len(entries)),
            archive.values[entries[:, None], rows].ravel(),
        ]
        holds = apply(goal.heap.store, op, *(pair if target_first else pair[::-1]))
        entries = entries[(holds == 1).reshape(len(entries), len(rows)).all(axis=1)]
    return entries


def affixed(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as an entry with more after it, or before it."""
    if goal.trail.count(affixed) > MOST_AFFIXES:
        return
    store = goal.heap.store
    choices = []
    for op in (Op.STARTS_WITH, Op.ENDS_WITH):
        entries = _related(goal, op, True, AFFIX_WORK)
        lengths = goal.heap.lengths(goal.archive.values[entries])
        worth = np.sqrt(lengths.mean(axis=1)) / goal.archive.costs[entries] ** 2
        worth[(lengths > 0).mean(axis=1) < NOT_EMPTY] = 0
        if worth.any():
            choices.append((-worth.max(), op, entries[np.argmax(worth)]))
    for share, (_, op, entry) in zip((AFFIX_SHARE, AFFIX_SHARE / 2), sorted(choices)):
        node = goal.archive.node(entry)
        column = goal.scope.rows.evaluate(node)
        if not (apply(store, op, goal.target, column) == 1).all():
            yield node  # it fails, which makes a row that refutes it part of later samples
            continue
        lengths = goal.heap.lengths(column).astype(float)
        if op == Op.STARTS_WITH:
            for rest in goal.part(goal.kind, apply(store, Op.DROP, goal.target, lengths), share):
                yield call("concat", node, rest)
        else:
            cut = goal.heap.lengths(goal.target) - lengths
            for rest in goal.part(goal.kind, apply(store, Op.TAKE, goal.target, cut), share):
                yield call("concat", rest, node)


def sliced(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as a stretch of an entry, with goals for its ends."""
    store = goal.heap.store
    lengths = goal.heap.lengths(goal.target).astype(float)
    for entry in _related(goal, Op.HAS_TEXT, False, SLICE_WORK)[:1]:
        node = goal.archive.node(entry)
        column = goal.scope.rows.evaluate(node)
        if (apply(store, Op.STARTS_WITH, column, goal.target) == 1).all():
            for stop in goal.part(INT, lengths):
                yield call("take", node, stop)
            goal.explained(AFFIX_SHARE)
        elif (apply(store, Op.ENDS_WITH, column, goal.target) == 1).all():
            for start in goal.part(INT, goal.heap.lengths(column) - lengths):
                yield call("drop", node, start)
            goal.explained(AFFIX_SHARE)
        else:
            # Only where the target occurs once is it known where it starts.
            rows = np.flatnonzero(apply(store, Op.COUNT_TEXT, column, goal.target) == 1)
            starts = apply(store, Op.FIND, column, goal.target)[rows]
            backwards = [apply(store, Op.REVERSE, each)[rows] for each in (column, goal.target)]
            ends = goal.heap.lengths(column)[rows] - apply(store, Op.FIND, *backwards)
            sure = ends == starts + lengths[rows]
            scope = goal.scope.take(rows[sure])
            if firsts := goal.part(INT, starts[sure], AFFIX_SHARE, scope):
                stops = goal.part(INT, ends[sure], AFFIX_SHARE, scope)
                for start, stop in combinations([firsts, stops]):
                    yield call("slice", node, start, stop)
