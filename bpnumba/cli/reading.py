"""The options that say how a table's file is read, for every command that reads one."""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from bpnumba.errors import extras
from bpnumba.readers.options import NO_HEADER, Options
lazy from bpnumba.readers import tables
lazy from bpnumba.readers.tables import Table

READING_OPTIONS = Options._fields
MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
MAX_ROW = 10**9


def _row(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_ROW:
        raise ArgumentTypeError(f"{text!r} is not the number of a row")
    return int(text)


def _header(text: str) -> str:
    return "none" if text.lower() in ("none", "no", "0") else str(_row(text))


def add_reading_options(parser: Any) -> None:
    """Add the options to `parser`, which may also be a group of arguments."""
    add = parser.add_argument
    add("--sheet", help="of a workbook (default: the fullest visible one)")
    add("--encoding", help="of a text file (default: detected)")
    add("--separator", metavar="CHARACTER", help="or tab, or space (default: detected)")
    add("--header", type=_header, metavar="ROW", help="that holds the names, or none")
    add("--decimal", choices=MARKS, metavar="MARK", help="point or comma, where 1.234 is in doubt")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="their order, where 01/02/2024 is in doubt")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--missing", metavar="WORD", help="that stands for no value, such as -999", **repeated)
    add("--categories", metavar="COLUMN", help="read this column as text", **repeated)
    add("--skip-row", type=_row, metavar="ROW", help="leave out this row", **repeated)
    add("--keep-totals", action="store_true", help="take rows that look like totals for data")


def reading_options(arguments: Namespace) -> Options:
    """The reading options among the parsed `arguments`."""
    given = {name: getattr(arguments, name) for name in READING_OPTIONS}
    given["decimal"] = MARKS.get(arguments.decimal)
    if arguments.header:
        given["header"] = NO_HEADER if arguments.header == "none" else int(arguments.header)
    return Options(**given)


def read_table(path: Path, arguments: Namespace) -> Table:
    """The table at `path`, read with the options that are among `arguments`."""
    with extras():
        return tables.read(path, reading_options(arguments))
