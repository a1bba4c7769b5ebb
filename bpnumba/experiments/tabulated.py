"""Cells from a table of means, shaped like table3.csv."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bpnumba.configs import config_names
from bpnumba.errors import InputError
from bpnumba.experiments.benchmarks import problem_names
from bpnumba.experiments.cells import MEASURES, Cell, name_problems, subject
from bpnumba.experiments.paper import COLUMNS, column_of
from bpnumba.experiments.records import DATA
from bpnumba.readers import tables


def read_cells(path: Path) -> list[Cell]:
    """A cell for each row of the table at `path`."""
    table = tables.read(path)
    names = {"_".join(re.findall(r"[a-z]+", name.lower())): name for name in table.names}
    measures = [measure for measure in MEASURES if column_of(measure) in names]
    if not (measures and "problem" in names and "config" in names):
        wanted = ", ".join(COLUMNS.values())
        raise InputError(f"{path} needs the columns problem, config and any of {wanted}")
    columns = {measure: _means(table, names[column_of(measure)], measure) for measure in measures}
    problems = table.text(names["problem"])
    configs = table.text(names["config"])
    digests = table.text(names[DATA]) if DATA in names else [""] * len(problems)

    cells: dict[tuple[str, str, str], Cell] = {}
    for row, (name, config, data) in enumerate(zip(problems, configs, digests)):
        if not (name and config):
            raise InputError(f"{path}: row {table.rows[row]} lacks its problem or config")
        if not data:
            name = _spelled(name, problem_names)
        config = _spelled(config, config_names)
        if (name, data, config) in cells:
            raise InputError(f"{path}: row {table.rows[row]} repeats {name} {config}")
        means = {measure: float(column[row]) for measure, column in columns.items()}
        known = {measure: mean for measure, mean in means.items() if not math.isnan(mean)}
        cells[name, data, config] = Cell(subject(name, data), config, known)
    name_problems(list(cells.values()))
    return list(cells.values())


def _means(table: tables.Table, column: str, measure: str) -> np.ndarray:
    numbers = table.numbers(column)
    if not MEASURES[measure].is_rate:
        return numbers
    # A table reads 43% as 0.43, and rates are in percent here.
    return np.where(["%" in text for text in table.text(column)], 100 * numbers, numbers)


def _spelled(name: str, names_for: Callable[[str], list[str]]) -> str:
    """Our spelling of a name that we know; any other stays as it is."""
    try:
        names = names_for(name)
    except InputError:
        return name
    return names[0] if len(names) == 1 else name
