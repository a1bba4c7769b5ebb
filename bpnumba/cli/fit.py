"""The command `fit`. It imports what it needs only when it runs."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bpnumba.cli.common import new_command
from bpnumba.cli.reading import READING_OPTIONS, add_reading_options
from bpnumba.cli.saving import MODEL_FILE, NEWS_INTERVAL, deliver, new_name, say, undisturbed
from bpnumba.configs import configure
from bpnumba.errors import InputError
from bpnumba.settings import GuidedSettings, Settings, assignments, number
from bpnumba.support.files import FileKind, check_outputs
from bpnumba.support.workers import MAX_JOBS
lazy from bpnumba.cli import cases
lazy from bpnumba.cli.fit_table import fit_table
lazy from bpnumba.fitting import algebras, circuits
lazy from bpnumba.fitting.cases import EFFORT
lazy from bpnumba.model import Model
lazy from bpnumba.readers.cases import holds_cases

PLOT_OPENINGS = {
    ".png": rb"\x89PNG.*Matplotlib",
    ".svg": rb"<\?xml.*Matplotlib",
    ".pdf": rb"%PDF.*Matplotlib",
}
ALGEBRA_OPTIONS = ("term", "wanted")
TABLE_OPTIONS = (
    *("target", "task", "ignore", "instructions", "max_size", "holdout", "plot"),
    *("formula", "sigma", "noise", "class_weight"),
    *READING_OPTIONS,
)


def add_command(commands: Any) -> None:
    """Add `fit` to the parser's `commands`."""
    parser = new_command(commands, fit, "find a formula, rule, circuit or program for your file")
    add = parser.add_argument
    add(
        "file",
        type=Path,
        help="a table, a circuit (.pla, .truth), an algebra, or examples (.jsonl)",
    )
    add("--out", type=Path, metavar="MODEL.json", help="default: a new file named after the input")
    add("--time", metavar="SECONDS", help="of search, in place of a fixed amount of work")
    add("--seed", default=0, metavar="S", help="default: 0")
    add("--jobs", default=1, metavar="J", help="cores to use (default: 1)")
    add("--config", default="BPGPX", help="the search; `list` shows them (default: BPGPX)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting")
    _add_table_options(parser)
    add = parser.add_argument_group("examples").add_argument
    add("--tolerance", metavar="GAP", help="for floats (default: half a unit in the last digit)")
    add = parser.add_argument_group("algebras").add_argument
    add("--term", metavar="KIND", help="discriminator, malcev, majority or pixley")
    add("--wanted", type=Path, metavar="FILE", help="a table of the values that the term must take")


def _add_table_options(parser: ArgumentParser) -> None:
    repeated: dict[str, Any] = {"action": "append", "default": []}
    tables = parser.add_argument_group("tables")
    add = tables.add_argument
    add("--target", **repeated, metavar="COLUMN", help="may be repeated (default: the last)")
    add("--task", choices=("regression", "classification"), help="default: told from the target")
    add("--ignore", **repeated, metavar="COLUMN", help="leave out a column")
    add("--instructions", metavar="NAMES", help='such as "+ - * / sqrt", or FILE.py:NAME')
    add("--max-size", metavar="NODES", help="choose no larger model")
    add("--holdout", metavar="SHARE", help="of rows kept for testing (default: 0.2 of 100 or more)")
    add("--plot", type=Path, metavar="FILE", help="draw the fit and the front: .png, .svg or .pdf")
    add("--class-weight", metavar="WEIGHTS", help="auto (default), balanced, none or CLASS=W,...")
    add_reading_options(tables)
    add = parser.add_argument_group("measurements").add_argument
    add("--formula", **repeated, metavar="TEXT", help='fit this form, such as "vmax*S/(k + S)"')
    add("--sigma", **repeated, metavar="COLUMN", help="the target's error bars")
    add("--noise", choices=("auto", "absolute", "relative"), help="default: auto")


def _refuse(arguments: Namespace, options: Sequence[str], kind: str) -> None:
    for name in options:
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")


def _check_outputs(arguments: Namespace) -> None:
    outputs = [(arguments.out or new_name(arguments.file), MODEL_FILE)]
    if arguments.plot:
        suffix = arguments.plot.suffix.lower()
        if suffix not in PLOT_OPENINGS:
            raise InputError(f"--plot must end in one of {', '.join(PLOT_OPENINGS)}")
        outputs.append((arguments.plot, FileKind("an earlier plot", PLOT_OPENINGS[suffix])))
    check_outputs(outputs, [arguments.file, arguments.wanted])


def fit(arguments: Namespace) -> None:
    """Search the file that the `arguments` name, and save and print the result."""
    changes = assignments(arguments.set)
    for name in ("time", "noise"):
        if getattr(arguments, name) is not None:
            changes[name] = getattr(arguments, name)
    settings = configure(arguments.config, changes)
    arguments.seed = number("--seed", arguments.seed, 0, 2**63 - 1)
    arguments.jobs = number("--jobs", arguments.jobs, 1, MAX_JOBS)
    _check_outputs(arguments)

    suffix = arguments.file.suffix.lower()
    if holds_cases(arguments.file):
        _refuse(arguments, ALGEBRA_OPTIONS, "examples")
        guided = _exact_settings(arguments, settings, "examples")
        return cases.fit(
            arguments, guided if "effort" in changes else guided.changed(effort=EFFORT)
        )
    _refuse(arguments, ["tolerance"], "this kind of file")
    if suffix in algebras.SUFFIXES:
        guided = _exact_settings(arguments, settings)
        terms = algebras.fit(
            arguments.file, guided, arguments.seed, arguments.term, arguments.wanted, arguments.jobs
        )
        _fit_exactly(terms, algebras.summary, arguments)
    elif suffix in circuits.SUFFIXES:
        _refuse(arguments, ALGEBRA_OPTIONS, "a circuit")
        guided = _exact_settings(arguments, settings)
        found = circuits.fit(arguments.file, guided, arguments.seed, arguments.jobs)
        _fit_exactly(found, circuits.summary, arguments)
    else:
        _refuse(arguments, ALGEBRA_OPTIONS, "a table")
        fit_table(arguments, settings)


def _exact_settings(
    arguments: Namespace, settings: Settings, kind: str = "circuits and algebras"
) -> GuidedSettings:
    _refuse(arguments, TABLE_OPTIONS, kind)
    if not isinstance(settings, GuidedSettings):
        raise InputError(f"only BPGPX fits {kind}")
    if arguments.jobs > 1 and settings.time is None:
        say(f"without --time, {kind} are searched on one core, so that a seed repeats")
    return settings


def _fit_exactly(
    models: Iterator[Model], summary: Callable[[Model], str], arguments: Namespace
) -> None:
    best = None
    due = 0.0
    try:
        for best in models:
            if time.monotonic() >= due:
                say(f"best so far: {summary(best).splitlines()[-1]}")
                due = time.monotonic() + NEWS_INTERVAL
    finally:  # a signal keeps the best so far
        if best:
            with undisturbed():
                deliver(best, arguments.out, arguments.file, summary(best))
