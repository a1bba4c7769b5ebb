"""Running many candidate loops with state.

The bodies come from an archive in which the state is a made-up column. A loop runs in that
archive's own cells, and is dropped at its first wrong row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bpnumba.kernels.jit import counters, kernel
from bpnumba.synthesis.engine.archive import LEAF, Archive, close
from bpnumba.synthesis.engine.goals import Goal
from bpnumba.synthesis.engine.heap import Store, release
from bpnumba.synthesis.engine.lifting import cheapest_pairs
from bpnumba.synthesis.engine.machine import ROW_WORK, execute
from bpnumba.synthesis.engine.scopes import MAIN, Scope
from bpnumba.synthesis.language.expressions import Node, call
from bpnumba.synthesis.language.kinds import SCALARS

NONE = -1
# The state becomes `body` where `guard` holds or is NONE, and `otherwise` elsewhere; then
# `addend`, which does not depend on it, is added.
PLAN = counters(
    "start", "partner_start", "condition", "guard", "body", "otherwise", "addend", "partner_body"
)
LAST = 0  # what a loop gives: its last state,
PEAK = 1  # its greatest,
STEPS = 2  # or its count of steps
STATE = 1  # bits of Bodies.depends
PARTNER = 2
LONGEST_CODE = 12
MOST_SEARCHED = 300  # entries, for one that behaves as an expression does
SMALL_STATES = np.arange(-2.0, 6)  # made-up states, beside large ones
SMALL_SHARE = 0.4
LARGE_STATES = (3, 1.5)  # the mean and deviation of their logarithm


class Track(NamedTuple):
    """What loops run on."""

    values: np.ndarray  # of the bodies' archive
    entries: np.ndarray
    codes: np.ndarray  # [entry]: in postfix order, its parts that depend on the state
    state: int  # the entry that holds it
    partner: int
    position: int
    firsts: np.ndarray  # [case]: its first column in `values`
    turns: np.ndarray  # [case]: how many a fold makes, or a while loop may make
    target: np.ndarray
    tolerance: np.ndarray


@kernel
def _flatten(entries: np.ndarray, depends: np.ndarray, codes: np.ndarray) -> None:
    """Fill in the code of each entry, and whether it depends on those that are marked."""
    for entry in range(len(entries)):
        parts = entries[entry]
        if parts.instruction == LEAF:
            continue
        length = 0
        previous = NONE
        for part in (parts.first, parts.second, parts.third):
            depends[entry] |= depends[part]
            if part != previous and (previous == NONE or part != parts.first):
                for step in codes[part]:
                    if step != NONE and length < LONGEST_CODE - 1:
                        codes[entry, length] = step
                        length += 1
            previous = part
        if depends[entry]:
            codes[entry, length] = entry


@kernel
def _value(store: Store, track: Track, entry: int, column: int) -> float:
    values = track.values
    for step in track.codes[entry]:
        if step == NONE:
            break
        parts = track.entries[step]
        a = values[parts.first, column]
        b = values[parts.second, column]
        values[step, column] = execute(store, parts.op, a, b, values[parts.third, column])
        store.work += ROW_WORK
    store.work += ROW_WORK
    return values[entry, column]


@kernel
def _run(store: Store, track: Track, plan: Any, case: int, gives: int) -> Any:
    """A loop's result; infinity if it needs an `otherwise` that is still open."""
    column = track.firsts[case]
    folding = plan.condition == NONE
    state = track.values[plan.start, column]
    partner = track.values[plan.partner_start, column]
    peak = -math.inf
    for step in range(track.turns[case]):
        if track.partner != NONE:
            track.values[track.partner, column] = partner
            track.values[track.position, column] = step
        track.values[track.state, column] = state
        if not folding:
            goes_on = _value(store, track, plan.condition, column)
            if goes_on != 1:
                return goes_on + (step if gives == STEPS else state)
            partner = _value(store, track, plan.partner_body, column)
        holds = 1.0 if plan.guard == NONE else _value(store, track, plan.guard, column)
        body = plan.body if holds == 1 else plan.otherwise
        if body == NONE:
            return math.inf
        state = _value(store, track, body, column)
        if plan.addend != NONE:
            state += track.values[plan.addend, column]
        if math.isnan(state + partner + holds):
            return math.nan
        peak = max(peak, state)
        column += folding
    if not folding:
        return math.nan
    return peak if gives == PEAK else state


@kernel
def _race(
    store: Store, track: Track, plans: np.ndarray, gives: int, work: int, out: np.ndarray
) -> None:
    """For each plan, how many cases it gets right, or NONE as soon as it gets one wrong."""
    for i in range(len(plans)):
        if store.work > work:
            return
        count = store.count
        used = store.used
        right = 0
        for case in range(len(track.target)):
            result = _run(store, track, plans[i], case, gives)
            if result == math.inf:
                continue
            if not close(result, track.target[case], track.tolerance[case]):
                right = NONE
                break
            right += 1
        out[i] = right
        if store.count > count:
            release(store, count, used)


def plans_of(**fields: np.ndarray | int) -> np.ndarray:
    """Plans with these `fields`, which are broadcast against each other."""
    columns = np.broadcast_arrays(*fields.values())
    plans = np.empty(columns[0].size, PLAN)
    plans.view(np.int64).fill(NONE)
    for name, column in zip(fields, columns):
        plans[name] = column.ravel()
    return plans


class Bodies:
    """An archive for `goal` in `scope`, with made-up columns for the loop's `changing` variables.

    It is made with `work`, from scalars and from the types in `lists`.
    """

    def __init__(
        self,
        goal: Goal,
        scope: Scope,
        changing: list[Node],
        work: float,
        lists: tuple[str, ...] = (),
    ) -> None:
        rng = goal.solver.rng
        count = scope.rows.count
        made_up: dict[str, np.ndarray] = {}
        for node in changing:
            values = rng.permutation(np.resize(SMALL_STATES + len(made_up), count))
            large = np.rint(rng.lognormal(*LARGE_STATES, count))
            made_up[node.value] = np.where(rng.random(count) < SMALL_SHARE, values, large)
        self.goal = goal
        self.scope = scope.extended(dict.fromkeys(changing, MAIN), made_up)
        kinds = frozenset(kind for kind in goal.space.kinds if kind in (*SCALARS, *lists))
        self.archive = Archive(goal.heap, self.scope.seeds(kinds), kinds, work)
        self.changing = self.entries(changing).tolist()
        self.depends = np.zeros(self.archive.size, np.int64)  # a bit for each changing variable
        self.depends[self.changing] = 1 << np.arange(len(self.changing))
        self.codes = np.full((self.archive.size, LONGEST_CODE), NONE, np.int32)
        _flatten(self.archive.entries, self.depends, self.codes)
        goal.heap.charge(100 * self.archive.size)

    def entries(self, nodes: list[Node]) -> np.ndarray:
        """The entries that behave as some `nodes` do, for those that have one."""
        evaluate = self.scope.rows.evaluate
        found = [self.archive.behaving_as(x.kind, evaluate(x), MOST_SEARCHED) for x in nodes]
        return np.concatenate([np.empty(0, int), *found])

    def using(self, kind: str, needed: int, allowed: int) -> np.ndarray:
        """Entries of `kind` that read a `needed` variable, if any is, and only `allowed` ones."""
        entries = self.archive.of(kind, constants=True)
        depends = self.depends[entries]
        return entries[(depends & ~allowed == 0) & ((depends & needed != 0) | (needed == 0))]

    def pairs(
        self, left: np.ndarray, right: np.ndarray, most: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `most` cheapest pairs of an entry in `left` and one in `right`."""
        first, second = cheapest_pairs(self.archive.costs[left], self.archive.costs[right], most)
        self.goal.heap.charge(60 * len(first), calls=40)
        return left[first], right[second]

    def track(
        self, firsts: np.ndarray, turns: np.ndarray, target: np.ndarray, tolerance: np.ndarray
    ) -> Track:
        """The cases that start at `firsts`, with their `turns`, `target` and `tolerance`."""
        state, partner, position = [*self.changing, NONE, NONE][:3]
        archive = self.archive
        cases = (firsts, turns, target, tolerance)
        return Track(archive.values, archive.entries, self.codes, state, partner, position, *cases)

    def race(self, track: Track, plans: np.ndarray, gives: int, work: float) -> np.ndarray:
        """How many cases of `track` each of the `plans` `gives` rightly, as far as `work` goes."""
        store = self.goal.heap.store
        out = np.full(len(plans), NONE)
        self.goal.heap.charge(40 * len(plans), calls=20)
        with self.goal.heap.limited(self.archive.longest):
            _race(store, track, plans, gives, int(store["work"] + work), out)
        return out

    def step(self, plan: np.void) -> Node:
        """The next state under `plan`."""
        body = self.archive.node(plan["body"])
        if plan["addend"] != NONE:
            return call("add", body, self.archive.node(plan["addend"]))
        if plan["guard"] == NONE:
            return body
        return call(
            "if", self.archive.node(plan["guard"]), body, self.archive.node(plan["otherwise"])
        )
