"""The cells of an Excel workbook's sheet. openpyxl reads the file."""

import io
import re
import warnings
import zipfile
from contextlib import closing
from datetime import datetime, time
from itertools import islice, zip_longest
from typing import Any

import polars as pl
lazy import openpyxl
lazy from openpyxl.utils import column_index_from_string

from bpnumba.errors import InputError
from bpnumba.readers.grid import Grid, check_size, text_schema
from bpnumba.readers.options import Options

MAX_UNPACKED = 100 << 20
SAMPLE_ROWS = 200  # by which the fullest sheet is told


def read(file: io.BytesIO, options: Options, notes: list[str]) -> Grid:
    """The cells of the sheet in `file` that `options` name, or of the fullest visible one.

    `notes` is told which.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            rows = _rows(file.getvalue(), options.sheet, notes)
    except InputError, ModuleNotFoundError:
        raise
    except Exception as error:  # a damaged workbook raises errors of nearly any type
        raise InputError(f"not a sound .xlsx workbook: {error}") from None
    columns = list(zip_longest(*rows))
    if not columns:
        raise InputError("the sheet is empty")
    schema = text_schema(len(columns))
    texts = {name: list(map(_text, column)) for name, column in zip(schema, columns)}
    numbers = {
        name: [type(value) in (int, float) for value in column]
        for name, column in zip(schema, columns)
    }
    return Grid(pl.DataFrame(texts, schema), stored_numbers=pl.DataFrame(numbers))


def _text(value: Any) -> str | None:
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return None if value is None else str(value)


def _open(content: bytes, values: bool) -> Any:
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs write them wrongly
    return book


def _rows(content: bytes, name: str | None, notes: list[str]) -> list[list[Any]]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if "[Content_Types].xml" not in archive.namelist():
        raise InputError("this archive is not an .xlsx workbook; unpack it, or save it as .xlsx")
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
        raise InputError(f"the workbook unpacks to over {MAX_UNPACKED >> 20} MB; use CSV")
    with closing(_open(content, values=True)) as book:
        sheet = _sheet(book, name, notes)
        rows: list[list[Any]] = []
        width = 0
        for row in sheet.values:
            filled = [place for place, value in enumerate(row, 1) if value is not None]
            rows.append(list(row[: max(filled, default=0)]))
            width = max(width, len(rows[-1]))
            if filled:
                check_size(len(rows), width)
        # openpyxl's quick mode shows neither merged nor hidden cells, so the sheet's XML must.
        markup = archive.read(sheet._worksheet_path).decode(errors="replace")
        if re.search(r"<(\w+:)?f[ >]", markup):
            _check_formulas(content, sheet)
    if re.search(r'<(\w+:)?(row|col) [^<>]*hidden="(1|true)"', markup):
        notes.append("the sheet has hidden rows or columns, which are read like the others")
    _fill_merged(rows, markup)
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _fill_merged(rows: list[list[Any]], markup: str) -> None:
    """A cell that is merged downwards holds for each of its rows, unless it heads the table."""
    first_filled = next((place for place, row in enumerate(rows) if row), 0)
    for letters, top, bottom in re.findall(r'mergeCell ref="([A-Z]+)(\d+):\1(\d+)"', markup):
        column = column_index_from_string(letters) - 1
        first, *others = rows[int(top) - 1 : int(bottom)] or [[]]
        if int(top) - 1 > first_filled and column < len(first):
            for row in filter(None, others):
                row.extend([None] * (column + 1 - len(row)))
                row[column] = first[column]


def _sheet(book: Any, name: str | None, notes: list[str]) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        if name not in titles:
            raise InputError(f"no sheet is called {name!r}; there are {titles}")
        return book[name]
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    fullest = max(visible, key=_fullness, default=None)
    if fullest is None or (len(visible) < len(titles) and not _fullness(fullest)):
        raise InputError(f"only hidden sheets hold anything; name one of {titles} with --sheet")
    if len(titles) > 1:
        notes.append(f"read the sheet {fullest.title!r}; --sheet names another")
    return fullest


def _fullness(sheet: Any) -> int:
    return sum(value is not None for row in islice(sheet.values, SAMPLE_ROWS) for value in row)


def _check_formulas(content: bytes, sheet: Any) -> None:
    """Libraries write formulas with no result, or with 0 for each, for Excel to compute."""
    with closing(_open(content, values=False)) as book:
        pairs = zip(book[sheet.title].iter_rows(), sheet.iter_rows())
        results = [
            result
            for formulas, values in pairs
            for formula, result in zip(formulas, values)
            if formula.data_type == "f"
        ]
        stale = book.calculation is not None and book.calculation.fullCalcOnLoad
    lacking = [cell for cell in results if cell.value is None and cell.data_type == "n"]
    if stale and len(results) > 1 and all(cell.value == 0 for cell in results):
        lacking = results
    if lacking:
        raise InputError(
            f"formulas were never computed ({len(lacking):,}, from cell {lacking[0].coordinate}); "
            "open the workbook in a spreadsheet program and save it"
        )
