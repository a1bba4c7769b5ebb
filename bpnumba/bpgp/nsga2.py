"""NSGA-II (Deb et al. 2002): fronts and sparsity, as keys to sort individuals by.

`keys[row, individual]` holds RANK, CROWDING and then the objectives. Lower is better in every row.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.kernels.containers import Sorter, new_sorter, sort
from bpnumba.kernels.jit import aligned, kernel
from bpnumba.kernels.vectors import WIDTH, least, load, padded, spread, where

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
    fronts: np.ndarray  # for each of them, minus the front of those whom it dominates
    items: np.ndarray
    sorter: Sorter


def new_ranking(objectives: list[int], rows: int, individuals: int, sparsity: int) -> Ranking:
    """A ranking of so many `individuals`, by those of its `rows` that are `objectives`."""
    return Ranking(
        keys=np.zeros((rows, individuals)),
        objectives=np.array(objectives),
        sparsity=sparsity,
        placed=aligned((len(objectives), padded(individuals))),
        fronts=aligned((padded(individuals),)),
        items=np.zeros(individuals, np.int64),
        sorter=new_sorter(individuals),
    )


@kernel
def rank(ranking: Ranking, contestants: np.ndarray) -> None:
    """Set RANK to the number of each one's front, from 0. Reorders the `contestants`."""
    keys = ranking.keys
    placed = ranking.placed
    fronts = ranking.fronts
    # In this order, only earlier contestants can dominate, and equal ones are neighbours.
    sort(contestants, keys, ranking.objectives, ranking.sorter)
    for n in range(len(fronts)):
        fronts[n] = 0
    for n, i in enumerate(contestants):
        for k, row in enumerate(ranking.objectives):
            placed[k, n] = keys[row, i]
    for n, i in enumerate(contestants):
        equal = n > 0
        for k in range(len(placed)):
            equal &= placed[k, n - 1] == placed[k, n]
        deepest = spread(0.0)
        for j in range(0, n, WIDTH):
            front = load(fronts, j)
            for k in range(1, len(placed)):
                front = where(load(placed[k], j) <= placed[k, n], front, spread(0.0))
            deepest = where(front < deepest, front, deepest)
        keys[RANK, i] = keys[RANK, contestants[n - 1]] if equal else 0 - least(deepest)
        fronts[n] = -keys[RANK, i] - 1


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
            sort(members, keys, ranking.objectives[k : k + 1], ranking.sorter)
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
