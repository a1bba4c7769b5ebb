"""Subprograms that the target is built from, found by merging its variables two at a time."""

from collections.abc import Generator, Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.decision_lists import NOT_FOUND
from bpnumba.guided_discrete.enumeration import enumerate_programs
from bpnumba.guided_discrete.library import Library, add_program, new_library, program_of
from bpnumba.instructions import InstructionSet
from bpnumba.kernels.interpret import unpack
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import mix

MERGERS = 512  # the smallest programs of two variables
MERGER_BATCHES = 100  # of their enumeration
VALUE_BITS = np.uint64(8)


class _Merge(NamedTuple):
    entries: tuple[int, int]
    merger: int
    pairs: np.ndarray  # [test]: the entries' values, as a place in a merger's table


def decompose(
    library: Library, instructions: InstructionSet, inputs: np.ndarray, target: np.ndarray
) -> Iterator[int]:
    """Add to a `library` each merger of two columns that loses nothing of the `target`.

    The columns start as the `inputs`, and mergers are made of `instructions`. Yields the work done.
    """
    values = library.algebra.values
    all_pairs = np.indices((values, values), np.uint8).reshape(2, -1)
    mergers = new_library(instructions, all_pairs, MERGERS)
    yield from islice(enumerate_programs(mergers, instructions, MERGERS), MERGER_BATCHES)
    rows = mergers.columns[:, : mergers.fill.entries].T.copy()
    tables = unpack(rows, values, values**2).copy()
    columns = dict(enumerate(inputs))  # by their entries
    seen = np.zeros(16 * len(target) + 1021, np.uint64)
    random = np.random.default_rng(0)
    while len(columns) > 1:
        merge = yield from _smallest_merge(library, columns, tables, target, seen, random)
        if merge is None:
            return
        merger = merge.merger
        if len(columns) == 2:  # the last merger should be the target, not merely decide it
            exact = (i for i, table in enumerate(tables) if (table[merge.pairs] == target).all())
            merger = next(exact, merger)
        merged = add_program(library, program_of(mergers, merger, instructions), merge.entries)
        for entry in merge.entries:
            del columns[entry]
        columns[merged] = tables[merger, merge.pairs]


def _smallest_merge(
    library: Library,
    columns: dict[int, np.ndarray],
    tables: np.ndarray,
    target: np.ndarray,
    seen: np.ndarray,
    random: np.random.Generator,
) -> Generator[int, None, _Merge | None]:
    def word() -> np.uint64:
        return random.integers(2**64, dtype=np.uint64)

    # A test's key is a sum over the columns, so that two of them are quickly left out.
    keys = {entry: column * word() for entry, column in columns.items()}
    whole = sum(keys.values())
    for a, b in sorted(combinations(columns, 2), key=lambda two: library.sizes[list(two)].sum()):
        pairs = columns[a].astype(np.int64) * library.algebra.values + columns[b]
        rest = whole - keys[a] - keys[b] + word()
        merger, tests_read = _first_merger(tables, pairs, rest, target, seen)
        yield 20_000 + 5 * tests_read + 3 * len(target)
        if merger != NOT_FOUND:
            return _Merge((a, b), merger, pairs)
    return None


@kernel
def _first_merger(
    tables: np.ndarray, pairs: np.ndarray, rest: np.ndarray, target: np.ndarray, seen: np.ndarray
) -> tuple[int, int]:
    """The first table whose value on `pairs`, with the key `rest`, decides the target.

    Also the tests read. Most tables fail within a few, so `seen` is never emptied: a slot holds the
    latest key with its target, and what it forgets can only let a wrong table pass.
    """
    tests_read = 0
    for merger in range(len(tables)):
        for test in range(len(target)):
            merged = np.uint64(tables[merger, pairs[test]])
            key = mix(rest[test] + (np.uint64(merger) << VALUE_BITS | merged))
            slot = key % np.uint64(len(seen))
            stamp = key << VALUE_BITS | np.uint64(target[test])
            tests_read += 1
            if seen[slot] >> VALUE_BITS == stamp >> VALUE_BITS and seen[slot] != stamp:
                break
            seen[slot] = stamp
        else:
            return merger, tests_read
    return NOT_FOUND, tests_read
