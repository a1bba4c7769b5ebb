"""The instructions. Each means what its Python means, errors included.

In a signature, N is a number, O a number or char, T any type, and L a sequence of scalars.
"""

import math
import operator
import statistics
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

from bpnumba.synthesis.language.kinds import CHAR, KINDS, LISTS, NUMBERS, Kind

# The machine finds an operation's group by comparing it with the first of the next group.
Op = IntEnum(
    "Op",
    "IF AND OR "
    "ADD SUBTRACT MULTIPLY DIVIDE QUOTIENT MODULO DIVIDES MIN MAX NEGATE ABS SQUARE POWER SQRT "
    "ISQRT SAME FLOOR CEIL ROUND LESS AT_MOST EQUAL UNEQUAL NOT CHR "
    "DIGIT UPPER LOWER IS_ALPHA IS_DIGIT IS_ALNUM IS_UPPER IS_LOWER IS_SPACE "
    "LENGTH AT FIRST LAST SUM MEAN PRODUCT LEAST GREATEST ARGMIN ARGMAX ANY ALL "
    "CONTAINS COUNT INDEX "
    "HAS_TEXT COUNT_TEXT FIND STARTS_WITH ENDS_WITH PRECEDES PARSE FROM_DIGITS "
    "SINGLE RANGE RANGE_FROM RANGE_BY DIGITS BITS STR BINARY "
    "TAKE DROP STRIP COPY REVERSE CONCAT REPEAT SORT SORT_NESTED DISTINCT TOTALS FLATTEN JOIN "
    "UPPER_TEXT LOWER_TEXT CAPITALIZE REPLACE "
    "WORDS SPLIT RUNS TRANSPOSE",
)
VARIABLES = {"N": NUMBERS, "O": (*NUMBERS, CHAR), "T": KINDS, "L": LISTS}


class Instruction(NamedTuple):
    """One function of the language."""

    name: str
    signature: str
    cost: int  # its share of a program's description length
    op: Op | None  # without one it is never enumerated, and runs as Python
    python: str  # with a numbered field for each argument
    meaning: Callable[..., Any]  # may give any iterable for a sequence


def _digits(number: int) -> list[int]:
    return [int(digit) for digit in str(abs(number))]


def _bits(number: int) -> list[int]:
    return [int(bit) for bit in format(abs(number), "b")]


def _runs(items: Any) -> list[Any]:
    collect: Any = "".join if isinstance(items, str) else list
    return [collect(run) for _, run in groupby(items)]


def _from_digits(digits: list[int]) -> int:
    return int("".join(map(str, digits)))


def _transpose(rows: list[list[Any]]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows)]


_ROWS: list[tuple[str, str, int, Op | None, str, Callable[..., Any]]] = [
    ("if", "bool T T T", 4, Op.IF, "{1} if {0} else {2}", lambda a, b, c: b if a else c),
    ("and", "bool bool bool", 2, Op.AND, "{0} and {1}", operator.and_),
    ("or", "bool bool bool", 2, Op.OR, "{0} or {1}", operator.or_),
    ("not", "bool bool", 1, Op.NOT, "not {0}", operator.not_),
    ("add", "N N N", 2, Op.ADD, "{0} + {1}", operator.add),
    ("subtract", "N N N", 2, Op.SUBTRACT, "{0} - {1}", operator.sub),
    ("multiply", "N N N", 2, Op.MULTIPLY, "{0} * {1}", operator.mul),
    ("divide", "N N float", 2, Op.DIVIDE, "{0} / {1}", operator.truediv),
    ("quotient", "int int int", 3, Op.QUOTIENT, "{0} // {1}", operator.floordiv),
    ("modulo", "int int int", 3, Op.MODULO, "{0} % {1}", operator.mod),
    ("min", "N N N", 3, Op.MIN, "min({0}, {1})", min),
    ("max", "N N N", 3, Op.MAX, "max({0}, {1})", max),
    ("negate", "N N", 3, Op.NEGATE, "-{0}", operator.neg),
    ("abs", "N N", 2, Op.ABS, "abs({0})", abs),
    ("square", "N N", 3, Op.SQUARE, "{0} ** 2", lambda a: a**2),
    ("power", "N int N", 4, Op.POWER, "{0} ** {1}", operator.pow),
    ("sqrt", "N float", 3, Op.SQRT, "math.sqrt({0})", math.sqrt),
    ("isqrt", "int int", 5, Op.ISQRT, "math.isqrt({0})", math.isqrt),
    ("float", "int float", 1, Op.SAME, "float({0})", float),
    ("indicator", "bool int", 6, Op.SAME, "int({0})", int),
    ("floor", "float int", 4, Op.FLOOR, "math.floor({0})", math.floor),
    ("ceil", "float int", 4, Op.CEIL, "math.ceil({0})", math.ceil),
    ("round", "float int", 4, Op.ROUND, "round({0})", round),
    ("less", "O O bool", 2, Op.LESS, "{0} < {1}", operator.lt),
    ("at_most", "O O bool", 2, Op.AT_MOST, "{0} <= {1}", operator.le),
    ("equal", "T T bool", 2, Op.EQUAL, "{0} == {1}", operator.eq),
    ("unequal", "T T bool", 2, Op.UNEQUAL, "{0} != {1}", operator.ne),
    ("divides", "int int bool", 2, Op.DIVIDES, "{1} % {0} == 0", lambda a, b: b % a == 0),
    ("ord", "char int", 3, Op.SAME, "ord({0})", ord),
    ("chr", "int char", 4, Op.CHR, "chr({0})", chr),
    ("digit", "char int", 2, Op.DIGIT, "int({0})", int),
    ("upper", "char char", 2, Op.UPPER, "{0}.upper()", str.upper),
    ("lower", "char char", 2, Op.LOWER, "{0}.lower()", str.lower),
    ("is_alpha", "char bool", 2, Op.IS_ALPHA, "{0}.isalpha()", str.isalpha),
    ("is_digit", "char bool", 2, Op.IS_DIGIT, "{0}.isdigit()", str.isdigit),
    ("is_alnum", "char bool", 3, Op.IS_ALNUM, "{0}.isalnum()", str.isalnum),
    ("is_upper", "char bool", 3, Op.IS_UPPER, "{0}.isupper()", str.isupper),
    ("is_lower", "char bool", 3, Op.IS_LOWER, "{0}.islower()", str.islower),
    ("is_space", "char bool", 3, Op.IS_SPACE, "{0}.isspace()", str.isspace),
    ("length", "[T] int", 1, Op.LENGTH, "len({0})", len),
    ("at", "[T] int T", 2, Op.AT, "{0}[{1}]", operator.getitem),
    ("first", "[T] T", 2, Op.FIRST, "{0}[0]", lambda a: a[0]),
    ("last", "[T] T", 2, Op.LAST, "{0}[-1]", lambda a: a[-1]),
    ("sum", "[N] N", 1, Op.SUM, "sum({0})", sum),
    ("mean", "[N] float", 3, Op.MEAN, "statistics.fmean({0})", statistics.fmean),
    ("product", "[N] N", 3, Op.PRODUCT, "math.prod({0})", math.prod),
    ("least", "[O] O", 2, Op.LEAST, "min({0})", min),
    ("greatest", "[O] O", 2, Op.GREATEST, "max({0})", max),
    ("argmin", "[N] int", 3, Op.ARGMIN, "{0}.index(min({0}))", lambda a: a.index(min(a))),
    ("argmax", "[N] int", 3, Op.ARGMAX, "{0}.index(max({0}))", lambda a: a.index(max(a))),
    ("any", "[bool] bool", 1, Op.ANY, "any({0})", any),
    ("all", "[bool] bool", 1, Op.ALL, "all({0})", all),
    ("contains", "[T] T bool", 2, Op.CONTAINS, "{1} in {0}", operator.contains),
    ("count", "[T] T int", 2, Op.COUNT, "{0}.count({1})", lambda a, b: a.count(b)),
    ("index", "[T] T int", 3, Op.INDEX, "{0}.index({1})", lambda a, b: a.index(b)),
    ("has_text", "[char] [char] bool", 2, Op.HAS_TEXT, "{1} in {0}", operator.contains),
    ("count_text", "[char] [char] int", 3, Op.COUNT_TEXT, "{0}.count({1})", str.count),
    ("find", "[char] [char] int", 3, Op.FIND, "{0}.find({1})", str.find),
    ("starts", "[char] [char] bool", 3, Op.STARTS_WITH, "{0}.startswith({1})", str.startswith),
    ("ends", "[char] [char] bool", 3, Op.ENDS_WITH, "{0}.endswith({1})", str.endswith),
    ("precedes", "L L bool", 5, Op.PRECEDES, "{0} < {1}", operator.lt),
    ("parse", "[char] int", 2, Op.PARSE, "int({0})", int),
    ("number", "[int] int", 4, Op.FROM_DIGITS, "int(''.join(map(str, {0})))", _from_digits),
    ("single", "T [T]", 2, Op.SINGLE, "[{0}]", lambda a: [a]),
    ("range", "int [int]", 4, Op.RANGE, "range({0})", range),
    ("range_from", "int int [int]", 4, Op.RANGE_FROM, "range({0}, {1})", range),
    ("range_by", "int int int [int]", 5, Op.RANGE_BY, "range({0}, {1}, {2})", range),
    ("digits", "int [int]", 3, Op.DIGITS, "[int(digit) for digit in str(abs({0}))]", _digits),
    ("bits", "int [int]", 5, Op.BITS, "[int(bit) for bit in format(abs({0}), 'b')]", _bits),
    ("str", "int [char]", 2, Op.STR, "str({0})", str),
    ("binary", "int [char]", 5, Op.BINARY, "format({0}, 'b')", lambda a: format(a, "b")),
    ("take", "[T] int [T]", 2, Op.TAKE, "{0}[:{1}]", lambda a, b: a[:b]),
    ("drop", "[T] int [T]", 2, Op.DROP, "{0}[{1}:]", lambda a, b: a[b:]),
    ("strip", "[char] [char]", 4, Op.STRIP, "{0}.strip()", str.strip),
    ("reverse", "[T] [T]", 2, Op.REVERSE, "{0}[::-1]", lambda a: a[::-1]),
    ("concat", "[T] [T] [T]", 2, Op.CONCAT, "{0} + {1}", operator.add),
    ("repeat", "[T] int [T]", 4, Op.REPEAT, "{0} * {1}", operator.mul),
    ("sort", "[O] [O]", 2, Op.SORT, "sorted({0})", sorted),
    ("sort_nested", "[L] [L]", 3, Op.SORT_NESTED, "sorted({0})", sorted),
    ("distinct", "[O] [O]", 3, Op.DISTINCT, "dict.fromkeys({0})", dict.fromkeys),
    ("distinct_texts", "[[char]] [[char]]", 3, Op.DISTINCT, "dict.fromkeys({0})", dict.fromkeys),
    ("totals", "[N] [N]", 4, Op.TOTALS, "itertools.accumulate({0})", accumulate),
    ("flatten", "[L] L", 2, Op.FLATTEN, "itertools.chain(*{0})", chain.from_iterable),
    ("join", "[char] [[char]] [char]", 2, Op.JOIN, "{0}.join({1})", str.join),
    ("upper_text", "[char] [char]", 3, Op.UPPER_TEXT, "{0}.upper()", str.upper),
    ("lower_text", "[char] [char]", 3, Op.LOWER_TEXT, "{0}.lower()", str.lower),
    ("capitalize", "[char] [char]", 3, Op.CAPITALIZE, "{0}.capitalize()", str.capitalize),
    ("replace", "[char] [char] [char] [char]", 2, Op.REPLACE, "{0}.replace({1}, {2})", str.replace),
    ("words", "[char] [[char]]", 2, Op.WORDS, "{0}.split()", str.split),
    ("split", "[char] char [[char]]", 2, Op.SPLIT, "{0}.split({1})", str.split),
    ("runs", "L [L]", 4, Op.RUNS, "[list(run) for _, run in itertools.groupby({0})]", _runs),
    ("transpose", "[[N]] [[N]]", 3, Op.TRANSPOSE, "map(list, zip(*{0}))", _transpose),
    ("slice", "[T] int int [T]", 3, None, "{0}[{1}:{2}]", lambda a, b, c: a[b:c]),
    ("first_or", "[T] T T", 3, None, "next(iter({0}), {1})", lambda a, b: next(iter(a), b)),
    ("round_to", "float int float", 1, None, "round({0}, {1})", round),
    ("format", "N [char] [char]", 2, None, "format({0}, {1})", format),
    ("show", "float [char]", 2, None, "str({0})", str),
]
INSTRUCTIONS = {row[0]: Instruction(*row) for row in _ROWS}
COMMUTATIVE = {"add", "multiply", "min", "max", "equal", "unequal"}


@cache
def overloads(name: str) -> dict[tuple[Kind, ...], Kind]:
    """The type of the result of the instruction `name`, for each list of argument types."""
    signature = INSTRUCTIONS[name].signature
    spellings = [signature]
    for variable, kinds in VARIABLES.items():
        if variable in signature:
            spellings = [signature.replace(variable, kind) for kind in kinds]
    typed = [spelling.split() for spelling in spellings]
    return {tuple(kinds[:-1]): kinds[-1] for kinds in typed if set(kinds) <= set(KINDS)}
