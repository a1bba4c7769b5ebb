"""Progress against effort, from the fields that every record has.

A record gives the effort of its whole run, and the generations at which the error fell. The effort
is shared evenly among the generations. For a population's evaluations that is exact, and for a run
that stops at its first solution, so is the effort of that solution.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from bpnumba.experiments.cells import Cell
from bpnumba.experiments.records import Record
from bpnumba.experiments.statistics import NORMAL_QUANTILE, success_interval

POINTS = 150
LEAST_EFFORT = 1e-4  # a quicker run may be timed as 0, which a logarithmic axis cannot show


class Curve(NamedTuple):
    """A mean over problems, and its 95% band, at each effort."""

    effort: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def solving_generation(run: Record) -> int:
    """The generation in which a solved `run` found its first solution."""
    errors = run["history"].get("error", [])
    return int(run["history"]["generation"][errors.index(0)] if 0 in errors else run["generations"])


def counts_at_its_end(run: Record) -> bool:
    """Whether `run` went on after its first solution, in steps that are too unequal to share."""
    has_population = "population" in run["settings"]
    return run["solved"] and not has_population and solving_generation(run) < run["generations"]


def _solving_effort(run: Record, field: str) -> float:
    if counts_at_its_end(run):
        return float(run[field])
    return float(run[field] * _share(solving_generation(run), run["generations"]))


def _share(generation: np.ndarray | int, last: np.ndarray | int) -> np.ndarray | float:
    """The share of a run's effort that is spent by the end of a generation, counting from 0."""
    return (generation + 1) / (last + 1)


def _axis(least: float, greatest: float) -> np.ndarray:
    return np.geomspace(max(least, LEAST_EFFORT), max(least, greatest, LEAST_EFFORT), POINTS)


def pooled_success(rates: np.ndarray, runs: list[int], effort: np.ndarray) -> Curve:
    """The mean of `rates` [problem, point] of success at each `effort`, from `runs` a problem."""
    mean = rates.mean(axis=0)
    # Each problem has the same weight, so those with few runs widen the band.
    effective_runs = len(runs) ** 2 / sum(1 / count for count in runs)
    return Curve(effort, 100 * mean, *success_interval(mean * effective_runs, effective_runs))


def success_curve(cells: list[Cell], field: str) -> Curve:
    """The percentage of the runs of `cells` that are solved within each amount of `field`."""
    efforts = [
        sorted(_solving_effort(run, field) for run in cell.records if run["solved"])
        for cell in cells
    ]
    totals = [run[field] for cell in cells for run in cell.records]
    earliest = min(chain(totals, *efforts))
    effort = _axis(earliest / 2, max(totals))
    counts = [len(cell.records) for cell in cells]
    solved = np.array([np.searchsorted(each, effort, "right") for each in efforts])
    return pooled_success(solved / np.array(counts)[:, None], counts, effort)


def error_curve(cells: list[Cell]) -> Curve | None:
    """The mean of the best error so far over `cells`, against evaluations, if runs recorded it."""
    traced = [[run for run in cell.records if run["history"].get("error")] for cell in cells]
    if not all(traced):
        return None
    runs = list(chain.from_iterable(traced))
    starts = (_share(run["history"]["generation"][0], run["generations"]) for run in runs)
    all_begun = max(run["evaluations"] * share for run, share in zip(runs, starts))
    effort = _axis(all_begun, max(run["evaluations"] for run in runs))
    errors = [_best_so_far(each, effort) for each in traced]
    mean = np.mean([each.mean(axis=0) for each in errors], axis=0)
    variance = sum(each.var(axis=0) / max(len(each) - 1, 1) for each in errors) / len(errors) ** 2
    reach = NORMAL_QUANTILE * np.sqrt(variance)
    return Curve(effort, mean, np.maximum(mean - reach, 0), np.minimum(mean + reach, 1))


def _best_so_far(runs: list[Record], effort: np.ndarray) -> np.ndarray:
    """[run, point], for all runs at once: a call for each would dominate a large report."""
    lengths = np.array([len(run["history"]["error"]) for run in runs])
    owners = np.repeat(np.arange(len(runs)), lengths)
    errors, generations = (
        np.fromiter(chain.from_iterable(run["history"][name] for run in runs), float)
        for name in ("error", "generation")
    )
    evaluations = np.array([run["evaluations"] for run in runs])[owners]
    last = np.array([run["generations"] for run in runs])[owners]
    points = np.searchsorted(effort, evaluations * _share(generations, last)).clip(max=POINTS - 1)
    points[lengths.cumsum() - lengths] = 0  # every run has begun by the first point
    best = np.full((len(runs), POINTS), np.inf)
    np.minimum.at(best, (owners, points), errors)
    return np.minimum.accumulate(best, axis=1)
