"""The one path from any table to a model's inputs.

A table is anything that maps names to columns, such as a DataFrame or a dict. A typed column holds
floats (NaN where missing), times (NaT) or text (empty). support/cells.py says what a cell means.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bpnumba.errors import InputError
from bpnumba.support import cells

FEW = 12  # so many different values can be categories, however short the table is
PROBE = 100  # cells that show, before all are read, that a column holds no numbers or no dates
# With NumPy's name for each.
TIME_UNITS: dict[str, Any] = {"days": "D", "hours": "h", "minutes": "m", "seconds": "s"}
PLAIN_NUMBER = re.compile("|".join([*cells.NUMERAL.values(), "true|false|[-+]?inf(inity)?"]), re.I)


class Input(NamedTuple):
    """A column's number, its time as a number, or a test of its text that is 1 or 0."""

    column: str
    equals: str | None = None  # the test: the cell is this text
    matches: str | None = None  # the test: the cell is the same as this other column's
    fill: float | None = None  # stands in for a missing number or time
    since: str | None = None  # the time that counts as 0, in ISO 8601 and UTC
    unit: str | None = None  # of that time: one of TIME_UNITS

    @property
    def is_test(self) -> bool:
        """Whether the column is read as categories."""
        return self.equals is not None or self.matches is not None

    @property
    def columns(self) -> list[str]:
        """The names of the columns that this input reads."""
        return [self.column] if self.matches is None else [self.column, self.matches]

    def read(self, table: Any) -> np.ndarray:
        """This input's value in each row of `table`, as `read_inputs` gives it."""
        return read_inputs([self], table)[0]

    def stored(self) -> dict[str, Any]:
        """The fields that are set, as a model file holds them."""
        return {name: value for name, value in self._asdict().items() if value is not None}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Input:
        """The input whose fields are `stored` in a model file, checked."""
        with suppress(TypeError, ValueError, OverflowError):
            entry = cls(**stored)
            texts = [entry.equals, entry.matches, entry.since, entry.unit]
            sound = isinstance(entry.column, str) and math.isfinite(entry.fill or 0)
            sound = sound and all(isinstance(text, str | None) for text in texts)
            if entry.since is not None or entry.unit is not None:
                origin = np.datetime64(entry.since, "us")
                sound = sound and entry.unit in TIME_UNITS and not np.isnat(origin)
            if sound:
                return entry if entry.fill is None else entry._replace(fill=float(entry.fill))
        raise InputError("its inputs are malformed")


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """The cell readers raise ValueError, because exported modules share them."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


def count_rows(table: Any, names: Sequence[str]) -> int:
    """Check that `table` has the columns `names`, of one length, and return that length."""
    lengths = {}
    for name in dict.fromkeys(names):
        if name not in table:
            raise InputError(f"the model needs the column {name!r}")
        shape = np.shape(table[name])
        if len(shape) != 1:
            raise InputError(f"{name!r} must name one column, with a cell for each row")
        lengths[shape[0]] = name
    if len(lengths) > 1:
        counts = " and ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise InputError(f"the columns differ in their numbers of rows: {counts}")
    return next(iter(lengths), 0)


def read_inputs(inputs: Sequence[Input], table: Any) -> np.ndarray:
    """The values [input, row] of `inputs` in `table`; NaN where one is missing and has no fill."""
    with _as_input_errors():
        rows = count_rows(table, [name for entry in inputs for name in entry.columns])
        values = np.empty((len(inputs), rows))
        # Numbering the categories lets a column's many tests compare integers.
        numbers: dict[str, int] = {}
        tested = {}
        for name in {name for entry in inputs if entry.is_test for name in entry.columns}:
            texts, places = cells.distinct_texts(table[name])
            keys = map(cells.category_key, texts)
            tested[name] = np.array([numbers.setdefault(key, len(numbers)) for key in keys])[places]
        for row, entry in zip(values, inputs):
            fill = math.nan if entry.fill is None else entry.fill
            if entry.matches is not None:
                row[:] = tested[entry.column] == tested[entry.matches]
            elif entry.equals is not None:
                row[:] = tested[entry.column] == numbers.get(cells.category_key(entry.equals), -1)
            elif entry.since is not None and entry.unit is not None:
                unit = TIME_UNITS[entry.unit]
                row[:] = cells.read_elapsed(table, entry.column, entry.since, unit, fill)
            else:
                row[:] = cells.read_numbers(table, entry.column, fill)
    return values


def read_places(column: str, table: Any, labels: Sequence[str]) -> np.ndarray:
    """The place among `labels` of each cell in `table`'s `column`, for a circuit or a term."""
    with _as_input_errors():
        count_rows(table, [column])
        return cells.read_places(table, column, labels)


def is_mistyped(words: int, values: int, distinct: int) -> bool:
    """Whether `words` among `values`, of which `distinct` differ, are slips, not categories."""
    return words < values and (words == 1 or distinct > FEW)


def typed_columns(table: Any) -> dict[str, np.ndarray]:
    """Each column of `table` as the numbers, times or text that its cells show it to be."""
    with _as_input_errors():
        count_rows(table, list(table))
        return {name: _typed(table, name) for name in table}


def _typed(table: Any, name: str) -> np.ndarray:
    categorical = str(getattr(table[name], "dtype", "")).lower().startswith(("categor", "enum"))
    kind = "O" if categorical else cells.as_array(table[name]).dtype.kind
    if kind in "fiubm":
        return cells.read_numbers(table, name)
    if kind == "M":
        return cells.read_times(table, name)
    texts, places = cells.distinct_texts(table[name])
    if not categorical:
        counts = np.bincount(places)
        if _mostly("number", texts, counts):
            return cells.read_numbers(table, name)
        if _mostly("date", texts, counts):
            return cells.read_times(table, name)
    return np.array(texts, "T")[places]


def _mostly(wanted: str, texts: list[str], counts: np.ndarray) -> bool:
    """Whether `texts`, each `counts` times in a column, are of the `wanted` kind but for slips."""
    probed = set(map(kind_of, texts[:: len(texts) // PROBE + 1]))
    if "word" in probed and wanted not in probed:
        return False
    kinds = list(map(kind_of, texts))
    good = np.array([kind == wanted for kind in kinds], bool)
    bad = np.array([kind not in (wanted, None) for kind in kinds], bool)
    return not bad.any() or is_mistyped(counts[bad].sum(), counts[good].sum(), good.sum())


@lru_cache(maxsize=1 << 14)
def kind_of(text: str) -> str | None:
    """What `text` could be on its own: "number", "date" or "word"; None if it stands for no value.

    Infinity counts as a number, so that it is refused and not taken for a category.
    """
    if text.lower() in cells.MISSING_WORDS:
        return None
    if PLAIN_NUMBER.fullmatch(text):
        return "number"
    if not re.search(r"\d", text) and text[:1].isalpha():
        return "word"
    if any(math.isfinite(cells.cell_number(text, mark)) for mark in cells.NUMERAL):
        return "number"
    if any(cells.cell_time(text, order) is not None for order in cells.DATE_ORDERS):
        return "date"
    return "word"
