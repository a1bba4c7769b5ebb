"""Tables as people save them, read into named columns.

A format yields a `Grid` of cells. header.py finds the names, this file the rows that are data,
and columns.py what each column means.
"""

import io
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from bpnumba.errors import InputError, lookup
from bpnumba.inputs import kind_of
from bpnumba.readers import delimited, workbooks
from bpnumba.readers.columns import Column, Context
from bpnumba.readers.grid import ALIGNED, Grid
from bpnumba.readers.header import REMARK, Header, find_header, is_hashed
from bpnumba.readers.numerals import marks_shown
from bpnumba.readers.options import Options
from bpnumba.readers.totals import find_totals
from bpnumba.readers.unpacking import unpacked
from bpnumba.support.cells import cell_text

MAX_BYTES = 1 << 30
MAX_FOOTER = 30  # rows
# Each by the bytes that a file starts with. The first that matches is taken.
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or locked Excel file",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF file",
}
FORMATS: dict[bytes, Callable[[io.BytesIO, Options, list[str]], Grid]] = {
    b"PK\3\4": workbooks.read,
    b"": delimited.read,
}


class Table:
    """A file's data by column. Reading a column may add to `notes`, so tell them afterwards."""

    def __init__(self, grid: Grid, options: Options, notes: list[str]) -> None:
        self.notes = notes
        held = _filled_rows(grid.cells)
        filled = np.setdiff1d(held, np.array(options.skip_row) - 1, True)
        if not len(filled):
            raise InputError("the file is empty")
        header = find_header(grid, filled, options.header, notes)
        rows = _data_rows(grid, header, filled[filled >= header.start], options, notes)
        self.rows = rows + 1  # as a spreadsheet shows them
        self.empty_rows = np.setdiff1d(np.arange(rows[0], rows[-1]), held, True) + 1  # among those
        cells = _take(grid.cells, rows)
        _check_widths(cells, self.rows, header, grid.separator)
        stored = None if grid.stored_numbers is None else _take(grid.stored_numbers, rows)

        @cache
        def marks() -> set[str]:
            texts = (c if stored is None else c.filter(~stored[c.name]) for c in cells)
            return set().union(*map(marks_shown, texts))

        context = Context(self.rows, grid.separator, options, notes, marks)
        self.all_columns: list[Column] = []  # those without a name too
        self.columns: dict[str, Column] = {}
        for place, (name, typed) in enumerate(zip(header.names, cells)):
            column = Column(name, typed, None if stored is None else stored[:, place], context)
            if name in self.columns:
                raise InputError(f"two columns are called {name!r}; rename one")
            if name:
                self.columns[name] = column
            if name or column.texts.count():
                self.all_columns.append(column)
                if not name:
                    notes.append(f"column {place + 1} has no name, so no model can use it")
        self._categories = {lookup("column", name, self.columns) for name in options.categories}

    @property
    def names(self) -> list[str]:
        """The names of the columns, in the file's order."""
        return list(self.columns)

    def where(self, name: str, row: int) -> str:
        """The place of the cell in column `name` and the data's `row`, for a message."""
        return self.columns[name].where(row)

    def column(self, name: str) -> np.ndarray:
        """The column `name` as the numbers, times or text that its cells show it to be."""
        return self.text(name) if name in self._categories else self.columns[name].meaning()

    def numbers(self, name: str) -> np.ndarray:
        """The column `name`, which must hold numbers; NaN where missing."""
        return self.columns[name].numbers()

    def holds_percentages(self, name: str) -> bool:
        """Whether the column `name` is written with percent signs."""
        return self.columns[name].texts.str.contains("[%％]$").any()

    def times(self, name: str) -> np.ndarray:
        """The column `name`, which must hold dates, in UTC; NaT where missing."""
        return self.columns[name].times()

    def text(self, name: str) -> np.ndarray:
        """The column `name` as text; empty where missing."""
        return self.columns[name].text()

    def labels(self, name: str) -> np.ndarray:
        """The column `name` as the labels of classes: as typed, and empty where missing."""
        return self.columns[name].labels()


def read(path: Path, options: Options | None = None) -> Table:
    """The table in the file at `path`, whatever its suffix. `options` settle what is in doubt."""
    options = options or Options()
    notes: list[str] = []
    file = io.BytesIO(unpacked(path, MAX_BYTES))
    try:
        return Table(_grid(file, options, notes), options, notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _grid(file: io.BytesIO, options: Options, notes: list[str]) -> Grid:
    for start, what in UNREAD.items():
        if file.getvalue().startswith(start):
            raise InputError(f"this is {what}; save the table as .xlsx or CSV")
    reader = next(FORMATS[start] for start in FORMATS if file.getvalue().startswith(start))
    return reader(file, options, notes)


def _take(frame: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Most files' rows are one run, which needs no copy."""
    first = int(rows[0])
    return frame.slice(first, len(rows)) if rows[-1] - first < len(rows) else frame[rows]


def _is_filled(texts: pl.Series) -> np.ndarray:
    return texts.str.contains(r"\S").fill_null(False).to_numpy()


def _filled_rows(cells: pl.DataFrame) -> np.ndarray:
    filled = _is_filled(cells[:, 0]).copy()
    for texts in cells[:, 1:]:
        empty = np.flatnonzero(~filled)
        if not len(empty):
            break
        filled[empty] = _is_filled(texts[empty])
    return np.flatnonzero(filled)


def _data_rows(
    grid: Grid, header: Header, rows: np.ndarray, options: Options, notes: list[str]
) -> np.ndarray:
    """The `rows` below the header, without those that hold something else."""
    finders = {"comments": _comments, "the names again": _repeated_headers, "a footer": _footer}
    if not options.keep_totals:
        finders["totals (--keep-totals keeps them)"] = _totals
    for what, find in finders.items():
        places = find(_take(grid.cells, rows), header, rows + 1) if len(rows) else []
        if len(places):
            more = f" and {len(places) - 1:,} more" if len(places) > 1 else ""
            notes.append(f"left out row {rows[places[0]] + 1}{more}, as {what}")
            rows = np.delete(rows, places)
    if not len(rows):
        raise InputError("the table has a header but no rows")
    return rows


def _comments(cells: pl.DataFrame, header: Header, rows: np.ndarray) -> list[int]:
    """In a column of text, #1 and #ff0000 are values."""
    first = cells[:, 0].str.strip_chars_start()
    hashed = first.str.starts_with("#").arg_true().to_numpy()
    if not len(hashed):
        return []
    is_comment = first[hashed].str.contains(REMARK).to_numpy().copy()
    if 0 in header.measured:
        is_comment[:] = [is_hashed(text.strip()) for text in first[hashed]]
    elif cells.width > 1:
        is_comment |= ~np.isin(np.arange(len(hashed)), _filled_rows(cells[hashed, 1:]))
    return hashed[is_comment].tolist()


def _repeated_headers(cells: pl.DataFrame, header: Header, rows: np.ndarray) -> list[int]:
    """Files that were joined end to end repeat their names."""
    named = [place for place, name in enumerate(header.names) if name]
    if len(named) < 2 and not header.measured:
        return []
    same = np.arange(len(cells))
    for place in named:
        texts = cells[:, place] if len(same) == len(cells) else cells[same, place]
        same = same[(texts.str.strip_chars() == header.names[place]).fill_null(False).to_numpy()]
        if not len(same):
            break
    are_words = any(kind_of(header.names[place]) == "word" for place in named)
    return same.tolist() if are_words else []


def _footer(cells: pl.DataFrame, header: Header, rows: np.ndarray) -> list[int]:
    """Last rows with no number or date, whose first cell is a remark where one should be."""
    footer: list[int] = []
    if header.width == 1 or not header.measured:
        return footer
    for place in reversed(range(max(len(cells) - MAX_FOOTER, 1), len(cells))):
        row = [cell_text(text) for text in cells.row(place)]
        filled = [column for column, text in enumerate(row) if kind_of(text)]
        if not filled or any(kind_of(row[column]) != "word" for column in filled):
            break
        if rows[place] > rows[place - 1] + 1 or (len(filled) == 1 and filled[0] in header.measured):
            footer = list(range(place, len(cells)))
    return footer


def _totals(cells: pl.DataFrame, header: Header, rows: np.ndarray) -> list[int]:
    return find_totals(cells, header.measured, rows)


def _check_widths(
    cells: pl.DataFrame, rows: np.ndarray, header: Header, separator: str | None
) -> None:
    """A row that is too long, or in an aligned file too short, has cells in the wrong columns."""
    wrong = np.zeros(len(cells), bool)
    for texts in cells[:, header.width :]:
        wrong |= _is_filled(texts)
    if separator == ALIGNED:
        wrong |= cells[:, header.width - 1].is_null().to_numpy()
    if wrong.any():
        place = int(np.argmax(wrong))
        count = max(i for i, text in enumerate(cells.row(place), 1) if text is not None)
        advice = "put quotes around a cell that holds the separator"
        if separator == ALIGNED:
            advice = "write NA for a missing value, and put quotes around a name with spaces"
        raise InputError(
            f"row {rows[place]} has {count} cells, and the header {header.width}; {advice}, or "
            "give --separator, --header or --skip-row"
        )
