"""The column that holds a target's error bars, and the weights that they give."""

import re
from collections.abc import Iterable

import numpy as np

from bpnumba.errors import InputError
from bpnumba.readers.tables import Table

SURE_WORDS = "err|error|sigma|unc|uncertainty|sem|stderr"
# These also name true inputs, such as the sales of the south-east, or a rolling deviation.
DOUBTFUL_WORDS = "se|sd|std|stdev"
ALL_WORDS = f"{SURE_WORDS}|{DOUBTFUL_WORDS}"


def _name_and_unit(name: str) -> tuple[str, str]:
    """As in v (m/s) or v [m/s]. The name is in lower case, and the unit may be empty."""
    found = re.fullmatch(r"(.+?) ?[(\[](.*)[)\]]", name)
    return (found[1].lower(), found[2]) if found else (name.lower(), "")


def _is_error_of(table: Table, name: str, measured: Iterable[str], words: str) -> bool:
    """Whether the column `name` holds numbers, and is v_err or err_v for a `measured` column v."""
    pattern = rf"(?P<before>.+?)[ _.-]?({words})|({words})[ _.-](?P<after>.+)"
    found = re.fullmatch(pattern, _name_and_unit(name)[0])
    if not found:
        return False
    subjects = (_name_and_unit(each)[0] for each in measured)
    return (found["before"] or found["after"]) in subjects and table.column(name).dtype == float


def last_measurement(table: Table, names: list[str]) -> str:
    """The last of a `table`'s `names` that is no error of another: y in x, y, x_err, y_err."""
    *earlier, last = names
    # A target needs an input before it.
    while len(earlier) > 1 and _is_error_of(table, last, earlier, ALL_WORDS):
        last = earlier.pop()
    return last


def errors_by_name(table: Table, target: str, among: list[str], notes: list[str]) -> str | None:
    """The column `among` those of a `table` whose name says that it is the error of the `target`.

    `notes` are told of one that only might be.
    """
    for name in among:
        if _is_error_of(table, name, [target], SURE_WORDS):
            return name
        if _is_error_of(table, name, [target], DOUBTFUL_WORDS):
            notes.append(f"column {name!r} is an input; --sigma takes it for error bars")
    return None


def guessed_weights(table: Table, sigma: str, target: str, notes: list[str]) -> np.ndarray | None:
    """The weights from a column `sigma` that the user did not name, if that loses no row.

    `table` and `target` are as for `read_weights`. `notes` are told what was done.
    """
    bars = table.numbers(sigma)[~np.isnan(table.numbers(target))]
    same_unit = _name_and_unit(sigma)[1] in ("", _name_and_unit(target)[1])
    if same_unit and np.all(bars > 0):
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
