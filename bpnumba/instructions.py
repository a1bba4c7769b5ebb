"""The instructions of tree programs, their sets, and the integer tokens that stand for them.

A token holds an index and an arity, so a program can be walked without a table. A variable is a
token of arity 0, and so is CONSTANT, whose number lies beside the program.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from bpnumba.errors import InputError, lookup

MAX_ARITY = 3

# How tightly an infix form binds.
LOOSEST = 0
SUM = 1
PRODUCT = 2
SIGN = 3
POWER = 4
ATOM = 5


# These three take numbers or arrays, and kernels can call them too.
def token_of(index: Any, arity: Any = 0) -> Any:
    """The token of instruction number `index` with this `arity`; by default, of a variable."""
    return 4 * index + arity


def arity_of(token: Any) -> Any:
    """How many arguments a `token` takes."""
    return token & 3


def index_of(token: Any) -> Any:
    """The number of a `token`'s instruction or variable."""
    return token >> 2


CONSTANT = token_of(-1)


class Guard(NamedTuple):
    """The result that a search gives an instruction where one of its arguments is 0."""

    argument: int  # its place
    result: int
    remark: str


@dataclass(frozen=True, eq=False)
class Instruction:
    """All that the package knows about one instruction.

    Its forms call the arguments a, b and c; or A, B and C where they need no brackets.
    """

    name: str
    arity: int
    # A discrete instruction: the result for each tuple of arguments.
    table: np.ndarray | None = None
    # An arithmetic one: a function of `arity` numbers.
    function: Callable[..., float] | None = None
    # Given the result r and the arguments, a tuple of the derivatives; or else they are measured.
    slopes: Callable[..., tuple[float, ...]] | None = None
    # How the function is protected, so that every program has a value.
    guard: Guard | None = None
    takes_magnitude: bool = False  # of its first argument
    # Its forms in a user's model, where it is not protected and NaN stands for no value.
    numpy: str = ""
    sympy: str = ""  # with no Piecewise
    sympy_condition: str = ""  # of a test: when it is 1
    latex: str = ""
    # How a person writes it, if not as a call.
    infix: str = ""
    binding: int = ATOM
    own: bool = False  # a user's, which may have the name of one of ours
    token: int = 0  # given by the set that holds it

    def at(self, *arguments: float) -> float:
        """An arithmetic instruction's result for these `arguments`, in Python, or else NaN."""
        assert self.function is not None
        try:
            with np.errstate(all="ignore"):
                return float(self.function(*map(np.float64, arguments)))
        except ArithmeticError, ValueError:
            return math.nan

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.function is None or self.own:
            return super().__reduce_ex__(protocol)
        return _builtin, (self.name,)


class InstructionSet(tuple[Instruction, ...]):
    """Instructions, each with the token that this set gives it.

    Discrete `members` are numbered in order. Of arithmetic ones, ours keep their tokens in every
    set, so that a search can reason about them, and a user's follow.
    """

    def __new__(cls, members: Iterable[Instruction] = ()) -> Self:
        if isinstance(members, cls):
            return members
        members = list(members)
        names = [each.name for each in members]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two instructions have the name {repeated[0]!r}")
        tables = [each.name for each in members if each.table is not None]
        if tables and len(tables) < len(members):
            function = next(name for name in names if name not in tables)
            raise InputError(f"{tables[0]!r} is discrete and {function!r} is arithmetic")
        index = 0 if tables else len(_ROWS)
        numbered = []
        for each in members:
            if tables or each.own:
                numbered.append(replace(each, token=token_of(index, each.arity)))
                index += 1
            else:
                numbered.append(_builtin(each.name))
        return super().__new__(cls, numbered)

    @property
    def is_arithmetic(self) -> bool:
        """Whether the instructions take floats, and not the values of a finite algebra."""
        return not self or self[0].table is None

    @cached_property
    def language(self) -> InstructionSet:
        """What the tokens number: `language[index_of(token)]` is a token's instruction."""
        if not self.is_arithmetic:
            return self
        own = [each for each in self if each.own]
        return tuple.__new__(InstructionSet, [*ARITHMETIC, *own]) if own else ARITHMETIC

    @cached_property
    def by_name(self) -> dict[str, Instruction]:
        """The members by their names. A user's hides one of ours."""
        return {each.name: each for each in self}

    def __reduce__(self) -> Any:
        return _restored, (tuple(self),)


def _restored(members: tuple[Instruction, ...]) -> InstructionSet:
    return ARITHMETIC if members == ARITHMETIC else tuple.__new__(InstructionSet, members)


def _builtin(name: str) -> Instruction:
    if name not in _BUILTIN:
        raise InputError(f"make the instruction {name!r} with bpnumba.instruction")
    return _BUILTIN[name]


def numbered(*members: Instruction) -> InstructionSet:
    """The set of these `members`."""
    return InstructionSet(members)


def operation(name: str, table: ArrayLike, infix: str = "") -> Instruction:
    """A discrete instruction called `name`: `table[a, b]` is its result, and likewise for other
    arities. `infix` is its written form, with {} for each argument.
    """
    results = np.array(table, np.uint8)
    return Instruction(name, results.ndim, results, infix=infix, binding=LOOSEST if infix else ATOM)


LOGIC = numbered(
    operation("and", [[0, 0], [0, 1]], "{} and {}"),
    operation("nand", [[1, 1], [1, 0]], "{} nand {}"),
    operation("or", [[0, 1], [1, 1]], "{} or {}"),
    operation("nor", [[1, 0], [0, 0]], "{} nor {}"),
    # Beyond the paper.
    operation("xor", [[0, 1], [1, 0]], "{} xor {}"),
    operation("xnor", [[1, 0], [0, 1]], "{} xnor {}"),
    operation("not", [1, 0], "not {}"),
)
GATES = numbered(*LOGIC[:4])

# fmt: off
_ROWS = (
    Instruction("+", 2, function=lambda a, b: a + b, slopes=lambda r, a, b: (1.0, 1.0),
                numpy="a + b", sympy="a + b", latex="a + b", infix="{} + {}", binding=SUM),
    Instruction("-", 2, function=lambda a, b: a - b, slopes=lambda r, a, b: (1.0, -1.0),
                numpy="a - b", sympy="a - b", latex="a - b", infix="{} - {}", binding=SUM),
    Instruction("*", 2, function=lambda a, b: a * b, slopes=lambda r, a, b: (b, a),
                numpy="a * b", sympy="a*b", latex=r"a \cdot b", infix="{}*{}", binding=PRODUCT),
    Instruction("%", 2, function=lambda a, b: 1.0 if b == 0 else a / b,
                slopes=lambda r, a, b: (0.0, 0.0) if b == 0 else (1 / b, -r / b),
                guard=Guard(1, 1, "a/0 is 1"), numpy="np.where(b == 0, np.nan, np.divide(a, b))",
                sympy="a/b", latex=r"\frac{A}{B}", infix="{}/{}", binding=PRODUCT),
    Instruction("sin", 1, function=lambda a: math.sin(a), slopes=lambda r, a: (math.cos(a),),
                numpy="np.sin(a)", sympy="sin(A)", latex=r"\sin\left(A\right)"),
    Instruction("cos", 1, function=lambda a: math.cos(a), slopes=lambda r, a: (-math.sin(a),),
                numpy="np.cos(a)", sympy="cos(A)", latex=r"\cos\left(A\right)"),
    Instruction("log", 1, function=lambda a: 0.0 if a == 0 else math.log(abs(a)),
                slopes=lambda r, a: (0.0 if a == 0 else 1 / a,),
                guard=Guard(0, 0, "log(0) is 0"), takes_magnitude=True,
                numpy="np.where(a == 0, np.nan, np.log(a))",
                sympy="log(A)", latex=r"\ln\left(A\right)"),
    Instruction("exp", 1, function=lambda a: math.exp(a), slopes=lambda r, a: (r,),
                numpy="np.exp(a)", sympy="exp(A)", latex=r"\exp\left(A\right)"),
    Instruction("neg", 1, function=lambda a: -a, slopes=lambda r, a: (-1.0,),
                numpy="-a", sympy="-a", latex="-a", infix="-{}", binding=SIGN),
    # Beyond the paper.
    Instruction("sqrt", 1, function=lambda a: math.sqrt(abs(a)),
                slopes=lambda r, a: (0.0 if a == 0 else r / (2 * a),), takes_magnitude=True,
                numpy="np.sqrt(a)", sympy="sqrt(A)", latex=r"\sqrt{A}"),
    Instruction("square", 1, function=lambda a: a * a, slopes=lambda r, a: (2 * a,),
                numpy="a * a", sympy="a**2", latex="{a}^{2}", infix="{}^2", binding=POWER),
    Instruction("pow", 2, function=lambda a, b: math.pow(abs(a), b),
                slopes=lambda r, a, b: (0.0, 0.0) if a == 0 else (r * b / a, r * math.log(abs(a))),
                takes_magnitude=True,
                numpy="np.where(np.isnan(a + b) | (a == 0) & (b < 0), np.nan, np.power(a, b))",
                sympy="a**b", latex="{a}^{B}", infix="{}^{}", binding=POWER),
    Instruction("<", 2, function=lambda a, b: 1.0 if a < b else 0.0,
                slopes=lambda r, a, b: (0.0, 0.0),
                numpy="np.where(np.isnan(a) | np.isnan(b), np.nan, a < b)",
                sympy="(1 - Abs(sign(sign(B - (A)) - 1)))", sympy_condition="A < B",
                latex=r"\left[A < B\right]", infix="{} < {}", binding=LOOSEST),
    Instruction("=", 2, function=lambda a, b: 1.0 if a == b else 0.0,
                slopes=lambda r, a, b: (0.0, 0.0),
                numpy="np.where(np.isnan(a) | np.isnan(b), np.nan, a == b)",
                sympy="(1 - Abs(sign(A - (B))))", sympy_condition="Eq(A, B)",
                latex=r"\left[A = B\right]", infix="{} = {}", binding=LOOSEST),
    Instruction("if", 3, function=lambda a, b, c: b if a != 0 else c,
                slopes=lambda r, a, b, c: (0.0, 1.0, 0.0) if a != 0 else (0.0, 0.0, 1.0),
                numpy="np.where(np.isnan(a), np.nan, np.where(a != 0, b, c))",
                sympy="(Abs(sign(A))*(B) + (1 - Abs(sign(A)))*(C))",
                latex=r"\begin{cases} B & \text{if } A \\ C & \text{otherwise} \end{cases}",
                infix="if {} then {} else {}", binding=LOOSEST),
    Instruction("abs", 1, function=lambda a: abs(a), slopes=lambda r, a: (-1.0 if a < 0 else 1.0,),
                numpy="np.abs(a)", sympy="Abs(A)", latex=r"\left|A\right|"),
    Instruction("min", 2, function=lambda a, b: a if a < b or a != a else b,
                slopes=lambda r, a, b: (1.0, 0.0) if a < b else (0.0, 1.0),
                numpy="np.minimum(a, b)", sympy="Min(A, B)", latex=r"\min\left(A, B\right)"),
    Instruction("max", 2, function=lambda a, b: a if a > b or a != a else b,
                slopes=lambda r, a, b: (1.0, 0.0) if a > b else (0.0, 1.0),
                numpy="np.maximum(a, b)", sympy="Max(A, B)", latex=r"\max\left(A, B\right)"),
    Instruction("tanh", 1, function=lambda a: math.tanh(a), slopes=lambda r, a: (1 - r * r,),
                numpy="np.tanh(a)", sympy="tanh(A)", latex=r"\tanh\left(A\right)"),
    Instruction("arcsin", 1, function=lambda a: math.asin(a),
                slopes=lambda r, a: (1 / math.sqrt(1 - a * a) if abs(a) < 1 else 0.0,),
                numpy="np.arcsin(a)", sympy="asin(A)", latex=r"\arcsin\left(A\right)"),
    Instruction("arctan", 1, function=lambda a: math.atan(a),
                slopes=lambda r, a: (1 / (1 + a * a),),
                numpy="np.arctan(a)", sympy="atan(A)", latex=r"\arctan\left(A\right)"),
)
# fmt: on

_BUILTIN = {row.name: replace(row, token=token_of(i, row.arity)) for i, row in enumerate(_ROWS)}
ARITHMETIC = numbered(*_ROWS)
TOKEN = {each.name: each.token for each in ARITHMETIC}
SYNONYMS = {"/": "%", "^": "pow", "**": "pow", "ln": "log", "asin": "arcsin", "atan": "arctan"}


def named(name: str, among: InstructionSet = ARITHMETIC) -> Instruction:
    """The instruction with this `name` or a synonym of it, in any letter case, `among` a set."""
    return among.by_name[lookup("instruction", SYNONYMS.get(name.lower(), name), among.by_name)]


def arithmetic(names: str) -> InstructionSet:
    """Our arithmetic instructions with these `names`, which spaces or commas separate."""
    chosen = [named(name) for name in names.replace(",", " ").split()]
    return InstructionSet(each for each in ARITHMETIC if each in chosen)


PAPER_ARITHMETIC = arithmetic("+ - * % sin cos log exp neg")
