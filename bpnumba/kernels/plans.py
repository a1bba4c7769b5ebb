"""A model as the steps and checks that streaming.py runs on each block of rows."""

from typing import Any, NamedTuple

import numpy as np

from bpnumba.instructions import ARITHMETIC, MAX_ARITY, Instruction
from bpnumba.kernels.pairs import INNER, OUTER, Pair, pair_routines
from bpnumba.model import Model

MOST_FACTORS = 6  # of a power that is multiplied out; each adds its rounding

# What may be demanded of some values. Each includes the first.
FINITE = 1
NOT_ZERO = 2
NOT_NEGATIVE = 4
# Like those of pairs, the results of these are not finite if their argument is not.
CONTAGIOUS = {"sqrt", "log", "sin", "cos", "abs"}

# A slot holds a block of an input, a constant or a step's result. Its number is unsigned, as Numba
# then spends no time on counting from the end.
SLOT = np.uint64
FLAG = 0  # the slot in which a pair says that its result is not finite
# A step is the routine of a pair, or else the token of any other instruction.
STEP = np.dtype([("pair", int), ("token", int), *((name, SLOT) for name in ("out", *"abc"))])
CHECK = np.dtype([("slot", SLOT), ("demands", int), ("needs_flag", int)])


class _Inner(NamedTuple):
    """An instruction that waits for the outer one of its pair."""

    name: str
    a: int
    b: int


class Plan:
    """All programs of an arithmetic `model` as one list of `steps`, and the `checks` after them.

    `inputs` and `results` give the slots of those, and `numbers` what each slot starts with.
    """

    def __init__(self, model: Model) -> None:
        self.numbers = [0.0]
        self._constants: dict[str, int] = {}
        self._steps: list[tuple[int, ...]] = []
        self._demands: dict[int, int] = {}
        self.inputs = {i: self._slot() for i in model.used}
        variables = dict(self.inputs)
        for i, program in enumerate(model.programs, len(model.inputs)):
            value = program.fold(variables.__getitem__, self._constant, self._instruction)
            variables[i] = self._checked(value, FINITE)
        self.results: list[int] = []
        for slot in (variables[i] for i in model.results):
            if slot in (*self.inputs.values(), *self._constants.values(), *self.results):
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
        if repr(number) not in self._constants:  # which tells -0.0 from 0.0
            self._constants[repr(number)] = self._slot(number)
        return self._constants[repr(number)]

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
        number = self.numbers[slot]
        if np.isnan(number) or (number <= 0 and demands != FINITE):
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
