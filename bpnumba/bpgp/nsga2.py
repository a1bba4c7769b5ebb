"""NSGA-II (Deb et al. 2002): fronts and sparsity, as keys to sort individuals by.

`keys[row, individual]` holds RANK, CROWDING and then the objectives. Lower is better in every row.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.containers import sort
from bpnumba.kernels.jit import kernel

RANK = 0
CROWDING = 1
FIRST_OBJECTIVE = 2
WORST = 1e300  # stands for NaN and infinity, so that keys can be compared and subtracted

# Who counts as the end of a front.
NO_SPARSITY = 0
TIED_ENDS = 1
TWO_ENDS = 2


class Ranking(NamedTuple):
    """The keys of all individuals."""

    keys: np.ndarray
    objectives: np.ndarray  # the rows in use
    sparsity: int
    # Workspace.
    placed: np.ndarray  # the keys of those who have been given a front, in that order
    fronts: np.ndarray  # their fronts
    beaten: np.ndarray
    items: np.ndarray
    spare: np.ndarray


def new_ranking(objectives: list[int], rows: int, individuals: int, sparsity: int) -> Ranking:
    """A ranking of so many `individuals`, by those of its `rows` that are `objectives`."""
    keys, placed = np.zeros((2, rows, individuals))
    fronts, beaten, items, spare = np.zeros((4, individuals), np.int64)
    return Ranking(keys, np.array(objectives), sparsity, placed, fronts, beaten, items, spare)


@kernel
def rank(ranking: Ranking, contestants: np.ndarray) -> None:
    """Set RANK to the number of each one's front, from 0. Reorders the `contestants`."""
    keys = ranking.keys
    placed = ranking.placed
    fronts = ranking.fronts
    beaten = ranking.beaten
    # In this order, only earlier contestants can dominate, and equal ones are neighbours.
    sort(contestants, keys, ranking.objectives, ranking.spare)
    for n, i in enumerate(contestants):
        for j in range(n):
            beaten[j] = fronts[j] + 1
        equal = n > 0
        for k in ranking.objectives:
            own = keys[k, i]
            earlier = placed[k]
            earlier[n] = own
            equal = equal and earlier[n - 1] == own
            for j in range(n):
                beaten[j] = beaten[j] if earlier[j] <= own else 0
        front = 0
        for j in range(n):
            front = max(front, beaten[j])
        fronts[n] = fronts[n - 1] if equal else front
        keys[RANK, i] = fronts[n]


@kernel(inline=True)
def comparable(value: float) -> float:
    """An objective's `value` as a key."""
    return max(value, -WORST) if value < WORST else WORST


@kernel
def crowd(ranking: Ranking, contestants: np.ndarray, wanted: int) -> None:
    """Set CROWDING to minus the sparsity, in as many fronts as hold `wanted` `contestants`."""
    keys = ranking.keys
    for i in contestants:
        keys[CROWDING, i] = 0
    if ranking.sparsity == NO_SPARSITY:
        return
    done = 0
    front = 0
    while done < min(wanted, len(contestants)):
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
        done += size
        front += 1
