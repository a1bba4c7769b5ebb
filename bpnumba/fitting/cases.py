"""Programs from examples: files and lists become problems, and searches become models."""

import re
from collections.abc import Generator, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from bpnumba.errors import InputError
from bpnumba.progress import Progress
from bpnumba.readers import cases
from bpnumba.search import budget_for, search
from bpnumba.settings import GuidedSettings, number
from bpnumba.support.workers import MAX_JOBS
from bpnumba.synthesis.examples import example_from
from bpnumba.synthesis.model import ProgramModel
from bpnumba.synthesis.problem import TypedProblem
from bpnumba.synthesis.program import TypedProgram

EFFORT = 10.0  # by default. A search that is sure of its program ends long before
MAX_TOLERANCE = 1e15
PART = re.compile(r"(.+[-_.])(train|test)")  # of a task whose cases are in two files


class NoProgramFits(InputError):
    """No program that was found fits every example. `best` is the nearest."""

    def __init__(self, best: ProgramModel) -> None:
        super().__init__(
            f"no program fits every example; the best is wrong on {len(best.failures):,} of "
            f"{best.examples:,}, first on example {best.failures[0] + 1}:\n{best}"
        )
        self.best = best

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.best,)


def checked_tolerance(tolerance: Any) -> float | None:
    """A `tolerance` as a number, if one is given."""
    return None if tolerance is None else number("the tolerance", tolerance, 0.0, MAX_TOLERANCE)


def model_of(problem: TypedProblem, program: TypedProgram) -> ProgramModel:
    """A `program` that was found for `problem`, with what is wrong or doubtful about it."""
    from bpnumba.synthesis.doubt import disagreement  # which loads Numba

    failures = tuple(problem.failures(program.outputs(problem.inputs)))
    doubt = None if failures else disagreement(problem, program)
    return ProgramModel(program, problem.tests, failures, doubt)


def search_program(
    problem: TypedProblem, settings: GuidedSettings, seed: int, jobs: int
) -> Generator[Progress]:
    """The progress on a `problem` by `settings` and `seed`, on `jobs` workers if it is timed."""
    from bpnumba.fitting.team import together  # which loads Numba

    return together(partial(search, problem, settings), budget_for(settings), seed, jobs)


def fit_program(
    examples: Iterable[Any],
    *,
    time: float | None = None,
    effort: float = EFFORT,
    tolerance: float | None = None,
    seed: int = 0,
    jobs: int = 1,
) -> ProgramModel:
    """A callable program that fits all `examples`. If none is found, NoProgramFits is raised.

    examples: pairs of inputs and outputs, where a tuple holds several; or mappings with the keys
        input1, input2, ... and output1, ...
    time: wall seconds of search at most, in place of `effort`.
    effort: the most work to do; 1 is about a second. With it, a `seed` repeats exactly.
    tolerance: how far a float may be off. By default, half a unit in the last digit given.
    jobs: worker processes, which share their finds. Without `time`, one is used.
    """
    settings = GuidedSettings(time=time, effort=effort)
    if not isinstance(examples, Iterable) or isinstance(examples, str | bytes):
        raise InputError(f"give a list of examples, not {examples!r:.40}")
    numbered = (example_from(f"example {i}", given) for i, given in enumerate(examples, 1))
    problem = TypedProblem.of("the list", numbered, checked_tolerance(tolerance))
    seed = number("seed", seed, 0, 2**63 - 1)
    *_, progress = search_program(problem, settings, seed, number("jobs", jobs, 1, MAX_JOBS))
    model = model_of(problem, progress.best.program)
    if model.failures:
        raise NoProgramFits(model)
    return model


def _stem(path: Path) -> str:
    return cases.SUFFIX.sub("", path.name)


def _problem(path: Path, name: str) -> TypedProblem:
    return TypedProblem.of(name, cases.read(path))


def cases_problem(path: Path) -> TypedProblem:
    """The task in the file at `path`. For NAME-train, NAME-test has the unseen cases."""
    part = PART.fullmatch(_stem(path))
    if part and part[2] == "train":
        tests = path.with_name(f"{part[1]}test{path.name.removeprefix(part[0])}")
        if tests.exists():
            return _problem(path, part[1][:-1]).with_unseen(partial(_problem, tests, str(tests)))
    return _problem(path, _stem(path))


def problems_in(path: Path) -> list[TypedProblem]:
    """The task in the file at `path`, or the tasks in that folder."""
    if not path.is_dir():
        return [cases_problem(path)]
    files = sorted(file for file in path.iterdir() if cases.holds_cases(file))
    tasks = [file for file in files if not re.search(r"[-_.]test\Z|\.model\Z", _stem(file))]
    if not tasks:
        raise InputError(f"the folder {path} has no .jsonl files of training cases")
    return [cases_problem(file) for file in tasks]
