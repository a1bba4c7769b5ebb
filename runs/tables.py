"""Formulas and rules for tables, beside other learners.

    python -m runs.tables DATA [--seconds 5] [--splits 3] [--tables N]

DATA/tables/regression and DATA/tables/classification hold tables whose target is the last column.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from bpnumba import BPClassifier, BPRegressor
from bpnumba.kernels.clock import Clock

from .publish import SEED, publish, table
from .rivals import TunedOperon


def regressors(seconds, seed):
    return {
        "bpnumba": BPRegressor(seconds, random_state=seed),
        "Operon": TunedOperon(seconds, seed),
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
                seconds = getattr(learner, "seconds_", clock.cpu_seconds)
                finite = np.isfinite(learner.predict(unseen_x)).all()
                score = learner.score(unseen_x, unseen_y) if finite else -math.inf
                size = getattr(learner, "size_", math.nan)
                rows.append((path.stem, name, score, float(size), seconds))
    return pd.DataFrame(rows, columns=["table", "learner", "score", "size", "seconds"])


def by_table(runs):
    scores, sizes = (
        runs.pivot_table(column, "table", "learner", sort=False) for column in ("score", "size")
    )
    header = ["table", *scores, *(f"{name}'s nodes" for name in sizes)]
    return table(header, [[name, *scores.loc[name], *sizes.loc[name]] for name in scores.index])


def summary(numbers, classes):
    ours = numbers[numbers.learner == "bpnumba"]
    rival = numbers[numbers.learner == "Operon"]
    means = numbers.pivot_table("score", "table", "learner")
    behind = [(means.linear - means[name]).max() for name in ("bpnumba", "Operon")]
    rules = classes[classes.learner == "bpnumba"]
    rows = [
        ["median test R²", ours.score.median(), rival.score.median()],
        ["median nodes", ours["size"].median(), rival["size"].median()],
        ["least test R²", ours.score.min(), rival.score.min()],
        ["furthest that a table is behind linear", *behind],
        ["mean accuracy", rules.score.mean(), ""],
        ["mean nodes of a classifier", rules["size"].mean(), ""],
    ]
    return table(["measure", "bpnumba", "Operon"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--tables", type=int)
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    threadpool_limits(1)

    numbers = compare(options.data / "tables/regression", regressors, options)
    classes = compare(options.data / "tables/classification", classifiers, options)
    seconds = numbers.groupby("learner").seconds.mean()
    medians = numbers.groupby("learner", sort=False).score.median()
    accuracies = classes.groupby("learner", sort=False).score.mean()
    publish(
        "tables",
        "Formulas and rules for tables",
        summary(numbers, classes),
        f"Splits of each table: {options.splits}, with a quarter held out, on one core. "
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
    )


if __name__ == "__main__":
    main()
