"""Finite algebras, and tables of the values that a term must take."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.instructions import Instruction, InstructionSet, numbered, operation
from bpnumba.readers.algebra_sections import (
    KEYWORDS,
    MAX_ELEMENTS,
    Row,
    Section,
    plain_sections,
    rows_of,
    ua_sections,
)
from bpnumba.readers.plain_text import fault
from bpnumba.terms import TERMS

MAX_OPERATIONS = 32
MAX_VARIABLES = 20
FORMATS = {".ua": ua_sections}  # by suffix; any other is plain text


class Wanted(NamedTuple):
    """The values that a term must take."""

    names: list[str]  # the variables', and then the value's
    cases: np.ndarray  # [column, case]


class Algebra(NamedTuple):
    """A finite set with operations on it."""

    elements: list[str]
    operations: InstructionSet
    goal: str | Wanted | None  # what the file itself asks for: a kind of term, or a table


def read_algebra(path: Path) -> Algebra:
    """The algebra in the file at `path`."""
    sections = FORMATS.get(path.suffix.lower(), plain_sections)(path)
    if not sections or sections[0].keyword != "elements":
        raise fault(path, sections[0].line if sections else 1, "the elements must be given first")
    elements = _elements(path, sections[0])
    operations: dict[str, Instruction] = {}
    goal = None
    for section in sections[1:]:
        if section.keyword == "operation":
            new = _operation(path, section, elements)
            if new.name in operations:
                raise fault(path, section.line, f"two operations have the name {new.name}")
            if len(operations) == MAX_OPERATIONS:
                raise fault(path, section.line, f"the limit is {MAX_OPERATIONS} operations")
            operations[new.name] = new
        elif section.keyword == "elements" or goal is not None:
            complaint = "a file has one `elements`, and one `term` or `wanted` at most"
            raise fault(path, section.line, complaint)
        else:
            goal = _goal(path, section, elements)
    if not operations:
        raise fault(path, sections[-1].line, "the file ends without an operation")
    return Algebra(elements, numbered(*operations.values()), goal)


def read_wanted(path: Path, elements: list[str]) -> Wanted:
    """The table of wanted values in the file at `path`, for an algebra of these `elements`."""
    return _wanted(path, rows_of(path), elements)


def _refuse_rows(path: Path, section: Section) -> None:
    if section.rows:
        complaint = "this row is under neither `operation` nor `wanted`"
        raise fault(path, section.rows[0].line, complaint)


def _elements(path: Path, section: Section) -> list[str]:
    distinct = set(section.words) - set(KEYWORDS)
    if len(distinct) < len(section.words) or not 2 <= len(distinct) <= MAX_ELEMENTS:
        complaint = f"an algebra has 2 to {MAX_ELEMENTS} elements with distinct names"
        raise fault(path, section.line, complaint)
    _refuse_rows(path, section)
    return section.words


def _goal(path: Path, section: Section, elements: list[str]) -> str | Wanted:
    if section.keyword == "wanted":
        first = [Row(section.line, section.words)] if section.words else []
        return _wanted(path, first + section.rows, elements)
    _refuse_rows(path, section)
    term = re.sub("['’]", "", " ".join(section.words).lower())  # as in Mal'cev
    if term not in TERMS:
        raise fault(path, section.line, f"the term must be one of {', '.join(TERMS)}")
    return term


def _values(path: Path, rows: list[Row], width: int, elements: list[str]) -> list[list[int]]:
    """The place among the elements of each word, in rows that must have `width` of them."""
    places = {name: place for place, name in enumerate(elements)}
    for line, words in rows:
        if len(words) != width:
            raise fault(path, line, f"the row has {len(words)} values, not {width}")
        for word in words:
            if word not in places:
                raise fault(path, line, f"{word[:40]!r} is not an element ({' '.join(elements)})")
    return [[places[word] for word in row.words] for row in rows]


def _operation(path: Path, section: Section, elements: list[str]) -> Instruction:
    line, _, words, rows = section
    if len(words) != 2 or not words[0] or words[1] not in ("0", "1", "2", "3"):
        raise fault(path, line, "an operation needs a name, and then 0, 1, 2 or 3 arguments")
    name = words[0]
    arity = int(words[1])
    count = len(elements)
    table = _values(path, rows, count if arity > 0 else 1, elements)
    needed = count ** max(arity - 1, 0)
    if len(rows) != needed:
        if rows:  # the last row, or the first that is too many
            line = rows[: needed + 1][-1].line
        raise fault(path, line, f"the table of {name} has {len(rows)} rows, not {needed}")
    if re.fullmatch("x?[0-9]+", name):  # which a program would take for a variable or a number
        name = f"op{name}"
    is_sign = re.fullmatch(r"[^\w{}()]+", name)
    infix = f"{{}} {name} {{}}" if arity == 2 and is_sign else ""
    # A constant becomes an operation that ignores its one argument.
    return operation(name, np.resize(table, (count,) * max(arity, 1)), infix)


def _wanted(path: Path, rows: list[Row], elements: list[str]) -> Wanted:
    if not rows:
        raise InputError(f"{path} has no wanted values")
    line, names = rows[0]
    variables = len(names) - 1
    if not 1 <= variables <= MAX_VARIABLES:
        raise fault(path, line, f"a row has 1 to {MAX_VARIABLES} arguments, and then the value")
    if set(names) & set(elements):  # there is no header
        letters = "xyz"[:variables] if variables <= 3 else [f"x{i}" for i in range(variables)]
        names = [*letters, "t"]
    else:
        rows = rows[1:]
        if len(set(names)) < len(names) or not rows:
            raise fault(path, line, "a header needs distinct names, and rows under it")
    values: dict[tuple[int, ...], int] = {}
    first_lines: dict[tuple[int, ...], int] = {}
    for row, places in zip(rows, _values(path, rows, len(names), elements)):
        arguments = tuple(places[:-1])
        earlier = first_lines.setdefault(arguments, row.line)
        if values.setdefault(arguments, places[-1]) != places[-1]:
            raise fault(path, row.line, f"the row contradicts line {earlier}")
    table = [(*arguments, value) for arguments, value in sorted(values.items())]
    return Wanted(names, np.array(table, np.uint8).T.copy())
