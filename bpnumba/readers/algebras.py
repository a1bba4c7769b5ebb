"""Finite algebras and tables of wanted values, from plain text and from UACalc's .ua files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

import numpy as np

from bpnumba.errors import InputError
from bpnumba.experiments.benchmarks import TERMS
from bpnumba.instructions import Instruction, InstructionSet, numbered, operation
from bpnumba.readers.plain_text import content_of, fault, lines_of, whole

MAX_ELEMENTS, MAX_OPERATIONS, MAX_VARIABLES = 32, 32, 20
KEYWORDS = ("elements", "operation", "term", "wanted")
Line = tuple[int, list[str]]  # its number and its words
Section = list[Line]  # a line that starts with a keyword, and the rows under it


class Wanted(NamedTuple):
    names: list[str]  # the variables', and then the value's
    cases: np.ndarray  # [column, case]


class Algebra(NamedTuple):
    elements: list[str]
    operations: InstructionSet
    goal: str | Wanted | None  # what the file itself asks for: a kind of term, or a table


def read_algebra(path: Path) -> Algebra:
    sections = _ua_sections(path) if path.suffix.lower() == ".ua" else _plain_sections(path)
    if not sections or sections[0][0][1][0] != "elements":
        raise fault(path, sections[0][0][0] if sections else 1, "the elements must be given first")
    line, (_, *elements) = sections[0][0]
    if not 2 <= len({*elements} - {*KEYWORDS}) == len(elements) <= MAX_ELEMENTS:
        raise fault(path, line, f"an algebra has 2 to {MAX_ELEMENTS} elements with distinct names")
    operations: dict[str, Instruction] = {}
    goals: list[str | Wanted] = []
    for i, ((line, (keyword, *words)), *rows) in enumerate(sections):
        if keyword in ("elements", "term") and rows:
            raise fault(path, rows[0][0], "this row is under neither `operation` nor `wanted`")
        if keyword == "operation":
            each = _operation(path, (line, words), rows, elements)
            if operations.setdefault(each.name, each) is not each:
                raise fault(path, line, f"two operations have the name {each.name}")
            if len(operations) > MAX_OPERATIONS:
                raise fault(path, line, f"an algebra has at most {MAX_OPERATIONS} operations")
        elif keyword == "wanted":
            goals.append(_wanted(path, [(line, words)] * bool(words) + rows, elements))
        elif keyword == "term":
            goals.append(re.sub("['’]", "", " ".join(words).lower()))
            if goals[-1] not in TERMS:
                raise fault(path, line, f"the term must be one of {', '.join(TERMS)}")
        if len(goals) > 1 or (i and keyword == "elements"):
            raise fault(path, line, "a file has one `elements`, and one `term` or `wanted` at most")
    if not operations:
        raise fault(path, line, "the file ends without an operation")
    return Algebra(elements, numbered(*operations.values()), goals[0] if goals else None)


def read_wanted(path: Path, elements: list[str]) -> Wanted:
    return _wanted(path, _words(lines_of(path)), elements)


def _words(lines: Iterable[tuple[int, str]]) -> list[Line]:
    return [(number, words) for number, text in lines if (words := re.findall(r'[^\s,;"]+', text))]


def _plain_sections(path: Path) -> list[Section]:
    sections: list[Section] = []
    for number, words in _words(lines_of(path)):
        if words[0].lower() in KEYWORDS or not sections:
            sections.append([(number, [words[0].lower(), *words[1:]])])
        else:
            sections[-1].append((number, words))
    return sections


def _ua_sections(path: Path) -> list[Section]:
    """The sections that the same algebra would have in plain text."""
    parser, sections, text = expat.ParserCreate(), list[Section](), list[str]()
    head: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        text.clear()
        if tag == "row" and sections and re.search("[0-9]", label := attributes.get("r", "")):
            place, count = 0, len(sections[0][0][1]) - 1
            for argument in re.findall("[0-9]{1,9}", label):
                place = place * count + int(argument)
            if place != len(sections[-1]) - 1:
                raise fault(path, parser.CurrentLineNumber, f"the row {label[:40]} is out of order")
        if tag.endswith("Algebra") and (tag != "basicAlgebra" or sections):
            raise fault(path, parser.CurrentLineNumber, "only a single basicAlgebra can be read")

    def end(tag: str) -> None:
        line, content = parser.CurrentLineNumber, "".join(text).strip()
        if tag == "cardinality":
            count = min(whole(path, line, content, tag), MAX_ELEMENTS + 1)
            sections.append([(line, ["elements", *map(str, range(count))])])
        elif tag in ("opName", "arity"):
            head[tag] = "_".join(content.split())
        elif tag == "opSymbol":
            sections.append([(line, ["operation", head.pop("opName", ""), head.pop("arity", "")])])
        elif tag == "row" and sections:
            sections[-1] += _words([(line, content)])

    def refuse(*_: object) -> None:
        raise fault(path, parser.CurrentLineNumber, "a .ua file defines no entities")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = text.append, refuse
    content = content_of(path)
    try:  # XML allows nothing before its declaration, but blank lines do no harm
        parser.Parse(re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", content), True)
    except (expat.ExpatError, LookupError) as error:
        cause, line = str(error).partition(": line")[0], parser.ErrorLineNumber
        raise fault(path, line, f"the XML is cut off or broken: {cause}") from None
    return sections


def _values(path: Path, rows: list[Line], width: int, elements: list[str]) -> list[list[int]]:
    places = {name: place for place, name in enumerate(elements)}
    for line, words in rows:
        if len(words) != width:
            raise fault(path, line, f"the row has {len(words)} values, not {width}")
        if stray := next((word for word in words if word not in places), None):
            raise fault(path, line, f"{stray[:40]!r} is not an element ({' '.join(elements)})")
    return [[places[word] for word in words] for _, words in rows]


def _operation(path: Path, head: Line, rows: list[Line], elements: list[str]) -> Instruction:
    (line, words), count = head, len(elements)
    if len(words) != 2 or not words[0] or words[1] not in ("0", "1", "2", "3"):
        raise fault(path, line, "an operation needs a name, and then 0, 1, 2 or 3 arguments")
    name, arity = words[0], int(words[1])
    table, needed = _values(path, rows, count if arity else 1, elements), count ** max(arity - 1, 0)
    if len(rows) != needed:
        line = [head, *rows][min(len(rows), needed + 1)][0]
        raise fault(path, line, f"the table of {name} has {len(rows)} rows, not {needed}")
    if re.fullmatch("x?[0-9]+", name):  # which a program would take for a variable or a number
        name = f"op{name}"
    infix = f"{{}} {name} {{}}" if arity == 2 and re.fullmatch(r"[^\w{}()]+", name) else ""
    # A constant becomes an operation that ignores its one argument.
    return operation(name, np.resize(table, (count,) * max(arity, 1)), infix)


def _wanted(path: Path, rows: list[Line], elements: list[str]) -> Wanted:
    if not rows:
        raise InputError(f"{path} has no wanted values")
    line, names = rows[0]
    if not 2 <= len(names) <= MAX_VARIABLES + 1:
        raise fault(path, line, f"a row has 1 to {MAX_VARIABLES} arguments, and then the value")
    if {*names} & {*elements}:
        variables = range(len(names) - 1)
        names = ["xyz"[i] if len(variables) <= 3 else f"x{i}" for i in variables] + ["t"]
    elif len({*names}) < len(names) or not (rows := rows[1:]):
        raise fault(path, line, "a header needs distinct names, and rows under it")
    cases: dict[tuple[int, ...], tuple[int, int]] = {}
    for (line, _), (*arguments, value) in zip(rows, _values(path, rows, len(names), elements)):
        earlier, known = cases.setdefault(tuple(arguments), (line, value))
        if known != value:
            raise fault(path, line, f"the row contradicts line {earlier}")
    table = [(*arguments, value) for arguments, (_, value) in sorted(cases.items())]
    return Wanted(names, np.array(table, np.uint8).T.copy())
