"""A grid of problems, configurations and seeds: planning it, running it, and resuming it."""

import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bpnumba.configs import CONFIGS, config_names, configure, setting_names
from bpnumba.errors import InputError, lookup
from bpnumba.experiments import store
from bpnumba.experiments.benchmarks import domain_of, problem_names
from bpnumba.experiments.records import Record
from bpnumba.experiments.trial import Setup, perform
from bpnumba.problems import Problem
from bpnumba.search import suits
from bpnumba.settings import number
from bpnumba.support.workers import cores, in_parallel

MAX_RUNS, MAX_JOBS = 1_000_000, 4096
Task = tuple[Setup, int]


def plan(
    problems: str | Problem, configs: str, runs: Any, seed: Any, changes: Mapping[str, Any]
) -> list[Task]:
    """Every run of a grid, after checking all that the user gave. A change applies where it can."""
    sources: Sequence[str | Problem]
    sources = problem_names(problems) if isinstance(problems, str) else [problems]
    names = config_names(configs)
    known = dict.fromkeys(setting for name in names for setting in setting_names(name))
    changes = {lookup("setting", key, known): value for key, value in changes.items()}
    settings = {
        name: configure(name, {k: v for k, v in changes.items() if k in setting_names(name)})
        for name in names
    }

    setups = []
    for source in sources:
        domain = domain_of(source) if isinstance(source, str) else source.domain
        suited = [name for name in CONFIGS if suits(CONFIGS[name], domain)]
        if not set(suited) & set(names):
            label = source if isinstance(source, str) else source.name
            raise InputError(f"{configs} cannot run {label}; use one of {', '.join(suited)}")
        setups += [Setup(source, name, settings[name]) for name in names if name in suited]
    if idle := set(names) - {setup.config for setup in setups}:
        raise InputError(f"{', '.join(sorted(idle))} can run none of these problems")

    runs, seed = number("runs", runs, 1, MAX_RUNS), number("seed", seed, 0, 2**63 - MAX_RUNS)
    if runs * len(setups) > MAX_RUNS:
        raise InputError(f"that is {runs * len(setups):,} runs; the limit is {MAX_RUNS:,} at once")
    return [(setup, seed + i) for setup in setups for i in range(runs)]


def shard(tasks: list[Task], text: str) -> list[Task]:
    """Part I of N, written I/N. Parts take turns, so that each gets its share of the slow runs."""
    part, _, parts = text.partition("/")
    count = number("N in --shard I/N", parts, 1, 10**9)
    return tasks[number("I in --shard I/N", part, 1, count) - 1 :: count]


def stored(tasks: list[Task], out: Path) -> dict[int, Record]:
    """The records in `out` that make a task needless, by the task's place."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file; the records need a folder")
    out.mkdir(parents=True, exist_ok=True)
    names = [setup.run_name(seed) for setup, seed in tasks]
    found = store.load(out, names)
    return {
        i: found[name]
        for i, (name, (setup, _)) in enumerate(zip(names, tasks))
        if name in found and (not setup.settings.history or _has_full_history(found[name]))
    }


def _has_full_history(record: Record) -> bool:
    return "mean_size" in record["history"] or record["config"] == "BPGPX"


def execute(
    tasks: list[Task], jobs: int, out: Path | None, progress: bool
) -> Generator[tuple[int, Record], None, None]:
    """Each task's place and record: the stored ones, then the others as they finish.

    They run in `jobs` workers, or with 0 in this process.
    """
    done = stored(tasks, out) if out else {}
    yield from done.items()
    # Seed by seed: the time left is then a fair estimate, and a grid cut short is still a grid.
    missing = sorted((i for i in range(len(tasks)) if i not in done), key=lambda i: tasks[i][1])
    if out and missing and not os.access(out, os.W_OK):
        raise InputError(f"{out} is not writable")
    records, finished = in_parallel(_record, [tasks[i] for i in missing], jobs), set()
    hidden = None if progress and missing else True  # None hides it where there is no terminal
    bar = tqdm(total=len(tasks), initial=len(done), unit="run", smoothing=0, disable=hidden)
    with closing(records), bar:
        for place, record in records:
            if place in finished:  # its worker died just after reporting
                continue
            finished.add(place)
            if out:
                store.save(out, record)
            bar.update()
            yield missing[place], record


def _record(task: Task) -> list[Record]:
    return [perform(task)]


def run(
    problem: str | Problem,
    config: str,
    runs: int = 30,
    *,
    seed: int = 0,
    jobs: int | None = None,
    max_time: float | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Any,
) -> list[Record]:
    """Run configurations on problems, as the command line does, and return the records.

    Run i has seed `seed + i`. Further keywords change settings, such as `population=500`.
    """
    tasks = plan(problem, config, runs, seed, {"time": max_time, **settings})
    jobs = min(len(tasks), cores() if jobs is None else number("jobs", jobs, 1, MAX_JOBS))
    # A function that cannot be imported by name, such as a lambda, cannot reach a worker.
    functions = [*settings.values(), getattr(problem, "unseen", None)]
    if jobs == 1 or any("<" in getattr(each, "__qualname__", "") for each in functions):
        jobs = 0
    records = dict(execute(tasks, jobs, None if out is None else Path(out), progress))
    return [records[i] for i in range(len(tasks))]
