"""An algebra's file as sections of words, from plain text and from UACalc's .ua files."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from bpnumba.readers.plain_text import MAX_BYTES, fault, lines_of, whole
from bpnumba.readers.unpacking import unpacked

MAX_ELEMENTS = 32
KEYWORDS = ("elements", "operation", "term", "wanted")


class Row(NamedTuple):
    """The words of a line."""

    line: int
    words: list[str]


class Section(NamedTuple):
    """A line that starts with a keyword, and the rows under it."""

    line: int
    keyword: str
    words: list[str]
    rows: list[Row]


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', text)


def rows_of(path: Path) -> list[Row]:
    """Each line with a word in the plain text at `path`."""
    rows = (Row(line, _words(text)) for line, text in lines_of(path))
    return [row for row in rows if row.words]


def plain_sections(path: Path) -> list[Section]:
    """The sections of the plain text at `path`."""
    sections: list[Section] = []
    for row in rows_of(path):
        keyword = row.words[0].lower()
        if keyword in KEYWORDS or not sections:
            sections.append(Section(row.line, keyword, row.words[1:], []))
        else:
            sections[-1].rows.append(row)
    return sections


def ua_sections(path: Path) -> list[Section]:
    """The sections that the algebra in the .ua file at `path` would have in plain text."""
    reader = _UaReader(path)
    # XML allows nothing before its declaration, but blank lines do no harm.
    content = re.sub(rb"\A(\s+)(<\?xml[^>]*>)", rb"\2\1", unpacked(path, MAX_BYTES))
    try:
        reader.parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        cause = str(error).partition(": line")[0]
        line = reader.parser.ErrorLineNumber
        raise fault(path, line, f"the XML is cut off or broken: {cause}") from None
    return reader.sections


class _UaReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sections: list[Section] = []
        self.text: list[str] = []  # since the last opening tag
        self.symbol: dict[str, str] = {}  # the name and arity of the next operation
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self.text.append
        self.parser.EntityDeclHandler = self._refuse_entity

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.text.clear()
        line = self.parser.CurrentLineNumber
        if tag.endswith("Algebra") and (tag != "basicAlgebra" or self.sections):
            raise fault(self.path, line, "only a single basicAlgebra can be read")
        label = attributes.get("r", "")  # a row's first arguments, such as [0,2]
        arguments = re.findall("[0-9]{1,9}", label)
        if tag == "row" and self.sections and arguments:
            place = 0
            for argument in arguments:
                place = place * len(self.sections[0].words) + int(argument)
            if place != len(self.sections[-1].rows):
                raise fault(self.path, line, f"the row {label[:40]} is out of order")

    def _end(self, tag: str) -> None:
        line = self.parser.CurrentLineNumber
        text = "".join(self.text).strip()
        if tag == "cardinality":
            count = min(whole(self.path, line, text, tag), MAX_ELEMENTS + 1)
            self.sections.append(Section(line, "elements", [str(i) for i in range(count)], []))
        elif tag in ("opName", "arity"):
            self.symbol[tag] = "_".join(text.split())
        elif tag == "opSymbol":
            words = [self.symbol.pop("opName", ""), self.symbol.pop("arity", "")]
            self.sections.append(Section(line, "operation", words, []))
        elif tag == "row" and self.sections and _words(text):
            self.sections[-1].rows.append(Row(line, _words(text)))

    def _refuse_entity(self, *declaration: object) -> None:
        raise fault(self.path, self.parser.CurrentLineNumber, "a .ua file defines no entities")
