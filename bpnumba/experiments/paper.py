"""The figures that Krawiec and O'Reilly (2014) print."""

import csv
from collections.abc import Collection
from functools import cache
from pathlib import Path

from bpnumba.configs import PAPER
from bpnumba.experiments.benchmarks import GROUPS

# The columns of Table 3 as a CSV file, by the measure that each holds.
COLUMNS = {"success": "success_percent", "error": "error", "time": "seconds", "size": "size"}

# The mean ranks of section 4.3, in the order of PAPER.
RANKS = {
    "success": (3.86, 3.10, 4.83, 3.36, 3.43, 2.43),
    "error": (3.79, 2.21, 5.80, 3.31, 3.71, 2.17),
    "test_error": (3.47, 3.59, 4.47, 3.47, 2.65, 3.35),
    "time": (1.09, 4.97, 3.11, 4.09, 3.77, 3.97),
    "size": (4.81, 5.56, 1.26, 2.89, 2.57, 3.91),
    "solution_size": (4.90, 5.10, 2.35, 3.20, 1.35, 4.10),
}


def column_of(measure: str) -> str:
    """The column that holds the means of `measure`."""
    return COLUMNS.get(measure, measure)


@cache
def table3() -> dict[tuple[str, str], dict[str, float]]:
    """The means of Table 3, by problem and configuration, and then by measure."""
    with Path(__file__).with_name("table3.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {
        (row["problem"], row["config"]): {
            measure: float(row[column]) for measure, column in COLUMNS.items()
        }
        for row in rows
    }


def ranks(measure: str, problems: Collection[str], labels: Collection[str]) -> dict[str, float]:
    """The paper's mean ranks by `measure`, if it ranked just these `problems` and `labels`."""
    theirs = GROUPS["regression" if measure == "test_error" else "paper"]
    if measure in RANKS and set(problems) == set(theirs) and set(labels) == set(PAPER):
        return dict(zip(PAPER, RANKS[measure]))
    return {}
