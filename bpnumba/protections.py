"""From a search's protected instructions to the plain mathematics of a user's model.

In a search, a/0 is 1 and sqrt(a) is sqrt|a|, so that every program has a value. A model makes up no
value: there these are NaN. Where the fitted rows did need a protection, the model states it, with
an `abs` in its program or a guard at zero.
"""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bpnumba.instructions import ARITHMETIC, Instruction
from bpnumba.programs import Program

ABS = ARITHMETIC.by_name["abs"]
NEVER_NEGATIVE = ("square", "exp", "abs", "sqrt", "<", "=")
KEEP_SIGN = ("+", "*", "%", "pow", "min", "max", "tanh", "arctan", "arcsin")
# An argument may well go negative on new rows if stretching its spread by this factor makes it so.
STRETCH = 1.1


def numpy_form(instruction: Instruction, guarded: bool) -> str:
    """One of our `instruction`s over the arrays a, b and c, with its guard if it is `guarded`."""
    guard = instruction.guard
    if guard is None or not guarded:
        return instruction.numpy
    return f"np.where({'abc'[guard.argument]} == 0, {float(guard.result)}, {instruction.numpy})"


@cache
def _compiled(form: str) -> Callable[..., Any]:
    """The very expression that the Python export writes. It is the package's, never a file's."""
    return eval(f"lambda a, b=0, c=0: {form}", {"np": np})


def apply(instruction: Instruction, arguments: list[Any], guarded: Collection[str] = ()) -> Any:
    """An `instruction`'s result on arrays of `arguments`; the `guarded` names keep their guards."""
    if instruction.table is not None:
        return instruction.table[tuple(arguments)]
    if instruction.own:
        results = np.vectorize(instruction.at, otypes=[float])(*arguments)
        return np.where(np.isnan(np.broadcast_arrays(*arguments)).any(axis=0), np.nan, results)
    return _compiled(numpy_form(instruction, instruction.name in guarded))(*arguments)


class _Part(NamedTuple):
    """A subprogram."""

    root: int
    values: Any  # on the rows, as in the search
    signed: bool  # whether its form allows a negative value


class Unprotected(NamedTuple):
    """Programs in plain mathematics."""

    programs: list[Program]
    guarded: tuple[str, ...]  # the names of the instructions that keep their guard at zero


@np.errstate(all="ignore")
def unprotected(
    programs: Sequence[Program], inputs: Mapping[int, np.ndarray], first: int, exact: bool
) -> Unprotected:
    """A search's `programs`, with only the protections that the rows of their `inputs` need.

    Their results are the variables from `first` on.
    Unless the fit is `exact`, an argument that comes close to a negative value counts as one.
    """
    stretch = 1.0 if exact else STRETCH
    variables = dict(inputs)
    guarded: set[str] = set()

    def goes_negative(instruction: Instruction, arguments: list[_Part]) -> bool:
        if instruction.name == "pow" and np.all(arguments[1].values % 2 == 0):
            return False
        values = arguments[0].values
        centre = np.median(values)
        return not centre + (np.min(values) - centre) * stretch >= 0

    def compute(instruction: Instruction, values: list[Any]) -> Any:
        guard = instruction.guard
        if guard and np.any(values[guard.argument] == 0):
            guarded.add(instruction.name)
        if instruction.takes_magnitude:
            values[0] = np.abs(values[0])
        return apply(instruction, values, guarded)

    plain = []
    for i, program in enumerate(programs, first):
        rewritten, result = _with_magnitudes(program, variables.__getitem__, compute, goes_negative)
        plain.append(rewritten)
        variables[i] = result
    return Unprotected(plain, tuple(sorted(guarded)))


def with_all_magnitudes(program: Program) -> Program:
    """A search's `program` with an `abs` wherever one could matter, for rows that are unknown."""
    return _with_magnitudes(program, lambda _: -1.0, lambda *_: None, lambda *_: True)[0]


def _with_magnitudes(
    program: Program,
    variable: Callable[[int], Any],
    compute: Callable[[Instruction, list[Any]], Any],
    goes_negative: Callable[[Instruction, list[_Part]], bool],
) -> tuple[Program, Any]:
    nodes = itertools.count()
    places = []

    def leaf(values: Any) -> _Part:
        return _Part(next(nodes), values, bool(np.any(values < 0)))

    def node(instruction: Instruction, arguments: list[_Part]) -> _Part:
        first = arguments[0]
        if instruction.takes_magnitude and first.signed and goes_negative(instruction, arguments):
            places.append(first.root + 1)
        values = compute(instruction, [each.values for each in arguments])
        return _Part(next(nodes), values, _is_signed(instruction, arguments))

    whole = program.fold(lambda i: leaf(variable(i)), lambda n: leaf(np.float64(n)), node)
    code = np.insert(program.code, places, ABS.token)
    return Program(code, np.insert(program.numbers, places, 0), program.instructions), whole.values


def _is_signed(instruction: Instruction, arguments: list[_Part]) -> bool:
    if instruction.own:
        return True
    if instruction.name in KEEP_SIGN:
        return any(each.signed for each in arguments)
    return instruction.name not in NEVER_NEGATIVE


def nodes_of(program: Program) -> int:
    """The size of a plain `program`. As in a search, sqrt|a| and its like are one instruction."""
    if ABS.token not in program.code:
        return len(program)
    merged = 0

    def node(instruction: Instruction, is_abs: list[bool]) -> bool:
        nonlocal merged
        merged += instruction.takes_magnitude and is_abs[0]
        return instruction.token == ABS.token

    program.fold(lambda _: False, lambda _: False, node)
    return len(program) - merged
