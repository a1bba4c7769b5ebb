"""A run as Python sees it: it makes and grows the kernels' arrays, and keeps the best programs."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bpnumba.bpgp.archive import new_archive
from bpnumba.bpgp.behavior import new_modeller
from bpnumba.bpgp.drivers import MAX_POOL, new_drivers
from bpnumba.bpgp.evaluation import arrange
from bpnumba.bpgp.generation import COUNTS, Rules, Run, advance
from bpnumba.bpgp.measures import PER_TEST, View, new_window
from bpnumba.bpgp.node_store import enlarged, new_store, tokens
from bpnumba.bpgp.operators import link, new_breeder
from bpnumba.bpgp.settings import TreeSettings
from bpnumba.bpgp.survival import new_population
from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.instructions import CONSTANT, arity_of, index_of, token_of
from bpnumba.kernels.interpret import outputs
from bpnumba.kernels.records import record
from bpnumba.kernels.rng import seeded
from bpnumba.kernels.routines import seed_own_code
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Front

NODES_PER_INDIVIDUAL = 48  # at first; the store grows as it must
FIRST_COLUMNS = 256  # of the trace table, likewise
RANDOM_CONSTANTS = 100  # that a run draws, for its leaves to choose from
DRAWS_PER_AIM = 8  # so that children aim with different parts
CONSTANT_DIGITS = 3
PAUSE = 0.03  # seconds between two returns to Python
MARGIN = 1e-14  # by which a child must beat the best of the run


class Evolution:
    """The run on a `problem` with these `settings`, this `budget` and this `seed`."""

    def __init__(self, problem: Problem, settings: TreeSettings, budget: Budget, seed: int) -> None:
        self.problem = problem
        self.settings = settings
        self.budget = budget
        self.max_depth = settings.max_depth
        if problem.domain == "regression":
            self.max_depth = min(settings.max_depth, settings.formula_depth)
        self.best = Candidate(None, 0, math.inf, math.inf)
        self.generations = 0  # that are complete, the random first one included
        self.front: Front[Candidate] = Front()  # of those that have been the best
        starts = [problem.parse(text) for text in settings.start]
        drawn = self._random_constants(seed)
        given = [number for each in starts for number in each.numbers[each.code == CONSTANT]]
        self.constants = np.array([*drawn, *dict.fromkeys(given)], float)
        self.run = self._new_run(seed, len(drawn), sum(map(len, starts)))
        for program in starts:
            self._enter(program)
        if not isinstance(settings.objectives, str) or any(
            map(callable, (settings.learner, settings.selection, settings.harvest))
        ):
            seed_own_code(seed)

    def _random_constants(self, seed: int) -> list[float]:
        if not self.settings.constants or self.problem.domain != "regression":
            return []
        draws = np.random.default_rng([seed, 1]).uniform(-1, 1, RANDOM_CONSTANTS)
        return [float(f"{each:.{CONSTANT_DIGITS}g}") for each in self.settings.constants * draws]

    def _new_run(self, seed: int, random_constants: int, starting_nodes: int) -> Run:
        problem = self.problem
        settings = self.settings
        needs = settings.needs
        models = settings.models
        if "unlabelled" in needs and problem.unlabelled is None:
            raise InputError(f"an objective reads unlabelled tests, and {problem.name} has none")
        if settings.downsample < 1 and not (settings.selection_function and "errors" in needs):
            raise InputError("downsample needs a selection that reads each test, such as lexicase")
        own_learner = callable(settings.learner) and models
        reads_tests = bool(needs & PER_TEST or own_learner or settings.harvest_function)
        arrangement = arrange(problem, seed, self.constants, long=reads_tests)
        tests = arrangement.tests
        self._model_target = problem.target[arrangement.sample]

        size = settings.population
        rng = seeded(seed)
        breeder = new_breeder(problem, self.max_depth, size, random_constants)
        leaves = len(problem.inputs) + len(self.constants)
        capacity = NODES_PER_INDIVIDUAL * size + 4 * breeder.most_nodes + starting_nodes
        store = new_store(leaves, tests.spare, self.max_depth, capacity)
        population = new_population(settings)
        most_useful = len(arrangement.sample) if models else 0
        candidates = size * most_useful + (MAX_POOL if settings.harvest_function else 0)
        archived = settings.archive if settings.archives else 0
        archive = new_archive(
            archived, candidates, settings.archive_terminals, DRAWS_PER_AIM * settings.aim
        )
        ranking = population.ranking
        window = new_window(
            problem, arrangement, self.constants, settings.downsample, ranking.objectives, rng
        )
        view = View(window, store, population.individuals, ranking.keys)
        # Each who is rescued needs a place among the parents.
        mates = size if settings.rescues else math.ceil(size * (1 + settings.crossover))
        return Run(
            rules=Rules(
                mutation=settings.mutation,
                crossover=settings.crossover,
                insertion=settings.insertion if problem.domain == "discrete" else 0.0,
                tournament=settings.tournament,
                redraw_seen=settings.redraw_seen,
                rescues=settings.rescues,
                aim=settings.aim,
                learns=models and not own_learner,
                judges=settings.judges,
            ),
            rng=rng,
            tests=tests,
            store=store,
            breeder=breeder,
            modeller=new_modeller(tests, self._model_target, settings, FIRST_COLUMNS),
            population=population,
            useful=np.empty((2 * size, most_useful), np.int64),
            archive=archive,
            drivers=new_drivers(settings, view, archive),
            window=window,
            mates=np.empty(mates, np.int64),
            counts=record(COUNTS),
        )

    def _enter(self, program: Program) -> None:
        """Make a given program the next child of the first generation."""
        run = self.run
        depth = program.fold(lambda _: 1, lambda _: 1, lambda _, depths: 1 + max(depths))
        if depth > self.max_depth:
            raise InputError(
                f"a starting program is {depth} deep, and the limit is {self.max_depth}"
            )
        allowed = {each.token for each in self.problem.instructions}
        for token in set(program.code[arity_of(program.code) > 0].tolist()) - allowed:
            name = program.instructions[index_of(token)].name
            raise InputError(f"a starting program uses {name}, which {self.problem.name} lacks")
        code = as_leaves(program, len(self.problem.inputs), self.constants)
        child = run.population.children[run.counts.bred]
        stack = np.empty(len(code), np.int64)
        run.population.individuals["program"][child] = link(run.store, code, stack)
        run.counts.bred += 1

    @property
    def finished(self) -> bool:
        """Whether the problem is solved, or the budget is spent."""
        if self.budget.timed:
            spent = self.generations > 0 and self.budget.spent
        else:
            spent = self.generations > self.settings.generations
        return spent or self.best.error == 0

    def steps(self, singly: bool = False) -> Iterator[None]:
        """Run to the end. Pause at each improvement and now and then, or take steps `singly`."""
        clock = self.budget.clock
        stride = 1
        while not self.finished:
            before = self.generations
            began = clock.seconds
            if not self.budget.timed:
                stride = min(stride, self.settings.generations + 1 - before)
            advanced = advance(self.run, stride, self.best.error * (1 - MARGIN))
            self.generations = int(self.run.counts["generations"])
            if not advanced:
                self._enlarge()
                continue
            self._take_note()
            if not singly:
                now = clock.seconds
                pace = (self.generations - before) / max(now - began, 1e-9)
                stride = max(1, min(2 * stride, int(pace * min(PAUSE, clock.limit - now))))
            yield

    def program(self, place: int) -> Program:
        """A copy of the program at a `place` of the store."""
        program = self.problem.program(tokens(self.run.store, place))
        if len(self.constants):
            leaves = index_of(program.code) - len(self.problem.inputs)
            constant = (arity_of(program.code) == 0) & (leaves >= 0)
            program.numbers[constant] = self.constants[leaves[constant]]
            program.code[constant] = CONSTANT
        return program

    def archived(self) -> list[tuple[Program, float]]:
        """The archive's subprograms, each with its utility."""
        archive = self.run.archive
        entries = archive.entries[: archive.cursor.filled].tolist()
        return [(self.program(place), utility) for place, utility in entries]

    def objectives(self, individuals: Any) -> dict[str, np.ndarray]:
        """Each objective's values for the `individuals` at some indices."""
        ranking = self.run.population.ranking
        values = ranking.keys[ranking.objectives][:, individuals]
        return dict(zip(self.settings.objective_functions, values))

    def _enlarge(self) -> None:
        run = self.run
        if run.counts.evaluated < self.settings.population:
            self.run = run._replace(store=enlarged(run.store))
        else:
            size = 2 * int(run.store.cursors.largest)
            modeller = new_modeller(run.tests, self._model_target, self.settings, size)
            self.run = run._replace(modeller=modeller)

    def _take_note(self) -> None:
        child = self.run.population.individuals[self.run.counts["best"]]
        error = float(child["error"])
        if error < self.best.error * (1 - MARGIN):
            program = self.program(child["program"])
            if self.problem.domain == "regression":
                # A chaotic program can owe its error to the last bits of the vectorised functions.
                error = self.problem.error(outputs(program, self.problem.inputs))
            if error < self.best.error:
                self.best = Candidate(program, len(program), error, error)
                self.front.add(self.best)


def as_leaves(program: Program, variables: int, constants: np.ndarray) -> np.ndarray:
    """The tokens of a `program`, with each of its `constants` as a leaf after the `variables`."""
    code = program.code.copy()
    places = {value: variables + i for i, value in enumerate(constants.tolist())}
    for node in np.flatnonzero(code == CONSTANT):
        code[node] = token_of(places[program.numbers[node]])
    return code
