"""From a finite algebra to a short term with wanted values, or to a proof that there is none."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from bpnumba.budget import Budget
from bpnumba.configs import GuidedSettings
from bpnumba.errors import InputError, lookup
from bpnumba.experiments.benchmarks import TERMS, term_problem
from bpnumba.guided_discrete.library import enumerate_archive, new_pool
from bpnumba.guided_discrete.search import Search
from bpnumba.kernels.interpret import pack
from bpnumba.model import Model
from bpnumba.problems import Problem
from bpnumba.readers.algebras import Wanted, read_algebra, read_wanted

SUFFIXES = (".ua", ".algebra")
CLOSURE_WORDS = 1 << 20


def fit(
    path: Path, settings: GuidedSettings, seed: int, term: str | None, wanted: Path | None
) -> Iterator[Model]:
    """Ever shorter terms, each checked on every case. `term` or `wanted` overrides the file."""
    budget = Budget(settings.time, settings.effort)
    elements, operations, goal = read_algebra(path)
    goal = read_wanted(wanted, elements) if wanted else term or goal
    if goal is None or (term and wanted):
        raise InputError(f"give either --term ({', '.join(TERMS)}) or --wanted FILE")
    if isinstance(goal, Wanted):
        names, cases = goal
        problem = Problem("wanted", "discrete", operations, cases[:-1], cases[-1])
    else:
        names, problem = [*"xyzt"], term_problem(goal, operations, lookup("term", goal, TERMS))
    search, proof, proof_work = Search(problem, budget, seed), _refute(problem, elements, seed), 0
    for changed in search.run():
        if changed and not search.error:
            parts = names[:-1], names[-1:], [search.best], [len(names) - 1], operations, elements
            model = Model.discrete("term", *parts)
            if (model.evaluate(problem.inputs, len(problem.target)) != problem.target).any():
                raise RuntimeError("the term is wrong, which is a fault in bpnumba")
            yield model
        while search.error and 3 * proof_work < budget.work and not budget.spent:
            budget.spend(work := next(proof))
            proof_work += work
    if search.error:
        raise InputError(
            "time ran out before a term was found or shown to be impossible; try a longer --time"
        )


def summary(model: Model) -> str:
    names, (program,) = [each.column for each in model.inputs], model.programs
    return (
        f"{model.outputs[0]}({', '.join(names)}) = {program.readable(names)}\n"
        f"{len(program):,} nodes, checked on every case"
    )


def _refute(problem: Problem, elements: list[str], seed: int) -> Iterator[int]:
    """Look for cases on which the terms' columns close without the target, and yield the work.

    A term must be right on any few of the cases, and on few the columns close soon. So each round
    gives the same work, twice that of the last, to random sets of each size.
    """
    random, tests = np.random.default_rng(seed), len(problem.target)
    sizes = sorted({min(tests, size) for size in (1, 2, 3, 4, 6, 9, 16, 64, 512, 4096)})
    for doubling in count(19):
        for size in sizes:
            left = 1 << doubling
            while left > 0:
                cases = np.sort(random.choice(tests, size, replace=False))
                for work in _close(problem, cases, elements):
                    yield work
                    if (left := left - work) <= 0:
                        break


def _close(problem: Problem, cases: np.ndarray, elements: list[str]) -> Iterator[int]:
    inputs, values = problem.inputs[:, cases], len(elements)
    target = pack(problem.target[None, cases], values).T
    limit = len(inputs) + min(values ** min(len(cases), 20) + 1, CLOSURE_WORDS // len(target))
    pool, checked = new_pool(problem.instructions, inputs, limit), 0
    yield 150_000 + limit
    for work in enumerate_archive(pool, problem.instructions, limit):
        yield work + 10_000
        if (pool.columns[:, checked : pool.used[0]] == target).all(axis=0).any():
            return
        checked = pool.used[0]
    if checked < limit:
        rows = np.array(elements)[np.vstack([inputs, problem.target[cases]]).T[:9]]
        listed = ", ".join(f"t({', '.join(row[:-1])}) = {row[-1]}" for row in rows)
        raise InputError(
            "no such term can exist: the columns of all terms close without one that has "
            + (listed if len(cases) <= 9 else f"the wanted values on {len(cases):,} cases")
        )
