"""Learning a decision list over the library: steps, each in the hole of the last, and an entry.

A specification's load is the information in it: the sum over the tests of log(values / allowed
values). A good step leaves its hole a lighter load.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.backpropagation import (
    Path,
    Step,
    fitting,
    growth,
    pass_down,
    take_step,
    with_entry,
)
from bpnumba.guided_discrete.library import Library, plane
from bpnumba.instructions import arity_of
from bpnumba.kernels.jit import copy, kernel, popcount, wide
from bpnumba.kernels.rng import Rng, below, uniform

NOT_FOUND = -1  # in place of an entry
LIST_WORK = 20_000_000  # a list is given up past this, as large algebras could overrun the clock
STEP_WORK = LIST_WORK // 4
LEAST_GAIN = 1e-4  # of load for each node: any less is rounding
JITTER = 3  # a step's gain is cut at random by up to one part in this many


class ListLimits(NamedTuple):
    """What a list may be."""

    nodes: int
    steps: int
    random_start: bool  # whether its first step is drawn without regard to its gain


@kernel(inline=True)
def _count_forbidden(spec: np.ndarray, levels: np.ndarray) -> None:
    """Make `levels[n]` the tests on which more than n values are forbidden."""
    for w in range(spec.shape[1]):
        for value in range(len(spec)):
            carried = spec[value, w]
            for n in range(value):
                before = levels[n, w]
                levels[n, w] = before | carried
                carried &= before
            levels[value, w] = carried


@kernel(inline=True)
def _load(path: Path) -> float:
    """Of the path's specification; infinite if some test allows no value."""
    levels = path.levels[0]
    _count_forbidden(path.spec, levels)
    load = 0.0
    for w in range(levels.shape[1]):
        if levels[-1, w]:
            return np.inf
        for n in range(len(levels) - 1):
            load += path.information[n] * popcount(levels[n, w])
    return load


@kernel
def weigh(library: Library, path: Path, candidates: int, view: int, rng: Rng) -> tuple[Step, int]:
    """Find which of a `path`'s first `candidates` leave the hole of a `view` a value on every test.

    They become the survivors, with the loads that they leave. Returns the step that lacks only
    such an entry, and their number. A third argument is drawn by `rng`, small ones oftenest.
    """
    values = library.algebra.values
    shape = path.views[view]
    arity = arity_of(shape.token)
    third = 0
    if arity == 3:
        third = wide(path.candidates[int(candidates ** uniform(rng)) - 1])
    if arity == 1:  # the entry is never read, so one stands for all
        candidates = 1
    step = Step(shape.token, shape.hole, shape.side, 0, third)
    for value in range(values):
        pass_down(library, path, step, value)
        _count_forbidden(path.passed, path.levels[value])
    for value in range(values):  # the entry must not have a value that forbids the hole all
        copy(path.passed[value], path.levels[value, values - 1])
    left = fitting(library, path, candidates, path.passed)
    if left:
        _sum_loads(library, path, left)
    return step, left


@kernel(inline=True)
def _sum_loads(library: Library, path: Path, survivors: int) -> None:
    values = library.algebra.values
    for i in range(survivors):
        path.loads[i] = 0
    for value in range(values):
        for w in range(path.levels.shape[2]):
            row, flip = plane(library, value, w)
            for n in range(values - 1):
                tests = path.levels[value, n, w]
                information = path.information[n]
                if tests:
                    for i in range(survivors):
                        hits = popcount((row[path.survivors[i]] ^ flip) & tests)
                        path.loads[i] += information * np.float32(hits)
                    path.meter.work += 5 + survivors // 2


@kernel
def _next_step(
    library: Library, path: Path, candidates: int, load: float, at_random: bool, rng: Rng
) -> tuple[Step, float]:
    """The step that sheds most load for its size, or any, and the load that it leaves.

    Its entry is NOT_FOUND if there is none.
    """
    best = Step(0, 0, 0, NOT_FOUND, 0)
    best_rate = LEAST_GAIN
    remaining = load
    first_view = below(rng, len(path.views))
    end = path.meter.work + STEP_WORK
    for turn in range(len(path.views)):
        view = (first_view + turn) % len(path.views)
        shape, left = weigh(library, path, candidates, view, rng)
        if at_random and left:
            i = int((left + 0.999) ** uniform(rng)) - 1  # small entries oftenest
            return with_entry(shape, path.survivors[i]), path.loads[i]
        for i in range(left):
            step = with_entry(shape, path.survivors[i])
            gain = load - path.loads[i]
            cost = growth(library, step) + 1
            if gain > best_rate * cost:  # only then is a random number worth drawing
                gain *= 1 - uniform(rng) / JITTER
                if gain > best_rate * cost:
                    best = step
                    best_rate = gain / cost
                    remaining = path.loads[i]
        path.meter.work += left
        if path.meter.work > end:
            break
    return best, remaining


@kernel(inline=True)
def _drop_larger(library: Library, path: Path, candidates: int, room: int) -> int:
    kept = 0
    for i in range(candidates):  # without a branch, which could not be predicted
        entry = path.candidates[i]
        path.candidates[kept] = entry
        kept += library.sizes[entry] <= room
    path.meter.work += 30 + candidates
    return kept


@kernel(inline=True)
def _smallest_fit(library: Library, path: Path, candidates: int, room: int, rng: Rng) -> int:
    """A random one of the smallest candidates that fit the hole, or NOT_FOUND."""
    found = NOT_FOUND
    least = room
    ties = 0
    for i in range(fitting(library, path, candidates, path.spec)):
        size = library.sizes[path.survivors[i]]
        if size <= least:
            ties = ties + 1 if size == least else 1
            least = size
            if below(rng, ties) == 0:
                found = wide(path.survivors[i])
    return found


@kernel
def learn(
    library: Library, path: Path, candidates: int, depth: int, limits: ListLimits, rng: Rng
) -> tuple[int, int]:
    """Extend a `path` below `depth`, within `limits`, by steps over its first `candidates`.

    Returns the depth and the `library`'s entry that end the smallest list, or NOT_FOUND for it.
    """
    end = path.meter.work + LIST_WORK
    found_depth = depth
    found_entry = NOT_FOUND
    load = _load(path)
    if load == np.inf:
        return found_depth, found_entry
    room = limits.nodes
    for taken in range(limits.steps + 1):
        candidates = _drop_larger(library, path, candidates, room)
        at_random = limits.random_start and taken == 0
        if not at_random:
            entry = _smallest_fit(library, path, candidates, room, rng)
            if entry != NOT_FOUND:
                found_depth = depth
                found_entry = entry
                room = library.sizes[entry] - 1  # a longer list must be a smaller one
        if room < 2 or taken == limits.steps or candidates == 0 or path.meter.work > end:
            break
        step, load = _next_step(library, path, candidates, load, at_random, rng)
        if step.entry == NOT_FOUND:
            break
        take_step(library, path, depth, step)
        room -= growth(library, step)
        depth += 1
    return found_depth, found_entry
