"""`predict` on a table: its columns found by name, and written again with the predictions."""

import re
from collections.abc import Mapping
from typing import TextIO

import numpy as np
import polars as pl

from bpnumba.errors import InputError
from bpnumba.inputs import kind_of
from bpnumba.model import UNDEFINED, Model
from bpnumba.readers.columns import Column
from bpnumba.readers.tables import Table
from bpnumba.support.cells import NUMERAL, category_key, cell_text, distinct_texts
from bpnumba.support.escaping import for_spreadsheet

NAMES_SHOWN = 20
BATCH_CELLS = 1 << 20  # that are written at once


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", cell_text(name).casefold()).lstrip("# ")


def _find(name: str, model: Model, table: Table) -> str:
    """The table's name for the model's column `name`, which may be in another letter case."""
    if name in table.names:
        return name
    alike = [each for each in table.names if _loosely(each) == _loosely(name)]
    if not alike:
        has = ", ".join(map(repr, table.names[:NAMES_SHOWN]))
        raise InputError(f"the model needs the column {name!r}; the table has {has}")
    if len(alike) > 1:
        raise InputError(f"the model needs the column {name!r}, which could be any of {alike}")
    if any(alike[0] == entry.column for entry in model.inputs):
        raise InputError(f"the model needs the column {name!r} as well as {alike[0]!r}")
    return alike[0]


def _note(table: Table, name: str, rows: np.ndarray, what: str, done: str) -> None:
    if rows.any():
        first = table.where(name, int(rows.argmax()))
        table.notes.append(f"{first} has {what} ({rows.sum():,} in all); {done}")


def _unknown(texts: np.ndarray, known: list[str]) -> np.ndarray:
    keys = set(map(category_key, known))
    distinct, places = distinct_texts(texts)
    return np.array([category_key(text) not in keys for text in distinct])[places]


def _column(name: str, model: Model, table: Table) -> np.ndarray:
    """The model's column `name`, read as the model reads it, with a note on what is missing."""
    found = _find(name, model, table)
    entries = [entry for entry in model.inputs if name in entry.columns]
    if not model.instructions.is_arithmetic:
        texts = table.text(found)
        unknown = _unknown(texts, list(model.labels))
        if unknown.any():
            where = table.where(found, int(unknown.argmax()))
            raise InputError(f"{where} holds none of the values {', '.join(model.labels)}")
        return texts
    entry = entries[0]
    if entry.is_test:
        texts = table.text(found)
        unknown = _unknown(texts, [each.equals for each in entries if each.equals is not None])
        _note(table, found, unknown, "a category that the model does not know", "it matches none")
        return texts
    values = table.numbers(found) if entry.unit is None else table.times(found)
    what = "a missing number" if entry.unit is None else "a missing date"
    done = "the prediction is left empty" if entry.fill is None else f"{entry.fill!r} stands in"
    _note(table, found, np.isnan(values), what, done)
    return values


def predictions(model: Model, table: Table, probabilities: bool) -> dict[str, np.ndarray]:
    """The columns that `model` adds to `table`, with each class's if `probabilities` is set.

    The table's notes are told of the rows that get nothing.
    """
    if len(table.empty_rows):  # so the output no longer lines up with the file
        count = f"({len(table.empty_rows):,} in all)"
        table.notes.append(f"left out row {table.empty_rows[0]} {count}, which is empty")
    chances: dict[str, np.ndarray] = {}
    predicted: dict[str, np.ndarray] = {}
    for part in model.parts:
        columns = {name: _column(name, part, table) for name in part.columns}
        outcome = part.outcome(part.read(columns), len(table.rows))
        if outcome.undefined.any():
            first = table.rows[outcome.undefined.argmax()]
            count = f"({outcome.undefined.sum():,} in all)"
            table.notes.append(f"no {part.outputs[0]!r} for row {first} {count}: {UNDEFINED}")
        for name, column in part.predictions(outcome.results).items():
            predicted[f"predicted_{name}"] = column
        if probabilities and part.has_probabilities:
            prefix = f"probability_{part.outputs[0]}_" if model.targets else "probability_"
            for label, column in zip(part.labels, part.probabilities(outcome.results).T):
                chances[prefix + label] = column
    if probabilities and not chances:
        raise InputError("--probabilities needs a model of classes, and this is none")
    return chances | predicted


def _inert(texts: pl.Series) -> pl.Series:
    """`texts`, with a mark before each that a spreadsheet would run as a formula."""
    suspects = texts.filter(texts.str.contains(r"^(?:[=@\t\r]|[-+][-+0-9.eE]*[^-+0-9.eE])"))
    if suspects.is_empty():
        return texts
    suspects = suspects.filter(~suspects.str.contains(f"^({'|'.join(NUMERAL.values())})$"))
    risky = [text for text in suspects.unique() if kind_of(text.strip()) != "number"]
    return texts.replace(risky, for_spreadsheet("\0".join(risky))) if risky else texts


def _series(values: np.ndarray) -> pl.Series:
    """Numbers or labels to write; a missing one is an empty cell."""
    if values.dtype.kind == "f":
        return pl.Series(values, nan_to_null=True)
    return _inert(pl.Series(values.tolist(), dtype=pl.String)).replace("", None)


def _passed_through(column: Column) -> pl.Series:
    """The cells as they were, unless the model read them with a decimal comma."""
    if column.mark == ",":
        return _series(column.numbers()).cast(pl.String).str.strip_suffix(".0")
    return _inert(column.typed).replace("", None)


def write(table: Table, added: Mapping[str, np.ndarray], out: TextIO) -> None:
    """Write `table` and then the `added` columns to `out`, as CSV."""
    names = [column.name for column in table.all_columns]
    for name in added:
        while name in names:
            name = f"predicted_{name}"
        names.append(name)
    columns = [*map(_passed_through, table.all_columns), *map(_series, added.values())]
    frame = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    header = pl.DataFrame([_series(np.array(names, "T")).to_list()], orient="row")
    for part in (header, *frame.iter_slices(BATCH_CELLS // frame.width + 1)):
        out.write(part.write_csv(include_header=False))
