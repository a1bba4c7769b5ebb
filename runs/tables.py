"""Formulas and rules for tables, beside other learners; large tables; the speed of `predict`.

    python -m runs.tables DATA [--seconds 5] [--splits 3] [--rows 1000000] [--tables N]

DATA/tables/regression and DATA/tables/classification hold tables whose target is the last column.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from pyoperon.sklearn import SymbolicRegressor
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from bpnumba import BPClassifier, BPRegressor, Model
from bpnumba.clock import Clock

from .publish import publish, table

FIRST_SEED = 7000
PLANTED = "2.5*x3*x7 + sin(x11)"


def planted(x):
    return 2.5 * x[:, 3] * x[:, 7] + np.sin(x[:, 11])


def operon(seconds, seed):
    return SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,sin,cos,exp,log,sqrt,square,constant,variable",
        optimizer="lm",
        optimizer_iterations=5,
        population_size=500,
        max_length=30,
        objectives=["rmse", "length"],
        epsilon=1e-7,
        n_threads=1,
        generations=10**6,
        max_evaluations=10**12,
        max_time=max(math.ceil(seconds) - 1, 1),  # it stops a second after its limit
        random_state=seed,
    )


def regressors(seconds, seed):
    return {
        "bpnumba": BPRegressor(seconds, random_state=seed),
        "Operon": operon(seconds, seed),
        "linear": LinearRegression(),
        "forest": ensemble.RandomForestRegressor(random_state=seed),
        "boosting": ensemble.GradientBoostingRegressor(random_state=seed),
    }


def classifiers(seconds, seed):
    return {
        "bpnumba": BPClassifier(seconds, random_state=seed),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "25-leaf tree": DecisionTreeClassifier(max_leaf_nodes=25, random_state=seed),
        "forest": ensemble.RandomForestClassifier(random_state=seed),
        "boosting": ensemble.GradientBoostingClassifier(random_state=seed),
    }


def compare(folder, learners, options):
    """A row for each table, split and learner."""
    rows = []
    for path in sorted(folder.glob("*.?sv"))[: options.tables]:
        cells = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",").to_numpy(float)
        for seed in range(options.seed, options.seed + options.splits):
            parts = train_test_split(cells[:, :-1], cells[:, -1], random_state=seed)
            x, unseen_x, y, unseen_y = (np.array(part, order="F") for part in parts)
            for name, learner in learners(options.seconds, seed).items():
                clock = Clock()
                learner.fit(x, y)
                seconds, finite = clock.cpu_seconds, np.isfinite(learner.predict(unseen_x)).all()
                score = learner.score(unseen_x, unseen_y) if finite else -math.inf
                size = getattr(learner, "size_", math.nan)
                size = learner.stats_["model_complexity"] if name == "Operon" else size
                rows.append((path.stem, name, score, float(size), seconds))
    return pd.DataFrame(rows, columns=["table", "learner", "score", "size", "seconds"])


def by_table(runs):
    scores, sizes = (
        runs.pivot_table(column, "table", "learner", sort=False) for column in ("score", "size")
    )
    header = ["table", *scores, *(f"{name}'s nodes" for name in sizes)]
    return table(header, [[name, *scores.loc[name], *sizes.loc[name]] for name in scores.index])


def large(rows, columns, options):
    """Fit a planted formula from a file, in a process of its own."""
    x = np.random.default_rng(options.seed).uniform(1, 5, (rows + 1000, columns))
    names = [f"x{i}" for i in range(columns)]
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "large.csv"), Path(folder, "model.json")
        cells = np.column_stack([x, planted(x)])[:rows]
        np.savetxt(data, cells, "%.17g", ",", header=",".join([*names, "y"]), comments="")
        # A process inherits its parent's peak memory, so a small one in between does the measuring.
        measure = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=-3, check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-c", measure, sys.executable, "-m", "bpnumba.main", "fit", data]
        command += ["--time", str(options.seconds), "--seed", str(options.seed), "--out", out]
        results = []
        for noisy in (False, True):  # an exact fit ends early, so noise is what tests the limit
            if noisy:
                command += ["--target", "x0", "--ignore", "y"]
            began = read = time.perf_counter()
            with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as process:
                for line in process.stderr:
                    read = time.perf_counter() if line.startswith("took the target") else read
                peak = int(process.stdout.read()) / 2**20
            seconds, model = time.perf_counter() - read, Model.load(out)
            found = "-"
            if not noisy:
                predictions = model.predict(dict(zip(names, x[rows:].T)))["y"]
                found = "yes" if np.allclose(predictions, planted(x[rows:]), 1e-9) else "no"
            target = "noise" if noisy else "planted"
            results.append([f"{rows:,} x {columns}", target, read - began, seconds, peak, found])
    return results


def predict_speed(columns, formula, in_numpy, options):
    x = np.random.default_rng(options.seed).uniform(1, 5, (options.rows, columns))
    fitted = BPRegressor(options.seconds, random_state=options.seed).fit(x[:500], in_numpy(x[:500]))
    same = np.allclose(fitted.predict(x), in_numpy(x), 1e-9)
    ours, theirs = (
        min(timeit.repeat(lambda run=run: run(x), number=1, repeat=7)) * 1000
        for run in (fitted.predict, in_numpy)
    )
    return [f"`{formula}`", columns, "yes" if same else "no", ours, theirs, theirs / ours]


def summary(numbers, classes, sizes, speeds, options):
    ours, rival = (numbers[numbers.learner == name] for name in ("bpnumba", "Operon"))
    means = numbers.pivot_table("score", "table", "learner")
    accuracy = classes.groupby("learner").score.mean()
    nodes = classes[classes.learner == "bpnumba"]["size"].mean()
    rows = [
        ["median test R²", ours.score.median(), f"above Operon's {rival.score.median():.3f}"],
        ["median nodes", ours["size"].median(), f"at most Operon's {rival['size'].median():g}"],
        ["least test R²", ours.score.min(), f"not below 0 (Operon: {rival.score.min():.3g})"],
        ["furthest that a table is behind linear", (means.linear - means.bpnumba).max(), "0.05"],
        [
            "mean accuracy",
            accuracy["bpnumba"],
            f"above logistic's {accuracy['logistic']:.3f} "
            f"and the tree's {accuracy['25-leaf tree']:.3f}",
        ],
        ["mean nodes of a classifier", nodes, "at most 60"],
        ["large tables: most seconds", max(r[3] for r in sizes), f"{1.1 * options.seconds:.3g}"],
        ["large tables: most GB", max(r[4] for r in sizes), "1.5"],
        ["large tables: planted formulas found", sum(r[5] == "yes" for r in sizes), "2"],
        ["`predict`: least speed-up over NumPy", min(r[-1] for r in speeds), "2"],
    ]
    return table(["measure", "bpnumba", "target"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tables", type=int)
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1)

    numbers = compare(options.data / "tables/regression", regressors, options)
    classes = compare(options.data / "tables/classification", classifiers, options)
    sizes = large(options.rows, 20, options) + large(500, 200, options)
    formulas = [
        (3, "x0*x1/x2", lambda x: x[:, 0] * x[:, 1] / x[:, 2]),
        (3, "x0*exp(-x1) + log(x2)", lambda x: x[:, 0] * np.exp(-x[:, 1]) + np.log(x[:, 2])),
        (
            5,
            "2*x0 - 3*x1 + x2*x3 + x4",
            lambda x: 2 * x[:, 0] - 3 * x[:, 1] + x[:, 2] * x[:, 3] + x[:, 4],
        ),
        (20, PLANTED, planted),
    ]
    speeds = [predict_speed(*formula, options) for formula in formulas]
    seconds = numbers.groupby("learner").seconds.mean()
    medians = numbers.groupby("learner", sort=False).score.median()
    accuracies = classes.groupby("learner", sort=False).score.mean()
    publish(
        "tables",
        "Formulas and rules for tables",
        summary(numbers, classes, sizes, speeds, options),
        f"Each table is split {options.splits} times, with a quarter held out, on one core. "
        f"bpnumba has a limit of {options.seconds:g} s. On the regression tables it used "
        f"{seconds['bpnumba']:.1f} CPU seconds on average, and Operon {seconds['Operon']:.1f}. "
        "Operon's nodes are its `model_complexity`. The other learners are scikit-learn's, at "
        "their defaults; logistic regression gets standardised inputs. The tables are from PMLB "
        "and from Operon's repository, which credit their authors.",
        "## Regression: test R², mean over the splits",
        by_table(numbers),
        table(["over all splits", *medians.index], [["median", *medians]]),
        "## Classification: test accuracy, mean over the splits",
        by_table(classes),
        table(["over all splits", *accuracies.index], [["mean", *accuracies]]),
        "## Large tables",
        f"`bpnumba fit` on a CSV file. The planted target is `{PLANTED}`; found means right to "
        "nine digits on 1,000 new rows. An exact fit ends the search early, so a target of pure "
        "noise tests the time limit.",
        table(
            ["table", "target", "seconds to start and read", "seconds after", "GB", "found"], sizes
        ),
        "## The speed of `predict`",
        f"`BPRegressor.predict` on {options.rows:,} rows in C order, which includes checking every "
        "cell for NaN, beside the formula that it was fitted to in plain NumPy; best of seven.",
        table(["formula", "columns", "recovered", "ms", "NumPy ms", "speed-up"], speeds),
    )


if __name__ == "__main__":
    main()
