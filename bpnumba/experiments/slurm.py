"""Submitting a grid to Slurm: a job that compiles, an array of shards, and a job that reports."""

import logging
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from bpnumba.errors import InputError
from bpnumba.experiments.grid import stored
from bpnumba.experiments.trial import Setup, Task
from bpnumba.settings import GuidedSettings, number

log = logging.getLogger("bpnumba")

PROGRAM = [sys.executable, "-m", "bpnumba.main"]
TASK_SECONDS = 60  # long enough that starting a task costs little
SECONDS_PER_EVALUATION = 1e-6
SECONDS_PER_MODEL = 1e-5
SECONDS_PER_TEST = 2e-8  # of an evaluation, on a user's regression problem
USUAL_ARRAY_LIMIT = 1000
MOST_JOBS = 4_000_000  # in any array
SHRINKAGE = 0.75  # of an array that was refused for its size
# Slurm has six limits on submitted jobs. It names them in these ways, or gives only the last.
TOO_MANY = re.compile(r"SubmitJob|job array specification|job submit limit", re.IGNORECASE)


class Refusal(InputError):
    """Slurm did not do what was asked."""


class Options(NamedTuple):
    """The user's options for sbatch."""

    common: list[str]  # for every job
    cpus: int  # of each task
    most_tasks: int  # in the array
    throttle: str  # such as "%10", or nothing


class Job(NamedTuple):
    """One that Slurm has accepted."""

    number: str
    cluster: str  # named only where there are several
    description: str


class _Chain:
    """Jobs, each of which waits for the one before."""

    def __init__(self, options: Options, logs: Path) -> None:
        self.options = options
        self.logs = str(logs).replace("%", "%%")
        self.jobs: list[Job] = []

    def add(self, name: str, script: str, array: str = "") -> None:
        output = f"{self.logs}/{name}-{'%A_%a' if array else '%j'}.log"
        # Of a repeated option the last counts, so the user's stand between defaults and essentials.
        words = [f"--job-name=bpnumba-{name}", f"--output={output}", *self.options.common]
        if self.jobs:
            words.append(f"--dependency=afterany:{self.jobs[-1].number}")
        if array:
            words.append(array)
        # The grid may name files by relative paths, and --chdir would move away from them.
        script = f"cd {shlex.quote(os.getcwd())} || exit; {script}"
        said = _call("sbatch", *words, "--parsable", f"--wrap={script}")
        job, _, cluster = said.strip().rpartition("\n")[2].partition(";")
        self.jobs.append(Job(job, cluster, f"{name} {array}".strip()))

    def withdraw(self, kept: int = 0) -> None:
        """Cancel all but the first jobs, from the last, so that none starts by another's end."""
        while len(self.jobs) > kept:
            job = self.jobs.pop()
            where = [f"--clusters={job.cluster}"] if job.cluster else []
            try:
                _call("scancel", *where, job.number)
            except Refusal as refusal:
                log.warning("job %s may still be queued: %s", job.number, refusal)


def submit(tasks: list[Task], grid: list[str], out: Path, options: list[str]) -> list[str]:
    """Submit the `tasks` that the folder `out` lacks, and return a line about each job.

    `grid` holds the arguments that stand for the tasks, and `options` the user's for sbatch. Either
    all the jobs are queued or none is.
    """
    wishes = _parsed(options)
    done = stored(tasks, out)
    missing = [task.setup for place, task in enumerate(tasks) if place not in done]
    out = out.resolve()
    (out / "logs").mkdir(exist_ok=True)
    chain = _Chain(wishes, out / "logs")
    report = shlex.join([*PROGRAM, "report", str(out)])
    runs = shlex.join([*PROGRAM, *grid, f"--out={out}"]) + ' --jobs "${SLURM_CPUS_PER_TASK:-1}"'
    try:
        if not missing:
            chain.add("report", report)
        else:
            shards = _shards(missing, wishes)
            # On a compute node, because kernels are compiled for the processor that runs them.
            chain.add("compile", shlex.join([*PROGRAM, *grid, "--compile"]))
            _add_runs(chain, runs, report, shards)
    except BaseException:  # Ctrl-C too
        chain.withdraw()
        raise
    return [f"job {job.number}: {job.description}" for job in chain.jobs]


def _add_runs(chain: _Chain, runs: str, report: str, shards: int) -> None:
    """Add the array and the report, with fewer shards until Slurm takes both.

    A limit on submitted jobs counts each task, and the user's other jobs. It may be set on any
    account or QOS above them, so only Slurm's answer tells what is left of it.
    """
    wanted = shards
    while shards >= 1:
        try:
            script = f'exec {runs} --shard "$SLURM_ARRAY_TASK_ID/{shards}"'
            chain.add("runs", script, f"--array=1-{shards}{chain.options.throttle}")
            chain.add("report", report)
        except Refusal as refusal:
            if not TOO_MANY.search(str(refusal)):
                raise
            chain.withdraw(kept=1)
            shards = math.floor(shards * SHRINKAGE)
        else:
            if shards < wanted:
                log.warning(
                    "Slurm's limits allow %d of %d tasks, so each runs longer", shards, wanted
                )
            return
    chain.withdraw()
    chain.add("all", f"{runs}; {report}")
    log.warning("Slurm's limits allow no array, so one job does all the runs and the report")


def _parsed(options: list[str]) -> Options:
    array, common = _taken(options, "-a", "--array")
    cpus, _ = _taken(options, "-c", "--cpus-per-task")
    form = re.fullmatch(r"(?:(\d+)-(\d+))?(?:%(\d+))?", array or os.getenv("SBATCH_ARRAY_INX", ""))
    if not form:
        raise InputError(
            f"bpnumba numbers the array's tasks, so not --array={array}: write --array=%N to run "
            "N at a time, or --array=1-M for at most M tasks"
        )
    first, last, at_once = form.groups()
    tasks = int(last) - int(first) + 1 if last else MOST_JOBS
    return Options(
        common,
        number("--cpus-per-task", cpus or 1, 1, MOST_JOBS),
        number("the tasks of --array", tasks, 1, MOST_JOBS),
        f"%{number('N in --array=%N', at_once, 1, MOST_JOBS)}" if at_once else "",
    )


def _taken(options: list[str], short: str, long: str) -> tuple[str | None, list[str]]:
    """The last value of an option, in any of getopt's four spellings, and all the other words."""
    value = None
    others = []
    words = iter(options)
    for word in words:
        if word in (short, long):
            value = next(words, "")
        elif word.startswith(f"{long}="):
            value = word.removeprefix(f"{long}=")
        elif word.startswith(short):
            value = word.removeprefix(short)
        else:
            others.append(word)
    return value, others


def _shards(missing: list[Setup], options: Options) -> int:
    """As many as give each core of each task a run, and about TASK_SECONDS of work."""
    seconds = sum(map(_estimate, missing))
    by_work = math.ceil(seconds / (TASK_SECONDS * options.cpus))
    by_runs = math.ceil(len(missing) / options.cpus)
    return min(by_work, by_runs, options.most_tasks, _array_limit())


def _estimate(setup: Setup) -> float:
    """Roughly the CPU-seconds of a run that does not end early."""
    settings = setup.settings
    if settings.time is not None:
        return settings.time
    if isinstance(settings, GuidedSettings):
        return settings.effort
    seconds = SECONDS_PER_MODEL if getattr(settings, "models", True) else SECONDS_PER_EVALUATION
    if setup.own and setup.domain == "regression":
        seconds += SECONDS_PER_TEST * setup.own["tests"]
    evaluations: int = vars(settings)["population"] * vars(settings)["generations"]
    return evaluations * seconds


def _array_limit() -> int:
    """The most tasks that the cluster's configuration allows in an array that counts from 1."""
    config = _call("scontrol", "show", "config")
    limits = [int(size) - 1 for size in re.findall(r"MaxArraySize\s*=\s*(\d+)", config)]
    limits += [int(tasks) for tasks in re.findall(r"max_array_tasks=(\d+)", config)]
    # This counts each task, and the other two jobs. Past it, sbatch waits and does not refuse.
    limits += [int(jobs) - 2 for jobs in re.findall(r"MaxJobCount\s*=\s*(\d+)", config)]
    return min(limits, default=USUAL_ARRAY_LIMIT)


def _call(*command: str) -> str:
    # This variable would make an array of every job.
    environment = {name: value for name, value in os.environ.items() if name != "SBATCH_ARRAY_INX"}
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, stdin=subprocess.DEVNULL, env=environment
        )
    except FileNotFoundError:
        raise Refusal(f"--slurm needs Slurm's {command[0]}, which is not on the PATH") from None
    if result.returncode:
        cause = result.stderr.strip() or f"its exit code was {result.returncode}"
        raise Refusal(f"{command[0]} failed: {cause}")
    return result.stdout
