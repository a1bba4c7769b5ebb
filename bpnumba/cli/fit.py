"""The command `fit`. It imports what it needs only when it runs."""

import time
from argparse import Namespace
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpnumba.cli.common import check_writable, new_command, say
from bpnumba.cli.reading import add_reading_options
from bpnumba.errors import InputError, extras
from bpnumba.settings import Settings, assignments, number

if TYPE_CHECKING:
    from bpnumba.model import Model

TABLE_OPTIONS = ("target", "task", "ignore", "instructions", "max_size", "plot", "sheet")


def add_command(commands: Any) -> None:
    parser = new_command(commands, fit, "find a formula, rule, circuit or term for your own file")
    add = parser.add_argument
    add("file", type=Path, help="a table (CSV, TSV, .xlsx), a circuit (.pla, .truth) or an algebra")
    add("--out", type=Path, metavar="MODEL.json", help="default: a new file named after the input")
    add("--time", metavar="SECONDS", help="of search, in place of a fixed amount of work")
    add("--seed", default=0, metavar="S", help="default: 0")
    add("--config", default="BPGPX", help="the search; `list` shows them (default: BPGPX)")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="change a setting")
    add = (group := parser.add_argument_group("tables")).add_argument
    add("--target", metavar="COLUMN", help="default: the last column")
    add("--task", choices=("regression", "classification"), help="default: told from the target")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave out a column")
    add("--instructions", metavar="NAMES", help='such as "+ - * %% sqrt"')
    add("--max-size", metavar="NODES", help="choose no larger model")
    add("--holdout", default=0.2, metavar="SHARE", help="of rows kept for testing (default: 0.2)")
    add("--jobs", default=1, metavar="J", help="cores to use (default: 1)")
    add("--plot", type=Path, metavar="FILE", help="draw the front and the fit: .png, .svg or .pdf")
    add_reading_options(group)
    add = parser.add_argument_group("algebras").add_argument
    add("--term", metavar="KIND", help="discriminator, malcev, majority or pixley")
    add("--wanted", type=Path, metavar="FILE", help="a table of the values that the term must take")


def _refuse(arguments: Namespace, names: tuple[str, ...], kind: str) -> None:
    for name in names:
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")


def _save(model: "Model", arguments: Namespace) -> None:
    names = (Path(f"{arguments.file.stem}{f'-{i}' * (i > 1)}.model.json") for i in count(1))
    path = arguments.out or next(name for name in names if not name.exists())
    model.save(path)
    say(f"saved the model to {path}")


def fit(arguments: Namespace) -> None:
    from bpnumba.configs import GuidedSettings, configure
    from bpnumba.fitting import algebras, circuits

    changes = assignments(arguments.set)
    if arguments.time is not None:
        changes["time"] = arguments.time
    settings = configure(arguments.config, changes)
    seed = arguments.seed = number("--seed", arguments.seed, 0, 2**63 - 1)
    arguments.jobs = number("--jobs", arguments.jobs, 1, 1024)
    check_writable(arguments.out or Path("new.model.json"), arguments.file, arguments.wanted)
    suffix = arguments.file.suffix.lower()
    if suffix not in (*algebras.SUFFIXES, *circuits.SUFFIXES):
        _refuse(arguments, ("term", "wanted"), "a table")
        return _fit_table(settings, arguments)
    _refuse(arguments, TABLE_OPTIONS, "a circuit or an algebra")
    if not isinstance(settings, GuidedSettings):
        raise InputError("only BPGPX fits circuits and algebras")
    if arguments.jobs > 1:
        say("circuits and algebras are searched on one core")
    if suffix in algebras.SUFFIXES:
        models = algebras.fit(arguments.file, settings, seed, arguments.term, arguments.wanted)
        _fit_exactly(models, algebras.summary, arguments)
    else:
        _refuse(arguments, ("term", "wanted"), "a circuit")
        _fit_exactly(circuits.fit(arguments.file, settings, seed), circuits.summary, arguments)


def _fit_exactly(models: Iterator["Model"], summary: Any, arguments: Namespace) -> None:
    best, due = None, 0.0
    try:
        for best in models:
            if time.monotonic() >= due:
                say(f"best so far: {summary(best).splitlines()[-1]}")
                due = time.monotonic() + 1
    finally:  # Ctrl-C keeps the best so far
        if best:
            _save(best, arguments)
            print(summary(best))


def _fit_table(settings: Settings, arguments: Namespace) -> None:
    arguments.holdout = number("--holdout", arguments.holdout, 0.0, 0.9)
    if arguments.max_size is not None:
        arguments.max_size = number("--max-size", arguments.max_size, 1, 10**6)
    with extras():
        from bpnumba.cli.table_fit import TableFit

        if arguments.plot:
            from bpnumba.fitting import plot as fit_plot

            check_writable(arguments.plot, arguments.file)
            if arguments.plot.suffix.lower() not in fit_plot.SUFFIXES:
                raise InputError(f"--plot must end in one of {', '.join(fit_plot.SUFFIXES)}")
        job = TableFit(arguments, say)
    try:
        job.run(settings)
    finally:  # Ctrl-C keeps the best so far
        if job.fit.candidates():
            chosen, front = job.fit.result(arguments.max_size)
            try:
                _save(chosen, arguments)
            finally:  # a model that cannot be saved can still be read
                print(*job.report(chosen, front), sep="\n")
            if arguments.plot:
                fit_plot.plot(arguments.plot, chosen, front, job.sides)
