"""A tree program at rest: a flat postfix array of tokens, and its text."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import (
    ARITHMETIC,
    CONSTANT,
    Instruction,
    InstructionSet,
    arity_of,
    index_of,
    token_of,
)
from bpnumba.notation import Phrase, infix, number_phrase


@dataclass(frozen=True, eq=False)
class Program:
    """`str` gives its postfix text, and `len` its number of nodes.

    code: int32 tokens.
    numbers: as long as the code, with the value of each CONSTANT.
    instructions: the language that the tokens number.
    """

    code: np.ndarray
    numbers: np.ndarray
    instructions: InstructionSet = ARITHMETIC

    @classmethod
    def parse(cls, text: str, variables: int, instructions: InstructionSet = ARITHMETIC) -> Program:
        """The program that `str` writes as `text`, over so many `variables` and `instructions`."""
        known = instructions.by_name
        words = text.split()
        code = np.full(len(words), CONSTANT, np.int32)
        numbers = np.zeros(len(words))
        waiting = 0
        for i, word in enumerate(words):
            if word in known:
                code[i] = known[word].token
            elif re.fullmatch(r"x[0-9]{1,8}", word) and int(word[1:]) < variables:
                code[i] = token_of(int(word[1:]))
            elif instructions.is_arithmetic and is_number(word):
                numbers[i] = float(word)
            else:
                raise InputError(
                    f"{word!r} in the program is neither a variable (x0 to x{variables - 1}) "
                    f"nor an instruction ({' '.join(known)})"
                )
            waiting += 1 - int(arity_of(code[i]))
            if waiting < 1:
                raise InputError(f"{word!r}, token {i + 1} of the program, lacks an argument")
        if waiting != 1:
            raise InputError(f"the program leaves {waiting} values where postfix code leaves one")
        return cls(code, numbers, instructions.language)

    def __len__(self) -> int:
        return len(self.code)

    def __str__(self) -> str:
        return " ".join(map(self._word, self.code.tolist(), self.numbers.tolist()))

    def __repr__(self) -> str:
        return f"<program {self.readable()}>"

    def _word(self, token: int, number: float) -> str:
        if arity_of(token):
            return self.instructions[index_of(token)].name
        return repr(number) if token == CONSTANT else f"x{index_of(token)}"

    def subprogram(self, root: int) -> Program:
        """The slice that ends at node `root`."""
        start = root + 1
        wanted = 1
        while wanted:
            start -= 1
            wanted += int(arity_of(self.code[start])) - 1
        part = slice(start, root + 1)
        return Program(self.code[part], self.numbers[part], self.instructions)

    def fold[T](
        self,
        variable: Callable[[int], T],
        constant: Callable[[float], T],
        node: Callable[[Instruction, list[T]], T],
    ) -> T:
        """Build something from the leaves up; every translation of a program is a fold.

        `variable` gets a variable's number, `constant` a value, and `node` an instruction and what
        its arguments became.
        """
        stack: list[T] = []
        for token, number in zip(self.code.tolist(), self.numbers.tolist()):
            if arity := arity_of(token):
                stack[-arity:] = [node(self.instructions[index_of(token)], stack[-arity:])]
            elif token == CONSTANT:
                stack.append(constant(number))
            else:
                stack.append(variable(index_of(token)))
        return stack[0]

    def readable(self, names: Sequence[str] | None = None) -> str:
        """Infix text, with the variables' `names` and every constant in full."""
        return self.fold(
            lambda i: Phrase(names[i] if names else f"x{i}"), number_phrase, infix
        ).text


def is_number(word: str) -> bool:
    """Whether a `word` of a program is a constant."""
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False
