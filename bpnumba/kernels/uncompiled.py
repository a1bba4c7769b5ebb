"""What `numba_private` offers, in plain Python, for a debugger: `NUMBA_DISABLE_JIT=1` selects it.

A kernel sees its arguments as compiled code does. Narrow integers widen when they are read and wrap
when they are stored, a result wraps at 64 bits, a record's fields are attributes, and no arithmetic
on floats raises an error.
"""

import ctypes
import math
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, update_wrapper
from typing import Any

import numpy as np

from bpnumba.kernels.numba_private import WORD_BITS

_inside = ContextVar("inside a kernel", default=False)
_routines: list[Any] = [None]  # by address; 0 stands for no routine


class _Array(np.ndarray):
    def __getitem__(self, index: Any) -> Any:
        return _entering(super().__getitem__(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, _stored(value, self.dtype))


class _Record:
    def __init__(self, fields: np.void) -> None:
        vars(self)["_fields"] = fields

    def __getattr__(self, name: str) -> Any:
        return _entering(self._fields[name])

    def __setattr__(self, name: str, value: Any) -> None:
        self._fields[name] = _stored(value, self._fields.dtype[name])

    __getitem__ = __getattr__
    __setitem__ = __setattr__


def _stored(value: Any, dtype: np.dtype) -> Any:
    if isinstance(value, int | np.integer) and dtype.kind in "iu":
        return np.uint64(int(value) % 2**WORD_BITS).astype(dtype)
    return _leaving(value)


def _wrapped(result: Any) -> Any:
    return ctypes.c_int64(result).value if type(result) is int else result


def _each(convert: Callable[[Any], Any], values: Any) -> Any:
    return getattr(values, "_make", tuple)(map(convert, values))


def _entering(value: Any) -> Any:
    if isinstance(value, np.integer) and not isinstance(value, np.uint64):
        return int(value)
    if isinstance(value, float):
        return np.float64(value)
    if isinstance(value, np.ndarray):
        return value.view(_Array)
    if isinstance(value, np.void):
        return _Record(value)
    return _each(_entering, value) if isinstance(value, tuple) else value


def _leaving(value: Any) -> Any:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    if isinstance(value, _Array):
        return np.asarray(value)
    if isinstance(value, _Record):
        return value._fields
    return _each(_leaving, value) if isinstance(value, tuple) else value


def _lenient(name: str, *arguments: float) -> np.float64:
    try:
        return np.float64(_STRICT_MATH[name](*arguments))
    except ValueError, OverflowError:
        return getattr(np, name)(*arguments)


_FALLIBLE = ("sin", "cos", "tan", "asin", "acos", "exp", "log", "log1p", "log2", "sqrt", "pow")
_STRICT_MATH = {name: getattr(math, name) for name in _FALLIBLE}
_LENIENT_MATH = {name: partial(_lenient, name) for name in _FALLIBLE}


class _Kernel:
    def __init__(self, function: Any) -> None:
        update_wrapper(self, function)
        self.py_func = function

    def __call__(self, *arguments: Any) -> Any:
        if _inside.get():
            return _wrapped(self.py_func(*arguments))
        outside = _inside.set(True)
        vars(math).update(_LENIENT_MATH)
        try:
            with np.errstate(all="ignore"):
                return _leaving(self.py_func(*_entering(arguments)))
        finally:
            vars(math).update(_STRICT_MATH)
            _inside.reset(outside)


def dispatcher(function: Any, *_: Any, **__: Any) -> Any:
    """A `function` as a kernel."""
    return _Kernel(function)


def stand_in(*_: Any) -> None:
    """Kernels call plain functions as they are."""


def address_of(routine: Any, _: tuple[Any, ...]) -> int:
    """A number by which to call a `routine`."""
    _routines.append(routine)
    return len(_routines) - 1


def caller(_: tuple[Any, ...] | None) -> Any:
    """`call(address, values)`."""
    return lambda address, values: _routines[address](*values)


def popcount(word: Any) -> int:
    """The number of set bits in a `word`."""
    return (int(word) % 2**WORD_BITS).bit_count()


def lowest_bit(word: Any) -> int:
    """The position of a `word`'s lowest set bit."""
    return popcount((int(word) & -int(word)) - 1)


def fma(a: float, b: float, c: float) -> np.float64:
    """`a` * `b` + `c`, rounded once."""
    if not math.isfinite(a * b + c):
        return np.float64(a * b + c)
    (p, q), (r, s), (t, u) = (float(each).as_integer_ratio() for each in (a, b, c))
    return np.float64((p * r * u + t * q * s) / (q * s * u))


def copy(to: np.ndarray, source: np.ndarray) -> None:
    """Copy as much of `source` as fits into `to`."""
    count = min(to.size, source.size)
    to.flat[:count] = source.flat[:count]


def above(row: np.ndarray, bound: float) -> int:
    """Which of the first 64 floats of a `row` exceed a `bound`, as bits."""
    flags = np.asarray(row[:WORD_BITS]) > np.float32(bound)
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little", signed=True)


def floats_at(address: int, count: int) -> np.ndarray:
    """The array of a `count` of floats at an `address`."""
    return np.ctypeslib.as_array((ctypes.c_double * count).from_address(int(address)))


def prefetch(_: int) -> None:
    """A hint to the processor, which changes no result."""
