"""Which of a file's first rows holds the names, and where the data begins.

The later rows show which columns hold numbers or dates. Names are words above those.
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.inputs import kind_of
from bpnumba.readers.grid import Grid
from bpnumba.readers.options import NO_HEADER
from bpnumba.support.cells import cell_number, cell_text

MAX_PREAMBLE = 1000  # rows above the data
SAMPLE_ROWS = 60
SAMPLE_CELLS = 20_000  # a wide table has fewer rows sampled
FAR = 3  # a name is this many times further from its column's numbers than they are from each other
LEAST_AXIS = 100  # years and wavelengths are at least this
LEAST_ORDERED = 5  # so many numbers are seldom in order by chance
REMARK = r"^\s*#(\s|#|$)"  # a comment even in a column of text, where #1 is a value
SYMBOL = (
    r"([pnuµμmcdhkMG]?(m|s|g|A|K|N|J|W|V|C|F|H|T|L|l|S|M|Pa|Hz|eV|Wh|Ah|mol|bar|rad|cal|Ω|[oO]hm)"
    r"|h|d|hr|min|sec|yr|in|ft|lbs?|oz|psi|atm|deg|degC|rpm|mph|pp[mb]|dB|a\.?u\.?|USD|EUR|GBP|1"
    r"|(?i:(milli|centi|kilo)?(second|minute|hour|day|year|count|unit|volt|amp|ampere|meter|metre"
    r"|liter|litre|degree|gram|newton|joule|watt|pascal|dollar|euro)s?|kelvin|celsius|percent)"
    r"|° ?[CF]?|[%‰$€£Å℃])(\^?-?\d|[⁻¹²³]+)?"
)
# A unit, anything in brackets, or a rule under the names.
UNIT = re.compile(rf"{SYMBOL}([/*·. ]{SYMBOL})*|\(.*\)|\[.*\]|-|[-=_+:]{{2,}}")


class Header(NamedTuple):
    """The names of a grid's columns, and the place of the data."""

    names: list[str]  # empty for a column without one
    start: int  # the first row of the grid that may be data
    width: int  # no cell of the data may lie further right
    measured: set[int]  # the columns that hold numbers or dates


class Flaws(NamedTuple):
    """What speaks against a row as the names, gravest first."""

    values: int  # numbers or dates in columns of such
    gaps: int
    repeats: int
    spare: int  # cells above no data
    index_unnamed: bool  # the first column, as pandas writes a row index


def is_hashed(text: str) -> bool:
    """Whether `text` starts as a comment does."""
    return text.startswith("#") and kind_of(text) is not None


class Body:
    """What a sample of the later rows shows, and how another row compares with it."""

    def __init__(self, grid: Grid, rows: np.ndarray) -> None:
        count = max(min(SAMPLE_ROWS, SAMPLE_CELLS // grid.cells.width), 5)
        later = rows[len(rows) // 2 :]
        self.rows = _texts(grid, later[:: len(later) // count + 1])
        columns = list(zip(*self.rows))
        # A footer in a wide sheet fills a column that the table does not have.
        fullest = max(sum(map(bool, column)) for column in columns)
        self.used = {i for i, each in enumerate(columns) if 4 * sum(map(bool, each)) > fullest}
        self.measured = {}
        for i in self.used:
            kinds = Counter(filter(None, map(kind_of, columns[i])))
            common = max(("number", "date"), key=kinds.__getitem__)
            if kinds[common] and kinds[common] >= kinds["word"]:
                self.measured[i] = common
        self.rows += _texts(grid, rows[1 : count + 1])

    def is_wide(self, row: list[str]) -> bool:
        """Whether `row` fills most columns, or all but a row index, as a title does not."""
        filled = {i for i in self.used if row[i]}
        is_series = len(self.used) == 2 and filled == {max(self.used)}
        return is_series or 2 * len(filled) > len(self.used)

    def is_comment(self, row: list[str]) -> bool:
        """Whether `row` starts with a # that is no part of a value."""
        could_be_data = 0 not in self.measured and self.values(row) and not re.match(REMARK, row[0])
        return is_hashed(row[0]) and not could_be_data

    def values(self, row: list[str]) -> list[int]:
        """The columns of numbers or dates in which `row` has one too."""
        return [i for i in sorted(self.measured) if kind_of(row[i]) == self.measured[i]]

    def strays(self, row: list[str]) -> int:
        """How many cells of `row` are out of place in a column of numbers or dates."""
        kinds = {i: "word" if row[i] == "Na" else kind_of(row[i]) for i in self.measured}  # sodium
        return sum(kind not in (None, self.measured[i]) for i, kind in kinds.items())

    def recurs(self, row: list[str]) -> bool:
        """Whether `row` has text, and all of it is found in the same columns of other rows."""
        texts = [i for i in self.used if i not in self.measured and row[i]]
        others = [other for other in self.rows if other != row]
        return bool(texts) and all(any(other[i] == row[i] for other in others) for i in texts)

    def flaws(self, row: list[str]) -> Flaws:
        """What speaks against `row` as the names."""
        filled = list(filter(None, row))
        first = min(self.used)
        return Flaws(
            values=len(self.values(row)),
            gaps=sum(not row[i] for i in self.used - {first}),
            repeats=len(filled) - len(set(filled)),
            spare=sum(bool(cell) for i, cell in enumerate(row) if i not in self.used),
            index_unnamed=not row[first],
        )

    def could_name(self, row: list[str]) -> bool:
        """Whether `row` has a word of its own for each column."""
        flaws = self.flaws(row)
        return not (flaws.values or flaws.gaps or flaws.repeats)


def _texts(grid: Grid, rows: np.ndarray) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in grid.cells[rows].iter_rows()]


def _has_units(row: list[str]) -> bool:
    filled = [cell for cell in row if cell not in ("", "1")]  # 1 is a number, and a unit too
    return bool(filled) and 2 * sum(bool(UNIT.fullmatch(cell)) for cell in filled) > len(filled)


def _shown(index: int, row: list[str]) -> str:
    return f"row {index + 1} ({', '.join(filter(None, row))[:50]})"


@np.errstate(all="ignore")  # cells may be huge or infinite
def find_header(grid: Grid, rows: np.ndarray, given: int | None, notes: list[str]) -> Header:
    """The header among the `rows` of `grid` that hold anything.

    `given` is its row as the user named it, if they did. What is skipped is told in `notes`.
    """
    remarks = grid.cells[:, 0].str.contains(REMARK).fill_null(False).to_numpy()
    plain = rows[~remarks[rows] & (rows >= (given or 0))]
    if not len(plain):
        raise InputError("the table has no rows")
    body = Body(grid, plain)
    head = _head(grid, rows[rows >= (given or 1) - 1], body, given)
    if given == NO_HEADER:
        return _nameless(grid, body, int(rows[0]))
    if given and given - 1 not in head:
        raise InputError(f"row {given} is empty, so it cannot be the --header")
    index = given - 1 if given else _find_names(head, body)
    if index is None:
        return _nameless(grid, body, _start_without_names(head, body, notes))
    _note_title(head, index, notes)
    names = head[index]
    width = grid.lengths[index] if index < len(grid.lengths) else len(names)
    if is_hashed(names[0]):
        names = _names_in_comment(names, body) or names
        width = max(width, max(body.used) + 1)
        notes.append(f"took the names from the comment in {_shown(index, names)}")
    elif not given and body.values(names):
        notes.append(f"took {_shown(index, names)} for names; --header none takes it for data")
    start = _skip_units(head, index, body, bool(given), notes)
    return Header(names, start, width, set(body.measured))


def _head(grid: Grid, rows: np.ndarray, body: Body, given: int | None) -> dict[int, list[str]]:
    """The rows down to the first that is plainly data, by their place in the grid."""
    head: dict[int, list[str]] = {}
    named = False
    for index in rows[:MAX_PREAMBLE].tolist():
        row = list(map(cell_text, grid.cells.row(index)))
        head[index] = row
        if given and len(head) == 1:
            named = True
            continue
        if body.is_comment(row):
            continue
        if body.values(row) and not body.strays(row) and (named or body.is_wide(row)):
            break
        if named and (not body.measured or body.recurs(row)):
            break
        named = named or (body.is_wide(row) and body.could_name(row))
    return head


def _nameless(grid: Grid, body: Body, start: int) -> Header:
    width = Counter(grid.lengths[start:] or [grid.cells.width]).most_common(1)[0][0]
    filled = [grid.cells[start:, i].null_count() < len(grid.cells) - start for i in range(width)]
    names = [f"column{i + 1}" if filled[i] else "" for i in range(width)]
    return Header(names, start, width, set(body.measured))


def _start_without_names(head: dict[int, list[str]], body: Body, notes: list[str]) -> int:
    plain = [i for i, row in head.items() if not body.is_comment(row)]
    start = next((i for i in plain if body.values(head[i]) or body.recurs(head[i])), max(head))
    above = head.get(start - 1, [""])
    if not is_hashed(above[0]) and sum(map(bool, above)) > 1:
        raise InputError(
            f"{_shown(start - 1, above)} has too few names for {_shown(start, head[start])}; put "
            "quotes around a cell that holds the separator, or give --header or --skip-row"
        )
    _note_title(head, start, notes)
    notes.append(
        f"{_shown(start, head[start])} holds data, not names, so columns are named by place; "
        f"--header {start + 1} takes it for names"
    )
    return start


def _note_title(head: dict[int, list[str]], index: int, notes: list[str]) -> None:
    if any(i < index and not is_hashed(row[0]) for i, row in head.items()):
        notes.append(f"skipped the rows above row {index + 1}, as a title; --header names a row")


def _find_names(head: dict[int, list[str]], body: Body) -> int | None:
    """The row of names, if there is one."""
    wide = {i: row for i, row in head.items() if body.is_wide(row) and not is_hashed(row[0])}
    comments = [i for i, row in head.items() if is_hashed(row[0]) and _names_in_comment(row, body)]
    if not body.measured:
        index = min(wide, key=lambda i: not body.could_name(wide[i]), default=None)
        if index is not None and not body.recurs(head[index]):
            return index
        return comments[-1] if comments else None
    worded = {i: row for i, row in wide.items() if body.strays(row)}
    last = max(head)
    if len(worded) > 1 and last in worded and body.recurs(head[last]):
        del worded[last]
    bracketed = (cell[0] in "([" for row in worded.values() for cell in row if cell)
    if comments and all(bracketed):  # as names are not, but units under them may be
        lowest = comments[-1]
        units = _has_units(_names_in_comment(head[lowest], body) or [])
        return lowest - 1 if units and lowest - 1 in comments else lowest
    unnamed = all(map(body.values, worded.values()))
    if unnamed and last in wide.keys() - worded and _numbers_are_names(last, head[last], body):
        return last
    return _best_names(worded, body) if worded else None


def _best_names(worded: dict[int, list[str]], body: Body) -> int:
    """The likeliest of several rows that have words above numbers."""
    flaws = {i: body.flaws(row) for i, row in worded.items()}
    for i, row in worded.items():
        if i - 1 in worded and _has_units(row) and body.could_name(worded[i - 1]):
            del flaws[i]
    best = [i for i in flaws if flaws[i] == min(flaws.values())]
    index = best[-1]
    row = worded[index]
    if best == [index - 1, index] == list(worded) and not worded[best[0]][0].endswith((":", "=")):
        raise InputError(
            f"both {_shown(best[0], worded[best[0]])} and {_shown(index, row)} have words above "
            "numbers; say which holds the names with --header ROW"
        )
    numbers = [cell_number(row[i], ".") for i in body.values(row)]
    ordered = len(numbers) > 2 and len(set(np.sign(np.diff(numbers)))) == 1
    measurements = len(numbers) > body.strays(row) or any(number % 1 for number in numbers)
    if measurements and not ordered and min(numbers) < LEAST_AXIS:
        raise _names_or_data(best[0], worded[best[0]])
    return best[0] if numbers else index


def _names_or_data(index: int, row: list[str]) -> InputError:
    return InputError(
        f"{_shown(index, row)} could be names or data; give --header {index + 1} or --header none"
    )


def _numbers_are_names(index: int, row: list[str], body: Body) -> bool:
    """Whether a row of numbers is 0, 1, 2, years or wavelengths, and unlike the rows below."""
    places = [i for i in body.values(row) if body.measured[i] == "number"]
    numbers = np.array([cell_number(row[i], ".") for i in places])
    if len(places) < 2 or not np.isfinite(numbers).all():
        return False
    steps = np.diff(numbers)
    counts = [row[i] for i in places] == [str(number) for number in range(len(places))]
    ordered = numbers.min() >= LEAST_AXIS and len(set(np.sign(steps))) == 1
    years = all(re.fullmatch(r"(1[89]|20)\d\d", row[i]) for i in places)
    even = len(places) > 2 and steps[0] != 0 and np.allclose(steps, steps[0])
    if not (counts or (ordered and (years or even or len(places) >= LEAST_ORDERED))):
        return False
    far = 0
    fractional = 0
    for i, number in zip(places, numbers):
        below = np.array([cell_number(other[i], ".") for other in body.rows if other != row])
        below = below[np.isfinite(below)]
        if len(below):
            gap = np.abs(below - number).min()
            far += gap > FAR * np.ptp(below) and gap > np.abs(below).max() / FAR
            fractional += bool(np.all(below % 1))
    if 2 * far > len(places) or (counts and 2 < len(places) < 2 * fractional):
        return True
    if even or (counts and fractional):
        raise _names_or_data(index, row)
    return False


def _names_in_comment(row: list[str], body: Body) -> list[str] | None:
    """The names in a comment that has one for each column, as numpy.savetxt writes it."""
    bare = row[0] if re.match(r"#\s*(of\b|$)", row[0]) else row[0].lstrip("# \t")
    cells = [bare, *row[1:]]
    words = re.findall(r"[^\s,;#]+", " ".join(cells))
    for names in (cells, words + [""] * (len(row) - len(words))):
        if {i for i, name in enumerate(names) if name} == body.used and not body.values(names):
            return names
    return None


def _skip_units(
    head: dict[int, list[str]], index: int, body: Body, given: bool, notes: list[str]
) -> int:
    """The first row below the names at `index` that is no row of units."""
    start = index + 1
    for i, row in head.items():
        if i <= index or is_hashed(row[0]):
            continue
        texts = any(cell for place, cell in enumerate(row) if place not in body.measured)
        numbers = {row[place] for place in body.values(row)}
        known_units = _has_units(row) and numbers <= {"1"}
        other_units = not numbers and (given or not texts)
        if not (known_units or other_units) or not body.strays(row) or body.recurs(row):
            break
        notes.append(f"skipped {_shown(i, row)}, as units")
        start = i + 1
    return start
