"""From a form and a problem to its constants: explore, choose the noise, and polish."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.guided_regression.constants import Rows, differentiate, jacobian
from bpnumba.guided_regression.given.conventions import Conventions
from bpnumba.guided_regression.given.domain import refuse_poles, refuse_undefined, with_limits
from bpnumba.guided_regression.given.exploring import Leader, explore, extreme_rows
from bpnumba.guided_regression.given.form import Form
from bpnumba.guided_regression.given.projection import Linearised, Projection
from bpnumba.guided_regression.inference import Inference, infer_named, weighted_rows
from bpnumba.guided_regression.noise import Noise
from bpnumba.problems import Problem
from bpnumba.programs import Program

EXPLORED_ROWS = 3000
FINISHING_SHARE = 0.15  # of a time limit
POLISHING_STEPS = 60
POLISHING_TOLERANCE = 1e-14
REWEIGHTINGS = 8
SAME_WEIGHTS = 1e-4
# In nats. Least squares is the custom for a known form, so other noise needs odds of 200 to 1.
CLEAR_EVIDENCE = math.log(200)
# Even then least squares stands while it does not mislead, which is within these limits.
MOST_WASTE = 2.0  # its typical error, against that under the likelier noise
MOST_SHIFT = 3.0  # of a constant under that noise, in standard errors
MOST_OVERCONFIDENCE = 1.5  # a constant's true standard error, against the one that it quotes
NATS_PER_NODE = 2.5  # for choosing one of about a dozen symbols


class Result(NamedTuple):
    """Fitted constants, with the setting of the noise that they were fitted under."""

    constants: np.ndarray
    noise: str
    model: Noise
    likelier: Noise | None = None  # a model that would change little


@np.errstate(all="ignore")  # most starts overflow somewhere
def fit_form(form: Form, problem: Problem, noise: str, budget: Budget, seed: int) -> Inference:
    """Fit the constants of a `form` to a regression `problem`, with no starting values.

    `noise` is auto, absolute or relative. The search ends when it stops improving or the `budget`
    is spent, and repeats for the same `seed` unless the budget is timed.
    """
    counted = weighted_rows(problem)
    if len(counted) < len(form.constants):
        raise InputError(
            f"the formula has {len(form.constants)} constants ({', '.join(form.constants)}), "
            f"which {len(counted)} rows cannot determine"
        )
    rows = _left_side(form, problem.take(counted))
    refuse_undefined(form, rows.inputs)
    limited = with_limits(form, rows.inputs)
    budget.keep(FINISHING_SHARE * budget.seconds)
    result = _fit(limited, rows, noise, budget, np.random.default_rng(seed))
    refuse_poles(form, rows, result.constants)
    program = limited.filled(result.constants)
    inference = infer_named(program, limited.parameters, form.constants, rows, result.noise)
    inference = inference._replace(outliers=counted[inference.outliers])
    if likelier := result.likelier:  # a free search would otherwise win by its noise alone
        note = f"{inference.noise}, for least squares (likelier: {likelier.description})"
        inference = inference._replace(noise=note, nll=likelier.nll)
    if form.logarithm is None:
        return inference
    return _exponentiated(inference, form.logarithm, problem.take(counted))


def clearly_better(found: Inference, given: Inference) -> bool:
    """Whether a formula that was `found` explains the rows clearly better than the `given` one.

    The found one pays for each of its nodes, since a search chose them to suit these rows.
    """
    rows = given.degrees_of_freedom + len(given.constants)
    extra_constants = max(len(found.constants) - len(given.constants), 0)
    charge = NATS_PER_NODE * len(found.program) + extra_constants * math.log(rows) / 2
    return given.nll - found.nll > charge + CLEAR_EVIDENCE


def _left_side(form: Form, problem: Problem) -> Problem:
    """The problem whose target the form's right side is to match."""
    if form.logarithm is None:
        return problem
    if problem.target.min() <= 0:
        raise InputError(
            f"the formula takes the logarithm of the target, which is {problem.target.min():g} "
            "on some row"
        )
    unit = math.log(form.logarithm)
    weights = None if problem.weights is None else problem.weights * (unit * problem.target) ** 2
    return replace(problem, target=np.log(problem.target) / unit, weights=weights)


def _exponentiated(inference: Inference, base: float, problem: Problem) -> Inference:
    """An inference for the logarithm of a problem's target, as one for the target."""
    inner = inference.program
    unit = math.log(base)
    text = f"{inner} exp" if unit == 1 else f"{inner} {unit!r} * exp"
    return inference._replace(
        program=Program.parse(text, len(problem.inputs), inner.instructions),
        noise=f"{inference.noise}, in the logarithm",
        nll=inference.nll + float(np.log(unit * problem.target).sum()),
    )


def _fit(
    form: Form, problem: Problem, noise: str, budget: Budget, rng: np.random.Generator
) -> Result:
    """The best fit: by plain least squares, unless another noise is evident and matters."""
    settings = ["absolute", "auto"] if noise == "auto" else [noise]
    explored = problem
    if problem.tests > EXPLORED_ROWS:
        some = rng.choice(problem.tests, EXPLORED_ROWS, replace=False)
        explored = problem.take(np.union1d(some, extreme_rows(problem.inputs)))
    leaders = [Leader(form, explored, setting, budget) for setting in settings]
    if form.constants:
        explore(leaders, budget, rng)
    else:
        for leader in leaders:
            leader.fits.append(np.empty(0))
    results = [_finished(leader, problem) for leader in leaders if leader.fits]
    results = [result for result in results if math.isfinite(result.model.nll)]
    if not results:
        raise InputError(
            "the formula is undefined or overflows on some row, for all constants that were tried"
        )
    plain = results[0]
    modelled = results[-1]
    # Few rows can be fitted too well by chance once one is set aside, so only spare rows count.
    rows = problem.tests - len(modelled.model.outliers)
    evidence = (plain.model.nll - modelled.model.nll) * (rows - len(form.constants)) / rows
    if not evidence > CLEAR_EVIDENCE:
        return plain
    if problem.weights is None and _is_harmless(plain, modelled, form, problem):
        return plain._replace(likelier=modelled.model)
    return modelled


def _is_harmless(plain: Result, modelled: Result, form: Form, problem: Problem) -> bool:
    """Whether the plain constants and their errors can be quoted, if the modelled noise is true."""
    rows = Rows(problem.inputs, problem.target, np.ones(problem.tests))
    slopes = jacobian(differentiate(form.filled(plain.constants), rows), form.parameters)
    peaks = np.abs(slopes).max(axis=1, keepdims=True)
    if not np.isfinite(slopes / peaks).all():
        return False
    influences = np.linalg.pinv((slopes / peaks).T) / peaks  # of each row on each constant
    quoted = np.linalg.norm(influences * plain.model.sigma, axis=1)
    true = np.linalg.norm(influences * modelled.model.sigma, axis=1)
    return bool(
        plain.model.typical_error < MOST_WASTE * modelled.model.typical_error
        and (np.abs(plain.constants - modelled.constants) < MOST_SHIFT * quoted).all()
        and (true < MOST_OVERCONFIDENCE * quoted).all()
    )


def _finished(leader: Leader, problem: Problem) -> Result:
    """A leader's fit in its conventional form, and polished on all the rows of a problem."""
    constants = Conventions(leader.projection(leader.weights)).plainest(np.array(leader.fits))
    if leader.problem is not problem:
        leader = Leader(leader.form, problem, leader.noise, leader.budget)
    constants = _polished(leader, constants)
    return Result(constants, leader.noise, leader.judge(leader.predict(constants)))


def _polished(leader: Leader, constants: np.ndarray) -> np.ndarray:
    """The constants to full precision, with weights that agree with them."""
    weights = leader.weights_at(leader.predict(constants))
    for _ in range(REWEIGHTINGS):
        constants = _least_squares(leader.projection(weights), constants)
        before = weights
        weights = leader.weights_at(leader.predict(constants))
        if np.ptp(np.log(weights / before)) < SAME_WEIGHTS:
            break
    return constants


def _least_squares(projection: Projection, start: np.ndarray) -> np.ndarray:
    """SciPy's solver, in units in which the residuals and their derivatives are near one."""
    first = projection.linearise(start[None])
    size = np.abs(first.residuals).max()
    if not len(start) or not 0 < size < math.inf:
        return start
    peaks = np.abs(first.slopes[0]).max(axis=1)
    units = np.divide(size, peaks, out=np.zeros(len(start)), where=peaks > size / 1e300)

    @lru_cache(maxsize=1)
    def at(*moves: float) -> Linearised:
        return projection.linearise((start + units * moves)[None])

    solution = least_squares(
        lambda moves: at(*moves).residuals[0] / size,
        np.zeros(len(start)),
        lambda moves: -at(*moves).slopes[0].T * units / size,
        ftol=POLISHING_TOLERANCE,
        xtol=POLISHING_TOLERANCE**0.5,
        gtol=POLISHING_TOLERANCE,
        max_nfev=POLISHING_STEPS,
    )
    return start + units * solution.x
