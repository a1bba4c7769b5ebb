"""The generational loop that all six of the paper's configurations share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpnumba.bpgp.archive import Archive, draw, greatest_utility, new_archive, offer, refill
from bpnumba.bpgp.behavior import Modeller, fingerprint_rows, model, new_modeller
from bpnumba.bpgp.evaluation import Tests, arrange, evaluate
from bpnumba.bpgp.forest import Forest, collect, enlarged, has_room, new_forest, root, tokens
from bpnumba.bpgp.objectives import OBJECTIVES
from bpnumba.bpgp.operators import (
    INITIAL_DEPTHS,
    MUTATION_DEPTH,
    REFUSED,
    Breeder,
    grow,
    is_new,
    new_breeder,
    plant,
    select_node,
)
from bpnumba.bpgp.population import Population, new_population, survive
from bpnumba.bpgp.settings import Learner, TreeSettings
from bpnumba.budget import Budget
from bpnumba.kernels.containers import tournament
from bpnumba.kernels.interpret import outputs, trace
from bpnumba.kernels.jit import counters, kernel
from bpnumba.kernels.rng import Rng, below, seeded, uniform
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.settings import number

TRIES = 100  # for a child that is new and not too deep
UNKNOWN = -1  # |U(p)|, until a child has its model
PROGRESS = counters("generations", "bred", "nodes", "best")


class Rules(NamedTuple):
    mutation: float
    crossover: float
    tournament: int
    redraw_seen: bool
    learns: bool  # whether the kernels learn the children's models
    judges: bool  # whether selection needs them; otherwise only the survivors get one


class Run(NamedTuple):
    """The whole state of a run."""

    rules: Rules
    rng: Rng
    tests: Tests
    forest: Forest
    breeder: Breeder
    modeller: Modeller
    population: Population
    useful: np.ndarray  # [individual]: the places of a child's U(p)
    archive: Archive
    # The generations that are complete, the children of the next that are, the nodes of all
    # programs so far, and the last generation's best child.
    progress: np.ndarray


@kernel(inline=True)
def _parent(run: Run) -> int:
    population = run.population
    winner = population.order[tournament(run.rng, population.fitness, run.rules.tournament)]
    return int(population.individuals[winner].program)


@kernel(inline=True)
def _random_program(run: Run) -> int:
    """Ramped half-and-half."""
    forest, at, (least, most) = run.forest, run.forest.at[0], INITIAL_DEPTHS
    code, taken = at.code, at.taken
    for _ in range(TRIES):
        at.code, at.taken = code, taken
        program = grow(forest, run.breeder, run.rng, least + below(run.rng, most - least + 1), 0.5)
        if is_new(run.breeder, root(forest, program).syntax):
            break
    return program


@kernel(inline=True)
def _breed(run: Run, entries: np.ndarray, greatest: float) -> int:
    """A child, or after too many tries a copy of a parent. An empty archive means mutation."""
    forest, breeder, rng, rules = run.forest, run.breeder, run.rng, run.rules
    at, chance = forest.at[0], uniform(rng)
    code, taken = at.code, at.taken
    for _ in range(TRIES):
        if rules.mutation < chance <= rules.mutation + rules.crossover:
            part = select_node(forest, breeder.path, rng, _parent(run))[0]
        elif rules.mutation < chance and len(entries):
            part = entries[draw(entries, greatest, rng)].program
        else:
            part = grow(forest, breeder, rng, MUTATION_DEPTH, 0.0)
        parent = _parent(run)
        child = plant(forest, breeder, rng, parent, part, rules.redraw_seen)
        if child != REFUSED:
            return child
        at.code, at.taken = code, taken
    return parent


@kernel
def _make_children(run: Run) -> bool:
    """Breed and evaluate the next generation. False if it must pause for more room."""
    forest, individuals, progress = run.forest, run.population.individuals, run.progress[0]
    children = run.population.order[len(run.population.fitness) :]
    entries = run.archive.entries[: run.archive.filled[0]]
    greatest, most_nodes = greatest_utility(entries), run.breeder.most_nodes
    for child in children[progress.bred :]:
        individuals[child].program = REFUSED
    while progress.bred < len(children):
        if not (has_room(forest, most_nodes) or collect(forest, individuals, entries)):
            return False
        first = progress.bred
        while progress.bred < len(children) and has_room(forest, most_nodes):
            p = individuals[children[progress.bred]]
            if progress.generations:
                p.program = _breed(run, entries, greatest)
            else:
                p.program = _random_program(run)
            progress.bred += 1
        evaluate(forest, run.tests, individuals, children[first : progress.bred])
        if run.rules.learns or run.archive.capacity:
            fingerprint_rows(forest)
        forest.at[0].executed = forest.at[0].taken
    return not run.rules.learns or forest.at[0].largest <= len(run.modeller.places)


@kernel
def _choose_parents(run: Run) -> None:
    """End a generation: note its best child, learn the models, select, and refill the archive."""
    population, progress = run.population, run.progress[0]
    individuals, size = population.individuals, len(population.fitness)
    progress.best = population.order[size]
    for child in population.order[size:]:
        p, best = individuals[child], individuals[progress.best]
        progress.nodes += p.size
        if p.error < best.error or (p.error == best.error and p.size < best.size):
            progress.best = child
        if run.rules.learns and run.rules.judges:
            model(run.modeller, run.forest, run.tests, run.rng, p, run.useful[child])
        elif run.rules.learns:
            p.useful = UNKNOWN
    survive(population, progress.generations > 0)
    if run.archive.capacity:
        for parent in population.order[:size]:
            p = individuals[parent]
            if p.useful == UNKNOWN:
                model(run.modeller, run.forest, run.tests, run.rng, p, run.useful[parent])
            offer(run.archive, run.forest, run.useful[parent, : p.useful], p.model_error)
            p.useful = 0  # only children that have just survived contribute
        refill(run.archive, run.forest, run.rng)
    progress.generations, progress.bred = progress.generations + 1, 0


@kernel
def _advance(run: Run, generations: int, bar: float) -> bool:
    """Go on until a child's error is under `bar`, or for `generations`. False for more room."""
    for _ in range(generations):
        if not _make_children(run):
            return False
        _choose_parents(run)
        if run.population.individuals[run.progress[0].best].error < bar:
            break
    return True


class Evolution:
    """A run as Python sees it: it grows the kernels' arrays, and keeps the best program."""

    def __init__(self, problem: Problem, settings: TreeSettings, budget: Budget, seed: int) -> None:
        self.problem, self.settings, self.clock = problem, settings, budget.clock
        self.learner = settings.own_learner()
        self.best: list[Program] = []  # each improved on the one before
        self.error = self.bar = np.inf

        size = settings.population
        tests, self.sample = arrange(problem, seed)
        breeder = new_breeder(problem, settings.max_depth, size)
        capacity = 48 * size + 4 * breeder.most_nodes
        most_useful = len(self.sample) if settings.models else 0
        learns = settings.models and self.learner is None
        self.run = Run(
            Rules(
                settings.mutation,
                settings.crossover,
                settings.tournament,
                settings.redraw_seen,
                learns,
                settings.judges,
            ),
            seeded(seed),
            tests,
            new_forest(len(problem.inputs), tests.spare, settings.max_depth, capacity),
            breeder,
            new_modeller(tests, self.sample, settings, 256),
            new_population(settings),
            np.empty((2 * size, most_useful), np.int64),
            new_archive(
                settings.archive if settings.archives else 0,
                size * most_useful,
                settings.archive_terminals,
            ),
            np.zeros(1, PROGRESS),
        )

    @property
    def generations(self) -> int:
        """Those that are complete, the random first one included."""
        return int(self.run.progress["generations"][0])

    def steps(self) -> Iterator[None]:
        """Run to the end, pausing at each improvement and about 30 times a second."""
        last = self.settings.generations if self.settings.time is None else 1 << 62
        stride = 1
        while not self.best or (self.error and self.generations <= last and not self.clock.expired):
            before, began = self.generations, self.clock.seconds
            if self.learner:
                advanced = self._advance_with(self.learner)
            else:
                advanced = _advance(self.run, min(stride, last + 1 - before), self.bar)
            if not advanced:
                self._enlarge()
                continue
            self._take_note()
            now = self.clock.seconds
            if not self.settings.history:
                pace = (self.generations - before) / (now - began + 1e-9)
                stride = max(1, min(2 * stride, int(pace * min(0.03, self.clock.limit - now))))
            yield

    def program(self, place: int) -> Program:
        return self.problem.program(tokens(self.run.forest, place))

    def _enlarge(self) -> None:
        run = self.run
        if run.progress["bred"][0] < self.settings.population:
            self.run = run._replace(forest=enlarged(run.forest))
        else:
            size = 2 * int(run.forest.at["largest"][0])
            modeller = new_modeller(run.tests, self.sample, self.settings, size)
            self.run = run._replace(modeller=modeller)

    def _advance_with(self, learner: Learner) -> bool:
        run = self.run
        if not _make_children(run):
            return False
        for child in run.population.order[self.settings.population :]:
            p = run.population.individuals[child]
            table = trace(self.program(p["program"]), self.problem.inputs).T
            error, size, used = learner(table, self.problem.target)
            p["model_error"] = number("the error that the learner returns", error, 0.0, 1.0)
            p["model_size"] = number("the size that the learner returns", size, 1, 10**15)
            columns = np.arange(p["size"])[sorted(set(used))][: run.useful.shape[1]]
            p["useful"] = len(columns)
            run.useful[child, : len(columns)] = p["program"] + 1 - p["size"] + columns
        _choose_parents(run)
        return True

    def _take_note(self) -> None:
        child = self.run.population.individuals[self.run.progress["best"][0]]
        if child["error"] < self.bar:
            program, error = self.program(child["program"]), float(child["error"])
            if self.problem.domain == "regression":
                # A chaotic program can owe its error to the last bits of the vectorised functions.
                error = self.problem.error(outputs(program, self.problem.inputs))
            if error < self.error:
                self.best.append(program)
                self.error, self.bar = error, error * (1 - 1e-14)

    def details(self) -> dict[str, object]:
        population, archive = self.run.population, self.run.archive
        parents = population.order[: self.settings.population]
        lowest = dict(zip(OBJECTIVES, population.ranking.keys[:, parents].min(axis=1).tolist()))
        return {
            "objectives": {letter: lowest[letter] for letter in self.settings.objectives},
            "mean_size": float(population.individuals["size"][parents].mean()),
            "archive": [
                [str(self.program(place)), utility]
                for place, utility in archive.entries[: archive.filled[0]].tolist()
            ],
        }


def explore(problem: Problem, settings: TreeSettings, seed: int) -> Iterator[list[Program]]:
    """The best-of-run programs so far, again and again until the run ends."""
    evolution = Evolution(problem, settings, Budget(settings.time), seed)
    for _ in evolution.steps():
        yield list(evolution.best)
