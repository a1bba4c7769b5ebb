"""What a file's column means: numbers, times or text, as all of its own cells show."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bpnumba.errors import InputError
from bpnumba.inputs import FEW, PROBE, is_mistyped, kind_of
from bpnumba.readers.numerals import (
    OTHER_MARK,
    bare_numbers,
    customary_mark,
    mark_proven,
    numbers_with,
)
from bpnumba.readers.options import Options
from bpnumba.support import cells as cell

SCALES = {"%": "percentages: 50% is read as 0.5", ":": "h:mm:ss, which is read as seconds"}
ISO_TIMES = ("%F", "%F %T%.f", "%FT%T%.f", "%F %T%.f%#z", "%FT%T%.f%#z", "%F %R")
NO_VALUE = [*cell.SPREADSHEET_ERRORS.split(), "<na>"]  # no one types these as a label
WITH_UNIT = r"[-+]?[0-9][0-9.,]* ?([a-zA-Zµμ°Ω][a-zA-ZΩ/²³]{0,7})"
MOST_UNITS = 3  # more words after numbers are rather addresses or the like


@dataclass
class Context:
    """What the columns of one table share."""

    rows: np.ndarray  # each row's number, as a spreadsheet shows it
    separator: str | None
    options: Options
    notes: list[str]
    marks: Callable[[], set[str]]  # those that any column proves


@dataclass
class Column:
    """One column's cells, and their readings."""

    name: str
    typed: pl.Series  # as in the file
    stored_numbers: pl.Series | None  # true where a workbook holds a number, not text
    context: Context
    mark: str = "."  # the decimal mark, once the numbers are read

    def where(self, row: int) -> str:
        """The place of the cell in the data's `row`, for a message."""
        return f"row {self.context.rows[row]} of column {self.name!r}"

    def _holds(self, rows: np.ndarray) -> str:
        """The first of some `rows`, given as a mask, and its cell."""
        row = int(np.argmax(rows))
        return f"{self.where(row)} holds {self.texts[row][:40]!r}"

    def _has(self, pattern: str) -> np.ndarray:
        return self.texts.str.contains(pattern).fill_null(False).to_numpy()

    def _is_in(self, words: list[str]) -> np.ndarray:
        return self.texts.str.to_lowercase().is_in(words).fill_null(True).to_numpy()

    @cached_property
    def texts(self) -> pl.Series:
        """The cells without padding; null where empty, or a word that the user calls missing."""
        blanks = ["", *self.context.options.missing]
        texts = self.typed.str.strip_chars().replace(blanks, None)
        codes = pl.Series(blanks).cast(pl.Float64, strict=False).drop_nulls().drop_nans()
        if codes.is_empty():
            return texts
        values = texts.str.replace(r"[.,]0{1,2}$", "").cast(pl.Float64, strict=False)
        return texts.set(values.is_in(codes.to_list()).fill_null(False), None)  # -999.00 is -999

    def text(self) -> np.ndarray:
        """The cells as text, empty where missing."""
        tidy = pl.first().str.strip_chars().str.normalize("NFC").fill_null("")
        texts = self.texts if self.context.options.missing else self.typed
        return np.array(texts.to_frame().select(tidy).to_series().to_list(), "T")

    def labels(self) -> np.ndarray:
        """The cells as the labels of classes: as typed, and empty where missing."""
        labels = self.text()
        unsure = self._is_in(sorted(cell.MISSING_WORDS))
        missing = self._is_in(NO_VALUE)
        readings = [numbers_with(self.texts, mark) for mark in OTHER_MARK]
        if any(not np.isinf(values).any() for values in readings) and not unsure.all():
            missing = unsure & ~self._has("(?i)^none$")  # beside numbers, NA is no label
        if (unsure & ~missing).any():
            self.context.notes.append(
                f"{self._holds(unsure & ~missing)}, which is a class like any other; --missing "
                "names a word that stands for no value"
            )
        finite = np.isfinite(readings[0])
        if (
            len(np.unique(readings[0][finite]))
            < self.texts.filter(finite).str.to_lowercase().n_unique()
        ):
            self.context.notes.append(
                f"column {self.name!r} spells one number in two ways, which are two classes"
            )
        for truth in cell.TRUTH:  # TRUE and true are one class
            same = self._has(f"(?i)^{truth}$")
            labels[same] = labels[np.argmax(same)]
        labels[missing] = ""
        return labels

    def meaning(self) -> np.ndarray:
        """Numbers, times or text. Many different numbers and a few words are numbers with slips."""
        kinds = set(map(kind_of, self._probe))
        if ("number" in kinds or "word" not in kinds) and self._is_mostly_numbers():
            return self.numbers()
        if ("date" in kinds or "word" not in kinds) and self._is_mostly_times():
            return self.times()
        if any(re.fullmatch(WITH_UNIT, text) for text in self._probe):
            self._refuse_units()
        return self.text()

    @cached_property
    def _probe(self) -> set[str]:
        """Some cells from all over the column. They only spare readings that cannot succeed."""
        rows = np.random.default_rng(0).integers(len(self.typed), size=PROBE)
        sample = self.typed if len(self.typed) <= PROBE else self.typed[rows]
        return set(map(cell.cell_text, set(sample.to_list()))) - set(self.context.options.missing)

    @cached_property
    def _plain(self) -> np.ndarray | None:
        """The numbers, if each cell is missing or a bare number, and the mark is beyond doubt."""
        if self.context.options.missing:
            return None
        proofs = (mark_proven(text) for text in self._probe)
        proven = next(filter(None, proofs), None)
        mark = proven or "."
        if proven != "." and self.typed.str.contains(".", literal=True).any():
            return None
        values = bare_numbers(self.typed, mark)
        if values.null_count() > self.typed.null_count():
            rest = self.typed.filter(values.is_null()).drop_nulls().str.to_lowercase()
            if not rest.is_in(sorted(cell.MISSING_WORDS)).all():
                return None
        self.mark = mark
        return values.to_numpy(writable=True)

    @cached_property
    def _readings(self) -> dict[str, np.ndarray]:
        """The numbers with each decimal mark. A workbook's own numbers are not read again."""
        readings = {mark: numbers_with(self.texts, mark) for mark in OTHER_MARK}
        if self.stored_numbers is not None:
            stored = self.stored_numbers & self.texts.is_not_null()
            for values in readings.values():
                values[stored.to_numpy()] = self.texts.filter(stored).cast(pl.Float64).to_numpy()
        return readings

    def _is_mostly_numbers(self) -> bool:
        if self._plain is not None:
            return True
        point = self._readings["."]
        values = np.where(np.isinf(point), self._readings[","], point)
        words = np.isinf(values) & ~self._has("(?i)^[-+]?inf(inity)?$")
        numbers = values[np.isfinite(values)]
        return not words.any() or is_mistyped(words.sum(), len(numbers), len(np.unique(numbers)))

    def numbers(self) -> np.ndarray:
        """The cells, which must be numbers; NaN where missing."""
        return self._numbers

    @cached_property
    def _numbers(self) -> np.ndarray:
        if self._plain is not None:
            self._refuse_words(np.isinf(self._plain))
            return self._plain
        point = self._readings["."]
        comma = self._readings[","]
        self._refuse_words(np.isinf(point) & np.isinf(comma))
        self._check_signs(np.isfinite(point) & (point != 0) | np.isfinite(comma) & (comma != 0))
        if np.isinf(point).any() and np.isinf(comma).any():
            raise InputError(
                f"{self._holds(np.isinf(comma))}, but {self._holds(np.isinf(point))}; give the "
                "column one decimal mark"
            )
        if np.isinf(point).any():
            self.mark = ","
        elif not np.isinf(comma).any() and not np.array_equal(point, comma, equal_nan=True):
            self.mark = self.context.options.decimal or self._settle_mark()
        return self._readings[self.mark]

    def _refuse_words(self, words: np.ndarray, wanted: str = "plainly a finite number") -> None:
        if words.any():
            raise InputError(
                f"{self._holds(words)}, which is not {wanted}; correct the cell, or settle it with "
                "--missing WORD, --skip-row ROW, --header ROW or --categories COLUMN"
            )

    def _check_signs(self, nonzero: np.ndarray) -> None:
        """Numbers in two currencies, or with and without a percent sign, are on no one scale."""
        signs = self.texts.str.replace("％", "%").str.extract(f"(?i)([%:]|{cell.CURRENCY})")
        kinds = signs.drop_nulls().unique(maintain_order=True).to_list()
        if not kinds:
            return
        first = (signs == kinds[0]).fill_null(False).to_numpy()
        others = signs.is_not_null().to_numpy() & ~first
        if kinds[0] in SCALES:
            stored = False if self.stored_numbers is None else self.stored_numbers.to_numpy()
            others |= nonzero & ~(first | stored)
            self.context.notes.append(f"column {self.name!r} holds {SCALES[kinds[0]]}")
        if others.any():
            raise InputError(
                f"{self._holds(first)}, but {self._holds(others)}; give the column one unit"
            )

    def _settle_mark(self) -> str:
        """The decimal mark where cells such as 1.234 allow both, if the file's kind settles it."""
        point = self._readings["."]
        comma = self._readings[","]
        differ = np.isfinite(point) & (point != comma)
        separator = self.context.separator
        shown = self.context.marks()
        written = self.texts
        if self.stored_numbers is not None:
            written = written.filter(~self.stored_numbers)
        mark = customary_mark(written, separator, shown)
        row = int(np.argmax(differ))
        if mark is None:
            raise InputError(
                f"{self._holds(differ)}, which is {point[row]:g} with a decimal point and "
                f"{comma[row]:g} with a decimal comma; give --decimal point or --decimal comma"
            )
        if "," in shown or "," in self.texts[row] or (separator != "," and not shown):
            self.context.notes.append(
                f"{self._holds(differ)}, read as {self._readings[mark][row]:g}; --decimal names "
                "the decimal mark"
            )
        return mark

    def _refuse_units(self) -> None:
        """Many numbers with a unit beside each are no categories, but the unit would be lost."""
        units = self.texts.str.extract(f"^{WITH_UNIT}$")
        with_unit = units.is_not_null()
        spaced = self._has("[ .]").any()  # unlike 12B or 3rd
        many = self.texts.filter(with_unit).n_unique() > FEW
        if spaced and many and with_unit.sum() > len(units) / 2 and units.n_unique() <= MOST_UNITS:
            raise InputError(
                f"{self._holds(with_unit.to_numpy())}, a number with a unit; move the unit into "
                "the column's name, or give --categories COLUMN"
            )

    @cached_property
    def _dated(self) -> pl.Series:
        """The cells, with null for each word that stands for no value."""
        return self.texts.set(pl.Series(self._is_in(sorted(cell.MISSING_WORDS))), None)

    def _is_mostly_times(self) -> bool:
        filled = self._dated.drop_nulls()
        if self._iso_times is not None:
            return True
        distinct = filled.unique()
        dates = [text for text in distinct if kind_of(text) == "date"]
        count = int(filled.is_in(dates).sum())
        return count == len(filled) or is_mistyped(len(filled) - count, count, len(dates))

    @cached_property
    def _iso_times(self) -> np.ndarray | None:
        """The times, if all are in one form of ISO 8601."""
        filled = self._dated.drop_nulls()
        if not filled.str.contains(r"^\d{4}-\d\d-\d\d($|[ T]\d\d:\d\d(:[0-5]|$))").all():
            return None
        for form in ISO_TIMES:
            if filled.head(1).str.to_datetime(form, time_unit="us", strict=False).has_nulls():
                continue
            times = self._dated.str.to_datetime(form, time_unit="us", strict=False)
            if times.null_count() == self._dated.null_count():
                return times.dt.replace_time_zone(None).to_numpy()
        return None

    def times(self) -> np.ndarray:
        """The cells, which must be dates, in UTC; NaT where missing."""
        if self._iso_times is not None:
            return self._iso_times
        texts, places = cell.distinct_texts(self.text())
        given = self.context.options.dates
        readings = cell.time_readings(texts, [given] if given else cell.DATE_ORDERS)
        times, *others = readings.values()
        self._refuse_words(np.array([time is None for time in times])[places], "a date")
        if others:
            differ = np.array([str(a) != str(b) for a, b in zip(times, others[0])])[places]
            place = places[np.argmax(differ)]
            choices = [
                f"{re.sub('T.*', '', str(each[place]))} with --dates {order}"
                for order, each in readings.items()
            ]
            raise InputError(f"{self._holds(differ)}, which is {' and '.join(choices)}; give one")
        return np.array(times, "M8[us]")[places]
