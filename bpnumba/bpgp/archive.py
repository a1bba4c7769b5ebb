"""The archive of useful subprograms (sections 2.2 and 2.3)."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.bpgp.node_store import NodeStore, root
from bpnumba.kernels.containers import empty_slots, first_with, slots_for
from bpnumba.kernels.jit import counters, kernel
from bpnumba.kernels.records import record
from bpnumba.kernels.rng import Rng, below, uniform

ENTRY = np.dtype([("program", np.int64), ("utility", np.float64)], align=True)


class Archive(NamedTuple):
    """Subprograms, each with its utility."""

    entries: (
        np.ndarray
    )  # the first `cursor.filled` are the archive; the rest is room for candidates
    cursor: Any
    capacity: int
    terminals: bool  # whether a lone variable is archived
    drawn: np.ndarray  # entries, drawn by utility once a generation for all children to aim with
    # Workspace.
    behaviors: np.ndarray  # [entry]
    slots: np.ndarray


def new_archive(capacity: int, candidates: int, terminals: bool, draws: int = 0) -> Archive:
    """An archive of some `capacity`, which takes `terminals` or does not.

    `candidates` bounds the subprograms that are offered between two calls of `refill`, and each
    of those makes so many `draws`.
    """
    room = capacity + candidates
    return Archive(
        entries=np.empty(room, ENTRY),
        cursor=record(counters("filled")),
        capacity=capacity,
        terminals=terminals,
        drawn=np.zeros(draws, np.int64),
        behaviors=np.empty(room, np.uint64),
        slots=slots_for(room),
    )


@kernel(inline=True)
def utility(model_error: float, useful: int) -> float:
    """Equation 6, for a model with this `model_error` over so many `useful` subprograms."""
    return 1 / ((1 + model_error) * useful)


@kernel(inline=True)
def offer(archive: Archive, store: NodeStore, program: int, worth: float) -> None:
    """Make a `program` of the `store` a candidate for the `archive`, with the utility `worth`."""
    if archive.terminals or root(store, program).size > 1:
        entry = archive.entries[archive.cursor.filled]
        entry.program = program
        entry.utility = worth
        archive.cursor.filled += 1


@kernel
def refill(archive: Archive, store: NodeStore, rng: Rng) -> None:
    """Merge the candidates with equal outputs, then draw the new `archive` by utility."""
    entries = archive.entries
    table = archive.slots[: empty_slots(archive.slots, archive.cursor.filled)]
    distinct = 0
    for i in range(archive.cursor.filled):
        program = entries[i].program
        worth = entries[i].utility
        archive.behaviors[distinct] = root(store, program).behavior
        first = first_with(table, archive.behaviors, distinct)
        kept = entries[first]
        if first == distinct:
            kept.program = program
            kept.utility = worth
            distinct += 1
        elif root(store, program).size < root(store, kept.program).size:
            kept.program = program
        kept.utility = max(kept.utility, worth)

    archive.cursor.filled = min(distinct, archive.capacity)
    greatest = greatest_utility(entries[:distinct])
    if distinct > archive.capacity:
        for i in range(archive.capacity):
            _swap(entries[i], entries[i + draw(entries[i:distinct], greatest, rng)])
    if distinct:
        for i in range(len(archive.drawn)):
            archive.drawn[i] = draw(entries[: archive.cursor.filled], greatest, rng)


@kernel(inline=True)
def _swap(a: Any, b: Any) -> None:
    a.program, b.program = b.program, a.program
    a.utility, b.utility = b.utility, a.utility


@kernel(inline=True)
def greatest_utility(entries: np.ndarray) -> float:
    """That of some `entries`, or 0 if there are none."""
    greatest = 0.0
    for entry in entries:
        greatest = max(greatest, entry.utility)
    return greatest


@kernel(inline=True)
def draw(entries: np.ndarray, greatest: float, rng: Rng) -> int:
    """An index of `entries`, in proportion to utility, by rejection under the `greatest`."""
    while True:
        i = below(rng, len(entries))
        if uniform(rng) * greatest <= entries[i].utility:
            return i
