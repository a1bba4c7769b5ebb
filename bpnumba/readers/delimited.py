"""A text file's cells, split by Polars: CSV with any separator, or aligned with spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import polars as pl

from bpnumba.errors import InputError
from bpnumba.inputs import kind_of
from bpnumba.readers.encoding import as_utf8
from bpnumba.readers.grid import ALIGNED, Grid, check_size, text_schema
from bpnumba.readers.options import Options

MAX_LINE = 1 << 20
SAMPLE_LINES = 1000
JUDGED_LINES = 40  # a separator is judged by so many first lines, and twice as many later ones
SAMPLE_CELLS = 20  # of each such line
SEPARATORS = ("\t", ";", "|", ",")  # a tie goes to the first: commas have most other uses
# A cell of an aligned file: a word, or else words with single spaces between them.
WORD = r'"[^"]*"|^#\s*\S*|\S+'
PHRASE = r'"[^"]*"|^#\s*\S*(?: \S+)*|\S+(?: \S+)*'
QUOTED = re.compile(r'"[^"]*"')
NUMBER_LIKE = re.compile(r"\W{0,2}\d[\d.,]*(?:[eE][-+]?\d+)?(?<![.,]) ?[^\w,;|\t]?")


def read(file: io.BytesIO, options: Options, notes: list[str]) -> Grid:
    """The cells of the text in `file`, read with `options`. `notes` are told of row names."""
    try:
        with file:  # closing it frees a large file's first copy
            content = as_utf8(file.getvalue(), options.encoding).replace(b"\0", b"")
    except InputError as error:
        raise InputError(f"{error}; save a table as CSV or .xlsx, or give --encoding") from None
    if b"\r" in content and content.count(b"\r") > content.count(b"\r\n"):
        content = re.sub(rb"\r+\n|\r", b"\n", content)
    if not re.search(rb"\S", content):
        raise InputError("the file is empty")
    _check_lines(content)
    head = [line.decode().replace("\r", "") for line in islice(io.BytesIO(content), SAMPLE_LINES)]
    separator = _separator(head, options.separator)
    if separator and options.header is None and _has_row_names(head, separator):
        notes.append("the header is one cell short, so column 1 is taken for the rows' names")
        content = f'""{"  " if separator in (WORD, PHRASE) else separator}'.encode() + content
    if separator in (WORD, PHRASE):
        check_size(content.count(b"\n"), len(_split(head[-1], separator)))  # before the work
        return _aligned(content, separator)
    return _separated(content, head, separator)


def _check_lines(content: bytes) -> None:
    """A line over the limit must cross one of these places."""
    for place in range(0, len(content), MAX_LINE):
        start = content.rfind(b"\n", 0, place) + 1
        if len(content) - start > MAX_LINE and content.find(b"\n", start, start + MAX_LINE + 1) < 0:
            raise InputError(f"a line is over the limit of {MAX_LINE:,} bytes")


def _separator(head: list[str], named: str | None) -> str | None:
    """The character or cell pattern that best splits the first lines; None for a single column."""
    if head[0].strip().strip('"').lower().startswith("sep=") and not named:  # a hint for Excel
        named = head[0].strip('\n"')[4:5]
    if named and named not in ("space", " "):
        separator = "\t" if named in ("tab", r"\t") else named
        if len(separator.encode()) != 1 or separator in '"\n':
            raise InputError(f"--separator takes one character, tab or space, not {named!r}")
        return separator
    text = QUOTED.sub("quoted", "".join(line for line in head if line[:2] != "# "))
    lines = [line for line in text.split("\n") if line.strip()] or [""]
    lines = lines[:JUDGED_LINES] + lines[JUDGED_LINES:][-2 * JUDGED_LINES :]
    candidates = (WORD, PHRASE) if named else (*SEPARATORS, WORD, PHRASE)
    merits = {separator: _merit(lines, separator) for separator in candidates}
    best = max(merits, key=merits.__getitem__)
    return best if named or (merits[best] and not _is_one_column(lines, best)) else None


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Decimal commas and the spaces in a date split no column, unless they split its name too."""
    widths = [len(_split(line, separator)) for line in lines]
    split = [line.strip() for line, width in zip(lines[1:], widths[1:]) if width > 1]
    if widths[0] > 1 and (separator in SEPARATORS or widths[0] == widths[-1]):
        return False
    return bool(split) and all(kind_of(line) in ("number", "date") for line in split)


def _has_row_names(head: list[str], separator: str) -> bool:
    """Whether each line but the first starts with a name of its own, as R's write.table has it."""
    if head[0].startswith(("#", "\n")):
        return False
    lines = [QUOTED.sub(_as_one_word, line.rstrip("\n")) for line in head]
    names, *rows = (_split(line, separator) for line in lines if line)
    if len(names) < 2 or len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows):
        return False
    firsts = [row[0].strip() for row in rows]
    are_named = all(kind_of(name.strip()) == "word" for name in names)
    if not are_named or len(set(firsts)) < len(firsts) or not any(row[-1].strip() for row in rows):
        return False
    if all(first.startswith('"') for first in firsts):
        return True
    # Without quotes, a comma too many is as likely a decimal comma, or part of a text.
    counts = firsts == [str(number + 1) for number in range(len(rows))]
    return separator != "," and (counts or all(kind_of(first) == "word" for first in firsts))


def _as_one_word(quoted: re.Match[str]) -> str:
    return f'"{quoted[0].encode().hex()}"'


def _split(line: str, separator: str) -> list[str]:
    return re.findall(separator, line) if separator in (WORD, PHRASE) else line.split(separator)


def _merit(lines: list[str], separator: str) -> float:
    """How many lines `separator` splits alike, each counted by its share of plausible cells."""
    rows = [_split(line, separator) for line in lines]
    body = rows[len(rows) // 2 :]
    if 2 * sum(len(row) > 1 for row in body) < len(body):
        return 0
    if separator in (WORD, PHRASE):  # prose has spaces too, but few numbers
        numeric = sum(any(map(NUMBER_LIKE.fullmatch, row)) for row in body)
        if 2 * numeric < len(body) or sum("\t" in line for line in lines) > len(lines) / 2:
            return 0
    width = Counter(len(row) for row in body if len(row) > 1).most_common(1)[0][0]
    merit = 0.0
    for row in rows:
        if len(row) == width or (1 < len(row) < width and separator in SEPARATORS):
            sample = [cell.strip() for cell in row[:SAMPLE_CELLS]]
            merit += (1 + sum(map(_is_plausible, sample))) / (1 + len(sample))
    return merit


def _is_plausible(cell: str) -> bool:
    """Whether `cell` shows no sign of being several cells, or the ends of two numbers."""
    if NUMBER_LIKE.fullmatch(cell):
        return True
    if re.fullmatch(r"\d+ .*\d", cell):
        return kind_of(cell) != "word"
    return not re.search("[\t;|,]", cell)


def _separated(content: bytes, head: list[str], separator: str | None) -> Grid:
    delimiter = separator or "\x1f"  # which no text holds
    lengths = [len(row) for row in islice(_rows(content, delimiter), SAMPLE_LINES)]
    lines = content.count(b"\n")
    # Polars is quick, but it knows only quotes that enclose a whole cell, and names no faulty row.
    spaced_quotes = b'"' in content and f'{delimiter} "'.encode() in content
    if not spaced_quotes:
        check_size(lines, max(lengths))
        with suppress(pl.exceptions.PolarsError):
            cells = _polars(content, delimiter, lengths[0], max(lengths))
            if all(f"{delimiter} " in line for line in head if delimiter in line):
                cells = cells.select(pl.all().str.strip_chars_start(" "))
            return Grid(cells, separator, tuple(lengths))
    regular = io.StringIO()
    writer = csv.writer(regular, delimiter=delimiter, lineterminator="\n")
    width = 1
    for row in _rows(content, delimiter):
        width = max(width, len(row))
        check_size(lines, width)
        writer.writerow(row)
    cells = _polars(regular.getvalue().encode(), delimiter, lengths[0], width)
    return Grid(cells, separator, tuple(lengths))


def _polars(content: bytes, delimiter: str, first: int, width: int) -> pl.DataFrame:
    """Polars takes the `width` from the first line, so a `first` that is shorter gets one above."""
    if first < width:
        above = delimiter.join("x" * width).encode() + b"\n"
        return _polars(above + content, delimiter, width, width)[1:]
    return pl.read_csv(content, has_header=False, separator=delimiter, schema=text_schema(width))


def _rows(content: bytes, delimiter: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    read_well = 0
    try:
        for row in reader:
            read_well = reader.line_num
            yield row
    except csv.Error as error:
        raise InputError(f"a quote is amiss in or below line {read_well + 1}: {error}") from None


def _aligned(content: bytes, cell: str) -> Grid:
    lines = pl.Series(content.decode().split("\n")).str.strip_chars()
    words = lines.str.replace(r"^([^#].*?)\s+#(\s.*)?$", "${1}").str.extract_all(cell)
    width = int(words.list.len().to_numpy().max())
    check_size(len(lines), width)
    columns = {str(i): words.list.get(i, null_on_oob=True) for i in range(width)}
    cells = pl.DataFrame(columns)
    if b'"' in content:
        cells = cells.select(pl.all().str.replace(r'^"(.*)"$', "${1}"))
    return Grid(cells, ALIGNED, tuple(words.head(SAMPLE_LINES).list.len()))
