"""A table's target: numbers or classes, and the rows that are held out."""

import numpy as np

from bpnumba.errors import InputError
from bpnumba.fitting.examples import Columns, Target
from bpnumba.readers.tables import Table

MOST_HELD_OUT = 20_000  # rows
# Telling codes of classes from the steps of a scale.
MOST_CODES = 30
ROWS_A_CODE = 4
JUDGED_ROWS = 2000
ROWS_A_COLUMN = 10
TIMES_CHANCE = 3
SHARE_OF_GROUPS = 0.6
FEW_LABELS = 12  # are classes, even if most rows differ


def _is_scale(target: np.ndarray, columns: Columns) -> bool:
    """Whether whole numbers form a scale: what the inputs tell of them is mostly their size."""
    known = np.flatnonzero(~np.isnan(target))
    rows = np.random.default_rng(0).permutation(known)[:JUDGED_ROWS]
    numeric = [np.nan_to_num(each[rows]) for each in columns.values() if each.dtype == float]
    numeric = [each / (np.abs(each).max() or 1) for each in numeric[: len(rows) // ROWS_A_COLUMN]]
    basis = np.linalg.qr(np.array([np.ones(len(rows)), *numeric]).T).Q[:, 1:]
    values = target[rows] / (np.abs(target[rows]).max() or 1)
    groups = values == np.unique(values)[:, None]
    by_size = np.sum((values @ basis) ** 2) / (len(rows) * values.var() or 1)
    by_group = np.sum((groups @ basis) ** 2 / groups.sum(axis=1)[:, None])
    chance = basis.shape[1] / len(rows)  # the share that any one direction explains by luck
    beyond_chance = by_group - (len(groups) - 2) * chance
    return bool(by_size > TIMES_CHANCE * chance and by_size > SHARE_OF_GROUPS * beyond_chance)


def is_classes(target: np.ndarray, columns: Columns) -> bool:
    """Whether the numbers of a `target` are codes of classes, given the other `columns`."""
    known = target[~np.isnan(target)]
    values = np.unique(known)
    if len(values) == 2 and len(known) > 2:
        return True
    few = 2 < len(values) <= min(MOST_CODES, len(known) / ROWS_A_CODE)
    if not few or np.any(values != values.round()):
        return False
    return len(values) == 3 or not _is_scale(target, columns)


def read_target(table: Table, name: str, task: str | None, columns: Columns) -> Target:
    """The column `name` of a `table`, with NaN or -1 where it is missing.

    `task` is "regression" or "classification"; or None, to tell it with the other `columns`.
    """
    if task == "regression":
        return Target(name, table.numbers(name))
    if task is None:
        column = table.column(name)
        if column.dtype.kind == "M":
            raise InputError(f"the target {name!r} holds dates, which are not numbers or classes")
        if column.dtype == float and not is_classes(column, columns):
            return Target(name, column)
    cells = table.labels(name)
    known = cells != ""
    labels, places = np.unique(cells[known], return_inverse=True)
    if task is None and len(labels) > max(known.sum() / 2, FEW_LABELS):
        raise InputError(
            f"the target {name!r} is text, such as {labels[0][:40]!r}, that differs in most rows: "
            "it is neither numbers nor classes"
        )
    order = _numeric_order(labels)
    values = np.full(len(cells), -1)
    values[known] = np.argsort(order)[places]
    return Target(name, values, labels[order].tolist())


def _numeric_order(labels: np.ndarray) -> np.ndarray:
    """The order that puts 9 before 10, if the labels are numbers."""
    try:
        return np.argsort(labels.astype(float), kind="stable")
    except ValueError:
        return np.arange(len(labels))


def usable_rows(table: Table, target: Target, notes: list[str]) -> np.ndarray:
    """The rows of a `table` that have the `target` and any error bar; `notes` learn of others."""
    name = target.name
    missing = target.values < 0 if target.values.dtype != float else np.isnan(target.values)
    if missing.any():
        first = table.where(name, int(missing.argmax()))
        notes.append(f"left out each row with no target: {missing.sum():,}, from {first}")
    if target.weights is not None and (unweighted := np.isnan(target.weights) & ~missing).any():
        first = f"row {table.rows[unweighted.argmax()]}"
        notes.append(f"left out each row with no error bar: {unweighted.sum():,}, from {first}")
        missing |= unweighted
    rows = np.flatnonzero(~missing)
    if len(rows) < 2:
        raise InputError(f"fitting takes two rows with a target, and {name!r} has {len(rows)}")
    first_value = target.values[rows[0]]
    if np.all(target.values[rows] == first_value):
        value = target.labels[first_value] if target.labels else first_value
        raise InputError(f"the target {name!r} is constant: it is {value} in every row")
    return rows


def held_out(target: Target, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """A `share` of the `rows`, drawn by this `seed`, with each class of the `target` alike."""
    rows = np.random.default_rng(seed).permutation(rows)
    share = min(share, MOST_HELD_OUT / len(rows))
    groups = target.values[rows] if target.labels else np.zeros(len(rows))
    least = 1 if target.labels else 2  # rows of a group that are left to fit
    held = []
    for group in np.unique(groups):
        members = rows[groups == group]
        held.append(members[: min(round(share * len(members)), len(members) - least)])
    return np.sort(np.concatenate(held))
