"""Tournaments, and the sorting and grouping that selection is made of."""

import numpy as np

from bpnumba.kernels.jit import ZERO, copy, kernel, wide
from bpnumba.kernels.rng import Rng, below


@kernel(inline=True)
def tournament(rng: Rng, fitness: np.ndarray, size: int) -> int:
    """The index of the lowest of `size` fitnesses drawn with replacement."""
    winner = np.uint64(below(rng, len(fitness)))
    lowest = fitness[winner]
    for _ in range(size - 1):
        rival = np.uint64(below(rng, len(fitness)))
        if fitness[rival] < lowest:
            winner, lowest = rival, fitness[rival]
    return int(np.int64(winner))


@kernel(inline=True)
def precedes(keys: np.ndarray, by: np.ndarray, a: int, b: int) -> bool:
    """Whether item a sorts before item b, comparing the rows `by` of `keys` in turn."""
    for key in by:
        if keys[key, a] != keys[key, b]:
            return bool(keys[key, a] < keys[key, b])
    return False


@kernel
def sort(items: np.ndarray, keys: np.ndarray, by: np.ndarray, spare: np.ndarray) -> None:
    """A stable merge sort that allocates nothing."""
    n, run = len(items), 1
    while run < n:
        for start in range(0, n, 2 * run):
            middle, end = min(start + run, n), min(start + 2 * run, n)
            left, right = start, middle
            for i in range(start, end):
                a, b = items[min(left, n - 1)], items[min(right, n - 1)]
                take_right = left == middle or (right < end and precedes(keys, by, b, a))
                spare[i] = b if take_right else a
                left, right = left + 1 - take_right, right + take_right
        copy(items, spare[:n])
        run *= 2


def slots_for(keys: int) -> np.ndarray:
    """Workspace for `empty_slots`."""
    return np.empty(8 * keys, np.int32)


@kernel(inline=True)
def empty_slots(slots: np.ndarray, keys: int) -> int:
    """Make the start of `slots` an empty hash table for up to `keys` keys. Returns its length."""
    size = 4
    while size < 4 * keys:
        size *= 2
    slots[:size].fill(-1)
    return size


@kernel(inline=True)
def first_with(table: np.ndarray, hashes: np.ndarray, item: int) -> int:
    """Enter `item` in a hash table, and return the first item entered with the same hash."""
    last = np.uint64(len(table) - 1)
    slot = hashes[item] & last
    while table[slot] >= 0:
        if hashes[table[slot]] == hashes[item]:
            return int(table[slot])
        slot = (slot + np.uint64(1)) & last
    table[slot] = item
    return item


@kernel(inline=True)
def sift(
    row: np.ndarray,
    flip: np.uint64,
    tests: np.uint64,
    entries: np.ndarray,
    out: np.ndarray,
    signed: int,
) -> int:
    """Keep the entries whose word in `row`, after `flip`, has none of these tests; count them.

    The lowest bit of a `signed` entry says that it is inverted.
    """
    kept = ZERO
    for i in range(len(entries)):  # without a branch, which could not be predicted
        entry = out[kept] = entries[i]
        word = row[np.uint64(entry >> signed)] ^ (ZERO - np.uint64(entry & signed))
        kept += np.uint64((word ^ flip) & tests == 0)
    return wide(kept)
