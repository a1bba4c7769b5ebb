from itertools import combinations, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bpnumba.experiments import statistics

SAMPLES = st.lists(st.integers(0, 4), min_size=1, max_size=6).map(np.array)
TABLES = st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=2, max_size=4).map(np.array)


@given(TABLES)
def test_few_problems_get_the_p_of_every_permutation(costs):
    ranks = stats.rankdata(costs, axis=1)
    sums = np.array([np.sum(rows, axis=0) for rows in product(*map(permutations, ranks))])
    observed = dict(zip("abc", ranks.sum(axis=0)))
    ranking = statistics.rank(costs, list("abc"))
    assert ranking.friedman_p == pytest.approx(
        np.mean(sums.var(axis=1) >= ranks.sum(axis=0).var() - 1e-9)
    )
    for pair, p in ranking.pairwise_p.items():
        better, worse = pair.split(" vs ")
        gap = observed[worse] - observed[better]
        assert p == pytest.approx(np.mean(np.ptp(sums, axis=1) >= gap))
        assert ranking.differ(better, worse) == (gap / len(costs) > ranking.critical_difference)


def test_two_configurations_get_the_sign_test():
    costs = np.array([[0, 1]] * 30 + [[1, 0]] * 17 + [[1, 1]] * 5)
    ranking = statistics.rank(costs, ["a", "b"])
    assert ranking.friedman_p == pytest.approx(stats.binomtest(30, 47).pvalue)


def test_drawn_permutations_come_near_the_exact_p(monkeypatch):
    costs = np.array([[0, 1, 2], [0, 2, 1], [1, 0, 2], [0, 1, 1], [0, 1, 2], [2, 0, 1]])
    exact = statistics.rank(costs, list("abc"))
    monkeypatch.setattr(statistics, "MOST_ENUMERATED", 0)
    drawn = statistics.rank(costs, list("abc"))
    assert (exact.method, drawn.method) == ("exact", "permutation")
    assert drawn.pairwise_p == pytest.approx(exact.pairwise_p, abs=0.02)


@given(SAMPLES, SAMPLES)
def test_few_runs_get_the_p_of_every_split(first, second):
    def effect(ours, theirs):
        return np.mean([(a < b) + (a == b) / 2 for a in ours for b in theirs])

    pooled = np.append(first, second)
    splits = map(list, combinations(range(len(pooled)), len(first)))
    effects = np.array([effect(pooled[split], np.delete(pooled, split)) for split in splits])
    found = statistics.contrast(first, second)
    assert found.effect == pytest.approx(effect(first, second))
    assert found.p == pytest.approx(np.mean(abs(effects - 0.5) >= abs(found.effect - 0.5) - 1e-9))


def test_many_runs_get_scipys_p():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 9, 30)
    second = rng.integers(2, 10, 40)
    expected = stats.mannwhitneyu(first, second).pvalue
    assert statistics.contrast(first, second).p == pytest.approx(expected)


def test_holms_correction():
    assert statistics.holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert statistics.holm([0.7, 0.8]).tolist() == [1, 1]


@pytest.mark.parametrize("solved", [0, 7, 30])
def test_wilsons_interval(solved):
    expected = stats.binomtest(solved, 30).proportion_ci(method="wilson")
    assert statistics.success_interval(solved, 30) == pytest.approx([100 * x for x in expected])
