"""BPGP+ and the papers' open ends, at equal evaluations and equal time: `python -m runs.open_ends`.

With `--timed` it adds the comparison at equal time, which needs a quiet machine.
"""

import sys
from functools import partial
from statistics import fmean, median

import numpy as np
from scipy import stats

import bpnumba
from bpnumba.experiments.benchmarks import GROUPS, benchmark

from .publish import HERE, SEED, publish, table

STORE = HERE.parent / "results" / "open_ends"  # so that the script resumes
FIRST_SEED = SEED + 1000
run = partial(bpnumba.run, seed=FIRST_SEED, out=STORE)
RUNS = 10  # of BPGP+ and of what stands in for its model
FEWER_RUNS = 3  # of every other row
TIMED_RUNS = 2
SECONDS = 0.15
DOMAINS = ("boolean,categorical", "regression")
LABELLED_POINTS = 8
LABELLED_SHARE = 0.25
UNLABELLED_POINTS = 100


def every_column(size):
    """Feeds the archive with no model at all."""
    return np.ones(len(size))


NO_MODEL = {"objectives": "fs", "selection": "lexicase", "harvest": every_column}
NO_TRACE = {"objectives": "fs", "selection": "lexicase", "crossover": 0.9}
# Each: a configuration, its changes, and its runs.
VARIANTS = {
    "`BPGP+`": ("BPGP+", {}, RUNS),
    "... with no trace model: aiming at any column of the traces": ("BPGP+", NO_MODEL, RUNS),
    "... with no use of traces: crossover in place of the archive": ("BPGP+", NO_TRACE, RUNS),
    "... `selection=lexicase`": ("BPGP+", {"selection": "lexicase"}, FEWER_RUNS),
    "... `aim=0`": ("BPGP+", {"aim": 0}, FEWER_RUNS),
    "... `insertion=0`, which regression ignores": ("BPGP+", {"insertion": 0}, FEWER_RUNS),
    "... `rescue=false`": ("BPGP+", {"rescue": False}, FEWER_RUNS),
    "`GP1`, `selection=lexicase`": ("GP1", {"selection": "lexicase"}, FEWER_RUNS),
    "`BPGP4A`": ("BPGP4A", {}, FEWER_RUNS),
    "`BP2A`": ("BP2A", {}, FEWER_RUNS),
    "`BP2A`, `harvest=pooled_model`": ("BP2A", {"harvest": "pooled_model"}, FEWER_RUNS),
}
TIMED = [name for name in VARIANTS if not name.startswith("...")]


def solved(records):
    count = sum(record["solved"] for record in records)
    return f"{count} of {len(records)} ({100 * count / len(records):.0f}%)"


def stratified_p(ours, theirs):
    """One-sided, by permuting the runs within each problem."""
    outcomes = [np.reshape([r["solved"] for r in side], (-1, RUNS)) for side in (ours, theirs)]
    chances = np.ones(1)
    for total in outcomes[0].sum(axis=1) + outcomes[1].sum(axis=1):
        chances = np.convolve(chances, stats.hypergeom.pmf(range(RUNS + 1), 2 * RUNS, total, RUNS))
    return float(chances[outcomes[0].sum() :].sum())


def at_equal_evaluations():
    results = {
        name: [run(domain, config, runs, **changes) for domain in DOMAINS]
        for name, (config, changes, runs) in VARIANTS.items()
    }
    rows = []
    for name, (discrete, regression) in results.items():
        size = median(record["size"] for record in discrete)
        rows.append([name, solved(discrete), size, solved(regression)])
    whole = results["`BPGP+`"]
    tests = [[name, *map(stratified_p, whole, results[name])] for name in list(results)[1:3]]
    unsolved = [record["problem"] for record in whole[0] if not record["solved"]]
    failures = ", ".join(f"{name} ({unsolved.count(name)})" for name in dict.fromkeys(unsolved))
    return [
        "## At 25,100 evaluations",
        f"Runs solved, on seeds from {FIRST_SEED:,}.",
        table(["configuration", "18 discrete", "their median size", "17 regression"], rows),
        f"The discrete runs that `BPGP+` fails: {failures or 'none'}. Whether it solves more "
        "than each of these, by an exact one-sided permutation test within problems:",
        table(["`BPGP+`", "p, discrete", "p, regression"], tests),
    ]


def at_equal_time():
    rows = []
    for name in TIMED:
        config, changes, _ = VARIANTS[name]
        options = {"max_time": SECONDS, **changes}
        rows.append([name, *(solved(run(d, config, TIMED_RUNS, **options)) for d in DOMAINS)])
    return [
        f"## At {SECONDS} seconds",
        table(["configuration", "18 discrete", "17 regression"], rows),
    ]


def few_labels(name, rng):
    """A benchmark with most of its labels hidden. They measure the result."""
    source = benchmark(name)
    inputs, target = source.unseen() if source.unseen else (source.inputs, source.target)
    labelled = LABELLED_POINTS if source.unseen else int(LABELLED_SHARE * len(target))
    shown, hidden = np.split(rng.permutation(len(target)), [labelled])
    return bpnumba.problem(
        name,
        inputs.T[shown],
        target[shown],
        source.instructions,
        unseen=(inputs.T[hidden], target[hidden]),
        unlabelled=inputs.T[hidden[:UNLABELLED_POINTS]],
    )


def with_few_labels(timed):
    rng = np.random.default_rng(SEED)
    rows = []
    for group in ("boolean", "regression"):
        problems = [few_labels(name, rng) for name in GROUPS[group]]
        for limit in (None, SECONDS)[: 1 + timed]:
            options = {"max_time": limit}
            plain, helped = (
                [r["test_error"] for r in run(problems, "GP2", FEWER_RUNS, **options, **own)]
                for own in ({}, {"objectives": "fs+drift"})
            )
            better = fmean(np.less(helped, plain))
            worse = fmean(np.greater(helped, plain))
            budget = f"{limit} seconds" if limit else "25,100 evaluations"
            p = float(stats.wilcoxon(helped, plain).pvalue)
            rows.append(
                [group, budget, median(plain), median(helped), 100 * better, 100 * worse, p]
            )
    header = ["problems", "budget", "without", "with `drift`", "better, %", "worse, %", "p"]
    return [
        "## An objective that never sees the target",
        f"The median test error of `GP2`, in {FEWER_RUNS} runs of each problem. A Boolean problem "
        f"keeps {LABELLED_SHARE:.0%} of its labels, and a regression problem has {LABELLED_POINTS} "
        f"random points. `drift` reads up to {UNLABELLED_POINTS} of the others. p is by Wilcoxon's "
        "signed ranks.",
        table(header, rows),
    ]


def main():
    timed = "--timed" in sys.argv
    sections = at_equal_evaluations() + (at_equal_time() if timed else []) + with_few_labels(timed)
    publish("open_ends", "BPGP+ and the papers' open ends", *sections)


if __name__ == "__main__":
    main()
