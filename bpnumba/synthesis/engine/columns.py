"""The column interpreter: an expression runs on all rows at once, and a loop is more rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from bpnumba.synthesis.engine.heap import CELLS, Heap, positions
from bpnumba.synthesis.engine.machine import apply
from bpnumba.synthesis.language.expressions import Node, bound_at, count_of
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, Op
from bpnumba.synthesis.language.kinds import MOST_STEPS
from bpnumba.synthesis.language.reference import FAILURES, thawed

MOST_TURNS = CELLS // 8  # of a loop, over all rows; rows beyond it are errors
SEARCHED_STEPS = 1000  # of a while loop; one that takes more is likely to be endless


class Rows:
    """`count` rows, whose sequences are in `heap`.

    `variables` has a column for each variable's name, and for expressions already worked out.
    """

    def __init__(self, heap: Heap, count: int, variables: dict[Any, np.ndarray]) -> None:
        self.heap = heap
        self.count = count
        self.variables = variables

    def take(self, rows: np.ndarray, extra: dict[Any, np.ndarray] | None = None) -> Rows:
        """The numbered `rows`, with `extra` variables."""
        self.heap.charge((500 + 3 * len(rows)) * len(self.variables), calls=1)
        taken = {name: column[rows] for name, column in self.variables.items()}
        return Rows(self.heap, len(rows), taken | (extra or {}))

    def turns(self, sequences: np.ndarray, depth: int) -> Turns:
        """A row for each item of the column `sequences`, for a loop at `depth`."""
        too_long = np.cumsum(self.heap.lengths(sequences)) > MOST_TURNS
        sequences = np.where(too_long, math.nan, sequences)
        lengths = self.heap.lengths(sequences)
        owners = np.repeat(np.arange(self.count), lengths)
        names = bound_at(depth)
        items = self.heap.items(sequences)
        bound = {names.item: items, names.position: positions(lengths).astype(float)}
        self.heap.charge(25 * len(owners), calls=12)
        return Turns(self.take(owners, bound), items, owners, lengths, np.isnan(sequences))

    def evaluate(self, node: Node) -> np.ndarray:
        """The column of `node`."""
        if node.name == "variable":
            return self.variables[node.value]
        self.heap.charge(calls=1)
        if node in self.variables:
            return self.variables[node]
        if node.name == "constant":
            return np.full(self.count, self.heap.encode(node.kind, [node.value])[0])
        if node.name in FORMS:
            return FORMS[node.name](self, node)
        columns = [self.evaluate(argument) for argument in node.arguments]
        instruction = INSTRUCTIONS[node.name]
        if instruction.op is not None:
            return apply(self.heap.store, instruction.op, *columns)
        values = [self.heap.decode(x.kind, column) for x, column in zip(node.arguments, columns)]
        return self.heap.encode(node.kind, [_attempt(node, row) for row in zip(*values)])


class Turns(NamedTuple):
    """The turns of a loop, for all the rows around it."""

    rows: Rows
    items: np.ndarray  # [turn]
    owners: np.ndarray  # [turn]: its outer row
    lengths: np.ndarray  # [outer row]
    failed: np.ndarray  # [outer row]: whether its sequence is an error

    def pack(self, items: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """For each outer row, a sequence of its share, by `lengths`, of `items`."""
        return np.where(self.failed, math.nan, self.rows.heap.pack(items, lengths))


def _attempt(node: Node, values: tuple[Any, ...]) -> Any:
    if None in values:
        return None
    try:
        return INSTRUCTIONS[node.name].meaning(*values)
    except FAILURES:
        return None


def _list(rows: Rows, node: Node) -> np.ndarray:
    items = np.column_stack([rows.evaluate(argument) for argument in node.arguments])
    return rows.heap.pack(items.ravel(), np.full(rows.count, len(node.arguments)))


def _lookup(rows: Rows, node: Node) -> np.ndarray:
    key, *default = [rows.evaluate(argument) for argument in node.arguments]
    keys = rows.heap.encode(node.arguments[0].kind, [entry for entry, _ in node.value])
    results = rows.heap.encode(node.kind, [thawed(node.kind, result) for _, result in node.value])
    order = np.argsort(keys)
    nearest = order[np.minimum(np.searchsorted(keys[order], key), len(keys) - 1)]
    otherwise = default[0] if default else np.full(rows.count, math.nan)
    found = np.where(keys[nearest] == key, results[nearest], otherwise)
    failed = np.isnan(key) | (np.isnan(otherwise) & bool(default))
    return np.where(failed, math.nan, found)


def _each(rows: Rows, node: Node) -> np.ndarray:
    sequence, condition, body = node.arguments
    turns = rows.turns(rows.evaluate(sequence), node.value)
    wanted = turns.rows.evaluate(condition)
    kept = np.flatnonzero(wanted != 0)
    items = np.where(np.isnan(wanted[kept]), math.nan, turns.rows.take(kept).evaluate(body))
    return turns.pack(items, np.bincount(turns.owners[kept], minlength=rows.count))


def arranged(name: str, turns: Turns, keys: np.ndarray) -> np.ndarray:
    """The column of the form `name` (sort_by, min_by or max_by) for `turns` with these `keys`."""
    heap = turns.rows.heap
    heap.charge(100 * len(keys), calls=6)
    order = np.lexsort((-keys if name == "max_by" else keys, turns.owners))
    ordered = turns.pack(np.where(np.isnan(keys), math.nan, turns.items)[order], turns.lengths)
    return ordered if name == "sort_by" else apply(heap.store, Op.FIRST, ordered)


def _by_key(rows: Rows, node: Node) -> np.ndarray:
    turns = rows.turns(rows.evaluate(node.arguments[0]), node.value)
    return arranged(node.name, turns, turns.rows.evaluate(node.arguments[1]))


def _fold(rows: Rows, node: Node) -> np.ndarray:
    sequence, start, body = node.arguments
    turns = rows.turns(rows.evaluate(sequence), node.value)
    state = np.where(turns.failed, math.nan, rows.evaluate(start))
    broken = np.isnan(state)
    states = np.full(len(turns.items), math.nan)
    firsts = np.cumsum(turns.lengths) - turns.lengths
    for index in range(turns.lengths.max(initial=0)):
        running = np.flatnonzero((turns.lengths > index) & ~broken)
        if not len(running):
            break
        now = firsts[running] + index
        step = turns.rows.take(now, {bound_at(node.value).state: state[running]})
        state[running] = step.evaluate(body)
        states[now] = state[running]
        broken |= np.isnan(state)
    if node.name == "fold":
        return state
    return np.where(broken, math.nan, turns.pack(states, turns.lengths))


def _while(rows: Rows, node: Node) -> np.ndarray:
    start, partner_start, condition, body, partner_body = node.arguments
    names = bound_at(node.value)
    result = np.full(rows.count, math.nan)
    running = np.arange(rows.count)
    state = rows.evaluate(start)
    partner = rows.evaluate(partner_start)
    for index in range(MOST_STEPS if count_of(node) else SEARCHED_STEPS):
        position = np.full(len(running), float(index))
        bound = {names.state: state, names.partner: partner, names.position: position}
        step = rows.take(running, bound)
        goes_on = np.where(np.isnan(state + partner), math.nan, step.evaluate(condition))
        result[running[goes_on == 0]] = state[goes_on == 0]
        running = running[goes_on == 1]
        if not len(running):
            break
        state = step.evaluate(body)[goes_on == 1]
        partner = step.evaluate(partner_body)[goes_on == 1]
    return result


FORMS = {
    "list": _list,
    "lookup": _lookup,
    "each": _each,
    "sort_by": _by_key,
    "min_by": _by_key,
    "max_by": _by_key,
    "fold": _fold,
    "scan": _fold,
    "while": _while,
}
