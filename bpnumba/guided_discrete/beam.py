"""Whole programs as decision lists, grown many at once: the wide counterpart of a greedy move."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.decision_lists import Learner, fitting, growth, pass_down, plant, weigh
from bpnumba.guided_discrete.library import Pool
from bpnumba.kernels.jit import copy, kernel, wide
from bpnumba.kernels.rng import Rng, below, fingerprint, mix, random_word


class Beam(NamedTuple):
    """Unfinished lists [nodes used, slot]. Of two that hash to one slot, the lighter stays."""

    specs: np.ndarray  # of the hole, flat
    loads: np.ndarray  # infinite in an empty slot
    links: np.ndarray  # the last step, and the slot of the list before it
    best: np.ndarray  # the smallest finished list: its size, nodes used, slot and closing entry
    reach: int  # the entries to build from
    salt: np.uint64


@kernel(inline=True)
def _improves(loads: np.ndarray, load: float) -> bool:
    """Whether a list takes the last of these slots. An equal load betrays a smaller twin."""
    for other in loads:
        if other == load:
            return False
    return bool(load < loads[-1])


@kernel
def _expand(pool: Pool, learner: Learner, beam: Beam, start: int, work: int, rng: Rng) -> int:
    """Close and extend lists, from a flat index on, for about this much work; return the next."""
    width, passed = beam.loads.shape[1], learner.passed.reshape(-1)
    for entry in range(beam.reach):
        learner.candidates[entry] = entry
    learner.work[0] = 0
    for index in range(start, beam.loads.size):
        used, slot = divmod(index, width)
        if used >= beam.best[0] - 1:
            break
        if learner.work[0] >= work:
            return index
        if beam.loads[used, slot] == np.inf:
            continue
        copy(learner.spec.reshape(-1), beam.specs[used, slot])
        sizes = pool.sizes[: beam.reach]
        if fitting(pool, learner, np.searchsorted(sizes, beam.best[0] - used), learner.spec):
            entry = wide(learner.survivors[0])
            beam.best[0], beam.best[1], beam.best[2] = used + sizes[entry], used, slot
            beam.best[3] = entry
        candidates = np.searchsorted(sizes, beam.best[0] - used - 2)
        for view in range(len(learner.views) if candidates else 0):
            token, hole, side, third, left = weigh(pool, learner, candidates, view, rng)
            rival = below(rng, width)
            for i in range(left):
                step = token, hole, side, wide(learner.survivors[i]), third
                size, rival = used + growth(pool, step), rival + 1 if rival + 1 < width else 0
                # Most lose to any rival, which saves working out their slots.
                if size < beam.best[0] - 1 and learner.loads[i] < beam.loads[size, rival]:
                    pass_down(pool, learner, step, -1)
                    home = mix(fingerprint(passed) ^ beam.salt) % np.uint64(width)
                    if _improves(beam.loads[: size + 1, home], learner.loads[i]):
                        beam.loads[size, home], beam.links[size, home, 5] = learner.loads[i], slot
                        copy(beam.specs[size, home], passed)
                        for part in range(5):
                            beam.links[size, home, part] = step[part]
            learner.work[0] += left
    return beam.loads.size


def beam_search(
    pool: Pool, learner: Learner, spec: np.ndarray, limits: tuple[int, ...], rng: Rng
) -> Generator[int, None, int]:
    """Yield the work as it is done, and return the root of a program that fits `spec`, or -1.

    The limits: the program's nodes, the beam's width and reach, and the work between yields.
    """
    room, width, reach, work = limits
    beam = Beam(
        np.zeros((room, width, spec.size), np.uint64),
        np.full((room, width), np.inf, np.float32),
        np.zeros((room, width, 6), np.int64),
        np.array([room + 1, 0, 0, -1]),
        reach,
        np.uint64(random_word(rng)),
    )
    beam.specs[0, 0], beam.loads[0, 0], index = spec.ravel(), 0, 0
    yield 10 * beam.loads.size
    while index < beam.loads.size:
        index = _expand(pool, learner, beam, index, work, rng)
        yield 50_000 + int(learner.work[0])
    _, used, slot, entry = beam.best.tolist()
    while used:
        *step, slot = beam.links[used, slot].tolist()
        learner.steps[0] = step
        used, entry = used - growth(pool, tuple(step)), plant(pool, learner, 1, entry)
    return entry
