"""The archive of useful subprograms (sections 2.2 and 2.3)."""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.forest import Forest, root
from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import Rng, below, uniform

ENTRY = np.dtype([("program", np.int64), ("utility", np.float64)], align=True)


class Archive(NamedTuple):
    entries: np.ndarray  # the first `filled[0]` are the archive; the rest is room for candidates
    filled: np.ndarray
    capacity: int
    terminals: bool  # whether a lone variable is archived
    behaviors: np.ndarray  # [entry]
    slots: np.ndarray


def new_archive(capacity: int, most_useful: int, terminals: bool) -> Archive:
    """`most_useful` bounds the subprograms that are offered between two calls of `refill`."""
    room = capacity + most_useful
    entries, filled = np.empty(room, ENTRY), np.zeros(1, np.int64)
    return Archive(entries, filled, capacity, terminals, np.empty(room, np.uint64), slots_for(room))


@kernel(inline=True)
def utility(model_error: float, useful: int) -> float:
    """Equation 6."""
    return 1 / ((1 + model_error) * useful)


@kernel
def offer(archive: Archive, forest: Forest, useful: np.ndarray, model_error: float) -> None:
    """Make candidates of one program's U(p)."""
    for program in useful:
        if archive.terminals or root(forest, program).size > 1:
            entry = archive.entries[archive.filled[0]]
            entry.program, entry.utility = program, utility(model_error, len(useful))
            archive.filled[0] += 1


@kernel
def refill(archive: Archive, forest: Forest, rng: Rng) -> None:
    """Merge candidates with equal outputs, then draw the new archive by utility."""
    entries, distinct = archive.entries, 0
    table = archive.slots[: empty_slots(archive.slots, archive.filled[0])]
    for i in range(archive.filled[0]):
        program, worth = entries[i].program, entries[i].utility
        archive.behaviors[distinct] = root(forest, program).behavior
        first = first_with(table, archive.behaviors, distinct)
        kept = entries[first]
        if first == distinct:
            kept.program, kept.utility = program, worth
            distinct += 1
        elif root(forest, program).size < root(forest, kept.program).size:
            kept.program = program
        kept.utility = max(kept.utility, worth)

    archive.filled[0] = min(distinct, archive.capacity)
    greatest = greatest_utility(entries[:distinct])
    for i in range(archive.capacity if distinct > archive.capacity else 0):
        a, b = entries[i], entries[i + draw(entries[i:distinct], greatest, rng)]
        a.program, a.utility, b.program, b.utility = b.program, b.utility, a.program, a.utility


@kernel(inline=True)
def greatest_utility(entries: np.ndarray) -> float:
    greatest = 0.0
    for entry in entries:
        greatest = max(greatest, entry.utility)
    return greatest


@kernel(inline=True)
def draw(entries: np.ndarray, greatest: float, rng: Rng) -> int:
    """An index, in proportion to utility, by rejection: `greatest` must bound the utilities."""
    while True:
        i = below(rng, len(entries))
        if uniform(rng) * greatest <= entries[i].utility:
            return i
