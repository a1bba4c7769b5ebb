"""The statistics of section 4.3: mean ranks, Friedman's test and its post-hoc test."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import stats

from bpnumba.experiments.summary import Cell

LEVEL = 0.05
HIGHER_IS_BETTER = ("success", "recovered")


@dataclass
class Comparison:
    """Configurations compared on one measure, over the problems where all of them have it."""

    problems: int
    ranks: dict[str, float]  # the best first
    friedman_p: float | None = None  # needs three configurations, two problems and a difference
    critical_difference: float | None = None
    # By the Wilcoxon-Nemenyi-McDonald-Thompson test, for each pair "better vs worse".
    pairwise_p: dict[str, float] | None = None


def compare(cells: list[Cell], measure: str) -> Comparison | None:
    means = {(cell.problem, cell.label): cell.means.get(measure, np.nan) for cell in cells}
    problems, labels = (list(dict.fromkeys(names)) for names in zip(*means))
    table = np.array([[means.get((p, label), np.nan) for label in labels] for p in problems])
    table = table[~np.isnan(table).any(axis=1)]
    n, k = table.shape
    if n == 0:
        return None
    ranks = stats.rankdata(-table if measure in HIGHER_IS_BETTER else table, axis=1)
    mean_ranks = dict(sorted(zip(labels, ranks.mean(axis=0).tolist()), key=lambda pair: pair[1]))
    if n < 2 or k < 2:
        return Comparison(n, mean_ranks)

    testable = k > 2 and np.ptp(ranks) > 0
    spread = np.sqrt(k * (k + 1) / (12 * n))  # of one mean rank, if the configurations are alike
    pairs = list(combinations(mean_ranks, 2))
    gaps = np.array([mean_ranks[worse] - mean_ranks[better] for better, worse in pairs])
    pairwise = stats.studentized_range.sf(gaps / spread, k, np.inf)
    return Comparison(
        n,
        mean_ranks,
        float(stats.friedmanchisquare(*ranks.T).pvalue) if testable else None,
        float(stats.studentized_range.isf(LEVEL, k, np.inf) * spread),
        dict(zip(map(" vs ".join, pairs), pairwise.tolist())),
    )


@cache
def success_interval(solved: int, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval, in percent."""
    low, high = stats.binomtest(solved, runs).proportion_ci(1 - LEVEL, method="wilson")
    return 100 * float(low), 100 * float(high)
