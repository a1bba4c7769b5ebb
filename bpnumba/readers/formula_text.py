"""A formula as people write it, such as `vmax*S/(k + S)`. The text is parsed, and never run.

formula  = [name "=" | logarithm "(" name ")" "="] comparison
comparison = sum [("<" | ">") sum]
sum      = product {("+" | "-") product}
product  = signed {("*" | "/") signed}
signed   = ("+" | "-") signed | atom ["^" signed]
atom     = number | name | name "(" comparison {"," comparison} ")" | "(" comparison ")"
"""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, NoReturn

from bpnumba.errors import InputError, lookup
from bpnumba.guided_regression.given.form import Form
from bpnumba.instructions import ARITHMETIC, SYNONYMS, InstructionSet
from bpnumba.programs import Program

MAX_CHARACTERS = 2000
MAX_NODES = 300
MAX_DEPTH = 30
MAX_CONSTANTS = 30
# A name this long and this like a column's is taken for a slip.
SLIP_LETTERS = 4
SLIP_LIKENESS = 0.8

SIGNS = {"**": "^", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/"}
BRACKETS = {"(": ")", "[": "]"}
RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
LETTER = rf"(?:[A-Za-z_]|[^\x00-\xa0\s{RAISED}−–×·⋅÷√‘’“”])"
TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>{LETTER}(?:{LETTER}|[0-9.])*)
    |(?P<column>`[^`]*`)
    |(?P<raised>[{RAISED}]+)
    |(?P<sign>\*\*|\S)""",
    re.VERBOSE,
)
LIBRARY = re.compile(r"^(np|numpy|math)\.")
LOGARITHMS = {"log": math.e, "ln": math.e, "log10": 10.0, "log2": 2.0}  # their bases
# Functions of one argument that are not instructions, as postfix code.
DERIVED = {
    "tan": "{0} sin {0} cos %",
    "sinh": "{0} exp {0} neg exp - 2 %",
    "cosh": "{0} exp {0} neg exp + 2 %",
    "log10": "{0} log 10 log %",
    "log2": "{0} log 2 log %",
    "arccos": f"{math.pi / 2} {{0}} arcsin -",
    "acos": f"{math.pi / 2} {{0}} arcsin -",
}


class Token(NamedTuple):
    """A number, a name, a column in backticks, a raised exponent, a sign, or the end."""

    kind: str
    text: str
    place: int


def read_formula(
    text: str,
    variables: Sequence[str],
    target: str | None = None,
    instructions: InstructionSet = ARITHMETIC,
) -> Form:
    """The form that `text` spells. Names that are not among the `variables` are its constants.

    `target` is the name of the column to predict, if it has one. The text may call any of our
    instructions, and any of a user's own among the `instructions`.
    """
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"a formula must be text such as 'a*exp(-k*x)', not {text!r:.40}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the formula has {len(text):,} characters; the limit is {MAX_CHARACTERS}")
    parser = _Parser(text, variables, target, instructions.language)
    base = parser.left_side()
    postfix = parser.right_side()
    constants = tuple(parser.constants)
    program = Program.parse(postfix, len(variables) + len(constants), instructions.language)
    form = Form(text.strip(), program, tuple(variables), constants, base)
    _refuse_slips(form)
    return form


def named_target(text: str) -> str | None:
    """The name on the left side of the formula in `text`, as v is in `log(v) = ...`."""
    parser = _Parser(text[:MAX_CHARACTERS], (), None, ARITHMETIC)
    parser.left_side()
    return parser.target


def _tokens(text: str) -> list[Token]:
    tokens = [
        Token(str(match.lastgroup), SIGNS.get(match[0], match[0]), match.start())
        for match in TOKEN.finditer(text)
    ]
    return [*tokens, Token("end", "", len(text))]


def _plain(name: str) -> str:
    """One spelling for letters that look alike, such as the two codes of µ."""
    return unicodedata.normalize("NFKC", name).strip()


class _Parser:
    """Recursive descent. Each rule returns its postfix code as text."""

    def __init__(
        self, text: str, variables: Sequence[str], target: str | None, language: InstructionSet
    ) -> None:
        self.text = text
        self.tokens = _tokens(text)
        self.variables = list(variables)
        self.target = target
        self.language = language
        self.constants: list[str] = []
        self.depth = 0

    def left_side(self) -> float | None:
        """Read what stands before `=`. Returns the base, if it is a logarithm of the target."""
        texts = [token.text for token in self.tokens]
        if "=" not in texts:
            return None
        left = self.tokens[: texts.index("=")]
        self.tokens = self.tokens[len(left) + 1 :]
        base = None
        match left:
            case [Token("name", function), Token(_, "(" | "["), name, Token(_, ")" | "]")] if (
                function.lower() in LOGARITHMS
            ):
                base = LOGARITHMS[function.lower()]
            case [Token("name") as name, Token(_, "("), *_, Token(_, ")")] if (
                name.text.lower() not in self._functions()
            ):
                pass  # as in f(x) = ...
            case [Token("name" | "column") as name]:
                pass
            case _:
                raise InputError("the left side of the formula must be the target or its logarithm")
        # A column called y may be an input, where y stands for the target only by custom.
        if name.text != "y" and self._column(name) is not None:
            raise InputError(
                f"the formula is for {name.text!r}, which is an input column and not the target"
            )
        self.target = self.target or name.text.strip("`")
        return base

    def right_side(self) -> str:
        """Read all the rest."""
        postfix = self._comparison()
        if self.tokens[0].kind != "end":
            self._unexpected("the end")
        return postfix

    def _comparison(self) -> str:
        left = self._sum()
        if self._take("<"):
            return self._checked(f"{left} {self._sum()} <")
        if self._take(">"):
            return self._checked(f"{self._sum()} {left} <")
        return left

    def _sum(self) -> str:
        return self._chain(self._product, {"+": "+", "-": "-"})

    def _product(self) -> str:
        return self._chain(self._signed, {"*": "*", "/": "%"})

    def _chain(self, operand: Callable[[], str], instructions: dict[str, str]) -> str:
        postfix = operand()
        while sign := self._take(*instructions):
            postfix = self._checked(f"{postfix} {operand()} {instructions[sign]}")
        return postfix

    def _signed(self) -> str:
        if self.depth > MAX_DEPTH:
            raise InputError(f"the formula nests more than {MAX_DEPTH} deep, which is the limit")
        self.depth += 1
        if self._take("+"):
            postfix = self._signed()
        elif self._take("-"):
            operand = self._signed()
            number = self._number(operand)
            postfix = f"{operand} neg" if number is None else repr(-number)
        else:
            postfix = self._power()
        self.depth -= 1
        return self._checked(postfix)

    def _power(self) -> str:
        first = self.tokens[0]
        if first.text == "e" and self.tokens[1].text == "^" and self._column(first) is None:
            self.tokens = self.tokens[2:]
            return f"{self._signed()} exp"
        base = self._atom()
        if self.tokens[0].kind == "raised":
            digits = _plain(self.tokens[0].text).replace("−", "-")
            if not re.fullmatch("-?[0-9]{1,3}", digits):
                self._unexpected("an exponent")
            self.tokens.pop(0)
            return self._raised(base, digits)
        return self._raised(base, self._signed()) if self._take("^") else base

    def _raised(self, base: str, exponent: str) -> str:
        """The instruction `pow` drops its base's sign, so an odd power is written as a product."""
        number = self._number(exponent)
        if number is None:
            return f"{base} {exponent} pow"
        if number == 1:
            return base
        if number == 2:
            return f"{base} square"
        if number % 2 != 1:
            return f"{base} {number!r} pow"
        if number < 0:
            return f"1 {self._raised(base, repr(-number))} %"
        return f"{base} {self._raised(base, repr(number - 1))} *"

    def _atom(self) -> str:
        token = self.tokens[0]
        if opening := self._take(*BRACKETS):
            postfix = self._comparison()
            self._close(opening)
            return postfix
        if token.kind not in ("number", "name", "column"):
            self._unexpected("a number, a name or a bracket")
        self.tokens.pop(0)
        if token.kind == "number":
            number = float(token.text.replace("−", "-"))
            if math.isinf(number):
                self._fail(f"the number {token.text:.20} is too large", token)
            return repr(number)
        if token.kind == "name" and self.tokens[0].text in BRACKETS:
            return self._call(token)
        return self._named(token)

    def _named(self, token: Token) -> str:
        name = _plain(token.text.strip("`"))
        if (column := self._column(token)) is not None:
            return f"x{column}"
        if self.target and name == _plain(self.target):
            self._fail(f"{name!r} is the target, so it cannot also be an input", token)
        if token.kind == "column":
            return f"x{self.variables.index(lookup('column', name, self.variables))}"
        if LIBRARY.sub("", name) in ("pi", "π"):
            return repr(math.pi)
        if not name.isidentifier():
            self._fail(f"{name!r} is no column, and a constant cannot have that name", token)
        if token.text not in self.constants:
            self.constants.append(token.text)
        if len(self.constants) > MAX_CONSTANTS:
            raise InputError(f"the formula has over {MAX_CONSTANTS} constants, which is the limit")
        return f"x{len(self.variables) + self.constants.index(token.text)}"

    def _column(self, token: Token) -> int | None:
        name = token.text.strip("`")
        if name in self.variables:
            return self.variables.index(name)
        plain = [_plain(each) for each in self.variables]
        return plain.index(_plain(name)) if _plain(name) in plain else None

    def _functions(self) -> list[str]:
        names = [*self.language.by_name, *SYNONYMS, *DERIVED]
        return sorted({name for name in names if name.isidentifier()})

    def _call(self, token: Token) -> str:
        name = LIBRARY.sub("", token.text)
        if name not in self._functions():
            name = name.lower()
        if name not in self._functions():
            self._fail(
                f"{token.text!r} is not a function; put * after it to multiply, or call one of "
                f"{', '.join(self._functions())}",
                token,
            )
        opening = self._take(*BRACKETS)
        arguments = [self._comparison()]
        while self._take(","):
            arguments.append(self._comparison())
        self._close(opening)
        if name not in self.language.by_name:
            name = SYNONYMS.get(name, name)
        instruction = self.language.by_name.get(name)
        arity = instruction.arity if instruction else 1
        if len(arguments) != arity:
            noun = "argument" if arity == 1 else "arguments"
            self._fail(f"{token.text} takes {arity} {noun}, not {len(arguments)}", token)
        if instruction is None:
            return DERIVED[name].format(*arguments)
        if name == "pow" and not instruction.own:
            return self._raised(*arguments)
        return " ".join([*arguments, name])

    def _number(self, postfix: str) -> float | None:
        """The value of code that has no names in it."""
        program = Program.parse(postfix, len(self.variables) + len(self.constants), self.language)
        value = program.fold(
            lambda index: math.nan,
            float,
            lambda call, values: math.nan if any(map(math.isnan, values)) else call.at(*values),
        )
        return value if math.isfinite(value) else None

    def _checked(self, postfix: str) -> str:
        if len(postfix.split()) > MAX_NODES:
            raise InputError(f"the formula has over {MAX_NODES} nodes, which is the limit")
        return postfix

    def _take(self, *signs: str) -> str:
        """The next token if it is one of these signs, or else nothing."""
        return self.tokens.pop(0).text if self.tokens[0].text in signs else ""

    def _close(self, opening: str) -> None:
        if not self._take(BRACKETS[opening]):
            self._unexpected(repr(BRACKETS[opening]))

    def _unexpected(self, wanted: str) -> NoReturn:
        token = self.tokens[0]
        if token.kind == "end":
            raise InputError(f"the formula ends where {wanted} should follow")
        if token.kind in ("number", "name", "column") or token.text in BRACKETS:
            hint = "write * to multiply, and put a column's name in backticks if it has spaces"
            self._fail(f"a sign is missing before {token.text!r:.40}; {hint}", token)
        if token.text == "`":
            self._fail("this backtick has no partner", token)
        self._fail(f"{token.text!r:.40} stands where {wanted} should", token)

    def _fail(self, reason: str, token: Token) -> NoReturn:
        raise InputError(f"character {token.place + 1} of the formula: {reason}")


def _refuse_slips(form: Form) -> None:
    """A misspelt column would silently become a constant, so refuse where that is evident."""
    used = [form.variables[column] for column in form.columns]
    for constant in form.constants:
        for column in form.variables:
            if _is_slip(constant, column, column in used):
                raise InputError(
                    f"{constant!r} in the formula is no column; did you mean {column!r}? If it is "
                    "a constant, give it a less similar name"
                )
    columns = ", ".join(form.variables)
    numbered = re.compile("x[0-9]+")
    strays = [constant for constant in form.constants if numbered.fullmatch(constant)]
    if strays and all(map(numbered.fullmatch, form.variables)):
        raise InputError(f"the formula has {strays[0]}, but the columns are {columns:.200}")
    if not used:
        raise InputError(f"the formula uses none of the input columns, which are {columns:.200}")


def _is_slip(constant: str, column: str, used: bool) -> bool:
    ours = re.sub(r"[\W_]", "", constant).casefold()
    theirs = re.sub(r"[\W_]", "", column).casefold()
    if ours == theirs and not used:
        return True
    if used and (ours.startswith(theirs) or ours.endswith(theirs)) and ours != theirs:
        return False  # as in time - time0
    if re.sub("[0-9]", "", ours) == re.sub("[0-9]", "", theirs) and ours != theirs:
        return False  # numbered names are meant to be alike
    is_long = min(len(ours), len(theirs)) >= SLIP_LETTERS
    is_shuffled = sorted(ours) == sorted(theirs) and not used
    return is_long and (is_shuffled or SequenceMatcher(a=ours, b=theirs).ratio() >= SLIP_LIKENESS)
