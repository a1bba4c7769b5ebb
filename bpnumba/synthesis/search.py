"""The search: rounds of moves on each output, until the best program stops getting better."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bpnumba.budget import Budget
from bpnumba.progress import Candidate, Front, Progress
from bpnumba.settings import Settings
from bpnumba.synthesis.engine.columns import Rows
from bpnumba.synthesis.engine.goals import Goal, Record, Solver
from bpnumba.synthesis.engine.heap import Heap
from bpnumba.synthesis.engine.scopes import Scope
from bpnumba.synthesis.engine.vocabulary import constants_for, leaves_for
from bpnumba.synthesis.language.expressions import Node, call, constant, number, variable
from bpnumba.synthesis.language.kinds import FLOAT
from bpnumba.synthesis.moves.catalog import MOVES
from bpnumba.synthesis.moves.siblings import Part, combinations, solve_together
from bpnumba.synthesis.problem import TypedProblem
from bpnumba.synthesis.program import TypedProgram
from bpnumba.synthesis.tolerance import PRECISE

ERROR_COST = 1e9  # so that a program with fewer wrong cases is always preferred
FEW_EXAMPLES = 40  # with fewer, chance fits are common, and the search goes on for longer
EXTRA_ROUNDS = 2
MOST_RIVALS = 16
CHECK_WORK = 1500  # of the reference interpreter, for each token and test


def _scope(problem: TypedProblem, heap: Heap) -> Scope:
    inputs = [variable(*pair) for pair in zip(problem.variables, problem.input_kinds)]
    columns = {x.value: heap.encode(x.kind, list(row)) for x, row in zip(inputs, problem.inputs)}
    leaves = leaves_for(inputs, problem.inputs)
    constants = constants_for(problem.inputs.ravel(), problem.target)
    return Scope(Rows(heap, problem.tests, columns), leaves, constants, 0, ())


def _parts(problem: TypedProblem, heap: Heap) -> list[Part]:
    parts = []
    for output, kind in enumerate(problem.output_kinds):
        values = [outputs[output] for outputs in problem.target]
        tolerance = np.array([problem.allowance(output, value) for value in values])
        parts.append(Part(kind, heap.encode(kind, values), tolerance))
    return parts


def _rounded(node: Node, decimals: int) -> Node:
    if node.kind == FLOAT:
        return call("round_to", node, number(decimals))
    if node.name == "each":
        return node._replace(
            arguments=(*node.arguments[:-1], _rounded(node.arguments[-1], decimals))
        )
    return node


def _as_given(goal: Goal, node: Node, decimals: int | None) -> Node:
    """The answer, rounded if only that makes it give the very digits of the examples."""
    if decimals is None or not goal.tolerance.any():
        return node
    exact = replace(goal, tolerance=np.minimum(goal.tolerance, PRECISE))
    if len(exact.wrong(node)) and not len(exact.wrong(_rounded(node, decimals))):
        return _rounded(node, decimals)
    return node


def _nearest(goal: Goal) -> Node:
    return goal.nearest or constant(goal.kind, goal.values[0])


class Results:
    """The programs found for `problem`. The reference interpreter checks those that fit."""

    def __init__(self, problem: TypedProblem, heap: Heap) -> None:
        self.problem = problem
        self.heap = heap
        self.front: Front[Candidate] = Front()
        self.candidates: dict[TypedProgram, Candidate] = {}
        self.rivals: dict[TypedProgram, None] = {}

    @property
    def best(self) -> Candidate:
        """The candidate with the fewest wrong cases, and of those the simplest."""
        return min(self.candidates.values(), key=lambda candidate: candidate.cost)

    def add_fitting(self, results: Sequence[Node]) -> None:
        """Take in a program whose `results` fit, by the compiled interpreter."""
        program = TypedProgram(self.problem.input_kinds, tuple(results))
        self.rivals[program] = None
        if program not in self.candidates and (
            not self.candidates or program.cost < self.best.cost
        ):
            self.heap.charge(CHECK_WORK * len(program) * self.problem.tests)
            self._add(program, self.problem.error(program.outputs(self.problem.inputs)))

    def add_nearest(self, goals: Sequence[Goal], results: Sequence[Node]) -> None:
        """Take in a program whose `results` do not all meet their `goals`."""
        program = TypedProgram(self.problem.input_kinds, tuple(results))
        if program not in self.candidates:
            wrong = np.concatenate([goal.wrong(result) for goal, result in zip(goals, results)])
            self._add(program, len(np.unique(wrong)) / self.problem.tests)

    def _add(self, program: TypedProgram, error: float) -> None:
        candidate = Candidate(program, len(program), error, ERROR_COST * error + program.cost)
        self.candidates[program] = candidate
        self.front.add(candidate)

    def progress(self, solver: Solver) -> Progress:
        """The state of the search that `solver` makes."""
        best = self.best
        rivals = sorted(self.rivals.keys() - {best.program}, key=lambda x: (x.cost, str(x)))
        best = best._replace(program=replace(best.program, rivals=tuple(rivals[:MOST_RIVALS])))
        mean_size = float(np.mean([each.size for each in self.candidates.values()]))
        return Progress(list(self.front), best, solver.round + 1, solver.checked, mean_size)


def search(
    problem: TypedProblem,
    settings: Settings,
    budget: Budget,
    seed: int,
    without: Collection[str] = (),
) -> Iterator[Progress]:
    """Programs for a typed `problem`, found with this `budget` and `seed`.

    The `settings` only set the budget. For ablations, `without` names families of moves to leave
    out, and "lifting" for the loops among the leaves.
    """
    heap = Heap()
    moves = [move for move in MOVES if move.family not in without]
    solver = Solver(heap, moves, budget, np.random.default_rng(seed), "lifting" not in without)
    scope = _scope(problem, heap)
    parts = _parts(problem, heap)
    goals = [Goal(solver, scope, *part) for part in parts]  # type: ignore[arg-type]
    results = Results(problem, heap)
    whole = Record()
    if problem.tests < FEW_EXAMPLES:
        solver.patience = EXTRA_ROUNDS
    while True:
        with heap.temporary():
            answers = solve_together(goals[0], parts)
            scope.workspaces.clear()
        for place, goal in enumerate(goals):
            answers[place] = [_as_given(goal, x, problem.decimals[place]) for x in answers[place]]
        for fitting in combinations(answers):
            results.add_fitting(fitting)
        if not all(answers):
            results.add_nearest(
                goals, [(x or [_nearest(goal)])[0] for x, goal in zip(answers, goals)]
            )
        best = results.best
        together = Node("list", "", best.program.results)
        if best.error == 0 and whole.answers != [together]:
            whole = Record([together], solver.round + solver.patience)
        yield results.progress(solver)
        solver.next_round()
        if solver.spent or whole.settled(solver.rounds_done):
            return
        for found in budget.news():
            for goal, result in zip(goals, found.program.results):
                solver.offer(goal, result)
