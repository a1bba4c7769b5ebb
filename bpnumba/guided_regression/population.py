"""The best programs of each size, and what happens to a formula on its way there."""

import math
from dataclasses import dataclass

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression import work
from bpnumba.guided_regression.constants import Parameters, Tuned, parameters, tune
from bpnumba.guided_regression.model_selection import Judge
from bpnumba.guided_regression.noise import Noise
from bpnumba.guided_regression.normal_form import Formula
from bpnumba.guided_regression.simplifying import constrained, pruned, shortest, snapped
from bpnumba.guided_regression.writing import Writer
from bpnumba.programs import Program
from bpnumba.progress import Front

LONGEST_LINE = 255  # nodes
# In nats, how much worse than a smaller program one may be, and still be kept as a parent.
SLACK = 20.0
SLACK_PER_ROW = 0.09
EXACT_SLACK = 10.0
PROMISING = 20.0  # nats behind the leader, within which a new program is simplified at once
LIKELY_DIGITS = 1.5  # nats of a parameter, before it is known how many it has
REWEIGHTINGS = 4
SETTLED = 0.1  # the most that weights may still differ by, as the spread of their logarithms
SNAPPING = (1e-7, 1e-10)
# The share of the error that a constraint may add.
CONSTRAINT_SHARE = 0.1
CONSTRAINT_SQUARES = 20.0
PRUNING_ROWS = 250
LONGEST_REWRITTEN = 30  # nodes, unless it is exact
REWRITING_STEPS = 2
EXACT_REWRITING_STEPS = 8


@dataclass(eq=False)
class Entry:
    """A fitted program. A front compares entries by their `error`, which is their cost."""

    program: Program
    noise: Noise
    error: float
    visits: int = 0  # as a parent
    polished: bool = False

    @property
    def size(self) -> int:
        """Its number of nodes."""
        return len(self.program)

    @property
    def exact(self) -> bool:
        """Whether it fits to the last places of double precision."""
        return self.noise.kind == "exact"


class Population:
    """Fits the formulas that a `writer` writes, and keeps those that a `judge` finds best.

    The work is charged to the `budget`.
    """

    def __init__(self, judge: Judge, writer: Writer, budget: Budget) -> None:
        self.judge = judge
        self.writer = writer
        self.budget = budget
        self.offers = 0
        self.nodes = 0
        self.max_size = LONGEST_LINE
        self.max_inexact_size = LONGEST_LINE
        self.constant = self._constant()
        self.leader = self.constant
        self.best = Front([self.constant])
        self.parents = Front([self.constant])

    def _constant(self) -> Entry:
        """The best constant, from the mean or from the median, which no outlier can mask."""
        measurements = self.judge.measurements
        entries = []
        for start in (measurements.median, measurements.mean):
            program = self.writer.program(nf.constant(start))
            free = parameters(program, loose=True)
            program, noise = self._reweighted(program, free, self.judge.noise(program), None)
            entries.append(Entry(program, noise, self.judge.cost(program, noise)))
        return min(entries, key=lambda entry: entry.noise.nll)

    def restart(self) -> None:
        """Forget the parents. The best programs are kept apart."""
        self.parents = Front([self.constant])

    @property
    def best_parent(self) -> Entry:
        """The leader since the last restart."""
        return min(self.parents.by_size.values(), key=lambda entry: entry.error)

    def offer(self, formula: Formula, fresh: bool = False) -> None:
        """Fit and keep a `formula`, and simplify it if it is promising.

        A `fresh` one is no small change to a parent, so it may call for a noise model of its own.
        """
        entry = self._admit(formula, loose=True, fresh=fresh)
        if entry and (entry.exact or entry.error < self.best_parent.error + PROMISING):
            self.polish(entry)

    def _admit(self, formula: Formula, loose: bool, fresh: bool = False) -> Entry | None:
        """Fit a formula's constants, and keep it if it is the best parent of its size."""
        judge = self.judge
        program = self.writer.program(formula)
        free = parameters(program, loose)
        self.offers += 1
        self.nodes += len(program)
        self.budget.spend(work.offer(len(program)))
        if len(program) > min(self.max_size, 2 * judge.count + 1):
            return None
        if 2 * len(free.nodes) > judge.count + 1 or not self._is_sound(program):
            return None
        rival, bar = self._rival(len(program))
        oversized = len(program) > self.max_inexact_size and loose and not rival.exact
        if oversized and not (fresh and self._noise(program).kind == "exact"):
            return None
        room = bar - judge.structure(program, parameters(program))
        room -= LIKELY_DIGITS * len(free.nodes)
        if fresh and (noise := self._noise(program)).nll < room:
            used = None
        else:
            used = rival.noise.weights
            # The squared error at which the rival's noise model would give that likelihood.
            excess = 0.0 if rival.exact else 2 * (room - rival.noise.nll) / judge.count
            goal = rival.noise.squares * math.exp(min(excess, 100))
            program, error, _ = self._tune(program, free, used, goal)
            if not error <= goal:
                return None
            noise = self._noise(program)
        program, noise = self._reweighted(program, free, noise, used)
        program = self._tidied(program, noise)
        self.budget.spend(work.assessment(len(program), judge.count))
        entry = Entry(program, noise, judge.cost(program, noise))
        if not entry.error < self._rival(entry.size)[1] - 1e-3:
            return None
        self.parents.add(entry)
        self.best.add(entry)
        if entry.error < self.leader.error:
            self.leader = entry
        return entry

    def _is_sound(self, program: Program) -> bool:
        return self.writer.allows(program) and bool(np.isfinite(program.numbers).all())

    def _rival(self, size: int) -> tuple[Entry, float]:
        """The best parent up to this size, and the cost to beat: nearly that, and this size's."""
        entries = self.parents.by_size
        rival = min((e for s, e in entries.items() if s <= size), key=lambda entry: entry.error)
        slack = EXACT_SLACK if rival.exact else SLACK + SLACK_PER_ROW * self.judge.count
        return rival, min(rival.error + slack, entries[size].error if size in entries else math.inf)

    def _noise(self, program: Program) -> Noise:
        self.budget.spend(work.noise(len(program), self.judge.count))
        return self.judge.noise(program)

    def _tune(self, program: Program, free: Parameters, weights: np.ndarray, goal: float) -> Tuned:
        tuned = tune(program, self.judge.rows(weights), free, goal)
        self.budget.spend(
            work.tuning(tuned.evaluations, len(program), len(free.nodes), len(weights))
        )
        return tuned

    def _reweighted(
        self, program: Program, free: Parameters, noise: Noise, used: np.ndarray | None
    ) -> tuple[Program, Noise]:
        """Fit the constants and the noise in turn, from a fit that `used` some weights or none."""
        for _ in range(REWEIGHTINGS):
            settled = used is not None and np.std(np.log(noise.weights / used)) < SETTLED
            if settled or noise.kind == "exact" or not len(free.nodes):
                break
            used = noise.weights
            refitted = self._tune(program, free, used, math.inf).program
            other = self._noise(refitted)
            if not other.nll < noise.nll:
                break
            program = refitted
            noise = other
        return program, noise

    def _tidied(self, program: Program, noise: Noise) -> Program:
        """A fitted program in the normal form, with simple constants if it is exact."""
        if noise.kind == "exact":
            for tolerance in SNAPPING:
                neater = self.writer.program(nf.read(snapped(program, tolerance)))
                self.budget.spend(work.STEP + work.offer(len(neater)))
                if self._is_sound(neater) and self._noise(neater).kind == "exact":
                    return neater
        simpler = self.writer.program(nf.read(program))
        if (
            np.array_equal(simpler.code, program.code)
            and (simpler.numbers == program.numbers).all()
        ):
            return program
        if not self._is_sound(simpler) or len(simpler) > len(program) + 2:
            return program
        # The algebra takes no heed of signs under roots, nor of overflow.
        same = abs(self._noise(simpler).nll - noise.nll) < 0.5
        return simpler if same else program

    def polish(self, entry: Entry) -> None:
        """Simplify an `entry` for as long as that gives better ones."""
        while not entry.polished and not self.budget.spent:
            entry.polished = True
            self.budget.spend(2 * work.assessment(entry.size, self.judge.count))
            limit = CONSTRAINT_SHARE + CONSTRAINT_SQUARES / self.judge.count
            rows = self.judge.rows(entry.noise.weights)
            options = constrained(entry.program, rows, math.inf if entry.exact else limit)
            found = [self._admit(nf.read(option), loose=False) for option in options]
            if not any(found):
                self.budget.spend(work.pruning(entry.size))
                stride = math.ceil(self.judge.count / PRUNING_ROWS)
                some = rows.take(np.arange(0, self.judge.count, stride))
                found = [
                    self._admit(each, loose=False) for each in pruned(entry.program, some, stride)
                ]
            if (
                not any(found)
                and entry is self.leader
                and (entry.exact or entry.size <= LONGEST_REWRITTEN)
            ):
                steps = EXACT_REWRITING_STEPS if entry.exact else REWRITING_STEPS
                formulas = shortest(nf.read(entry.program), self.writer, self.budget, steps)
                found = [self._admit(formula, loose=False) for formula in formulas]
            entry = min([entry, *filter(None, found)], key=lambda each: each.error)
