"""How kernels are compiled, and the few primitives that Numba lacks."""

import math
from functools import partial
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

from bpnumba.instructions import arity_of, index_of, token_of
from bpnumba.kernels import numba_private, uncompiled
from bpnumba.kernels.numba_private import WORD_BITS as WORD_BITS

# Each of these is documented in `numba_private`, and has a twin in `uncompiled`.
_backend: Any = uncompiled if numba.config.DISABLE_JIT else numba_private
address_of = _backend.address_of
caller = _backend.caller
above = _backend.above
copy = _backend.copy
floats_at = _backend.floats_at
fma = _backend.fma
lowest_bit = _backend.lowest_bit
popcount = _backend.popcount
prefetch = _backend.prefetch

CACHE_LINE = 64  # bytes
# Beside an unsigned word, a signed number would make floats.
ZERO = np.uint64(0)
ONE = np.uint64(1)
ONES = ~ZERO
wide: Any = np.int64  # for numbers read from narrow arrays, so that kernels keep one signature


def kernel(
    function: Any = None, *, allocates: bool = False, inline: bool = False, reorder: bool = False
) -> Any:
    """Compile a module-level function on its first call, and keep the code for later starts.

    Unless a kernel `allocates` (or returns) arrays it counts no references, which makes views and
    tuples of arrays free. `reorder` lets float sums vectorise; NaN and infinity keep their meaning.
    """
    if function is None:
        return partial(kernel, allocates=allocates, inline=inline, reorder=reorder)
    fastmath = {"reassoc", "contract"} if reorder else False
    return _backend.dispatcher(
        function, allocates, error_model="numpy", fastmath=fastmath, forceinline=inline, nogil=True
    )


def also_in_kernels(function: Any) -> Any:
    """Let kernels call a plain `function`, which Python may still call on arrays."""
    _backend.stand_in(function, kernel(function, inline=True))
    return function


for _helper in (arity_of, index_of, token_of):
    also_in_kernels(_helper)


def by_class(kernels: dict[type, Any]) -> Any:
    """A function for kernels to call, which picks its code by the class of its first argument.

    The choice is made while compiling, so a run compiles nothing of another domain.
    """

    def generic(*arguments: Any) -> Any:
        return kernels[type(arguments[0])](*arguments)

    _backend.stand_in(generic, kernels)
    return generic


def counters(*names: str) -> np.dtype:
    """A record of integers: how kernels share numbers that change."""
    return np.dtype([(name, np.int64) for name in names], align=True)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = float) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load or store straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
