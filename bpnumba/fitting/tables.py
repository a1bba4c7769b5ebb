"""From a table's file to examples for each target, or to a problem."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bpnumba.errors import InputError, lookup
from bpnumba.fitting import error_bars, targets
from bpnumba.fitting.examples import Examples, is_truth_table
from bpnumba.fitting.instruction_sets import Named, instruction_set
from bpnumba.instructions import PAPER_ARITHMETIC
from bpnumba.own import cases_of
from bpnumba.problems import Problem
from bpnumba.readers import tables
from bpnumba.readers.options import Options

HOLDOUT = 0.2
LEAST_TO_SPLIT = 100  # rows; of fewer, a fifth is too small a test to be worth the loss
NO_SIGMA = "none"
log = logging.getLogger("bpnumba")


class Roles(NamedTuple):
    """What the user says of a table's columns and rows."""

    targets: Sequence[str] = ()  # by default, the last column
    sigmas: Sequence[str] = ()  # the error bars of each target
    ignored: Sequence[str] = ()
    task: str | None = None
    holdout: float | None = None  # by default, HOLDOUT of a table that can spare it


def _target_names(table: tables.Table, roles: Roles, taken: Sequence[str | None]) -> list[str]:
    names = [lookup("column", each, table.names) for each in roles.targets]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the target {repeated[0]!r} is named twice")
    free = [name for name in table.names if name not in taken]
    if not names and not free:
        raise InputError("no column is left to be the target")
    return names or (free[-1:] if roles.sigmas else [error_bars.last_measurement(table, free)])


def _sigma_name(table: tables.Table, given: str) -> str | None:
    if given.lower() == NO_SIGMA and given not in table.names:
        return None
    return lookup("column", given, table.names)


def examples_of(table: tables.Table, roles: Roles, seed: int) -> list[Examples]:
    """The examples of each target of a `table`, whose columns have these `roles`.

    The `seed` draws the rows that are held out. No target is an input of another.
    """
    ignored = [lookup("column", each, table.names) for each in roles.ignored]
    sigmas = [_sigma_name(table, each) for each in roles.sigmas]
    names = _target_names(table, roles, [*ignored, *sigmas])
    if len(sigmas) not in (0, len(names)):
        raise InputError(f"give one --sigma for each of the {len(names)} targets, in their order")
    if both := set(sigmas) & set(names):
        raise InputError(f"{both.pop()!r} cannot be both a target and error bars")
    free = [name for name in table.names if name not in {*names, *ignored, *sigmas}]
    columns = {name: table.column(name) for name in free}
    if any(sigmas) and roles.task == "classification":
        raise InputError("--sigma does not apply to classes")

    read = []
    for name, sigma in zip_longest(names, sigmas):
        notes: list[str] = []
        target = targets.read_target(table, name, "regression" if sigma else roles.task, columns)
        if sigma:
            target = target._replace(weights=error_bars.read_weights(table, sigma, name))
        elif not sigmas and not target.labels and len(columns) > 1:
            bars = error_bars.errors_by_name(table, name, list(columns), notes)
            if bars:
                del columns[bars]
                weights = error_bars.guessed_weights(table, bars, name, notes)
                target = target._replace(weights=weights)
        read.append((target, notes))

    found = []
    for target, notes in read:
        rows = targets.usable_rows(table, target, notes)
        share = roles.holdout
        if share is None:
            needed = len(rows) < LEAST_TO_SPLIT or target.weights is not None
            share = 0.0 if needed or is_truth_table(columns, target, rows) else HOLDOUT
        held = targets.held_out(target, rows, share, seed)
        found.append(Examples(columns, target, np.setdiff1d(rows, held, True), held, notes))
    return found


def table_problem(
    path: str | Path,
    target: str | None = None,
    instructions: Named | None = None,
    holdout: float | None = None,
    seed: int = 0,
    *,
    task: str | None = None,
    ignore: Sequence[str] = (),
    options: Options | None = None,
) -> Problem:
    """The table at `path` as `fit` would take it, with its notes in the log.

    target: the column to predict; by default the last.
    instructions: text or a list; by default the paper's arithmetic.
    holdout: the share of rows that become the unseen cases; by default as in `fit`.
    seed: draws those rows.
    task: "regression" or "classification", where the target does not show it.
    ignore: columns to leave out.
    options: for reading the file.
    """
    table = tables.read(Path(path), options or Options())
    roles = Roles([target] if target else [], (), ignore, task, holdout)
    (examples,) = examples_of(table, roles, seed)
    for note in (*table.notes, *examples.notes):
        log.warning("%s: %s", path, note)
    allowed = PAPER_ARITHMETIC if instructions is None else instruction_set(instructions)
    problem = replace(examples.sample(examples.fitted, allowed, seed).problem, name=Path(path).stem)
    if not len(examples.held_out):
        return problem
    unseen = examples.sample(examples.held_out, allowed, seed).problem
    return replace(problem, unseen=partial(cases_of, unseen))
