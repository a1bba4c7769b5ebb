"""A problem: instructions and tests. A benchmark and a user's file both become one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bpnumba.instructions import ARITHMETIC, Instruction
from bpnumba.programs import Program

# The paper counts a smaller difference as none; a larger one, or NaN, counts as the bound.
LEAST_ERROR, GREATEST_ERROR = 1e-15, 1e15


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    domain: str  # "discrete", "regression" or "push"
    instructions: tuple[Instruction, ...]  # empty for Push, which has one set for every task
    inputs: np.ndarray  # [variable, test]
    target: np.ndarray  # [test]
    # Inputs and targets that no search may see.
    unseen: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None
    weights: np.ndarray | None = None  # [test]; only users' tables have them

    @property
    def language(self) -> tuple[Instruction, ...]:
        """The instruction set that this problem's tokens number."""
        return ARITHMETIC if self.domain == "regression" else self.instructions

    def program(self, code: np.ndarray) -> Program:
        """A copy of code without constants, as a program."""
        return Program(np.array(code, np.int32), np.zeros(len(code)), self.language)

    def parse(self, text: str) -> Program:
        return Program.parse(text, len(self.inputs), self.language)

    def error(self, outputs: np.ndarray) -> float:
        """The paper's f."""
        if self.domain != "regression":
            return float(np.mean(outputs != self.target))
        distance = city_block(outputs, self.target)
        return distance / (1 + distance)  # 1 - 1 / (1 + d), without losing a tiny d


def city_block(outputs: np.ndarray, target: np.ndarray) -> float:
    gaps = np.fmin(np.abs(outputs - target), GREATEST_ERROR)
    return float(gaps[gaps >= LEAST_ERROR].sum())
