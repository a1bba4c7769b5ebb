"""The instructions of tree programs, and the integer tokens that stand for them.

A token is 4 * index + arity, so a program can be walked without a table. A variable is a token of
arity 0, and so is CONSTANT, whose number lies beside the program.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bpnumba.errors import lookup

CONSTANT = -4
SUM, PRODUCT, SIGN, POWER, ATOM = 1, 2, 3, 4, 5  # how tightly an infix form binds


@dataclass(frozen=True, eq=False)
class Instruction:
    """All that the package knows about one instruction. Arguments are called a, b and c."""

    name: str
    arity: int
    # Discrete instructions: the result for each tuple of arguments.
    table: np.ndarray | None = None
    # Arithmetic: the result, and its derivatives by a and by b given that result r.
    function: Callable[[float, float, float], float] | None = None
    slopes: Callable[[float, float, float], tuple[float, float]] = lambda a, b, r: (0.0, 0.0)
    # The same function as an expression over NumPy arrays, and in SymPy's syntax.
    numpy: str = ""
    sympy: str = ""
    # How a person writes it, if not as a call.
    infix: str = ""
    binding: int = ATOM
    token: int = 0


def numbered(*instructions: Instruction) -> tuple[Instruction, ...]:
    """An instruction set: each member's token gives its place in it."""
    return tuple(replace(each, token=4 * i + each.arity) for i, each in enumerate(instructions))


def operation(name: str, table: ArrayLike, infix: str = "") -> Instruction:
    """A discrete instruction; `table[a, b]` is its result, and likewise for other arities."""
    results = np.array(table, np.uint8)
    return Instruction(name, results.ndim, results, infix=infix, binding=0 if infix else ATOM)


GATES = numbered(
    operation("and", [[0, 0], [0, 1]], "{} and {}"),
    operation("nand", [[1, 1], [1, 0]], "{} nand {}"),
    operation("or", [[0, 1], [1, 1]], "{} or {}"),
    operation("nor", [[1, 0], [0, 0]], "{} nor {}"),
)

# fmt: off
ARITHMETIC = numbered(
    Instruction("+", 2, function=lambda a, b, c: a + b, slopes=lambda a, b, r: (1.0, 1.0),
                numpy="a + b", sympy="a + b", infix="{} + {}", binding=SUM),
    Instruction("-", 2, function=lambda a, b, c: a - b, slopes=lambda a, b, r: (1.0, -1.0),
                numpy="a - b", sympy="a - b", infix="{} - {}", binding=SUM),
    Instruction("*", 2, function=lambda a, b, c: a * b, slopes=lambda a, b, r: (b, a),
                numpy="a * b", sympy="a * b", infix="{}*{}", binding=PRODUCT),
    Instruction("%", 2, function=lambda a, b, c: 1.0 if b == 0 else a / b,
                slopes=lambda a, b, r: (0.0, 0.0) if b == 0 else (1 / b, -r / b),
                numpy="np.where(b == 0, 1.0, np.divide(a, b))",
                sympy="Piecewise((1, Eq(b, 0)), (a / b, True))", infix="{}/{}", binding=PRODUCT),
    Instruction("sin", 1, function=lambda a, b, c: math.sin(a),
                slopes=lambda a, b, r: (math.cos(a), 0.0), numpy="np.sin(a)", sympy="sin(a)"),
    Instruction("cos", 1, function=lambda a, b, c: math.cos(a),
                slopes=lambda a, b, r: (-math.sin(a), 0.0), numpy="np.cos(a)", sympy="cos(a)"),
    Instruction("log", 1, function=lambda a, b, c: 0.0 if a == 0 else math.log(abs(a)),
                slopes=lambda a, b, r: (0.0 if a == 0 else 1 / a, 0.0),
                numpy="np.where(a == 0, 0.0, np.log(np.abs(a)))",
                sympy="Piecewise((0, Eq(a, 0)), (log(Abs(a)), True))"),
    Instruction("exp", 1, function=lambda a, b, c: math.exp(a), slopes=lambda a, b, r: (r, 0.0),
                numpy="np.exp(a)", sympy="exp(a)"),
    Instruction("neg", 1, function=lambda a, b, c: -a, slopes=lambda a, b, r: (-1.0, 0.0),
                numpy="-a", sympy="-a", infix="-{}", binding=SIGN),
    # Beyond the paper.
    Instruction("sqrt", 1, function=lambda a, b, c: math.sqrt(abs(a)),
                slopes=lambda a, b, r: (0.0 if a == 0 else r / (2 * a), 0.0),
                numpy="np.sqrt(np.abs(a))", sympy="sqrt(Abs(a))"),
    Instruction("square", 1, function=lambda a, b, c: a * a, slopes=lambda a, b, r: (2 * a, 0.0),
                numpy="a * a", sympy="a**2", infix="{}^2", binding=POWER),
    Instruction("pow", 2, function=lambda a, b, c: math.pow(abs(a), b),
                slopes=lambda a, b, r: (0.0, 0.0) if a == 0 else (r * b / a, r * math.log(abs(a))),
                numpy="np.power(np.abs(a), b)", sympy="Abs(a)**b", infix="|{}|^{}", binding=POWER),
    Instruction("<", 2, function=lambda a, b, c: 1.0 if a < b else 0.0,
                numpy="np.where(a < b, 1.0, 0.0)", sympy="Piecewise((1, a < b), (0, True))",
                infix="{} < {}", binding=0),
    Instruction("=", 2, function=lambda a, b, c: 1.0 if a == b else 0.0,
                numpy="np.where(a == b, 1.0, 0.0)", sympy="Piecewise((1, Eq(a, b)), (0, True))",
                infix="{} = {}", binding=0),
    Instruction("if", 3, function=lambda a, b, c: b if a != 0 else c,
                numpy="np.where(a != 0, b, c)", sympy="Piecewise((c, Eq(a, 0)), (b, True))",
                infix="if {} then {} else {}", binding=0),
)
# fmt: on

TOKEN = {each.name: each.token for each in ARITHMETIC}


def arithmetic(names: str) -> tuple[Instruction, ...]:
    """The arithmetic instructions with these names, which spaces or commas separate."""
    tokens = {TOKEN[lookup("instruction", name, TOKEN)] for name in names.replace(",", " ").split()}
    return tuple(each for each in ARITHMETIC if each.token in tokens)


PAPER_ARITHMETIC = arithmetic("+ - * % sin cos log exp neg")
