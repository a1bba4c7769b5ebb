"""One discrete tree, repaired test by test and then shrunk, by planting decision lists in it."""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.guided_discrete.decision_lists import Learner, descend, learn, plane, plant
from bpnumba.guided_discrete.library import Pool, list_nodes, recompute
from bpnumba.kernels.jit import ONE, ONES, counters, kernel, lowest_bit, popcount
from bpnumba.kernels.rng import Rng, below, uniform

MAX_SIZE = 5000  # nodes of a tree


class Parts(NamedTuple):
    """What the search is made of; runs/discrete.py takes each away to measure it."""

    archive: int = 1 << 17  # the most entries
    reach: float = 8.0  # a move sees the first reach / u of them, for u uniform in (0, 1]
    steps: int = 32  # the longest list
    blind: bool = True  # whether a list starts with a random step
    heat: float = 3.0  # the mean nodes by which a list may outgrow what it replaces
    # Moves without progress, for each node, before a restart: of a tree that fails, and a solution.
    patience: tuple[float, float] = (5.0, 300.0)
    beam: float = 0.5  # the beam's greatest share of the work
    decompose: bool = True
    own_columns: bool = True
    one_by_one: bool = True


STATE = counters(
    *("root", "best", "best_errors"),
    *("archive", "fixed"),  # ends in the pool; the decomposition's entries lie between
    "record",  # the smallest solution since the restart
    "fails",  # moves since the active tests last passed
    *("age", "progress"),  # moves since the restart, and at the last gain
    *("moves", "nodes"),  # of the whole run
)


class Climb(NamedTuple):
    wrong: np.ndarray  # the specification of the root on all tests
    active: np.ndarray  # [word]: the tests that a move must get right
    failing: np.ndarray  # [word]
    state: np.ndarray  # one record


@kernel(inline=True)
def _errors(pool: Pool, climb: Climb, root: int) -> tuple[int, bool]:
    """Mark the tests that a tree fails; return their number, and whether any is active."""
    errors, unmet = 0, False
    for w in range(len(climb.active)):
        climb.failing[w] = 0
        for value in range(len(climb.wrong)):
            row, flip = plane(pool, value, w)
            climb.failing[w] |= (row[root] ^ flip) & climb.wrong[value, w]
        errors += popcount(climb.failing[w])
        unmet |= climb.failing[w] & climb.active[w] != 0
    return errors, unmet


@kernel(inline=True)
def _activate(climb: Climb, rank: int) -> None:
    for w, word in enumerate(climb.failing):
        if 0 <= rank < popcount(word):
            for _ in range(rank):
                word &= word - ONE
            climb.active[w] |= ONE << np.uint64(lowest_bit(word))
        rank -= popcount(climb.failing[w])


@kernel
def _move(pool: Pool, learner: Learner, climb: Climb, parts: Parts, rng: Rng) -> None:
    """Replace a random node by a list that gets every active test right, if one is found."""
    state, candidates = climb.state[0], learner.candidates
    for value in range(len(climb.wrong)):
        for w in range(len(climb.active)):
            learner.spec[value, w] = climb.wrong[value, w] & climb.active[w]
    size = pool.sizes[state.root]
    # Most nodes are small, and have little to give: so stop short of them, at a random scale.
    node, depth = descend(pool, learner, state.root, below(rng, size), size ** uniform(rng))
    slack = 2 * state.fails + int(-parts.heat * math.log(uniform(rng)))
    room = pool.sizes[node] + min(slack, MAX_SIZE - size)
    reach = int(min(state.archive, parts.reach / uniform(rng)))
    count = reach = int(np.searchsorted(pool.sizes[:reach], room + 1))
    for entry in range(reach):
        candidates[entry] = entry
    for i in range(list_nodes(pool, state.root, learner.survivors) if parts.own_columns else 0):
        candidates[count] = learner.survivors[i]
        count += learner.survivors[i] >= reach
    for entry in range(state.archive, state.fixed):
        candidates[count] = entry
        count += 1
    limits = room, parts.steps, parts.blind
    end, entry = learn(pool, learner, count, depth, limits, rng)
    if entry >= 0 and (entry != node or end != depth):
        state.root = plant(pool, learner, end, entry)
    learner.work[0] += 100 + 5 * size + 2 * learner.spec.size
    state.fails, state.age = state.fails + 1, state.age + 1
    state.moves, state.nodes = state.moves + 1, state.nodes + size


@kernel
def _collect(pool: Pool, learner: Learner, climb: Climb) -> None:
    """Drop the entries of earlier trees."""
    state, places = climb.state[0], learner.candidates
    for entry in range(state.fixed, pool.used[0]):
        places[entry] = 0
    for root in (state.root, state.best):
        for i in range(list_nodes(pool, root, learner.survivors)):
            places[learner.survivors[i]] = learner.survivors[i]
    recompute(pool, state.fixed, places)
    state.root, state.best = places[state.root], places[state.best]


@kernel
def climb_on(pool: Pool, learner: Learner, climb: Climb, parts: Parts, rng: Rng, work: int) -> int:
    """Make moves for about this much work, and return how much it was."""
    state = climb.state[0]
    learner.work[0] = 0
    while learner.work[0] < work:
        size = pool.sizes[state.root]
        errors, unmet = _errors(pool, climb, state.root)
        if (errors, size) < (state.best_errors, pool.sizes[state.best]):
            state.best, state.best_errors = state.root, errors
        if errors == 0 or not parts.one_by_one:
            climb.active.fill(ONES)
        elif not unmet:
            _activate(climb, below(rng, errors))
        if not unmet:
            state.fails = 0
            if errors or size < state.record:
                state.record, state.progress = MAX_SIZE if errors else size, state.age
        if state.age - state.progress > max(parts.patience[int(not errors)] * size, state.progress):
            state.root = state.age = state.progress = state.fails = 0
            state.record = MAX_SIZE
            climb.active.fill(0)
            continue
        if pool.used[0] > state.fixed + 1024 + 2 * (size + pool.sizes[state.best]):
            _collect(pool, learner, climb)
        _move(pool, learner, climb, parts, rng)
    return int(learner.work[0])
