"""PANGEA (Krawiec and Swan 2013): evolution of Push programs, guided by patterns in their traces."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .clock import Clock
from .errors import lookup
from .jit import kernel
from .problems import Problem
from .push import CLOSE, Machine, load, run
from .push_breeding import Genomes, breed, genomes, lexicase, randomise, tournaments
from .push_programs import PushProgram, answers_of
from .push_tasks import CONFIGS, LANES, PushSettings, user_task
from .push_traces import TraceModel, adjusted, learn, trace_model
from .records import Outcome
from .rng import below, seeded
from .settings import number

CHUNK = 1000  # programs evaluated between returns to Python


class Scores(NamedTuple):
    right: np.ndarray  # [program, case]
    wrong: np.ndarray  # [program]
    size: np.ndarray  # instructions
    nodes: np.ndarray  # of the trace model
    errors: np.ndarray


@kernel
def _evaluate(
    machine: Machine, target: np.ndarray, model: TraceModel | None, programs: Genomes,
    scores: Scores, first: int,
) -> None:  # fmt: skip
    for i in range(first, min(first + CHUNK, len(programs.size))):
        code = programs.code[i, : programs.size[i]]
        wrong = size = 0
        for start in range(0, len(target), LANES):
            run(machine, code, start // LANES)
            wanted, right = target[start : start + LANES], scores.right[i, start:]
            for lane in range(len(wanted)):
                right[lane] = machine.answers[lane] == wanted[lane]
                wrong += machine.answers[lane] != wanted[lane]
        for place in range(len(code)):
            size += code[place] != CLOSE
        scores.wrong[i], scores.size[i] = wrong, size
        if model is not None:
            scores.nodes[i], scores.errors[i] = learn(model, machine)


class Evolution:
    """A population, and the sample of the training cases that it runs on."""

    def __init__(self, problem: Problem, settings: PushSettings, seed: int) -> None:
        self.problem, self.settings, self.rng = problem, settings, seeded(seed)
        self.everything = load(problem.inputs, problem.target.dtype == bool)
        self.sample = np.arange(min(settings.sample, len(problem.target)))
        self.replaced = 0
        self._load_sample()
        n = settings.population
        self.programs, self.spare = (genomes(n, len(problem.inputs)) for _ in range(2))
        self.scores = Scores(np.empty((n, len(self.sample)), bool), *np.zeros((4, n), np.int64))
        self.chosen = np.empty(n + n // 2, np.int64)
        self.restart()

    def _load_sample(self) -> None:
        traced, target = self.settings.traced, self.problem.target[self.sample]
        self.machine = load(self.problem.inputs[:, self.sample], self.everything.boolean, traced)
        self.target = target.astype(np.float32)
        self.model = trace_model(target) if traced else None

    def restart(self) -> None:
        randomise(self.rng, self.programs)

    def evaluate(self) -> tuple[int, PushProgram]:
        """Score the population. Returns its best program, and that one's wrong training cases."""
        scores = self.scores
        for first in range(0, self.settings.population, CHUNK):
            _evaluate(self.machine, self.target, self.model, self.programs, scores, first)
        self.fitness = adjusted(*scores[1:2], *scores[3:], len(self.target), self.settings)
        best = np.argmin(scores.wrong * 100 + scores.size)
        code = self.programs.code[best, : self.programs.size[best]].copy()
        failed = np.flatnonzero(answers_of(self.everything, code) != self.problem.target)
        if len(failed) > scores.wrong[best]:  # a case that it fails replaces the sample's oldest
            outside = np.setdiff1d(failed, self.sample, assume_unique=True)
            self.sample[-1 - self.replaced % len(self.sample)] = outside[
                below(self.rng, len(outside))
            ]
            self.replaced += 1
            self._load_sample()
        return len(failed), PushProgram(code, self.machine.length, self.machine.boolean)

    def advance(self) -> None:
        size = self.settings.tournament
        if self.settings.lexicase:
            lexicase(self.rng, self.scores.right, self.fitness, size, self.chosen)
        else:
            tournaments(self.rng, self.fitness, size, self.chosen)
        breed(self.rng, self.programs, self.chosen, self.spare)
        self.programs, self.spare = self.spare, self.programs


def search(problem: Problem, settings: PushSettings, seed: int) -> Outcome:
    clock, evolution = Clock(settings.time), Evolution(problem, settings, seed)
    history: dict[str, list[Any]] = {}
    record = attempt = (np.inf, 0)  # the fewest wrong cases, then the least size
    generations = idle = sizes = 0
    while True:
        wrong, program = evolution.evaluate()
        scores = evolution.scores
        sizes += int(scores.size.sum())
        if not wrong:
            program = program.simplified(problem.inputs)
        if settings.history or wrong < record[0]:
            notes = {
                "generation": generations,
                "error": min(wrong, record[0]) / len(problem.target),
            }
            if settings.history:
                notes |= {"objectives": {}, "mean_size": float(scores.size.mean())}
            for name, value in notes.items():
                history.setdefault(name, []).append(value)
        if (wrong, len(program)) < record:
            best, record = program, (wrong, len(program))
        idle, attempt = (0, (wrong, 0)) if wrong < attempt[0] else (idle + 1, attempt)
        generations += 1
        spent = clock.expired if settings.time else generations == settings.generations
        if spent or not (wrong or settings.patience):
            break
        if not wrong or 0 < settings.patience <= idle:
            evolution.restart()
            attempt = (np.inf, 0)
        else:
            evolution.advance()
    evaluations = generations * settings.population
    return Outcome(
        best.simplified(problem.inputs), generations, evaluations, sizes / evaluations, history
    )


@dataclass(frozen=True, eq=False, repr=False)
class FittedProgram(PushProgram):
    error: float  # the share of the given arrays that it answers wrongly


def fit_push(
    arrays: Any, answers: Any, config: str = "PANGEAX", *, seed: int = 0,
    max_time: float | None = None, **changes: Any,
) -> FittedProgram:  # fmt: skip
    """Find a Push program that gives each integer array its Boolean or integer answer.

    `changes` are settings, such as `generations=100`. Call the result on a list of new arrays.
    """
    problem = user_task(arrays, answers)
    known = [entry.name for entry in fields(PushSettings)]
    changes = {lookup("setting", name, known): value for name, value in changes.items()}
    settings = replace(
        CONFIGS[lookup("configuration", config, CONFIGS)], **{"time": max_time} | changes
    )
    program = search(problem, settings, number("seed", seed, 0, 2**63 - 1)).program
    error = problem.error(program.outputs(problem.inputs))
    return FittedProgram(program.code, program.length, program.boolean, error)
