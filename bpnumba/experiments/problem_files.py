"""Any file that `fit` reads, as problems for a grid."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpnumba.errors import InputError, lookup
from bpnumba.fitting import algebras, cases, circuits
from bpnumba.problems import Problem
from bpnumba.readers.cases import holds_cases
from bpnumba.readers.options import Options
lazy from bpnumba.fitting.tables import table_problem


def read_problems(
    path: str | Path,
    *,
    target: str | None = None,
    task: str | None = None,
    ignore: Sequence[str] = (),
    instructions: Any = None,
    holdout: float | None = None,
    term: str | None = None,
    wanted: str | Path | None = None,
    **reading: Any,
) -> list[Problem]:
    """The problems in the file at `path`, named after it. Most kinds of file hold one.

    target, task, ignore, holdout: for a table, as in `fit`. The rows that are held out are the
        unseen cases, and are the same in every run.
    instructions: for a table, text or a list; by default the paper's arithmetic.
    term, wanted: for an algebra, a kind of term or a file of wanted values.
    reading: for a table, the options that settle how it is read, such as `sheet` or `decimal`.
    """
    path = Path(path)
    reading = {lookup("option", name, Options._fields): value for name, value in reading.items()}
    for_tables = {"target": target, "task": task, "ignore": ignore or None, "holdout": holdout}
    for_tables["instructions"] = instructions
    for_tables |= reading
    for_algebras = {"term": term, "wanted": wanted}
    if path.suffix.lower() in algebras.SUFFIXES:
        _refuse(for_tables, path)
        return [algebras.algebra_problem(path, term, Path(wanted) if wanted else None)]
    _refuse(for_algebras, path)
    if path.suffix.lower() in circuits.SUFFIXES:
        _refuse(for_tables, path)
        return [circuits.circuit_problem(path)]
    if path.is_dir() or holds_cases(path):
        _refuse(for_tables, path)
        return list(cases.problems_in(path))

    options = Options(**reading)
    return [
        table_problem(
            path, target, instructions, holdout, task=task, ignore=ignore, options=options
        )
    ]


def _refuse(options: dict[str, Any], path: Path) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"the option {name} does not apply to {path}")
