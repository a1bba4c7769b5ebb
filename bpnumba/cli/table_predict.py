"""`predict` on a table: its columns found by name, and written again with the predictions."""

import csv
from collections.abc import Callable
from typing import TextIO

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.instructions import ARITHMETIC
from bpnumba.model import Model
from bpnumba.readers.tables import Table
from bpnumba.support.escaping import for_spreadsheet


def _columns(model: Model, table: Table, say: Callable[[str], None]) -> tuple[dict, np.ndarray]:
    """The columns that the model reads, and which rows have every number that it needs."""
    numeric = {e.column: e for e in model.inputs if e.equals is None and e.matches is None}
    columns, complete = {}, np.ones(len(table.rows), bool)
    for name in model.columns:
        try:
            found = lookup("column", name, table.chunks)
        except InputError:
            has = ", ".join(map(repr, list(table.chunks)[:20]))
            raise InputError(f"the model needs the column {name!r}; the table has {has}") from None
        if found != name and found in (entry.column for entry in model.inputs):
            raise InputError(f"the model needs the column {name!r} as well as {found!r}")
        if model.instructions is ARITHMETIC and name in numeric:
            columns[name], fill = table.numbers(found), numeric[name].fill
            odd, what = np.isnan(columns[name]), "a missing number"
            done = "the prediction is left empty" if fill is None else f"{fill!r} stands in"
            complete &= ~odd | (fill is not None)
        else:
            known = [e.equals for e in model.inputs if e.column == name and e.equals is not None]
            known = known or list(model.labels)
            columns[name] = table.text(found)
            odd = ~np.logical_or.reduce([columns[name] == each for each in known])
            what, done = "a category that the model does not know", "it matches none"
            if model.instructions is not ARITHMETIC and odd.any():
                where = table.where(found, int(odd.argmax()))
                raise InputError(f"{where} holds none of the values {', '.join(known)}")
        if odd.any():
            first = table.where(found, int(odd.argmax()))
            say(f"{first} has {what} ({odd.sum():,} in all); {done}")
    return columns, complete


def write(model: Model, table: Table, out: TextIO, say: Callable[[str], None]) -> None:
    columns, complete = _columns(model, table, say)
    needed = {name: column[complete] for name, column in columns.items()} or {"": complete}
    added = {}
    for name, values in model.predict(needed).items():
        name = f"predicted_{name}"
        while name in table.chunks or name in added:
            name = f"predicted_{name}"
        added[name] = np.full(len(complete), "", object)
        added[name][complete] = values
    # Numbers with commas are written anew, so that the output has only decimal points.
    commas = [name for name, chunks in table.chunks.items() if any("," in c for c in chunks)]
    numbers = {name: v for name in commas if not np.isinf(v := table.parse(name)).any()}
    writer, start = csv.writer(out, lineterminator="\n"), 0
    writer.writerow(for_spreadsheet("\0".join([*table.chunks, *added])))
    for chunks in zip(*table.chunks.values()):
        rows = slice(start, start := start + chunks[0].count("\0") + 1)
        cells = [
            ["" if v != v else repr(v) for v in numbers[name][rows].tolist()]
            if name in numbers
            else for_spreadsheet(chunk)
            for name, chunk in zip(table.chunks, chunks)
        ]
        cells += [for_spreadsheet("\0".join(map(str, column[rows]))) for column in added.values()]
        writer.writerows(zip(*cells))
