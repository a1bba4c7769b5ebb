"""The choice between formulas, by their description lengths in nats.

A formula's cost is what it takes to send the target to someone who has the inputs: the formula's
structure, its constants to the precision that the data gives them, and then the residuals under
the likeliest noise. Up to a constant, that is minus the logarithm of its posterior probability.
"""

import math
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression import normal_form as nf
from bpnumba.guided_regression.constants import (
    FIXED,
    Parameters,
    Rows,
    differentiate,
    jacobian,
    parameters,
)
from bpnumba.guided_regression.noise import Measurements, Noise
from bpnumba.instructions import CONSTANT, TOKEN, arity_of
from bpnumba.kernels.interpret import outputs, trace
from bpnumba.kernels.linear import Regression
from bpnumba.problems import Problem
from bpnumba.programs import Program

MAX_CELLS = 500_000  # of the sample
FEWEST_ROWS = 200  # of a sample, however many columns there are

# The prior over structures, in nats.
NODE = 0.3
LENGTH = 0.015  # times the square of the number of nodes
INSTRUCTION_NATS = {
    TOKEN[name]: nats
    for names, nats in [
        ("*", 0.5),
        ("+ - neg", 0.9),
        ("%", 1.2),
        ("square", 1.5),
        ("sqrt pow", 2.0),
        ("exp", 2.3),
        ("log", 2.8),
        ("arcsin arctan", 4.5),
    ]
    for name in names.split()
}
OTHER_INSTRUCTION = 3.5
NEW_VARIABLE = 0.7
REPEATED_VARIABLE = 1.2
ROUND_NATS = {0.0: 1.0, 1.0: 1.0, 2.0: 2.0, 0.5: 2.0}
WHOLE_NUMBER = 2.5
HALF_NUMBER = 4.0
PARAMETER = 1.5  # its sign and order of magnitude; the digits are counted apart
REPEATED_PARAMETER = 4.5
NEGATIVE = 0.1  # of two equal forms, people write the one with fewer minus signs
RIDGE = 1e-13
EXACT_DIGITS = 4.0  # all of a parameter's, where the fit is exact
LINEAR_TERM = 3.0  # less, for a variable that stands only in one term c x: so many tables have them


class Hazard(NamedTuple):
    """A charge for what may go wrong on a new row."""

    nats: float
    per_row: float


POLE_AMONG_ROWS = Hazard(8.0, 0.1)
POLE_NEARBY = Hazard(4.0, 0.01)
LOST_SIGN = Hazard(3.0, 0.0)  # under a root, a power or a logarithm
STRAYING = 0.5  # the weight of how far a formula strays on the probes
MOST_STRAYING = 3.0  # the most that this adds, as a share of the squared error
TRUSTED = 0.05  # of the variance; a formula that leaves less may stray more freely
LINE_COLUMNS = 50  # with more, straying is measured from the mean
LINE_ROWS = 3  # for each column
LEAST_LINE_ERROR = 0.01  # of the variance

PROBES = 256
TAIL = 0.04  # of the rows
APPROACH = 3  # how many times nearer to zero than any row a probe may be
OVERSHOOT = 0.3  # of the range; moved values are clipped, so that many stand at its ends
MOVING_CHANCE = 0.2
MOST_PUSH = 2
REACH = 0.1  # of a column's range, by which probes pass it


class Judge:
    """Assesses programs on at most `limit` rows of a `problem`, which are the same for all seeds.

    `noise` is auto, absolute or relative.
    """

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, noise: str, limit: int) -> None:
        rng = np.random.default_rng(0)
        if problem.weights is not None and not problem.weights.all():
            problem = problem.take(problem.weights > 0)
        limit = min(limit, FEWEST_ROWS + MAX_CELLS // (len(problem.inputs) + 1))
        sample = problem.sample_rows(limit, rng)
        self.inputs = np.array(sample.inputs, np.float64, order="C")
        self.measurements = Measurements(sample.target, sample.weights, noise)
        self.target = self.measurements.target
        self.count = len(self.target)
        self.probes = _probes(self.inputs, problem.inputs, rng)
        self._fit_line()

    def _fit_line(self) -> None:
        """The straight line that straying is measured from."""
        columns = len(self.inputs)
        used = range(columns if columns <= min(LINE_COLUMNS, self.count / LINE_ROWS) else 0)
        model = Regression(
            self.inputs, np.ones(columns), self.target, self.measurements.first_weights
        )
        line = model.fit(list(used), 0.0)
        slopes = np.array([line.slopes.get(i, 0.0) for i in range(columns)])
        self._line = line.offset + slopes @ self.inputs
        self._probed_line = line.offset + slopes @ self.probes
        self._variance = np.var(self.target)
        self._line_error = max(
            np.mean((self.target - self._line) ** 2), LEAST_LINE_ERROR * self._variance
        )

    def rows(self, weights: np.ndarray) -> Rows:
        """The sample with these `weights`."""
        return Rows(self.inputs, self.target, weights)

    def noise(self, program: Program) -> Noise:
        """The likeliest noise, if a `program` is the truth."""
        return self.measurements.noise(outputs(program, self.inputs, exact=False))

    @np.errstate(all="ignore")
    def cost(self, program: Program, noise: Noise | None = None) -> float:
        """The cost of a `program` whose constants are fitted. Its `noise` may be known already."""
        noise = noise or self.noise(program)
        free = parameters(program)
        tape = differentiate(program, self.rows(noise.weights))
        cost = noise.nll + self.structure(program, free)
        among = singularities(program, tape.values)
        probed = trace(program, self.probes, exact=False)
        nearby = singularities(program, probed)
        if noise.kind == "exact":
            cost += EXACT_DIGITS * len(free.nodes) + among.poles + nearby.poles + among.lost_signs
            cost += POLE_AMONG_ROWS.nats * among.undefined
        elif among.undefined:
            cost = math.inf
        else:
            slopes = jacobian(tape, free)
            cost += _occam(slopes * program.numbers[free.nodes, None])
            if among.poles:
                cost += self._nats(POLE_AMONG_ROWS)
            if nearby.poles or nearby.undefined:
                cost += self._nats(POLE_NEARBY)
            cost += self._nats(LOST_SIGN) * (among.lost_signs + nearby.lost_signs)
            cost += self._straying(tape.values[-1], probed[-1])
        return float(cost) if -math.inf < cost < math.inf else math.inf

    def _straying(self, fitted: np.ndarray, probed: np.ndarray) -> float:
        """The charge for leaving the line and the mean further on the probes than on the rows."""
        away = np.minimum(
            np.abs(probed - self._probed_line), np.abs(probed - self.measurements.mean)
        )
        excess = np.mean(away**2) - np.mean((fitted - self._line) ** 2)
        risk = STRAYING * max(excess, 0) / self._line_error / math.sqrt(self.count)
        doubt = np.mean((self.target - fitted) ** 2) / self._variance / TRUSTED
        charge = np.fmin(doubt, 1) * self.count / 2 * np.log1p(np.fmin(risk, MOST_STRAYING))
        return float(charge) if 0 < self._variance < math.inf else 0.0

    def _nats(self, hazard: Hazard) -> float:
        return hazard.nats + hazard.per_row * self.count

    def structure(self, program: Program, free: Parameters) -> float:
        """The nats that name a `program` with `free` parameters, without their digits."""
        nats = instruction_nats(program) + LENGTH * len(program) ** 2
        leaves = []
        nodes = zip(program.code.tolist(), program.numbers.tolist(), free.places.tolist())
        for token, number, place in nodes:
            if arity_of(token):
                continue
            if token != CONSTANT:
                leaves.append(token)
            elif place == FIXED:
                nats += ROUND_NATS.get(abs(number), HALF_NUMBER if number % 1 else WHOLE_NUMBER)
            else:
                nats += REPEATED_PARAMETER
        nats += (PARAMETER - REPEATED_PARAMETER) * len(free.nodes)
        nats += NEGATIVE * np.count_nonzero(program.numbers < 0)
        nats -= LINEAR_TERM * _linear_terms(program.code.tolist())
        used = len(set(leaves))
        columns = len(self.inputs)
        nats += NEW_VARIABLE * used + math.log(math.comb(columns, min(used, columns // 2)))
        return nats + (len(leaves) - used) * (REPEATED_VARIABLE + math.log(max(used, 1)))


def _linear_terms(code: list[int]) -> int:
    """How many variables stand only in a term c x of a sum."""
    terms = zip(code, code[1:], code[2:], code[3:])
    return sum(
        first == CONSTANT
        and product == nf.TIMES
        and after in (nf.PLUS, nf.MINUS)
        and not arity_of(leaf)
        and code.count(leaf) == 1
        for first, leaf, product, after in terms
    )


def instruction_nats(program: Program) -> float:
    """The nats that name a `program`'s instructions and count its nodes."""
    tokens = filter(arity_of, program.code.tolist())
    return NODE * len(program) + sum(INSTRUCTION_NATS.get(t, OTHER_INSTRUCTION) for t in tokens)


def _occam(slopes: np.ndarray) -> float:
    """The nats in the parameters' digits, by Laplace's approximation.

    `slopes` are by the parameters' logarithms: each has a prior as wide as its own size.
    """
    units = np.abs(slopes).max(axis=1, initial=1.0, keepdims=True)  # squares could overflow
    slopes = slopes / units
    information = np.diag(units.ravel() ** -2.0) + np.einsum("ik,jk->ij", slopes, slopes)
    # Rounding can hide the prior beside large slopes, which must not make digits cheaper.
    information[np.diag_indices(len(slopes))] *= 1 + RIDGE
    return float(np.linalg.slogdet(information).logabsdet / 2 + np.log(units).sum())


class Singularities(NamedTuple):
    """How many nodes of a program misbehave within the range of some rows."""

    poles: int  # divisors that pass through zero
    undefined: int  # divisors and arguments of logarithms that are zero on a row, and overflows
    lost_signs: int  # negative arguments of roots, powers and logarithms


def singularities(program: Program, values: np.ndarray) -> Singularities:
    """Those of a `program`, from the `values` [node, row] of its trace."""
    lows = values.min(axis=1).tolist()
    highs = values.max(axis=1).tolist()
    poles = 0
    undefined = int(not math.isfinite(lows[-1] + highs[-1]))
    lost_signs = 0
    vanishes = []  # for each node, whether it passes through zero
    stack: list[int] = []
    for node, token in enumerate(program.code.tolist()):
        vanishes.append(lows[node] <= 0 <= highs[node])
        if arity := arity_of(token):
            first = stack[-arity]
            last = stack[-1]
            del stack[-arity:]
            if token == nf.DIVIDE and vanishes[last]:
                poles += 1
                undefined += not values[last].all()
            elif token == nf.POW and vanishes[first] and lows[last] < 0:
                poles += 1
                undefined += not values[first].all()
            elif token == nf.LOG and vanishes[first]:
                lost_signs += 1
                undefined += not values[first].all()
            elif token in (nf.LOG, nf.SQRT, nf.POW) and lows[first] < 0:
                lost_signs += token != nf.POW or lows[last] % 2 != 0
            if token in (nf.TIMES, nf.DIVIDE, nf.SQUARE, nf.SQRT, nf.POW, nf.ABS):
                vanishes[node] |= vanishes[first] or token == nf.TIMES and vanishes[last]
        stack.append(node)
    return Singularities(poles, undefined, lost_signs)


def _probes(sample: np.ndarray, inputs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plausible new rows: known ones with some values moved, or pushed out from the middle."""
    lower, middle, upper = np.quantile(sample, [TAIL, 0.5, 1 - TAIL], axis=1, keepdims=True)
    low = inputs.min(axis=1, keepdims=True)
    high = inputs.max(axis=1, keepdims=True)
    # A long tail goes on, and a column that keeps to one side of zero is taken to stay there.
    lowest = low - np.maximum(REACH * (high - low), lower - low)
    highest = high + np.maximum(REACH * (high - low), high - upper)
    lowest = np.where(low >= 0, np.maximum(lowest, low / APPROACH), lowest)
    highest = np.where(high <= 0, np.minimum(highest, high / APPROACH), highest)
    known = sample.take(rng.integers(sample.shape[1], size=PROBES), axis=1)
    anywhere = lowest + (highest - lowest) * rng.uniform(-OVERSHOOT, 1 + OVERSHOOT, known.shape)
    moved = np.where(rng.random(known.shape) < MOVING_CHANCE, anywhere, known)
    pushed = middle + (known - middle) * rng.uniform(1, MOST_PUSH, PROBES)
    probes = np.clip(np.where(np.arange(PROBES) % 2, moved, pushed), lowest, highest)
    return np.where(np.isfinite(probes), probes, known)
