"""A Push program at rest: its text, its answers, and the removal of its dead code."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.kernels.jit import copy, kernel
from bpnumba.push.machine import BLOCKS, CLOSE, EMPTY, INSTRUCTIONS, MAX_TOKENS, Machine, load, run
from bpnumba.push.tasks import LANES, checked_arrays


def vocabulary(length: int) -> list[str]:
    """The name of each token, for arrays of a length."""
    return [*INSTRUCTIONS, *(f"in{element + 1}" for element in range(length))]


@dataclass(frozen=True, eq=False, repr=False)
class PushProgram:
    code: np.ndarray  # uint8 tokens. Any sequence is a program: open blocks close at its end
    length: int  # of the arrays that it takes
    boolean: bool  # whether it answers with a Boolean or an integer

    @classmethod
    def parse(cls, text: str, length: int, boolean: bool) -> "PushProgram":
        """The program that `str` writes as `text`. The outer parentheses are optional."""
        words = re.findall(r"[()]|[^\s()]+", text)
        if len(words) > MAX_TOKENS:
            raise InputError(f"the program has more than {MAX_TOKENS:,} words and parentheses")
        if words[:1] == ["("] and words[-1] == ")":
            words = words[1:-1]
        names = vocabulary(length)
        code: list[int] = []
        due: list[str] = []  # the parentheses still to come, the next one last
        for word in words:
            if word in "()" or due[-1:] == ["("]:
                if due[-1:] != [word]:
                    raise InputError(_misplaced(repr(word), due))
                code += [CLOSE] * (due.pop() == ")")
            else:
                known = (name for name in names if name != "close")
                code.append(names.index(lookup("Push instruction", word, known)))
                due += ")(" * BLOCKS[code[-1]]
        if due:
            raise InputError(_misplaced("its end", due))
        return cls(np.array(code, np.uint8), length, boolean)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.code != CLOSE))

    def __str__(self) -> str:
        names, words = vocabulary(self.length), ["("]
        due: list[str] = []
        for token in self.code:
            if token != CLOSE:
                words.append(names[token])
                due += ")(" * BLOCKS[token]
            elif due:
                words.append(due.pop())
            if due[-1:] == ["("]:
                words.append(due.pop())
        return " ".join([*words, *reversed(due), ")"])

    def __repr__(self) -> str:
        return f"<Push program {self}>"

    def __call__(self, arrays: Any) -> list[Any]:
        """The answer to each of a list of arrays, or None where the program gives none."""
        answers = self.outputs(checked_arrays(arrays, self.length)).tolist()
        kind = bool if self.boolean else int
        return [kind(answer) if answer == answer else None for answer in answers]

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """The answers to inputs [element, test], as floats; NaN where the stack ends empty."""
        answers = answers_of(load(inputs, self.boolean), self.code)
        return np.where(answers == EMPTY, np.nan, answers.astype(int))  # no -0.0

    def simplified(self, inputs: np.ndarray) -> "PushProgram":
        """Without every stretch and pair of tokens that makes no difference on these inputs."""
        machine, code = load(inputs, self.boolean), self.code
        wanted = answers_of(machine, code)
        while (size := _shorten(machine, code, wanted, shorter := code.copy())) < len(code):
            code = shorter[:size]
        return replace(self, code=code)


def _misplaced(found: str, due: list[str]) -> str:
    wanted = repr(due[-1]) if due else "an instruction"
    return (
        f"the program has {found} in place of {wanted}: exec_if and exec_swap are followed by two "
        "blocks in parentheses, the other exec instructions by one, and nothing else by any"
    )


def answers_of(machine: Machine, code: np.ndarray) -> np.ndarray:
    answers = np.empty(machine.cases, machine.answers.dtype)
    _answer(machine, code, answers)
    return answers


@kernel
def _answer(machine: Machine, code: np.ndarray, answers: np.ndarray) -> None:
    for start in range(0, machine.cases, LANES):
        run(machine, code, start // LANES)
        copy(answers[start : start + LANES], machine.answers)


@kernel
def _shorten(machine: Machine, code: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> int:
    """Write to `out` the first shorter code with the `wanted` answers, and return its size."""
    for gap in range(len(code)):
        for first in range(len(code) - gap):
            for whole_stretch in range(1 + (gap > 1)):
                size = 0
                for place, token in enumerate(code):
                    inside = whole_stretch and first < place < first + gap
                    out[size] = token
                    size += not (inside or place == first or place == first + gap)
                if _agrees(machine, out[:size], wanted):
                    return size
    return len(code)


@kernel(inline=True)
def _agrees(machine: Machine, code: np.ndarray, wanted: np.ndarray) -> bool:
    for case in range(machine.cases):
        if case % LANES == 0:
            run(machine, code, case // LANES)
        if machine.answers[case % LANES] != wanted[case]:
            return False
    return True
