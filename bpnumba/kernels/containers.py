"""What kernels use in place of Python's containers: a sort, a hash set, a filter, a tournament."""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.jit import ONE, ZERO, aligned, copy, kernel, wide
from bpnumba.kernels.rng import Rng, below
from bpnumba.kernels.vectors import WIDTH, load, padded, spread, store, where

EMPTY = -1  # a slot of a hash table; without its sign, above any item
BLOCK = 256  # items that are sorted by counting, before any merge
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


class Sorter(NamedTuple):
    """Workspace for `sort`."""

    spare: np.ndarray  # [item]
    values: np.ndarray  # [item of a block]
    ends: np.ndarray  # [item of a block]: of the stretch of equal items that it starts
    lower: np.ndarray  # [item of a block]: how many of its stretch go before it


def new_sorter(items: int) -> Sorter:
    """Workspace for sorting up to so many `items`."""
    return Sorter(
        spare=np.empty(items, np.int64),
        values=aligned((padded(BLOCK),)),
        ends=np.empty(BLOCK, np.int64),
        lower=aligned((padded(BLOCK),), np.uint64),
    )


@kernel
def sort(items: np.ndarray, keys: np.ndarray, by: np.ndarray, sorter: Sorter) -> None:
    """Sort `items` stably as `precedes` does with `keys` and `by`, using a `sorter`."""
    n = len(items)
    for start in range(0, n, BLOCK):
        _sort_block(items[start : start + BLOCK], keys, by, sorter)
    spare = sorter.spare
    run = BLOCK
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


@kernel(inline=True)
def _sort_block(items: np.ndarray, keys: np.ndarray, by: np.ndarray, sorter: Sorter) -> None:
    """Each key in turn puts in order the stretches that the earlier keys left equal."""
    sorter.ends[0] = len(items)
    for key in by:
        start = 0
        while start < len(items):
            end = sorter.ends[start]
            if end - start > 1:
                _sort_stretch(items, start, end, keys[key], sorter)
            start = end


@kernel(inline=True)
def _sort_stretch(items: np.ndarray, start: int, end: int, key: np.ndarray, sorter: Sorter) -> None:
    """By counting the lower keys: more comparisons than a merge makes, but many at once."""
    spare, values, ends, lower = sorter
    n = end - start
    for i in range(n):
        spare[i] = items[np.uint64(start + i)]
        values[i] = key[np.uint64(spare[i])]
        ends[np.uint64(start + i)] = start + i
    for i in range(0, n, WIDTH):
        own = load(values, i)
        count = spread(ZERO)
        for j in range(n):
            count = count + where(own > values[j], spread(ONE), spread(ZERO))
        store(lower, i, count)
    for i in range(n):
        first = np.uint64(start) + lower[i]
        items[np.uint64(ends[first])] = spare[i]
        ends[first] += 1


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
    """Enter `item` in a hash table, and return the first item entered with the same hash.

    No item in the `table` is higher. `hashes` has those of all items.
    """
    last = np.uint64(len(table) - 1)
    slot = hashes[item] & last
    while True:  # whose one branch, on a collision, is seldom taken
        first = min(np.uint32(wide(table[slot])), np.uint32(item))
        if hashes[first] == hashes[np.uint64(item)]:
            table[slot] = first
            return wide(first)
        slot = (slot + np.uint64(1)) & last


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
