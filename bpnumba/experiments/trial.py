"""One run: a problem, a configuration and a seed, and the record that they lead to."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bpnumba import __version__
from bpnumba.experiments import benchmarks, sources
from bpnumba.experiments.records import FORMAT, OWN, Record, run_name
from bpnumba.experiments.sources import Source
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem, city_block
from bpnumba.progress import Progress
from bpnumba.push import tasks as push_tasks
from bpnumba.push.settings import PushSettings
from bpnumba.search import outputs_of, search
from bpnumba.settings import GuidedSettings, Settings
lazy from bpnumba.kernels.clock import Clock

GUIDED_ARITHMETIC = arithmetic("+ - * % sin cos log exp neg sqrt square pow")  # on benchmarks
OTHER_LOSS = ("regression", "classes", "typed")  # where BPGPX's own error is not the paper's f
RECOVERED = 1e-6  # the test points' root mean square error, as a share of the target's deviation


@dataclass(frozen=True, eq=False)
class Setup:
    """What the runs of one cell of a grid share."""

    source: Source
    config: str
    settings: Settings
    # All that shapes a run, as JSON values: the settings, and the digest of a user's problem.
    recorded_settings: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """That of the problem."""
        return sources.name_of(self.source)

    @property
    def domain(self) -> str:
        """That of the problem."""
        return sources.domain_of(self.source)

    @property
    def problem(self) -> Problem:
        """The problem, as this configuration gets it."""
        if not isinstance(self.source, str):
            return self.source
        if isinstance(self.settings, PushSettings):
            return push_tasks.task(self.source, self.settings.cases)
        problem = benchmarks.benchmark(self.source)
        if isinstance(self.settings, GuidedSettings) and problem.domain == "regression":
            return replace(problem, instructions=GUIDED_ARITHMETIC)
        return problem

    @property
    def own(self) -> dict[str, Any] | None:
        """What a record says of a user's problem, since its name tells nothing."""
        if isinstance(self.source, str):
            return None
        variables, tests = self.source.inputs.shape
        return {"domain": self.domain, "variables": variables, "tests": tests}

    def run_name(self, seed: int) -> str:
        """The name of the run with this `seed`."""
        return run_name(self.name, self.config, self.recorded_settings, seed)

    def accepts(self, record: Record) -> bool:
        """Whether a stored `record` with the right name has all that a new run would give."""
        if record.get(OWN, self.own) != self.own:
            return False
        has_population = not isinstance(self.settings, GuidedSettings)
        return not (self.settings.history and has_population) or "mean_size" in record["history"]


class Task(NamedTuple):
    """One run to make."""

    setup: Setup
    seed: int


class _Course:
    """A run so far: its best program, and the history of that one's error."""

    def __init__(self, setup: Setup) -> None:
        self.problem = setup.problem
        self.measures_anew = (
            isinstance(setup.settings, GuidedSettings) and setup.domain in OTHER_LOSS
        )
        self.program: Any = None
        self.error = np.inf
        self.history: dict[str, list[Any]] = {"generation": [], "error": []}

    def follow(self, progress: Progress) -> None:
        previous = self.error
        best = progress.best
        if not self.measures_anew:
            self.error = float(best.error)
        elif best.program is not self.program:
            self.error = self.problem.error(outputs_of(best.program, self.problem))
        self.program = best.program
        if progress.details or self.error != previous:
            entry = {"generation": progress.generations, "error": self.error, **progress.details}
            for name, value in entry.items():
                self.history.setdefault(name, []).append(value)


def perform(task: tuple[Setup, int]) -> Record:
    """The record of a `task`: a setup, run with a seed."""
    setup, seed = task
    course = _Course(setup)
    steps = search(course.problem, setup.settings, seed)
    clock = Clock()
    for progress in steps:
        course.follow(progress)
    cpu_seconds = clock.cpu_seconds

    error = course.problem.error(outputs_of(course.program, course.problem))
    test_error, recovered = _generalisation(course.program, course.problem)
    record = {
        "format": FORMAT,
        "version": __version__,
        "problem": setup.name,
        "config": setup.config,
        "seed": seed,
        "settings": dict(setup.recorded_settings),
        "solved": error == 0,
        "recovered": recovered,
        "error": error,
        "size": len(course.program),
        "test_error": test_error,
        "generations": int(progress.generations),
        "evaluations": int(progress.evaluations),
        "mean_size": float(progress.mean_size),
        "cpu_seconds": cpu_seconds,
        "program": str(course.program),
        "history": course.history,
    }
    if setup.own:
        record[OWN] = setup.own
    return record


def _generalisation(program: Any, problem: Problem) -> tuple[float | None, bool | None]:
    """A record's `test_error` and `recovered`."""
    if problem.unseen is None:
        return None, None
    inputs, target = problem.unseen()
    unseen = replace(problem, inputs=inputs, target=target, weights=None)
    answers = outputs_of(program, unseen)
    if problem.domain != "regression":
        return unseen.error(answers), None
    with np.errstate(all="ignore"):
        deviation = np.sqrt(np.mean((answers - target) ** 2))
        recovered = deviation < RECOVERED * target.std() or deviation == 0
    return city_block(answers, target) / len(target), bool(recovered)
