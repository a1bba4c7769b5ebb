"""How often the law behind noisy measurements is found, beside PySR and RILS-ROLS.

    python -m runs.laws DATA [--seconds 2 | --effort 2] [--seeds 1] [--jobs N] [--peers]

DATA holds srsd.csv and feynman.csv, with the columns name, formula and ranges. A range is
variable:low:high, which :log, :uni or :int and then :pos or :pos_neg may follow.
"""

import argparse
import ast
import csv
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Memory, Parallel, delayed

from bpnumba.errors import InputError
from bpnumba.guided_regression import INSTRUCTIONS
from bpnumba.guided_regression.constants import Rows, parameters, tune, with_values
from bpnumba.guided_regression.normal_form import read
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import named
from bpnumba.kernels.interpret import outputs
from bpnumba.problems import Problem
from bpnumba.programs import Program, is_number
from bpnumba.search import finish
from bpnumba.settings import GuidedSettings

from . import rivals
from .publish import SEED, publish, table

CLEAN_ROWS = 1000
EXACT = 1e-7  # a relative error
NOISE = 0.01
SPARE_NODES = 3
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "%", ast.Pow: "pow"}
FUNCTIONS = ["sqrt", "exp", "log", "sin", "cos", "tanh", "arcsin", "arccos", "arctan", "abs", "pi"]
NAMES = {name: getattr(np, name) for name in FUNCTIONS}
NAMES |= {"ln": np.log, "min": np.minimum, "max": np.maximum}


class Curve(NamedTuple):
    """A laboratory curve. Each seed moves its constants, which stand in braces, by up to 15%."""

    formula: str
    low: float
    high: float
    rows: int
    noise: float  # of the value if it is negative, or else of the curve's standard deviation
    spacing: str = "even"


# The search was tuned on these.
TUNED_CURVES = {
    "Michaelis-Menten": Curve("{12}*x/({3.5} + x)", 0.2, 20, 15, -0.02),
    "Arrhenius": Curve("{2.4e9}*exp(-{6500}/x)", 290, 400, 25, -0.03),
    "power law": Curve("{3}*x**{2.3}", 1, 1000, 40, -0.05, "log"),
    "logistic": Curve("{9.2}/(1 + exp(-{0.9}*(x - {6})))", 0, 14, 12, 0.02),
    "Hill": Curve("{80}*x**{2.6}/({4}**{2.6} + x**{2.6})", 0, 15, 40, 0.02),
    "two decays": Curve("{5}*exp(-{1.9}*x) + {1.4}*exp(-{0.21}*x)", 0, 10, 120, -0.01),
    "two peaks": Curve(
        "{3}*exp(-((x - {3})/{0.6})**2) + {1.7}*exp(-((x - {6.5})/{0.9})**2)", 0, 10, 400, 0.03
    ),
    "peak on a slope": Curve(
        "{4}*exp(-((x - {520})/{14})**2) + {0.004}*x + {1.3}", 400, 700, 300, 0.03
    ),
    "Lorentzian": Curve("{7}/(1 + ((x - {3.2})/{0.3})**2) + {0.8}", 0, 8, 200, 0.03),
    "sine of 30 cycles": Curve("{2.2}*sin({18.8}*x + {0.7})", 0, 10, 600, 0.05),
    "two sines": Curve("{1.5}*sin({2.3}*x) + {0.6}*sin({7.9}*x + {1.1})", 0, 30, 1500, 0.05),
    "damped wave": Curve("{3}*exp(-{0.25}*x)*cos({4.1}*x)", 0, 12, 250, 0.03),
    "threshold": Curve("{2.7}*max(x - {3.6}, 0)", 0, 10, 40, 0.02),
    "tanh": Curve("{1.8}*tanh({0.6}*x)", -6, 6, 60, 0.02, "random"),
    "season and trend": Curve("{315} + {1.4}*x + {3}*sin({6.28}*x + {0.5})", 0, 20, 480, 0.03),
}
# No change to the search followed from a run on these.
UNTUNED_CURVES = {
    "charging": Curve("{4.8}*(1 - exp(-x/{2.2}))", 0, 9, 20, 0.015),
    "substrate inhibition": Curve("{9}*x/({1.5} + x + x**2/{14})", 0.1, 40, 50, -0.02, "log"),
    "Antoine": Curve("exp({11.7} - {3800}/(x - {46}))", 280, 440, 60, -0.002),
    "falling dose response": Curve("{95}/(1 + (x/{12})**{1.4})", 0.1, 1000, 24, 0.02, "log"),
    "Gompertz": Curve("{7}*exp(-{5}*exp(-{0.45}*x))", 0, 14, 45, 0.015),
    "absorption": Curve("{11}*exp(-{0.18}*x) - {11}*exp(-{1.3}*x)", 0.2, 20, 35, -0.02),
    "stretched decay": Curve("{6}*exp(-(x/{3})**{0.62})", 0.05, 25, 100, -0.02, "random"),
    "beats": Curve("{1.2}*sin({6.1}*x) + {0.9}*sin({7.0}*x + {0.6})", 0, 40, 900, 0.05),
    "absorption line": Curve("{1.05} - {0.6}*exp(-((x - {40})/{4})**2)", 0, 100, 150, 0.04),
    "wave on a level": Curve("{12} + {4}*cos({0.26}*x - {1.2})", 0, 300, 200, 0.1, "random"),
    "three sines": Curve(
        "sin({3.1}*x) + {0.7}*sin({5.3}*x) + {0.4}*sin({12.7}*x)", 0, 25, 1200, 0.05
    ),
    "clipping": Curve("min({1.9}*x, {7.3})", 0, 8, 30, 0.02),
    "kink": Curve("{1.6}*abs(x - {2.4}) + {0.9}", -2, 8, 50, 0.03, "random"),
    "phase lag": Curve("{1.2}*arctan(x/{35})", 1, 400, 80, 0.01),
    "logarithm": Curve("{0.41} + {0.059}*log(x)", 0.001, 10, 12, 0.02, "log"),
}


class Task(NamedTuple):
    """A table, and the test of whether a program is its law, with or without `spare` terms."""

    name: str
    problem: Problem
    passes: Callable[..., bool]
    relative: bool = False  # whether a peer should weigh the rows by 1 / y^2


def program_of(formula, names):
    """A formula over these names as a program, node for node."""

    def postfix(node):
        if isinstance(node, ast.Name) and node.id in names:
            return [f"x{names.index(node.id)}"]
        if not any(getattr(each, "id", None) in names for each in ast.walk(node)):
            return [repr(float(eval(ast.unparse(node), dict(NAMES))))]
        if isinstance(node, ast.UnaryOp):
            return [*postfix(node.operand), "neg"]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            base = postfix(node.left)
            power = postfix(node.right)
            if power == ["2.0"]:
                return [*base, "square"]
            if len(power) == 1 and is_number(power[0]) and float(power[0]) % 2 == 1:
                return [*base, *base, repr(float(power[0]) - 1), "pow", "*"]  # keeps the sign
        if isinstance(node, ast.BinOp):
            return [*postfix(node.left), *postfix(node.right), OPERATORS[type(node.op)]]
        arguments = [word for each in node.args for word in postfix(each)]
        if node.func.id == "arccos":
            return [repr(math.pi / 2), *arguments, "arcsin", "-"]
        return [*arguments, named(node.func.id).name]

    return Program.parse(" ".join(postfix(ast.parse(formula).body[0].value)), len(names))


def in_normal_form(program):
    return Writer(INSTRUCTIONS).program(read(program))


def draw(law, rows, rng, stretch=1):
    """Inputs and values where a formula is finite, with each range stretched upwards."""
    formula, ranges = law
    columns = {}
    for name, low, high, *kinds in (each.split(":") for each in ranges.split()):
        low = float(low)
        high = low + stretch * (float(high) - low)
        shares = rng.random(4 * rows)
        column = low * (high / low) ** shares if "log" in kinds else low + (high - low) * shares
        if "int" in kinds:
            column = np.floor(column)
        columns[name] = column * rng.choice([-1, 1], len(column)) if "pos_neg" in kinds else column
    with np.errstate(all="ignore"):
        values = eval(formula, NAMES | columns)
    kept = np.flatnonzero(np.isfinite(values))[:rows]
    return np.array([column[kept] for column in columns.values()]), values[kept]


def laws(folder, name):
    with open(Path(folder) / f"{name}.csv") as file:
        return {row["name"]: (row["formula"], row["ranges"]) for row in csv.DictReader(file)}


def has_form(program, inputs, target, spare=False):
    """Whether other constants make a program exact on clean rows, with none of them to `spare`."""
    rows = Rows(inputs, target, 1 / (np.abs(target) + np.median(np.abs(target)) + 1e-300))

    def is_exact(program):
        with np.errstate(all="ignore"):
            errors = (outputs(program, inputs) - target) * rows.weights
            return bool(np.sqrt(np.mean(errors**2)) < EXACT)

    free = parameters(program, loose=True)
    if not is_exact(program):
        for _ in range(3):
            program = tune(program, rows, free).program
    values = program.numbers[free.nodes]
    without = (with_values(program, free, values * (1 - unit)) for unit in np.eye(len(values)))
    return is_exact(program) and (spare or not any(map(is_exact, without)))


def equation(name, law, seed, rows, noise, proportional):
    rng = np.random.default_rng([seed, *name.encode()])
    inputs, truth = draw(law, rows, rng)
    clean_inputs, clean = draw(law, CLEAN_ROWS, rng)
    sigma = noise * (np.abs(truth) if proportional else np.sqrt(np.mean(truth**2)))
    target = truth + sigma * rng.normal(size=len(truth))
    written = program_of(law[0], [each.split(":")[0] for each in law[1].split()])
    size = min(len(written), len(in_normal_form(written)))

    def passes(program, spare=False):
        if noise and proportional and len(program) <= size:
            gaps = np.abs(outputs(program, clean_inputs) - clean)
            if np.mean(gaps <= noise * np.abs(clean)) >= 0.95:
                return True
        return has_form(program, clean_inputs, clean, spare)

    problem = Problem("law", "regression", INSTRUCTIONS, inputs, target)
    return Task(name, problem, passes, relative=proportional)


def laboratory(name, curve, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    formula = curve.formula
    while "{" in formula:
        text = formula[formula.index("{") : formula.index("}") + 1]
        formula = formula.replace(text, f"{float(text[1:-1]) * rng.uniform(0.85, 1.15):.4g}")
    spaced = np.geomspace if curve.spacing == "log" else np.linspace
    x = spaced(curve.low, curve.high, curve.rows)
    if curve.spacing == "random":
        x = rng.uniform(curve.low, curve.high, curve.rows)
    past = np.linspace(curve.high, curve.high + (curve.high - curve.low) / 3, 200)
    truth, later = (eval(formula, NAMES | {"x": each}) for each in (x, past))

    def sigma(values):
        return -curve.noise * np.abs(values) if curve.noise < 0 else curve.noise * truth.std()

    def is_near(program, places, values):
        errors = (outputs(program, places[None]) - values) / sigma(values)
        return bool(np.sqrt(np.mean(errors**2)) <= 2)

    def passes(program, spare=False):
        small = spare or len(program) <= len(program_of(formula, ["x"])) + SPARE_NODES
        return small and is_near(program, x, truth) and is_near(program, past, later)

    target = truth + sigma(truth) * rng.normal(size=curve.rows)
    problem = Problem("curve", "regression", INSTRUCTIONS, x[None], target)
    return Task(name, problem, passes, relative=curve.noise < 0)


def suites(folder):
    """For each suite, a function from a seed to a task for each of its laws."""

    def equations(source, **how):
        return [partial(equation, *item, **how) for item in laws(folder, source).items()]

    return {
        "SRSD, 1% proportional noise": equations("srsd", rows=500, noise=NOISE, proportional=True),
        "SRSD, no noise": equations("srsd", rows=500, noise=0.0, proportional=True),
        "Feynman, 1% level noise": equations("feynman", rows=1000, noise=NOISE, proportional=False),
        "laboratory curves, tuned on": [partial(laboratory, *c) for c in TUNED_CURVES.items()],
        "laboratory curves, untuned": [partial(laboratory, *c) for c in UNTUNED_CURVES.items()],
    }


class Verdict(NamedTuple):
    """Whether a task's law was found, and whether it was if spare terms are allowed."""

    name: str
    found: bool
    contained: bool


def judged(task, program):
    return Verdict(task.name, task.passes(program), task.passes(program, spare=True))


def attempt(make, seed, system, settings, kept=None):
    """A system's `Verdict` on a task. A peer's answer may be `kept`."""
    np.seterr(all="ignore")
    task = make(seed)
    problem = task.problem
    if system == "BPGPX":
        finish(problem, GuidedSettings(effort=0.05), seed)  # loads the kernels
        return judged(task, finish(problem, settings, seed).best.program)
    given = (problem.inputs.T, problem.target, settings.time or settings.effort, seed)
    if system == "PySR":
        weights = 1 / np.maximum(problem.target**2, 1e-300) if task.relative else None
        expression = Memory(kept, verbose=0).cache(rivals.pysr)(*given, weights=weights)
    else:
        expression = Memory(kept, verbose=0).cache(rivals.rils_rols)(*given)
    try:
        program = program_of(str(expression), [f"x{i}" for i in range(len(problem.inputs))])
    except InputError, NameError, TypeError:  # it is not finite, or not real
        return Verdict(task.name, False, False)
    return judged(task, min(program, in_normal_form(program), key=len))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--effort", type=float, help="a budget of work, in place of the seconds")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--size", type=int, help="use only this many laws of each suite")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=["PySR", "RILS-ROLS"], default=[])
    parser.add_argument("--keep", help="a folder for the peers' answers, to use them again")
    options = parser.parse_args()
    settings = GuidedSettings(time=options.seconds)
    budget = f"{options.seconds:g} s"
    if options.effort:
        settings = GuidedSettings(effort=options.effort)
        budget = f"an effort of {options.effort:g}"
    systems = ["BPGPX", *options.peers]
    rows = []
    missed = []
    for suite, makers in suites(options.folder).items():
        runs = [(m, SEED + k) for m in makers[: options.size] for k in range(options.seeds)]
        rows.append([suite, len(runs)])
        for system in systems:
            jobs = (
                delayed(attempt)(make, seed, system, settings, options.keep) for make, seed in runs
            )
            results = Parallel(options.jobs)(jobs)
            found = sum(each.found for each in results)
            rows[-1].append(f"{found} ({sum(each.contained for each in results)})")
            if system == "BPGPX":
                names = [each.name.removeprefix("feynman_") for each in results if not each.found]
                missed.append(f"- {suite}: {', '.join(names) or 'none'}")
    publish(
        "laws",
        "Laws from noisy measurements",
        f"Each fit has one core, {budget} and the default settings. Seeds start at {SEED:,}. SRSD "
        "(Matsubara et al. 2024) has 500 rows over realistic ranges. Feynman (Udrescu and Tegmark "
        "2020) has 1,000 rows, with noise of 1% of the target's root mean square. A law is found "
        f"if refitting its constants on {CLEAN_ROWS:,} clean rows brings the relative error under "
        f"{EXACT}, and none of them can then be zero. Under proportional noise it is also found if "
        "it is no larger than the law, and within the noise on 95% of the clean rows.",
        "The laboratory curves are model-written, in runs/laws.py, with 12 to 1,500 rows. One is "
        f"found if the formula has at most {SPARE_NODES} nodes more than the law, and its root "
        "mean square error is within twice the noise, on the range and on a further third. "
        "PySR gets "
        "weights of 1/y² where the noise is proportional; BPGPX is told nothing of the noise.",
        "In brackets are the counts if spare terms and nodes are allowed: the peers often add a "
        "small constant to the right law. RILS-ROLS also rounds its constants to six decimals, "
        "which loses the SRSD laws whose values are tiny.",
        table(["laws found", "runs", *systems], rows),
        "Missed by BPGPX:\n\n" + "\n".join(missed),
    )


if __name__ == "__main__":
    main()
