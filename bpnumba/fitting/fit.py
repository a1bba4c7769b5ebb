"""From named columns to a front of models: what the command line and the estimators share."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bpnumba.configs import GuidedSettings, TreeSettings
from bpnumba.errors import InputError
from bpnumba.guided_classes import search as guided_classes
from bpnumba.guided_classes.judging import Candidate, choose
from bpnumba.guided_regression import search as guided_regression
from bpnumba.inputs import choose_inputs
from bpnumba.instructions import PAPER_ARITHMETIC, arithmetic
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.search import suits
from bpnumba.settings import Settings
from bpnumba.support.workers import in_parallel

MAX_ROWS, MAX_CELLS = 100_000, 10_000_000  # a search sees a random sample of a larger table
MAX_CLASSES = 100
STREAMS = 2  # without a time limit: a fixed number, so that the model is the same for any jobs
Columns = Mapping[str, np.ndarray]  # each holds floats or text


@dataclass(frozen=True)
class Examples:
    """Rows as a model's programs see them."""

    inputs: np.ndarray  # [input, row]
    target: np.ndarray  # numbers, or places in the labels
    weights: np.ndarray | None = None

    def thinned(self) -> "Examples":
        """Enough rows to measure an error."""
        kept = slice(None, None, -(-len(self.target) // 10_000))
        weights = None if self.weights is None else self.weights[kept]
        return Examples(self.inputs[:, kept].copy(), self.target[kept], weights)

    def predictions(self, model: Model) -> np.ndarray:
        results = model.evaluate(self.inputs, len(self.target))
        return model.classes(results) if model.labels else results[0]

    def error(self, model: Model) -> float:
        """The share of rows in the wrong class, or the root of the mean squared error."""
        if model.labels:
            return float(np.average(self.predictions(model) != self.target, weights=self.weights))
        with np.errstate(all="ignore"):
            gaps = np.abs(self.predictions(model) - self.target)
            scale = gaps.max() or 1.0  # squares overflow long before the numbers do
            error = scale * math.sqrt(np.average((gaps / scale) ** 2, weights=self.weights))
        return math.inf if math.isnan(error) else float(error)


class Fit:
    """One target's search. What it has found so far stays here when it is interrupted."""

    def __init__(self, columns: Columns, output: str, labels: Sequence[str] = ()) -> None:
        if len(labels) > MAX_CLASSES:
            raise InputError(
                f"the target {output!r} has {len(labels):,} classes, such as {labels[0][:40]!r}; "
                f"the limit is {MAX_CLASSES}"
            )
        self.columns, self.notes = columns, list[str]()
        inputs = choose_inputs(columns, bool(labels), self.notes)
        kind = "scores" if labels else "formula"
        self.blank = Model(kind, inputs, [output], [], [], labels=labels)
        self.most_rows = min(MAX_ROWS, max(MAX_CELLS // len(inputs), 1000))
        self.fronts: dict[int, list[Candidate]] = {}

    def examples(
        self, rows: np.ndarray, target: np.ndarray, weights: np.ndarray | None
    ) -> Examples:
        """The first of these rows, as many as a search can use, in the table's order."""
        rows = np.sort(rows[: self.most_rows])
        table = {name: column[rows] for name, column in self.columns.items()}
        inputs = np.array([entry.read(table) for entry in self.blank.inputs])
        shares = None if weights is None else weights[rows] / weights[rows].mean()
        return Examples(inputs, target[rows], shares)

    def run(
        self, examples: Examples, settings: Settings, instructions: str | None, seed: int, jobs: int
    ) -> Generator[None, None, None]:
        """Search, and pause whenever there may be news."""
        if not suits(settings, "regression"):
            raise InputError("a Push configuration cannot fit a table; use BPGPX, or `fit_push`")
        if instructions is None:
            guided = isinstance(settings, GuidedSettings)
            allowed = guided_regression.INSTRUCTIONS if guided else PAPER_ARITHMETIC
            instructions = " ".join(each.name for each in allowed)
        if not arithmetic(instructions):
            raise InputError("the set of instructions is empty")
        self.training, self.instructions = examples, instructions
        if settings.time and settings.time > 0.1:  # keep a little for sampling rows and choosing
            settings = replace(settings, time=max(settings.time * 0.94, settings.time - 0.3))
        seeds = np.random.SeedSequence(seed).generate_state(jobs if settings.time else STREAMS)
        work = partial(_explore_on_one_core, self.blank, examples, instructions, settings)
        with closing(in_parallel(work, seeds.tolist(), jobs if jobs > 1 else 0)) as fronts:
            for stream, front in fronts:
                self.fronts[stream] = front
                yield

    def candidates(self, max_size: int | None = None) -> list[Candidate]:
        found = [each for _, front in sorted(self.fronts.items()) for each in front]
        least = min((each.model.size for each in found), default=0)
        return [each for each in found if not max_size or each.model.size <= max(max_size, least)]

    def chosen(self, max_size: int | None = None) -> Model:
        candidates = self.candidates(max_size)
        if self.blank.labels:
            return choose(candidates).model
        programs = [each.model.programs[0] for each in candidates]
        best = guided_regression.choose(programs, _problem(self.training, self.instructions))
        return candidates[programs.index(best)].model

    def result(self, max_size: int | None = None) -> tuple[Model, list[Model]]:
        """The chosen model; and with it, each model that errs less than all smaller ones."""
        chosen = self.chosen(max_size)
        some = self.training.thinned()
        errors = {each.model: some.error(each.model) for each in self.candidates()}
        front, record = {}, math.inf
        for model in sorted(errors, key=lambda each: (each.size, errors[each])):
            if errors[model] < record or model is chosen:
                front[model.size], record = model, min(record, errors[model])
        return chosen, list(front.values())


def _problem(examples: Examples, instructions: str) -> Problem:
    allowed, weights = arithmetic(instructions), examples.weights
    return Problem("table", "regression", allowed, examples.inputs, examples.target, None, weights)


def _explore_on_one_core(*arguments: Any) -> Iterator[list[Candidate]]:
    with threadpool_limits(1):  # threads would also reorder sums, and so change the model
        yield from _explore(*arguments)


def _explore(
    blank: Model, examples: Examples, instructions: str, settings: Settings, seed: int
) -> Iterator[list[Candidate]]:
    problem = _problem(examples, instructions)
    if isinstance(settings, GuidedSettings) and blank.labels:
        yield from guided_classes.explore(problem, blank, settings, seed)
    elif isinstance(settings, GuidedSettings):
        for programs in guided_regression.explore(problem, settings, seed):
            yield [Candidate(blank.having([program])) for program in programs]
    elif isinstance(settings, TreeSettings):
        from bpnumba.bpgp import evolve

        if examples.weights is not None:
            raise InputError("the paper's configurations take no sample weights; use BPGPX")
        numeric = replace(problem, target=problem.target.astype(float))
        for programs in evolve.explore(numeric, settings, seed):
            yield [_evolved(blank, program, examples) for program in programs]


def _evolved(blank: Model, program: Program, examples: Examples) -> Candidate:
    """For classes, the paper's searches aim at a class's number, and the nearest one is taken."""
    if not (classes := len(blank.labels)):
        return Candidate(blank.having([program]))
    value = len(blank.inputs)
    tests = "".join(f"x{value} {k + 0.5} < {k} " for k in range(classes - 1))
    rule = Program.parse(f"{tests}{classes - 1}" + " if" * (classes - 1), value + 1)
    model = replace(blank, kind="rule", chances=np.eye(classes).tolist())
    model = replace(model, programs=[program, rule], results=[value + 1])
    return Candidate(model, examples.error(model))
