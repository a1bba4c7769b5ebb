"""What kernels use in place of Python's containers: a sort, a hash set, a filter, a tournament."""

import numpy as np

from bpnumba.kernels.jit import ZERO, copy, kernel, wide
from bpnumba.kernels.rng import Rng, below

EMPTY = -1  # a slot of a hash table
SLOTS_PER_KEY = 4  # at least; a table is a power of two, so up to twice that


@kernel(inline=True)
def tournament(rng: Rng, fitness: np.ndarray, size: int) -> int:
    """The index of the lowest of `size` fitnesses drawn with replacement."""
    winner = np.uint64(below(rng, len(fitness)))
    lowest = fitness[winner]
    for _ in range(size - 1):
        rival = np.uint64(below(rng, len(fitness)))
        if fitness[rival] < lowest:
            winner = rival
            lowest = fitness[rival]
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
    """Sort `items` stably as `precedes` does with `keys` and `by`, in the workspace `spare`."""
    n = len(items)
    run = 1
    while run < n:
        for start in range(0, n, 2 * run):
            middle = min(start + run, n)
            end = min(start + 2 * run, n)
            left = start
            right = middle
            for i in range(start, end):
                a = items[min(left, n - 1)]
                b = items[min(right, n - 1)]
                take_right = left == middle or (right < end and precedes(keys, by, b, a))
                spare[i] = b if take_right else a
                left = left + 1 - take_right
                right = right + take_right
        copy(items, spare[:n])
        run *= 2


def slots_for(keys: int) -> np.ndarray:
    """Workspace for `empty_slots`, for up to so many `keys`."""
    return np.empty(2 * SLOTS_PER_KEY * keys, np.int32)


@kernel(inline=True)
def empty_slots(slots: np.ndarray, keys: int) -> int:
    """Make the start of `slots` an empty hash table for up to `keys` keys. Returns its length."""
    size = 4
    while size < SLOTS_PER_KEY * keys:
        size *= 2
    for slot in range(size):
        slots[slot] = EMPTY
    return size


@kernel(inline=True)
def first_with(table: np.ndarray, hashes: np.ndarray, item: int) -> int:
    """Enter `item` in a hash table, and return the first item entered with the same hash."""
    last = np.uint64(len(table) - 1)
    slot = hashes[item] & last
    while table[slot] != EMPTY:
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
        entry = entries[i]
        out[kept] = entry
        word = row[np.uint64(entry >> signed)] ^ (ZERO - np.uint64(entry & signed))
        kept += np.uint64((word ^ flip) & tests == 0)
    return wide(kept)
