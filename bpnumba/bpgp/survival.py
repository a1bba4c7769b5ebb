"""The individuals of a run, and who among them survives to breed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.node_store import NO_PROGRAM
from bpnumba.bpgp.nsga2 import (
    CROWDING,
    FIRST_OBJECTIVE,
    RANK,
    WORST,
    Ranking,
    crowd,
    new_ranking,
    rank,
)
from bpnumba.bpgp.objectives import INDIVIDUAL, OBJECTIVES
from bpnumba.bpgp.settings import SPARSITIES, TreeSettings
from bpnumba.kernels.containers import empty_slots, first_with, precedes, slots_for, sort
from bpnumba.kernels.jit import copy, kernel


class Population(NamedTuple):
    """The parents and their children."""

    individuals: np.ndarray
    parents: np.ndarray  # indices of individuals: the first half of `order`
    children: np.ndarray  # the second half
    order: np.ndarray
    fitness: np.ndarray  # [parent]: what tournaments compare
    ranking: Ranking
    # Orders of merit, as rows of the keys.
    among_twins: np.ndarray
    for_survival: np.ndarray
    for_breeding: np.ndarray  # one or two; a parent's fitness is its best place in any
    elitism: bool
    demote_twins: bool
    # Workspace.
    places: np.ndarray  # [individual]
    behaviors: np.ndarray
    slots: np.ndarray


def new_population(settings: TreeSettings) -> Population:
    """An empty population with these `settings`."""
    size = settings.population
    used = list(settings.objective_functions)
    # An objective that a configuration lacks stays zero, and so breaks no tie.
    names = list(dict.fromkeys([*OBJECTIVES, *used]))
    others = names[len(OBJECTIVES) :]

    def rows(objectives: Iterable[str]) -> list[int]:
        return [FIRST_OBJECTIVE + names.index(name) for name in objectives]

    crowded = [RANK, CROWDING, *rows([*"ecf", *others])]
    by_error = [*rows([*"fec", *others]), RANK, CROWDING]
    for_breeding = {"crowded": [crowded], "error": [by_error], "either": [crowded, by_error]}
    individuals = np.zeros(2 * size, INDIVIDUAL)
    individuals["program"] = NO_PROGRAM
    order = np.arange(2 * size)
    sparsity = SPARSITIES.index(settings.sparsity)
    return Population(
        individuals=individuals,
        parents=order[:size],
        children=order[size:],
        order=order,
        fitness=np.zeros(size),
        ranking=new_ranking(rows(used), FIRST_OBJECTIVE + len(names), 2 * size, sparsity),
        among_twins=np.array(rows([*"ec", *others])),
        for_survival=np.array([RANK, CROWDING, *rows(names)]),
        for_breeding=np.array(for_breeding[settings.parents]),
        elitism=settings.elitism,
        demote_twins=settings.demote_twins,
        places=np.empty(2 * size),
        behaviors=np.empty(2 * size, np.uint64),
        slots=slots_for(2 * size),
    )


@kernel
def survive(population: Population, has_parents: bool) -> None:
    """Choose the next parents of a `population` by their keys.

    The first generation is one that `has_parents` is false of.
    """
    parents = population.parents
    children = population.children
    ranking = population.ranking
    keys = ranking.keys
    contestants = population.order
    if not (has_parents and population.elitism):
        for i in range(len(parents)):
            parents[i], children[i] = children[i], parents[i]
        contestants = parents

    unique = _demote_twins(population, contestants) if population.demote_twins else len(contestants)
    if len(ranking.objectives) > 1:
        rank(ranking, contestants[:unique])
        crowd(ranking, contestants[:unique], len(parents))
    else:
        for i in contestants[:unique]:
            keys[RANK, i] = keys[ranking.objectives[0], i]
    for i in contestants[unique:]:
        keys[RANK, i] = WORST
        keys[CROWDING, i] = 0
    if len(contestants) > len(parents):
        sort(contestants, keys, population.for_survival, ranking.sorter)


@kernel
def rescue(population: Population, chosen: np.ndarray) -> None:
    """Let the `chosen` individuals survive, in place of the last of the `population`'s others."""
    order = population.order
    spare = population.ranking.sorter.spare
    marks = population.places
    for i in order:
        marks[i] = False
    for i in chosen:
        marks[i] = True
    placed = 0
    for wanted in (True, False):
        for i in order:
            if marks[i] == wanted:
                spare[placed] = i
                placed += 1
    copy(order, spare)


@kernel
def give_fitness(population: Population) -> None:
    """Put the parents of a `population` in order, and set what tournaments compare."""
    if len(population.ranking.objectives) > 1:
        _rank_by_best_place(population)
    for i, parent in enumerate(population.parents):
        population.fitness[i] = population.ranking.keys[RANK, parent]


@kernel(inline=True)
def _rank_by_best_place(population: Population) -> None:
    parents = population.parents
    keys = population.ranking.keys
    places = population.places
    for i in range(len(places)):
        places[i] = np.inf
    for k in range(len(population.for_breeding)):
        by = population.for_breeding[k]
        sort(parents, keys, by, population.ranking.sorter)
        place = 0
        for n, i in enumerate(parents):
            if precedes(keys, by, parents[place], i):
                place = n
            places[i] = min(places[i], place)
    copy(keys[RANK], places)


@kernel(inline=True)
def _demote_twins(population: Population, contestants: np.ndarray) -> int:
    """Of those with equal outputs, move all but the best and newest to the end. Counts the rest."""
    table = population.slots[: empty_slots(population.slots, len(contestants))]
    keys = population.ranking.keys
    unique = 0
    for n, i in enumerate(contestants):
        population.behaviors[unique] = population.individuals[i].behavior
        first = first_with(table, population.behaviors, unique)
        if first == unique or not precedes(keys, population.among_twins, contestants[first], i):
            contestants[n] = contestants[first]
            contestants[first] = i
        unique += first == unique
    return unique
