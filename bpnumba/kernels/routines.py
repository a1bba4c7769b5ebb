"""Routines: code that kernels call by its address.

Instructions and a user's functions are routines. So each compiles once and alone, and no kernel
that calls them is compiled again for a new one. What Numba cannot compile is called in Python.
"""

import logging
import re
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

import numba
from numba.core.errors import NumbaError

from bpnumba.kernels.jit import kernel
from bpnumba.kernels.numba_private import UNSUPPORTED, address_of, caller
from bpnumba.support.identity import identity, is_installed, mentions

log = logging.getLogger("bpnumba")
Function = Callable[..., Any]


class Routines:
    """The routines that take arguments of these Numba `types`, and return nothing.

    A kernel runs one with `call(address, arguments)`, which must be a global of its module.
    """

    def __init__(self, *types: Any, allocate: bool = False) -> None:
        self.types = types
        self.allocate = allocate
        self.call = caller(types)
        self._made: dict[
            str, tuple[Any, int]
        ] = {}  # holds the code for as long as it may be called

    def address(self, function: Function) -> int:
        """Compile a `function`, which may be a closure, and return its address."""
        key = identity(function)
        if key not in self._made:
            compiled = kernel(_renamed(function, key), allocates=self.allocate)
            self._made[key] = compiled, address_of(compiled, self.types)
        return self._made[key][1]

    def own_address(self, what: str, adapt: Callable[[], Function], in_python: Function) -> int:
        """The address of a routine around a user's function, which messages call `what`.

        It is what `adapt` returns if Numba can compile that, and otherwise calls `in_python`.
        """
        try:
            return self.address(adapt())
        except (NumbaError, *UNSUPPORTED) as error:
            log.warning(
                "Numba cannot compile %s (%s), so it is called in Python, which is 10 to 1,000 "
                "times slower",
                what,
                _cause(error),
            )

        def routine(*arguments: Any) -> None:
            with numba.objmode():
                in_python(*arguments)

        compiled = numba.njit(_renamed(routine, len(self._made)))
        address = address_of(compiled, (numba.types.StarArgTuple(self.types),))
        self._made[f"python {len(self._made)}"] = compiled, address
        return address


def _cause(error: Exception) -> str:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    return next((line for line in lines if line and not line.startswith("Failed in")), "")[:120]


def _renamed(function: Any, mark: object) -> Any:
    """Compiled code is linked by name. Numba tells namesakes apart by a count that differs from
    process to process, so in cached code one closure of a factory could stand in for another.
    """
    function.__qualname__ = f"{function.__name__}.{mark}"
    return function


def compilable(function: Any, made: dict[Any, Any] | None = None) -> Any:
    """A user's `function` as a routine can call it, with the plain functions that it calls.

    `made` holds those that are under way, for functions that call themselves.
    """
    function = getattr(function, "py_func", function)
    made = {} if made is None else made
    if not isinstance(function, FunctionType) or _known_to_numba(function):
        return function
    if function not in made:
        scope = dict(function.__globals__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        twin = _renamed(twin, identity(function))
        made[function] = numba.njit(twin, error_model="numpy", forceinline=True)
        for name in scope.keys() & set(mentions(function.__code__).globals):
            scope[name] = compilable(scope[name], made)
        for cell, original in zip(cells, function.__closure__ or ()):
            cell.cell_contents = compilable(original.cell_contents, made)
    return made[function]


def _known_to_numba(function: FunctionType) -> bool:
    package = function.__module__.partition(".")[0] if function.__module__ else ""
    return package in ("numpy", "random", "numba") and is_installed(package)
