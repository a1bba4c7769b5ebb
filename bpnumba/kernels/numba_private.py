"""All use of Numba's private interfaces: quick compiles, a safe cache, machine instructions.

Numba gives every function wrappers, an optimisation and machine code of its own, at every level of
calls. Here a function is compiled only to a *part*, which is LLVM code. A kernel that Python calls,
or a routine, is a *whole*: its parts, linked and then optimised once. Both kinds are cached.

setup.cfg pins Numba's minor version for the sake of this file alone.
"""

import gc
import hashlib
import itertools
import pickle
import secrets
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, compiler, errors, lowering, registry, serialize
from numba.core.bytecode import FunctionIdentity
from numba.core.compiler_machinery import register_pass
from numba.core.dispatcher import _FunctionCompiler
from numba.core.ir import Assign
from numba.core.runtime import rtsys
from numba.core.target_extension import CPU, jit_registry
from numba.core.typed_passes import NativeLowering
from numba.extending import intrinsic

from bpnumba.kernels import cache, second_core
from bpnumba.support.identity import globals_of, identity

UNSUPPORTED = (errors.UnsupportedBytecodeError, NotImplementedError)  # beside NumbaError
WORD_BITS = 64
_OWN_SOURCE = hashlib.sha256(Path(__file__).read_bytes()).digest()


def _cache_name(kernel: Any, arguments: Any, stage: str) -> str:
    """Names a kernel's code at a `stage`, part or whole, by all that shapes it."""
    function = kernel.py_func
    tools = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK, _OWN_SOURCE)
    key = (
        stage,
        function.__module__,
        identity(kernel),
        [_described(kind) for kind in arguments],
        tools,
        kernel.targetctx.codegen().magic_tuple(),
    )
    name = "".join(filter(str.isalnum, function.__name__))[:40]
    return f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()}"


def _described(kind: Any) -> Any:
    """A type with the names of its fields, which its own text leaves out."""
    if not isinstance(kind, types.BaseTuple):
        return str(kind)
    return identity(getattr(kind, "instance_class", None)), [_described(each) for each in kind]


class _PartLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeLibrary(codegen.JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # the wrapper can wait for the last step


class _Lower(lowering.Lower):
    """Keeps arguments and the like in registers, where no references are counted.

    Numba would give each a place on the stack, and copy and clear whole tuples of arrays at each
    use, only for LLVM to undo it.
    """

    def _find_singly_assigned_variable(self) -> None:
        super()._find_singly_assigned_variable()
        if self.context.enable_nrt or self.func_ir.func_id.is_generator:
            return
        names = {
            label: [each.target.name for each in block.find_insts(Assign)]
            for label, block in self.blocks.items()
        }
        counts = Counter(itertools.chain(*names.values()))
        self._singly_assigned_vars |= {name for name in names[min(names)] if counts[name] == 1}

    def delvar(self, name: str) -> None:
        if self.context.enable_nrt:
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    lowering_class = _Lower


class _PartCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        steps = pipeline.passes
        steps[:] = [(_Lowering if step is NativeLowering else step, text) for step, text in steps]
        return [pipeline]

    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _PartLibrary(target.codegen(), "part"), *others)
        self.state.flags.no_compile = True
        self.state.flags.no_cpython_wrapper = True
        self.state.flags.no_cfunc_wrapper = True


class _Part(registry.CPUDispatcher):
    """A function as kernels call it: ours, a user's, or Numba's version of one such as `max`."""

    def __init__(self, function: Any, **options: Any) -> None:
        typed = options.pop("locals", {})  # these two are for `numba.jit`, and not for the compiler
        options.pop("cache", None)
        super().__init__(function, typed, options | {"nopython": True}, _PartCompiler)

    def compile(self, arguments: Any) -> Any:
        if arguments not in self.overloads:
            result = self._made(arguments)._replace(entry_point=object())
            self.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
            self.overloads[arguments] = result
        return self.overloads[arguments].entry_point

    def _made(self, arguments: Any) -> Any:
        try:
            with self._compiling_counter:
                result = self._compiler.compile(arguments, None)
        except errors.ForceLiteralArg as request:  # as Numba's dispatchers pass it on
            fold = self.fold_argument_types
            raise request.bind_fold_arguments(lambda *call: fold(*call)[1]) from None
        result.library._ensure_finalized()
        return result._replace(type_annotation=None, metadata=None)


_put_off: set[str] = set()  # the names of parts that another process had begun
_kernel_functions: WeakSet[Any] = WeakSet()


class _KernelPart(_Part):
    """A part whose arguments are never literals, and which processes share through the cache.

    If another process has begun it, it is put off once. Type inference takes that for a failure,
    goes on to the caller's other parts, and comes back. So cores share the work, and none waits.
    """

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def _made(self, arguments: Any) -> Any:
        function = self.py_func
        _kernel_functions.add(function)
        if not hasattr(sys.modules.get(function.__module__), function.__qualname__):
            return self._compiled(arguments, secrets.token_hex())  # only its whole is worth keeping
        name = _cache_name(self, arguments, "part")
        if stored := cache.load(name):
            return self._restored(*pickle.loads(stored))
        callers = self.typingctx.callstack
        comes_back = callers and callers[0].func_id.func in _kernel_functions
        if not cache.begin(name) and comes_back and name not in _put_off:
            _put_off.add(name)
            callers._fail_cache.clear()  # or the failure would be final
            raise errors.TypingError("another process is compiling this")
        part = self._compiled(arguments, name)
        part.library._finalize_dynamic_globals()
        if not part.library.has_dynamic_globals:
            part.fndesc.typemap = None
            part.fndesc.calltypes = None
            fields = {
                "fndesc": part.fndesc,
                "signature": part.signature,
                "environment": part.environment,
                "referenced_envs": part._find_referenced_environments(),
            }
            cache.save(name, serialize.dumps((part.library._final_module.as_bitcode(), fields)))
        return part

    def _compiled(self, arguments: Any, name: str) -> Any:
        while True:
            before = len(_put_off)
            try:
                with _symbols_after(name):
                    return super()._made(arguments)
            except errors.TypingError:
                if len(_put_off) == before:
                    raise
                self._compiler._failed_cache.clear()

    def _restored(self, code: bytes, fields: dict[str, Any]) -> Any:
        library = _PartLibrary(self.targetctx.codegen(), "part")
        library._final_module = binding.parse_bitcode(code)
        library._finalized = True
        return compiler.compile_result(library=library, target_context=self.targetctx, **fields)


@contextmanager
def _symbols_after(name: str) -> Iterator[None]:
    """Code is linked by symbols. Numba tells namesakes apart by a count, which differs from process
    to process. So give the next function a number from its `name`, and later ones random numbers.
    """
    counted = FunctionIdentity._unique_ids
    own = int(name[-16:], 16)
    FunctionIdentity._unique_ids = itertools.chain([own], itertools.count(secrets.randbits(64)))
    try:
        yield
    finally:
        FunctionIdentity._unique_ids = counted


class _Choice(_KernelPart):
    """One of several parts, by the class of the first argument."""

    parts: dict[type, _Part]

    def _made(self, arguments: Any) -> Any:
        chosen = self.parts[arguments[0].instance_class]
        chosen.compile(arguments)
        return chosen.overloads[arguments]


@contextmanager
def _in_parts() -> Iterator[None]:
    """Make parts of Numba's own functions too. Collecting garbage would add a sixth."""
    jit = jit_registry[CPU]
    collects = gc.isenabled()
    jit_registry.update({CPU: lambda **options: partial(_Part, **options)})
    gc.disable()
    try:
        yield
    finally:
        jit_registry.update({CPU: jit})
        if collects:
            gc.enable()


class _Linker(_FunctionCompiler):
    """Makes a whole of a part, or finds it in the cache.

    Numba's own cache misses edits to callees, and has an index that rivals can corrupt.
    """

    part: _Part
    for_python = True

    def _compile_core(self, arguments: Any, _: Any) -> Any:
        name = _cache_name(self.part, arguments, "whole")
        if whole := self._stored(name):
            return whole
        cache.announce()
        self.part.targetctx.refresh()
        with _in_parts():
            self._compile_part(arguments)
            with cache.turn(name):  # this work cannot be shared, and twice is no sooner
                return self._stored(name) or self._linked(self.part.overloads[arguments], name)

    def _stored(self, name: str) -> Any:
        if not (stored := cache.load(name)):
            return None
        # Machine code needs only these symbols. A `refresh` would add a third to a short command.
        context = self.part.targetctx
        rtsys.initialize(context)
        import_module("numba.cpython.hashing")
        fields, constants = pickle.loads(stored)
        whole = compiler.CompileResult._rebuild(context, *fields)
        # If the part is known here, Numba reuses its environment, which lacks the wrapper's dtypes.
        whole.environment.consts[:] = constants
        return whole

    def _compile_part(self, arguments: Any) -> None:
        can_share = any(isinstance(each, _Whole) for each in globals_of(self.py_func).values())
        work = partial(self.part.compile, arguments)
        with second_core.offered(work) if can_share else nullcontext():
            second_core.engage()
            work()

    def _linked(self, part: Any, name: str) -> Any:
        context = self.part.targetctx.subtarget(
            enable_nrt=self.targetoptions["_nrt"], environment=part.environment, fndesc=part.fndesc
        )
        library = _WholeLibrary(context.codegen(), part.fndesc.qualname)
        library.enable_object_caching()
        library._final_module.link_in(part.library._final_module, preserve=True)
        library.add_linking_library(rtsys.library)
        about = (library, part.fndesc, part.environment)
        if self.for_python:
            with context.push_code_library(library):
                context.create_cpython_wrapper(*about, None, release_gil=True)
        entry = context.get_executable(*about)
        whole = part._replace(library=library, entry_point=entry, metadata={}, objectmode=False)
        for environment in whole._find_referenced_environments():
            library.codegen.set_env(environment.env_name, environment)
        if not library.has_dynamic_globals:  # addresses that hold in this process only
            cache.save(name, serialize.dumps((whole._reduce(), whole.environment.consts)))
        return whole


class _Whole(registry.CPUDispatcher):
    """A kernel as Python calls it."""

    @property
    def _numba_type_(self) -> Any:
        return self._part._numba_type_


def dispatcher(function: Any, allocates: bool, **options: Any) -> Any:
    """`numba.njit(function, **options)`, but quicker to compile, and safely cached.

    Unless it `allocates`, it counts no references.
    """
    options = options | {"nopython": True, "_nrt": allocates}
    whole = _Whole(function, {}, options)
    whole._part = _KernelPart(function, **options)
    whole._compiler = _Linker(function, whole.targetdescr, options, {}, None)
    whole._compiler.part = whole._part
    return whole


def stand_in(function: Any, kernels: Any) -> None:
    """Where a kernel calls a plain `function`, let it call a kernel.

    `kernels` is one, or a dictionary of them by the class of the first argument.
    """
    if isinstance(kernels, dict):
        function._part = _Choice(next(iter(kernels.values())).py_func)
        function._part.parts = {kind: each._part for kind, each in kernels.items()}
    else:
        function._part = kernels._part
    function._numba_type_ = function._part._numba_type_


def address_of(compiled: Any, arguments: tuple[Any, ...]) -> int:
    """Where the machine code of a routine starts, for these argument types."""
    compiled._compiler.for_python = False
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


def address_in(context: Any, builder: Any, kind: Any, row: Any, start: Any, length: int) -> Any:
    """For an intrinsic's `context` and `builder`: where some `start` lies in a `row` of a `kind`.

    Under NUMBA_BOUNDSCHECK, the row must hold this `length` from there.
    """
    array = context.make_array(kind)(context, builder, row)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(length - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [start])
