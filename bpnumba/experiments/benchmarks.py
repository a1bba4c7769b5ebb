"""The benchmark problems, by name."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import product
from math import cos, exp, log, pi, sin

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.instructions import GATES, PAPER_ARITHMETIC, InstructionSet, numbered, operation
from bpnumba.problems import Problem
from bpnumba.push import tasks as push_tasks

MAX_BITS = 20
UNSEEN_POINTS = 10_000


def _multiplexer(bits: np.ndarray) -> np.ndarray:
    address_bits = len(bits).bit_length() - 1
    return bits[address_bits + _number(bits[:address_bits]), np.arange(bits.shape[1])]


def _number(bits: np.ndarray) -> np.ndarray:
    return (1 << np.arange(len(bits))) @ bits


# Each family: its target as a function of bits [variable, test], and its widths.
BOOLEAN: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Sequence[int]]] = {
    "Cmp": (lambda x: np.less(*map(_number, np.split(x, 2))), range(2, MAX_BITS + 1, 2)),
    "Maj": (lambda x: 2 * x.sum(axis=0) > len(x), range(2, MAX_BITS + 1)),
    "Mux": (_multiplexer, (3, 6, 11, 20)),
    "Par": (lambda x: x.sum(axis=0) % 2, range(2, MAX_BITS + 1)),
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

# Each kind of term: its prefix in a problem's name, and its value, or None where it is free.
TERMS: dict[str, tuple[str, Callable[[int, int, int], int | None]]] = {
    "discriminator": ("D", lambda x, y, z: z if x == y else x),
    "malcev": ("M", lambda x, y, z: z if x == y else x if y == z else None),
    "majority": ("Maj", lambda x, y, z: x if x in (y, z) else y if y == z else None),
    "pixley": ("Pix", lambda x, y, z: z if x == y else x if z in (x, y) else None),
}

UNIT, CENTRED, WIDE = (0, 1), (-1, 1), (-3, 3)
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
GRID_SIDES = {1: 20, 2: 5, 3: 4}

GROUPS = {
    "boolean": ["Cmp6", "Cmp8", "Maj6", "Maj8", "Mux6", "Mux11", "Par6", "Par8"],
    "categorical": [f"{kind}-a{i}" for kind in "DM" for i in range(1, 6)],
    "regression": list(FORMULAS)[:17],  # any later ones are not the paper's
}
GROUPS["paper"] = [name for group in GROUPS.values() for name in group]
GROUPS["push"] = push_tasks.NAMES

CIRCUIT_NAMES = [f"{family}{bits}" for family, (_, widths) in BOOLEAN.items() for bits in widths]
TERM_NAMES = {
    f"{prefix}-{algebra}": (kind, algebra)
    for kind, (prefix, _) in TERMS.items()
    for algebra in ALGEBRAS
}


def problem_names(text: str) -> list[str]:
    """The problems that a name, a group or a comma list of either stands for."""
    known = [*GROUPS, *GROUPS["paper"], *GROUPS["push"], *FORMULAS, *TERM_NAMES, *CIRCUIT_NAMES]
    names = []
    for part in text.split(","):
        sized = re.fullmatch(r"([A-Z][a-z]+)0*([0-9]+)", part.strip().capitalize())
        if sized and sized[1] in BOOLEAN:
            part = sized[1] + sized[2]
            if part not in CIRCUIT_NAMES:
                widths = ", ".join(map(str, BOOLEAN[sized[1]][1]))
                raise InputError(f"there is no problem {part}: {sized[1]} has the widths {widths}")
        name = lookup("problem", part, known)
        names += GROUPS.get(name, [name])
    return list(dict.fromkeys(names))


def domain_of(name: str) -> str:
    return "regression" if name in FORMULAS else "push" if name in GROUPS["push"] else "discrete"


@lru_cache(maxsize=4)
def benchmark(name: str) -> Problem:
    """The tree problem with a name that `problem_names` gave."""
    if name in FORMULAS:
        return _regression(name)
    if name in TERM_NAMES:
        kind, algebra = TERM_NAMES[name]
        table = [list(map(int, row)) for row in ALGEBRAS[algebra].split()]
        return term_problem(name, numbered(operation("a", table)), kind)
    rows = np.arange(1 << int(name[3:]))
    bits = np.array([(rows >> i & 1).astype(np.uint8) for i in range(int(name[3:]))])
    return Problem(name, "discrete", GATES, bits, BOOLEAN[name[:3]][0](bits).astype(np.uint8))


def term_problem(name: str, operations: InstructionSet, kind: str) -> Problem:
    """The problem of finding a term of one of the kinds in TERMS."""
    values = range(len(np.asarray(operations[0].table)))
    cases = [(*xyz, TERMS[kind][1](*xyz)) for xyz in product(values, repeat=3)]
    table = np.array([case for case in cases if case[3] is not None], np.uint8).T.copy()
    return Problem(name, "discrete", operations, table[:3], table[3])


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
