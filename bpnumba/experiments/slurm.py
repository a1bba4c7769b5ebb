"""Submitting a grid to Slurm: a job that compiles, an array of shards, and a job that reports."""

import math
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bpnumba.configs import GuidedSettings
from bpnumba.errors import InputError
from bpnumba.experiments.grid import Task, stored
from bpnumba.settings import Settings

TASK_SECONDS = 60  # long enough that starting a task costs little
PROGRAM = [sys.executable, "-m", "bpnumba.main"]


def submit(tasks: list[Task], grid: list[str], out: Path, options: list[str]) -> list[str]:
    """Submit the runs that the arguments `grid` stand for. Returns a line about each job."""
    done = stored(tasks, out)
    missing = [setup for i, (setup, _) in enumerate(tasks) if i not in done]
    logs = out.resolve() / "logs"
    logs.mkdir(exist_ok=True)
    submitted: list[str] = []
    lines = []

    def sbatch(name: str, script: str, *own: str) -> None:
        log = f"{str(logs).replace('%', '%%')}/{name}-{'%A_%a' if own else '%j'}.log"
        after = [f"--dependency=afterany:{submitted[-1]}"] if submitted else []
        defaults = [f"--job-name=bpnumba-{name}", f"--output={log}"]
        # Of a repeated option the last counts, so the user's stand between defaults and essentials.
        said = _call("sbatch", *defaults, *options, *after, *own, "--parsable", f"--wrap={script}")
        submitted.append(said.strip().split(";")[0])
        lines.append(f"job {submitted[-1]}: {name} {' '.join(own)}".strip())

    if missing:
        seconds = sum(_estimate(setup.settings) for setup in missing)
        shards = max(1, min(math.ceil(seconds / TASK_SECONDS), len(missing), _array_limit()))
        # On a compute node, because kernels are compiled for the processor that runs them.
        sbatch("compile", shlex.join([*PROGRAM, *grid, "--compile"]))
        own = f'--shard "$SLURM_ARRAY_TASK_ID/{shards}" --jobs "${{SLURM_CPUS_PER_TASK:-1}}"'
        command = shlex.join([*PROGRAM, *grid, f"--out={out.resolve()}"])
        sbatch("runs", f"exec {command} {own}", f"--array=1-{shards}")
    sbatch("report", shlex.join([*PROGRAM, "report", str(out.resolve())]))
    return lines


def rehearsal(tasks: list[Task]) -> list[Task]:
    """A short run of each configuration in each domain, which compiles what the grid needs."""
    setups = {setup for setup, _ in tasks}
    kinds = {(s.config, s.problem.domain): s for s in sorted(setups, key=lambda s: s.name)}
    return [(replace(s, settings=replace(s.settings, time=0.5)), 0) for s in kinds.values()]


def _estimate(settings: Settings) -> float:
    """Roughly the CPU-seconds of a run that does not end early."""
    if settings.time is not None:
        return settings.time
    if isinstance(settings, GuidedSettings):
        return settings.effort
    evaluations: int = vars(settings)["population"] * vars(settings)["generations"]
    return evaluations * (1e-5 if getattr(settings, "models", True) else 1e-6)


def _array_limit() -> int:
    """The most tasks in an array that counts from 1."""
    config = _call("scontrol", "show", "config")
    sizes = [int(size) - 1 for size in re.findall(r"MaxArraySize\s*=\s*(\d+)", config)]
    return min([*sizes, *map(int, re.findall(r"max_array_tasks=(\d+)", config))], default=1000)


def _call(*command: str) -> str:
    try:
        result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise InputError(f"--slurm needs Slurm's {command[0]}, which is not on the PATH") from None
    if result.returncode:
        raise InputError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout
