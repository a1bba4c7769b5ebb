"""The command `run`: a grid of problems, configurations and seeds."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from bpnumba.cli.options import add_settings, changes_from
from bpnumba.cli.reading import READING_OPTIONS, add_reading_options, reading_options
from bpnumba.errors import InputError
from bpnumba.experiments import grid, slurm, sources, summary
from bpnumba.experiments.records import Record
from bpnumba.experiments.trial import Task
from bpnumba.problems import Problem
from bpnumba.settings import number
from bpnumba.support.workers import cores

MAX_HOLDOUT = 0.9
FILE_OPTIONS = ("target", "task", "ignore", "instructions", "holdout", "term", "wanted")


def add_command(commands: Any) -> None:
    """Add `run` to the subparsers `commands`."""
    run = commands.add_parser("run", help="run a grid (the default)", allow_abbrev=False)
    add = run.add_argument
    add("problem", metavar="PROBLEM", help="a name, a group, a file, FILE.py:NAME, or a comma list")
    add("config", metavar="CONFIG", help="a name, `paper`, or a comma list of them")
    add("runs", metavar="RUNS", nargs="?", default="30", help="of each (default: 30)")
    add("--jobs", metavar="J", help="worker processes (default: every usable core)")
    add_settings(run)
    add("--out", metavar="DIR", type=Path, help="store each run; skip stored ones")
    add("--json", action="store_true", help="print each run's record on a line")
    add("--history", action="store_true", help="record every generation")
    add("--shard", metavar="I/N", help="do only part I of N, counting from 1")
    add("--slurm", action="store_true", help="submit; sbatch options follow `--`")
    add("--compile", action="store_true", help="only fill the compile cache")

    files = run.add_argument_group("where PROBLEM is a file")
    add = files.add_argument
    add("--target", metavar="COLUMN", action="append", default=[], help="default: the last")
    add("--task", choices=("regression", "classification"), help="default: told from the target")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave out a column")
    add("--instructions", metavar="NAMES", help="default: the paper's")
    add("--holdout", metavar="SHARE", help="of the rows, as unseen cases (default: as in fit)")
    add("--term", metavar="KIND", help="of an algebra: discriminator, malcev, majority or pixley")
    add("--wanted", metavar="FILE", help="the values that an algebra's term must take")
    add_reading_options(files)
    run.set_defaults(handler=run_grid)


def run_grid(arguments: argparse.Namespace) -> None:
    """Run, compile or submit the grid that `arguments` describe."""
    jobs = number("--jobs", arguments.jobs or cores(), 1, grid.MAX_JOBS)
    if arguments.slurm and (arguments.out is None or arguments.shard):
        raise InputError("--slurm needs --out DIR, and makes its own shards")
    tasks = _plan(arguments)
    if arguments.slurm:
        print("\n".join(slurm.submit(tasks, _words(arguments), arguments.out, arguments.sbatch)))
    elif arguments.compile:
        list(grid.execute(grid.rehearsal(tasks), 1, None, progress=True))
    else:
        tasks = grid.shard(tasks, arguments.shard) if arguments.shard else tasks
        _print_runs(tasks, jobs, arguments.out, arguments.json)


def _file_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that were given."""
    names = (*FILE_OPTIONS, *READING_OPTIONS)
    return {name: value for name in names if (value := getattr(arguments, name))}


def _plan(arguments: argparse.Namespace) -> list[Task]:
    options = _file_options(arguments)
    if len(arguments.target) > 1:
        raise InputError("a problem has one --target; give a command for each")
    if arguments.target:
        [options["target"]] = arguments.target
    reading = reading_options(arguments)._asdict()
    options |= {name: reading[name] for name in READING_OPTIONS if name in options}
    if arguments.holdout:
        options["holdout"] = number("--holdout", arguments.holdout, 0.0, MAX_HOLDOUT)
    files = []

    def read(path: Path) -> list[Problem]:
        files.append(path)
        return sources.read_file(path, **options)

    changes = changes_from(arguments)
    tasks = grid.plan(
        arguments.problem, arguments.config, arguments.runs, arguments.seed, changes, read
    )
    if options and not files:
        option = next(iter(options)).replace("_", "-")
        raise InputError(f"--{option} applies to a file, and {arguments.problem} names none")
    return tasks


def _words(arguments: argparse.Namespace) -> list[str]:
    """Arguments that give the same grid."""
    words = ["run", arguments.problem, arguments.config, arguments.runs, f"--seed={arguments.seed}"]
    words += [f"--set={name}={value}" for name, value in changes_from(arguments).items()]
    for name, given in _file_options(arguments).items():
        option = f"--{name.replace('_', '-')}"
        for value in given if isinstance(given, list) else [given]:
            words.append(option if value is True else f"{option}={value}")
    return words


def _print_runs(tasks: list[Task], jobs: int, out: Path | None, as_json: bool) -> None:
    """Print in the grid's order, whatever the workers' order; after a stop, print what is done."""
    held: dict[int, Record] = {}
    printed = 0
    try:
        with closing(grid.execute(tasks, jobs, out, progress=True)) as finished:
            for place, record in finished:
                held[place] = record if as_json else record | {"history": {}}
                while as_json and printed in held:
                    print(json.dumps(held.pop(printed)), flush=True)
                    printed += 1
    finally:
        if held and as_json:
            print("\n".join(json.dumps(held[place]) for place in sorted(held)))
        elif held:
            print(summary.overview([(tasks[place].setup, held[place]) for place in sorted(held)]))
