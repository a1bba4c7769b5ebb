import math
from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.bpgp.nsga2 import (
    CROWDING,
    FIRST_OBJECTIVE,
    RANK,
    TIED_ENDS,
    TWO_ENDS,
    comparable,
    crowd,
    new_ranking,
    rank,
)
from bpnumba.bpgp.survival import give_fitness, new_population, rescue, survive
from bpnumba.configs import CONFIGS
from bpnumba.kernels.containers import BLOCK, new_sorter, sort, tournament
from bpnumba.kernels.rng import seeded

awkward = st.sampled_from([0.0, 0.25, 0.5, 1.0, math.nan, math.inf, -math.inf])


def ranked(points, sparsity):
    rows = FIRST_OBJECTIVE + len(points[0])
    ranking = new_ranking(list(range(FIRST_OBJECTIVE, rows)), rows, len(points), sparsity)
    ranking.keys[FIRST_OBJECTIVE:] = np.transpose([list(map(comparable, each)) for each in points])
    rank(ranking, np.arange(len(points)))
    crowd(ranking, np.arange(len(points)), len(points))
    return ranking.keys[RANK].tolist(), (-ranking.keys[CROWDING]).tolist()


@given(st.integers(2, 4).flatmap(lambda k: st.lists(st.tuples(*[awkward] * k), min_size=1)))
def test_fronts_match_their_twin_on_ties_and_non_finite_values(points):
    fronts, sparsity = ranked(points, TIED_ENDS)
    assert fronts == naive.fronts(points)
    assert all(value >= 0 for value in sparsity)


def test_sparsity_sums_the_gaps_around_each_point():
    points = [(0, 8, 1), (1, 6, 2), (2, 3, 4), (5, 1, 7), (9, 0, 1)]
    assert ranked(points, TIED_ENDS)[1] == [math.inf, 2 + 5 + 3, 4 + 5 + 5, 7 + 3 + 3, math.inf]
    assert ranked(points, TWO_ENDS)[1] == [math.inf, 10, 14, math.inf, math.inf]


@given(st.integers(0, 2**32), st.sampled_from([0, 1, 7, 40, BLOCK, BLOCK + 1, 3 * BLOCK + 5]))
def test_sort_is_stable(seed, count):
    pairs = np.random.default_rng(seed).choice([-np.inf, 0, 1, 2, np.inf], (count, 2)).tolist()
    items, keys = np.arange(len(pairs)), np.array(pairs, float).reshape(-1, 2).T.copy()
    sort(items, keys, np.array([1, 0]), new_sorter(count))
    assert items.tolist() == sorted(range(len(pairs)), key=lambda i: pairs[i][::-1])


def test_a_tournament_of_two_favours_the_lower():
    rng, fitness = seeded(0), np.array([2.0, 0.0, 1.0])
    wins = np.bincount([tournament(rng, fitness, 2) for _ in range(9000)])
    assert wins == pytest.approx([1000, 5000, 3000], rel=0.1)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(1, 6)), min_size=12, max_size=12))
def test_no_survivor_is_in_a_worse_front_than_one_who_was_dropped(points):
    population = new_population(replace(CONFIGS["GP2"], population=6, demote_twins=False))
    for generation in range(2):
        children = population.order[6:]
        errors, sizes = zip(*points[6 * generation : 6 * generation + 6])
        population.ranking.keys[population.ranking.objectives[:, None], children] = errors, sizes
        survive(population, generation > 0)
    fronts = naive.fronts(
        population.ranking.keys[population.ranking.objectives].T[population.order].tolist()
    )
    assert sorted(population.order) == list(range(12))
    assert max(fronts[:6]) <= min(fronts[6:])


def test_of_twins_only_the_newest_keeps_its_rank():
    population = new_population(replace(CONFIGS["GP1"], population=4))
    population.ranking.keys[FIRST_OBJECTIVE, 4:] = [0.1, 0.5, 0.1, 0.1]
    population.individuals["behavior"][4:] = [7, 8, 7, 7]
    survive(population, False)
    give_fitness(population)
    assert population.order[np.argsort(population.fitness)][:2].tolist() == [7, 5]


@given(st.permutations(range(8)), st.lists(st.integers(0, 7), max_size=4))
def test_the_rescued_survive_and_the_others_keep_their_order(order, chosen):
    population = new_population(replace(CONFIGS["GP2"], population=4))
    population.order[:] = order
    rescue(population, np.array(chosen, np.int64))
    assert population.order.tolist() == sorted(order, key=lambda i: i not in chosen)
