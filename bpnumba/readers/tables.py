"""Tables as people save them: CSV, TSV and Excel files, read into named columns."""

import codecs
import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import BinaryIO

import chardet
import clevercsv
import numpy as np

from bpnumba.errors import InputError

MAX_BYTES, MAX_WORKBOOK_BYTES = 1 << 30, 100 << 20
MAX_CELLS, MAX_COLUMNS, MAX_LINE = 50_000_000, 2000, 1 << 20
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 cp949 gb18030"
MISSING = re.compile(r"|n/?a|nan|null|\?|#(n/a|div/0!|value!|ref!|num!|name\?|null!)", re.I)
SPECIAL = {"true": 1.0, "false": 0.0, "none": math.nan, "-": math.nan, ".": math.nan}
SPECIAL |= {sign + word: math.inf for sign in ("", "+", "-") for word in ("inf", "infinity")}
# A number with each decimal mark. The other mark, or a space, may group its thousands.
NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d?\d?([{other} ]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


@dataclass
class Table:
    """Each column is a few long strings of cells joined by NUL, which takes little memory."""

    chunks: dict[str, list[str]]
    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    separator: str
    notes: list[str]

    def cells(self, name: str) -> list[str]:
        return "\0".join(self.chunks[name]).split("\0")

    def text(self, name: str) -> np.ndarray:
        return np.array([_tidy(cell) for cell in self.cells(name)], "T")

    def where(self, name: str, row: int) -> str:
        return f"row {self.rows[row]} of column {name!r}"

    def _marks(self, name: str) -> set[str]:
        """The decimal marks that the first cells of a column prove."""
        cells = self.chunks[name][0][:2000].lower().split("\0")
        fits = ([mark for mark in ".," if NUMBER[mark].fullmatch(c.strip())] for c in cells)
        return {marks[0] for marks in fits if len(marks) == 1}

    @cached_property
    def _usual_marks(self) -> set[str]:
        marks = set().union(*map(self._marks, self.chunks))
        return marks or {",": {"."}, ";": {","}}.get(self.separator, marks)

    def parse(self, name: str) -> np.ndarray:
        """A column's numbers: NaN for a missing one, and infinity for a cell that is none."""
        cells, whole = self.cells(name), "".join(self.chunks[name])
        marks = self._marks(name) or self._usual_marks
        mark = "," if marks == {","} else "."
        if "_" not in whole and (mark == "." or "." not in whole):
            try:
                return np.array(cells, float)
            except ValueError:
                pass
        # 1,234 is no number unless something else in the table shows what the comma means.
        values = {c: math.inf if "," in c and not marks else _number(c, mark) for c in set(cells)}
        return np.array([values[cell] for cell in cells])

    def numbers(self, name: str, parsed: np.ndarray | None = None) -> np.ndarray:
        """A column that must hold numbers, with NaN for the missing ones."""
        values = self.parse(name) if parsed is None else parsed
        if len(bad := np.flatnonzero(np.isinf(values))):
            raise InputError(
                f"{self.where(name, bad[0])} holds {self.cells(name)[bad[0]][:40]!r}, which is not "
                "plainly a finite number; correct the cell or empty it"
            )
        return values

    def column(self, name: str) -> np.ndarray:
        """Numbers or text. Many different numbers and a few words are numbers with mistakes."""
        values = self.parse(name)
        words, numbers = np.isinf(values).sum(), values[np.isfinite(values)]
        if words and not (words < len(numbers) and (words == 1 or len(np.unique(numbers)) > 12)):
            text = self.text(name)
            if not {cell.lower() for cell in text[np.isinf(values)].tolist()} <= SPECIAL.keys():
                return text
        return self.numbers(name, values)


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def _number(cell: str, mark: str) -> float:
    cell = unicodedata.normalize("NFKC", cell).strip().lower().replace("\N{MINUS SIGN}", "-")
    if NUMBER[mark].fullmatch(cell):
        return float(cell.replace(" ", "").replace(".,".strip(mark), "").replace(",", "."))
    return math.nan if MISSING.fullmatch(cell) else SPECIAL.get(cell, math.inf)


def read(path: Path, encoding: str | None = None, sheet: str | None = None) -> Table:
    with path.open("rb") as opened:
        file = opened if opened.seekable() else io.BytesIO(opened.read(MAX_BYTES + 1))
        try:
            if file.seek(0, io.SEEK_END) > MAX_BYTES:
                raise InputError(f"the file is over the limit of {MAX_BYTES >> 30} GB")
            file.seek(0)
            head = file.read(MAX_LINE)
            if head.startswith(b"\xd0\xcf\x11\xe0"):
                raise InputError("this is an old or locked Excel file; save it as .xlsx or CSV")
            if head.startswith(b"PK\3\4"):
                return _read_workbook(file, sheet)
            return _read_text(file, head, encoding)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeError as error:
            raise InputError(f"{path}: {error}; name the encoding with --encoding") from None


def _read_text(file: BinaryIO, head: bytes, encoding: str | None) -> Table:
    encoding = encoding or chardet.detect(head, include_encodings=ENCODINGS.split())["encoding"]
    if not encoding:
        raise InputError("this is neither text nor an .xlsx workbook")
    try:
        text = io.TextIOWrapper(file, encoding, newline="")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    start = codecs.decode(head[:20_000], encoding, "ignore").replace("\0", "")
    start = re.sub(r"[^\s,;|\"']{100,}", "x", start)  # the sniffer's time grows as their square
    dialect = clevercsv.Sniffer().sniff(start, ",;\t|") if start.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    file.seek(0)
    blocks = iter(partial(file.read, MAX_LINE), b"")
    if sum(block.count(separator.encode()) + block.count(b"\n") for block in blocks) > MAX_CELLS:
        raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells")
    text.seek(0)

    def lines() -> Iterator[str]:
        while line := text.readline(MAX_LINE):
            if len(line) == MAX_LINE:
                raise InputError(f"a line is over the limit of {MAX_LINE:,} characters")
            yield line.replace("\0", "")

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _gather(reader, separator)
    except csv.Error as error:
        raise InputError(f"a quote is amiss in or above line {reader.line_num}: {error}") from None


def _read_workbook(file: BinaryIO, name: str | None) -> Table:
    import openpyxl  # slow to import, and only workbooks need it

    try:
        if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"the workbook unpacks to over {MAX_WORKBOOK_BYTES >> 20} MB; use CSV")
        with (
            warnings.catch_warnings(action="ignore"),  # about styles, which do not matter here
            closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            if name and name not in book.sheetnames:
                raise InputError(f"no sheet is called {name!r}; there are {book.sheetnames}")
            sheets = [book[name]] if name else book.worksheets
            for each in sheets:
                each.reset_dimensions()  # some programs write them wrongly
            sheet = max(sheets, key=lambda each: sum(map(len, islice(each.values, 200))))
            table = _gather((["" if c is None else str(c) for c in r] for r in sheet.values), "")
            if len(sheets) > 1:
                table.notes.append(f"read the sheet {sheet.title!r}; --sheet names another")
            return table
    except InputError:
        raise
    except Exception as error:  # a damaged workbook raises errors of nearly any type
        raise InputError(f"not a sound .xlsx workbook: {error}") from None


def _filled(row: list[str]) -> set[int]:
    return {i for i, cell in enumerate(row) if cell.strip()}


def _header(head: list[tuple[int, list[str]]], notes: list[str]) -> tuple[int, list[str]]:
    """Where the data starts among the first rows, and the names above it."""
    width = len(set().union(*(_filled(row) for _, row in head[len(head) // 2 :])))
    start = next((i for i, (_, row) in enumerate(head) if 2 * len(_filled(row)) > width), 0)
    if start:
        notes.append(f"skipped the rows above row {head[start][0]}, as a title")
    names = [_tidy(cell.lstrip("\ufeff")) for cell in head[start][1]]
    numbers = [value for name in names if math.isfinite(value := _number(name, "."))]
    # Years, wavelengths and 0, 1, 2 are names, and they rise.
    if 2 * len(numbers) > width and (len(numbers) < 3 or min(np.diff(numbers)) <= 0):
        notes.append(f"row {head[start][0]} holds numbers, not names; columns are named by place")
        return start, [f"column{i + 1}" if name else "" for i, name in enumerate(names)]
    return start + 1, names


def _gather(source: Iterable[list[str]], separator: str) -> Table:
    rows = (entry for entry in enumerate(source, 1) if any(map(str.strip, entry[1])))
    if not (head := list(islice(rows, 1))):
        raise InputError("the file is empty")
    for entry in islice(rows, 60):
        head.append(entry)
        if len(_filled(entry[1])) > MAX_COLUMNS:
            raise InputError(f"row {entry[0]} is over the limit of {MAX_COLUMNS:,} columns")
    notes: list[str] = []
    start, names = _header(head, notes)
    chunks: list[list[str]] = [[] for _ in names]
    numbers, body = [], chain(head[start:], rows)
    while chunk := list(islice(body, 250)):
        for number, row in chunk:
            if len(row) > len(names) and _filled(row[len(names) :]):
                raise InputError(f"row {number} has {len(row)} cells, and the header {len(names)}")
        numbers.append(np.array([number for number, _ in chunk]))
        if 250 * (len(numbers) - 1) * len(names) > MAX_CELLS:
            raise InputError(f"the table is over the limit of {MAX_CELLS:,} cells")
        for column, cells in zip(chunks, zip_longest(names, *(r for _, r in chunk), fillvalue="")):
            column.append("\0".join(cells[1:]))
    if not numbers:
        raise InputError("the table has a header but no rows")
    columns = {}
    for i, (name, column) in enumerate(zip(names, chunks)):
        if name in columns:
            raise InputError(f"two columns are called {name!r}; rename one")
        if name:
            columns[name] = column
        elif any(cells.strip("\0 ") for cells in column):
            notes.append(f"left out column {i + 1}, which has no name")
    return Table(columns, np.concatenate(numbers), separator, notes)
