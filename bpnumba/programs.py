"""A tree program at rest: a flat postfix array of tokens, and its text."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import ARITHMETIC, ATOM, CONSTANT, POWER, SIGN, Instruction

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Program:
    code: np.ndarray  # int32 tokens
    numbers: np.ndarray  # float64, as long as the code: the value of each CONSTANT
    instructions: Sequence[Instruction] = ARITHMETIC  # token // 4 is a place in this set

    @classmethod
    def parse(
        cls, text: str, variables: int, instructions: Sequence[Instruction] = ARITHMETIC
    ) -> "Program":
        """The program that `str` writes as `text`."""
        tokens = {each.name: each.token for each in instructions}
        words = text.split()
        code, numbers = np.full(len(words), CONSTANT, np.int32), np.zeros(len(words))
        waiting = 0
        for i, word in enumerate(words):
            if word in tokens:
                code[i] = tokens[word]
            elif re.fullmatch(r"x[0-9]{1,8}", word) and int(word[1:]) < variables:
                code[i] = 4 * int(word[1:])
            elif instructions is ARITHMETIC and _is_number(word):
                numbers[i] = float(word)
            else:
                raise InputError(
                    f"{word!r} in the program is neither a variable (x0 to x{variables - 1}) "
                    f"nor an instruction ({' '.join(tokens)})"
                )
            waiting += 1 - int(code[i] & 3)
            if waiting < 1:
                raise InputError(f"{word!r}, token {i + 1} of the program, lacks an argument")
        if waiting != 1:
            raise InputError(f"the program leaves {waiting} values where postfix code leaves one")
        return cls(code, numbers, instructions)

    def __len__(self) -> int:
        return len(self.code)

    def __str__(self) -> str:
        return " ".join(
            self.instructions[token >> 2].name
            if token & 3
            else (repr(number) if token == CONSTANT else f"x{token >> 2}")
            for token, number in zip(self.code.tolist(), self.numbers.tolist())
        )

    def subprogram(self, root: int) -> "Program":
        """The slice that ends at node `root`."""
        start, wanted = root + 1, 1
        while wanted:
            start -= 1
            wanted += int(self.code[start] & 3) - 1
        part = slice(start, root + 1)
        return Program(self.code[part], self.numbers[part], self.instructions)

    def fold(
        self,
        variable: Callable[[int], T],
        constant: Callable[[float], T],
        node: Callable[[Instruction, list[T]], T],
    ) -> T:
        """Build something from the leaves up; every translation of a program is a fold."""
        stack: list[T] = []
        for token, number in zip(self.code.tolist(), self.numbers.tolist()):
            if arity := token & 3:
                stack[-arity:] = [node(self.instructions[token >> 2], stack[-arity:])]
            else:
                stack.append(constant(number) if token == CONSTANT else variable(token >> 2))
        return stack[0]

    def readable(self, names: Sequence[str] | None = None) -> str:
        """Infix text, with every constant in full."""
        return self.fold(
            lambda i: (names[i] if names else f"x{i}", ATOM),
            lambda number: (repr(number).removesuffix(".0"), SIGN if number < 0 else ATOM),
            _infix,
        )[0]


def _is_number(word: str) -> bool:
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False


def _infix(instruction: Instruction, arguments: list[tuple[str, int]]) -> tuple[str, int]:
    binding = instruction.binding
    if not instruction.infix:
        return f"{instruction.name}({', '.join(text for text, _ in arguments)})", ATOM
    texts = []
    for i, (text, inner) in enumerate(arguments):
        # Sums and products read from the left, and bars are brackets already.
        chained = inner == binding and 0 < binding < SIGN
        barred = binding == POWER and instruction.infix.startswith("|")
        texts.append(text if inner > binding or (i == 0 and (chained or barred)) else f"({text})")
    return instruction.infix.format(*texts), binding
