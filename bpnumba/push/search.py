"""PANGEA (Krawiec and Swan 2013): Push programs evolve, guided by patterns in their traces."""

import math
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import below, seeded
from bpnumba.problems import Problem
from bpnumba.progress import Candidate, Progress
from bpnumba.push.breeding import (
    MAX_SIZE,
    Genomes,
    breed,
    genomes,
    lexicase,
    randomise,
    tournaments,
)
from bpnumba.push.machine import CLOSE, Lane, Machine, load, run
from bpnumba.push.program import PushProgram, answers_of
from bpnumba.push.settings import PushSettings
from bpnumba.push.tasks import LANES
from bpnumba.push.trace_model import TraceModel, adjusted, learn, trace_model
from bpnumba.push.voting import Ballot, with_shuffles

CHUNK = 1000  # programs evaluated between returns to Python


class Scores(NamedTuple):
    right: np.ndarray  # [program, case]
    wrong: np.ndarray  # [program]
    size: np.ndarray  # instructions
    nodes: np.ndarray  # of the trace model
    errors: np.ndarray


@kernel
def _evaluate(
    machine: Machine,
    target: np.ndarray,
    model: TraceModel | None,
    programs: Genomes,
    scores: Scores,
    first: int,
) -> None:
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
        self._take(np.arange(min(settings.sample, len(problem.target))))
        n = settings.population
        self.programs, self.spare = (genomes(n, len(problem.inputs)) for _ in range(2))
        self.scores = Scores(np.empty((n, len(self.sample)), bool), *np.zeros((4, n), np.int64))
        self.chosen = np.empty(n + n // 2, np.int64)
        self._restart()

    def _take(self, sample: np.ndarray) -> None:
        traced, target = self.settings.traced, self.problem.target[sample]
        self.sample, self.target = sample, target.astype(Lane)
        self.machine = load(self.problem.inputs[:, sample], self.everything.boolean, traced)
        self.model = trace_model(target) if traced else None

    def _restart(self) -> None:
        randomise(self.rng, self.programs)
        self.fewest, self.idle = len(self.problem.target) + 1, 0

    def evaluate(self) -> tuple[PushProgram, np.ndarray]:
        """Score the population. Returns its best program, and which cases that one fails."""
        scores = self.scores
        for first in range(0, self.settings.population, CHUNK):
            _evaluate(self.machine, self.target, self.model, self.programs, scores, first)
        best = np.argmin(scores.wrong * (MAX_SIZE + 1) + scores.size)
        code = self.programs.code[best, : self.programs.size[best]].copy()
        failed = answers_of(self.everything, code) != self.problem.target
        wrong = int(np.count_nonzero(failed))
        if wrong > scores.wrong[best]:  # a case that it fails replaces the sample's oldest
            outside = failed.copy()
            outside[self.sample] = False
            new = np.flatnonzero(outside)[below(self.rng, wrong - scores.wrong[best])]
            self._take(np.append(new, self.sample[:-1]))
        self.fewest, self.idle = (wrong, 0) if wrong < self.fewest else (self.fewest, self.idle + 1)
        return PushProgram(code, self.machine.length, self.machine.boolean), failed

    def advance(self) -> None:
        """Breed the next generation, or start afresh after a solution or a long wait."""
        settings, scores = self.settings, self.scores
        if not self.fewest or 0 < settings.patience <= self.idle:
            return self._restart()
        fitness = adjusted(scores.wrong, scores.nodes, scores.errors, len(self.sample), settings)
        fitness += settings.parsimony * scores.size
        if settings.lexicase:
            lexicase(self.rng, scores.right, fitness, settings.tournament, self.chosen)
        else:
            tournaments(self.rng, fitness, settings.tournament, self.chosen)
        breed(self.rng, self.programs, self.chosen, self.spare)
        self.programs, self.spare = self.spare, self.programs

    def details(self) -> dict[str, Any]:
        scores, cases = self.scores, len(self.sample)
        objectives = {"f": float(scores.wrong.min() / cases)}
        if self.settings.traced:
            objectives["e"] = float(scores.errors.min() / cases)
            objectives["c"] = float(1 - 1 / scores.nodes.min())
        return {"objectives": objectives, "mean_size": float(scores.size.mean())}


def search(
    problem: Problem, settings: PushSettings, budget: Budget, seed: int
) -> Iterator[Progress]:
    ballot = Ballot(problem.inputs, seed)
    extended = with_shuffles(problem, seed) if settings.symmetry else problem
    evolution = Evolution(extended, settings, seed)
    best = Candidate(None, 0, math.inf, math.inf)
    nodes = 0
    for generation in count():
        program, failed = evolution.evaluate()
        nodes += int(evolution.scores.size.sum())
        error = float(failed[: problem.tests].mean())
        if error < best.error:
            best = Candidate(program, len(program), error, error)
        if not failed.any():
            ballot.add(program.simplified(extended.inputs))
        spent = budget.spent if budget.timed else generation == settings.generations
        finished = spent or ballot.votes == settings.votes
        if finished:
            program = ballot.winner if ballot.votes else best.program.simplified(problem.inputs)
            best = best._replace(program=program, size=len(program))
        evaluations = (generation + 1) * settings.population
        details = evolution.details() if settings.history else {}
        yield Progress([best], best, generation, evaluations, nodes / evaluations, details)
        if finished:
            return
        evolution.advance()
