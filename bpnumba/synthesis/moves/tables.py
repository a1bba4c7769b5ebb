"""Models with a value for each symbol: lookups, sums of lookups, and finite automata."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import nnls

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.lifting import Loop
from bpnumba.synthesis.engine.scopes import RANGES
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
from bpnumba.synthesis.language.kinds import BOOL, CHAR, INT, TEXT, Kind, list_of

KEYS = (INT, CHAR, TEXT)
ROWS_PER_ENTRY = 2.5  # fewer would fit by memory
MOST_SYMBOLS = 130
# A table of more numbers than this would only memorise, and fail on the next one.
MOST_ENTRIES = {INT: 16, CHAR: MOST_SYMBOLS, TEXT: MOST_SYMBOLS}
MOST_TABLES = 2
MOST_TURNS = 30_000
GUARD_SYMBOLS = 16  # with more, a table for each side of a test is too much to learn
MOST_STATES = 5
AUTOMATON_SYMBOLS = 6
STEP_WORK = 120  # of an automaton reading one symbol
DEFAULT_SHARE = 1 / 3  # of a table, that its commonest result must fill to be the default
REPEATED = 0.8  # a key has fewer values than this share of the sampled rows
SPARE_ROWS = 10
ROUNDING = 1e-6
SOLVER_STEPS = 50  # for each symbol
GUARD_SHARE = 0.01
GUARD_WORK = 1e4


def table(key: Node, kind: Kind, results: dict[Any, Any]) -> Node:
    """The expression that gives `results`, of `kind`, for the values of `key`.

    The commonest result becomes the default where that shortens the table much.
    """
    usual, count = Counter(map(repr, results.values())).most_common(1)[0]
    pairs = [(entry, constant(kind, results[entry]).value) for entry in sorted(results)]
    if count < max(DEFAULT_SHARE * len(results), 2):
        return Node("lookup", kind, (key,), tuple(pairs))
    default = next(constant(kind, each) for each in results.values() if repr(each) == usual)
    pairs = [(entry, result) for entry, result in pairs if result != default.value]
    others = {result for _, result in pairs}
    if len(others) > 1:
        return Node("lookup", kind, (key, default), tuple(pairs))
    if not others:
        return default
    members = [entry for entry, _ in pairs]
    chosen = constant(list_of(key.kind), "".join(members) if key.kind == CHAR else members)
    test = call("contains", chosen, key)
    if len(members) == 1:
        test = call("equal", key, constant(key.kind, members[0]))
    if kind == BOOL:
        return call("not", test) if default.value else test
    return call("if", test, constant(kind, others.pop()), default)


def lookup(goal: Goal) -> Iterator[Node]:
    """Tables from an entry with few values to the target of `goal`."""
    archive = goal.archive
    entries = archive.of(*KEYS, most=goal.affordable(60))
    columns = archive.values[entries]
    order = np.argsort(columns, axis=1)
    same_key = np.diff(np.take_along_axis(columns, order, axis=1), axis=1) == 0
    same_target = np.diff(goal.sampled[order], axis=1) == 0
    goal.heap.charge(30 * columns.size, calls=30)
    sizes = columns.shape[1] - same_key.sum(axis=1)
    sound = (same_target | ~same_key).all(axis=1) & ~np.isnan(columns).any(axis=1)
    likely = np.flatnonzero(sound & (sizes < columns.shape[1] * REPEATED))
    likely = likely[np.argsort((archive.costs[entries] + sizes / 2)[likely], kind="stable")]
    for entry in entries[likely[:MOST_TABLES]]:
        key = archive.node(entry)
        keys = goal.scope.rows.evaluate(key)
        symbols, rows = np.unique(keys, return_index=True)
        enough = (
            ROWS_PER_ENTRY * len(symbols) <= len(keys) and len(symbols) <= MOST_ENTRIES[key.kind]
        )
        if enough and not np.isnan(keys).any():
            results = goal.heap.decode(goal.kind, goal.target[rows])
            yield table(key, goal.kind, dict(zip(goal.heap.decode(key.kind, symbols), results)))


def _weights(goal: Goal, owners: np.ndarray, symbols: np.ndarray, count: int) -> np.ndarray | None:
    """Whole weights, one for each symbol, that add up to the target in every row."""
    rows = len(goal.target)
    counts = np.bincount(owners * count + symbols, minlength=rows * count).reshape(rows, count)
    counts = counts[: 2 * (count + SPARE_ROWS)].astype(float)
    target = goal.target[: len(counts)]
    goal.heap.charge(2 * counts.size * count, calls=40)
    if len(counts) > count + SPARE_ROWS / 2:
        weights = np.linalg.lstsq(counts, target)[0]
        if np.abs(counts @ weights - target).max() > ROUNDING:
            return None
        if np.abs(weights - np.rint(weights)).max() < ROUNDING:
            return np.rint(weights)
    # Too few rows to fix every weight: most are likely to be zero, and none negative.
    weights = np.rint(nnls(counts, target, maxiter=SOLVER_STEPS * count)[0])
    exact = np.array_equal(counts @ weights, target)
    return weights if exact and ROWS_PER_ENTRY * np.count_nonzero(weights) < rows else None


def _summed(goal: Goal, loop: Loop) -> Iterator[Node]:
    sequence = loop.walk.sequence
    turns = goal.scope.rows.turns(goal.scope.rows.evaluate(sequence), loop.depth)
    if not 0 < turns.rows.count <= MOST_TURNS:
        return
    keys = [loop.item]
    if loop.item.kind == CHAR:
        keys.insert(0, call("lower", loop.item))
    guards = [
        loop.bodies.node(entry)
        for entry in loop.varying(BOOL, GUARD_SHARE)[: goal.affordable(GUARD_WORK)]
    ]
    for key in keys:
        column = turns.rows.evaluate(key)
        values, symbols = np.unique(column, return_inverse=True)
        if len(values) > MOST_SYMBOLS or np.isnan(column).any():
            continue
        names = goal.heap.decode(key.kind, values)
        weights = _weights(goal, turns.owners, symbols, len(values))
        if weights is not None:
            body = table(key, INT, dict(zip(names, map(int, weights))))
            condition = TRUE
            if body.name == "if" and body.arguments[2] == number(0):
                condition, body, _ = body.arguments
            yield call("sum", each(sequence, condition, body, loop.depth))
            return
        if len(values) > GUARD_SYMBOLS or key != loop.item:
            continue
        for guard in guards:
            side = turns.rows.evaluate(guard)
            if np.isnan(side).any():
                continue
            weights = _weights(goal, turns.owners, 2 * symbols + (side == 1), 2 * len(values))
            if weights is not None:
                yield from _two_sided(goal, loop, guard, values, weights.reshape(-1, 2))
                return


def _two_sided(
    goal: Goal, loop: Loop, guard: Node, symbols: np.ndarray, weights: np.ndarray
) -> Iterator[Node]:
    """The sum of one table where the guard holds and of another elsewhere."""
    names = goal.heap.decode(loop.item.kind, symbols)
    sides = []
    for column in weights.T:
        if np.array_equal(column, symbols) and loop.item.kind == INT:
            sides.append(loop.item)
        else:
            sides.append(table(loop.item, INT, dict(zip(names, map(int, column)))))
    body = call("if", guard, sides[1], sides[0])
    yield call("sum", each(loop.walk.sequence, TRUE, body, loop.depth))


def summed_lookup(goal: Goal) -> Iterator[Node]:
    """The target of `goal` as the sum of a value for each item of a sequence."""
    for loop in goal.space.loops:
        if (
            loop.walk.weight == 1
            and loop.item.kind in KEYS
            and loop.walk.sequence.name not in RANGES
        ):
            yield from _summed(goal, loop)


class _Identification:
    """A search, with backtracking, for an automaton with few states that labels words rightly."""

    def __init__(self, words: list[tuple[Any, Any]], states: int, steps: float) -> None:
        self.words = words
        self.states = states
        self.steps = steps
        self.moves: dict[tuple[int, Any], int] = {}
        self.labels: dict[int, Any] = {}

    def extend(self, done: int = 0, used: int = 1) -> bool:
        """Fill in the moves that the words from `done` on need, with `used` states so far."""
        labelled = []
        for place in range(done, len(self.words)):
            word, label = self.words[place]
            self.steps -= len(word) + 5
            state = 0
            missing = None
            for symbol in word:
                if (state, symbol) not in self.moves:
                    missing = (state, symbol)
                    break
                state = self.moves[state, symbol]
            if missing is not None:
                if self._choose(missing, place, used):
                    return True
                break
            if state not in self.labels:
                self.labels[state] = label
                labelled.append(state)
            if self.labels[state] != label:
                break
        else:
            return True
        for state in labelled:
            del self.labels[state]
        return False

    def _choose(self, move: tuple[int, Any], place: int, used: int) -> bool:
        for state in range(min(used + 1, self.states)):
            self.moves[move] = state
            if self.steps > 0 and self.extend(place, max(used, state + 1)):
                return True
        del self.moves[move]
        return False


def automaton(goal: Goal) -> Iterator[Node]:
    """A finite automaton that reads a sequence over few symbols, for `goal`."""
    if len(np.unique(goal.target)) > MOST_STATES or len(goal.trail) > 2:
        return
    for sequence in goal.scope.main(TEXT, list_of(INT)):
        column = goal.scope.rows.evaluate(sequence)
        if np.isnan(column).any() or len(np.unique(goal.heap.items(column))) > AUTOMATON_SYMBOLS:
            continue
        words = sorted(
            zip(goal.heap.decode(sequence.kind, column), goal.values), key=lambda x: len(x[0])
        )
        steps = goal.work / STEP_WORK / 2
        for states in range(2, MOST_STATES + 1):
            search = _Identification(words, states, steps)
            found = search.extend()
            goal.heap.charge(STEP_WORK * (steps - search.steps))
            steps = search.steps
            if found:
                yield _machine(goal, sequence, search)
                break


def _machine(goal: Goal, sequence: Node, found: _Identification) -> Node:
    depth = goal.scope.depth
    states = range(found.states)
    symbols = {symbol for _, symbol in found.moves}
    rows = [
        (x, tuple(found.moves.get((state, x), state) for state in states)) for x in sorted(symbols)
    ]
    row = Node("lookup", list_of(INT), (goal.scope.item(sequence),), tuple(rows))
    body = call("at", row, variable(bound_at(depth).state, INT))
    return table(Node("fold", INT, (sequence, number(0), body), depth), goal.kind, found.labels)
