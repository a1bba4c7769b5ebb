"""One discrete tree, repaired test by test and then shrunk, by putting decision lists in it."""

import math
from typing import Any, NamedTuple

import numpy as np

from bpnumba.guided_discrete.backpropagation import Path, descend, fill_hole
from bpnumba.guided_discrete.decision_lists import NOT_FOUND, ListLimits, learn
from bpnumba.guided_discrete.library import Library, list_nodes, plane, recompute
from bpnumba.guided_discrete.tuning import Tuning
from bpnumba.kernels.jit import ONE, ONES, counters, kernel, lowest_bit, popcount
from bpnumba.kernels.records import record
from bpnumba.kernels.rng import Rng, below, uniform

MAX_SIZE = 5000  # nodes of a tree
GARBAGE = 1024  # entries of earlier trees that may stay in the library

STATE = counters(
    "root",
    "best",
    "best_errors",
    "enumerated",  # the library's first entries, which are sorted by size
    "permanent",  # those and the decomposition's; the trees' entries follow
    "least_solution",  # its size, since the restart
    "failures",  # moves since the active tests last passed
    "age",  # moves since the restart
    "age_at_progress",
    "moves",  # of the whole run
    "nodes",  # summed over those moves
)


class Climb(NamedTuple):
    """A local search in progress."""

    spec: np.ndarray  # of the root, on all tests
    active: np.ndarray  # [word]: the tests that a move must get right
    failing: np.ndarray  # [word]
    state: Any  # a record of STATE


def new_climb(spec: np.ndarray) -> Climb:
    """A local search for a tree that fits `spec`, from the first variable."""
    words = spec.shape[1]
    climb = Climb(spec, np.zeros(words, np.uint64), np.zeros(words, np.uint64), record(STATE))
    climb.state.best_errors = np.iinfo(np.int64).max
    climb.state.least_solution = MAX_SIZE
    return climb


@kernel
def climb_on(
    library: Library, path: Path, climb: Climb, tuning: Tuning, work: int, rng: Rng
) -> int:
    """Make moves of a `climb` in a `library` for about this much `work`; return how much it was.

    `path` is workspace, `tuning` shapes the moves and `rng` draws them.
    """
    state = climb.state
    path.meter.work = 0
    while path.meter.work < work:
        size = library.sizes[state.root]
        errors, active_pass = _mark_failing(library, climb)
        if (errors, size) < (state.best_errors, library.sizes[state.best]):
            state.best = state.root
            state.best_errors = errors
        if errors == 0 or not tuning.one_by_one:
            climb.active.fill(ONES)
        elif active_pass:
            _activate(climb, below(rng, errors))
        if active_pass:
            state.failures = 0
            if errors or size < state.least_solution:
                state.least_solution = MAX_SIZE if errors else size
                state.age_at_progress = state.age
        patience = tuning.patience_failing if errors else tuning.patience_solved
        if state.age - state.age_at_progress > max(patience * size, state.age_at_progress):
            _restart(climb)
            continue
        in_use = size + library.sizes[state.best]
        if library.fill.entries > state.permanent + GARBAGE + 2 * in_use:
            _collect_garbage(library, path, climb)
        _move(library, path, climb, tuning, rng)
    return int(path.meter.work)


@kernel(inline=True)
def _restart(climb: Climb) -> None:
    state = climb.state
    state.root = 0
    state.age = 0
    state.age_at_progress = 0
    state.failures = 0
    state.least_solution = MAX_SIZE
    climb.active.fill(0)


@kernel(inline=True)
def _mark_failing(library: Library, climb: Climb) -> tuple[int, bool]:
    """Mark the tests that the tree fails; return their number, and whether the active all pass."""
    errors = 0
    active_pass = True
    for w in range(len(climb.active)):
        climb.failing[w] = 0
        for value in range(len(climb.spec)):
            row, flip = plane(library, value, w)
            climb.failing[w] |= (row[climb.state.root] ^ flip) & climb.spec[value, w]
        errors += popcount(climb.failing[w])
        if climb.failing[w] & climb.active[w]:
            active_pass = False
    return errors, active_pass


@kernel(inline=True)
def _activate(climb: Climb, rank: int) -> None:
    """Make the failing test of this rank active."""
    for w, word in enumerate(climb.failing):
        if rank < popcount(word):
            for _ in range(rank):
                word &= word - ONE
            climb.active[w] |= ONE << np.uint64(lowest_bit(word))
            return
        rank -= popcount(word)


@kernel
def _move(library: Library, path: Path, climb: Climb, tuning: Tuning, rng: Rng) -> None:
    """Replace a random node by a list that gets every active test right, if one is found."""
    state = climb.state
    for value in range(len(climb.spec)):
        for w in range(len(climb.active)):
            path.spec[value, w] = climb.spec[value, w] & climb.active[w]
    size = library.sizes[state.root]
    # Most nodes are small, and have little to give: so stop short of them, at a random scale.
    node, depth = descend(library, path, state.root, below(rng, size), size ** uniform(rng))
    slack = int(-tuning.temperature * math.log(uniform(rng)))
    slack += tuning.slack_per_failure * state.failures
    room = library.sizes[node] + min(slack, MAX_SIZE - size)
    candidates = _gather_candidates(library, path, climb, tuning, room, rng)
    limits = ListLimits(room, tuning.steps, tuning.random_start)
    end, entry = learn(library, path, candidates, depth, limits, rng)
    if entry != NOT_FOUND and (entry != node or end != depth):
        state.root = fill_hole(library, path, end, entry)
    path.meter.work += 100 + 5 * size + 2 * path.spec.size
    state.failures += 1
    state.age += 1
    state.moves += 1
    state.nodes += size


@kernel(inline=True)
def _gather_candidates(
    library: Library, path: Path, climb: Climb, tuning: Tuning, room: int, rng: Rng
) -> int:
    """List some of the smallest programs, the tree's own and the decomposition's; count them."""
    state = climb.state
    reach = int(min(state.enumerated, tuning.reach / uniform(rng)))
    reach = int(np.searchsorted(library.sizes[:reach], room + 1))
    for entry in range(reach):
        path.candidates[entry] = entry
    count = reach
    if tuning.own_columns:
        own = path.survivors
        for i in range(list_nodes(library, state.root, own)):
            path.candidates[count] = own[i]
            count += own[i] >= reach  # without a branch, which could not be predicted
    for entry in range(state.enumerated, state.permanent):
        path.candidates[count] = entry
        count += 1
    return count


@kernel
def _collect_garbage(library: Library, path: Path, climb: Climb) -> None:
    """Drop the entries of earlier trees."""
    state = climb.state
    places = path.candidates
    nodes = path.survivors
    for entry in range(state.permanent, library.fill.entries):
        places[entry] = 0
    for root in (state.root, state.best):
        for i in range(list_nodes(library, root, nodes)):
            places[nodes[i]] = nodes[i]
    recompute(library, state.permanent, places)
    state.root = places[state.root]
    state.best = places[state.best]
