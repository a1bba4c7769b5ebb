"""How well a formula is expected to do on rows that it has not seen, and which to recommend."""

import math
import re
from collections.abc import Sequence

import numpy as np

from bpnumba.guided_regression.formulas import (
    COS,
    DIVIDE,
    LOG,
    MINUS,
    NEG,
    PLUS,
    POW,
    SIN,
    SQRT,
    SQUARE,
    TIMES,
)
from bpnumba.guided_regression.tuning import Rows, differentiate
from bpnumba.instructions import CONSTANT
from bpnumba.kernels.interpret import outputs, trace
from bpnumba.kernels.linear import Regression, orthonormal
from bpnumba.problems import Problem
from bpnumba.programs import Program

MAX_CELLS = 500_000  # of the sample
PROBES = 512
BEND = 5.0  # what a search gains by luck from one nonlinear instruction, in units of chi-squared
DOUBT = 2.0  # an edge over the line shrinks by this share, over the square of its t statistic
STRAYING = 0.5  # the weight of what a program does on the probes
NODE = 0.04  # the share of the error that a node must remove to be worth reading
NEAR = 0.025  # the most R-squared that is given up for a smaller formula


def fitted(program: Program, loose: bool = False) -> np.ndarray:
    """The nodes of the constants to fit.

    Halves and small whole numbers count as structure: as exponents, or anywhere unless `loose`.
    """
    fixed = (program.numbers % 0.5 == 0) & (np.abs(program.numbers) <= 12)
    if loose:
        fixed[:-1] &= program.code[1:] == POW
        fixed[-1] = False
    return np.flatnonzero((program.code == CONSTANT) & ~fixed)


class Judge:
    """A sample of a problem's rows. Errors are shares of the target's variance: 1 - R-squared."""

    def __init__(self, problem: Problem, limit: int, rng: np.random.Generator) -> None:
        limit = min(limit, 200 + MAX_CELLS // (len(problem.inputs) + 1))
        chosen, weights = _sample(problem, limit, rng)
        inputs = np.ascontiguousarray(problem.inputs[:, chosen], np.float64)
        target, roots = np.array(problem.target[chosen], np.float64), np.sqrt(weights)
        self.mean = float(target[0] + weights @ (target - target[0]))
        spread = math.hypot(*(roots * (target - self.mean))) or abs(self.mean) or 1.0
        self.rows = Rows(inputs, target, roots / spread)
        self.count = 1 / (weights @ weights)  # of equally weighted rows that would tell as much
        self.exact = max(1e-22, (1e-14 * self.mean / spread) ** 2)  # rounding error
        self.probes, self.spread = _probes(inputs, rng), spread
        # The straight line that a formula must clearly beat; level, if there are many columns.
        used = len(inputs) if len(inputs) <= min(50, self.count / 3) else 0
        line = Regression(inputs, np.ones(len(inputs)), target, roots)
        slopes, offset, _ = line.fit(list(range(used)), 0.0)
        terms, coefficients = list(slopes), np.array(list(slopes.values()))
        self.line = offset + coefficients @ inputs[terms]
        self.probed_line = offset + coefficients @ self.probes[terms]
        basis = orthonormal(roots, roots * inputs[terms])
        self.baseline = _left_out(self.rows.weights * (target - self.line), basis)
        # Luck goes further where a few rows hold most of the error.
        kurtosis = len(target) * (self.baseline @ self.baseline) / self.baseline.sum() ** 2
        self.bend = BEND * float(np.fmin(np.fmax(kurtosis / 3, 1), 3)) / self.count

    def error(self, program: Program) -> float:
        inputs, target, weights = self.rows
        return float(np.sum((weights * (target - outputs(program, inputs, exact=False))) ** 2))

    def luck(self, program: Program) -> float:
        """The factor by which picking this structure out of many flatters its error."""
        leaves: list[int] = []
        varies: list[bool] = []
        bends = 0
        for token in program.code.tolist():
            if arity := token & 3:
                linear = token in (PLUS, MINUS, NEG) or token == TIMES and not all(varies[-2:])
                bends += not linear
                varies[-arity:] = [True]
            else:
                varies.append(token != CONSTANT)
                leaves += [token] * varies[-1]
        used, columns = len(set(leaves)), len(self.probes)
        bends = max(bends, len(leaves) - used)
        subsets = math.log(math.comb(columns, min(used, columns // 2)))
        return math.exp(min(self.bend * bends + 2 * subsets / self.count, 50))

    def risk(self, program: Program, fitted_outputs: np.ndarray) -> float:
        """From 0 up to 3: how wild a program is between and just outside the rows."""
        values = trace(program, self.probes, exact=False)
        # How much further it strays from the line and the mean on probes than on known rows.
        away = np.minimum(np.abs(values[-1] - self.probed_line), np.abs(values[-1] - self.mean))
        known = np.sum((self.rows.weights * (fitted_outputs - self.line)) ** 2)
        excess = max(np.mean((away / self.spread) ** 2) - known, 0) / max(self.baseline.sum(), 0.01)
        risk = STRAYING * excess / math.sqrt(self.count)
        vanishes: list[bool] = []
        lows, highs = values.min(axis=1).tolist(), values.max(axis=1).tolist()
        for node, token in enumerate(program.code.tolist()):
            arity = token & 3
            zero = vanishes[len(vanishes) - arity :]  # whether each argument passes through zero
            if token == DIVIDE and zero[1] or token == POW and zero[0] and lows[node - 1] < 0:
                risk += 1.0
            elif token == LOG and zero[0] or token == SQRT and lows[node - 1] < 0:
                risk += 0.05 + self.bend
            elif token in (SIN, COS):  # fast waves fit noise
                risk += self.bend * math.log1p((highs[node - 1] - lows[node - 1]) / 3)
            inherits = zero[0] if token in (DIVIDE, SQUARE, SQRT, POW) else False
            inherits |= token == TIMES and any(zero)
            vanishes[len(vanishes) - arity :] = [inherits or lows[node] <= 0 <= highs[node]]
        return risk if risk < 3 else 3.0

    def expected(self, program: Program) -> float:
        """The error to expect on new rows. Exact fits rank below `exact`, the plainest first."""
        tape = differentiate(program, self.rows)
        risk = self.risk(program, tape.values[-1])
        if tape.residual @ tape.residual <= self.exact:
            blemishes = risk / 6 + 0.05 * len(re.findall(r"x\d", str(program)))
            return self.exact * (len(program) + len(fitted(program)) + blemishes) / 1000
        losses = _left_out(tape.residual, orthonormal(tape.slopes[fitted(program, loose=True)]))
        error, gains = losses.sum(), self.baseline - losses
        if gains.sum() > 0:  # an edge over the line that rests on few rows is mostly luck
            doubt = DOUBT * len(gains) * np.var(gains / gains.sum())
            error *= min((self.baseline.sum() / error) ** min(doubt, 0.8), 8)
        error *= self.luck(program) * (1 + risk)
        return max(float(error), self.exact) if error < math.inf else math.inf

    def recommend(self, programs: Sequence[Program]) -> int:
        """The place of the best trade, under two guards that would only slow a search down."""
        errors, poles = np.array([self.expected(each) for each in programs]), []
        for i in np.flatnonzero(errors >= self.exact).tolist():
            program = programs[i]
            # Luck goes further where the constants leave few rows to tell structures apart.
            constants = len(fitted(program)) + 1
            power = constants / max(self.count - constants, 1)
            errors[i] *= np.float64(self.luck(program)) ** power
            values = trace(program, self.rows.inputs, exact=False)
            divisors = values[np.flatnonzero(program.code == DIVIDE) - 1]
            if np.any((divisors.min(axis=1) < 0) & (divisors.max(axis=1) > 0)):
                poles.append(i)
        # A true pole between the rows leaves every formula without one far behind.
        if np.delete(errors, poles).min(initial=np.inf) <= errors.min() + NEAR:
            errors[poles] = np.inf
        return best_trade(errors.tolist(), [len(program) for program in programs])


def _sample(
    problem: Problem, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` rows that stand for all, and their weights, which add up to 1."""
    count, given = len(problem.target), problem.weights
    if given is None:
        chosen = rng.choice(count, limit, replace=False) if count > limit else np.arange(count)
        return chosen, np.full(len(chosen), 1 / len(chosen))
    shares = given / given.max()
    shares /= shares.sum()
    if len(chosen := np.flatnonzero(shares)) <= limit:
        return chosen, shares[chosen]
    chosen, draws = np.unique(rng.choice(count, limit, p=shares), return_counts=True)
    return chosen, draws / limit


def _left_out(residual: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each row's squared residual, had the fit not seen it: one row cannot earn a term."""
    return (residual / np.maximum(1 - np.sum(basis**2, axis=0), 0.02)) ** 2


def _probes(inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plausible new rows: known ones with some values moved, or pushed out from the middle."""
    quantiles = np.quantile(inputs, [0, 0.04, 0.5, 0.96, 1], axis=1, keepdims=True)
    low, lower, middle, upper, high = quantiles
    # A long tail goes on, and a column that keeps to one side of zero is taken to stay there.
    lowest = low - np.maximum(0.1 * (high - low), lower - low)
    highest = high + np.maximum(0.1 * (high - low), high - upper)
    lowest = np.where(low >= 0, np.maximum(lowest, low / 3), lowest)
    highest = np.where(high <= 0, np.minimum(highest, high / 3), highest)
    probes = inputs.take(rng.integers(inputs.shape[1], size=PROBES), axis=1)
    moved = lowest + (highest - lowest) * rng.uniform(-0.3, 1.3, probes.shape)
    pushed = middle + (probes - middle) * rng.uniform(1, 2, PROBES)
    probes = np.where(rng.random(probes.shape) < 0.2, moved, probes)
    return np.clip(np.where(np.arange(PROBES) % 2, probes, pushed), lowest, highest)


def best_trade(errors: Sequence[float], sizes: Sequence[int]) -> int:
    """The place of the best trade between expected error and size."""
    scores = np.log(errors) + NODE * np.array(sizes)
    return int(np.argmin(np.where(np.array(errors) <= min(errors) + NEAR, scores, np.inf)))
