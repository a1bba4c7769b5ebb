"""The best programs of each size, and what happens to a formula on its way there."""

import math
from collections.abc import Iterable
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
from bpnumba.progress import Candidate, Front

LONGEST_LINE = 255  # nodes
# In nats, how much worse than a smaller program one may be, and still be kept as a parent.
SLACK = 20.0
SLACK_PER_ROW = 0.09
EXACT_SLACK = 10.0
PROMISING = 20.0  # nats behind the leader, within which a new program is simplified at once
LIKELY_DIGITS = 1.5  # nats of a parameter, before it is known how many it has
REWEIGHTINGS = 4
SETTLED = 0.1  # the most that weights may still differ by, as the spread of their logarithms
LEAST_GAIN = 1e-3  # nats
SNAPPING = (1e-7, 1e-10)  # how far a constant of an exact fit may be from a simple one
SNAPPING_NATS = 3.0  # that simple constants may cost
SAME_NATS = 0.5
NORMAL_NODES = 2  # that the normal form may add
# The share of the error that a constraint may add.
CONSTRAINT_SHARE = 0.1
CONSTRAINT_SQUARES = 20.0
MOST_STALLS = 4  # simplifications that save no node: a slow fit would gain a little from each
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
        self.offers += 1
        self.nodes += len(program)
        self.budget.spend(work.offer(len(program)))
        if len(program) > min(self.max_size, 2 * judge.count + 1) or not self._is_sound(program):
            return None
        if not (fitted := self._fitted(program, loose, fresh)):
            return None
        program, noise = fitted
        program = self._tidied(program, noise)
        self.budget.spend(work.assessment(len(program), judge.count))
        entry = Entry(program, noise, judge.cost(program, noise))
        _, bar = self._rival(entry.size)
        if not entry.error < bar - LEAST_GAIN:
            return None
        self.parents.add(entry)
        self._keep(entry)
        return entry

    def adopt(self, found: Candidate) -> None:
        """Keep what another worker has `found` among the best, but out of this epoch's parents."""
        if found.cost < self.best.bar(found.size):
            noise = self._noise(found.program)
            self._keep(Entry(found.program, noise, found.cost, polished=True))

    def _keep(self, entry: Entry) -> None:
        self.best.add(entry)
        if entry.error < self.leader.error:
            self.leader = entry

    def _fitted(self, program: Program, loose: bool, fresh: bool) -> tuple[Program, Noise] | None:
        """A program with its constants and its noise, unless it cannot beat its rival."""
        judge = self.judge
        free = parameters(program, loose)
        rival, bar = self._rival(len(program))
        oversized = len(program) > self.max_inexact_size and loose and not rival.exact
        if 2 * len(free.nodes) > judge.count + 1:
            return None
        # The most that its residuals may cost.
        room = bar - judge.structure(program, parameters(program)) - LIKELY_DIGITS * len(free.nodes)
        if fresh:
            noise = self._noise(program)
            if noise.nll < room and (noise.kind == "exact" or not oversized):
                return self._reweighted(program, free, noise, None)
        if oversized:
            return None
        # The squared error at which the rival's noise model would cost that much.
        excess = 0.0 if rival.exact else 2 * (room - rival.noise.nll) / judge.count
        goal = rival.noise.squares * np.exp(excess)
        program, error, _ = self._tune(program, free, rival.noise.weights, float(goal))
        if not error <= goal:
            return None
        return self._reweighted(program, free, self._noise(program), rival.noise.weights)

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
        """A fitted program in the normal form, with simple constants if only rounding is left."""
        tolerances: tuple[float, ...] = ()
        if noise.kind == "exact":
            tolerances = SNAPPING
        elif self.judge.measurements.is_complete(noise):
            tolerances = (self.judge.measurements.precision,)
        for tolerance in tolerances:
            neater = self.writer.program(nf.read(snapped(program, tolerance)))
            self.budget.spend(work.STEP + work.offer(len(neater)))
            if self._is_sound(neater) and self._noise(neater).nll < noise.nll + SNAPPING_NATS:
                return neater
        normal = self.writer.program(nf.read(program))
        if str(normal) == str(program) or len(normal) > len(program) + NORMAL_NODES:
            return program
        # The algebra takes no heed of signs under roots, nor of overflow.
        same = self._is_sound(normal) and abs(self._noise(normal).nll - noise.nll) < SAME_NATS
        return normal if same else program

    def polish(self, entry: Entry) -> None:
        """Simplify an `entry` for as long as that gives better ones."""
        stalls = 0
        while not entry.polished and stalls < MOST_STALLS and not self.budget.spent:
            entry.polished = True
            size = entry.size
            for simplify in (self._constrained, self._pruned, self._rewritten):
                found = [self._admit(formula, loose=False) for formula in simplify(entry)]
                entry = min([entry, *filter(None, found)], key=lambda each: each.error)
                if not entry.polished:
                    break
            stalls += entry.size >= size

    def _constrained(self, entry: Entry) -> Iterable[Formula]:
        self.budget.spend(2 * work.assessment(entry.size, self.judge.count))
        limit = CONSTRAINT_SHARE + CONSTRAINT_SQUARES / self.judge.count
        rows = self.judge.rows(entry.noise.weights)
        return map(nf.read, constrained(entry.program, rows, math.inf if entry.exact else limit))

    def _pruned(self, entry: Entry) -> Iterable[Formula]:
        self.budget.spend(work.pruning(entry.size))
        stride = math.ceil(self.judge.count / PRUNING_ROWS)
        rows = self.judge.rows(entry.noise.weights).take(np.arange(0, self.judge.count, stride))
        return pruned(entry.program, rows, stride)

    def _rewritten(self, entry: Entry) -> Iterable[Formula]:
        if entry is not self.leader or entry.size > LONGEST_REWRITTEN and not entry.exact:
            return []
        steps = EXACT_REWRITING_STEPS if entry.exact else REWRITING_STEPS
        return shortest(nf.read(entry.program), self.writer, self.budget, steps)
