"""From a finite algebra to a short term with wanted values, or to a proof that there is none."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bpnumba.budget import Budget
from bpnumba.errors import InputError, lookup
from bpnumba.fitting.team import together
from bpnumba.guided_discrete.refutation import Refutation
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.programs import Program
from bpnumba.progress import Progress
from bpnumba.readers.algebras import Wanted, read_algebra, read_wanted
from bpnumba.search import budget_for, search
from bpnumba.settings import GuidedSettings
from bpnumba.terms import TERMS, term_problem

SUFFIXES = (".ua", ".algebra")
PROOF_SHARE = 1 / 3  # of the work, until a term is found
LISTED_CASES = 9  # the most in a message


def algebra_problem(path: Path, term: str | None = None, wanted: Path | None = None) -> Problem:
    """The problem of finding a term of the algebra in the file at `path`.

    A kind of `term`, or a file of `wanted` values, overrides what the algebra's file asks for.
    """
    path = Path(path)
    algebra = read_algebra(path)
    goal = read_wanted(wanted, algebra.elements) if wanted else term or algebra.goal
    if goal is None or (term and wanted):
        raise InputError(f"give either --term ({', '.join(TERMS)}) or --wanted FILE")
    if isinstance(goal, Wanted):
        problem = Problem(
            path.stem, "discrete", algebra.operations, goal.cases[:-1], goal.cases[-1]
        )
        *variables, output = goal.names
    else:
        problem = term_problem(path.stem, algebra.operations, lookup("term", goal, TERMS))
        variables = ["x", "y", "z"]
        output = "t"
    return replace(problem, variables=variables, outputs=[output], labels=algebra.elements)


def fit(
    path: Path,
    settings: GuidedSettings,
    seed: int,
    term: str | None,
    wanted: Path | None,
    jobs: int = 1,
) -> Iterator[Model]:
    """Ever shorter terms, each checked on every case.

    `path`, `term` and `wanted` are as for `algebra_problem`. The search has these `settings` and
    this `seed`, and under a time limit so many `jobs`.
    """
    budget = budget_for(settings)
    problem = algebra_problem(path, term, wanted)
    work = partial(_search_or_refute, problem, settings)
    shortest = None
    with closing(together(work, budget, seed, jobs)) as steps:
        for best in (progress.best for progress in steps):
            if best.error == 0 and (shortest is None or best.size < shortest):
                shortest = best.size
                yield _checked_model(best.program, problem)
    if shortest is None:
        raise InputError(
            "time ran out before a term was found or shown to be impossible; try a longer --time"
        )


def _search_or_refute(
    problem: Problem, settings: GuidedSettings, seed: int, budget: Budget
) -> Iterator[Progress]:
    refutation = Refutation(problem, seed)
    for progress in search(problem, settings, seed, budget):
        yield progress
        unsolved = progress.best.error > 0
        while unsolved and refutation.work < PROOF_SHARE * budget.work and not budget.spent:
            budget.spend(refutation.advance())
            if refutation.tests is not None:
                raise _impossible(problem.take(refutation.tests))


def summary(model: Model) -> str:
    """The term of a `model` that `fit` made, and its size."""
    names = [each.column for each in model.inputs]
    (program,) = model.programs
    return (
        f"{model.outputs[0]}({', '.join(names)}) = {program.readable(names)}\n"
        f"{len(program):,} nodes, checked on every case"
    )


def _checked_model(program: Program, problem: Problem) -> Model:
    model = Model.discrete(
        "term",
        problem.variables,
        problem.outputs,
        programs=[program],
        results=[len(problem.inputs)],
        instructions=problem.instructions,
        labels=problem.labels,
    )
    if (model.evaluate(problem.inputs, problem.tests) != problem.target).any():
        raise RuntimeError("the term is wrong, which is a fault in bpnumba")
    return model


def _impossible(problem: Problem) -> InputError:
    values = f"the wanted values on {problem.tests:,} cases"
    if problem.tests <= LISTED_CASES:
        elements = np.array(problem.labels)
        cases = zip(elements[problem.inputs.T], elements[problem.target])
        values = ", ".join(f"t({', '.join(arguments)}) = {value}" for arguments, value in cases)
    return InputError(
        f"no such term can exist: the columns of all terms close without one that has {values}"
    )
