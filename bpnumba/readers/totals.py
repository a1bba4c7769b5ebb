"""Rows that sum up other rows, which would wreck a fit.

A label alone proves nothing, as there is a firm called Total and a boy called Max. The numbers do.
"""

import re
from functools import cached_property

import numpy as np
import polars as pl

from bpnumba.errors import InputError
from bpnumba.readers.numerals import numbers_with

TOTAL = (
    "((grand|sub)[- ]?)?(totals?|sums?|overall|all|gesamt(summe)?|insgesamt|(zwischen)?summe|somme"
    "|totaal|totale[ns]?|suma|summa|soma|razem|итого|всего|合計|合计|总计|小計|합계|σ)"
)
MEAN = "(mean|average|avg|mittelwert|durchschnitt|moyenne)"
STATISTIC = rf"({MEAN}|median|min(imum)?|max(imum)?|st\w*\.? ?dev\w*|std|sd|count)"
LABEL = rf"(?i)^\W*({TOTAL}|{STATISTIC})\b|\b(sub)?total\W*$"
EDGE = 8  # rows at the end, where a summary may stand
PROBE = 200  # rows
LEAST_ROWS = 3  # that an unlabelled total adds up
DOMINANCE = 2  # an unlabelled total is this many times any of its terms, as in no doubling series
ROUNDING = 1e-3  # the relative gap between a total and the sum of its rounded terms
MAX_LABELLED = 2000  # a word in more rows than this is a category


def find_totals(cells: pl.DataFrame, measured: set[int], rows: np.ndarray) -> list[int]:
    """The places of the totals, subtotals and statistics among the rows of `cells`.

    `measured` are the columns of numbers or dates, and `rows` are the rows' numbers for a message.
    """
    if not measured or len(cells) < LEAST_ROWS:
        return []
    summaries = _Summaries(cells, sorted(measured), rows)
    edges = {0, len(cells) - 1, int(np.flatnonzero(summaries.plain).max(initial=0))}
    unlabelled = [row for row in edges if summaries.plain[row] and summaries.is_unlabelled(row)]
    return sorted(summaries.labelled() + unlabelled)


def _numbers(texts: pl.Series) -> np.ndarray:
    """A rough reading, with NaN for all that is no number."""
    plain = texts.cast(pl.Float64, strict=False)
    values = plain.to_numpy()
    if plain.null_count() > texts.null_count():
        readings = [numbers_with(texts.str.strip_chars(), mark) for mark in ".,"]
        values = min(readings, key=lambda each: np.isinf(each).sum())
    return np.where(np.isinf(values), np.nan, values)


def _is(word: str, label: str) -> bool:
    return bool(re.fullmatch(rf"(?i)\W*{word}\W*", label))


class _Summaries:
    def __init__(self, cells: pl.DataFrame, measured: list[int], rows: np.ndarray) -> None:
        self.cells = cells
        self.measured = measured
        self.rows = rows
        self.labels: dict[int, str] = {}
        # A label stands in a column of text, or in the first; in others, only at the end.
        wordy = [column for column in range(cells.width) if column == 0 or column not in measured]
        marks = cells[:, wordy].select(pl.all().str.contains(LABEL))
        for column, marked in zip(wordy, marks):
            if 0 < marked.sum() <= min(MAX_LABELLED, max(len(cells) / 3, EDGE)):
                self.labels |= {row: cells[row, column].strip() for row in marked.arg_true()}
        for row in range(max(len(cells) - EDGE, 0), len(cells)):
            texts = cells.row(row)
            for text in filter(None, (texts[column] for column in measured)):
                if re.search(LABEL, text):
                    self.labels[row] = text.strip()
        self.plain = np.ones(len(cells), bool)
        self.plain[list(self.labels)] = False

    @cached_property
    def numbers(self) -> np.ndarray:
        """[row, measured column]"""
        return np.array([_numbers(self.cells[:, column]) for column in self.measured]).T

    def adds_up(self, row: int, terms: np.ndarray | slice, mean: bool = False) -> np.ndarray:
        """For each column, whether `row` holds the sum of the rows `terms`, or their `mean`."""
        values = self.numbers[terms]
        counts = np.sum(~np.isnan(values), axis=0)
        with np.errstate(all="ignore"):
            wanted = np.nansum(values, axis=0) / (counts if mean else 1)
            rounded = mean | np.any(values % 1 > 0, axis=0)
            close = np.abs(self.numbers[row] - wanted) <= np.where(rounded, ROUNDING, 0) * np.abs(
                wanted
            )
        return close & (counts > 1) & (wanted != 0)

    def labelled(self) -> list[int]:
        """The rows that both a word and their numbers mark as summaries."""
        totals = []
        above = 0  # where the group of the next subtotal starts
        for row, label in sorted(self.labels.items()):
            if re.search(f"(?i){TOTAL}", label):
                sums = self.adds_up(row, slice(above, row))
                if row == 0 or row >= len(self.cells) - EDGE:
                    sums |= self.adds_up(row, self.plain)
                filled = np.sum(~np.isnan(self.numbers[row]))
                if sums.any() and (_is(TOTAL, label) or 2 * sums.sum() >= filled):
                    totals.append(row)
            above = row + 1
        # Statistics stand together at the end, each once.
        words = list(self.labels.values())
        means = [row for row in self.labels if self.is_last_mean(row)]
        end = min(means, default=len(self.cells))  # what follows a mean, such as SEM, is no data
        last_plain = np.flatnonzero(self.plain[:end]).max(initial=-1)
        if means:
            return sorted({*totals, *range(last_plain + 1, len(self.cells))})
        block = [row for row in sorted(self.labels) if row > last_plain]
        block = [row for row in block if words.count(self.labels[row]) == 1]
        long = len(self.cells) > EDGE
        if set(block) & set(totals):
            return sorted({*totals, *block})
        for row in block:
            if _is(TOTAL, self.labels[row]) or (long and _is(STATISTIC, self.labels[row])):
                raise self.doubt(row, f"is labelled {self.labels[row]!r}")
        return totals

    def is_last_mean(self, row: int) -> bool:
        """Whether `row` is near the end, and is the mean of the rows above as its label says."""
        label = self.labels[row]
        if row < len(self.cells) - EDGE or not re.match(rf"(?i)\W*{MEAN}\b", label):
            return False
        filled = ~np.isnan(self.numbers[row])
        means = self.adds_up(row, np.flatnonzero(self.plain[:row]), mean=True)
        once = list(self.labels.values()).count(label) == 1
        # In a short table, one row may well be the mean of those above it.
        telling = row > EDGE or not self.plain[row:].any()
        return once and telling and bool(means.any() and 2 * means.sum() >= filled.sum())

    def is_unlabelled(self, row: int) -> bool:
        """Whether the numbers alone show `row` to be a total."""
        others = self.plain.copy()
        others[row] = False
        if others.sum() < LEAST_ROWS:
            return False
        # A sample spares most files the sum of every column.
        sample = self.cells[np.append(row, np.flatnonzero(others)[:PROBE])]
        flat = _numbers(pl.concat([sample[:, column] for column in self.measured]))
        sizes = np.nan_to_num(np.abs(flat)).reshape(len(self.measured), -1)
        towers = sizes[:, 0] / DOMINANCE > sizes[:, 1:].max(axis=1)
        # A total often leaves empty a cell that every other row fills.
        first = sample[:, 0].str.strip_chars().fill_null("") == ""
        has_gap = first[0] and not first[1:].any()
        if not towers.any() and not has_gap:
            return False
        sums = self.adds_up(row, others)
        if has_gap and 2 * sums.sum() > np.sum(~np.isnan(self.numbers[row])):
            return True
        largest = np.nan_to_num(np.abs(self.numbers[others])).max(axis=0)
        towers = sums & (np.abs(self.numbers[row]) / DOMINANCE > largest)
        if not towers.any():
            return False
        if sums.sum() > 1 or np.any(np.isnan(self.numbers[row]) & (largest > 0)):
            return True
        if others.sum() > EDGE:
            raise self.doubt(row, f"holds {self.numbers[row][towers][0]:g}, the sum of its column")
        return False

    def doubt(self, row: int, sign: str) -> InputError:
        """The refusal of a `row` that shows only one `sign` of a summary."""
        number = self.rows[row]
        return InputError(
            f"row {number} {sign}, so it may sum up the others; give --skip-row {number} to leave "
            "it out, or --keep-totals"
        )
