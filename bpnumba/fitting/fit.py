"""From examples to a model and its front: what the command line and the estimators share."""

import math
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bpnumba import protections
from bpnumba.budget import Budget
from bpnumba.errors import InputError
from bpnumba.fitting import measures
from bpnumba.fitting.class_weights import ClassWeight, class_weights
from bpnumba.fitting.examples import Examples
from bpnumba.fitting.instruction_sets import Named, default_instructions, instruction_set
from bpnumba.guided_regression.given import clearly_better, fit_form
from bpnumba.guided_regression.inference import Inference, infer
from bpnumba.guided_regression.search import choose
from bpnumba.instructions import CONSTANT, TOKEN
from bpnumba.kernels.clock import Clock
from bpnumba.model import Estimate, Model
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Candidate, Front, recommended
from bpnumba.readers.formula_text import read_formula
from bpnumba.search import budget_for, search, suits
from bpnumba.settings import GuidedSettings, Settings
from bpnumba.support.workers import in_parallel, may_start_workers

STREAMS = 2  # without a time limit: a fixed number, so that the model is the same for any jobs
MEASURED_ROWS = 10_000
EXTREME = 1e100  # a target beyond this, or within its inverse, is searched in other units
EXACT = 1e-9  # of the target's magnitude
FORM_EFFORT = 2.0  # for a given formula
# Shares of a time limit.
FORM_SHARE = 0.5  # the most for a given formula
LEAST_SHARE = 0.2  # however long the preparation took
RESERVE = 0.1  # for starting the search and for its result
LONGEST_RESERVE = 0.5  # seconds
LEAST_TIME = 0.001


@dataclass(frozen=True)
class Request:
    """How to fit. The options of `fit` and the estimators' parameters explain the fields."""

    settings: Settings
    seed: int = 0
    jobs: int = 1
    instructions: Named | None = None
    max_size: int | None = None
    formula: str | None = None
    class_weight: ClassWeight = "auto"


class _Measured(NamedTuple):
    size: int
    error: float
    model: Model


class Result(NamedTuple):
    """What a fit found."""

    model: Model  # with the others of its front
    inference: Inference | None = None  # of a formula: its noise and chi-squared
    outliers: np.ndarray = np.zeros(0, int)  # rows of the table
    rival: Model | None = None  # a formula that is clearly better than the given one


class Fit:
    """The search for one target of some `examples`, as a `request` asks.

    What has been found stays here when it is interrupted.
    """

    def __init__(self, examples: Examples, request: Request) -> None:
        self.examples = examples
        self.request = request
        self.guided = isinstance(request.settings, GuidedSettings)
        self._check()
        target = examples.target
        if request.instructions is None:
            allowed = default_instructions(self.guided, bool(target.labels))
        else:
            allowed = instruction_set(request.instructions)
        self.form = None
        if request.formula is not None:
            self.form = read_formula(request.formula, examples.variables, target.name, allowed)
            examples.require(self.form.columns)

        self.fitted = examples.sample(examples.fitted, allowed, request.seed)
        self.held_out = None
        if len(examples.held_out):
            self.held_out = examples.sample(examples.held_out, allowed, request.seed)
        problem = self.fitted.problem
        self.measured = problem.sample_rows(MEASURED_ROWS, np.random.default_rng(0))
        weights = []
        if target.labels and self.guided:
            weights = class_weights(problem, request.class_weight)
        self.blank = Model(
            kind="scores" if target.labels else "formula",
            inputs=examples.inputs,
            outputs=[target.name],
            programs=[],
            results=[],
            instructions=problem.language,
            labels=target.labels,
            class_weights=weights,
        )
        self.unit = 1.0 if target.labels or self.form else _unit(problem)
        self.problem = self._as_searched(problem)
        self.given: Inference | None = None
        self.fronts: dict[int, list[Candidate]] = {}

    def _check(self) -> None:
        request = self.request
        target = self.examples.target
        if not suits(request.settings, "regression"):
            raise InputError("a Push configuration cannot fit a table; use BPGPX, or `fit_push`")
        if self.guided:
            return
        if target.weights is not None or request.class_weight not in ("auto", "none", None):
            raise InputError("the paper's configurations take no weights or error bars; use BPGPX")
        if request.formula is not None:
            raise InputError("the paper's configurations fit no constants; use BPGPX")

    def refuse_as_constants(self, columns: Iterable[str]) -> None:
        """Refuse a given formula that names one of these `columns`, if that is not an input."""
        if self.form and (named := set(self.form.constants) & set(columns)):
            raise InputError(
                f"the formula names the column {min(named)!r}, which is not an input of numbers"
            )

    @property
    def sides(self) -> dict[str, Problem]:
        """The rows to measure a model on, by name."""
        if self.held_out is None:
            return {"fitted": self.measured}
        return {"fitted": self.measured, "held-out": self.held_out.problem}

    @property
    def noise(self) -> str:
        """The kind of noise that the settings ask for."""
        return getattr(self.request.settings, "noise", "auto")

    def _as_searched(self, rows: Problem) -> Problem:
        if rows.labels and not self.guided:  # the paper's searches aim at a class's number
            return replace(rows, domain="regression", labels=(), weights=None)
        if self.blank.class_weights:
            weights = np.array(self.blank.class_weights)[rows.target]
            return replace(
                rows, weights=weights if rows.weights is None else weights * rows.weights
            )
        return rows if self.unit == 1 else replace(rows, target=rows.target / self.unit)

    def run(self, clock: Clock, share: float = 1.0) -> Generator[None, None, None]:
        """Search, and pause whenever there may be news.

        A time limit counts from the start of `clock`, and this takes a `share` of what is left.
        """
        request = self.request
        settings = request.settings
        allowed = None
        if settings.time:
            allowed = share * max(settings.time - clock.seconds, LEAST_SHARE * settings.time)
        start = clock.seconds
        if self.form is not None:
            budget = Budget(allowed and FORM_SHARE * allowed, FORM_EFFORT)
            with threadpool_limits(1):
                self.given = fit_form(self.form, self.problem, self.noise, budget, request.seed)
            yield
        if allowed:
            left = max(allowed - (clock.seconds - start), LEAST_SHARE * allowed, LEAST_TIME)
            settings = settings.changed(time=left)
        jobs = request.jobs if may_start_workers() else 1
        seeds = np.random.SeedSequence(request.seed).generate_state(jobs if allowed else STREAMS)
        work = partial(_explore, self.problem, settings)
        with closing(in_parallel(work, seeds.tolist(), jobs if jobs > 1 else 0)) as fronts:
            for stream, front in fronts:
                self.fronts[stream] = front
                yield

    @property
    def has_model(self) -> bool:
        """Whether anything has been found yet."""
        return bool(self.fronts) or self.given is not None

    def _candidates(self) -> list[Candidate]:
        return [each for _, front in sorted(self.fronts.items()) for each in front]

    def _recommended(self) -> Candidate:
        candidates = self._candidates()
        bound = self.request.max_size or math.inf
        bound = max(bound, min(map(self._size, candidates)))
        small = [each for each in candidates if self._size(each) <= bound]
        if self.guided and not self.blank.labels:
            programs = [each.program for each in small]
            return small[programs.index(choose(programs, self.problem))]
        return recommended(small)

    def _size(self, candidate: Candidate) -> int:
        """With the nodes that a model adds to it."""
        if self.blank.labels and not self.guided:
            return candidate.size + len(_nearest_class(self.blank))
        return candidate.size if self.unit == 1 else candidate.size + 2

    def best(self) -> Model:
        """The model to recommend so far, without its front."""
        if self.given is not None:
            return _with_estimates(self.blank.having([self.given.program]), self.given)
        return self._in_users_units(self._model(self._recommended()))

    def _model(self, candidate: Candidate) -> Model:
        """In plain mathematics."""
        found = candidate.program
        if self.blank.labels and self.guided:
            model = self.blank.having(found.programs, kind=found.kind, chances=found.chances)
        elif self.blank.labels:
            programs = [found, _nearest_class(self.blank)]
            chances = np.eye(len(self.blank.labels)).tolist()
            last = [len(self.blank.inputs) + 1]
            model = self.blank.having(programs, kind="rule", results=last, chances=chances)
        else:
            model = self.blank.having([found])
        programs = [replace(each, instructions=model.instructions) for each in model.programs]
        samples = [each.problem for each in (self.fitted, self.held_out) if each]
        inputs = {i: np.concatenate([each.inputs[i] for each in samples]) for i in model.used}

        def plain(exact: bool) -> Model:
            rewritten = protections.unprotected(programs, inputs, len(model.inputs), exact)
            return replace(model, programs=rewritten.programs, guarded=rewritten.guarded)

        bare = plain(exact=True)
        tolerance = EXACT * np.abs(self.measured.target).max()
        exact = not model.labels and measures.error(bare, self.measured) <= tolerance
        return bare if exact else plain(exact=False)

    def _in_users_units(self, model: Model) -> Model:
        if self.unit == 1:
            return model
        (program,) = model.programs
        code = np.append(program.code, [CONSTANT, TOKEN["*"]]).astype(np.int32)
        numbers = np.append(program.numbers, [self.unit, 0])
        return replace(model, programs=[replace(program, code=code, numbers=numbers)])

    def _infer(self, model: Model) -> Inference | None:
        if model.labels or not self.guided:
            return None
        return infer(model.programs[0], self.problem, self.noise)

    def _finished(self, model: Model) -> Model:
        return self._in_users_units(_with_estimates(model, self._infer(model)))

    def result(self) -> Result:
        """The recommended model, with each model that errs less than all smaller ones."""
        if not self.fronts:
            return self._result(self.best(), self.given)
        searched = self._model(self._recommended())
        inference = self._infer(searched)
        found = self._in_users_units(_with_estimates(searched, inference))
        chosen = found if self.given is None else self.best()
        rival = None
        if self.given is not None and inference and clearly_better(inference, self.given):
            rival = found

        judged = self._as_searched(self.measured) if self.guided else self.measured
        front: Front[_Measured] = Front()
        for model in map(self._model, self._candidates()):
            front.add(_Measured(model.size, measures.error(model, judged), model))
        others = [self._finished(entry.model) for entry in front if entry.size != searched.size]
        others = [each for each in (*others, found) if each.size != chosen.size or each is rival]
        result = self._result(replace(chosen, front=others), self.given or inference)
        return result._replace(rival=rival)

    def _result(self, model: Model, inference: Inference | None) -> Result:
        if inference is None:
            return Result(model)
        if self.held_out is None:
            return Result(model, inference, self.fitted.rows[inference.outliers])
        rows = np.union1d(self.fitted.rows, self.held_out.rows)
        whole = self.examples.sample(rows, self.problem.instructions, self.request.seed)
        outliers = infer(inference.program, self._as_searched(whole.problem), self.noise).outliers
        return Result(model, inference, whole.rows[outliers])


def _unit(problem: Problem) -> float:
    """A power of ten that keeps the squares of an extreme target within floating point."""
    magnitude = np.abs(problem.target).max()
    if problem.weights is not None or not magnitude or 1 / EXTREME < magnitude < EXTREME:
        return 1.0
    return float(f"1e{max(math.floor(math.log10(magnitude)), -300)}")


def _nearest_class(blank: Model) -> Program:
    """The rule that rounds the first program's result to the number of a class."""
    last = len(blank.labels) - 1
    value = len(blank.inputs)
    tests = "".join(f"x{value} {label + 0.5} < {label} " for label in range(last))
    return Program.parse(f"{tests}{last}" + " if" * last, value + 1)


def _with_estimates(model: Model, inference: Inference | None) -> Model:
    if inference is None:
        return model
    estimates = []
    for name, constant in inference.constants.items():
        nodes = [int(node) for node, holder in inference.names.items() if holder == name]
        estimates.append(Estimate(name, nodes, float(constant.error)))
    return replace(model, estimates=estimates)


def _explore(problem: Problem, settings: Settings, seed: int) -> Iterator[list[Candidate]]:
    budget = budget_for(settings)
    budget.keep(min(RESERVE * budget.seconds, LONGEST_RESERVE))
    with threadpool_limits(1):  # threads would also reorder sums, and so change the model
        for progress in search(problem, settings, seed, budget):
            yield [*progress.front, progress.best]
