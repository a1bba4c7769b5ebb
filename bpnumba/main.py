"""The command line. It imports little, so that help and refusals come at once."""

import argparse
import io
import json
import logging
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from types import FrameType

# Workers are processes, so threads inside NumPy would only fight them for the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bpnumba import __version__, configs
from bpnumba.cli import model_commands
from bpnumba.errors import InputError, extras
from bpnumba.experiments import benchmarks, slurm, summary
from bpnumba.experiments import grid as experiment
from bpnumba.experiments.records import Record
from bpnumba.settings import assignments, number
from bpnumba.support.workers import cores

SHORTHANDS = {"population": "P", "generations": "G", "time": "SECONDS"}
log = logging.getLogger("bpnumba")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        "bpnumba",
        usage="bpnumba PROBLEM CONFIG [RUNS] [options]\n       bpnumba COMMAND ...",
        description="Behavioral genetic programming. Try: bpnumba Cmp8 BPGP4A 30",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", metavar="COMMAND", prog="bpnumba")

    run = commands.add_parser("run", help="run benchmarks (the default)", allow_abbrev=False)
    run.add_argument("problem", metavar="PROBLEM", help="a name, a group, or a comma list of them")
    run.add_argument("config", metavar="CONFIG", help="a name, `paper`, or a comma list of them")
    run.add_argument("runs", metavar="RUNS", nargs="?", default="30", help="of each (default: 30)")
    run.add_argument("--jobs", metavar="J", help="worker processes (default: every usable core)")
    _add_settings(run)
    run.add_argument("--out", metavar="DIR", type=Path, help="store each run; skip stored ones")
    run.add_argument("--json", action="store_true", help="print each run's record on a line")
    run.add_argument("--history", action="store_true", help="record every generation")
    run.add_argument("--shard", metavar="I/N", help="do only part I of N, counting from 1")
    run.add_argument("--slurm", action="store_true", help="submit; sbatch options follow `--`")
    run.add_argument("--compile", action="store_true", help="only fill the compile cache")
    run.set_defaults(handler=run_grid)
    top.epilog = run.format_help().split("\n\n", 1)[1].replace("positional arguments:", "a run:")

    listing = commands.add_parser("list", help="show the problems, configurations and settings")
    listing.set_defaults(handler=list_names)

    report = commands.add_parser("report", help="tables, tests and plots of stored runs")
    report.add_argument("source", metavar="DIR_OR_CSV", type=Path)
    report.add_argument("--out", metavar="DIR", type=Path, help="where to write the report")
    report.add_argument("--json", action="store_true", help="print one object and write no file")
    report.set_defaults(handler=write_report)

    explain = commands.add_parser("explain", help="show the method at work on one program")
    explain.add_argument("problem", metavar="PROBLEM")
    explain.add_argument("program", metavar="PROGRAM", nargs="?", help="default: one from a run")
    _add_settings(explain)
    explain.set_defaults(handler=explain_program)

    model_commands.add_commands(commands)
    top.set_defaults(commands=commands.choices)
    return top


def _add_settings(command: argparse.ArgumentParser) -> None:
    command.add_argument("--seed", metavar="S", default="0", help="run i uses S + i (default: 0)")
    for name, metavar in SHORTHANDS.items():
        command.add_argument(f"--{name}", metavar=metavar, help=f"the same as --set {name}=...")
    command.add_argument(
        "--set", metavar="NAME=VALUE", action="append", default=[], help="change any setting"
    )


def _changes(arguments: argparse.Namespace) -> dict[str, str]:
    given = {name: value for name in SHORTHANDS if (value := vars(arguments)[name]) is not None}
    given |= assignments(arguments.set)
    return given | ({"history": "true"} if vars(arguments).get("history") else {})


def run_grid(arguments: argparse.Namespace) -> None:
    changes, grid = _changes(arguments), (arguments.problem, arguments.config, arguments.runs)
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


def list_names(_: argparse.Namespace) -> None:
    def paragraph(title: str, text: str) -> None:
        print(textwrap.fill(text, 100, initial_indent=f"  {title:16}", subsequent_indent=" " * 18))

    print("Problems, by group:")
    for group, names in benchmarks.GROUPS.items():
        members = "boolean, categorical, regression" if group == "paper" else " ".join(names)
        paragraph(group, members)
    print("\nMore problems:")
    for family, (_target, widths) in benchmarks.BOOLEAN.items():
        paragraph(f"{family}N", f"N = {', '.join(map(str, widths))}")
    paragraph(
        "terms", " ".join(n for n in benchmarks.TERM_NAMES if n not in benchmarks.GROUPS["paper"])
    )
    print("\nConfigurations:")
    for name, about in configs.ABOUT.items():
        paragraph(name, about)
    for alias, names in configs.ALIASES.items():
        paragraph(alias, f"stands for {' '.join(names)}")
    for name in ("BPGP4A", "BPGPX", "PANGEA"):
        settings = configs.CONFIGS[name]
        print(f"\nSettings for --set, with the values of {name}:")
        for entry in fields(settings):
            choices = entry.metadata["allowed"] if isinstance(entry.default, str) else ()
            meaning = entry.metadata["meaning"] + (f" ({', '.join(choices)})" if choices else "")
            print(f"  {f'{entry.name}={getattr(settings, entry.name)}':26}{meaning}")


def write_report(arguments: argparse.Namespace) -> None:
    from bpnumba.experiments import report

    source = arguments.source
    if arguments.json:
        print(json.dumps(report.as_json(source)))
    else:
        default = source / "report" if source.is_dir() else Path(f"{source.stem}-report")
        print(report.write(source, arguments.out or default))
        log.warning("the report is in %s", arguments.out or default)


def explain_program(arguments: argparse.Namespace) -> None:
    names = benchmarks.problem_names(arguments.problem)
    if len(names) > 1:
        raise InputError(f"explain takes one problem, and {arguments.problem!r} is {len(names)}")
    config = "PANGEA" if benchmarks.domain_of(names[0]) == "push" else "BPGP4A"
    [(setup, seed)] = experiment.plan(names[0], config, 1, arguments.seed, _changes(arguments))
    from bpnumba.experiments.explain import explain

    print(explain(setup, seed, arguments.program))


def _stop(signal_number: int, _: FrameType | None) -> None:
    raise KeyboardInterrupt(signal_number)


def main(words: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if words is None else words) or ["--help"]
    top = parser()
    commands = top.get_default("commands")
    if words[0].lower() in commands:
        words[0] = words[0].lower()
    elif words[0] not in ("-h", "--help", "--version"):
        words.insert(0, "run")
    cut = words.index("--") if "--slurm" in words and "--" in words else len(words)
    if words[0] == "run":
        arguments = commands["run"].parse_intermixed_args(words[1:cut])
    else:
        arguments = top.parse_args(words)
    arguments.sbatch = words[cut + 1 :]

    if isinstance(sys.stdout, io.TextIOWrapper):  # names may be in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="bpnumba: %(message)s")
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _stop)
    try:
        with extras():
            arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (InputError, OSError, ModuleNotFoundError, MemoryError) as error:
        log.error("%s", str(error) or "out of memory")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as stop:
        log.error("stopped")
        return 128 + int(stop.args[0] if stop.args else signal.SIGINT)
    return 0


if __name__ == "__main__":
    sys.exit(main())
