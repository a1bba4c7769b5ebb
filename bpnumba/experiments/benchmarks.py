"""The benchmark problems, by name."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import product
from math import cos, exp, log, pi, sin
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.instructions import GATES, PAPER_ARITHMETIC, numbered, operation
from bpnumba.problems import Problem
from bpnumba.push import tasks as push_tasks
from bpnumba.terms import TERMS, term_problem

MAX_BITS = 20
UNSEEN_POINTS = 10_000


def _number(bits: np.ndarray) -> np.ndarray:
    return (1 << np.arange(len(bits))) @ bits


def _comparator(bits: np.ndarray) -> np.ndarray:
    low, high = np.split(bits, 2)
    return _number(low) < _number(high)


def _majority(bits: np.ndarray) -> np.ndarray:
    return 2 * bits.sum(axis=0) > len(bits)


def _multiplexer(bits: np.ndarray) -> np.ndarray:
    address_bits = len(bits).bit_length() - 1
    return bits[address_bits + _number(bits[:address_bits]), np.arange(bits.shape[1])]


def _parity(bits: np.ndarray) -> np.ndarray:
    return bits.sum(axis=0) % 2


class BooleanFamily(NamedTuple):
    """One Boolean function, for several numbers of variables."""

    target: Callable[[np.ndarray], np.ndarray]  # of bits [variable, test]
    widths: Sequence[int]


BOOLEAN = {
    "Cmp": BooleanFamily(_comparator, range(2, MAX_BITS + 1, 2)),
    "Maj": BooleanFamily(_majority, range(2, MAX_BITS + 1)),
    "Mux": BooleanFamily(_multiplexer, (3, 6, 11, 20)),
    "Par": BooleanFamily(_parity, range(2, MAX_BITS + 1)),
}

# From Spector, Clark, Lindsay, Barr and Klein (2008). The row is the left argument.
ALGEBRAS = {
    "a1": "212 100 001",
    "a2": "202 102 121",
    "a3": "101 120 000",
    "a4": "101 020 010",
    "a5": "102 120 010",
    "b1": "1310 3201 0131 1020",
}

UNIT = (0, 1)
CENTRED = (-1, 1)
WIDE = (-3, 3)
# Each formula, and the range of each of its variables.
FORMULAS: dict[str, tuple[Callable[..., float], list[tuple[int, int]]]] = {
    "Keij1": (lambda x: 0.3 * x * sin(2 * pi * x), [CENTRED]),
    "Keij4": (lambda x: x**3 * exp(-x) * cos(x) * sin(x) * (sin(x) ** 2 * cos(x) - 1), [(0, 10)]),
    "Keij5": (lambda x, y, z: 30 * x * z / ((x - 10) * y**2), [CENTRED, (1, 2), CENTRED]),
    "Keij11": (lambda x, y: x * y + sin((x - 1) * (y - 1)), [WIDE, WIDE]),
    "Keij12": (lambda x, y: x**4 - x**3 + y**2 / 2 - y, [WIDE, WIDE]),
    "Keij13": (lambda x, y: 6 * sin(x) * cos(y), [WIDE, WIDE]),
    "Keij14": (lambda x, y: 8 / (2 + x**2 + y**2), [WIDE, WIDE]),
    "Keij15": (lambda x, y: x**3 / 5 + y**3 / 2 - y - x, [WIDE, WIDE]),
    "Nguy3": (lambda x: x**5 + x**4 + x**3 + x**2 + x, [CENTRED]),
    "Nguy4": (lambda x: x**6 + x**5 + x**4 + x**3 + x**2 + x, [CENTRED]),
    "Nguy5": (lambda x: sin(x**2) * cos(x) - 1, [CENTRED]),
    "Nguy6": (lambda x: sin(x) + sin(x + x**2), [CENTRED]),
    "Nguy7": (lambda x: log(x + 1) + log(x**2 + 1), [(0, 2)]),
    "Nguy9": (lambda x, y: sin(x) + sin(y**2), [UNIT, UNIT]),
    "Nguy10": (lambda x, y: 2 * sin(x) * cos(y), [UNIT, UNIT]),
    "Nguy12": (lambda x, y: x**4 - x**3 + y**2 / 2 - y, [UNIT, UNIT]),
    "Sext": (lambda x: x**6 - 2 * x**4 + x**2, [CENTRED]),
}
GRID_SIDES = {1: 20, 2: 5, 3: 4}  # points along each variable, by the number of variables
PAPER_FORMULAS = 17  # any later ones are not the paper's

GROUPS = {
    "boolean": ["Cmp6", "Cmp8", "Maj6", "Maj8", "Mux6", "Mux11", "Par6", "Par8"],
    "categorical": [f"{kind}-a{i}" for kind in "DM" for i in range(1, 6)],
    "regression": list(FORMULAS)[:PAPER_FORMULAS],
}
GROUPS["paper"] = [name for group in GROUPS.values() for name in group]
GROUPS["push"] = push_tasks.NAMES

BOOLEAN_NAMES = {
    f"{prefix}{width}": (family, width)
    for prefix, family in BOOLEAN.items()
    for width in family.widths
}
TERM_NAMES = {
    f"{term.prefix}-{algebra}": (kind, algebra)
    for kind, term in TERMS.items()
    for algebra in ALGEBRAS
}
NAMES = dict.fromkeys([*GROUPS["paper"], *GROUPS["push"], *FORMULAS, *TERM_NAMES, *BOOLEAN_NAMES])


def problem_names(text: str) -> list[str]:
    """The benchmarks that `text` stands for: a name, a group, or a comma list of either."""
    names = []
    for part in text.split(","):
        name = lookup("problem", _without_zeros(part), [*GROUPS, *NAMES])
        names += GROUPS.get(name, [name])
    return list(dict.fromkeys(names))


def _without_zeros(name: str) -> str:
    """Cmp6 for cmp06. A Boolean family with a wrong width gets a message of its own."""
    sized = re.fullmatch(r"([A-Z][a-z]+)0*([0-9]+)", name.strip().capitalize())
    if not sized or sized[1] not in BOOLEAN:
        return name
    prefix, width = sized.groups()
    if prefix + width not in BOOLEAN_NAMES:
        widths = ", ".join(map(str, BOOLEAN[prefix].widths))
        raise InputError(f"there is no problem {prefix}{width}: {prefix} has the widths {widths}")
    return prefix + width


def is_benchmark(name: str) -> bool:
    """Whether a benchmark has just this `name`."""
    return name in NAMES


def domain_of(name: str) -> str:
    """The domain of the benchmark with this `name`."""
    if name in FORMULAS:
        return "regression"
    return "push" if name in GROUPS["push"] else "discrete"


@lru_cache(maxsize=4)
def benchmark(name: str) -> Problem:
    """The tree problem with a `name` that `problem_names` gave."""
    if name in FORMULAS:
        return _regression(name)
    if name in TERM_NAMES:
        kind, algebra = TERM_NAMES[name]
        table = [list(map(int, row)) for row in ALGEBRAS[algebra].split()]
        return term_problem(name, numbered(operation("a", table)), kind)
    family, width = BOOLEAN_NAMES[name]
    rows = np.arange(1 << width)
    bits = np.array([(rows >> bit & 1).astype(np.uint8) for bit in range(width)])
    return Problem(name, "discrete", GATES, bits, family.target(bits).astype(np.uint8))


def _regression(name: str) -> Problem:
    formula, ranges = FORMULAS[name]

    def tests(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return points.T.copy(), np.array([formula(*point) for point in points.tolist()])

    @cache
    def unseen() -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array(ranges).T
        return tests(np.random.default_rng(0).uniform(low, high, (UNSEEN_POINTS, len(ranges))))

    axes = [np.linspace(low, high, GRID_SIDES[len(ranges)]) for low, high in ranges]
    grid = np.array(list(product(*axes)))
    return Problem(name, "regression", PAPER_ARITHMETIC, *tests(grid), unseen)
