"""Which inputs a table's columns give to a search."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import combinations, islice

import numpy as np

from bpnumba.errors import InputError
from bpnumba.inputs import FEW, TIME_UNITS, Input
from bpnumba.support import cells

MAX_CATEGORIES = 30  # of one column that become inputs
MAX_TESTS = 2000  # for categories, over all columns; but each column may have two
MAX_MATCHES = 50  # pairs of columns that are tested for holding the same category
LEAST_SPAN = 3  # a column of times takes the longest unit of which it spans this many


def choose_inputs(
    columns: Mapping[str, np.ndarray], classes: bool, notes: list[str]
) -> list[Input]:
    """The inputs that a search may use, given the typed `columns`.

    `classes` says whether the target is one of classes. What users should know is added to `notes`.
    """
    texts = {name: column for name, column in columns.items() if column.dtype.kind not in "fM"}
    counts = {name: _count_categories(name, column, notes) for name, column in texts.items()}
    sizes = np.array([len(each) for each in counts.values()], int)
    most = MAX_CATEGORIES
    while most > 2 and np.minimum(sizes, most).sum() > MAX_TESTS:
        most -= 1
    inputs = []
    alike = defaultdict(list)  # the columns that have each set of categories
    for name, column in columns.items():
        if name not in texts:
            inputs += _measured_input(name, column, notes)
            continue
        categories = _commonest(name, counts[name], most, notes)
        inputs += [Input(name, equals=text) for text in categories]
        if classes and len(categories) > 2:  # as in "the colour shown is the colour ordered"
            alike[tuple(categories)].append(name)
    pairs = (pair for names in alike.values() for pair in combinations(names, 2))
    inputs += [Input(first, matches=second) for first, second in islice(pairs, MAX_MATCHES)]
    if not inputs:
        raise InputError("; ".join(["there is no column to predict from", *notes]))
    return inputs


def _measured_input(name: str, column: np.ndarray, notes: list[str]) -> list[Input]:
    """The input for a column of numbers or times, or none if it is empty."""
    missing = np.isnan(column)
    if missing.all():
        notes.append(f"left out column {name!r}, which is empty")
        return []
    entry = Input(name)
    what = "numbers"
    if column.dtype.kind == "M":
        entry = _time_input(name, column[~missing])
        what = "dates"
        notes.append(f"column {name!r} is time, in {entry.unit} since {entry.since}")
    if missing.any():
        known = entry.read({name: column[~missing]})
        entry = entry._replace(fill=2 * float(np.median(known / 2)))  # halves cannot overflow
        notes.append(
            f"column {name!r} lacks {missing.sum():,} of its {what}; the model uses the median, "
            f"{entry.fill!r}, for them"
        )
    return [entry]


def _time_input(name: str, times: np.ndarray) -> Input:
    """Time counts from the start of the first day, hour, minute or second: small numbers fit."""
    span = times.max() - times.min()
    whole_days = np.all(times == times.astype("M8[D]"))
    spanned = [
        unit for unit, code in TIME_UNITS.items() if span >= np.timedelta64(LEAST_SPAN, code)
    ]
    unit = "days" if whole_days else next(iter(spanned), "seconds")
    origin = times.min().astype(f"M8[{TIME_UNITS[unit]}]")
    return Input(name, since=str(origin if unit == "days" else origin.astype("M8[s]")), unit=unit)


def _count_categories(name: str, column: np.ndarray, notes: list[str]) -> Counter[str]:
    """The rows of each category of a text column; no category if it holds free text."""
    found = Counter(column.tolist())
    empty = found.pop("", 0)
    counts: Counter[str] = Counter()
    if not found:
        notes.append(f"left out column {name!r}, which is empty")
    elif len(found) > max((len(column) - empty) / 2, FEW):
        example = min(found)[:40]
        notes.append(
            f"left out column {name!r}: it is text, such as {example!r}, that differs in most rows"
        )
    else:
        spellings: dict[str, str] = {}  # the first of each category
        for text, count in found.items():
            counts[spellings.setdefault(cells.category_key(text), text)] += count
        if empty:
            notes.append(f"column {name!r} lacks {empty:,} of its values, which match no category")
    return counts


def _commonest(name: str, counts: Counter[str], most: int, notes: list[str]) -> list[str]:
    """The `most` commonest categories, in order."""
    if counts:
        rest = f", of which the {most} commonest are used" if len(counts) > most else ""
        notes.append(f"column {name!r} is text with {len(counts)} categories{rest}")
    return sorted(sorted(counts, key=lambda text: (-counts[text], text))[:most])
