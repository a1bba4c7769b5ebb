"""One run, a generation at a time, as objects that a person can read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.errors import InputError
from bpnumba.experiments.grid import plan
from bpnumba.experiments.trial import Task
from bpnumba.problems import Problem
from bpnumba.search import budget_for, outputs_of, search
lazy from bpnumba.bpgp.evolution import Evolution
lazy from bpnumba.kernels.interpret import trace


@dataclass(frozen=True, eq=False)
class Individual:
    """A program of a run. It stays as it is when the run goes on.

    program: `str` gives its postfix text, and `readable()` the usual one.
    error: the paper's f.
    objectives: its value by each of the run's, if it is in the population.
    """

    program: Any
    error: float
    problem: Problem = field(repr=False)
    objectives: Mapping[str, float] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """Its number of nodes."""
        return len(self.program)

    @cached_property
    def outputs(self) -> np.ndarray:
        """Its output on each test."""
        return outputs_of(self.program, self.problem)

    @cached_property
    def errors(self) -> np.ndarray:
        """Its error on each test."""
        return self.problem.errors(self.outputs)

    @cached_property
    def trace(self) -> np.ndarray:
        """What a tree program computes: a row for each test, and a column for each node."""
        if self.problem.domain not in ("discrete", "regression"):
            raise InputError("only a tree program has a trace table")
        return trace(self.program, self.problem.inputs).T


class Archived(NamedTuple):
    """A subprogram in the archive, and its utility."""

    program: Any
    utility: float


class Generation(NamedTuple):
    """The state of a run after a generation."""

    number: int  # the random first one has 0
    evaluations: int  # so far
    population: list[Individual]  # those who will breed
    archive: list[Archived]
    best: Individual  # of the run so far


def generations(
    problem: Any, config: str, seed: int = 0, *, max_time: float | None = None, **settings: Any
) -> Iterator[Generation]:
    """Yield each generation of the run that `run` would make. To stop early, leave the loop.

    problem: one, in any form that `run` takes.
    config: the name of one configuration. Searches that are not tree GP yield their front as the
        population.
    seed: that of the run.
    max_time: wall seconds in place of the budget. Time spent in your loop counts.
    settings: changes to the configuration, such as `start=[...]` for the first programs.
    """
    task = single_run(problem, config, seed, {"time": max_time, **settings})
    if isinstance(task.setup.settings, TreeSettings):
        return _evolve(task.setup.problem, task.setup.settings, task.seed)
    return _follow(task)


def single_run(problem: Any, config: str, seed: Any, changes: Mapping[str, Any]) -> Task:
    """The one run that a `problem`, a `config`, a `seed` and some `changes` stand for."""
    tasks = plan(problem, config, 1, seed, changes)
    if len(tasks) > 1:
        raise InputError(
            f"give one problem and one value of each setting; this is {len(tasks)} runs"
        )
    return tasks[0]


def _evolve(problem: Problem, settings: TreeSettings, seed: int) -> Iterator[Generation]:
    evolution = Evolution(problem, settings, budget_for(settings), seed)
    for _ in evolution.steps(singly=True):
        population = evolution.run.population
        scores = evolution.objectives(population.parents)
        individuals = [
            Individual(
                evolution.program(p["program"]),
                float(p["error"]),
                problem,
                {name: float(values[i]) for name, values in scores.items()},
            )
            for i, p in enumerate(population.individuals[population.parents])
        ]
        yield Generation(
            number=evolution.generations - 1,
            evaluations=evolution.generations * settings.population,
            population=individuals,
            archive=[Archived(*entry) for entry in evolution.archived()],
            best=Individual(evolution.best.program, evolution.best.error, problem),
        )


def _follow(task: Task) -> Iterator[Generation]:
    problem = task.setup.problem

    def individual(program: Any) -> Individual:
        return Individual(program, problem.error(outputs_of(program, problem)), problem)

    for progress in search(problem, task.setup.settings, task.seed):
        front = [individual(each.program) for each in progress.front]
        best = individual(progress.best.program)
        yield Generation(progress.generations, progress.evaluations, front, [], best)
