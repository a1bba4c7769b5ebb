"""One run: a problem, a configuration and a seed, and the record that they lead to."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bpnumba import __version__
from bpnumba.configs import PushSettings
from bpnumba.experiments import benchmarks
from bpnumba.experiments.records import FORMAT, Record, digest, run_name
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem, city_block
from bpnumba.push import tasks as push_tasks
from bpnumba.search import search
from bpnumba.settings import GuidedSettings, Settings

GUIDED_ARITHMETIC = arithmetic("+ - * % sin cos log exp neg sqrt square pow")  # on benchmarks
RECOVERED = 1e-6  # the test points' root mean square error, as a share of the target's deviation


@dataclass(frozen=True, eq=False)
class Setup:
    """What the runs of one cell of a grid share."""

    source: str | Problem  # a benchmark's name, or the user's own problem
    config: str
    settings: Settings

    @property
    def name(self) -> str:
        return self.source if isinstance(self.source, str) else self.source.name

    @property
    def problem(self) -> Problem:
        if not isinstance(self.source, str):
            return self.source
        if isinstance(self.settings, PushSettings):
            return push_tasks.task(self.source, self.settings.cases)
        problem = benchmarks.benchmark(self.source)
        if isinstance(self.settings, GuidedSettings) and problem.domain == "regression":
            return replace(problem, instructions=GUIDED_ARITHMETIC)
        return problem

    @cached_property
    def recorded_settings(self) -> dict[str, Any]:
        """All that shapes a run, as JSON values."""
        values = self.settings.recorded()
        if not isinstance(own := self.source, str):
            arrays = [own.inputs, own.target, own.weights, *(i.table for i in own.instructions)]
            names = " ".join(each.name for each in own.instructions).encode()
            values["data"] = digest(names + b"".join(a.tobytes() for a in arrays if a is not None))
        return values

    def run_name(self, seed: int) -> str:
        return run_name(self.name, self.config, self.recorded_settings, seed)


def perform(task: tuple[Setup, int]) -> Record:
    """Run a setup with a seed."""
    from bpnumba.kernels.clock import Clock  # Numba loads here, in the worker

    setup, seed = task
    problem = setup.problem
    steps = search(problem, setup.settings, seed)
    clock = Clock()
    history: dict[str, list[Any]] = {"generation": [], "error": []}
    program = None
    for progress in steps:
        improved = progress.best.program is not program
        if improved:
            program = progress.best.program
            error = problem.error(_outputs(program, problem, problem.inputs))
        if progress.details or (improved and history["error"][-1:] != [error]):
            entry = {"generation": progress.generations, "error": error, **progress.details}
            for name, value in entry.items():
                history.setdefault(name, []).append(value)
    assert program is not None
    cpu_seconds = clock.cpu_seconds

    test_error, recovered = _generalisation(program, problem)
    return {
        "format": FORMAT,
        "version": __version__,
        "problem": problem.name,
        "config": setup.config,
        "seed": seed,
        "settings": dict(setup.recorded_settings),
        "solved": error == 0,
        "recovered": recovered,
        "error": error,
        "size": len(program),
        "test_error": test_error,
        "generations": int(progress.generations),
        "evaluations": int(progress.evaluations),
        "mean_size": float(progress.mean_size),
        "cpu_seconds": cpu_seconds,
        "program": str(program),
        "history": history,
    }


def _outputs(program: Any, problem: Problem, inputs: np.ndarray) -> np.ndarray:
    if problem.domain == "push":
        return np.asarray(program.outputs(inputs))
    from bpnumba.kernels.interpret import outputs

    return outputs(program, inputs)


def _generalisation(program: Any, problem: Problem) -> tuple[float | None, bool | None]:
    """A record's `test_error` and `recovered`."""
    if problem.unseen is None:
        return None, None
    inputs, target = problem.unseen()
    answers = _outputs(program, problem, inputs)
    if problem.domain != "regression":
        return float(np.mean(answers != target)), None
    with np.errstate(all="ignore"):
        recovered = np.sqrt(np.mean((answers - target) ** 2)) < RECOVERED * target.std()
    return city_block(answers, target) / len(target), bool(recovered)
