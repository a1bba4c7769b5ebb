"""`fit` on a table: what the target is, which rows are held out, and what is printed."""

import math
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpnumba.cli.reading import read_table
from bpnumba.errors import InputError, lookup
from bpnumba.export import text as wording
from bpnumba.fitting.fit import Examples, Fit
from bpnumba.model import Model, constant
from bpnumba.readers import tables
from bpnumba.settings import Settings

LEAST_TO_SPLIT, MOST_HELD_OUT = 20, 20_000  # rows


class Target(NamedTuple):
    rows: np.ndarray  # those that have one
    values: np.ndarray  # numbers, or places in the labels
    labels: list[str]


def _ordered(target: np.ndarray, columns: dict[str, np.ndarray]) -> bool:
    """Whether whole numbers form a scale: what the inputs tell of them is mostly their size."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(target)))[:2000]
    numeric = [np.nan_to_num(c[rows]) for c in columns.values() if c.dtype == float]
    basis = np.linalg.qr(np.array([np.ones(len(rows)), *numeric[: len(rows) // 10]]).T)[0][:, 1:]
    groups = target[rows] == np.unique(target[rows])[:, None]
    by_size = np.sum((target[rows] @ basis) ** 2) / (len(rows) * target[rows].var() or 1)
    by_group = np.sum((groups @ basis) ** 2 / groups.sum(axis=1)[:, None])
    chance = basis.shape[1] / len(rows)  # the share that any one direction explains by luck
    return bool(by_size > 3 * chance and by_size > 0.6 * (by_group - (len(groups) - 2) * chance))


def _is_classes(target: np.ndarray, columns: dict[str, np.ndarray]) -> bool:
    known = target[~np.isnan(target)]
    values = np.unique(known)
    if len(values) == 2 and len(known) > 2:
        return True
    codes = np.all(values == values.round()) and 2 < len(values) <= min(30, len(known) / 4)
    return bool(codes) and (len(values) == 3 or not _ordered(target, columns))


def _target(table: tables.Table, name: str, task: str | None, columns: dict) -> Target:
    if task == "regression":
        column = table.numbers(name)
    elif task or table.column(name).dtype != float:
        column = table.labels(name)
    else:
        column = table.column(name)
    missing = np.isnan(column) if column.dtype == float else column == ""
    rows = np.flatnonzero(~missing)
    if missing.any():
        first = table.where(name, int(missing.argmax()))
        table.notes.append(f"left out each row with no target: {missing.sum():,}, from {first}")
    if len(rows) < 2:
        raise InputError(f"fitting takes two rows with a target, and {name!r} has {len(rows)}")
    values, firsts, places = np.unique(column[rows], return_index=True, return_inverse=True)
    if len(values) == 1:
        raise InputError(f"the target {name!r} is constant: it is {values[0]} in every row")
    undecided = not task and column.dtype == float
    if task == "regression" or (undecided and not _is_classes(column, columns)):
        return Target(rows, column, [])
    if not task and len(values) > max(len(rows) / 2, 12):
        raise InputError(
            f"the target {name!r} is text, such as {values[0][:40]!r}, that differs in most rows: "
            "it is neither numbers nor classes"
        )
    codes = np.zeros(len(column), int)
    codes[rows] = places
    labels = table.text(name)[rows[firsts]].tolist()
    if column.dtype == float:  # `predict` writes decimal points
        labels = [f"{v:.15g}" if "," in label else label for label, v in zip(labels, values)]
    return Target(rows, codes, labels)


def _split(target: Target, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows to fit and rows to hold out, shuffled. Each class is split in the same proportion."""
    rows = np.random.default_rng(seed).permutation(target.rows)
    share = min(share, MOST_HELD_OUT / len(rows)) * (len(rows) >= LEAST_TO_SPLIT)
    held = np.zeros(len(rows), bool)
    groups = target.values[rows] if target.labels else np.zeros(len(rows))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        held[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return rows[~held], rows[held]


class TableFit:
    def __init__(self, arguments: Namespace, say: Callable[[str], None]) -> None:
        table = read_table(arguments.file, arguments)
        names = table.names
        name = lookup("column", arguments.target, names) if arguments.target else names[-1]
        ignored = {name, *(lookup("column", each, names) for each in arguments.ignore)}
        columns = {each: table.column(each) for each in names if each not in ignored}
        target = _target(table, name, arguments.task, columns)
        self.arguments, self.say, self.fit = arguments, say, Fit(columns, name, target.labels)
        fitted, held = _split(target, arguments.holdout, arguments.seed)
        self.training = self.fit.examples(fitted, target.values, None)
        self.sides = {"fitted": self.training.thinned()}
        if len(held):
            self.sides["held-out"] = self.fit.examples(held, target.values, None)
        taken = f"{len(target.labels)} classes" if target.labels else "numbers"
        for note in table.notes + self.fit.notes:
            say(note)
        hint = "" if arguments.task else "; --task overrides this"
        say(f"took the target {name!r} for {taken}{hint}")
        self.rows = f"fitted to {len(self.training.target):,} of {len(target.rows):,} rows, with "
        self.rows += f"{len(held):,} held out" if len(held) else "none held out"

    def run(self, settings: Settings) -> None:
        arguments, due, last = self.arguments, 0.0, ""
        if settings.time and settings.time >= 1:  # a fresh process must also load its kernels
            settings = replace(settings, time=max(0.9 * settings.time, settings.time - 0.5))
        for _ in self.fit.run(
            self.training, settings, arguments.instructions, arguments.seed, arguments.jobs
        ):
            if time.monotonic() >= due and self.fit.candidates():
                best = self.fit.chosen(arguments.max_size)
                due, text = time.monotonic() + 1, wording.text(best, brief=True)
                if text != last:
                    error = _errors(best, self.sides["fitted"])[0]
                    self.say(_clip(f"best so far: size {best.size}, error {error}: {text}", True))
                last = text

    def report(self, chosen: Model, front: list[Model]) -> Iterator[str]:
        measures = ["error"] if chosen.labels else ["RMSE", "R2"]
        heads = [f"{side} {measure}" for side in self.sides for measure in measures]
        yield f"  size  {'  '.join(f'{head:>11}' for head in heads)}  model"
        for model in front:
            errors = [error for rows in self.sides.values() for error in _errors(model, rows)]
            cells = "  ".join(error.rjust(max(len(head), 11)) for error, head in zip(errors, heads))
            text = wording.text(model, brief=True)
            line = f"{' *'[model is chosen]} {model.size:4}  {cells}  {text}"
            yield _clip(line, sys.stdout.isatty())
        yield f"\n* The chosen model, of size {chosen.size}, {self.rows}:\n"
        yield wording.text(chosen)


def _errors(model: Model, examples: Examples) -> list[str]:
    error = examples.error(model)
    if model.labels:
        return [f"{error:.1%}"]
    ratio = error / (examples.error(model.having([constant(examples.target.mean())])) or math.nan)
    return [f"{error:.4g}", f"{1 - ratio * ratio:.4f}" if ratio < 1e3 else "-"]


def _clip(line: str, wanted: bool) -> str:
    width = shutil.get_terminal_size((120, 0)).columns
    return line[: width - 4] + " ..." if wanted and len(line) > width else line
