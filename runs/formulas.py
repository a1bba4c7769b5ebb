"""How often BPGPX recovers a formula from exact values, beside Operon.

    python -m runs.formulas DATA [--size N]

DATA holds feynman.csv, as for runs/laws.py.
"""

import argparse
from dataclasses import replace

import numpy as np

from bpnumba.experiments import benchmarks
from bpnumba.experiments.trial import GUIDED_ARITHMETIC
from bpnumba.problems import Problem
from bpnumba.search import finish
from bpnumba.settings import GuidedSettings
from tests import naive

from .laws import draw, laws
from .publish import SEED, publish, table
from .rivals import TunedOperon

# Textbook laws and test functions, with inner constants that are not whole and with nested sums.
FURTHER = {
    "Antoine": ("exp(11.68 - 3816.4/(T - 46.13))", "T:280:440"),
    "Arrhenius": ("2.4e5*c*exp(-4810/T)", "c:0.1:2 T:290:420"),
    "Beats": ("sin(2.3*t) + 0.6*sin(5.1*t)", "t:0:6"),
    "Capacity": ("B*log(1 + S/(N*B))/log(2)", "B:1:5 S:1:20 N:0.5:2"),
    "Cobb-Douglas": ("1.3*K**0.31*L**0.64", "K:1:50 L:1:50"),
    "Damped": ("A*exp(-0.35*t)*cos(2.7*t)", "A:1:3 t:0:8"),
    "Entropy": ("-p*log(p) - (1 - p)*log(1 - p)", "p:0.01:0.99"),
    "Friedman": (
        "10*sin(pi*a*b) + 20*(c - 0.5)**2 + 10*d + 5*e",
        "a:0:1 b:0:1 c:0:1 d:0:1 e:0:1 f:0:1 g:0:1",
    ),
    "Hill": ("V*s**2.4/(K**2.4 + s**2.4)", "V:1:5 s:0.2:6 K:1:3"),
    "Impedance": ("sqrt(R**2 + (w*L - 1/(w*C))**2)", "R:1:3 w:0.5:3 L:0.5:2 C:0.5:2"),
    "Inhibition": ("V*s/(K*(1 + i/J) + s)", "V:1:5 s:0.1:5 K:0.5:2 i:0:3 J:0.5:2"),
    "Lennard-Jones": ("4*e*((s/r)**12 - (s/r)**6)", "e:0.5:2 s:0.9:1.1 r:1.05:2.5"),
    "Logistic": ("K/(1 + exp(-1.7*(t - 3.2)))", "K:1:5 t:0:7"),
    "Morse": ("D*(1 - exp(-1.3*(r - 0.74)))**2", "D:1:5 r:0.4:3"),
    "Mortgage": ("P*r/(1 - (1 + r)**-n)", "P:1:9 r:0.01:0.12 n:5:30"),
    "Pagie": ("1/(1 + x**-4) + 1/(1 + y**-4)", "x:-5:5 y:-5:5"),
    "Peak": ("2.5*exp(-(x - 1.3)**2/0.8) + 0.4*x", "x:-2:5"),
    "Projectile": ("x*sin(a)/cos(a) - 4.905*(x/(v*cos(a)))**2", "x:1:9 a:0.2:1.1 v:8:20"),
    "Unwrapped ball": ("10/(5 + (x - 3)**2 + (y - 3)**2 + (z - 3)**2)", "x:0:6 y:0:6 z:0:6"),
    "Van der Waals": ("8.314*T/(V - 0.043) - 3.6/V**2", "T:0.5:2 V:0.2:2"),
}
ROWS = 500
TEST_ROWS = 1000
EXACT = 1e-6
SECONDS = 1


def sampled(name, law):
    rng = np.random.default_rng([SEED, *name.encode()])
    inputs, target = draw(law, ROWS, rng)
    unseen = draw(law, TEST_ROWS, rng)
    name = name.removeprefix("feynman_")
    return Problem(name, "regression", GUIDED_ARITHMETIC, inputs, target, lambda: unseen)


@np.errstate(all="ignore")
def duel(problem):
    """Whether BPGPX recovers a problem's formula, and whether Operon does."""
    inputs, target = problem.unseen()
    model = TunedOperon(SECONDS, SEED, model_selection_criterion="mean_squared_error")
    theirs = model.fit(problem.inputs.T, problem.target).predict(inputs.T)
    settings = GuidedSettings(time=min(SECONDS, model.seconds_))
    ours = naive.outputs(str(finish(problem, settings, SEED).best.program), inputs)
    return [
        np.sqrt(np.mean((each - target) ** 2)) < EXACT * target.std() for each in (ours, theirs)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--size", type=int, help="use only this many formulas of each set")
    options = parser.parse_args()
    paper = map(benchmarks.benchmark, benchmarks.problem_names("regression"))
    sets = {
        "the paper's": [replace(each, instructions=GUIDED_ARITHMETIC) for each in paper],
        "Feynman": [sampled(*item) for item in laws(options.folder, "feynman").items()],
        "further": [sampled(*item) for item in FURTHER.items()],
    }
    finish(sets["further"][0], GuidedSettings(effort=0.3), SEED)  # loads the kernels
    rows = []
    missed = []
    for label, problems in sets.items():
        results = {each.name: duel(each) for each in problems[: options.size]}
        rows.append([label, len(results), *np.sum(list(results.values()), axis=0)])
        names = [name for name, (ours, _) in results.items() if not ours]
        missed.append(f"- {label}: {', '.join(names) or 'none'}")
    publish(
        "formulas",
        "Formulas from exact values",
        f"A formula is recovered if the root mean square error on unseen points is under {EXACT} "
        "of the target's standard deviation, by the evaluator in tests/naive.py. The paper's "
        f"problems have their own grids; the others have {ROWS} random rows. The further formulas "
        f"are model-written, in runs/formulas.py. The seed is {SEED:,}. Operon runs first, for "
        f"{SECONDS} s on one core, with Levenberg-Marquardt steps and the settings in rivals.py; "
        "BPGPX then gets that time, or Operon's CPU time if that is less. Both may fit constants "
        "and use `sqrt` and `square`, and BPGPX also `pow`.",
        table(["recovered", "formulas", "BPGPX", "Operon"], rows),
        "Missed by BPGPX:\n\n" + "\n".join(missed),
    )


if __name__ == "__main__":
    main()
