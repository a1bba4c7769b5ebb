"""Loops as leaves: bodies are enumerated on a loop's turns, then mapped, filtered and reduced."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bpnumba.kernels.jit import kernel
from bpnumba.synthesis.engine.archive import Archive, Leaves
from bpnumba.synthesis.engine.columns import arranged
from bpnumba.synthesis.engine.heap import Store, has_room, intern, positions
from bpnumba.synthesis.engine.machine import ROW_WORK, reduce
from bpnumba.synthesis.engine.scopes import ONE, RANGES, Scope, Walk
from bpnumba.synthesis.language.expressions import FORM_COSTS, TRUE, Node, call, each
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, Op, overloads
from bpnumba.synthesis.language.kinds import (
    BOOL,
    FLOAT,
    INT,
    KINDS,
    NUMBERS,
    Kind,
    is_sequence,
    list_of,
)

ALWAYS = -1  # in place of a condition
KEEP = "keep"  # in place of a reducer: the list itself
BODY_SHARE = 0.5  # of a loop's work; the rest is for lifting
MOST_CELLS = 1 << 20  # in the columns of one pass of lifts
FEWEST_BODIES = 8
MOST_KEYS = 12  # for sorting
FAMILY_WORK = 60_000
TEST_SHARE = 0.25  # of the lifting, for each family of these bodies
NUMBER_SHARE = 0.15
MAP_SHARE = 0.02
KEY_PASSES = 200  # that sorting by one key is worth


@kernel
def _lift(
    store: Store,
    values: np.ndarray,
    conditions: np.ndarray,
    bodies: np.ndarray,
    lengths: np.ndarray,
    ops: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill out[op, pair, row] from the bodies' values on the turns that meet their conditions."""
    for pair in range(len(bodies)):
        start = 0
        for row in range(len(lengths)):
            sound = has_room(store, lengths[row])
            count = 0
            for turn in range(start, start + lengths[row]):
                wanted = 1.0 if conditions[pair] == ALWAYS else values[conditions[pair], turn]
                if wanted != 0 and sound:
                    store.cells[store.used + count] = values[bodies[pair], turn]
                    sound = not math.isnan(wanted + values[bodies[pair], turn])
                    count += 1
            start += lengths[row]
            store.work += (ROW_WORK + 2 * lengths[row]) * (len(ops) + 1)
            for i in range(len(ops)):
                if not sound:
                    out[i, pair, row] = math.nan
                elif ops[i] == Op.COPY:
                    out[i, pair, row] = intern(store, store.used, count)
                else:
                    items = store.cells[store.used : store.used + count]
                    out[i, pair, row] = reduce(ops[i], items, 0.0) + 0.0


class Loop:
    """The bodies that `work` finds, with the types `kinds`, for a `walk` in the scope `outer`."""

    def __init__(self, outer: Scope, walk: Walk, kinds: frozenset[Kind], work: float) -> None:
        self.walk = walk
        self.depth = outer.depth
        self.heap = outer.heap
        self.kinds = kinds
        self.scope, self.turns = outer.inside(walk.sequence)
        self.item = outer.item(walk.sequence)
        self.position = outer.position
        self.bodies = Archive(self.heap, self.scope.seeds(kinds), kinds, BODY_SHARE * work)
        # How many bodies one pass may lift, if it were the only one.
        passes = (
            (1 - BODY_SHARE) * work / (ROW_WORK * (self.scope.rows.count + 2 * outer.rows.count))
        )
        self.allowance = min(passes, MOST_CELLS / outer.rows.count)

    def varying(self, kind: Kind, share: float) -> np.ndarray:
        """The cheapest bodies of `kind` that change within a loop, for a `share` of the work."""
        most = int(FEWEST_BODIES + share * self.allowance)
        bodies = self.bodies.of(kind, most=2 * most + FEWEST_BODIES)
        values = self.bodies.values[bodies]
        self.heap.charge(FAMILY_WORK + 3 * values.size)
        same_loop = self.turns.owners[1:] == self.turns.owners[:-1]
        return bodies[((values[:, 1:] != values[:, :-1]) & same_loop).any(axis=1)][:most]

    def _entry(self, node: Node) -> np.ndarray:
        return self.bodies.behaving_as(node.kind, self.scope.rows.evaluate(node), 3 * MOST_KEYS)

    def lifts(self) -> Iterator[Leaves]:
        """Columns for the rows around the loop."""
        tests = self.varying(BOOL, TEST_SHARE)
        yield from self._family(None, tests, BOOL, "any", "all")
        yield from self._family(tests, self._entry(ONE), INT, "sum")
        filters = tests[: FEWEST_BODIES + len(tests) // 3]
        yield from self._family(filters, self._entry(self.item), self.item.kind, KEEP)
        if self.walk.sequence.name not in RANGES:
            yield from self._family(filters, self._entry(self.position), INT, KEEP)
        for kind in KINDS:
            if kind != BOOL and list_of(kind) in self.kinds:
                yield from self._family(None, self.varying(kind, MAP_SHARE), kind, KEEP)
            if kind in NUMBERS and kind in self.kinds:
                numbers = self.varying(kind, NUMBER_SHARE)
                yield from self._family(None, numbers, kind, "sum")
                if FLOAT in self.kinds:
                    yield from self._family(None, numbers[: 1 + len(numbers) // 2], kind, "mean")
                reducers = ("least", "greatest", "argmin", "argmax", "product")
                yield from self._family(None, numbers[: 1 + len(numbers) // 2], kind, *reducers)
                yield from self._family(tests, numbers, kind, "sum")
        yield from self._arrangements()

    def _family(
        self, tests: np.ndarray | None, bodies: np.ndarray, kind: Kind, *reducers: str
    ) -> Iterator[Leaves]:
        """Each reducer of the cheapest pairs of a test and a body."""
        costs = self.bodies.costs[bodies]
        conditions = np.full(len(bodies), ALWAYS)
        if tests is not None:
            first, second = cheapest_pairs(self.bodies.costs[tests], costs, len(tests))
            conditions = tests[first]
            bodies = bodies[second]
            costs = self.bodies.costs[conditions] + costs[second] - 2
        if not len(bodies) or list_of(kind) not in KINDS:
            return
        ops = np.array([Op.COPY if name == KEEP else INSTRUCTIONS[name].op for name in reducers])
        out = np.empty((len(ops), len(bodies), len(self.turns.lengths)))
        _lift(self.heap.store, self.bodies.values, conditions, bodies, self.turns.lengths, ops, out)
        out[:, :, self.turns.failed] = math.nan
        self.heap.charge(FAMILY_WORK)
        for name, columns in zip(reducers, out):
            build = partial(self._node, name, conditions, bodies)
            if name == KEEP:
                yield Leaves(list_of(kind), costs + self.walk.cost + 1, columns, build)
            else:
                extra = self.walk.cost + INSTRUCTIONS[name].cost
                yield Leaves(overloads(name)[list_of(kind),], costs + extra, columns, build)

    def _node(self, reducer: str, conditions: np.ndarray, bodies: np.ndarray, pair: int) -> Node:
        condition = TRUE if conditions[pair] == ALWAYS else self.bodies.node(conditions[pair])
        items = each(self.walk.sequence, condition, self.bodies.node(bodies[pair]), self.depth)
        return items if reducer == KEEP else call(reducer, items)

    def _arrangements(self) -> Iterator[Leaves]:
        """Sorting and choosing by a key, where some body is worth it."""
        most = min(MOST_KEYS, int(self.allowance / KEY_PASSES))
        if is_sequence(self.item.kind):
            most += 2
        keys = np.concatenate([self.varying(kind, 0)[:most] for kind in (*NUMBERS, BOOL)])
        if not len(keys):
            return
        for name in ("sort_by", "min_by", "max_by"):
            kind = self.walk.sequence.kind if name == "sort_by" else self.item.kind
            columns = [arranged(name, self.turns, self.bodies.values[key]) for key in keys]
            costs = self.bodies.costs[keys] + self.walk.cost + FORM_COSTS[name]
            yield Leaves(kind, costs, np.array(columns), partial(self._keyed, name, kind, keys))

    def _keyed(self, name: str, kind: Kind, keys: np.ndarray, key: int) -> Node:
        return Node(name, kind, (self.walk.sequence, self.bodies.node(keys[key])), self.depth)


def cheapest_pairs(
    left: np.ndarray, right: np.ndarray, most: float
) -> tuple[np.ndarray, np.ndarray]:
    """Places in `left` and `right`, which are ascending costs, of the `most` cheapest pairs."""
    if not len(left) or not len(right):
        return np.empty(0, int), np.empty(0, int)
    for total in range(left[0] + right[0], left[-1] + right[-1] + 1):
        partners = np.searchsorted(right, total - left, side="right")
        if partners.sum() >= most:
            break
    first = np.repeat(np.arange(len(left)), partners)
    second = positions(partners)
    order = np.argsort(left[first] + right[second], kind="stable")[: int(most)]
    return first[order], second[order]
