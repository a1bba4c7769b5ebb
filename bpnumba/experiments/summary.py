"""Runs summarised cell by cell, as in the paper's Table 3, and the paper's own cells."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean

from bpnumba.configs import CONFIGS, config_names
from bpnumba.errors import InputError
from bpnumba.experiments.benchmarks import GROUPS, benchmark, domain_of, problem_names
from bpnumba.experiments.records import Record
from bpnumba.support import layout

# The columns of Table 3 as a CSV file, by the measure that each holds.
COLUMNS = {"success": "success_percent", "error": "error", "time": "seconds", "size": "size"}
FREER = (
    "On regression BPGPX fits constants and may use sqrt, square and pow; "
    "the paper's configurations cannot."
)


@dataclass
class Cell:
    """One problem under one configuration with one set of settings."""

    problem: str
    config: str
    label: str  # the configuration, and the settings that tell it from others of its name
    means: dict[str, float]  # by measure; one that no run has is absent
    records: list[Record] = field(default_factory=list)

    @property
    def in_paper(self) -> dict[str, float]:
        """The same cell's means in the 2014 paper, if it has any."""
        return paper().get((self.problem, self.config), {})


def summarise(records: Iterable[Record]) -> list[Cell]:
    """The cells, in the order of `list`."""
    groups: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for record in records:
        settings = json.dumps(record["settings"], sort_keys=True)
        groups[record["problem"], record["config"], settings].append(record)
    variants = defaultdict(set)
    for _, config, settings in groups:
        variants[config].add(settings)

    cells = []
    for (problem, config, _), runs in groups.items():
        rivals, own = [json.loads(each) for each in variants[config]], runs[0]["settings"]
        apart = [f"{k}={v}" for k, v in own.items() if any(r.get(k, ...) != v for r in rivals)]
        label = f"{config}[{','.join(apart)}]" if apart else config
        cells.append(Cell(problem, config, label, _means(runs), runs))
    problems = {name: i for i, name in enumerate(GROUPS["paper"] + GROUPS["push"])}
    configs = {name: i for i, name in enumerate(CONFIGS)}
    return sorted(
        cells,
        key=lambda c: (problems.get(c.problem, 999), c.problem, configs.get(c.config, 99), c.label),
    )


def _means(runs: list[Record]) -> dict[str, float]:
    values = {
        "success": [100 * run["solved"] for run in runs],
        "recovered": [100 * run["recovered"] for run in runs if run["recovered"] is not None],
        "error": [run["error"] for run in runs],
        "test_error": [run["test_error"] for run in runs if run["test_error"] is not None],
        "time": [run["cpu_seconds"] for run in runs],
        "size": [run["size"] for run in runs],
        "solution_size": [run["size"] for run in runs if run["solved"]],
    }
    return {measure: fmean(each) for measure, each in values.items() if each}


def read_csv(path: Path) -> list[Cell]:
    """Cells from a table shaped like table3.csv."""
    from bpnumba.readers.tables import read

    table = read(path)
    names = {"_".join(re.findall(r"[a-z]+", name.lower())): name for name in table.names}
    columns = {m: table.numbers(names[c]) for m in TITLES if (c := COLUMNS.get(m, m)) in names}
    if not (columns and {"problem", "config"} <= set(names)):
        wanted = ", ".join(COLUMNS.values())
        raise InputError(f"{path} needs the columns problem, config and any of {wanted}")
    cells: dict[tuple[str, str], Cell] = {}
    for i, pair in enumerate(zip(table.text(names["problem"]), table.text(names["config"]))):
        key = problem, config = _spelled(pair[0], problem_names), _spelled(pair[1], config_names)
        if key in cells or not all(key):
            fault = f"repeats {problem} {config}" if all(key) else "lacks its problem or config"
            raise InputError(f"{path}: row {table.rows[i]} {fault}")
        means = {m: float(values[i]) for m, values in columns.items() if not math.isnan(values[i])}
        cells[key] = Cell(problem, config, config, means)
    return list(cells.values())


def _spelled(name: str, names_for: Callable[[str], list[str]]) -> str:
    """Our spelling of a name that we know; any other stays as it is."""
    try:
        names = names_for(name)
    except InputError:
        return name
    return names[0] if len(names) == 1 else name


@cache
def paper() -> dict[tuple[str, str], dict[str, float]]:
    """Table 3 of Krawiec and O'Reilly (2014): the means by problem and configuration."""
    with Path(__file__).with_name("table3.csv").open(newline="") as file:
        return {
            (row["problem"], row["config"]): {m: float(row[name]) for m, name in COLUMNS.items()}
            for row in csv.DictReader(file)
        }


def figure(value: float | None) -> str:
    """A number to three digits or so, for a table."""
    if value is None:
        return "-"
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def beside_paper(cell: Cell, measure: str) -> str:
    theirs = cell.in_paper.get(measure)
    return figure(cell.means.get(measure)) + ("" if theirs is None else f" ({figure(theirs)})")


def notes(cells: list[Cell]) -> list[str]:
    """What a reader must know to compare these cells."""
    on_regression = {cell.config for cell in cells if domain_of(cell.problem) == "regression"}
    return [FREER] if "BPGPX" in on_regression and len(on_regression) > 1 else []


TITLES = {
    "success": "success %",
    "recovered": "recovered %",
    "error": "error",
    "test_error": "test error",
    "time": "CPU-s",
    "size": "size",
    "solution_size": "size of solutions",
}


def overview(records: list[Record]) -> str:
    """What a person sees after running benchmarks: a table, and for a few problems the best."""
    cells = summarise(records)
    measures = [m for m in TITLES if m != "solution_size" and any(m in c.means for c in cells)]
    rows = [
        [c.problem, c.label, f"{sum(run['solved'] for run in c.records)}/{len(c.records)}"]
        + [beside_paper(c, measure) for measure in measures]
        for c in cells
    ]
    lines = [layout.table(["problem", "config", "solved", *map(TITLES.get, measures)], rows)]
    if any(cell.in_paper for cell in cells):
        lines.append("Means over the runs, with the 2014 paper's figures in brackets.")
    lines += notes(cells)
    problems = dict.fromkeys(cell.problem for cell in cells)
    for problem in problems if len(problems) <= 5 else ():
        runs = [record for record in records if record["problem"] == problem]
        best = min(runs, key=lambda run: (not run["recovered"], run["error"], run["size"]))
        text = best["program"]
        lines += [
            f"\nBest for {problem} ({best['config']}, seed {best['seed']}, "
            f"error {figure(best['error'])}, size {best['size']}):",
            text if domain_of(problem) == "push" else benchmark(problem).parse(text).readable(),
        ]
    return "\n".join(lines)
