"""One population of Push programs, from generation to generation."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.kernels.jit import kernel
from bpnumba.kernels.rng import below, seeded
from bpnumba.problems import Problem
from bpnumba.push.breeding import Genomes, breed, genomes, parents_needed, randomise
from bpnumba.push.lanes import Lane
from bpnumba.push.machine import Machine, load, run
from bpnumba.push.program import PushProgram, answers_of
from bpnumba.push.selection import lexicase, tournaments
from bpnumba.push.settings import PushSettings
from bpnumba.push.tasks import LANES
from bpnumba.push.tokens import CLOSE
from bpnumba.push.trace_model import TraceModel, adjusted, learn, trace_model

CHUNK = 1000  # programs evaluated between returns to Python


class Scores(NamedTuple):
    """How each program of a population fares on the sample."""

    right: np.ndarray  # [program, case]
    wrong: np.ndarray  # [program]
    size: np.ndarray  # instructions
    model_nodes: np.ndarray
    model_errors: np.ndarray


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
        wrong = 0
        for start in range(0, len(target), LANES):
            run(machine, code, start // LANES)
            wanted = target[start : start + LANES]
            right = scores.right[i, start:]
            for lane in range(len(wanted)):
                right[lane] = machine.answers[lane] == wanted[lane]
                wrong += machine.answers[lane] != wanted[lane]
        size = 0
        for place in range(len(code)):
            size += code[place] != CLOSE
        scores.wrong[i] = wrong
        scores.size[i] = size
        if model is not None:
            scores.model_nodes[i], scores.model_errors[i] = learn(model, machine)


class Evolution:
    """A population, and the sample of a `problem`'s cases that it runs on.

    `settings` say how it breeds, and `seed` decides all that is random.
    """

    fewest_wrong: int  # since the restart
    idle_generations: int

    def __init__(self, problem: Problem, settings: PushSettings, seed: int) -> None:
        self.problem = problem
        self.settings = settings
        self.rng = seeded(seed)
        self.boolean = problem.target.dtype == bool
        self.all_cases = load(problem.inputs, self.boolean)
        self._take(np.arange(min(settings.sample, len(problem.target))))
        population = settings.population
        self.programs = genomes(population, len(problem.inputs))
        self.spare = genomes(population, len(problem.inputs))
        self.scores = Scores(
            right=np.empty((population, len(self.sample)), bool),
            wrong=np.zeros(population, np.int64),
            size=np.zeros(population, np.int64),
            model_nodes=np.zeros(population, np.int64),
            model_errors=np.zeros(population, np.int64),
        )
        self.chosen = np.empty(parents_needed(population), np.int64)
        self._restart()

    def evaluate(self) -> tuple[PushProgram, np.ndarray]:
        """Score the population. Returns its best program, and which of all cases that one fails."""
        scores = self.scores
        for first in range(0, self.settings.population, CHUNK):
            _evaluate(self.machine, self.target, self.model, self.programs, scores, first)
        leaders = np.flatnonzero(scores.wrong == scores.wrong.min())
        best = leaders[scores.size[leaders].argmin()]
        code = self.programs.code[best, : self.programs.size[best]].copy()
        failed = answers_of(self.all_cases, code) != self.problem.target
        wrong = int(np.count_nonzero(failed))
        if wrong > scores.wrong[best]:
            self._take_in_one_of(failed)
        if wrong < self.fewest_wrong:
            self.fewest_wrong = wrong
            self.idle_generations = 0
        else:
            self.idle_generations += 1
        return PushProgram(code, self.machine.length, self.boolean), failed

    def advance(self) -> None:
        """Breed the next generation, or start afresh after a solution or a long wait."""
        settings = self.settings
        scores = self.scores
        if self.fewest_wrong == 0 or 0 < settings.patience <= self.idle_generations:
            self._restart()
            return
        cases = len(self.sample)
        fitness = adjusted(scores.wrong, scores.model_nodes, scores.model_errors, cases, settings)
        fitness += settings.parsimony * scores.size
        if settings.lexicase:
            lexicase(self.rng, scores.right, fitness, settings.tournament, self.chosen)
        else:
            tournaments(self.rng, fitness, settings.tournament, self.chosen)
        children = self.spare
        breed(self.rng, self.programs, self.chosen, children)
        self.spare = self.programs
        self.programs = children

    def details(self) -> dict[str, Any]:
        """The population's best value of each objective, and its mean size."""
        scores = self.scores
        cases = len(self.sample)
        objectives = {"f": float(scores.wrong.min() / cases)}
        if self.settings.traced:
            objectives["e"] = float(scores.model_errors.min() / cases)
            objectives["c"] = float(1 - 1 / scores.model_nodes.min())
        return {"objectives": objectives, "mean_size": float(scores.size.mean())}

    def _restart(self) -> None:
        randomise(self.rng, self.programs)
        self.fewest_wrong = len(self.problem.target) + 1
        self.idle_generations = 0

    def _take(self, sample: np.ndarray) -> None:
        target = self.problem.target[sample]
        self.sample = sample
        self.target = target.astype(Lane)
        self.machine = load(self.problem.inputs[:, sample], self.boolean, self.settings.traced)
        self.model = trace_model(target) if self.settings.traced else None

    def _take_in_one_of(self, failed: np.ndarray) -> None:
        """Replace the sample's oldest case by a failed one from outside it."""
        outside = failed.copy()
        outside[self.sample] = False
        cases = np.flatnonzero(outside)
        self._take(np.append(cases[below(self.rng, len(cases))], self.sample[:-1]))
