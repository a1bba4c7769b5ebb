"""The lines of a hand-written text file, with their numbers for messages."""

import re
from collections.abc import Iterator
from pathlib import Path

from bpnumba.errors import InputError
from bpnumba.readers.encoding import as_utf8

MAX_BYTES = 32 << 20
# It starts at a word's leading #, unless that word is a spreadsheet's error value.
COMMENT = re.compile(r"(?:^|\s)#(?!N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)")


def content_of(path: Path) -> bytes:
    """The bytes of the file at `path`, which must be within the limit."""
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
    return content


def fault(path: Path, line: int, complaint: str) -> InputError:
    """The error that makes a `complaint` about a `line` of the file at `path`."""
    return InputError(f"{path}, line {line}: {complaint}")


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line of the file at `path` that holds more than a comment."""
    content = content_of(path)
    try:
        content = as_utf8(content)
    except InputError as error:
        raise InputError(f"{path}: {error}; save the file as UTF-8") from None
    for number, raw in enumerate(content.splitlines(), 1):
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
