"""A grid of problems, configurations and seeds: planning it, running it, and resuming it."""

import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from bpnumba.bpgp.settings import TreeSettings
from bpnumba.configs import CONFIGS, config_names, setting_names
from bpnumba.errors import InputError, lookup
from bpnumba.experiments import sources, store, sweeps
from bpnumba.experiments.dispatch import perform_all
from bpnumba.experiments.records import DATA, Record
from bpnumba.experiments.sources import Source
from bpnumba.experiments.tree_forms import TREE_FORMS
from bpnumba.experiments.trial import Setup, Task
from bpnumba.problems import Problem
from bpnumba.search import suits
from bpnumba.settings import number
from bpnumba.support.workers import cores

MAX_RUNS = 1_000_000
MAX_JOBS = 4096
MAX_SEED = 2**63 - MAX_RUNS
MAX_SHARDS = 10**9
REHEARSAL_SECONDS = 0.5


def plan(
    problems: Any,
    configs: str | Iterable[str],
    runs: Any,
    seed: Any,
    changes: Mapping[str, Any],
    read: sources.FileReader = sources.read_file,
) -> list[Task]:
    """Every run of a grid, after checking all that the user gave.

    `problems`, `configs`, `runs` and `seed` are as for `run`. Each of the `changes` applies to the
    configurations that have that setting. `read` gives the problems of a file.
    """
    runs = number("runs", runs, 1, MAX_RUNS)
    seed = number("seed", seed, 0, MAX_SEED)
    names = config_names(_as_text(configs))
    known = dict.fromkeys(setting for name in names for setting in setting_names(name))
    changes = {lookup("setting", key, known): value for key, value in changes.items()}
    variants = [
        (name, settings, settings.recorded())
        for name in names
        for settings in sweeps.variants(name, changes)
    ]

    setups: dict[str, Setup] = {}  # by name, so that what is given twice runs once
    for source in _runnable(sources.gather(problems, read), names):
        data = {} if isinstance(source, str) else {DATA: sources.data_digest(source)}
        for name, settings, recorded in variants:
            if suits(settings, sources.domain_of(source)):
                setup = Setup(source, name, settings, recorded | data)
                setups.setdefault(f"{setup.run_name(seed)} {setup.own}", setup)
    if idle := set(names) - {setup.config for setup in setups.values()}:
        raise InputError(f"{', '.join(sorted(idle))} can run none of these problems")
    if runs * len(setups) > MAX_RUNS:
        raise InputError(f"that is {runs * len(setups):,} runs; the limit is {MAX_RUNS:,} at once")
    return [Task(setup, seed + i) for setup in setups.values() for i in range(runs)]


def _as_text(configs: Any) -> str:
    if isinstance(configs, str) or not isinstance(configs, Iterable):
        return str(configs)
    return ",".join(map(str, configs))


def _runnable(problems: list[Source], configs: list[str]) -> list[Source]:
    """The problems, each in a form that the configurations can share."""
    if not problems:
        raise InputError("there is no problem to run")
    trees = any(isinstance(CONFIGS[name], TreeSettings) for name in configs)
    runnable: list[Source] = []
    for source in problems:
        domain = sources.domain_of(source)
        suited = [name for name in CONFIGS if suits(CONFIGS[name], domain)]
        if trees and isinstance(source, Problem) and domain in TREE_FORMS:
            runnable += TREE_FORMS[domain](source)
        elif set(suited) & set(configs):
            runnable.append(source)
        else:
            raise InputError(
                f"{', '.join(configs)} cannot run {sources.name_of(source)}, whose domain is "
                f"{domain}; use one of {', '.join(suited)}"
            )
    return runnable


def shard(tasks: list[Task], text: str) -> list[Task]:
    """Part I of N of the `tasks`, for the `text` I/N. Parts take turns, to share the slow runs."""
    part, _, parts = text.partition("/")
    count = number("N in --shard I/N", parts, 1, MAX_SHARDS)
    first = number("I in --shard I/N", part, 1, count) - 1
    return tasks[first::count]


def rehearsal(tasks: list[Task]) -> list[Task]:
    """A short run for each kind of the `tasks`, which compiles what they need."""
    kinds: dict[str, Setup] = {}
    for setup in dict.fromkeys(task.setup for task in tasks):
        # Numbers are only arguments of kernels. A user's function or problem may make new ones.
        shaping = [
            each for each in setup.recorded_settings.values() if isinstance(each, str | bool)
        ]
        kinds.setdefault(f"{setup.config} {setup.domain} {shaping}", setup)
    return [
        Task(replace(setup, settings=replace(setup.settings, time=REHEARSAL_SECONDS)), 0)
        for setup in kinds.values()
    ]


def stored(tasks: list[Task], out: Path) -> dict[int, Record]:
    """The records in the folder `out` that make one of the `tasks` needless, by its place."""
    store.make_folder(out)
    names = [task.setup.run_name(task.seed) for task in tasks]
    found = store.load(out, names)
    return {
        place: found[name]
        for place, (name, task) in enumerate(zip(names, tasks))
        if name in found and task.setup.accepts(found[name])
    }


def execute(
    tasks: list[Task], jobs: int, out: Path | None, progress: bool
) -> Generator[tuple[int, Record]]:
    """The place and record of each of the `tasks`: those stored in `out`, then the others.

    They run in `jobs` workers, or with 0 in this process. With `progress`, a terminal shows a bar.
    """
    done = stored(tasks, out) if out else {}
    yield from done.items()
    missing = [place for place in range(len(tasks)) if place not in done]
    # Seed by seed: the time left is then a fair estimate, and a grid cut short is still a grid.
    missing.sort(key=lambda place: tasks[place].seed)
    if out and missing and not os.access(out, os.W_OK):
        raise InputError(f"{out} is not writable")
    records = perform_all([tasks[place] for place in missing], jobs)
    finished = set()
    hidden = None if progress and missing else True  # None hides it where there is no terminal
    bar = tqdm(total=len(tasks), initial=len(done), unit="run", smoothing=0, disable=hidden)
    with closing(records), bar:
        for turn, record in records:
            if turn in finished:  # its worker died just after reporting
                continue
            finished.add(turn)
            if out:
                store.save(out, record)
            bar.update()
            yield missing[turn], record


def run(
    problem: Any,
    config: str | Iterable[str],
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

    problem: a benchmark's or a group's name, a file, "suite.py:NAME", a Problem, or a list of any.
    config: a configuration's name, "paper", or a list of either.
    runs: of each problem with each configuration.
    seed: run i has the seed `seed + i`.
    jobs: worker processes; by default one for each usable core. With 1, this process runs them.
    max_time: each run's wall seconds of search, in place of its budget of work.
    out: a folder that stores each run. Runs that it holds already are not made again.
    progress: whether a terminal shows a bar.
    settings: changes such as `population=500`. A list, as in `archive=[5, 50]`, is swept.
    """
    tasks = plan(problem, config, runs, seed, {"time": max_time, **settings})
    workers = min(len(tasks), cores() if jobs is None else number("jobs", jobs, 1, MAX_JOBS))
    folder = None if out is None else Path(out)
    records = dict(execute(tasks, workers if workers > 1 else 0, folder, progress))
    return [records[place] for place in range(len(tasks))]
