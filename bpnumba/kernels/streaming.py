"""A model's results on a user's many rows, at close to the speed of reading them.

Rows pass in small blocks, so that values between instructions stay in the first cache, and memory
is read while the processor computes. Contiguous columns are read where they lie, and results are
written where they belong. A row on which a value is not finite, or a protection acts, is odd: the
model itself settles it.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bpnumba.inputs import Input, read_inputs
from bpnumba.instructions import ARITHMETIC, MAX_ARITY, Instruction
from bpnumba.kernels.arithmetic import Arithmetic, Row, arithmetic_machine, calculate
from bpnumba.kernels.jit import aligned, floats_at, kernel
from bpnumba.kernels.pairs import INNER, OUTER, Pair, pair_routines
from bpnumba.kernels.routines import call
from bpnumba.model import Model
from bpnumba.support.cells import as_array

# Rows of a block. The processor looks less far ahead in each array where there are many.
BLOCK = 128
LONG_BLOCK = 256
FEW_ARRAYS = 3
FLOAT_BYTES = 8
MOST_FACTORS = 6  # of a power that is multiplied out; each adds its rounding

# What may be demanded of some values. Each includes the first.
FINITE = 1
NOT_ZERO = 2
NOT_NEGATIVE = 4
# Like those of pairs, the results of these are not finite if their argument is not.
CONTAGIOUS = {"sqrt", "log", "sin", "cos", "abs"}

# The values of an input, a constant or a step are a slot. Its number is unsigned, as Numba then
# spends no time on counting from the end.
SLOT = np.uint64
FLAG = 0  # the slot in which pairs say that a result is not finite
STEP = np.dtype([("pair", int), ("token", int), *((name, SLOT) for name in ("out", *"abc"))])
CHECK = np.dtype([("slot", SLOT), ("demands", int), ("needs_flag", int)])
ARRAY = np.dtype([("slot", SLOT), ("address", int), ("stride", int)])  # an input or a result


class _Inner(NamedTuple):
    """An instruction that waits for the outer one of its pair."""

    name: str
    a: int
    b: int


class _Plan:
    """All of a model's programs as one list of steps."""

    def __init__(self, model: Model) -> None:
        self.numbers = [0.0]  # that each slot starts with
        self.constants: dict[str, int] = {}
        self._steps: list[tuple[int, ...]] = []
        self._demands: dict[int, int] = {}
        self.inputs = {i: self._slot() for i in model.used}
        variables = dict(self.inputs)
        for i, program in enumerate(model.programs, len(model.inputs)):
            value = program.fold(variables.__getitem__, self._constant, self._instruction)
            variables[i] = self._checked(value, FINITE)
        self.results: list[int] = []
        for slot in (variables[i] for i in model.results):
            if slot in (*self.inputs.values(), *self.constants.values(), *self.results):
                slot = self._checked(self._inner(slot), FINITE)
            self.results.append(slot)
        self.steps = np.array(self._steps, STEP)
        paired = self.steps["out"][self.steps["pair"] != 0]
        checks = [(slot, d, d == FINITE and slot in paired) for slot, d in self._demands.items()]
        self.checks = np.array(checks, CHECK)

    def _slot(self, number: float = np.nan) -> int:
        self.numbers.append(number)
        return len(self.numbers) - 1

    def _constant(self, number: float) -> Any:
        if repr(number) not in self.constants:  # which tells -0.0 from 0.0
            self.constants[repr(number)] = self._slot(number)
        return self.constants[repr(number)]

    def _step(self, pair: int, token: int, a: int, b: int, c: int) -> int:
        out = self._slot()
        self._steps.append((pair, token, out, a, b, c))
        return out

    def _inner(self, value: int | _Inner) -> _Inner:
        return value if isinstance(value, _Inner) else _Inner("*", value, self._constant(1.0))

    def _pair(self, outer: str, first: int | _Inner, second: int | _Inner) -> int:
        swapped = not isinstance(first, _Inner)
        inner = self._inner(second if swapped else first)
        other = self._stored(first if swapped else second)
        routine = pair_routines()[Pair(inner.name, outer, swapped)]
        return self._step(routine, 0, inner.a, inner.b, other)

    def _stored(self, value: int | _Inner) -> int:
        return self._pair("*", value, self._constant(1.0)) if isinstance(value, _Inner) else value

    def _checked(self, value: int | _Inner, demands: int) -> int:
        slot = self._stored(value)
        if not _meets.py_func(self.numbers[slot], demands):
            self._demands[slot] = self._demands.get(slot, 0) | demands
        return slot

    def _arithmetic(self, name: str, first: int | _Inner, second: int | _Inner) -> int | _Inner:
        if name in INNER and isinstance(first, int) and isinstance(second, int):
            return _Inner(name, first, second)
        return self._pair(name, first, second)

    def _power(self, base: int, exponent: float) -> int | _Inner:
        """For a multiple of a half, products and a root are far quicker than a logarithm."""
        if exponent < 0:
            return self._pair("%", self._constant(1.0), self._power(base, -exponent))
        if exponent == 0.5:
            return self._routine(ARITHMETIC.by_name["sqrt"], [base])
        if exponent == 1:
            return base
        return self._arithmetic("*", self._power(base, exponent - 1), base)

    def _instruction(self, instruction: Instruction, arguments: list[Any]) -> int | _Inner:
        name = None if instruction.own else instruction.name
        if name in OUTER:
            return self._arithmetic(instruction.name, *arguments)
        if name == "neg":
            return self._arithmetic("*", arguments[0], self._constant(-1.0))
        slots = [self._stored(each) for each in arguments]
        if name == "square":
            return self._power(slots[0], 2)
        if name == "pow" and 2 * abs(self.numbers[slots[1]]) in range(1, 2 * MOST_FACTORS + 1):
            return self._power(slots[0], self.numbers[slots[1]])
        return self._routine(instruction, slots)

    def _routine(self, instruction: Instruction, slots: list[int]) -> int:
        if instruction.own or instruction.name not in CONTAGIOUS:
            for slot in slots:
                self._checked(slot, FINITE)
        if instruction.guard:
            self._checked(slots[instruction.guard.argument], NOT_ZERO)
        if instruction.takes_magnitude:
            self._checked(slots[0], NOT_NEGATIVE)
        unused = slots[:1] * (MAX_ARITY - len(slots))
        return self._step(0, instruction.token, *slots, *unused)


_plan = lru_cache(maxsize=16)(_Plan)


def streamed_results(model: Model, table: Mapping[str, Any], rows: int) -> np.ndarray:
    """As `results_of` gives them, for an arithmetic `model` on a `table` of so many `rows`."""
    entries = {i: model.inputs[i] for i in model.used}
    inputs = {i: _unread(entry, table) for i, entry in entries.items()}
    others = [i for i, column in inputs.items() if column is None]
    if others:
        inputs.update(zip(others, read_inputs([entries[i] for i in others], table)))
    results, odd = _run(model, inputs, rows)
    if not len(odd):
        return results
    few = {i: column[odd] for i, column in inputs.items()}
    for i, column in few.items():
        if np.isinf(column).any():
            entries[i].read(table)  # which refuses it by its row
        if entries[i].fill is not None:
            column[np.isnan(column)] = entries[i].fill
    results[:, odd] = model.warned_results(few, odd)
    return results


def _unread(entry: Input, table: Mapping[str, Any]) -> Any:
    """An input's column if it holds plain numbers, whose checks can wait; or else None."""
    if entry.is_test or entry.since:
        return None
    column = as_array(table[entry.column])
    return np.require(column, float, "A") if column.dtype.kind in "fiub" else None


def _run(model: Model, inputs: Mapping[int, np.ndarray], rows: int) -> tuple[np.ndarray, ...]:
    """The results [result, row], and the odd rows, on which they mean nothing."""
    plan = _plan(model)
    results = np.empty((len(plan.results), rows))
    columns = [*((slot, inputs[i]) for i, slot in plan.inputs.items()), *zip(plan.results, results)]
    assert all(column.shape == (rows,) for _, column in columns)
    arrays = np.array([(slot, c.ctypes.data, c.strides[0]) for slot, c in columns], ARRAY)
    block = LONG_BLOCK if len(arrays) <= FEW_ARRAYS else BLOCK
    blocks = aligned((len(plan.numbers), block))
    blocks.T[:] = plan.numbers
    places = blocks.ctypes.data + blocks.strides[0] * np.arange(len(blocks))
    odd = np.zeros(rows, bool)
    machine = arithmetic_machine(model.instructions)
    any_odd = _stream(machine, plan.steps, plan.checks, arrays, places, odd, block)
    return results, np.flatnonzero(odd) if any_odd else np.zeros(0, int)


@kernel
def _stream(
    machine: Arithmetic,
    steps: np.ndarray,
    checks: np.ndarray,
    arrays: np.ndarray,
    places: np.ndarray,
    odd: np.ndarray,
    block: int,
) -> bool:
    """Run the `steps`, and mark as `odd` each row that fails a check. Returns whether any does.

    `places` holds the address of each slot's block.
    """
    any_odd = False
    flag = floats_at(places[FLAG], 1)
    for start in range(0, len(odd), block):
        width = min(block, len(odd) - start)
        for array in arrays:
            stride = array["stride"]
            first = array["address"] + start * stride
            if stride == FLOAT_BYTES:
                places[array["slot"]] = first
            else:
                _gather(floats_at(places[array["slot"]], width), first, stride)
        for step in steps:
            out = places[step["out"]]
            a = places[step["a"]]
            b = places[step["b"]]
            c = places[step["c"]]
            if step["pair"]:
                call(step["pair"], (out, a, b, c, width, places[FLAG]))
            else:
                rows = (floats_at(a, width), floats_at(b, width), floats_at(c, width))
                calculate(machine, step["token"], floats_at(out, width), *rows)
        for check in checks:
            values = floats_at(places[check["slot"]], width)
            if (flag[0] or not check["needs_flag"]) and not _all_meet(values, check["demands"]):
                any_odd = True
                marks = odd[start:]
                for i in range(width):
                    marks[i] |= not _meets(values[i], check["demands"])
        flag[0] = 0
    return any_odd


@kernel(inline=True)
def _gather(out: Row, address: int, stride: int) -> None:
    for i in range(len(out)):
        out[i] = floats_at(address + i * stride, 1)[0]


@kernel(inline=True)
def _meets(value: float, demands: int) -> bool:
    least = 0.0 if demands & NOT_NEGATIVE else -np.inf
    forbidden = 0.0 if demands & NOT_ZERO else np.inf
    return (abs(value) < np.inf) & (value >= least) & (value != forbidden)


@kernel(inline=True)
def _all_meet(values: Row, demands: int) -> bool:
    sound = True
    for i in range(len(values)):
        sound &= _meets(values[i], demands)
    return sound
