"""How well a given form is fitted with no starting values: NIST's sets, and harder forms.

    python -m runs.nist DATA [--seeds 3] [--seed S]

DATA/nist holds files of NIST's Statistical Reference Datasets for nonlinear regression.
"""

import argparse
import re
from contextlib import nullcontext
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from bpnumba.budget import WORK_PER_SECOND, Budget
from bpnumba.errors import InputError
from bpnumba.guided_regression.given import Form, exploring, fit_form
from bpnumba.guided_regression.inference import Inference
from bpnumba.instructions import ARITHMETIC
from bpnumba.problems import Problem
from bpnumba.readers.formula_text import read_formula

from .publish import SEED, publish, table

EFFORT = 2.0
CERTIFIED_DIGITS = 11
NOISE = 0.01
SAME_ERROR = 1e-4


class Reference(NamedTuple):
    """One of NIST's sets."""

    name: str
    form: Form
    problem: Problem
    certified: dict[str, tuple[float, float]]  # each constant's value and standard error


class Simulated(NamedTuple):
    """A form with true constants, and `rows` values of x between two bounds."""

    text: str
    constants: list[float]  # in their order in the text
    low: float
    high: float
    rows: int
    logarithmic: bool = False


# fmt: off
SIMULATED = {
    "Antoine": Simulated("10^(A - B/(C + x))", [8.07, 1730, 233], 1, 100, 20),
    "Arrhenius": Simulated("A*exp(-E/(8.314*x))", [3e13, 1.1e5], 600, 800, 12),
    "Bateman": Simulated("D*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))", [40, 1.8, 0.11], 0.2, 30, 14),
    "Beats": Simulated("a*cos(w*x)*cos(v*x)", [2, 9, 0.7], 0, 30, 500),
    "Broken line": Simulated("a + b*x + c*max(x - k, 0)", [3e4, -12, 31, 1996], 1950, 2020, 70),
    "Damped wave": Simulated(
        "A*exp(-x/tau)*cos(w*x + phi) + c", [2e-3, 4e-7, 2.1e8, 0.9, 1e-3], 0, 1e-6, 500),
    "Diode": Simulated("I*(exp(x/V) - 1)", [2e-12, 0.039], 0.5, 0.75, 25),
    "Dose and response": Simulated(
        "low + (high - low)/(1 + (x/k)^n)", [4, 97, 3e-8, 1.4], 1e-11, 1e-4, 16, True),
    "Fano": Simulated(
        "A*(q + (x - E)/G)^2/(1 + ((x - E)/G)^2)", [3, -2.7, 60.15, 0.02], 59.8, 60.5, 120),
    "Five lines": Simulated(
        "a/(1 + ((x - f)/p)^2) + b/(1 + ((x - g)/q)^2) + c/(1 + ((x - h)/r)^2)"
        " + d/(1 + ((x - i)/s)^2) + e/(1 + ((x - j)/t)^2)",
        [1, 100, 3, 2, 130, 8, 0.5, 300, 2, 3, 310, 5, 1, 700, 20], 0, 1000, 1500),
    "Four peaks": Simulated(
        "a1*exp(-((x - m1)/s1)^2) + a2*exp(-((x - m2)/s2)^2) + a3*exp(-((x - m3)/s3)^2)"
        " + a4*exp(-((x - m4)/s4)^2) + c",
        [5, 420, 9, 2, 445, 14, 8, 560, 4, 1, 640, 25, 0.4], 380, 720, 400),
    "Fringes": Simulated(
        "A*(sin(k*x)/(k*x))^2*cos(q*x)^2", [900, 410, 2900], -0.02, 0.02, 400),
    "Gompertz": Simulated("K*exp(-exp(-r*(x - t)))", [8e9, 0.04, 1971], 1900, 2100, 30),
    "Meyer": Simulated("a*exp(b/(x + c))", [0.0056, 6181, 345], 50, 125, 16),
    "Narrow line": Simulated(
        "A/(1 + ((x - f)/w)^2) + b + c*x", [7, 9.1926e9, 3e4, -30, 4e-9], 9.18e9, 9.2e9, 5000),
    "Planck": Simulated("A/x^5/(exp(B/x) - 1)", [3.7e-16, 2.5e-6], 2e-7, 3e-6, 40),
    "Rational, degree 4": Simulated(
        "(a + b*x + c*x^2 + d*x^3)/(1 + f*x + g*x^2 + h*x^3 + i*x^4)",
        [2, -0.1, 4e-3, 1e-5, -0.03, 6e-4, -6e-6, 3e-8], 0, 200, 80),
    "Resonance": Simulated("F/sqrt((w^2 - x^2)^2 + (g*x)^2)", [5e8, 32768, 300], 3e4, 3.6e4, 90),
    "Stretched decay": Simulated("A*exp(-(x/tau)^b) + c", [1, 3e-4, 0.55, 0.1], 1e-7, 1, 60, True),
    "Three decays": Simulated(
        "a*exp(-x/t1) + b*exp(-x/t2) + c*exp(-x/t3)",
        [500, 2e-9, 300, 3e-8, 100, 6e-7], 1e-10, 3e-6, 100, True),
    "Three waves": Simulated(
        "a*sin(u*x + p) + b*sin(v*x + q) + c*sin(w*x + r)",
        [1, 2.3, 0.5, 0.6, 2.6, -2, 0.2, 9.1, 1], 0, 80, 600),
    "Threshold power": Simulated("A*(c - x)^b", [2.4, 1043, 0.34], 900, 1042, 30),
    "Tides by timestamp": Simulated(
        "h + A*sin(2*pi*(x - t)/T)", [3, 1.2, 4000, 44714], 1.7e9, 1.7026e9, 700),
    "Two steps": Simulated(
        "a/(1 + exp(-(x - m)/s)) + b/(1 + exp(-(x - n)/t))",
        [30, 318, 1.5, -12, 349, 3], 290, 370, 80),
}
# fmt: on


def read_reference(path: Path) -> Reference:
    """The set in one of NIST's files."""
    text = path.read_text()
    model = re.search(r"^\s*((?:y|log\[y\])\s*=.*?)\+\s*e\s*$", text, re.MULTILINE | re.DOTALL)
    header, *lines = text.rsplit("Data:", 1)[1].splitlines()
    target, *variables = header.split()
    columns = np.loadtxt(lines).T
    constants = re.findall(r"^\s*(b\d+)\s*=\s*\S+\s+\S+\s+(\S+)\s+(\S+)", text, re.MULTILINE)
    return Reference(
        path.stem,
        read_formula(model[1], variables, target),
        Problem(path.stem, "regression", ARITHMETIC, columns[1:], columns[0]),
        {name: (float(value), float(error)) for name, value, error in constants},
    )


def digits(fit: Inference, reference: Reference) -> np.ndarray:
    """The fewest right digits among the constants, and among their standard errors."""
    certified = np.array(list(reference.certified.values()))
    ours = np.array([fit.constants[name] for name in reference.certified])
    errors = np.abs(ours / certified - 1).max(axis=0)
    return -np.log10(errors.clip(10.0**-CERTIFIED_DIGITS, 1)) + 0.0


def reference_row(reference: Reference, seeds: range) -> list:
    """The worst of several seeds, with the default noise."""
    form = reference.form
    budgets = [Budget(effort=EFFORT) for _ in seeds]
    fits = [fit_form(form, reference.problem, "auto", *run) for run in zip(budgets, seeds)]
    least = np.min([digits(fit, reference) for fit in fits], axis=0)
    return [
        reference.name,
        reference.problem.tests,
        len(form.constants),
        *(f"{each:.1f}" for each in least),
        median(budget.work for budget in budgets) / WORK_PER_SECOND,
        fits[0].noise,
    ]


@np.errstate(all="ignore")
def reaches_optimum(case: Simulated, seed: int) -> bool:
    """Whether a fit errs no more than SciPy's does when it starts from the true constants."""
    rng = np.random.default_rng(seed)
    form = read_formula(case.text, ["x"])
    space = np.geomspace if case.logarithmic else np.linspace
    inputs = space(case.low, case.high, case.rows)[None]
    truth = np.array(case.constants, float)
    clean = form.values(form.root, inputs, truth)
    target = clean + NOISE * clean.std() * rng.normal(size=case.rows)

    def residuals(shares: np.ndarray) -> np.ndarray:
        return (form.values(form.root, inputs, shares * truth) - target) / clean.std()

    least = 2 * least_squares(residuals, np.ones(len(truth)), x_scale="jac").cost
    problem = Problem("simulated", "regression", ARITHMETIC, inputs, target)
    try:
        fit = fit_form(form, problem, "absolute", Budget(effort=EFFORT), seed)
    except InputError:  # no start was finite
        return False
    found = np.array([constant.value for constant in fit.constants.values()])
    return bool(np.sum(residuals(found / truth) ** 2) <= least * (1 + SAME_ERROR))


def blind_starts(source: exploring.Starts, kept: np.ndarray) -> np.ndarray:
    """Starts from a thousandth to a thousand, of either sign, whatever the data."""
    shape = (source.count, len(kept))
    drawn = source.rng.choice([-1, 1], shape) * 10 ** source.rng.uniform(-3, 3, shape)
    return np.where(np.isnan(kept), drawn, kept)


def keeping_nothing(guide: exploring.Leader, rng: np.random.Generator) -> np.ndarray:
    """In place of keeping part of the best fit."""
    return np.full(len(guide.form.constants), np.nan)


VARIANTS = {
    "fitted": nullcontext(),
    "starts blind to the data": patch.object(exploring.Starts, "draw", blind_starts),
    "no projection": patch.object(Form, "linear", []),
    "no periodogram": patch.object(exploring, "seed_frequencies"),
    "no redrawing of parts": patch.object(exploring, "_partly", keeping_nothing),
}


def successes(case: Simulated, seeds: range) -> list[int]:
    """How often a simulated form is fitted by each variant of the search."""
    counts = []
    for variant in VARIANTS.values():
        with variant:
            counts.append(sum(reaches_optimum(case, seed) for seed in seeds))
    return counts


def simulated_rows(seeds: range) -> list[list]:
    """A row for each simulated form, and their totals."""
    counts = {name: successes(case, seeds) for name, case in SIMULATED.items()}
    rows = [
        [name, len(case.constants), f"{case.low:g} to {case.high:g}", case.rows, *counts[name]]
        for name, case in SIMULATED.items()
    ]
    totals = np.sum(list(counts.values()), axis=0)
    return [*rows, [f"all {len(SIMULATED) * len(seeds)}", "", "", "", *totals]]


def main() -> None:
    """Measure, and write runs/nist.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=SEED)
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.seeds)
    references = [read_reference(path) for path in sorted(options.data.glob("nist/*.dat"))]
    with threadpool_limits(1):
        certified = [reference_row(reference, seeds) for reference in references]
        simulated = simulated_rows(seeds)
    publish(
        "nist",
        "Given forms",
        f"Each form is fitted with no starting values, on a budget of {EFFORT:g} seconds' worth of "
        f"work, with {len(seeds)} seeds from {seeds[0]:,}. No figure here depends on the clock.",
        "## NIST's nonlinear regression sets",
        "The form is read from the set's own file, and its starting values are not. Digits are "
        "those that agree with NIST's certified values, for the worst constant and the worst seed, "
        "with the default settings. Work is the median, in seconds' worth. NIST certifies plain "
        "least squares, which the default leaves only [where it would "
        "mislead](../docs/measurements.md#noise-and-outliers). That rule was written with these "
        "sets in view.",
        table(
            [
                *["set", "rows", "constants", "digits of constants", "digits of standard errors"],
                *["work", "noise"],
            ],
            certified,
        ),
        "## Simulated forms",
        f"The noise is level, at {NOISE:.0%} of the curve's standard deviation, and the forms "
        "are in nist.py. A fit counts if its squared error is no greater, within a share "
        f"of {SAME_ERROR:g}, than that of SciPy's `least_squares` started from the true constants. "
        f"Counts are of {len(seeds)} seeds, and the last columns each leave out one part of the "
        "search. It was developed on these forms and sets, with other seeds.",
        table(["curve", "constants", "x", "rows", *VARIANTS], simulated),
    )


if __name__ == "__main__":
    main()
