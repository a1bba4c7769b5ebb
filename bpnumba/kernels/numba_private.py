"""All use of Numba's private interfaces: a safe cache, calls by address, machine instructions.

setup.cfg pins Numba's minor version for the sake of this file alone.
"""

import hashlib
import pickle
import sys
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, codegen, compiler, errors, registry, serialize
from numba.extending import intrinsic

from bpnumba.kernels import cache
from bpnumba.support.identity import identity

UNSUPPORTED = (errors.UnsupportedBytecodeError, NotImplementedError)  # beside NumbaError
WORD_BITS = 64


class _Cache(caching.NullCache):
    """Names the code of each kernel and signature by all that shapes it.

    Numba's own cache misses edits to callees, and has an index that rival processes can corrupt.
    """

    def __init__(self, compiled: Any) -> None:
        self.compiled = compiled

    def _name(self, signature: Any, generator: Any) -> str:
        function = self.compiled.py_func
        tools = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        arguments = [_described(kind) for kind in signature]
        key = (
            function.__module__,
            identity(self.compiled),
            arguments,
            tools,
            generator.magic_tuple(),
        )
        name = "".join(filter(str.isalnum, function.__name__))[:40]
        return f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        stored = cache.load(self._name(signature, context.codegen()))
        if stored is None:
            return None
        return compiler.CompileResult._rebuild(context, *pickle.loads(stored))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        cache.save(self._name(signature, compiled.codegen), serialize.dumps(compiled._reduce()))


def _described(kind: Any) -> Any:
    """A type with the names of its fields, which its own text leaves out."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    return identity(getattr(kind, "instance_class", None)), [_described(each) for each in kind]


class _PartLibrary(codegen.JITCodeLibrary):
    """Code that is only ever linked into a caller, which optimises it and makes machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _PartCompiler(compiler.Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _PartLibrary(target.codegen(), "part"), *others)
        self.state.flags.no_compile = True
        self.state.flags.no_cpython_wrapper = True


class _Part(registry.CPUDispatcher):
    """A kernel as other kernels call it.

    Numba would give it a wrapper for Python, optimise it, and make machine code that nothing runs,
    at every level of calls and for every literal argument. That is most of its compile time.
    """

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def compile(self, arguments: Any) -> Any:
        if arguments not in self.overloads:
            with self._compiling_counter:
                result = self._compiler.compile(arguments, None)._replace(entry_point=object())
            self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
            self.overloads[arguments] = result
        return self.overloads[arguments].entry_point


class _Choice(_Part):
    """One of several parts, by the class of the first argument."""

    parts: dict[type, _Part]

    def compile(self, arguments: Any) -> Any:
        chosen = self.parts[arguments[0].instance_class]
        chosen.compile(arguments)
        self.overloads[arguments] = chosen.overloads[arguments]
        return self.overloads[arguments].entry_point


class _Whole(registry.CPUDispatcher):
    """A kernel as Python calls it."""

    @property
    def _numba_type_(self) -> Any:
        return self._part._numba_type_


def compile_options(allocates: bool) -> dict[str, Any]:
    """The options of `numba.njit` that are not public, for code that `allocates` or does not."""
    return {"no_cfunc_wrapper": True, "_nrt": allocates}


def dispatcher(function: Any, options: dict[str, Any]) -> Any:
    """`numba.njit(function, **options)`, but quicker to compile, and safely cached."""
    options = options | {"nopython": True}
    compiled = _Whole(function, {}, options)
    compiled._part = _Part(function, {}, options, _PartCompiler)
    compiled._cache = _Cache(compiled)
    return compiled


def stand_in(function: Any, kernels: Any) -> None:
    """Where a kernel calls a plain `function`, let it call a kernel.

    `kernels` is one, or a dictionary of them by the class of the first argument.
    """
    if isinstance(kernels, dict):
        function._part = _Choice(next(iter(kernels.values())).py_func, {}, {"nopython": True})
        function._part.parts = {kind: each._part for kind, each in kernels.items()}
    else:
        function._part = kernels._part
    function._numba_type_ = function._part._numba_type_


def address_of(compiled: Any, arguments: tuple[Any, ...]) -> int:
    """Where the machine code of a function from `numba.njit` starts, for these argument types."""
    compiled.compile(arguments)
    result = compiled.overloads[arguments]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def caller(arguments: tuple[Any, ...] | None) -> Any:
    """For kernels: `call(address, values)` runs code that returns None.

    If the types of its `arguments` are given, no others compile.
    """
    names = [
        str(kind) for kind in arguments or ()
    ]  # the cache's key reads these, not Numba's objects

    @intrinsic
    def call(_: Any, address: Any, values: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, given: Any) -> Any:
            convention = context.call_conv
            pointer = convention.get_function_type(types.none, values).as_pointer()
            callee = builder.inttoptr(given[0], pointer)
            unpacked = cgutils.unpack_tuple(builder, given[1])
            status, _ = convention.call_function(builder, callee, types.none, values, unpacked)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return context.get_dummy_value()

        return (
            (types.none(address, values), emit) if names in ([], list(map(str, values))) else None
        )

    return call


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


@intrinsic
def above(_: Any, row: Any, bound: Any) -> Any:
    """Which of the first 64 floats of a `row` exceed a `bound`, as bits.

    LLVM finds this in no plain loop.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        lanes = ir.VectorType(ir.FloatType(), WORD_BITS)
        index = ir.IntType(32)
        start = context.make_array(row)(context, builder, values[0]).data
        loaded = builder.load(builder.bitcast(start, lanes.as_pointer()), align=4, typ=lanes)
        first = builder.insert_element(lanes(None), values[1], index(0))
        bounds = builder.shuffle_vector(first, first, ir.VectorType(index, WORD_BITS)(None))
        return builder.bitcast(builder.fcmp_ordered(">", loaded, bounds), ir.IntType(WORD_BITS))

    return types.int64(row, types.float32), emit


@intrinsic
def floats_at(_: Any, address: Any, count: Any) -> Any:
    """The array of a `count` of floats at an `address`, which the caller must keep alive."""
    row = types.float64[::1]

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array = context.make_array(row)(context, builder)
        size = context.get_constant(types.intp, np.dtype(float).itemsize)
        start = builder.inttoptr(values[0], array.data.type)
        layout = {"shape": [values[1]], "strides": [size], "itemsize": size}
        context.populate_array(array, data=start, meminfo=None, **layout)
        return array._getvalue()

    return row(types.intp, types.intp), emit


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring the memory at an `address` into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [start.type, *(hint.type for hint in hints)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
        builder.call(function, [start, *hints])
        return context.get_dummy_value()

    return types.none(types.intp), emit
