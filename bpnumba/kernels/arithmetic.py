"""Arithmetic instructions as routines over rows of floats: their values, and the chain rule."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import ARITHMETIC, Instruction, InstructionSet, index_of
from bpnumba.kernels.jit import caller, kernel
from bpnumba.kernels.routines import Function, address, address_around, addresses
from bpnumba.kernels.vectormath import SHORTCUTS

Row = np.ndarray
STEP = 6e-6  # of a central difference, as a share of the argument: the cube root of the precision

_ROW = numba.float64[::1]
_VALUE_TYPES = (*[_ROW] * 4, numba.boolean)
_CHAIN_TYPES = (_ROW,) * 8
_call_values = caller(_VALUE_TYPES)
_call_chain_rule = caller(_CHAIN_TYPES)


class Arithmetic(NamedTuple):
    """The machine that runs an arithmetic language."""

    routines: np.ndarray  # [instruction]: addresses
    exact: bool  # the C library's functions to the last bit, in place of the vectorised ones


def arithmetic_machine(language: InstructionSet, exact: bool = False) -> Arithmetic:
    """The machine for programs in a `language`, which is `exact` or else quick."""
    return Arithmetic(_addresses(language, _values_routine), exact)


def chain_rules(language: InstructionSet) -> np.ndarray:
    """What `backpropagate` needs for programs in a `language`."""
    return _addresses(language, _chain_routine)


def forget_routines() -> None:
    """Look at the instructions anew: a user may have changed what their function reads."""
    _addresses.cache_clear()


@kernel(inline=True)
def calculate(machine: Arithmetic, token: int, out: Row, a: Row, b: Row, c: Row) -> None:
    """Fill `out` with the result of a `token` on the arguments `a`, `b` and `c`.

    It must overlap none of them. Unused arguments may be any other row.
    """
    _call_values(machine.routines[index_of(token)], (out, a, b, c, machine.exact))


@kernel(inline=True)
def backpropagate(
    rules: np.ndarray, token: int, values: np.ndarray, slopes: np.ndarray, nodes: tuple[int, ...]
) -> None:
    """Apply one of the chain `rules` at a node with this `token`.

    `nodes` holds that node and its three arguments, which are rows of `values`. Its own row of
    `slopes` gives theirs.
    """
    node, a, b, c = nodes
    given = (values[node], slopes[node], values[a], values[b], values[c])
    _call_chain_rule(rules[index_of(token)], (*given, slopes[a], slopes[b], slopes[c]))


@lru_cache(maxsize=64)
def _addresses(language: InstructionSet, routine: Callable[[Instruction], int]) -> np.ndarray:
    ours = _our_addresses(routine)
    return np.array([*ours, *map(routine, language.language[len(ours) :])], np.uint64)


@cache
def _our_addresses(routine: Callable[[Instruction], int]) -> list[int]:
    return addresses(routine, ARITHMETIC)


def inlined(function: Any) -> Any:
    """A plain `function` as a routine can hold it."""
    return numba.njit(function, error_model="numpy", inline="always")


def _of_three(function: Function, arity: int) -> Function:
    """The same function, with room for three arguments."""
    if arity == 1:
        return lambda a, b, c: function(a)
    if arity == 2:
        return lambda a, b, c: function(a, b)
    return lambda a, b, c: function(a, b, c)


def _values_loop(function: Function, arity: int, shortcut: Function | None) -> Function:
    def plain(out: Row, a: Row, b: Row, c: Row, exact: bool) -> None:
        for i in range(len(out)):
            out[i] = function(a[i], b[i], c[i])

    if shortcut is None:
        return plain

    def vectorised(out: Row, a: Row, b: Row, c: Row, exact: bool) -> None:
        missed = 0
        for i in range(len(out)):
            value = shortcut(a[i]) if arity == 1 else shortcut(a[i], b[i])
            out[i] = value
            missed += value != value
        if missed or exact:
            for i in range(len(out)):
                if exact or out[i] != out[i]:
                    out[i] = function(a[i], b[i], c[i])

    return vectorised


def _values_routine(instruction: Instruction) -> int:
    def loop(function: Function, shortcut: Function | None = None) -> Function:
        arity = instruction.arity
        return _values_loop(inlined(_of_three(function, arity)), arity, shortcut)

    assert instruction.function is not None
    if instruction.own:
        _try_out(instruction)
        what = f"the instruction {instruction.name}"
        return address_around(
            what, instruction.function, loop, _VALUE_TYPES, numba.float64, instruction.at
        )
    return address(
        loop(inlined(instruction.function), SHORTCUTS.get(instruction.name)), _VALUE_TYPES
    )


def _try_out(instruction: Instruction) -> None:
    """A function that is wrong in Python too deserves a message, and not a slow run."""
    try:
        instruction.at(*[0.5] * instruction.arity)
    except Exception as error:  # the user's own code
        raise InputError(f"the instruction {instruction.name!r} fails: {error!r}") from None


def _measured(function: Function) -> Function:
    """Central differences of a function of three arguments."""

    def slopes(result: float, a: float, b: float, c: float) -> tuple[float, ...]:
        da = STEP * abs(a) if a != 0 else STEP
        db = STEP * abs(b) if b != 0 else STEP
        dc = STEP * abs(c) if c != 0 else STEP
        return (
            (function(a + da, b, c) - function(a - da, b, c)) / (2 * da),
            (function(a, b + db, c) - function(a, b - db, c)) / (2 * db),
            (function(a, b, c + dc) - function(a, b, c - dc)) / (2 * dc),
        )

    return slopes


def _given(slopes: Function, arity: int) -> Function:
    """An instruction's own slopes, with room for three arguments."""
    if arity == 1:
        return lambda result, a, b, c: (slopes(result, a)[0], 0.0, 0.0)
    if arity == 2:
        return lambda result, a, b, c: (*slopes(result, a, b), 0.0)
    return lambda result, a, b, c: slopes(result, a, b, c)


def _chain_loop(slopes: Function, arity: int) -> Function:
    def chain(
        out: Row, by_out: Row, a: Row, b: Row, c: Row, by_a: Row, by_b: Row, by_c: Row
    ) -> None:
        for i in range(len(out)):
            first, second, third = slopes(out[i], a[i], b[i], c[i])
            by_a[i] = by_out[i] * first
            if arity > 1:
                by_b[i] = by_out[i] * second
            if arity > 2:
                by_c[i] = by_out[i] * third

    return chain


def _chain_routine(instruction: Instruction) -> int:
    arity = instruction.arity

    def given(slopes: Function) -> Function:
        return _chain_loop(inlined(_given(slopes, arity)), arity)

    def measured(function: Function) -> Function:
        return _chain_loop(inlined(_measured(inlined(_of_three(function, arity)))), arity)

    def floats(*arguments: float) -> tuple[float, ...]:
        assert instruction.slopes is not None
        return tuple(map(float, instruction.slopes(*map(np.float64, arguments))))

    what = f"the derivative of {instruction.name}"
    if instruction.slopes is None:
        return address_around(
            what, instruction.function, measured, _CHAIN_TYPES, numba.float64, instruction.at
        )
    if instruction.own:
        result = numba.types.UniTuple(numba.float64, arity)
        return address_around(what, instruction.slopes, given, _CHAIN_TYPES, result, floats)
    return address(given(inlined(instruction.slopes)), _CHAIN_TYPES)
