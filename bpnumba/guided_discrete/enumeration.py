"""Bottom-up enumeration: a library gains a smallest program for each column, by size."""

from collections.abc import Generator, Iterator
from itertools import chain, count, product
from math import prod
from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.library import Library, add, add_work
from bpnumba.instructions import MAX_ARITY, InstructionSet
from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.interpret import pack
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import fingerprint

BATCH_WORK = 2_000_000  # between two looks at the clock


class _Level(NamedTuple):
    """The entries of one size."""

    first: int
    entries: int


_UNUSED = _Level(first=0, entries=1)  # stands in for an argument that an instruction lacks


class _Seen(NamedTuple):
    table: np.ndarray
    hashes: np.ndarray  # [entry]; as long as the library may grow


def enumerate_programs(library: Library, instructions: InstructionSet, limit: int) -> Iterator[int]:
    """Fill a `library` of variables with programs of `instructions`; yield the work as it is done.

    If this ends with fewer than `limit` entries, no program has a column that the library lacks.
    """
    slots = slots_for(limit)
    seen = _Seen(slots[: empty_slots(slots, limit)], np.zeros(limit, np.uint64))
    levels = {1: _Level(0, int(library.fill.entries))}
    greatest_arity = max(each.arity for each in instructions)
    for size in count(2):
        if size > 1 + max(levels) * greatest_arity:
            return
        first = int(library.fill.entries)
        for each in instructions:
            work = 20 + 2 * add_work(library, each.arity)
            batch = 1 + BATCH_WORK // work
            for arguments in _argument_levels(levels, each.arity, size - 1):
                choices = prod(level.entries for level in arguments)
                for start in range(0, choices, batch):
                    stop = min(start + batch, choices)
                    _try_choices(library, seen, each.token, arguments, start, stop)
                    yield 10_000 + (stop - start) * work
                    if library.fill.entries >= limit:
                        return
        if library.fill.entries > first:
            levels[size] = _Level(first, int(library.fill.entries) - first)


def enumerate_until(
    target: np.ndarray, library: Library, instructions: InstructionSet, limit: int
) -> Generator[int, None, bool]:
    """As `enumerate_programs`, but stop once an entry computes the `target`; return whether."""
    wanted = pack(target[None], library.algebra.values).T
    checked = 0
    for work in chain([0], enumerate_programs(library, instructions, limit)):
        yield work
        if (library.columns[:, checked : library.fill.entries] == wanted).all(axis=0).any():
            return True
        checked = library.fill.entries
    return False


def _argument_levels(
    levels: dict[int, _Level], arity: int, nodes: int
) -> Iterator[tuple[_Level, ...]]:
    """Each way to share so many nodes among an instruction's arguments."""
    for sizes in product(levels, repeat=arity - 1):
        last = nodes - sum(sizes)
        if last in levels:
            used = [levels[size] for size in (*sizes, last)]
            yield (*used, *[_UNUSED] * (MAX_ARITY - arity))


@kernel
def _try_choices(
    library: Library, seen: _Seen, token: int, levels: tuple[_Level, ...], start: int, stop: int
) -> None:
    """Try some of an instruction's choices of arguments, and keep those with a new column."""
    first, second, third = levels
    for choice in range(start, stop):
        if library.fill.entries >= len(seen.hashes):
            return
        rest, c = divmod(choice, third.entries)
        a, b = divmod(rest, second.entries)
        new = add(library, token, first.first + a, second.first + b, third.first + c)
        seen.hashes[new] = fingerprint(library.columns[:, new])
        earlier = first_with(seen.table, seen.hashes, new)
        # The columns decide, since a proof that no program exists must not rest on a hash.
        if earlier != new and _same(library.columns, earlier, new):
            library.fill.entries -= 1


@kernel(inline=True)
def _same(columns: np.ndarray, a: int, b: int) -> bool:
    for w in range(len(columns)):
        if columns[w, a] != columns[w, b]:
            return False
    return True
