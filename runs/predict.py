"""Time the estimators' `predict` beside plain NumPy: `python -m runs.predict`, under a minute."""

import inspect
import re
import timeit
import warnings
from functools import partial
from statistics import median

import numpy as np
import pandas as pd

from bpnumba import BPClassifier, BPRegressor

from .publish import SEED, publish, table

ROWS = 1_000_000
REPEATS = 15
FITTED_ROWS = 300
QUICK = {"random_state": SEED, "settings": {"effort": 0.02}}
# Each with the columns of its table.
FORMULAS = {
    "x0*x1/x2": 3,
    "x0*exp(-x1) + log(x2)": 3,
    "2*x0 - 3*x1 + x2*x3 + x4": 5,
    "x0/sqrt(1 - (x1/(x2 + x3 + 5))**2)": 4,
    "2.5*x3*x7 + sin(x11)": 20,
    "x0 + x1": 2,
    "8.1*x0/(2.3 + x0)": 1,
    "0.5*x0*(x1**2 + x2**2 + x3**2)": 4,
    "x0*x1*x2/((x3 - x4)**2 + (x5 - x6)**2 + 1)": 7,
    "1.2 + x0*(0.7 + x0*(0.3 - 0.05*x0))": 1,
    "x0*exp(-(x1 - x2)**2/(2*x3**2))": 4,
    "x0/(exp(x1/x2) - 1)": 3,
    "x0*x1*log(x2/x3 + 5)": 4,
    "x0*cos(x1*x2) + x3": 4,
    "1.7*x0**1.3*x1**0.4": 2,
    "sqrt(x0*x1/x2)": 3,
    "x0*tanh(x1*x2/x3)": 4,
    "x2*arctan(x0/x1)": 3,
    "arcsin(x0*sin(x1)/6)": 2,
    "abs(x1 - x4)*x8 + 0.2*x6": 10,
}


def cells(rows, columns):
    return np.random.default_rng(SEED).uniform(1, 5, (rows, columns))


def in_numpy(formula):
    return eval("lambda x: " + re.sub(r"x(\d+)", r"x[:, \1]", formula), dict(vars(np)))


def seconds(function, x):
    return min(timeit.repeat(partial(function, x), number=1, repeat=REPEATS))


def beside_numpy():
    """Milliseconds for `BPRegressor.predict` on an array of 1,000,000 rows, on one core.

    The estimator is given the formula, and must agree with it to nine digits. It also checks for
    missing inputs and undefined values; the plain NumPy does neither.
    """
    rows = []
    ratios = []
    for formula, columns in FORMULAS.items():
        plain = in_numpy(formula)
        x = cells(ROWS, columns)
        fitted = BPRegressor(formula=formula, **QUICK).fit(x[:FITTED_ROWS], plain(x[:FITTED_ROWS]))
        rows.append([f"`{formula}`", columns])
        for order in "CF":
            ordered = np.asarray(x, order=order)
            assert np.allclose(fitted.predict(ordered), plain(ordered), 1e-9)
            ours = seconds(fitted.predict, ordered)
            theirs = seconds(plain, ordered)
            ratios.append(theirs / ours)
            rows[-1] += [1000 * ours, 1000 * theirs, ratios[-1]]
    header = [f"{order}: {what}" for order in "CF" for what in ("bpnumba", "NumPy", "times")]
    summary = f"The median is {median(ratios):.2g} times as fast, and the least {min(ratios):.2g}."
    return f"{table(['formula', 'columns', *header], rows)}\n\n{summary}"


def other_inputs():
    """Milliseconds for a formula and a rule that each read three of five columns, on one core."""
    x = cells(ROWS, 5)
    gapped = np.where(np.random.default_rng(0).random(x.shape) < 0.01, np.nan, x)
    frame = pd.DataFrame(x, columns=[*"abcde"])
    numbers = x[:, 0] * x[:, 1] / x[:, 2]
    classes = np.where((x[:, 0] > 2) & (x[:, 1] > x[:, 2]), "yes", "no")
    rows = []
    for name, given in {"array": x, "array, 1% missing": gapped, "DataFrame": frame}.items():
        seen = (frame if given is frame else x)[:FITTED_ROWS]
        formula = BPRegressor(random_state=SEED).fit(seen, numbers[:FITTED_ROWS])
        rule = BPClassifier(1, random_state=SEED).fit(seen, classes[:FITTED_ROWS])
        for method in (formula.predict, rule.predict, rule.predict_proba):
            with warnings.catch_warnings(action="ignore"):
                times = [1000 * seconds(method, given[:count]) for count in (1, 100, ROWS)]
            rows.append([f"`{type(method.__self__).__name__}.{method.__name__}`", name, *times])
    return table(["method", "input", "1 row", "100 rows", "1,000,000 rows"], rows)


def main():
    parts = {"Beside NumPy": beside_numpy, "Other inputs": other_inputs}
    sections = [f"## {title}\n\n{inspect.getdoc(f)}\n\n{f()}" for title, f in parts.items()]
    about = f"Each time is the best of {REPEATS}. [files.md](files.md) times the command `predict`."
    publish("predict", "The estimators' `predict`", about, *sections)


if __name__ == "__main__":
    main()
