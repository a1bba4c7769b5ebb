"""A pool of discrete subprograms, each stored once with its column: its outputs on the tests.

An entry is an instruction over earlier entries, so a whole tree is one number, and changing a tree
computes only the path to its root. The pool starts as an archive of the smallest programs.
"""

from collections.abc import Iterator, Sequence
from itertools import count, product
from math import prod
from typing import NamedTuple

import numpy as np

from bpnumba.instructions import Instruction, InstructionSet
from bpnumba.kernels.interpret import Algebra, algebra, look_up, pack
from bpnumba.kernels.jit import kernel, wide
from bpnumba.kernels.rng import fingerprint
from bpnumba.programs import Program

BATCH_WORK = 2_000_000  # of the archive's, between two looks at the clock


class Pool(NamedTuple):
    algebra: Algebra
    columns: np.ndarray  # [word of an interpreter's row, entry]: a scan reads one word of many
    nodes: np.ndarray  # [entry, (three arguments, token)]
    sizes: np.ndarray  # [entry]: its nodes as a tree
    used: np.ndarray  # one element: the entries in use


def new_pool(instructions: Sequence[Instruction], inputs: np.ndarray, capacity: int) -> Pool:
    """A pool of the variables of inputs [variable, test], with room for `capacity` entries more."""
    machine, variables = algebra(instructions), len(inputs)
    rows = pack(inputs, machine.values)
    capacity = (variables + capacity + 16) // 16 * 16 + 8  # a power of two would thrash the cache
    columns, nodes = np.zeros((rows.shape[1], capacity), np.uint64), np.zeros((capacity, 4), "i4")
    columns[:, :variables], nodes[:variables, 3] = rows.T, 4 * np.arange(variables)
    return Pool(machine, columns, nodes, np.ones(capacity, "i4"), np.array([variables]))


@kernel(inline=True)
def join_work(pool: Pool, arity: int) -> int:
    """What `join` costs. A unit of work is about a nanosecond."""
    values, words = pool.algebra.values, len(pool.columns)
    return 25 + 2 * words * (1 if values == 2 == arity else values ** (arity - 1))


@kernel
def join(pool: Pool, token: int, a: int, b: int, c: int) -> int:
    """Add an entry, and return it. Unused arguments are 0."""
    new, columns, sizes = pool.used[0], pool.columns, pool.sizes
    look_up(pool.algebra, token, columns[:, new], columns[:, a], columns[:, b], columns[:, c])
    pool.nodes[new, 0], pool.nodes[new, 1], pool.nodes[new, 2], pool.nodes[new, 3] = a, b, c, token
    sizes[new] = 1 + sizes[a] + sizes[b] * (token & 3 > 1) + sizes[c] * (token & 3 > 2)
    pool.used[0] += 1
    return new


@kernel
def list_nodes(pool: Pool, root: int, out: np.ndarray) -> int:
    """Write the entry at each node of a tree, in postfix order; return how many."""
    out[pool.sizes[root] - 1] = root
    for place in range(pool.sizes[root] - 1, -1, -1):
        entry, end = out[place], place - 1
        for position in range((pool.nodes[entry, 3] & 3) - 1, -1, -1):
            out[end] = pool.nodes[entry, position]
            end -= pool.sizes[out[end]]
    return int(pool.sizes[root])


def program_of(pool: Pool, root: int, instructions: Sequence[Instruction]) -> Program:
    entries = np.empty(pool.sizes[root], np.uint32)
    list_nodes(pool, root, entries)
    return Program(pool.nodes[entries, 3], np.zeros(len(entries)), InstructionSet(instructions))


@kernel
def recompute(pool: Pool, start: int, places: np.ndarray) -> None:
    """From `start` on, keep the entries whose place is not 0, and compute their columns again.

    Each such place becomes the entry's new number.
    """
    stop, pool.used[0] = pool.used[0], start
    for entry in range(start, stop):
        if places[entry]:
            node = pool.nodes[entry]
            for position in range(3):
                if node[position] >= start:
                    node[position] = places[node[position]]
            a, b, c, token = node
            places[entry] = join(pool, wide(token), wide(a), wide(b), wide(c))


@kernel
def _combine(
    pool: Pool, seen: np.ndarray, token: int, spans: np.ndarray, tries: tuple[int, int], limit: int
) -> None:
    """Try some of an instruction's choices of arguments, and keep those with a new column."""
    for choice in range(*tries):
        if pool.used[0] >= limit:
            return
        rest, c = divmod(choice, spans[2, 1])
        a, b = divmod(rest, spans[1, 1])
        new = join(pool, token, spans[0, 0] + a, spans[1, 0] + b, spans[2, 0] + c)
        slot = fingerprint(pool.columns[:, new]) % np.uint64(len(seen))
        while seen[slot] >= 0 and not _same(pool.columns, seen[slot], new):
            slot = (slot + np.uint64(1)) % np.uint64(len(seen))
        if seen[slot] < 0:
            seen[slot] = new
        else:
            pool.used[0] -= 1


@kernel(inline=True)
def _same(columns: np.ndarray, a: int, b: int) -> bool:
    for w in range(len(columns)):
        if columns[w, a] != columns[w, b]:
            return False
    return True


def enumerate_archive(pool: Pool, instructions: Sequence[Instruction], limit: int) -> Iterator[int]:
    """Add a smallest program for each column, by size, and yield the work as it is done.

    If this ends with fewer than `limit` entries, no program has a column that the pool lacks.
    """
    seen = np.full(3 * limit, -1, np.int32)
    levels = {1: (0, int(pool.used[0]))}  # for each size, its first entry and how many it has
    for size in count(2):
        if size > 1 + max(levels) * max(each.arity for each in instructions):
            return
        first = int(pool.used[0])
        for each in instructions:
            work = 20 + 2 * join_work(pool, each.arity)
            for sizes in product(levels, repeat=each.arity - 1):
                if size - 1 - sum(sizes) not in levels:
                    continue
                spans = [levels[part] for part in (*sizes, size - 1 - sum(sizes))]
                choices, batch = prod(n for _, n in spans), 1 + BATCH_WORK // work
                padded = np.array(spans + [(0, 1)] * (3 - each.arity))
                for start in range(0, choices, batch):
                    stop = min(start + batch, choices)
                    _combine(pool, seen, each.token, padded, (start, stop), limit)
                    yield 10_000 + (stop - start) * work
                    if pool.used[0] >= limit:
                        return
        if pool.used[0] > first:
            levels[size] = first, int(pool.used[0]) - first
