"""Routines: code that kernels call by its address, as `call(address, arguments)`.

Instructions and search drivers are routines. So each compiles once and alone, and no kernel that
calls them is compiled again for a new one. What Numba cannot compile is called in Python.
"""

import logging
import random
import re
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError

from bpnumba.errors import InputError
from bpnumba.kernels import second_core
from bpnumba.kernels.jit import address_of, caller, kernel
from bpnumba.kernels.numba_private import UNSUPPORTED
from bpnumba.support.identity import globals_of, identity, is_installed

log = logging.getLogger("bpnumba")
Function = Callable[..., Any]
CAUSE_LENGTH = 120  # characters of Numba's complaint

call = caller(None)


class _Routine(NamedTuple):
    address: int
    held: Any  # its code, which must live for as long as it may be called


_routines: dict[Any, _Routine] = {}
_python_routines: dict[Any, _Routine] = {}
_own_addresses: dict[Any, int] = {}


def address(routine: Function, types: tuple[Any, ...], allocates: bool = False) -> int:
    """Compile a `routine`, which may be a closure, for arguments of these Numba `types`.

    `allocates` is as for a `kernel`.
    """
    digest = identity(routine)
    if (digest, types) not in _routines:
        compiled = kernel(routine, allocates=allocates)
        _routines[digest, types] = _Routine(address_of(compiled, types), compiled)
    return _routines[digest, types].address


def addresses(address_for: Callable[[Any], int], items: Sequence[Any]) -> list[int]:
    """The `address_for` each of the `items`.

    They are taken in a random order, so that processes which start together share the compilation.
    """

    def find() -> dict[int, int]:
        order = random.SystemRandom().sample(range(len(items)), len(items))
        return {place: address_for(items[place]) for place in order}

    with second_core.offered(find):
        found = find()
    return [found[place] for place in range(len(items))]


def address_around(
    what: str,
    function: Any,
    wrap: Callable[[Any], Function],
    types: tuple[Any, ...],
    result: Any,
    in_python: Function,
) -> int:
    """The address of a routine around a user's `function`, which messages call `what`.

    `wrap` makes the routine, for these `types`, from something that it can call. Where Numba cannot
    compile the function, that calls `in_python`, which must return the type `result`.
    """
    # A call to Python follows the function as it changes, so it is made once for each object.
    names = tuple(kind.name for kind in types)  # which hash far sooner than nested types
    itself = id(function), what, names
    if itself in _python_routines:
        return _python_routines[itself].address
    key = identity(function), what, names
    try:
        if key not in _own_addresses:
            _own_addresses[key] = address(wrap(compilable(function)), types, allocates=True)
        return _own_addresses[key]
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except (NumbaError, *UNSUPPORTED) as error:
        note = "Numba cannot compile %s (%s), so it is called in Python, which is far slower"
        log.warning(note, what, _cause(error))
    routine = wrap(_stub(what, in_python, result))
    compiled = numba.njit(routine, error_model="numpy")
    _python_routines[itself] = _Routine(address_of(compiled, types), (compiled, function))
    return _python_routines[itself].address


def _stub(what: str, function: Function, result: Any) -> Any:
    def guarded(arguments: tuple[Any, ...]) -> Any:
        try:
            with np.errstate(all="ignore"):
                return function(*arguments)
        except Exception as error:  # the user's own code
            raise InputError(f"{what} fails: {type(error).__name__}: {error}") from error

    def stub(*arguments: Any) -> Any:
        with numba.objmode(value=result):
            value = guarded(arguments)
        return value

    return numba.njit(stub)


def _cause(error: Exception) -> str:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()
    telling = (line for line in lines if line and not line.startswith(("Failed in", "-")))
    return next(telling, "")[:CAUSE_LENGTH]


def compilable(function: Any, made: dict[Any, Any] | None = None) -> Any:
    """A user's `function` as a routine can call it, with the plain functions that it calls.

    `made` holds those that are under way, for functions that call themselves.
    """
    function = getattr(function, "py_func", function)
    made = {} if made is None else made
    if not isinstance(function, FunctionType) or _known_to_numba(function):
        return function
    if function not in made:
        # Loading cached code imports its module by name, which must not run a user's script.
        scope = function.__globals__ | {"__name__": __name__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        twin = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
        made[function] = kernel(twin, allocates=True)
        for name, value in globals_of(function).items():
            scope[name] = compilable(value, made)
        for cell, original in zip(cells, function.__closure__ or ()):
            cell.cell_contents = compilable(original.cell_contents, made)
    return made[function]


def _known_to_numba(function: FunctionType) -> bool:
    package = (function.__module__ or "").partition(".")[0]
    return package in ("numpy", "random", "numba") and is_installed(package)


def seed_own_code(seed: int) -> None:
    """Give a `seed` to the generators that users' functions draw from, compiled or not."""
    word = int(np.random.SeedSequence(seed).generate_state(1)[0])
    _seed_generators(word)
    _seed_generators.py_func(word)


@kernel
def _seed_generators(word: int) -> None:
    np.random.seed(word)
    random.seed(word)
