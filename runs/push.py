"""PANGEA against plain Push and lexicase, PANGEAX on unseen arrays, and speed beside pyshgp.

python -m runs.push [--runs 12] [--seed 5000]
"""

import argparse
import collections.abc
import contextlib
import io
import json
import os
import random
import subprocess
import sys
import time
from functools import cache

import numpy as np
from scipy.stats import fisher_exact

import bpnumba
from bpnumba.push_tasks import NAMES, task

from .publish import publish, table

KINDS = ("small", "balanced")
ABLATIONS = ("PANGEA-nosize", "PANGEA-noerror")
SECONDS = 0.2  # of a run at equal time
RACES = ("Sorted4", "Maximum4", "Zeroes4")
PEER_INSTRUCTIONS = (
    "int_(add|sub|mult|div|mod|lt|gt|eq|dup|pop|swap|rot|yank|yank_dup|shove|stack_depth|from_bool)$"
    "|bool_(and|or|eq|not|dup|pop|swap|rot|from_int)$|exec_(if|when|do_range|do_count|dup|pop|swap)$"
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=12, help="of each instance; some tables scale it")
parser.add_argument("--seed", type=int, default=5000)
options = parser.parse_args()


@cache
def records(config, cases, runs=options.runs, problems="push", **changes):
    changes |= {"seed": options.seed, "jobs": 1, "progress": False, "cases": cases}
    return bpnumba.run(problems, config, runs, **changes)


def solved(run):
    return run["solved"]


def general(run):
    return run["solved"] and run["test_error"] == 0


def total(runs, good=solved):
    return sum(map(good, runs))


def share(runs, good=solved):
    return f"{total(runs, good)} of {len(runs)} ({total(runs, good) / len(runs):.0%})"


def by_instance(runs, good=solved):
    return np.array([total([run for run in runs if run["problem"] == n], good) for n in NAMES])


def ratio(ours, theirs, good=solved):
    return total(ours, good) * len(theirs) / max(1, total(theirs, good)) / len(ours)


def p_value(ours, theirs, good=solved):
    counts = [[total(runs, good), len(runs) - total(runs, good)] for runs in (ours, theirs)]
    return f"{fisher_exact(counts).pvalue:.2g}"


def rate(runs):
    return sum(run["evaluations"] for run in runs) / sum(run["cpu_seconds"] for run in runs)


def comparison(runs):
    """A row for each configuration in `runs`, which holds Push and PANGEA."""
    header = ["", "solved", "times Push", "p against Push", "p against PANGEA"]
    header += ["right on every unseen array", "evaluations/s"]
    rows = []
    for name, ours in runs.items():
        tests = [
            "" if name == other else p_value(ours, runs[other]) for other in ("Push", "PANGEA")
        ]
        gain = ratio(ours, runs["Push"])
        rows.append([name, share(ours), gain, *tests, share(ours, general), rate(ours)])
    return table(header, rows)


def command_line(runs):
    """The records, wall seconds and largest process's megabytes of the main job on two cores."""
    words = f"push Push,PANGEA {runs} --jobs 2 --json --seed {options.seed}".split()
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "bpnumba.main", *words], stdout=subprocess.PIPE
    )
    found = list(map(json.loads, process.stdout))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and len(found) == 24 * runs
    return found, time.perf_counter() - began, usage.ru_maxrss >> 10


def tree_run_loads_push():
    script = (
        "import sys, bpnumba; bpnumba.run('Mux6', 'BPGP4A', 1, progress=False, generations=1);"
        "print('bpnumba.push' in sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


def pyshgp_rate(name, size):
    """Evaluations a CPU-second, and mean instructions, of a run that starts at `size` of them."""
    collections.Sequence = collections.abc.Sequence  # pyshgp 0.1.8 predates Python 3.10
    from pyshgp.gp.estimators import PushEstimator
    from pyshgp.gp.genome import GeneSpawner
    from pyshgp.push.atoms import Closer
    from pyshgp.push.config import PushConfig
    from pyshgp.push.instruction_set import InstructionSet

    random.seed(options.seed), np.random.seed(options.seed)
    problem, population = task(name), min(200, 20 * options.runs)
    instructions = InstructionSet().register_core_by_name(PEER_INSTRUCTIONS)
    spawner = GeneSpawner(len(problem.inputs), instructions, [-1, 0, 1, 2, False, True], [])

    def sizes(genomes):
        return [sum(not isinstance(gene, Closer) for gene in genome) for genome in genomes]

    genes = round(size * 2000 / sizes([spawner.spawn_genome(2000)])[0])
    estimator = PushEstimator(
        spawner, selector="tournament", population_size=population, max_generations=4,
        initial_genome_size=(genes - 5, genes + 6), simplification_steps=0,
        push_config=PushConfig(step_limit=100),
    )  # fmt: skip
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()):
        estimator.fit(problem.inputs.T.tolist(), [[answer] for answer in problem.target.tolist()])
    speed = population * estimator.search.generation / (time.process_time() - began)
    return speed, float(np.mean(sizes(each.genome for each in estimator.search.population)))


def main():
    for config in ("Push", "PANGEA"):  # compile, or load, before anything is timed
        records(config, "small", 1, NAMES[0])
    main_runs = options.runs * 5 // 2
    found, wall, megabytes = command_line(main_runs)

    configs = ("Push", "PANGEA", *ABLATIONS, "Lexicase")
    small = {name: [run for run in found if run["config"] == name] for name in configs[:2]}
    equal_work = {
        "small": small | {name: records(name, "small") for name in configs[2:]},
        "balanced": {name: records(name, "balanced") for name in configs},
    }
    equal_time = {
        kind: {name: records(name, kind, max_time=SECONDS) for name in (*small, "Lexicase")}
        for kind in KINDS
    }
    few = max(1, options.runs // 2)
    rivals = {
        kind: (
            records("PANGEAX", kind, few),
            records("Lexicase", kind, few, generations=500, sample=64),
        )
        for kind in ("balanced", "pool")
    }

    races = []
    for name in RACES:
        ours = records("Push", "small", problems=name)
        size = np.average([r["mean_size"] for r in ours], weights=[r["evaluations"] for r in ours])
        speed, their_size = pyshgp_rate(name, size)
        races.append([name, rate(ours), float(size), speed, their_size, rate(ours) / speed])

    push, pangea = small.values()
    ahead = int(np.sum(by_instance(pangea) > by_instance(push)))
    targets = [
        ["runs solved, small cases: PANGEA over Push", "1.5, at least 1.3", ratio(pangea, push)],
        ["instances where PANGEA is ahead", "7 of 12", ahead],
        ["runs that Push solves", "near 48%", share(push)],
        *(
            [
                f"PANGEAX, `cases={kind}`: runs right on every unseen array",
                "90%, or 2 times lexicase",
                f"{share(ours, general)}; {ratio(ours, theirs, general):.2f} times",
            ]
            for kind, (ours, theirs) in rivals.items()
        ),
        ["Push over pyshgp, the least of three tasks", "2,000", min(race[-1] for race in races)],
        [f"{main_runs} runs of Push and PANGEA on all 12, two cores: seconds", "180 for 30", wall],
        ["its largest process: MB", "500", megabytes],
        ["a tree run loads the Push interpreter", "no", "yes" if tree_run_loads_push() else "no"],
    ]  # fmt: skip
    instances = {
        f"{name}, {kind}": (equal_work[kind][name], solved) for kind in KINDS for name in small
    }
    unseen = {
        f"{name}, {kind}": (runs, general)
        for kind, pair in rivals.items()
        for name, runs in zip(("PANGEAX", "Lexicase"), pair)
    }

    def instance_table(columns):
        header = [f"{title} (of {len(runs) // 12})" for title, (runs, _) in columns.items()]
        return table(["", *header], zip(NAMES, *(by_instance(*pair) for pair in columns.values())))

    publish(
        "push",
        "Push and PANGEA",
        f"Seeds start at {options.seed}. [The manual](../docs/push.md) describes the tasks and the "
        "configurations. Each p is from Fisher's exact test, two-sided, on the runs of all 12 "
        "instances together.",
        table(["measure", "target", "measured"], targets),
        "## Equal evaluations\n\nA run has up to 51,000 evaluations.",
        *(f"### {kind.title()} cases\n\n{comparison(equal_work[kind])}" for kind in KINDS),
        f"### Runs solved, by instance\n\n{instance_table(instances)}",
        f"## Equal time\n\nA run has up to {SECONDS} s on one otherwise idle core.",
        *(f"### {kind.title()} cases\n\n{comparison(equal_time[kind])}" for kind in KINDS),
        "## Unseen arrays\n\nBoth sides have the same training arrays, about 500,000 evaluations "
        "and the same simplifier. On the pool, both run on a sample of 64 cases that takes in the "
        "cases that they fail. Lexicase stops at its first solution.",
        table(
            ["", "solved", "right on every unseen array", "p", "mean size", "CPU-seconds a run"],
            [
                [
                    title, share(runs), share(runs, general),
                    p_value(*rivals[title.split()[1]], general),
                    *(np.mean([run[key] for run in runs]) for key in ("size", "cpu_seconds")),
                ]
                for title, (runs, _) in unseen.items()
            ],
        ),
        f"### Runs right on every unseen array, by instance\n\n{instance_table(unseen)}",
        "## Beside pyshgp\n\nEvaluations a CPU-second in whole runs on the small cases, with "
        "tournaments of 7 and a limit of 100 steps. pyshgp has the same instructions, but for "
        "`exec_do*times`, which it lacks. It runs four generations, from programs as long as ours "
        "are on average. Sizes count instructions.",
        table(["task", "Push", "size", "pyshgp", "size", "times"], races),
    )  # fmt: skip


if __name__ == "__main__":
    main()
