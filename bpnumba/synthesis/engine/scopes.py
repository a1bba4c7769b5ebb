"""Where a goal is solved: rows, and the leaves that expressions over them start from."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from bpnumba.synthesis.engine.archive import Leaves
from bpnumba.synthesis.engine.columns import Rows, Turns
from bpnumba.synthesis.language.expressions import Node, bound_at, call, number, variable
from bpnumba.synthesis.language.kinds import (
    CHAR,
    INT,
    KINDS,
    LISTS,
    NUMBERS,
    TEXT,
    Kind,
    is_sequence,
    item_of,
)

MAIN = 2  # the cost of a variable, or of a leaf that is as good as one
NEAR = 3
FAR = 4
LONGEST_RANGE = 3000  # typical turns of a loop; past it, a range ends at the square root
MINOR = 0.35  # the weight of a loop over a rearranged input
REPETITIVE = 0.9  # merging repeats must leave less than this share of the items
RANGES = ("range", "range_from")
ONE = number(1)
MOSTLY = 0.8  # the share of counts that must not be negative
SHORT_RANGE = 100  # up to here, the square root saves nothing


class Scope:
    """`rows` inside `depth` loops, with the cost of each of some `leaves` and `constants`.

    `key` is the same in every round for the same rows and leaves.
    """

    def __init__(
        self, rows: Rows, leaves: dict[Node, int], constants: dict[Node, int], depth: int, key: Any
    ) -> None:
        self.rows = rows
        self.heap = rows.heap
        self.leaves = leaves
        self.constants = constants
        self.depth = depth
        self.key = key
        self.workspaces: dict[frozenset[Kind], Any] = {}
        for leaf in leaves:
            if leaf.name != "variable" and leaf not in rows.variables:
                rows.variables[leaf] = rows.evaluate(leaf)

    @cached_property
    def smallest_first(self) -> np.ndarray:
        """The rows, by about how much work their variables make."""
        sizes = np.zeros(self.rows.count)
        for leaf in self.leaves:
            if leaf.name == "variable" and is_sequence(leaf.kind):
                sizes += self.heap.lengths(self.rows.evaluate(leaf))
            elif leaf.name == "variable" and leaf.kind == INT:
                sizes += np.log2(1 + np.abs(self.rows.evaluate(leaf)))
        return np.argsort(sizes, kind="stable")

    def take(self, rows: np.ndarray) -> Scope:
        """The same scope on the numbered `rows`."""
        key = (self.key, rows.tobytes())
        return Scope(self.rows.take(rows), self.leaves, self.constants, self.depth, key)

    def extended(
        self, leaves: dict[Node, int], bound: dict[str, np.ndarray] | None = None
    ) -> Scope:
        """The same rows with more `leaves`, and with columns for newly `bound` variables."""
        rows = Rows(self.heap, self.rows.count, self.rows.variables | (bound or {}))
        constants = {node: cost for node, cost in leaves.items() if node.name == "constant"}
        leaves = {node: cost for node, cost in leaves.items() if node not in constants}
        key = (self.key, tuple(leaves))
        return Scope(rows, leaves | self.leaves, self.constants | constants, self.depth, key)

    def main(self, *kinds: Kind) -> list[Node]:
        """The cheapest leaves of these `kinds`."""
        return [node for node, cost in self.leaves.items() if cost <= MAIN and node.kind in kinds]

    def item(self, sequence: Node) -> Node:
        """The variable for the items of `sequence`, in a loop that starts in this scope."""
        return variable(bound_at(self.depth).item, item_of(sequence.kind))

    @property
    def position(self) -> Node:
        """The variable for the index, in a loop that starts in this scope."""
        return variable(bound_at(self.depth).position, INT)

    def inside(self, sequence: Node) -> tuple[Scope, Turns]:
        """The scope of a loop over `sequence`, and its turns."""
        column = self.rows.evaluate(sequence)
        turns = self.rows.turns(column, self.depth)
        item = self.item(sequence)
        leaves = {item: MAIN}
        if sequence.name == "range":
            leaves[call("add", item, ONE)] = NEAR
        elif sequence.name == "range_from" and sequence.arguments[0] == ONE:
            leaves[self.position] = MAIN
        elif sequence.name not in RANGES:
            if sequence.name != "variable":
                turns.rows.variables[sequence] = column[turns.owners]
            leaves |= _neighbours(sequence, self.position)
        for other in self.main(*filter(is_sequence, KINDS)):
            covers = self.heap.lengths(self.rows.evaluate(other)) >= turns.lengths
            if other not in (sequence, _whole(sequence)) and covers.all():
                leaves[call("at", other, self.position)] = MAIN
        key = (self.key, sequence)
        return Scope(turns.rows, leaves | self.leaves, self.constants, self.depth + 1, key), turns

    def seeds(self, kinds: frozenset[Kind]) -> list[Leaves]:
        """The constants of these `kinds` and the leaves, as an archive takes them."""
        seeds = []
        for kind in KINDS:
            nodes = [node for node in self.constants if node.kind == kind and kind in kinds]
            if nodes:
                values = self.heap.encode(kind, [node.value for node in nodes])
                columns = np.repeat(values[:, None], self.rows.count, axis=1)
                costs = np.array([self.constants[node] for node in nodes])
                seeds.append(Leaves(kind, costs, columns, nodes.__getitem__, constant=True))
        for leaf, cost in self.leaves.items():
            column = self.rows.evaluate(leaf)[None]
            seeds.append(Leaves(leaf.kind, np.array([cost]), column, [leaf].__getitem__))
        return seeds


def _whole(sequence: Node) -> Node:
    """The sequence of which this one is the start."""
    return sequence.arguments[0] if sequence.name == "take" else sequence


def _neighbours(sequence: Node, index: Node) -> dict[Node, int]:
    whole = _whole(sequence)
    following = call("add", index, ONE)
    leaves = {
        index: MAIN,
        whole: NEAR,
        following: FAR,
        call("at", whole, following): FAR,
        call("at", whole, call("subtract", index, ONE)): FAR,
        call("take", whole, following): NEAR,
        call("drop", whole, following): FAR,
        call("take", whole, index): FAR,
        call("drop", whole, index): NEAR,
        call("at", whole, call("subtract", number(-1), index)): FAR + 1,
    }
    # A loop that stops short of the end does so to look at the next items.
    for short in (1, 2):
        if sequence == call("take", whole, number(-short)):
            ahead = [call("add", index, number(step)) for step in range(1, short + 1)]
            leaves |= {call("at", whole, place): MAIN for place in ahead}
    return leaves


class Walk(NamedTuple):
    """A sequence that is worth looping over."""

    sequence: Node
    cost: int
    weight: float  # its share of the work for loops


def walks(scope: Scope) -> Iterator[Walk]:
    """The sequences that programs in `scope` are likely to loop over."""
    sequences = scope.main(*filter(is_sequence, KINDS))
    for sequence in sequences:
        yield Walk(sequence, MAIN, 1)
        yield Walk(call("take", sequence, number(-1)), FAR, MINOR)
        if item_of(sequence.kind) in NUMBERS:
            yield Walk(call("take", sequence, number(-2)), FAR, MINOR)
        if sequence.kind == TEXT:
            yield from _fields(scope, sequence)
        if sequence.kind in LISTS:
            yield from _repeats(scope, sequence)
    for left, right in permutations(sequences, 2):
        lengths = [scope.heap.lengths(scope.rows.evaluate(each)) for each in (left, right)]
        if left.kind == right.kind and left < right and (lengths[0] > lengths[1]).any():
            yield Walk(call("take", left, call("length", right)), FAR, MINOR)
    counts = [node for node in scope.main(INT) if node.name == "variable"]
    for count in counts:
        yield from _counting(scope, count, 1 / len(counts))
    for low, high in permutations(counts, 2):
        spans = scope.rows.evaluate(high) - scope.rows.evaluate(low)
        if spans.min() >= 0 and np.median(spans) <= LONGEST_RANGE:
            yield Walk(call("range_from", low, call("add", high, ONE)), FAR + 2, MINOR)


def _fields(scope: Scope, text: Node) -> Iterator[Walk]:
    chars = scope.heap.items(scope.rows.evaluate(text))
    marks = [node for node in scope.constants if node.kind == CHAR and not node.value.isalnum()]
    for mark in marks:
        if np.count_nonzero(chars == ord(mark.value)) > scope.rows.count / 2:
            if mark.value == " ":
                yield Walk(call("words", text), NEAR, 1)
            elif not mark.value.isspace():
                yield Walk(call("split", text, mark), FAR, MINOR)


def _repeats(scope: Scope, sequence: Node) -> Iterator[Walk]:
    length = scope.heap.lengths(scope.rows.evaluate(sequence)).sum()
    for name in ("distinct", "runs"):
        if sequence.kind != "[bool]" or name == "runs":
            merged = call(name, sequence)
            if scope.heap.lengths(scope.rows.evaluate(merged)).sum() < REPETITIVE * length:
                yield Walk(merged, FAR + 1, MINOR)


def _counting(scope: Scope, count: Node, weight: float) -> Iterator[Walk]:
    values = scope.rows.evaluate(count)
    if np.median(np.abs(values)) >= 10:
        yield Walk(call("digits", count), FAR, weight)
    if np.mean(values >= 0) > MOSTLY:
        if np.median(values) <= LONGEST_RANGE:
            yield Walk(call("range_from", ONE, call("add", count, ONE)), FAR, weight)
        if SHORT_RANGE < np.median(values) <= LONGEST_RANGE**2:
            root = call("add", call("isqrt", count), ONE)
            yield Walk(call("range_from", number(2), root), FAR + 2, MINOR * weight)
