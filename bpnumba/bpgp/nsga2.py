"""NSGA-II (Deb et al. 2002): fronts and sparsity, as keys to sort individuals by.

`keys[row, individual]` holds the objectives, then RANK and CROWDING. Lower is better in every row.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.objectives import OBJECTIVES
from bpnumba.kernels.containers import sort
from bpnumba.kernels.jit import kernel

RANK, CROWDING = len(OBJECTIVES), len(OBJECTIVES) + 1
WORST = 1e300  # stands for NaN and infinity, so that keys can be compared and subtracted
NO_SPARSITY, TIED_ENDS, TWO_ENDS = range(3)


class Ranking(NamedTuple):
    keys: np.ndarray
    objectives: np.ndarray  # the rows in use
    sparsity: int  # who counts as the end of a front
    # Workspace.
    placed: np.ndarray  # the keys of those who have been given a front, in that order
    beaten: np.ndarray
    items: np.ndarray
    spare: np.ndarray


def new_ranking(objectives: list[int], individuals: int, sparsity: int) -> Ranking:
    keys, placed = np.zeros((2, CROWDING + 1, individuals))
    beaten, items, spare = np.zeros((3, individuals), np.int64)
    return Ranking(keys, np.array(objectives), sparsity, placed, beaten, items, spare)


@kernel
def rank(ranking: Ranking, contestants: np.ndarray) -> None:
    """Set RANK to the number of each one's front, from 0. Reorders the contestants."""
    keys, placed, beaten = ranking.keys, ranking.placed, ranking.beaten
    for k in ranking.objectives:
        for i in contestants:
            keys[k, i] = max(keys[k, i], -WORST) if keys[k, i] < WORST else WORST
    # In this order, only earlier contestants can dominate, and equal ones are neighbours.
    sort(contestants, keys, ranking.objectives, ranking.spare)
    fronts = placed[RANK].view(np.int64)
    for n, i in enumerate(contestants):
        for j in range(n):
            beaten[j] = fronts[j] + 1
        equal = n > 0
        for k in ranking.objectives:
            own = placed[k, n] = keys[k, i]
            equal = equal and placed[k, n - 1] == own
            earlier = placed[k]
            for j in range(n):
                beaten[j] = beaten[j] if earlier[j] <= own else 0
        front = 0
        for j in range(n):
            front = max(front, beaten[j])
        keys[RANK, i] = fronts[n] = fronts[n - 1] if equal else front


@kernel
def crowd(ranking: Ranking, contestants: np.ndarray, wanted: int) -> None:
    """Set CROWDING to minus the sparsity, in as many fronts as hold `wanted` contestants."""
    keys, done, front = ranking.keys, 0, 0
    for i in contestants:
        keys[CROWDING, i] = 0
    while ranking.sparsity != NO_SPARSITY and done < min(wanted, len(contestants)):
        size = 0
        for i in contestants:
            ranking.items[size] = i
            size += keys[RANK, i] == front
        members = ranking.items[:size]
        for k in range(len(ranking.objectives)):
            sort(members, keys, ranking.objectives[k : k + 1], ranking.spare)
            values = keys[ranking.objectives[k]]
            for n, i in enumerate(members):
                gap = values[members[min(n + 1, size - 1)]] - values[members[max(n - 1, 0)]]
                if ranking.sparsity == TIED_ENDS:
                    is_end = values[i] == values[members[0]]
                else:
                    is_end = n == 0 or n == size - 1
                keys[CROWDING, i] -= np.inf if is_end else gap
        done, front = done + size, front + 1
