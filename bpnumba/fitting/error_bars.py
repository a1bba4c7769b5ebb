"""The column that holds a target's error bars, and the weights that they give."""

import re
from collections.abc import Iterable

import numpy as np

from bpnumba.errors import InputError
from bpnumba.readers.tables import Table

SURE_WORDS = "err|error|sigma|unc|uncertainty|sem|stderr"
# These also name true inputs, such as the sales of the south-east, or a rolling deviation.
DOUBTFUL_WORDS = "se|sd|std|stdev"
UNIT = r" ?[(\[].*[)\]]"


def _named_as_error(table: Table, measured: str, among: Iterable[str], words: str) -> str | None:
    """The column of numbers that is called as v_err or err_v is, for a `measured` v or v (m/s)."""
    bare = re.escape(re.sub(f"{UNIT}$", "", measured))
    pattern = re.compile(rf"({bare}[ _.-]?({words})|({words})[ _.-]{bare})({UNIT})?", re.IGNORECASE)
    named = (name for name in among if pattern.fullmatch(name))
    return next((name for name in named if table.column(name).dtype == float), None)


def last_measurement(table: Table, names: list[str]) -> str:
    """The last of a `table`'s `names` that is no error of another: y in x, y, x_err, y_err."""
    words = f"{SURE_WORDS}|{DOUBTFUL_WORDS}"
    # A target needs an input before it.
    for place in reversed(range(2, len(names))):
        if not any(_named_as_error(table, each, [names[place]], words) for each in names[:place]):
            return names[place]
    return names[:2][-1]


def errors_by_name(table: Table, target: str, among: list[str], notes: list[str]) -> str | None:
    """The column `among` those of a `table` whose name says that it is the error of the `target`.

    `notes` are told of one that only might be.
    """
    sure = _named_as_error(table, target, among, SURE_WORDS)
    if sure is None and (doubtful := _named_as_error(table, target, among, DOUBTFUL_WORDS)):
        notes.append(f"column {doubtful!r} is an input; --sigma takes it for error bars")
    return sure


def guessed_weights(table: Table, sigma: str, target: str, notes: list[str]) -> np.ndarray | None:
    """The weights from a column `sigma` that the user did not name, if that loses no row.

    `table` and `target` are as for `read_weights`. `notes` are told what was done.
    """
    bars = table.numbers(sigma)[~np.isnan(table.numbers(target))]
    units = {name: re.findall(r"[(\[](.*)[)\]]$", name) for name in (sigma, target)}
    if np.all(bars > 0) and units[sigma] in ([], units[target]):
        notes.append(f"took {sigma!r} for the error bars of {target!r}; --sigma none undoes this")
        return read_weights(table, sigma, target)
    notes.append(
        f"left out column {sigma!r}: it is named as the error of {target!r}, but is not a positive "
        "number in its unit on every row; --sigma takes it for error bars, and --sigma none for an "
        "input"
    )
    return None


@np.errstate(all="ignore")
def read_weights(table: Table, sigma: str, target: str) -> np.ndarray:
    """1 / sigma**2 for the column `sigma` of a `table`, and NaN where that is missing.

    A percentage is one of the column `target`, unless that holds percentages too.
    """
    errors = table.numbers(sigma)
    values = table.numbers(target)
    if table.holds_percentages(sigma) and not table.holds_percentages(target):
        errors = errors * np.abs(values)
        table.notes.append(f"the error bars in {sigma!r} are shares of {target!r}")
    errors = np.where(np.isnan(values), np.nan, errors)
    weights = 1 / errors**2
    wrong = (errors <= 0) | (weights == 0) | np.isinf(weights)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.where(sigma, row)} gives {errors[row]:g}, and an error bar must be a positive "
            "number from 1e-150 to 1e150"
        )
    return weights
