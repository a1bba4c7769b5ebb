"""Configurations compared with each other: across their problems, and on each problem."""

from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bpnumba.configs import CONFIGS, PUSH
from bpnumba.experiments import statistics
from bpnumba.experiments.cells import MEASURES, Cell, config_order
from bpnumba.experiments.statistics import Ranking
from bpnumba.search import suits

MOST_SEEDS_SHOWN = 10
TESTED_ON_EACH_PROBLEM = ("success", "error", "test_error", "size")


class Criterion(NamedTuple):
    """What configurations are ranked by: the mean or the median of a measure in each cell."""

    measure: str
    by_median: bool = False

    @property
    def title(self) -> str:
        """Its name in a table."""
        title = MEASURES[self.measure].title.removesuffix(" %")
        return f"median {title}" if self.by_median else title

    def cost(self, cell: Cell | None) -> float:
        """A number of which less is better, or NaN if `cell` has none."""
        if cell is None or self.measure not in (cell.spreads if self.by_median else cell.means):
            return np.nan
        if self.by_median:
            return cell.spreads[self.measure].median
        mean = cell.means[self.measure]
        return -mean if MEASURES[self.measure].is_rate else mean


# The paper ranks means. One wild run decides a mean error, so errors are ranked by medians too.
CRITERIA = {
    **{measure: Criterion(measure) for measure in MEASURES},
    "median_error": Criterion("error", by_median=True),
    "median_test_error": Criterion("test_error", by_median=True),
}


class ProblemTest(NamedTuple):
    """Two configurations compared on one problem."""

    measure: str
    problem: str
    first: str
    second: str
    effect: float  # Vargha and Delaney's A; over 0.5, the first is better
    p: float
    holm_p: float  # corrected for all tests of this measure


class Family:
    """Cells that can be compared, as a grid of problems and configurations."""

    def __init__(self, name: str, cells: list[Cell]) -> None:
        self.name = name
        self.cells = cells
        self.subjects = {cell.problem: cell.subject for cell in cells}
        self.problems = list(self.subjects)
        in_order = sorted(cells, key=config_order) if cells[0].records else cells
        self.configs = {cell.label: cell.config for cell in in_order}
        self.labels = list(self.configs)
        self.grid = {(cell.problem, cell.label): cell for cell in cells}

    def groups(self) -> dict[str, list[str]]:
        """The problems, by the group that each belongs to."""
        groups: dict[str, list[str]] = {}
        for problem, subject in self.subjects.items():
            groups.setdefault(subject.group, []).append(problem)
        return groups

    def shared(self, problems: list[str]) -> dict[str, list[Cell]]:
        """By label, the cells of those `problems` that every label with any of them has run."""
        labels = [each for each in self.labels if any((p, each) in self.grid for p in problems)]
        common = [p for p in problems if all((p, label) in self.grid for label in labels)]
        if not common:
            return {}
        return {label: [self.grid[problem, label] for problem in common] for label in labels}

    def ranked_problems(self, criterion: Criterion) -> dict[str, list[float]]:
        """The costs on each problem where every configuration has one by `criterion`."""
        rows = {
            problem: [criterion.cost(self.grid.get((problem, label))) for label in self.labels]
            for problem in self.problems
        }
        return {problem: row for problem, row in rows.items() if not np.isnan(row).any()}

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """By the name of each criterion that the cells allow."""
        return {
            name: statistics.rank(np.array(list(rows.values())), self.labels)
            for name, criterion in CRITERIA.items()
            if (rows := self.ranked_problems(criterion))
        }

    @cached_property
    def problem_tests(self) -> list[ProblemTest]:
        """Every pair of configurations on every problem."""
        return [test for measure in TESTED_ON_EACH_PROBLEM for test in self._tests(measure)]

    def _tests(self, measure: str) -> list[ProblemTest]:
        is_rate = MEASURES[measure].is_rate
        contrast = statistics.contrast_of_counts if is_rate else statistics.contrast
        contrasts = {}
        for problem in self.problems:
            cells = [self.grid.get((problem, label)) for label in self.labels]
            runs = {c.label: c.values[measure] for c in cells if c and measure in c.values}
            for first, second in combinations(runs, 2):
                contrasts[problem, first, second] = contrast(runs[first], runs[second])
        corrected = statistics.holm([found.p for found in contrasts.values()]).tolist()
        return [
            ProblemTest(measure, *names, found.effect, found.p, holm_p)
            for (names, found), holm_p in zip(contrasts.items(), corrected)
        ]

    def missing(self) -> list[str]:
        """What the grid of all its problems, configurations and seeds lacks."""
        have = {key: {run["seed"] for run in cell.records} for key, cell in self.grid.items()}
        seeds = set().union(*have.values())
        lines = []
        for problem in self.problems:
            for label in self.labels:
                if (problem, label) not in have:
                    if self._can_run(label, problem):
                        lines.append(f"{problem} {label}: all runs")
                elif lacking := sorted(seeds - have[problem, label]):
                    count = f"{len(lacking)} of {len(seeds)} runs"
                    lines.append(f"{problem} {label}: {count} (seeds {_listed(lacking)})")
        return lines

    def _can_run(self, label: str, problem: str) -> bool:
        settings = CONFIGS.get(self.configs[label])
        domain = self.subjects[problem].domain
        return settings is None or domain is None or suits(settings, domain)


def _listed(seeds: list[int]) -> str:
    shown = ", ".join(map(str, seeds[:MOST_SEEDS_SHOWN]))
    return f"{shown}, ..." if len(seeds) > MOST_SEEDS_SHOWN else shown


def families(cells: list[Cell]) -> list[Family]:
    """`cells` by kind. Push and tree configurations share no problem, so each kind stands alone."""
    kinds: dict[str, list[Cell]] = {}
    for cell in cells:
        is_push = cell.config in PUSH or cell.subject.domain == "push"
        kinds.setdefault("push" if is_push else "trees", []).append(cell)
    return [Family(name, members) for name, members in kinds.items()]
