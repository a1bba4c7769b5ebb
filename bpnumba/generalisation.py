"""How well a formula is expected to do on rows that it has not seen, and which to recommend."""

import math
from collections.abc import Sequence

import numpy as np

from .formulas import DIVIDE, LOG, MINUS, NEG, PLUS, POW, TIMES
from .instructions import CONSTANT
from .interpret import trace
from .linear import orthonormal
from .problems import Problem
from .programs import Program
from .tuning import Rows, differentiate

PROBES = 384
BEND = 5.0  # what a search gains by luck from one nonlinear instruction, in units of chi-squared
NODE = 0.004  # the share of the error that a node must remove to be worth reading
NEAR = 0.02  # the most R-squared that is given up for a smaller formula


def is_round(numbers: np.ndarray) -> np.ndarray:
    """Halves and small whole numbers, which count as structure instead of as fitted."""
    return (numbers % 0.5 == 0) & (np.abs(numbers) <= 12)


def fitted(program: Program, loose: bool = False) -> np.ndarray:
    """The nodes of the constants to fit: not the round ones, or if `loose`, not round exponents."""
    fixed = is_round(program.numbers)
    if loose:
        fixed[:-1] &= program.code[1:] == POW
        fixed[-1] = False
    return np.flatnonzero((program.code == CONSTANT) & ~fixed)


class Judge:
    """A sample of a problem's rows. Errors are shares of the target's variance: 1 - R-squared."""

    def __init__(self, problem: Problem, limit: int, rng: np.random.Generator) -> None:
        count = len(problem.target)
        weights = (
            np.ones(count) if problem.weights is None else problem.weights / problem.weights.max()
        )
        chosen = np.flatnonzero(weights)
        if len(chosen) <= limit:
            weights = weights[chosen]
        elif problem.weights is None:
            chosen, weights = rng.choice(count, limit, replace=False), np.ones(limit)
        else:
            chosen, draws = np.unique(
                rng.choice(count, limit, p=weights / weights.sum()), return_counts=True
            )
            weights = draws.astype(float)
        weights = weights / weights.sum()
        inputs = np.ascontiguousarray(problem.inputs[:, chosen], np.float64)
        target = np.array(problem.target[chosen], np.float64)
        self.mean = float(target[0] + weights @ (target - target[0]))
        self.spread = (
            math.hypot(*(np.sqrt(weights) * (target - self.mean))) or abs(self.mean) or 1.0
        )
        self.rows = Rows(inputs, target, np.sqrt(weights) / self.spread)
        self.count = 1 / (weights @ weights)  # of equally weighted rows that would tell as much
        self.exact = max(1e-22, (1e-14 * self.mean / self.spread) ** 2)  # rounding error
        self.probes = _probes(inputs, rng)
        self.middle, self.reach = target.min() / 2 + target.max() / 2, np.ptp(target) or 1.0

    def luck(self, program: Program) -> float:
        """The factor by which picking this structure out of many flatters its error."""
        code = program.code.tolist()
        used = {token for token in code if token >= 0 and not token & 3}
        leaves = sum(token >= 0 and not token & 3 for token in code)
        terms = 1 + code.count(PLUS) + code.count(MINUS)
        bends = sum(token & 3 > 0 and token not in (PLUS, MINUS, TIMES, NEG) for token in code)
        bends += max(leaves - terms + (code[-2:-1] == [CONSTANT]), leaves - len(used))
        subsets = math.log(math.comb(len(self.probes), min(len(used), len(self.probes) // 2)))
        return math.exp(min((BEND * bends + 1.5 * subsets) / self.count, 50))

    def risk(self, program: Program) -> float:
        """From 0 up to 3: how wild a program is between and just outside the rows."""
        values = trace(program, self.probes, exact=False)
        excess = np.maximum(np.abs(values[-1] - self.middle) / self.reach - 0.75, 0)
        risk = 20 * float(excess @ excess) / PROBES
        for node in np.flatnonzero((program.code == DIVIDE) | (program.code == LOG)).tolist():
            if values[node - 1].min() <= 0 <= values[node - 1].max():  # a pole lies between
                risk += 1.0 if program.code[node] == DIVIDE else 0.3
        return risk if risk < 3 else 3.0

    def expected(self, program: Program) -> float:
        """The error to expect on new rows. Exact fits rank below `exact`, the plainest first."""
        tape, free = differentiate(program, self.rows), fitted(program)
        error = tape.residual @ tape.residual
        if error <= self.exact:
            plainness = len(program) + 2 * len(free) + min(self.risk(program), 0.5)
            return self.exact * plainness / 1000
        # Leaving a row out divides its residual by 1 - leverage, so one row cannot earn a term.
        leverage = np.sum(orthonormal(tape.slopes[free]) ** 2, axis=0)
        error = np.sum((tape.residual / np.maximum(1 - leverage, 0.02)) ** 2)
        return (
            float(error * self.luck(program) * (1 + self.risk(program)))
            if error < 1e300
            else math.inf
        )


def _probes(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plausible new rows: known ones with some values moved, within or just past their range."""
    low, high = inputs.min(axis=1, keepdims=True), inputs.max(axis=1, keepdims=True)
    margin = (high - low) * 0.15
    # A column that keeps to one side of zero is taken to stay there.
    lowest = np.where(low >= 0, np.maximum(low - margin, low / 3), low - margin)
    highest = np.where(high <= 0, np.minimum(high + margin, high / 3), high + margin)
    probes = inputs[:, rng.integers(inputs.shape[1], size=PROBES)]
    moved = lowest + (highest - lowest) * np.clip(rng.uniform(-0.3, 1.3, probes.shape), 0, 1)
    return np.ascontiguousarray(np.where(rng.random(probes.shape) < 0.2, moved, probes))


def best_trade(errors: Sequence[float], sizes: Sequence[int]) -> int:
    """The place of the best trade between expected error and size."""
    scores = np.log(errors) + NODE * np.array(sizes)
    return int(np.argmin(np.where(np.array(errors) <= min(errors) + NEAR, scores, np.inf)))
