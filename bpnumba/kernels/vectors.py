"""Short vectors of floats or of words, for kernels. They have operators, as NumPy's arrays do.

The compiler vectorises a plain loop by itself, but guards it with checks and ends it one element at
a time. Over a few dozen elements that costs several times the work.

Each function here is written twice: as the machine code that a kernel gets, and in NumPy, which
says what it means and runs under NUMBA_DISABLE_JIT.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bpnumba.kernels.numba_private import address_in

WIDTH = 8
Vector = Any
# LLVM's instructions for floats and for words.
ARITHMETIC = {
    operator.add: ("fadd", "add"),
    operator.mul: ("fmul", "mul"),
    operator.sub: ("fsub", "sub"),
    operator.truediv: ("fdiv", None),
    operator.and_: (None, "and_"),
    operator.or_: (None, "or_"),
    operator.xor: (None, "xor"),
}
COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.gt: ">",
    operator.ge: ">=",
}


class _VectorType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"vector({element})")

    def holding(self, context: Any, builder: Any, kind: Any, value: Any) -> Any:
        """A `value` of some `kind` as a vector of this type. A number fills every place."""
        if kind == self:
            return value
        empty = context.get_value_type(self)(None)
        number = context.cast(builder, value, kind, self.element)
        first = builder.insert_element(empty, number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))

    @staticmethod
    def typer(operation: Any, _: Any) -> Any:
        """What an `operation` gives for a vector and another, or for a vector and a number."""

        def result(a: Any, b: Any) -> Any:
            if isinstance(a, _VectorType) and (a == b or isinstance(b, types.Number)):
                return _VectorType(types.boolean) if operation in COMPARISONS else a
            return None

        return result

    @staticmethod
    def emit(operation: Any, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """The code of that `operation`. It is a member so that the cache's key covers it."""
        kind = signature.args[0]
        a, b = (kind.holding(context, builder, *each) for each in zip(signature.args, values))
        is_float = kind.element == types.float64
        if operation in COMPARISONS:
            compare = builder.fcmp_ordered if is_float else builder.icmp_unsigned
            return compare(COMPARISONS[operation], a, b)
        for_floats, for_words = ARITHMETIC[operation]
        name: Any = for_floats if is_float else for_words
        return getattr(builder, name)(a, b)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


for _operation in (*ARITHMETIC, *COMPARISONS):
    type_callable(_operation)(partial(_VectorType.typer, _operation))
    lower_builtin(_operation, _VectorType, types.Any)(partial(_VectorType.emit, _operation))


def _compiled_as(definition: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda plain: plain if numba.config.DISABLE_JIT else intrinsic(definition)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """One of LLVM's own functions."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values)


def _spread(_: Any, number: Any) -> Any:
    kind = _VectorType(number)
    return kind(number), lambda context, builder, _, v: kind.holding(context, builder, number, *v)


@_compiled_as(_spread)
def spread(number: Any) -> Vector:
    """A vector with this `number` in every place."""
    return np.full(WIDTH, number)


def _load(_: Any, row: Any, start: Any) -> Any:
    kind = _VectorType(row.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, index = values
        address = address_in(context, builder, row, array, index, WIDTH)
        vector = context.get_value_type(kind)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=8, typ=vector)

    return kind(row, types.int64), emit


@_compiled_as(_load)
def load(row: np.ndarray, start: int) -> Vector:
    """The vector at some `start` of a contiguous `row`."""
    return row[start : start + WIDTH].copy()


def _store(_: Any, row: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, index, content = values
        address = address_in(context, builder, row, array, index, WIDTH)
        builder.store(content, builder.bitcast(address, content.type.as_pointer()), align=8)
        return context.get_dummy_value()

    return types.none(row, types.int64, _VectorType(row.dtype)), emit


@_compiled_as(_store)
def store(row: np.ndarray, start: int, vector: Vector) -> None:
    """Put a `vector` at some `start` of a contiguous `row`."""
    row[start : start + WIDTH] = vector


def _where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    return a(condition, a, a), lambda _, builder, __, values: builder.select(*values)


@_compiled_as(_where)
def where(condition: Vector, a: Vector, b: Vector) -> Vector:
    """`a` in the places where a `condition` holds, and `b` in the others."""
    return np.where(condition, a, b)


def _as_bits(_: Any, condition: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(*values, ir.IntType(WIDTH)), ir.IntType(64))

    return types.uint64(condition), emit


@_compiled_as(_as_bits)
def as_bits(condition: Vector) -> np.uint64:
    """A word with a bit for each place where a `condition` holds."""
    return np.uint64(sum(1 << int(place) for place in np.flatnonzero(condition)))


def _popcounts(_: Any, words: Any) -> Any:
    name = f"llvm.ctpop.v{WIDTH}i64"
    return words(words), lambda _, builder, __, v: _call(builder, name, v[0].type, *v)


@_compiled_as(_popcounts)
def popcounts(words: Vector) -> Vector:
    """The number of set bits in each of some `words`."""
    return np.bitwise_count(words).astype(np.uint64)


def _least(_: Any, floats: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        call = _call(builder, f"llvm.vector.reduce.fmin.v{WIDTH}f64", ir.DoubleType(), *values)
        call.fastmath.add("nnan")
        return call

    return types.float64(floats), emit


@_compiled_as(_least)
def least(floats: Vector) -> float:
    """The least of some `floats`, none of which is NaN."""
    return float(floats.min())


def padded(length: int) -> int:
    """Room for vectors over some `length`, and more: rows a power of two apart thrash the cache."""
    return (length + 2 * WIDTH - 1) // WIDTH * WIDTH
