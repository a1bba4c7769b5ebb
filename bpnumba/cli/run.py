"""The command `run`: a grid of problems, configurations and seeds."""

import argparse
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from bpnumba.cli.options import add_settings, changes_from
from bpnumba.errors import InputError
from bpnumba.experiments import grid as experiment
from bpnumba.experiments import slurm, summary
from bpnumba.experiments.records import Record
from bpnumba.settings import number
from bpnumba.support.workers import cores


def add_command(commands: Any) -> None:
    run = commands.add_parser("run", help="run benchmarks (the default)", allow_abbrev=False)
    run.add_argument("problem", metavar="PROBLEM", help="a name, a group, or a comma list of them")
    run.add_argument("config", metavar="CONFIG", help="a name, `paper`, or a comma list of them")
    run.add_argument("runs", metavar="RUNS", nargs="?", default="30", help="of each (default: 30)")
    run.add_argument("--jobs", metavar="J", help="worker processes (default: every usable core)")
    add_settings(run)
    run.add_argument("--out", metavar="DIR", type=Path, help="store each run; skip stored ones")
    run.add_argument("--json", action="store_true", help="print each run's record on a line")
    run.add_argument("--history", action="store_true", help="record every generation")
    run.add_argument("--shard", metavar="I/N", help="do only part I of N, counting from 1")
    run.add_argument("--slurm", action="store_true", help="submit; sbatch options follow `--`")
    run.add_argument("--compile", action="store_true", help="only fill the compile cache")
    run.set_defaults(handler=run_grid)


def run_grid(arguments: argparse.Namespace) -> None:
    changes, grid = changes_from(arguments), (arguments.problem, arguments.config, arguments.runs)
    tasks = experiment.plan(*grid, arguments.seed, changes)
    jobs = number("--jobs", arguments.jobs or cores(), 1, experiment.MAX_JOBS)
    if arguments.slurm:
        if arguments.out is None or arguments.shard:
            raise InputError("--slurm needs --out DIR, and makes its own shards")
        words = [*grid, f"--seed={arguments.seed}", *(f"--set={k}={v}" for k, v in changes.items())]
        print("\n".join(slurm.submit(tasks, words, arguments.out, arguments.sbatch)))
    elif arguments.compile:
        list(experiment.execute(slurm.rehearsal(tasks), 1, None, progress=True))
    else:
        tasks = experiment.shard(tasks, arguments.shard) if arguments.shard else tasks
        _print_runs(tasks, jobs, arguments.out, arguments.json)


def _print_runs(tasks: list[experiment.Task], jobs: int, out: Path | None, as_json: bool) -> None:
    """Print in the grid's order, whatever the workers' order; after a stop, print what is done."""
    held: dict[int, Record] = {}
    printed = 0
    try:
        with closing(experiment.execute(tasks, jobs, out, progress=True)) as finished:
            for place, record in finished:
                held[place] = record if as_json else record | {"history": {}}
                while as_json and printed in held:
                    print(json.dumps(held.pop(printed)), flush=True)
                    printed += 1
    finally:
        if records := [held[place] for place in sorted(held)]:
            print("\n".join(map(json.dumps, records)) if as_json else summary.overview(records))
