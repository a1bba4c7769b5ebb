"""Whole programs as decision lists, grown many at once: the wide counterpart of a greedy move."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from bpnumba.guided_discrete.backpropagation import (
    OWN_COLUMN,
    STEP,
    Path,
    Step,
    fill_hole,
    fitting,
    growth,
    pass_down,
    store,
    with_entry,
)
from bpnumba.guided_discrete.decision_lists import NOT_FOUND, weigh
from bpnumba.guided_discrete.library import Library
from bpnumba.kernels.jit import copy, counters, kernel
from bpnumba.kernels.records import record
from bpnumba.kernels.rng import Rng, below, fingerprint, mix, random_word

FINISHED = counters("nodes", "used", "slot", "entry")  # a list in the beam, and what closes it
SLOT_WORDS = len(Step._fields) + 2  # of memory, beside the specification


class BeamShape(NamedTuple):
    """How large a beam is."""

    nodes: int  # the most in a program
    width: int  # the lists of each size
    reach: int  # the library's first entries, which lists are built from


class Beam(NamedTuple):
    """Unfinished lists [nodes used, slot]. Of two that hash to one slot, the lighter stays."""

    specs: np.ndarray  # of the hole, flat
    loads: np.ndarray  # infinite in an empty slot
    last_steps: np.ndarray  # of STEP
    parents: np.ndarray  # the slot of the list before that step
    best: Any  # a record of FINISHED: the smallest so far
    reach: int
    salt: np.uint64


def beam_search(
    library: Library, path: Path, spec: np.ndarray, shape: BeamShape, work: int, rng: Rng
) -> Generator[int, None, int]:
    """Search a beam of this `shape` for a program that fits `spec`, using `path` as workspace.

    Yields the work done, about `work` at a time. Returns a root in the `library`, or NOT_FOUND.
    """
    beam = Beam(
        specs=np.zeros((shape.nodes, shape.width, spec.size), np.uint64),
        loads=np.full((shape.nodes, shape.width), np.inf, np.float32),
        last_steps=np.zeros((shape.nodes, shape.width), STEP),
        parents=np.zeros((shape.nodes, shape.width), np.int64),
        best=record(FINISHED),
        reach=shape.reach,
        salt=np.uint64(random_word(rng)),
    )
    beam.best.nodes = shape.nodes + 1
    beam.best.entry = NOT_FOUND
    beam.specs[0, 0] = spec.ravel()
    beam.loads[0, 0] = 0
    yield 10 * beam.loads.size
    index = 0
    while index < beam.loads.size:
        index = _expand(library, path, beam, index, work, rng)
        yield 50_000 + int(path.meter.work)
    return _build_best(library, path, beam)


def _build_best(library: Library, path: Path, beam: Beam) -> int:
    used = int(beam.best.used)
    slot = int(beam.best.slot)
    entry = int(beam.best.entry)
    while used:
        step = Step(*beam.last_steps[used, slot].tolist())
        slot = int(beam.parents[used, slot])
        path.steps[0] = step
        entry = fill_hole(library, path, 1, entry)
        used -= growth(library, step)
    return entry


@kernel
def _expand(library: Library, path: Path, beam: Beam, start: int, work: int, rng: Rng) -> int:
    """Close and extend lists, from a flat index on, for about this much work; return the next."""
    for entry in range(beam.reach):
        path.candidates[entry] = entry
    path.meter.work = 0
    for index in range(start, beam.loads.size):
        used, slot = divmod(index, beam.loads.shape[1])
        if used >= beam.best.nodes - 1:
            break
        if path.meter.work >= work:
            return index
        if beam.loads[used, slot] != np.inf:
            copy(path.spec.reshape(-1), beam.specs[used, slot])
            _close(library, path, beam, used, slot)
            _extend(library, path, beam, used, slot, rng)
    return beam.loads.size


@kernel(inline=True)
def _close(library: Library, path: Path, beam: Beam, used: int, slot: int) -> None:
    best = beam.best
    candidates = np.searchsorted(library.sizes[: beam.reach], best.nodes - used)
    if fitting(library, path, candidates, path.spec):
        best.entry = path.survivors[0]
        best.nodes = used + library.sizes[best.entry]
        best.used = used
        best.slot = slot


@kernel(inline=True)
def _extend(library: Library, path: Path, beam: Beam, used: int, slot: int, rng: Rng) -> None:
    width = beam.loads.shape[1]
    too_large = beam.best.nodes - 1  # for a list that has yet to be closed
    candidates = np.searchsorted(library.sizes[: beam.reach], too_large - used - 1)
    if candidates == 0:
        return
    for view in range(len(path.views)):
        shape, left = weigh(library, path, candidates, view, rng)
        rival = below(rng, width)
        for i in range(left):
            step = with_entry(shape, path.survivors[i])
            size = used + growth(library, step)
            rival = rival + 1 if rival + 1 < width else 0
            # Most lose to any rival, which saves working out their slots.
            if size < too_large and path.loads[i] < beam.loads[size, rival]:
                pass_down(library, path, step, OWN_COLUMN)
                _offer(beam, size, path.passed.reshape(-1), path.loads[i], step, slot)
        path.meter.work += left


@kernel(inline=True)
def _offer(beam: Beam, size: int, spec: np.ndarray, load: float, step: Step, parent: int) -> None:
    slot = mix(fingerprint(spec) ^ beam.salt) % np.uint64(beam.loads.shape[1])
    for smaller in range(size + 1):
        if beam.loads[smaller, slot] == load:  # which betrays a twin that is no larger
            return
    if load < beam.loads[size, slot]:
        beam.loads[size, slot] = load
        copy(beam.specs[size, slot], spec)
        store(step, beam.last_steps[size, slot])
        beam.parents[size, slot] = parent
