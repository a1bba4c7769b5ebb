"""Least squares from many starts at once, by variable projection (Golub and Pereyra, 1973).

The linear constants are solved for at every point, so that Levenberg-Marquardt moves only the
others. That widens the basin of the best fit, and straightens the valleys that lead to it.
SciPy's solvers take one start a call, at a hundred times the cost for each.
"""

from typing import NamedTuple

import numpy as np

from bpnumba.budget import Budget
from bpnumba.guided_regression.constants import Rows, differentiate
from bpnumba.guided_regression.given.form import Form

BATCH = 4096  # starts times rows in one trace, which then stays in the cache
RIDGE = 1e-14  # keeps the normal equations of redundant constants solvable
FIRST_DAMPING = 1e-2
DAMPING_AFTER_GAIN = 0.2
DAMPING_AFTER_LOSS = 6.0
GREATEST_DAMPING = 1e4
LEAST_GAIN = 1e-7  # a share of the error
WORK_PER_CALL = 120_000
WORK_PER_NODE = 2.5  # and row
WORK_PER_CONSTANT = 8  # and row


class Linearised(NamedTuple):
    """A form's weighted residuals and derivatives, at several values of its constants."""

    residuals: np.ndarray  # [start, row]; NaN where the form is undefined
    slopes: np.ndarray  # [start, constant, row]


class Fits(NamedTuple):
    """Several values of a form's constants, with their errors."""

    constants: np.ndarray  # [start, constant]
    errors: np.ndarray  # [start]: sums of squared residuals

    def best(self, count: int) -> Fits:
        """The `count` fits of least error, in order."""
        kept = np.argsort(self.errors, kind="stable")[:count]
        return Fits(self.constants[kept], self.errors[kept])


class Projection:
    """Fits `form` to `rows`, and charges the work to `budget`."""

    def __init__(self, form: Form, rows: Rows, budget: Budget) -> None:
        self.form = form
        self.rows = rows
        self.budget = budget

    def linearise(self, constants: np.ndarray) -> Linearised:
        """The residuals and derivatives at `constants` [start, constant]."""
        rows = len(self.rows.target)
        residuals = np.empty((len(constants), rows))
        slopes = np.empty((*constants.shape, rows))
        together = max(1, BATCH // rows)
        for first in range(0, len(constants), together):
            batch = slice(first, first + together)
            self._trace(constants[batch], Linearised(residuals[batch], slopes[batch]))
        # Far out on a sigmoid, a derivative is 0 times infinity.
        slopes[~np.isfinite(slopes)] = 0.0
        per_row = WORK_PER_NODE * len(self.form.program) + WORK_PER_CONSTANT * constants.shape[1]
        self.budget.spend(int(WORK_PER_CALL + per_row * residuals.size))
        return Linearised(residuals, slopes)

    def _trace(self, constants: np.ndarray, out: Linearised) -> None:
        shape = out.residuals.shape
        variables = len(self.rows.inputs)
        inputs = np.empty((variables + constants.shape[1], *shape))
        inputs[:variables] = self.rows.inputs[:, None, :]
        inputs[variables:] = constants.T[:, :, None]
        repeated = Rows(
            inputs.reshape(len(inputs), -1),
            np.tile(self.rows.target, len(constants)),
            np.tile(self.rows.weights, len(constants)),
        )
        tape = differentiate(self.form.program, repeated)
        out.residuals[:] = tape.residual.reshape(shape)
        for constant, places in enumerate(self.form.places):
            out.slopes[:, constant] = tape.slopes[places].sum(axis=0).reshape(shape)
        for domain in self.form.domains:
            argument = tape.values[domain.node.arguments[0].place].reshape(shape)
            out.residuals[(argument < domain.least) | (argument > domain.greatest)] = np.nan

    def project(self, constants: np.ndarray) -> Fits:
        """The fits at `constants` [start, constant], once the linear ones are solved for."""
        linear = self.form.linear
        constants = constants.copy()
        constants[:, linear] = 0.0
        residuals, slopes = self.linearise(constants)
        if linear:
            terms = slopes[:, linear]
            coefficients = _solve(Linearised(residuals, terms), np.zeros(terms.shape[:2]))
            constants[:, linear] = coefficients
            residuals = residuals - (coefficients[:, None, :] @ terms)[:, 0]
        errors = np.einsum("sr,sr->s", residuals, residuals)
        errors[np.isnan(errors) | ~np.isfinite(constants).all(axis=1)] = np.inf
        return Fits(constants, errors)

    def descend(self, fits: Fits, steps: int) -> Fits:
        """Improve each of `fits` by up to `steps` steps, with Kaufman's (1975) Jacobian."""
        constants = fits.constants.copy()
        errors = fits.errors.copy()
        damping = np.full(len(errors), FIRST_DAMPING)
        damped = np.isin(np.arange(constants.shape[1]), self.form.nonlinear)
        moving = np.flatnonzero(np.isfinite(errors))
        for _ in range(steps):
            if not len(moving) or not damped.any() or self.budget.spent:
                break
            step = _solve(self.linearise(constants[moving]), np.outer(damping[moving], damped))
            tried = self.project(constants[moving] + step)
            gain = 1 - tried.errors / errors[moving]
            better = gain > 0
            constants[moving[better]] = tried.constants[better]
            errors[moving[better]] = tried.errors[better]
            # A small gain shows a minimum only if the damping did not keep the step short.
            settled = (np.abs(gain) < LEAST_GAIN) & (damping[moving] < LEAST_GAIN**0.5)
            damping[moving] *= np.where(better, DAMPING_AFTER_GAIN, DAMPING_AFTER_LOSS)
            moving = moving[~settled & (damping[moving] < GREATEST_DAMPING)]
        return Fits(constants, errors)


def _solve(system: Linearised, damping: np.ndarray) -> np.ndarray:
    """Each start's damped least-squares step. Scaling makes it the same in any units."""
    peaks = np.abs(system.slopes).max(axis=2)
    peaks[peaks == 0] = 1.0
    slopes = system.slopes / peaks[:, :, None]
    normal = slopes @ slopes.transpose(0, 2, 1)
    diagonal = np.einsum("sii->si", normal)  # a view
    diagonal += np.maximum(diagonal, 1.0) * (damping + RIDGE)
    return np.linalg.solve(normal, slopes @ system.residuals[:, :, None])[:, :, 0] / peaks
