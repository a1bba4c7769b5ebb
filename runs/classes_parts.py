"""What each part of the search for classifiers is worth.

DATA/tables/classification holds tables whose class is the last column.
"""

import argparse
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.metrics import log_loss, recall_score, roc_auc_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from bpnumba import BPClassifier
from bpnumba.guided_classes import logistic
from bpnumba.guided_classes.search import INSTRUCTIONS, TUNING, search
from bpnumba.instructions import arithmetic
from bpnumba.problems import Problem
from bpnumba.search import budget_for
from bpnumba.settings import GuidedSettings

from .classes_tables import BUNDLED, CONCEPTS, RISKS, TRAINING_ROWS, WRONG_LABELS, rare, splits
from .publish import SEED, publish, table

PARITIES = ["parity5+5", "gated parity"]
RARE_ROWS = 2000
CLASS_WEIGHTS = (None, "auto", "balanced")
WITHOUT = {
    "rules": {"rules": False},
    "scores": {"scores": False},
    "the beam that invents tests": {"beam": False},
    "solving for parities": {"parity": False},
    "the linear first pass": {"plain_first": False},
    "products in scores": {"product_chance": 0},
    "`square` and `log`": {"instructions": arithmetic("+ - * %")},
}


def measure(tables, effort, instructions=INSTRUCTIONS, **changes):
    """The accuracy in percent and the nodes, for each table and seed."""
    settings = GuidedSettings(effort=effort)
    tuning = TUNING._replace(**changes)
    results = {}
    for (name, seed), split in tables.items():
        labels = [str(label) for label in range(split.y.max() + 1)]
        problem = Problem(name, "classes", instructions, split.x.T.copy(), split.y, labels=labels)
        *_, last = search(problem, settings, budget_for(settings), seed, tuning)
        right = last.best.program.outputs(split.unseen_x.T) == split.unseen_y
        results[name, seed] = {"accuracy": 100 * right.mean(), "nodes": float(last.best.size)}
    return pd.DataFrame.from_dict(results, orient="index")


def by_table(runs):
    return runs.groupby(level=0, sort=False).mean()


def change_row(part, change):
    means = by_table(change)
    worst = means.accuracy.idxmin()
    largest = means.nodes.idxmax()
    return [
        part,
        f"{change.accuracy.mean():+.2f} ± {change.accuracy.sem():.2f}",
        f"{change.nodes.mean():+.1f} ± {change.nodes.sem():.1f}",
        f"{worst}, {means.accuracy[worst]:+.1f}",
        f"{largest}, {means.nodes[largest]:+.0f}",
    ]


def change_rows(tables, effort, whole):
    for part, changes in WITHOUT.items():
        change = measure(tables, effort, **changes) - whole
        yield change_row(part, change)
        if "parity" in changes:
            others = change.drop(PARITIES, level=0, errors="ignore")
            yield change_row("the same, on the tables that hold no parity", others)


def rare_row(name, class_weight, seeds, effort):
    results = []
    for seed in seeds:
        x, unseen_x, y, unseen_y = rare(name, RARE_ROWS, seed)
        settings = {"effort": effort}
        fitted = BPClassifier(random_state=seed, settings=settings, class_weight=class_weight)
        fitted.fit(x, y)
        flagged = fitted.predict(unseen_x)
        chances = fitted.predict_proba(unseen_x)[:, 1]
        risks = RISKS[name](unseen_x.T).astype(float)
        results.append(
            [
                recall_score(unseen_y, flagged),
                flagged.mean(),
                *(roc_auc_score(unseen_y, each) for each in (chances, risks)),
                *(log_loss(unseen_y, each) for each in (chances, risks)),
                fitted.size_,
            ]
        )
    return [name, class_weight, *np.mean(results, axis=0)]


def rare_section(seeds, effort):
    measures = ["recall", "flagged", "AUC", "true AUC", "log loss", "true log loss", "nodes"]
    rows = [rare_row(name, weight, seeds, effort) for name in RISKS for weight in CLASS_WEIGHTS]
    return (
        f'`BPClassifier` on {RARE_ROWS:,} rows, of which about 2% are positive. "True" is what the '
        "risk that made the labels achieves.\n\n" + table(["risk", "class weight", *measures], rows)
    )


def with_scipy(method, design, factors):
    @cache
    def at(point):
        return logistic.loss_and_chances(design, np.array(point))

    @cache
    def derivatives(point):
        return logistic.slope_and_hessian(design, np.array(point), at(point)[1])

    def slope(point):
        misses = (at(tuple(point))[1] - design.truth)[design.owners]
        return (design.columns * misses) @ design.weights + design.ridges * point

    options = {"gtol": 0.1}  # about as near to the least loss as ours comes
    hessian = (lambda point: derivatives(tuple(point))[1]) if method == "trust-exact" else None
    return minimize(
        lambda point: at(tuple(point))[0],
        factors,
        method=method,
        jac=slope,
        hess=hessian,
        options=options,
    ).x


def solver_seconds(solve):
    """CPU seconds to add the first columns of each bundled table to one class's score in turn."""
    designs = []
    for load in BUNDLED.values():
        x, y = load(return_X_y=True)
        columns = np.vstack([np.ones(len(y)), scale(x).T[:20]])
        truth = np.array([y != 1, y == 1])
        ones = np.ones(len(columns))
        designs.append(logistic.Design(columns, ones.astype(int), ones, truth, np.ones(len(y))))
    began = time.process_time()
    for design in designs * 10:
        factors = np.zeros(0)
        for terms in range(1, len(design.columns) + 1):
            part = design._replace(
                columns=design.columns[:terms],
                owners=design.owners[:terms],
                ridges=design.ridges[:terms],
            )
            factors = solve(part, np.append(factors, 0))
    return time.process_time() - began


def solver_ratios():
    ours = solver_seconds(lambda design, factors: logistic.fit_logistic(design, factors).factors)
    methods = ("trust-exact", "L-BFGS-B")
    return [(method, solver_seconds(partial(with_scipy, method)) / ours) for method in methods]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--effort", type=float, default=0.3)
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    threadpool_limits(1)
    seeds = range(options.seed, options.seed + options.runs)
    folder = options.data / "tables/classification"
    tables = {(name, seed): split for seed in seeds for name, split in splits(folder, seed).items()}
    whole = measure(tables, options.effort)
    publish(
        "classes_parts",
        "What each part of the search for classifiers is worth",
        f"Each table has {options.runs} runs from seed {options.seed}, each on a split of its own "
        f"with `effort={options.effort}`. The tables are scikit-learn's and PMLB's, with a quarter "
        f"held out, and {len(CONCEPTS)} model-written concepts (runs/classes_tables.py). A concept "
        f"has {TRAINING_ROWS} rows, {WRONG_LABELS:.0%} of them with a wrong label, and is tested "
        "on new rows with right labels. Accuracy is in percent.",
        "## Taking a part away",
        "Each figure is the change from the whole search: the mean over all runs with its standard "
        "error, and then the table that suffers most.",
        table(
            ["taken away", "accuracy", "nodes", "most accuracy lost", "most nodes gained"],
            change_rows(tables, options.effort, whole),
        ),
        "## The whole search",
        table(["table", "accuracy", "nodes"], by_table(whole).itertuples()),
        "## Rare positives",
        rare_section(seeds, options.effort),
        "## Newton's method beside SciPy",
        "Forward selection refits from the last fit's factors. This is the CPU time of "
        "`scipy.optimize.minimize` on such fits of the bundled tables, as a multiple of ours.",
        table(["method", "time"], solver_ratios()),
    )


if __name__ == "__main__":
    main()
