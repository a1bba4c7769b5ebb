"""Where a grid's problems come from: benchmarks' names, files, scripts, and lists of them."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bpnumba.errors import InputError, extras
from bpnumba.experiments import benchmarks
from bpnumba.experiments.records import digest
from bpnumba.instructions import GATES, Instruction
from bpnumba.own import cases_of
from bpnumba.problems import Problem
from bpnumba.support.identity import identity
from bpnumba.support.scripts import resolve
lazy from bpnumba.experiments.problem_files import read_problems

Source = str | Problem  # a benchmark's name, or a user's own problem
FileReader = Callable[[Path], list[Problem]]
# The fields of a problem that `data_digest` hashes in its own way, or that only name things.
CONSIDERED = (
    "name", "domain", "instructions", "inputs", "target", "unseen", "weights", "variables",
    "outputs", "labels",
)  # fmt: skip


def read_file(path: Path, **options: Any) -> list[Problem]:
    """`read_problems` on `path` with these `options`. Its libraries load only when it is called."""
    with extras():
        return read_problems(path, **options)


def gather(given: Any, read: FileReader = read_file) -> list[Source]:
    """The problems that `given` stands for. `read` gives those of a file."""
    if isinstance(given, Problem):
        return [_settled(given)]
    if isinstance(given, os.PathLike):
        return gather(read(Path(given)))
    if isinstance(given, str):
        parts = [given] if os.path.isfile(given) else given.split(",")
        return [source for part in parts for source in _named(part.strip(), read)]
    if isinstance(given, Mapping):
        given = list(given.values())
    if not isinstance(given, Iterable) or isinstance(given, np.ndarray | bytes):
        raise InputError(
            f"this {type(given).__name__} is no problem: give a name, a file, a result of "
            "bpnumba.problem, or a list of them"
        )
    return [source for each in given for source in gather(each, read)]


def _named(text: str, read: FileReader) -> list[Source]:
    exists = os.path.exists(text)
    if text.endswith(".py"):
        raise InputError(f"say which problems of {text} to run, as in {text}:PROBLEMS")
    if ":" in text and not exists:
        return gather(_defined(text), read)
    if "." not in text and os.sep not in text:
        try:
            return list(benchmarks.problem_names(text))
        except InputError:
            if not exists:
                raise
    if not exists:
        raise InputError(f"there is no file {text}")
    return gather(Path(text), read)


def _defined(reference: str) -> Any:
    """What a script defines, or what its function of no arguments returns."""
    found = resolve(reference)
    if not callable(found):
        return found
    try:
        return found()
    except Exception as error:  # the user's own code
        raise InputError(f"{reference}: {type(error).__name__}: {error}") from error


def _settled(problem: Problem) -> Problem:
    """A problem whose unseen cases are drawn and checked once, and so are the same in each run."""
    if problem.unseen is None:
        return problem
    try:
        inputs, target = problem.unseen()
        unseen = replace(problem, inputs=inputs, target=target, weights=None, variables=())
        if len(inputs) != len(problem.inputs):
            raise InputError(f"they have {len(inputs)} variables, not {len(problem.inputs)}")
    except Exception as error:  # the user's own code
        raise InputError(f"the unseen cases of {problem.name!r}: {error}") from error
    return replace(problem, unseen=partial(cases_of, unseen))


def name_of(source: Source) -> str:
    """What records call a `source`."""
    return source if isinstance(source, str) else source.name


def domain_of(source: Source) -> str:
    """The domain of a `source`, for which no benchmark need be built."""
    return benchmarks.domain_of(source) if isinstance(source, str) else source.domain


def data_digest(problem: Problem) -> str:
    """A hash of all in a user's `problem` that shapes a run or its record.

    What most problems lack is hashed only where they have it, which keeps the names of their runs.
    """
    arrays = [problem.inputs, problem.target, problem.weights]
    arrays += [each.table for each in problem.instructions]
    content = " ".join(each.name for each in problem.instructions).encode()
    content += b"".join(_bytes(array) for array in arrays if array is not None)
    rarer = {
        "unseen": problem.unseen and problem.unseen(),
        "functions": [_meaning(each) for each in problem.instructions if each.own],
        "weighted": problem.weights is not None,
        # The tokens of any other set, and so its runs, have changed since the first release.
        "tables": problem.domain == "discrete" and not _has_the_gates(problem),
        "domain": problem.domain not in ("discrete", "regression", "push") and problem.domain,
        "labels": list(problem.labels),
    }
    present = {name: value for name, value in rarer.items() if value}
    for entry in fields(problem):
        if entry.name not in CONSIDERED and getattr(problem, entry.name) is not entry.default:
            present[entry.name] = getattr(problem, entry.name)
    if present:
        content += identity(present).encode()
    return digest(content)


def _bytes(array: np.ndarray) -> bytes:
    """The bytes of an array of objects are addresses, so there the values are written out."""
    return ascii(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()


def _meaning(instruction: Instruction) -> list[Any]:
    return [instruction.arity, identity(instruction.function), identity(instruction.slopes)]


def _has_the_gates(problem: Problem) -> bool:
    return [each.name for each in problem.instructions] == [each.name for each in GATES]
