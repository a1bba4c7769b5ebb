"""A form: a formula whose constants are named and not yet known, and what its shape implies."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from bpnumba.guided_regression.constants import FIXED, Parameters
from bpnumba.instructions import CONSTANT, Instruction
from bpnumba.kernels.interpret import outputs
from bpnumba.programs import Program

WAVES = ("sin", "cos")
NONLINEAR = 2  # any degree above one


class Node(NamedTuple):
    """A subprogram of a form."""

    place: int  # of its root, in the program
    name: str  # of its instruction; "own" for any of a user's, and empty for a leaf
    arguments: tuple[Node, ...] = ()
    constants: tuple[int, ...] = ()  # each use of one, from left to right
    columns: frozenset[int] = frozenset()
    number: float | None = None  # if it is a number written out

    def walk(self) -> Iterator[Node]:
        """Every node of the subprogram, in postfix order."""
        for argument in self.arguments:
            yield from argument.walk()
        yield self


class Domain(NamedTuple):
    """The range that an instruction's argument must keep to, which the engine does not enforce."""

    node: Node
    least: float
    greatest: float


@dataclass(frozen=True, eq=False)
class Form:
    """A formula with named constants, as `read_formula` makes it.

    `text` is what the user wrote. The variables of `program` are the problem's `variables`, and
    after them the `constants`, so that one run of it can try many values of them. If it gives the
    `logarithm` of the target, that field holds the base.
    """

    text: str
    program: Program
    variables: tuple[str, ...]
    constants: tuple[str, ...]
    logarithm: float | None = None

    @cached_property
    def root(self) -> Node:
        """The program as a tree."""
        places = count()

        def variable(index: int) -> Node:
            if index < len(self.variables):
                return Node(next(places), "", columns=frozenset([index]))
            return Node(next(places), "", constants=(index - len(self.variables),))

        def number(value: float) -> Node:
            return Node(next(places), "", number=value)

        def call(instruction: Instruction, arguments: list[Node]) -> Node:
            constants = tuple(each for argument in arguments for each in argument.constants)
            columns = frozenset(each for argument in arguments for each in argument.columns)
            name = "own" if instruction.own else instruction.name
            return Node(next(places), name, tuple(arguments), constants, columns)

        return self.program.fold(variable, number, call)

    @property
    def columns(self) -> list[int]:
        """The variables that the form reads."""
        return sorted(self.root.columns)

    @cached_property
    def places(self) -> list[list[int]]:
        """For each constant, the nodes that stand for it."""
        leaves = [node for node in self.root.walk() if node.constants and not node.arguments]
        return [
            [leaf.place for leaf in leaves if leaf.constants == (constant,)]
            for constant in range(len(self.constants))
        ]

    @property
    def parameters(self) -> Parameters:
        """The constants, as those of the program that `filled` returns."""
        places = np.full(len(self.program), FIXED)
        for constant, nodes in enumerate(self.places):
            places[nodes] = constant
        return Parameters(places, np.array([nodes[0] for nodes in self.places], np.int64))

    @cached_property
    def linear(self) -> list[int]:
        """A large set of constants in which the form is linear, so that they need no search."""
        everyone = list(range(len(self.constants)))
        largest: list[int] = []
        for first in everyone:
            chosen: list[int] = []
            for constant in everyone[first:] + everyone[:first]:
                if _degree(self.root, {*chosen, constant}) < NONLINEAR:
                    chosen.append(constant)
            largest = max(largest, sorted(chosen), key=len)
        return largest

    @cached_property
    def nonlinear(self) -> list[int]:
        """The other constants."""
        return [each for each in range(len(self.constants)) if each not in self.linear]

    @cached_property
    def groups(self) -> list[tuple[int, ...]]:
        """The nonlinear constants of each subprogram that has any, from left to right."""
        groups = (
            tuple(dict.fromkeys(each for each in node.constants if each in self.nonlinear))
            for node in self.root.walk()
        )
        return [group for group in dict.fromkeys(groups) if group]

    @cached_property
    def angles(self) -> list[Node]:
        """The arguments of sines and cosines that depend on both constants and columns."""
        arguments = [node.arguments[0] for node in self.root.walk() if node.name in WAVES]
        return [node for node in arguments if node.constants and node.columns]

    @cached_property
    def domains(self) -> list[Domain]:
        """The limits within which the program computes what its text means."""
        domains = []
        for node in self.root.walk():
            if node.name in ("sqrt", "log") or (node.name == "pow" and not _is_even_power(node)):
                domains.append(Domain(node, 0.0, np.inf))
            elif node.name == "arcsin":
                domains.append(Domain(node, -1.0, 1.0))
        return domains

    def values(self, node: Node, inputs: np.ndarray, constants: np.ndarray) -> np.ndarray:
        """What `node` computes on `inputs` [variable, row].

        `constants` is [constant], or [row, constant] to give each row its own.
        """
        spread = np.broadcast_to(constants, (inputs.shape[1], len(self.constants)))
        return outputs(self.program.subprogram(node.place), np.vstack([inputs, spread.T]))

    def filled(self, constants: np.ndarray) -> Program:
        """The program with the numbers `constants` in place of their names."""
        code = self.program.code.copy()
        numbers = self.program.numbers.copy()
        for places, value in zip(self.places, constants):
            code[places] = CONSTANT
            numbers[places] = value
        return Program(code, numbers, self.program.instructions)


def _is_even_power(node: Node) -> bool:
    exponent = node.arguments[1].number
    return exponent is not None and exponent % 2 == 0


def _degree(node: Node, constants: set[int]) -> int:
    """The degree of a node as a polynomial in these constants."""
    if constants.isdisjoint(node.constants):
        return 0
    if not node.arguments:
        return 1
    degrees = [_degree(argument, constants) for argument in node.arguments]
    if node.name in ("+", "-", "neg"):
        return max(degrees)
    if node.name == "*":
        return sum(degrees)
    if node.name == "%" and degrees[1] == 0:
        return degrees[0]
    if node.name == "if" and degrees[0] == 0:
        return max(degrees)
    return NONLINEAR
