"""PANGEA against plain Push and lexicase, and PANGEAX on unseen arrays."""

import argparse
import json
import subprocess
import sys
from functools import cache

import numpy as np
from scipy.stats import fisher_exact

import bpnumba
from bpnumba.push.tasks import NAMES

from .commands import command
from .publish import SEED, publish, table

KINDS = ("small", "balanced")
ABLATIONS = ("PANGEA-nosize", "PANGEA-noerror")
SECONDS = 0.2  # of a run at equal time

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=12, help="of each instance; some tables scale it")
parser.add_argument("--seed", type=int, default=SEED)
options = parser.parse_args()


@cache
def records(config, cases, runs=options.runs, problems="push", **changes):
    changes |= {"seed": options.seed, "progress": False, "cases": cases}
    changes["jobs"] = 1 if "max_time" in changes else None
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


def unseen_rows(rivals):
    for kind, pair in rivals.items():
        for name, runs in zip(("PANGEAX", "Lexicase"), pair):
            size = np.mean([run["size"] for run in runs])
            seconds = np.mean([run["cpu_seconds"] for run in runs])
            p = p_value(*pair, general)
            yield f"{name}, {kind}", share(runs), share(runs, general), p, size, seconds


def command_line(runs):
    """The records, wall seconds and largest process's megabytes of the main job on two cores."""
    done = command("push", "Push,PANGEA", runs, "--jobs", 2, "--json", "--seed", options.seed)
    return list(map(json.loads, done.output.splitlines())), done.seconds, done.megabytes


def tree_run_loads_push():
    script = (
        "import sys, bpnumba; bpnumba.run('Mux6', 'BPGP4A', 1, progress=False, generations=1);"
        "print('bpnumba.push.machine' in sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "True"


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

    push, pangea = small.values()
    ahead = int(np.sum(by_instance(pangea) > by_instance(push)))
    summary = [
        ("runs solved, small cases: PANGEA over Push", ratio(pangea, push)),
        (f"instances where PANGEA is ahead, of {len(NAMES)}", ahead),
        ("runs that Push solves", share(push)),
    ]
    for kind, (ours, theirs) in rivals.items():
        result = f"{share(ours, general)}; {ratio(ours, theirs, general):.2f} times lexicase"
        summary.append((f"PANGEAX, `cases={kind}`: runs right on every unseen array", result))
    summary += [
        (f"{main_runs} runs of Push and PANGEA on all 12, two cores: seconds", wall),
        ("its largest process: MB", megabytes),
        ("a tree run loads the Push interpreter", "yes" if tree_run_loads_push() else "no"),
    ]
    instances = {
        f"{name}, {kind}": (equal_work[kind][name], solved) for kind in KINDS for name in small
    }
    unseen = {
        f"{name}, {kind}": (runs, general)
        for kind, pair in rivals.items()
        for name, runs in zip(("PANGEAX", "Lexicase"), pair)
    }

    def instance_table(columns):
        header = [f"{title} (of {len(runs) // len(NAMES)})" for title, (runs, _) in columns.items()]
        return table(["", *header], zip(NAMES, *(by_instance(*pair) for pair in columns.values())))

    publish(
        "push",
        "Push and PANGEA",
        f"Seeds start at {options.seed:,}. [The manual](../docs/push.md) describes the tasks and "
        "the configurations. Each p is from Fisher's exact test, two-sided, on the runs of all 12 "
        "instances together.",
        table(["measure", "result"], summary),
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
            unseen_rows(rivals),
        ),
        f"### Runs right on every unseen array, by instance\n\n{instance_table(unseen)}",
    )


if __name__ == "__main__":
    main()
