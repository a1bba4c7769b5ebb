"""Programs from examples. The data folder holds psb1/ and psb2/, and published.csv.

Each suite has NAME-train.jsonl.gz and NAME-test.jsonl.gz for each task. published.csv has the
columns `suite`, `problem`, `method` and `success_percent`.
"""

import argparse
import csv
import resource
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from bpnumba.fitting.cases import cases_problem
from bpnumba.search import budget_for
from bpnumba.settings import GuidedSettings
from bpnumba.synthesis.export.writer import python_source
from bpnumba.synthesis.language.reference import FAILURES
from bpnumba.synthesis.search import search

from . import synthesis_tasks
from .publish import SEED, publish, table

SUITES = ("psb1", "psb2")
FEW = 20
PARTS = {
    "everything": (),
    "without models": ("models",),
    "without sub-problems": ("sub-problems",),
    "without loops as leaves and reductions": ("lifting",),
    "without loops that carry state": ("state",),
    "enumeration alone": ("models", "sub-problems", "lifting", "state"),
}
SOLVED = """
A run is solved if its exported Python, run as a module of its own, is right on every training and
test case. A float must be within half a unit of its last digit, or 1e-9 of its size if it is given
in full, which is at least as strict as the suites' rules. All tasks have the same settings.
"""
CAVEATS = """
**The search was designed knowing PSB1 and PSB2**, and revised after seeing its failures on them,
test cases included. The PSB2 cases are regenerated to the suite's distributions, and are not the
official ones. The published figures are from Helmuth and Spector (2015), Helmuth and Kelly (2021)
and later papers, on other cases and with hours for a run. No record is claimed: Origami (2025)
reports more than PushGP, and its tables are not compared here.

The twenty other tasks, in `synthesis_tasks.py`, are model-written by the search's author. They
were written before the search and first run after it, when one seed at an effort of 10 solved 18.
Loops over three neighbours and counts of chars were then added for the other two, so 18 is the
figure for unseen tasks, and even that is not independent.
"""


class Run(NamedTuple):
    file: Path
    seed: int
    settings: GuidedSettings
    without: tuple[str, ...] = ()
    examples: int | None = None


class Result(NamedTuple):
    solved: bool
    found: float  # seconds until the program that was returned
    fitted: float  # until the first that fitted the training cases
    ended: float
    megabytes: int


def is_right(program, problem):
    module = {}
    exec(python_source(program), module)
    for inputs, wanted in zip(problem.inputs.T, problem.target):
        try:
            outputs = module["solve"](*inputs)
        except FAILURES:
            return False
        if not problem.meets(outputs if len(wanted) > 1 else (outputs,), wanted):
            return False
    return True


@lru_cache(maxsize=1)
def task_in(file):
    problem = cases_problem(file)
    inputs, target = problem.unseen()
    return problem, replace(problem, inputs=inputs, target=target)


def attempt(run):
    whole, unseen = task_in(run.file)
    problem = whole
    if run.examples:
        problem = whole.sample_rows(run.examples, np.random.default_rng(run.seed))
    budget = budget_for(run.settings)
    times = {}
    for progress in search(problem, run.settings, budget, run.seed, run.without):
        if progress.best.error == 0:
            times.setdefault(progress.best.program, budget.clock.seconds)
    ended = budget.clock.seconds
    program = progress.best.program
    solved = program in times and is_right(program, whole) and is_right(program, unseen)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    return Result(
        solved, times.get(program, ended), min(times.values(), default=ended), ended, megabytes
    )


def measure(folder, arguments, seeds, variants=({},)):
    """For each variant, which changes fields of a Run, each task's results."""
    if arguments.effort:
        settings = GuidedSettings(effort=arguments.effort)
    else:
        settings = GuidedSettings(time=arguments.time)
    files = sorted(folder.glob("*-train.*"))
    cells = list(product(files, range(len(variants)), range(SEED, SEED + seeds)))
    runs = [Run(file, seed, settings, **variants[variant]) for file, variant, seed in cells]
    results = [defaultdict(list) for _ in variants]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for done, (cell, result) in enumerate(zip(cells, pool.map(attempt, runs)), 1):
            file, variant, _ = cell
            results[variant][file.name.rpartition("-train")[0]].append(result)
            print(f"{folder.name}: {done} of {len(runs)}", end="\r", file=sys.stderr)
    return results


def success(results):
    return 100 * mean(result.solved for runs in results.values() for result in runs)


def by_task(results, published, timed):
    methods = list(dict.fromkeys(method for _, method in published))
    rows = []
    for task, runs in results.items():
        times = [run.found for run in runs if run.solved]
        rows.append([task, round(success({task: runs}))])
        rows[-1] += [published.get((task, method), "") for method in methods]
        if timed:
            rows[-1].append(median(times) if times else "")
    means = [mean(x for (_, each), x in published.items() if each == method) for method in methods]
    last = ["**mean**", success(results), *map(float, means)]
    header = ["task", "solved, %", *methods]
    if timed:
        return table([*header, "median seconds"], [*rows, [*last, ""]])
    return table(header, [*rows, last])


def limit(arguments):
    if arguments.effort:
        return f"a budget of work (effort {arguments.effort:g}; 1 is about a second)"
    return f"one core and at most {arguments.time:g} seconds, compilation left out"


def speed(groups):
    runs = [run for results in groups for runs in results.values() for run in runs]
    solved = [run for run in runs if run.solved]
    rows = [
        ["median seconds to the first program that fits", median(run.fitted for run in solved)],
        ["median seconds to the program that is returned", median(run.found for run in solved)],
        ["median seconds until the search ends", median(run.ended for run in solved)],
        ["most memory of a process, MB", max(run.megabytes for run in runs)],
    ]
    return table(["over the solved runs of PSB1 and PSB2", ""], rows)


def suites(arguments):
    published = defaultdict(dict)
    with open(arguments.data / "published.csv", newline="") as file:
        for row in csv.DictReader(file):
            published[row["suite"]][row["problem"], row["method"]] = int(row["success_percent"])
    timed = not arguments.effort
    results = {
        suite: measure(arguments.data / suite, arguments, arguments.seeds)[0] for suite in SUITES
    }
    few = measure(arguments.data / "psb2", arguments, arguments.other_seeds, [{"examples": FEW}])[0]
    with tempfile.TemporaryDirectory() as folder:
        synthesis_tasks.write(Path(folder))
        own = measure(Path(folder), arguments, arguments.other_seeds)[0]
    groups = [(suite.upper(), results[suite]) for suite in SUITES]
    groups += [(f"PSB2 from {FEW} random examples", few), ("twenty other tasks", own)]
    summary = [
        [
            name,
            len(next(iter(x.values()))),
            success(x),
            f"{success(x) * len(x) / 100:.1f} of {len(x)}",
        ]
        for name, x in groups
    ]
    sections = [f"Each run has {limit(arguments)}.{SOLVED}", CAVEATS]
    sections.append(table(["tasks", "seeds", "solved, %", "tasks solved in a seed"], summary))
    if timed:
        sections.append(speed(results.values()))
    for name, group in groups:
        sections += [f"## {name}", by_task(group, published[name.lower()], timed)]
    publish("synthesis", "Programs from examples", *sections)


def parts(arguments):
    variants = [{"without": without} for without in PARTS.values()]
    columns = [measure(arguments.data / x, arguments, arguments.seeds, variants) for x in SUITES]
    rows = [[name, *map(success, groups)] for name, *groups in zip(PARTS, *columns)]
    method = f"Percent of runs solved, over {arguments.seeds} seeds, with {limit(arguments)}."
    publish(
        "synthesis_parts",
        "What each part of the search for programs is worth",
        f"{method} Solved means that the export is right on every case.",
        table(["search", "PSB1", "PSB2"], rows),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument(
        "--other-seeds", type=int, default=3, help="for the tasks beside the suites"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--time", type=float, default=10)
    parser.add_argument("--effort", type=float, help="a budget of work, in place of the time")
    parser.add_argument("--parts", action="store_true", help="make the ablation instead")
    given = parser.parse_args()
    (parts if given.parts else suites)(given)
