"""A problem: instructions and tests. A benchmark and a user's data both become one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.instructions import Instruction, InstructionSet
from bpnumba.programs import Program

# The paper counts a smaller difference as none; a larger one, or NaN, counts as the bound.
LEAST_ERROR = 1e-15
GREATEST_ERROR = 1e15
FREE = 2  # in a circuit's target: either value will do
MAX_VALUES = 256  # of a discrete problem
DOMAINS = ("discrete", "regression", "classes", "circuit", "push", "typed")


@dataclass(frozen=True, eq=False)
class Problem:
    """What a search is asked for. It checks itself; `bpnumba.problem` is the easy way to make one.

    name: what records and reports call it.
    domain: one of DOMAINS.
    instructions: exactly those that a search may use. Push and circuits have their own.
    inputs: an array [variable, test].
    target: an array [test]; for a circuit, [output, test]. Classes are places in `labels`.
    unseen: a function that returns inputs and a target which no search may see.
    weights: an array [test]. For known errors, 1 / sigma**2.
    variables, outputs: the names of the inputs and of the target, if they have any.
    labels: the names of the classes, or of a discrete problem's values.
    unlabelled: inputs like the others, but with no target, for objectives to read.
    """

    name: str
    domain: str
    instructions: InstructionSet
    inputs: np.ndarray
    target: np.ndarray
    unseen: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    weights: np.ndarray | None = None
    variables: Sequence[str] = ()
    outputs: Sequence[str] = ()
    labels: Sequence[str] = ()
    unlabelled: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a problem's name must be text, not {self.name!r:.40}")
        try:
            self._set("domain", lookup("domain", str(self.domain), DOMAINS))
            self._set("instructions", self._checked_instructions())
            inputs, target = self.checked(self.inputs, self.target)
            self._set("inputs", inputs)
            self._set("target", target)
            self._check_details()
        except InputError as error:
            raise InputError(f"problem {self.name!r}: {error}") from None

    def _set(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)

    def _checked_instructions(self) -> InstructionSet:
        members = list(self.instructions)
        if strays := [each for each in members if not isinstance(each, Instruction)]:
            raise InputError(f"{strays[0]!r:.40} is no instruction; see bpnumba.instruction")
        if not members and self.domain in ("discrete", "regression"):
            raise InputError("it has no instructions")
        if self.domain == "discrete":
            sizes = {len(each.table) for each in members if each.table is not None}
            if len(sizes) > 1:
                raise InputError(f"its instructions' tables differ in size: {sorted(sizes)}")
            if any(each.table is None for each in members):
                return InstructionSet(_tabulated(each, max(sizes, default=2)) for each in members)
        instructions = InstructionSet(self.instructions)
        if self.domain in ("regression", "classes") and not instructions.is_arithmetic:
            raise InputError(f"{members[0].name!r} is a table, so it needs a discrete problem")
        return instructions

    def checked(self, inputs: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
        """Some `inputs` and their `target` as searches take them, or an error that says why not."""
        inputs = _numbers(inputs, "the inputs")
        target = _numbers(target, "the target")
        if inputs.ndim != 2 or not inputs.size:
            raise InputError(f"the inputs must be a table with some cells, not {inputs.shape}")
        if target.ndim != (2 if self.domain == "circuit" else 1):
            raise InputError(f"the target has the shape {target.shape}; give one value a test")
        if target.shape[-1] != inputs.shape[1]:
            raise InputError(
                f"the inputs have {inputs.shape[1]:,} tests, the target {len(target.T):,}"
            )
        if self.domain == "regression":
            return np.asarray(inputs, float), np.asarray(target, float)
        if self.domain == "classes":
            classes = len(self.labels)
            return np.asarray(inputs, float), _codes(target, classes, "the target", np.int64)
        if self.domain == "discrete":
            return _codes(inputs, self.values, "the inputs"), _codes(
                target, self.values, "the target"
            )
        if self.domain == "circuit":
            return _codes(inputs, 2, "the inputs"), _codes(target, FREE + 1, "the target")
        return inputs, target

    def _check_details(self) -> None:
        if self.unseen is not None and not callable(self.unseen):
            raise InputError("`unseen` must be a function that returns inputs and a target")
        if len(self.variables) not in (0, len(self.inputs)):
            raise InputError(f"{len(self.inputs)} variables have {len(self.variables)} names")
        if self.unlabelled is not None:
            blank = np.zeros(np.shape(self.unlabelled)[-1:])
            self._set("unlabelled", self.checked(self.unlabelled, blank)[0])
            if len(self.unlabelled) != len(self.inputs):
                raise InputError(f"the unlabelled tests must have {len(self.inputs)} variables too")
        if self.weights is not None:
            weights = _numbers(self.weights, "the weights").astype(float)
            if weights.shape != (self.tests,) or weights.min() < 0 or not weights.any():
                raise InputError("give a weight for each test, none negative and not all zero")
            self._set("weights", weights)

    @property
    def tests(self) -> int:
        """How many tests there are."""
        return int(self.inputs.shape[1])

    @property
    def values(self) -> int:
        """How many values a discrete problem's variables can take."""
        return len(np.asarray(self.instructions[0].table))

    @property
    def language(self) -> InstructionSet:
        """The instruction set that this problem's tokens number."""
        return self.instructions.language

    def program(self, code: np.ndarray) -> Program:
        """A copy of `code` without constants, as a program."""
        return Program(np.array(code, np.int32), np.zeros(len(code)), self.language)

    def parse(self, text: str) -> Program:
        """The program that a record writes as `text`."""
        return Program.parse(text, len(self.inputs), self.language)

    def error(self, outputs: np.ndarray) -> float:
        """The paper's f, for a program's `outputs` on the tests."""
        if self.domain == "regression":
            distance = city_block(outputs, self.target, self.weights)
            return distance / (1 + distance)  # 1 - 1 / (1 + d), without losing a tiny d
        return float(np.mean(self.errors(outputs)))

    def errors(self, outputs: np.ndarray) -> np.ndarray:
        """The error of a program's `outputs` on each test: a distance, or else 1 or 0."""
        if self.domain == "regression":
            return _gaps(outputs, self.target, self.weights)
        wrong = outputs != self.target
        if self.domain == "circuit":
            wrong &= self.target != FREE
        return np.asarray(wrong, float)

    def take(self, rows: Any) -> Self:
        """The same problem with only the tests that `rows` selects."""
        return replace(
            self,
            inputs=np.ascontiguousarray(self.inputs[:, rows]),
            target=self.target[..., rows],
            weights=None if self.weights is None else self.weights[rows],
        )

    def sample_rows(self, count: int, rng: np.random.Generator) -> Self:
        """The problem on about `count` tests that `rng` draws, in their order.

        Classes get equal quotas as far as they can fill them, and are weighted to match.
        """
        if self.tests <= count:
            return self
        if self.domain != "classes":
            return self.take(np.sort(rng.choice(self.tests, count, replace=False)))
        sizes = np.bincount(self.target)
        ascending = np.sort(sizes)
        smaller = np.cumsum(ascending) - ascending
        quota = np.max((count - smaller) / np.arange(len(sizes), 0, -1))
        shares = np.minimum(quota / sizes[self.target], 1)
        weights = (1.0 if self.weights is None else self.weights) * count / self.tests / shares
        return replace(self, weights=weights).take(rng.random(self.tests) < shares)


def city_block(outputs: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The sum of the gaps between `outputs` and a `target`, bounded and times their `weights`."""
    gaps = _gaps(outputs, target, weights)
    return float(gaps[gaps > 0].sum())


def _gaps(outputs: np.ndarray, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    gaps = np.fmin(np.abs(outputs - target), GREATEST_ERROR)
    gaps[gaps < LEAST_ERROR] = 0
    return gaps if weights is None else gaps * weights


def _numbers(given: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(given)
        if array.dtype.kind not in "biufcMm":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {array.dtype}")
    if array.dtype.kind == "f":
        _require(np.isfinite(array), array, what, "a finite number")
    return array


def _codes(array: np.ndarray, values: int, what: str, dtype: Any = np.uint8) -> np.ndarray:
    if array.dtype.kind == "f" or array.min() < 0 or array.max() >= values:
        _require(
            np.isin(array, range(values)), array, what, f"a whole number from 0 to {values - 1}"
        )
    return np.asarray(array, dtype)


def _require(sound: np.ndarray, array: np.ndarray, what: str, wanted: str) -> None:
    if not sound.all():
        place = tuple(np.argwhere(np.atleast_1d(~sound))[0])
        value = np.atleast_1d(array)[place]
        raise InputError(f"test {place[-1]} of {what} has {value}, which is not {wanted}")


def _tabulated(instruction: Instruction, values: int) -> Instruction:
    """A user's function as a discrete instruction."""
    if instruction.function is None:
        return instruction
    if not instruction.own:
        raise InputError(f"{instruction.name!r} is arithmetic, so it needs a regression problem")
    table = np.empty((values,) * instruction.arity, np.uint8)
    for arguments in product(range(values), repeat=instruction.arity):
        call = f"{instruction.name}({', '.join(map(str, arguments))})"
        try:
            result = instruction.function(*arguments)
        except Exception as error:  # the user's own code
            raise InputError(f"{call} fails: {error!r}") from None
        if result not in range(values):
            raise InputError(f"{call} is {result!r}, not a whole number from 0 to {values - 1}")
        table[arguments] = result
    return replace(instruction, table=table, function=None, slopes=None)
