"""Time every interface, beside the peers: `python -m runs.speed [PART ...]`.

Needs the `peers` extra and a quiet machine with two cores. A PART, which is the name of a
function below, rewrites only its own section of speed.md.
"""

import inspect
import json
import re
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

import bpnumba
from bpnumba.experiments.benchmarks import GROUPS, benchmark
from bpnumba.experiments.records import name_of
from bpnumba.instructions import PAPER_ARITHMETIC
from bpnumba.kernels.clock import Clock
from bpnumba.problems import Problem
from bpnumba.push.tasks import task

from . import rivals
from .commands import command
from .publish import HERE, SEED, publish, table


def effort(problem, config, runs, **settings):
    """Our (evaluations, mean length, CPU-seconds), summed over some runs."""
    records = bpnumba.run(problem, config, runs, seed=SEED, jobs=1, progress=False, **settings)
    return pooled([(r["evaluations"], r["mean_size"], r["cpu_seconds"]) for r in records])


def pooled(efforts):
    evaluations, lengths, seconds = np.transpose(efforts)
    return evaluations.sum(), np.average(lengths, weights=evaluations), seconds.sum()


def race(ours, theirs):
    """Each side's rate and mean length, and the ratio of the rates."""
    rate, their_rate = ours[0] / ours[2], theirs[0] / theirs[2]
    return rate, ours[1], their_rate, theirs[1], rate / their_rate


def at_length(length, problem, runs, **settings):
    """GP1 under the depth limit that brings its programs nearest to a peer's length."""
    efforts = []
    for depth in range(5, 18):
        efforts.append(effort(problem, "GP1", runs, max_depth=depth, **settings))
        if efforts[-1][1] > length:
            break
    return min(efforts, key=lambda each: abs(each[1] - length))


def table_problem(rows):
    x = np.random.default_rng(SEED).uniform(-3, 3, (5, rows))
    target = 10 * np.sin(x[0] * x[1]) + 2 * (x[2] - 0.5) ** 2 + 3 * x[3] + x[4]
    return Problem(f"{rows:,} rows", "regression", PAPER_ARITHMETIC, x, target)


def main_job():
    """30 runs of BPGP4A on Cmp8. The paper's mean run took 220 s."""
    records = bpnumba.run("Cmp8", "BPGP4A", 30, seed=SEED, jobs=1, progress=False)
    rows = [
        ["runs solved", sum(record["solved"] for record in records)],
        ["CPU-seconds a run", fmean(record["cpu_seconds"] for record in records)],
    ]
    return table(["measure", "result"], rows)


def behavioral_evaluation():
    """BPGP4A's CPU time over its evaluations, with breeding, models and selection, in 10 runs."""
    groups = ["categorical", "Cmp6,Maj6,Mux6,Par6", "Cmp8", "Maj8", "Par8", "Mux11", "Keij11,Nguy4"]
    rows = []
    for problems in groups:
        evaluations, length, seconds = effort(problems, "BPGP4A", 10)
        rows.append([problems, length, 1e6 * seconds / evaluations])
    return table(["problems", "mean length", "microseconds an evaluation"], rows)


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
        rows.append([name, *race(ours, theirs)])
    return table(["problem", "bpnumba", "length", "DEAP", "length", "times"], rows)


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
        in_nodes = [(n * size / 1e6, size, s) for n, size, s in (pooled(ours), pooled(theirs))]
        rows.append([work, *race(*in_nodes)])
    return table(["work", "bpnumba", "length", "Operon", "length", "times"], rows)


def beside_pyshgp():
    """Evaluations a CPU-second in whole runs of plain Push, on the small cases.

    Both have tournaments of 7, a limit of 100 steps and the same instructions, but for
    `exec_do*times`, which pyshgp lacks. It runs four generations, from programs as long as ours
    are on average. Lengths count instructions.
    """
    rows = []
    for name in ("Sorted4", "Maximum4", "Zeroes4"):
        ours = effort(name, "Push", 10)
        rows.append([name, *race(ours, rivals.pyshgp(task(name), SEED, ours[1]))])
    return table(["task", "bpnumba", "length", "pyshgp", "length", "times"], rows)


def planted(x):
    return 2.5 * x[:, 3] * x[:, 7] + np.sin(x[:, 11])


def cells(rows, columns):
    return np.random.default_rng(SEED).uniform(1, 5, (rows, columns))


def estimators():
    """Wall seconds of `fit` on noisy rows of 20 columns, with compilation left out."""
    rows = []
    for count in (200, 10**4, 10**6):
        x = cells(count, 20)
        y = planted(x) + np.random.default_rng(0).normal(size=count)
        for estimator, target in ((bpnumba.BPRegressor, y), (bpnumba.BPClassifier, y > 20)):
            rows.append([estimator.__name__, f"{count:,}"])
            for limit in (None, 2):
                clock = Clock()
                estimator(limit, random_state=SEED).fit(x, target)
                rows[-1].append(clock.seconds)
    return table(["estimator", "rows", "by default", "with `max_time=2`"], rows)


def files():
    """Whole commands on CSV files, with `--time 5`.

    The planted target is `2.5*x3*x7 + sin(x11)`, and is found if right to nine digits on new rows.
    An exact fit ends the search early, so a target of pure noise tests the limit.
    """
    rows = []
    for count, columns in ((200, 20), (10**5, 20), (10**6, 20), (500, 200)):
        x, names = cells(count + 1000, columns), [f"x{i}" for i in range(columns)]
        with tempfile.TemporaryDirectory() as folder:
            data, out = Path(folder, "table.csv"), Path(folder, "model.json")
            header, written = ",".join([*names, "y"]), np.column_stack([x, planted(x)])[:count]
            np.savetxt(data, written, "%.17g", ",", header=header, comments="")
            fit = "fit", data, "--time", 5, "--seed", SEED, "--out", out
            noise, exact = command(*fit, "--target", "x0", "--ignore", "y"), command(*fit)
            new = bpnumba.Model.load(out).predict(dict(zip(names, x[count:].T)))["y"]
            predict = command("predict", out, data)
        read = next(when for when, line in noise.messages if line.startswith("took the target"))
        found = "yes" if np.allclose(new, planted(x[count:]), 1e-9) else "no"
        peak = max(each.megabytes for each in (noise, exact, predict))
        seconds = read, noise.seconds - read, exact.seconds
        rows.append([f"{count:,} x {columns}", *seconds, found, predict.seconds, peak])
    header = ["table", "start and read, s", "noise: s after that", "planted: s in all", "found"]
    return table([*header, "`predict`, s", "peak MB"], rows)


def scaling():
    """Whole commands on one core, with some work and with ten times as much."""
    rows = []
    for what, words in {
        "runs: 30, 300": lambda k: ["Par6", "GP2", 30 * k],
        "generations: 1,000, 10,000": lambda k: ["Keij12", "BPGP4A", 1, "--generations", 1000 * k],
    }.items():
        (short, small), (long, large) = (command(*words(k), "--jobs", 1)[:2] for k in (1, 10))
        rows.append([what, short, long, long / short, f"{small:.0f}, {large:.0f}"])
    short, long = (effort(table_problem(n), "GP1", 3, generations=30)[2] for n in (10**4, 10**5))
    rows.append(["rows: 10,000, 100,000 (CPU-seconds)", short, long, long / short, "-"])
    return table(["work", "seconds", "seconds, ten times the work", "ratio", "peak MB"], rows)


def workers():
    """120 runs of BPGP4A on Par8, as a whole command."""
    one, two = (command("Par8", "BPGP4A", 120, "--seed", SEED, "--jobs", j)[0] for j in (1, 2))
    return table(["one worker, s", "two workers, s", "times"], [[one, two, one / two]])


def memory():
    """The peak of the largest process in one run, with a warm cache."""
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
    return table(["records", "restarting the finished grid, s", "`report`, s"], rows)


PARTS = {
    "The main job": main_job,
    "Behavioral evaluation": behavioral_evaluation,
    "Beside DEAP": beside_deap,
    "Beside Operon": beside_operon,
    "Beside pyshgp": beside_pyshgp,
    "The estimators' `fit`": estimators,
    "`fit` and `predict` on files": files,
    "Scaling": scaling,
    "Workers": workers,
    "Memory": memory,
    "Stored runs": stored_runs,
}


def plot(page):
    """Draw speed.png from the page's tables of plain GP beside its peers."""
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for peer in ("Operon", "DEAP", "pyshgp"):
        section = page.partition(f"## Beside {peer}")[2].partition("\n## ")[0]
        rows = [line.strip("| ").split(" | ") for line in section.splitlines() if line[:2] == "| "]
        times = [float(row[-1].replace(",", "")) for row in rows[1:]]
        bars = axes.barh([f"{peer}: {row[0]}" for row in rows[1:]], times)
        axes.bar_label(bars, [f" {row[-1]}" for row in rows[1:]])
    axes.set(xscale="log", xlim=(1, 20_000), xlabel="times as fast as the peer")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(HERE / "speed.png", dpi=100)


def main():
    # Compile before anything is timed.
    bpnumba.run("Cmp6,Nguy6,Maximum3", "BPGP4A,BPGPX,Push", 1, generations=2, effort=0.1)
    wanted, page = sys.argv[1:], HERE / "speed.md"
    kept = re.split(r"\n\n(?=## )", page.read_text())[1:] if wanted else []
    sections = {section.splitlines()[0]: section for section in kept}
    for title, part in PARTS.items():
        if part.__name__ in wanted or not wanted:
            sections[f"## {title}"] = f"## {title}\n\n{inspect.getdoc(part)}\n\n{part()}"
            print(sections[f"## {title}"], end="\n\n", file=sys.stderr)
    about = "Each section is timed on its own, and its peer with it."
    publish("speed", "Speed", about, *sections.values(), arguments=[])
    plot(page.read_text())


if __name__ == "__main__":
    main()
