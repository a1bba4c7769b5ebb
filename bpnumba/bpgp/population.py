"""The individuals of a run, and who among them survives to breed."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from bpnumba.bpgp.nsga2 import CROWDING, RANK, WORST, Ranking, crowd, new_ranking, rank
from bpnumba.bpgp.objectives import INDIVIDUAL, OBJECTIVES
from bpnumba.bpgp.settings import SPARSITIES, TreeSettings
from bpnumba.kernels.containers import empty_slots, first_with, precedes, slots_for, sort
from bpnumba.kernels.jit import copy, kernel, switch


def _rows(letters: str) -> list[int]:
    return [list(OBJECTIVES).index(letter) for letter in letters]


# Orders of merit. An objective that a configuration lacks is zero, and so breaks no tie.
AMONG_TWINS = np.array(_rows("ec"))
FOR_SURVIVAL = np.array([RANK, CROWDING, *_rows("fsce")])
CROWDED, BY_ERROR = [RANK, CROWDING, *_rows("ecf")], [*_rows("fec"), RANK, CROWDING]
FOR_BREEDING = {"crowded": [CROWDED], "error": [BY_ERROR], "either": [CROWDED, BY_ERROR]}


class Population(NamedTuple):
    individuals: np.ndarray  # room for the parents and their children
    order: np.ndarray  # indices of the parents, then of the children
    fitness: np.ndarray  # what tournaments compare, for each parent in that order
    ranking: Ranking
    for_breeding: np.ndarray  # orders of merit; a parent's fitness is its best place in any
    elitism: bool
    demote_twins: bool
    # Workspace.
    places: np.ndarray  # [individual]
    behaviors: np.ndarray
    slots: np.ndarray


def new_population(settings: TreeSettings) -> Population:
    room = 2 * settings.population
    individuals = np.zeros(room, INDIVIDUAL)
    individuals["program"] = -1
    return Population(
        individuals=individuals,
        order=np.arange(room),
        fitness=np.zeros(settings.population),
        ranking=new_ranking(_rows(settings.objectives), room, SPARSITIES.index(settings.sparsity)),
        for_breeding=np.array(FOR_BREEDING[settings.parents]),
        elitism=settings.elitism,
        demote_twins=settings.demote_twins,
        places=np.empty(room),
        behaviors=np.empty(room, np.uint64),
        slots=slots_for(room),
    )


def _scorer(formula: Callable[[Any], float]) -> Callable[..., None]:
    objective = numba.njit(formula, error_model="numpy", inline="always")

    def score(values: np.ndarray, individuals: np.ndarray, which: np.ndarray) -> None:
        for i in which:
            values[i] = objective(individuals[i])

    return score


_score = switch([_scorer(formula) for formula in OBJECTIVES.values()])


@kernel
def survive(population: Population, has_parents: bool) -> None:
    """Put the next parents first in `order`, and give them their `fitness`."""
    order, ranking, size = population.order, population.ranking, len(population.fitness)
    keys = ranking.keys
    for k in ranking.objectives:
        _score(k, (keys[k], population.individuals, order[size:]))
    contestants = order
    if not (has_parents and population.elitism):
        for i in range(size):
            order[i], order[size + i] = order[size + i], order[i]
        contestants = order[:size]

    unique = _demote_twins(population, contestants) if population.demote_twins else len(contestants)
    if len(ranking.objectives) > 1:
        rank(ranking, contestants[:unique])
        crowd(ranking, contestants[:unique], size)
    else:
        for i in contestants[:unique]:
            keys[RANK, i] = keys[ranking.objectives[0], i]
    for i in contestants[unique:]:
        keys[RANK, i], keys[CROWDING, i] = WORST, 0
    if len(contestants) > size:
        sort(contestants, keys, FOR_SURVIVAL, ranking.spare)
    if len(ranking.objectives) > 1:
        _rank_by_best_place(population, order[:size])
    for i in range(size):
        population.fitness[i] = keys[RANK, order[i]]


@kernel(inline=True)
def _rank_by_best_place(population: Population, parents: np.ndarray) -> None:
    keys, places = population.ranking.keys, population.places
    places.fill(np.inf)
    for by in population.for_breeding:
        sort(parents, keys, by, population.ranking.spare)
        place = 0
        for n, i in enumerate(parents):
            place = n if precedes(keys, by, parents[place], i) else place
            places[i] = min(places[i], place)
    copy(keys[RANK], places)


@kernel(inline=True)
def _demote_twins(population: Population, contestants: np.ndarray) -> int:
    """Of those with equal outputs, move all but the best and newest to the end. Counts the rest."""
    table = population.slots[: empty_slots(population.slots, len(contestants))]
    keys, unique = population.ranking.keys, 0
    for n, i in enumerate(contestants):
        population.behaviors[unique] = population.individuals[i].behavior
        first = first_with(table, population.behaviors, unique)
        if first == unique or not precedes(keys, AMONG_TWINS, contestants[first], i):
            contestants[n], contestants[first] = contestants[first], i
        unique += first == unique
    return unique
