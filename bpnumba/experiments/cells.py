"""Runs gathered into cells, as in the paper's Table 3: a problem under a configuration."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bpnumba.configs import CONFIGS
from bpnumba.experiments import paper
from bpnumba.experiments.benchmarks import GROUPS, domain_of, is_benchmark
from bpnumba.experiments.records import DATA, OWN, Record, settings_digest
from bpnumba.experiments.sweeps import value_order


class Measure(NamedTuple):
    """Something by which runs are compared."""

    title: str
    field: str  # of a record
    is_rate: bool = False  # a percentage of the runs, of which more is better
    solved_only: bool = False


MEASURES = {
    "success": Measure("success %", "solved", is_rate=True),
    "recovered": Measure("recovered %", "recovered", is_rate=True),
    "error": Measure("error", "error"),
    "test_error": Measure("test error", "test_error"),
    "time": Measure("CPU-s", "cpu_seconds"),
    "size": Measure("size", "size"),
    "solution_size": Measure("size of solutions", "size", solved_only=True),
}


class Subject(NamedTuple):
    """A problem, as far as its records tell."""

    name: str
    data: str = ""  # the digest of a user's own problem
    domain: str | None = None

    @property
    def is_benchmark(self) -> bool:
        """Whether it is one of ours. A user's problem is not, whatever its name."""
        return not self.data and is_benchmark(self.name)

    @property
    def group(self) -> str:
        """The problems beside which it is averaged and drawn."""
        if self.is_benchmark:
            named = (group for group, members in GROUPS.items() if self.name in members)
            return next(named, f"other {self.domain}")
        return f"own {self.domain}" if self.domain else "own"


def subject(name: str, data: str = "", domain: str | None = None) -> Subject:
    """The problem called `name`: a benchmark, unless `data` is the digest of a user's own."""
    known = not data and is_benchmark(name)
    return Subject(name, data, domain_of(name) if known else domain)


class Spread(NamedTuple):
    """Where the runs of a cell lie by one measure."""

    lower_quartile: float
    median: float
    upper_quartile: float
    deviation: float | None  # the sample's standard deviation, which takes two runs


@dataclass
class Cell:
    """One problem under one configuration with one set of settings."""

    subject: Subject
    config: str
    means: dict[str, float]  # by measure; one that no run has is absent
    settings: dict[str, Any] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)  # none, if the cell was read from a table
    values: dict[str, np.ndarray] = field(default_factory=dict)  # of each run, by measure
    problem: str = ""  # the subject's name, and what tells it from others of that name
    varied: dict[str, Any] = field(default_factory=dict)  # the settings that differ in its config

    @property
    def label(self) -> str:
        """The configuration, and the settings that tell it from others of its name."""
        return labelled(self.config, self.varied)

    @property
    def in_paper(self) -> dict[str, float]:
        """The same cell's means in the 2014 paper, if it has any."""
        if not self.subject.is_benchmark:
            return {}
        return paper.table3().get((self.subject.name, self.config), {})

    @property
    def solved(self) -> int:
        """How many of its runs solved the problem."""
        return int(np.count_nonzero(self.values.get("success", [])))

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        """By measure, for those that are not rates."""
        return {
            measure: _spread(values)
            for measure, values in self.values.items()
            if not MEASURES[measure].is_rate
        }


def _spread(values: np.ndarray) -> Spread:
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75]).tolist()
    return Spread(lower, median, upper, float(values.std(ddof=1)) if len(values) > 1 else None)


def labelled(config: str, settings: dict[str, Any]) -> str:
    """A configuration's name, with any `settings` in square brackets."""
    if not settings:
        return config
    return f"{config}[{','.join(f'{name}={value}' for name, value in settings.items())}]"


def defaults(config: str) -> dict[str, Any]:
    """The settings of `config` as a cell has them, or none if no configuration has this name."""
    return _completed(config, CONFIGS[config].recorded()) if config in CONFIGS else {}


def _completed(config: str, recorded: dict[str, Any]) -> dict[str, Any]:
    """Recorded settings, and those that a record leaves out where they have their first value."""
    entries = fields(CONFIGS[config]) if config in CONFIGS else ()
    implied = {entry.name: entry.default for entry in entries if entry.metadata["quiet"]}
    implied["revision"] = 1
    return recorded | {name: value for name, value in implied.items() if name not in recorded}


def summarise(records: Iterable[Record]) -> list[Cell]:
    """The cells of `records`: in the order of `list`, and a sweep in the order of its values."""
    groups: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    for record in records:
        key = (record["problem"], record["config"], settings_digest(record["settings"]))
        groups[key].append(record)
    cells = [_cell(runs) for runs in groups.values()]
    name_problems(cells)
    for config in {cell.config for cell in cells}:
        _find_varied([cell for cell in cells if cell.config == config])
    return sorted(cells, key=lambda cell: (_problem_order(cell), config_order(cell)))


def _cell(runs: list[Record]) -> Cell:
    first = runs[0]
    settings = _completed(first["config"], first["settings"])
    data = str(settings.pop(DATA, ""))
    domain = first.get(OWN, {}).get("domain")
    if domain is None and first["recovered"] is not None:
        domain = "regression"  # only regression has this field
    values = {name: _values(runs, measure) for name, measure in MEASURES.items()}
    values = {name: each for name, each in values.items() if len(each)}
    means = {name: float(each.mean()) for name, each in values.items()}
    about = subject(first["problem"], data, domain)
    return Cell(about, first["config"], means, settings, runs, values)


def _values(runs: list[Record], measure: Measure) -> np.ndarray:
    if measure.solved_only:
        runs = [run for run in runs if run["solved"]]
    values = np.array([run[measure.field] for run in runs], float)  # null becomes NaN
    values = values[~np.isnan(values)]
    return 100 * values if measure.is_rate else values


def name_problems(cells: list[Cell]) -> None:
    """Set the `problem` of `cells`. Where problems share a name, a user's gets its digest."""
    bearers = Counter(name for name, _ in {(c.subject.name, c.subject.data) for c in cells})
    for cell in cells:
        cell.problem = cell.subject.name
        if cell.subject.data and bearers[cell.subject.name] > 1:
            cell.problem += f"[{cell.subject.data[:6]}]"


def _find_varied(cells: list[Cell]) -> None:
    """Set `varied` for the cells of one configuration."""
    for name in dict.fromkeys(name for cell in cells for name in cell.settings):
        values = [cell.settings.get(name) for cell in cells]
        if any(value != values[0] for value in values):
            for cell, value in zip(cells, values):
                cell.varied[name] = value


def _place(name: str, known: list[str]) -> int:
    return known.index(name) if name in known else len(known)


def _problem_order(cell: Cell) -> tuple[bool, int, str]:
    if not cell.subject.is_benchmark:
        return True, 0, cell.problem
    return False, _place(cell.problem, GROUPS["paper"] + GROUPS["push"]), cell.problem


def config_order(cell: Cell) -> tuple[int, str, list[tuple[float, str]]]:
    """A key that sorts a `cell` by its configuration, and then by its varied settings."""
    values = [value_order(value) for value in cell.varied.values()]
    return _place(cell.config, list(CONFIGS)), cell.config, values


def notes(cells: list[Cell]) -> list[str]:
    """What a reader must know to compare `cells`."""
    on_regression = [cell for cell in cells if cell.subject.domain == "regression"]
    configs = {cell.config for cell in on_regression}
    if "BPGPX" not in configs or len(configs) == 1:
        return []
    if any(cell.subject.is_benchmark for cell in on_regression):
        return [
            "On the regression benchmarks BPGPX fits constants and may use sqrt, square and pow; "
            "the paper's configurations cannot."
        ]
    return ["On regression BPGPX fits constants; the paper's configurations cannot."]
