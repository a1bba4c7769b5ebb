"""From examples to a model and its front: what the command line and the estimators share."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bpnumba import protections
from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.fitting import framing, measures
from bpnumba.fitting.class_weights import ClassWeight, class_weights
from bpnumba.fitting.examples import Examples, is_truth_table, joined
from bpnumba.fitting.instruction_sets import Named, default_instructions, instruction_set
from bpnumba.fitting.team import together
from bpnumba.guided_regression.given import clearly_better, fit_form
from bpnumba.guided_regression.inference import Inference, infer, refit
from bpnumba.kernels.clock import Clock
from bpnumba.model import Model
from bpnumba.model_fields import Estimate
from bpnumba.problems import Problem
from bpnumba.progress import Candidate, Front, recommended
from bpnumba.readers.formula_text import read_formula
from bpnumba.search import budget_for, search, suits
from bpnumba.settings import GuidedSettings, Settings

STREAMS = 2  # without a time limit: a fixed number, so that the model is the same for any jobs
MEASURED_ROWS = 10_000
EXACT = 1e-9  # an error, as a share of the target's magnitude
FORM_EFFORT = 2.0  # for a given formula
# Shares of a time limit.
FORM_SHARE = 0.5  # the most for a given formula
LEAST_SHARE = 0.2  # for the search, however long the preparation took
RESERVE = 0.1  # for starting the search and for its result
# Seconds.
LONGEST_RESERVE = 0.5
LEAST_TIME = 0.001


@dataclass(frozen=True)
class Request:
    """How to fit. The estimators' parameters of the same names explain the fields."""

    settings: Settings
    seed: int = 0
    jobs: int = 1
    instructions: Named | None = None
    max_size: int | None = None
    formula: str | None = None
    class_weight: ClassWeight = "auto"

    @property
    def guided(self) -> bool:
        """Whether the search is BPGPX, and not one of the paper's."""
        return isinstance(self.settings, GuidedSettings)

    @property
    def noise(self) -> str:
        """The kind of noise that the settings ask for."""
        return getattr(self.settings, "noise", "auto")


class Result(NamedTuple):
    """What a fit found."""

    model: Model  # with the others of its front
    sides: dict[str, Problem]  # to measure it on: "fitted" rows but outliers, and any "held-out"
    inference: Inference | None = None  # of a formula: its noise and chi-squared
    outliers: np.ndarray = np.zeros(0, int)  # rows of the table
    rival: Model | None = None  # a formula that is clearly better than the given one
    unpredicted: np.ndarray = np.zeros(0, int)  # held-out rows on which the model has no value


class _Measured(NamedTuple):
    size: int
    error: float
    model: Model


class Fit:
    """The search for the target of some `examples`, as a `request` asks.

    What it has found so far stays here when it is interrupted.
    """

    def __init__(self, examples: Examples, request: Request) -> None:
        _check(examples, request)
        self.examples = examples
        self.request = request
        target = examples.target
        if request.instructions is None:
            allowed = default_instructions(request.guided, bool(target.labels))
        else:
            allowed = instruction_set(request.instructions)
        self.form = None
        if request.formula is not None:
            self.form = read_formula(request.formula, examples.variables, target.name, allowed)
            examples.require(self.form.columns)

        self.samples = {"fitted": examples.sample(examples.fitted, allowed, request.seed)}
        if len(examples.held_out):
            self.samples["held-out"] = examples.sample(examples.held_out, allowed, request.seed)
        self.fitted = self.samples["fitted"].problem
        self.measured = _thinned(self.fitted)
        self.framing = self._framing()
        self.problem = self.framing.searched(self.fitted)
        self.given: Inference | None = None
        self.candidates: list[Candidate] = []  # the search's front and its best

    def _framing(self) -> Any:
        examples = self.examples
        rows = self.fitted
        blank = Model("formula", examples.inputs, rows.outputs, [], [], rows.language)
        if not rows.labels:
            return framing.Numbers(blank, rows, rescaled=self.form is None and rows.weights is None)
        blank = replace(blank, kind="scores", labels=rows.labels)
        if not self.request.guided:
            return framing.ClassNumbers(blank)
        blank = replace(blank, class_weights=class_weights(rows, self.request.class_weight))
        exhaustive = is_truth_table(examples.columns, examples.target, examples.fitted)
        return framing.Classes(blank, exhaustive)

    def refuse_as_constants(self, columns: Iterable[str]) -> None:
        """Refuse a given formula that names one of these `columns`, if that is not an input."""
        if self.form and (named := set(self.form.constants) & set(columns)):
            raise InputError(
                f"the formula names the column {min(named)!r}, which is not an input of numbers"
            )

    def run(self, clock: Clock, share: float = 1.0) -> Generator[None]:
        """Search, and pause whenever there may be news.

        A time limit counts from the start of `clock`, and this takes a `share` of what is left.
        """
        request = self.request
        settings = request.settings
        start = clock.seconds
        seconds = settings.time and share * _left(settings.time, start)
        if self.form is not None:
            budget = Budget(seconds and FORM_SHARE * seconds, FORM_EFFORT)
            with threadpool_limits(1):
                self.given = fit_form(self.form, self.problem, request.noise, budget, request.seed)
            yield
        if seconds:
            settings = settings.changed(time=_left(seconds, clock.seconds - start))
        budget = budget_for(settings)
        budget.keep(min(RESERVE * budget.seconds, LONGEST_RESERVE))
        work = partial(search, self.problem, settings)
        with closing(together(work, budget, request.seed, request.jobs, STREAMS)) as steps:
            for progress in steps:
                self.candidates = progress.candidates
                yield

    @property
    def has_model(self) -> bool:
        """Whether anything has been found yet."""
        return bool(self.candidates) or self.given is not None

    def best(self) -> Model:
        """The model to recommend so far, without its front."""
        if self.given is not None:
            return _with_estimates(self.framing.model(self.given.program), self.given)
        return self._plain(self._recommended())

    def _recommended(self) -> Candidate:
        candidates = self.candidates
        if self.request.max_size is None:
            return recommended(candidates)
        sizes = [self.framing.model(each.program).size for each in candidates]
        bound = max(self.request.max_size, min(sizes))
        return recommended(each for each, size in zip(candidates, sizes) if size <= bound)

    def _refitted(self, candidate: Candidate) -> Candidate:
        """With constants that rest on all the fitted rows, and not on the search's sample."""
        if self.fitted.labels or not self.request.guided:
            return candidate
        with threadpool_limits(1):
            program = refit(candidate.program, self.problem, self.request.noise)
        return candidate._replace(program=program)

    def _plain(self, candidate: Candidate) -> Model:
        """Its model, with only the protections that the fitted rows need."""
        model = self.framing.model(candidate.program)
        # A worker's programs come with copies of the user's instructions.
        programs = [replace(each, instructions=model.instructions) for each in model.programs]
        inputs = {i: self.fitted.inputs[i] for i in model.used}

        def plain(exact: bool) -> Model:
            rewritten = protections.unprotected(programs, inputs, len(model.inputs), exact)
            return replace(model, programs=rewritten.programs, guarded=rewritten.guarded)

        bare = plain(exact=True)
        if not any(each.takes_magnitude for each in model.used_instructions):
            return bare
        tolerance = EXACT * np.abs(self.measured.target).max()
        exact = not model.labels and measures.error(bare, self.measured) <= tolerance
        return bare if exact else plain(exact=False)

    def _infer(self, model: Model, rows: Problem) -> Inference | None:
        if model.labels or not self.request.guided:
            return None
        program = self.framing.searched_program(model)
        with threadpool_limits(1):
            return infer(program, self.framing.searched(rows), self.request.noise)

    def result(self) -> Result:
        """The recommended model, with each model that errs less than all smaller ones."""
        found = None
        inference = self.given
        rival = None
        if self.candidates:
            found = self._plain(self._refitted(self._recommended()))
            evidence = self._infer(found, self.fitted)
            found = _with_estimates(found, evidence)
            if self.given is None:
                inference = evidence
            elif evidence and clearly_better(evidence, self.given) and not self._given_is_exact():
                rival = found
        chosen = found if found and self.given is None else self.best()

        sides = {"fitted": self.measured}
        unpredicted = np.zeros(0, int)
        if held := self.samples.get("held-out"):
            defined = np.isfinite(chosen.evaluate(held.problem.inputs, held.problem.tests)).all(0)
            unpredicted = np.sort(held.rows[~defined])
            if defined.any():
                sides["held-out"] = held.problem.take(np.flatnonzero(defined))
        outliers = np.zeros(0, int)
        if inference is not None:
            outliers = self._outliers(chosen, inference)
        if inference is not None and len(inference.outliers):
            typical = np.delete(np.arange(self.fitted.tests), inference.outliers)
            sides["fitted"] = _thinned(self.fitted.take(typical))
        others = self._front(sides["fitted"], found) if found else []
        others = [each for each in others if each.size != chosen.size or each is rival]
        return Result(replace(chosen, front=others), sides, inference, outliers, rival, unpredicted)

    def _given_is_exact(self) -> bool:
        """Then another formula can be likelier only by its rounding."""
        predicted = measures.predictions(self.best(), self.measured)
        return np.allclose(predicted, self.measured.target, rtol=EXACT, atol=0)

    def _outliers(self, model: Model, inference: Inference) -> np.ndarray:
        """Those of the held-out rows too."""
        if len(self.samples) == 1:
            return self.samples["fitted"].rows[inference.outliers]
        whole = joined(*self.samples.values())
        return np.sort(whole.rows[(self._infer(model, whole.problem) or inference).outliers])

    def _front(self, rows: Problem, found: Model) -> list[Model]:
        """The model that was found, and those that err less on the rows than all smaller ones."""
        if found.class_weights:
            rows = self.framing.searched(rows)
        front: Front[_Measured] = Front()
        for model in map(self._plain, self.candidates):
            front.add(_Measured(model.size, measures.error(model, rows), model))
        others = [entry.model for entry in front if entry.size != found.size]
        return [found, *(_with_estimates(e, self._infer(e, self.measured)) for e in others)]


def _check(examples: Examples, request: Request) -> None:
    if not suits(request.settings, "regression"):
        raise InputError("a Push configuration cannot fit a table; use BPGPX, or `fit_push`")
    if request.guided:
        return
    target = examples.target
    weighted = target.weights is not None or request.class_weight not in ("auto", "none", None)
    if target.labels and weighted:
        raise InputError("the paper's configurations take no weights for classes; use BPGPX")
    if request.formula is not None:
        raise InputError("the paper's configurations fit no constants; use BPGPX")


def _thinned(rows: Problem) -> Problem:
    """Enough rows to measure an error."""
    return rows.sample_rows(MEASURED_ROWS, np.random.default_rng(0))


def _left(limit: float, gone: float) -> float:
    return max(limit - gone, LEAST_SHARE * limit, LEAST_TIME)


def _with_estimates(model: Model, inference: Inference | None) -> Model:
    if inference is None:
        return model
    estimates = []
    for name, constant in inference.constants.items():
        nodes = [int(node) for node, holder in inference.names.items() if holder == name]
        estimates.append(Estimate(name, nodes, float(constant.error)))
    return replace(model, estimates=estimates)
