"""What one round knows of a scope: a sample of its rows, and the archive enumerated on them."""

from typing import NamedTuple

import numpy as np

from bpnumba.synthesis.engine.archive import Archive
from bpnumba.synthesis.engine.lifting import Loop
from bpnumba.synthesis.engine.scopes import Scope, walks
from bpnumba.synthesis.language.kinds import (
    BOOL,
    CHAR,
    FLOAT,
    INT,
    TEXT,
    Kind,
    is_sequence,
    item_of,
    list_of,
    scalar_of,
)

NARROW = 32  # rows on which enumeration goes deep
WIDE = 256  # rows on which models see the rare cases
SMALL_FIRST = 0.2  # a narrow sample comes mostly from this share of the rows, the smallest
LOOP_SHARE = 2  # of the work for the archive itself
LEAST_LOOP_WORK = 600_000
TURN_WORK = 1000  # below this much work for each turn, a loop finds nothing
MOST_TURNS = 60_000


class Sampling(NamedTuple):
    """How a round picks its rows."""

    width: int
    rng: np.random.Generator
    hard: list[int]  # rows on which earlier proposals failed, oldest first


def kinds_for(scope: Scope, goal: Kind) -> frozenset[Kind]:
    """The types worth enumerating in `scope`, for a value of the type `goal`."""
    kinds = {INT, BOOL, list_of(INT)}
    for kind in [goal, *(leaf.kind for leaf in scope.leaves)]:
        kinds.add(kind)
        while is_sequence(kind):
            kind = item_of(kind)
            kinds.add(kind)
    if CHAR in kinds:
        kinds.add(TEXT)
    if any(scalar_of(leaf.kind) == CHAR for leaf in scope.leaves):
        kinds.add(list_of(TEXT))
    if FLOAT in kinds:
        kinds.add(list_of(FLOAT))
    return frozenset(kinds)


def _sample(scope: Scope, target: np.ndarray, sampling: Sampling) -> np.ndarray:
    """Rows to enumerate on. The first ones are those most likely to refute a candidate."""
    count = scope.rows.count
    keys = sampling.rng.exponential(size=count)
    _, classes, sizes = np.unique(target, return_inverse=True, return_counts=True)
    keys *= np.sqrt(sizes[classes])  # so that rare outputs stay, and common ones do not crowd
    if sampling.width == NARROW and count > NARROW:
        ranks = np.argsort(scope.smallest_first)
        keys *= np.exp(np.maximum(ranks / (SMALL_FIRST * count), 1))
    hard = sampling.hard[-sampling.width // 2 :]
    keys[hard] = 0
    chosen = np.argsort(keys, kind="stable")[: sampling.width]
    scope.heap.charge(200 * count, calls=40)
    return chosen[np.argsort(sizes[classes][chosen] * sampling.rng.random(len(chosen)) ** 0.5)]


class Workspace:
    """An archive of the types `kinds`, made with `work` on a `sampling` of a `scope`'s rows.

    The sample suits `target`. Loops are among the leaves if `lifting` is on.
    """

    def __init__(
        self,
        scope: Scope,
        kinds: frozenset[Kind],
        target: np.ndarray,
        sampling: Sampling,
        work: float,
        lifting: bool,
    ) -> None:
        self.kinds = kinds
        self.work = work
        self.sample = _sample(scope, target, sampling)
        self.scope = scope.take(self.sample)
        self.walks = list(walks(self.scope))
        self.loops: list[Loop] = []
        leaves = self.scope.seeds(kinds)
        total = sum(walk.weight for walk in self.walks)
        for walk in self.walks:
            share = LOOP_SHARE * work * walk.weight / max(total, 1) / (1 + scope.depth)
            turns = scope.heap.lengths(self.scope.rows.evaluate(walk.sequence)).sum()
            # A weak loop finds nothing, so the less likely ones wait for a later round.
            needed = LEAST_LOOP_WORK / walk.weight + TURN_WORK * turns
            if lifting and 1 < turns < MOST_TURNS and share > needed:
                self.loops.append(Loop(self.scope, walk, kinds | {walk.sequence.kind}, share))
                leaves.extend(self.loops[-1].lifts())
        self.archive = Archive(scope.heap, leaves, kinds, work)
