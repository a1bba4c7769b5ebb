"""How kernels are compiled and cached, and the few primitives that Numba lacks."""

import hashlib
import math
import os
import pickle
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, cgutils, compiler, serialize, types
from numba.extending import intrinsic, overload
from numpy.typing import DTypeLike
from platformdirs import user_cache_path

from .files import write_atomically

CACHE_LINE = 64  # bytes
ZERO, ONE, ONES = np.uint64(0), np.uint64(1), ~np.uint64(0)  # a signed one would make floats
wide: Any = np.int64  # for numbers read from narrow arrays, so that kernels keep one signature
PACKAGE = Path(__file__).parent
CACHE = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path()) / "bpnumba"


@cache
def _sources(module: str) -> frozenset[bytes]:
    """The text of a module and of all that it imports: its kernels can depend on nothing else."""
    text = (PACKAGE / f"{module}.py").read_bytes()
    imported = b" ".join(re.findall(rb"^from \.(?: import )?(\w+(?:, \w+)*)", text, re.MULTILINE))
    modules = [name.decode() for name in re.findall(rb"\w+", imported)]
    return frozenset([text]).union(
        *(_sources(name) for name in modules if (PACKAGE / f"{name}.py").exists())
    )


class _Cache(caching.NullCache):
    """One checksummed file for each kernel and signature, named by all that shapes its code.

    Numba's own cache misses edits to callees, and has an index that rival processes can corrupt.
    With no index, and files that appear atomically, this one needs no lock.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        module = function.__module__.rpartition(".")[2]
        self.name = f"{module}.{function.__qualname__}"
        self.sources = sorted(_sources(module))

    def _path(self, signature: Any, codegen: Any) -> Path:
        tools = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        key = repr((signature, tools, codegen.magic_tuple())).encode()
        return CACHE / f"{self.name}-{hashlib.sha256(b''.join([key, *self.sources])).hexdigest()}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = zlib.decompress(self._path(signature, context.codegen()).read_bytes())
        except (OSError, zlib.error):
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        with suppress(OSError):  # with nowhere to write, the next start merely compiles again
            CACHE.mkdir(parents=True, exist_ok=True, mode=0o700)
            stored = zlib.compress(serialize.dumps(compiled._reduce()), 1)
            write_atomically(self._path(signature, compiled.codegen), stored)


def kernel(
    function: Any = None, *, allocates: bool = False, inline: bool = False, reorder: bool = False
) -> Any:
    """Compile a module-level function on its first call, and keep the code for later starts.

    Unless a kernel `allocates` (or returns) arrays it counts no references, which makes views and
    tuples of arrays free. `reorder` lets float sums vectorise; NaN and infinity keep their meaning.
    """
    if function is None:
        return partial(kernel, allocates=allocates, inline=inline, reorder=reorder)
    compiled = numba.njit(
        function,
        error_model="numpy",
        fastmath={"reassoc", "contract"} if reorder else False,
        forceinline=inline,
        no_cfunc_wrapper=True,
        nogil=True,
        _nrt=allocates,
    )
    compiled._cache = _Cache(function)
    return compiled


def _renamed(closure: Callable[..., Any], *marks: object) -> Callable[..., Any]:
    """Compiled code is linked by name. Numba tells namesakes apart by a count that differs from
    process to process, so in cached code one closure of a factory could stand in for another.
    """
    closure.__qualname__ += "".join(f".{mark}" for mark in marks)
    return closure


def by_class(kernels: dict[type, Any]) -> Any:
    """A function for kernels to call, which picks its code by the class of its first argument.

    The choice is made while compiling, so a run compiles nothing of another domain.
    """

    def generic(*arguments: Any) -> Any:
        return kernels[type(arguments[0])](*arguments)

    @overload(generic, strict=False, jit_options={"forceinline": True, "_nrt": False})
    def _(*arguments: Any) -> Any:
        chosen = kernels[arguments[0].instance_class]
        return _renamed(lambda *arguments: chosen(*arguments), chosen.__module__, chosen.__name__)

    return generic


def switch(functions: Sequence[Callable[..., None]]) -> Any:
    """A jump table for kernels: `switch(functions)(i, arguments)` is `functions[i](*arguments)`."""
    functions = [_renamed(function, case) for case, function in enumerate(functions)]

    @intrinsic
    def jump(_: Any, index: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            done = builder.append_basic_block()
            table = builder.switch(values[0], done)
            for case, function in enumerate(functions):
                block = builder.append_basic_block()
                table.add_case(values[0].type(case), block)
                builder.position_at_end(block)
                unpacked = [builder.extract_value(values[1], i) for i in range(len(arguments))]
                context.compile_internal(builder, function, types.none(*arguments), unpacked)
                builder.branch(done)
            builder.position_at_end(done)
            return context.get_dummy_value()

        return types.none(index, arguments), emit

    return jump


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word, as a signed integer."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of a 64-bit word's lowest set bit; 64 if it has none."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(
        *values, cgutils.false_bit
    )


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    real = types.float64
    return real(real, real, real), lambda _, builder, __, values: builder.fma(*values)


@intrinsic
def copy(_: Any, to: Any, source: Any) -> Any:
    """Copy as much of one contiguous array as fits into another, as memmove does.

    Slice assignment would cost checks, and seconds of compile time.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        a, b = (context.make_array(t)(context, builder, v) for t, v in zip((to, source), values))
        count = builder.select(builder.icmp_signed("<", a.nitems, b.nitems), a.nitems, b.nitems)
        cgutils.raw_memmove(builder, a.data, b.data, count, b.itemsize)
        return context.get_dummy_value()

    if to.dtype == source.dtype and to.layout == source.layout == "C":
        return types.none(to, source), emit
    return None


def counters(*names: str) -> np.dtype:
    """A record of integers: how kernels share numbers that change."""
    return np.dtype([(name, np.int64) for name in names], align=True)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = float) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load or store straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
