"""A Push program at rest: its text, its answers, and the removal of its dead code."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.kernels.jit import copy, kernel
from bpnumba.push.lanes import EMPTY
from bpnumba.push.machine import MAX_TOKENS, Machine, load, run
from bpnumba.push.tasks import LANES, checked_arrays
from bpnumba.push.tokens import BLOCKS, CLOSE, vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class PushProgram:
    """A program for integer arrays of one length. Call it on a list of them."""

    code: np.ndarray  # uint8 tokens. Any sequence is a program: open blocks close at its end
    length: int  # of the arrays that it takes
    boolean: bool  # whether it answers with a Boolean or an integer

    @classmethod
    def parse(cls, text: str, length: int, boolean: bool) -> PushProgram:
        """The program that `str` writes as `text`. The outer parentheses are optional.

        It takes arrays of this `length`, and answers with a Boolean if `boolean`.
        """
        words = re.findall(r"[()]|[^\s()]+", text)
        if len(words) > MAX_TOKENS:
            raise InputError(f"the program has more than {MAX_TOKENS:,} words and parentheses")
        if words and words[0] == "(" and words[-1] == ")":
            words = words[1:-1]
        tokens = {name: token for token, name in enumerate(vocabulary(length)) if token != CLOSE}
        code: list[int] = []
        due = _Parentheses()
        for word in words:
            if word in ("(", ")") or due.next == "(":
                if word != due.next:
                    raise due.misplaced(repr(word))
                if due.take() == ")":
                    code.append(CLOSE)
            else:
                token = tokens[lookup("Push instruction", word, tokens)]
                code.append(token)
                due.open_blocks(token)
        if due.next:
            raise due.misplaced("its end")
        return cls(np.array(code, np.uint8), length, boolean)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.code != CLOSE))

    def __str__(self) -> str:
        names = vocabulary(self.length)
        words = []
        due = _Parentheses()
        for token in self.code:
            if token != CLOSE:
                words.append(names[token])
                due.open_blocks(token)
            elif due.next:
                words.append(due.take())
            if due.next == "(":
                words.append(due.take())
        while due.next:
            words.append(due.take())
        return " ".join(["(", *words, ")"])

    def __repr__(self) -> str:
        return f"<Push program {self}>"

    def __call__(self, arrays: Any) -> list[Any]:
        """The answer to each of a list of `arrays`, or None where the program gives none."""
        answers = self.outputs(checked_arrays(arrays, self.length)).tolist()
        kind = bool if self.boolean else int
        return [None if math.isnan(answer) else kind(answer) for answer in answers]

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """The answers to `inputs` [element, case], as floats; NaN where the stack ends empty."""
        answers = answers_of(load(inputs, self.boolean), self.code)
        return np.where(answers == EMPTY, np.nan, answers.astype(int))  # no -0.0

    def simplified(self, inputs: np.ndarray) -> PushProgram:
        """Without every stretch and pair of tokens that makes no difference on these `inputs`."""
        machine = load(inputs, self.boolean)
        wanted = answers_of(machine, self.code)
        code = self.code
        while True:
            shorter = code.copy()
            size = _shorten(machine, code, wanted, shorter)
            if size == len(code):
                return replace(self, code=code)
            code = shorter[:size]


class _Parentheses:
    """Those that a program's text has yet to show."""

    def __init__(self) -> None:
        self.stack: list[str] = []

    @property
    def next(self) -> str | None:
        return self.stack[-1] if self.stack else None

    def take(self) -> str:
        return self.stack.pop()

    def open_blocks(self, token: int) -> None:
        for _ in range(BLOCKS[token]):
            self.stack += [")", "("]

    def misplaced(self, found: str) -> InputError:
        wanted = repr(self.next) if self.next else "an instruction"
        return InputError(
            f"the program has {found} in place of {wanted}: exec_if and exec_swap are followed by "
            "two blocks in parentheses, the other exec instructions by one, and nothing else by any"
        )


def answers_of(machine: Machine, code: np.ndarray) -> np.ndarray:
    """What `code` answers to each case of a `machine`; EMPTY where it gives no answer."""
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
            for whole_stretch in (False, True):
                if whole_stretch and gap < 2:  # nothing lies between the two
                    continue
                size = _delete(code, first, first + gap, whole_stretch, out)
                if _agrees(machine, out[:size], wanted):
                    return int(size)
    return len(code)


@kernel(inline=True)
def _delete(code: np.ndarray, first: int, last: int, whole_stretch: bool, out: np.ndarray) -> int:
    """Write the code without two of its tokens, or the stretch that they end; return its size."""
    size = 0
    for place, token in enumerate(code):
        between = first < place < last
        if place < first or place > last or (between and not whole_stretch):
            out[size] = token
            size += 1
    return size


@kernel(inline=True)
def _agrees(machine: Machine, code: np.ndarray, wanted: np.ndarray) -> bool:
    for case in range(machine.cases):
        if case % LANES == 0:
            run(machine, code, case // LANES)
        if machine.answers[case % LANES] != wanted[case]:
            return False
    return True
