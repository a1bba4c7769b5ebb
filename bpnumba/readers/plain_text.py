"""The lines of a hand-written text file, with their numbers for messages."""

import re
from collections.abc import Iterator
from pathlib import Path

from bpnumba.errors import InputError
from bpnumba.readers.encoding import as_utf8
from bpnumba.readers.unpacking import unpacked

MAX_BYTES = 32 << 20
# It starts at a word's leading #, unless that word is a spreadsheet's error value.
COMMENT = re.compile(r"(?:^|\s)#(?!N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)")


def fault(path: Path, line: int, complaint: str) -> InputError:
    """The error that makes a `complaint` about a `line` of the file at `path`."""
    return InputError(f"{path}, line {line}: {complaint}")


def raw_lines(path: Path) -> list[bytes]:
    """All lines of the text file at `path`, in UTF-8."""
    content = unpacked(path, MAX_BYTES)
    try:
        return as_utf8(content).splitlines()
    except InputError as error:
        raise InputError(f"{path}: {error}; save the file as UTF-8") from None


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line of the file at `path` that holds more than a comment."""
    for number, raw in enumerate(raw_lines(path), 1):
        line = raw.decode()
        if "#" in line:
            line = COMMENT.split(line, maxsplit=1)[0]
        if "\0" in line:
            raise fault(path, number, "this is not text; save the file as UTF-8")
        if line.strip():
            yield number, line.strip()


def whole(path: Path, line: int, text: str, what: str) -> int:
    """The whole number in `text`, which gives `what` on a `line` of the file at `path`."""
    if not re.fullmatch("[0-9]{1,18}", text):
        raise fault(path, line, f"{what} must be a whole number, not {text[:40]!r}")
    return int(text)
