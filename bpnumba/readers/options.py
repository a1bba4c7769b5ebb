"""What a user may say about a table's file, where its content leaves a doubt."""

from collections.abc import Sequence
from typing import NamedTuple

NO_HEADER = 0


class Options(NamedTuple):
    """Each field is the command-line option of that name; docs/files.md describes them."""

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None  # a character, "tab" or "space"
    header: int | None = None  # the row of names, or NO_HEADER
    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy", "mdy" or "ymd"
    missing: Sequence[str] = ()
    categories: Sequence[str] = ()
    skip_row: Sequence[int] = ()
    keep_totals: bool = False
