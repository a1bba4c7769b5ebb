"""Goals, and the one interface of models and sub-problems.

A move takes a goal and yields expressions that may meet it; the solver checks them on every row.
A model reads them off the archive. A sub-problem undoes an instruction on the target, and asks
for the rest with `Goal.part`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.synthesis.engine.archive import CASES_PER_MISS, Archive
from bpnumba.synthesis.engine.heap import Heap
from bpnumba.synthesis.engine.scopes import Scope
from bpnumba.synthesis.engine.workspace import NARROW, WIDE, Sampling, Workspace, kinds_for
from bpnumba.synthesis.language.expressions import Node, has_loop
from bpnumba.synthesis.language.kinds import FLOAT, Kind, is_sequence, item_of, scalar_of

FIRST_WORK = 4e6  # of an archive in the first round
GROWTH = 1.6  # of that work, from round to round
MOST_WORK = 3e8  # which bounds the memory, and the wait for Ctrl-C
MOST_STRIDE = 2  # workers that take the rounds in turn; further ones draw other samples
LEAST_WORK = 2.5e6  # a goal with less is left for a later round
DEEPEST = 7  # parts within parts
MOST_ANSWERS = 4  # kept for a goal
PLAIN = 15  # the cost of an answer that ends a goal's moves at once
SLACK = 6  # an answer that costs this much more than the best is still a rival
ENTRIES_PER_ROUND = 8  # of a table, for one more round of looking for something better
COST_PER_ROUND = 20
BRANCHES = ("if", "and", "or", "lookup")
FIRST_CHECKED = 24  # rows
MIDDLE_CHECKED = 3
WORK_UNIT = 0.7  # what a unit of the counts here is worth in a budget
GOAL_WORK = 200_000
LAST_GROWTH = 100  # a round long past MOST_WORK, so that the power stays finite


class Move(NamedTuple):
    """A way to meet goals of some `kinds`. Its `family` names it for ablations."""

    propose: Callable[[Goal], Iterable[Node]]
    kinds: Sequence[Kind]
    family: str


@dataclass
class Record:
    """What the rounds so far have found for one goal."""

    answers: list[Node] = field(default_factory=list)  # the cheapest first
    improved: int = 0  # the round that found the first of them
    tried: tuple[int, float] = (-1, 0.0)  # the last round that worked on it, and with what share
    nearest: Node | None = None  # of the proposals that failed
    fewest_wrong: float = math.inf

    def settled(self, now: int) -> bool:
        """Whether the round `now` may leave it. Branches may fit by chance, so they wait longer."""
        if not self.answers:
            return False
        best = self.answers[0]
        branches = sum(node.name in BRANCHES for node in set(best.walk()))
        entries = sum(len(node.value) for node in best.walk() if node.name == "lookup")
        rounds = branches + entries // ENTRIES_PER_ROUND
        if best.cost > PLAIN:
            rounds += 2 + (best.cost - PLAIN) // COST_PER_ROUND
        return now > self.improved + rounds


def _near(
    heap: Heap, kind: Kind, column: np.ndarray, target: np.ndarray, tolerance: np.ndarray
) -> np.ndarray:
    """For each row, whether all its floats are within its tolerance, and the rest is equal."""
    if not is_sequence(kind) or scalar_of(kind) != FLOAT:
        return np.abs(column - target) <= tolerance
    near = (heap.lengths(column) == heap.lengths(target)) & ~np.isnan(column)
    owners = np.repeat(np.flatnonzero(near), heap.lengths(target[near]))
    items = (heap.items(column[near]), heap.items(target[near]))
    near[owners[~_near(heap, item_of(kind), *items, tolerance[owners])]] = False
    return near


@dataclass
class Goal:
    """Wanted: an expression of `kind` in `scope` that is within `tolerance` of `target`."""

    solver: Solver
    scope: Scope
    kind: Kind
    target: np.ndarray
    tolerance: np.ndarray
    share: float = 1.0  # of the round's work
    trail: tuple[Any, ...] = ()  # the moves that led here
    bound: float = math.inf  # a dearer answer is of no use

    @property
    def heap(self) -> Heap:
        """Where the sequences are."""
        return self.scope.heap

    @property
    def work(self) -> float:
        """About what one move may spend."""
        return self.solver.work * self.share

    @cached_property
    def space(self) -> Workspace:
        """The scope's workspace, which its goals share within a round."""
        kinds = kinds_for(self.scope, self.kind)
        for known, space in self.scope.workspaces.items():
            if kinds == known and 2 * space.work >= self.work:
                return space  # type: ignore[no-any-return]
        solver = self.solver
        sampling = Sampling(solver.width, solver.rng, solver.hard[self.scope.key])
        space = Workspace(self.scope, kinds, self.target, sampling, self.work, solver.lifting)
        self.scope.workspaces[kinds] = space
        return space

    @property
    def archive(self) -> Archive:
        """The subprograms on the sampled rows."""
        return self.space.archive

    @property
    def sampled(self) -> np.ndarray:
        """The target on the sampled rows."""
        return self.target[self.space.sample]

    @property
    def allowed(self) -> np.ndarray:
        """How far a column may be from `sampled`. Near sequences do not have near numbers."""
        tolerance = self.tolerance[self.space.sample]
        return np.zeros_like(tolerance) if is_sequence(self.kind) else tolerance

    @property
    def nearest(self) -> Node | None:
        """The best of the proposals that have failed so far."""
        return self.solver.record_of(self).nearest

    @cached_property
    def values(self) -> list[Any]:
        """The target as Python values."""
        return self.heap.decode(self.kind, self.target)

    def affordable(self, row_work: float) -> int:
        """How many entries a move can look at, if each takes `row_work` on each sampled row."""
        return int(self.work / (row_work * len(self.space.sample)))

    def matches(self, columns: np.ndarray) -> np.ndarray:
        """Where `columns`, on the sampled rows, meet the target."""
        self.heap.charge(4 * columns.size, calls=4)
        return np.abs(columns - self.sampled) <= self.allowed

    def wrong(self, node: Node) -> np.ndarray:
        """The rows, of all in the scope, on which `node` misses."""
        with self.heap.temporary():
            column = self.scope.rows.evaluate(node)
            return np.flatnonzero(~_near(self.heap, self.kind, column, self.target, self.tolerance))

    def refutation(self, node: Node) -> tuple[np.ndarray, int]:
        """Some rows on which `node` misses, the smallest first, and how many rows were tried.

        Loops take long on large rows, so one that fails on many small rows sees no more.
        """
        order = self.scope.smallest_first
        stages = [order]
        if has_loop(node) and len(order) > 2 * FIRST_CHECKED:
            middle = order[len(order) // 2 :][:MIDDLE_CHECKED]
            stages = [order[:FIRST_CHECKED], middle, order]
        for rows in stages:
            self.heap.charge(GOAL_WORK)
            with self.heap.temporary():
                column = self.scope.rows.take(rows).evaluate(node)
                right = _near(self.heap, self.kind, column, self.target[rows], self.tolerance[rows])
            if len(rows) < len(order) and np.count_nonzero(~right) > len(rows) / CASES_PER_MISS:
                break
        return rows[~right], len(rows)

    def affords(self, share: float) -> bool:
        """Whether this round would work on a part with this `share`."""
        return self.work * share >= LEAST_WORK

    def explained(self, share: float) -> None:
        """Leave only this `share` of the work to later moves, where one saw a clear structure."""
        self.share *= share

    def part(
        self,
        kind: Kind,
        target: np.ndarray,
        share: float = 1.0,
        scope: Scope | None = None,
        tolerance: np.ndarray | None = None,
    ) -> list[Node]:
        """The answers to another goal, in this `scope` unless one is given, best first.

        It has a `kind`, a `target`, a `tolerance` if it is of floats, and a `share` of this work.
        """
        if tolerance is None:
            tolerance = np.zeros(len(target))
        goal = replace(
            self, kind=kind, target=target, tolerance=tolerance, share=self.share * share
        )
        if scope is None:
            return self.solver.solve(goal)
        with self.heap.temporary():
            answers = self.solver.solve(replace(goal, scope=scope))
        scope.workspaces.clear()
        return answers


class Solver:
    """Applies `moves` in rounds of growing work, until the `budget` is spent.

    The sequences are in `heap`, and `rng` draws the samples. Loops are leaves if `lifting` is on.
    """

    def __init__(
        self,
        heap: Heap,
        moves: Sequence[Move],
        budget: Budget,
        rng: np.random.Generator,
        lifting: bool = True,
    ) -> None:
        self.heap = heap
        self.moves = moves
        self.budget = budget
        self.rng = rng
        self.lifting = lifting
        self.stride = min(budget.workers, MOST_STRIDE)
        self.round = budget.worker % self.stride
        self.rounds_done = 0  # with those that it left to other workers
        self.patience = 0  # further rounds for which an answer is not taken as final
        self.checked = 0  # proposals
        self.records: dict[Any, Record] = defaultdict(Record)
        self.hard: dict[Any, list[int]] = defaultdict(list)
        self._reported = 0

    @property
    def work(self) -> float:
        """The work of an archive in this round."""
        return float(min(FIRST_WORK * GROWTH ** min(self.round, LAST_GROWTH), MOST_WORK))

    @property
    def width(self) -> int:
        """How many rows this round samples."""
        return WIDE if self.round % 2 else NARROW

    def next_round(self) -> None:
        """Go on to this worker's next round."""
        self.rounds_done = self.round + 1
        self.round += self.stride

    @property
    def spent(self) -> bool:
        """Whether the search must end."""
        work = int(WORK_UNIT * self.heap.store["work"])
        self.budget.spend(work - self._reported)
        self._reported = work
        return self.budget.spent

    def record_of(self, goal: Goal) -> Record:
        """What is known of `goal`."""
        target = self.heap.identity(goal.kind, goal.target)
        self.heap.charge(GOAL_WORK + 10 * len(target))
        return self.records[hash((goal.scope.key, goal.kind, target, goal.tolerance.tobytes()))]

    def solve(self, goal: Goal) -> list[Node]:
        """The answers to `goal` after this round, best first."""
        if not len(goal.target) or np.isnan(goal.target).any():
            return []
        record = self.record_of(goal)
        is_due = (self.round, goal.share) > record.tried and not record.settled(
            self.rounds_done - self.patience
        )
        if is_due and goal.work >= LEAST_WORK and len(goal.trail) <= DEEPEST:
            record.tried = (self.round, goal.share)
            seen = set(record.answers)
            for node in self._proposals(goal, record):
                if node not in seen and node.cost <= goal.bound:
                    seen.add(node)
                    self._check(goal, record, node)
        return record.answers

    def offer(self, goal: Goal, node: Node) -> None:
        """Take `node` among the answers to `goal`, if it is one."""
        record = self.record_of(goal)
        if node not in record.answers:
            self._check(goal, record, node)

    def _proposals(self, goal: Goal, record: Record) -> Iterator[Node]:
        trail = goal.trail
        for move in self.moves:
            if record.answers:
                goal.bound = min(goal.bound, record.answers[0].cost + SLACK)
                if record.answers[0].cost <= PLAIN and move.family not in ("enumeration", "models"):
                    continue
            if goal.kind in move.kinds and goal.work >= LEAST_WORK and not self.spent:
                goal.trail = (*trail, move.propose)
                yield from move.propose(goal)

    def _check(self, goal: Goal, record: Record, node: Node) -> None:
        self.checked += 1
        wrong, tried = goal.refutation(node)
        if not len(wrong):
            if not record.answers or node.cost < record.answers[0].cost:
                record.improved = self.round
            record.answers = sorted([*record.answers, node], key=lambda x: x.cost)[:MOST_ANSWERS]
            return
        if tried == len(goal.target) and len(wrong) < record.fewest_wrong:
            record.fewest_wrong = len(wrong)
            record.nearest = node
        hard = self.hard[goal.scope.key]
        if not np.isin(wrong, hard[-NARROW // 2 :]).any():
            hard.append(int(wrong[0]))
