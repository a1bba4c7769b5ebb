"""A file's cells before anything is known of their meaning: what each table format yields."""

from typing import NamedTuple

import polars as pl

from bpnumba.errors import InputError

MAX_CELLS = 50_000_000
MAX_COLUMNS = 2000
ALIGNED = " "  # the separator of a file whose columns are set apart by runs of spaces


class Grid(NamedTuple):
    """Row i of `cells` is row i + 1 as a spreadsheet shows the file."""

    cells: pl.DataFrame  # text as typed; null where empty
    separator: str | None = None  # of a text file with several columns
    lengths: tuple[int, ...] = ()  # the cells, empty ones too, in each first line of a text file
    stored_numbers: pl.DataFrame | None = None  # true where a workbook holds a number, not text


def check_size(rows: int, columns: int) -> None:
    """Refuse a table of so many `rows` and `columns` if it is over a limit."""
    if columns > MAX_COLUMNS:
        raise InputError(f"the table is over the limit of {MAX_COLUMNS:,} columns")
    if rows * columns > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells")


def text_schema(columns: int) -> pl.Schema:
    """The schema of a grid's cells, given the number of `columns`."""
    return pl.Schema({str(column): pl.String for column in range(columns)})
