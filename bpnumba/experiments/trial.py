"""One run: a problem, a configuration and a seed, and the record that they lead to."""

from dataclasses import dataclass, fields
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from bpnumba import __version__
from bpnumba.configs import PushSettings
from bpnumba.experiments import benchmarks
from bpnumba.experiments.records import FORMAT, OPTIONAL, Record, digest, run_name
from bpnumba.problems import Problem, city_block
from bpnumba.push import tasks as push_tasks
from bpnumba.settings import Settings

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
        return benchmarks.benchmark(self.source)

    @cached_property
    def recorded_settings(self) -> dict[str, Any]:
        """All that shapes a run, as JSON values."""
        values = {entry.name: getattr(self.settings, entry.name) for entry in fields(self.settings)}
        del values["history"]
        if callable(learner := values.get("learner")):
            values["learner"] = f"{learner.__module__}:{getattr(learner, '__qualname__', learner)}"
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
    search = import_module(f".{setup.settings.SEARCHES[problem.domain]}", "bpnumba").search
    clock = Clock()
    outcome = search(problem, setup.settings, seed)
    cpu_seconds = clock.cpu_seconds

    error = problem.error(_outputs(outcome.program, problem, problem.inputs))
    test_error, recovered = _generalisation(outcome.program, problem)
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
        "size": len(outcome.program),
        "test_error": test_error,
        "generations": int(outcome.generations),
        "evaluations": int(outcome.evaluations),
        "mean_size": float(outcome.mean_size),
        "cpu_seconds": cpu_seconds,
        "program": str(outcome.program),
        "history": outcome.history or OPTIONAL["history"],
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
