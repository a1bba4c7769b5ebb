"""Two instructions in one loop, for a model's plain arithmetic. It halves the loads and stores.

The inner one adds, subtracts or multiplies. Rounding is as if each ran alone.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numba
import numpy as np

from bpnumba.instructions import ARITHMETIC
from bpnumba.kernels.arithmetic import inlined
from bpnumba.kernels.jit import floats_at
from bpnumba.kernels.routines import Function, address

INNER = ("+", "-", "*")
COMMUTATIVE = ("+", "*")
OUTER = (*INNER, "%")
# The addresses of the result and of three arguments, their length, and the address of a flag.
TYPES = (numba.int64,) * 6


class Pair(NamedTuple):
    """outer(inner(a, b), c); or outer(c, inner(a, b)) if it is `swapped`."""

    inner: str
    outer: str
    swapped: bool


def _quotient(a: float, b: float) -> float:
    """Unlike a search's, it is finite only if both arguments are, and `b` is not 0."""
    return a / b - (b - b)


def _loop(inner: Function, outer: Function, swapped: bool) -> Function:
    def pair(out_at: int, a_at: int, b_at: int, c_at: int, width: int, flag_at: int) -> None:
        out = floats_at(out_at, width)
        a = floats_at(a_at, width)
        b = floats_at(b_at, width)
        c = floats_at(c_at, width)
        finite = True
        for i in range(width):
            first = inner(a[i], b[i])
            value = outer(c[i], first) if swapped else outer(first, c[i])
            out[i] = value
            finite &= abs(value) < np.inf
        if not finite:
            floats_at(flag_at, 1)[0] = 1

    return pair


@cache
def pair_routines() -> dict[Pair, int]:
    """The address of each pair's routine. All are made at once, so that no later model waits."""
    functions = {name: inlined(ARITHMETIC.by_name[name].function) for name in INNER}
    functions["%"] = inlined(_quotient)
    routines = {}
    for inner, outer, swapped in product(INNER, OUTER, (False, True)):
        loop = _loop(functions[inner], functions[outer], swapped and outer not in COMMUTATIVE)
        routines[Pair(inner, outer, swapped)] = address(loop, TYPES)
    return routines
