"""Subprograms enumerated by cost on a sample of rows, one for each behaviour.

A block is one instruction with one type and cost for each argument. Where the work does not reach
to all blocks, the small and cheap ones go first.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bpnumba.kernels.containers import first_with
from bpnumba.kernels.jit import counters, kernel
from bpnumba.kernels.rng import mix
from bpnumba.synthesis.engine.heap import (
    ITEM_WORK,
    SEQUENCE_WORK,
    Heap,
    Store,
    hashed,
    positions,
    release,
)
from bpnumba.synthesis.engine.machine import ROW_WORK, execute, reduce
from bpnumba.synthesis.language.expressions import Node, call, instruction_cost
from bpnumba.synthesis.language.instructions import COMMUTATIVE, INSTRUCTIONS, Op, overloads
from bpnumba.synthesis.language.kinds import BOOL, KINDS, LARGEST, SCALARS, Kind, is_sequence

MOST_COST = 40  # of an entry
LEAST_GROWN_COST = 3  # of an entry that is not a leaf
MOST_GROWN_COST = 26
MOST_CELLS = 3 << 20
LEVEL_SHARE = 0.75  # of the work that is left, for one cost
COST_DOUBLING = 3  # a block that costs this much more must be half the size to rank alike
ENTRY_WORK = 60
LEVEL_WORK = 100_000
PROBE_WORK = 5  # of trying a candidate on one row
ARCHIVE_WORK = 500_000
BLOCK_WORK = 200
NODE_WORK = 4000
PROBED_CASES = 2  # that a candidate lasts, on average
MOST_FOUND = 12
CASES_PER_MISS = 4  # at least, for a near miss
FEWEST_ROWS = 24  # for sizing: fewer rows give no more behaviours
TYPICAL_LENGTH = 8  # of a sequence that is made from numbers
LONGEST_GROWTH = 3  # of an enumerated sequence, over the longest leaf
ALWAYS_ALLOWED = 64  # items in an enumerated sequence
NOTHING = np.empty(0)
AS_IT_IS = 0  # in place of a reducer

NAMES = list(INSTRUCTIONS)
LEAF = -1  # in place of an instruction; `first` numbers the source, and `second` its column
ENTRY = counters("instruction", "op", "kind", "cost", "first", "second", "third", "constant")
BLOCK = np.dtype(
    [
        *((name, np.int64) for name in ("instruction", "op", "kind", "cost")),
        ("commutes", np.int64),
        ("arity", np.int64),
        ("buckets", np.int64, 3),  # of the arguments, by type and cost
        ("size", np.int64),  # candidates
    ],
    align=True,
)
# A bucket holds the entries of one type and cost: even ones those that vary, odd ones constants.
BUCKETS = 2 * (MOST_COST + 1)  # of each type
UNUSED = len(KINDS) * BUCKETS  # the bucket of an argument that an instruction lacks
MOST_BLOCKS = 30_000


class Leaves(NamedTuple):
    """Columns of one type that enter an archive ready made."""

    kind: Kind
    costs: np.ndarray
    columns: np.ndarray  # [leaf, row]
    node: Callable[[int], Node]  # builds a leaf's expression, which few ever need
    constant: bool = False


class Shelves(NamedTuple):
    """The arrays of an archive, for kernels."""

    values: np.ndarray  # [entry, row]
    entries: np.ndarray
    hashes: np.ndarray
    slots: np.ndarray
    members: np.ndarray  # entries, bucket by bucket
    starts: np.ndarray  # [bucket]: where in `members`
    counts: np.ndarray  # [bucket]


class Probe(NamedTuple):
    """What a candidate must give, case by case. A case is a row, or the rows of a loop's turns."""

    target: np.ndarray
    tolerance: np.ndarray
    starts: np.ndarray  # [case]: its first row
    lengths: np.ndarray  # [case]: its rows
    spare: np.ndarray  # room for the values of a case
    reducer: int = AS_IT_IS  # the operation that makes one value of them
    picks: np.ndarray = NOTHING  # [row]: if given, that value is an index into these
    otherwise: float = math.nan  # where the reducer has no result

    @classmethod
    def by_row(cls, target: np.ndarray, tolerance: np.ndarray) -> Probe:
        """The probe for a `target` on each row, within `tolerance`."""
        return cls(
            target, tolerance, np.arange(len(target)), np.ones(len(target), int), np.empty(1)
        )


NO_PROBE = Probe.by_row(NOTHING, NOTHING)


@kernel(inline=True)
def close(value: float, target: float, tolerance: float) -> bool:
    """Whether `value` is within `tolerance` of `target`."""
    return abs(value - target) <= tolerance


@kernel
def _is_new(shelves: Shelves, entry: int) -> bool:
    total = np.uint64(shelves.entries[entry].kind + 1)
    for value in shelves.values[entry]:
        total = hashed(total, LARGEST if math.isnan(value) else value)
    shelves.hashes[entry] = mix(total)
    return bool(first_with(shelves.slots, shelves.hashes, entry) == entry)


@kernel
def _add_leaves(shelves: Shelves, size: int, leaves: np.ndarray, columns: np.ndarray) -> int:
    for i in range(len(leaves)):
        if size == len(shelves.entries):
            break
        errors = 0
        for row in range(columns.shape[1]):
            shelves.values[size, row] = columns[leaves[i].third, row]
            errors += math.isnan(shelves.values[size, row])
        shelves.entries[size] = leaves[i]
        if 2 * errors <= columns.shape[1] and _is_new(shelves, size):
            size += 1
    return size


@kernel(inline=True)
def _member(shelves: Shelves, bucket: int, index: int, otherwise: int) -> int:
    return otherwise if bucket == UNUSED else shelves.members[shelves.starts[bucket] + index]


@kernel(inline=True)
def _fills(store: Store, values: np.ndarray, entry: Any, out: np.ndarray, work: int) -> bool:
    """Write a candidate's column, unless it is mostly errors or the work runs out."""
    errors = 0
    for row in range(len(out)):
        a = values[entry.first, row]
        out[row] = execute(store, entry.op, a, values[entry.second, row], values[entry.third, row])
        errors += math.isnan(out[row])
        if store.work > work:
            return False
        if 2 * errors > len(out):
            break
    store.work += ENTRY_WORK + ROW_WORK * len(out)
    return 2 * errors <= len(out)


@kernel(inline=True)
def _misses(store: Store, values: np.ndarray, entry: Any, probe: Probe, most: int) -> int:
    """On how many cases a candidate misses a probe's target, or `most` if that seems likelier."""
    misses = 0
    for case in range(len(probe.target)):
        start = probe.starts[case]
        turns = probe.lengths[case]
        store.work += PROBE_WORK + ROW_WORK * turns
        result = 0.0
        for row in range(start, start + turns):
            a = values[entry.first, row]
            result = execute(
                store, entry.op, a, values[entry.second, row], values[entry.third, row]
            )
            if math.isnan(result):
                break
            probe.spare[row - start] = result
        if probe.reducer != AS_IT_IS and not math.isnan(result):
            result = reduce(probe.reducer, probe.spare[:turns], 1.0)
            if math.isnan(result):
                result = probe.otherwise
            elif len(probe.picks):
                result = probe.picks[start + int(result)]
        if not close(result, probe.target[case], probe.tolerance[case]):
            misses += 1
            if misses >= most or CASES_PER_MISS * misses > case + 1:
                return most
    return misses


@kernel
def _combine(
    store: Store,
    shelves: Shelves,
    size: int,
    blocks: np.ndarray,
    work: int,
    probe: Probe,
    kept: np.ndarray,
) -> int:
    """Run every candidate of the blocks, until the store's count of work reaches `work`.

    Those that meet the probe, or without one those that behave in a new way, are written to
    `kept` from `size` on. Its new size is returned. A probe's nearest miss goes to kept[0].
    """
    fewest = len(probe.target) // CASES_PER_MISS + 1
    for block in blocks:
        for i in range(shelves.counts[block.buckets[0]]):
            a = shelves.members[shelves.starts[block.buckets[0]] + i]
            for j in range(shelves.counts[block.buckets[1]]):
                b = _member(shelves, block.buckets[1], j, a)
                if block.commutes and b > a:
                    break
                for k in range(shelves.counts[block.buckets[2]]):
                    if size >= len(kept) or store.work > work:
                        return size
                    entry = kept[size]
                    entry.instruction = block.instruction
                    entry.op = block.op
                    entry.kind = block.kind
                    entry.cost = block.cost
                    entry.first = a
                    entry.second = b
                    entry.third = _member(shelves, block.buckets[2], k, a)
                    count = store.count
                    used = store.used
                    if len(probe.target):
                        misses = _misses(store, shelves.values, entry, probe, fewest)
                        keep = misses == 0
                        if 0 < misses < fewest:
                            fewest = misses
                            kept[0] = entry
                    else:
                        keep = _fills(store, shelves.values, entry, shelves.values[size], work)
                        keep = keep and _is_new(shelves, size)
                    if keep:
                        size += 1
                    elif store.count > count:
                        release(store, count, used)
    return size


@kernel
def _plan(signatures: np.ndarray, counts: np.ndarray, low: int, high: int, out: np.ndarray) -> int:
    """List the blocks that cost from `low` to `high`. A signature has each type's first bucket."""
    size = 0
    for signature in signatures:
        first, second, third = signature.buckets
        for a in range(first, first + BUCKETS):
            if counts[a] == 0:
                continue
            for b in range(second, min(second + BUCKETS, UNUSED + 1)):
                if counts[b] == 0 or (signature.commutes and b > a):
                    continue
                for c in range(third, min(third + BUCKETS, UNUSED + 1)):
                    cost = signature.cost + (a - first) // 2 + (b - second) // 2 + (c - third) // 2
                    if cost > high or size == len(out):
                        break
                    constants = a % 2 + b % 2 + c % 2
                    if cost >= low and counts[c] > 0 and constants < signature.arity:
                        out[size] = signature
                        block = out[size]
                        block.cost = cost
                        block.commutes = signature.commutes and a == b
                        block.buckets[0] = a
                        block.buckets[1] = b
                        block.buckets[2] = c
                        block.size = counts[a] * counts[b] * counts[c]
                        size += 1
    return size


@cache
def _signatures(kinds: frozenset[Kind]) -> np.ndarray:
    """A row for each instruction and list of argument types that stays within `kinds`."""
    rows = []
    for number, instruction in enumerate(INSTRUCTIONS.values()):
        op = instruction.op
        for arguments, result in overloads(instruction.name).items():
            if op is None or not {*arguments, result} <= kinds:
                continue
            if op == Op.IF and (result not in SCALARS or result == BOOL):
                continue  # the rule lists find these for less
            buckets = [KINDS.index(kind) * BUCKETS for kind in arguments]
            buckets += [UNUSED] * (3 - len(arguments))
            cost = instruction_cost(instruction.name, result)
            commutes = instruction.name in COMMUTATIVE
            rows.append(
                (number, op, KINDS.index(result), cost, commutes, len(arguments), buckets, 0)
            )
    return np.sort(np.array(rows, BLOCK), order=["arity", "instruction"])


class Archive:
    """What `work` can enumerate from `leaves`, with the types `kinds` and sequences in `heap`."""

    def __init__(
        self, heap: Heap, leaves: Iterable[Leaves], kinds: frozenset[Kind], work: float
    ) -> None:
        self.heap = heap
        self.sources = list(leaves)
        self.signatures = _signatures(kinds)
        self.rows = self.sources[0].columns.shape[1]
        given = sum(len(source.costs) for source in self.sources)
        capacity = given + int(min(work / ROW_WORK, MOST_CELLS) / max(self.rows, FEWEST_ROWS))
        self.shelves = Shelves(
            values=np.empty((capacity, self.rows)),
            entries=np.zeros(capacity, ENTRY),
            hashes=np.empty(capacity, np.uint64),
            slots=np.full(1 << (2 * capacity).bit_length(), -1, np.int32),
            members=np.empty(capacity, np.int64),
            starts=np.zeros(UNUSED + 1, np.int64),
            counts=np.zeros(UNUSED + 1, np.int64),
        )
        self.shelves.counts[UNUSED] = 1
        self.size = 0
        self._blocks = np.empty(MOST_BLOCKS, BLOCK)
        self._measure()
        with heap.limited(self.longest):
            self._enumerate(work)
        self.sources = [source._replace(columns=NOTHING) for source in self.sources]  # for memory
        self.entries = self.shelves.entries[: self.size]
        self.costs = self.entries["cost"]
        self.values = self.shelves.values

    def _measure(self) -> None:
        """How long the leaves' sequences are, which sets what an instruction on them takes."""
        given = [each.columns[0] for each in self.sources if is_sequence(each.kind)]
        lengths = self.heap.lengths(np.array(given).reshape(-1, self.rows))
        self.longest = max(LONGEST_GROWTH * int(lengths.max(initial=0)), ALWAYS_ALLOWED)
        self.typical = max(lengths.mean(axis=1).max(initial=0), TYPICAL_LENGTH)

    def _enumerate(self, work: float) -> None:
        store = self.heap.store
        leaves = np.zeros(sum(len(source.costs) for source in self.sources), ENTRY)
        sizes = [len(source.costs) for source in self.sources]
        leaves["instruction"] = LEAF
        leaves["kind"] = np.repeat([KINDS.index(source.kind) for source in self.sources], sizes)
        leaves["cost"] = np.concatenate([source.costs for source in self.sources])
        leaves["first"] = np.repeat(np.arange(len(sizes)), sizes)
        leaves["second"] = positions(np.array(sizes))
        leaves["third"] = np.arange(len(leaves))
        leaves["constant"] = np.repeat([source.constant for source in self.sources], sizes)
        leaves = leaves[np.lexsort((-leaves["constant"], leaves["cost"]))]
        ends = np.searchsorted(leaves["cost"], np.arange(MOST_COST + 1), side="right")
        columns = np.concatenate([source.columns for source in self.sources])
        self.heap.charge(ARCHIVE_WORK + ROW_WORK * columns.size)
        for cost in range(1, MOST_COST + 1):
            before = self.size
            if ends[cost] > ends[cost - 1]:
                level = leaves[ends[cost - 1] : ends[cost]]
                self.size = _add_leaves(self.shelves, self.size, level, columns)
            if LEAST_GROWN_COST <= cost <= MOST_GROWN_COST and work > LEVEL_WORK:
                blocks = self._chosen(self.signatures, cost, cost, LEVEL_SHARE * work / self.rows)
                # Dearer leaves are still to come, and need their places.
                room = self.shelves.entries[: len(self.shelves.entries) - len(leaves) + ends[cost]]
                limit = int(store["work"] + work)
                self.size = _combine(store, self.shelves, self.size, blocks, limit, NO_PROBE, room)
                work = limit - store["work"] - LEVEL_WORK / 2
            if self.size > before:
                self._shelve(before, cost)

    def _shelve(self, start: int, cost: int) -> None:
        new = self.shelves.entries[start : self.size]
        buckets = new["kind"] * BUCKETS + 2 * cost + new["constant"]
        counts = np.bincount(buckets, minlength=UNUSED + 1)
        self.shelves.members[start : self.size] = start + np.argsort(buckets, kind="stable")
        np.copyto(self.shelves.starts, start + np.cumsum(counts) - counts, where=counts > 0)
        self.shelves.counts[:] += counts
        self.heap.charge(LEVEL_WORK // 2)

    def _chosen(self, signatures: np.ndarray, low: int, high: int, work: float) -> np.ndarray:
        """The best blocks within these costs that the work allows on one row, cheapest first."""
        blocks = self._blocks[: _plan(signatures, self.shelves.counts, low, high, self._blocks)]
        self.heap.charge(LEVEL_WORK + BLOCK_WORK * len(blocks))
        ops = blocks["op"]
        each = np.where(ops >= Op.SUM, ROW_WORK + 2 * self.typical, ROW_WORK)
        each = np.where(ops >= Op.SINGLE, SEQUENCE_WORK + 2 * ITEM_WORK * self.typical, each)
        needs = blocks["size"] * each
        order = np.argsort(np.log2(needs) + blocks["cost"] / COST_DOUBLING, kind="stable")
        order = np.sort(order[np.cumsum(needs[order]) <= work])
        return blocks[order[np.argsort(blocks["cost"][order], kind="stable")]]

    def of(self, *kinds: Kind, most: float = math.inf, constants: bool = False) -> np.ndarray:
        """The `most` cheapest entries of these `kinds`; `constants` too, if asked for."""
        wanted = np.array([kind in kinds for kind in KINDS])[self.entries["kind"]]
        if not constants:
            wanted &= self.entries["constant"] == 0
        self.heap.charge(LEVEL_WORK // 4 + ROW_WORK * self.size)
        return np.flatnonzero(wanted)[: int(min(most, self.size))]

    def behaving_as(self, kind: Kind, column: np.ndarray, most: int) -> np.ndarray:
        """The entry of `kind` with this `column`, if there is one among the `most` cheapest."""
        entries = self.of(kind, most=most, constants=True)
        return entries[(self.values[entries] == column).all(axis=1)][:1]

    def node(self, entry: int) -> Node:
        """The expression of the numbered `entry`."""
        return self._node(self.shelves.entries[entry])

    def _node(self, entry: np.void) -> Node:
        self.heap.charge(NODE_WORK)
        if entry["instruction"] == LEAF:
            return self.sources[entry["first"]].node(entry["second"])
        name = NAMES[entry["instruction"]]
        arity = len(next(iter(overloads(name))))
        arguments = (entry["first"], entry["second"], entry["third"])[:arity]
        return call(name, *map(self.node, arguments))

    def probe(self, kind: Kind, probe: Probe, work: float, most_cost: float) -> list[Node]:
        """Instructions of `kind` on entries that meet `probe`, and cost at most `most_cost`.

        Nothing is kept, and most candidates fail on one case, so that `work` reaches much further
        than the archive does. If none meets it, one that nearly does may be given.
        """
        signatures = self.signatures[self.signatures["kind"] == KINDS.index(kind)]
        rows = probe.lengths[:PROBED_CASES].sum()
        blocks = self._chosen(signatures, 0, int(min(most_cost, MOST_COST)), work / max(rows, 1))
        found = np.zeros(MOST_FOUND, ENTRY)
        limit = int(self.heap.store["work"] + 2 * work)
        with self.heap.limited(self.longest):
            count = _combine(self.heap.store, self.shelves, 1, blocks, limit, probe, found)
        has_near_miss = count == 1 and found[0]["cost"] > 0
        return [self._node(entry) for entry in (found[:1] if has_near_miss else found[1:count])]
