"""The move of BPGPX: learn a decision list over the pool, and plant it at a node of a tree.

A specification [value, word] marks the tests on which a node must not have each value. A step is an
instruction with a hole: one argument left open, and entries of the pool as the others. The path
from the root to a node is a list of steps, and so is the model that takes the node's place.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.library import Pool, join, join_work
from bpnumba.instructions import Instruction
from bpnumba.kernels.containers import sift
from bpnumba.kernels.jit import ONES, ZERO, copy, kernel, popcount, wide
from bpnumba.kernels.rng import Rng, below, uniform

LIST_WORK = 20_000_000  # a list is given up past this, as large algebras could overrun the clock
Step = tuple[int, int, int, int, int]  # token; positions of the hole and of `entry`; entry; third


class Learner(NamedTuple):
    """The learner's tables, and the arrays that it works in."""

    views: np.ndarray  # [view, the first three parts of a step]
    weights: np.ndarray  # [n]: the information in forbidding one more value where n are forbidden
    spec: np.ndarray
    passed: np.ndarray  # what `pass_down` makes of `spec`
    levels: np.ndarray  # [value of the entry, n, word]: tests with over n values forbidden
    steps: np.ndarray
    candidates: np.ndarray  # the entries that this move may use
    survivors: np.ndarray
    loads: np.ndarray  # [survivor]: the information that the hole would still have to supply
    work: np.ndarray  # one element


def new_learner(pool: Pool, instructions: Sequence[Instruction], words: int) -> Learner:
    values, capacity, views = pool.algebra.values, 2 * len(pool.sizes), {}
    for each in instructions:
        for order in permutations(range(each.arity)):  # a symmetric table needs only one view
            table = np.asarray(each.table).transpose(order).tobytes()
            views[table] = (each.token, *order, 1)[:3]
    return Learner(
        np.array(list(views.values())),
        np.log1p(1 / np.arange(values - 1, 0, -1)).astype(np.float32),
        np.zeros((values, words), np.uint64),
        np.zeros((values, words), np.uint64),
        np.zeros((values, values, words), np.uint64),
        np.zeros((capacity, 5), np.int64),
        np.zeros(capacity, np.uint32),
        np.zeros(capacity, np.uint32),
        np.zeros(capacity, np.float32),
        np.zeros(1, np.int64),
    )


@kernel(inline=True)
def plane(pool: Pool, value: int, w: int) -> tuple[np.ndarray, np.uint64]:
    """One word of every entry, and what to XOR it with to mark the tests that have `value`."""
    if pool.algebra.values == 2:
        return pool.columns[w], ZERO if value else ONES
    return pool.columns[value * (len(pool.columns) // pool.algebra.values) + w], ZERO


@kernel(inline=True)
def pass_down(pool: Pool, learner: Learner, step: Step, assumed: int) -> None:
    """The specification of a step's hole. If `assumed` is a value, the entry has it throughout."""
    token, hole, side, entry, third = step
    values, arity, table = pool.algebra.values, token & 3, pool.algebra.tables[token >> 2]
    strides = (1, 0, 0) if arity == 1 else (values, 1, 0)
    strides = (values * values, values, 1) if arity == 3 else strides
    for w in range(learner.spec.shape[1]):
        for b in range(values):
            learner.passed[b, w] = 0
        for a in range(max(assumed, 0), values if assumed < 0 else assumed + 1):
            row, flip = plane(pool, a, w)
            tests = row[entry] ^ flip if assumed < 0 else ONES
            for c in range(values if arity == 3 else 1):
                row, flip = plane(pool, c, w)
                both = tests & (row[third] ^ flip) if arity == 3 else tests
                at = a * strides[side] + c * strides[3 - hole - side]
                for b in range(values):
                    learner.passed[b, w] |= both & learner.spec[table[at + b * strides[hole]], w]
    learner.work[0] += 10 + learner.spec.size * values ** (int(assumed < 0) + int(arity == 3)) * 2


@kernel
def take_step(pool: Pool, learner: Learner, depth: int, step: Step) -> None:
    pass_down(pool, learner, step, -1)
    for value in range(len(learner.spec)):
        copy(learner.spec[value], learner.passed[value])
    for i in range(5):
        learner.steps[depth, i] = step[i]


@kernel
def descend(pool: Pool, learner: Learner, root: int, place: int, least: float) -> tuple[int, int]:
    """Push the specification towards a prefix place, but into no subtree under `least` nodes.

    Return the node reached, and its depth.
    """
    node, depth = root, 0
    while place:
        place, hole, arguments = place - 1, 0, pool.nodes[node]
        while place >= pool.sizes[arguments[hole]]:
            place -= pool.sizes[arguments[hole]]
            hole += 1
        if pool.sizes[arguments[hole]] < least:
            break
        side = int(hole == 0)
        entry, third = wide(arguments[side]), wide(arguments[3 - hole - side])
        take_step(pool, learner, depth, (wide(arguments[3]), hole, side, entry, third))
        node, depth = arguments[hole], depth + 1
    return node, depth


@kernel
def plant(pool: Pool, learner: Learner, depth: int, entry: int) -> int:
    """Fill the hole of the first `depth` steps with an entry, and return the new root."""
    for i in range(depth - 1, -1, -1):
        token, hole, side, other, third = learner.steps[i]
        a = entry if hole == 0 else other if side == 0 else third
        b = entry if hole == 1 else other if side == 1 else third
        c = entry if hole == 2 else other if side == 2 else third
        entry = join(pool, token, a, b if token & 3 > 1 else 0, c)
        learner.work[0] += join_work(pool, token & 3)
    return entry


@kernel
def fitting(pool: Pool, learner: Learner, candidates: int, spec: np.ndarray) -> int:
    """Make the candidates that fit a specification the survivors, and count them."""
    source, survivors, left, work = learner.candidates, learner.survivors, candidates, 0
    for w in range(spec.shape[1]):
        for value in range(len(spec)):
            if spec[value, w] and left:
                row, flip = plane(pool, value, w)
                work += left + 5
                left = sift(row, flip, spec[value, w], source[:left], survivors, 0)
                source = survivors
    if not work:
        copy(survivors[:left], source)
    learner.work[0] += 10 + spec.size + work
    return left


@kernel(inline=True)
def _tally(spec: np.ndarray, levels: np.ndarray) -> None:
    for w in range(spec.shape[1]):
        for value in range(len(spec)):
            carried = spec[value, w]
            for n in range(value):
                levels[n, w], carried = levels[n, w] | carried, levels[n, w] & carried
            levels[value, w] = carried


@kernel(inline=True)
def growth(pool: Pool, step: Step) -> int:
    """The nodes that a step adds to a list."""
    token, _, _, entry, third = step
    return int(1 + pool.sizes[entry] * (token & 3 > 1) + pool.sizes[third] * (token & 3 > 2))


@kernel
def weigh(pool: Pool, learner: Learner, candidates: int, view: int, rng: Rng) -> Step:
    """Find the entries that leave a view's hole some value on every test, and their loads.

    Return the view, a third argument (drawn at random, small ones oftenest), and the survivors.
    """
    values, levels, loads = pool.algebra.values, learner.levels, learner.loads
    token, hole, side = learner.views[view]
    third = int(learner.candidates[int(candidates ** uniform(rng)) - 1]) if token & 3 > 2 else 0
    step, candidates = (token, hole, side, 0, third), candidates if token & 3 > 1 else 1
    for value in range(values):
        pass_down(pool, learner, step, value)
        _tally(learner.passed, levels[value])
    for value in range(values):
        copy(learner.passed[value], levels[value, values - 1])
    left = fitting(pool, learner, candidates, learner.passed)
    for i in range(left):
        loads[i] = 0
    for value in range(values if left else 0):
        for w in range(levels.shape[2]):
            row, flip = plane(pool, value, w)
            for n in range(values - 1):
                tests, weight = levels[value, n, w], learner.weights[n]
                if tests:
                    for i in range(left):
                        hits = popcount((row[learner.survivors[i]] ^ flip) & tests)
                        loads[i] += weight * np.float32(hits)
                    learner.work[0] += 5 + left // 2
    return token, hole, side, third, left


@kernel
def _extension(
    pool: Pool, learner: Learner, candidates: int, load: float, blind: bool, rng: Rng
) -> tuple[Step, float]:
    """The step that sheds most load for its size, or any if `blind`, and the load that it leaves.

    Its token is 0 if there is none.
    """
    best, score, remaining = (0, 0, 0, 0, 0), 1e-4, load
    first, end = below(rng, len(learner.views)), learner.work[0] + LIST_WORK // 4
    for turn in range(len(learner.views)):
        view = (first + turn) % len(learner.views)
        token, hole, side, third, left = weigh(pool, learner, candidates, view, rng)
        if blind and left:
            i = int((left + 0.999) ** uniform(rng)) - 1
            return (token, hole, side, wide(learner.survivors[i]), third), learner.loads[i]
        for i in range(left):
            step = token, hole, side, wide(learner.survivors[i]), third
            gain, cost = load - learner.loads[i], growth(pool, step) + 1
            if gain > score * cost and (gain := gain * (1 - uniform(rng) / 3)) > score * cost:
                best, score, remaining = step, gain / cost, learner.loads[i]
        learner.work[0] += left
        if learner.work[0] > end:
            break
    return best, remaining


@kernel
def learn(
    pool: Pool,
    learner: Learner,
    candidates: int,
    depth: int,
    limits: tuple[int, int, bool],
    rng: Rng,
) -> tuple[int, int]:
    """Add steps below `depth` until an entry fits the hole. Return the new depth and the entry.

    The limits: the list's nodes, its steps, and whether the first is blind. No list gives entry -1.
    """
    (room, steps, blind), end = limits, learner.work[0] + LIST_WORK
    found, load, levels = (depth, -1), 0.0, learner.levels[0]
    _tally(learner.spec, levels)
    for w in range(levels.shape[1]):
        if levels[-1, w]:
            return found
        for n in range(len(levels) - 1):
            load += learner.weights[n] * popcount(levels[n, w])
    for taken in range(steps + 1):
        kept = 0
        for i in range(candidates):
            entry = learner.candidates[kept] = learner.candidates[i]
            kept += pool.sizes[entry] <= room
        learner.work[0] += 30 + candidates
        candidates, least, ties = kept, room, 0
        for i in range(0 if blind else fitting(pool, learner, candidates, learner.spec)):
            size = pool.sizes[learner.survivors[i]]
            if size <= least:
                ties, least = ties + 1 if size == least else 1, size
                if below(rng, ties) == 0:
                    found, room = (depth, wide(learner.survivors[i])), size - 1
        if room < 2 or taken == steps or not candidates or learner.work[0] > end:
            break
        step, load = _extension(pool, learner, candidates, load, blind, rng)
        if not step[0]:
            break
        take_step(pool, learner, depth, step)
        room, depth, blind = room - growth(pool, step), depth + 1, False
    return found
