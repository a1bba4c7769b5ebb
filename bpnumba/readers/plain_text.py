"""The lines of a hand-written text file, with their numbers for messages."""

import re
from collections.abc import Iterator
from pathlib import Path

from bpnumba.errors import InputError

MAX_BYTES = 32 << 20
# It starts at a word's leading #, unless that word is a spreadsheet's error value.
COMMENT = re.compile(r"(?:^|\s)#(?!N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!)")


def content_of(path: Path) -> bytes:
    with open(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB")
    return content


def fault(path: Path, line: int, complaint: str) -> InputError:
    return InputError(f"{path}, line {line}: {complaint}")


def lines_of(path: Path) -> Iterator[tuple[int, str]]:
    """Each line that holds more than a comment."""
    for number, raw in enumerate(content_of(path).splitlines(), 1):
        line = raw.decode("utf-8-sig", "replace")
        line = (COMMENT.split(line, 1)[0] if "#" in line else line).strip()
        if "\ufffd" in line or "\0" in line:
            raise fault(path, number, "this is not UTF-8 text; save the file in that encoding")
        if line:
            yield number, line


def whole(path: Path, line: int, text: str, what: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise fault(path, line, f"{what} must be a whole number, not {text[:40]!r}")
    return int(text)
