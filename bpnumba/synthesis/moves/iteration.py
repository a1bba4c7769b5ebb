"""Loops with state that no case shows a step of: bodies are enumerated, then raced as loops."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.lifting import cheapest_pairs
from bpnumba.synthesis.engine.scopes import NEAR, ONE, RANGES
from bpnumba.synthesis.language.expressions import Node, bound_at, call, number, variable
from bpnumba.synthesis.language.kinds import BOOL, INT, list_of
from bpnumba.synthesis.moves.racing import (
    LAST,
    NONE,
    PARTNER,
    PEAK,
    STATE,
    STEPS,
    Bodies,
    Track,
    plans_of,
)

CASES = 24  # that a loop must get right to be proposed
MOST_TURNS = 600  # of those cases together
WHILE_STEPS = 120
MOST_COUNTED = 1000
FOLD_WORK = 250  # of a typical plan
WHILE_WORK = 500
BRANCH_WORK = 4000  # for a branch alone, of which the few that survive are each tried many times
LEAST_WORK = 1.2e7  # a round with less leaves these loops out
MOST_PROPOSALS = 4
MOST_INPUTS = 3
MOST_ADDENDS = 12
FEWEST_CASES = 8
ENOUGH_TURNS = 80
HELPERS = 6
HELPER_PLANS = 2000
HELPER_SHARE = 0.25
ZERO = number(0)
REPEAT_DELAY = 0.25  # of all rows, by which a case with a repeated target comes later
RACE_SHARE = 1 / 3  # of a fold's work, for one race
PAIRED_SHARE = 1 / 6  # of the work, for the bodies of two variables
SINGLE_SHARE = 1 / 3  # and of one


def _cases(goal: Goal, sizes: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Small rows with varied targets, the best at refuting first."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(sizes[rows] + goal.solver.rng.random(len(rows)), kind="stable")]
    _, distinct = np.unique(goal.target[rows], return_index=True)
    rank = np.arange(len(rows)) + REPEAT_DELAY * len(rows)
    rank[distinct] -= REPEAT_DELAY * len(rows)
    rank[np.abs(goal.target[rows]) <= 1] += CASES / 2
    return rows[np.argsort(rank, kind="stable")[:CASES]]


def _fold_plans(
    bodies: Bodies, state: Node, item: Node, starts: np.ndarray, most: float
) -> Iterator[np.ndarray]:
    """Steps that are one body, a body and an addend, a streak, or any choice of two bodies."""
    kind = state.kind
    steps = bodies.using(kind, STATE, STATE)
    yield plans_of(body=steps[: int(most), None], start=starts, partner_start=starts)
    body, addend = bodies.pairs(steps, bodies.using(kind, 0, 0)[:MOST_ADDENDS], most)
    yield plans_of(body=body[:, None], addend=addend[:, None], start=starts, partner_start=starts)
    then, otherwise = bodies.pairs(steps, bodies.using(kind, 0, STATE), 4 * math.sqrt(most))
    tests = bodies.using(BOOL, 0, STATE)
    amounts = [number(1, kind), item] if item.kind == kind else [number(1, kind)]
    yield plans_of(
        guard=tests[: int(most / len(amounts) ** 3), None, None, None],
        body=bodies.entries([call("add", state, amount) for amount in amounts])[:, None, None],
        otherwise=bodies.entries([number(0, kind), *amounts])[:, None],
        start=starts,
        partner_start=starts,
    )
    costs = bodies.archive.costs
    test, pair = cheapest_pairs(costs[tests], costs[then] + costs[otherwise], most)
    yield plans_of(
        guard=tests[test, None],
        body=then[pair, None],
        otherwise=otherwise[pair, None],
        start=starts,
        partner_start=starts,
    )


def _folds_over(goal: Goal, sequence: Node, work: float) -> Iterator[Node]:
    depth = goal.scope.depth
    lengths = goal.heap.lengths(goal.scope.rows.evaluate(sequence))
    rows = _cases(goal, lengths, lengths > 1)
    rows = rows[np.cumsum(lengths[rows]) <= MOST_TURNS]
    if len(rows) < 2:
        return
    # Bodies are told apart on the turns of these cases, so fewer turns allow more bodies.
    rows = rows[: max(FEWEST_CASES, np.count_nonzero(np.cumsum(lengths[rows]) <= ENOUGH_TURNS))]
    scope, turns = goal.scope.take(rows).inside(sequence)
    state = variable(bound_at(depth).state, goal.kind)
    bodies = Bodies(goal, scope, [state], work / 2)
    firsts = np.cumsum(turns.lengths) - turns.lengths
    track = bodies.track(firsts, turns.lengths, goal.target[rows], goal.tolerance[rows])
    starts = bodies.entries(
        [number(0, goal.kind), number(1, goal.kind), *goal.scope.main(goal.kind)]
    )
    most = work / (FOLD_WORK * len(starts))
    for plans in _fold_plans(bodies, state, goal.scope.item(sequence), starts, most):
        for gives in (LAST, PEAK):
            won = bodies.race(track, plans, gives, RACE_SHARE * work) == len(rows)
            for plan in plans[won][:MOST_PROPOSALS]:
                arguments = (sequence, bodies.archive.node(plan["start"]), bodies.step(plan))
                if gives == LAST:
                    yield Node("fold", goal.kind, arguments, depth)
                else:
                    yield call("greatest", Node("scan", list_of(goal.kind), arguments, depth))


def folds(goal: Goal) -> Iterator[Node]:
    """The last or the greatest state of a fold, for `goal`."""
    if goal.work >= LEAST_WORK and goal.scope.depth < 2:
        plain = (*RANGES, "variable", "digits")
        sequences = [walk.sequence for walk in goal.space.walks if walk.sequence.name in plain]
        for sequence in sequences:
            yield from _folds_over(goal, sequence, goal.work / len(sequences))


class WhileLoops:
    """While loops over the integer inputs of `goal`, with a partner for the state if `paired`."""

    def __init__(self, goal: Goal, paired: bool) -> None:
        self.goal = goal
        names = bound_at(goal.scope.depth)
        self.state = variable(names.state, INT)
        self.partner = variable(names.partner, INT)
        self.inputs = goal.scope.main(INT)[:MOST_INPUTS]
        everywhere = np.ones(len(goal.target), bool)
        self.rows = _cases(goal, np.argsort(goal.scope.smallest_first), everywhere)
        self.target = goal.target[self.rows]
        # The cases are repeated, so that the made-up state tells enough bodies apart.
        scope = goal.scope.take(np.resize(self.rows, 2 * CASES))
        if paired:
            self.bodies = Bodies(
                goal,
                scope,
                [self.state, self.partner, goal.scope.position],
                PAIRED_SHARE * goal.work,
            )
        else:
            self.bodies = Bodies(
                goal, scope, [self.state], SINGLE_SHARE * goal.work, (list_of(INT),)
            )
        self.starts = self.bodies.entries(self.inputs)
        self.seeds = self.bodies.entries([ZERO, ONE])
        subject = self.partner if paired else self.state
        tests = [call("less", ZERO, subject), call("less", ONE, subject)]
        self.conditions = self.bodies.entries([*tests, call("at_most", number(10), subject)])

    def _track(self, target: np.ndarray, turns: np.ndarray | int, tolerance: float = 0) -> Track:
        cases = len(self.rows)
        limits = np.zeros(cases, np.int64) + turns
        return self.bodies.track(np.arange(cases), limits, target, np.full(cases, float(tolerance)))

    def _node(self, plan: np.void) -> Node:
        node = self.bodies.archive.node
        starts = (node(plan["start"]), node(plan["partner_start"]))
        steps = (self.bodies.step(plan), node(plan["partner_body"]))
        return Node("while", INT, (*starts, node(plan["condition"]), *steps), self.goal.scope.depth)

    def _winners(self, track: Track, plans: np.ndarray, gives: int) -> np.ndarray:
        return plans[self.bodies.race(track, plans, gives, self.goal.work / 2) == len(self.rows)]

    def _paired(self, most: float) -> np.ndarray:
        """Plans in which both variables change."""
        counted = [call("less", self.goal.scope.position, count) for count in self.inputs]
        heads = [
            *product([*self.starts, *self.seeds], self.starts, self.conditions[:2]),
            *product(self.seeds, self.seeds, self.bodies.entries(counted)),
        ]
        distinct = np.array([head for head in heads if head[0] != head[1]], int).reshape(-1, 3)
        start, partner_start, condition = distinct.T
        steps = self.bodies.using(INT, STATE | PARTNER, STATE | PARTNER)
        body, partner_body = self.bodies.pairs(steps, steps, most / max(len(distinct), 1))
        return plans_of(
            body=body[:, None],
            partner_body=partner_body[:, None],
            start=start,
            partner_start=partner_start,
            condition=condition,
        )

    def valued(self) -> Iterator[Node]:
        """Loops of two variables whose last state is the target."""
        plans = self._paired(self.goal.work / WHILE_WORK)
        won = self._winners(self._track(self.target, WHILE_STEPS), plans, LAST)
        yield from map(self._node, won[:MOST_PROPOSALS])

    def helpers(self) -> list[Node]:
        """The smallest loops over two inputs that end, and in something that the archive lacks."""
        plans = self._paired(HELPER_PLANS)
        plans = plans[np.isin(plans["start"], self.starts)]
        ended = self._winners(self._track(self.target, WHILE_STEPS, math.inf), plans, LAST)
        space = self.goal.space
        entries = space.archive.of(INT, most=HELPER_PLANS)
        known = {column.tobytes() for column in space.archive.values[entries]}
        found = []
        nodes = [
            x for x in map(self._node, ended[: HELPERS**2]) if self.state in x.arguments[-1].free
        ]
        for node in nodes:
            column = space.scope.rows.evaluate(node)
            if column.tobytes() not in known and np.ptp(column) > 0:
                known.add(column.tobytes())
                found.append(node)
        return found[:HELPERS]

    def _alone(self, guard: np.ndarray | int, body: np.ndarray) -> np.ndarray:
        """Plans of one variable, from each start and with each condition."""
        return plans_of(
            guard=np.reshape(guard, (-1, 1, 1)),
            body=body[:, None, None],
            start=self.starts[:, None],
            condition=self.conditions,
            partner_start=self.seeds[0],
            partner_body=self.seeds[0],
        )

    def settling(self) -> Iterator[Node]:
        """Loops of one variable whose last state is the target."""
        steps = self.bodies.using(INT, STATE, STATE)[: int(self.goal.work / WHILE_WORK / 8)]
        won = self._winners(self._track(self.target, WHILE_STEPS), self._alone(NONE, steps), LAST)
        yield from map(self._node, won[:MOST_PROPOSALS])

    def counting(self) -> Iterator[Node]:
        """Loops of one variable whose number of steps is the target, or one less.

        A branch is tried alone first, on the cases that never leave it.
        """
        if self.target.min() < 0 or self.target.max() > MOST_COUNTED:
            return
        bodies = self.bodies
        work = self.goal.work / 2
        steps = bodies.using(INT, STATE, STATE)[: int(work / WHILE_WORK / 4)]
        halves = self._alone(
            *bodies.pairs(bodies.using(BOOL, STATE, STATE), steps, work / BRANCH_WORK)
        )
        for offset in (0, 1):
            track = self._track(self.target - offset, self.target.astype(np.int64) + 1)
            right = bodies.race(track, halves, STEPS, work)
            likely = halves[np.argsort(-right, kind="stable")[: np.count_nonzero(right >= 0)]]
            wholes = np.repeat(likely[: 1 + int(4 * work / WHILE_WORK / len(steps))], len(steps))
            wholes["otherwise"] = np.resize(steps, len(wholes))
            won = self._winners(track, np.concatenate([self._alone(NONE, steps), wholes]), STEPS)
            for plan in won[:MOST_PROPOSALS]:
                start, _, condition, step, _ = self._node(plan).arguments
                condition, step = (x.replaced(self.state, self.partner) for x in (condition, step))
                arguments = (number(offset), start, condition, call("add", self.state, ONE), step)
                yield Node("while", INT, arguments, self.goal.scope.depth)


def while_loops(goal: Goal) -> Iterator[Node]:
    """While loops that meet `goal`, or whose results help to."""
    inputs = [each for each in goal.scope.main(INT) if each.name == "variable"]
    if goal.work < LEAST_WORK or not inputs or goal.trail.count(while_loops) > 1:
        return
    paired = WhileLoops(goal, paired=True)
    if goal.kind == INT:
        yield from paired.valued()
        single = WhileLoops(goal, paired=False)
        yield from single.settling()
        yield from single.counting()
    if len(inputs) > 1 and goal.affords(HELPER_SHARE) and (helpers := paired.helpers()):
        scope = goal.scope.extended(dict.fromkeys(helpers, NEAR))
        yield from goal.part(goal.kind, goal.target, HELPER_SHARE, scope)
