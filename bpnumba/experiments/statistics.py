"""Tests and intervals: across problems, as in section 4.3 of the paper, and within one problem."""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

LEVEL = 0.05
NORMAL_QUANTILE = float(stats.norm.isf(LEVEL / 2))

MANY_PROBLEMS = 20  # with this many that are not full ties, rank sums are taken for normal
MOST_ENUMERATED = 30_000  # outcomes at one step of an exact distribution of rank sums
PERMUTATIONS = 19_999  # drawn where there are too many to enumerate
MOST_EXACT_PAIRS = 800  # of runs, for an exact Mann-Whitney test


@dataclass
class Ranking:
    """Configurations compared on one measure, over the problems where all of them have it."""

    problems: int
    ranks: dict[str, float]  # the best first
    friedman_p: float | None = None  # the tests need two configurations and two problems
    critical_difference: float | None = None  # a greater gap in mean rank is significant
    # By the Wilcoxon-Nemenyi-McDonald-Thompson test, for each pair "better vs worse".
    pairwise_p: dict[str, float] | None = None
    method: str | None = None  # "exact", "permutation" or "asymptotic"

    def differ(self, better: str, worse: str) -> bool:
        """Whether `better` outranks `worse` significantly."""
        return (self.pairwise_p or {}).get(f"{better} vs {worse}", 1.0) <= LEVEL


class _RankTests(NamedTuple):
    friedman_p: float
    critical_gap: float  # between two rank sums
    gap_p: np.ndarray
    method: str


class _Outcomes(NamedTuple):
    """Rank sums that would arise if the configurations were alike."""

    sums: np.ndarray  # [outcome, configuration]
    weights: np.ndarray  # [outcome], in proportion to its chance
    method: str

    def chance(self, happens: np.ndarray) -> float:
        return float(self.weights[happens].sum() / self.weights.sum())


def rank(costs: np.ndarray, labels: list[str]) -> Ranking:
    """Rank the configurations `labels` by `costs` [problem, configuration]; lower is better."""
    problems = len(costs)
    ranks = stats.rankdata(costs, axis=1)
    sums = dict(zip(labels, ranks.sum(axis=0).tolist()))
    mean_ranks = {label: sums[label] / problems for label in sorted(sums, key=sums.__getitem__)}
    if problems < 2 or len(labels) < 2:
        return Ranking(problems, mean_ranks)

    pairs = list(combinations(mean_ranks, 2))
    gaps = np.array([sums[worse] - sums[better] for better, worse in pairs])
    outcomes = _outcomes(ranks)
    tests = _counted_tests(ranks, gaps, outcomes) if outcomes else _asymptotic_tests(ranks, gaps)
    return Ranking(
        problems,
        mean_ranks,
        tests.friedman_p,
        tests.critical_gap / problems,
        dict(zip(map(" vs ".join, pairs), tests.gap_p.tolist())),
        tests.method,
    )


def _outcomes(ranks: np.ndarray) -> _Outcomes | None:
    """The outcomes of shuffling each problem's ranks, or None where a normal law serves."""
    untied = ranks[np.ptp(ranks, axis=1) > 0]  # a full tie adds the same to every sum
    if ranks.shape[1] > 2 and len(untied) >= MANY_PROBLEMS:
        return None
    return _enumerated(ranks) or _drawn(ranks)


def _enumerated(ranks: np.ndarray) -> _Outcomes | None:
    rivals = ranks.shape[1]
    sums = np.zeros((1, rivals))
    weights = np.ones(1)
    for row in ranks:
        if len(sums) * math.factorial(rivals) > MOST_ENUMERATED:
            return None
        orders = np.array(list(permutations(row)))
        # Neither test asks whose sum is whose, so outcomes that are equal when sorted are one.
        extended = np.sort(sums[:, None] + orders).reshape(-1, rivals)
        sums, places = np.unique(extended, axis=0, return_inverse=True)
        weights = np.bincount(places.ravel(), np.repeat(weights, len(orders))) / len(orders)
    return _Outcomes(sums, weights, "exact")


def _drawn(ranks: np.ndarray) -> _Outcomes:
    rng = np.random.default_rng(0)
    sums = sum(rng.permuted(np.tile(row, (PERMUTATIONS, 1)), axis=1) for row in ranks)
    # The observed outcome counts as one, which keeps the test valid.
    return _Outcomes(np.vstack([sums, ranks.sum(axis=0)]), np.ones(PERMUTATIONS + 1), "permutation")


def _counted_tests(ranks: np.ndarray, gaps: np.ndarray, outcomes: _Outcomes) -> _RankTests:
    # Ranks are multiples of a half, so these sums and comparisons are exact.
    squares = (outcomes.sums**2).sum(axis=1)
    friedman_p = outcomes.chance(squares >= (ranks.sum(axis=0) ** 2).sum())
    ranges = np.ptp(outcomes.sums, axis=1)
    likely = [gap for gap in np.unique(ranges) if outcomes.chance(ranges >= gap) > LEVEL]
    gap_p = np.array([outcomes.chance(ranges >= gap) for gap in gaps])
    return _RankTests(friedman_p, float(max(likely)), gap_p, outcomes.method)


def _asymptotic_tests(ranks: np.ndarray, gaps: np.ndarray) -> _RankTests:
    problems, rivals = ranks.shape
    spread = math.sqrt(problems * rivals * (rivals + 1) / 12)  # of one rank sum
    return _RankTests(
        float(stats.friedmanchisquare(*ranks.T).pvalue),
        _critical_range(rivals) * spread,
        stats.studentized_range.sf(gaps / spread, rivals, np.inf),
        "asymptotic",
    )


@cache
def _critical_range(rivals: int) -> float:
    return float(stats.studentized_range.isf(LEVEL, rivals, np.inf))


class Contrast(NamedTuple):
    """Two configurations' runs on one problem."""

    # Vargha and Delaney's A: the chance that a run of the first beats one of the second.
    effect: float
    p: float


def contrast(first: np.ndarray, second: np.ndarray) -> Contrast:
    """The two-sided Mann-Whitney test of the costs `first` and `second`; lower is better."""
    _, places, ties = np.unique(np.append(first, second), return_inverse=True, return_counts=True)
    doubled_ranks = (2 * ties.cumsum() - ties + 1)[places]
    runs = len(doubled_ranks)
    pairs = len(first) * len(second)
    # Twice the excess of the first's wins over half of the pairs.
    excess = len(first) * (runs + 1) - int(doubled_ranks[: len(first)].sum())
    effect = 0.5 + excess / (2 * pairs)
    if excess == 0:
        return Contrast(effect, 1.0)
    if pairs <= MOST_EXACT_PAIRS:
        return Contrast(effect, _exact_p(doubled_ranks, min(len(first), len(second)), excess))
    # As in SciPy, whose overhead on each of a thousand calls would slow a report by seconds.
    variance = pairs * doubled_ranks.var(ddof=1) / runs
    return Contrast(effect, math.erfc((abs(excess) - 1) / math.sqrt(2 * variance)))


def _exact_p(doubled_ranks: np.ndarray, size: int, excess: int) -> float:
    """The share of subsets of this size whose sum is as far from the mean. SciPy's ignores ties."""
    runs = len(doubled_ranks)
    subsets = np.zeros((size + 1, 2 * runs * size + 1))  # [members, their sum]
    subsets[0, 0] = 1
    for value in doubled_ranks:
        subsets[1:, value:] += subsets[:-1, :-value]
    distances = np.abs(np.arange(subsets.shape[1]) - size * (runs + 1))
    return float(subsets[size, distances >= abs(excess)].sum() / subsets[size].sum())


def contrast_of_counts(first: np.ndarray, second: np.ndarray) -> Contrast:
    """Fisher's exact test of `first` and `second`, which are nonzero for the runs that succeed."""
    counts = [(np.count_nonzero(runs), np.count_nonzero(runs == 0)) for runs in (first, second)]
    effect = 0.5 + (np.mean(first != 0) - np.mean(second != 0)) / 2
    return Contrast(float(effect), _fisher_p(*sorted(counts)))


@cache
def _fisher_p(first: tuple[int, int], second: tuple[int, int]) -> float:
    return float(stats.fisher_exact([first, second]).pvalue)


def holm(p_values: ArrayLike) -> np.ndarray:
    """`p_values` corrected for their number by Holm's method, in the same order."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1)


def success_interval(solved: ArrayLike, runs: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval in percent, for `solved` of `runs`; either may be an array."""
    wins = np.asarray(solved, float)
    total = np.asarray(runs, float)
    square = NORMAL_QUANTILE**2
    centre = (wins + square / 2) / (total + square)
    reach = NORMAL_QUANTILE * np.sqrt(wins * (total - wins) / total + square / 4) / (total + square)
    low = np.where(wins == 0, 0.0, 100 * (centre - reach))
    high = np.where(wins == total, 100.0, 100 * (centre + reach))
    return low, high
