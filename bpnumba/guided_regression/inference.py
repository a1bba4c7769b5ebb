"""What a scientist quotes of a fitted formula: its constants with standard errors, and its noise.

Standard errors are those of least squares linearised at the fit, on the rows that are not outliers.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from bpnumba.guided_regression.constants import (
    FIXED,
    Parameters,
    Rows,
    differentiate,
    jacobian,
    parameters,
    tune,
    with_values,
)
from bpnumba.guided_regression.noise import Measurements, Noise
from bpnumba.kernels.interpret import outputs
from bpnumba.model import Constant
from bpnumba.problems import Problem
from bpnumba.programs import Program

IMPLAUSIBLE = 0.001  # a chi-squared this far into either tail refutes the given errors
RANK_TOLERANCE = 1e-13  # below this share of the greatest, a singular value is rounding error
ENTANGLED = 1e-4  # a constant with this share in a direction that the data leaves free is free too
NOISELESS = ("exact", "rounding")
REWEIGHTINGS = 2
LEAST_GAIN = 0.02  # nats; a refit that gains less moves no constant by a fifth of its error
ROUND_GAIN = 2.0  # nats; a round constant stays so within two standard errors
SPARE_DIGITS = 1  # of a refitted constant, past the first of its error


class Inference(NamedTuple):
    """A fitted formula, with what the data says of it."""

    program: Program
    constants: dict[str, Constant]
    names: dict[int, str]  # the constant at each node that has one, perhaps with the other sign
    noise: str  # the error model, in a few words
    outliers: np.ndarray  # rows of the problem
    chi_squared: float | None  # without the outliers; None unless the errors are known
    degrees_of_freedom: int
    nll: float  # the negative log likelihood, in nats


@np.errstate(all="ignore")
def infer(program: Program, problem: Problem, noise: str = "auto") -> Inference:
    """The inference for a `program` that a search has fitted to a `problem` under this `noise`.

    Its constants are called c1, c2 and so on. Round exponents and ones are exact, and so are all
    round numbers where there is no noise.
    """
    counted = problem.take(weighted_rows(problem))
    measurements = Measurements(counted.target, counted.weights, noise)
    free = _measured(program, counted, measurements.noise(outputs(program, counted.inputs)))
    numbers = range(1, len(free.nodes) + 1)
    prefix = "c"
    while any(f"{prefix}{number}" in problem.variables for number in numbers):
        prefix += "_"
    return infer_named(program, free, [f"{prefix}{number}" for number in numbers], problem, noise)


@np.errstate(all="ignore")
def infer_named(
    program: Program, free: Parameters, names: Sequence[str], problem: Problem, noise: str
) -> Inference:
    """Like `infer` for `program`, `problem` and `noise`, with these `free` constants' `names`."""
    rows = weighted_rows(problem)
    problem = problem.take(rows)
    predictions = outputs(program, problem.inputs)
    model = Measurements(problem.target, problem.weights, noise).noise(predictions)
    weights = fitting_weights(model, problem, noise)
    weights[model.outliers] = 0.0
    tape = differentiate(program, Rows(problem.inputs, problem.target, weights))
    spreads, rank = _spreads(jacobian(tape, free).T)
    freedom = problem.tests - len(model.outliers) - rank
    misfit = math.hypot(*tape.residual.tolist())
    scale = misfit / math.sqrt(freedom) if freedom > 0 else math.inf
    # The fit has absorbed some of the scatter, so the likeliest errors are too small.
    absorbed = math.sqrt((freedom + rank) / max(freedom, 1))
    unbiased = replace(model, level=model.level * absorbed, share=model.share * absorbed)
    description = unbiased.description
    chi_squared = None
    if problem.weights is not None and noise != "relative":
        squares = (np.sqrt(problem.weights) * (problem.target - predictions)) ** 2
        chi_squared = float(np.delete(squares, model.outliers).sum())
    if _follows_given_errors(model, problem, noise):
        description = f"{scale:.2g} times the given errors"
        if freedom <= 0 or IMPLAUSIBLE < chdtrc(freedom, misfit * misfit) < 1 - IMPLAUSIBLE:
            scale = 1.0
            description = "the given errors"
    errors = np.where(np.isfinite(spreads), scale * spreads, math.inf)
    values = program.numbers[free.nodes]
    return Inference(
        program=program,
        constants=dict(zip(names, map(Constant, values.tolist(), errors.tolist()))),
        names={node: names[place] for node, place in enumerate(free.places) if place != FIXED},
        noise=description,
        outliers=rows[model.outliers],
        chi_squared=chi_squared,
        degrees_of_freedom=freedom,
        nll=model.nll,
    )


@np.errstate(all="ignore")
def refit(program: Program, problem: Problem, noise: str = "auto") -> Program:
    """A search's `program`, with its constants fitted to all the rows of a `problem`.

    A search fits a sample, so its constants may be many standard errors from the best. They are
    refitted under this `noise`, and keep only the digits that matter to the fit.
    """
    problem = problem.take(weighted_rows(problem))
    measurements = Measurements(problem.target, problem.weights, noise)
    first = measurements.noise(outputs(program, problem.inputs))
    if first.kind in NOISELESS or math.isinf(first.nll):
        return program
    fitted = parameters(program)
    measured = _measured(program, problem, first)
    program = _improved(program, fitted, problem, measurements, LEAST_GAIN)
    if round_ones := len(measured.nodes) - len(fitted.nodes):
        program = _improved(program, measured, problem, measurements, ROUND_GAIN * round_ones)
    return program


def _measured(program: Program, problem: Problem, model: Noise) -> Parameters:
    """The constants that have errors. Under noise, a round factor is only a rounded estimate."""
    if model.kind in NOISELESS:
        return parameters(program)
    without_ones = np.where(np.abs(program.numbers) == 1, 0.0, program.numbers)
    loose = parameters(replace(program, numbers=without_ones), loose=True)
    tape = differentiate(program, Rows(problem.inputs, problem.target, model.weights))
    _, rank = _spreads(jacobian(tape, loose).T)
    # A round number that others can make up for, as in 2/(a + b*x), just sets their scale.
    return loose if rank == len(loose.nodes) else parameters(program)


def _improved(
    program: Program, free: Parameters, problem: Problem, measurements: Measurements, gain: float
) -> Program:
    """The program with some constants refitted, if that gains so many nats."""
    if not len(free.nodes):
        return program
    first = measurements.noise(outputs(program, problem.inputs))
    tuned = program
    model = first
    for _ in range(REWEIGHTINGS):
        rows = Rows(problem.inputs, problem.target, model.weights)
        tuned = tune(tuned, rows, free).program
        model = measurements.noise(outputs(tuned, problem.inputs))
    if not model.nll < first.nll - gain:
        return program
    # The error of each constant with the others fixed, since each is rounded alone.
    errors = 1 / np.linalg.norm(jacobian(differentiate(tuned, rows), free), axis=1)
    values = map(_shortened, tuned.numbers[free.nodes].tolist(), errors.tolist())
    short = with_values(tuned, free, np.array(list(values)))
    # A constant that became round, or equal to another, might lose its standard error.
    return short if np.array_equal(parameters(short).places, parameters(tuned).places) else tuned


def _shortened(value: float, error: float) -> float:
    if not 0 < error < math.inf:
        return value
    return round(value, -math.floor(math.log10(error)) + SPARE_DIGITS)


def weighted_rows(problem: Problem) -> np.ndarray:
    """The rows of a `problem` that count: all, but those with a weight of zero."""
    if problem.weights is None:
        return np.arange(problem.tests)
    return np.flatnonzero(problem.weights)


def fitting_weights(model: Noise, problem: Problem, noise: str) -> np.ndarray:
    """What multiplies each residual of a `problem`, under a `model` fitted with this `noise`.

    Where errors are known, the weights are in their units, so that squares add up to chi-squared.
    """
    if noise == "absolute" and problem.weights is None:
        # Even where the fit is exact, and the model holds the errors of arithmetic.
        return np.full(problem.tests, 1 / (np.abs(problem.target).max() or 1.0))
    if problem.weights is None or not _follows_given_errors(model, problem, noise):
        return model.weights.copy()
    weights = np.sqrt(problem.weights)
    weights[model.outliers] *= (model.weights * model.sigma)[model.outliers]
    return weights


def _follows_given_errors(model: Noise, problem: Problem, noise: str) -> bool:
    """Equal weights may be mere ones, so they give way to noise that grows with the value."""
    grows = noise == "relative" or model.kind in ("proportional", "mixed")
    return problem.weights is not None and not grows


def _spreads(slopes: np.ndarray) -> tuple[np.ndarray, int]:
    """Each constant's standard error if residuals have one of 1, and the rank of the Jacobian."""
    slopes = np.where(np.isfinite(slopes), slopes, 0.0)
    peaks = np.abs(slopes).max(axis=0)
    scaled = slopes / np.where(peaks > 0, peaks, 1.0)
    _, singular, directions = np.linalg.svd(np.linalg.qr(scaled, mode="r"))
    rank = int(np.count_nonzero(singular > RANK_TOLERANCE * singular.max(initial=0.0)))
    spreads = np.linalg.norm(directions[:rank].T / singular[:rank], axis=1) / peaks
    spreads[np.linalg.norm(directions[rank:], axis=0) > ENTANGLED] = math.inf
    return spreads, rank
