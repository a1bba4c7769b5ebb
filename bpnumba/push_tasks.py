"""PANGEA's six array tasks, its configurations, and the checks on users' own arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from .errors import InputError
from .problems import Problem
from .settings import Settings, setting

LIMIT = 1_000_000  # integers are clamped to this magnitude
LANES = 64  # cases that run together, and the most that a trace model learns from
MAX_LENGTH, MAX_ARRAYS = 100, 100_000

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


@dataclass(frozen=True)
class PushSettings(Settings):
    """The defaults are plain Push."""

    SEARCHES = {"push": "pangea"}

    population: int = setting(1000, "programs in a generation", (2, 100_000))
    generations: int = setting(50, "generations after the random first one", (1, 10**9))
    cases: str = setting("small", "a benchmark's training arrays", tuple(CASES))
    sample: int = setting(LANES, "the most cases that a generation runs on", (2, 1000))
    tournament: int = setting(7, "programs in a tournament", (1, 1000))
    lexicase: bool = setting(False, "only the survivors of lexicase enter a tournament")
    size_term: bool = setting(False, "the trace model's size adjusts fitness")
    error_term: bool = setting(False, "the trace model's error adjusts fitness")
    parsimony: float = setting(0.0, "what each instruction adds to fitness", (0.0, 1000.0))
    patience: int = setting(0, "idle generations before a restart; 0 for never", (0, 10**9))
    votes: int = setting(1, "stop when this many restarts find the same function", (1, 10**9))
    symmetry: bool = setting(False, "add reordered arrays where the cases show symmetry")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.traced and self.sample > LANES:
            raise InputError(f"with a trace model, sample is at most {LANES}, not {self.sample}")

    @property
    def traced(self) -> bool:
        return self.size_term or self.error_term


_PANGEA = PushSettings(size_term=True, error_term=True)
_TABLE = {
    "Push": (PushSettings(), "Push programs, with tournaments on the number of wrong cases"),
    "PANGEA": (_PANGEA, "Push, with fitness adjusted by a tree learned from the trace"),
    "PANGEA-nosize": (replace(_PANGEA, size_term=False), "PANGEA without the tree's size"),
    "PANGEA-noerror": (replace(_PANGEA, error_term=False), "PANGEA without the tree's error"),
    "Lexicase": (PushSettings(lexicase=True, sample=1000), "Push with lexicase selection"),
    "PANGEAX": (
        PushSettings(
            population=250, generations=2000, lexicase=True, parsimony=0.001, patience=100, votes=5,
            symmetry=True,
        ),
        "Push for programs that generalise: lexicase, restarted until solutions agree",
    ),
}  # fmt: skip
CONFIGS = {name: settings for name, (settings, _) in _TABLE.items()}
ABOUT = {name: about for name, (_, about) in _TABLE.items()}


@lru_cache(maxsize=4)
def task(name: str, cases: str = "small") -> Problem:
    """One of NAMES, with one of the kinds of CASES."""
    answer = TASKS[name[:-1]]
    arrays = np.array(list(product(range(10), repeat=int(name[-1]))))
    arrays = np.random.RandomState(0).permutation(arrays).T  # a stream that NumPy never changes
    answers = answer(arrays)
    groups = [np.flatnonzero(answers == each) for each in np.unique(answers)]
    if cases == "small":
        offered = [group[arrays[:, group].max(axis=0) <= 2] for group in groups]
    else:  # half of each answer's arrays stay unseen, however rare the answer
        offered = [group[: (len(group) + 1) // 2] for group in groups]
    if cases == "balanced":
        offered = [np.resize(group, CASES[cases]) for group in offered]
    turns = np.concatenate([np.arange(len(group)) for group in offered])
    seen = np.concatenate(offered)[np.argsort(turns, kind="stable")[: CASES[cases]]]

    @cache
    def unseen() -> tuple[np.ndarray, np.ndarray]:
        """Every other array, with repeats that give each answer the same weight."""
        others = [rest for group in groups if len(rest := np.setdiff1d(group, seen))]
        tests = np.concatenate([np.resize(rest, max(map(len, others))) for rest in others])
        return arrays[:, tests], answers[tests]

    return Problem(name, "push", (), arrays[:, seen], answers[seen], unseen)


def user_task(arrays: Any, answers: Any) -> Problem:
    inputs, answers = checked_arrays(arrays), _listed(answers, "the answers")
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
    return Problem("arrays", "push", (), inputs, np.array(answers, bool if boolean else np.int64))


def checked_arrays(arrays: Any, length: int = 0) -> np.ndarray:
    """A user's arrays as inputs [element, test]. All have `length`, or else the first's length."""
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
    if not (items := list(items)):
        raise InputError(f"{what} must not be empty")
    return items


def _check_integer(value: Any, what: str) -> None:
    number: Any = value
    if not (isinstance(value, Real | np.bool_) and abs(number) <= LIMIT and number == int(number)):
        raise InputError(f"{what} is {value!r:.40}, not an integer from {-LIMIT:,} to {LIMIT:,}")
