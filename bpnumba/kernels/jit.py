"""How kernels are compiled, and the few primitives that Numba lacks."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bpnumba.instructions import arity_of, index_of, token_of
from bpnumba.kernels.numba_private import WORD_BITS as WORD_BITS
from bpnumba.kernels.numba_private import above as above
from bpnumba.kernels.numba_private import compile_options, dispatcher, stand_in
from bpnumba.kernels.numba_private import copy as copy
from bpnumba.kernels.numba_private import floats_at as floats_at
from bpnumba.kernels.numba_private import fma as fma
from bpnumba.kernels.numba_private import lowest_bit as lowest_bit
from bpnumba.kernels.numba_private import popcount as popcount
from bpnumba.kernels.numba_private import prefetch as prefetch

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
    options = {
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"} if reorder else False,
        "forceinline": inline,
        "nogil": True,
    }
    return dispatcher(function, options | compile_options(allocates))


for _helper in (arity_of, index_of, token_of):
    stand_in(_helper, kernel(_helper, inline=True))


def by_class(kernels: dict[type, Any]) -> Any:
    """A function for kernels to call, which picks its code by the class of its first argument.

    The choice is made while compiling, so a run compiles nothing of another domain.
    """

    def generic(*arguments: Any) -> Any:
        return kernels[type(arguments[0])](*arguments)

    stand_in(generic, kernels)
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
