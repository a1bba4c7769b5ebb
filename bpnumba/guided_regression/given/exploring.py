"""The global search for a form's constants: rounds of many starts, of which few are followed far.

A round draws all the constants afresh, or draws those of one subprogram and keeps the rest of the
best fit. Plain least squares and the noise model each keep their own best fit.
"""

import math
from itertools import count

import numpy as np
from scipy.spatial import KDTree

from bpnumba.budget import Budget
from bpnumba.guided_regression.constants import Rows
from bpnumba.guided_regression.given.form import Form
from bpnumba.guided_regression.given.projection import Fits, Projection
from bpnumba.guided_regression.given.starts import Starts
from bpnumba.guided_regression.given.waves import seed_frequencies
from bpnumba.guided_regression.inference import fitting_weights
from bpnumba.guided_regression.noise import Measurements, Noise
from bpnumba.problems import Problem

ROUND_ROWS = 150
ROUND_CELLS = 30_000  # starts times rows
MOST_STARTS = 1000
DRAWS = 4  # that make up the starts of a round
# Each stage keeps a share of a round's starts, and takes so many steps from them.
STAGES = ((0.3, 4), (0.08, 8), (0.02, 30))
REWEIGHTINGS = 4
REFINING_STEPS = 15
NEIGHBOURS = 4
BY_NEIGHBOURS = 0.6  # the chance that a fresh round weights the rows by their neighbours alone
SAME_FIT = 1e-3  # nats
HOPELESS = 0.3  # nats a row behind the best, which reweighting will not make up
# The search ends after so many rounds without a better fit.
PATIENCE = 8
PATIENCE_PER_CONSTANT = 7  # that is not linear
WORK_PER_JUDGEMENT = 200_000
WORK_PER_JUDGED_ROW = 150


class Leader:
    """The likeliest constants yet of a `form` for a `problem`, under one setting of `noise`."""

    def __init__(self, form: Form, problem: Problem, noise: str, budget: Budget) -> None:
        self.form = form
        self.problem = problem
        self.noise = noise
        self.budget = budget
        self.measurements = Measurements(problem.target, problem.weights, noise)
        self.fits: list[np.ndarray] = []  # the best, and then others that tie with it
        self.nll = math.inf
        self.exact = False
        self.predictions = np.full(problem.tests, np.median(problem.target))
        self.weights = self.weights_at(self.predictions)

    def judge(self, predictions: np.ndarray) -> Noise:
        """The noise model for these `predictions`."""
        self.budget.spend(WORK_PER_JUDGEMENT + WORK_PER_JUDGED_ROW * len(predictions))
        return self.measurements.noise(predictions)

    def weights_at(self, predictions: np.ndarray) -> np.ndarray:
        """The weights of the rows, if these `predictions` are right."""
        return fitting_weights(self.judge(predictions), self.problem, self.noise)

    def predict(self, constants: np.ndarray) -> np.ndarray:
        """The form's value on each row, with these `constants`."""
        return self.form.values(self.form.root, self.problem.inputs, constants)

    def projection(self, weights: np.ndarray) -> Projection:
        """The least squares of all the rows, with these `weights`."""
        rows = Rows(self.problem.inputs, self.problem.target, weights)
        return Projection(self.form, rows, self.budget)

    def offer(self, constants: np.ndarray) -> bool:
        """Refit some `constants` by reweighted least squares. Returns whether they now lead."""
        model = self.judge(self.predict(constants))
        if not model.nll < self.nll + HOPELESS * self.problem.tests:
            return False
        for _ in range(REWEIGHTINGS):
            projection = self.projection(fitting_weights(model, self.problem, self.noise))
            fit = projection.descend(projection.project(constants[None]), REFINING_STEPS)
            if not np.isfinite(fit.errors[0]):
                return False
            constants = fit.constants[0]
            before = model.nll
            model = self.judge(self.predict(constants))
            if abs(model.nll - before) < SAME_FIT:
                break
        gain = self.nll - model.nll
        if gain > SAME_FIT:
            self.fits = []
        if gain > 0:
            self.fits.insert(0, constants)
            self.nll = model.nll
            self.exact = model.kind == "exact"
            self.predictions = self.predict(constants)
            self.weights = fitting_weights(model, self.problem, self.noise)
        elif gain > -SAME_FIT:
            self.fits.append(constants)
        return gain > SAME_FIT


def explore(leaders: list[Leader], budget: Budget, rng: np.random.Generator) -> None:
    """Offer fits to the `leaders`, until they stop improving or the `budget` is spent.

    They take turns to guide a round, and `rng` draws.
    """
    form = leaders[0].form
    patience = PATIENCE + PATIENCE_PER_CONSTANT * len(form.nonlinear)
    neighbourly = _neighbourly(form, leaders[0].problem)
    improved = 0
    for number in count():
        cycle, turn = divmod(number, len(leaders))
        guide = leaders[turn]
        afresh = cycle % 2 == 0 or len(form.nonlinear) < 2 or not guide.fits
        if afresh and guide.noise != "absolute":
            # A wrong fit hides outliers and makes false ones, so go by the neighbours too.
            by_fit = guide.fits and rng.random() > BY_NEIGHBOURS
            weights = _doubting(guide, guide.predictions if by_fit else neighbourly, rng)
        else:
            weights = guide.weights
        winner = _round(guide, weights, afresh, rng)
        if np.isfinite(winner.errors[0]):
            for leader in leaders:
                if leader.offer(winner.constants[0]):
                    improved = number
        if budget.spent or number > improved + patience or all(each.exact for each in leaders):
            return


def _round(guide: Leader, weights: np.ndarray, afresh: bool, rng: np.random.Generator) -> Fits:
    """The best fit that a set of starts leads to, on a sample of the rows."""
    problem = guide.problem
    rows = Rows(problem.inputs, problem.target, weights)
    baseline = np.median(problem.target) if afresh else guide.predictions
    residuals = weights * (problem.target - baseline)
    sample = _sample(rows, residuals, rng)
    number = min(MOST_STARTS, ROUND_CELLS // len(sample.target))
    source = Starts(guide.form, rows, residuals, number // DRAWS, rng, guide.budget)
    starts = []
    for _ in range(DRAWS):
        kept = np.full(len(guide.form.constants), np.nan) if afresh else _partly(guide, rng)
        drawn = source.draw(kept)
        free = set(np.flatnonzero(np.isnan(kept)).tolist())
        seed_frequencies(guide.form, problem.inputs, residuals, drawn, free, rng)
        starts.append(drawn)
    projection = Projection(guide.form, sample, guide.budget)
    fits = projection.project(np.vstack(starts))
    for share, steps in STAGES:
        fits = projection.descend(fits.best(round(share * number)), steps)
    return fits.best(1)


def _doubting(guide: Leader, predictions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The weights that some predictions imply, with none for a row drawn by its misfit."""
    weights = guide.weights_at(predictions)
    misfit = np.cumsum((weights * (guide.problem.target - predictions)) ** 2)
    weights[np.argmax(misfit >= rng.random() * misfit[-1])] = 0.0
    return weights


def _partly(guide: Leader, rng: np.random.Generator) -> np.ndarray:
    """The best constants, with NaN for the linear ones and for those of some subprogram."""
    form = guide.form
    groups = [group for group in form.groups if len(group) < len(form.nonlinear)]
    kept = guide.fits[0].copy()
    kept[[*form.linear, *groups[rng.integers(len(groups))]]] = np.nan
    return kept


def _sample(rows: Rows, residuals: np.ndarray, rng: np.random.Generator) -> Rows:
    """Few rows with the same expected error, drawn so that a narrow peak is among them."""
    if len(residuals) <= 2 * ROUND_ROWS:
        return rows
    squares = (residuals / np.abs(residuals).max()) ** 2
    shares = np.nan_to_num(squares / squares.sum()) + 1 / len(squares)
    chances = np.minimum(ROUND_ROWS * shares / shares.sum(), 1.0)
    chances[extreme_rows(rows.inputs)] = 1.0
    kept = rng.random(len(chances)) < chances
    weights = rows.weights / np.sqrt(chances)
    return Rows(rows.inputs[:, kept], rows.target[kept], weights[kept])


def extreme_rows(inputs: np.ndarray) -> np.ndarray:
    """Rows with the least or greatest of some `inputs`, where a form leaves its domain first."""
    return np.union1d(inputs.argmin(axis=1), inputs.argmax(axis=1))


def _neighbourly(form: Form, problem: Problem) -> np.ndarray:
    """Predictions that need no fit: the median target of each row's nearest other rows."""
    ranks = problem.inputs[form.columns].argsort(kind="stable").argsort().T
    # Query's first answer is the row itself.
    others = range(2, min(2 + NEIGHBOURS, problem.tests + 1))
    if not others:
        return problem.target
    _, nearest = KDTree(ranks).query(ranks, list(others))
    return np.median(problem.target[nearest], axis=1)
