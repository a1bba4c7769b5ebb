"""Time every interface, beside the peers: `python -m runs.speed [PART ...]`.

Needs the `peers` extra and a quiet machine with two cores. With no PART it writes speed.md.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

import numpy as np

import bpnumba
from bpnumba.catalog import GROUPS, benchmark
from bpnumba.instructions import PAPER_ARITHMETIC
from bpnumba.problems import Problem
from bpnumba.records import name_of

from . import rivals
from .publish import publish, table

SEED = 500_000
COMMAND = [sys.executable, "-m", "bpnumba.main"]


def effort(problem, config, runs, **settings):
    """Our (evaluations, mean length, CPU-seconds), summed over some runs."""
    records = bpnumba.run(problem, config, runs, seed=SEED, jobs=1, progress=False, **settings)
    return pooled([(r["evaluations"], r["mean_size"], r["cpu_seconds"]) for r in records])


def pooled(efforts):
    evaluations, lengths, seconds = np.transpose(efforts)
    return evaluations.sum(), np.average(lengths, weights=evaluations), seconds.sum()


def at_length(length, problem, runs, **settings):
    """GP1 under the depth limit that brings its programs nearest to a peer's length."""
    efforts = []
    for depth in range(5, 18):
        efforts.append(effort(problem, "GP1", runs, max_depth=depth, **settings))
        if efforts[-1][1] > length:
            break
    return min(efforts, key=lambda each: abs(each[1] - length))


def command(*words, **options):
    """A command's wall seconds, and the peak MB of its largest process."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Through a small process: a child's peak starts from the size of the process that forked it.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
        "open(sys.argv[1], 'w').write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"
    )
    with tempfile.NamedTemporaryFile("r") as peak:
        launcher = [sys.executable, "-S", "-c", script, peak.name]
        subprocess.run([*launcher, *COMMAND, *map(str, words)], check=True, **quiet, **options)
        return time.perf_counter() - began, int(peak.read()) / 1024


def typical(*words):
    return median(command(*words)[0] for _ in range(5))


def table_problem(rows):
    x = np.random.default_rng(SEED).uniform(-3, 3, (5, rows))
    target = 10 * np.sin(x[0] * x[1]) + 2 * (x[2] - 0.5) ** 2 + 3 * x[3] + x[4]
    return Problem(f"{rows:,} rows", "regression", PAPER_ARITHMETIC, x, target)


def main_job():
    """30 runs of BPGP4A on Cmp8. The paper's mean run took 220 s."""
    records = bpnumba.run("Cmp8", "BPGP4A", 30, seed=SEED, jobs=1, progress=False)
    rows = [
        ["runs solved", sum(record["solved"] for record in records), "28 or more"],
        ["CPU-seconds a run", fmean(record["cpu_seconds"] for record in records), "0.15"],
    ]
    return table(["measure", "result", "target"], rows)


def behavioral_evaluation():
    """BPGP4A's CPU time over its evaluations, with breeding, models and selection, in 10 runs."""
    targets = {
        "categorical": "2 to 3",
        "Cmp6,Maj6,Mux6,Par6": "2 to 4",
        "Cmp8": "5.5",
        "Maj8": "10",
    }
    targets |= {"Par8": "14", "Mux11": "15.5", "Keij11,Nguy4": "none"}
    rows = []
    for problems, target in targets.items():
        evaluations, length, seconds = effort(problems, "BPGP4A", 10)
        rows.append([problems, length, 1e6 * seconds / evaluations, target])
    return table(["problems", "mean length", "microseconds an evaluation", "target"], rows)


def beside_deap():
    """Evaluations a CPU-second in whole runs of plain GP, with a population of 100.

    DEAP keeps all tests in one integer, and runs 100 generations three times. Our depth limit is
    the one that best matches its mean program length. An evaluation counts whole, though ours
    executes only the nodes above the change.
    """
    rows = []
    for name in ("Cmp6", "Maj8", "Par8", "Mux11"):
        theirs = pooled([rivals.deap(benchmark(name), SEED + i, 100) for i in range(3)])
        ours = at_length(theirs[1], name, 10)
        rates = ours[0] / ours[2], theirs[0] / theirs[2]
        rows.append([name, rates[0], ours[1], rates[1], theirs[1], rates[0] / rates[1], 500])
    return table(["problem", "bpnumba", "length", "DEAP", "length", "times", "target"], rows)


def beside_operon():
    """Millions of program nodes a CPU-second in whole runs of plain GP, with a population of 500.

    Operon computes in float32 and we in float64. Lengths are matched as for DEAP. Our figure counts
    the nodes that a child shares with other programs, which are executed once.
    """
    works = {"the paper's 17 grids": (list(map(benchmark, GROUPS["regression"])), 100, 1)}
    works |= {"1,000 rows": ([table_problem(1000)], 100, 3)}
    works |= {"100,000 rows": ([table_problem(100_000)], 30, 1)}
    rows = []
    for work, (problems, generations, runs) in works.items():
        ours, theirs = [], []
        for problem in problems:
            rival = pooled(
                [rivals.operon(problem, SEED + i, 500, generations) for i in range(runs)]
            )
            theirs.append(rival)
            ours.append(at_length(rival[1], problem, runs, population=500, generations=generations))
        a, b = pooled(ours), pooled(theirs)
        rates = a[0] * a[1] / a[2] / 1e6, b[0] * b[1] / b[2] / 1e6
        rows.append([work, rates[0], a[1], rates[1], b[1], rates[0] / rates[1], 2])
    return table(["work", "bpnumba", "length", "Operon", "length", "times", "target"], rows)


def start_up():
    """Wall seconds of whole commands; the median of five, but for the cold start."""
    one_run = ["Cmp8", "BPGP4A", 1, "--generations", 1]
    with tempfile.TemporaryDirectory() as cache:
        cold, peak = command(*one_run, env=os.environ | {"NUMBA_CACHE_DIR": cache})
    rows = [
        ["`--help`", typical("--help"), 0.3],
        ["`list`", typical("list"), 0.3],
        ["a run of one generation, warm cache", typical(*one_run), 1],
        [f"the same, cold cache ({peak:.0f} MB)", cold, 30],
        ["`Cmp8 BPGP4A 30`", typical("Cmp8", "BPGP4A", 30, "--seed", SEED), "none"],
    ]
    return table(["command", "seconds", "target"], rows)


def scaling():
    """Ten times the work should take at most ten times as long, in flat memory."""
    rows = []
    for what, words in {
        "runs: 30, 300": lambda k: ["Par6", "GP2", 30 * k],
        "generations: 1,000, 10,000": lambda k: ["Keij12", "BPGP4A", 1, "--generations", 1000 * k],
    }.items():
        (short, small), (long, large) = (command(*words(k), "--jobs", 1) for k in (1, 10))
        rows.append([what, short, long, long / short, f"{small:.0f}, {large:.0f}"])
    short, long = (effort(table_problem(n), "GP1", 3, generations=30)[2] for n in (10**4, 10**5))
    rows.append(["rows: 10,000, 100,000 (CPU-seconds)", short, long, long / short, "-"])
    return table(["work", "seconds", "seconds, ten times the work", "ratio", "peak MB"], rows)


def workers():
    """120 runs of BPGP4A on Par8, as a whole command."""
    one, two = (command("Par8", "BPGP4A", 120, "--seed", SEED, "--jobs", j)[0] for j in (1, 2))
    return table(
        ["one worker, s", "two workers, s", "times", "target"], [[one, two, one / two, 1.9]]
    )


def memory():
    """The peak of the largest process in one run, with a warm cache. The target is 500 MB."""
    works = ["Cmp8 BPGP4A", "Mux11 GP1L", "Par8 GP1L", "Keij5 GP1L", "Mux20 BPGP4A", "Par16 GP1L"]
    rows = [[work, command(*work.split(), 1, "--seed", SEED)[1]] for work in works]
    return table(["run", "MB"], rows)


def stored_runs():
    """Folders with a file for each run of the paper's grid; each cell repeats one real record."""
    cells = bpnumba.run("paper", "paper", 1, seed=SEED, progress=False)
    rows = []
    for seeds in (30, 300):
        with tempfile.TemporaryDirectory() as folder:
            for record in (cell | {"seed": seed} for cell in cells for seed in range(seeds)):
                Path(folder, f"{name_of(record)}.json").write_text(json.dumps(record))
            restart = command("paper", "paper", seeds, "--out", folder)[0]
            rows.append([f"{210 * seeds:,}", restart, command("report", folder)[0]])
    rows.append(["target", "3, for 6,300", "10, for 63,000"])
    return table(["records", "restarting the finished grid, s", "`report`, s"], rows)


PARTS = {
    "The main job": main_job,
    "Behavioral evaluation": behavioral_evaluation,
    "Beside DEAP": beside_deap,
    "Beside Operon": beside_operon,
    "Start-up": start_up,
    "Scaling": scaling,
    "Workers": workers,
    "Memory": memory,
    "Stored runs": stored_runs,
}


def main():
    for config, problem in (("BPGP4A", "Cmp6"), ("BPGP4A", "Nguy6")):
        effort(problem, config, 1)
    sections = []
    for title, part in PARTS.items():
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            method = "\n".join(line.strip() for line in part.__doc__.strip().splitlines())
            sections.append(f"## {title}\n\n{method}\n\n{part()}")
            print(sections[-1], end="\n\n", file=sys.stderr)
    if len(sys.argv) == 1:
        publish("speed", "Speed", *sections)


if __name__ == "__main__":
    main()
