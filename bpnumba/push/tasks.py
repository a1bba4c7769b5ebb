"""PANGEA's six array tasks, and the checks on users' own arrays."""

from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import InstructionSet
from bpnumba.problems import Problem

LIMIT = 1_000_000  # integers are clamped to this magnitude
LANES = 64  # cases that run together, and the most that a trace model learns from
MAX_LENGTH = 100
MAX_ARRAYS = 100_000
BENCHMARK_VALUES = 10  # the elements of a benchmark's arrays are below this
SMALL_VALUES = 3  # and those of its small cases below this

# Each task's answers to arrays [element, test].
TASKS: dict[str, Callable[[np.ndarray], Any]] = {
    "AllEqual": lambda x: (x == x[0]).all(axis=0),
    "Sorted": lambda x: (x[:-1] <= x[1:]).all(axis=0),
    "MostOnes": lambda x: 2 * (x == 1).sum(axis=0) > len(x),
    "FirstAgain": lambda x: (x[1:] == x[0]).any(axis=0),
    "Maximum": lambda x: x.max(axis=0),
    "Zeroes": lambda x: (x == 0).sum(axis=0),
}
NAMES = [f"{name}{length}" for name in TASKS for length in (3, 4)]
CASES = {"small": 27, "balanced": 40, "pool": 1000}  # the most training arrays of each kind


@lru_cache(maxsize=4)
def task(name: str, cases: str = "small") -> Problem:
    """The task with one of NAMES as its `name`, and one of the kinds in CASES as its `cases`."""
    answer = TASKS[name[:-1]]
    arrays = np.array(list(product(range(BENCHMARK_VALUES), repeat=int(name[-1]))))
    arrays = np.random.RandomState(0).permutation(arrays).T  # a stream that NumPy never changes
    answers = answer(arrays)
    groups = [np.flatnonzero(answers == each) for each in np.unique(answers)]
    if cases == "small":
        offered = [group[arrays[:, group].max(axis=0) < SMALL_VALUES] for group in groups]
    else:  # half of each answer's arrays stay unseen, however rare the answer
        offered = [group[: (len(group) + 1) // 2] for group in groups]
    if cases == "balanced":
        offered = [np.resize(group, CASES[cases]) for group in offered]
    # The answers take turns, so that the first cases are as even as they can be.
    turns = np.concatenate([np.arange(len(group)) for group in offered])
    seen = np.concatenate(offered)[np.argsort(turns, kind="stable")[: CASES[cases]]]

    @cache
    def unseen() -> tuple[np.ndarray, np.ndarray]:
        """Every other array, with repeats that give each answer the same weight."""
        others = [np.setdiff1d(group, seen) for group in groups]
        longest = max(map(len, others))
        tests = np.concatenate([np.resize(rest, longest) for rest in others if len(rest)])
        return arrays[:, tests], answers[tests]

    return Problem(name, "push", InstructionSet(), arrays[:, seen], answers[seen], unseen)


def push_problem(arrays: Any, answers: Any) -> Problem:
    """A user's integer `arrays` and their Boolean or integer `answers`, as a problem for `run`."""
    inputs = checked_arrays(arrays)
    answers = _listed(answers, "the answers")
    if len(answers) != inputs.shape[1]:
        raise InputError(f"there are {inputs.shape[1]:,} arrays but {len(answers):,} answers")
    if len(answers) > MAX_ARRAYS:
        raise InputError(f"there are {len(answers):,} arrays; the limit is {MAX_ARRAYS:,}")
    boolean = isinstance(answers[0], bool | np.bool_)
    for row, answer in enumerate(answers):
        if isinstance(answer, bool | np.bool_) != boolean:
            raise InputError(
                f"the answer of row {row} is {answer!r} but that of row 0 is {answers[0]!r}: "
                "give only Booleans or only integers"
            )
        _check_integer(answer, f"the answer of row {row}")
    target = np.array(answers, bool if boolean else np.int64)
    return Problem("arrays", "push", InstructionSet(), inputs, target)


def checked_arrays(arrays: Any, length: int = 0) -> np.ndarray:
    """A user's `arrays` as inputs [element, test]. All have `length`, or else the first's."""
    rows = [_listed(each, f"row {row}") for row, each in enumerate(_listed(arrays, "the arrays"))]
    length = length or len(rows[0])
    if length > MAX_LENGTH:
        raise InputError(f"row 0 has {length:,} elements; the limit is {MAX_LENGTH}")
    for row, elements in enumerate(rows):
        if len(elements) != length:
            raise InputError(f"row {row} has {len(elements)} elements, where {length} are needed")
        for element in elements:
            if type(element) is not int or abs(element) > LIMIT:
                _check_integer(element, f"an element of row {row}")
    return np.array(rows, np.int64).T


def _listed(given: Any, what: str) -> list[Any]:
    items = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | dict | set):
        raise InputError(f"{what} must be a list, not {given!r:.40}")
    items = list(items)
    if not items:
        raise InputError(f"{what} must not be empty")
    return items


def _check_integer(value: Any, what: str) -> None:
    number: Any = value
    if not (isinstance(value, Real | np.bool_) and abs(number) <= LIMIT and number == int(number)):
        raise InputError(f"{what} is {value!r:.40}, not an integer from {-LIMIT:,} to {LIMIT:,}")
